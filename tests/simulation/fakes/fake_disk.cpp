#include "tests/simulation/fakes/fake_disk.h"

#include <set>
#include <utility>

namespace recon::sim {

void FakeDisk::append(const ShardName& shard, std::string entry) {
  enqueue({entry.size(), [this, shard, entry] { shards_[shard].journal.push_back(entry); }});
}

void FakeDisk::save_snapshot(const ShardName& shard, std::string snapshot,
                             std::vector<std::uint64_t> segments) {
  const std::set<std::uint64_t> needed(segments.begin(), segments.end());
  enqueue({snapshot.size(), [this, shard, snapshot, needed] {
             Segments& held = segments_[shard];
             std::erase_if(held,
                           [&](const auto& segment) { return !needed.contains(segment.first); });
             shards_[shard] = {};
             if (held.size() == needed.size()) shards_[shard].snapshot = snapshot;
           }});
}

void FakeDisk::drop(const ShardName& shard) {
  enqueue({0, [this, shard] {
             shards_.erase(shard);
             segments_.erase(shard);
           }});
}

void FakeDisk::put_segment(const ShardName& shard, std::uint64_t id, std::string bytes) {
  world_.count(Fault::kKeysWentCold);
  pending_segments_[shard][id] = bytes;
  enqueue({bytes.size(), [this, shard, id, bytes] { segments_[shard][id] = bytes; }});
}

bool FakeDisk::get_segment(const ShardName& shard, std::uint64_t id, std::string& bytes) {
  for (const Segments* held : {&pending_segments_[shard], &segments_[shard]}) {
    if (const auto found = held->find(id); found != held->end()) {
      world_.count(Fault::kSegmentRead);
      bytes = found->second;
      return true;
    }
  }
  return false;
}

void FakeDisk::load(const ShardName& shard, std::function<void(StoredShard)> done) {
  enqueue({0, [this, shard, done = std::move(done)] { done(shards_[shard]); }});
}

std::size_t FakeDisk::queued_bytes() const {
  std::size_t bytes = 0;
  for (const Operation& operation : queue_) bytes += operation.written;
  return bytes;
}

std::optional<std::string> FakeDisk::problem() const {
  if (!full) return std::nullopt;
  return "no space left on the disk";
}

void FakeDisk::enqueue(Operation operation) {
  if (queue_.empty()) world_.after(world_.random.between(0, slowest_commit), [this] { commit(); });
  queue_.push_back(std::move(operation));
}

void FakeDisk::commit() {
  pending_segments_.clear();
  for (const Operation& operation : std::exchange(queue_, {})) {
    if (full && operation.written > 0) {
      world_.count(Fault::kFullDisk);
    } else {
      operation.apply();
    }
  }
}

void FakeDisk::crash() {
  if (queued_bytes() > 0) world_.count(Fault::kUnflushedWriteLost);
  queue_.clear();
  pending_segments_.clear();
}

void FakeDisk::wipe() {
  if (stored_bytes() > 0) world_.count(Fault::kWipedDisk);
  shards_.clear();
  segments_.clear();
}

void FakeDisk::damage() {
  const std::size_t before = stored_bytes();
  for (auto& [name, shard] : shards_) {
    if (world_.random.percent(25)) shard.snapshot.reset();
    std::erase_if(shard.journal, [&](const std::string&) { return world_.random.percent(20); });
  }
  for (auto& [name, segments] : segments_) {
    std::erase_if(segments, [&](const auto&) { return world_.random.percent(10); });
  }
  if (stored_bytes() < before) world_.count(Fault::kDamagedDisk);
}

std::size_t FakeDisk::stored_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [name, shard] : shards_) {
    if (shard.snapshot) bytes += shard.snapshot->size();
    for (const std::string& entry : shard.journal) bytes += entry.size();
  }
  for (const auto& [name, segments] : segments_) {
    for (const auto& [id, segment] : segments) bytes += segment.size();
  }
  return bytes;
}

}  // namespace recon::sim
