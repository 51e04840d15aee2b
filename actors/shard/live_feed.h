#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <map>
#include <memory>

#include "cluster/streams/names.h"
#include "engine/activity.h"
#include "engine/engine.h"
#include "proto/live.pb.h"
#include "runtime/runtime.h"

namespace recon {

// A shard's side of live watching: it publishes, on plain NATS, what the nodes' hubs have leased,
// and everything under a rule with `live`. One lasts from a loading of its shard until the next.
// It shows nothing until serve() is told that the shard has caught up. For the shard's loop.
class LiveFeed {
 public:
  // The engine must outlive it, and may be assigned to. `wake` is raised when serve() has work.
  LiveFeed(Context& context, Names names, std::uint32_t shard, Engine& engine, Signal wake);
  ~LiveFeed();
  LiveFeed(const LiveFeed&) = delete;
  LiveFeed& operator=(const LiveFeed&) = delete;

  // The engine's listener passes these three on. on_outcome() ignores what it did not want.
  void on_activity(const Activity& activity) {
    if (is_watched_) wants_outcome_ = show(activity);
  }
  [[nodiscard]] bool wants(const OutcomeHeading& /*heading*/) const { return wants_outcome_; }
  void on_outcome(const Outcome& outcome, std::uint64_t era) {
    if (std::exchange(wants_outcome_, false)) show(outcome, era);
  }

  // Sends what has gathered and answers the hubs. Call it on every turn of the shard's loop, when
  // the engine has applied the log up to `frame` and no further.
  void serve(std::uint64_t frame, bool has_caught_up);
  [[nodiscard]] bool has_tenants() const { return !tenants_.empty(); }

 private:
  // One hub's lease, and what is about to be sent under it.
  struct Tenant {
    std::string subject;
    Nanos renewed = 0;
    absl::flat_hash_set<std::uint64_t> key_hashes;
    bool all_keys = false;
    std::uint32_t statuses = 0;
    pb::LiveBatch batch;
    std::size_t bytes = 0;
    bool is_owed_answer = false;
  };

  bool show(const Activity& activity);
  void show(const Outcome& outcome, std::uint64_t era);
  void accept(const std::string& message, const Rule& rule);
  void tell(std::string_view key, const std::string& json);
  pb::LiveItem& add(Tenant& tenant, std::string_view key, const std::string& json,
                    std::uint64_t frame);
  void send(Tenant& tenant, std::uint64_t frame);
  std::size_t room_beside(std::string_view key);

  Context& context_;
  Names names_;
  std::uint32_t shard_;
  Engine& engine_;
  std::unique_ptr<Subscription> leases_;
  std::map<std::uint64_t, Tenant> tenants_;  // by hub
  std::uint64_t frame_ = 0;
  bool is_live_ = false;
  bool is_watched_ = false;
  std::size_t max_payload_ = 0;
  Nanos asked_at_ = kDawn;

  // Of the latest activity.
  std::vector<Tenant*> audience_;
  std::uint32_t status_ = 0;
  bool wants_outcome_ = false;
};

}  // namespace recon
