#pragma once

#include <cstdint>
#include <optional>

#include "base/decimal.h"

namespace recon {

// An amount, or a time in seconds, in units of 10^-18. Unlike decimals, these are quick to sort and
// to add up.
using Quantity = __int128;
inline constexpr int kQuantityScale = 18;

// Empty from 10^14 on, and for more decimals than it has.
std::optional<Quantity> quantity_of(const Decimal& number);
// One in the last place of a number with so many decimals.
Quantity unit_of_scale(int scale);

constexpr Quantity magnitude(Quantity value) { return value < 0 ? -value : value; }

// A fixed amount and a share of some value, together. Either may be negative.
struct Margin {
  static constexpr std::int64_t kWhole = 1'000'000;

  Quantity fixed = 0;
  std::int64_t millionths = 0;

  [[nodiscard]] Quantity of(Quantity base) const {
    return millionths == 0 ? fixed : fixed + magnitude(base) / kWhole * millionths;
  }
  bool operator==(const Margin&) const = default;
};

}  // namespace recon
