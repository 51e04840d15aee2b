#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/node/host.h"
#include "cluster/streams/names.h"
#include "proto/heartbeat.pb.h"
#include "runtime/supervised.h"
#include "tests/simulation/fakes/fake_disk.h"
#include "tests/simulation/fakes/fake_process.h"
#include "tests/simulation/fakes/recording_probe.h"

namespace recon::sim {

// What went wrong, a line each.
using Violations = std::vector<std::string>;

// A machine, which outlasts the processes that run on it.
struct Node {
  Node(World& world, const std::string& name) : name(name), disk(world), probe(world, name) {}

  std::string name;
  FakeDisk disk;
  RecordingProbe probe;
  std::unique_ptr<FakeProcess> process;
  std::optional<Child<HostAddress>> host;
  bool leaving = false;
  std::uint32_t rule_version = 0;  // in the file that it was started with
  pb::Heartbeat heartbeat;         // the latest of the present process
};

// What the running nodes last said of one reconciliation.
struct Census {
  std::vector<std::vector<std::string>> owners;               // by shard, the nodes that serve it
  std::map<std::string, std::size_t> load;                    // by node, with those that only load
  std::map<std::string, std::set<std::uint32_t>> partitions;  // by node, those of its load
  std::vector<std::string> routers;
  std::set<std::uint32_t> routed;  // the partitions that have a router
  Totals totals;
  std::uint64_t unpublished = 0;
};

// Real nodes on fake machines, around a fake NATS.
class Cluster {
 public:
  explicit Cluster(std::uint64_t seed);

  // Starts a process with the present `settings`.
  void start(Node& node);
  Node& add_node();
  void crash(Node& node);
  void leave(Node& node);
  std::vector<Node*> running();

  [[nodiscard]] const Rule& rule() const { return *settings.rules.front(); }
  [[nodiscard]] Names names(std::uint32_t partition = 0) const { return {rule().name, partition}; }
  [[nodiscard]] Census census() const;
  // Empty if every node is ready, each partition has one router, each shard one owner, the load is
  // even and no node is in more partitions than it must be.
  [[nodiscard]] std::optional<std::string> unsettled() const;
  // Runs until that has held for a second. Not reaching it within `limit` is a violation.
  bool settle(Nanos limit = 20 * kSecond);

  World world;
  FakeJetStream jetstream{world};
  FakeNetwork network{world, jetstream};
  NodeSettings settings;
  bool wrong_clocks = false;
  Violations violations;
  std::deque<Node> nodes;

 private:
  Task<> run_process(Context& context, Inbox<HostAddress>& inbox, Node& node, NodeSettings own);
  void count_rival(const Append& refused, const std::string& sender);
};

}  // namespace recon::sim
