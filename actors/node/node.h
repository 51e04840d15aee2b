#pragma once

#include <string>
#include <vector>

#include "actors/closer/closer.h"
#include "actors/messages.h"
#include "engine/engine.h"

namespace recon {

struct NodeSettings {
  std::string name;
  std::string http_address;  // shown by `recon status`
  std::vector<RulePtr> rules;
  bool create_streams = false;
  // How far the NATS servers' clocks may differ, and how long a commit may take while followers
  // answer. It delays verdicts only on replicated inputs.
  Nanos clock_allowance = 250 * kMillisecond;
  // How often a shard that has changed stores a snapshot.
  Nanos snapshot_interval = 30 * kSecond;
  // What the node aims to stay under, by moving keys to its disk.
  std::size_t memory_bytes = std::size_t{1} << 30;
  CoolingOptions cooling = {};    // but for its store
  MakeScratch make_scratch = {};  // for the keys that a closing reads again
};

// One node: it joins the cluster, takes its share of each reconciliation, and supervises the actors
// that do the work.
Task<> run_node(NodeSettings settings, Context& context, Inbox<NodeAddress>& inbox,
                Address<NodeStopped> host);

}  // namespace recon
