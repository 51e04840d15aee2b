#include "feeds/files/due.h"

#include <gtest/gtest.h>

namespace recon {
namespace {

Nanos at(const char* time) { return parse_time(time).value(); }

TEST(Due, IsMissedOnceOnTheListedDaysOfItsZone) {
  const Due due{.minute = 6 * 60, .timezone = "Europe/Berlin", .days = 0x1f};
  const Nanos friday = at("2026-03-27T04:00:00Z");
  // Summer time begins on that Sunday.
  const Nanos monday = at("2026-03-30T04:00:00Z");
  EXPECT_EQ(missed_time(due, friday, friday, monday - 1), std::nullopt);
  EXPECT_EQ(missed_time(due, friday, friday, monday), monday);
  EXPECT_EQ(missed_time(due, friday, monday, monday + kHour), std::nullopt);
  EXPECT_EQ(missed_time(due, at("2026-03-28T12:00:00Z"), friday, monday), std::nullopt);
}

TEST(Due, CountsADurationFromTheLastFile) {
  const Due due{.every = kHour};
  EXPECT_EQ(missed_time(due, kHour, kHour, 2 * kHour - 1), std::nullopt);
  EXPECT_EQ(missed_time(due, kHour, kHour, 5 * kHour), 2 * kHour);
  EXPECT_EQ(missed_time(due, kHour, 5 * kHour, 9 * kHour), std::nullopt);
}

}  // namespace
}  // namespace recon
