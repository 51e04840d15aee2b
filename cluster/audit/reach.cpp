#include "cluster/audit/reach.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/inputs/loss.h"
#include "cluster/inputs/peek.h"
#include "cluster/streams/log_writer.h"
#include "formats/extract/subject.h"
#include "formats/rules/change.h"
#include "formats/rules/inlet.h"

namespace recon {
namespace {

constexpr std::size_t kMostSubjects = 10'000;
constexpr std::uint64_t kMostHoles = 100'000;

Task<std::vector<InputPlan>> plans_of(Broker& broker, RulePtr rule) {
  std::vector<InputPlan> all;
  for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
    const std::vector<InputPlan> plans = co_await plan_inputs(broker, rule, partition);
    all.insert(all.end(), plans.begin(), plans.end());
  }
  co_return all;
}

class ReachFinder {
 public:
  ReachFinder(Audit& audit, RulePtr next)
      : audit_(audit), running_(*audit.rule), next_(std::move(next)) {}

  Task<Reach> run(std::optional<Totals> totals, Nanos asked) {
    const StreamInfo history = co_await fresh_info(audit_, audit_.names().history_stream());
    now_ = history.now;
    const std::vector<RuleVersion> versions = co_await all_rules(audit_.broker, audit_.names());
    if (versions.empty()) throw try_again("the rule is not stored yet");
    const RuleVersion& first = versions.front();
    start_ = first.start();
    check_copies();
    plans_ = co_await plans_of(audit_.broker, next_);
    for (const InputPlan& plan : plans_) co_await check_stream(plan, first);
    co_await check_subjects(audit_.rule, kNever);
    for (std::size_t index = 1; index < versions.size(); ++index)
      co_await check_change(versions[index - 1], versions[index]);
    LoggedFrame last;
    for (std::uint32_t partition = running_.partitions; partition-- > 0;) {
      last = co_await last_frame(audit_.broker, names_of(running_, partition));
      if (last.frame.lost_until() != 0)
        limit(std::min<Nanos>(last.frame.lost_until(), now_), "input has been lost");
    }
    if (last.frame.loads() > 0 && next_->partitions > 1)
      throw InputUnusable("files have been loaded, which a rule with partitions cannot take",
                          false);

    // The rebuild takes time, in which more is forgotten.
    const auto kept_since = [this](Nanos span) { return now_ - span + span / 8; };
    const auto has_answers = [](const auto& source) { return source.second.repaired > 0; };
    if (history.first_sequence > 1 && (!totals || last.frame.loads() > 0 || totals->redriven > 0 ||
                                       std::ranges::any_of(totals->punctuality, has_answers))) {
      limit(kept_since(running_.history), "loads, repairs and redrives are kept for `history`");
    }
    if (const Nanos remembered = kept_since(running_.remember); first.since < remembered) {
      // The end of a forgotten key must not be taken for a key that lacks its beginning.
      if (reach_.from != kDawn && reach_.from < remembered)
        reach_.from = std::min(later(reach_.from, longest_wait(*next_)), remembered);
      if (!totals || totals->keys.of(Status::kResolved) > 0 ||
          totals->links.contains(std::string(kManualPass))) {
        limit(remembered, "resolutions and links are kept for `remember`");
      }
    }
    if (asked > now_) throw InputUnusable("a rebuild cannot start in the future", false);
    if (asked > reach_.from) limit(asked, "that was asked for");
    co_return reach_;
  }

 private:
  void limit(Nanos from, std::string reason) {
    if (from <= start_) return;
    reach_.from = std::max(reach_.from, from);
    give_reason(std::move(reason));
  }

  void give_reason(std::string reason) {
    if (std::ranges::count(reach_.reasons, reason) == 0)
      reach_.reasons.push_back(std::move(reason));
  }

  void cannot_read(const std::string& source, std::string_view why, Nanos until = kNever) {
    const std::string reason =
        fmt::format("the events of {} cannot be read again, as {}", source, why);
    if (until != kNever) return limit(until, reason);
    reach_.carries_all = true;
    give_reason(reason);
  }

  // A new source may be a removed one under another name.
  [[nodiscard]] bool may_stand_for(const Source& source, const std::string& name) const {
    return source.name == name ||
           (!index_of(next_->sources, name) && !index_of(running_.sources, source.name));
  }

  [[nodiscard]] bool may_go_on(const std::string& name) const {
    return std::ranges::any_of(next_->sources,
                               [&](const Source& each) { return may_stand_for(each, name); });
  }

  // Until the hand-over only the running rule's connectors are at work.
  void check_copies() {
    const std::vector<std::string> lines = rule_differences(running_, *next_);
    for (const Source& source : next_->sources) {
      const auto index = index_of(running_.sources, source.name);
      const bool was_copied = index && running_.sources[*index].is_copied();
      if (source.is_copied() && !was_copied) {
        throw InputUnusable(fmt::format("source {} has yet to be copied: apply a version that "
                                        "only adds it, and then rebuild",
                                        source.name),
                            false);
      }
      if (!was_copied) continue;
      if (inlet_in_words(source) != inlet_in_words(running_.sources[*index])) {
        cannot_read(source.name, "it is read from elsewhere now");
      } else if (source.holds_rows() && has_line_on(lines, source)) {
        cannot_read(source.name, "only what the running rule reads of its table was copied");
      } else {
        continue;
      }
      reach_.from = now_;
    }
  }

  // The keys of then may still be held.
  Task<> check_change(RuleVersion before, RuleVersion after) {
    if (before.rebuild && after.rule->generation != before.rule->generation) {
      limit(before.rebuild->carries_all ? after.handed_over : before.rebuild->from,
            fmt::format("the rebuild of version {} has carried keys over", after.rule->version));
      co_return;
    }
    for (const Source& source : before.rule->sources) {
      const auto index = index_of(after.rule->sources, source.name);
      if (!index || !may_go_on(source.name)) continue;
      const Source& moved = after.rule->sources[*index];
      if (inlet_in_words(source) != inlet_in_words(moved)) {
        cannot_read(source.name, "it is read from elsewhere now", after.time);
      } else if (source.subjects != moved.subjects || source.stream != moved.stream) {
        co_await check_subjects(before.rule, after.time);
      }
    }
  }

  Task<> check_stream(InputPlan plan, RuleVersion first) {
    const StreamInfo info = co_await fresh_info(audit_, plan.stream);
    // The first edition's frames do not tell of a loss for good.
    if (first.rule->edition < 2 && !plan.is_copy && info.created > first.time &&
        (info.messages == 0 || info.first_time >= info.created))
      limit(info.created, fmt::format("stream {} is newer than the rule", plan.stream));
    const LossFinder loss(audit_.broker, next_, plan);
    if (!plan.is_copy && loss.overwrites_lose_nothing(info) &&
        !may_have_dropped(info, info.created))
      co_return;
    const std::uint64_t holes = hole_count(info);
    if (holes > kMostHoles || (holes > 0 && info.retention != Retention::kLimits)) {
      limit(now_, fmt::format("stream {} does not keep what has been read", plan.stream));
    } else if (holes > 0) {
      const StreamInfo listed = co_await audit_.broker.stream_holes(plan.stream);
      const std::uint64_t last = listed.holes.empty() ? 0 : listed.holes.back();
      const auto next = co_await peek_at(audit_.broker, plan.stream, "", last + 1);
      limit(next ? next->time : now_, fmt::format("stream {} has lost messages", plan.stream));
    } else if (info.first_sequence > info.initial_sequence) {
      limit(info.messages > 0 ? info.first_time : (info.last_time > 0 ? info.last_time + 1 : now_),
            fmt::format("stream {} no longer has its first messages", plan.stream));
    }
  }

  // A source's subjects may have moved, as for partitions, while its events are still its own.
  Task<> check_subjects(RulePtr rule, Nanos until) {
    std::vector<InputPlan> before;
    try {
      before = co_await plans_of(audit_.broker, rule);
    } catch (const InputUnusable& error) {
      cannot_read(fmt::format("version {}", rule->version), error.what(), until);
    }
    for (const InputPlan& plan : before) {
      for (const InputPlan::Route& route : plan.routes) {
        const std::string& source = rule->sources[route.source].name;
        if (plan.is_copy || !may_go_on(source)) continue;
        for (const std::string& filter : route.filters) {
          const bool is_read = co_await is_read_again(source, plan.stream, filter);
          if (!is_read) cannot_read(source, "the new rule does not read all of " + filter, until);
        }
      }
    }
  }

  Task<bool> is_read_again(std::string source, std::string stream, std::string filter) {
    std::vector<std::string> filters;
    for (const InputPlan& plan : plans_) {
      for (const InputPlan::Route& route : plan.routes) {
        if (plan.stream == stream && may_stand_for(next_->sources[route.source], source))
          filters.insert(filters.end(), route.filters.begin(), route.filters.end());
      }
    }
    if (any_covers(filters, filter)) co_return true;
    const auto subjects = co_await audit_.broker.list_subjects(stream, filter, kMostSubjects);
    co_return subjects&& std::ranges::all_of(
        *subjects, [&](const auto& each) { return any_covers(filters, each.first); });
  }

  Audit& audit_;
  const Rule& running_;
  RulePtr next_;
  std::vector<InputPlan> plans_;
  Nanos now_ = 0;
  Nanos start_ = kDawn;
  Reach reach_;
};

}  // namespace

Task<Reach> find_reach(Audit& audit, RulePtr next, std::optional<Totals> totals, Nanos asked) {
  Reach reach;
  const std::function<Task<>()> find = [&]() -> Task<> {
    ReachFinder finder(audit, next);
    reach = co_await finder.run(totals, asked);
  };
  co_await attempt(audit, find);
  co_return reach;
}

}  // namespace recon
