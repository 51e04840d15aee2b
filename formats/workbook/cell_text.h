#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What a cell's stored value means. No float is involved.
namespace recon {

inline constexpr int kSpreadsheetDigits = 15;

enum class CellStyle : std::uint8_t { kNumber, kDate, kDateAndTime, kTime, kDuration };

CellStyle style_of_builtin_format(std::uint64_t id);
CellStyle style_of_format(std::string_view code);

// Rounded to the digits that a spreadsheet keeps, without an exponent. A whole number that is
// written out keeps all its digits, since no spreadsheet has rounded it.
std::string number_cell_text(std::string_view stored);

// As in 2025-03-14, 2025-03-14 10:30:00, 10:30:00 or 255:10:00, to the millisecond. A date keeps a
// time that its style hides. Empty if the number can be no date.
std::optional<std::string> date_cell_text(std::string_view stored, CellStyle style,
                                          bool counts_from_1904);

// Appends a text with the characters that its _x000D_ and the like stand for.
void append_cell_text(std::string& out, std::string_view stored);

}  // namespace recon
