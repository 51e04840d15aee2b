#include "cluster/streams/trail_block.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/packing.h"
#include "base/text.h"
#include "engine/content.h"
#include "engine/scope.h"

namespace recon {
namespace {

constexpr int kKindMask = 0x07;
constexpr int kHasKey = 0x08;
constexpr int kHasVersion = 0x10;
constexpr int kHasTexts = 0x20;  // an event's stream, or an outcome's action, operator and reason
constexpr int kIsLate = 0x40;
constexpr int kDeletionsDiffer = 0x80;
constexpr std::size_t kBytesOfOtherKeys = 256;

constexpr int kHasSanction = 0x80;  // beside an outcome's status
// A deed's tag has the last kind of the mask, and its own kind follows.
constexpr int kDeedTag = kKindMask;

// Goes through a block's entries, copying only what it is asked for.
class EntryReader {
 public:
  EntryReader(std::string_view entries, std::uint64_t key_hash) : in_(entries), wanted_(key_hash) {}

  [[nodiscard]] bool done() const { return in_.done(); }

  // True if the entry is of the wanted key. Otherwise its texts are not set.
  bool next(TrailEntry& entry) {
    const int tag = in_.fixed<std::uint8_t>();
    entry.kind = static_cast<Activity::Kind>(tag & kKindMask);
    if ((tag & kHasKey) != 0) is_wanted_ = in_.fixed<std::uint64_t>() == wanted_;
    if ((tag & kHasVersion) != 0) version_ = static_cast<std::uint32_t>(in_.varint());
    time_ += in_.varint();
    entry.version = version_;
    entry.time = static_cast<Nanos>(time_);
    entry.late = (tag & kIsLate) != 0;
    entry.deletions_differ = (tag & kDeletionsDiffer) != 0;
    if (entry.is_event()) {
      read_event(entry, (tag & kHasTexts) != 0);
    } else if (is_by_hand(entry.kind)) {
      read_deed(entry);
    } else {
      read_outcome(entry, (tag & kHasTexts) != 0);
    }
    return is_wanted_;
  }

 private:
  void read_event(TrailEntry& entry, bool has_stream) {
    entry.source = in_.fixed<std::uint8_t>();
    const Origin origin = unpack_origin(in_);
    entry.sequence = origin.position;
    entry.record = origin.record;
    read_text(entry.content);
    if (has_stream) streams_[origin.place] = in_.sized();
    if (is_wanted_) entry.stream = streams_[origin.place];
  }

  void read_outcome(TrailEntry& entry, bool has_texts) {
    const int status = in_.fixed<std::uint8_t>();
    entry.status = static_cast<Status>(status & ~kHasSanction);
    if ((status & kHasSanction) != 0) Unpacker(in_).take(entry.sanction);
    if (entry.status > Status::kWithdrawn) ByteReader::fail();
    entry.number = in_.varint();
    entry.revision = in_.varint();
    entry.missing = static_cast<SourceSet>(in_.varint());
    entry.differing = in_.varint();
    if (!has_texts) return;
    for (std::string* text : {&entry.action, &entry.by, &entry.reason}) read_text(*text);
    entry.asked = static_cast<Nanos>(in_.varint());
  }

  void read_deed(TrailEntry& entry) {
    entry.kind = in_.fixed<Activity::Kind>();
    if (!is_by_hand(entry.kind) || entry.kind > Activity::Kind::kReopened) ByteReader::fail();
    Unpacker(in_).take(entry.sanction);
    Unpacker(in_).take(entry.is_of_link);
    read_text(entry.owner);
    read_text(entry.by);
    read_text(entry.reason);
    entry.asked = static_cast<Nanos>(in_.varint());
    entry.size = in_.varint();
    for (ByteReader others(in_.sized()); is_wanted_ && !others.done();) {
      entry.others.emplace_back(others.sized());
    }
  }

  void read_text(std::string& text) {
    const std::string_view bytes = in_.sized();
    if (is_wanted_) text = bytes;
  }

  ByteReader in_;
  std::uint64_t wanted_;
  bool is_wanted_ = false;
  std::uint32_t version_ = 0;
  std::uint64_t time_ = 0;
  std::map<std::uint32_t, std::string_view> streams_;
};

}  // namespace

bool has_fingerprint(std::string_view fingerprints, std::uint64_t key_hash) {
  const std::uint32_t wanted = fingerprint_of(key_hash);
  for (std::size_t at = 0; at + sizeof wanted <= fingerprints.size(); at += sizeof wanted) {
    if (std::memcmp(fingerprints.data() + at, &wanted, sizeof wanted) == 0) return true;
  }
  return false;
}

void TrailPacker::add(const Activity& activity, std::string_view place, std::size_t most_bytes) {
  const std::uint64_t key_hash = hash_bytes(activity.key);
  const bool is_event = activity.kind < Activity::Kind::kOutcome;
  const bool has_key = count_++ == 0 || key_hash != key_hash_;
  const bool has_version = activity.rule->version != version_;
  const bool has_texts =
      is_event ? needs_place(activity)
               : !activity.action.empty() || !activity.by.empty() || !activity.reason.empty();
  entries_.fixed(static_cast<std::uint8_t>(
      (is_by_hand(activity.kind) ? kDeedTag : static_cast<int>(activity.kind)) |
      (has_key ? kHasKey : 0) | (has_version ? kHasVersion : 0) | (has_texts ? kHasTexts : 0) |
      (activity.late ? kIsLate : 0) | (activity.deletions_differ ? kDeletionsDiffer : 0)));
  if (has_key) {
    entries_.fixed(key_hash_ = key_hash);
    fingerprints_.push_back(fingerprint_of(key_hash));
  }
  if (has_version) entries_.varint(version_ = activity.rule->version);
  entries_.varint(static_cast<std::uint64_t>(activity.time) - static_cast<std::uint64_t>(time_));
  time_ = activity.time;

  if (is_by_hand(activity.kind)) return add_deed(activity, most_bytes);
  if (is_event) {
    entries_.fixed(static_cast<std::uint8_t>(activity.source));
    pack_origin(entries_, activity.origin);
    entries_.sized(activity.content.size() <= most_bytes ? activity.content : std::string_view());
    if (!has_texts) return;
    entries_.sized(place);
    if (activity.origin.place < kRememberedPlaces) named_places_ |= 1ULL << activity.origin.place;
    return;
  }
  const bool has_sanction = activity.sanction != nullptr && *activity.sanction != Sanction();
  entries_.fixed(static_cast<std::uint8_t>(static_cast<int>(activity.heading.status) |
                                           (has_sanction ? kHasSanction : 0)));
  if (has_sanction) Packer(entries_).take(*activity.sanction);
  entries_.varint(activity.heading.number);
  entries_.varint(activity.heading.revision);
  entries_.varint(activity.missing);
  entries_.varint(activity.differing);
  if (!has_texts) return;
  for (const std::string_view text : {activity.action, activity.by, activity.reason}) {
    entries_.sized(utf8_prefix(text, most_bytes / 2));
  }
  entries_.varint(static_cast<std::uint64_t>(activity.asked));
}

void TrailPacker::add_deed(const Activity& activity, std::size_t most_bytes) {
  entries_.fixed(activity.kind);
  Packer(entries_).take(activity.sanction != nullptr ? *activity.sanction : Sanction());
  entries_.fixed(activity.proposal != nullptr && activity.proposal->is_link);
  entries_.sized(activity.owner);
  entries_.sized(utf8_prefix(activity.by, most_bytes / 4));
  entries_.sized(utf8_prefix(activity.reason, most_bytes / 2));
  entries_.varint(static_cast<std::uint64_t>(activity.asked));
  entries_.varint(activity.keys.size());
  ByteWriter others;
  for (const std::string& key : activity.keys) {
    if (key == activity.key) continue;
    const std::string_view name = split_key(*activity.rule, key).name;
    if (others.size() + name.size() > std::min(kBytesOfOtherKeys, most_bytes / 4)) break;
    others.sized(name);
  }
  entries_.sized(others.view());
}

void TrailPacker::clear() {
  entries_.clear();
  fingerprints_.clear();
  count_ = 0;
  time_ = 0;
  version_ = 0;
  named_places_ = 0;
}

// Sorting would find every repeat, at more than all the rest of an entry costs.
std::string TrailPacker::fingerprints() const {
  std::array<std::uint32_t, 4096> recent{};
  recent[0] = 1;  // no fingerprint that belongs here
  ByteWriter kept;
  for (const std::uint32_t each : fingerprints_) {
    if (std::exchange(recent[each % recent.size()], each) != each) kept.fixed(each);
  }
  return std::string(kept.view());
}

std::vector<TrailEntry> unpack_entries(std::string_view entries, std::uint64_t first,
                                       std::uint64_t key_hash) {
  std::vector<TrailEntry> found;
  for (EntryReader in(entries, key_hash); !in.done(); ++first) {
    TrailEntry entry;
    entry.position = first;
    if (in.next(entry)) found.push_back(std::move(entry));
  }
  return found;
}

}  // namespace recon
