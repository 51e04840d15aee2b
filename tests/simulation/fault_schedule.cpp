#include "tests/simulation/fault_schedule.h"

#include <fmt/format.h>

#include <algorithm>

namespace recon::sim {

using Self = FaultSchedule;

// Each seed draws from a few kinds only, so that rare ones meet often enough.
void FaultSchedule::plan_storm(Nanos span) {
  cluster_.network.weather = {.delay = random_.one_of({0, 2, 20}),
                              .loss = random_.one_of({0, 0, 1, 5}),
                              .late = random_.one_of({0, 0, 1, 5}),
                              .lost_reply = random_.one_of({0, 0, 1, 5}),
                              .slow_info = random_.one_of({0, 5, 30})};
  std::vector<Harm> harms(2 + random_.below(5));
  for (Harm& harm : harms) {
    harm = random_.one_of<Harm>({&Self::crash, &Self::crash, &Self::crash_all, &Self::pause,
                                 &Self::leave, &Self::join, &Self::fail_actor, &Self::fill_disk,
                                 &Self::raise_version, &Self::stop_nats, &Self::cut_off,
                                 &Self::cut_heartbeats, &Self::cut_heartbeats,
                                 &Self::depose_leaders, &Self::depose_leaders, &Self::break_readers,
                                 &Self::stall_readers, &Self::refuse_outcomes, &Self::fill_nats});
  }
  for (std::int64_t count = random_.between(2, 12); count > 0; --count) {
    const Nanos delay = random_.between(0, span);
    const Nanos length = random_.between(0, random_.percent(40) ? kSecond : 10 * kSecond);
    plan(delay, harms[random_.below(harms.size())], length);
  }
}

void FaultSchedule::plan_long_absence() {
  cluster_.network.weather = {.delay = random_.one_of({0, 2}), .slow_info = 5};
  const Harm absence = random_.one_of<Harm>(
      {&Self::pause, &Self::pause, &Self::stall_log, &Self::cut_off, &Self::crash});
  const Nanos delay = random_.between(0, 3 * kSecond);
  plan(delay, absence, plan_.history + random_.between(7 * kSecond, 10 * kSecond));
}

void FaultSchedule::plan_hold_up() {
  cluster_.network.weather = {.delay = random_.one_of({0, 2}), .slow_info = 5};
  const Harm hold_up = random_.one_of<Harm>({&Self::crash_all, &Self::stop_nats, &Self::fill_nats});
  const Nanos delay = random_.between(0, 3 * kSecond);
  plan(delay, hold_up, plan_.history + random_.between(2 * kSecond, 6 * kSecond));
  plan(random_.between(delay, delay + 2 * plan_.history), &Self::crash, kSecond);
}

void FaultSchedule::heal() {
  world_.note("world", "heals");
  healed_ = true;
  FakeNetwork& network = cluster_.network;
  network.weather = {};
  network.down = false;
  network.unheard.clear();
  set_refusing(false);
  cluster_.jetstream.quota = 0;
  end_deposition();
  for (Node& node : cluster_.nodes) {
    node.disk.full = false;
    if (node.process) node.process->link().cut = false;
  }
  const auto stays = [](const Node* node) { return !node->leaving; };
  if (std::ranges::none_of(cluster_.running(), stays)) cluster_.add_node();
}

void FaultSchedule::plan(Nanos delay, Harm harm, Nanos span) {
  unless_healed(delay, [this, harm, span] {
    const std::vector<Node*> running = cluster_.running();
    if (running.empty()) return;
    Node& node = *running[random_.below(running.size())];
    world_.note("world", fmt::format("picks {} for {} ms", node.name, span / kMillisecond));
    (this->*harm)(node, span);
  });
}

void FaultSchedule::unless_healed(Nanos delay, std::function<void()> action) {
  world_.after(delay, [this, action = std::move(action)] {
    if (!healed_) action();
  });
}

// A node that is still leaving by then is killed, as a supervisor would. Its file may be an old
// one.
void FaultSchedule::restart_after(Node& node, Nanos span) {
  unless_healed(span, [this, &node] {
    if (node.process && !node.leaving) return;
    cluster_.crash(node);
    if (!versions_.empty()) cluster_.settings.rules = {versions_[random_.below(versions_.size())]};
    cluster_.start(node);
  });
}

void FaultSchedule::crash(Node& node, Nanos span) {
  world_.count(Fault::kCrash);
  cluster_.crash(node);
  if (random_.percent(30)) node.disk.wipe();
  if (random_.percent(30)) node.disk.damage();
  restart_after(node, span);
}

void FaultSchedule::crash_all(Node& /*node*/, Nanos span) {
  world_.count(Fault::kAllNodesDown);
  for (Node* node : cluster_.running()) crash(*node, span + random_.between(0, kSecond));
}

void FaultSchedule::pause(Node& node, Nanos span) { node.process->pause(span); }

void FaultSchedule::leave(Node& node, Nanos span) {
  world_.count(Fault::kLeave);
  cluster_.leave(node);
  if (random_.percent(70)) restart_after(node, span);
}

void FaultSchedule::join(Node& /*node*/, Nanos /*span*/) {
  if (cluster_.nodes.size() >= 5) return;
  world_.count(Fault::kJoin);
  cluster_.add_node();
}

void FaultSchedule::fail_actor(Node& node, Nanos /*span*/) { node.process->fail_an_actor(); }

void FaultSchedule::fill_disk(Node& node, Nanos span) {
  node.disk.full = true;
  unless_healed(span, [&node] { node.disk.full = false; });
}

void FaultSchedule::raise_version(Node& node, Nanos /*span*/) {
  if (plan_.is_rebuilt) return;
  if (versions_.empty()) versions_ = cluster_.settings.rules;
  ++plan_.version;
  if (!plan_.is_fixed) draw_terms(plan_, random_);
  versions_.push_back(plan_.compile());
  cluster_.settings.rules = {versions_.back()};
  cluster_.crash(node);
  cluster_.start(node);
}

void FaultSchedule::stop_nats(Node& /*node*/, Nanos span) {
  world_.count(Fault::kNatsDown);
  cluster_.network.down = true;
  cluster_.network.break_readers(100);
  unless_healed(span, [this] { cluster_.network.down = false; });
}

void FaultSchedule::cut_off(Node& node, Nanos span) {
  world_.count(Fault::kNodeCutOff);
  node.process->link().cut = true;
  cluster_.network.break_readers_of([](const Link& link) { return link.cut; });
  unless_healed(span, [&node] {
    if (node.process) node.process->link().cut = false;
  });
}

void FaultSchedule::cut_heartbeats(Node& node, Nanos span) {
  const int directions = random_.one_of({1, 2, 3, 3, 3});
  for (const Node& other : cluster_.nodes) {
    if (&other == &node) continue;
    if ((directions & 1) != 0) cluster_.network.unheard.emplace(node.name, other.name);
    if ((directions & 2) != 0) cluster_.network.unheard.emplace(other.name, node.name);
  }
  unless_healed(span + 2 * kSecond, [this] { cluster_.network.unheard.clear(); });
}

// The node is on the old leaders' server from the start, or comes to it by reconnecting.
void FaultSchedule::depose_leaders(Node& node, Nanos span) {
  if (!cluster_.jetstream.clustered || std::exchange(deposed_, true)) return;
  cluster_.jetstream.elect_leaders(cluster_.settings.clock_allowance);
  const Nanos delay = random_.percent(60) ? 0 : random_.between(0, span);
  unless_healed(delay, [this, &node, delay, span] {
    if (!node.process) return;
    world_.note(node.name, "talks to the deposed leaders");
    node.process->link().stale = true;
    if (delay > 0) cluster_.network.break_readers_of([](const Link& link) { return link.stale; });
    if (random_.percent(50)) cut_heartbeats(node, span - delay);
  });
  unless_healed(span, [this] { end_deposition(); });
}

void FaultSchedule::end_deposition() {
  if (!std::exchange(deposed_, false)) return;
  world_.note("nats", "the deposed leaders step down");
  for (Node* node : cluster_.running()) node->process->link().stale = false;
  cluster_.jetstream.step_down();
}

void FaultSchedule::break_readers(Node& /*node*/, Nanos /*span*/) {
  cluster_.network.break_readers(50);
}

void FaultSchedule::stall_readers(Node& /*node*/, Nanos span) {
  cluster_.network.stall_readers(40, span);
}

void FaultSchedule::stall_log(Node& node, Nanos span) {
  for (std::uint32_t partition = 0; partition < plan_.partitions; ++partition) {
    cluster_.network.stall_readers(node.name, cluster_.names(partition).log_stream(), span);
  }
  cut_heartbeats(node, span);
}

void FaultSchedule::refuse_outcomes(Node& /*node*/, Nanos span) {
  set_refusing(true);
  unless_healed(span, [this] { set_refusing(false); });
}

void FaultSchedule::fill_nats(Node& /*node*/, Nanos span) {
  cluster_.jetstream.quota = cluster_.jetstream.bytes_of_recon() + 1 + random_.below(20'000);
  unless_healed(span, [this] { cluster_.jetstream.quota = 0; });
}

void FaultSchedule::set_refusing(bool refusing) {
  for (const std::string& name : cluster_.jetstream.find(cluster_.names().outcomes())) {
    cluster_.jetstream.stream(name)->refuses_appends = refusing;
  }
}

}  // namespace recon::sim
