#include "cluster/streams/trail_reader.h"

#include <algorithm>
#include <map>

#include "cluster/streams/trail_index.h"
#include "engine/stored.h"
#include "proto/trail.pb.h"

namespace recon {

Task<Timeline> read_timeline(Broker& broker, Names names, std::uint32_t shard, std::string key,
                             std::vector<std::string> unstored) {
  const std::string stream = names.history_stream();
  const std::uint64_t key_hash = hash_bytes(key);
  std::map<std::pair<Nanos, std::uint64_t>, TrailEntry> entries;
  const auto take = [&](std::string_view bytes) {
    const auto block = parse_stored<pb::TrailBlock>(bytes, "a timeline's block");
    for (TrailEntry& entry : unpack_entries(block.entries(), block.first(), key_hash)) {
      entry.era = block.era();
      const std::pair place(entry.time, entry.position);
      entries.emplace(place, std::move(entry));
    }
  };
  const auto fetch = [&](std::uint64_t sequence) -> Task<> {
    const auto block = co_await broker.message_at(stream, names.trail(shard), sequence);
    if (block) take(block->body);
  };

  Timeline timeline;
  TrailIndex index(broker, names, shard);
  const TrailIndex::Found found = co_await index.find(key_hash);
  const std::vector<std::uint64_t>& blocks = found.blocks;
  timeline.has_holes = found.has_holes;
  // The latest are fetched from one end and the first from the other, until both are enough.
  auto front = blocks.begin();
  auto back = blocks.end();
  std::ranges::for_each(unstored, take);
  while (front != back && entries.size() <= Timeline::kLatestEntries) {
    co_await fetch(*--back);
  }
  for (const std::size_t latest = entries.size();
       front != back && entries.size() < latest + Timeline::kFirstEntries; ++front) {
    co_await fetch(*front);
  }
  std::size_t left = entries.size();
  for (auto& [position, entry] : entries) {
    if (left-- <= Timeline::kLatestEntries || timeline.entries.size() < Timeline::kFirstEntries) {
      timeline.entries.push_back(std::move(entry));
    }
  }
  timeline.truncated = front != back || timeline.entries.size() < entries.size();
  co_return timeline;
}

}  // namespace recon
