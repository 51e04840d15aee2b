#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "cluster/inputs/batch.h"
#include "cluster/streams/frame_builder.h"
#include "proto/log.pb.h"

namespace recon {

// What has been read of one input and is not yet in a frame, and how far the input vouches.
class InputQueue {
 public:
  // `start` is that of the sources which the cursor looks back for.
  InputQueue(pb::Cursor cursor, Nanos clock, Nanos start);

  // The reading side.

  // Returns the batch, for the caller to decode.
  std::shared_ptr<InputBatch> push(MessageBatch messages);
  // One that is close to a gap that still waits here becomes part of that.
  void push(Gap gap, Nanos within);
  // The stream holds nothing more of ours up to `sequence`, which was stored by `anchor`.
  void skip_to(std::uint64_t sequence, Nanos anchor);
  // Reading goes on after `sequence` of another stream with the same name.
  void start_over(std::uint64_t sequence, Nanos anchor, Gap gap);
  void note_messages(std::uint64_t held) { cursor_.set_messages(held); }
  void vouch(Nanos time) { floor_ = std::max(floor_, time); }
  void presume(Nanos time) { presumed_ = std::max(presumed_, time); }  // on a leader's word

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] Nanos anchor() const { return anchor_; }
  [[nodiscard]] Nanos floor() const { return floor_; }  // nothing unread counts as older
  [[nodiscard]] Nanos likely_floor() const { return std::max(floor_, presumed_); }
  [[nodiscard]] std::uint64_t lost_through() const { return lost_through_; }
  [[nodiscard]] std::uint64_t earlier_through() const { return look_back_.through; }
  [[nodiscard]] bool is_full() const;

  // The merging side.

  [[nodiscard]] bool empty() const { return batches_.empty(); }
  [[nodiscard]] bool is_ready() const { return !empty() && batches_.front()->decoded; }
  // No record that is still to come from this input is older.
  [[nodiscard]] Nanos horizon() const;
  // The same but for a straggler, which an answer without proof has left out.
  [[nodiscard]] Nanos likely_horizon() const { return empty() ? likely_floor() : horizon(); }
  // Moves ready records up to time `limit` into the frame. False if it has no room for the next.
  bool drain(Nanos limit, FrameBuilder& frame);
  // The batch whose next slice the caller is to decode, if draining has come to one.
  std::shared_ptr<InputBatch> take_awaited() { return std::exchange(awaited_, nullptr); }

  [[nodiscard]] const pb::Cursor& cursor() const { return cursor_; }  // after what was drained
  [[nodiscard]] std::size_t message_count() const;

 private:
  void push_apart(Gap gap);
  bool add_record(const DecodedRecords::Entry& entry, std::string_view record,
                  InputBatch::Stamp stamp, FrameBuilder& frame);
  bool drain_records(const InputBatch& batch, Nanos limit, FrameBuilder& frame);
  void await_next_slice();
  void pop();

  pb::Cursor cursor_;
  std::deque<std::shared_ptr<InputBatch>> batches_;
  std::shared_ptr<InputBatch> awaited_;
  ByteWriter wrapped_;
  std::size_t bytes_ = 0;
  std::size_t next_entry_ = 0;  // in the first batch
  std::size_t next_offset_ = 0;
  std::uint32_t records_seen_ = 0;  // of the message that next_entry_ is in

  std::uint64_t position_;
  std::uint64_t lost_through_;
  InputBatch::LookBack look_back_;
  Nanos anchor_;
  Nanos floor_;
  Nanos presumed_ = kDawn;
};

}  // namespace recon
