#include "engine/cold_index.h"

#include <algorithm>

namespace recon {
namespace {

constexpr std::size_t kFewestBuckets = 256;
constexpr std::size_t kMostBuckets = std::size_t{1} << 17;
constexpr std::size_t kKeysInBucket = 64;
// Growing means reading every segment, so it is done seldom.
constexpr std::size_t kGrowth = 8;

}  // namespace

void ColdIndex::reset(std::uint64_t keys) {
  std::size_t count = kFewestBuckets;
  while (count < kMostBuckets && keys > count * kKeysInBucket) count *= kGrowth;
  buckets_ = std::vector<std::vector<std::uint32_t>>(keys == 0 ? 0 : count);
}

bool ColdIndex::is_crowded(std::uint64_t keys) const {
  return buckets_.size() < kMostBuckets && keys > buckets_.size() * kKeysInBucket;
}

void ColdIndex::add(std::uint32_t hash, std::uint32_t segment) {
  auto& bucket = buckets_[bucket_of(hash)];
  // Doubling would waste a third of the memory that this is here to save.
  if (bucket.size() == bucket.capacity()) bucket.reserve(bucket.size() + bucket.size() / 8 + 6);
  bucket.push_back(hash << kSegmentBits | segment);
}

void ColdIndex::remove(std::uint32_t hash, std::uint32_t segment) {
  auto& bucket = buckets_[bucket_of(hash)];
  *std::find(bucket.begin(), bucket.end(), hash << kSegmentBits | segment) = bucket.back();
  bucket.pop_back();
}

}  // namespace recon
