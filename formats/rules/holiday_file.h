#pragma once

#include <absl/time/civil_time.h>

#include <optional>
#include <set>
#include <string_view>

namespace recon {

inline constexpr int kLastCalendarYear = 2099;

struct Holidays {
  std::set<absl::CivilDay> days;
  // The last that begins as it is written. Repeats go on for ever, while Easter must be listed.
  std::optional<absl::CivilDay> last_listed;
};

// Adds the whole-day events of an iCalendar file, with their yearly repeats. Throws Error for
// whatever could make it miss one.
void add_icalendar(std::string_view text, Holidays& all);

}  // namespace recon
