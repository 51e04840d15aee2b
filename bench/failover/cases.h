#pragma once

#include "bench/failover/stand.h"

// Each makes a cluster of its own, prints its figures, and throws if a count or a premise is wrong.
namespace recon::bench {

// kill -9 of a node whose shards no other node has on its disk.
void measure_takeover(const Settings& settings, bool of_router);
// SIGTERM and a new start for each node in turn.
void measure_rolling_restart(const Settings& settings);
// Every key falls due at once, and a node gets SIGTERM while they are being published.
void measure_burst(const Settings& settings);

}  // namespace recon::bench
