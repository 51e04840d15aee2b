#include "actors/router/input.h"

#include <algorithm>

#include "cluster/streams/names.h"
#include "cluster/streams/scan.h"

namespace recon {
namespace {

constexpr Nanos kLongestConfirmationPause = 50 * kMillisecond;
// Other subjects may soon push our place out of the stream's head, which would look like a gap.
constexpr Nanos kSharedStreamPeriod = 200 * kMillisecond;
constexpr Nanos kLookupPause = kSecond;
constexpr Nanos kHoldPeriod = 3 * kSecond;

MessageBatch without_up_to(MessageBatch messages, std::uint64_t sequence) {
  if (messages.empty() || messages[0].sequence > sequence) return messages;
  MessageBatch rest;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (messages[index].sequence > sequence) rest.add(messages[index]);
  }
  return rest;
}

}  // namespace

Input::Input(Context& context, Settings settings, const pb::Cursor& cursor, Nanos clock)
    : context_(context),
      settings_(std::move(settings)),
      decoder_(std::make_shared<InputDecoder>(settings_.rule, settings_.plan, cursor.place())),
      loss_(context.broker, settings_.rule, settings_.plan),
      queue_(cursor, clock, settings_.start),
      copies_(context.broker, plan().steps, settings_.clock_allowance, settings_.progress),
      hold_(context.broker, plan(), names_of(*settings_.rule, plan().partition).holder(),
            clock == 0 || cursor.is_new()),
      lookups_(context.broker, context.runtime.endpoints(), true),
      wake_(settings_.connector != nullptr ? settings_.connector->changed : Signal()),
      logged_(cursor.sequence()) {
  for (const InputPlan::Route& route : plan().routes) lookups_.add(settings_.rule, route);
  if (plan().needs_hold) holding_ = context_.loop.start(keep_holding());
  reading_ = context_.loop.start(run());
}

void Input::await_time(Nanos time, bool may_lead) {
  const auto urgency = [this] {
    return (awaited_ > queue_.floor() ? 1 : 0) + (holds_up_events() ? 1 : 0);
  };
  const int before = urgency();
  awaited_ = time;
  may_lead_ = may_lead;
  if (urgency() > before) wake_.raise();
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
  for (const InputPlan::Route& route : plan().routes) {
    report.add_sources(settings_.rule->sources[route.source].name);
  }
  report.set_sequence(logged_);
  report.set_backlog(pending_ + queue_.message_count());
  report.set_problem(!hold_problem_.empty() ? hold_problem_
                     : !problem_.empty()    ? problem_
                                            : copies_.problem());
  if (settings_.connector == nullptr) return report;
  *report.mutable_connector() = settings_.connector->status.report;
  if (!report.connector().problem().empty()) report.set_problem(report.connector().problem());
  return report;
}

Task<> Input::run() {
  for (;;) {
    try {
      Task<> reading = plan().is_copy ? read_copy() : read();
      co_await reading;
    } catch (const BrokerError& error) {
      problem_ = error.what();
      // The hold may have expired in the trouble, or the stream may be a new one.
      if (std::exchange(is_held_, false)) wake_holding_.raise();
    }
    co_await context_.loop.sleep(kRetryPause);
  }
}

Task<> Input::read() {
  Loop& loop = context_.loop;
  // Our own reader counts as interest, and would use up what no hold keeps.
  while (plan().needs_hold && !is_held_) co_await loop.wait(wake_);
  const StreamInfo info = co_await inspect();
  // The hold had let go of what a new source looks back at.
  const std::uint64_t first_held = std::max(accounted_for(), queue_.earlier_through()) + 1;
  if (hold_.begin() > first_held) {
    Gap gap = loss_.gap("the consumer that held its messages had expired or was deleted",
                        queue_.floor(), info.now);
    gap.first_sequence = first_held;
    gap.last_sequence = hold_.begin() - 1;
    accept(std::move(gap));
  }
  filters_ = plan().filters;
  if (loss_.needs_whole_stream(info)) filters_.clear();
  const auto reader =
      co_await context_.broker.open_reader(plan().stream, filters_, queue_.position() + 1, wake_);
  co_await inspect();  // the reader is on the stream that the cursor belongs to
  problem_.clear();
  while (is_held_ || !plan().needs_hold) {
    was_full_ = queue_.is_full();
    if (was_full_) {
      co_await loop.wait(wake_);
      continue;
    }
    const bool has_messages = co_await accept_arrived(reader->take());
    if (has_messages) continue;
    if (const Nanos due = next_confirmation(); due <= loop.now()) {
      co_await confirm_empty(*reader);
    } else {
      const Nanos timeout = due == kNever ? kNever : due - loop.now();
      co_await loop.wait(wake_, timeout);
    }
  }
}

// A busy input's next message comes sooner than its leader's answer would.
Nanos Input::next_confirmation() const {
  if (queue_.empty() && holds_up_events() && allowance_ > 0 && pending_ == 0)
    return std::max(confirmed_at_, heard_at_) + kConfirmationPause;
  if (queue_.empty() && (refresh_ || awaited_ > queue_.floor())) return quiet_until_;
  return shares_stream_ ? std::max(quiet_until_, confirmed_at_ + kSharedStreamPeriod) : kNever;
}

Task<bool> Input::accept_arrived(MessageBatch arrived) {
  MessageBatch messages = without_up_to(std::move(arrived), queue_.position());
  if (messages.empty()) co_return false;
  if (lookups_.empty()) {
    co_await accept_whole(std::move(messages));
    co_return true;
  }
  for (std::size_t next = 0; next < messages.size();) {
    MessageBatch some = co_await completed(messages, next);
    co_await accept_whole(std::move(some));
  }
  co_return true;
}

Task<MessageBatch> Input::completed(const MessageBatch& messages, std::size_t& next) {
  for (was_full_ = queue_.is_full(); was_full_; was_full_ = queue_.is_full())
    co_await context_.loop.wait(wake_);
  for (;;) {
    try {
      MessageBatch some = co_await lookups_.complete(messages, next);
      if (std::exchange(lacks_lookup_, false)) problem_.clear();
      co_return some;
    } catch (const LookupAway& away) {
      lacks_lookup_ = true;
      problem_ = away.what();
    }
    co_await context_.loop.sleep(kLookupPause);
  }
}

Task<> Input::accept_whole(MessageBatch messages) {
  if (has_strays(messages)) {
    const StreamInfo info = co_await inspect();
    if (info.spec.subjects != plan().subjects) throw try_again(kChanged);
  }
  if (copies_.take_new_origin()) {
    accept(loss_.gap("the mirror's origin was created anew, and its first messages were not copied",
                     queue_.floor(), messages[0].time));
  }
  std::vector<Skip> skips = skips_in(messages, accounted_for(), queue_.floor());
  std::vector<Gap> gaps;
  if (!skips.empty()) {
    const StreamInfo info = co_await inspect_holes(skips.back().last);
    gaps = co_await gaps_in(std::move(skips), info);
  }
  pending_ = messages.pending;
  heard_at_ = context_.loop.now();
  refresh_ = false;
  // With more on its way, asking whether the stream is empty would be wasted.
  quiet_until_ = pending_ > 0 ? context_.loop.now() + kLongestConfirmationPause
                              : std::min(quiet_until_, context_.loop.now() + kConfirmationPause);
  if (gaps.empty() && filters_ == plan().filters) {
    decode(queue_.push(std::move(messages)));
  } else {
    accept(messages, std::move(gaps));
  }
}

// Puts each gap in its place among the messages, and leaves out those of other subjects.
void Input::accept(const MessageBatch& messages, std::vector<Gap> gaps) {
  const bool has_others = filters_ != plan().filters;
  MessageBatch ours;
  const auto flush = [&] {
    if (!ours.empty()) decode(queue_.push(std::exchange(ours, {})));
  };
  auto gap = gaps.begin();
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const MessageBatch::Message message = messages[index];
    for (; gap != gaps.end() && gap->first_sequence < message.sequence; ++gap) {
      flush();
      accept(std::move(*gap));
    }
    if (!has_others || is_read_by(plan(), message.subject)) ours.add(message);
  }
  flush();
  const MessageBatch::Message last = messages[messages.size() - 1];
  queue_.skip_to(last.sequence, last.time);
  queue_.vouch(last.time - allowance_);
  settings_.progress.raise();
}

// Each gap takes a frame of its own, so a flood of them must not outrun the log.
void Input::accept(Gap gap) {
  queue_.push(std::move(gap), longest_wait(*settings_.rule));
  settings_.progress.raise();
}

void Input::decode(std::shared_ptr<InputBatch> batch) {
  context_.runtime.offload(
      [decoder = decoder_, batch = std::move(batch), done = settings_.progress] {
        decoder->decode(*batch);
        done.raise();
      });
}

// The stream's time is read first: whatever was stored before it lies within the last sequence of a
// later answer, and the reader tells when it has passed that. The first answer's own last sequence
// will not do, since the server reads that before it reads its clock.
Task<> Input::confirm_empty(Reader& reader) {
  Loop& loop = context_.loop;
  const Nanos copied_until = copies_.complete_until();
  const StreamInfo info = co_await inspect();
  if (info.last_sequence == queue_.position()) queue_.note_messages(info.messages);
  // After a stall, followers are heard a moment before what piled up meanwhile is committed.
  const Nanos settled_at = loop.now() + allowance_for(info) - info.quorum_silence.value_or(0);
  // Without a quorum, a leader's word is worth nothing.
  const bool is_asked = info.spec.replicas > 1 && info.quorum_silence;
  if (is_asked && holds_up_events()) {
    const bool is_empty = co_await presume_empty(reader, info);
    if (!is_empty) co_return;
  }
  for (Nanos asked_at = loop.now(); loop.now() < settled_at;) {
    const Nanos next = is_asked && holds_up_events() ? asked_at + kConfirmationPause : kNever;
    if (next <= loop.now()) {
      asked_at = loop.now();
      const StreamInfo again = co_await inspect();
      const bool is_empty = co_await presume_empty(reader, again);
      if (!is_empty) co_return;
      continue;
    }
    co_await loop.wait(wake_, std::min(settled_at, next) - loop.now());

    const bool has_messages = co_await accept_arrived(reader.take());
    if (has_messages) co_return;
  }
  confirmed_at_ = loop.now();
  quiet_until_ = loop.now() + kConfirmationPause;
  const StreamInfo reached = co_await inspect();
  if (reached.last_sequence > queue_.position()) {
    MessageBatch messages;
    const bool is_end = co_await ends_empty(loop, reader, wake_, reached.last_sequence, messages);
    if (!is_end) {
      co_await accept_arrived(std::move(messages));
      co_return;
    }
  }

  shares_stream_ = reached.last_sequence > queue_.position();
  // Either answer may be a deposed leader's: believe the lesser.
  std::optional<Nanos> vouched = std::min(vouched_time(info), vouched_time(reached));
  if (shares_stream_) {
    // The messages that the reader did not bring may have been ours, and removed just now.
    const StreamInfo afterwards = co_await inspect_holes(0);
    const bool has_messages = co_await accept_arrived(reader.take());
    if (has_messages) co_return;
    const StreamInfo& shorter =
        afterwards.last_sequence < reached.last_sequence ? afterwards : reached;
    if (shorter.last_sequence > accounted_for()) {
      std::vector<Skip> rest = {{accounted_for() + 1, shorter.last_sequence, queue_.floor(), {}}};
      if (afterwards.last_sequence > shorter.last_sequence) rest[0].to = afterwards.last_time;
      std::vector<Gap> gaps = co_await gaps_in(std::move(rest), afterwards);
      for (Gap& gap : gaps) accept(std::move(gap));
    }
    queue_.skip_to(shorter.last_sequence, shorter.last_time);
    vouched = std::min(vouched, vouched_time(afterwards));
  }
  if (vouched) queue_.vouch(std::min(*vouched, copied_until));
  if (awaited_ > queue_.floor()) {
    quiet_until_ = loop.now() + std::clamp(awaited_ - queue_.floor(), kConfirmationPause,
                                           kLongestConfirmationPause);
  }
  pending_ = 0;
  refresh_ = false;
  settings_.progress.raise();
}

Task<bool> Input::presume_empty(Reader& reader, StreamInfo info) {
  if (info.last_sequence > queue_.position()) {
    MessageBatch messages;
    const bool is_end =
        co_await ends_empty(context_.loop, reader, wake_, info.last_sequence, messages);
    if (!is_end) {
      co_await accept_arrived(std::move(messages));
      co_return false;
    }
  }
  queue_.presume(info.now);
  settings_.progress.raise();
  co_return true;
}

// Where the whole stream is ours, such a message is from before or after a change of its settings.
bool Input::has_strays(const MessageBatch& messages) const {
  std::string_view known;
  for (std::size_t index = 0; plan().filters.empty() && index < messages.size(); ++index) {
    const std::string_view subject = messages[index].subject;
    const auto matches = [subject](const auto& route) { return route.matches(subject); };
    if (std::exchange(known, subject) != subject && std::ranges::none_of(plan().routes, matches)) {
      return true;
    }
  }
  return false;
}

Task<> Input::keep_holding() {
  for (;;) {
    Nanos pause = kRetryPause;
    try {
      co_await hold_.move_to(std::min(logged_, queue_.position()) + 1);
      hold_problem_.clear();
      is_held_ = true;
      pause = kHoldPeriod;
    } catch (const BrokerError& error) {
      // A hold moves by way of a second one, for which max_consumers may leave only the reader's
      // place. So the reader steps aside.
      const bool makes_room =
          error.kind() == BrokerError::Kind::kRefused && std::exchange(is_held_, false);
      if (!makes_room) hold_problem_ = error.what();
    }
    wake_.raise();
    co_await context_.loop.wait(wake_holding_, pause);
  }
}

}  // namespace recon
