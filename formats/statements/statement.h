#pragma once

#include <absl/time/civil_time.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/decimal.h"

// What the statements of a file say of themselves, beside their entries.
namespace recon {

using Day = std::optional<absl::CivilDay>;

struct Balance {
  Decimal amount;
  std::string currency;
  Day date;
};

struct Statement {
  std::uint64_t line = 0;
  std::string name;
  std::string account;
  std::string currency;
  std::optional<Balance> opening;  // of what is booked
  std::optional<Balance> closing;
  Day first_day;  // that it claims to cover
  Day last_day;

  std::uint64_t number = 0;  // 0 if it has none
  std::uint64_t page = 0;
  bool may_share_balances = false;  // with its other pages
  bool follows_a_page = false;
  bool precedes_a_page = false;

  std::map<Day, Decimal> booked;  // the sum of each day
  std::string other_currency;     // of a booked entry

  [[nodiscard]] bool has_balances() const { return opening && closing; }
  [[nodiscard]] Day begin() const { return opening ? opening->date : first_day; }
  [[nodiscard]] Day end() const { return closing ? closing->date : last_day; }
};

// Something that a statement gets wrong, and that does not keep it from being read.
struct Finding {
  std::uint64_t line = 0;
  std::string text;
};

// A booked entry whose id is the bank's own, with nothing added.
struct BankId {
  std::uint64_t hash = 0;  // of the account, the id, the amount and the reference
  std::uint32_t line = 0;
  std::int32_t day = 0;  // since 1970
};

struct Statements {
  std::string_view format;
  std::deque<Statement> all;      // but for those with nothing to check
  std::vector<Finding> findings;  // of totals; balances are left to check_statements
  std::deque<BankId> bank_ids;
};

}  // namespace recon
