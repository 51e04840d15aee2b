#include "formats/csv/headers.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/text.h"
#include "formats/csv/separators.h"
#include "formats/files/text_encoding.h"
#include "formats/json/index.h"

namespace recon {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_filler(char c) { return c == ' ' || c == '_' || c == '-' || c == '"'; }

constexpr std::size_t kLearntRows = 20;
constexpr std::size_t kRowsForAPattern = 10;  // below this, one word among numbers is no surprise

constexpr const char* kLooksLikeHeader =
    "it looks like a header with other columns; give that part as a file of its own, or set "
    "`header_line` if the table begins here, or `columns` and `header_line` if it is a record";
constexpr const char* kMayBeHeader =
    "it may be a record, or a header with other columns; give that part as a file of its own, or "
    "if it is a record, set `header_line` to the line of the only header";
constexpr const char* kUnderChangedHeader =
    "a header above has changed the columns; give that part as a file of its own";
constexpr const char* kUnderReorderedHeader =
    "a header above has put the columns in another order; give that part as a file of its own";

}  // namespace

LaterHeaders::LaterHeaders(const CsvTable& table)
    : table_(table), names_(table.columns), shapes_(table.columns.size()) {
  if (table.header.line != 0 && split(table.header.text, table.dialect.separator)) {
    names_.assign(cells_.begin(), cells_.end());
  }
  // With a single column, nothing tells its name from a value.
  if (table.columns.size() < 2) names_.clear();
  for (const std::string& name : names_) {
    note_spelling(name);
    note_spelling(loose_.emplace_back(loose_name(name)));
    first_named_.emplace(name, loose_.size() - 1);
    first_loosely_named_.emplace(loose_.back(), loose_.size() - 1);
  }
}

bool LaterHeaders::take(RawRecord& row, const CsvCutter& rest) {
  // Files that were joined bring their marks along.
  const bool is_marked = row.text.starts_with(kByteOrderMark);
  if (is_marked) row.text.remove_prefix(kByteOrderMark.size());
  if (names_.empty()) return false;
  const bool is_suspect =
      is_marked || may_hold_name(row.text) ||
      (!table_.has_given_columns && shapes_.may_be_words(row.text, table_.dialect.separator));
  const Kind kind = is_suspect ? examine(row.text, is_marked, rest) : Kind::kNone;
  if (kind != Kind::kNone) [[unlikely]] {
    // Under a header that differs, every row is rejected already.
    row.leaves_doubt = kind > Kind::kChanged && last_ == Kind::kSame;
    if (kind >= Kind::kChanged) {
      row.problem = kind == Kind::kPossible ? kMayBeHeader : kLooksLikeHeader;
    }
    last_ = kind;
    return true;
  }
  if (last_ != Kind::kSame) {
    row.problem = last_ == Kind::kReordered ? kUnderReorderedHeader : kUnderChangedHeader;
  } else if ((is_suspect || shapes_.rows() < kLearntRows) &&
             split(row.text, table_.dialect.separator)) {
    shapes_.learn(cells_);
  }
  return false;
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
      return (lengths_ & place) != 0 && kUsualSeparators.find(c) != std::string_view::npos;
    }
  }
  return (lengths_ & place) != 0;
}

[[gnu::flatten]] bool LaterHeaders::may_hold_name(std::string_view row) const {
  bool is_found = may_be_name(row);
  visit_separators(row, table_.dialect.separator, [&](std::size_t at) {
    is_found = is_found || may_be_name({row.data() + at + 1, row.data() + row.size()});
  });
  return is_found;
}

LaterHeaders::Kind LaterHeaders::examine(std::string_view row, bool is_marked,
                                         const CsvCutter& rest) {
  if (split(row, table_.dialect.separator) && cells_.size() > 1) {
    const Kind kind = judge_names();
    return kind != Kind::kNone || table_.has_given_columns ? kind : judge_shapes(is_marked, rest);
  }
  for (const char separator : kUsualSeparators) {
    if (split(row, separator) && cells_.size() > 1 && judge_names() != Kind::kNone) {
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
  const auto find = [place](const std::vector<std::string>& names, const Places& firsts,
                            std::string_view name) {
    if (place < names.size() && names[place] == name) return place;
    const auto found = firsts.find(absl::string_view(name.data(), name.size()));
    return found == firsts.end() ? std::string_view::npos : found->second;
  };
  const std::size_t exact = find(names_, first_named_, cell);
  if (exact != std::string_view::npos || !may_be_name(cell)) return exact;
  return find(loose_, first_loosely_named_, loose_name(cell));
}

LaterHeaders::Kind LaterHeaders::judge_names() const {
  std::set<std::size_t> named;
  std::size_t filled = 0;
  std::size_t in_place = 0;
  std::size_t names_for_keys = 0;
  bool has_digits = false;
  for (std::size_t place = 0; place < cells_.size(); ++place) {
    if (cells_[place].empty()) continue;
    ++filled;
    const std::size_t column = column_named(cells_[place], place);
    if (column == std::string_view::npos) {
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

// Of a row with few of the table's names or none. Each name is a sign of a header, and so is a word
// in a column of numbers, codes or dates.
LaterHeaders::Kind LaterHeaders::judge_shapes(bool is_marked, const CsvCutter& rest) const {
  std::set<std::string_view> filled;
  std::set<std::string_view> names;
  std::size_t values = 0;
  bool is_familiar = false;
  for (std::size_t place = 0; place < cells_.size(); ++place) {
    const std::string_view cell = cells_[place];
    if (cell.empty()) continue;
    if (column_named(cell, place) != std::string_view::npos) {
      names.insert(cell);
    } else if (shapes_.is_value(cell, place)) {
      ++values;
    }
    is_familiar |= !filled.insert(cell).second || shapes_.has_seen(cell, place);
  }
  // A row of another width is rejected, like those under it.
  if (cells_.size() < table_.columns.size() || (values > 0 && names.empty())) return Kind::kNone;

  // The last row heads nothing.
  RawRecord row;
  if (!CsvCutter(rest).next(row)) return Kind::kNone;
  Captures storage;
  std::vector<std::string_view> next;
  split_cells(row.text, table_.dialect, storage, next);
  ColumnShapes below(table_.columns.size());
  below.learn(next);

  std::set<std::string_view> signs = names;
  bool numbers_return = false;
  bool numbers_move = false;
  for (std::size_t place = 0; place < cells_.size(); ++place) {
    const bool is_odd = (shapes_.rows() > 0 ? shapes_ : below).is_odd_word(cells_[place], place);
    if (is_odd) signs.insert(cells_[place]);
    numbers_return |= is_odd && below.has_digits(place);
    numbers_move |= below.has_digits(place) && shapes_.has_words(place);
  }
  if (signs.size() > std::max<std::size_t>(values, 1)) {
    if (!names.empty() || numbers_move) return Kind::kLikely;
  } else {
    // One sign counts only in a row that is like a header in all else.
    const bool is_surprise = numbers_return ? shapes_.rows() >= kRowsForAPattern : numbers_move;
    const bool has_sign = is_marked || !names.empty() || (!signs.empty() && is_surprise);
    if (!has_sign || values > 0 || is_familiar || 2 * filled.size() <= table_.columns.size() ||
        shares_word_with(rest)) {
      return Kind::kNone;
    }
  }
  return table_.has_given_header ? Kind::kNone : Kind::kPossible;
}

// A value of a column of words, such as a status, comes again in other records, and a name does
// not.
bool LaterHeaders::shares_word_with(CsvCutter rest) const {
  Captures storage;
  std::vector<std::string_view> other;
  RawRecord row;
  for (std::size_t count = 0; count < kLearntRows && rest.next(row); ++count) {
    split_cells(row.text, table_.dialect, storage, other);
    if (std::ranges::equal(other, cells_, {}, trim)) continue;  // it may be this header again
    bool is_shared = false;
    bool fits = true;
    for (std::size_t place = 0; place < std::min(other.size(), cells_.size()); ++place) {
      is_shared |=
          shapes_.has_words(place) && !cells_[place].empty() && other[place] == cells_[place];
      fits &= !shapes_.is_odd_word(other[place], place);
    }
    if (is_shared && fits) return true;
  }
  return false;
}

}  // namespace recon
