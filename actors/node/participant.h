#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/node/registration.h"
#include "actors/node/shard_host.h"
#include "actors/router/router.h"
#include "cluster/membership/membership.h"

namespace recon {

// The obstacle until a node has been given its share.
inline constexpr const char* kJoining = "joining the cluster";

// What decides, beyond one reconciliation, how much a node takes on.
struct Stance {
  std::uint64_t identity = 0;
  bool takes_work = false;
  bool must_shed = false;  // it gives its shards up even if nobody takes them
};

// Another node, as it was last heard.
struct Other {
  std::uint64_t identity = 0;
  const pb::Heartbeat* heartbeat = nullptr;
};
using Others = std::vector<Other>;

// One node's part in one partition: its claims, and the actors that follow from them.
class Participant {
 public:
  struct Peer {
    std::uint64_t identity = 0;
    const pb::Participation* part = nullptr;
  };

  // The registration has the rule, and this must not outlive that incarnation of it.
  Participant(Context& context, const NodeSettings& settings, const Registration& registration,
              const Rule& rule, std::uint32_t partition, Signal wake_node);

  [[nodiscard]] const std::string& name() const { return names_.name; }
  [[nodiscard]] std::uint32_t partition() const { return names_.partition; }
  [[nodiscard]] std::uint32_t generation() const { return names_.generation; }
  [[nodiscard]] bool is_eligible() const { return is_eligible_; }
  [[nodiscard]] std::vector<Peer> peers_among(const Others& others) const;

  // Each returns true if the peers should hear of a change.
  bool place_shards(const Stance& stance, bool is_eligible, const Others& others);
  bool claim_router(bool claims);
  // With `wait_for_peers`, a shard that it no longer claims goes on until a peer serves it.
  bool run_claims(const Others& others, bool wait_for_peers);

  [[nodiscard]] ShardHost& shards() { return shards_; }
  [[nodiscard]] bool claims_router() const { return claims_router_; }
  [[nodiscard]] bool runs_router() const { return router_.has_value(); }
  // Stops the router, and has the shards store what they hold.
  void finish() { is_finishing_ = true; }
  [[nodiscard]] bool has_finished() const { return !router_ && shards_.has_finished(); }

  void measure(Measurement& sum);
  void describe(pb::Participation& part, bool in_full);
  [[nodiscard]] std::string obstacle() const;  // to being ready
  [[nodiscard]] std::string fatal() const { return shards_.fatal(); }

 private:
  [[nodiscard]] std::set<std::uint32_t> choose_shards(const Stance& stance,
                                                      const Others& others) const;
  void run_router_if_claimed(const PeerParts& peers);
  void start_router();
  void pass_hints(const PeerParts& peers);
  [[nodiscard]] std::set<std::string> problems() const;
  // The text, preceded by the partition if there are several.
  [[nodiscard]] std::string located(const std::string& text) const;
  void log(std::string_view message, const LogFields& more = {}) const;

  Context& context_;
  const NodeSettings& settings_;
  const Registration& registration_;
  Names names_;
  std::uint32_t shard_count_;  // of the whole reconciliation
  std::uint32_t partition_count_;

  bool is_eligible_ = false;
  bool is_placed_ = false;
  bool is_finishing_ = false;
  bool inputs_are_held_ = false;
  std::set<std::uint32_t> claims_;
  ShardHost shards_;

  bool claims_router_ = false;
  std::optional<Supervised<RouterAddress, RouterStatus>> router_;
  Hints sent_hints_;
  RouterStatus router_status_;  // empty without a router
};

}  // namespace recon
