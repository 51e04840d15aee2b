#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/node/work_ledger.h"
#include "actors/shard/shard.h"
#include "proto/heartbeat.pb.h"
#include "runtime/supervised.h"

namespace recon {

// The other nodes' parts in one partition.
using PeerParts = std::vector<const pb::Participation*>;

// The shards that a node runs for one partition, with a log reader while there are any.
class ShardHost {
 public:
  // `each` is for every shard, but for its number.
  ShardHost(Context& context, const Rule& rule, ShardSettings each, Signal wake_node);

  // Starts the claimed shards. One that is no longer claimed goes on until a peer serves it, unless
  // there is none to `wait_for_peers`. True if the peers should hear of a change.
  bool update(const std::set<std::uint32_t>& claims, const PeerParts& peers, bool wait_for_peers);

  [[nodiscard]] std::size_t size() const { return workers_.size(); }
  // Passes it on to the shards that have not heard it.
  void tell(ShardsOnNode shards);

  // Asks every shard to publish what it holds, store a snapshot and stop.
  void finish();
  [[nodiscard]] bool has_finished() const;

  // Adds its figures, and the work done since the last call.
  void measure(Measurement& sum);
  // Unless `in_full`, without the figures that it gave last time.
  void describe(pb::Participation& participation, bool in_full);

  [[nodiscard]] std::size_t loading_count() const;
  [[nodiscard]] Nanos next_outcome() const;
  [[nodiscard]] std::string problem() const;  // one, as shards mostly share theirs
  [[nodiscard]] std::string fatal() const;

 private:
  struct Worker {
    std::optional<Supervised<ShardAddress, ShardStatus>> actor;
    ShardStatus status;
    Rest rest;
    std::uint64_t counted_journal_bytes = 0;
    std::size_t told_count = 0;
    bool was_serving = false;  // at the last update
    bool is_finishing = false;
    bool has_finished = false;
    bool is_primary = false;  // of two owners, only one counts the shard as its own
    bool is_counted = false;  // its present totals

    void add_rest_to_status();
  };
  struct Released {
    ShardStatus status;
    Nanos at = 0;
  };

  void start_log_reader();
  void start(std::uint32_t shard);
  void introduce(const Worker& worker) const;
  void release(std::uint32_t shard);
  void count(std::uint32_t shard, Worker& worker);
  void learn_counts(const PeerParts& peers);
  void drop_stale_copies();

  Context& context_;
  ShardSettings each_;
  Signal wake_node_;
  std::string log_problem_;
  std::optional<Supervised<LogReaderAddress, LogReaderStatus>> log_reader_;
  std::map<std::uint32_t, Worker> workers_;
  std::map<std::uint32_t, Released> released_;
  // Shards that may have a copy on this disk and do not run here, each with when that began.
  std::map<std::uint32_t, Nanos> stale_copies_;
  WorkLedger ledger_;
  Totals added_;
  std::set<std::uint32_t> served_elsewhere_;  // last, as far as this node has heard
  std::uint64_t takeovers_ = 0;
  std::uint64_t revision_;  // of the figures; it starts at random, to be unlike any other's
  std::uint64_t described_revision_ = 0;
  std::vector<std::uint64_t> learnt_revisions_;  // the peers'
};

}  // namespace recon
