#include "engine/totals_proto.h"

namespace recon {
namespace {

void store_spans(const Spans& spans, pb::Spans& stored) {
  std::size_t used = spans.counts.size();
  while (used > 0 && spans.counts[used - 1] == 0) --used;
  stored.mutable_counts()->Add(spans.counts.data(), spans.counts.data() + used);
  stored.set_sum_microseconds(spans.sum_microseconds);
}

Spans spans_from(const pb::Spans& stored) {
  Spans spans;
  std::copy_n(stored.counts().begin(),
              std::min(spans.counts.size(), static_cast<std::size_t>(stored.counts_size())),
              spans.counts.begin());
  spans.sum_microseconds = stored.sum_microseconds();
  return spans;
}

void store_source(const Totals& totals, const std::string& source, pb::SourceTotals& entry) {
  entry.set_source(source);
  if (const auto found = totals.events.find(source); found != totals.events.end()) {
    entry.mutable_events()->Add(found->second.begin(), found->second.end());
  }
  if (const auto found = totals.punctuality.find(source); found != totals.punctuality.end()) {
    store_spans(found->second.delay, *entry.mutable_delay());
    entry.set_on_time(found->second.on_time);
    entry.set_missed(found->second.missed);
    entry.set_repaired(found->second.repaired);
  }
  if (const auto found = totals.redriven_from.find(source); found != totals.redriven_from.end()) {
    entry.set_redriven(found->second);
  }
}

}  // namespace

pb::Totals to_proto(const Totals& totals) {
  pb::Totals stored;
  for (const auto& [source, counts] : totals.events) {
    store_source(totals, source, *stored.add_sources());
  }
  for (const auto& [source, figures] : totals.punctuality) {
    if (!totals.events.contains(source)) store_source(totals, source, *stored.add_sources());
  }
  stored.mutable_keys()->Add(totals.keys.begin(), totals.keys.end());
  stored.mutable_outcomes()->Add(totals.outcomes.begin(), totals.outcomes.end());
  store_spans(totals.time_to_match, *stored.mutable_time_to_match());
  stored.set_redriven(totals.redriven);
  for (const auto& [pass, count] : totals.links) {
    pb::PassTotal& entry = *stored.add_links();
    entry.set_pass(pass);
    entry.set_count(count);
  }
  return stored;
}

Totals from_proto(const pb::Totals& stored) {
  Totals totals;
  for (const pb::SourceTotals& entry : stored.sources()) {
    totals.events[entry.source()] = counts_from<EventCounts>(entry.events());
    if (entry.has_delay()) {
      totals.punctuality[entry.source()] = {.delay = spans_from(entry.delay()),
                                            .on_time = entry.on_time(),
                                            .missed = entry.missed(),
                                            .repaired = entry.repaired()};
    }
    if (entry.redriven() > 0) totals.redriven_from[entry.source()] = entry.redriven();
  }
  totals.keys = counts_from<StatusCounts>(stored.keys());
  totals.outcomes = counts_from<StatusCounts>(stored.outcomes());
  totals.time_to_match = spans_from(stored.time_to_match());
  totals.redriven = stored.redriven();
  for (const pb::PassTotal& entry : stored.links()) totals.links[entry.pass()] = entry.count();
  return totals;
}

}  // namespace recon
