#include "actors/log_reader/seat.h"

#include <fmt/format.h>

#include "cluster/streams/log_writer.h"
#include "engine/stored.h"

namespace recon {

void Seat::deliver(const pb::Frame& frame, std::uint64_t sequence) {
  pb::LogPosition& position = taken_.position;
  if (sequence <= position.sequence() || is_broken_) return;
  if (frame.number() != position.frame() + 1 || frame.parent() != position.id()) {
    return fail(fmt::format("the log has frame {} where the successor of frame {} should be",
                            frame.number(), position.frame()));
  }
  if (entries_.empty() || position.frame() == taken_.boundary || position.era() != frame.era()) {
    stamp(entries_.emplace_back());
  }
  position = position_after(frame, sequence);
  *entries_.back().mutable_position() = position;
  const std::string_view section = section_of(frame, taken_.shard);
  entries_.back().mutable_records()->append(section).append(frame.for_all());
  bytes_ += section.size() + frame.for_all().size();
}

std::optional<Rest> Seat::rest() const {
  if (!credit_ || !sent_frame_ || is_broken_ || entries_.empty() || bytes_ > 0 ||
      sent_frame_ < target_ || position().clock() > credit_->wake_after)
    return std::nullopt;
  return Rest{taken_.shard, *sent_frame_, position().frame(), position().clock()};
}

void Seat::flush(Nanos now) {
  if (!credit_ || !target_ || is_broken_) return;
  if (credit_->longest_rest > 0 &&
      (entries_.empty() || (rest() && now - sent_at_ < credit_->longest_rest)))
    return;
  taken_.to.send(Records{std::exchange(entries_, {}), *target_});
  bytes_ = 0;
  credit_.reset();
  sent_frame_ = position().frame();
  sent_at_ = now;
}

void Seat::fail(std::string reason) {
  is_broken_ = true;
  taken_.to.send(SeatBroken{std::move(reason)});
}

}  // namespace recon
