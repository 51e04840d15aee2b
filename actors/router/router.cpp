#include "actors/router/router.h"

#include <algorithm>

#include "actors/router/load_entry.h"
#include "actors/router/log_trimmer.h"
#include "actors/router/merge.h"
#include "actors/router/rebuild_steps.h"
#include "actors/router/stray_watch.h"
#include "cluster/inputs/split_message.h"
#include "cluster/inputs/start.h"
#include "cluster/streams/log_writer.h"
#include "cluster/streams/rule_store.h"

namespace recon {
namespace {

constexpr Nanos kAbsentInputPause = 300 * kMillisecond;
constexpr Nanos kSealedPause = 10 * kSecond;  // its node is about to stop it

// Takes up the log where it ends, and brings it to where events can be appended.
class RouterStart {
 public:
  RouterStart(Router& router, LogWriter& log)
      : context_(router.context), router_(router), log_(log), frame_(log.frame()) {}

  // Returns when the rule or the inputs have changed.
  Task<> run() {
    const Names& names = router_.names;
    if (frame_.is_sealed()) {
      router_.connectors = {};
      router_.report("");
      co_await context_.loop.sleep(kSealedPause);
      co_return;
    }
    const bool begins_rebuild = frame_.number() == 0 && names.generation > 1;
    Task<std::optional<RuleVersion>> finding =
        begins_rebuild ? latest_rule(context_.broker, names)
                       : rule_from(context_.broker, names, rule_sequence());
    const auto running = co_await finding;
    if (!running && frame_.number() > 0) {
      throw Error(
          "stream " + router_.names.state_stream() +
          " lacks the rule that the log was written under: restore the streams from a backup, "
          "or start afresh with `recon remove " +
          router_.names.name + "`");
    }
    const RulePtr rule = running ? running->rule_of(names.generation) : nullptr;
    if (!rule) throw Error("the rule is not stored yet");
    if (frame_.number() == 0) co_await begin_log(*running, rule);
    const auto next = co_await next_change(context_.broker, names, running->sequence);
    const bool is_sealed = next && !next->removed && ends_generation(*next, names.generation);
    if (is_sealed && router_.may_seal(frame_)) {
      co_await finish_load(context_, log_, rule);
      co_await go_without_proof(rule);
      frame_.set_is_sealed(true);
      co_await log_.append_for_all("");
      co_return;
    }

    router_.commands.resume(frame_);
    router_.commands.set_bounds(std::nullopt);
    router_.has_caught_up = !frame_.has_silence();
    if (frame_.has_silence()) co_await rebuilding_.emplace(router_, log_, *running).look();
    try {
      co_await merge_inputs(rule, next, next && !next->removed && !is_sealed);
      co_return;
    } catch (const InputUnusable& error) {
      router_.report(error.what());
    }
    if (!rebuilding_) co_await log_commands_alone(rule);
    if (rebuilding_) co_await context_.loop.sleep(kAbsentInputPause);
  }

 private:
  Task<> merge_inputs(RulePtr rule, std::optional<RuleVersion> next, bool may_be_remedy) {
    std::vector<InputPlan> plans;
    try {
      plans = co_await plan_inputs(context_.broker, rule, router_.names.partition);
      require_known_inputs(plans);
    } catch (const InputUnusable&) {
      // The clock cannot reach the next version's time, and that version may be the remedy.
      if (!may_be_remedy) throw;
      plans.clear();
    }
    if (const bool is_stuck =
            std::exchange(router_.lacks_lookup, false) || router_.connectors.have_problem();
        is_stuck && may_be_remedy) {
      plans.clear();
    }
    if (plans.empty()) {
      co_await finish_load(context_, log_, rule);
      co_await go_without_proof(rule);
      co_await finish_split_messages(context_.broker, log_, rule, router_.names.partition);
      co_await append_rule(log_, rule, *next, frame_.clock());
      router_.connectors = {};
      co_return;
    }
    co_await align_cursors(rule, plans);
    if (!rebuilding_) {
      router_.connectors.follow(context_, {rule, 0, frame_.inputs_from(), router_.clock_allowance},
                                frame_);
    }
    Merge merge(router_, log_, rule, plans, next, rebuilding_ ? &*rebuilding_ : nullptr);
    co_await merge.run();
  }

  // Takes the clock to the events that have gone ahead of it. A break that a straggler could have
  // prevented is then uncertain.
  Task<> go_without_proof(RulePtr rule) {
    if (frame_.clock() >= frame_.led_to()) co_return;
    Gap doubt{.stream = router_.names.log_stream(),
              .reason = "an input was given up before it had vouched for this time",
              .from = frame_.clock(),
              .to = frame_.led_to(),
              .kind = Gap::Kind::kBeforeStart};
    for (const Source& source : rule->sources) doubt.sources.push_back(source.name);
    ByteWriter record;
    write_gap(record, frame_.clock(), doubt);
    frame_.set_clock(frame_.led_to());
    co_await log_.append_for_all(record.view());
  }

  // Fills the pause before the next look for a stream that is not there. The clock stands still.
  Task<> log_commands_alone(RulePtr rule) {
    Loop& loop = context_.loop;
    // The attempt to merge may have changed our frame without storing it.
    LoggedFrame last = co_await last_frame(context_.broker, router_.names);
    if (last.frame.rule_sequence() != frame_.rule_sequence()) co_return;
    LogWriter log(context_, router_.names, std::move(last), log_.ration());
    router_.commands.resume(log.frame());
    FrameBuilder builder(rule, router_.names.partition);
    for (const Nanos end = loop.now() + kAbsentInputPause; loop.now() < end;) {
      co_await finish_load(context_, log, rule);
      builder.set_room(context_.broker.connection().max_payload, log.frame());
      if (router_.commands.drain(rule, log.frame().clock(), log.frame(), builder)) {
        builder.move_into(log.frame());
        co_await log.append();
      } else {
        co_await loop.wait(router_.wake, end - loop.now());
      }
    }
  }

  [[nodiscard]] std::uint64_t rule_sequence() const {
    return std::max<std::uint64_t>(frame_.rule_sequence(), 1);
  }

  Task<> begin_log(RuleVersion first, RulePtr rule) {
    const Names& names = router_.names;
    const bool has_lost_log = co_await has_snapshots(*rule);
    if (has_lost_log) {
      throw Error("stream " + names.log_stream() +
                  " is empty although snapshots refer to it: restore it, or start afresh with "
                  "`recon remove " +
                  names.name + "`");
    }
    if (names.generation == 1) {
      co_await append_rule(log_, nullptr, first, first.start());
      co_return;
    }
    const auto original = co_await rule_from(context_.broker, names, 1);
    if (!original || !first.rebuild) throw Error("the rule is not stored yet");
    frame_.mutable_silence()->set_reach(first.rebuild->carries_all ? kNever : first.rebuild->from);
    ByteWriter silence;
    write_silence(silence, 0, first.rule->definition, first.rule->edition);
    first.rule = rule;
    const Nanos from = std::max(original->start(), first.rebuild->from);
    co_await append_rule(log_, nullptr, first, from, std::string(silence.view()));
  }

  // Those of other partitions refer to other logs.
  Task<bool> has_snapshots(const Rule& rule) {
    const Names& names = router_.names;
    const auto any = co_await context_.broker.last_message(names.state_stream(), names.manifests());
    if (!any) co_return false;
    for (std::uint32_t shard = names.partition; shard < rule.shards; shard += rule.partitions) {
      const std::string subject = names.snapshot(shard, "manifest");
      const auto own = co_await context_.broker.last_message(names.state_stream(), subject);
      if (own) co_return true;
    }
    co_return false;
  }

  // A stream that has gone may come back with events, so the clock must not pass it.
  void require_known_inputs(const std::vector<InputPlan>& plans) const {
    if (frame_.changes_rule()) return;
    for (const pb::Cursor& cursor : frame_.cursors()) {
      if (std::ranges::count(plans, cursor.stream(), &InputPlan::stream) > 0) continue;
      throw InputUnusable("input stream " + cursor.stream() +
                              " is gone or has other subjects now: bring it back, or raise the "
                              "rule's version to go on without it",
                          true);
    }
  }

  // Leaves the frame with one cursor for each plan, in their order.
  Task<> align_cursors(RulePtr rule, const std::vector<InputPlan>& plans) {
    std::vector<pb::Cursor> old(frame_.cursors().begin(), frame_.cursors().end());
    frame_.clear_cursors();
    ByteWriter records;
    for (const InputPlan& plan : plans) {
      const auto known = std::ranges::find(old, plan.stream, &pb::Cursor::stream);
      std::optional<pb::Cursor> cursor;
      if (known != old.end()) {
        cursor = *known;
        old.erase(known);
      }
      InputStart start = co_await start_input(context_.broker, rule, plan, frame_, cursor);
      if (!cursor) {
        start.cursor.set_place(frame_.places());
        frame_.set_places(frame_.places() + 1);
        write_place(records, frame_.clock(), start.cursor.place(), plan.stream);
      }
      for (const Gap& doubt : start.doubts) write_gap(records, frame_.clock(), doubt);
      *frame_.add_cursors() = start.cursor;
    }
    for (const pb::Cursor& unused : old) co_await release(unused.stream());
    if (records.size() == 0 && !frame_.changes_rule()) co_return;
    frame_.set_changes_rule(false);
    frame_.clear_new_sources();
    co_await log_.append_for_all(records.view());
  }

  Task<> release(std::string stream) {
    try {
      co_await context_.broker.release_holds(stream, router_.names.holder());
    } catch (const BrokerError& error) {
      if (error.kind() == BrokerError::Kind::kUnavailable) throw;
    }
  }

  Context& context_;
  Router& router_;
  LogWriter& log_;
  pb::Frame& frame_;
  std::optional<Rebuilding> rebuilding_;
};

}  // namespace

Task<> run_router(Names names, Nanos clock_allowance, Context& context, Inbox<RouterAddress>& inbox,
                  Address<RouterStatus> node) {
  Router router{context, names, clock_allowance, {context.loop, node}};
  inbox.listen([&router](const Hints& hints) {
    if (hints.next_outcome < router.hints.next_outcome) router.wake.raise();
    router.hints = hints;
  });
  const Job trimming = context.loop.start(trim_log(context, names));
  Job watching;
  if (names.partition == 0) watching = context.loop.start(watch_for_strays(context, router));
  Job stepping;
  if (names.partition == 0) stepping = context.loop.start(see_to_rebuilds(router));
  LogRation ration(context, names);
  for (;;) {
    Nanos pause = 0;
    try {
      LoggedFrame last = co_await last_frame(context.broker, names);
      LogWriter log(context, names, std::move(last), ration);
      RouterStart start(router, log);
      co_await start.run();
    } catch (const Superseded&) {
      // Of two routers, one should get on with it.
      pause = static_cast<Nanos>(context.runtime.random() % kRetryPause);
    } catch (const BrokerError& error) {
      router.report(error.what());
      pause = kRetryPause;
    } catch (const Error& error) {
      router.report(error.what());
      pause = kAbsentInputPause;
    }
    co_await context.loop.sleep(pause);
  }
}

}  // namespace recon
