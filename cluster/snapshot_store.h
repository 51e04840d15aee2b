#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cluster/broker.h"
#include "cluster/names.h"
#include "proto/snapshot.pb.h"

namespace recon {

// Sequence 0 and an empty manifest stand for none.
struct StoredManifest {
  pb::Manifest manifest;
  std::uint64_t sequence = 0;
};

// One shard's snapshots in the state stream, where a node with an empty disk finds them. The two
// newest are kept. It must outlive its tasks.
class SnapshotStore {
 public:
  SnapshotStore(Broker& broker, Names names, std::uint32_t shard)
      : broker_(broker), names_(std::move(names)), shard_(shard) {}

  Task<StoredManifest> newest() const;
  Task<StoredManifest> older_than(pb::Manifest manifest) const;

  // Throws Damaged if a chunk is missing or altered.
  Task<std::string> fetch(pb::Manifest manifest) const;

  // `manifest` has the position and the published number. Does nothing, and returns false, if a
  // snapshot at that frame or a later one is stored.
  Task<bool> store(pb::Manifest manifest, std::string snapshot) const;

 private:
  Broker& broker_;
  Names names_;
  std::uint32_t shard_;
};

}  // namespace recon
