#include "cluster/membership/membership.h"

#include <gmock/gmock.h>

#include "tests/simulation/fakes/recording_probe.h"

namespace recon {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class LostPeers : public ::testing::Test {
 protected:
  void hear(const std::string& name, std::uint64_t instance, bool is_gone = false) {
    pb::Heartbeat heartbeat;
    heartbeat.set_node(name);
    heartbeat.set_instance(instance);
    heartbeat.set_beat(beat);
    heartbeat.set_gone(is_gone);
    membership.hear(std::move(heartbeat), 0);
  }

  void pass(Nanos span) {
    for (; span > 0; span -= kHeartbeatPeriod) {
      beat = membership.next_beat();
      hear("own", 1);
    }
  }

  sim::World world{1};
  sim::RecordingProbe probe{world, "own"};
  Membership membership{"own", 1, probe};
  std::uint64_t beat = 0;
};

TEST_F(LostPeers, OneThatFallsSilentIsLostUntilItsNameIsHeardAgain) {
  hear("b", 2);
  pass(kMinute);
  EXPECT_THAT(membership.lost_peers(), ElementsAre("b"));
  hear("b", 3);
  EXPECT_THAT(membership.lost_peers(), IsEmpty());
}

TEST_F(LostPeers, OneThatSaidGoodbyeIsNot) {
  hear("b", 2);
  hear("b", 2, true);
  pass(kMinute);
  EXPECT_THAT(membership.lost_peers(), IsEmpty());
}

TEST_F(LostPeers, NorIsOneThatWasRestartedAtOnce) {
  hear("b", 2);
  hear("b", 3);
  pass(2 * kSecond);
  EXPECT_EQ(membership.peers().size(), 1);
  EXPECT_THAT(membership.lost_peers(), IsEmpty());
}

TEST_F(LostPeers, TheyAreBoundedInNumberAndAge) {
  for (std::uint64_t instance = 2; instance < 100; ++instance) {
    hear(std::to_string(instance), instance);
  }
  pass(23 * kHour);
  EXPECT_EQ(membership.lost_peers().size(), 32);
  pass(2 * kHour);
  EXPECT_THAT(membership.lost_peers(), IsEmpty());
}

}  // namespace
}  // namespace recon
