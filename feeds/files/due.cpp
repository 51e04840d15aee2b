#include "feeds/files/due.h"

#include "formats/notation/values.h"

namespace recon {
namespace {

Nanos due_before(const Due& due, const absl::TimeZone& zone, Nanos time) {
  for (absl::CivilDay day = absl::ToCivilDay(absl::FromUnixNanos(time), zone);; --day) {
    const Nanos own = absl::ToUnixNanos(absl::FromCivil(absl::CivilMinute(day) + due.minute, zone));
    if (own < time && (due.days >> static_cast<int>(absl::GetWeekday(day)) & 1) != 0) return own;
  }
}

}  // namespace

std::optional<Nanos> missed_time(const Due& due, Nanos last_file, Nanos checked, Nanos now) {
  if (due.every != 0) {
    const Nanos time = later(last_file, due.every);
    return time > checked && time <= now ? std::optional(time) : std::nullopt;
  }
  const absl::TimeZone zone = load_zone(due.timezone);
  const Nanos time = due_before(due, zone, now + 1);
  return time > checked && last_file <= due_before(due, zone, time) ? std::optional(time)
                                                                    : std::nullopt;
}

}  // namespace recon
