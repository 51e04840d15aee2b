#pragma once

#include <cstdint>

#include "bench/shared/figures.h"

namespace recon::bench {

struct Settings {
  std::uint32_t keys = 0;
  std::uint32_t expiring = 0;  // of those, in a node
  std::uint32_t sampled = 0;   // of those, get their partners
  std::uint32_t fresh = 0;     // keys in each backlog
  std::uint64_t memory_bytes = 0;
  Nanos within = 0;
};

// Each prints what it did and saw, and returns whether that meets its target. A wrong count or
// outcome throws Error.

// The first in its process, whose own memory it measures.
bool measure_key_size(const Settings& settings);
// Both before the process has a second thread.
bool measure_expiry(const Settings& settings);
bool measure_settled(const Settings& settings);
bool measure_node(const Settings& settings);

}  // namespace recon::bench
