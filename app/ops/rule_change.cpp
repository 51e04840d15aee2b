#include "app/ops/rule_change.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cluster/inputs/plan.h"
#include "cluster/streams/log_writer.h"
#include "formats/rules/change.h"
#include "formats/rules/text.h"

namespace recon {
namespace {

constexpr Nanos kChangePatience = 20 * kSecond;

RulePtr as_version(const Rule& rule, std::uint32_t version) {
  const auto copy = std::make_shared<Rule>(rule);
  copy->version = version;
  copy->definition = definition_of(*copy);
  return copy;
}

// A version whose subject is in no stream would stop the clock.
void require_inputs(ClusterClient& client, const RulePtr& rule) try {
  for (std::uint32_t partition = 0; partition < rule->partitions; ++partition)
    client.persist([&] { return plan_inputs(client.broker(), rule, partition); });
} catch (const InputUnusable& error) {
  throw BadRequest(error.what());
}

bool has_all_copies(const Rule& running, const Rule& next) {
  return std::ranges::all_of(next.sources, [&running](const Source& source) {
    const auto before = index_of(running.sources, source.name);
    return !source.is_copied() || (before && running.sources[*before].is_copied());
  });
}

bool is_in_every_log(ClusterClient& client, const RuleChange& change) {
  for (Names names{change.next->name}; names.partition < change.next->partitions;
       ++names.partition) {
    const LoggedFrame last = client.persist([&] { return last_frame(client.broker(), names); });
    if (last.frame.rule_sequence() <= change.running.sequence) return false;
  }
  return true;
}

std::vector<Endpoint> endpoints_of(const Rule& rule) {
  std::vector<Endpoint> all;
  for (const Action& action : rule.actions) {
    if (action.webhook) all.push_back(*action.webhook);
    if (action.repair) all.push_back(*action.repair);
  }
  for (const Notification& each : rule.notifications) all.push_back(each.webhook);
  return all;
}

}  // namespace

RuleChange plan_change(const AuditJob& job, const Rule& proposed) {
  ClusterClient& client = job.client;
  const auto latest =
      client.persist([&] { return latest_rule(client.broker(), Names{proposed.name}); });
  if (!latest || latest->removed) client.fail_unknown(proposed.name);
  const Rule& running = *latest->rule;
  RuleChange change{*latest, latest->rule,
                    rule_differences(running, *as_version(proposed, running.version))};
  if (change.differences.empty() && proposed.version <= running.version) return change;
  if (change.differences.empty()) change.differences = rule_differences(running, proposed);
  if (running.edition < kEdition || running.version == UINT32_MAX) {
    throw BadRequest(
        fmt::format(
            "{} can be changed once all its nodes run this release, and while its version can rise",
            running.name),
        409);
  }
  if (const auto reasons = forbidden_changes(running, proposed); !reasons.empty()) {
    throw BadRequest(
        fmt::format(
            "the held keys of {} cannot go on under this rule ({}); run it under a new name",
            running.name, fmt::join(reasons, "; ")),
        409);
  }
  change.next = as_version(proposed, std::max(proposed.version, running.version + 1));
  require_inputs(client, change.next);
  if (has_all_copies(running, *change.next))
    change.replay = AuditJob{client, latest->rule, job.progress}.replay({change.next});
  return change;
}

void make_change(ClusterClient& client, RuleChange& change) {
  if (change.differences.empty()) return;
  const Names names{change.next->name};
  const RuleVersion version{change.next, change.running.sequence, 0, false, change.running.since};
  try {
    client.persist([&] { return store_rule_after(client.broker(), names, version); });
  } catch (const BrokerError& error) {
    if (error.kind() != BrokerError::Kind::kConflict) throw;
    // It may be our own, whose answer was lost.
    const auto latest = client.persist([&] { return latest_rule(client.broker(), names); });
    if (!latest || latest->removed || latest->rule->definition != change.next->definition)
      throw BadRequest("the rule has changed meanwhile, so nothing was applied; try again", 409);
  }
  change.is_stored = true;
  const Nanos deadline = BlockingLoop::now() + kChangePatience;
  do {
    change.is_in_force = is_in_every_log(client, change);
  } while (!change.is_in_force && client.pause_before(deadline));
}

void hide_endpoints(RuleChange& change) {
  for (std::string& line : change.differences) {
    const std::string setting = line.substr(0, line.find(": "));
    if (setting.find(".webhook.") != std::string::npos ||
        setting.find(".repair.") != std::string::npos)
      line = setting + ": changed";
  }
}

void require_same_endpoints(const Rule& posted, const Rule& stored) {
  const std::vector<Endpoint> known = endpoints_of(stored);
  for (const Endpoint& endpoint : endpoints_of(posted)) {
    if (std::ranges::count(known, endpoint) > 0) continue;
    throw BadRequest(
        "a posted rule may have only the running one's webhooks and repairs: use the command recon "
        "apply",
        403);
  }
}

}  // namespace recon
