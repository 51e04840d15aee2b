#pragma once

#include <absl/time/time.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

// Single numbers and times as people write them. Nothing here depends on the locale.
namespace recon {

class Extractor;
class NotationReader;

// Each is empty where the rule does not set it.
struct NotationSettings {
  std::string decimal_mark;
  std::string time_format;
  std::string timezone;
  std::string year;

  // Only `match` sets these. The first is told of the signs in a CSV column, perhaps on any thread,
  // and may throw Error. The second takes the place of all else, where no rule gives the types.
  std::function<void(std::string_view column, std::string_view currency)> on_currency;
  std::function<std::shared_ptr<const NotationReader>(const Extractor&)> reader_for;
};

// The two ways to read a value: with a decimal point or comma, or with the day or month first.
enum class Way : std::uint8_t { kPoint = 0, kComma = 1, kDayFirst = 0, kMonthFirst = 1 };

inline constexpr std::array<std::string_view, 2> kDecimalMarks = {".", ","};
inline constexpr std::array<std::string_view, 2> kDateOrders = {"day_first", "month_first"};

// What a text may mean.
struct Readings {
  std::array<std::string, 2> ways;  // as the engine reads it; empty where that way does not fit
  std::string_view currency;        // the codes that its sign may stand for; static
  const char* damage = nullptr;     // why it is not read although it looks like a value

  [[nodiscard]] const std::string& in(Way way) const { return ways[static_cast<std::size_t>(way)]; }
  [[nodiscard]] bool is_read() const { return !ways[0].empty() || !ways[1].empty(); }
};

Readings read_number(std::string_view written);

// Of two Readings::currency that are not empty.
bool may_be_one_currency(std::string_view left, std::string_view right);

// Digits after a leading zero or a plus, as in 007 or +49 301 234, are a code rather than a number.
// So are TOP-100, ALL 007 and 18+, where no rule says that they are amounts.
bool is_code(std::string_view text);

// RFC 3339 in UTC, with as many groups of three decimals as it takes. Empty outside the years 0 to
// 9999.
std::string exact_time_text(WideNanos time);

// For a number that would pass for a Unix time in the 1970s, such as 45292 or 20240131, what else
// it looks like and what to set. Otherwise null. Below `least_days` it may well be seconds.
const char* date_in_disguise(std::string_view number, int least_days = 10'000);
inline constexpr int kEarliestDays = -60'000;
inline constexpr int kLeastSpreadsheetDays = 20'000;
// Ends that advice, where a rule says that the number is a time.
inline constexpr std::string_view kOrUnixAdvice =
    "; if it is a Unix time, to its unit, such as unix_s";

// Reads times by a source's `time_format`, `timezone` and `year`. Immutable.
class TimeReader {
 public:
  // Throws Error, without a place, if a setting is wrong.
  TimeReader(const std::string& time_format, const std::string& timezone,
             const std::string& year = {});

  // One that gives the calendar day in this zone, or in its own if that is empty. A date without a
  // time of day stays. Throws likewise.
  [[nodiscard]] TimeReader in_days(const std::string& timezone) const;

  [[nodiscard]] Readings read(std::string_view text) const;
  // It is a Unix time, unless the format is one of numbers.
  [[nodiscard]] Readings read_json_number(std::string_view number) const;

  // Whether the format is one of numbers.
  [[nodiscard]] bool reads_numbers() const { return unit_ != 0 || is_pattern_numeric_; }
  // The digits of the Unix times whose size alone gives the set unit, or 0.
  [[nodiscard]] std::size_t unix_digits() const { return unix_digits_; }
  // Whether a plain number could be a time in the set format, where it might also be an amount.
  [[nodiscard]] bool claims_number(std::string_view number) const;
  [[nodiscard]] bool may_claim_numbers() const {
    return style_ == Style::kPattern || style_ == Style::kSpreadsheet ||
           style_ == Style::kUnixDays || style_ == Style::kUnix;
  }

 private:
  enum class Style : std::uint8_t {
    kAny,
    kOrdered,
    kYearFirst,
    kUnix,
    kUnixDays,
    kSpreadsheet,
    kPattern
  };

  void set_pattern(const std::string& format);
  [[nodiscard]] WideNanos from_local(WideNanos local) const;
  [[nodiscard]] std::optional<WideNanos> from_abbreviated(WideNanos local,
                                                          std::string_view text) const;
  [[nodiscard]] std::string text_of(WideNanos time, bool is_date = false) const;
  [[nodiscard]] Readings read_unix(std::string_view number) const;
  [[nodiscard]] Readings read_count(std::string_view number) const;
  [[nodiscard]] Readings read_calendar(std::string_view text) const;
  [[nodiscard]] Readings read_pattern(std::string_view text) const;

  Style style_ = Style::kAny;
  Nanos unit_ = 0;
  std::size_t unix_digits_ = 0;
  std::string pattern_;
  bool pattern_has_offset_ = false;
  bool pattern_has_abbreviation_ = false;
  bool pattern_lacks_year_ = false;  // so pattern_ begins with one, to be put before the text
  bool is_pattern_date_ = false;
  bool is_pattern_numeric_ = false;
  std::optional<absl::TimeZone> zone_;
  std::optional<absl::TimeZone> zone_of_days_;
  std::optional<absl::CivilMonth> first_month_;  // of the twelve in which a date without a year is
};

// By its name or its offset. Throws Error.
absl::TimeZone load_zone(const std::string& name);

}  // namespace recon
