#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/decimal.h"
#include "base/error.h"
#include "base/plain_number.h"
#include "base/text.h"
#include "formats/notation/stamp.h"
#include "formats/notation/values.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

constexpr std::size_t kMaxTimeBytes = 200;
constexpr absl::CivilSecond kCivilEpoch(1970, 1, 1);
constexpr int kSerialOfEpoch = 25'569;
constexpr absl::CivilMonth kLeapYear(2000);

constexpr const char* kLacksYear =
    "has no year; set `year`, such as 2025, or 2025-07 for the twelve months from then";
constexpr const char* kOtherAbbreviation =
    "has an abbreviation that is not its source's at that time; set `timezone` to the zone that it "
    "stands for, such as Europe/Berlin for CET, or write its letters in a `time_format` pattern";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::optional<absl::CivilDay> day_of(int year, int month, int day) {
  const absl::CivilDay date(year, month, day);
  return date.month() == month && date.day() == day ? std::optional(date) : std::nullopt;
}

int year_of(int month, absl::CivilMonth first) {
  return static_cast<int>(first.year()) + (month < first.month() ? 1 : 0);
}

std::optional<absl::CivilDay> day_of(const Stamp& stamp, Way way, bool is_year_first,
                                     absl::CivilMonth first_month) {
  constexpr int kFirstShortYear = 69;  // as strptime has it
  auto [day, month, year] = stamp.parts;
  if (day.digits == 4 || (is_year_first && day.digits == 2 && year.digits % 4 != 0)) {
    std::swap(day, year);
  } else if (day.digits == 0 || (month.digits != 0 && way == Way::kMonthFirst)) {
    std::swap(day, month);
  }
  if (year.digits % 2 != 0 || day.digits > 2 || month.digits > 2) return std::nullopt;
  if (year.digits == 2) year.value += year.value < kFirstShortYear ? 2000 : 1900;
  if (year.digits == 0) year.value = year_of(month.value, first_month);
  return day_of(year.value, month.value, day.value);
}

// Such as 24/01/31, in which any part could be the year.
bool hides_year(const Stamp& stamp) {
  const auto& [first, second, third] = stamp.parts;
  return first.digits > 0 && first.digits <= 2 && second.digits > 0 && second.digits <= 2 &&
         (third.digits == 2 || (third.digits == 1 && first.digits == 2));
}

WideNanos since_epoch(absl::CivilSecond time) { return WideNanos{time - kCivilEpoch} * kSecond; }

absl::CivilSecond second_of(WideNanos time) {
  return kCivilEpoch + static_cast<std::int64_t>(time / kSecond - (time % kSecond < 0 ? 1 : 0));
}

// Cuts off what is finer than one. Empty for what is far from any date.
std::optional<WideNanos> in_nanos(Decimal count, Nanos unit) {
  for (; count.scale > 12; --count.scale) count.units /= 10;
  auto product = multiply(count, Decimal{unit, 0});
  if (!product) return std::nullopt;
  for (; product->scale > 0; --product->scale) product->units /= 10;
  constexpr WideNanos kFar = WideNanos{kDay} * 366 * 10'000;
  return product->units > -kFar && product->units < kFar ? std::optional(product->units)
                                                         : std::nullopt;
}

Readings either_way(const std::string& text) { return {{text, text}}; }

}  // namespace

std::string exact_time_text(WideNanos time) {
  const absl::CivilSecond civil = second_of(time);
  if (civil.year() < 0 || civil.year() > 9999) return {};
  std::string text = fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", civil.year(), civil.month(),
                                 civil.day(), civil.hour(), civil.minute(), civil.second());
  if (const auto fraction = static_cast<Nanos>(time - since_epoch(civil)); fraction != 0) {
    text += fmt::format(".{:09}", fraction);
    while (text.ends_with("000")) text.resize(text.size() - 3);
  }
  return text += 'Z';
}

const char* date_in_disguise(std::string_view number, int least_days) {
  constexpr int kMostDays = 60'000;
  number = trim(number);
  const std::string_view whole = number.substr(0, number.find_first_not_of("0123456789"));
  if (whole.size() <= 5) {
    const auto days = Decimal::parse(whole.size() == 5 ? whole : number);
    // Zero is the same in every unit.
    if (!days || days->units == 0 || compare(*days, {least_days, 0}) < 0 ||
        compare(*days, {kMostDays, 0}) >= 0) {
      return nullptr;
    }
    return "looks like a count of days, but would be read as seconds; set `time_format` to "
           "unix_days for days since 1970, or to spreadsheet for days since 1900";
  }
  if ((whole.size() != 8 && whole.size() != 12 && whole.size() != 14) ||
      (!whole.starts_with("19") && !whole.starts_with("20")) ||
      !parse_wide_time(
          fmt::format("{}-{}-{}", whole.substr(0, 4), whole.substr(4, 2), whole.substr(6, 2)))) {
    return nullptr;
  }
  if (whole.size() == 8)
    return "looks like a date without separators; set `time_format` to \"%Y%m%d\"";
  return whole.size() == 12
             ? "looks like a time without separators; set `time_format` to \"%Y%m%d%H%M\""
             : "looks like a time without separators; set `time_format` to \"%Y%m%d%H%M%S\"";
}

TimeReader::TimeReader(const std::string& time_format, const std::string& timezone,
                       const std::string& year) {
  if (!timezone.empty()) zone_ = load_zone(timezone);
  if (!year.empty()) {
    const std::string day = year + (year.size() == 4 ? "-01-01" : "-01");
    const auto start = day.size() == 10 && day[4] == '-' ? parse_wide_time(day) : std::nullopt;
    if (!start) {
      throw Error(
          fmt::format("{} is no year; write 2025, or 2025-07 for the twelve months from then",
                      in_quotes(year)));
    }
    first_month_ = absl::CivilMonth(second_of(*start));
  }
  struct Format {
    std::string_view name;
    Style style;
    Nanos unit = 0;
    std::size_t digits = 0;
  };
  constexpr auto kFormats = std::to_array<Format>({{"", Style::kAny},
                                                   {kDateOrders[0], Style::kOrdered},
                                                   {kDateOrders[1], Style::kOrdered},
                                                   {"year_first", Style::kYearFirst},
                                                   {"unix_s", Style::kUnix, kSecond, 10},
                                                   {"unix_ms", Style::kUnix, kMillisecond, 13},
                                                   {"unix_us", Style::kUnix, 1000, 16},
                                                   {"unix_ns", Style::kUnix, 1, 19},
                                                   {"unix_days", Style::kUnixDays, kDay},
                                                   {"spreadsheet", Style::kSpreadsheet, kDay}});
  const auto named = std::ranges::find(kFormats, std::string_view(time_format), &Format::name);
  if (named == kFormats.end()) {
    set_pattern(time_format);
    return;
  }
  style_ = named->style;
  unit_ = named->unit;
  unix_digits_ = named->digits;
}

TimeReader TimeReader::in_days(const std::string& timezone) const {
  TimeReader days = *this;
  days.zone_of_days_ = timezone.empty() ? zone_.value_or(absl::UTCTimeZone()) : load_zone(timezone);
  return days;
}

void TimeReader::set_pattern(const std::string& format) {
  style_ = Style::kPattern;
  // Abseil's own %Y would read 24 as the year 24, and all of 20240131 as a year.
  pattern_ = absl::StrReplaceAll(format, {{"%%", "%%"},
                                          {"%Y", "%E4Y"},
                                          {"%F", "%E4Y-%m-%d"},
                                          {"%T", "%H:%M:%S"},
                                          {"%S.%f", "%E*S"},
                                          {"%f", "%E*f"},
                                          {"%z", "%Ez"},
                                          {"%-", "%"}});
  const std::string fields = absl::StrReplaceAll(pattern_, {{"%%", ""}});
  pattern_has_offset_ = std::ranges::any_of(std::array{"%Ez", "%E*z", "%:z", "%s"},
                                            [&](auto field) { return contains(fields, field); });
  pattern_has_abbreviation_ = !pattern_has_offset_ && contains(fields, "%Z");
  // What it writes it must read back, to the day and perhaps further.
  const auto reads_back = [this] {
    const absl::CivilSecond sample(2031, 11, 23, 15, 47, 58);
    const absl::TimeZone utc = absl::UTCTimeZone();
    const std::string written = absl::FormatTime(pattern_, absl::FromCivil(sample, utc), utc);
    absl::Time read;
    if (!absl::ParseTime(pattern_, written, &read, nullptr)) return false;
    const absl::CivilSecond back = absl::ToCivilSecond(read, utc);
    is_pattern_date_ = back == absl::CivilDay(sample);
    is_pattern_numeric_ = Decimal::parse(written.substr(pattern_lacks_year_ ? 5 : 0)).has_value();
    return is_pattern_date_ || back == sample || back == absl::CivilMinute(sample) ||
           back == absl::CivilHour(sample);
  };
  if (pattern_.size() <= kMaxTimeBytes) {
    if (reads_back()) return;
    pattern_lacks_year_ = true;
    pattern_.insert(0, "%E4Y ");
    // With an offset, Abseil gives only the month in UTC, which may lie in another year.
    if (!pattern_has_offset_ && reads_back()) return;
  }
  throw Error(fmt::format(
      "{} is no time format; write day_first, month_first, year_first, unix_s, unix_ms, unix_us, "
      "unix_ns, unix_days, spreadsheet, or a pattern with the month and day such as \"%d.%m.%Y "
      "%H:%M\" (%I needs %p, and %z the year)",
      in_quotes(format)));
}

// An hour that repeats or is skipped is read with the offset from before the clocks changed.
WideNanos TimeReader::from_local(WideNanos local) const {
  if (!zone_) return local;
  const absl::CivilSecond civil = second_of(local);
  return WideNanos{absl::ToUnixSeconds(zone_->At(civil).pre)} * kSecond +
         (local - since_epoch(civil));
}

// One abbreviation names several zones, so a word of the text must be the set zone's. That also
// tells the two passes of a repeated hour apart.
std::optional<WideNanos> TimeReader::from_abbreviated(WideNanos local,
                                                      std::string_view text) const {
  const std::vector<std::string> words =
      absl::StrSplit(std::string(text), absl::ByAnyChar(" ,()[]0123456789"));
  const auto has = [&words](const char* word) { return std::ranges::count(words, word) > 0; };
  if (has("UTC") || has("GMT") || has("Z")) return local;
  if (!zone_) return std::nullopt;
  const absl::CivilSecond civil = second_of(local);
  const absl::TimeZone::TimeInfo passes = zone_->At(civil);
  for (const absl::Time time : {passes.pre, passes.post}) {
    const absl::TimeZone::CivilInfo then = zone_->At(time);
    if (then.cs == civil && has(then.zone_abbr)) return local - WideNanos{then.offset} * kSecond;
  }
  return std::nullopt;
}

std::string TimeReader::text_of(WideNanos time, bool is_date) const {
  if (!zone_of_days_) return exact_time_text(time);
  const absl::TimeZone zone = is_date ? zone_.value_or(absl::UTCTimeZone()) : *zone_of_days_;
  const absl::CivilSecond local = zone.At(absl::FromUnixSeconds(second_of(time) - kCivilEpoch)).cs;
  return exact_time_text(since_epoch(local)).substr(0, 10);
}

// In the unit that its size implies.
Readings TimeReader::read_unix(std::string_view number) const {
  const auto time = parse_wide_time(number);
  if (!time) return {};
  if (!zone_of_days_) return either_way(std::string(number));
  if (const char* disguise = date_in_disguise(number)) return {.damage = disguise};
  // Any counts of days would be the same day.
  constexpr WideNanos kDoubtfulSpan = WideNanos{100'000'000} * kSecond;
  if (*time > -kDoubtfulSpan && *time < kDoubtfulSpan) {
    return {.damage =
                "is too small to show its unit; set `time_format`, such as unix_days or unix_s"};
  }
  return either_way(text_of(*time));
}

Readings TimeReader::read_count(std::string_view number) const {
  const auto count = Decimal::parse(number);
  auto time = count ? in_nanos(*count, unit_) : std::nullopt;
  if (!time) return {};
  if (style_ == Style::kUnix) return either_way(text_of(*time));
  if (style_ == Style::kUnixDays) {
    const bool is_date = *time % kDay == 0;
    const std::string text = text_of(from_local(*time), is_date);
    return either_way(is_date && !zone_ ? text.substr(0, 10) : text);
  }
  // Spreadsheets count a 29 February 1900, and their fractions are a little off the second.
  if (*time < WideNanos{61} * kDay) return {};
  *time = (*time + kSecond / 2) / kSecond * kSecond - WideNanos{kSerialOfEpoch} * kDay;
  return either_way(text_of(from_local(*time), *time % kDay == 0));
}

Readings TimeReader::read_calendar(std::string_view text) const {
  auto stamp = scan_stamp(text, 3);
  const bool lacks_year = !stamp;
  if (lacks_year) stamp = scan_stamp(text, 2);
  if (!stamp) return {};
  if (style_ == Style::kAny && hides_year(*stamp)) {
    return {.damage =
                "has a year of two digits, which leaves the order open; set `time_format` to "
                "day_first, month_first or year_first"};
  }
  const bool is_year_first = style_ == Style::kYearFirst;
  Readings readings;
  for (const Way way : {Way::kDayFirst, Way::kMonthFirst}) {
    const auto day = day_of(*stamp, is_year_first && lacks_year ? Way::kMonthFirst : way,
                            is_year_first, first_month_.value_or(kLeapYear));
    if (!day) continue;
    if (lacks_year && !first_month_) return {.damage = kLacksYear};
    const WideNanos local = since_epoch(*day) + stamp->time_of_day.value_or(0);
    std::optional time = stamp->offset ? local - *stamp->offset : from_local(local);
    if (stamp->has_abbreviation) time = from_abbreviated(local, text);
    if (!time) {
      readings.damage = kOtherAbbreviation;
      continue;
    }
    std::string& read = readings.ways[static_cast<std::size_t>(way)];
    read = text_of(*time, !stamp->time_of_day);
    if (!stamp->time_of_day && !zone_) read = read.substr(0, 10);
  }
  if (readings.is_read()) readings.damage = nullptr;
  return readings;
}

Readings TimeReader::read_pattern(std::string_view text) const {
  absl::Time time;
  const auto parse = [&](absl::civil_year_t year) {
    const std::string whole =
        pattern_lacks_year_ ? fmt::format("{:04} {}", year, text) : std::string(text);
    return absl::ParseTime(pattern_, whole, &time, nullptr) && time != absl::InfiniteFuture() &&
           time != absl::InfinitePast();
  };
  if (!parse(kLeapYear.year())) return {};
  if (pattern_lacks_year_) {
    if (!first_month_) return {.damage = kLacksYear};
    const int month = absl::ToCivilMonth(time, absl::UTCTimeZone()).month();
    if (!parse(year_of(month, *first_month_))) return {};
  }
  const timespec parts = absl::ToTimespec(time);
  const WideNanos read = WideNanos{parts.tv_sec} * kSecond + parts.tv_nsec;
  std::optional instant = pattern_has_offset_ ? read : from_local(read);
  if (pattern_has_abbreviation_) instant = from_abbreviated(read, text);
  if (!instant) return {.damage = kOtherAbbreviation};
  return either_way(text_of(*instant, is_pattern_date_));
}

Readings TimeReader::read(std::string_view text) const {
  text = trim(text);
  if (text.size() > kMaxTimeBytes || std::ranges::none_of(text, absl::ascii_isdigit)) return {};
  const auto standard = text.size() >= 10 && text[4] == '-' ? parse_wide_time(text) : std::nullopt;
  const bool has_offset = standard && text.find_first_of("Zz+-", 10) != std::string_view::npos;
  if (style_ == Style::kPattern && !has_offset) {
    Readings readings = read_pattern(text);
    if (readings.is_read() || !standard) return readings;
  }
  if (standard) {
    if (!has_offset && zone_) return read_calendar(text);
    return either_way(zone_of_days_ ? text_of(*standard, text.size() == 10) : std::string(text));
  }

  // No count has groups of thousands, so a comma is its decimal mark.
  std::string number(text);
  std::ranges::replace(number, ',', '.');
  if (unit_ != 0) return read_count(number);
  if (style_ != Style::kAny || !Decimal::parse(number)) return read_calendar(text);
  if (first_month_) {
    if (Readings date = read_calendar(text); date.is_read()) return date;  // such as 17.06
  }
  constexpr std::size_t kSecondsDigits = 10;
  if (number.find("E+") <= kSecondsDigits) {
    return {.damage =
                "is a Unix time that a spreadsheet has rounded; export the column with all "
                "its digits, or set `time_format` to its unit, such as unix_ms"};
  }
  return read_unix(number);
}

Readings TimeReader::read_json_number(std::string_view number) const {
  if (unit_ != 0) return read_count(number);
  return is_pattern_numeric_ ? read_pattern(number) : read_unix(number);
}

bool TimeReader::claims_number(std::string_view number) const {
  if (style_ == Style::kPattern) return read_pattern(number).is_read();
  const std::size_t digits = number.substr(0, number.find_first_not_of("0123456789")).size();
  if (style_ == Style::kSpreadsheet) {
    return date_in_disguise(number, kLeastSpreadsheetDays) != nullptr;
  }
  if (style_ == Style::kUnixDays) {
    return digits == number.size() && digits == 5 && date_in_disguise(number) != nullptr;
  }
  constexpr std::size_t kLeastUnixDigits = 9;
  return style_ == Style::kUnix && digits >= kLeastUnixDigits;
}

absl::TimeZone load_zone(const std::string& name) {
  if (name.starts_with('+') || name.starts_with('-')) {
    if (const auto offset = scan_offset(name)) {
      return absl::FixedTimeZone(static_cast<int>(*offset / kSecond));
    }
  }
  // Abseil would also take a file's path, or "localtime", which differ from node to node.
  const bool is_name = absl::ascii_isupper(name.front()) && std::ranges::all_of(name, [](char c) {
                         return absl::ascii_isalnum(c) || contains("/_+-", {&c, 1});
                       });
  absl::TimeZone zone;
  if (is_name && absl::LoadTimeZone(name, &zone)) return zone;
  throw Error(fmt::format(
      "unknown time zone {}; write a name such as Europe/Berlin or UTC, or an offset such as "
      "\"+05:30\" (names need the package tzdata)",
      in_quotes(name)));
}

}  // namespace recon
