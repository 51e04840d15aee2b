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
  bool needs_approval = false;
  bool is_proposed = false;  // and waits for that

  [[nodiscard]] bool is_news() const { return rebuild || !differences.empty(); }
};

// What differs, and what that would do. It changes nothing.
RuleChange plan_change(const AuditJob& job, const ChangeRequest& request);
// Fails if another version has come since the plan. It waits a while for the change to be in force.
void make_change(ClusterClient& client, RuleChange& change);
// The change that waits for a second person, planned anew. `id` may be empty for whichever waits.
RuleChange plan_proposed_change(const AuditJob& job, const std::string& id);
// Makes it, in the name of a proved person who has not proposed it. If its author was only typed,
// this person becomes its author, and it goes on waiting.
void approve_change(ClusterClient& client, RuleChange& change);

// A change that will not be made after all.
struct EndedChange {
  std::string name;
  std::uint32_t version = 0;
  bool was_only_proposed = false;
};
EndedChange decline_change(ClusterClient& client, const std::string& name, const std::string& id);

EndedChange cancel_rebuild(ClusterClient& client, const std::string& name);

// A posted rule must not send what a node knows anywhere new.
void require_same_endpoints(const Rule& posted, const Rule& stored);

}  // namespace recon
