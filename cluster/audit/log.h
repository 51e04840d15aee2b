#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cluster/audit/audit.h"
#include "cluster/streams/outbox.h"
#include "cluster/streams/snapshot_store.h"

// Goes through a partition's log with fresh engines. All of it throws Damaged where a frame or a
// snapshot is missing, and so belongs in an attempt().
namespace recon {

// Where one shard's audit begins: a stored snapshot or, if `manifest` is 0, the log's first frame.
struct AuditStart {
  std::uint32_t shard = 0;
  pb::Base base;
};

// For each shard of the partition, the latest start whose clock is before `time`, or else the
// earliest that there is.
Task<std::vector<AuditStart>> find_starts(Audit& audit, std::uint32_t partition, Nanos time);

// One shard, computed again. What is made of that is up to the subclass.
class AuditedShard : public Outbox {
 public:
  AuditedShard(Audit& audit, AuditStart start, bool tells_activity);

  Task<> load();
  // Frames that the start has behind it are passed over.
  void take_frame(const pb::Frame& frame, const MessageBatch::Message& stored);

  [[nodiscard]] std::uint32_t shard() const { return start_.shard; }
  [[nodiscard]] const pb::LogPosition& position() const { return position_; }
  [[nodiscard]] virtual bool is_done() const { return false; }

 protected:
  // Before load().
  void watch_postings(decltype(EngineOptions::on_posting) watcher) {
    options_.on_posting = std::move(watcher);
    engine_ = Engine(options_);
  }
  // Whether its generation has yet to take over.
  [[nodiscard]] bool is_silent() const {
    return engine_.rule() ? engine_.is_silent() : audit_.rule->generation > 1;
  }
  // It has done so just now, and head() is where the generation before has ended.
  virtual void on_inherited() {}
  // The snapshot is loaded. head() is what it had published; the rest of its outcomes follow.
  virtual void on_start() {}
  // Each must do to the engine what its name says, with this as the listener.
  virtual void apply(std::string_view records) { engine_.apply(records, *this); }
  virtual void advance(Nanos clock) { engine_.advance(clock, *this); }
  // The next outcome in the chain, as it would be published. head() ends with it.
  virtual void on_message(const Outbox::Message& /*message*/) {}

  [[nodiscard]] Audit& audit() const { return audit_; }
  [[nodiscard]] const pb::Base& base() const { return start_.base; }
  [[nodiscard]] Engine& engine() { return engine_; }
  [[nodiscard]] const ChainHead& head() const { return head_; }
  // When the frame at hand was stored; kDawn for what the snapshot had decided.
  [[nodiscard]] Nanos frame_time() const { return frame_time_; }

 private:
  Task<pb::ShardSnapshot> fetch_base();
  void add(Message message) override;
  void on_chain(std::uint64_t number, std::string_view link) override;
  void drain();

  Audit& audit_;
  AuditStart start_;
  EngineOptions options_;
  Engine engine_;
  bool has_started_ = false;
  ChainHead head_;
  pb::LogPosition position_;
  Nanos frame_time_ = kDawn;
  std::size_t uncooled_bytes_ = 0;
};

// Loads the shards, which are in order, and gives them the log up to its present end.
Task<> walk_log(Audit& audit, std::uint32_t partition, std::vector<AuditedShard*> shards);

}  // namespace recon
