#include "engine/calendar.h"

#include <algorithm>
#include <bit>

namespace recon {
namespace {

constexpr std::int64_t kSecondsOfDay = kDay / kSecond;
constexpr std::int64_t kFirstMonday = -3;

std::vector<Calendar::Offset>::const_iterator offset_at(const Calendar& calendar,
                                                        std::int64_t second) {
  return std::ranges::upper_bound(calendar.offsets.begin() + 1, calendar.offsets.end(), second, {},
                                  &Calendar::Offset::from) -
         1;
}

}  // namespace

Span Span::of_business_days(std::uint32_t days) {
  Span span;
  span.business_days = days;
  return span;
}

// With a weekend at its start, and a few holidays.
Nanos Span::longest() const { return business_days ? (*business_days * 3 / 2 + 7) * kDay : length; }

bool Calendar::is_weekend(std::int64_t day) const {
  const std::int64_t since = day - kFirstMonday;
  return (weekend >> (since - 7 * floor_divided<std::int64_t>(since, 7)) & 1) != 0;
}

std::int64_t Calendar::number_of_day(std::int64_t day) const {
  const auto weeks = floor_divided<std::int64_t>(day - kFirstMonday, 7);
  const unsigned open = ~unsigned{weekend} & 0x7f;
  const unsigned earlier_in_week = (1U << (day - kFirstMonday - 7 * weeks)) - 1;
  return weeks * std::popcount(open) + std::popcount(open & earlier_in_week) -
         (std::ranges::lower_bound(holidays, day) - holidays.begin());
}

std::int64_t Calendar::number_at(std::int64_t second) const {
  const std::int64_t local = second + offset_at(*this, second)->seconds;
  const std::int64_t day = floor_divided(local, kSecondsOfDay);
  const bool is_cut_off = cutoff && (local - day * kSecondsOfDay) / 60 >= *cutoff;
  return number_of_day(is_cut_off ? day + 1 : day);
}

std::int64_t Calendar::day_at(Nanos time) const {
  const std::int64_t second = floor_divided(time, kSecond);
  return floor_divided(second + offset_at(*this, second)->seconds, kSecondsOfDay);
}

// The first instant of a later day, since a change of the clocks may skip midnight, or repeat it.
Nanos Calendar::end_of_day(std::int64_t day) const {
  const std::int64_t local = (day + 1) * kSecondsOfDay;
  auto offset = offset_at(*this, local - kSecondsOfDay);
  std::int64_t second = local - offset->seconds;
  while (++offset != offsets.end() && offset->from <= second)
    second = std::max(offset->from, local - offset->seconds);
  return second >= kNever / kSecond ? kNever : second * kSecond;
}

Nanos Calendar::end_of_business_days(std::uint32_t days, Nanos start) const {
  if (start == kNever) return kNever;
  const std::int64_t wanted = number_at(floor_divided(start, kSecond)) + days;
  // No step can pass it, since a day adds one at most.
  std::int64_t next_day = floor_divided(start, kDay) - 1;
  while (const std::int64_t lacking = wanted + 1 - number_of_day(next_day)) next_day += lacking;
  return end_of_day(next_day - 1);
}

}  // namespace recon
