#pragma once

#include <absl/time/civil_time.h>

#include <set>
#include <string_view>

namespace recon {

inline constexpr int kLastCalendarYear = 2099;

// The days of the whole-day events of an iCalendar file, with their yearly repeats. Throws Error
// for whatever could make it miss one.
std::set<absl::CivilDay> holidays_in_icalendar(std::string_view text);

}  // namespace recon
