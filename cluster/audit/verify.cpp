#include "cluster/audit/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "cluster/audit/log.h"
#include "cluster/audit/stream.h"
#include "cluster/membership/membership.h"
#include "formats/output/published.h"
#include "proto/heartbeat.pb.h"

namespace recon {
namespace {

using Problem = Verification::Problem;

constexpr Nanos kRollCallSpan = 300 * kMillisecond;
constexpr Nanos kClockMargin = kSecond;
// How long the outcome stream may keep the `history` of a version that has been replaced.
constexpr Nanos kLongestUpdate = kMinute;
// How far behind a forgery the real outcome of that number is looked for.
constexpr std::size_t kLookAhead = 4096;

// What shows that a shard had published an outcome, gathered before the stream is read.
struct Evidence {
  std::uint64_t published = 0;
  std::uint64_t frame = 0;                                // of its newest snapshot
  std::map<std::uint64_t, std::uint64_t> unpublished_at;  // by frame, as its owners report
};

// What all shards' checks go by.
struct Findings {
  std::map<std::uint32_t, Evidence> evidence;  // by Names::slot
  StreamStock stock;
  Nanos aged_before = kDawn;  // what was stored before this may have aged out by then
  HeadsByShard earlier;
};

Nanos aged_before(const std::vector<RuleVersion>& versions, Nanos now) {
  Nanos limit = kDawn;
  for (std::size_t i = 0; i < versions.size(); ++i) {
    const Nanos until = i + 1 < versions.size() ? versions[i + 1].time + kLongestUpdate : now;
    limit = std::max(limit, std::min(until, now) - versions[i].rule->history + kClockMargin);
  }
  return limit;
}

// How far a shard's outcomes have been checked. It goes from one generation to the next.
class Track {
 public:
  Track(std::uint32_t shard, const Findings& findings)
      : stored_(findings.stock.shards[shard]), range_{shard} {
    const auto earlier = findings.earlier.find(shard);
    if (earlier != findings.earlier.end()) earlier_ = earlier->second;
  }

 private:
  friend class ShardCheck;

  StoredOutcomes stored_;
  Verification::Range range_;
  std::optional<ChainHead> computed_;  // where the last log has ended
  std::uint64_t surely_stored_ = 0;
  std::uint64_t accounted_ = 0;  // all up to this number was found, or has aged out
  std::uint64_t missing_ = 0;    // the first that is neither
  std::uint64_t missing_era_ = 0;
  Nanos last_time_ = kDawn;
  std::optional<Problem> problem_;
  std::optional<ReportedHead> earlier_;
  std::optional<Digest> link_at_earlier_;
};

// Goes through a shard's stored and recomputed outcomes side by side, up to the first difference.
class ShardCheck final : public AuditedShard, public Track {
 public:
  ShardCheck(Audit& audit, const AuditStart& start, const Findings& findings, Track track)
      : AuditedShard(audit, start, false), Track(std::move(track)), findings_(findings) {
    const auto found = findings.evidence.find(audit.names().slot(start.shard));
    if (found != findings.evidence.end()) evidence_ = found->second;
    surely_stored_ = std::max(surely_stored_, evidence_.published);
  }

  void end_log() {
    if (position().frame() < evidence_.frame) fail_short_log();
    if (!is_silent() || !computed_) computed_ = head();
  }

  // The log must still have the frames that were stored after `oldest_kept`.
  void finish(Verification& result, Nanos oldest_kept) {
    if (const StoredOutcome* left = stored_.peek()) {
      fail("inserted", *left, "the log gives no such outcome");
    } else if (missing_ != 0 && missing_ <= surely_stored_) {
      fail_removed(surely_stored_, "although the shard had stored it");
    } else if (missing_ != 0 && !problem_) {
      range_.unpublished = last_number() + 1 - missing_;
    }
    if (problem_) result.problems.push_back(*problem_);
    result.ranges.push_back(range_);
    if (earlier_) judge_earlier_head(result, oldest_kept);
  }

 private:
  [[nodiscard]] std::uint64_t last_number() const { return computed_.value_or(ChainHead()).number; }

  void on_inherited() override {
    if (computed_ && *computed_ != head() && !problem_) {
      problem_ = {"rewritten", shard(), head().number, 0,
                  "the rebuilt chain does not go on from where the one before has ended"};
    }
    // A shard that comes back goes on from a generation that has aged out.
    is_of_aged_log_ = !computed_;
    on_start();
    is_of_aged_log_ = false;
  }

  void on_start() override {
    note_link(head());
    while (!problem_ && stored_.peek() != nullptr && stored_.peek()->number <= head().number) {
      check_before_base(*stored_.peek());
    }
    note_absence(head().number);
  }

  // The log no longer reaches these, but they must form a chain that leads to the snapshot's.
  void check_before_base(const StoredOutcome& stored) {
    if (stored.number <= range_.last ||
        stored.time > std::max<Nanos>(base().stored(), frame_time()) + kClockMargin) {
      return fail_out_of_place(stored);
    }
    note_absence(stored.number - 1);
    if (missing_ != 0) return fail_removed(stored.number - 1, "between outcomes that are there");
    if (stored.has_bad_headers || stored.breaks_chain ||
        (stored.number == head().number && stored.link.value_or(head().link) != head().link)) {
      return fail("altered", stored, "it does not fit the chain");
    }
    if (stored.link) note_link({stored.number, *stored.link});
    accept(stored);
  }

  void on_message(const Outbox::Message& expected) override {
    note_link(head());
    if (problem_) return;
    const StoredOutcome* const stored = stored_.peek();
    // Whether this one is lost or that one forged shows once the log reaches that one's number.
    if (stored == nullptr || stored->number > expected.number) {
      return note_absence(expected.number, id_in(expected.body, audit().rule->name).era);
    }
    if (stored->number < expected.number) return fail_out_of_place(*stored);

    const Digest digest = sha256(expected.body);
    const std::string_view difference = difference_of(*stored, expected, digest);
    if (difference.empty() && missing_ != 0) {
      fail_removed(expected.number - 1, "although later outcomes are there");
    } else if (difference.empty()) {
      ++range_.recomputed;
      accept(*stored);
    } else {
      const bool is_extra = missing_ != 0 || real_one_follows(digest);
      fail(is_extra ? "inserted" : "altered", *stored, difference);
    }
  }

  void advance(Nanos clock) override {
    AuditedShard::advance(clock);
    const auto reported = evidence_.unpublished_at.find(position().frame());
    if (reported == evidence_.unpublished_at.end() || reported->second > head().number) return;
    surely_stored_ = std::max(surely_stored_, head().number - reported->second);
  }

  [[nodiscard]] std::string_view difference_of(const StoredOutcome& stored,
                                               const Outbox::Message& expected,
                                               const Digest& digest) const {
    if (stored.digest != digest) return "its body is not what the log gives";
    if (stored.form != form_of(expected.topic, expected.batched)) {
      return "its subject or its batching is not what the log gives";
    }
    if (stored.has_bad_headers) return "its message lacks the right number or a link";
    if (stored.link.value_or(head().link) != head().link) return "its link is not the chain's";
    return {};
  }

  bool real_one_follows(const Digest& digest) {
    for (std::size_t ahead = 1; ahead < kLookAhead && stored_.peek(ahead) != nullptr; ++ahead) {
      if (stored_.peek(ahead)->digest == digest) return true;
    }
    return false;
  }

  // The outcomes up to `number` that have not been seen are not in the stream. None was stored
  // before its frame or before the outcome ahead of it, so only if both are old can it be aged out.
  void note_absence(std::uint64_t number, std::uint64_t era = 0) {
    if (number <= accounted_ || missing_ != 0) return;
    if (std::max(is_of_aged_log_ ? kDawn : frame_time(), last_time_) > findings_.aged_before) {
      missing_ = accounted_ + 1;
      missing_era_ = era;
      return;
    }
    range_.aged_out += number - std::exchange(accounted_, number);
  }

  void accept(const StoredOutcome& stored) {
    if (range_.outcomes++ == 0) range_.first = stored.number;
    accounted_ = range_.last = stored.number;
    last_time_ = stored.time;
    stored_.pop();
  }

  void fail(std::string_view kind, const StoredOutcome& stored, std::string_view why) {
    if (problem_) return;
    problem_ = {kind,
                shard(),
                stored.number,
                stored.sequence,
                fmt::format("message {} of the stream, stored at {}: {}", stored.sequence,
                            format_time(stored.time), why),
                stored.era};
  }

  void fail_out_of_place(const StoredOutcome& stored) {
    fail("inserted", stored,
         stored.number == 0 ? "it has no number" : "its number belongs to an earlier outcome");
  }

  void fail_removed(std::uint64_t through, std::string_view how_known) {
    if (problem_) return;
    const std::uint64_t more = through - missing_;
    problem_ = {"removed",
                shard(),
                missing_,
                0,
                fmt::format("it is not in the stream, {}{}", how_known,
                            more == 0 ? "" : fmt::format("; nor are the next {}", more)),
                missing_era_};
  }

  void fail_short_log() {
    if (problem_) return;
    problem_ = {"unverifiable", shard(), 0, 0,
                fmt::format("the log ends at frame {}, but a snapshot shows that it had reached {}",
                            position().frame(), evidence_.frame)};
  }

  void note_link(const ChainHead& found) {
    if (earlier_ && found.number == earlier_->number) link_at_earlier_ = found.link;
  }

  void judge_earlier_head(Verification& result, Nanos oldest_kept) const {
    std::string detail;
    if (earlier_->number > last_number()) {
      detail =
          fmt::format("the report has this outcome, but the log now gives only {}", last_number());
    } else if (earlier_->number == 0 || link_at_earlier_ == earlier_->link) {
      ++result.heads_confirmed;
    } else if (!link_at_earlier_ && earlier_->time.value_or(kDawn) > oldest_kept) {
      detail =
          fmt::format("neither the log nor the stream has it, but one of {} cannot have aged out",
                      format_time(*earlier_->time));
    } else if (!link_at_earlier_) {
      result.heads_aged_out.push_back(shard());
    } else {
      detail = fmt::format("the chain up to here is {}, but was {} in the report",
                           to_hex(*link_at_earlier_), to_hex(earlier_->link));
    }
    if (detail.empty()) return;
    result.problems.push_back({"rewritten", shard(), earlier_->number, 0, std::move(detail)});
  }

  const Findings& findings_;
  Evidence evidence_;
  bool is_of_aged_log_ = false;
};

void note_heartbeat(const std::string& bytes, const Rule& rule, Findings& findings) {
  pb::Heartbeat beat;
  if (!beat.ParseFromString(bytes)) return;
  for (const pb::Participation& part : beat.reconciliations()) {
    if (part.name() != rule.name) continue;
    const Names names{rule.name, 0, generation_of(part)};
    for (const pb::ShardReport& report : part.shards()) {
      auto& by_frame = findings.evidence[names.slot(report.shard())].unpublished_at;
      std::uint64_t& least = by_frame.try_emplace(report.frame(), UINT64_MAX).first->second;
      least = std::min(least, report.unpublished());
    }
  }
}

Task<> gather_evidence(Audit& audit, Findings& findings) {
  findings.evidence.clear();
  const Lineage lineage = co_await read_lineage(audit);
  const auto heartbeats = audit.broker.subscribe(kHeartbeatSubject, Signal());
  audit.broker.publish(kRollCallSubject, "");
  const Nanos called_at = audit.loop.now();
  for (const Generation& generation : lineage.generations) {
    const Names names = names_of(*generation.rule);
    for (std::uint32_t shard = 0; shard < generation.rule->shards; ++shard) {
      const SnapshotStore store(audit.broker, names, shard);
      const StoredManifest newest = co_await store.newest();
      findings.evidence[names.slot(shard)] = {newest.manifest.published(),
                                              newest.manifest.position().frame()};
    }
  }
  co_await audit.loop.sleep(called_at + kRollCallSpan - audit.loop.now());
  for (const std::string& beat : heartbeats->take()) note_heartbeat(beat, *audit.rule, findings);
}

Task<> find_aging(Audit& audit, Findings& findings) {
  const StreamInfo info = co_await audit.broker.stream_info(audit.names().outcome_stream());
  std::vector<RuleVersion>& versions = findings.stock.lineage.versions;
  versions = co_await all_rules(audit.broker, audit.names());
  findings.aged_before = aged_before(versions, info.now);
}

// Shards from `going_on` on have no later generation.
Task<> check_partition(Audit& audit, std::uint32_t partition, const Findings& findings,
                       std::uint32_t going_on, std::vector<Track>& tracks, Verification& result) {
  const std::vector<AuditStart> starts = co_await find_starts(audit, partition, kDawn);
  const std::string log = audit.names(partition).log_stream();
  const StreamInfo info = co_await audit.broker.stream_info(log);
  std::deque<ShardCheck> checks;
  std::vector<AuditedShard*> shards;
  for (const AuditStart& start : starts) {
    shards.push_back(&checks.emplace_back(audit, start, findings, tracks[start.shard]));
  }
  co_await walk_log(audit, partition, shards);
  const Nanos oldest_kept = aged_before(findings.stock.lineage.versions, info.now);
  for (ShardCheck& check : checks) {
    check.end_log();
    if (check.shard() >= going_on) check.finish(result, oldest_kept);
    tracks[check.shard()] = static_cast<const Track&>(check);
  }

  const auto cut = std::ranges::find_if(starts, [oldest_kept](const AuditStart& start) {
    return start.base.stored() > oldest_kept && start.base.manifest() != 0;
  });
  if (cut == starts.end()) co_return;
  result.problems.push_back(
      {"unverifiable", cut->shard, 0, 0,
       fmt::format("stream {} has lost frames within `history`, so outcomes from before {} "
                   "cannot be computed again",
                   log, format_time(cut->base.stored()))});
}

void add_problems_of_no_shard(const Rule& rule, const Findings& findings, Verification& result) {
  const StreamStock& stock = findings.stock;
  if (stock.strays > 0) {
    const std::uint64_t more = stock.strays - 1;
    result.problems.push_back(
        {"inserted", std::nullopt, 0, stock.first_stray,
         fmt::format("message {} of the stream is on {}, where no shard publishes{}",
                     stock.first_stray, stock.first_stray_subject,
                     more == 0 ? "" : fmt::format("; so are {} more", more))});
  }
  if (!findings.earlier.empty() &&
      std::ranges::count(stock.lineage.shard_counts, findings.earlier.size()) == 0) {
    result.problems.push_back({"rewritten", std::nullopt, 0, 0,
                               fmt::format("the report has {} shards, but there are {} now",
                                           findings.earlier.size(), rule.shards)});
  }
}

}  // namespace

std::uint64_t Verification::total(std::uint64_t Range::*count) const {
  std::uint64_t sum = 0;
  for (const Range& range : ranges) sum += range.*count;
  return sum;
}

// The order keeps a running cluster from raising an alarm: what is known to be published is in the
// stream by the time that is read, and what is in the stream is in the log by the time that is.
Task<Verification> verify_outcomes(Audit& audit, HeadsByShard earlier) {
  Findings findings;
  findings.earlier = std::move(earlier);
  std::function<Task<>()> step = [&] { return gather_evidence(audit, findings); };
  co_await attempt(audit, step);
  findings.stock = co_await take_stock(audit);
  step = [&] { return find_aging(audit, findings); };
  co_await attempt(audit, step);

  Verification result;
  result.from = findings.stock.from;
  result.to = findings.stock.to;
  std::vector<Track> tracks;
  for (std::uint32_t shard = 0; shard < findings.stock.shards.size(); ++shard)
    tracks.emplace_back(shard, findings);
  const std::vector<Generation>& generations = findings.stock.lineage.generations;
  for (std::size_t index = 0; index < generations.size(); ++index) {
    Audit own = audit.of(generations[index]);
    std::uint32_t going_on = 0;
    for (std::size_t next = index + 1; next < generations.size(); ++next)
      going_on = std::max(going_on, generations[next].rule->shards);
    for (std::uint32_t partition = 0; partition < own.rule->partitions; ++partition) {
      step = [&] { return check_partition(own, partition, findings, going_on, tracks, result); };
      try {
        co_await attempt(own, step);
      } catch (const Damaged& error) {
        result.problems.push_back({"unverifiable", std::nullopt, 0, 0, error.what()});
      }
    }
  }
  add_problems_of_no_shard(*audit.rule, findings, result);
  std::ranges::stable_sort(result.problems, {}, &Problem::shard);
  std::ranges::sort(result.ranges, {}, &Verification::Range::shard);
  std::ranges::sort(result.heads_aged_out);
  co_return result;
}

}  // namespace recon
