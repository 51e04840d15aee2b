#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/statements/statement.h"

// What the readers of all formats share. Failures are thrown as Error.
namespace recon {

inline constexpr std::size_t kMaxStatementPartBytes = std::size_t{4} << 20;

[[noreturn]] void fail_on_line(std::uint64_t line, std::string_view problem);
// Of one field, or of one element with all that is in it.
void check_part_size(std::uint64_t line, std::size_t bytes);

// Removes a line from the text, and returns it without its end.
std::string_view take_line(std::string_view& text);

// Digits with an optional sign, and a decimal point or comma.
Decimal read_amount(std::string_view text, std::uint64_t line);
// From the start of YYYY-MM-DD or YYYYMMDD, or all of YYMMDD. Empty for an empty text.
Day read_day(std::string_view text, std::uint64_t line);
// Empty unless it is only digits.
std::optional<std::uint64_t> read_count(std::string_view text);

Decimal sum_of(const Decimal& left, const Decimal& right);
// With the decimals of its currency, or more if it has more.
std::string amount_text(const Decimal& amount, std::string_view currency);

// The first that is more than a bank's way to say "none", trimmed.
std::string_view first_given(std::initializer_list<std::string_view> references);
// Adds a text after a space, with single spaces in it.
void append_words(std::string& text, std::string_view more);

// The values inside one element, by their paths from it.
class NamedTexts {
 public:
  void reset(std::uint64_t line);
  void add(std::string path, std::string_view text);

  [[nodiscard]] std::uint64_t line() const { return line_; }
  // The first at this path, or nothing.
  [[nodiscard]] std::string_view operator[](std::string_view path) const;
  // All at these paths, in the element's order.
  [[nodiscard]] std::string words(std::initializer_list<std::string_view> paths) const;

 private:
  std::vector<std::pair<std::string, std::string>> all_;
  std::size_t bytes_ = 0;
  std::uint64_t line_ = 0;
};

}  // namespace recon
