// What a stream's state tells an input: whether it is the same stream, its gaps, and its time.
#include <algorithm>

#include "actors/router/input.h"
#include "cluster/inputs/stream_search.h"

namespace recon {
namespace {

constexpr Nanos kReplicaPatience = 3 * kSecond;
constexpr const char* kBehind = "the server that answered has less of the stream than was read";

}  // namespace

// Returns the stream's state if it is the stream that the cursor belongs to.
Task<StreamInfo> Input::inspect() {
  const StreamInfo info = co_await context_.broker.stream_info(plan().stream);
  if (info.inflow != plan().inflow) throw try_again(kChanged);
  allowance_ = allowance_for(info);
  const Nanos anchor = queue_.anchor();
  const bool is_short = info.last_sequence < queue_.position();
  // Other subjects' messages that we passed over may be from a leader whose clock was ahead.
  const Nanos skew = plan().filters.empty() ? 0 : allowance_;
  // `created` alone proves nothing: it can change in a restart, and between replicas. So it counts
  // only where we have passed no message, and lies after all that we know of the stream.
  const bool is_younger = queue_.position() > 0
                              ? info.messages > 0 && info.first_sequence <= queue_.position() &&
                                    info.first_time > anchor + skew && info.created > anchor
                              : info.spec.replicas == 1 &&
                                    info.created > std::max(anchor, queue_.floor()) &&
                                    (info.messages == 0 || info.first_time >= info.created);
  if (!is_younger && is_short && waits_out_shortness(info)) throw try_again(kBehind);
  if (!is_younger && !is_short) {
    if (!shortness_) co_return info;
    // It has grown back, by what we have read or by other messages.
    const std::uint64_t end = queue_.position() + 1;
    const std::uint64_t first_new =
        co_await sequence_at(context_.broker, info, anchor + allowance_ + 1, end);
    if (first_new >= end) {
      shortness_.reset();
      co_return info;
    }
  }

  // A stream that was restored, or lost its end, still has messages that we have read.
  const std::uint64_t next =
      co_await sequence_at(context_.broker, info, anchor + 1, info.last_sequence + 1);
  const bool has_only_new = info.messages > 0 && next <= info.first_sequence;
  queue_.start_over(
      next - 1, next == 1 ? info.created : anchor,
      loss_.gap("the stream was deleted and created again, or lost its newest messages",
                queue_.floor(), has_only_new ? info.first_time : info.now));
  shortness_.reset();
  settings_.progress.raise();
  throw try_again("the stream was replaced");
}

// A deposed leader lacks its successor's messages, and one that was just elected answers before it
// has applied all that is committed. So a short stream must stay so, answer after answer.
bool Input::waits_out_shortness(const StreamInfo& info) {
  if (vouched_time(info).value_or(kDawn) <= queue_.anchor()) return true;
  if (info.spec.replicas == 1 || info.last_time > queue_.anchor() + allowance_) return false;
  const Nanos now = context_.loop.now();
  if (!shortness_ || now - shortness_->last > kReplicaPatience / 2) shortness_ = {now, now};
  shortness_->last = now;
  return now - shortness_->first < kReplicaPatience;
}

// A reader with filters cannot tell a removed message from another subject's, so it needs the
// stream's holes, from a server that has come as far as the sequence `through`.
Task<StreamInfo> Input::inspect_holes(std::uint64_t through) {
  Loop& loop = context_.loop;
  for (const Nanos end = loop.now() + kReplicaPatience; loop.now() < end;) {
    StreamInfo info = co_await inspect();
    if (filters_.empty()) co_return info;
    if (loss_.needs_whole_stream(info)) throw try_again(kInputOpening);
    const std::uint64_t reached = info.last_sequence;
    if (loss_.needs_holes(info)) info = co_await context_.broker.stream_holes(plan().stream);
    if (info.last_sequence >= std::max(through, reached)) co_return info;
    co_await loop.sleep(kConfirmationPause);
  }
  throw try_again(kBehind);
}

Task<std::vector<Gap>> Input::gaps_in(std::vector<Skip> skips, StreamInfo info) {
  const pb::Cursor& cursor = queue_.cursor();
  LossFinder::Passage passage{std::move(skips), !filters_.empty(), queue_.earlier_through(),
                              cursor.messages(), queue_.anchor()};
  std::vector<Gap> gaps = co_await loss_.gaps_in(std::move(passage), info);
  queue_.note_messages(std::min(cursor.messages(), info.messages));
  co_return gaps;
}

std::uint64_t Input::accounted_for() const {
  return std::max(queue_.position(), queue_.lost_through());
}

// A leader that is cut off goes on answering for a while, so it is believed only up to when it last
// heard a quorum. Its successor stamps messages by another server's clock.
std::optional<Nanos> Input::vouched_time(const StreamInfo& info) const {
  if (!info.quorum_silence) return std::nullopt;
  return info.now - *info.quorum_silence - allowance_for(info);
}

Nanos Input::allowance_for(const StreamInfo& info) const {
  return info.spec.replicas > 1 ? settings_.clock_allowance : 0;
}

}  // namespace recon
