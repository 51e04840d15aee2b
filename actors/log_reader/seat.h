#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "actors/messages.h"
#include "proto/log.pb.h"

namespace recon {

// One shard's place at its node's log reader: the records that wait for its credit, within a bound.
class Seat {
 public:
  explicit Seat(TakeSeat taken) : taken_(std::move(taken)) {}

  [[nodiscard]] const pb::LogPosition& position() const { return taken_.position; }
  [[nodiscard]] bool has_room() const { return bytes_ < kMaxWaitingBytes; }
  [[nodiscard]] bool is_broken() const { return is_broken_; }

  void grant(const Credit& credit) { credit_ = credit; }
  // Only the first counts.
  void set_target(std::uint64_t frame) { target_ = target_.value_or(frame); }
  // Ignores a frame that the seat has passed.
  void deliver(const pb::Frame& frame, std::uint64_t sequence);
  // Sends what was delivered, if there is a credit and it is worth waking the shard.
  void flush(Nanos now);
  // What it keeps back as not worth that.
  [[nodiscard]] std::optional<Rest> rest() const;
  void fail(std::string reason);

 private:
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{512} << 10;

  TakeSeat taken_;
  std::vector<pb::JournalEntry> entries_;
  std::size_t bytes_ = 0;
  std::optional<std::uint64_t> target_;
  std::optional<Credit> credit_ = Credit();
  std::optional<std::uint64_t> sent_frame_;
  Nanos sent_at_ = 0;
  bool is_broken_ = false;
};

}  // namespace recon
