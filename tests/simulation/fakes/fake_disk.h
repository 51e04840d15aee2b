#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "persistence/disk.h"
#include "tests/simulation/fakes/world.h"

namespace recon::sim {

// A disk that commits in groups, a little later. It outlasts the processes that use it, and must
// last as long as the world runs.
class FakeDisk final : public Disk {
 public:
  explicit FakeDisk(World& world) : world_(world) {}

  void append(const ShardName& shard, std::string entry) override;
  void save_snapshot(const ShardName& shard, std::string snapshot,
                     std::vector<std::uint64_t> segments) override;
  void drop(const ShardName& shard) override;
  void put_segment(const ShardName& shard, std::uint64_t id, std::string bytes) override;
  bool get_segment(const ShardName& shard, std::uint64_t id, std::string& bytes) override;
  void load(const ShardName& shard, std::function<void(StoredShard)> done) override;
  [[nodiscard]] std::size_t queued_bytes() const override;
  [[nodiscard]] std::optional<std::string> problem() const override;

  // Forgets what is not yet committed.
  void crash();
  void wipe();
  // Loses snapshots, journal entries and segments, as a store does that finds their checksums
  // wrong.
  void damage();
  [[nodiscard]] std::size_t stored_bytes() const;

  bool full = false;
  Nanos slowest_commit = 20 * kMillisecond;

 private:
  using Segments = std::map<std::uint64_t, std::string>;
  struct Operation {
    std::size_t written = 0;
    std::function<void()> apply;
  };
  void enqueue(Operation operation);
  void commit();

  World& world_;
  std::map<ShardName, StoredShard> shards_;
  std::map<ShardName, Segments> segments_;
  std::map<ShardName, Segments> pending_segments_;  // those in the queue
  std::vector<Operation> queue_;
};

}  // namespace recon::sim
