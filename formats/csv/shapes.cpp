#include "formats/csv/shapes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace recon {
namespace {

constexpr std::size_t kMaxKeptWords = 500;

// What programs write for no value.
bool is_placeholder(std::string_view cell) {
  constexpr std::array kWords = {"null", "none", "nil", "nan", "na"};
  return cell.size() <= 4 && std::ranges::any_of(kWords, [cell](const char* word) {
           return absl::EqualsIgnoreCase({cell.data(), cell.size()}, word);
         });
}

// In UTF-8, C2, E2 and EF begin signs, dashes and wide digits.
bool begins_wide_letter(unsigned char byte) { return byte > 0xC2 && byte != 0xE2 && byte != 0xEF; }

bool is_year(std::string_view cell) {
  return cell.size() == 4 && (cell.starts_with("19") || cell.starts_with("20")) &&
         std::ranges::all_of(cell, absl::ascii_isdigit);
}

}  // namespace

ColumnShapes::Shape ColumnShapes::shape_of(std::string_view cell) {
  bool has_digit = false;
  bool has_word = false;
  bool follows_letter = false;
  for (const char each : cell) {
    const auto byte = static_cast<unsigned char>(each);
    const bool is_letter = absl::ascii_isalpha(byte);
    has_digit |= absl::ascii_isdigit(byte);
    has_word |= (is_letter && follows_letter) || begins_wide_letter(byte);
    follows_letter = is_letter;
    if (has_digit && has_word) return Shape::kCode;
  }
  if (has_digit) return Shape::kNumber;
  return has_word && !is_placeholder(cell) ? Shape::kWord : Shape::kBlank;
}

void ColumnShapes::learn(std::span<const std::string_view> cells) {
  if (cells.size() < widest_.size()) return;
  ++rows_;
  has_any_digits_ = false;
  for (std::size_t column = 0; column < widest_.size(); ++column) {
    const Shape shape = shape_of(cells[column]);
    widest_[column] = std::max(widest_[column], shape);
    if (shape == Shape::kWord && words_.size() < kMaxKeptWords) {
      words_.insert(hash_bytes(cells[column], column + 1));
    }
    has_any_digits_ |= has_digits(column);
  }
}

bool ColumnShapes::has_digits(std::size_t column) const {
  return widest(column) == Shape::kNumber || widest(column) == Shape::kCode;
}

// Names have digits too, as in "2024", "address1" and "Total 2024".
bool ColumnShapes::is_value(std::string_view cell, std::size_t column) const {
  // Most rows are known by this, which mostly needs to see only their key's last byte.
  if (widest(column) == Shape::kCode && !is_year(cell) &&
      std::any_of(cell.rbegin(), cell.rend(), absl::ascii_isdigit)) {
    return true;
  }
  switch (shape_of(cell)) {
    case Shape::kBlank:
      return !cell.empty();
    case Shape::kNumber:
      return column == 0 || !is_year(cell);
    case Shape::kCode:
      return widest(column) == Shape::kCode;
    case Shape::kWord:
      break;
  }
  return false;
}

bool ColumnShapes::is_odd_word(std::string_view cell, std::size_t column) const {
  return has_digits(column) && shape_of(cell) == Shape::kWord;
}

bool ColumnShapes::has_seen(std::string_view cell, std::size_t column) const {
  return words_.contains(hash_bytes(cell, column + 1));
}

[[gnu::flatten]] bool ColumnShapes::may_be_words(std::string_view row, char separator) const {
  if (!has_any_digits_) return false;
  for (std::size_t column = 0; !row.empty(); ++column) {
    std::string_view cell = row.substr(0, row.find(separator));
    row.remove_prefix(std::min(cell.size() + 1, row.size()));
    while (cell.starts_with('"') || cell.starts_with(' ')) cell.remove_prefix(1);
    while (cell.ends_with('"') || cell.ends_with(' ')) cell.remove_suffix(1);
    if (is_value(cell, column)) return false;
  }
  return true;
}

}  // namespace recon
