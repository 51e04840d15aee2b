#include "actors/router/rebuild_steps.h"

#include <algorithm>
#include <set>

#include "cluster/streams/generations.h"
#include "cluster/streams/log_writer.h"
#include "cluster/streams/snapshot_store.h"
#include "runtime/tap.h"

namespace recon {
namespace {

constexpr Nanos kStepPause = 50 * kMillisecond;
constexpr Nanos kLongestLag = 500 * kMillisecond;
constexpr int kMostSnapshotRounds = 3;
constexpr Nanos kLongestTidyingPause = kMinute;
// Nodes have stopped a cancelled generation by then, and will not make its streams again.
constexpr Nanos kStopTime = 5 * kSecond;

Task<std::vector<LoggedFrame>> log_ends(Broker& broker, RulePtr rule) {
  std::vector<LoggedFrame> ends;
  for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
    LoggedFrame last = co_await last_frame(broker, names_of(*rule, partition));
    ends.push_back(std::move(last));
  }
  co_return ends;
}

Nanos slowest_clock(const std::vector<LoggedFrame>& ends) {
  return std::ranges::min(ends, {}, [](const LoggedFrame& end) { return end.frame.clock(); })
      .frame.clock();
}

class RebuildSteps {
 public:
  explicit RebuildSteps(Router& router)
      : router_(router), context_(router.context), broker_(context_.broker) {}

  Task<> run() {
    for (Nanos pause = kStepPause;; co_await context_.loop.sleep(pause)) {
      if (!router_.has_caught_up) continue;
      try {
        pause = co_await take_step();
      } catch (const Error& error) {
        pause = kRetryPause;
        if (dynamic_cast<const BrokerError*>(&error) != nullptr) continue;
        pause = kLongestTidyingPause;
        context_.runtime.probe().log(
            Severity::kWarning, "could not tidy up after a rebuild",
            {{"reconciliation", router_.names.name}, {"reason", error.what()}});
      }
    }
  }

 private:
  // Returns the pause before the next.
  Task<Nanos> take_step() {
    const std::uint32_t own = router_.names.generation;
    const auto latest = co_await latest_rule(broker_, router_.names);
    if (!latest || latest->removed || !latest->rule_of(own)) co_return kRetryPause;
    if (latest->rule->generation == own) {
      if (latest->generations > 1) co_await tidy_up(*latest);
      co_return std::min(latest->rule->history / 4,
                         latest->rebuild || has_work_left_ ? kStopTime : kLongestTidyingPause);
    }
    Task<> step = latest->rebuild.value().is_sealing ? conclude(*latest) : seal(*latest);
    co_await step;
    co_return kStepPause;
  }

  // A log can be far ahead of its shards, and a snapshot shows that they have applied it.
  Task<> seal(RuleVersion latest) {
    Rebuild rebuild = latest.rebuild.value();
    const std::vector<LoggedFrame> before = co_await log_ends(broker_, latest.rule);
    const Nanos began = context_.loop.now();
    const std::vector<LoggedFrame> ends = co_await log_ends(broker_, rebuild.rule);
    const auto is_ready = [](const LoggedFrame& end) { return end.frame.silence().is_ready(); };
    if (!std::ranges::all_of(ends, is_ready) ||
        later(slowest_clock(ends), kLongestLag) < slowest_clock(before)) {
      co_return;
    }
    for (std::uint32_t partition = 0; partition < ends.size(); ++partition) {
      co_await await_snapshots(broker_, rebuild.rule, partition, ends[partition].sequence,
                               kStepPause);
    }
    if (context_.loop.now() - began > kLongestLag && ++slow_rounds_ < kMostSnapshotRounds)
      co_return;
    rebuild.is_sealing = true;
    co_await store_rule_after(broker_, router_.names, latest.with_rebuild(rebuild));
  }

  Task<> conclude(RuleVersion latest) {
    const RulePtr rule = latest.rebuild.value().rule;
    const std::vector<LoggedFrame> ends = co_await log_ends(broker_, rule);
    const std::vector<LoggedFrame> before = co_await log_ends(broker_, latest.rule);
    RuleVersion next = latest.with_rebuild(std::nullopt);
    next.rule = rule;
    next.defaults = kEdition;
    for (const LoggedFrame& end : ends) {
      if (end.sequence == 0 || end.frame.has_silence()) co_return;
    }
    for (const LoggedFrame& end : before) {
      if (!end.frame.is_sealed()) co_return;
      next.handed_over = std::max<Nanos>(next.handed_over, end.frame.clock());
    }
    co_await store_rule_after(broker_, router_.names, next);
    context_.runtime.probe().log(
        Severity::kInfo, "the rebuilt rule has taken over",
        {{"reconciliation", rule->name}, {"version", std::to_string(rule->version)}});
  }

  // A replaced generation's log and snapshots serve audits for one more `history`.
  Task<> tidy_up(RuleVersion latest) {
    using State = Generation::State;
    const std::vector<RuleVersion> versions = co_await all_rules(broker_, router_.names);
    const StreamInfo state = co_await broker_.stream_info(router_.names.state_stream());
    has_work_left_ = false;
    for (const Generation& each : generations_in(versions)) {
      const std::uint32_t number = each.rule->generation;
      if (each.ended == kNever || deleted_.contains(number)) continue;
      if (state.now < each.ended + kStopTime) {
        has_work_left_ = true;
        continue;
      }
      const auto log = co_await broker_.info_if_any(names_of(*each.rule).log_stream());
      if (log && !released_.contains(number)) co_await release_inputs(each, latest.rule);
      released_.insert(number);
      if (each.state == State::kReplaced && state.now < each.ended + latest.rule->history) continue;
      if (log) co_await delete_generation(each.rule, state.last_sequence + 1);
      deleted_.insert(number);
    }
  }

  Task<> release_inputs(Generation ended, RulePtr running) {
    const RulePtr rule = ended.rule;
    for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
      const Names names = names_of(*rule, partition);
      const auto log = co_await broker_.info_if_any(names.log_stream());
      if (!log) continue;
      const LoggedFrame last = co_await last_frame(broker_, names);
      for (const pb::Cursor& cursor : last.frame.cursors()) {
        const auto input = co_await broker_.info_if_any(cursor.stream());
        if (input && input->retention == Retention::kInterest)
          co_await broker_.release_holds(cursor.stream(), names.holder());
      }
    }
    for (std::uint32_t index = 0; index < rule->sources.size(); ++index) {
      const Source& source = rule->sources[index];
      const auto kept = index_of(running->sources, source.name);
      if (!source.is_copied() || (kept && running->sources[*kept].is_copied())) continue;
      const std::string stream = router_.names.copy_stream(source.name);
      const auto copy = co_await broker_.info_if_any(stream);
      if (!copy) continue;
      if (source.holds_rows()) co_await drop_slot({rule, index, TapRequest::Purpose::kRemove});
      co_await broker_.delete_stream(stream);
    }
  }

  // It would keep the database's WAL for ever.
  Task<> drop_slot(TapRequest request) {
    const Signal arrived;
    const auto tap = context_.runtime.endpoints().open_tap(std::move(request), arrived);
    while (!tap->has_ended()) {
      if (tap->take().empty()) co_await context_.loop.wait(arrived, kRetryPause);
    }
  }

  // The first log goes last, since it shows that there is work left. Manifests stay for the chains.
  Task<> delete_generation(RulePtr rule, std::uint64_t end) {
    const Names names = names_of(*rule);
    for (std::uint32_t shard = 0; shard < rule->shards; ++shard) {
      co_await broker_.purge(names.state_stream(), names.snapshot(shard, "chunk"), end);
    }
    for (std::uint32_t partition = rule->partitions; partition-- > 0;) {
      const std::string stream = names_of(*rule, partition).log_stream();
      const auto log = co_await broker_.info_if_any(stream);
      if (log) co_await broker_.delete_stream(stream);
    }
  }

  Router& router_;
  Context& context_;
  Broker& broker_;
  int slow_rounds_ = 0;
  bool has_work_left_ = false;
  std::set<std::uint32_t> released_;
  std::set<std::uint32_t> deleted_;
};

}  // namespace

Task<> see_to_rebuilds(Router& router) {
  RebuildSteps steps(router);
  co_await steps.run();
}

}  // namespace recon
