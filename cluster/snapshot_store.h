#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/broker.h"
#include "cluster/chain.h"
#include "cluster/names.h"
#include "engine/engine.h"
#include "proto/snapshot.pb.h"

namespace recon {

// Sequence 0 and an empty manifest stand for none.
struct StoredManifest {
  pb::Manifest manifest;
  std::uint64_t sequence = 0;
  Nanos time = 0;  // when it was stored
};

struct NewSnapshot {
  pb::LogPosition position;
  ChainHead published;
  std::string bytes;
  std::vector<std::uint64_t> segments;
  Nanos history = 0;
};

// One shard's snapshots in the state stream, where a node with an empty disk finds them. The two
// newest are kept, and for audits some bases: one in each quarter of `history`, back to one that is
// older than that. It must outlive its tasks.
class SnapshotStore {
 public:
  SnapshotStore(Broker& broker, Names names, std::uint32_t shard)
      : broker_(broker), names_(std::move(names)), shard_(shard) {}

  Task<StoredManifest> newest() const;
  Task<StoredManifest> older_than(pb::Manifest manifest) const;
  Task<StoredManifest> at(std::uint64_t sequence) const;

  // Both throw Damaged if a chunk is missing or altered.
  Task<std::string> fetch(pb::Manifest manifest) const;
  Task<std::string> fetch_chunk(pb::Chunk chunk) const;

  // Reads from `local` the segments that are not stored yet, and throws Damaged if one is lost.
  // Does nothing if a snapshot at that frame or a later one is stored.
  Task<> store(NewSnapshot snapshot, SegmentStore& local);

 private:
  struct Attempt {
    pb::Manifest manifest;
    std::uint64_t last_chunk = 0;  // ours, or at first that of the snapshot before
    bool is_mixed = false;         // another attempt has stored a chunk since that snapshot's last
  };

  Task<> add_chunk(std::string bytes, Attempt& attempt, pb::Chunk& entry);
  Task<> add_segments(const NewSnapshot& snapshot, const pb::Manifest& previous,
                      SegmentStore& local, Attempt& attempt);
  Task<> list_superseded(const StoredManifest& previous, pb::Manifest& manifest) const;
  Task<> list_abandoned(std::uint64_t after, Attempt& attempt) const;
  Task<> delete_garbage(const pb::Manifest& manifest) const;

  Broker& broker_;
  Names names_;
  std::uint32_t shard_;
  std::uint64_t tidied_ = 0;  // the latest manifest whose garbage we have deleted
};

}  // namespace recon
