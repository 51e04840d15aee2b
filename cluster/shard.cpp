#include "cluster/shard.h"

#include "cluster/checkpoints.h"
#include "cluster/publisher.h"
#include "formats/rule_file.h"

namespace recon {
namespace {

constexpr Nanos kRetryPause = 200 * kMillisecond;
constexpr Nanos kStallTime = 3 * kSecond;

// A shard from one loading until it loses its place.
class Shard {
 public:
  Shard(Context& context, ShardLink& link)
      : context_(context),
        link_(link),
        memory_(*link.memory),
        segments_(context.runtime.disk(), {link.log->names.name, link.shard}),
        engine_(options()),
        outbox_(link.shard, [this] { return engine_.rule(); }),
        publisher_(context, link.log->names, link.shard, outbox_, link.wake),
        checkpoints_(context, link.log->names, link.shard, link.snapshot_interval, link.wake) {}

  Task<> run(bool use_disk) {
    co_await load(use_disk);
    const auto seat = std::make_shared<Seat>(
        Seat::Settings{link_.shard, position_, link_.boundary, link_.wake, link_.log->wake});
    link_.log->seats.with([&seat](auto& seats) { seats.push_back(seat); });
    link_.log->wake.raise();

    while (!link_.finish) {
      auto entry = seat->take(engine_.next_timer());
      if (entry) {
        checkpoints_.journal(*entry);
        co_await apply(*entry);
        checkpoints_.consider(engine_, outbox_, position_, false);
      }
      const auto target = seat->target();
      serving_ = target && position_.frame() >= *target;
      report();
      if (entry) {
        co_await context_.loop.sleep(0);  // the publisher's turn
        co_await wait_for_disk(context_);
      } else {
        // Outcomes age out even while the clock stands still, so snapshots must not wait for it.
        const bool was_woken = co_await context_.loop.wait(link_.wake, kStallTime);
        if (!was_woken) checkpoints_.consider(engine_, outbox_, position_, false);
      }
    }
    co_await finish();
  }

 private:
  [[nodiscard]] EngineOptions options() {
    CoolingOptions cooling = link_.cooling;
    cooling.store = &segments_;
    // A segment is stored as one message.
    cooling.segment_bytes =
        std::min(cooling.segment_bytes, context_.broker.connection().max_payload / 2);
    return {.shard = link_.shard, .compile = compile_definition, .cooling = cooling};
  }

  Task<> load(bool use_disk) {
    const Names& names = link_.log->names;
    Recovery recovery = co_await recover_shard(context_, names, link_.shard, use_disk);
    co_await publisher_.read_back();
    if (recovery.snapshot) {
      engine_ = Engine(options(), recovery.snapshot->engine());
      position_ = recovery.snapshot->position();
      for (const pb::UnpublishedMessage& message : recovery.snapshot->unpublished()) {
        outbox_.add({message.number(), message.topic(), message.body(), message.batched()});
      }
      // What the snapshot neither holds nor has yet to decide had been published.
      const auto& waiting = recovery.snapshot->unpublished();
      outbox_.mark_published(waiting.empty() ? engine_.last_number() : waiting[0].number() - 1);
    }
    checkpoints_.resume(recovery, engine_);
    publishing_ = context_.loop.start(publisher_.run());
    for (const pb::JournalEntry& entry : recovery.journal) co_await apply(entry);
    note_progress();
    context_.runtime.probe().shard_loaded(names.name, recovery.from);
  }

  Task<> apply(const pb::JournalEntry& entry) {
    for (std::string_view records = entry.records();;) {
      outbox_.set_max_payload(context_.broker.connection().max_payload);
      engine_.set_memory_limit(memory_.key_bytes());
      records = engine_.apply(records, outbox_);
      const bool is_done = records.empty() && engine_.advance(entry.position().clock(), outbox_);
      if (!outbox_.messages().empty()) publisher_.wake();
      if (is_done) break;
      co_await wait_for_disk(context_);
      while (!outbox_.has_ample_room()) {
        report();
        co_await context_.loop.wait(link_.wake);
      }
    }
    position_ = entry.position();
    note_progress();
  }

  void note_progress() {
    if (const RulePtr rule = engine_.rule()) publisher_.set_history(rule->history);
    if (!recovered_ && position_.frame() >= link_.boundary) recovered_ = engine_.totals();
  }

  Task<> finish() {
    while (!outbox_.messages().empty() || checkpoints_.is_uploading()) {
      co_await context_.loop.wait(link_.wake);
    }
    checkpoints_.consider(engine_, outbox_, position_, true);
    while (checkpoints_.is_uploading()) co_await context_.loop.wait(link_.wake);
    report();
  }

  void report() {
    // Most wakings are the publisher's, after which only the outbox has changed.
    const std::pair progress(position_.frame(), engine_.last_number());
    const bool has_advanced = std::exchange(reported_, progress) != progress;
    const bool is_news = link_.status.with([&](ShardStatus& status) {
      status.cold_keys = engine_.cold_keys();
      status.unpublished = outbox_.messages().size();
      status.problem = publisher_.problem().empty() ? checkpoints_.problem() : publisher_.problem();
      if (has_advanced) {
        status.frame = position_.frame();
        status.clock = position_.clock();
        status.next_outcome = engine_.next_outcome();
        status.totals = engine_.totals();
        status.held_keys = engine_.held_keys();
      }
      if (!status.recovered) status.recovered = recovered_;
      return std::exchange(status.serving, serving_) != serving_;
    });
    if (is_news) link_.wake_node.raise();
  }

  Context& context_;
  ShardLink& link_;
  MemoryShare::Claim memory_;
  DiskSegments segments_;
  Engine engine_;
  Outbox outbox_;
  Publisher publisher_;
  Checkpoints checkpoints_;
  pb::LogPosition position_;
  std::optional<Totals> recovered_;
  std::optional<std::pair<std::uint64_t, std::uint64_t>> reported_;
  bool serving_ = false;
  Job publishing_;
};

}  // namespace

Task<> run_shard(Context& context, std::shared_ptr<ShardLink> link) {
  const auto stop_serving = [&link](std::string ShardStatus::*field, const char* reason) {
    link->status.with([&](ShardStatus& status) {
      status.serving = false;
      status.*field = reason;
    });
  };
  for (bool use_disk = true; !link->finish;) {
    try {
      Shard shard(context, *link);
      co_await shard.run(use_disk);
      break;
    } catch (const NewerFormat& error) {
      stop_serving(&ShardStatus::fatal, error.what());
      break;
    } catch (const Damaged& error) {
      stop_serving(&ShardStatus::problem, error.what());
      use_disk = false;
    } catch (const Error& error) {
      stop_serving(&ShardStatus::problem, error.what());
    }
    co_await context.loop.sleep(kRetryPause);
  }
  link->status.with([](ShardStatus& status) { status.finished = true; });
  link->wake_node.raise();
}

}  // namespace recon
