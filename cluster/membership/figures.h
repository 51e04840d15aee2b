#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "proto/heartbeat.pb.h"

// A heartbeat leaves out the shards' figures that have not changed, so a listener keeps them.
namespace recon {

bool has_figures(const pb::Participation& part);
// Some were missed, and a roll call would bring them.
bool lacks_figures(const pb::Heartbeat& heartbeat);

// Moves the figures that still hold from a sender's last heartbeat to its next.
void keep_figures(pb::Heartbeat& last, pb::Heartbeat& next);

struct HeartbeatMessages {
  std::vector<std::string> bodies;  // each is the whole heartbeat, with a share of the figures
  bool are_cut = false;             // some figures fit in none, as a problem in them says
};
// One that NATS refused would make a working node look dead.
HeartbeatMessages messages_of(pb::Heartbeat heartbeat, std::size_t max_payload);

}  // namespace recon
