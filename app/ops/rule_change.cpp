#include "app/ops/rule_change.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "app/ops/breaks.h"
#include "app/ops/rejections.h"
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

RuleVersion running_version(ClusterClient& client, const std::string& name) {
  const auto latest = client.persist([&] { return latest_rule(client.broker(), Names{name}); });
  if (!latest || latest->removed) client.fail_unknown(name);
  return *latest;
}

// Or deleting the version that asks for approval would let one person change the rule.
void require_known_to_log(ClusterClient& client, const RuleVersion& latest) {
  const Names names = names_of(*latest.rule);
  const LoggedFrame last = client.persist([&] { return last_frame(client.broker(), names); });
  if (last.frame.rule_sequence() <= latest.sequence) return;
  throw BadRequest(fmt::format("the log follows a later version of the rule than stream {} has "
                               "given: try again, or restore that stream from a backup",
                               names.state_stream()),
                   409);
}

// A conflict may be with our own attempt, whose answer was lost.
void store_version(ClusterClient& client, const RuleVersion& version) try {
  client.persist(
      [&] { return store_rule_after(client.broker(), names_of(*version.rule), version); });
} catch (const BrokerError& error) {
  if (error.kind() != BrokerError::Kind::kConflict) throw;
  const auto newest = [](const RuleVersion& of) {
    const RulePtr& rule = of.proposed ? of.proposed->rule : of.rebuild ? of.rebuild->rule : of.rule;
    return std::tuple(rule->definition, rule->authorship.by, of.generations,
                      of.proposed.has_value());
  };
  if (newest(running_version(client, version.rule->name)) != newest(version))
    throw BadRequest("the rule has changed meanwhile, so nothing was applied; try again", 409);
}

RebuildPlan plan_rebuild(const AuditJob& job, const RulePtr& next, const std::string& from) {
  RebuildPlan plan{job.reach(next, from)};
  const Reach& reach = plan.reach;
  if (reach.from == kDawn && !reach.carries_all) return plan;
  const BreakList oldest = list_breaks(job.client, job.rule, {.sort = "oldest", .limit = "1000"});
  if (!oldest.unanswered.empty())
    throw Error(unanswered_text(oldest.unanswered) + ", so the keys to carry over are not known");
  for (const Break& each : oldest.breaks) {
    if (reach.carries_all || each.first_seen < reach.from) plan.carried.push_back(each);
  }
  plan.carries_more = !oldest.next.empty() && plan.carried.size() == oldest.breaks.size();

  std::map<std::pair<std::uint32_t, std::string>, std::uint64_t> counts;
  RedrivenIndexes indexes;
  for_each_rejection(job.client, job.rule, {}, indexes, [&](Rejection&& one, std::string_view) {
    if (later(one.time, kMillisecond) <= reach.from)
      ++counts[{one.shard % next->shards, one.source}];
    return true;
  });
  for (const auto& [place, count] : counts) {
    pb::EarlierRejections& earlier = plan.rejections.emplace_back();
    earlier.set_shard(place.first);
    earlier.set_source(place.second);
    earlier.set_count(count);
  }
  return plan;
}

// Held keys would keep the names that the old path gave them.
void require_same_keys(const RuleChange& change) {
  const auto loses_keys = [](const auto& each) { return each.first.second == "absent"; };
  if (change.replay && std::ranges::none_of(change.replay->transitions, loses_keys)) return;
  const std::vector<std::string> lines = changes_in_reading(*change.running.rule, *change.next);
  for (const Source& source : change.running.rule->sources) {
    if (!has_line_on(lines, source, "key")) continue;
    throw BadRequest(fmt::format("the new key of {} would reach only later events, and leave the "
                                 "held keys as they are; use --rebuild",
                                 source.name),
                     409);
  }
}

bool has_taken_effect(ClusterClient& client, const RuleChange& change) {
  if (change.rebuild) {
    const RuleVersion now = running_version(client, change.next->name);
    if (now.rule->generation == change.running.rule->generation && !now.rebuild &&
        now.generations > change.running.generations) {
      throw BadRequest("the rebuild has been cancelled", 409);
    }
    return now.rule->generation > change.running.rule->generation;
  }
  for (Names names = names_of(*change.running.rule); names.partition < change.next->partitions;
       ++names.partition) {
    const LoggedFrame last = client.persist([&] { return last_frame(client.broker(), names); });
    if (last.frame.rule_sequence() <= change.running.sequence) return false;
  }
  return true;
}

RuleVersion with_proposed_change(ClusterClient& client, const std::string& name,
                                 const std::string& id) {
  RuleVersion latest = running_version(client, name);
  if (!latest.proposed)
    throw BadRequest(fmt::format("no change of {} waits for approval", name), 409);
  if (!id.empty() && id != std::to_string(latest.sequence))
    throw BadRequest("another change has been proposed meanwhile; look at it again", 409);
  return latest;
}

void store_change(ClusterClient& client, RuleChange& change, const Authorship& authorship) {
  change.next = with_authorship(*change.next, authorship);
  const std::optional<RebuildPlan>& plan = change.rebuild;
  if (change.needs_approval && authorship.approver.empty()) {
    store_version(client, change.running.with_proposal(RuleVersion::Proposed{
                              change.next, plan.has_value(), plan ? plan->reach.from : kDawn}));
    change.is_proposed = true;
    return;
  }
  store_version(
      client, plan ? change.running.with_rebuild_begun(
                         {change.next, plan->reach.from, plan->reach.carries_all, plan->rejections})
                   : change.running.followed_by(*change.next));
  change.is_stored = true;
  const Nanos deadline = BlockingLoop::now() + kChangePatience;
  do {
    change.is_in_force = has_taken_effect(client, change);
  } while (!change.is_in_force && client.pause_before(deadline));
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

RuleChange plan_change(const AuditJob& job, const ChangeRequest& request) {
  if (!request.rebuilds && !request.from.empty()) throw BadRequest("only a rebuild has a from");
  ClusterClient& client = job.client;
  const Rule& proposed = *request.proposed;
  const RuleVersion latest = running_version(client, proposed.name);
  const Rule& running = *latest.rule;
  require_known_to_log(client, latest);
  if (latest.rebuild) {
    throw BadRequest(fmt::format("{0} is being rebuilt as version {1}: wait for that, or end it "
                                 "with recon apply {0} --cancel",
                                 running.name, latest.rebuild->rule->version),
                     409);
  }
  RuleChange change{latest, latest.rule,
                    rule_differences(running, *as_version(proposed, running.version))};
  if (change.differences.empty() && !request.rebuilds) {
    if (proposed.version <= running.version) return change;
    change.differences = rule_differences(running, proposed);
  }
  if (running.edition < kEdition || running.version == UINT32_MAX) {
    throw BadRequest(
        fmt::format(
            "{} can be changed once all its nodes run this release, and while its version can rise",
            running.name),
        409);
  }
  if (const auto reasons = forbidden_changes(running, proposed);
      !reasons.empty() && !request.rebuilds) {
    throw BadRequest(
        fmt::format("the held keys of {} cannot go on under this rule ({}); use --rebuild",
                    running.name, fmt::join(reasons, "; ")),
        409);
  }
  change.next = as_version(proposed, std::max(proposed.version, running.version + 1));
  require_inputs(client, change.next);
  change.needs_approval = request.rebuilds ? running.approval_above.has_value()
                                           : needs_second_person(running, proposed);
  const AuditJob own{client, latest.rule, job.progress};
  if (!request.rebuilds) {
    if (has_all_copies(running, *change.next)) change.replay = own.replay({change.next});
    require_same_keys(change);
    return change;
  }
  const Reach& reach = change.rebuild.emplace(plan_rebuild(own, change.next, request.from)).reach;
  if (reach.carries_all) return change;
  change.replay = own.replay({.changed = change.next, .from = reach.from});
  change.replay->later_only.clear();
  return change;
}

void make_change(ClusterClient& client, RuleChange& change) {
  if (change.is_news()) store_change(client, change, {client.author()});
}

RuleChange plan_proposed_change(const AuditJob& job, const std::string& id) {
  const RuleVersion latest = with_proposed_change(job.client, job.rule->name, id);
  const RuleVersion::Proposed own = latest.proposed.value_or(RuleVersion::Proposed());
  RuleChange change =
      plan_change(job, {own.rule, own.rebuilds, own.from == kDawn ? "" : format_time(own.from)});
  if (change.running.sequence != latest.sequence)
    throw BadRequest("the rule has changed meanwhile; look at it again", 409);
  change.needs_approval = true;
  return change;
}

void approve_change(ClusterClient& client, RuleChange& change) {
  if (!client.warrant || !change.running.proposed)
    throw BadRequest("an approval needs a proved identity: use recon login, or a named token", 403);
  const Author proposer = change.running.proposed->rule->authorship.by;
  if (!proposer.is_proved) return store_change(client, change, {client.author()});
  if (proposer.is_same_person(client.author()))
    throw BadRequest("this change is your own, so another person must approve it", 403);
  store_change(client, change, {proposer, client.author().name});
}

EndedChange decline_change(ClusterClient& client, const std::string& name, const std::string& id) {
  const RuleVersion latest = with_proposed_change(client, name, id);
  require_known_to_log(client, latest);
  store_version(client, latest.with_proposal(std::nullopt));
  return {name, latest.proposed ? latest.proposed->rule->version : 0, true};
}

EndedChange cancel_rebuild(ClusterClient& client, const std::string& name) {
  const RuleVersion latest = running_version(client, name);
  if (!latest.rebuild) throw BadRequest(fmt::format("{} is not being rebuilt", name), 409);
  if (latest.rebuild->is_sealing) {
    throw BadRequest("the rebuild is taking over already; to undo it, rebuild with the old rule",
                     409);
  }
  require_known_to_log(client, latest);
  store_version(client, latest.with_rebuild(std::nullopt));
  return {name, latest.rebuild->rule->version};
}

void require_same_endpoints(const Rule& posted, const Rule& stored) {
  const std::vector<Endpoint> known = endpoints_of(stored);
  for (const Endpoint& endpoint : endpoints_of(posted)) {
    if (std::ranges::count(known, endpoint) > 0) continue;
    throw BadRequest(
        "a posted rule may have only the running one's webhooks and repairs: use the command recon "
        "apply with --nats",
        403);
  }
}

}  // namespace recon
