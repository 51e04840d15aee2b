#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "engine/activity.h"

// A block of a trail is a run of entries, one for each Activity. Each has a tag byte with its kind,
// and leaves out what it shares with the one before: the key's hash of 64 bits, the rule's version,
// a stream's name. Its time is the distance from that one's. A block can be read on its own.
namespace recon {

// The upper half of a key's hash chose its shard, and so would tell a shard's keys apart less well.
constexpr std::uint32_t fingerprint_of(std::uint64_t key_hash) {
  return static_cast<std::uint32_t>(key_hash);
}
bool has_fingerprint(std::string_view fingerprints, std::uint64_t key_hash);

class TrailPacker {
 public:
  // Content and texts that are longer than `most_bytes` are left out or cut. `place` names the
  // origin, and is looked at only if needs_place().
  void add(const Activity& activity, std::string_view place, std::size_t most_bytes);
  [[nodiscard]] bool needs_place(const Activity& activity) const {
    const std::uint32_t place = activity.origin.place;
    return activity.kind < Activity::Kind::kOutcome &&
           (place >= kRememberedPlaces || (named_places_ >> place & 1) == 0);
  }
  void clear();

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::string_view entries() const { return entries_.view(); }
  // With few repeats.
  [[nodiscard]] std::string fingerprints() const;

 private:
  static constexpr std::uint32_t kRememberedPlaces = 64;

  void add_deed(const Activity& activity, std::size_t most_bytes);

  ByteWriter entries_;
  std::vector<std::uint32_t> fingerprints_;
  std::uint64_t count_ = 0;
  std::uint64_t key_hash_ = 0;
  Nanos time_ = 0;
  std::uint32_t version_ = 0;
  std::uint64_t named_places_ = 0;
};

// An Activity that has been read back.
struct TrailEntry {
  std::uint64_t position = 0;  // among all of its shard's
  Activity::Kind kind = Activity::Kind::kEvent;
  Nanos time = 0;
  std::uint32_t version = 0;  // of the rule

  std::uint32_t source = 0;
  std::string stream;
  std::uint64_t sequence = 0;
  std::uint32_t record = 0;
  std::string content;  // empty if it was too large to keep

  std::uint64_t number = 0;
  Status status = Status::kWaiting;
  std::uint64_t revision = 0;
  bool late = false;
  SourceSet missing = 0;
  std::uint64_t differing = 0;
  bool deletions_differ = false;
  std::string action;
  std::string by;
  std::string reason;
  Nanos asked = 0;
  std::uint64_t era = 0;    // its block's
  std::uint32_t shard = 0;  // only in a whole timeline

  std::uint64_t size = 0;           // in keys, of what was done by hand
  std::vector<std::string> others;  // the first few of those, without their scope
  Sanction sanction = {};
  std::string owner = {};
  bool is_of_link = false;  // the proposal that it makes or answers

  [[nodiscard]] bool is_event() const { return kind < Activity::Kind::kOutcome; }
  bool operator==(const TrailEntry&) const = default;
};

// One key's entries in a block whose first is at position `first`. Throws Damaged.
std::vector<TrailEntry> unpack_entries(std::string_view entries, std::uint64_t first,
                                       std::uint64_t key_hash);

}  // namespace recon
