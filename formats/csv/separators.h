#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace recon {

// Calls `visit` with the place of each separator in a row, whatever the quotes say. Returns whether
// the row is plain: ASCII without a quote.
template <typename Visit>
[[gnu::always_inline]] inline bool visit_separators(std::string_view row, char separator,
                                                    const Visit& visit) {
  using Lanes [[gnu::vector_size(16)]] = signed char;
  constexpr std::size_t kWidth = sizeof(Lanes);
  const auto bits_of = [](Lanes lanes) {
#ifdef __SSE2__
    using Bytes [[gnu::vector_size(16)]] = char;
    return static_cast<std::uint64_t>(__builtin_ia32_pmovmskb128(std::bit_cast<Bytes>(lanes)));
#else
    constexpr std::uint64_t kHighBits = 0x8080'8080'8080'8080;
    constexpr std::uint64_t kGathers = 0x0002'0408'1020'4081;
    const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(lanes);
    return (low & kHighBits) * kGathers >> 56 | (high & kHighBits) * kGathers >> 56 << 8;
#endif
  };
  std::array<char, kWidth> padded{};
  const char* bytes = row.data();
  if (row.size() < kWidth) {
    row.copy(padded.data(), kWidth);
    bytes = padded.data();
  }
  const std::size_t last = std::max(row.size(), kWidth) - kWidth;
  Lanes odd{};
  for (std::size_t base = 0; base < row.size(); base += 64) {
    std::uint64_t found = 0;
    for (std::size_t at = base; at < std::min(base + 64, row.size()); at += kWidth) {
      const std::size_t from = std::min(at, last);  // the last piece overlaps the one before
      Lanes lanes;
      std::memcpy(&lanes, bytes + from, kWidth);
      odd |= lanes | (lanes == '"');
      found |= bits_of(lanes == static_cast<signed char>(separator)) >> (at - from) << (at - base);
    }
    for (; found != 0; found &= found - 1)
      visit(base + static_cast<std::size_t>(std::countr_zero(found)));
  }
  return bits_of(odd) == 0;
}

}  // namespace recon
