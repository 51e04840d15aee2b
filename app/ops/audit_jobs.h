#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "app/ops/cluster_client.h"
#include "cluster/audit/reach.h"
#include "cluster/audit/replay.h"
#include "cluster/audit/report.h"
#include "cluster/audit/verify.h"

// The audit's operations. Where the asker is at fault they throw BadRequest.
namespace recon {

struct VerifyRequest {
  HeadsByShard against;  // these are of an earlier report
  std::optional<ChainHead> closing = {};
};

struct ReportRequest {
  // Each end is a time, a date, a duration ago, "now" or empty.
  std::string from;
  std::string to;
  std::string month = {};  // in place of both
  bool booked = false;

  std::vector<Option> options();
};

struct ReplayRequest {
  RulePtr changed;
  std::size_t most_listed = 1000;
  Nanos from = kDawn;

  // As it was typed; empty leaves it.
  void list_up_to(const std::string& limit);
};

struct AuditJob {
  ClusterClient& client;
  RulePtr rule;
  std::function<void(const std::string& stage, double done)> progress;  // as in Audit

  [[nodiscard]] Verification verify(const VerifyRequest& request) const;
  [[nodiscard]] PeriodReport report(const ReportRequest& request) const;
  [[nodiscard]] Replay replay(const ReplayRequest& request) const;
  // `from` is as in a ReportRequest.
  [[nodiscard]] Reach reach(const RulePtr& next, const std::string& from) const;
};

// The rule of this name among those from `origin`.
RulePtr rule_named(const std::vector<RulePtr>& rules, const std::string& name,
                   std::string_view origin);

// A posted rule runs with the node's environment and its access to NATS, so it may read nothing
// that the stored rule does not.
void require_no_wider_reach(const Rule& posted, const Rule& stored);

}  // namespace recon
