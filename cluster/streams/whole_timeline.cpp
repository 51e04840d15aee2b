#include "cluster/streams/whole_timeline.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "cluster/streams/generations.h"
#include "cluster/streams/snapshot_store.h"
#include "engine/partition.h"
#include "engine/stored.h"

namespace recon {
namespace {

// A replaced generation has no owner. What that had not stored is in its last snapshot.
Task<std::vector<std::string>> last_blocks(Broker& broker, Names names, std::uint32_t shard) {
  const SnapshotStore store(broker, std::move(names), shard);
  const StoredManifest newest = co_await store.newest();
  std::vector<std::string> blocks;
  try {
    const pb::Manifest whole = co_await store.unfold(newest.manifest);
    const std::string bytes = co_await store.fetch(whole);
    const auto snapshot = parse_stored<pb::ShardSnapshot>(bytes, "a stored snapshot");
    const auto unstored =
        parse_stored<pb::UnstoredTrail>(snapshot.trail(), "a snapshot's timelines");
    for (const pb::UnstoredBlock& each : unstored.blocks())
      blocks.push_back(each.block().SerializeAsString());
  } catch (const Damaged&) {
    blocks.clear();  // it is deleted a `history` after its end, as its timelines are
  }
  co_return blocks;
}

}  // namespace

Task<Timeline> read_whole_timeline(Broker& broker, RulePtr rule, std::string key,
                                   std::vector<std::string> unstored) {
  std::vector<Generation> generations = {{rule}};
  if (rule->generation > 1) {
    const std::vector<RuleVersion> versions = co_await all_rules(broker, names_of(*rule));
    generations = generations_in(versions);
  }
  Timeline whole;
  std::set<std::tuple<std::string, std::uint64_t, std::uint32_t>> earlier_events;
  for (const Generation& each : generations) {
    if (!each.has_chains() || each.rule->generation > rule->generation) continue;
    const Names names = names_of(*each.rule);
    const std::uint32_t shard = shard_of_key(*each.rule, key);
    std::vector<std::string> blocks = unstored;
    if (each.rule->generation < rule->generation)
      blocks = co_await last_blocks(broker, names, shard);
    Timeline own = co_await read_timeline(broker, names, shard, key, blocks);
    whole.truncated |= own.truncated;
    whole.has_holes |= own.has_holes;
    std::erase_if(own.entries, [&](const TrailEntry& entry) {
      const bool may_be_counted = entry.time == each.handed_over &&
                                  entry.status == Status::kMatched &&
                                  each.rule->matched == MatchedMode::kCount;
      return entry.time <= each.handed_over && !may_be_counted &&
             (entry.is_event()
                  ? earlier_events.contains({entry.stream, entry.sequence, entry.record})
                  : entry.number == 0 && !is_casework(entry.kind));
    });
    const bool must_merge = !whole.entries.empty();
    for (TrailEntry& entry : own.entries) {
      entry.shard = shard;
      if (entry.is_event()) earlier_events.emplace(entry.stream, entry.sequence, entry.record);
      whole.entries.push_back(std::move(entry));
    }
    if (must_merge) std::ranges::stable_sort(whole.entries, {}, &TrailEntry::time);
  }
  co_return whole;
}

}  // namespace recon
