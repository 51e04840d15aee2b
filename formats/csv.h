#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/captures.h"
#include "formats/cutter.h"

// The syntax of CSV, after RFC 4180. A quote is special only at the start of a cell.
namespace recon {

struct CsvDialect {
  char separator = ',';
};

// One record a row. Blank lines are skipped. A row with broken quoting is cut at its first line's
// end, so that the rows after it are still read.
class CsvCutter final : public Cutter {
 public:
  CsvCutter(std::string_view text, CsvDialect dialect) : text_(text), dialect_(dialect) {}

  bool next(RawRecord& record) override;

 private:
  std::size_t end_of_row();

  std::string_view text_;
  CsvDialect dialect_;
  std::size_t at_ = 0;
  std::uint64_t line_ = 1;
  std::size_t broken_until_ = 0;
};

// Sets `cells`, which point into the row or into `storage`. Returns what is wrong, or null.
const char* split_row(std::string_view row, CsvDialect dialect, Captures& storage,
                      std::vector<std::string_view>& cells);

// The trimmed cells of a header. Throws Error if it is malformed.
std::vector<std::string> column_names(std::string_view row, CsvDialect dialect);

// Appends one cell, in quotes where it needs them.
void append_csv_cell(std::string& out, std::string_view text);

}  // namespace recon
