#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/input_file.h"
#include "formats/workbook/cell_text.h"
#include "formats/workbook/package.h"

namespace recon {

inline constexpr std::size_t kMaxSheetColumns = 16'384;

// Reads the cells of an xlsx file. Whatever cannot be done throws Error.
class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool is_hidden = false;
  };
  struct Cell {
    std::uint32_t column = 0;  // from 0
    std::string text;          // not empty
    bool is_number = false;
  };
  // Is given each row that has a value, from 1. Returns whether it wants more.
  using RowVisitor = std::function<bool(std::uint64_t row, const std::vector<Cell>& cells)>;

  // The bytes must outlive it. Its texts are kept in the room.
  Workbook(std::string_view bytes, const PipeRoom& room);

  [[nodiscard]] const std::vector<Sheet>& sheets() const { return sheets_; }  // but for charts
  void read(const Sheet& sheet, const RowVisitor& visit);

 private:
  class Rows;

  void read_styles(const std::string& part);
  void read_texts(const std::string& part, const PipeRoom& room);
  std::string_view shared_text(std::string_view number);

  Package package_;
  std::vector<Sheet> sheets_;
  bool counts_from_1904_ = false;
  bool awaits_calculation_ = false;
  std::vector<CellStyle> styles_;
  std::optional<InputFile> texts_;      // the shared ones, end to end
  std::optional<InputFile> text_ends_;  // a std::uint64_t for each
  std::size_t unreleased_bytes_ = 0;
};

}  // namespace recon
