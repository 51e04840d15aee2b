#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cluster/streams/names.h"
#include "proto/heartbeat.pb.h"
#include "runtime/probe.h"

namespace recon {

inline constexpr Nanos kHeartbeatPeriod = 250 * kMillisecond;

// The other nodes, as one node hears them. Silence is measured in the node's own heartbeats that
// came back through NATS, and not by a clock: while NATS is away or this node is paused, nobody
// falls silent, and so nothing moves.
class Membership {
 public:
  struct Peer {
    pb::Heartbeat heartbeat;
    Nanos heard_at = 0;
    int silence = 0;
    bool has_namesake = false;  // a newer process has its name, so it has probably been restarted
  };

  Membership(std::string name, std::uint64_t instance, Probe& probe)
      : name_(std::move(name)), instance_(instance), probe_(probe) {}

  // Starts the next period, and returns the number for its heartbeats.
  std::uint64_t next_beat();
  // True if the sender is new, and should hear from us at once.
  bool hear(pb::Heartbeat heartbeat, Nanos now);

  // From when NATS is believed if it says that this peer's connection has closed. Never shortly
  // after our own was in trouble, since the others may then take longer to come back.
  [[nodiscard]] Nanos doubted_from(const Peer& peer) const;
  void give_up(std::uint64_t instance);

  [[nodiscard]] const std::map<std::uint64_t, Peer>& peers() const { return peers_; }
  // The names of those that fell silent within the last day and have not been heard since.
  [[nodiscard]] std::vector<std::string> lost_peers() const;
  // For placement. It depends on the name alone, so that a cluster that is started again finds its
  // shards on its disks, unless two processes have that name.
  [[nodiscard]] std::uint64_t identity_of(const std::string& name, std::uint64_t instance) const;
  // It has listened long enough to know the others.
  [[nodiscard]] bool has_joined() const;
  // What it knows is recent and not about to change.
  [[nodiscard]] bool is_settled() const;

 private:
  void hear_echo(std::uint64_t beat);
  void note_lost(const std::string& name);
  void warn_of_namesake(const std::string& name) const;

  std::string name_;
  std::uint64_t instance_;
  Probe& probe_;
  std::map<std::uint64_t, Peer> peers_;        // by instance
  std::map<std::string, std::uint64_t> lost_;  // by name, the beat at which it fell silent
  std::uint64_t beat_ = 0;
  std::uint64_t echoed_beat_ = 0;
  int echoes_ = 0;
  std::uint64_t unbroken_since_ = 0;  // the beat from which all have come back
};

// Null if the node has no part in that reconciliation, or knows of no such partition.
const pb::Participation* find_participation(const pb::Heartbeat& heartbeat, const Names& names);
std::uint32_t generation_of(const pb::Participation& part);

}  // namespace recon
