// Which numbers are amounts, and what several columns may come to together.

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <map>

#include "app/init/study.h"
#include "base/text.h"

namespace recon::init {
namespace {

// With more, their combinations would cost more than they are likely to find.
constexpr std::size_t kMaxCombinedAmounts = 8;

bool holds_decimals(const Column& column) {
  return column.typed && column.typed->type() == FieldType::kDecimal;
}

// Numbers that name things are close together, or equally long. Amounts are neither, or round.
bool look_like_amounts(const Series& whole_numbers) {
  std::map<std::size_t, std::size_t> lengths;
  std::vector<__int128> values;
  std::size_t usual = 0;  // how many have the commonest length
  std::size_t round = 0;
  for (std::size_t row = 0; row < whole_numbers.data.size(); ++row) {
    if (whole_numbers.data[row].state != Datum::State::kRead) continue;
    const Decimal number = whole_numbers.numbers[row].reduced();
    values.push_back(number.units);
    usual = std::max(usual, ++lengths[number.text().size()]);
    round += number.units % 10 == 0 ? 1 : 0;
  }
  const auto [least, most] = std::ranges::minmax(values);
  if (most - least < 10 * static_cast<__int128>(values.size())) return false;
  return 2 * round > values.size() || 4 * usual < 3 * values.size();
}

bool measures(const Column& column) {
  return holds_decimals(column) &&
         (column.typed->has_fractions || column.typed->has_negatives || !column.currency.empty() ||
          column.name.has(Meaning::kMoney, Meaning::kQuantity, Meaning::kBalance, Meaning::kDebit,
                          Meaning::kCredit) ||
          look_like_amounts(*column.typed));
}

bool has_amount_in(const Column& column, std::size_t row) {
  return column.typed->data[row].state == Datum::State::kRead &&
         column.typed->numbers[row].units != 0;
}

bool take_turns(const Column& left, const Column& right) {
  std::array<std::size_t, 2> alone{};
  for (std::size_t row = 0; row < left.cells.size(); ++row) {
    if (has_amount_in(left, row) && has_amount_in(right, row)) return false;
    if (has_amount_in(left, row) || has_amount_in(right, row)) {
      ++alone[has_amount_in(left, row) ? 0 : 1];
    }
  }
  return alone[0] > 0 && alone[1] > 0 && 4 * (alone[0] + alone[1]) >= 3 * left.cells.size();
}

Term::Operand debits_or_credits(const Side& side, std::size_t index) {
  const Column& column = side.columns[index];
  std::array<std::size_t, 2> counts{};  // positive, negative
  for (std::size_t row = 0; holds_decimals(column) && row < side.rows(); ++row) {
    if (has_amount_in(column, row)) ++counts[column.typed->numbers[row].units < 0 ? 1 : 0];
  }
  Term::Operand operand = side.term_of(index, FieldType::kDecimal).operands[0];
  operand.is_mostly_negative = counts[1] > counts[0];
  operand.has_both_signs = counts[0] > 0 && counts[1] > 0;
  return operand;
}

// By their names, of which one column may be empty throughout; or else two neighbours.
std::optional<Term> debit_and_credit(const Side& side) {
  const auto term_of = [&side](std::size_t debit, std::size_t credit) {
    return Term{FieldType::kDecimal,
                Term::Form::kDebitAndCredit,
                {debits_or_credits(side, debit), debits_or_credits(side, credit)}};
  };
  const auto may_be_one = [&side](std::size_t i) {
    const Column& column = side.columns[i];
    return column.typed && !column.typed->term.signs && !column.name.has(Meaning::kBalance) &&
           !is_through_array(side.path(i)) && (column.is_amount || column.filled == 0);
  };
  std::array<std::optional<std::size_t>, 2> named;
  for (std::size_t i = 0; i < side.columns.size(); ++i) {
    const Meanings& name = side.columns[i].name;
    auto& place = named[name.has(Meaning::kCredit) ? 1 : 0];
    if (name.has(Meaning::kDebit) != name.has(Meaning::kCredit) && may_be_one(i) && !place)
      place = i;
  }
  if (named[0] && named[1]) return term_of(*named[0], *named[1]);
  for (std::size_t i = 1; i < side.columns.size(); ++i) {
    const Column& left = side.columns[i - 1];
    const Column& right = side.columns[i];
    if (may_be_one(i - 1) && may_be_one(i) && left.is_amount && right.is_amount &&
        take_turns(left, right)) {
      return term_of(i - 1, i);
    }
  }
  return std::nullopt;
}

// In how many rows the one changes by the other, with the newest first or last.
std::size_t running_steps(const Series& balance, const Series& amount) {
  std::array<std::size_t, 2> steps{};
  for (std::size_t row = 1; row < balance.data.size(); ++row) {
    const Decimal& before = balance.numbers[row - 1];
    const auto change = add(balance.numbers[row], {-before.units, before.scale});
    if (!change || balance.data[row].state != Datum::State::kRead) continue;
    const std::uint64_t size = Datum::of_number(*change).loose;
    steps[0] += size == amount.data[row].loose ? 1 : 0;
    steps[1] += size == amount.data[row - 1].loose ? 1 : 0;
  }
  return std::max(steps[0], steps[1]);
}

void mark_balances(Side& side, const std::vector<std::size_t>& amounts) {
  constexpr std::size_t kLeastSteps = 2;
  std::vector<SeriesPtr> changes = side.worked_out;
  for (const std::size_t i : amounts) changes.push_back(side.columns[i].typed);
  for (const std::size_t i : amounts) {
    Column& column = side.columns[i];
    std::size_t steps = 0;
    for (const SeriesPtr& change : changes) {
      if (change != column.typed) steps = std::max(steps, running_steps(*column.typed, *change));
    }
    column.is_running_total = steps >= kLeastSteps && steps + 1 == side.rows();
    const bool mostly_runs = steps > kLeastSteps && 4 * steps >= 3 * side.rows();
    column.is_balance |=
        (column.is_running_total || mostly_runs) && !column.name.has(Meaning::kMoney);
  }
}

void add_units_and_sums(Side& side, const std::vector<std::size_t>& amounts) {
  for (const std::size_t i : amounts) {
    const Series& own = *side.columns[i].typed;
    for (const int digits : {2, 3}) {
      Term term = own.term;
      term.minor_digits = digits;
      if (own.has_fractions) break;
      if (SeriesPtr series = side.read(term); series->odd == own.odd)
        side.worked_out.push_back(series);
    }
    for (const std::size_t j : amounts) {
      const Term& other = side.columns[j].typed->term;
      if (j <= i || own.term.signs || other.signs) continue;
      side.worked_out.push_back(side.read(
          {FieldType::kDecimal, Term::Form::kSum, {own.term.operands[0], other.operands[0]}}));
    }
  }
}

bool holds_times_of_day(const Column& column) {
  return column.filled > 0 && std::ranges::all_of(column.cells, [](const Cell& cell) {
           return cell.text.empty() ||
                  (absl::ascii_isdigit(cell.text[0]) && cell.text.find(':') <= 2);
         });
}

void add_dates_with_times(Side& side) {
  for (std::size_t i = 1; i < side.columns.size(); ++i) {
    const SeriesPtr& date = side.columns[i - 1].typed;
    if (!date || date->type() != FieldType::kTime || date->has_fractions ||
        !holds_times_of_day(side.columns[i])) {
      continue;
    }
    Term term = date->term;
    term.form = Term::Form::kDateAndTime;
    term.operands.push_back({i});
    side.worked_out.push_back(side.read(term));
  }
}

}  // namespace

void find_amounts(Side& side) {
  std::vector<std::size_t> amounts;
  for (std::size_t i = 0; i < side.columns.size(); ++i) {
    Column& column = side.columns[i];
    column.is_date |= column.typed && column.typed->type() == FieldType::kTime;
    column.is_amount = measures(column);
    column.is_balance = column.is_amount && column.name.has(Meaning::kBalance);
    if (column.is_amount) amounts.push_back(i);
  }
  std::ranges::stable_partition(amounts, [&side](std::size_t i) {
    return side.columns[i].name.has(Meaning::kMoney, Meaning::kBalance);
  });
  amounts.resize(std::min(amounts.size(), kMaxCombinedAmounts));
  if (const auto term = debit_and_credit(side)) side.worked_out.push_back(side.read(*term));
  mark_balances(side, amounts);
  std::erase_if(amounts, [&side](std::size_t i) { return side.columns[i].is_balance; });
  add_units_and_sums(side, amounts);
  add_dates_with_times(side);
}

SeriesPtr principal_amount(const Side& side) {
  if (!side.worked_out.empty() && side.worked_out[0]->term.form == Term::Form::kDebitAndCredit) {
    return side.worked_out[0];
  }
  std::vector<SeriesPtr> unnamed;
  SeriesPtr fee;
  for (const Column& column : side.columns) {
    if (!column.is_amount || column.is_balance || column.name.has(Meaning::kQuantity)) continue;
    if (column.name.has(Meaning::kFee)) {
      if (!fee) fee = column.typed;
    } else if (column.name.has(Meaning::kMoney)) {
      return column.typed;
    } else if (column.typed->has_fractions) {
      unnamed.push_back(column.typed);
    }
  }
  if (fee) return fee;
  return unnamed.size() == 1 ? unnamed[0] : nullptr;
}

SeriesPtr currency_of(const Side& side) {
  const auto is_code_cell = [](const Cell& cell) { return trim(cell.text).size() == 3; };
  for (const Column& column : side.columns) {
    const auto codes = static_cast<std::size_t>(std::ranges::count_if(column.cells, is_code_cell));
    if (column.name.has(Meaning::kCurrency) && 2 * codes > column.cells.size()) return column.text;
  }
  return nullptr;
}

}  // namespace recon::init
