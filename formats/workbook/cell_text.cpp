#include "formats/workbook/cell_text.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>
#include <fmt/format.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>

#include "base/decimal.h"

namespace recon {
namespace {

constexpr std::int64_t kMillisecondsInDay = 86'400'000;
constexpr std::int64_t kSerialDays = 2'958'466;  // to the end of 9999

__int128 power_of_ten(int digits) {
  __int128 power = 1;
  for (; digits > 0; --digits) power *= 10;
  return power;
}

__int128 divided_to_nearest(__int128 units, __int128 divisor) {
  const __int128 rest = units % divisor;
  const bool is_half = divisor > 1 && (rest < 0 ? -rest : rest) >= divisor / 2;
  return units / divisor + (is_half ? (units < 0 ? -1 : 1) : 0);
}

Decimal to_spreadsheet_digits(Decimal number) {
  const __int128 limit = power_of_ten(kSpreadsheetDigits);
  __int128 step = 1;
  for (__int128 rest = number.units; rest >= limit || rest <= -limit; rest /= 10) step *= 10;
  number.units = divided_to_nearest(number.units, step) * step;
  return number.reduced();
}

}  // namespace

CellStyle style_of_builtin_format(std::uint64_t id) {
  const auto is_within = [id](std::uint64_t low, std::uint64_t high) {
    return id >= low && id <= high;
  };
  if (id == 22) return CellStyle::kDateAndTime;
  if (id == 46) return CellStyle::kDuration;
  if (is_within(18, 21) || is_within(32, 33) || is_within(45, 47)) return CellStyle::kTime;
  const bool is_date = is_within(14, 17) || is_within(27, 36) || is_within(50, 58);
  return is_date ? CellStyle::kDate : CellStyle::kNumber;
}

CellStyle style_of_format(std::string_view code) {
  std::string marks;  // of the first section, without its literal text, colours and locale
  for (std::size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    const char c = code[at];
    if (c == '"' || c == '[') {
      const std::size_t end = std::min(code.find(c == '[' ? ']' : c, at + 1), code.size());
      const std::string_view inside = code.substr(at + 1, end - at - 1);
      if (c == '[' && !inside.empty() && inside.find_first_not_of("hHmMsS") == std::string::npos) {
        return CellStyle::kDuration;
      }
      at = end;
    } else if (c == '\\' || c == '_' || c == '*') {
      ++at;
    } else {
      marks += absl::ascii_tolower(static_cast<unsigned char>(c));
    }
  }
  const auto has = [&marks](const char* any) {
    return marks.find_first_of(any) != std::string::npos;
  };
  if (marks.find("standard") != std::string::npos || marks.find_first_of("0#?") < marks.find('s')) {
    return CellStyle::kNumber;
  }
  if (has("hs")) return has("yd") ? CellStyle::kDateAndTime : CellStyle::kTime;
  return has("ymd") ? CellStyle::kDate : CellStyle::kNumber;
}

std::string number_cell_text(std::string_view stored) {
  const auto number = Decimal::parse(stored);
  if (!number) return std::string(stored);
  const bool is_written_out = stored.find_first_of(".eE") == std::string_view::npos;
  return (is_written_out ? *number : to_spreadsheet_digits(*number)).text();
}

std::optional<std::string> date_cell_text(std::string_view stored, CellStyle style,
                                          bool counts_from_1904) {
  const auto number = Decimal::parse(stored);
  if (!number || number->units < 0 || compare(*number, {kSerialDays, 0}) >= 0) return std::nullopt;
  const Decimal serial = to_spreadsheet_digits(*number);
  const auto all = static_cast<std::int64_t>(
      divided_to_nearest(serial.units * kMillisecondsInDay, power_of_ten(serial.scale)));
  const std::int64_t days = all / kMillisecondsInDay;
  const std::int64_t rest = style == CellStyle::kDuration ? all : all % kMillisecondsInDay;
  std::string time =
      fmt::format("{:02}:{:02}:{:02}", rest / 3'600'000, rest / 60'000 % 60, rest / 1000 % 60);
  if (rest % 1000 != 0) time += fmt::format(".{:03}", rest % 1000);
  if (style == CellStyle::kDuration || (style == CellStyle::kTime && days == 0)) return time;
  // Day 60 is 29 February 1900, which never was.
  const absl::CivilDay date = counts_from_1904
                                  ? absl::CivilDay(1904, 1, 1) + days
                                  : absl::CivilDay(1899, 12, days < 60 ? 31 : 30) + days;
  std::string text = fmt::format("{}-{:02}-{:02}", date.year(), date.month(), date.day());
  if (style != CellStyle::kDate || rest != 0) text.append(" ").append(time);
  return text;
}

void append_cell_text(std::string& out, std::string_view stored) {
  constexpr std::size_t kEscapeBytes = 7;
  for (std::size_t at = 0; (at = stored.find("_x")) != std::string_view::npos;) {
    const std::string_view escape = stored.substr(at, kEscapeBytes);
    std::uint16_t code = 0;
    const bool is_escape =
        escape.size() == kEscapeBytes && escape.back() == '_' &&
        std::from_chars(escape.data() + 2, &escape.back(), code, 16).ptr == &escape.back();
    out += stored.substr(0, is_escape ? at : at + 1);
    if (is_escape) icu::UnicodeString(static_cast<UChar32>(code)).toUTF8String(out);
    stored.remove_prefix(at + (is_escape ? kEscapeBytes : 1));
  }
  out += stored;
}

}  // namespace recon
