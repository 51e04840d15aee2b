#include "engine/outcome.h"

#include <algorithm>
#include <numeric>

namespace recon {

void Spans::add(Nanos span) {
  std::size_t bucket = 0;
  while (bucket < kBounds.size() && span > kBounds[bucket]) ++bucket;
  ++counts[bucket];
  sum_microseconds += static_cast<std::uint64_t>(std::max<Nanos>(span, 0)) / 1000;
}

Spans& Spans::operator+=(const Spans& other) {
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
  sum_microseconds += other.sum_microseconds;
  return *this;
}

// Sums over a cluster can step back while a shard moves, so a difference stops at zero.
Spans& Spans::operator-=(const Spans& earlier) {
  for (std::size_t i = 0; i < counts.size(); ++i)
    counts[i] -= std::min(counts[i], earlier.counts[i]);
  sum_microseconds -= std::min(sum_microseconds, earlier.sum_microseconds);
  return *this;
}

std::uint64_t Spans::count() const {
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

std::optional<Nanos> Spans::quantile(double share) const {
  if (count() == 0) return std::nullopt;
  double rank = std::clamp(share, 0.0, 1.0) * static_cast<double>(count());
  // The spans above the quantile fit in the sum, so a source that is always first shows 0.
  const double above = std::max(1.0, static_cast<double>(count()) - rank);
  const auto ceiling = static_cast<Nanos>(std::min(
      static_cast<double>(sum_microseconds) * 1000 / above, static_cast<double>(kBounds.back())));
  for (std::size_t bucket = 0; bucket < kBounds.size(); ++bucket) {
    const auto held = static_cast<double>(counts[bucket]);
    if (held > 0 && rank <= held) {
      const Nanos low = bucket == 0 ? 0 : kBounds[bucket - 1];
      const double estimate = static_cast<double>(kBounds[bucket] - low) * rank / held;
      return std::min(low + static_cast<Nanos>(estimate), std::max(low, ceiling));
    }
    rank -= held;
  }
  return kBounds.back();  // the last bucket has no other bound
}

Punctuality& Punctuality::operator+=(const Punctuality& other) {
  delay += other.delay;
  on_time += other.on_time;
  missed += other.missed;
  repaired += other.repaired;
  return *this;
}

Punctuality& Punctuality::operator-=(const Punctuality& earlier) {
  delay -= earlier.delay;
  on_time -= std::min(on_time, earlier.on_time);
  missed -= std::min(missed, earlier.missed);
  repaired -= std::min(repaired, earlier.repaired);
  return *this;
}

Totals& Totals::operator+=(const Totals& other) {
  for (const auto& [source, counts] : other.events) events[source] += counts;
  keys += other.keys;
  outcomes += other.outcomes;
  for (const auto& [source, figures] : other.punctuality) punctuality[source] += figures;
  time_to_match += other.time_to_match;
  redriven += other.redriven;
  for (const auto& [source, count] : other.redriven_from) redriven_from[source] += count;
  for (const auto& [field, count] : other.differences) differences[field] += count;
  for (const auto& [pass, count] : other.links) links[pass] += count;
  return *this;
}

EventCounts Totals::all_events() const {
  EventCounts all;
  for (const auto& [source, counts] : events) all += counts;
  return all;
}

RebuildEffect& RebuildEffect::operator+=(const RebuildEffect& other) {
  opened += other.opened;
  reopened += other.reopened;
  matched += other.matched;
  resolved += other.resolved;
  dropped += other.dropped;
  withdrawn += other.withdrawn;
  carried += other.carried;
  outcomes += other.outcomes;
  return *this;
}

}  // namespace recon
