#include "engine/margin.h"

#include <array>

namespace recon {
namespace {

constexpr auto kQuantityUnits = [] {
  std::array<std::int64_t, kQuantityScale + 1> units{};
  units.back() = 1;
  for (int scale = kQuantityScale; scale > 0; --scale) units[scale - 1] = units[scale] * 10;
  return units;
}();
// A million of them can be added up.
constexpr Quantity kQuantityLimit = Quantity{kQuantityUnits[0]} * 100'000'000'000'000;

}  // namespace

Quantity unit_of_scale(int scale) { return scale > kQuantityScale ? 1 : kQuantityUnits[scale]; }

std::optional<Quantity> quantity_of(const Decimal& number) {
  const Decimal fitted = number.scale > kQuantityScale ? number.reduced() : number;
  Quantity quantity = 0;
  if (fitted.scale > kQuantityScale ||
      __builtin_mul_overflow(fitted.units, unit_of_scale(fitted.scale), &quantity) ||
      quantity >= kQuantityLimit || quantity <= -kQuantityLimit) {
    return std::nullopt;
  }
  return quantity;
}

}  // namespace recon
