#include "cluster/streams/generations.h"

#include <map>

#include "cluster/streams/snapshot_store.h"

namespace recon {

std::vector<Generation> generations_in(const std::vector<RuleVersion>& versions) {
  using State = Generation::State;
  std::map<std::uint32_t, Generation> by_number;
  for (const RuleVersion& version : versions) {
    for (auto& [number, each] : by_number) {
      if (each.ended != kNever || version.rule_of(number)) continue;
      each.state = each.state == State::kRunning ? State::kReplaced : State::kCancelled;
      each.ended = version.time;
    }
    Generation& running = by_number[version.rule->generation];
    running.rule = version.rule;
    if (std::exchange(running.state, State::kRunning) != State::kRunning)
      running.handed_over = version.handed_over;
    if (const std::optional<Rebuild>& rebuild = version.rebuild) {
      by_number[rebuild->rule->generation] = {
          rebuild->rule, rebuild->is_sealing ? State::kSealing : State::kBuilding, rebuild->from,
          rebuild->carries_all};
    }
  }
  std::vector<Generation> all;
  all.reserve(by_number.size());
  for (auto& [number, each] : by_number) all.push_back(std::move(each));
  return all;
}

Task<ChainHead> inherited_head(Broker& broker, Names names, std::uint32_t shard) {
  while (--names.generation > 0) {
    const SnapshotStore store(broker, names, shard);
    const StoredManifest newest = co_await store.newest();
    if (newest.manifest.published() > 0)
      co_return stored_head(newest.manifest.published(), newest.manifest.chain());
  }
  co_return ChainHead();
}

}  // namespace recon
