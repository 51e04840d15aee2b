#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/time.h"
#include "engine/casework.h"
#include "engine/status.h"

namespace recon {

struct Rule;

// One count for each value of an enumeration.
template <typename Enum, std::size_t Size>
struct Counts : std::array<std::uint64_t, Size> {
  Counts() : std::array<std::uint64_t, Size>{} {}
  std::uint64_t& of(Enum value) { return (*this)[static_cast<std::size_t>(value)]; }
  [[nodiscard]] std::uint64_t of(Enum value) const {
    return (*this)[static_cast<std::size_t>(value)];
  }
  Counts& operator+=(const Counts& other) {
    for (std::size_t i = 0; i < Size; ++i) (*this)[i] += other[i];
    return *this;
  }
};
using StatusCounts = Counts<Status, kStatusNames.size()>;
using EventCounts = Counts<EventResult, kEventResultNames.size()>;

// Spans of time, counted by the first bound that they do not exceed. The last count is of the rest.
struct Spans {
  static constexpr std::array<Nanos, 14> kBounds = {
      10 * kMillisecond, 50 * kMillisecond, 250 * kMillisecond, kSecond,
      2 * kSecond,       5 * kSecond,       15 * kSecond,       30 * kSecond,
      kMinute,           5 * kMinute,       15 * kMinute,       kHour,
      6 * kHour,         24 * kHour};

  std::array<std::uint64_t, kBounds.size() + 1> counts{};
  std::uint64_t sum_microseconds = 0;

  void add(Nanos span);
  Spans& operator+=(const Spans& other);
  Spans& operator-=(const Spans& earlier);
  [[nodiscard]] std::uint64_t count() const;
  // Interpolated within its bucket. Empty without any span.
  [[nodiscard]] std::optional<Nanos> quantile(double share) const;
  bool operator==(const Spans&) const = default;
  static auto members(auto& self) { return std::tie(self.counts, self.sum_microseconds); }
};

// How well a source delivers. Its completeness is on_time / (on_time + missed).
struct Punctuality {
  Spans delay;                 // of its first real event for a key, from that key's first event
  std::uint64_t on_time = 0;   // such events that came by the deadline
  std::uint64_t missed = 0;    // deadlines that passed while it was required and had not reported
  std::uint64_t repaired = 0;  // answers to repair requests that were taken

  Punctuality& operator+=(const Punctuality& other);
  Punctuality& operator-=(const Punctuality& earlier);
  bool operator==(const Punctuality&) const = default;
  static auto members(auto& self) {
    return std::tie(self.delay, self.on_time, self.missed, self.repaired);
  }
};

struct Totals {
  std::map<std::string, EventCounts> events;  // by source
  StatusCounts keys;                          // every key by its present status, forgotten or not
  StatusCounts outcomes;                      // also matches that are only counted
  std::map<std::string, Punctuality> punctuality;      // by source
  Spans time_to_match;                                 // from the start of a round
  std::uint64_t redriven = 0;                          // events that have left `rejected`
  std::map<std::string, std::uint64_t> redriven_from;  // the same by source, without zeros
  // Open breaks, by each field in which they differ. It follows from the held keys, so it is not
  // stored. Every compared field has an entry.
  std::map<std::string, std::uint64_t> differences;
  std::map<std::string, std::uint64_t> links;  // that stand, forgotten or not, by their passes

  Totals& operator+=(const Totals& other);
  [[nodiscard]] EventCounts all_events() const;
  bool operator==(const Totals&) const = default;
};

inline constexpr std::size_t kMaxShownEvents = 100;   // of a key
inline constexpr std::size_t kMaxShownValues = 10;    // of one field of a `many` source
inline constexpr std::size_t kMaxShownConflicts = 5;  // of one source

// A field's value in one source, empty for null. Only a `many` source can show several.
struct NamedValues {
  std::string name;
  std::vector<std::optional<std::string>> values;
  bool operator==(const NamedValues&) const = default;
  static auto members(auto& self) { return std::tie(self.name, self.values); }
};

struct Difference {
  std::string field;
  std::vector<NamedValues> by_source;
  bool operator==(const Difference&) const = default;
  static auto members(auto& self) { return std::tie(self.field, self.by_source); }
};

struct AllowedDifference {
  std::string name;
  std::string field;
  std::string amount;
  bool operator==(const AllowedDifference&) const = default;
  static auto members(auto& self) { return std::tie(self.name, self.field, self.amount); }
};

inline constexpr std::size_t kMaxShownLinkedKeys = 100;  // but in the first key of a link

// Here and in a suggestion, keys are in order, and lack their scope.
struct KeyLink {
  std::uint64_t id = 0;
  std::string pass;
  std::uint32_t size = 0;  // in keys; 0 if there is no link
  std::uint32_t permille = 0;
  std::vector<std::string> keys;  // the others
  std::string by;                 // who has made it by hand, and why
  std::string reason;
  std::vector<std::string> grounds;  // what its pass asks for; only in a key's report
  Sanction sanction = {};
  bool operator==(const KeyLink&) const = default;
};

// Keys with which one that has no link may belong together.
struct Suggestion {
  std::string pass;
  std::vector<std::string> keys;
  std::vector<std::string> reasons;
  bool operator==(const Suggestion&) const = default;
  static auto members(auto& self) { return std::tie(self.pass, self.keys, self.reasons); }
};

struct EventReference {
  std::string place;  // a stream or a file
  std::uint64_t position = 0;
  std::uint32_t record = 0;  // as in Origin
  bool operator==(const EventReference&) const = default;
};

struct ConflictingEvent {
  EventReference event;
  std::vector<NamedValues> fields;
  bool operator==(const ConflictingEvent&) const = default;
};

struct SourceReport {
  std::string name;
  std::uint64_t count = 0;  // of events that were no duplicates
  bool deleted = false;
  bool repaired = false;  // its values are from the answer to a repair request
  std::vector<NamedValues> fields;
  std::vector<EventReference> events;
  std::vector<ConflictingEvent> conflicts;
  bool operator==(const SourceReport&) const = default;
};

// What is known of an outcome or an action before its details are gathered.
struct OutcomeHeading {
  std::uint64_t number = 0;  // in its shard, from 1 and without gaps; 0 for a match only counted
  Status status = Status::kWaiting;
  std::uint64_t revision = 0;
  bool is_action = false;
  bool follows_alarm = false;  // a break or an action came since the key's last match
  bool operator==(const OutcomeHeading&) const = default;
};

struct Outcome {
  OutcomeHeading heading;
  std::string key;
  std::string action;        // its name, if this is one
  std::uint32_t firing = 0;  // of an action with `every` in this round, from 1; otherwise 0
  std::string reason;        // of `resolved`
  std::string by;            // the operator who resolved it
  Nanos asked = 0;           // and when
  bool late = false;
  bool uncertain = false;
  bool truncated = false;
  bool backfill = false;             // nobody is to be paged for it
  const Rule* named_by = nullptr;    // an earlier generation's, if `key` has that one's form
  std::vector<std::string> missing;  // required sources that have not reported
  std::vector<Difference> differences;
  Nanos first_seen = 0;
  Nanos deadline = 0;
  Nanos decided = 0;
  std::vector<SourceReport> sources;  // all of the rule's, in its order
  std::vector<AllowedDifference> allowed;
  KeyLink link;
  std::vector<Suggestion> suggestions;
  std::vector<std::string> unfinished;  // passes whose search ran out of its budget
  Sanction sanction = {};               // of its resolution
  std::string owner = {};
  bool operator==(const Outcome&) const = default;
};

// What a rebuild did to the keys at its hand-over.
struct RebuildEffect {
  // An open key is one that waits or is a break.
  std::uint64_t opened = 0;  // keys that the generation before did not have
  std::uint64_t reopened = 0;
  std::uint64_t matched = 0;  // these two were open, or are new
  std::uint64_t resolved = 0;
  std::uint64_t dropped = 0;    // open keys that the new rule does not have
  std::uint64_t withdrawn = 0;  // those of them that had raised an alarm
  std::uint64_t carried = 0;
  StatusCounts outcomes;

  RebuildEffect& operator+=(const RebuildEffect& other);
  static auto members(auto& self) {
    return std::tie(self.opened, self.reopened, self.matched, self.resolved, self.dropped,
                    self.withdrawn, self.carried, self.outcomes);
  }
};

// A held key as it stands.
struct KeyReport {
  struct Timer {
    enum class Kind : std::uint8_t { kOutcome, kDeadline, kAction, kExpiry, kForgetting };
    Nanos time = 0;
    Kind kind = Kind::kDeadline;
    std::string action;
  };

  // What an outcome would say now, without a number. `decided` is its last outcome's, or 0.
  Outcome present;
  std::vector<Timer> next;  // if no event comes, soonest first; of an action only its next firing
  std::optional<Proposal> proposal = {};
  std::vector<Comment> comments = {};
};

}  // namespace recon
