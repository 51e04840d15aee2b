#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/chaos/parts/terms.h"

// What the rule of terms.h must publish, worked out key by key. It uses nothing of the engine.
namespace recon::chaos {

// The members of an outcome or an action that are judged. Times are as printed.
struct Verdict {
  std::string action;
  std::string status;
  std::uint64_t revision = 0;
  bool late = false;
  std::vector<std::string> missing;
  std::string first_seen;
  std::string deadline;
  std::string decided;
  std::array<std::string, 2> amounts;                   // by source; empty if it has not reported
  std::array<std::vector<std::uint64_t>, 2> sequences;  // of the accepted events

  bool operator==(const Verdict&) const = default;
  [[nodiscard]] bool is_break() const;
  [[nodiscard]] std::string text() const;
};

struct Event {
  Nanos time = 0;
  std::size_t source = 0;
  std::uint64_t sequence = 0;
  std::string amount;
  Nanos acknowledged = kNever;
};

// By "events.accepted", "keys.matched" and so on.
using Counts = std::map<std::string, std::uint64_t>;

// All that one key's events cause until the end of time. Adds to `totals`.
std::vector<Verdict> verdicts_of(const std::vector<Event>& events, Nanos remember, Counts& totals);

// The orders in which events that are given by time may be judged, that one first. An event may be
// overtaken by those of the other source that were stamped before it was acknowledged.
std::vector<std::vector<Event>> permitted_orders(const std::vector<Event>& events);

}  // namespace recon::chaos
