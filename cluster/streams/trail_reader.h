#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/streams/names.h"
#include "cluster/streams/trail_block.h"
#include "runtime/broker.h"

namespace recon {

struct Timeline {
  static constexpr std::size_t kFirstEntries = 100;
  static constexpr std::size_t kLatestEntries = 400;

  std::vector<TrailEntry> entries;  // oldest first
  bool truncated = false;           // some are left out after the first kFirstEntries
  bool has_holes = false;           // the shard's trail lacks blocks, which may have had more
};

// A key's entries in the history stream and in `unstored`, the blocks that its shard's owner gave
// before this was called. Throws BrokerError, or Damaged.
Task<Timeline> read_timeline(Broker& broker, Names names, std::uint32_t shard, std::string key,
                             std::vector<std::string> unstored);

}  // namespace recon
