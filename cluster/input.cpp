#include "cluster/input.h"

#include <algorithm>

#include "cluster/names.h"

namespace recon {
namespace {

constexpr Nanos kRetryPause = 200 * kMillisecond;
constexpr Nanos kConfirmationPause = 5 * kMillisecond;
constexpr Nanos kLongestConfirmationPause = 50 * kMillisecond;
// Other subjects may soon push our place out of the stream's head, which would look like a gap.
constexpr Nanos kSharedStreamPeriod = 200 * kMillisecond;
constexpr Nanos kReaderPatience = 3 * kSecond;
constexpr Nanos kHoldPeriod = 3 * kSecond;

// The first sequence that the batch passes over, above `after`; 0 if none.
std::uint64_t first_hole(const MessageBatch& messages, std::uint64_t after) {
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (messages[index].sequence > after + 1) return after + 1;
    after = std::max(after, messages[index].sequence);
  }
  return 0;
}

MessageBatch without_up_to(MessageBatch messages, std::uint64_t sequence) {
  if (messages.empty() || messages[0].sequence > sequence) return messages;
  MessageBatch rest;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (messages[index].sequence > sequence) rest.add(messages[index]);
  }
  return rest;
}

BrokerError read_again(const std::string& why) { return {BrokerError::Kind::kUnavailable, why}; }

}  // namespace

Input::Input(Context& context, Settings settings, const pb::Cursor& cursor, Nanos clock)
    : context_(context),
      settings_(std::move(settings)),
      decoder_(std::make_shared<InputDecoder>(settings_.rule, settings_.plan, cursor.place())),
      queue_(cursor, clock),
      logged_(cursor.sequence()) {
  if (plan().needs_hold) holding_ = context_.loop.start(keep_holding());
  reading_ = context_.loop.start(run());
}

void Input::await_time(Nanos time) {
  const bool was_awaited = awaited_ > queue_.floor();
  awaited_ = time;
  if (!was_awaited && awaited_ > queue_.floor()) wake_.raise();
}

void Input::refresh() {
  refresh_ = true;
  wake_.raise();
}

void Input::on_drained() {
  if (auto awaited = queue_.take_awaited()) decode(std::move(awaited));
  if (std::exchange(was_full_, false) || (queue_.empty() && next_confirmation() != kNever)) {
    wake_.raise();
  }
}

pb::InputReport Input::report() const {
  pb::InputReport report;
  report.set_stream(plan().stream);
  for (const std::string& source : source_names()) report.add_sources(source);
  report.set_sequence(logged_);
  report.set_backlog(pending_ + queue_.message_count());
  report.set_problem(hold_problem_.empty() ? problem_ : hold_problem_);
  return report;
}

Task<> Input::run() {
  for (;;) {
    try {
      co_await read();
    } catch (const BrokerError& error) {
      problem_ = error.what();
    }
    co_await context_.loop.sleep(kRetryPause);
  }
}

Task<> Input::read() {
  Loop& loop = context_.loop;
  // Our own reader counts as interest, and would use up what no hold keeps.
  while (plan().needs_hold && !is_held_) co_await loop.wait(wake_);
  co_await inspect();
  const auto reader = co_await context_.broker.open_reader(plan().stream, plan().filters,
                                                           queue_.position() + 1, wake_);
  co_await inspect();  // the reader is on the stream that the cursor belongs to
  problem_.clear();
  overdue_since_ = kNever;
  for (;;) {
    was_full_ = queue_.is_full();
    if (was_full_) {
      co_await loop.wait(wake_);
      continue;
    }
    const bool has_messages = co_await accept_arrived(*reader);
    if (has_messages) continue;
    if (const Nanos due = next_confirmation(); due <= loop.now()) {
      co_await confirm_empty(*reader);
    } else {
      const Nanos timeout = due == kNever ? kNever : due - loop.now();
      co_await loop.wait(wake_, timeout);
    }
  }
}

Nanos Input::next_confirmation() const {
  if (queue_.empty() && (refresh_ || awaited_ > queue_.floor())) return quiet_until_;
  return shares_stream_ ? std::max(quiet_until_, confirmed_at_ + kSharedStreamPeriod) : kNever;
}

Task<bool> Input::accept_arrived(Reader& reader) {
  MessageBatch messages = without_up_to(reader.take(), queue_.position());
  if (messages.empty()) co_return false;
  const std::uint64_t hole =
      first_hole(messages, std::max(queue_.position(), queue_.lost_through()));
  if (hole != 0) {
    const StreamInfo info = co_await inspect();
    check_loss(info, hole);
  }
  pending_ = messages.pending;
  refresh_ = false;
  overdue_since_ = kNever;
  // With more on its way, asking whether the stream is empty would be wasted.
  quiet_until_ = pending_ > 0 ? context_.loop.now() + kLongestConfirmationPause
                              : std::min(quiet_until_, context_.loop.now() + kConfirmationPause);
  decode(queue_.push(std::move(messages)));
  co_return true;
}

void Input::decode(std::shared_ptr<InputBatch> batch) {
  context_.runtime.offload(
      [decoder = decoder_, batch = std::move(batch), done = settings_.progress] {
        decoder->decode(*batch);
        done.raise();
      });
}

// The stream's time is read first: whatever was stored before it is then found by the lookups. The
// info's own last sequence will not do, since the server reads that before it reads its clock.
Task<> Input::confirm_empty(Reader& reader) {
  Loop& loop = context_.loop;
  const StreamInfo info = co_await inspect();
  // After a stall, followers are heard a moment before what piled up meanwhile is committed.
  const Nanos settled_at = loop.now() + allowance_for(info) - info.quorum_silence.value_or(0);
  while (loop.now() < settled_at) {
    co_await loop.wait(wake_, settled_at - loop.now());
    const bool has_messages = co_await accept_arrived(reader);
    if (has_messages) co_return;
  }
  confirmed_at_ = loop.now();
  quiet_until_ = loop.now() + kConfirmationPause;
  std::vector<std::string> filters = plan().filters;
  if (filters.empty()) filters.emplace_back(">");
  for (const std::string& filter : filters) {
    const auto next =
        co_await context_.broker.next_message(plan().stream, filter, queue_.position() + 1);
    if (!next) continue;
    overdue_since_ = std::min(overdue_since_, loop.now());
    if (loop.now() - overdue_since_ > kReaderPatience) throw read_again("the reader fell behind");
    quiet_until_ = loop.now() + kLongestConfirmationPause;
    co_return;
  }

  shares_stream_ = info.last_sequence > queue_.position();
  std::optional<Nanos> vouched = vouched_time(info);
  if (shares_stream_ || info.spec.replicas > 1) {
    // The messages that the lookups did not find may have been ours, and removed just now. Or the
    // lookups went to a deposed leader, which then gives this answer too: believe the lesser.
    const StreamInfo afterwards = co_await inspect();
    const bool has_messages = co_await accept_arrived(reader);
    if (has_messages) co_return;
    check_loss(afterwards, queue_.position() + 1);
    const StreamInfo& shorter = afterwards.last_sequence < info.last_sequence ? afterwards : info;
    queue_.skip_to(shorter.last_sequence, shorter.last_time);
    vouched = std::min(vouched, vouched_time(afterwards));
  }
  if (vouched) queue_.vouch(*vouched);
  if (awaited_ > queue_.floor()) {
    quiet_until_ = loop.now() + std::clamp(awaited_ - queue_.floor(), kConfirmationPause,
                                           kLongestConfirmationPause);
  }
  pending_ = 0;
  refresh_ = false;
  overdue_since_ = kNever;
  settings_.progress.raise();
}

// Returns the stream's state if it is the stream that the cursor belongs to.
Task<StreamInfo> Input::inspect() {
  const StreamInfo info = co_await context_.broker.stream_info(plan().stream);
  const Nanos anchor = queue_.anchor();
  const bool is_short = info.last_sequence < queue_.position();
  // Other subjects' messages that we passed over may be from a leader whose clock was ahead.
  const Nanos skew = plan().filters.empty() ? 0 : allowance_for(info);
  // `created` alone proves nothing: it can change in a restart.
  const bool is_younger = info.messages > 0 && info.first_sequence <= queue_.position() &&
                          info.first_time > anchor + skew && info.created > anchor;
  if (!is_short && !is_younger) co_return info;
  if (!is_younger && vouched_time(info).value_or(kDawn) <= anchor) {
    throw read_again("the server that answered has less of the stream than was read");
  }

  // A stream that was restored, or lost its end, still has messages that we have read.
  const std::uint64_t next =
      co_await sequence_at(context_.broker, info, anchor + 1, info.last_sequence + 1);
  Gap gap =
      gap_until(info, "the stream was deleted and created again, or lost its newest messages");
  if (next > info.first_sequence) gap.to = std::max(gap.to, info.now);
  queue_.start_over(next - 1, std::move(gap));
  settings_.progress.raise();
  throw read_again("the stream was replaced");
}

void Input::check_loss(const StreamInfo& info, std::uint64_t first_unseen) {
  first_unseen = std::max(first_unseen, queue_.lost_through() + 1);
  // An interest stream drops other subjects' messages at once, so its head says nothing of ours.
  if (first_unseen >= info.first_sequence || (plan().needs_hold && !plan().filters.empty())) return;
  Gap gap = gap_until(info, "messages expired or were purged before they were read");
  gap.first_sequence = first_unseen;
  gap.last_sequence = info.first_sequence - 1;
  queue_.push(std::move(gap));
  settings_.progress.raise();
}

Gap Input::gap_until(const StreamInfo& info, std::string reason) const {
  Gap gap;
  gap.stream = plan().stream;
  gap.sources = source_names();
  gap.reason = std::move(reason);
  gap.from = queue_.floor();
  gap.to = std::max(gap.from, info.messages > 0 ? info.first_time : info.now);
  return gap;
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

Task<> Input::keep_holding() {
  const std::string holder = Names{settings_.rule->name, plan().partition}.holder();
  std::uint64_t held_from = 0;
  for (;;) {
    try {
      // After trouble the stream may be a new one, without our hold.
      const std::uint64_t from = std::min(logged_, queue_.position()) + 1;
      if (from != held_from || !problem_.empty()) {
        co_await context_.broker.hold(plan().stream, plan().filters, holder, from);
        held_from = from;
      }
      hold_problem_.clear();
      is_held_ = true;
      wake_.raise();
    } catch (const BrokerError& error) {
      hold_problem_ = error.what();
    }
    const Nanos pause = hold_problem_.empty() ? kHoldPeriod : kRetryPause;
    co_await context_.loop.sleep(pause);
  }
}

std::vector<std::string> Input::source_names() const {
  std::vector<std::string> names;
  for (const auto& route : plan().routes)
    names.push_back(settings_.rule->sources[route.source].name);
  return names;
}

}  // namespace recon
