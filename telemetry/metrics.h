#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/probe.h"

// Figures are kept exact, and become series only when they are scraped. So a series lasts no longer
// than what it describes.
namespace recon {

struct ProcessFacts {
  std::string version;
  std::string node;
  std::string data_folder;
  Nanos started_at = wall_time();
};

// The counts are since the process started.
struct ReconciliationFigures {
  Measurement latest;
  Totals counted;
  std::uint64_t gaps = 0;
  std::uint64_t takeovers = 0;
  std::map<std::string, std::uint64_t> loads = {{"disk", 0}, {"snapshot", 0}, {"log", 0}};
  std::uint64_t journal_bytes = 0;
  Spans snapshot_times;
  std::uint64_t snapshot_bytes = 0;
  std::uint64_t snapshot_failures = 0;
  std::map<std::pair<std::string, std::string>, DeliveryCounts> deliveries;  // by target and kind
};

struct NodeFigures {
  NodeHealth health;
  std::map<std::string, std::uint64_t> restarts = {{"connector", 0},  {"deliveries", 0},
                                                   {"log_reader", 0}, {"node", 0},
                                                   {"router", 0},     {"shard", 0}};
  std::map<std::string, ReconciliationFigures> reconciliations;
};

// Of one reconciliation on one node.
inline constexpr std::size_t kMaxCurrencyLabels = 32;

// In Prometheus's text format, with what the system says of the process and its disk.
std::string expose_metrics(const ProcessFacts& process, const NodeFigures& figures);

}  // namespace recon
