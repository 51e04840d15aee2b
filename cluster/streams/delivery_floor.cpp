#include "cluster/streams/delivery_floor.h"

#include <algorithm>

#include "cluster/streams/delivery_cursor.h"

namespace recon {

Task<std::uint64_t> first_undelivered(Broker& broker, RulePtr rule, DeliveryProgress unstored) {
  const std::string stream = names_of(*rule).outcome_stream();
  const StreamInfo info = co_await broker.stream_info(stream);
  std::uint64_t first = info.last_sequence + 1;
  const std::vector<DeliveryTarget> targets = co_await dated_delivery_targets(broker, rule);
  for (const DeliveryTarget& target : targets) {
    DeliveryCursor cursor(broker, target);
    co_await cursor.load();
    const DeliveryCursor::Start start = co_await cursor.find_start();
    const std::uint64_t from = std::max(start.sequence, unstored[{target.name, target.kind()}]);
    // A cursor moves only with its own topics, so a quiet one may lie far back and need nothing.
    for (const DeliveryTarget::Topic& topic : target.topics) {
      const auto waiting = co_await broker.next_message(stream, topic.filter, from);
      if (waiting) first = std::min(first, waiting->sequence);
    }
  }
  co_return first;
}

}  // namespace recon
