#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "app/ops/cluster_client.h"
#include "app/ops/seen.h"
#include "engine/activity.h"

// Links and parts keys in a person's name. Both throw BadRequest, with nothing changed, to say why
// that cannot be done, and Error if a shard does not answer.
namespace recon {

inline constexpr std::size_t kMaxKeysByHand = 1000;

struct LinkRequest {
  std::vector<std::string> keys;  // as they were typed
  std::string by;
  std::string reason;             // it has a default
  std::optional<Seen> seen = {};  // those of the keys that are in it must be as they were then

  // Without keys and seen, which a command and a route take in different forms.
  std::vector<Option> options();
};

struct LinkResult {
  Activity::Kind deed = Activity::Kind::kLinked;
  bool is_pending = false;  // stored, and not seen applied
  std::size_t size = 0;     // in keys, with those that were linked to the named ones
  // What the first of them are afterwards, each as append_key_json writes it.
  std::vector<std::string> states;

  [[nodiscard]] std::string json() const;
};

// Makes one link of the keys and of all that they are linked to.
LinkResult link_keys(ClusterClient& client, const RulePtr& rule, const LinkRequest& request);
// Undoes the link of a key, or dismisses the suggestion of several that have none. No pass links
// them again.
LinkResult unlink_keys(ClusterClient& client, const RulePtr& rule, const LinkRequest& request);

// Throws BadRequest if the rule has none.
void require_passes(const Rule& rule);

}  // namespace recon
