#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/rule.h"

namespace recon::init {

// How a source gives a field or a part of its key. Steps are members of a YAML map.
struct Term {
  enum class Form : std::uint8_t { kColumn, kSum, kDebitAndCredit, kDateAndTime };
  struct Operand {
    std::size_t column = 0;
    std::vector<std::string> steps;
    // Of a column of debits or credits.
    bool is_mostly_negative = false;
    bool has_both_signs = false;
  };
  struct Signs {
    std::optional<std::size_t> column;  // without one, the words stand beside the number
    std::vector<std::string> negative;
    std::vector<std::string> positive;

    // One that sign_word knows, and its opposite. Money out is negative.
    void add_known(const std::string& word);
  };

  FieldType type = FieldType::kText;
  Form form = Form::kColumn;
  std::vector<Operand> operands;
  std::optional<Signs> signs;
  int minor_digits = 0;
  bool is_negated = false;
  std::vector<std::string> steps;  // after all else

  static Term of_column(std::size_t column, FieldType type = FieldType::kText) {
    return {.type = type, .operands = {{column}}};
  }

  [[nodiscard]] std::size_t column() const { return operands.front().column; }
  [[nodiscard]] std::vector<std::size_t> columns() const;
  // It is more than what one column says.
  [[nodiscard]] bool is_worked_out() const {
    return form != Form::kColumn || signs || minor_digits > 0 || is_negated;
  }
  // `debit` would reject them, so they take a sum.
  [[nodiscard]] bool has_reversed_debits() const {
    return form == Form::kDebitAndCredit && operands.front().has_both_signs;
  }
  [[nodiscard]] Term with(std::string step) const;
  [[nodiscard]] Term reversed() const;  // in its sign

  [[nodiscard]] std::string yaml(const std::vector<std::string>& paths) const;
};

// Reads back as exactly this text, and holds nothing that a terminal would obey.
std::string yaml_text(const std::string& text);
std::string yaml_list(const std::vector<std::string>& texts);

}  // namespace recon::init
