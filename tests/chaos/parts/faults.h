#pragma once

#include <array>
#include <string>
#include <string_view>

#include "tests/chaos/parts/dice.h"
#include "tests/chaos/parts/producer.h"
#include "tests/chaos/parts/rig.h"

namespace recon::chaos {

// What a fault works with. It begins when the three nodes share the work and NATS is whole.
struct Scene {
  Rig& rig;
  const Producer& producer;
  Dice dice;
  test::Sightings placement;  // before the fault

  // The router's node as often as not.
  Member& pick_node();
  Member& router();
  [[nodiscard]] std::vector<Member*> all_but(const Member& member) const;
  // Its name, and what it had.
  [[nodiscard]] std::string describe(const Member& member) const;
  void linger(Nanos least, Nanos most);
};

// Throw Error, saying what was not seen. `await` gives the condition test::kPatience.
void require(bool seen, const std::string& what);
template <typename Condition>
void await(const std::string& what, Condition condition) {
  require(test::eventually(condition), what);
}

// Each brings its fault about, undoes it, and returns what it saw of it. It throws if it did not
// see the fault happen, or the rest of the cluster carry on.
std::string kill_node(Scene& scene);
std::string pause_node(Scene& scene);
std::string wipe_node(Scene& scene);
std::string join_node(Scene& scene);
std::string terminate_node(Scene& scene);
std::string kill_all_nodes(Scene& scene);
std::string cut_node_off(Scene& scene);
std::string kill_nats_leader(Scene& scene);
std::string cut_server_off(Scene& scene);
std::string cut_reader_off(Scene& scene);
std::string stall_leader(Scene& scene);
std::string slow_leader(Scene& scene);
std::string strand_router(Scene& scene);
std::string crash_database(Scene& scene);

// Throws unless the node was running, and SIGKILL ended it.
void kill_hard(Member& member);
// Throws unless SIGTERM ends it with status 0.
void stop_gently(Member& member);
// Waits until every stream has a leader and two followers that are up to date.
void await_whole_nats(Rig& rig);

struct Fault {
  std::string_view name;
  std::string (*inject)(Scene&);
};
inline constexpr std::array<Fault, 14> kFaults = {{{"kill", kill_node},
                                                   {"pause", pause_node},
                                                   {"wipe", wipe_node},
                                                   {"join", join_node},
                                                   {"term", terminate_node},
                                                   {"all-down", kill_all_nodes},
                                                   {"cut-node", cut_node_off},
                                                   {"kill-leader", kill_nats_leader},
                                                   {"cut-server", cut_server_off},
                                                   {"cut-reader", cut_reader_off},
                                                   {"stall-leader", stall_leader},
                                                   {"slow-leader", slow_leader},
                                                   {"stale-leader", strand_router},
                                                   {"crash-database", crash_database}}};

}  // namespace recon::chaos
