#include "formats/csv_headers.h"

#include <algorithm>
#include <bit>
#include <set>

#include "engine/text.h"
#include "formats/text_encoding.h"

namespace recon {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_filler(char c) { return c == ' ' || c == '_' || c == '-' || c == '"'; }

// Two digits in a row, which nearly every record has early on, and few names have.
bool has_number(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); at += 2) {
    if (!is_digit(text[at])) continue;
    if (is_digit(text[at - 1]) || (at + 1 < text.size() && is_digit(text[at + 1]))) return true;
  }
  return false;
}

}  // namespace

LaterHeaders::LaterHeaders(const CsvTable& table) : table_(table), names_(table.columns) {
  if (table.header.line != 0 && split(table.header.text, table.dialect.separator)) {
    names_.assign(cells_.begin(), cells_.end());
  }
  // With a single column, nothing tells its name from a value.
  if (table.columns.size() < 2) names_.clear();
  for (const std::string& name : names_) {
    note_spelling(name);
    note_spelling(loose_.emplace_back(loose_name(name)));
    has_number_in_name_ |= has_number(name);
  }
}

void LaterHeaders::note_spelling(std::string_view name) {
  std::uint64_t place = 1;
  for (const char c : name) {
    if (is_filler(c)) continue;
    if (c == table_.dialect.separator) break;
    const auto byte = static_cast<unsigned char>(c);
    places_[byte] |= place;
    if (c >= 'a' && c <= 'z') places_[byte - 'a' + 'A'] |= place;
    place = std::rotl(place, 1);
  }
  if (place != 1) lengths_ |= place;
}

// Of the cell with which `text` begins.
bool LaterHeaders::may_be_name(std::string_view text) const {
  std::uint64_t place = 1;
  for (const char c : text) {
    if (c == table_.dialect.separator) break;
    if ((places_[static_cast<unsigned char>(c)] & place) != 0) {
      place = std::rotl(place, 1);
    } else if (!is_filler(c)) {
      return (lengths_ & place) != 0 && kUsualSeparators.find(c) != kNowhere;
    }
  }
  return (lengths_ & place) != 0;
}

// Every row passes here on one thread, so of one with a number only the first cell is tried.
[[gnu::flatten]] bool LaterHeaders::may_hold_name(std::string_view row) const {
  if (!has_number_in_name_ && has_number(row)) return may_be_name(row);
  while (!row.empty()) {
    if (may_be_name(row)) return true;
    const std::size_t end = row.find(table_.dialect.separator);
    if (end == kNowhere) break;
    row.remove_prefix(end + 1);
  }
  return false;
}

LaterHeaders::Kind LaterHeaders::examine(std::string_view row) {
  if (split(row, table_.dialect.separator) && cells_.size() > 1) return judge_cells();
  for (const char separator : kUsualSeparators) {
    if (split(row, separator) && cells_.size() > 1 && judge_cells() != Kind::kNone) {
      return Kind::kChanged;
    }
  }
  return Kind::kNone;
}

bool LaterHeaders::split(std::string_view row, char separator) {
  storage_.reset(0);
  if (split_cells(row, {.separator = separator, .is_spaced = true}, storage_, cells_) != nullptr) {
    return false;
  }
  for (std::string_view& cell : cells_) cell = trim(cell);
  return true;
}

// Two columns may have one name, so the one in the cell's own place comes first.
std::size_t LaterHeaders::column_named(std::string_view cell, std::size_t place) const {
  const auto find = [place](const std::vector<std::string>& names, std::string_view name) {
    if (place < names.size() && names[place] == name) return place;
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? kNowhere : static_cast<std::size_t>(found - names.begin());
  };
  const std::size_t exact = find(names_, cell);
  return exact != kNowhere || !may_be_name(cell) ? exact : find(loose_, loose_name(cell));
}

LaterHeaders::Kind LaterHeaders::judge_cells() const {
  std::set<std::size_t> named;
  std::size_t filled = 0;
  std::size_t in_place = 0;
  std::size_t names_for_keys = 0;
  bool has_digits = false;
  for (std::size_t place = 0; place < cells_.size(); ++place) {
    if (cells_[place].empty()) continue;
    ++filled;
    const std::size_t column = column_named(cells_[place], place);
    if (column == kNowhere) {
      has_digits |= std::ranges::any_of(cells_[place], is_digit);
      continue;
    }
    named.insert(column);
    in_place += column == place ? 1 : 0;
    names_for_keys += std::ranges::count(table_.key_columns, place);
  }
  if (filled > 0 && filled == names_.size() - std::ranges::count(names_, "")) {
    if (in_place == filled) return Kind::kSame;
    if (named.size() == filled) return Kind::kReordered;
  }
  if (table_.has_given_columns) return Kind::kNone;
  const bool is_mostly_names = named.size() > 1 && 2 * named.size() > filled;
  const bool has_name_for_key = names_for_keys > 0 && names_for_keys == table_.key_columns.size();
  return is_mostly_names || (has_name_for_key && !has_digits) ? Kind::kChanged : Kind::kNone;
}

}  // namespace recon
