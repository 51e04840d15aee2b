#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/outcome.h"
#include "engine/rule.h"
#include "runtime/broker.h"

// The cluster as someone outside it sees it, from heartbeats and streams.
namespace recon {

namespace pb {
class Heartbeat;
}

struct NodeShare {
  std::vector<std::uint32_t> shards;   // that it serves, sorted
  std::uint32_t loading = 0;           // how many more it is getting ready
  bool router = false;                 // of any partition
  std::vector<std::uint32_t> routers;  // the partitions
};

struct NodeOverview {
  std::string name;
  std::uint64_t instance = 0;
  std::string http_address;
  bool leaving = false;
  std::vector<std::string> not_ready;  // the reasons
  std::map<std::string, NodeShare> reconciliations;
};

struct ConnectorOverview {
  std::string reads;
  std::string position;
  Nanos lag = 0;
  std::uint64_t backlog = 0;
  std::optional<std::uint64_t> held_bytes;
};

struct InputOverview {
  std::string stream;
  std::vector<std::string> sources;
  std::uint64_t sequence = 0;
  std::uint64_t backlog = 0;
  std::string problem;
  std::uint32_t partition = 0;
  std::optional<ConnectorOverview> connector{};
};

struct PartitionOverview {
  std::string router;              // the node's name
  std::vector<std::string> nodes;  // that serve its shards, sorted
  std::optional<Nanos> clock;      // the oldest shard's
  std::optional<Nanos> clock_lag;  // a Roster leaves it empty
};

struct StorageOverview {
  std::uint64_t log_bytes = 0;
  std::uint64_t outcome_bytes = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t history_bytes = 0;  // of the stream of commands and timelines
  Nanos history = 0;
  std::uint64_t projected_bytes = 0;  // of all four, once `history` is full at the rate so far
  Nanos observed = 0;                 // the time that this rate was taken over; `history` at most
};

struct RebuildOverview {
  std::uint32_t version = 0;
  std::uint32_t generation = 0;
  bool is_sealing = false;     // a Roster does not know
  std::optional<Nanos> clock;  // the oldest shard's
  std::uint64_t events = 0;    // that its shards have taken
  std::uint64_t backlog = 0;   // messages, by estimate

  // From 0 to 1.
  [[nodiscard]] double progress() const {
    return events == 0 ? 0 : static_cast<double>(events) / static_cast<double>(events + backlog);
  }
};

struct TargetOverview {
  std::string name;
  std::string kind;
  std::uint64_t backlog = 0;
  std::optional<Nanos> waiting_since;
};

// A change of the rule that waits for a second person.
struct ProposalOverview {
  std::uint64_t id = 0;
  std::uint32_t version = 0;
  Author by;
  Nanos asked = 0;
  bool rebuilds = false;
  std::vector<std::string> differences;
};

struct ReconciliationOverview {
  bool running = false;  // some node takes part
  std::uint32_t version = 0;
  std::uint32_t generation = 1;
  std::uint32_t shard_count = 0;
  std::uint32_t shards_serving = 0;
  std::uint32_t shards_counted = 0;  // whose figures come from an owner that had caught up
  Totals totals;
  std::uint64_t unpublished = 0;
  std::string router;          // the first partition's
  std::optional<Nanos> clock;  // the oldest shard's
  std::vector<PartitionOverview> partitions;
  std::vector<InputOverview> inputs;  // by partition
  std::vector<std::string> problems;
  std::optional<RebuildOverview> rebuild;
  std::vector<TargetOverview> targets;

  // These come from the streams, so a Roster leaves them empty.
  std::optional<Nanos> clock_lag;
  std::optional<StorageOverview> storage;
  std::optional<ProposalOverview> proposal;
  RulePtr rule;

  // Otherwise the totals are partial.
  [[nodiscard]] bool complete() const { return shard_count > 0 && shards_counted == shard_count; }
};

struct LostNode {
  std::string name;
  std::string http_address;
  Nanos last_heard = 0;
};

struct Overview {
  std::vector<NodeOverview> nodes;  // by name
  std::map<std::string, ReconciliationOverview> reconciliations;
  std::vector<LostNode> lost_nodes = {};  // only a node that was listening knows them
};

// What a shard has done since its reconciliation began.
struct ShardProgress {
  std::string reconciliation;
  std::uint32_t shard = 0;
  std::uint64_t frame = 0;
  Nanos clock = 0;
  std::uint64_t events = 0;
  std::uint64_t matched = 0;  // outcomes, as are the breaks
  std::uint64_t breaks = 0;
  std::uint32_t generation = 0;
};

// Of the heartbeat's shards that have caught up.
std::vector<ShardProgress> progress_in(const pb::Heartbeat& heartbeat);

// The latest heartbeat of each process.
class Roster {
 public:
  // Returns the sender's latest, which lasts until it is replaced or forgotten. Null for what is no
  // heartbeat.
  const pb::Heartbeat* hear(const std::string& heartbeat);
  // As if the node had said goodbye: it is no longer listed, but its last figures still count.
  void mark_gone(std::string_view node);
  void forget(std::uint64_t instance) { by_instance_.erase(instance); }

  // Each shard counts with its report of the highest frame, among those that have figures.
  [[nodiscard]] Overview overview() const;

 private:
  std::map<std::uint64_t, std::shared_ptr<pb::Heartbeat>> by_instance_;
};

// The names of the reconciliations that have a state stream, sorted.
Task<std::vector<std::string>> stored_reconciliations(Broker& broker);

// What the nodes say within `span` of a roll call.
Task<Overview> call_roll(Loop& loop, Broker& broker, Nanos span);

// A Roster's overview, together with what the streams tell. It throws as gather_overview does.
Task<Overview> complete_overview(Broker& broker, Overview overview);

// The roll call, prolonged while a shard is unreported, together with what the streams tell. Throws
// BrokerError only if neither a node nor JetStream answers.
Task<Overview> gather_overview(Loop& loop, Broker& broker);

}  // namespace recon
