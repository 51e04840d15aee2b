#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "engine/rule.h"
#include "formats/json/padding.h"

namespace recon {

struct InputMessage {
  std::string_view subject;
  std::string_view headers;  // "Name: value\r\n" for each
  std::string_view payload;  // followed by kPayloadPadding readable bytes
  Origin origin;
  Nanos time = 0;
  bool is_excerpt = false;             // `payload` is the one record that `origin` names
  std::optional<Nanos> redriven_from;  // the time at which it was first stored
  Nanos latest = 0;                    // by when it had surely happened, if that is after `time`
};

// Packed records, with where each one goes.
struct DecodedRecords {
  static constexpr std::uint32_t kAllShards = UINT32_MAX;

  struct Entry {
    RecordKind kind = RecordKind::kEvent;
    std::uint32_t source = 0;
    std::uint32_t shard = 0;
    std::uint32_t size = 0;    // in `bytes`; a filtered record has none
    std::uint32_t record = 0;  // as Origin::record
  };
  ByteWriter bytes;
  std::vector<Entry> entries;
};

// Turns one source's messages into records. Immutable, so any number of threads may share it.
class MessageDecoder {
 public:
  // Throws Error if the source names an environment variable that is not set. Given the
  // partition that it reads, it rejects events whose keys belong to another.
  MessageDecoder(RulePtr rule, std::uint32_t source, std::optional<std::uint32_t> partition = {},
                 LoadTiming timing = LoadTiming::kOfLoad);
  MessageDecoder(MessageDecoder&&) noexcept;
  ~MessageDecoder();

  // Adds at least one entry: an event, a filtered or a rejected record, or what a connector has to
  // tell all shards. Bad input never throws.
  void decode(const InputMessage& message, DecodedRecords& out) const;
  // The same, unless the memory and the unpacking would cost more than `allowance` bytes, which it
  // lowers by their cost. Then it is false, and has added nothing.
  bool decode_within(std::size_t& allowance, const InputMessage& message,
                     DecodedRecords& out) const;

 private:
  class Impl;
  std::unique_ptr<const Impl> impl_;
};

}  // namespace recon
