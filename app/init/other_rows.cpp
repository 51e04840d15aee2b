// Rows that are no transactions: balances, totals, lines that continue a text, failed payments.

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "app/init/study.h"
#include "base/text.h"
#include "formats/notation/values.h"

namespace recon::init {
namespace {

constexpr std::string_view kAllDigits = "0123456789";

// Unlike a date, an amount or a reference.
bool is_prose(std::string_view text) {
  constexpr int kMostLettersOfDate = 9;
  return text.find_first_of(kAllDigits) == std::string_view::npos ||
         (text.find(' ') != std::string_view::npos &&
          std::ranges::count_if(text, absl::ascii_isalpha) > kMostLettersOfDate);
}

// Up to the first digit, so that it also fits the next export.
std::string_view label_in(std::string_view text) {
  return trim(text.substr(0, text.find_first_of(kAllDigits)));
}

class OtherRows {
 public:
  explicit OtherRows(Side& side) : side_(side), is_other_(side.rows()) {
    for (std::size_t i = 0; i < side.columns.size(); ++i) roles_.push_back(role_of(i));
    has_amounts_ = std::ranges::count(roles_, Role::kAmount) > 0;
    has_marks_ =
        std::ranges::count(roles_, Role::kDate) + std::ranges::count(roles_, Role::kCode) > 0;
    if (!side.input->is_csv()) return;
    for (std::size_t row = 0; row < side.rows(); ++row) is_other_[row] = is_no_transaction(row);
  }

  [[nodiscard]] bool has_any() const { return std::ranges::count(is_other_, true) > 0; }

  // In a copy such a row is compared like any other, and one that was lost is a break.
  void keep_records_of_copy(bool both_have_any) {
    for (std::size_t row = 0; row < side_.rows(); ++row) {
      const bool is_full = std::ranges::none_of(
          side_.columns, [row](const Column& column) { return column.at(row).empty(); });
      const bool is_like_record = is_full && (has_mark(row) || !has_marks_);
      if (!side_.is_short[row] && (both_have_any || is_like_record)) is_other_[row] = false;
    }
  }

  // A test must not also leave out a transaction of the next export. So a label is best, and then
  // what a transaction is least likely to lack.
  void add_tests() {
    for (std::size_t row = 0; row < side_.rows(); ++row) {
      if (is_other_[row] && has_number(row)) refuse_label(row);
    }
    for (const Role role : {Role::kAmount, Role::kDate}) require_values(role);
    if (!has_amounts_) require_values(Role::kCode);
    for (std::size_t row = 0; row < side_.rows(); ++row) {
      if (is_other_[row]) refuse_label(row);
    }
  }

  void refuse_failures() {
    for (std::size_t i = 0; has_amounts_ && i < side_.columns.size(); ++i) {
      if (!side_.columns[i].name.has(Meaning::kStatus)) continue;
      for (const std::string& word : words_of_failure(i)) {
        test_of(i).unwanted.push_back(yaml_text(word));
      }
    }
  }

 private:
  enum class Role : std::uint8_t { kText, kCode, kDate, kAmount, kBalance };

  [[nodiscard]] Role role_of(std::size_t index) const {
    constexpr std::size_t kEnoughValues = 40;
    const Column& column = side_.columns[index];
    const TimeReader times({}, {});
    std::size_t filled = 0;
    std::size_t codes = 0;
    std::size_t dates = 0;
    std::size_t amounts = 0;
    const bool is_money = column.name.has(Meaning::kMoney, Meaning::kDebit, Meaning::kCredit);
    for (std::size_t row = 0; row < side_.rows() && filled < kEnoughValues; ++row) {
      const std::string_view text = column.at(row);
      if (text.empty() || side_.is_short[row]) continue;
      ++filled;
      if (is_prose(text)) continue;
      ++codes;
      const Readings number = read_number(text);
      if (number.is_read() || number.damage != nullptr) {
        amounts += is_money || text.find_first_of(".,") != std::string_view::npos ? 1 : 0;
      } else if (const Readings time = times.read(text); time.is_read() || time.damage != nullptr) {
        ++dates;
      }
    }
    if (column.name.has(Meaning::kBalance)) return Role::kBalance;
    if (2 * amounts > filled && !column.name.has(Meaning::kIdentifier)) return Role::kAmount;
    if (2 * dates > filled) return Role::kDate;
    return 2 * codes > filled ? Role::kCode : Role::kText;
  }

  [[nodiscard]] std::set<std::string> words_of_failure(std::size_t index) const {
    constexpr std::size_t kMaxStatuses = 32;
    const Column& column = side_.columns[index];
    const bool is_type = column.name.has(Meaning::kType);
    std::set<std::string> words;
    for (const std::string& word : column.words(kMaxStatuses)) {
      // A record of the type Void takes back another, which would be left standing.
      if (is_failure_word(word) || (is_cancellation_word(word) && !is_type)) words.insert(word);
      const bool has_ended_well = is_success_word(word);
      if (is_type || !(has_ended_well || fold_case(word) == "paid")) continue;
      // The next export may have these. Beside Paid, Pending may be an invoice that is owed.
      for (std::string other : {"failed", "declined", "denied", "reversed", "pending"}) {
        if (side_.input->is_statement ? other != "pending"
                                      : !has_ended_well && other == "pending") {
          continue;
        }
        if (absl::ascii_isupper(word.back())) absl::AsciiStrToUpper(&other);
        if (absl::ascii_isupper(word.front())) other[0] = absl::ascii_toupper(other[0]);
        words.insert(std::move(other));
      }
    }
    for (std::size_t row = 0; is_type && row < side_.rows(); ++row) {
      if (moves_balance(row)) words.erase(std::string(column.at(row)));
    }
    return words;
  }

  [[nodiscard]] bool has_number(std::size_t row) const {
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const bool is_money = roles_[i] == Role::kAmount || roles_[i] == Role::kBalance;
      if (is_money && !is_prose(side_.columns[i].at(row))) return true;
    }
    return false;
  }

  // A row that only states the balance has it as its amount too, or shares it with a neighbour.
  [[nodiscard]] bool moves_balance(std::size_t row) const {
    const auto place = std::ranges::find(roles_, Role::kBalance);
    if (place == roles_.end()) return false;
    const Column& balance = side_.columns[static_cast<std::size_t>(place - roles_.begin())];
    const std::string_view own = balance.at(row);
    const auto has_it = [&](const Column& column) { return column.at(row) == own; };
    return !own.empty() && std::ranges::count_if(side_.columns, has_it) == 1 &&
           (row == 0 || balance.at(row - 1) != own) &&
           (row + 1 == side_.rows() || balance.at(row + 1) != own);
  }

  // A date or a reference.
  [[nodiscard]] bool has_mark(std::size_t row) const {
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const bool may_mark = roles_[i] == Role::kDate || roles_[i] == Role::kCode;
      if (may_mark && !is_prose(side_.columns[i].at(row))) return true;
    }
    return false;
  }

  // Unlike the number of the account, which other rows have too.
  [[nodiscard]] bool has_own_reference(std::size_t row) const {
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const Column& column = side_.columns[i];
      if (roles_[i] == Role::kCode && !is_prose(column.at(row)) &&
          std::ranges::count(column.cells, column.cells[row].text, &Cell::text) == 1) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool is_no_transaction(std::size_t row) const {
    constexpr std::size_t kMaxLabelBytes = 80;
    constexpr std::size_t kRowsAtAnEnd = 3;
    bool has_amount = false;
    bool has_balance = false;
    const bool is_marked = has_mark(row);
    std::vector<std::string_view> texts;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const std::string_view text = side_.columns[i].at(row);
      if (text.empty()) continue;
      if (roles_[i] == Role::kText || is_prose(text)) {
        if (roles_[i] == Role::kAmount && !side_.is_short[row]) has_amount = true;
        if (text.size() <= kMaxLabelBytes) texts.push_back(text);
      } else {
        has_amount |= roles_[i] == Role::kAmount;
        has_balance |= roles_[i] == Role::kBalance;
      }
    }
    if (is_marked && has_amount && moves_balance(row)) return false;
    const bool is_at_an_end = row < kRowsAtAnEnd || row + kRowsAtAnEnd >= side_.rows();
    // A label in a transaction's text, such as a payee named Total, does not count.
    if (has_amounts_ && (!is_marked || !has_amount || (is_at_an_end && !has_own_reference(row))) &&
        std::ranges::any_of(texts, is_balance_label)) {
      return true;
    }
    if (!is_marked && texts.size() == 1 &&
        (has_marks_ || (is_at_an_end && texts[0].find(' ') == std::string_view::npos)) &&
        is_totals_label(texts[0])) {
      return true;
    }
    if (has_amount) return false;
    // A record that has only lost its amount is a break.
    if (is_marked) return has_amounts_ && has_balance && (row == 0 || row + 1 == side_.rows());
    return has_marks_ && (has_amounts_ || side_.is_short[row]);
  }

  Side::Test& test_of(std::size_t column) {
    const auto found = std::ranges::find(side_.tests, column, &Side::Test::column);
    return found != side_.tests.end() ? *found : side_.tests.emplace_back(Side::Test{column});
  }

  // Whether it holds for some of the other rows and for no transaction. Those are then dealt with.
  bool singles_out(absl::FunctionRef<bool(std::size_t row)> holds) {
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < side_.rows(); ++row) {
      if (!holds(row) || is_done_.contains(row)) continue;
      if (!is_other_[row]) return false;
      rows.push_back(row);
    }
    for (const std::size_t row : rows) {
      is_other_[row] = false;
      is_done_.insert(row);
    }
    return !rows.empty();
  }

  void require_values(Role role) {
    for (std::size_t i = 0; i < roles_.size() && has_any(); ++i) {
      const Column& column = side_.columns[i];
      if (roles_[i] == role && !side_.path(i).empty() &&
          singles_out([&](std::size_t row) { return column.at(row).empty(); })) {
        test_of(i).must_exist = true;
      }
    }
  }

  void refuse_label(std::size_t row) {
    constexpr std::size_t kMaxLabels = 16;
    for (std::size_t i = 0; i < roles_.size() && is_other_[row] && tried_labels_ < kMaxLabels;
         ++i) {
      const Column& column = side_.columns[i];
      const std::string& whole = column.cells[row].text;
      const std::string label(label_in(whole));
      if (label.empty() || !is_prose(whole)) continue;
      const bool is_prefix = label != whole && whole.starts_with(label);
      const auto has_it = [&](std::size_t other) {
        const std::string& text = column.cells[other].text;
        return is_prefix ? text.starts_with(label) : text == whole;
      };
      ++tried_labels_;
      if (!singles_out(has_it)) continue;
      test_of(i).unwanted.push_back(is_prefix ? fmt::format("{{prefix: {}}}", yaml_text(label))
                                              : yaml_text(whole));
    }
  }

  Side& side_;
  std::vector<Role> roles_;  // by column
  bool has_amounts_ = false;
  bool has_marks_ = false;
  std::vector<bool> is_other_;  // and not yet left out by a test
  absl::flat_hash_set<std::size_t> is_done_;
  std::size_t tried_labels_ = 0;
};

}  // namespace

void leave_out_other_rows(Study& study) {
  std::vector<OtherRows> all;
  all.reserve(study.sides.size());
  for (Side& side : study.sides) all.emplace_back(side);
  const bool all_have_any = std::ranges::all_of(all, &OtherRows::has_any);
  for (OtherRows& rows : all) {
    if (study.is_copy()) {
      rows.keep_records_of_copy(all_have_any);
    } else {
      rows.refuse_failures();
    }
    rows.add_tests();
  }
  for (Side& side : study.sides) side.apply_tests();
}

}  // namespace recon::init
