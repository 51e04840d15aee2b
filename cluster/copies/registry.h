#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/streams/names.h"
#include "formats/binary/codec.h"
#include "proto/copy.pb.h"
#include "runtime/broker.h"
#include "runtime/endpoints.h"

namespace recon {

// A registry or a bucket cannot be asked now, so the message has to wait.
class LookupAway : public Error {
 public:
  using Error::Error;
};

// The schemas of a registry in Confluent's protocol. Each is asked for once, and then kept in the
// state stream. For one task at a time.
class SchemaRegistry {
 public:
  // Without `keeps` it writes nothing to NATS.
  SchemaRegistry(Broker& broker, Endpoints& endpoints, Names names, std::string url, bool keeps)
      : broker_(broker),
        endpoints_(endpoints),
        names_(std::move(names)),
        url_(std::move(url)),
        keeps_(keeps) {}

  // Empty for a message without the registry's framing.
  static std::optional<std::uint32_t> id_in(std::string_view message);

  [[nodiscard]] bool knows(std::uint32_t id) const;
  // Throws LookupAway or BrokerError.
  Task<> learn(std::uint32_t id);
  // Of a message whose id it knows. Throws Error for one that is to be rejected.
  std::string to_json(std::string_view message, bool is_delta);

 private:
  struct Known {
    std::optional<pb::StoredSchema> schema;  // empty while the registry has none with that id
    Nanos asked = 0;
    std::map<std::vector<std::int64_t>, std::shared_ptr<const BinaryCodec>>
        codecs{};  // by a Protobuf type's position
  };

  Task<std::optional<pb::StoredSchema>> fetch(std::uint32_t id);
  Task<std::optional<std::string>> ask(std::string path);

  Broker& broker_;
  Endpoints& endpoints_;
  Names names_;
  std::string url_;  // with its ${NAME}
  bool keeps_;
  std::map<std::uint32_t, Known> known_;
};

}  // namespace recon
