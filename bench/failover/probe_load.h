#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "bench/failover/stand.h"

namespace recon::bench {

// One probe key, by the times at which NATS stored its last event and its outcome.
struct Trip {
  std::uint32_t shard = 0;
  Nanos completed = 0;
  Nanos published = 0;

  [[nodiscard]] Nanos delay() const { return published - completed; }
};

// Sends a matching order and payment to every shard each period, from a thread of its own.
class ProbeLoad {
 public:
  static constexpr Nanos kPeriod = 50 * kMillisecond;

  explicit ProbeLoad(Stand& stand);
  ~ProbeLoad() { stopping_ = true; }
  ProbeLoad(const ProbeLoad&) = delete;
  ProbeLoad& operator=(const ProbeLoad&) = delete;

  // Stops, and waits for the outcomes. Throws unless each key has one match, and nothing else came.
  std::vector<Trip> finish();

 private:
  std::uint64_t run();

  Stand& stand_;
  std::uint64_t first_order_;
  std::atomic<bool> stopping_ = false;
  std::future<std::uint64_t> keys_sent_;
};

}  // namespace recon::bench
