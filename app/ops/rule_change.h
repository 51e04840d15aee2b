#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/ops/audit_jobs.h"

// Gives a running reconciliation its next version. Where the asker is at fault it throws
// BadRequest.
namespace recon {

struct RuleChange {
  RuleVersion running;
  RulePtr next;                          // with a version above the running one
  std::vector<std::string> differences;  // none if there is nothing to apply
  std::optional<Replay> replay;          // none while a new source has yet to be copied
  bool is_stored = false;
  bool is_in_force = false;
};

// What differs, and what that would do. It changes nothing.
RuleChange plan_change(const AuditJob& job, const Rule& proposed);
// Fails if another version has come since the plan.
void make_change(ClusterClient& client, RuleChange& change);

// A posted rule must not send what a node knows anywhere new.
void require_same_endpoints(const Rule& posted, const Rule& stored);
// Nor may its answer show them, since a URL or a header can be a secret.
void hide_endpoints(RuleChange& change);

}  // namespace recon
