#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/membership.h"
#include "cluster/registration.h"
#include "cluster/router.h"
#include "cluster/shard_host.h"

namespace recon {

// What decides, beyond one reconciliation, how much a node takes on.
struct Stance {
  std::uint64_t identity = 0;
  bool takes_work = false;
  bool must_shed = false;  // it gives its shards up even if nobody takes them
};

// One node's part in one reconciliation: its claims, and the actors that follow from them.
class Participant {
 public:
  struct Peer {
    std::uint64_t identity = 0;
    const pb::Participation* part = nullptr;
  };

  Participant(Context& context, const NodeSettings& settings, RulePtr rule, Signal wake_node);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_registered() const { return registration_.rule() != nullptr; }

  // Each returns true if the peers should hear of a change.
  bool place_shards(const Stance& stance, const std::vector<Peer>& peers);
  bool claim_router(bool claims);
  bool run_claims(const Stance& stance, const std::vector<Peer>& peers);

  [[nodiscard]] bool claims_router() const { return claims_router_; }
  // Stops the router, and has the shards store what they hold.
  void finish();
  [[nodiscard]] bool has_finished() const;

  void measure();
  [[nodiscard]] pb::Participation describe() const;
  [[nodiscard]] std::string obstacle() const;  // to being ready
  [[nodiscard]] std::vector<std::string> problems() const;
  [[nodiscard]] std::string fatal() const;

 private:
  void follow_registration();
  void run_router_if_claimed(const PeerParts& peers);
  void pass_hints(const PeerParts& peers);

  Context& context_;
  const NodeSettings& settings_;
  std::string name_;
  Signal wake_node_;
  Registration registration_;
  int generation_ = 0;

  bool is_eligible_ = false;
  bool is_placed_ = false;
  bool is_finishing_ = false;
  bool inputs_are_held_ = false;
  std::set<std::uint32_t> claims_;
  std::optional<ShardHost> shards_;

  bool claims_router_ = false;
  std::shared_ptr<RouterLink> router_link_;
  std::optional<Supervised> router_;
  RouterStatus router_status_;
};

}  // namespace recon
