#include <fmt/format.h>

#include <algorithm>

#include "app/cli/asking.h"
#include "app/cli/nats_options.h"
#include "app/ops/cluster_client.h"
#include "app/ops/outside.h"
#include "base/terminal.h"
#include "cluster/inputs/plan.h"
#include "cluster/membership/overview.h"
#include "cluster/streams/generations.h"
#include "cluster/streams/names.h"

namespace recon {
namespace {

constexpr Nanos kStopPatience = 10 * kSecond;
constexpr Nanos kRollCall = 500 * kMillisecond;

struct RemoveOptions : ClusterOptions {
  bool yes = false;
};

// In the order of their deletion. The state stream holds the mark that keeps nodes away, and by
// which an interrupted removal is found again, so it goes last.
std::vector<std::pair<std::string, const char*>> own_streams(ClusterClient& client,
                                                             const Names& names) {
  std::vector<std::pair<std::string, const char*>> streams = {
      {names.outcome_stream(), "its outcomes"}, {names.log_stream(), "its log"}};
  // A node makes the logs before it stores the rule, so the rule may not know them all.
  const std::string further_logs = names.log() + ".*";
  for (const auto& log :
       client.persist([&] { return client.broker().find_streams(further_logs); })) {
    if (log.starts_with(names.log_stream())) streams.emplace_back(log, "a partition's log");
  }
  for (const auto& copy :
       client.persist([&] { return client.broker().find_streams(names.copy("*")); })) {
    if (copy.starts_with(names.copy_stream(""))) streams.emplace_back(copy, "a connector's copy");
  }
  streams.emplace_back(names.history_stream(), "its keys' timelines and operators' commands");
  streams.emplace_back(names.state_stream(), "its rule, open keys and totals");
  return streams;
}

void describe_removal(ClusterClient& client, const Names& names) {
  tell(fmt::format("Removing {} deletes for good", names.name));
  for (const auto& own : own_streams(client, names)) {
    unless_stream_is_absent([&] {
      const std::string size = format_bytes(client.stream_info(own.first).bytes);
      tell(fmt::format("  {}: stream {}, {}", own.second, own.first, size));
    });
  }
  tell("Its input streams stay.");
}

void confirm_removal(const std::string& name) {
  if (ask_user("Type its name to go on:") == name) return;
  throw Error(fmt::format("nothing was removed: confirm by typing \"{}\", or with --yes", name));
}

std::vector<std::string> nodes_at_work(const Overview& overview, const std::string& name) {
  std::vector<std::string> nodes;
  for (const NodeOverview& node : overview.nodes) {
    const auto found = node.reconciliations.find(name);
    if (found == node.reconciliations.end()) continue;
    const NodeShare& share = found->second;
    if (share.router || share.loading != 0 || !share.shards.empty()) nodes.push_back(node.name);
  }
  return nodes;
}

void await_nodes(ClusterClient& client, const std::string& name) {
  const Nanos deadline = BlockingLoop::now() + kStopPatience;
  std::vector<std::string> busy;
  do {
    busy = nodes_at_work(client.host().run(call_roll(client.loop(), client.broker(), kRollCall)),
                         name);
  } while (!busy.empty() && BlockingLoop::now() < deadline);
  if (!busy.empty()) tell(fmt::format("warning: still at work on it: {}", fmt::join(busy, ", ")));
}

// Every stream is looked at where the inputs cannot be told from here.
Task<std::vector<std::string>> input_streams(Broker& broker, RulePtr rule) {
  std::vector<std::string> streams;
  try {
    for (std::uint32_t partition = 0; rule && partition < rule->partitions; ++partition) {
      const std::vector<InputPlan> plans = co_await plan_inputs(broker, rule, partition);
      for (const InputPlan& plan : plans) streams.push_back(plan.stream);
    }
  } catch (const BrokerError&) {
    throw;
  } catch (const Error&) {
    streams.clear();
  }
  if (streams.empty()) streams = co_await broker.find_streams("");
  co_return streams;
}

void release_inputs(ClusterClient& client, Names names, const RulePtr& rule) {
  if (rule) names = names_of(*rule);
  Broker& broker = client.broker();
  for (const std::string& stream : client.persist([&] { return input_streams(broker, rule); })) {
    unless_stream_is_absent([&] {
      if (client.stream_info(stream).retention != Retention::kInterest) return;
      for (names.partition = 0; names.partition < (rule ? rule->partitions : 1);
           ++names.partition) {
        client.persist([&] { return broker.release_holds(stream, names.holder()); });
      }
    });
  }
}

// False if one may be left, and fill its server's disk.
bool drop_slots(const RulePtr& rule) {
  bool are_gone = true;
  for (std::uint32_t source = 0; rule && source < rule->sources.size(); ++source) {
    if (rule->sources[source].inlet != Inlet::kPostgres) continue;
    try {
      visit_outside(rule, source, TapRequest::Purpose::kRemove);
    } catch (const Error& error) {
      tell(fmt::format(
          "warning: {}. Its slot would keep WAL for ever, so find it in pg_replication_slots, by a "
          "name that begins with recon_, and run: SELECT pg_drop_replication_slot('NAME');",
          error.what()));
      are_gone = false;
    }
  }
  return are_gone;
}

int run_remove(const RemoveOptions& options) {
  ClusterClient client(options.nats.for_command("remove"));
  if (!std::ranges::binary_search(client.reconciliations(), options.name)) {
    client.fail_unknown(options.name);
  }
  Broker& broker = client.broker();
  const Names names{options.name};
  const auto latest = client.persist([&] { return latest_rule(broker, names); });
  describe_removal(client, names);
  if (!options.yes) confirm_removal(names.name);

  client.persist([&] { return mark_removed(broker, names); });
  await_nodes(client, names.name);
  if (!latest) release_inputs(client, names, nullptr);
  for (const Generation& each :
       generations_in(client.persist([&] { return all_rules(broker, names); })))
    release_inputs(client, names, each.rule);
  const bool has_dropped_slots = drop_slots(latest ? latest->rule : nullptr);
  std::vector<std::string> deleted;
  for (const auto& own : own_streams(client, names)) {
    unless_stream_is_absent([&] {
      client.persist([&] { return broker.delete_stream(own.first); });
      deleted.push_back(fmt::format("\"{}\"", own.first));
    });
  }
  write_output(options.json ? fmt::format("{{\"removed\":\"{}\",\"streams\":[{}]}}\n", names.name,
                                          fmt::join(deleted, ","))
                            : fmt::format("Removed {}\n", names.name));
  tell("Take it out of the rule files too, or the next node to start will create it anew.");
  return has_dropped_slots ? kExitFine : kExitFindings;
}

}  // namespace

Command remove_command() {
  const auto options = std::make_shared<RemoveOptions>();
  options->needs_nats = true;
  return {"remove", "Delete a reconciliation with its outcomes and state",
          "recon remove checkout\n"
          "recon remove checkout --yes",
          options->around({
              {"-y,--yes", &options->yes, "Do not ask for confirmation"},
          }),
          [options] { return run_remove(*options); }};
}

}  // namespace recon
