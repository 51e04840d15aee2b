#include "cluster/membership/overview.h"

#include <algorithm>

#include "cluster/streams/names.h"
#include "cluster/streams/rule_store.h"
#include "formats/rules/change.h"

namespace recon {
namespace {

constexpr Nanos kShortestCall = 300 * kMillisecond;
// A reconciliation that no node mentions is most likely not running, and gets less time.
constexpr Nanos kCallForUnmentioned = 1500 * kMillisecond;
constexpr Nanos kLongestCall = 3 * kSecond;

Task<Overview> hear_roll(Loop& loop, Broker& broker, Subscription& heartbeats, Roster& roster,
                         Nanos span) {
  broker.publish(kRollCallSubject, "");
  co_await loop.sleep(span);
  for (const std::string& heartbeat : heartbeats.take()) roster.hear(heartbeat);
  co_return roster.overview();
}

Nanos time_deserved(const Overview& overview, const std::vector<std::string>& stored) {
  Nanos span = 0;
  for (const std::string& name : stored) {
    const auto found = overview.reconciliations.find(name);
    if (found == overview.reconciliations.end()) {
      span = kCallForUnmentioned;
    } else if (const ReconciliationOverview& view = found->second;
               !view.complete() || view.shards_serving < view.shard_count) {
      // An old owner's last figures complete the totals, but the new owner has yet to be heard.
      return kLongestCall;
    }
  }
  return span;
}

// A node goes on naming a removed reconciliation for as long as it is in that node's rule file.
void drop_removed(Overview& overview, const std::vector<std::string>& stored) {
  std::erase_if(overview.reconciliations, [&stored](const auto& entry) {
    return entry.second.shard_count == 0 && entry.second.problems.empty() &&
           !std::ranges::binary_search(stored, entry.first);
  });
  for (NodeOverview& node : overview.nodes) {
    std::erase_if(node.reconciliations, [&overview](const auto& entry) {
      return !overview.reconciliations.contains(entry.first);
    });
  }
}

// The log is written all the time, so its age is the time over which the streams have grown.
StorageOverview storage_of(const StreamInfo& log, const StreamInfo& outcomes,
                           const StreamInfo& state, const StreamInfo& timelines, Nanos history) {
  const Nanos age = log.messages == 0 ? 0 : log.now - log.first_time;
  const Nanos observed = std::min(std::max(age, kSecond), history);
  constexpr WideNanos kLargest = kNever / 4;
  const WideNanos grown =
      WideNanos{log.bytes + outcomes.bytes + timelines.bytes} * history / observed;
  const auto projected = static_cast<std::uint64_t>(std::min(grown, kLargest)) + state.bytes;
  return {log.bytes, outcomes.bytes, state.bytes, timelines.bytes, history, projected, observed};
}

// A stream that has not been made yet is empty.
Task<StreamInfo> info_or_nothing(Broker& broker, std::string stream) {
  const auto info = co_await broker.info_if_any(stream);
  co_return info.value_or(StreamInfo());
}

Task<> add_stored_facts(Broker& broker, Names names, ReconciliationOverview& view) {
  const std::optional<RuleVersion> latest = co_await latest_rule(broker, names);
  if (!latest) co_return;
  if (latest->removed) {
    view.problems.push_back("its removal is not finished; run recon remove " + names.name);
    co_return;
  }
  const Rule& rule = *latest->rule;
  if (const std::optional<Rebuild>& rebuild = latest->rebuild) {
    if (!view.rebuild || view.rebuild->generation != rebuild->rule->generation)
      view.rebuild = {rebuild->rule->version, rebuild->rule->generation};
    view.rebuild->is_sealing = rebuild->is_sealing;
  } else {
    view.rebuild.reset();
  }
  // The nodes' figures are still those of the generation before.
  if (view.generation < rule.generation) view.shards_counted = 0;
  view.version = rule.version;
  view.rule = latest->rule;
  if (const auto& own = latest->proposed) {
    view.proposal = {latest->sequence, own->rule->version, own->rule->authorship.by,
                     latest->time,     own->rebuilds,      rule_differences(rule, *own->rule)};
  }
  view.shard_count = rule.shards;
  for (const Source& source : rule.sources) view.totals.events.try_emplace(source.name);

  StreamInfo logs;  // as if they were one stream
  logs.first_time = kNever;
  view.partitions.resize(rule.partitions);
  for (Names own = names_of(rule); own.partition < rule.partitions; ++own.partition) {
    const StreamInfo log = co_await info_or_nothing(broker, own.log_stream());
    logs.bytes += log.bytes;
    logs.messages += log.messages;
    logs.now = std::max(logs.now, log.now);
    if (log.messages > 0) logs.first_time = std::min(logs.first_time, log.first_time);
    PartitionOverview& partition = view.partitions[own.partition];
    if (!partition.clock || log.now == 0) continue;
    partition.clock_lag = std::max<Nanos>(log.now - *partition.clock, 0);
    view.clock_lag = std::max(view.clock_lag, partition.clock_lag);
  }
  const StreamInfo outcomes = co_await info_or_nothing(broker, names.outcome_stream());
  const StreamInfo state = co_await info_or_nothing(broker, names.state_stream());
  const StreamInfo timelines = co_await info_or_nothing(broker, names.history_stream());
  view.storage = storage_of(logs, outcomes, state, timelines, rule.history);
}

// Nothing if JetStream does not answer, which becomes a problem of each reconciliation.
Task<std::optional<std::vector<std::string>>> list_stored(Broker& broker, Overview& overview) {
  try {
    std::vector<std::string> stored = co_await stored_reconciliations(broker);
    co_return stored;
  } catch (const BrokerError& error) {
    if (overview.nodes.empty()) throw;
    for (auto& [name, view] : overview.reconciliations) view.problems.emplace_back(error.what());
  }
  co_return std::nullopt;
}

Task<> add_stored(Broker& broker, const std::vector<std::string>& stored, Overview& overview) {
  drop_removed(overview, stored);
  for (const std::string& name : stored) {
    const Names names{name};
    ReconciliationOverview& view = overview.reconciliations[name];
    try {
      co_await add_stored_facts(broker, names, view);
    } catch (const Error& error) {
      view.problems.emplace_back(error.what());
    }
  }
}

}  // namespace

Task<std::vector<std::string>> stored_reconciliations(Broker& broker) {
  const Names any{"*"};
  const std::string pattern = any.state_stream();
  const std::string before(pattern.begin(), std::ranges::find(pattern, '*'));
  const std::string after = pattern.substr(before.size() + 1);
  const std::vector<std::string> streams = co_await broker.find_streams(any.rule());
  std::vector<std::string> names;
  for (const std::string& stream : streams) {
    if (stream.size() < pattern.size() || !stream.starts_with(before)) continue;
    if (!stream.ends_with(after)) continue;
    names.push_back(stream.substr(before.size(), stream.size() - before.size() - after.size()));
  }
  std::ranges::sort(names);
  co_return names;
}

Task<Overview> call_roll(Loop& loop, Broker& broker, Nanos span) {
  const auto heartbeats = broker.subscribe(kHeartbeatSubject, Signal());
  Roster roster;
  co_return co_await hear_roll(loop, broker, *heartbeats, roster, span);
}

Task<Overview> complete_overview(Broker& broker, Overview overview) {
  const auto stored = co_await list_stored(broker, overview);
  if (stored) co_await add_stored(broker, *stored, overview);
  co_return overview;
}

Task<Overview> gather_overview(Loop& loop, Broker& broker) {
  const auto heartbeats = broker.subscribe(kHeartbeatSubject, Signal());
  Roster roster;
  Overview overview = co_await hear_roll(loop, broker, *heartbeats, roster, kShortestCall);
  const auto stored = co_await list_stored(broker, overview);
  if (!stored) co_return overview;
  for (Nanos spent = kShortestCall; spent < time_deserved(overview, *stored);
       spent += kShortestCall) {
    overview = co_await hear_roll(loop, broker, *heartbeats, roster, kShortestCall);
  }
  co_await add_stored(broker, *stored, overview);
  co_return overview;
}

}  // namespace recon
