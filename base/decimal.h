#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace recon {

// An exact number of up to 38 digits, at most 38 of them after the point, that keeps its written
// scale: units / 10^scale.
struct Decimal {
  static constexpr int kMaxDigits = 38;

  __int128 units = 0;
  int scale = 0;

  // Takes a sign, an exponent and surrounding spaces. Nothing is ever rounded: a number that does
  // not fit is unreadable.
  static std::optional<Decimal> parse(std::string_view text);

  [[nodiscard]] std::string text() const;

  // The same value without trailing zeros after the point.
  [[nodiscard]] Decimal reduced() const;
};

// By value: negative, zero or positive.
int compare(const Decimal& left, const Decimal& right);

constexpr Decimal negated(Decimal number, bool is_wanted = true) {
  return {is_wanted ? -number.units : number.units, number.scale};
}
constexpr Decimal magnitude_of(Decimal number) { return negated(number, number.units < 0); }

// Empty when the result does not fit.
std::optional<Decimal> add(const Decimal& left, const Decimal& right);
std::optional<Decimal> multiply(const Decimal& left, const Decimal& right);

struct Tolerance {
  Decimal amount;           // seconds, for a time
  bool is_percent = false;  // of the largest absolute value
};

bool within_tolerance(const Decimal& smallest, const Decimal& largest, const Tolerance& tolerance);

// A sum whose terms can be taken out again. Its value and scale depend only on the terms it holds.
struct DecimalSum {
  struct Subtotal {
    std::int64_t terms = 0;
    __int128 units = 0;
    std::int64_t wraps = 0;  // how often `units` went round, so that no order of terms overflows
  };
  std::map<int, Subtotal> by_scale;

  // `sign` is 1 to add the term and -1 to take it out.
  void change(const Decimal& term, int sign);

  // Empty when the sum does not fit.
  [[nodiscard]] std::optional<Decimal> total() const;
  [[nodiscard]] std::int64_t terms() const;
};

}  // namespace recon
