#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/rule.h"
#include "formats/binary/avro_schema.h"
#include "formats/binary/delta.h"
#include "formats/binary/protobuf_schema.h"
#include "formats/binary/schema.h"

namespace recon {

inline constexpr std::string_view kSingleObject = "\xC3\x01";  // begins one in Avro

// A source's schemas, and how a message says which of them it has. Source::schema is always one of
// the two kinds below.
template <typename Codec>
struct SchemaSet : BinarySchema {
  std::shared_ptr<const Codec> plain;  // for a message that names none; null if the rule has none
  std::map<std::uint32_t, std::shared_ptr<const Codec>> registry;
  std::optional<DeltaShape> delta;

  [[nodiscard]] const DeltaShape* shape() const { return delta ? &*delta : nullptr; }
};

struct ProtobufSchemas : SchemaSet<ProtobufCodec> {
  bool to_json(std::string_view message, std::string& json, std::string& problem) const override;
};

// Never has both `plain` and `registry`, since a plain datum may begin as a framed one does.
struct AvroSchemas : SchemaSet<AvroCodec> {
  bool ignores_extra_bytes = false;  // after a plain datum

  bool to_json(std::string_view message, std::string& json, std::string& problem) const override;

  // A record that `writer` describes, as a message that these schemas read.
  std::string_view frame(const AvroCodec& writer, std::string_view record,
                         std::string& storage) const;
};

// Null for a source of another format.
const ProtobufSchemas* protobuf_schemas(const Source& source);
const AvroSchemas* avro_schemas(const Source& source);

// The first path of the source that none of the codecs can have, and why.
std::optional<std::string> impossible_path(const Source& source,
                                           const std::vector<const BinaryCodec*>& codecs);

}  // namespace recon
