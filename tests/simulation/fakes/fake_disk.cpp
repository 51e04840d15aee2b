#include "tests/simulation/fakes/fake_disk.h"

#include <utility>

namespace recon::sim {

void FakeDisk::append(const ShardName& shard, std::string entry) {
  enqueue({entry.size(), [this, shard, entry] { shards_[shard].journal.push_back(entry); }});
}

void FakeDisk::save_snapshot(const ShardName& shard, std::string snapshot) {
  enqueue({snapshot.size(), [this, shard, snapshot] { shards_[shard] = {snapshot, {}}; }});
}

void FakeDisk::drop(const ShardName& shard) {
  enqueue({0, [this, shard] { shards_.erase(shard); }});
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
}

void FakeDisk::wipe() {
  if (stored_bytes() > 0) world_.count(Fault::kWipedDisk);
  shards_.clear();
}

void FakeDisk::damage() {
  const std::size_t before = stored_bytes();
  for (auto& [name, shard] : shards_) {
    if (world_.random.percent(25)) shard.snapshot.reset();
    std::erase_if(shard.journal, [&](const std::string&) { return world_.random.percent(20); });
  }
  if (stored_bytes() < before) world_.count(Fault::kDamagedDisk);
}

std::size_t FakeDisk::stored_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [name, shard] : shards_) {
    if (shard.snapshot) bytes += shard.snapshot->size();
    for (const std::string& entry : shard.journal) bytes += entry.size();
  }
  return bytes;
}

}  // namespace recon::sim
