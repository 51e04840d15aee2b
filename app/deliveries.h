#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cluster/nats/nats_client.h"
#include "cluster/probe.h"
#include "engine/rule.h"

namespace recon {

// Throws Error if a webhook or repair of the rule names a variable that is not set, or one that
// makes it unusable. The text names the variable and never its value.
void require_delivery_environment(const Rule& rule);

// What this node has done for one webhook or repair since it started.
struct DeliveryCounts {
  std::string reconciliation;
  std::string target;  // the action's or the notification's name
  std::string kind;    // "webhook" or "repair"
  std::uint64_t delivered = 0;
  std::uint64_t failed_attempts = 0;
  std::uint64_t parked = 0;
};

// Posts the webhooks and makes the repair requests of the rules that a node leads, at least once.
// It starts a thread when the first rule with an endpoint is led. Thread-safe. The probe must
// outlive it, and its destructor returns within a second.
class Deliveries {
 public:
  Deliveries(NatsClient nats, Probe& probe);
  ~Deliveries();
  Deliveries(const Deliveries&) = delete;
  Deliveries& operator=(const Deliveries&) = delete;

  // Call it regularly with NodeState::led. It is cheap when nothing has changed.
  void lead(const std::vector<RulePtr>& rules);

  [[nodiscard]] std::vector<DeliveryCounts> counts() const;

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace recon
