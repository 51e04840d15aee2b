#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace recon {

struct ShardName {
  std::string reconciliation;
  std::uint32_t shard = 0;
  auto operator<=>(const ShardName&) const = default;
};

struct StoredShard {
  std::optional<std::string> snapshot;
  std::vector<std::string> journal;  // appended since that snapshot, oldest first
};

// A node's own copy of its shards. JetStream holds the truth, so a write may be lost, in a crash or
// while there is a problem; what is loaded is intact, but may be old or lack entries.
// Thread-safe. Calls return at once and take effect in their order.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual void append(const ShardName& shard, std::string entry) = 0;
  // Replaces the shard's snapshot and journal, and removes the segments put so far that are not
  // among `segments`.
  virtual void save_snapshot(const ShardName& shard, std::string snapshot,
                             std::vector<std::uint64_t> segments) = 0;
  // Removes all that is held of the shard, its segments too.
  virtual void drop(const ShardName& shard) = 0;

  // A segment of cold keys. Its id is hash_bytes of its bytes, which the reader checks.
  virtual void put_segment(const ShardName& shard, std::uint64_t id, std::string bytes) = 0;
  // Unlike the rest, this reads on the calling thread, and waits for no commit. It sees a segment
  // as soon as it is put. False if the segment is not there or was lost.
  virtual bool get_segment(const ShardName& shard, std::uint64_t id, std::string& bytes) = 0;

  // `done` runs once, on any thread.
  virtual void load(const ShardName& shard, std::function<void(StoredShard)> done) = 0;

  // Written but not yet committed. Writers hold back while it is large.
  [[nodiscard]] virtual std::size_t queued_bytes() const = 0;
  // Why nothing can be written now, such as a full disk. It clears when writing works again.
  [[nodiscard]] virtual std::optional<std::string> problem() const = 0;
};

}  // namespace recon
