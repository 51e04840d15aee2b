#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/time.h"

namespace recon {

enum class Status : std::uint8_t {
  kWaiting,
  kMatched,
  kMismatched,
  kMissing,
  kConflict,
  kResolved
};
inline constexpr std::array<std::string_view, 6> kStatusNames = {
    "waiting", "matched", "mismatched", "missing", "conflict", "resolved"};

constexpr std::string_view name_of(Status status) {
  return kStatusNames[static_cast<std::size_t>(status)];
}
constexpr bool is_settled(Status status) {
  return status == Status::kMatched || status == Status::kResolved;
}
constexpr bool is_break(Status status) { return status != Status::kWaiting && !is_settled(status); }

enum class EventResult : std::uint8_t { kAccepted, kDuplicate, kFiltered, kRejected };
inline constexpr std::array<std::string_view, 4> kEventResultNames = {"accepted", "duplicate",
                                                                      "filtered", "rejected"};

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

struct Totals {
  std::map<std::string, EventCounts> events;  // by source
  StatusCounts keys;                          // every key by its present status, forgotten or not
  StatusCounts outcomes;                      // also matches that are only counted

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
};

struct Difference {
  std::string field;
  std::vector<NamedValues> by_source;
  bool operator==(const Difference&) const = default;
};

struct EventReference {
  std::string place;  // a stream or a file
  std::uint64_t position = 0;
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
  std::string action;  // its name, if this is one
  std::string reason;  // of `resolved`
  bool late = false;
  bool uncertain = false;
  bool truncated = false;
  std::vector<std::string> missing;  // required sources that have not reported
  std::vector<Difference> differences;
  Nanos first_seen = 0;
  Nanos deadline = 0;
  Nanos decided = 0;
  std::vector<SourceReport> sources;  // all of the rule's, in its order
  bool operator==(const Outcome&) const = default;
};

}  // namespace recon
