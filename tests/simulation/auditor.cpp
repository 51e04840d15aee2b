#include "tests/simulation/auditor.h"

#include <fmt/format.h>

#include "cluster/audit/closings.h"
#include "cluster/protocol/query_wire.h"
#include "cluster/streams/rule_store.h"
#include "engine/stored.h"
#include "proto/query.pb.h"

namespace recon::sim {
namespace {

constexpr std::size_t kMemory = 4096;
constexpr Nanos kWatchPause = 3 * kSecond;

template <typename Result>
struct Ending {
  std::optional<Result> result;
  std::exception_ptr error;
};

template <typename Result>
Task<> keep(Audit audit, std::function<Task<Result>(Audit&)> make, Ending<Result>& ending) {
  try {
    Result result = co_await make(audit);
    ending.result.emplace(std::move(result));
  } catch (const Error&) {
    ending.error = std::current_exception();
  }
}

using Follow = std::function<std::optional<RuleVersion>(const RuleVersion&)>;

Task<RuleVersion> store_until_done(Audit& audit, Follow follow) {
  for (;; co_await audit.loop.sleep(kRetryPause)) {
    try {
      const auto latest = co_await latest_rule(audit.broker, audit.names());
      if (!latest) continue;
      const std::optional<RuleVersion> next = follow(*latest);
      if (!next) co_return *latest;
      co_await store_rule_after(audit.broker, audit.names(), *next);
    } catch (const BrokerError&) {
      continue;
    }
  }
}

Task<Nanos> ask_for_clock(Audit& audit, std::uint32_t shard) {
  pb::Question question;
  stamp(question);
  question.set_reply(std::string(kQueryInboxPrefix) + "clock");
  question.mutable_keys()->add_keys("any");
  Signal arrived;
  const auto pieces = audit.broker.subscribe(question.reply(), arrived);
  audit.broker.publish(audit.names().query(shard), question.SerializeAsString());
  for (;; co_await audit.loop.wait(arrived)) {
    for (const std::string& body : pieces->take()) {
      const auto piece = parse_stored<pb::AnswerPiece>(body, "an answer");
      pb::Answer answer;
      if (piece.count() == 1 && answer.ParseFromString(piece.bytes())) co_return answer.clock();
    }
  }
}

}  // namespace

Auditor::Auditor(Cluster& cluster)
    : cluster_(cluster),
      machine_(cluster.world, "auditor"),
      process_(cluster.network, machine_.name, machine_.disk, machine_.probe) {
  process_.on_failure = [this](const std::string& what) {
    cluster_.violations.push_back("the auditor: " + what);
  };
}

Audit Auditor::audit_in(Context& context) {
  return {context.loop, context.broker, cluster_.settings.rules.front(),
          scratch_,     kMemory,        on_progress};
}

template <typename Result>
Result Auditor::run(std::function<Task<Result>(Audit&)> make) {
  Ending<Result> ending;
  actor_ = process_.spawn(
      "audit", [&](Context& context) { return keep(audit_in(context), make, ending); }, {});
  cluster_.world.run_until([&] { return ending.result || ending.error; }, 2 * kMinute,
                           10 * kMillisecond);
  actor_.reset();
  if (ending.error) std::rethrow_exception(ending.error);
  if (!ending.result) throw Error("the audit did not end");
  return std::move(*ending.result);
}

Verification Auditor::verify(const HeadsByShard& earlier) {
  return run<Verification>([&](Audit& audit) { return verify_outcomes(audit, earlier); });
}

PeriodReport Auditor::report(std::optional<Nanos> from, std::optional<Nanos> to) {
  return run<PeriodReport>([&](Audit& audit) { return report_period(audit, from, to); });
}

Replay Auditor::replay(const RulePtr& changed) {
  return run<Replay>([&](Audit& audit) { return replay_inputs(audit, changed, 100); });
}

Reach Auditor::reach(const RulePtr& next, Nanos asked) {
  return run<Reach>([&](Audit& audit) { return find_reach(audit, next, Totals(), asked); });
}

Nanos Auditor::clock_of(std::uint32_t shard) {
  return run<Nanos>([&](Audit& audit) { return ask_for_clock(audit, shard); });
}

RuleVersion Auditor::change_rule(const Follow& follow) {
  return run<RuleVersion>([&](Audit& audit) { return store_until_done(audit, follow); });
}

void Auditor::keep_watch() {
  actor_ = process_.spawn("watch", [this](Context& context) { return watch(context); }, {});
}

Task<> Auditor::watch(Context& context) {
  const std::optional<Nanos> open_end;
  for (;;) {
    co_await context.loop.sleep(cluster_.world.random.between(0, 2 * kWatchPause));
    Audit audit = audit_in(context);
    try {
      const Verification verification = co_await verify_outcomes(audit, heads_);
      judge(verification);
      const PeriodReport report = co_await report_period(audit, open_end, open_end);
      judge(report);
      ++rounds_;
    } catch (const Damaged& error) {
      cluster_.violations.push_back(std::string("a false alarm of the report: ") + error.what());
    } catch (const Error& error) {
      cluster_.world.note(machine_.name, error.what());
    }
  }
}

void Auditor::judge(const Verification& verification) {
  for (const Verification::Problem& problem : verification.problems) {
    cluster_.violations.push_back(fmt::format("a false alarm: {} {}-{}: {}", problem.kind,
                                              problem.shard.value_or(0), problem.number,
                                              problem.detail));
  }
}

void Auditor::judge(const PeriodReport& report) {
  if (!report.adds_up()) cluster_.violations.emplace_back("a report does not add up");
  heads_ = report.heads;
}

void Auditor::check_calm(const Totals& expected) {
  judge(verify(heads_));
  const PeriodReport all = report();
  judge(all);
  if (all.from) return;
  const auto results = all.all_records().results;
  if (all.outcomes != expected.outcomes ||
      !std::ranges::equal(results, expected.all_events(), std::equal_to<std::uint64_t>())) {
    cluster_.violations.emplace_back("the report's totals are not the oracle's");
  }
}

std::vector<std::string> problems_in(const Verification& verification) {
  std::vector<std::string> lines;
  for (const Verification::Problem& problem : verification.problems) {
    lines.emplace_back(problem.kind);
    if (problem.shard) lines.back() += fmt::format(" {}-{}", *problem.shard, problem.number);
  }
  return lines;
}

}  // namespace recon::sim
