// An input that a connector fills. The time at which a copy was stored says nothing of the source.
#include "actors/router/input.h"
#include "cluster/copies/copy_stream.h"

namespace recon {
namespace {

constexpr Nanos kMarkPatience = 200 * kMillisecond;
constexpr const char* kReplacedCopy = "the connector's stream was replaced";

}  // namespace

Task<> Input::read_copy() {
  Loop& loop = context_.loop;
  const auto last =
      co_await context_.broker.last_message(plan().stream, plan().routes[0].filters[0]);
  if (!last) throw try_again(kInputOpening);
  const Nanos era = parse_copy(last->body).era();
  // Every record after a stream's first message has a time from its era on.
  if (queue_.position() > end_of_copy(1) && era > queue_.anchor()) {
    queue_.start_over(
        0, era,
        loss_.gap("the connector's stream was deleted or purged", queue_.floor(), last->time));
    settings_.progress.raise();
  }
  const std::vector<std::string> all;
  const auto reader = co_await context_.broker.open_reader(
      plan().stream, all, std::max<std::uint64_t>((queue_.position() + 1) / kCopySpan, 1), wake_);
  problem_.clear();
  for (;;) {
    was_full_ = queue_.is_full();
    const MessageBatch arrived = was_full_ ? MessageBatch() : reader->take();
    for (std::size_t index = 0; index < arrived.size(); ++index) {
      const MessageBatch::Message stored = arrived[index];
      co_await accept_copy(stored, era);
      pending_ = arrived.pending;
    }
    take_mark(era);
    if (!arrived.empty()) continue;
    const bool wants_mark = !was_full_ && (refresh_ || awaited_ > queue_.floor());
    if (wants_mark && settings_.connector->actor)
      settings_.connector->actor->address().send(WantMark{logged_});
    const Nanos timeout = wants_mark ? kMarkPatience : kNever;
    co_await loop.wait(wake_, timeout);
  }
}

Task<> Input::accept_copy(MessageBatch::Message stored, Nanos era) {
  const pb::Copy copy = parse_copy(stored.body);
  if (copy.era() != era) throw try_again(kReplacedCopy);
  const std::uint64_t first = std::max<std::uint64_t>(queue_.position() + 1, kCopySpan);
  if (stored.sequence > std::max(first, queue_.lost_through() + 1) / kCopySpan &&
      copy.after() != 0) {
    Gap gap =
        loss_.gap("copied records were removed before they were read", queue_.floor(), stored.time);
    gap.first_sequence = first;
    gap.last_sequence = stored.sequence * kCopySpan - 1;
    accept(std::move(gap));
  }
  MessageBatch messages;
  add_copied(copy, stored, first, false, messages);
  for (std::size_t next = 0; !lookups_.empty() && next < messages.size();) {
    MessageBatch some = co_await completed(messages, next);
    decode(queue_.push(std::move(some)));
  }
  if (lookups_.empty() && !messages.empty()) decode(queue_.push(std::move(messages)));
  queue_.skip_to(end_of_copy(stored.sequence), era);
  queue_.vouch(copy.mark());
  settings_.progress.raise();
}

void Input::take_mark(Nanos era) {
  const Mark& mark = settings_.connector->status.mark;
  if (mark.time <= mark_) return;
  if (mark.era > era) throw try_again(kReplacedCopy);
  if ((mark.era < era && settings_.connector->actor) ||
      queue_.position() < end_of_copy(mark.through))
    return;
  mark_ = mark.time;
  queue_.vouch(mark_);
  refresh_ = false;
  settings_.progress.raise();
}

}  // namespace recon
