#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "app/match_job.h"
#include "engine/time.h"

namespace recon {

struct RejectedLine {
  std::uint64_t line = 0;
  std::string reason;
};

// Consecutive records of one file, decoded.
struct Batch {
  std::string events;               // packed; grouped by shard, and within one in the file's order
  std::vector<std::size_t> bounds;  // where each shard's events begin, and then their end
  Nanos latest = kDawn;
  std::uint64_t filtered = 0;
  std::uint64_t rejected = 0;
  std::vector<RejectedLine> rejections;  // the first of those rejected

  [[nodiscard]] std::string_view events_of(std::uint32_t shard) const {
    return std::string_view(events).substr(bounds[shard], bounds[shard + 1] - bounds[shard]);
  }
};

using LoadedFile = std::deque<Batch>;

inline constexpr std::size_t kAllRejections = std::numeric_limits<std::size_t>::max();

// Decodes each of the job's files, the same on any number of threads. Each batch keeps at most
// `rejections` reasons.
std::vector<LoadedFile> load_files(const MatchJob& job, std::size_t threads,
                                   std::size_t rejections);

}  // namespace recon
