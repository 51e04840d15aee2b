#include "actors/shard/shard.h"

#include "actors/reporter.h"
#include "actors/shard/checkpoints.h"
#include "actors/shard/live_feed.h"
#include "actors/shard/log_feed.h"
#include "actors/shard/memory_share.h"
#include "actors/shard/publisher.h"
#include "actors/shard/query_desk.h"
#include "actors/shard/trail.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

constexpr Nanos kStallTime = 3 * kSecond;
constexpr Nanos kShortestRest = 500 * kMillisecond;

// Passes on what a shard's engine reports.
class Audience final : public Listener {
 public:
  Audience(Outbox& outbox, Trail& trail, LiveFeed& live)
      : outbox_(outbox), trail_(trail), live_(live) {}

  void on_activity(const Activity& activity) override {
    trail_.add(activity);
    live_.on_activity(activity);
  }
  bool wants(const OutcomeHeading& heading) override {
    outbox_wants_ = outbox_.wants(heading);
    return outbox_wants_ || live_.wants(heading);
  }
  void on_outcome(const Outcome& outcome) override {
    if (outbox_wants_) outbox_.on_outcome(outcome);
    live_.on_outcome(outcome, outbox_.era());
  }
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override {
    outbox_.on_rejected(number, time, rejected, place);
  }
  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override {
    outbox_.on_gap(number, time, gap);
  }
  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override {
    outbox_.on_rule(number, time, rule);
  }
  void on_deed(std::uint64_t number, const Activity& deed) override {
    outbox_.on_deed(number, deed);
  }
  void on_chain(std::uint64_t number, std::string_view link) override {
    outbox_.on_chain(number, link);
  }
  [[nodiscard]] bool full() const override { return outbox_.full() || trail_.full(); }

 private:
  Outbox& outbox_;
  Trail& trail_;
  LiveFeed& live_;
  bool outbox_wants_ = false;
};

// What lasts through a shard's loadings.
struct ShardActor {
  ShardSettings settings;
  Reporter<ShardStatus> reporter;
  Signal wake{};
  Forgeries forgeries{};
  LogReaderAddress log_reader{};
  bool has_new_log_reader = false;
  std::size_t shards_on_node = 1;
  bool is_finishing = false;

  void on(UseLogReader use) {
    log_reader = std::move(use.reader);
    has_new_log_reader = true;
  }
  void on(ShardsOnNode shards) { shards_on_node = shards.count; }
  void on(Finish /*finish*/) { is_finishing = true; }

  void stop_serving(std::string ShardStatus::*field, const char* reason) {
    reporter.status.serving = false;
    reporter.status.*field = reason;
    reporter.send();
  }
};

// A shard from one loading until it loses its place.
class Shard {
 public:
  Shard(Context& context, ShardActor& actor)
      : context_(context),
        actor_(actor),
        settings_(actor.settings),
        segments_(context.runtime.disk(),
                  {settings_.names.name, settings_.names.slot(settings_.shard)}),
        engine_(options()),
        outbox_(settings_.shard, [this] { return engine_.rule(); }),
        publisher_(context, settings_.names, settings_.shard, outbox_, actor.wake, actor.forgeries),
        trail_(context, settings_.names, settings_.shard, engine_, actor.wake),
        live_(context, settings_.names, settings_.shard, engine_, actor.wake),
        audience_(outbox_, trail_, live_),
        desk_(context, settings_.names, settings_.shard, engine_, trail_, actor.shards_on_node,
              actor.wake),
        checkpoints_(context, settings_.names, settings_.shard, settings_.snapshot_interval,
                     actor.wake, [this] { return trail_.save(); }) {}

  Task<> run(bool use_disk) {
    co_await load(use_disk);
    LogFeed feed(context_, {0, settings_.shard, position_, settings_.boundary, {}}, actor_.wake);
    actor_.has_new_log_reader = true;
    while (!actor_.is_finishing) {
      if (std::exchange(actor_.has_new_log_reader, false)) feed.sit_at(actor_.log_reader);
      const bool is_awaited = checkpoints_.awaits_frame(position_) || desk_.awaits_frame();
      desk_.note_current(feed.drained_at());
      auto entry = feed.take(is_awaited ? kDawn : engine_.next_timer(),
                             desk_.wants_clock() ? 0 : longest_rest());
      if (entry) {
        actor_.reporter.status.journal_bytes += checkpoints_.journal(*entry);
        co_await apply(*entry);
      }
      checkpoints_.consider(engine_, outbox_, position_, false);
      const auto target = feed.target();
      serving_ = target && position_.frame() >= *target;
      live_.serve(position_.frame(), serving_ && !is_silent());
      report();
      if (entry) {
        co_await context_.loop.sleep(0);  // the publisher's turn
        co_await wait_for_disk(context_);
      } else {
        // Snapshots fall due even while the clock stands still.
        co_await context_.loop.wait(actor_.wake, std::max(kStallTime, longest_rest()));
      }
    }
    co_await finish();
  }

 private:
  // With nothing to do but for a snapshot that may fall due.
  [[nodiscard]] Nanos longest_rest() const {
    const RulePtr rule = engine_.rule();
    if (!rule || !serving_ || live_.has_tenants() || checkpoints_.is_unfinished())
      return kShortestRest;
    return std::clamp(std::min(settings_.snapshot_interval, rule->history / 16), kShortestRest,
                      kMinute);
  }

  [[nodiscard]] bool is_silent() const {
    return engine_.rule() ? engine_.is_silent() : settings_.names.generation > 1;
  }

  [[nodiscard]] EngineOptions options() {
    CoolingOptions cooling = settings_.cooling;
    cooling.store = &segments_;
    // A segment is stored as one message.
    cooling.segment_bytes =
        std::min(cooling.segment_bytes, context_.broker.connection().max_payload / 2);
    return {.shard = settings_.shard,
            .compile = compile_definition,
            .cooling = cooling,
            .tells_activity = true};
  }

  Task<> load(bool use_disk) {
    const Names& names = settings_.names;
    Recovery recovery = co_await recover_shard(context_, names, settings_.shard, use_disk);
    std::string unstored_trail;
    if (recovery.snapshot) {
      engine_ = Engine(options(), recovery.snapshot->engine());
      position_ = recovery.snapshot->position();
      restore_outbox(outbox_, *recovery.snapshot);
      unstored_trail = recovery.snapshot->trail();
    }
    // Until the hand-over, what is stored there is the generation before's.
    if (!is_silent()) co_await publisher_.read_back();
    co_await trail_.start(unstored_trail);
    checkpoints_.resume(recovery, engine_);
    publishing_ = context_.loop.start(publisher_.run());
    for (const pb::JournalEntry& entry : recovery.journal) co_await apply(entry);
    note_progress();
    context_.runtime.probe().shard_loaded(names.name, recovery.from);
  }

  Task<> apply(const pb::JournalEntry& entry) {
    outbox_.set_era(entry.position().era());
    trail_.set_era(entry.position().era());
    for (std::string_view records = entry.records();;) {
      outbox_.set_max_payload(context_.broker.connection().max_payload);
      engine_.set_memory_limit(key_bytes_of_shard(settings_.node_bytes, actor_.shards_on_node));
      records = engine_.apply(records, audience_);
      const bool is_done = records.empty() && engine_.advance(entry.position().clock(), audience_);
      if (!outbox_.messages().empty()) publisher_.wake();
      if (is_done) break;
      co_await wait_for_disk(context_);
      while (!outbox_.has_ample_room() || trail_.full()) {
        report();
        co_await context_.loop.wait(actor_.wake);
      }
    }
    position_ = entry.position();
    if (outbox_.is_trusting()) co_await publisher_.check_trust(position_, engine_.last_number());
    note_progress();
  }

  void note_progress() {
    if (const RulePtr rule = engine_.rule()) publisher_.set_history(rule->history);
    if (!recovered_ && !is_silent() && position_.frame() >= settings_.boundary)
      recovered_ = engine_.totals();
  }

  Task<> finish() {
    desk_.close();
    trail_.seal();
    while (!outbox_.messages().empty() || trail_.is_storing() || checkpoints_.is_uploading()) {
      co_await context_.loop.wait(actor_.wake);
    }
    checkpoints_.consider(engine_, outbox_, position_, true);
    while (checkpoints_.is_uploading()) co_await context_.loop.wait(actor_.wake);
    report();
  }

  [[nodiscard]] const std::string& problem() const {
    if (!publisher_.problem().empty()) return publisher_.problem();
    return checkpoints_.problem().empty() ? trail_.problem() : checkpoints_.problem();
  }

  void report() {
    desk_.update(position_.frame(), position_.clock(), serving_ && !is_silent());
    // Most wakings are the publisher's, after which only the outbox has changed.
    const std::pair progress(position_.frame(), engine_.last_number());
    const bool has_advanced = std::exchange(reported_, progress) != progress;
    ShardStatus& status = actor_.reporter.status;
    bool has_changed = has_advanced;
    const auto set = [&has_changed](auto& member, const auto& value) {
      if (member == value) return;
      member = value;
      has_changed = true;
    };
    set(status.is_silent, is_silent());
    set(status.cold_keys, engine_.cold_keys());
    set(status.unpublished, outbox_.messages().size());
    set(status.problem, problem());
    set(status.breaks, desk_.breaks());
    if (has_advanced) {
      status.frame = position_.frame();
      status.clock = position_.clock();
      status.next_outcome = engine_.next_outcome();
      status.totals = engine_.totals();
      status.held_keys = engine_.held_keys();
    }
    if (!status.recovered) status.recovered = recovered_;
    if (std::exchange(status.serving, serving_) != serving_) {
      actor_.reporter.send();
    } else if (has_changed) {
      actor_.reporter.send_soon();
    }
  }

  Context& context_;
  ShardActor& actor_;
  const ShardSettings& settings_;
  DiskSegments segments_;
  Engine engine_;
  Outbox outbox_;
  Publisher publisher_;
  Trail trail_;
  LiveFeed live_;
  Audience audience_;
  QueryDesk desk_;
  Checkpoints checkpoints_;
  pb::LogPosition position_;
  std::optional<Totals> recovered_;
  std::optional<std::pair<std::uint64_t, std::uint64_t>> reported_;
  bool serving_ = false;
  Job publishing_;
};

}  // namespace

Task<> run_shard(Context& context, Inbox<ShardAddress>& inbox, ShardSettings settings,
                 Address<ShardStatus> node) {
  ShardActor actor{std::move(settings), {context.loop, node}};
  inbox.listen([&actor](auto message) {
    actor.on(std::move(message));
    actor.wake.raise();
  });
  for (bool use_disk = true; !actor.is_finishing;) {
    try {
      Shard shard(context, actor);
      co_await shard.run(use_disk);
      break;
    } catch (const NewerFormat& error) {
      actor.stop_serving(&ShardStatus::fatal, error.what());
      break;
    } catch (const Damaged& error) {
      actor.stop_serving(&ShardStatus::problem, error.what());
      use_disk = false;
    } catch (const Error& error) {
      actor.stop_serving(&ShardStatus::problem, error.what());
    }
    co_await context.loop.sleep(kRetryPause);
  }
  actor.reporter.send();
}

}  // namespace recon
