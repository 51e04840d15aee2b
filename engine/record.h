#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "engine/casework.h"
#include "engine/edition.h"

// Records are the engine's only input. They are packed back to back, so that any two runs of them
// can be joined, and go unchanged from the decoder through the log and the journal.
namespace recon {

inline constexpr std::size_t kMaxKeyBytes = 4096;    // also of an id, an item and an order
inline constexpr std::size_t kMaxValueBytes = 1024;  // a longer value is cut, but compared whole
inline constexpr std::size_t kMaxShownPayloadBytes = 64 * std::size_t{1024};
inline constexpr std::size_t kMaxResolverBytes = 256;  // a resolution's `by` is cut to this
inline constexpr std::size_t kMaxResolutionReasonBytes = 4096;

enum class RecordKind : std::uint8_t {
  kEvent = 1,
  kRejected,
  kFiltered,
  kGap,
  kRule,
  kPlace,
  kResolve,
  kRepair,
  kRedriven,
  kEarlier,
  kGrace,
  kLink,
  kSweep,
  kBackfilled,
  kSilence,
  kBequest,
  kHandOver,
  kDeed,
  kAhead,
  kWholeKey = 0xff  // never stored; see whole_key.h
};

// By which time a load's records count. Part of the stored format.
enum class LoadTiming : std::uint8_t {
  kOfLoad,
  kOwn,      // that of the source's `time`; what is past pages nobody
  kOwnAloud  // the same, with actions and webhooks
};

// Where the original is: a stream and its sequence, or a file and its line.
struct Origin {
  constexpr Origin() = default;
  constexpr Origin(std::uint32_t in, std::uint64_t at, std::uint32_t which = 0)
      : place(in), record(which), position(at) {}

  std::uint32_t place = 0;   // as named by write_place
  std::uint32_t record = 0;  // from 1, in a message that holds several; else 0
  std::uint64_t position = 0;
};

// When an event was first stored, which tells whether a redriven one has been overtaken.
struct Arrival {
  Origin origin;
  Nanos time = 0;
};

struct Event {
  std::uint32_t source = 0;  // in the latest rule
  std::string_view key;      // a compound key is a JSON array of strings
  Origin origin;
  bool deleted = false;
  std::optional<std::string_view> id;
  std::optional<std::string_view> item;
  std::optional<std::string_view> order;  // a readable number or time
  // One for each of the source's fields, as written, in valid UTF-8. Empty for null or absent.
  std::span<const std::optional<std::string_view>> values;
  std::span<const std::uint32_t> absent;  // the fields that a delta leaves as they are, in order
  // The rest is from edition 2 on.
  std::optional<std::uint64_t> fingerprint;  // of the whole record, in a `one` source
  std::optional<Arrival> arrival;            // of a message that may replace another
  bool is_redriven = false;
  Nanos doubt = 0;  // it may have happened this much after its record's time
};

struct Rejected {
  std::string source;
  Origin origin;
  std::string reason;
  std::string payload;
  bool truncated = false;
};

// Input that was lost before it could be read.
struct Gap {
  // The first is an accident, and has a notice. The others are from edition 2 on.
  enum class Kind : std::uint8_t {
    kLost,
    kBeforeStart,  // it was gone, or too old, when its source began to read
    kOverwritten,  // later values stand for it, which were all stored by `to`
    kOverdue,      // a file was due by `to`; that has a notice too, and puts nothing in doubt
  };

  std::string stream;
  std::vector<std::string> sources;
  std::string reason;
  std::uint64_t first_sequence = 0;  // both 0 where they are unknown
  std::uint64_t last_sequence = 0;
  Nanos from = 0;
  Nanos to = 0;
  Kind kind = Kind::kLost;

  static auto members(auto& self) {
    return std::tie(self.stream, self.sources, self.reason, self.first_sequence, self.last_sequence,
                    self.from, self.to, self.kind);
  }
};

// What a person does to one key. Part of the stored format; all but the first are from edition 2
// on.
enum class Deed : std::uint8_t { kResolve, kAssign, kComment, kApprove, kDecline, kReopen };

// An operator closes a key as they saw it, or does another deed to it. If the key has moved on in a
// way that matters to that, or this has been applied before, it does nothing.
struct Resolution {
  std::string key;
  Nanos first_seen = 0;
  std::uint64_t revision = 0;
  std::string by;
  std::string reason;
  Nanos asked = 0;  // when the command was stored, which the clock may not have reached
  std::uint64_t held_digest = 0;  // heeded from edition 2 on, unless it is 0, as the rest is
  bool is_proved = false;
  std::string subject = {};  // as in Author
  std::uint64_t id = 0;      // of the command
  Deed kind = Deed::kResolve;
  std::string code = {};
  std::string owner = {};      // that it is assigned to; empty for nobody
  std::uint64_t proposal = 0;  // that is approved or declined

  [[nodiscard]] Author author() const { return {by, is_proved, subject}; }
};

// A person links keys of one scope, with all that they are linked to. With `parts` it undoes the
// link of the first key or, if that has none, dismisses a suggestion of them all. If any key has
// moved on since they saw it, it does nothing.
struct Linking {
  std::vector<Resolution> keys;  // without `by`, `reason` and `asked`
  std::string by;
  std::string reason;
  Nanos asked = 0;
  bool parts = false;
  bool is_proved = false;  // these are as in a Resolution
  std::string subject = {};
  std::uint64_t id = 0;
};

// A table has been read anew, or emptied: all its rows are gone but those that came by that
// reading.
struct Sweep {
  std::uint32_t source = 0;
  Origin origin;                     // its own, which follows the rows'
  std::uint64_t first_position = 0;  // of the reading, in that place
  Nanos since = 0;                   // no row of the reading is older
  Nanos until = 0;                   // the rows were gone by then
};

// Each appends one record. An engine must be given records in the order of their times.
void write_event(ByteWriter& out, Nanos time, const Event& event);
void write_rejected(ByteWriter& out, Nanos time, std::string_view source, Origin origin,
                    std::string_view reason, std::string_view payload);
void write_filtered(ByteWriter& out, Nanos time, std::uint32_t source, std::uint64_t count);
void write_gap(ByteWriter& out, Nanos time, const Gap& gap);
void write_rule(ByteWriter& out, Nanos time, std::string_view definition,
                std::uint32_t edition = kEdition, std::string_view packed_authorship = {});
void write_place(ByteWriter& out, Nanos time, std::uint32_t place, std::string_view name);
// From edition 2 on. Events up to `until` may have been held up since `time`, so timers wait until
// then, and none of those events is later than `time` would have been. `blurs_order` is for events
// that carry no doubt of their own.
void write_grace(ByteWriter& out, Nanos time, Nanos until, bool blurs_order = false);
void write_resolve(ByteWriter& out, Nanos time, const Resolution& resolution);
void write_link(ByteWriter& out, Nanos time, const Linking& linking);
void write_sweep(ByteWriter& out, Nanos time, const Sweep& sweep);
// A source's answer to a repair request, as event records of one source and the key that was first
// seen then. It is taken only if that key is unsettled and the source has not reported.
void write_repair(ByteWriter& out, Nanos time, Nanos first_seen, std::string_view events);
// Takes one event out of the source's `rejected`, in the shard that reported it.
void write_redriven(ByteWriter& out, Nanos time, std::string_view source);
// Wraps the record of an event from before its source's start, which keeps its own time. It is not
// counted, and its key is judged only once that has an ordinary event. From edition 2 on.
void write_earlier(ByteWriter& out, Nanos time, std::string_view event);
// Wraps likewise the record of an event that counts as of its own time.
void write_backfilled(ByteWriter& out, Nanos time, LoadTiming timing, std::string_view event);

// Wraps an event or a rejected record whose own time lies beyond `clock`, as far as timers may go.
// A later record may then have an earlier time. From edition 2 on, and not with passes or a
// sequence.
void write_ahead(ByteWriter& out, Nanos clock, std::string_view record);
// A rebuilt generation's log begins with the rule of the one before. From then on it publishes
// nothing, until it has been given that one's keys and a pb::HandOverRecord.
void write_silence(ByteWriter& out, Nanos time, std::string_view definition, std::uint32_t edition);
// A part of a key's name, after its length, and its pb::Bequest. A later one for that key counts.
void write_bequest(ByteWriter& out, Nanos time, std::string_view part, bool is_first, bool is_last);

struct RecordView {
  static constexpr std::size_t kHeaderBytes = 12;  // time, then 8 bits of kind and 24 of length

  Nanos time = 0;
  RecordKind kind = RecordKind::kEvent;
  std::string_view payload;

  [[nodiscard]] std::size_t size() const { return kHeaderBytes + payload.size(); }
};

inline RecordView first_record(std::string_view records) {
  ByteReader reader(records);
  const auto time = reader.fixed<Nanos>();
  const auto word = reader.fixed<std::uint32_t>();
  return {time, static_cast<RecordKind>(word & 0xff), reader.raw(word >> 8)};
}

// What write_ahead has wrapped, or else the record itself.
inline RecordView unwrapped(const RecordView& record) {
  return record.kind == RecordKind::kAhead ? first_record(record.payload) : record;
}

// Which shard holds a key, or reports a rejected record. Part of the stored format.
inline std::uint32_t shard_of_key(std::string_view key, std::uint32_t shards) {
  return static_cast<std::uint32_t>(((hash_bytes(key) >> 32) * shards) >> 32);
}
inline std::uint32_t shard_of_origin(Origin origin, std::uint32_t shards) {
  return static_cast<std::uint32_t>(origin.position % shards);
}

}  // namespace recon
