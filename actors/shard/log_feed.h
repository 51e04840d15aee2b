#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "actors/messages.h"

namespace recon {

// A shard's end of its seat at the log reader.
class LogFeed {
 public:
  // `arrived` is raised when take() has something to give or to throw.
  LogFeed(Context& context, TakeSeat seat, Signal arrived);
  ~LogFeed() { reader_.send(LeaveSeat{seat_.seat}); }

  // Goes on there after what has arrived so far.
  void sit_at(LogReaderAddress reader);
  // Throws Error once the seat is broken. If there is nothing, it gives the reader a credit.
  std::optional<pb::JournalEntry> take(Nanos wake_after, Nanos longest_rest);
  // When the reader had no more than has been taken. kDawn while there is more.
  [[nodiscard]] Nanos drained_at() const { return entries_.empty() ? heard_at_ : kDawn; }
  [[nodiscard]] std::optional<std::uint64_t> target() const { return target_; }

 private:
  void on(Records records);
  void on(SeatBroken broken);

  Context& context_;
  TakeSeat seat_;
  Signal arrived_;
  LogReaderAddress reader_;
  std::optional<Inbox<SeatAddress>> inbox_;
  std::optional<Credit> credit_;  // while the reader has one
  Nanos heard_at_ = kDawn;
  std::deque<pb::JournalEntry> entries_;
  std::optional<std::uint64_t> target_;
  std::string failure_;
};

}  // namespace recon
