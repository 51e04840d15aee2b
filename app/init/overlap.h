#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

// Finds columns that hold the same values, without comparing each with each.
namespace recon::init {

// Of values. None is 0, which stands for no value.
using Hashes = std::vector<std::uint64_t>;

std::uint64_t hash_of(std::string_view text);
std::uint64_t mix(std::uint64_t left, std::uint64_t right);

// Sorted, and without 0.
Hashes distinct(Hashes hashes);
std::size_t count_shared(const Hashes& left, const Hashes& right);  // of two that are distinct

struct Overlap {
  std::size_t right = 0;
  std::size_t shared = 0;
};

// For each set on the left, the few on the right that share most with it, the best first. A value
// that is in many sets counts only for the largest of them. All sets are distinct.
std::vector<std::vector<Overlap>> find_overlaps(const std::vector<Hashes>& left,
                                                const std::vector<Hashes>& right);

}  // namespace recon::init
