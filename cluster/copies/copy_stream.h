#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/streams/names.h"
#include "proto/copy.pb.h"
#include "runtime/broker.h"

// The stream into which a connector copies a source. Each of its messages holds many records, and
// all but the connector see those as messages, each with a sequence of its own.
namespace recon {

// A record's sequence is this many times its message's, plus its number in that, from 1.
inline constexpr std::uint64_t kCopySpan = 10'000;
constexpr std::uint64_t end_of_copy(std::uint64_t sequence) {
  return (sequence + 1) * kCopySpan - 1;
}

bool is_copy_stream(std::string_view stream);

// Its records stay compressed.
pb::Copy parse_copy(std::string_view body);
void set_copied(pb::Copy& copy, std::string_view records);

// Adds the records from the sequence `from` on. With `tells_origins` each has a kOriginHeader.
void add_copied(const pb::Copy& copy, const MessageBatch::Message& stored, std::uint64_t from,
                bool tells_origins, MessageBatch& out);

struct Notes {
  std::vector<std::string> bodies;
  std::uint64_t last_sequence = 0;
};
Task<Notes> read_notes(Broker& broker, Names names, std::string source);
// Returns its sequence. It is safe to repeat.
Task<std::uint64_t> add_note(Broker& broker, Names names, std::string source, std::string body);

}  // namespace recon
