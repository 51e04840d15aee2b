#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/audit/books.h"
#include "cluster/streams/generations.h"
#include "cluster/streams/names.h"
#include "cluster/streams/scan.h"
#include "engine/engine.h"
#include "runtime/broker.h"
#include "runtime/endpoints.h"

// What verifying, reporting and replaying share. They only read, beside a cluster that goes on
// writing and trimming, and keep on disk whatever grows with the history.
namespace recon {

// It must outlive the audit's tasks.
struct Audit {
  Loop& loop;
  Broker& broker;
  RulePtr rule;            // the latest
  SegmentStore& scratch;   // takes cold keys and spools
  std::size_t memory = 0;  // for the keys that stay in memory
  // Called often, with the share of that stage that is done, or with no stage. It may throw, to
  // end the audit.
  std::function<void(const std::string& stage, double done)> progress;
  Endpoints* endpoints = nullptr;  // for a replay of sources with pointers or a registry
  BookRoom room = {.stays = 0};

  [[nodiscard]] Names names(std::uint32_t partition = 0) const {
    return names_of(*rule, partition);
  }
  [[nodiscard]] Audit of(const Generation& generation) const {
    return {loop, broker, generation.rule, scratch, memory, progress, endpoints, room};
  }
  [[nodiscard]] EngineOptions engine_options(std::uint32_t shard, bool tells_activity) const;
};

// Runs the task that `make` returns, again if NATS was unavailable, and again if something was
// Damaged, since trimming looks like that too. Damage is real, and thrown, once its very text
// recurs, or if it keeps coming while no log is trimmed.
Task<> attempt(Audit& audit, std::function<Task<>()> make);

// From a leader that has heard a quorum since this call, so it counts all that was stored before.
Task<StreamInfo> fresh_info(Audit& audit, std::string stream);

struct Lineage {
  std::vector<RuleVersion> versions;
  std::vector<Generation> generations;      // that have chains, and whose logs are kept
  std::vector<std::uint32_t> shard_counts;  // of all that there have been
};
// With all that was stored before this call.
Task<Lineage> read_lineage(Audit& audit);

// Among the partitions' logs.
struct LogClocks {
  Nanos oldest = kNever;
  Nanos newest = 0;
};
Task<LogClocks> read_clocks(Audit& audit);

// Waits for every log's clock to reach `time`, but not for one that stands still or is far behind.
// Returns the oldest.
Task<Nanos> await_clocks(Audit& audit, Nanos time);

// As StreamScan::next, through outages. The scan's last sequence must come from fresh_info.
Task<bool> read_on(Audit& audit, StreamScan& scan);

// Bytes that are written once and then read in parts, each of which holds whole writes.
class Spool {
 public:
  explicit Spool(SegmentStore& store) : store_(&store) {}

  void write(std::string_view bytes);
  // False past the last part.
  bool read(std::size_t part, std::string& bytes) const;
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  SegmentStore* store_;
  std::vector<std::uint64_t> parts_;
  std::string tail_;
  std::uint64_t size_ = 0;
};

}  // namespace recon
