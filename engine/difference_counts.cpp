#include "engine/difference_counts.h"

#include <bit>

#include "engine/verdict.h"

namespace recon {

void DifferenceCounts::count_break(const KeyState& key, int change) {
  const Terms& terms = *terms_[key.head.terms];
  if (terms.all_expect_one && std::has_single_bit(key.heard())) return;
  const auto step = static_cast<std::uint64_t>(change);
  if (!deletions_agree(key)) deletions_ += step;
  by_check_.resize(terms_.size());
  std::vector<std::uint64_t>& counts = by_check_[key.head.terms];
  counts.resize(terms.checks.size());
  for (std::size_t check = 0; check < counts.size(); ++check) {
    if (!values_agree(key, terms, terms.checks[check])) counts[check] += step;
  }
}

std::map<std::string, std::uint64_t> DifferenceCounts::by_field() const {
  std::map<std::string, std::uint64_t> counts;
  if (terms_.empty()) return counts;
  for (const Terms::Check& check : terms_.back()->checks)
    counts.emplace(check.comparison->field, 0);
  if (deletions_ > 0) counts["deleted"] += deletions_;
  for (std::size_t version = 0; version < by_check_.size(); ++version) {
    for (std::size_t check = 0; check < by_check_[version].size(); ++check) {
      const std::uint64_t count = by_check_[version][check];
      if (count > 0) counts[terms_[version]->checks[check].comparison->field] += count;
    }
  }
  return counts;
}

}  // namespace recon
