#include "actors/node/death_watch.h"

#include "cluster/streams/names.h"

namespace recon {
namespace {

Task<bool> has_hung_up(Broker& broker, std::uint64_t instance) {
  try {
    const bool is_deserted = co_await broker.is_deserted(presence_subject(instance));
    co_return is_deserted;
  } catch (const BrokerError&) {
    co_return false;
  }
}

}  // namespace

Task<> watch_for_deaths(Context& context, Membership& membership, Signal changed) {
  for (Loop& loop = context.loop;;) {
    Nanos next = loop.now() + kHeartbeatPeriod;
    std::vector<std::uint64_t> doubted;
    for (const auto& [instance, peer] : membership.peers()) {
      const Nanos from = membership.doubted_from(peer);
      if (from <= loop.now()) {
        doubted.push_back(instance);
      } else {
        next = std::min(next, from);
      }
    }
    for (const std::uint64_t instance : doubted) {
      const bool is_gone = co_await has_hung_up(context.broker, instance);
      const auto peer = membership.peers().find(instance);
      if (!is_gone || peer == membership.peers().end() ||
          membership.doubted_from(peer->second) > loop.now())
        continue;
      membership.give_up(instance);
      changed.raise();
    }
    co_await loop.sleep(next - loop.now());
  }
}

}  // namespace recon
