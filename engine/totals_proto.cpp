#include "engine/totals_proto.h"

namespace recon {

pb::Totals to_proto(const Totals& totals) {
  pb::Totals stored;
  for (const auto& [source, counts] : totals.events) {
    pb::SourceTotals& entry = *stored.add_sources();
    entry.set_source(source);
    entry.mutable_events()->Add(counts.begin(), counts.end());
  }
  stored.mutable_keys()->Add(totals.keys.begin(), totals.keys.end());
  stored.mutable_outcomes()->Add(totals.outcomes.begin(), totals.outcomes.end());
  return stored;
}

Totals from_proto(const pb::Totals& stored) {
  Totals totals;
  for (const pb::SourceTotals& entry : stored.sources()) {
    totals.events[entry.source()] = counts_from<EventCounts>(entry.events());
  }
  totals.keys = counts_from<StatusCounts>(stored.keys());
  totals.outcomes = counts_from<StatusCounts>(stored.outcomes());
  return totals;
}

}  // namespace recon
