#include "formats/csv/csv.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/csv/separators.h"
#include "formats/files/text_encoding.h"
#include "formats/json/token.h"

namespace recon {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::size_t kLookaheadBytes = 8192;
constexpr const char* kTextAfterQuote = "not valid CSV: text follows a cell's closing quote";

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  std::size_t at = text.find('"', opening + 1);
  while (at != kNowhere && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

std::size_t end_of_line(std::string_view text, std::size_t from) {
  return std::min(text.find('\n', from), text.size());
}

std::size_t after_spaces(std::string_view text, std::size_t from) {
  return std::min(text.find_first_not_of(' ', from), text.size());
}

// Nothing but white space and separators, and perhaps cells of two quotes between them.
bool is_empty_row(std::string_view row, CsvDialect dialect) {
  for (std::size_t at = 0; at < row.size(); ++at) {
    if (row[at] == dialect.separator || is_json_space(row[at])) continue;
    if (row[at] != '"' || row.size() == 2 || !row.substr(at).starts_with("\"\"") ||
        row.substr(at + 2).starts_with('"')) {
      return false;
    }
    ++at;
  }
  return true;
}

// ="007" is how an export keeps a spreadsheet from reading a code as a number.
inline std::string_view without_formula(std::string_view cell) {
  const bool is_wrapped =
      cell.size() > 2 && cell[0] == '=' && cell[1] == '"' && cell.find('"', 2) == cell.size() - 1;
  return is_wrapped ? cell.substr(2, cell.size() - 3) : cell;
}

// White space after a closing quote is harmless.
std::size_t after_padding(std::string_view text, std::size_t from, CsvDialect dialect) {
  return std::min(text.find_first_not_of(dialect.separator == '\t' ? " " : " \t", from),
                  text.size());
}

bool is_cell_end(std::string_view rest, CsvDialect dialect) {
  if (!rest.empty() && rest.front() == dialect.separator) return true;
  rest.remove_prefix(after_padding(rest, 0, dialect));
  return rest.empty() || rest.front() == dialect.separator || rest.front() == '\n' ||
         rest == "\r" || rest.starts_with("\r\n");
}

// Where a writer has not doubled the quotes inside a cell. Only within its line, and before a quote
// that may open the next cell, since one that is never closed would otherwise swallow those.
std::size_t closing_quote_of_raw(std::string_view row, std::size_t opening, CsvDialect dialect) {
  for (std::size_t at = opening;
       (at = row.find_first_of("\"\n", at + 1)) != kNowhere && row[at] == '"';) {
    if (is_cell_end(row.substr(at + 1), dialect)) return at;
    const std::size_t before = dialect.is_spaced ? row.find_last_not_of(' ', at - 1) : at - 1;
    if (row[before] == dialect.separator) break;
  }
  return kNowhere;
}

std::string_view unquoted(std::string_view inside, Captures& storage) {
  if (inside.find('"') == kNowhere) return inside;
  std::string& text = storage.new_text();
  for (std::size_t at = 0; at < inside.size(); at += inside[at] == '"' ? 2 : 1) text += inside[at];
  return without_formula(text);
}

}  // namespace

[[gnu::flatten]] bool CsvCutter::next(RawRecord& record) {
  while (at_ < text_.size()) {
    record = {.line = line_};
    const std::size_t end = end_of_row();
    record.text = text_.substr(at_, end - at_);
    at_ = end + 1;
    ++line_;
    if (record.text.ends_with('\r')) record.text.remove_suffix(1);
    if (!is_empty_row(record.text, dialect_)) return true;
  }
  return false;
}

bool CsvCutter::starts_cell(std::size_t at) const {
  while (dialect_.is_spaced && at != at_ && text_[at - 1] == ' ') --at;
  return at == at_ || text_[at - 1] == dialect_.separator;
}

std::size_t CsvCutter::end_of_row() {
  const std::size_t first_end = end_of_line(text_, at_);
  if (unquoted_until_ <= at_) {
    const std::string_view ahead = text_.substr(0, at_ + kLookaheadBytes);
    unquoted_until_ = std::min(ahead.find('"', at_), ahead.size());
  }
  if (first_end <= unquoted_until_) return first_end;
  // Scanning a broken stretch again from each of its lines would take quadratic time.
  if (first_end < broken_until_) return first_end;
  std::size_t end = first_end;
  for (std::size_t at = at_; (at = text_.substr(0, end).find('"', at)) != kNowhere; ++at) {
    if (!starts_cell(at)) continue;
    at = closing_quote(text_, at);
    if (at == kNowhere || !is_cell_end(text_.substr(at + 1), dialect_)) {
      broken_until_ = at;
      return first_end;
    }
    if (at > end) end = end_of_line(text_, at);
  }
  line_ += std::ranges::count(text_.substr(first_end, end - first_end), '\n');
  return end;
}

[[gnu::flatten]] bool split_plain_row(std::string_view row, CsvDialect dialect,
                                      std::vector<std::string_view>& cells) {
  cells.clear();
  if (dialect.is_spaced) return false;
  const char* cell = row.data();
  const bool is_plain = visit_separators(row, dialect.separator, [&](std::size_t at) {
    cells.emplace_back(cell, row.data() + at);
    cell = row.data() + at + 1;
  });
  cells.emplace_back(cell, row.data() + row.size());
  return is_plain;
}

const char* split_cells(std::string_view row, CsvDialect dialect, Captures& storage,
                        std::vector<std::string_view>& cells) {
  cells.clear();
  for (std::size_t at = 0; at <= row.size(); ++at) {
    if (dialect.is_spaced) at = after_spaces(row, at);
    if (at == row.size() || row[at] != '"') {
      const std::size_t end = std::min(row.find(dialect.separator, at), row.size());
      const std::string_view cell(row.data() + at, end - at);
      cells.push_back(without_formula(dialect.is_spaced ? trim(cell) : cell));
      at = end;
      continue;
    }
    std::size_t close = closing_quote(row, at);
    if (close != kNowhere && is_cell_end(row.substr(close + 1), dialect)) {
      cells.push_back(unquoted(row.substr(at + 1, close - at - 1), storage));
    } else if (const std::size_t raw = closing_quote_of_raw(row, at, dialect); raw != kNowhere) {
      close = raw;
      cells.push_back(row.substr(at + 1, close - at - 1));
    } else {
      return close == kNowhere ? "not valid CSV: a quoted cell is not closed" : kTextAfterQuote;
    }
    at = close + 1;
    if (at == row.size() || row[at] == dialect.separator) continue;
    at = after_padding(row, at, dialect);
    if (at < row.size() && row[at] != dialect.separator) return kTextAfterQuote;
  }
  return nullptr;
}

std::string_view without_last_lines(std::string_view text, std::size_t lines, CsvDialect dialect) {
  while (lines > 0 && !text.empty()) {
    const std::size_t start = text.substr(0, text.size() - 1).rfind('\n') + 1;
    if (!is_empty_row(text.substr(start), dialect)) --lines;
    text = text.substr(0, start);
  }
  return text;
}

std::vector<std::string> column_names(std::string_view row, CsvDialect dialect) {
  Captures storage;
  std::vector<std::string_view> cells;
  if (const char* problem = split_cells(row, dialect, storage, cells)) {
    throw Error(fmt::format("the header is {}", problem));
  }
  std::vector<std::string> names;
  names.reserve(cells.size());
  for (const std::string_view cell : cells) names.push_back(with_replacements(trim(cell)));
  return names;
}

void append_csv_cell(std::string& out, std::string_view text, char separator) {
  const auto needs_quotes = [separator](char c) {
    return c == separator || c == '"' || c == '\r' || c == '\n';
  };
  if (std::ranges::none_of(text, needs_quotes)) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

}  // namespace recon
