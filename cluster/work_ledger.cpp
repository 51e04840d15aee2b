#include "cluster/work_ledger.h"

namespace recon {
namespace {

template <typename SomeCounts>
SomeCounts raise_counts(SomeCounts& mark, const SomeCounts& counts) {
  SomeCounts added;
  for (std::size_t i = 0; i < mark.size(); ++i) {
    if (counts[i] > mark[i]) added[i] = counts[i] - mark[i];
  }
  mark += added;
  return added;
}

}  // namespace

const Totals* WorkLedger::counted(std::uint32_t shard) const {
  const auto found = counted_.find(shard);
  return found == counted_.end() ? nullptr : &found->second;
}

Totals WorkLedger::raise(std::uint32_t shard, const Totals& totals) {
  Totals& mark = counted_[shard];
  Totals added;
  for (const auto& [source, counts] : totals.events) {
    added.events[source] = raise_counts(mark.events[source], counts);
  }
  added.outcomes = raise_counts(mark.outcomes, totals.outcomes);
  return added;
}

}  // namespace recon
