#include "formats/rules/timing.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "formats/notation/values.h"
#include "formats/rules/holiday_file.h"
#include "formats/rules/notation_settings.h"
#include "formats/rules/source.h"
#include "formats/rules/text.h"

namespace recon {
namespace {

constexpr std::uint32_t kMaxBusinessDays = 1000;
constexpr std::size_t kMaxHolidays = 10'000;
constexpr absl::CivilDay kFirstDay(1970, 1, 1);
constexpr Nanos kNoticeOfCalendarsEnd = 30 * kDay;

std::vector<Calendar::Offset> offsets_of(const absl::TimeZone& zone) {
  absl::Time time = absl::UnixEpoch();
  std::vector<Calendar::Offset> offsets = {{0, zone.At(time).offset}};
  for (absl::TimeZone::CivilTransition next;
       zone.NextTransition(time, &next) && next.to.year() <= kLastCalendarYear;) {
    time = absl::UnixEpoch() +
           absl::Seconds(next.from - absl::CivilSecond(kFirstDay) - offsets.back().seconds);
    offsets.push_back({absl::ToUnixSeconds(time), zone.At(time).offset});
  }
  return offsets;
}

std::vector<Calendar::Offset> read_offsets(const Setting& setting) {
  constexpr std::string_view kWhat = "what recon has stored; leave it out, and give the timezone";
  std::vector<Calendar::Offset> offsets;
  for (const absl::string_view each : absl::StrSplit(setting.scalar(kWhat), ' ')) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(each, ':');
    Calendar::Offset offset;
    if (!absl::SimpleAtoi(parts.first, &offset.from) ||
        !absl::SimpleAtoi(parts.second, &offset.seconds) ||
        std::abs(Nanos{offset.seconds}) >= kDay / kSecond ||
        (!offsets.empty() && offset.from <= offsets.back().from))
      setting.fail_expecting(kWhat);
    offsets.push_back(offset);
  }
  return offsets;
}

Holidays read_holidays(const Setting& setting) {
  constexpr std::string_view kWhat = "a date such as 2026-12-25, or an iCalendar file";
  Holidays all;
  for (const Setting& item : setting.is_list() ? setting.items(kWhat) : std::vector{setting}) {
    const std::string text = item.text(kWhat);
    if (absl::CivilDay day;
        absl::ParseCivilTime(text, &day) && absl::FormatCivilTime(day) == text) {
      if (day < kFirstDay || day.year() > kLastCalendarYear)
        item.fail_expecting("a date from 1970 to 2099");
      all.days.insert(day);
      all.last_listed = std::max(all.last_listed.value_or(day), day);
      continue;
    }
    if (text.find_first_not_of("0123456789-./ ") == std::string::npos) item.fail_expecting(kWhat);
    const std::string content = item.content_of(item.file(kWhat));
    try {
      add_icalendar(content, all);
    } catch (const Error& error) {
      item.fail(fmt::format("{}: {}", text, error.what()));
    }
  }
  if (all.days.size() > kMaxHolidays)
    setting.fail(fmt::format("a calendar has at most {} holidays", kMaxHolidays));
  return all;
}

int read_cutoff(const Setting& setting) {
  constexpr std::string_view kWhat = R"(a time of day such as "16:00")";
  absl::CivilMinute time;
  if (!absl::ParseCivilTime("2000-01-01T" + setting.text(kWhat), &time) || time.day() != 1)
    setting.fail_expecting(kWhat);
  return 60 * time.hour() + time.minute();
}

void read_sequence_field(const Setting& by, Rule& rule) {
  const std::string& name = rule.sequence.by = by.text("a field");
  const auto compared = std::ranges::find(rule.comparisons, name, &Comparison::field);
  const FieldType type = compared != rule.comparisons.end() ? compared->type : FieldType::kTime;
  for (const std::size_t index : rule.sequence.sources) {
    Source& source = rule.sources[index];
    const auto field = index_of(source.fields, name);
    if (!field) {
      by.fail(fmt::format("source {} has no field {}; map it in its `fields`", source.name,
                          in_quotes(name)));
    }
    if (type == FieldType::kText || (type == FieldType::kDecimal && source.expect == Expect::kMany))
      by.fail(
          fmt::format("{} is compared as text or as a sum, which has no order", in_quotes(name)));
    // Without a notation it may be a step's number too, which a time's reader would refuse.
    if (source.notation) source.fields[*field].type = type;
  }
}

void write_calendar(const SettingWriter& out, const Calendar& calendar) {
  out.set("timezone", string_text(calendar.timezone));
  std::string offsets;
  for (const auto& [from, seconds] : calendar.offsets)
    offsets += fmt::format("{}{}:{}", offsets.empty() ? "" : " ", from, seconds);
  out.set("offsets", string_text(offsets));
  if (const auto minute = calendar.cutoff)
    out.set("cutoff", fmt::format("\"{:02}:{:02}\"", *minute / 60, *minute % 60));
  std::string weekend;
  for (std::size_t day = 0; day < kDayNames.size(); ++day) {
    if ((calendar.weekend >> day & 1) != 0)
      weekend += fmt::format("{}{}", weekend.empty() ? "" : ", ", kDayNames.at(day));
  }
  out.set("weekend", "[" + weekend + "]");
  std::vector<std::string> holidays;
  for (const std::int64_t day : calendar.holidays)
    holidays.push_back(absl::FormatCivilTime(kFirstDay + day));
  out.set("holidays", holidays);
  if (calendar.last_day)
    out.set("through", std::to_string((kFirstDay + *calendar.last_day).year()));
}

// A list that breaks off much earlier in its last year than in the one before lacks the rest of it.
absl::civil_year_t last_whole_year(const Holidays& all) {
  constexpr absl::civil_diff_t kLeastDaysBetween = 366 - 31;
  const absl::civil_year_t year = all.last_listed.value_or(*all.days.rbegin()).year();
  const auto first = all.days.lower_bound(absl::CivilDay(year));
  const auto end = all.days.lower_bound(absl::CivilDay(year + 1));
  const bool is_cut = first != all.days.begin() && first != end &&
                      *std::prev(end) - *std::prev(first) < kLeastDaysBetween;
  return is_cut ? year - 1 : year;
}

}  // namespace

std::optional<std::uint32_t> parse_business_days(std::string_view text) {
  std::uint32_t days = 0;
  if (!text.ends_with("bd") || !absl::SimpleAtoi({text.data(), text.size() - 2}, &days) ||
      days > kMaxBusinessDays)
    return std::nullopt;
  return days;
}

Span read_span(const Setting& setting) {
  constexpr std::string_view kWhat =
      "a duration such as 500ms, 30s, 1h30m or 7d (up to 36500d), or business days such as 2bd (up "
      "to 1000bd)";
  const std::string text = setting.text(kWhat);
  if (const auto days = parse_business_days(text)) return Span::of_business_days(*days);
  const auto length = parse_duration(text);
  if (!length) setting.fail_expecting(kWhat);
  return *length;
}

std::string span_text(const Span& span) {
  return span.business_days ? fmt::format("{}bd", *span.business_days)
                            : format_duration(span.length);
}

Calendar read_calendar(const Setting& setting) {
  const Settings settings(setting,
                          {"timezone", "cutoff", "weekend", "holidays", "through", "offsets"});
  Calendar calendar;
  const Setting* const zone = settings.find("timezone");
  if (const Setting* offsets = settings.find("offsets")) {
    calendar.offsets = read_offsets(*offsets);
    if (zone != nullptr) calendar.timezone = zone->text("a time zone");
  } else if (zone != nullptr) {
    calendar.timezone = read_time_setting(*zone);
    calendar.offsets = offsets_of(load_zone(calendar.timezone));
  }
  if (const Setting* cutoff = settings.find("cutoff")) calendar.cutoff = read_cutoff(*cutoff);
  if (const Setting* weekend = settings.find("weekend")) {
    calendar.weekend = 0;
    for (const Setting& day : weekend->is_list() ? weekend->items("") : std::vector{*weekend})
      calendar.weekend |= static_cast<std::uint8_t>(1 << day.choice<int>(kDayNames));
    if (calendar.weekend == 0x7f) weekend->fail("that leaves no business day");
  }
  std::optional<absl::civil_year_t> last_year;
  if (const Setting* holidays = settings.find("holidays")) {
    const Holidays all = read_holidays(*holidays);
    for (const absl::CivilDay day : all.days) {
      if (!calendar.is_weekend(day - kFirstDay)) calendar.holidays.push_back(day - kFirstDay);
    }
    if (!all.days.empty())
      last_year =
          std::clamp(last_whole_year(all), kFirstDay.year(), absl::civil_year_t{kLastCalendarYear});
  }
  if (const Setting* through = settings.find("through"))
    last_year = through->whole_number(1970, kLastCalendarYear);
  if (last_year) calendar.last_day = absl::CivilDay(*last_year, 12, 31) - kFirstDay;
  return calendar;
}

void read_source_deadline(const Settings& settings, std::size_t source, Rule& rule) {
  for (const char* name : {"within", "after"}) {
    if (const Setting* setting = settings.find(name); setting != nullptr && !rule.passes.empty())
      setting->fail("with pair, a link has one deadline; set the reconciliation's `within`");
  }
  if (const Setting* within = settings.find("within"))
    rule.sources[source].within = read_span(*within);
  const Setting* const after = settings.find("after");
  if (after == nullptr) return;
  rule.sources[source].after = require_source(*after, after->text("a source's name"), rule);
  for (auto earlier = rule.sources[source].after; earlier; earlier = rule.sources[*earlier].after) {
    if (*earlier == source) after->fail("this source would wait for itself");
  }
}

void read_sequence(const Setting& setting, Rule& rule) {
  constexpr std::string_view kWhat = "two or more sources, as in [auth, risk, ledger]";
  if (!rule.passes.empty()) setting.fail("with pair, bound the order by `near`, as in [0s, 3d]");
  if (std::ranges::count(rule.comparisons, Sequence::kName, &Comparison::field) > 0)
    setting.fail("a compared field has the name of this difference; rename the field");
  std::optional<Settings> settings;
  if (setting.is_map()) settings.emplace(setting, std::array<std::string_view, 2>{"sources", "by"});
  const Setting& list = settings ? settings->require("sources", "list them in order") : setting;
  std::vector<std::size_t>& sources = rule.sequence.sources;
  for (const Setting& item : list.items(kWhat)) {
    const std::size_t source = require_source(item, item.text("a source's name"), rule);
    if (std::ranges::count(sources, source) > 0) item.fail("this source is listed twice");
    sources.push_back(source);
  }
  if (sources.size() < 2) list.fail_expecting(kWhat);
  if (const Setting* by = settings ? settings->find("by") : nullptr) read_sequence_field(*by, rule);
}

void write_timing(const SettingWriter& out, const Rule& rule) {
  const Calendar& calendar = rule.calendar;
  const Calendar usual;
  if (calendar.timezone != usual.timezone || calendar.cutoff || calendar.last_day ||
      calendar.weekend != usual.weekend || calendar.offsets != usual.offsets)
    write_calendar(out.in("calendar"), calendar);
  std::vector<std::string> names;
  for (const std::size_t source : rule.sequence.sources) names.push_back(rule.sources[source].name);
  out.in("sequence").set("sources", names);
  if (!rule.sequence.by.empty()) out.in("sequence").set("by", string_text(rule.sequence.by));
}

std::string calendar_problem(const Calendar& calendar, Nanos now) {
  if (!calendar.last_day ||
      later(now, kNoticeOfCalendarsEnd) < calendar.end_of_day(*calendar.last_day))
    return {};
  return fmt::format(
      "the calendar lacks holidays after {}; add the next year's in a new version, or raise "
      "`through`",
      (kFirstDay + *calendar.last_day).year());
}

Calendar calendar_in(const std::string& timezone) {
  return {.timezone = timezone, .offsets = offsets_of(load_zone(timezone))};
}

}  // namespace recon
