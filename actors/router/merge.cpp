#include "actors/router/merge.h"

#include <algorithm>

#include "actors/router/load_entry.h"

namespace recon {
namespace {

// Lets a frame gather more events under a light load, since each one wakes every shard.
constexpr Nanos kFramePause = 3 * kMillisecond;
// Far behind, nothing is urgent, and full frames cost every later stage less.
constexpr Nanos kBacklogFramePause = 25 * kMillisecond;
constexpr std::uint64_t kDeepBacklog = 5000;
constexpr Nanos kBusyTickPeriod = 50 * kMillisecond;
constexpr Nanos kIdleTickPeriod = 2 * kSecond;
// By then the shards have said when a new key is due.
constexpr Nanos kHintDelay = kSecond;
constexpr Nanos kReportPeriod = 200 * kMillisecond;
constexpr Nanos kChangePeriod = 3 * kSecond;

Nanos shortest_timer(const Rule& rule) {
  // A business day may be about to end.
  Nanos shortest = rule.within.value_or(kNever).length;
  for (const Source& source : rule.sources)
    shortest = std::min(shortest, source.within.value_or(kNever).length);
  for (const Action& action : rule.actions) shortest = std::min(shortest, action.after.length);
  return shortest;
}

// A straggler's timers must lie beyond all that has overtaken it. Among the events of one source,
// and under passes or a sequence, the order itself decides.
Nanos most_lead_of(const Rule& rule, const std::vector<InputPlan>& plans) {
  constexpr Nanos kMostLead = 3 * kSecond;
  if (rule.edition < 2 || !rule.passes.empty() || !rule.sequence.sources.empty()) return 0;
  SourceSet read = 0;
  for (const InputPlan& plan : plans) {
    SourceSet own = 0;
    for (const InputPlan::Route& route : plan.routes) own |= source_bit(route.source);
    if (plan.is_copy || !plan.steps.empty() || (read & own) != 0) return 0;
    read |= own;
  }
  return std::min(kMostLead, shortest_timer(rule));
}

}  // namespace

Task<> append_rule(LogWriter& log, RulePtr before, RuleVersion version, Nanos inputs_from,
                   std::string records) {
  pb::Frame& frame = log.frame();

  ByteWriter record;
  record.raw(records);
  write_rule(record, frame.clock(), version.rule->definition, version.rule->edition,
             packed_authorship(*version.rule));
  frame.set_format(version.rule->edition);
  frame.set_changes_rule(true);
  frame.set_rule_sequence(version.sequence);
  for (const Source& source : version.rule->sources) {
    const bool is_new = !before || !index_of(before->sources, source.name);
    if (is_new && version.rule->edition >= 2) frame.add_new_sources(source.name);
  }
  // Before any input has been opened, the first version's start still holds.
  if (frame.number() == 0 || frame.clock() > 0) frame.set_inputs_from(inputs_from);
  co_await log.append_for_all(record.view());
}

Merge::Merge(Router& router, LogWriter& log, RulePtr rule, std::vector<InputPlan> plans,
             std::optional<RuleVersion> next_rule, Rebuilding* rebuilding)
    : context_(router.context),
      router_(router),
      log_(log),
      rule_(std::move(rule)),
      plans_(std::move(plans)),
      next_rule_(std::move(next_rule)),
      rebuilding_(rebuilding),
      builder_(rule_, router.names.partition),
      clock_(log.frame().clock()),
      led_to_(log.frame().led_to()),
      most_lead_(rebuilding != nullptr ? 0 : most_lead_of(*rule_, plans_)) {
  for (const InputPlan& plan : plans_) {
    const Input::Settings settings{rule_,
                                   plan,
                                   router.clock_allowance,
                                   log.frame().inputs_from(),
                                   router.wake,
                                   router.connectors.of(plan.routes.front().source)};
    const pb::Cursor& cursor = log.frame().cursors(static_cast<int>(inputs_.size()));
    inputs_.push_back(std::make_unique<Input>(context_, settings, cursor, clock_));
  }
}

Task<> Merge::run() {
  Loop& loop = context_.loop;
  const Job watching = loop.start(watch_for_changes());
  const Job reporting = loop.start(keep_reporting());
  while (!inputs_changed_) {
    if (next_rule_ && next_rule_->removed) throw Error("the reconciliation is being removed");
    if (is_sealed() && router_.may_seal(log_.frame())) co_return;
    co_await finish_load(context_, log_, rule_);
    co_await follow_copies();
    builder_.set_room(context_.broker.connection().max_payload, log_.frame());
    builder_.set_target(log_.ration().frame_bytes());
    // Commands go first, or a backlog would leave them no room.
    const bool has_commands = router_.commands.drain(rule_, clock_, log_.frame(), builder_);
    const bool begins_load = log_.frame().has_load();
    if (!begins_load) fill_frame();
    ask_empty_inputs();
    const bool rule_is_due = !begins_load && has_passed(rule_time());
    const bool command_is_due = clock_ >= router_.commands.due_time(*rule_);
    const bool has_caught_up = rebuilding_ != nullptr && !begins_load && !has_commands &&
                               !command_is_due && !router_.commands.is_behind() &&
                               has_passed(rebuilding_->ceiling());
    if (has_caught_up && clock_ == log_.frame().clock()) {
      const bool has_taken_over = co_await rebuilding_->go_on();
      if (has_taken_over) co_return;
      continue;
    }
    if (!rule_is_due && !command_is_due && !has_commands && !has_caught_up && builder_.empty() &&
        !tick_is_ready()) {
      if (rebuilding_ != nullptr && router_.commands.is_behind()) {
        co_await loop.wait(router_.wake, kReportPeriod);
        co_await rebuilding_->look();
        continue;
      }
      const Nanos timeout = is_ticking_ ? kNever : ticked_at_ + tick_period() - loop.now();
      co_await loop.wait(router_.wake, timeout);
      continue;
    }
    // Asked after the inputs have vouched: a stream with an event before the clock exists by now.
    const bool lacks_input = co_await has_new_stream(context_.broker, rule_, plans_);
    if (lacks_input) co_return;
    if (rule_is_due) {
      log_.frame().set_clock(clock_);
      co_await append_rule(log_, rule_, *next_rule_, clock_);
      co_return;
    }
    co_await append_frame();
  }
}

// A sourced message has the time at which it was copied, and nothing tells when its origin stored
// it. So no event passes while a copy may be behind, and the span in which one was gets a grace:
// all of its events go before its deadlines.
Task<> Merge::follow_copies() {
  Nanos complete = kNever;
  Nanos prompt = kDawn;
  for (const auto& input : inputs_) {
    if (std::ranges::none_of(input->plan().steps, &CopyStep::restamps)) continue;
    complete = std::min(complete, input->copies().complete_until());
    prompt = std::max(prompt, input->copies().prompt_since());
  }
  if (complete <= ceiling_) co_return;
  pb::Frame& frame = log_.frame();
  if (prompt > std::max(clock_, grace_until_) && edition_of(frame) >= 2) {
    ByteWriter record;
    write_grace(record, frame.clock(), prompt, true);
    co_await log_.append_for_all(record.view());
    grace_until_ = prompt;
  }
  ceiling_ = complete;
}

bool Merge::is_sealed() const {
  return next_rule_ && ends_generation(*next_rule_, rule_->generation);
}

// A new version or generation must find all events behind the clock, so none goes ahead then.
Nanos Merge::lead_end() const {
  return next_rule_ || most_lead_ == 0 ? kDawn : std::min(next_stop(), later(clock_, most_lead_));
}

void Merge::fill_frame() {
  const auto is_presumed_empty = [](const auto& input) {
    return input->queue().likely_horizon() > input->queue().horizon();
  };
  if (drain_inputs(std::min(next_stop(), ceiling_), false) && lead_end() > clock_ &&
      std::ranges::any_of(inputs_, is_presumed_empty)) {
    builder_.lead_from(clock_);
    drain_inputs(lead_end(), true);
    builder_.lead_from(std::nullopt);
  }
  for (const auto& input : inputs_) input->on_drained();
}

bool Merge::drain_inputs(Nanos end, bool is_ahead) {
  for (;;) {
    // A decoding actor may finish at any moment, so each queue is looked at once.
    InputQueue* lowest = nullptr;
    std::pair<Nanos, bool> lowest_rank;
    Nanos limit = end;
    for (const auto& input : inputs_) {
      const bool is_ready = input->queue().is_ready();
      const InputQueue& queue = input->queue();
      const std::pair rank(is_ahead ? queue.likely_horizon() : queue.horizon(), !is_ready);
      if (lowest == nullptr || rank < lowest_rank) {
        if (lowest != nullptr) limit = std::min(limit, lowest_rank.first);
        lowest = &input->queue();
        lowest_rank = rank;
      } else {
        limit = std::min(limit, rank.first);
      }
    }
    const auto [horizon, must_wait] = lowest_rank;
    if (!is_ahead) clock_ = std::max(clock_, std::min(horizon, end));
    if (lowest == nullptr || must_wait || horizon > limit) return true;
    const pb::Cursor& cursor = lowest->cursor();
    const std::pair before(cursor.sequence(), cursor.records());
    const bool has_room = lowest->drain(limit, builder_);
    if (!is_ahead) {
      clock_ = std::max(clock_, std::min(limit, lowest->horizon()));
    } else if (std::pair(cursor.sequence(), cursor.records()) != before) {
      led_to_ = std::max(led_to_, cursor.time());
    }
    if (!has_room) return false;
  }
}

// Another version may cut a message into other records, so one that is partly in the log is
// finished first. So is a look back, which serves this version's sources.
Nanos Merge::rule_time() const {
  if (!next_rule_ || is_sealed()) return kNever;
  // The same version under a later edition has no time to keep to.
  const bool is_same = next_rule_->rule->version == rule_->version && !next_rule_->removed;
  Nanos time = std::max(is_same ? kDawn : next_rule_->time, led_to_ > 0 ? led_to_ : kDawn);
  for (const auto& input : inputs_) {
    const pb::Cursor& cursor = input->queue().cursor();
    if (cursor.sequence() < cursor.earlier_through()) return kNever;
    if (cursor.records() > 0) time = std::max(time, cursor.time());
  }
  return time;
}

// Where the clock halts for something other than an event.
Nanos Merge::next_stop() const {
  if (router_.commands.is_behind()) return kDawn;
  return std::min({rule_time(), router_.commands.due_time(*rule_),
                   rebuilding_ != nullptr ? rebuilding_->ceiling() : kNever});
}

bool Merge::has_passed(Nanos time) const {
  return builder_.empty() && clock_ >= time &&
         std::ranges::all_of(inputs_,
                             [time](const auto& input) { return input->queue().horizon() > time; });
}

void Merge::ask_empty_inputs() {
  Nanos waiting = later(next_stop(), 1);
  for (const auto& input : inputs_) {
    if (!input->queue().empty()) waiting = std::min(waiting, input->queue().horizon());
  }
  // Without a waiting event, the clock is still to catch up with those that went ahead.
  const bool may_lead = waiting <= lead_end();
  if (waiting == kNever) waiting = led_to_ > clock_ ? led_to_ : kDawn;
  for (const auto& input : inputs_) input->await_time(waiting, may_lead);
}

// A tick first has every empty input confirmed, and is appended if that moved the clock.
bool Merge::tick_is_ready() {
  const Nanos now = context_.loop.now();
  if (!is_ticking_ && now >= ticked_at_ + tick_period()) {
    is_ticking_ = true;
    for (const auto& input : inputs_) input->refresh();
  }
  if (!is_ticking_ || std::ranges::any_of(inputs_, &Input::is_refreshing)) return false;
  is_ticking_ = false;
  ticked_at_ = now;
  is_catching_up_ = std::ranges::any_of(
      inputs_, [](const auto& input) { return input->pending() > 0 || !input->queue().empty(); });
  return clock_ > log_.frame().clock();
}

Nanos Merge::tick_period() const {
  if (is_catching_up_ || led_to_ > log_.frame().clock() || context_.loop.now() < busy_until_)
    return kBusyTickPeriod;
  const Nanos due = std::max(router_.hints.next_outcome, log_.frame().clock());
  return std::clamp(due - log_.frame().clock(), kBusyTickPeriod, kIdleTickPeriod);
}

Task<> Merge::append_frame() {
  Loop& loop = context_.loop;
  const Nanos started = loop.now();
  const bool is_large = builder_.is_over_half_full();
  const std::vector<std::string> gaps = builder_.gap_streams();
  if (!builder_.empty() && shortest_timer(*rule_) < kIdleTickPeriod) {
    busy_until_ = started + kHintDelay;
  }
  ticked_at_ = started;

  pb::Frame& frame = log_.frame();
  frame.set_clock(clock_);
  frame.set_led_to(led_to_ > clock_ ? led_to_ : 0);
  frame.clear_cursors();
  for (const auto& input : inputs_) *frame.add_cursors() = input->queue().cursor();
  builder_.move_into(frame);
  co_await log_.append();

  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    inputs_[index]->on_logged(frame.cursors(static_cast<int>(index)).sequence());
  }
  for (const std::string& stream : gaps) context_.runtime.probe().gap_logged(rule_->name, stream);
  const bool is_far_behind = std::ranges::any_of(
      inputs_, [](const auto& input) { return input->pending() >= kDeepBacklog; });
  is_catching_up_ = is_catching_up_ || is_far_behind;
  if (is_large) co_return;
  const Nanos pause = is_far_behind ? kBacklogFramePause : kFramePause;
  co_await loop.sleep(started + pause - loop.now());
}

Task<> Merge::watch_for_changes() {
  Loop& loop = context_.loop;
  const std::uint64_t rule_sequence = log_.frame().rule_sequence();
  for (Nanos checked_at = loop.now(); !inputs_changed_;) {
    co_await loop.sleep(kReportPeriod);
    const bool is_due = loop.now() - checked_at >= kChangePeriod;
    try {
      if (!next_rule_ && (is_due || router_.hints.newest_version > rule_->version)) {
        next_rule_ = co_await next_change(context_.broker, router_.names, rule_sequence);
      }
      if (is_due) {
        checked_at = loop.now();
        const auto plans = co_await plan_inputs(context_.broker, rule_, router_.names.partition);
        inputs_changed_ = plans != plans_;
      }
    } catch (const BrokerError&) {
      continue;  // the inputs report trouble with NATS themselves
    } catch (const Error&) {
      inputs_changed_ = true;  // starting again reports it
    }
    // The clock cannot reach the next version's time, and that version may be the remedy.
    router_.lacks_lookup = std::ranges::any_of(inputs_, &Input::lacks_lookup);
    if (next_rule_ && (router_.lacks_lookup || router_.connectors.have_problem()))
      inputs_changed_ = true;
    if (next_rule_ || inputs_changed_) router_.wake.raise();
  }
}

Task<> Merge::keep_reporting() {
  for (;;) {
    std::vector<pb::InputReport> inputs;
    for (const auto& input : inputs_) inputs.push_back(input->report());
    router_.report(log_.problem().empty() ? router_.commands.problem() : log_.problem(),
                   std::move(inputs));
    co_await context_.loop.sleep(kReportPeriod);
  }
}

}  // namespace recon
