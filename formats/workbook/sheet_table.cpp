#include "formats/workbook/sheet_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "formats/rules/yaml_tree.h"
#include "formats/workbook/workbook.h"

namespace recon {
namespace {

using Sheets = std::vector<const Workbook::Sheet*>;

constexpr std::size_t kRowsSearchedForHeader = 100;
constexpr std::size_t kMaxListedSheets = 30;

std::string sheet_names(const Sheets& sheets) {
  std::vector<std::string> names;
  for (const Workbook::Sheet* sheet : sheets) {
    names.push_back(names.size() < kMaxListedSheets ? in_quotes(sheet->name) : "...");
    if (names.size() > kMaxListedSheets) break;
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

const Workbook::Sheet& named_sheet(const Workbook& book, std::string_view name) {
  Sheets all;
  for (const Workbook::Sheet& sheet : book.sheets()) {
    if (fold_case(trim(sheet.name)) == fold_case(trim(name))) return sheet;
    all.push_back(&sheet);
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (name == std::to_string(i + 1)) return *all[i];
  }
  throw Error(fmt::format("there is no sheet {}; set `sheet` to one of {}", in_quotes(name),
                          sheet_names(all)));
}

// To take the first of several could leave records unread, and nobody would know. That includes a
// sheet on which the table goes on without its header.
const Workbook::Sheet& only_sheet_with_table(Workbook& book, const SheetWish& wish) {
  if (book.sheets().size() == 1) return book.sheets().front();
  Sheets filled;
  Sheets fitting;
  std::size_t table_width = 0;
  for (const Workbook::Sheet& sheet : book.sheets()) {
    if (sheet.is_hidden) continue;
    std::size_t rows = 0;
    bool fits = false;
    book.read(sheet, [&](std::uint64_t /*row*/, const std::vector<Workbook::Cell>& cells) {
      std::vector<std::string> names;
      names.reserve(cells.size());
      for (const Workbook::Cell& cell : cells) names.emplace_back(trim(cell.text));
      const std::size_t width = cells.back().column - cells.front().column + 1;
      fits = wish.is_header(names) || (rows == 0 && width == table_width &&
                                       std::ranges::any_of(cells, &Workbook::Cell::is_number));
      if (fits) table_width = width;
      return ++rows < kRowsSearchedForHeader && !fits;
    });
    if (rows > 0) filled.push_back(&sheet);
    if (fits) fitting.push_back(&sheet);
  }
  const Sheets& choice = fitting.empty() ? filled : fitting;
  if (choice.size() > 1) {
    throw Error(fmt::format("several sheets could be meant; set `sheet` to one of {}",
                            sheet_names(choice)));
  }
  return choice.empty() ? book.sheets().front() : *choice.front();
}

void append_sheet_cell(std::string& row, const Workbook::Cell& cell, bool has_decimal_comma) {
  if (cell.is_number && !has_decimal_comma) {
    row += cell.text;
    return;
  }
  row += '"';
  for (char c : cell.text) {
    if (c == '\n') c = kBreakInCell;
    if (c == '.' && cell.is_number) c = ',';
    row.append(c == '"' ? 2 : 1, c);
  }
  row += '"';
}

// What precedes a row's cells while the table's width is not yet known.
struct RaggedRow {
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;
  std::uint32_t first_column = 0;
  std::uint32_t last_column = 0;
};

}  // namespace

bool is_workbook(std::string_view bytes) {
  constexpr std::size_t kSearchedBytes = 64 * std::size_t{1024};
  if (!bytes.starts_with("PK\x03\x04")) return false;
  const std::string_view head = bytes.substr(0, kSearchedBytes);
  const std::string_view tail = bytes.substr(bytes.size() - head.size());
  const auto names_a_part = [](std::string_view some) {
    return some.find("xl/work") != std::string_view::npos;
  };
  return names_a_part(head) || names_a_part(tail);
}

std::string transcribe_sheet(std::string_view bytes, const SheetWish& wish, const PipeRoom& room,
                             const ByteSink& sink) {
  Workbook book(bytes, room);
  const Workbook::Sheet& sheet =
      wish.sheet.empty() ? only_sheet_with_table(book, wish) : named_sheet(book, wish.sheet);
  std::uint32_t left = kMaxSheetColumns;
  std::uint32_t right = 0;
  std::string text;
  const InputFile ragged(room, [&](const ByteSink& keep) {
    book.read(sheet, [&](std::uint64_t number, const std::vector<Workbook::Cell>& cells) {
      RaggedRow row{number, 0, cells.front().column, cells.front().column};
      text.clear();
      for (const Workbook::Cell& cell : cells) {
        text.append(cell.column - row.last_column, ',');
        append_sheet_cell(text, cell, wish.has_decimal_comma);
        row.last_column = cell.column;
      }
      row.bytes = text.size();
      left = std::min(left, row.first_column);
      right = std::max(right, row.last_column);
      keep({reinterpret_cast<const char*>(&row), sizeof row});
      keep(text);
      return true;
    });
  });

  std::uint64_t line = 1;
  for (std::string_view rest = ragged.bytes(); !rest.empty();) {
    RaggedRow row;
    std::memcpy(&row, rest.data(), sizeof row);
    const std::string_view whole = rest.substr(0, sizeof row + row.bytes);
    if (row.number > room.most) throw TooLarge(room.most);
    for (; line < row.number; ++line) sink("\n");
    text.assign(row.first_column - left, ',').append(whole.substr(sizeof row));
    sink(text.append(right - row.last_column, ','));
    ragged.release(whole);
    rest.remove_prefix(whole.size());
  }
  return sheet.name;
}

}  // namespace recon
