#include "engine/outcome.h"

namespace recon {

Totals& Totals::operator+=(const Totals& other) {
  for (const auto& [source, counts] : other.events) events[source] += counts;
  keys += other.keys;
  outcomes += other.outcomes;
  return *this;
}

EventCounts Totals::all_events() const {
  EventCounts all;
  for (const auto& [source, counts] : events) all += counts;
  return all;
}

}  // namespace recon
