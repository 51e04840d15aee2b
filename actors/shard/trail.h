#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "cluster/streams/names.h"
#include "cluster/streams/trail_block.h"
#include "engine/engine.h"
#include "proto/trail.pb.h"
#include "runtime/runtime.h"

namespace recon {

// Writes what happens to a shard's keys into the history stream, in blocks that are each followed
// by a filter of their keys. What is not stored yet goes into the shard's snapshots. Appends have
// no condition: an entry has the same position on any owner, and readers drop repeats.
class Trail {
 public:
  // The engine must outlive it. `changed` is raised when there is room again, when all is stored,
  // and when the problem changes.
  Trail(Context& context, Names names, std::uint32_t shard, const Engine& engine, Signal changed);

  // Goes on from what save() gave at the engine's position, or from the beginning.
  Task<> start(std::string saved);
  [[nodiscard]] std::string save() const;

  // That of the frames at hand. A block has only one.
  void set_era(std::uint64_t era);
  void add(const Activity& activity);
  // Stores the block under way, however small.
  void seal();

  // The engine must wait while this is true. Where the stream refuses blocks, they are dropped.
  [[nodiscard]] bool full() const { return waiting_bytes_ > kMaxWaitingBytes && !is_refused_; }
  [[nodiscard]] bool is_storing() const { return !waiting_.empty() && problem_.empty(); }
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // Blocks were dropped, which the stream shows only once a later one is stored.
  [[nodiscard]] bool has_hidden_holes() const { return dropped_end_ > 0; }
  // The pb::TrailBlocks that may hold the key and may not be in the stream yet.
  [[nodiscard]] std::vector<std::string> unstored_blocks(std::string_view key) const;

 private:
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{256} << 10;

  Task<> find_stored_end();
  Task<> run();
  Task<> store_first();
  Task<> extend_index();
  void drop_first();
  void begin_block();
  [[nodiscard]] pb::UnstoredBlock open_block() const;
  [[nodiscard]] Nanos time_until_old() const;

  Context& context_;
  Names names_;
  std::uint32_t shard_;
  const Engine& engine_;
  Signal changed_;
  Signal wake_;

  std::uint64_t end_ = 0;  // the next entry's position
  // The stream had everything up to here when this started.
  std::uint64_t stored_end_ = 0;
  Nanos stored_time_ = kDawn;
  Nanos latest_time_ = kDawn;  // events that go ahead of the clock leave times out of order

  TrailPacker packer_;
  std::uint64_t era_ = 0;
  std::size_t block_bytes_ = 0;
  Nanos begun_at_ = 0;
  std::deque<pb::UnstoredBlock> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::string problem_;
  bool is_refused_ = false;
  std::uint64_t dropped_end_ = 0;
  std::uint64_t stored_blocks_ = 0;
  Job indexing_;
  Job storing_;
};

}  // namespace recon
