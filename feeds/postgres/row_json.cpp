#include "feeds/postgres/row_json.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/json_text.h"

namespace recon::postgres {
namespace {

enum Oid : std::uint16_t {
  kBool = 16,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kChar = 1042,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kNumeric = 1700,
  kJsonb = 3802
};

void append_value(std::uint32_t type, std::string_view text, std::string& json) {
  constexpr std::size_t kDateSize = 10;
  const std::size_t start = json.size();
  switch (type) {
    case kBool:
      json += text == "t" ? "true" : "false";
      return;
    case kInt2:
    case kInt4:
    case kInt8:
    case kFloat4:
    case kFloat8:
    case kNumeric:
      if (text.empty() || !absl::ascii_isdigit(text.back())) break;  // NaN, or an infinity
      json += text;
      return;
    case kJson:
    case kJsonb:
      // Only between its tokens can JSON have these.
      json += text;
      std::replace_if(
          json.begin() + static_cast<std::ptrdiff_t>(start), json.end(),
          [](char c) { return c == '\n' || c == '\r'; }, ' ');
      return;
    case kChar:
      text = text.substr(0, text.find_last_not_of(' ') + 1);  // SQL, too, ignores its padding
      break;
    case kTimestamp:
    case kTimestampTz:
      if (text.size() <= kDateSize || text[kDateSize] != ' ' || text.ends_with("BC")) break;
      if (type == kTimestampTz) text.remove_suffix(std::string_view("+00").size());
      json.append("\"").append(text).append(type == kTimestampTz ? "Z\"" : "\"");
      json[start + 1 + kDateSize] = 'T';
      return;
    default:
      break;
  }
  append_json_string(json, text);
}

void write_columns(std::span<const Column> columns, std::span<const Cell> cells, bool takes_all,
                   std::string& json) {
  json.assign(1, '{');
  for (std::size_t i = 0; i < std::min(columns.size(), cells.size()); ++i) {
    if (cells[i].state == Cell::State::kLeftOut || !(takes_all || columns[i].is_read)) continue;
    if (json.size() > 1) json += ',';
    json += columns[i].member;
    if (cells[i].state == Cell::State::kNull) {
      json += "null";
    } else {
      append_value(columns[i].type, cells[i].text, json);
    }
  }
  json += '}';
}

std::string_view unescaped(std::string_view text, std::string& storage) {
  constexpr std::string_view kLetters = "bfnrtv";
  constexpr std::string_view kMeant = "\b\f\n\r\t\v";
  const std::size_t start = storage.size();
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '\\' && at + 1 < text.size();
    const std::size_t letter = is_escape ? kLetters.find(text[++at]) : std::string_view::npos;
    storage += letter == std::string_view::npos ? text[at] : kMeant[letter];
  }
  return std::string_view(storage).substr(start);
}

}  // namespace

void write_row(std::span<const Column> columns, std::span<const Cell> cells, std::size_t most_bytes,
               std::string& json) {
  write_columns(columns, cells, true, json);
  if (json.size() > most_bytes) write_columns(columns, cells, false, json);
}

void append_row_name(std::span<const Column> columns, std::span<const Cell> cells,
                     std::string& out) {
  std::uint64_t name = 0;
  for (std::size_t i = 0; i < std::min(columns.size(), cells.size()); ++i) {
    if (columns[i].names_row && cells[i].state == Cell::State::kText)
      name += hash_bytes(cells[i].text, hash_bytes(columns[i].name));
  }
  absl::StrAppend(&out, absl::Hex(name, absl::kZeroPad16));
}

void split_copy_line(std::string_view line, std::vector<Cell>& cells, std::string& storage) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  const bool has_escapes = line.find('\\') != std::string_view::npos;
  cells.clear();
  storage.clear();
  storage.reserve(line.size());  // so that it never moves
  for (std::size_t first = 0; first <= line.size();) {
    const std::size_t end = std::min(line.find('\t', first), line.size());
    const std::string_view text = line.substr(first, end - first);
    if (!has_escapes || text.find('\\') == std::string_view::npos) {
      cells.push_back({Cell::State::kText, text});
    } else {
      cells.push_back(text == "\\N" ? Cell{Cell::State::kNull}
                                    : Cell{Cell::State::kText, unescaped(text, storage)});
    }
    first = end + 1;
  }
}

}  // namespace recon::postgres
