#pragma once

#include <array>
#include <string>

#include "engine/rule.h"
#include "formats/rules/setting.h"
#include "formats/rules/setting_group.h"

// The settings that say when events are due, and in what order.
namespace recon {

inline constexpr std::array<std::string_view, 7> kDayNames = {"mon", "tue", "wed", "thu",
                                                              "fri", "sat", "sun"};

// Of a text such as 2bd.
std::optional<std::uint32_t> parse_business_days(std::string_view text);
Span read_span(const Setting& setting);
std::string span_text(const Span& span);

Calendar read_calendar(const Setting& setting);
// Once the rule has its sources, comparisons and passes.
void read_source_deadline(const Settings& settings, std::size_t source, Rule& rule);
void read_sequence(const Setting& setting, Rule& rule);

// The calendar and the sequence.
void write_timing(const SettingWriter& out, const Rule& rule);

// Empty unless the holidays end within a month of `now`, or have ended.
std::string calendar_problem(const Calendar& calendar, Nanos now);

// Only for telling the day of a time.
Calendar calendar_in(const std::string& timezone);

}  // namespace recon
