#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/streams/chain.h"
#include "cluster/streams/names.h"
#include "engine/engine.h"
#include "proto/snapshot.pb.h"
#include "runtime/broker.h"

namespace recon {

// Sequence 0 and an empty manifest stand for none.
struct StoredManifest {
  pb::Manifest manifest;
  std::uint64_t sequence = 0;
  Nanos time = 0;  // when it was stored
};

pb::Base as_base(const StoredManifest& stored);

// The sequences of all the chunks that a manifest names.
std::set<std::uint64_t> chunks_of(const pb::Manifest& manifest);

// Calls for snapshots of a partition's shards, until each has one from this sequence of its log on.
Task<> await_snapshots(Broker& broker, RulePtr rule, std::uint32_t partition,
                       std::uint64_t sequence, Nanos pause);

// One shard's snapshots in the state stream, where a node with an empty disk finds them. The two
// newest are kept, and for audits some bases: one in each quarter of `history`, back to one that is
// older than that. It must outlive its tasks.
class SnapshotStore {
 public:
  SnapshotStore(Broker& broker, Names names, std::uint32_t shard)
      : broker_(broker), names_(std::move(names)), shard_(shard) {}

  // These give a manifest as it is stored, which may be with its lists folded away.
  Task<StoredManifest> newest() const;
  Task<StoredManifest> at(std::uint64_t sequence) const;
  // With all its lists but those that are damaged.
  Task<pb::Manifest> unfold_readable(pb::Manifest manifest) const;

  // Oldest first: those that it lists, and the snapshot before it if the trimmer may have taken
  // that for a base while this one was on its way.
  Task<std::vector<pb::Base>> bases_of(const StoredManifest& stored, const StreamInfo& log,
                                       Nanos history) const;

  // These throw Damaged if a chunk is missing or altered.
  Task<pb::Manifest> unfold(pb::Manifest manifest) const;
  Task<std::string> fetch(const pb::Manifest& unfolded) const;
  Task<std::string> fetch_chunk(pb::Chunk chunk) const;
  // Also finds one that has been stored again since.
  Task<std::string> fetch_segment(pb::Chunk segment) const;

  // Reads the chunks that the manifest before did not have.
  Task<bool> are_additions_sound(pb::Manifest manifest) const;

  // Adds the manifests and the chunks that only they have to `garbage`, chunks first.
  Task<> list_dropped(std::set<std::uint64_t> dropped, std::set<std::uint64_t> kept,
                      std::vector<std::uint64_t>& garbage) const;
  // Deletes the earlier snapshots from which a log that begins at this sequence does not go on.
  Task<> delete_stranded(const StoredManifest& newest, std::uint64_t first_in_log) const;

 private:
  Task<> unfold_into(pb::Manifest& manifest) const;

  Broker& broker_;
  Names names_;
  std::uint32_t shard_;
};

}  // namespace recon
