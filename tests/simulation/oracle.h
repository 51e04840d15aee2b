#pragma once

#include <string>
#include <vector>

#include "engine/outcome.h"
#include "tests/simulation/cluster.h"
#include "tests/simulation/workload.h"

namespace recon::sim {

struct ExpectedMessage {
  std::string topic;
  std::string body;
  Nanos decided = 0;
  bool batched = false;
  std::optional<Outcome> outcome;
};

struct Expectation {
  std::vector<std::vector<ExpectedMessage>> shards;  // the first of each has the number 1
  Totals totals;
  std::vector<std::uint32_t> versions;  // of the rule, as they took effect
  std::uint64_t redriven_events = 0;    // that were not rejected again
};

// What a faultless machine would publish in the end for all that the inputs ever stored: it merges
// them by stored time and runs them through fresh engines. All it takes from the cluster's log is
// where each version of the rule and each command took effect, which nothing else decides. Where
// events went ahead of the clock, it takes their order too, and throws if a key is the worse for
// it.
Expectation consult_oracle(Cluster& cluster, const RulePlan& plan);
// The same had the plan's rule been the only one, and no operator acted.
Expectation consult_oracle_from_the_start(Cluster& cluster, const RulePlan& plan);

}  // namespace recon::sim
