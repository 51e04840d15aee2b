// Faults of the NATS cluster.
#include <fmt/format.h>

#include <algorithm>

#include "tests/chaos/parts/faults.h"

namespace recon::chaos {
namespace {

// An election that has to be repeated can outlast the stale leader.
constexpr int kStrandingAttempts = 4;
constexpr std::chrono::seconds kStepDownTime{2};

std::size_t await_leader(Rig& rig, const std::string& stream, std::size_t other_than = kServers) {
  std::optional<Leadership> found;
  await("a leader for " + stream, [&] {
    found = rig.leadership(stream, rig.entrance());
    return found && found->leader != other_than;
  });
  return found->leader;
}

bool leads_by_own_account(Rig& rig, const std::string& stream, std::size_t server) {
  const std::optional<Leadership> found = rig.leadership(stream, server);
  return found && found->leader == server;
}

std::string pick_stream(Scene& scene) {
  const std::vector<std::string> streams = scene.rig.streams();
  return streams[scene.dice.below(streams.size())];
}

// Half the time a node also dies while NATS is in trouble.
std::string perhaps_restart_node(Scene& scene) {
  if (scene.dice.one_in(2)) return "";
  Member& victim = scene.pick_node();
  scene.linger(0, 2 * kSecond);
  kill_hard(victim);
  victim.node->start();
  return fmt::format("; {} killed and started meanwhile", scene.describe(victim));
}

void move_leader(Rig& rig, const std::string& stream, std::size_t server) {
  await(fmt::format("nats-{} become the leader of {}", server, stream), [&] {
    const std::size_t leader = await_leader(rig, stream);
    if (leader == server) return true;
    rig.ask_to_step_down(stream);
    const auto has_arrived = [&] { return leads_by_own_account(rig, stream, server); };
    const auto has_moved = [&] { return await_leader(rig, stream) != leader; };
    return test::eventually(has_moved, kStepDownTime) && has_arrived();
  });
}

// Leaves the router's node with that server alone, and the other nodes with the other two.
void divide_nodes(Scene& scene, const Member& router, std::size_t server) {
  for (Member* member : scene.rig.members()) {
    const auto may_use = [&](std::size_t link) { return (link == server) == (member == &router); };
    for (std::size_t link = 0; link < kServers; ++link) {
      if (!may_use(link)) member->links[link]->set(Proxy::Mode::kReset);
    }
    await(member->node->name() + " move to its side", [&] {
      std::array<std::size_t, 2> connections{};
      for (std::size_t link = 0; link < kServers; ++link) {
        connections.at(may_use(link) ? 1 : 0) += member->links[link]->connections();
      }
      return connections[0] == 0 && connections[1] > 0;
    });
  }
}

// How many writes the new leader acknowledged while the old one still answered as the leader, with
// the router at its side.
std::uint64_t count_writes_behind_back(Scene& scene, std::size_t source, std::size_t stale) {
  constexpr std::uint64_t kEnough = 100;
  const std::string stream = kSources[source].stream;
  const std::string router = scene.router().node->name();
  await_leader(scene.rig, stream, stale);
  const std::uint64_t before = scene.producer.acknowledged(source);
  std::uint64_t writes = 0;
  await("producers write to the new leader", [&] {
    const std::uint64_t so_far = scene.producer.acknowledged(source) - before;
    if (!leads_by_own_account(scene.rig, stream, stale)) return true;
    writes = so_far;
    return writes >= kEnough;
  });
  const test::Sightings beside = scene.rig.watch(stale).since(test::wall_time() - 2 * kSecond);
  return beside.size() == 1 && beside.contains(router) && beside.at(router).router ? writes : 0;
}

// Empty if the two leaders were not seen side by side.
std::string try_stranding(Scene& scene) {
  Rig& rig = scene.rig;
  const std::size_t source = scene.dice.below(kSources.size());
  const std::string stream = kSources[source].stream;
  // A server stops answering when it misses the metadata leader, so that one is stale for longest.
  std::optional<std::size_t> stale;
  await("a metadata leader", [&] { return (stale = rig.nats().meta_leader()).has_value(); });
  move_leader(rig, stream, *stale);
  rig.avoid(*stale);

  const Member& router = scene.router();
  divide_nodes(scene, router, *stale);
  rig.await_placement(rig.members());
  rig.set_routes(*stale, Proxy::Mode::kSilent);
  const std::uint64_t writes = count_writes_behind_back(scene, source, *stale);
  // The router gets the first chance to act on what the stale leader has told it.
  router.set_links(Proxy::Mode::kOpen);
  rig.set_routes(*stale, Proxy::Mode::kOpen);
  for (const Member* member : rig.members()) member->set_links(Proxy::Mode::kOpen);
  if (writes == 0) return "";
  return fmt::format(
      "{} cut off with nats-{}, which still answered as leader of {} after its successor had "
      "stored {} events",
      scene.describe(router), *stale, stream, writes);
}

}  // namespace

void await_whole_nats(Rig& rig) {
  for (const std::string& stream : rig.streams()) {
    await("all replicas of " + stream + " up to date", [&] {
      const std::optional<Leadership> found = rig.leadership(stream, rig.entrance());
      return found && found->all_current;
    });
  }
}

std::string kill_nats_leader(Scene& scene) {
  Rig& rig = scene.rig;
  const std::string stream = pick_stream(scene);
  const std::size_t victim = await_leader(rig, stream);
  rig.avoid(victim);
  rig.nats().server(victim).kill();
  require(!test::is_listening(rig.nats().server(victim).port()), "the server end");
  const std::string meanwhile = perhaps_restart_node(scene);
  const std::size_t successor = await_leader(rig, stream, victim);
  rig.restart_server(victim);
  return fmt::format("nats-{}, leader of {}, killed; nats-{} was elected{}", victim, stream,
                     successor, meanwhile);
}

std::string cut_server_off(Scene& scene) {
  Rig& rig = scene.rig;
  const std::string stream = pick_stream(scene);
  const std::size_t victim = await_leader(rig, stream);
  const bool is_silent = !scene.dice.one_in(3);
  rig.avoid(victim);
  require(rig.bytes_routed(victim) > 0, "the routes pass through the proxies");
  rig.set_routes(victim, is_silent ? Proxy::Mode::kSilent : Proxy::Mode::kReset);
  const std::string meanwhile = perhaps_restart_node(scene);
  const std::size_t successor = await_leader(rig, stream, victim);
  require(rig.nats().server(victim).running(), "the server outlive the partition");
  rig.set_routes(victim, Proxy::Mode::kOpen);
  return fmt::format("nats-{}, leader of {}, cut off from its peers {}; nats-{} was elected{}",
                     victim, stream, is_silent ? "silently" : "by resets", successor, meanwhile);
}

std::string strand_router(Scene& scene) {
  for (int attempt = 1; attempt <= kStrandingAttempts; ++attempt) {
    const std::string seen = try_stranding(scene);
    if (!seen.empty()) return attempt == 1 ? seen : fmt::format("{} (attempt {})", seen, attempt);
    await_whole_nats(scene.rig);
    scene.placement = scene.rig.await_placement(scene.rig.members());
  }
  throw Error("did not see a stale leader answer the router's side after its successor's writes");
}

}  // namespace recon::chaos
