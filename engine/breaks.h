#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/decimal.h"
#include "base/time.h"
#include "engine/casework.h"
#include "engine/status.h"

// What a list of breaks is asked for by, and made of.
namespace recon {

enum class BreakOrder : std::uint8_t { kOldest, kNewest, kAmount, kAtRisk };
constexpr bool goes_by_value(BreakOrder order) { return order >= BreakOrder::kAmount; }

// A place in a list. No two keys share one, so a page that starts after it repeats and skips none.
struct BreakRank {
  std::optional<Decimal> amount;  // or the value at risk, in that order
  Nanos first_seen = 0;
  std::uint64_t key_hash = 0;
};

// By value, the largest comes first, and among equal ones the oldest. Those without come last.
bool comes_before(const BreakRank& left, const BreakRank& right, BreakOrder order);

struct Break {
  std::string key;
  Status status = Status::kMissing;
  std::uint64_t revision = 0;
  std::vector<std::string> missing;
  std::vector<std::string> differences;  // field names
  std::optional<Decimal> amount;
  std::optional<Decimal> at_risk;  // present with `amount`
  std::string currency;            // empty for none
  Nanos first_seen = 0;
  Nanos deadline = 0;
  Nanos decided = 0;
  std::uint64_t held_digest = 0;  // 0 from a node that does not give one
  bool uncertain = false;
  std::uint64_t link_id = 0;
  std::string link_pass;
  std::uint32_t link_size = 0;  // in keys; 0 if it is in no link
  std::uint32_t suggestions = 0;
  std::vector<std::string> unfinished;  // passes
  std::string owner = {};
  std::optional<Proposal> proposal = {};
  std::vector<std::uint64_t> deeds = {};  // as in Casework

  [[nodiscard]] BreakRank rank(BreakOrder order) const;
};

// A break must meet all that is given. Bounds are inclusive.
struct BreakFilter {
  std::vector<Status> statuses;
  std::string missing;  // a source
  std::optional<Nanos> older_than;
  std::optional<Nanos> newer_than;
  std::optional<Decimal> min_amount;
  std::optional<Decimal> max_amount;
  std::string currency;
  // Of the last outcome. Ages are then counted to this time at the latest, so that a list which is
  // asked for again gains no break.
  std::optional<Nanos> decided_by;
  std::optional<Decimal> min_at_risk = {};
  std::optional<Decimal> max_at_risk = {};
  // These two also find the keys that people work on before they are breaks.
  std::optional<std::string> owner = {};     // empty for nobody, which finds breaks alone
  std::optional<std::string> awaiting = {};  // a proposal that is not this person's own
};

struct BreakQuery {
  BreakFilter filter;
  BreakOrder order = BreakOrder::kOldest;
  std::size_t limit = 0;  // 0 asks for the totals alone
  std::optional<BreakRank> after;
  bool wants_totals = true;  // which are of all that the filter matches, on any page
};

struct ValueAtRisk {
  std::optional<Decimal> amount = Decimal();  // empty once the sum has outgrown 38 digits
  std::uint64_t count = 0;

  ValueAtRisk& operator+=(const ValueAtRisk& other);
  static auto members(auto& self) { return std::tie(self.amount, self.count); }
};

struct BreakTotals {
  static constexpr std::size_t kMaxCurrencies = 256;

  std::uint64_t count = 0;
  std::optional<Nanos> oldest;  // its first_seen
  // Of the breaks that have an amount, by currency or "". Only the first names in sort order are
  // kept, which makes each of their sums exact however the breaks were split up.
  std::map<std::string, ValueAtRisk, std::less<>> at_risk;
  std::uint64_t in_other_currencies = 0;

  void add_breaks(std::uint64_t more, Nanos first_seen);
  void add_at_risk(std::string_view currency, const ValueAtRisk& value);
  // Adds the break to both.
  void add(const Break& one);
  BreakTotals& operator+=(const BreakTotals& other);
  static auto members(auto& self) {
    return std::tie(self.count, self.oldest, self.at_risk, self.in_other_currencies);
  }
};

struct FoundBreaks {
  std::vector<Break> breaks;
  bool has_more = false;  // after the last of them
  BreakTotals totals;
};

}  // namespace recon
