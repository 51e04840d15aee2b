#include "cluster/audit/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "cluster/audit/log_account.h"
#include "cluster/streams/log_writer.h"

namespace recon {
namespace {

// A frame may hold records at its very clock, so taking in all that is known means waiting for the
// clock to move on.
Task<> find_end(Audit& audit, std::optional<Nanos> asked, PeriodReport& report) {
  const LogClocks clocks = co_await read_clocks(audit);
  const StreamInfo log = co_await audit.broker.stream_info(audit.names().log_stream());
  const Nanos present = whole_milliseconds(std::max(log.now, clocks.newest)) + kMillisecond;
  const Nanos wanted = whole_milliseconds(asked.value_or(present));
  const Nanos clock = co_await await_clocks(audit, std::min(wanted, present));
  report.to = std::min(wanted, whole_milliseconds(clock));
  report.ends_earlier = report.to < wanted;
}

void require_period(const PeriodReport& report, std::optional<Nanos> asked_from) {
  if (report.to <= 0) {
    throw EmptyPeriod(
        "there is nothing to report: the log's clock has not started, or the log has lost its end");
  }
  if (report.from.value_or(kDawn) < report.to) return;
  if (report.from != asked_from) {
    throw EmptyPeriod(fmt::format("the period is over before {}, where the history begins",
                                  format_time(*report.from)));
  }
  throw EmptyPeriod(fmt::format("the period must begin before {}, {}", format_time(report.to),
                                report.ends_earlier ? "the cluster's clock" : "its end"));
}

// What one generation's logs tell of the period.
struct Stretch {
  Generation generation;
  std::vector<std::vector<AuditStart>> partitions;

  [[nodiscard]] bool has_read_from(Nanos time) const {
    return !generation.carries_all && generation.from <= time;
  }
  [[nodiscard]] bool starts_before(Nanos time) const {
    return std::ranges::all_of(partitions, [time](const auto& starts) {
      return std::ranges::all_of(starts, [time](const AuditStart& start) {
        return start.base.manifest() == 0 || start.base.position().clock() < time;
      });
    });
  }
};

// Oldest first. It moves the period's start to where the logs reach back.
Task<std::deque<Stretch>> find_stretches(Audit& audit, std::vector<Generation> generations,
                                         PeriodReport& report) {
  const auto just_after = [](Nanos clock) { return whole_milliseconds(clock) + kMillisecond; };
  while (generations.size() > 1 && generations.back().handed_over >= report.to)
    generations.pop_back();
  std::deque<Stretch> stretches;
  for (;; generations.pop_back()) {
    Stretch& stretch = stretches.emplace_front(Stretch{generations.back(), {}});
    Audit own = audit.of(stretch.generation);
    const Nanos began = stretch.generation.handed_over;
    for (std::uint32_t partition = 0; began != kDawn && partition < own.rule->partitions;
         ++partition) {
      const LoggedFrame last = co_await last_frame(own.broker, own.names(partition));
      if (const Nanos lost = last.frame.lost_until(); lost != 0)
        stretch.generation.from = std::max(stretch.generation.from, lost);
    }
    const Nanos from = report.from.value_or(kDawn);
    const Nanos wanted = stretch.has_read_from(from) ? from : std::max(from, began);
    for (std::uint32_t partition = 0; partition < own.rule->partitions; ++partition) {
      auto starts = co_await find_starts(own, partition, wanted);
      for (const AuditStart& start : starts) {
        const Nanos clock = start.base.position().clock();
        if (start.base.manifest() != 0 && clock >= began)
          report.from = std::max(report.from.value_or(kDawn), just_after(clock));
      }
      stretch.partitions.push_back(std::move(starts));
    }
    if (began == kDawn || report.from > began) co_return stretches;
    if (generations.size() > 1) continue;
    report.from = just_after(began);
    co_return stretches;
  }
}

// Returns the earliest time that the logs have shown.
Task<Nanos> account_for(Audit& audit, const Stretch& stretch, BookTransfer* before,
                        BookTransfer* after, PeriodReport& report) {
  Audit own = audit.of(stretch.generation);
  const Nanos from = report.from.value_or(kDawn);
  const bool rejudges =
      before != nullptr && stretch.has_read_from(from) && stretch.starts_before(from);
  if (rejudges) report.punctuality.clear();
  const PartInPeriod part{before, after, rejudges,
                          stretch.generation.state == Generation::State::kReplaced};
  Nanos beginning = kNever;
  for (std::uint32_t partition = 0; partition < stretch.partitions.size(); ++partition) {
    const Nanos shown =
        co_await account_for_log(own, partition, stretch.partitions[partition], part, report);
    beginning = std::min(beginning, shown);
  }
  co_return beginning;
}

// False if it has stopped early, for `only_whole`.
Task<bool> account(Audit& audit, std::vector<Generation> generations, std::optional<Nanos> from,
                   bool only_whole, PeriodReport& report) {
  PeriodReport fresh;
  fresh.books.room = audit.room;
  fresh.from = from;
  fresh.to = report.to;
  fresh.ends_earlier = report.ends_earlier;
  const std::deque<Stretch> stretches = co_await find_stretches(audit, generations, fresh);
  fresh.starts_later = from && fresh.from != from;
  if (fresh.starts_later && only_whole) co_return false;
  require_period(fresh, from);

  // A log begins when its reconciliation was made, or with the backlog that it then read.
  const auto first = co_await rule_from(audit.broker, audit.names(), 1);
  Nanos beginning = first ? std::max(first->since, first->start()) : kNever;
  std::optional<BookTransfer> before;
  for (std::size_t index = 0; index < stretches.size(); ++index) {
    std::optional<BookTransfer> after;
    if (index + 1 < stretches.size()) {
      const Generation& next = stretches[index + 1].generation;
      after.emplace(next.handed_over -
                    std::min(next.rule->remember, stretches[index].generation.rule->remember));
    }
    const Nanos shown = co_await account_for(audit, stretches[index], before ? &*before : nullptr,
                                             after ? &*after : nullptr, fresh);
    if (index == 0) beginning = std::min(beginning, shown);
    if (before) before->note_doubts(audit.rule->calendar, fresh.books);
    before = std::move(after);
  }
  fresh.beginning = beginning = whole_milliseconds(beginning);
  if (fresh.to <= beginning || fresh.from.value_or(beginning) < beginning) {
    fresh.from = beginning;
    fresh.starts_later = from.has_value();
    require_period(fresh, from);
  }
  put_lists_in_order(fresh);
  report = std::move(fresh);
  co_return true;
}

Task<std::optional<PeriodReport>> read_period(Audit& audit, std::optional<Nanos> from,
                                              std::optional<Nanos> to, bool only_whole) {
  if (from) from = whole_milliseconds(*from);
  PeriodReport report;
  bool is_done = false;
  // After trimming has overtaken it, an earlier attempt's "now" may be gone from the log too.
  const std::function<Task<>()> step = [&]() -> Task<> {
    Lineage lineage = co_await read_lineage(audit);
    if (lineage.generations.back().state == Generation::State::kSealing)
      throw try_again("a rebuild is taking over");
    Audit running = audit.of(lineage.generations.back());
    co_await find_end(running, to, report);
    is_done = co_await account(running, lineage.generations, from, only_whole, report);
  };
  co_await attempt(audit, step);
  if (!is_done) co_return std::nullopt;
  co_return report;
}

}  // namespace

PeriodReport::Records& PeriodReport::Records::operator+=(const Records& other) {
  records += other.records;
  redriven += other.redriven;
  for (std::size_t i = 0; i < results.size(); ++i) results[i] += other.results[i];
  return *this;
}

std::int64_t PeriodReport::Records::sum_of_results() const {
  return std::accumulate(results.begin(), results.end(), std::int64_t{0});
}

std::optional<double> PeriodReport::Keys::match_rate() const {
  const std::uint64_t decided = matched + resolved + breaks_at_end;
  if (decided == 0) return std::nullopt;
  return static_cast<double>(matched) / static_cast<double>(decided);
}

void PeriodReport::append(PeriodReport later) {
  to = later.to;
  ends_earlier = later.ends_earlier;
  for (const auto& [source, counts] : later.records) records[source] += counts;
  for (const auto& [source, figures] : later.punctuality) punctuality[source] += figures;
  keys = {keys.open_at_start,
          keys.opened + later.keys.opened,
          keys.reopened + later.keys.reopened,
          keys.matched + later.keys.matched,
          keys.resolved + later.keys.resolved,
          keys.withdrawn + later.keys.withdrawn,
          later.keys.waiting_at_end,
          later.keys.breaks_at_end};
  outcomes += later.outcomes;
  actions += later.actions;
  breaks = later.breaks;
  expired += later.expired;
  std::ranges::move(later.resolutions, std::back_inserter(resolutions));
  std::ranges::move(later.deeds, std::back_inserter(deeds));
  for (auto& [pass, standing] : links) standing.at_end = 0;
  for (const auto& [pass, standing] : later.links) links[pass].at_end = standing.at_end;
  for (const Gap& gap : later.gaps) {
    const auto is_same = [&gap](const Gap& other) {
      return Gap::members(gap) == Gap::members(other);
    };
    if (std::ranges::none_of(gaps, is_same)) gaps.push_back(gap);
  }
  for (const Version& version : later.versions) {
    if (versions.empty() || versions.back().version != version.version) versions.push_back(version);
  }
  for (const auto& [version, effect] : later.rebuilds) rebuilds[version] += effect;
  heads = std::move(later.heads);
  books.append(std::move(later.books));
}

PeriodReport::Records PeriodReport::all_records() const {
  Records all;
  for (const auto& [source, counts] : records) all += counts;
  return all;
}

bool PeriodReport::adds_up() const {
  // By booking date, a period that is not wholly known has ends without their movements.
  const auto balances_out = [](const auto& each) { return each.second.adds_up(); };
  return keys.adds_up() &&
         ((books.booking && (starts_later || !books.doubts().empty())) ||
          std::ranges::all_of(books.balances(), balances_out)) &&
         std::ranges::all_of(records, [](const auto& source) { return source.second.adds_up(); });
}

std::optional<double> completeness_of(const Punctuality& source) {
  if (source.on_time + source.missed == 0) return std::nullopt;
  return static_cast<double>(source.on_time) / static_cast<double>(source.on_time + source.missed);
}

Task<PeriodReport> report_from_log(Audit& audit, std::optional<Nanos> from,
                                   std::optional<Nanos> to) {
  std::optional<PeriodReport> report = co_await read_period(audit, from, to, false);
  co_return std::move(report).value();
}

Task<std::optional<PeriodReport>> wholly_from_log(Audit& audit, Nanos from,
                                                  std::optional<Nanos> to) {
  return read_period(audit, from, to, true);
}

}  // namespace recon
