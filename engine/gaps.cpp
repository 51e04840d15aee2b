#include "engine/gaps.h"

#include <algorithm>

namespace recon {
namespace {

constexpr std::size_t kMaxGaps = 64;

// This can only make more outcomes uncertain, never fewer.
void merge_into(Gap& merged, const Gap& other) {
  merged.from = std::min(merged.from, other.from);
  merged.to = std::max(merged.to, other.to);
  if (merged.kind != other.kind) merged.kind = Gap::Kind::kLost;
  for (const std::string& source : other.sources) {
    if (std::ranges::count(merged.sources, source) == 0) merged.sources.push_back(source);
  }
}

// Whether the source would hold other values with what the gap has hidden.
bool may_change_values(const Gap& gap, const std::string& name, const Rule& rule) {
  const auto index = index_of(rule.sources, name);
  if (!index || rule.edition < 2) return false;
  const Source& source = rule.sources[*index];
  return source.expect == Expect::kMany || source.delta ||
         (source.expect == Expect::kLatest && gap.kind != Gap::Kind::kBeforeStart);
}

}  // namespace

void add_gap(Gaps& gaps, Gap gap) {
  // A busy bucket has many of these, and only its latest can bear on what is still to be decided.
  const auto last = std::ranges::find_if(gaps, [&gap](const Gap& old) {
    return gap.kind == Gap::Kind::kOverwritten && old.kind == gap.kind && old.stream == gap.stream;
  });
  if (last != gaps.end()) {
    if (gap.from <= last->to) merge_into(gap, *last);
    gaps.erase(last);
  }
  gaps.push_back(std::move(gap));
  if (gaps.size() <= kMaxGaps) return;
  merge_into(gaps[1], gaps.front());
  gaps.pop_front();
}

bool gap_may_explain(const Gaps& gaps, const Rule& rule, const KeyHead& head, Nanos decided,
                     const std::vector<std::string>& missing) {
  const Status status = head.status;
  if (status != Status::kMissing && status != Status::kMismatched) return false;
  return std::ranges::any_of(gaps, [&](const Gap& gap) {
    // A lost event may have come first, by as much as the deadline allows.
    const bool is_near = gap.kind == Gap::Kind::kOverwritten
                             ? decided <= gap.to
                             : head.first_seen <= later(gap.to, longest_wait(rule));
    return is_near && gap.from <= decided &&
           std::ranges::any_of(gap.sources, [&](const std::string& source) {
             return status == Status::kMissing ? std::ranges::count(missing, source) > 0
                                               : may_change_values(gap, source, rule);
           });
  });
}

}  // namespace recon
