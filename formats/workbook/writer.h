#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/temp_file.h"
#include "formats/files/input_file.h"

namespace recon {

// These add a cell to a row for WorkbookWriter. No text becomes a formula, a number or a date.
void append_text_cell(std::string& row, std::string_view text);
// It is shown with its own decimals. What is no number, or has more digits than a spreadsheet
// keeps, becomes text.
void append_number_cell(std::string& row, std::string_view text);

// Makes an xlsx file. Only its packed bytes are held in memory. Failures throw Error.
class WorkbookWriter {
 public:
  explicit WorkbookWriter(std::filesystem::path temp_folder) : folder_(std::move(temp_folder)) {}

  // Rows past a sheet's end go on in "NAME 2", and so on.
  void begin_sheet(std::string name, std::vector<std::string> headings);
  void add_row(std::string_view row);
  void finish(const ByteSink& sink);

 private:
  void open_sheet(std::string name);
  void close_sheet();
  void write_row(std::string_view row);

  std::filesystem::path folder_;
  std::vector<std::string> names_;
  std::deque<TempFile> sheets_;
  std::string name_;  // these are of the latest begin_sheet
  std::vector<std::string> headings_;
  std::uint64_t continuations_ = 0;
  std::uint64_t rows_ = 0;
  std::string xml_;  // not yet in its file
};

}  // namespace recon
