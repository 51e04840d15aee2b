#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/breaks.h"
#include "engine/outcome.h"

namespace recon {

enum class Severity : std::uint8_t { kDebug, kInfo, kWarning, kError };

using LogFields = std::vector<std::pair<std::string_view, std::string>>;

struct ConnectorFigures {
  Nanos lag = 0;
  std::uint64_t backlog = 0;
  std::optional<std::uint64_t> held_bytes;
  bool has_problem = false;
};

// One node's part in one reconciliation. No shard is in two nodes' figures.
struct Measurement {
  Totals added;  // events and outcomes since the last measurement, without work done again
  StatusCounts held_keys;
  std::uint32_t shards_owned = 0;
  std::optional<Nanos> oldest_clock;
  std::uint64_t unpublished = 0;
  std::uint64_t cold_keys = 0;  // of the held keys, those on disk
  std::uint32_t routers_owned = 0;
  BreakTotals breaks;                                  // as each shard last surveyed them
  std::map<std::string, std::uint64_t> backlog;        // by input stream, of this node's routers
  std::map<std::string, ConnectorFigures> connectors;  // by source, of those that run here
  std::map<std::string, std::uint64_t> links;          // that stand, by their passes

  // Since the last measurement.
  std::uint64_t journal_bytes = 0;
  std::uint64_t takeovers = 0;  // shards that another node had served

  // Of the whole reconciliation.
  bool is_removed = false;
  std::uint32_t shard_count = 0;
  std::uint32_t rule_version = 0;
  Nanos within = 0;
  std::optional<Nanos> calendar_end;
  std::vector<std::string> sources;  // `added` may also name those of earlier versions
};

// A node, whatever it reconciles.
struct NodeHealth {
  std::vector<std::string> not_ready = {"starting"};  // the reasons; none when it is ready
  bool is_connected = false;
  std::size_t disk_queue_bytes = 0;
  std::size_t peers = 0;
  std::vector<std::string> lost_peers;  // that fell silent without a goodbye, and are not back
};

// One attempt to store a shard's snapshot in JetStream.
struct SnapshotCost {
  std::size_t bytes = 0;
  Nanos duration = 0;
  bool has_failed = false;
};

// What a node has done for one webhook or repair.
struct DeliveryCounts {
  std::uint64_t delivered = 0;
  std::uint64_t failed_attempts = 0;
  std::uint64_t parked = 0;
  // These two are of the present, and hold only while the node leads the rule.
  Nanos waiting_since = kNever;  // of the oldest unfinished message, by the wall clock
  bool is_unusable = false;      // the node lacks a variable, so it attempts nothing
};

// Where a node reports what happens, so that its logic knows no log or metrics library.
// Thread-safe.
class Probe {
 public:
  virtual ~Probe() = default;

  virtual void log(Severity severity, std::string_view message, const LogFields& fields) = 0;
  // Several times a second. `added.events` names every source.
  virtual void measured(const std::string& reconciliation, const Measurement& measurement) = 0;
  virtual void gap_logged(const std::string& reconciliation, const std::string& stream) = 0;
  // `from` is "disk", "snapshot" or "log".
  virtual void shard_loaded(const std::string& reconciliation, std::string_view from) = 0;
  virtual void actor_restarted(std::string_view kind) = 0;

  // These serve only metrics, so a probe may ignore them.
  virtual void node_measured(const NodeHealth& /*health*/) {}
  virtual void snapshot_attempted(const std::string& /*reconciliation*/,
                                  const SnapshotCost& /*cost*/) {}
  // The counts are since the last call. `kind` is "webhook" or "repair".
  virtual void delivery_measured(const std::string& /*reconciliation*/,
                                 const std::string& /*target*/, const std::string& /*kind*/,
                                 const DeliveryCounts& /*counts*/) {}
};

}  // namespace recon
