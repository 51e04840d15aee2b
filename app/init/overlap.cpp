#include "app/init/overlap.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/bytes.h"

namespace recon::init {

std::uint64_t hash_of(std::string_view text) { return hash_bytes(text, 1) | 1; }

std::uint64_t mix(std::uint64_t left, std::uint64_t right) {
  const auto bytes = std::bit_cast<std::array<char, 16>>(std::array{left, right});
  return hash_of({bytes.data(), bytes.size()});
}

Hashes distinct(Hashes hashes) {
  std::erase(hashes, 0);
  std::ranges::sort(hashes);
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
  return hashes;
}

std::size_t count_shared(const Hashes& left, const Hashes& right) {
  Hashes both;
  std::ranges::set_intersection(left, right, std::back_inserter(both));
  return both.size();
}

std::vector<std::vector<Overlap>> find_overlaps(const std::vector<Hashes>& left,
                                                const std::vector<Hashes>& right) {
  constexpr std::size_t kMaxSetsOfValue = 8;
  constexpr std::size_t kMaxOverlaps = 4;
  std::vector<std::uint32_t> order(right.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t i) { return right[i].size(); });
  absl::flat_hash_map<std::uint64_t, absl::InlinedVector<std::uint32_t, 2>> holders;
  for (const std::uint32_t set : order) {
    for (const std::uint64_t value : right[set]) {
      if (auto& sets = holders[value]; sets.size() < kMaxSetsOfValue) sets.push_back(set);
    }
  }
  std::vector<std::vector<Overlap>> all;
  std::vector<std::size_t> counts(right.size());
  for (const Hashes& set : left) {
    std::vector<Overlap>& found = all.emplace_back();
    for (const std::uint64_t value : set) {
      const auto sets = holders.find(value);
      if (sets == holders.end()) continue;
      for (const std::uint32_t other : sets->second) {
        if (counts[other]++ == 0) found.push_back({other});
      }
    }
    for (Overlap& each : found) each.shared = std::exchange(counts[each.right], 0);
    std::ranges::sort(found, [](const Overlap& a, const Overlap& b) {
      return std::pair(b.shared, a.right) < std::pair(a.shared, b.right);
    });
    found.resize(std::min(found.size(), kMaxOverlaps));
  }
  return all;
}

}  // namespace recon::init
