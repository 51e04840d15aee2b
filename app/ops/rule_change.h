#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/ops/audit_jobs.h"
#include "engine/breaks.h"

// Gives a running reconciliation its next version. Where the asker is at fault it throws
// BadRequest.
namespace recon {

struct ChangeRequest {
  RulePtr proposed;
  bool rebuilds = false;
  std::string from{};  // as in a ReportRequest
};

struct RebuildPlan {
  Reach reach;
  std::vector<pb::EarlierRejections> rejections{};
  std::vector<Break> carried{};  // the oldest of the breaks that stay as they are
  bool carries_more = false;
};

struct RuleChange {
  RuleVersion running;
  RulePtr next;  // with a version above the running one
  std::vector<std::string> differences;
  std::optional<RebuildPlan> rebuild{};
  // None while a new source has yet to be copied, or where a rebuild carries all keys over.
  std::optional<Replay> replay{};
  bool is_stored = false;
  bool is_in_force = false;

  [[nodiscard]] bool is_news() const { return rebuild || !differences.empty(); }
};

// What differs, and what that would do. It changes nothing.
RuleChange plan_change(const AuditJob& job, const ChangeRequest& request);
// Fails if another version has come since the plan. It waits a while for the change to be in force.
void make_change(ClusterClient& client, RuleChange& change);
// Returns the version that was being rebuilt.
std::uint32_t cancel_rebuild(ClusterClient& client, const std::string& name);

// A posted rule must not send what a node knows anywhere new.
void require_same_endpoints(const Rule& posted, const Rule& stored);

}  // namespace recon
