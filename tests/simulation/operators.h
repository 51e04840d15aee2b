#pragma once

#include <cstdint>
#include <set>

#include "tests/simulation/workload.h"

namespace recon::pb {
class Command;
}

namespace recon::sim {

// People who read the outcome stream, resolve breaks and redrive rejected events in a mended form.
// They write their commands straight into JetStream, and often act on what is no longer so.
class Operators {
 public:
  Operators(Cluster& cluster, const RulePlan& plan, Producers& producers)
      : cluster_(cluster), plan_(plan), producers_(producers) {}

  // From now on.
  void plan_random(Nanos span);

 private:
  void act();
  void resolve(const std::string& outcome, pb::Command& command);
  void redrive(const std::string& rejection, std::uint32_t shard, pb::Command& command);

  Cluster& cluster_;
  const RulePlan& plan_;
  Producers& producers_;
  std::set<std::uint64_t> redriven_;  // by the rejection's sequence
};

}  // namespace recon::sim
