#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/shard/disk_segments.h"
#include "actors/shard/recovery.h"
#include "actors/shard/snapshot_writer.h"
#include "cluster/streams/outbox.h"
#include "engine/engine.h"

namespace recon {

// Keeps what lets a shard be recovered: its journal and snapshots on the node's disk, and its
// snapshots in JetStream.
class Checkpoints {
 public:
  // `wake` is raised when an upload ends, and when the router calls for a snapshot. What `trail`
  // gives goes into each snapshot.
  Checkpoints(Context& context, Names names, std::uint32_t shard, Nanos interval, Signal wake,
              std::function<std::string()> trail);

  void resume(const Recovery& recovery, const Engine& engine);
  // Returns how many bytes that took.
  std::size_t journal(pb::JournalEntry& entry);

  // Takes a snapshot if one is due; `is_last` if the shard is about to stop. The engine must have
  // applied everything up to `position`. Throws Damaged once an upload has missed a segment.
  //
  // It is uploaded only once its outcomes are published, and without them. A snapshot never ages,
  // so in a full NATS their copies would keep for good the room that they need themselves.
  void consider(Engine& engine, Outbox& outbox, const pb::LogPosition& position, bool is_last);

  // The router has called for a snapshot of a later frame.
  bool awaits_frame(const pb::LogPosition& position);
  // A snapshot waits for its outcomes, or is to be tried again.
  [[nodiscard]] bool is_unfinished() const { return taken_ || retry_pause_ > 0; }
  [[nodiscard]] bool is_uploading() const { return upload_.running(); }
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  // Equal when a snapshot would hold the same but for its position.
  struct Mark {
    std::uint64_t record_bytes = 0;
    std::uint64_t published = 0;
    std::uint64_t held_keys = 0;
    bool operator==(const Mark&) const = default;
  };

  struct Taken {
    NewSnapshot snapshot;
    Mark mark;
    std::uint64_t published = 0;  // as last seen, at `progressed_at`
    Nanos progressed_at = 0;
  };

  void take_if_due(Engine& engine, Outbox& outbox, const pb::LogPosition& position, bool is_last);
  std::size_t append_to_journal(pb::JournalEntry& entry);
  void take_calls();
  [[nodiscard]] bool is_called(const pb::LogPosition& position) const;
  [[nodiscard]] bool is_due(const Engine& engine, const Mark& mark,
                            const pb::LogPosition& position) const;
  Task<> keep_scrubbing();
  Task<> upload(NewSnapshot snapshot, Mark mark);

  Context& context_;
  ShardName name_;
  SnapshotStore store_;
  SnapshotWriter writer_;
  std::unique_ptr<Subscription> calls_;
  DiskSegments segments_;
  Nanos interval_;
  Signal wake_;
  std::function<std::string()> trail_;
  // Between 75 and 100, so that a node's shards do not all take snapshots at once.
  Nanos percent_of_interval_;

  std::uint64_t journal_parent_ = 0;
  Nanos journaled_at_ = 0;
  std::optional<pb::JournalEntry> skipped_tick_;  // the last entry, if it is not in the journal
  std::uint64_t record_bytes_ = 0;
  Mark saved_;
  int repeats_ = 0;  // of `saved_`, in the snapshots since the first that had it
  pb::LogPosition saved_position_;
  std::uint64_t called_for_ = 0;  // a sequence of the log
  Nanos saved_at_;
  Nanos failed_at_ = kDawn;
  Nanos retry_pause_ = 0;
  Nanos called_pause_ = 0;
  std::string problem_;
  std::string damage_;
  std::optional<Taken> taken_;
  Job upload_;
  Job scrubbing_;
};

}  // namespace recon
