#include "engine/breaks.h"

#include <algorithm>

#include "base/bytes.h"

namespace recon {

bool comes_before(const BreakRank& left, const BreakRank& right, BreakOrder order) {
  if (goes_by_value(order)) {
    if (left.amount.has_value() != right.amount.has_value()) return left.amount.has_value();
    const int larger = left.amount && right.amount ? compare(*left.amount, *right.amount) : 0;
    if (larger != 0) return larger > 0;
  }
  if (left.first_seen == right.first_seen) return left.key_hash < right.key_hash;
  return (left.first_seen < right.first_seen) != (order == BreakOrder::kNewest);
}

BreakRank Break::rank(BreakOrder order) const {
  return {order == BreakOrder::kAtRisk ? at_risk : amount, first_seen, hash_bytes(key)};
}

ValueAtRisk& ValueAtRisk::operator+=(const ValueAtRisk& other) {
  amount = amount && other.amount ? add(*amount, *other.amount) : std::nullopt;
  count += other.count;
  return *this;
}

void BreakTotals::add_breaks(std::uint64_t more, Nanos first_seen) {
  count += more;
  oldest = std::min(oldest.value_or(kNever), first_seen);
}

void BreakTotals::add_at_risk(std::string_view currency, const ValueAtRisk& value) {
  if (const auto known = at_risk.find(currency); known != at_risk.end()) {
    known->second += value;
    return;
  }
  at_risk.emplace(currency, value);
  if (at_risk.size() <= kMaxCurrencies) return;
  in_other_currencies += at_risk.extract(std::prev(at_risk.end())).mapped().count;
}

void BreakTotals::add(const Break& one) {
  add_breaks(1, one.first_seen);
  if (one.at_risk) add_at_risk(one.currency, {one.at_risk, 1});
}

BreakTotals& BreakTotals::operator+=(const BreakTotals& other) {
  if (other.oldest) add_breaks(other.count, *other.oldest);
  for (const auto& [currency, value] : other.at_risk) add_at_risk(currency, value);
  in_other_currencies += other.in_other_currencies;
  return *this;
}

}  // namespace recon
