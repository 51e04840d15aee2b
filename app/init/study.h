#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/init/side.h"

namespace recon::init {

// What the names of two inputs' columns have in common.
struct Kinship {
  // A statement and the books may share so many, and yet be no copies.
  static constexpr std::size_t kMostLedgerNames = 5;

  std::vector<std::optional<std::size_t>> namesakes;  // by column of the first: that of the second
  // They are one table, as before and after a migration, and not two systems' views of the same
  // events. So nothing in them has a reason to differ.
  bool is_copy = false;
};

// Of two statements. Each format has some members in its own words, or not at all.
inline bool are_other_formats(const Side& left, const Side& right) {
  return left.input->is_statement && right.input->is_statement &&
         left.input->format != right.input->format;
}
inline bool is_up_to_format(std::string_view member) {
  return member == "id" || member == "account" || member == "text" ||
         member == "creditor_reference" || member.starts_with("party") ||
         member.starts_with("details");
}

// The samples of all inputs, read as well as each allows without knowing the key.
class Study {
 public:
  // The inputs must outlive this. Throws Error if one has no rows that could be records.
  Study(const std::vector<Input>& inputs, std::vector<Sample> samples);

  // `left` is less than `right`.
  [[nodiscard]] const Kinship& kinship(std::size_t left, std::size_t right) const {
    return kinships_.at({left, right});
  }
  [[nodiscard]] bool is_copy() const;  // each of the first
  [[nodiscard]] const Column& column_of(const Series& series) const {
    return sides[series.side].columns[series.term.column()];
  }
  [[nodiscard]] bool are_namesakes(const Series& left, const Series& right) const;
  [[nodiscard]] bool is_amount(const Series& series) const;
  [[nodiscard]] std::string describe(const Series& series) const {
    return sides[series.side].describe(series.term);
  }
  [[nodiscard]] SeriesPtr read(const Series& like, const Term& term) const {
    return sides[like.side].read(term);
  }

  std::vector<Side> sides;
  std::vector<std::string> remarks;

 private:
  std::map<std::pair<std::size_t, std::size_t>, Kinship> kinships_;
};

// The steps of a study, in their order.

// Gives each side the tests that leave out its rows that are no transactions, and applies them.
void leave_out_other_rows(Study& study);
// Settles each column's notation, and whether it holds numbers, times or text.
void choose_types(Study& study);
// Marks amounts and balances, and adds what the side's columns may come to together.
void find_amounts(Side& side);

// The money that a row moves, or null if that cannot be told.
SeriesPtr principal_amount(const Side& side);
// Its column of codes such as EUR, or null.
SeriesPtr currency_of(const Side& side);

}  // namespace recon::init
