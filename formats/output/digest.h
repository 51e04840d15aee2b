#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/breaks.h"
#include "engine/rule.h"

namespace recon {

// "12.50 EUR, 3 USD"; empty if no break has an amount.
std::string at_risk_text(const BreakTotals& totals);
// [{currency, amount, count}]
std::string at_risk_list(const BreakTotals& totals);

// The open breaks whose last outcome was from `from` up to, but not including, `to`, in groups that
// have the same cause. The rule must outlive it.
class BreakDigest {
 public:
  BreakDigest(const Rule& rule, const Notification& wish, Nanos from, Nanos to)
      : rule_(&rule), wish_(&wish), from_(from), to_(to) {}

  // For every open break, those with most at risk first.
  void add(const Break& one);

  [[nodiscard]] bool is_empty() const { return fresh_.count == 0; }
  [[nodiscard]] Nanos to() const { return to_; }
  // A repeat has the same, unless it has more to tell.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string json() const;

 private:
  struct Group {
    Break first;
    BreakTotals totals;
    std::vector<std::string> keys;  // the first few
  };

  [[nodiscard]] std::vector<const Group*> largest_groups() const;
  [[nodiscard]] std::string text() const;

  const Rule* rule_;
  const Notification* wish_;
  Nanos from_;
  Nanos to_;
  Nanos last_decided_ = 0;
  std::map<std::string, Group> groups_;  // by cause
  BreakTotals fresh_;
  BreakTotals below_floor_;
  BreakTotals open_;
};

}  // namespace recon
