#include "formats/csv_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/error.h"
#include "engine/text.h"

namespace recon {
namespace {

constexpr std::size_t kMaxListedColumns = 100;
constexpr std::size_t kMaxListedBytes = 100;

std::string listed(const std::vector<std::string>& columns) {
  std::string text;
  for (std::size_t i = 0; i < std::min(columns.size(), kMaxListedColumns); ++i) {
    text += fmt::format("{}'{}'", i == 0 ? "" : ", ", utf8_prefix(columns[i], kMaxListedBytes));
  }
  if (columns.size() > kMaxListedColumns) text += ", ...";
  if (columns.size() == 1 && text.find_first_of(";\t|") != std::string::npos) {
    text += " (cells must be separated by commas)";
  }
  return text;
}

}  // namespace

CsvReader::CsvReader(const Extractor& extractor, const std::vector<std::string>& columns,
                     CsvDialect dialect)
    : dialect_(dialect), column_count_(columns.size()) {
  const auto lacking = extractor.first_lacking([&](const Path& path) {
    return path.kind != Path::Kind::kPayload || std::ranges::count(columns, path.name) > 0;
  });
  if (lacking) {
    throw Error(
        fmt::format("there is no column '{}'; the columns are {}", *lacking, listed(columns)));
  }
  const PathTrie& trie = extractor.trie();
  for (const auto& [name, node] : trie.node(PathTrie::kRoot).members) {
    const auto found = std::ranges::find(columns, name);
    if (found == columns.end() || !trie.node(node).is_read) continue;
    if (std::ranges::count(columns, name) > 1) {
      throw Error(fmt::format("two columns are named '{}'; rename one", name));
    }
    bindings_.push_back({static_cast<std::size_t>(found - columns.begin()), node});
  }
}

bool CsvReader::read(std::string_view row, Extraction& out) const {
  if (const char* problem = split_row(row, dialect_, out.captures, out.cells)) {
    out.reason = problem;
    return false;
  }
  if (out.cells.size() != column_count_) {
    out.reason = fmt::format("the row has {} cell{} instead of {}", out.cells.size(),
                             out.cells.size() == 1 ? "" : "s", column_count_);
    return false;
  }
  for (const auto& [column, node] : bindings_) {
    out.captures.slots[node].value = {Captured::Kind::kText, out.cells[column]};
  }
  return true;
}

bool is_header(std::string_view row, const std::vector<std::string>& columns, CsvDialect dialect) {
  Captures storage;
  std::vector<std::string_view> cells;
  return split_row(row, dialect, storage, cells) == nullptr &&
         std::ranges::equal(cells, columns, {}, trim);
}

}  // namespace recon
