#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cluster/streams/closing_store.h"
#include "cluster/streams/snapshot_store.h"

namespace recon {

struct NewSnapshot {
  pb::LogPosition position;
  ChainHead published;
  std::string bytes;
  std::vector<std::uint64_t> segments;
  Nanos history = 0;
  std::uint32_t edition = 1;  // of the log
};

// Adds snapshots to a shard's SnapshotStore, and deletes those that they replace. Any number may
// write for one shard. It must outlive its tasks.
class SnapshotWriter {
 public:
  SnapshotWriter(Broker& broker, Names names, std::uint32_t shard)
      : broker_(broker), names_(names), shard_(shard), store_(broker, std::move(names), shard) {}

  // Reads from `local` the segments that are not stored yet, and throws Damaged if one is lost.
  // Does nothing if a snapshot at that frame or a later one is stored.
  Task<> write(NewSnapshot snapshot, SegmentStore& local);

  // The next snapshot does not rely on the chunk at this sequence.
  void distrust(std::uint64_t sequence) { distrusted_.insert(sequence); }
  [[nodiscard]] bool has_repairs_to_make() const { return !distrusted_.empty(); }

 private:
  struct Attempt {
    pb::Manifest manifest;
    std::uint64_t last_chunk = 0;  // ours, or at first that of the snapshot before
    bool is_mixed = false;         // another attempt has stored a chunk since that snapshot's last
  };

  Task<> try_to_write(NewSnapshot snapshot, SegmentStore& local);
  Task<StoredManifest> read_previous();
  Task<> add_chunks(std::string bytes, Attempt& attempt,
                    google::protobuf::RepeatedPtrField<pb::Chunk>& list);
  Task<> add_chunk(std::string bytes, Attempt& attempt, pb::Chunk& entry);
  Task<> add_segments(const NewSnapshot& snapshot, const pb::Manifest& previous,
                      SegmentStore& local, Attempt& attempt);
  Task<> list_superseded(const StoredManifest& previous, pb::Manifest& manifest) const;
  Task<> list_abandoned(const pb::Manifest& previous, Attempt& attempt) const;
  Task<> fold(Attempt& attempt);
  Task<> delete_garbage(const pb::Manifest& manifest) const;
  Task<> delete_unnamed();
  [[nodiscard]] std::size_t chunk_bytes() const;

  Broker& broker_;
  Names names_;
  std::uint32_t shard_;
  SnapshotStore store_;
  ClosingHold closing_hold_;
  std::uint64_t tidied_ = 0;            // the latest manifest whose garbage we have deleted
  std::uint64_t unreadable_ = 0;        // the latest whose lists we could not read
  std::vector<std::uint64_t> unnamed_;  // chunks of ours that no manifest can name
  std::set<std::uint64_t> distrusted_;
};

}  // namespace recon
