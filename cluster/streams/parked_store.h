#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/streams/delivery_target.h"
#include "cluster/streams/names.h"

// What could not be delivered, in the state stream: one subject for each item, and for each target
// a queue of those to try again. The tasks throw BrokerError, and are safe to run again.
namespace recon {

struct ParkedItem {
  DeliveryItem item;
  std::uint32_t attempts = 0;
  std::string error;
  std::uint64_t sequence = 0;  // in the state stream
  Nanos time = 0;
};

// An item that is parked already is replaced.
Task<> park(Broker& broker, Names names, ParkedItem parked);

// The first at or after `sequence`, of this target or, if that is empty, of any.
Task<std::optional<ParkedItem>> next_parked(Broker& broker, Names names, std::string target,
                                            std::uint64_t sequence);
Task<std::optional<ParkedItem>> find_parked(Broker& broker, Names names, std::string id);

// Moves it to its target's queue, and tells the node that delivers.
Task<> queue_retry(Broker& broker, Names names, ParkedItem parked);
// Gives up all that waits for this target now, and tells the node that delivers.
Task<> drop_backlog(Broker& broker, Names names, std::string target);
// When that was last done, or 0.
Task<Nanos> backlog_dropped_at(Broker& broker, Names names, std::string target);

// Something arrives here when a queue has grown.
std::string retry_news_subject(const Names& names);
Task<std::optional<ParkedItem>> next_retry(Broker& broker, Names names, std::string target,
                                           bool is_repair, std::uint64_t sequence);

}  // namespace recon
