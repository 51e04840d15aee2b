#include "tests/system/harness/heartbeat_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "cluster/membership/figures.h"
#include "cluster/nats/connector.h"
#include "cluster/streams/names.h"
#include "engine/outcome.h"
#include "proto/heartbeat.pb.h"
#include "tests/support/eventually.h"
#include "tests/support/fair_share.h"

namespace recon::test {
namespace {

using Latest = std::map<std::string, pb::Heartbeat>;  // by node

void note_share(Sighting& node, const pb::Participation& share) {
  constexpr int kWaiting = static_cast<int>(Status::kWaiting);
  node.partitions = std::max(node.partitions, share.partition_count());
  node.routers += share.claims_router() ? 1 : 0;
  node.claims += static_cast<std::size_t>(share.claims_size());
  for (const auto& input : share.inputs()) {
    node.read_through[input.stream()][share.partition()] = input.sequence();
  }
  for (const pb::ShardReport& shard : share.shards()) {
    if (shard.phase() != pb::ShardReport::RELEASED) node.ever_held.insert(shard.shard());
    if (shard.phase() != pb::ShardReport::SERVING) continue;
    node.serving.insert(shard.shard());
    node.clock = std::min(node.clock, shard.clock());
    node.unpublished += shard.unpublished();
    if (shard.held_keys_size() > kWaiting) node.waiting_keys += shard.held_keys(kWaiting);
  }
}

void note_heartbeat(Sighting& node, const pb::Heartbeat& beat) {
  const Nanos now = wall_time();
  if (node.heard != 0) node.longest_silence = std::max(node.longest_silence, now - node.heard);
  node.heard = now;
  node.instance = beat.instance();
  node.serving.clear();
  node.read_through.clear();
  node.clock = kNever;
  node.routers = node.claims = 0;
  node.waiting_keys = node.unpublished = 0;
  for (const pb::Participation& share : beat.reconciliations()) {
    if (share.name() == beat.reconciliations(0).name()) note_share(node, share);
  }
  node.router = node.routers > 0;
  node.most_claims = std::max(node.most_claims, node.claims);
}

bool is_even(const Sightings& nodes, std::uint32_t shards) {
  const std::uint32_t partitions = nodes.begin()->second.partitions;
  std::set<std::uint32_t> served;
  std::size_t owners = 0;
  std::size_t routers = 0;
  for (const auto& [name, node] : nodes) {
    if (node.serving.size() != node.claims ||
        !is_fair_share(node.claims, shards, partitions, nodes.size()))
      return false;
    served.insert(node.serving.begin(), node.serving.end());
    owners += node.serving.size();
    routers += node.routers;
  }
  return served.size() == shards && owners == shards && routers == partitions;
}

}  // namespace

HeartbeatWatch::HeartbeatWatch(const std::string& nats_urls)
    : connector_(std::make_shared<Connector>(NatsSettings{nats_urls, "heartbeat watch"})) {
  const auto hear = [sightings = sightings_,
                     latest = std::make_shared<Latest>()](const Delivery& delivery) {
    pb::Heartbeat beat;
    if (!beat.ParseFromArray(delivery.body.data(), static_cast<int>(delivery.body.size()))) return;
    sightings->with([&](Sightings& all) {
      pb::Heartbeat& last = (*latest)[beat.node()];
      keep_figures(last, beat);
      last = std::move(beat);
      note_heartbeat(all[last.node()], last);
    });
  };
  connector_->subscribe(kHeartbeatSubject, {hear});
}

Sightings HeartbeatWatch::since(Nanos time, const std::vector<std::string>* only) const {
  Sightings nodes = sightings_->get();
  std::erase_if(nodes, [&](const auto& node) {
    return node.second.heard <= time ||
           (only != nullptr && std::ranges::count(*only, node.first) == 0);
  });
  return nodes;
}

Sightings HeartbeatWatch::await_placement(const std::vector<std::string>& nodes,
                                          std::uint32_t shards) const {
  const Nanos start = wall_time();
  Sightings heard;
  const auto is_placed = [&] {
    heard = since(start, &nodes);
    return heard.size() == nodes.size() && is_even(heard, shards);
  };
  if (eventually(is_placed)) return heard;
  std::string said;
  for (const auto& [name, node] : heard) {
    said += fmt::format("; {} claims {} and serves [{}]{}", name, node.claims,
                        fmt::join(node.serving, " "), node.router ? " and the router" : "");
    if (node.unpublished > 0) said += fmt::format(", with {} unpublished", node.unpublished);
  }
  throw Error(fmt::format("{} did not share the {} shards out{}", fmt::join(nodes, ", "), shards,
                          said.empty() ? "; none was heard" : said));
}

}  // namespace recon::test
