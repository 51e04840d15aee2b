#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace recon {

// A length of time, or else a number of business days.
struct Span {
  Span(Nanos own = 0) : length(own) {}
  static Span of_business_days(std::uint32_t days);

  // About the most that it comes to, for what has to reach back far enough.
  [[nodiscard]] Nanos longest() const;
  bool operator==(const Span&) const = default;

  Nanos length;
  std::optional<std::uint32_t> business_days;
};

// Which days are business days, and when they end. It holds all that it needs of its zone, so that
// no machine's own tables play a part. Days count from 1 January 1970.
struct Calendar {
  struct Offset {
    std::int64_t from = 0;  // in seconds since 1970; the first also holds before
    std::int32_t seconds = 0;
    bool operator==(const Offset&) const = default;
  };

  std::string timezone = "UTC";
  std::vector<Offset> offsets = {{}};
  std::optional<int> cutoff;             // a minute of the day
  std::uint8_t weekend = 0b110'0000;     // a bit each, from Monday; never all
  std::vector<std::int64_t> holidays;    // sorted, and none on a weekend
  std::optional<std::int64_t> last_day;  // of the last year for which holidays were given

  [[nodiscard]] bool is_weekend(std::int64_t day) const;
  // Business days are numbered in a row. A closed day has the number of the next open one.
  [[nodiscard]] std::int64_t number_of_day(std::int64_t day) const;
  // Of the business day to which something at this second belongs.
  [[nodiscard]] std::int64_t number_at(std::int64_t second) const;
  [[nodiscard]] std::int64_t day_at(Nanos time) const;  // in its zone, whatever the cut-off
  [[nodiscard]] Nanos end_of_day(std::int64_t day) const;

  [[nodiscard]] Nanos end_of(const Span& span, Nanos start) const {
    return span.business_days ? end_of_business_days(*span.business_days, start)
                              : later(start, span.length);
  }

 private:
  [[nodiscard]] Nanos end_of_business_days(std::uint32_t days, Nanos start) const;
};

template <typename Number>
constexpr Number floor_divided(Number number, Number divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}

}  // namespace recon
