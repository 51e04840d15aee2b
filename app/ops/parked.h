#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "app/ops/cluster_client.h"
#include "cluster/streams/parked_store.h"

// The webhooks and repairs that finally failed. An unknown id or target is a BadRequest.
namespace recon {

struct ParkedRequest {
  std::vector<std::string> ids;  // none for all
  std::string target;
  std::string by;           // who acts on them
  std::uint64_t after = 0;  // a sequence
  std::function<bool()> is_given_up = [] { return false; };

  Option target_option();
  std::vector<Option> options();
};

// Oldest first, until `visit` gives false. What is parked meanwhile is left out, so that a retry
// which fails at once is not met again.
using ParkedVisit = std::function<bool(const ParkedItem&)>;
void for_each_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request,
                     const ParkedVisit& visit);
nlohmann::ordered_json parked_json(const ParkedItem& parked);

struct Retried {
  std::uint64_t retried = 0;
  std::uint64_t without_target = 0;  // the rule no longer has it, so they stay

  [[nodiscard]] std::string json() const;
};
Retried retry_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request);

struct Discarded {
  std::uint64_t count = 0;

  [[nodiscard]] std::string json() const;
};
Discarded discard_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request);

// Gives up what has yet to be sent to the request's target. What is parked stays.
struct Dropped {
  std::string target;

  [[nodiscard]] std::string json() const;
};
Dropped drop_target_backlog(ClusterClient& client, const RulePtr& rule,
                            const ParkedRequest& request);

}  // namespace recon
