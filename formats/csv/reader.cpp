#include "formats/csv/reader.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/text_encoding.h"
#include "formats/json/index.h"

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
  if (columns.size() == 1 && text.find_first_of(",;\t|^~") != std::string::npos) {
    text += " (if that is several, set `separator`)";
  }
  return text;
}

// Whether a column whose name did not fit the encoding could be the one that a path names. Bytes
// outside ASCII may stand for any such characters, or for a no-break space.
bool may_be_misread(const std::string& column, const std::string& path) {
  if (column.find(kReplacement) == std::string::npos) return false;
  if (!std::ranges::all_of(path, absl::ascii_isascii)) return true;
  std::string rest = column;
  std::erase_if(rest, [](char c) { return !absl::ascii_isascii(c); });
  return loose_name(rest) == loose_name(path);
}

std::vector<std::uint32_t> sorted_by_name(const std::vector<std::string>& columns) {
  std::vector<std::string> names;
  std::vector<std::uint32_t> indices;
  for (const std::string& column : columns) {
    indices.push_back(static_cast<std::uint32_t>(names.size()));
    names.push_back(loose_name(column));
  }
  std::ranges::sort(indices, {},
                    [&](std::uint32_t i) { return std::tuple(std::string_view(names[i]), i); });
  return indices;
}

class ColumnFinder {
 public:
  ColumnFinder(const Extractor& extractor, const std::vector<std::string>& columns)
      : extractor_(extractor), columns_(columns), exact_(index(columns)) {}

  // The columns that a path's name could mean.
  std::vector<std::size_t> find(const std::string& name) {
    std::vector<std::size_t> found = positions(exact_, name);
    if (found.empty() && name.find('#') != std::string::npos) {
      if (paths_.empty()) paths_ = index(column_paths(columns_));
      found = positions(paths_, name);
    }
    if (!found.empty()) return found;
    const std::string loose = loose_name(name);
    if (loose.empty()) return found;
    for (std::size_t i = 0; !has_loose_ && i < columns_.size(); ++i) {
      // A column that the source reads by its exact name is not another path's as well.
      if (!is_read(columns_[i])) loose_[loose_name(columns_[i])].push_back(i);
    }
    has_loose_ = true;
    return positions(loose_, loose);
  }

  std::optional<std::string> first_lacking() {
    return extractor_.first_lacking([this](const Path& path) {
      return path.kind != Path::Kind::kPayload || !find(path.name).empty();
    });
  }

 private:
  using Index = absl::flat_hash_map<std::string, std::vector<std::size_t>>;

  static Index index(const std::vector<std::string>& names) {
    Index places;
    for (std::size_t i = 0; i < names.size(); ++i) places[names[i]].push_back(i);
    return places;
  }
  static std::vector<std::size_t> positions(const Index& names, const std::string& name) {
    const auto found = names.find(name);
    return found == names.end() ? std::vector<std::size_t>() : found->second;
  }

  [[nodiscard]] bool is_read(std::string_view name) const {
    const PathTrie& trie = extractor_.trie();
    const std::uint32_t node = trie.node(PathTrie::kRoot).member(name);
    return node != PathTrie::kRoot && trie.node(node).is_read;
  }

  const Extractor& extractor_;
  const std::vector<std::string>& columns_;
  Index exact_;
  Index paths_;  // both are made only once a name has no exact match
  Index loose_;
  bool has_loose_ = false;
};

}  // namespace

CsvReader::CsvReader(const Extractor& extractor, const std::vector<std::string>& columns,
                     CsvDialect dialect, std::string_view encoding)
    : extractor_(extractor),
      trie_(extractor.trie()),
      encoding_(encoding),
      dialect_(dialect),
      by_name_(sorted_by_name(columns)) {
  ColumnFinder finder(extractor, columns);
  // Also where the path could do without its column, since it would be taken for absent.
  for (const PathTrie::Member& path : trie_.node(PathTrie::kRoot).members) {
    if (!trie_.node(path.node).is_read || !finder.find(path.name).empty()) continue;
    const auto misread = std::ranges::find_if(
        columns, [&path](const std::string& column) { return may_be_misread(column, path.name); });
    if (misread != columns.end()) {
      throw NameNotText(encoding_problem("the name " + listed({*misread}), encoding));
    }
  }
  if (const auto lacking = finder.first_lacking()) {
    throw Error(fmt::format("there is no column '{}'; the columns are {}", *lacking,
                            listed(column_paths(columns))));
  }
  for (const auto& [name, node] : trie_.node(PathTrie::kRoot).members) {
    if (!trie_.node(node).is_read) continue;
    const std::vector<std::size_t> found = finder.find(name);
    if (found.empty()) continue;
    bindings_.push_back({found[0], node});
    if (found.size() == 1) continue;
    const std::vector<std::string> paths = column_paths(columns);
    for (const std::size_t other : std::span(found).subspan(1)) {
      const std::string both = listed({paths[found[0]], paths[other]});
      if (columns[other] != columns[found[0]]) {
        throw Error(
            fmt::format("'{}' could be either of the columns {}; name one exactly", name, both));
      }
      namesakes_.push_back(
          {other, found[0],
           fmt::format("two columns are named '{}', and here they differ; name one of {}", name,
                       both)});
    }
  }
}

void CsvReader::capture(Extraction& out) const {
  for (const auto& [column, node] : bindings_) {
    out.captures.slots[node].value = {Captured::Kind::kText, out.cells[column]};
  }
}

CsvReader::Result CsvReader::read(std::string_view row, Extraction& out) const {
  const bool is_plain = split_plain_row(row, dialect_, out.cells);
  if (const char* problem =
          is_plain ? nullptr : split_cells(row, dialect_, out.captures, out.cells)) {
    out.reason = problem;
    return Result::kMalformed;
  }
  const std::size_t count = out.cells.size();
  if (count != by_name_.size() && !fit_cells(out)) return Result::kMalformed;
  if (!is_plain && !is_utf8(row) && !holds_text(out)) return Result::kNotText;
  for (const Namesake& each : namesakes_) {
    if (out.cells[each.column] == out.cells[each.read_column] || count < by_name_.size()) continue;
    out.reason = each.problem;
    return Result::kMalformed;
  }
  out.cells_by_name = by_name_;
  capture(out);
  return Result::kRead;
}

bool CsvReader::holds_text(Extraction& out) const {
  for (const auto& [column, node] : bindings_) {
    if (is_utf8(out.cells[column])) continue;
    out.reason = encoding_problem("the cell of " + listed({trie_.node(node).path}), encoding_);
    return false;
  }
  return true;
}

bool CsvReader::fit_cells(Extraction& out) const {
  const std::size_t count = out.cells.size();
  if (count == by_name_.size() + dialect_.spare_cells) {
    while (out.cells.size() > by_name_.size() && trim(out.cells.back()).empty())
      out.cells.pop_back();
    if (out.cells.size() == by_name_.size()) return true;
  }
  out.reason = fmt::format("the row has {} cell{} instead of {}", count, count == 1 ? "" : "s",
                           by_name_.size());
  if (count > by_name_.size() || !std::ranges::all_of(out.cells, is_utf8)) return false;
  out.cells.resize(by_name_.size(), "");
  capture(out);
  const auto lacks = [&](std::uint32_t node) {
    const auto bound = std::ranges::find(bindings_, node, &Binding::node);
    return bound == bindings_.end() || bound->column >= count;
  };
  if (extractor_.drops_short_row(out, lacks)) return true;
  out.cells.resize(count);
  return false;
}

std::vector<std::string> column_paths(const std::vector<std::string>& columns) {
  absl::flat_hash_map<std::string, std::size_t> totals;
  absl::flat_hash_map<std::string, std::size_t> seen;
  for (const std::string& name : columns) ++totals[name];
  std::vector<std::string> paths;
  for (const std::string& name : columns) {
    const std::size_t number = name.empty() ? paths.size() + 1 : ++seen[name];
    std::string& path = paths.emplace_back(name);
    if (!name.empty() && totals[name] == 1) continue;
    do {
      path += fmt::format("#{}", number);
    } while (totals.contains(path));
  }
  return paths;
}

bool has_columns(const Extractor& extractor, const std::vector<std::string>& columns) {
  return !ColumnFinder(extractor, columns).first_lacking();
}

bool is_header(std::string_view row, const std::vector<std::string>& columns, CsvDialect dialect) {
  Captures storage;
  std::vector<std::string_view> cells;
  if (split_cells(row, dialect, storage, cells) != nullptr) return false;
  while (cells.size() > columns.size() && trim(cells.back()).empty()) cells.pop_back();
  return std::ranges::equal(cells, columns, {}, loose_name, loose_name);
}

}  // namespace recon
