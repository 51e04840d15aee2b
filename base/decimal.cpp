#include "base/decimal.h"

#include <gmpxx.h>

#include <algorithm>
#include <array>

#include "base/plain_number.h"
#include "base/text.h"

namespace recon {
namespace {

using Units = __int128;

constexpr auto kPowersOfTen = [] {
  std::array<Units, Decimal::kMaxDigits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();
constexpr Units kLimit = kPowersOfTen.back();

bool fits(Units units) { return units < kLimit && units > -kLimit; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

std::optional<int> parse_exponent(std::string_view text) {
  const bool negative = take_sign(text);
  if (text.empty()) return std::nullopt;
  int exponent = 0;
  for (const char c : text) {
    if (!is_digit(c)) return std::nullopt;
    exponent = std::min(exponent * 10 + (c - '0'), 100'000'000);
  }
  return negative ? -exponent : exponent;
}

// Arithmetic on 38 digits can pass through more, so all but the ordinary cases go through GMP.
mpz_class widen(Units units) {
  const mpz_class high(static_cast<std::int64_t>(units >> 64));
  return (high << 64) + static_cast<std::uint64_t>(units);
}

mpz_class shifted(const mpz_class& value, int digits) {
  mpz_class power;
  mpz_ui_pow_ui(power.get_mpz_t(), 10, static_cast<unsigned>(digits));
  return value * power;
}

mpz_class at_scale(const Decimal& value, int scale) {
  return shifted(widen(value.units), scale - value.scale);
}

std::optional<Decimal> narrow(const mpz_class& units, int scale) {
  const mpz_class size = abs(units);
  if (scale > Decimal::kMaxDigits || size >= widen(kLimit)) return std::nullopt;
  const mpz_class high = size >> 64;
  const Units magnitude = (Units{high.get_ui()} << 64) | size.get_ui();
  return Decimal{units < 0 ? -magnitude : magnitude, scale};
}

// Empty if it does not fit, which says nothing about the result of the whole operation.
std::optional<Units> quick_rescale(const Decimal& value, int scale) {
  if (scale == value.scale) return value.units;
  const Units power = kPowersOfTen[static_cast<std::size_t>(scale - value.scale)];
  if (value.units >= kLimit / power || value.units <= -kLimit / power) return std::nullopt;
  return value.units * power;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text) {
  if (const auto plain = PlainNumber::read(text); plain.is_plain()) {
    return Decimal{plain.units, plain.scale};
  }
  text = trim(text);
  const bool negative = take_sign(text);
  Units units = 0;
  std::int64_t scale = 0;
  bool has_digit = false;
  bool has_point = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (is_digit(c)) {
      if (units >= kLimit / 10) return std::nullopt;
      units = units * 10 + (c - '0');
      scale += has_point ? 1 : 0;
      has_digit = true;
    } else if (c == '.' && !has_point) {
      has_point = true;
    } else {
      const auto exponent =
          c == 'e' || c == 'E' ? parse_exponent(text.substr(i + 1)) : std::nullopt;
      if (!exponent) return std::nullopt;
      scale -= *exponent;
      break;
    }
  }
  if (!has_digit || scale > kMaxDigits) return std::nullopt;
  for (; scale < 0 && units != 0; ++scale) {
    if (units >= kLimit / 10) return std::nullopt;
    units *= 10;
  }
  return Decimal{negative ? -units : units, static_cast<int>(std::max<std::int64_t>(scale, 0))};
}

std::string Decimal::text() const {
  std::array<char, kMaxDigits + 4> buffer{};
  char* const end = buffer.data() + buffer.size();
  char* start = end;
  Units rest = units < 0 ? -units : units;
  for (int digits = 0; rest != 0 || digits <= scale; ++digits) {
    if (digits == scale && digits > 0) *--start = '.';
    const Units next = rest >> 64 == 0 ? Units{static_cast<std::uint64_t>(rest) / 10} : rest / 10;
    *--start = static_cast<char>('0' + (rest - next * 10));
    rest = next;
  }
  if (units < 0) *--start = '-';
  return {start, end};
}

Decimal Decimal::reduced() const {
  Decimal result = *this;
  const auto strip = [&result](auto rest) {
    for (; result.scale > 0 && rest % 10 == 0; --result.scale) rest /= 10;
    result.units = rest;
  };
  const auto small = static_cast<std::int64_t>(units);
  if (small == units) {
    strip(small);
  } else {
    strip(units);
  }
  return result;
}

int compare(const Decimal& left, const Decimal& right) {
  const auto order = [](Units a, Units b) {
    return static_cast<int>(a > b) - static_cast<int>(a < b);
  };
  if (left.scale == right.scale) return order(left.units, right.units);
  const int scale = std::max(left.scale, right.scale);
  const auto a = quick_rescale(left, scale);
  const auto b = quick_rescale(right, scale);
  if (a && b) return order(*a, *b);
  return cmp(at_scale(left, scale), at_scale(right, scale));
}

std::optional<Decimal> add(const Decimal& left, const Decimal& right) {
  const int scale = std::max(left.scale, right.scale);
  const auto a = quick_rescale(left, scale);
  const auto b = quick_rescale(right, scale);
  Units sum = 0;
  if (a && b && !__builtin_add_overflow(*a, *b, &sum) && fits(sum)) return Decimal{sum, scale};
  return narrow(at_scale(left, scale) + at_scale(right, scale), scale);
}

std::optional<Decimal> multiply(const Decimal& left, const Decimal& right) {
  Decimal product{0, left.scale + right.scale};
  if (__builtin_mul_overflow(left.units, right.units, &product.units) || !fits(product.units) ||
      product.scale > Decimal::kMaxDigits) {
    return std::nullopt;
  }
  return product;
}

bool within_tolerance(const Decimal& smallest, const Decimal& largest, const Tolerance& tolerance) {
  if (compare(smallest, largest) == 0) return true;
  if (tolerance.amount.units == 0) return false;
  const int scale = std::max(smallest.scale, largest.scale);
  const mpz_class low = at_scale(smallest, scale);
  const mpz_class high = at_scale(largest, scale);
  const mpz_class spread = shifted(high - low, tolerance.amount.scale);
  const mpz_class amount = widen(tolerance.amount.units);
  if (!tolerance.is_percent) return spread <= shifted(amount, scale);
  return spread * 100 <= amount * std::max<mpz_class>(abs(low), abs(high));
}

void DecimalSum::change(const Decimal& term, int sign) {
  Subtotal& subtotal = by_scale[term.scale];
  const Units step = term.units * sign;
  if (__builtin_add_overflow(subtotal.units, step, &subtotal.units)) {
    subtotal.wraps += step > 0 ? 1 : -1;
  }
  subtotal.terms += sign;
  if (subtotal.terms == 0) by_scale.erase(term.scale);
}

std::optional<Decimal> DecimalSum::total() const {
  if (by_scale.empty()) return Decimal{};
  const auto& [scale, finest] = *by_scale.rbegin();
  if (by_scale.size() == 1 && finest.wraps == 0 && fits(finest.units)) {
    return Decimal{finest.units, scale};
  }
  mpz_class units;
  for (const auto& [own_scale, subtotal] : by_scale) {
    const mpz_class exact = widen(subtotal.units) + (mpz_class(subtotal.wraps) << 128);
    units += shifted(exact, scale - own_scale);
  }
  return narrow(units, scale);
}

std::int64_t DecimalSum::terms() const {
  std::int64_t count = 0;
  for (const auto& [scale, subtotal] : by_scale) count += subtotal.terms;
  return count;
}

}  // namespace recon
