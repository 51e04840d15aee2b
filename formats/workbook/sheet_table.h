#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/input_file.h"

// A sheet of an xlsx file as CSV, so that headers, titles and totals are found in one way.
namespace recon {

// It stands for a line break in a cell, so that each row is the line of its number.
inline constexpr char kBreakInCell = '\v';

bool is_workbook(std::string_view bytes);
// xls, or xlsx with a password. Neither can be read.
inline bool is_old_workbook(std::string_view bytes) {
  return bytes.starts_with("\xD0\xCF\x11\xE0");
}

struct SheetWish {
  std::string_view sheet;  // a name, or else a number from 1
  // Without `sheet`, it tells which of several sheets has the table.
  std::function<bool(const std::vector<std::string>& row)> is_header;
  bool has_decimal_comma = false;  // as the source says of its text cells
};

// Cells are separated by commas, and only a number with a decimal point or none has no quotes.
// Returns the sheet's name. Throws Error, also where it is in doubt which sheet is meant.
std::string transcribe_sheet(std::string_view bytes, const SheetWish& wish, const PipeRoom& room,
                             const ByteSink& sink);

}  // namespace recon
