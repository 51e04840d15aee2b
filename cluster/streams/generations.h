#pragma once

#include <cstdint>
#include <vector>

#include "cluster/streams/chain.h"
#include "cluster/streams/rule_store.h"

// A reconciliation's generations, as its stored versions tell them.
namespace recon {

struct Generation {
  enum class State : std::uint8_t { kRunning, kBuilding, kSealing, kReplaced, kCancelled };

  RulePtr rule;  // its last
  State state = State::kRunning;
  Nanos from = kDawn;         // as in Rebuild
  bool carries_all = false;   // likewise
  Nanos handed_over = kDawn;  // the clock at which it took over
  Nanos ended = kNever;       // when that of the next one was stored

  // Whether it has published, or may have.
  [[nodiscard]] bool has_chains() const {
    return state != State::kBuilding && state != State::kCancelled;
  }
};

// Oldest first.
std::vector<Generation> generations_in(const std::vector<RuleVersion>& versions);

// Where the generations before this one have left a shard's chain. Their manifests are kept for it.
Task<ChainHead> inherited_head(Broker& broker, Names names, std::uint32_t shard);

}  // namespace recon
