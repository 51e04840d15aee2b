#include "formats/rules/holiday_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace recon {
namespace {

using absl::CivilDay;
using Properties = std::multimap<std::string, std::string>;

constexpr int kLongestHoliday = 60;

// With `is_bound` the time of day plays no part.
CivilDay icalendar_day(const std::string& text, bool is_bound = false) {
  static const RE2 kDate(R"((\d{4})(\d\d)(\d\d)(?:T(\d{6})Z?)?)");
  int year = 0;
  int month = 0;
  int day = 0;
  std::string time;
  if (!RE2::FullMatch(text, kDate, &year, &month, &day, &time) ||
      CivilDay(year, month, day).month() != month)
    throw Error(fmt::format("{} is no date", in_quotes(text)));
  if (time == "235959" && !is_bound) return CivilDay(year, month, day) + 1;
  if (!time.empty() && time != "000000" && !is_bound)
    throw Error(fmt::format("the event at {} is not of whole days; remove it", text));
  return CivilDay(year, month, day);
}

std::string property_of(const Properties& event, const char* name) {
  const auto found = event.find(name);
  return found != event.end() ? found->second : "";
}

// Such as the 4TH or the -1MO of a month.
CivilDay weekday_in(absl::CivilMonth month, int ordinal, const std::string& name) {
  const auto weekday =
      static_cast<absl::Weekday>(std::string_view("MO TU WE TH FR SA SU").find(name) / 3);
  return ordinal > 0 ? absl::NextWeekday(CivilDay(month) - 1, weekday) + 7L * (ordinal - 1)
                     : absl::PrevWeekday(CivilDay(month + 1), weekday) + 7L * (ordinal + 1);
}

std::vector<CivilDay> yearly_repeats(CivilDay first, const std::string& rule) {
  std::map<std::string, std::string> parts = absl::StrSplit(rule, absl::ByAnyChar(";="));
  const auto take = [&parts](const char* name) {
    const auto part = parts.extract(name);
    return part ? part.mapped() : "";
  };
  bool is_known = take("FREQ") == "YEARLY";
  const auto number = [&](const char* name, int otherwise, int most) {
    const std::string text = take(name);
    int own = otherwise;
    is_known =
        is_known && (text.empty() || (absl::SimpleAtoi(text, &own) && own > 0 && own <= most));
    return own;
  };
  const bool has_month = parts.contains("BYMONTH");
  const int month = number("BYMONTH", first.month(), 12);
  const std::string by_day = take("BYDAY");
  const int day = by_day.empty() && has_month ? number("BYMONTHDAY", first.day(), 31) : first.day();
  const int interval = number("INTERVAL", 1, 1000);
  const auto count = static_cast<std::size_t>(number("COUNT", 1000, INT32_MAX));
  const std::string until = take("UNTIL");
  take("WKST");
  take("");
  int ordinal = 0;
  std::string weekday;
  if (!is_known || !parts.empty() ||
      !(by_day.empty() || (has_month && RE2::FullMatch(by_day, "([-+]?[1-5])(MO|TU|WE|TH|FR|SA|SU)",
                                                       &ordinal, &weekday)))) {
    throw Error(
        fmt::format("recon does not work out the repeats of {}; list those days", in_quotes(rule)));
  }
  const CivilDay last = until.empty() ? CivilDay::max() : icalendar_day(until, true);
  std::vector<CivilDay> days = {first};
  for (auto year = first.year(); year <= kLastCalendarYear && days.size() < count;
       year += interval) {
    const CivilDay own = by_day.empty()
                             ? CivilDay(year, month, day)
                             : weekday_in(absl::CivilMonth(year, month), ordinal, weekday);
    if (own > first && own <= last && own.month() == month) days.push_back(own);
  }
  return days;
}

std::int64_t days_of_event(const Properties& event, CivilDay first) {
  std::int64_t days = 1;
  if (event.contains("DTEND")) days = icalendar_day(property_of(event, "DTEND")) - first;
  if (std::string unit; event.contains("DURATION")) {
    if (!RE2::FullMatch(property_of(event, "DURATION"), R"(P(\d{1,4})([DW]))", &days, &unit))
      days = -1;
    if (unit == "W") days *= 7;
  }
  if (days < 0 || days > kLongestHoliday) {
    throw Error(fmt::format("the event on {} is not of 1 to {} whole days",
                            absl::FormatCivilTime(first), kLongestHoliday));
  }
  return std::max<std::int64_t>(days, 1);  // some give the day itself as the end
}

void add_holidays(const Properties& event, Holidays& all) {
  if (event.contains("RECURRENCE-ID"))
    throw Error("recon does not move one of an event's repeats; list those days");
  if (property_of(event, "STATUS") == "CANCELLED") return;
  const CivilDay first = icalendar_day(property_of(event, "DTSTART"));
  std::set<CivilDay> starts = {first};
  std::set<CivilDay> left_out;
  for (const auto& [name, value] : event) {
    if (name == "RRULE") {
      for (const CivilDay day : yearly_repeats(first, value)) starts.insert(day);
    } else if (name == "RDATE" || name == "EXDATE") {
      for (const auto each : absl::StrSplit(value, ','))
        (name == "RDATE" ? starts : left_out).insert(icalendar_day(std::string(each)));
    }
  }
  if (!event.contains("RRULE"))
    all.last_listed = std::max<std::optional<CivilDay>>(all.last_listed, *starts.rbegin());
  const std::int64_t days = days_of_event(event, first);
  for (const CivilDay start : starts) {
    for (CivilDay day = start; day < start + days && !left_out.contains(start); ++day) {
      if (day.year() >= 1970 && day.year() <= kLastCalendarYear) all.days.insert(day);
    }
  }
}

}  // namespace

void add_icalendar(std::string_view text, Holidays& all) {
  const std::string unfolded = absl::AsciiStrToUpper(absl::StrReplaceAll(
      std::string(text), {{"\r\n ", ""}, {"\r\n\t", ""}, {"\n ", ""}, {"\n\t", ""}}));
  if (unfolded.find("END:VCALENDAR") == std::string::npos)
    throw Error("it is no iCalendar file in UTF-8, or is cut short");
  if (unfolded.find("BEGIN:VEVENT") == std::string::npos) throw Error("it has no events");
  std::vector<Properties> open;  // such as an alarm, in an event, in the calendar
  for (const auto line : absl::StrSplit(unfolded, absl::ByAnyChar("\r\n"))) {
    const std::string name(line.substr(0, line.find_first_of(";:")));
    const std::string value(absl::StripAsciiWhitespace(line.substr(line.rfind(':') + 1)));
    if (name == "BEGIN") open.emplace_back();
    if (open.empty()) continue;
    open.back().emplace(name, value);
    if (name != "END") continue;
    if (value == "VEVENT") add_holidays(open.back(), all);
    open.pop_back();
  }
}

}  // namespace recon
