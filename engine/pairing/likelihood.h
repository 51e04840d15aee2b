#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/rule.h"

// How likely each candidate pair is, learnt from the pairs themselves. It uses only the four basic
// operations, in a fixed order, so that every machine gets the same bits.
namespace recon::pairing {

inline constexpr std::size_t kLevels = 11;
// The likeness of the texts, and then each distance of `near`. The last level is the closest.
using Levels = std::array<std::uint8_t, 1 + kMaxNearFields>;

using Shares = std::array<double, kLevels>;

struct Evidence {
  struct Pair {
    std::array<std::uint32_t, 2> groups{};  // of twins, by side
    Levels levels{};
  };

  std::array<std::vector<std::uint32_t>, 2> sizes;  // of each side's groups
  std::vector<Pair> candidates;
  // By measure: about how many of all other pairs within the windows have each level.
  std::vector<Shares> others;
};

// For each candidate, how many true pairs are expected between its two groups.
std::vector<double> expected_pairs(const Evidence& evidence);

}  // namespace recon::pairing
