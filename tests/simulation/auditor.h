#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cluster/audit/reach.h"
#include "cluster/audit/replay.h"
#include "cluster/audit/report.h"
#include "cluster/audit/verify.h"
#include "tests/engine/memory_segments.h"
#include "tests/simulation/cluster.h"

namespace recon::sim {

// Someone who runs the real audits against the cluster, over the same faulty network, and with so
// little memory that keys are spilled.
class Auditor {
 public:
  explicit Auditor(Cluster& cluster);

  // Each lets the world run until it is done, and throws what the audit throws.
  Verification verify(const HeadsByShard& earlier = {});
  PeriodReport report(std::optional<Nanos> from = {}, std::optional<Nanos> to = {});
  Replay replay(const RulePtr& changed);
  Reach reach(const RulePtr& next, Nanos asked = kDawn);
  // The clock in the answer of that shard's owner to a question.
  Nanos clock_of(std::uint32_t shard);
  // Stores what `follow` makes of the latest version, through outages, until it makes nothing of
  // it.
  RuleVersion change_rule(
      const std::function<std::optional<RuleVersion>(const RuleVersion&)>& follow);

  // From now on it verifies and reports in turn. Any alarm is a violation; an outage is none.
  void keep_watch();
  void stop_watching() { actor_.reset(); }
  [[nodiscard]] int rounds_watched() const { return rounds_; }

  // An alarm is a violation. So are totals other than these, if the log still has its first frame.
  void check_calm(const Totals& expected);

  // Lets a test interfere in the middle of an audit.
  std::function<void(const std::string& stage, double done)> on_progress =
      [](const std::string& /*stage*/, double /*done*/) {};

 private:
  template <typename Result>
  Result run(std::function<Task<Result>(Audit&)> make);
  Audit audit_in(Context& context);
  Task<> watch(Context& context);
  void judge(const Verification& verification);
  void judge(const PeriodReport& report);

  Cluster& cluster_;
  Node machine_;
  MemorySegments scratch_;
  HeadsByShard heads_;  // of the last report
  int rounds_ = 0;
  FakeProcess process_;
  std::unique_ptr<ActorHandle> actor_;
};

// "KIND SHARD-NUMBER" for each, or "KIND" without a shard.
std::vector<std::string> problems_in(const Verification& verification);

}  // namespace recon::sim
