// Faults of recon's own processes, and of the database.
#include <fmt/format.h>

#include <csignal>

#include "tests/chaos/parts/faults.h"

namespace recon::chaos {
namespace {

namespace fs = std::filesystem;

// A node leaves a silent server after 3 s, and gives up on a request or a peer sooner.
constexpr Nanos kPastEveryTimeout = 5 * kSecond;

bool is_stopped(pid_t pid) {
  return test::read_file(fmt::format("/proc/{}/status", pid)).find("State:\tT") !=
         std::string::npos;
}

std::uintmax_t wipe(Member& member) {
  std::uintmax_t files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(member.node->data_dir())) {
    if (entry.is_regular_file() && entry.file_size() > 0) ++files;
  }
  member.node->wipe();
  require(files > 0 && !fs::exists(member.node->data_dir()), "a disk with data being wiped");
  return files;
}

// Returns how long the other two took, as text.
std::string await_takeover(Scene& scene, const Member& gone) {
  const Nanos start = wall_time();
  scene.rig.await_placement(scene.all_but(gone));
  return fmt::format("the others took over in {} ms", (wall_time() - start) / kMillisecond);
}

void await_new_process(Scene& scene, const Member& member) {
  const std::string& name = member.node->name();
  const test::Sightings now = scene.rig.await_placement(scene.rig.members());
  require(now.at(name).instance != scene.placement.at(name).instance, "a new process for " + name);
}

void sleep_until(Nanos time) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(time - wall_time()));
}

}  // namespace

void require(bool seen, const std::string& what) {
  if (!seen) throw Error("did not see " + what);
}

Member& Scene::pick_node() {
  const std::vector<Member*> others = all_but(router());
  return dice.one_in(2) ? router() : *others[dice.below(others.size())];
}

Member& Scene::router() {
  for (Member* member : rig.members()) {
    if (placement.at(member->node->name()).router) return *member;
  }
  throw Error("no node is the router");
}

std::vector<Member*> Scene::all_but(const Member& member) const {
  std::vector<Member*> others = rig.members();
  std::erase(others, &member);
  return others;
}

std::string Scene::describe(const Member& member) const {
  const test::Sighting& had = placement.at(member.node->name());
  return fmt::format("{} ({} shards{})", member.node->name(), had.serving.size(),
                     had.router ? ", router" : "");
}

void Scene::linger(Nanos least, Nanos most) {
  sleep_until(wall_time() + dice.between(least, most));
}

void kill_hard(Member& member) {
  require(member.node->running(), member.node->name() + " running before it was to be killed");
  member.node->kill();
  require(member.node->process().wait() == 128 + SIGKILL, "SIGKILL end " + member.node->name());
}

void stop_gently(Member& member) {
  require(member.node->running(), member.node->name() + " running before it was to be stopped");
  const std::optional<int> status = member.node->stop();
  require(status == 0, fmt::format("SIGTERM end {} with status 0; it {}", member.node->name(),
                                   status ? fmt::format("gave {}", *status) : "still runs"));
}

std::string kill_node(Scene& scene) {
  Member& victim = scene.pick_node();
  kill_hard(victim);
  const std::string sequel =
      scene.dice.one_in(3) ? "started again at once" : await_takeover(scene, victim);
  victim.node->start();
  await_new_process(scene, victim);
  return fmt::format("{} ended by SIGKILL; {}", scene.describe(victim), sequel);
}

std::string crash_database(Scene& scene) {
  Tables* const tables = scene.rig.tables();
  require(tables != nullptr, "a database; leave --connector on");
  tables->server().crash();
  scene.linger(0, 2 * kWithin);
  tables->server().start();
  const std::uint64_t keys = tables->keys();
  await("rows be written again", [&] { return tables->keys() > keys; });
  return fmt::format("PostgreSQL recovered with {} keys", keys);
}

std::string pause_node(Scene& scene) {
  Member& victim = scene.pick_node();
  test::Process& process = victim.node->process();
  process.signal(SIGSTOP);
  await("the process stop", [&] { return is_stopped(process.pid()); });
  const Nanos start = wall_time();
  const std::string takeover = await_takeover(scene, victim);
  sleep_until(start + kPastEveryTimeout + scene.dice.between(0, kSecond));
  require(is_stopped(process.pid()), "the process stay stopped");
  process.signal(SIGCONT);
  const Nanos span = wall_time() - start;
  scene.rig.await_placement(scene.rig.members());
  return fmt::format("{} stopped for {} ms; {}; it came back", scene.describe(victim),
                     span / kMillisecond, takeover);
}

std::string wipe_node(Scene& scene) {
  Member& victim = scene.pick_node();
  kill_hard(victim);
  const std::uintmax_t files = wipe(victim);
  scene.linger(0, kSecond);
  victim.node->start();
  await_new_process(scene, victim);
  return fmt::format("{} killed and its {} files removed; it serves again", scene.describe(victim),
                     files);
}

std::string join_node(Scene& scene) {
  Member& spare = scene.rig.spare();
  std::vector<Member*> all = scene.rig.members();
  all.push_back(&spare);
  spare.node->start();
  const std::size_t share = scene.rig.await_placement(all).at(spare.node->name()).serving.size();
  require(share > 0, "the new node take shards");
  scene.linger(0, kSecond);
  const bool is_killed = scene.dice.one_in(2);
  (is_killed ? kill_hard : stop_gently)(spare);
  return fmt::format("{} joined, served {} shards and {}", spare.node->name(), share,
                     is_killed ? "was killed" : "left");
}

std::string terminate_node(Scene& scene) {
  Member& victim = scene.pick_node();
  const Nanos start = wall_time();
  stop_gently(victim);
  const Nanos span = wall_time() - start;
  scene.rig.await_placement(scene.all_but(victim));
  victim.node->start();
  await_new_process(scene, victim);
  return fmt::format("{} handed over and ended in {} ms", scene.describe(victim),
                     span / kMillisecond);
}

std::string kill_all_nodes(Scene& scene) {
  const std::vector<Member*> all = scene.rig.members();
  for (Member* member : all) kill_hard(*member);
  const auto stored = [&] {
    return scene.producer.acknowledged(kOrders) + scene.producer.acknowledged(kPayments);
  };
  const std::uint64_t before = stored();
  const bool are_wiped = scene.dice.one_in(2);
  if (are_wiped) {
    for (Member* member : all) wipe(*member);
  }
  scene.linger(kWithin, kWithin + kSecond);
  await("input pile up", [&] { return stored() > before; });
  const std::uint64_t backlog = stored() - before;
  for (Member* member : all) member->node->start();
  for (const Member* member : all) await_new_process(scene, *member);
  return fmt::format("all three killed{} for longer than the deadline, while {} events were stored",
                     are_wiped ? " and wiped" : "", backlog);
}

std::string cut_node_off(Scene& scene) {
  Member& victim = scene.pick_node();
  const bool is_silent = !scene.dice.one_in(3);
  victim.set_links(is_silent ? Proxy::Mode::kSilent : Proxy::Mode::kReset);
  const std::string takeover = await_takeover(scene, victim);
  await("the node say that it is not ready",
        [&] { return victim.node->get("/readyz").status == 503; });
  require(victim.node->get("/healthz").status == 200, "the node stay healthy without NATS");
  scene.linger(0, kSecond);
  victim.set_links(Proxy::Mode::kOpen);
  return fmt::format("{} cut off from NATS {}, healthy and not ready; {}", scene.describe(victim),
                     is_silent ? "silently" : "by resets", takeover);
}

}  // namespace recon::chaos
