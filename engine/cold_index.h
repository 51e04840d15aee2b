#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace recon {

// Which segments may hold a key, in about six bytes a key. It keeps only some bits of each hash, so
// one lookup in a few hundred names a segment in vain.
class ColdIndex {
 public:
  static constexpr int kSegmentBits = 18;

  // Empties it, and sizes it for some times this many keys.
  void reset(std::uint64_t keys);
  [[nodiscard]] bool is_crowded(std::uint64_t keys) const;

  void add(std::uint32_t hash, std::uint32_t segment);
  void remove(std::uint32_t hash, std::uint32_t segment);

  // Calls `visit` with each segment until it returns true, after which it may change the index.
  template <typename Visit>
  void find(std::uint32_t hash, const Visit& visit) const {
    for (const std::uint32_t entry : buckets_[bucket_of(hash)]) {
      const std::uint32_t segment = entry ^ (hash << kSegmentBits);
      if (segment >> kSegmentBits == 0 && visit(segment)) return;
    }
  }

 private:
  [[nodiscard]] std::size_t bucket_of(std::uint32_t hash) const {
    return (hash >> (32 - kSegmentBits)) & (buckets_.size() - 1);
  }

  std::vector<std::vector<std::uint32_t>> buckets_;
};

}  // namespace recon
