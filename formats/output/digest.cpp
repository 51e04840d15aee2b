#include "formats/output/digest.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_text.h"
#include "base/terminal.h"
#include "base/text.h"
#include "engine/scope.h"
#include "formats/output/outcome_json.h"
#include "formats/output/published.h"

namespace recon {
namespace {

constexpr std::size_t kKeysOfGroup = 5;
constexpr std::size_t kShownGroups = 20;
constexpr std::size_t kKeyColumnsInDigest = 60;

std::string cause_of(const Break& one) {
  std::string cause(name_of(one.status));
  if (!one.missing.empty()) cause += fmt::format(", no {}", fmt::join(one.missing, ", "));
  if (!one.differences.empty())
    cause += fmt::format(", differs in {}", fmt::join(one.differences, ", "));
  return cause;
}

std::string as_json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

std::string totals_members(const BreakTotals& totals) {
  return fmt::format(R"("count":{},"at_risk":{})", totals.count, at_risk_list(totals));
}

std::string with_worth(const BreakTotals& totals) {
  return totals.at_risk.empty() ? "" : fmt::format(", {} at risk", printable(at_risk_text(totals)));
}

}  // namespace

std::string at_risk_text(const BreakTotals& totals) {
  std::vector<std::string> sums;
  for (const auto& [currency, value] : totals.at_risk) {
    const std::string amount = value.amount ? value.amount->text() : "more than 38 digits";
    const bool needs_words = currency.empty() && totals.at_risk.size() > 1;
    sums.emplace_back(trim(amount + " " + (needs_words ? "without a currency" : currency)));
  }
  if (totals.in_other_currencies > 0) {
    sums.push_back(fmt::format("and {} in other currencies", totals.in_other_currencies));
  }
  return fmt::format("{}", fmt::join(sums, ", "));
}

std::string at_risk_list(const BreakTotals& totals) {
  std::vector<std::string> all;
  all.reserve(totals.at_risk.size());
  for (const auto& [currency, value] : totals.at_risk) {
    all.push_back(fmt::format(R"({{"currency":{},"amount":{},"count":{}}})",
                              currency.empty() ? "null" : as_json_string(currency),
                              value.amount ? as_json_string(value.amount->text()) : "null",
                              value.count));
  }
  return fmt::format("[{}]", fmt::join(all, ","));
}

// A break without an amount may be of any size, so no floor hides it.
void BreakDigest::add(const Break& one) {
  open_.add(one);
  if (one.decided < from_ || one.decided >= to_) return;
  const std::optional<Decimal>& floor = wish_->min_at_risk;
  if (floor && one.at_risk && compare(*one.at_risk, *floor) < 0) return below_floor_.add(one);
  fresh_.add(one);
  last_decided_ = std::max(last_decided_, one.decided);
  Group& group = groups_[cause_of(one)];
  if (group.totals.count == 0) group.first = one;
  group.totals.add(one);
  if (group.keys.size() < kKeysOfGroup) group.keys.push_back(one.key);
}

std::string BreakDigest::id() const {
  return fmt::format("{}-{}-{}", rule_->name, wish_->name, last_decided_);
}

std::vector<const BreakDigest::Group*> BreakDigest::largest_groups() const {
  std::vector<const Group*> all;
  all.reserve(groups_.size());
  for (const auto& [cause, group] : groups_) all.push_back(&group);
  std::ranges::stable_sort(all, std::greater(),
                           [](const Group* each) { return each->totals.count; });
  all.resize(std::min(all.size(), kShownGroups));
  return all;
}

std::string BreakDigest::text() const {
  std::string text =
      fmt::format("{}: {}{}", rule_->name, counted(fresh_.count, "new break"), with_worth(fresh_));
  for (const Group* group : largest_groups()) {
    text += fmt::format("\n- {} {}{}:", with_thousands(group->totals.count), cause_of(group->first),
                        with_worth(group->totals));
    for (const std::string& key : group->keys) {
      text += fmt::format("{} {}", &key == group->keys.data() ? "" : ",",
                          shortened(printable(key), kKeyColumnsInDigest));
    }
    if (group->totals.count > group->keys.size()) text += ", ...";
  }
  if (groups_.size() > kShownGroups)
    text += fmt::format("\n- and {}", counted(groups_.size() - kShownGroups, "more group"));
  if (below_floor_.count > 0) {
    text += fmt::format("\nBelow the floor: {}{}", with_thousands(below_floor_.count),
                        with_worth(below_floor_));
  }
  return text + fmt::format("\nOpen in all: {}{}", with_thousands(open_.count), with_worth(open_));
}

std::string BreakDigest::json() const {
  const auto names = [](const std::vector<std::string>& all) {
    return json_list({all.begin(), all.end()});
  };
  std::vector<std::string> groups;
  for (const Group* group : largest_groups()) {
    std::string keys;
    for (const std::string& key : group->keys) {
      append_key(keys += keys.empty() ? "" : ",", *rule_, split_key(*rule_, key).name);
    }
    groups.push_back(
        fmt::format(R"({{"status":"{}","missing":{},"differences":{},{},"keys":[{}]}})",
                    name_of(group->first.status), names(group->first.missing),
                    names(group->first.differences), totals_members(group->totals), keys));
  }
  return fmt::format(
      R"({{"id":"{}","reconciliation":"{}","digest":"{}","from":{},"to":"{}",{},"groups":[{}],)"
      R"("below_floor":{{{}}},"open":{{{}}},"text":{}}})",
      id(), rule_->name, wish_->name, from_ == 0 ? "null" : as_json_string(format_time(from_)),
      format_time(to_), totals_members(fresh_), fmt::join(groups, ","),
      totals_members(below_floor_), totals_members(open_), as_json_string(text()));
}

}  // namespace recon
