#include "cluster/audit/log_account.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <tuple>

#include "cluster/streams/log_writer.h"
#include "engine/activity.h"
#include "engine/break_search.h"
#include "engine/content.h"
#include "engine/stored.h"

namespace recon {
namespace {

std::uint64_t sum_of(const StatusCounts& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}
std::uint64_t settled_in(const StatusCounts& counts) {
  return counts.of(Status::kMatched) + counts.of(Status::kResolved);
}

// Adds one shard's part to the report. The period's ends fall between the same two records
// whichever period they belong to, which is why adjacent ones add up.
class ShardAccount final : public AuditedShard {
 public:
  ShardAccount(Audit& audit, const AuditStart& start, PartInPeriod part, PeriodReport& report)
      : AuditedShard(audit, start, true), report_(report), part_(part) {
    watch_postings([this](const Holding& before, const Holding& after) { post(before, after); });
  }

  // Its log was sealed before the period's end.
  void end_at_seal() {
    if (phase_ == Phase::kBefore) open_period();
    if (phase_ == Phase::kWithin) close_period(part_.hands_over == nullptr);
  }

  [[nodiscard]] bool is_done() const override { return phase_ == Phase::kAfter; }
  // The earliest time that its part of the log has shown.
  [[nodiscard]] Nanos first_clock() const { return first_clock_; }

 private:
  enum class Phase : std::uint8_t { kBefore, kWithin, kAfter };

  void on_start() override { note_clock(position().clock()); }

  // It is 0 until an input has been read.
  void note_clock(Nanos clock) {
    if (clock > 0) first_clock_ = std::min(first_clock_, clock);
  }

  void apply(std::string_view records) override {
    while (!records.empty()) {
      const RecordView record = first_record(records);
      advance(record.time);
      if (is_done()) return;
      const StatusCounts before = engine().held_keys();
      is_restating_ = record.kind == RecordKind::kRule;
      engine().apply(records.substr(0, record.size()), *this);
      records.remove_prefix(record.size());
      if (std::exchange(is_restating_, false)) rule_ = nullptr;
      if (record.kind == RecordKind::kHandOver && part_.takes_over != nullptr)
        open_period(record.time);
      if (phase_ != Phase::kWithin || record.kind == RecordKind::kHandOver) continue;
      count_record(unwrapped(record));
      count_settling(before, engine().held_keys());
    }
  }

  void advance(Nanos clock) override {
    note_clock(clock);
    if (part_.rejudges && !in_silence_at_start_ && clock >= report_.from.value_or(kDawn)) {
      if (report_.from) engine().advance(*report_.from, *this);
      in_silence_at_start_ = engine().totals();
    }
    if (is_silent()) return static_cast<void>(engine().advance(clock, *this));
    if (phase_ == Phase::kBefore && clock >= report_.from.value_or(kDawn)) {
      if (report_.from) engine().advance(*report_.from, *this);
      open_period();
    }
    if (is_done()) return;
    if (const Nanos end = std::min(clock, report_.to); engine().next_timer() < end)
      fire_timers(end);
    if (clock >= report_.to) close_period(true);
  }

  // A new version judges keys again by timer, which can open or settle one without an outcome.
  void fire_timers(Nanos clock) {
    const std::uint64_t before = settled_in(engine().totals().keys);
    const std::uint64_t told_before = report_.keys.settled();
    is_firing_timers_ = true;
    engine().advance(clock, *this);
    is_firing_timers_ = false;
    if (phase_ != Phase::kWithin) return;
    const std::uint64_t by_outcomes = before + (report_.keys.settled() - told_before);
    const std::uint64_t after = settled_in(engine().totals().keys);
    if (after < by_outcomes) report_.keys.reopened += by_outcomes - after;
    if (after > by_outcomes) report_.keys.matched += after - by_outcomes;
  }

  PeriodReport::Records& records_of(std::uint64_t source) {
    if (!rule_) {
      rule_ = engine().rule();
      by_source_.clear();
      for (const Source& each : rule_->sources) by_source_.push_back(&report_.records[each.name]);
    }
    return *by_source_.at(source);
  }

  // From the log itself, and not from what the engine made of it.
  void count_record(const RecordView& record) {
    if (record.kind == RecordKind::kBackfilled) {
      count_record(first_record(record.payload.substr(sizeof(LoadTiming))));
    } else if (record.kind == RecordKind::kEvent) {
      ++records_of(PackedEvent::unpack(record.payload).source).records;
    } else if (record.kind == RecordKind::kFiltered) {
      ByteReader in(record.payload);
      PeriodReport::Records& counts = records_of(in.varint());
      counts.records += static_cast<std::int64_t>(in.varint());
    } else if (record.kind == RecordKind::kRejected) {
      const auto rejected = parse_message<pb::RejectedRecord>(record.payload, "a rejected record");
      ++report_.records[rejected.source()].records;
    } else if (record.kind == RecordKind::kRedriven) {
      PeriodReport::Records& counts = report_.records[std::string(record.payload)];
      --counts.records;
      ++counts.redriven;
    } else if (record.kind == RecordKind::kRule && shard() == 0) {
      // The first version has no time of its own: it covers all that is before it.
      PeriodReport::Version version{engine().rule()->version, std::nullopt,
                                    engine().rule()->authorship};
      if (!report_.versions.empty()) version.since = record.time;
      // A new edition repeats the version in force.
      if (version.since && report_.versions.back().version == version.version) return;
      report_.versions.push_back(version);
    }
  }

  // An event that waits for the clock counts in the period that takes it.
  void count_deferred(int sign) {
    const std::string records = engine().deferred_records();
    for (ByteReader in(records); !in.done();) {
      const RecordView record = first_record(in.rest());
      records_of(PackedEvent::unpack(record.payload).source).records += sign;
      in.raw(record.size());
    }
  }

  // A record changes one key at most, or the keys of one link.
  void count_settling(const StatusCounts& before, const StatusCounts& after) {
    const std::uint64_t stayed = std::min(settled_in(before), settled_in(after));
    report_.keys.reopened += settled_in(before) - stayed;
    count_settled(after.of(Status::kMatched) > before.of(Status::kMatched),
                  settled_in(after) - stayed);
  }

  void count_settled(bool is_match, std::uint64_t keys = 1) {
    (is_match ? report_.keys.matched : report_.keys.resolved) += keys;
  }

  void on_message(const Outbox::Message& /*message*/) override {
    if (frame_time() != kDawn) head_time_ = frame_time();
  }

  void on_activity(const Activity& activity) override {
    if (phase_ != Phase::kWithin) return;
    const Status status = activity.heading.status;
    if (activity.kind == Activity::Kind::kRepair) {
      ++report_.records[activity.rule->sources[activity.source].name].records;
    } else if (activity.kind == Activity::Kind::kAction) {
      ++report_.actions;
    } else if (activity.kind == Activity::Kind::kOutcome && status == Status::kResolved) {
      note_resolution(activity);
    } else if (is_by_hand(activity.kind) &&
               (!is_casework(activity.kind) || activity.kind == Activity::Kind::kReopened) &&
               activity.key == activity.keys.front()) {
      note_deed(activity);
    }
  }

  void note_deed(const Activity& activity) {
    const auto shown = activity.keys.first(std::min(activity.keys.size(), kMaxShownLinkedKeys));
    report_.deeds.push_back(
        {.time = activity.time,
         .asked = activity.asked,
         .kind = activity.kind,
         .keys = {shown.begin(), shown.end()},
         .size = activity.keys.size(),
         .by = std::string(activity.by),
         .reason = std::string(activity.reason),
         .sanction = activity.sanction != nullptr ? *activity.sanction : Sanction()});
  }

  void note_resolution(const Activity& activity) {
    if (is_firing_timers_) {
      ++report_.expired;
      return;
    }
    report_.resolutions.push_back({activity.time, std::string(activity.key),
                                   std::string(activity.by), std::string(activity.reason), shard(),
                                   activity.heading.number, activity.asked, position().era()});
  }

  // A key is saved right after its outcome.
  void post(const Holding& before, const Holding& after) {
    if (phase_ != Phase::kWithin) return;
    report_.books.post(before, after, is_restating_);
    if (is_firing_timers_ && !is_settled(before.status) && is_settled(after.status))
      count_settled(after.status == Status::kMatched);
    if (after.status != Status::kResolved || before.status == Status::kResolved ||
        is_firing_timers_ || after.differences.empty() || report_.resolutions.empty() ||
        report_.resolutions.back().key != after.key) {
      return;
    }
    PeriodReport::Resolved& listed = report_.resolutions.back();
    listed.sanction = after.differences[0].sanction;
    listed.at_risk = after.differences[0].amount;
    listed.currency = after.differences[0].currency;
  }

  void count_open(Posting posting) {
    engine().for_each_holding(true,
                              [&](const Holding& key) { report_.books.count_open(key, posting); });
  }

  void hand_books_over() {
    engine().for_each_holding(false, [&](const Holding& key) {
      report_.books.post(key, {}, true);
      part_.hands_over->note_old(key);
    });
  }

  void take_books_over() {
    engine().for_each_holding(false, [&](const Holding& key) {
      report_.books.post({}, key, true);
      part_.takes_over->note_new(key);
    });
  }

  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override {
    AuditedShard::on_gap(number, time, gap);
    if (phase_ == Phase::kWithin) report_.gaps.push_back(gap);
  }

  void on_handed_over(const RebuildEffect& effect) override {
    if (part_.takes_over == nullptr) return;
    report_.rebuilds[engine().rule()->version] += effect;
    report_.outcomes += effect.outcomes;
    PeriodReport::Keys& keys = report_.keys;
    keys.opened += effect.opened;
    keys.reopened += effect.reopened;
    keys.matched += effect.matched;
    keys.resolved += effect.resolved;
    keys.withdrawn += effect.dropped;
  }

  void open_period(std::optional<Nanos> handed_over = std::nullopt) {
    phase_ = Phase::kWithin;
    at_start_ = engine().totals();
    count_deferred(1);
    if (in_silence_at_start_) at_start_.punctuality = in_silence_at_start_->punctuality;
    if (shard() == 0 && engine().rule())
      report_.versions.push_back(
          {engine().rule()->version, handed_over, engine().rule()->authorship});
    if (handed_over) return take_books_over();
    count_open(Posting::kOpening);
    report_.keys.open_at_start += sum_of(at_start_.keys) - settled_in(at_start_.keys);
    for (const auto& [pass, links] : at_start_.links) report_.links[pass].at_start += links;
    if (!engine().rule() || shard() >= engine().rule()->partitions) return;
    // A gap is logged where it begins, which may be before the period that it reaches into.
    for (const Gap& gap : engine().gaps()) {
      if (gap.kind == Gap::Kind::kLost && gap.to >= report_.from) report_.gaps.push_back(gap);
    }
  }

  void close_period(bool is_last) {
    phase_ = Phase::kAfter;
    const Totals at_end = engine().totals();
    count_deferred(-1);
    for (const auto& [source, counts] : at_end.events) {
      for (std::size_t result = 0; result < counts.size(); ++result) {
        report_.records[source].results[result] +=
            static_cast<std::int64_t>(counts[result] - at_start_.events[source][result]);
      }
    }
    for (auto [source, punctuality] : at_end.punctuality) {
      report_.punctuality[source] += punctuality -= at_start_.punctuality[source];
    }
    for (std::size_t status = 0; status < at_end.outcomes.size(); ++status) {
      report_.outcomes[status] += at_end.outcomes[status] - at_start_.outcomes[status];
    }
    report_.keys.opened += sum_of(at_end.keys) - sum_of(at_start_.keys);
    if (!is_last) return hand_books_over();
    count_open(Posting::kClosing);
    for (const auto& [pass, links] : at_end.links) report_.links[pass].at_end += links;
    report_.keys.waiting_at_end += at_end.keys.of(Status::kWaiting);
    for (std::size_t kind = 0; kind < PeriodReport::kBreaks.size(); ++kind) {
      const std::uint64_t count = at_end.keys.of(PeriodReport::kBreaks[kind]);
      report_.keys.breaks_at_end += count;
      if (count > 0) add_breaks(kind);
    }
    report_.heads[shard()] = {head(), head_time_};
  }

  void add_breaks(std::size_t kind) {
    const auto& ages = PeriodReport::kAges;
    for (std::size_t age = 0; age <= ages.size(); ++age) {
      BreakQuery query;
      query.filter.statuses = {PeriodReport::kBreaks[kind]};
      if (age > 0) query.filter.older_than = ages[age - 1];
      if (age < ages.size()) query.filter.newer_than = ages[age] - 1;
      BreakSearch search(engine().view_breaks(), query, report_.to, summaries_, audit().scratch);
      while (search.step()) audit().progress("", 0);
      if (search.lost_segment()) throw Error("the audit's temporary file has lost some keys");
      report_.breaks[age][kind] += search.result().totals;
    }
  }

  PeriodReport& report_;
  PartInPeriod part_;
  std::optional<Totals> in_silence_at_start_;
  Phase phase_ = Phase::kBefore;
  bool is_firing_timers_ = false;
  bool is_restating_ = false;
  Nanos first_clock_ = kNever;
  std::optional<Nanos> head_time_;
  Totals at_start_;
  RulePtr rule_;  // that `by_source_` is for
  std::vector<PeriodReport::Records*> by_source_;
  BreakSummaries summaries_;
};

}  // namespace

void BookTransfer::note_old(const Holding& key) {
  if (key.first_seen < forgotten_before_) ++surplus_[key.first_seen];
}

void BookTransfer::note_new(const Holding& key) {
  if (key.first_seen < forgotten_before_) --surplus_[key.first_seen];
}

void BookTransfer::note_doubts(const Calendar& calendar, Books& books) const {
  for (const auto& [began, surplus] : surplus_) {
    if (surplus != 0) books.doubt(kRebuildDoubt, calendar.day_at(forgotten_before_));
  }
}

Task<Nanos> account_for_log(Audit& audit, std::uint32_t partition,
                            const std::vector<AuditStart>& starts, PartInPeriod part,
                            PeriodReport& report) {
  std::deque<ShardAccount> accounts;
  std::vector<AuditedShard*> shards;
  for (const AuditStart& start : starts) {
    shards.push_back(&accounts.emplace_back(audit, start, part, report));
  }
  co_await walk_log(audit, partition, shards);
  if (part.is_replaced) {
    const LoggedFrame last = co_await last_frame(audit.broker, audit.names(partition));
    for (ShardAccount& each : accounts) {
      if (last.frame.is_sealed() && each.position().id() == last.frame.id()) each.end_at_seal();
    }
  }
  if (!std::ranges::all_of(shards, &AuditedShard::is_done)) {
    // Each attempt has another end. Naming it would make this pass for trimming in attempt().
    throw Damaged(fmt::format("stream {} ends before a time that it had reached",
                              audit.names(partition).log_stream()));
  }
  Nanos beginning = kNever;
  for (const ShardAccount& each : accounts) beginning = std::min(beginning, each.first_clock());
  co_return beginning;
}

void put_lists_in_order(PeriodReport& report) {
  std::ranges::sort(report.resolutions, {},
                    [](const auto& one) { return std::tie(one.time, one.shard, one.number); });
  std::ranges::sort(report.deeds, {},
                    [](const auto& one) { return std::tie(one.time, one.asked, one.keys); });
  std::ranges::sort(report.books.open, {},
                    [](const auto& one) { return std::tie(one.first_seen, one.key, one.source); });
}

}  // namespace recon
