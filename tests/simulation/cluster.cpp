#include "tests/simulation/cluster.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "cluster/membership/figures.h"
#include "engine/totals_proto.h"
#include "tests/engine/memory_segments.h"
#include "tests/support/fair_share.h"

namespace recon::sim {
namespace {

void add_to_census(Census& census, const std::string& node, const pb::Participation& part) {
  if (part.claims_router()) {
    census.routers.push_back(node);
    census.routed.insert(part.partition());
  }
  for (const pb::ShardReport& report : part.shards()) {
    if (report.phase() == pb::ShardReport::RELEASED) continue;
    ++census.load[node];
    census.partitions[node].insert(part.partition());
    if (report.phase() != pb::ShardReport::SERVING) continue;
    census.owners.at(report.shard()).push_back(node);
    census.totals += from_proto(report.totals());
    for (int field = 0; field < report.differences_size(); ++field) {
      census.totals.differences[part.fields(field)] += report.differences(field);
    }
    census.unpublished += report.unpublished();
  }
}

}  // namespace

Cluster::Cluster(std::uint64_t seed) : world(seed) {
  world.verbose = std::getenv("RECON_SEED") != nullptr;
  network.tap = [this](const Link& from, const std::string& subject, std::string_view body) {
    if (subject != kHeartbeatSubject) return;
    pb::Heartbeat& last = std::ranges::find(nodes, from.node, &Node::name)->heartbeat;
    pb::Heartbeat next;
    next.ParseFromString(std::string(body));
    keep_figures(last, next);
    last = std::move(next);
  };
  jetstream.on_conflict = [this](const Append& refused, const std::string& sender) {
    count_rival(refused, sender);
  };
}

// A conflict with one's own earlier attempt is no rivalry.
void Cluster::count_rival(const Append& refused, const std::string& sender) {
  const std::string stream = jetstream.stream_of_subject(refused.subject)->spec.name;
  const auto& all = jetstream.accepted(stream);
  const auto winner = std::find_if(all.rbegin(), all.rend(), [&](const auto& accepted) {
    return accepted.message->subject == refused.subject;
  });
  if (winner == all.rend() || winner->sender == sender) return;
  if (stream.starts_with(names().log_stream())) world.count(Fault::kRivalRouter);
  if (stream == names().outcome_stream()) world.count(Fault::kRivalOwner);
  if (refused.subject.ends_with(".manifest")) world.count(Fault::kRivalManifest);
}

Node& Cluster::add_node() {
  start(nodes.emplace_back(world, fmt::format("node-{}", nodes.size())));
  return nodes.back();
}

void Cluster::start(Node& node) {
  NodeClock clock;
  if (wrong_clocks) {
    clock = {world.random.between(0, 1000 * kDay), world.random.between(70, 140)};
    world.count(Fault::kWrongClock);
  }
  world.note(node.name, fmt::format("starts with version {}, its clock at {}%", rule().version,
                                    clock.rate_percent));
  node.process = std::make_unique<FakeProcess>(network, node.name, node.disk, node.probe, clock);
  node.process->on_failure = [this, &node](const std::string& what) {
    violations.push_back(node.name + ": " + what);
  };
  node.probe.health = {};
  node.rule_version = rule().version;
  NodeSettings own = settings;
  own.name = node.name;
  own.make_scratch = [] { return std::make_unique<MemorySegments>(); };
  const auto body = [this, &node, own](Context& context, Inbox<HostAddress>& inbox) {
    return run_process(context, inbox, node, own);
  };
  node.host.emplace(*node.process, "host", body, Address<Ended>());
}

Task<> Cluster::run_process(Context& context, Inbox<HostAddress>& inbox, Node& node,
                            NodeSettings own) {
  const std::string fatal = co_await run_host(context, inbox, std::move(own));
  if (!node.leaving) violations.push_back(node.name + " ended: " + fatal);
  world.after(0, [this, &node, process = node.process.get()] {
    if (node.process.get() == process) crash(node);
  });
}

void Cluster::crash(Node& node) {
  world.note(node.name, "ends");
  node.process.reset();
  node.host.reset();
  node.disk.crash();
  node.leaving = false;
  node.heartbeat.Clear();
}

void Cluster::leave(Node& node) {
  world.note(node.name, "is asked to leave");
  node.leaving = true;
  node.host->address().send(Finish{});
}

std::vector<Node*> Cluster::running() {
  std::vector<Node*> found;
  for (Node& node : nodes) {
    if (node.process) found.push_back(&node);
  }
  return found;
}

Census Cluster::census() const {
  Census census;
  census.owners.resize(rule().shards);
  for (const Node& node : nodes) {
    if (!node.process) continue;
    if (!node.disk.full) census.load[node.name] = 0;
    for (const pb::Participation& part : node.heartbeat.reconciliations()) {
      if (part.name() == rule().name && part.shard_count() == rule().shards)
        add_to_census(census, node.name, part);
    }
  }
  return census;
}

std::optional<std::string> Cluster::unsettled() const {
  for (const Node& node : nodes) {
    if (!node.process || node.disk.full) continue;
    if (node.leaving) return node.name + " has not left";
    const std::vector<std::string>& reasons = node.probe.health.not_ready;
    if (!reasons.empty()) return node.name + " is not ready: " + reasons.front();
  }
  const Census now = census();
  const std::size_t partitions = rule().partitions;
  if (now.routers.size() != partitions || now.routed.size() != partitions) {
    return fmt::format("the routers are {}", now.routers);
  }
  for (const auto& owners : now.owners) {
    if (owners.size() != 1) return fmt::format("the shards' owners are {}", now.owners);
  }
  std::size_t held = 0;
  for (const auto& [node, load] : now.load) {
    held += load;
    if (!test::is_fair_share(load, rule().shards, partitions, now.load.size())) {
      return fmt::format("the load is uneven: {}", now.load);
    }
  }
  for (const auto& [node, own] : now.partitions) {
    if (own.size() > (partitions + now.load.size() - 1) / now.load.size()) {
      return fmt::format("{} is in the partitions {}", node, own);
    }
  }
  if (held != rule().shards) return fmt::format("a shard is still moving: {}", now.load);
  return std::nullopt;
}

bool Cluster::settle(Nanos limit) {
  Nanos last_unsettled = world.now();
  std::string reason;
  const auto has_held = [&] {
    if (std::optional<std::string> why = unsettled()) {
      reason = std::move(*why);
      last_unsettled = world.now();
    }
    return world.now() - last_unsettled >= kSecond;
  };
  if (world.run_until(has_held, limit, 500 * kMillisecond)) return true;
  violations.push_back(fmt::format("not settled after {}: {}", format_duration(limit), reason));
  return false;
}

}  // namespace recon::sim
