#include "tests/simulation/auditor.h"
#include "tests/simulation/directed.h"

namespace recon::sim {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Lt;
using ::testing::SizeIs;

class Nodes : public Directed {};

INSTANTIATE_TEST_SUITE_P(Seeds, Nodes, ::testing::Values(1, 2, 3));

TEST_P(Nodes, AJoinMovesOnlyItsShare) {
  plan.shards = 32;
  start(3);
  const Census before = cluster.census();
  const int loaded = loads();
  producers.plan_steady(5 * kSecond, 100 * kMillisecond);
  const Node& joiner = cluster.add_node();
  ASSERT_TRUE(cluster.settle());

  const Census after = cluster.census();
  for (std::uint32_t shard = 0; shard < plan.shards; ++shard) {
    if (after.owners[shard] == before.owners[shard]) continue;
    EXPECT_THAT(after.owners[shard], ElementsAre(joiner.name)) << "shard " << shard;
  }
  EXPECT_EQ(loads() - loaded, 8);
  world.run_for(5 * kSecond);
  finish(World::kStart);
}

TEST_P(Nodes, AShardAtRestGivesThePresentClock) {
  constexpr Nanos kOldest = 4 * kSecond;
  start(2);
  run_traffic(kSecond);
  finish(World::kStart);
  Auditor auditor(cluster);
  for (std::uint32_t shard = 0; shard < plan.shards; ++shard) {
    world.run_for(17 * kSecond);
    for (const Node& node : cluster.nodes) {
      for (const pb::ShardReport& report : node.heartbeat.reconciliations(0).shards())
        EXPECT_GT(report.clock(), world.now() - kOldest) << "shard " << report.shard();
    }
    const Nanos asked_at = world.now();
    EXPECT_GT(auditor.clock_of(shard), asked_at - kOldest) << "shard " << shard;
  }
}

TEST_P(Nodes, ANatsOutageMovesNothing) {
  plan.shards = 12;
  cluster.wrong_clocks = true;
  start(3);
  const Census before = cluster.census();
  const int loaded = loads();
  cluster.network.down = true;
  for (Node& node : cluster.nodes) node.process->link().cut = true;
  cluster.network.break_readers(100);
  run_traffic(30 * kSecond);
  cluster.network.down = false;
  for (Node& node : cluster.nodes) {  // they do not reconnect at one instant
    node.process->link().cut = false;
    world.run_for(300 * kMillisecond);
  }
  ASSERT_TRUE(cluster.settle());
  finish(world.now());
  EXPECT_EQ(cluster.census().owners, before.owners);
  EXPECT_EQ(loads(), loaded);
}

TEST_P(Nodes, AKilledNodesShardsAreServedWithinASecond) {
  plan.shards = 12;
  start(3);
  run_traffic(4 * kSecond);
  cluster.crash(cluster.nodes[1]);
  world.run_for(kSecond);
  EXPECT_THAT(cluster.census().owners, Each(SizeIs(1)));
  EXPECT_THAT(cluster.census().routers, SizeIs(1));
  finish(world.now());
}

TEST_P(Nodes, APauseOrAMoveToAnotherServerMovesNothing) {
  plan.shards = 12;
  start(3);
  run_traffic(4 * kSecond);
  const int loaded = loads();
  cluster.nodes[1].process->link().paused_until = world.now() + 2500 * kMillisecond;
  run_traffic(7 * kSecond);
  cluster.nodes[2].process->link().cut = true;
  world.run_for(250 * kMillisecond);
  cluster.nodes[2].process->link().cut = false;
  finish(world.now() + 3 * kSecond);
  EXPECT_EQ(loads(), loaded);
}

TEST_P(Nodes, ALeaveHandsOverBeforeTheEnd) {
  plan.shards = 12;
  start(3);
  producers.plan_steady(10 * kSecond, 20 * kMillisecond);
  world.run_for(3 * kSecond);
  Node& leaver = node_named(cluster.census().routers.at(0));
  cluster.leave(leaver);
  ASSERT_TRUE(world.run_until([&] { return !leaver.process; }, 5 * kSecond, kMillisecond));
  EXPECT_THAT(cluster.census().owners, Each(SizeIs(1)));
  EXPECT_THAT(cluster.census().routers, SizeIs(1));
  world.run_for(7 * kSecond);
  finish(World::kStart);
}

TEST_P(Nodes, AnEmptyDiskTakesOverFromASnapshotOfSeveralChunks) {
  plan.shards = 1;
  plan.within = 20 * kSecond;
  jetstream.max_payload = 4096;
  cluster.settings.snapshot_interval = 2 * kSecond;
  start(1);
  for (int i = 0; i < 500; ++i) producers.send(0, {producers.new_key()});
  world.run_for(5 * kSecond);
  const auto stored = jetstream.stream(cluster.names().state_stream())->store.messages();
  const auto is_chunk = [](const MessagePtr& one) { return one->subject.ends_with(".chunk"); };
  EXPECT_GT(std::ranges::count_if(stored, is_chunk), 3);

  cluster.crash(cluster.nodes[0]);
  cluster.add_node();
  cluster.settle();
  EXPECT_EQ(loads("snapshot"), 1);
  finish(World::kStart);
}

TEST_P(Nodes, ARestartReadsItsOwnDisk) {
  start(1);
  run_traffic(3 * kSecond);
  cluster.crash(cluster.nodes[0]);
  cluster.start(cluster.nodes[0]);
  cluster.settle();
  EXPECT_EQ(loads("disk"), 4);
  finish(world.now());
}

TEST_P(Nodes, AFullDiskGivesUpItsShardsAndSaysWhy) {
  start(2);
  Node& node = cluster.nodes[0];
  node.disk.full = true;
  run_traffic(3 * kSecond);
  EXPECT_THAT(cluster.census().owners, Each(ElementsAre("node-1")));
  EXPECT_THAT(node.probe.health.not_ready, Contains(HasSubstr("no space left")));
  node.disk.full = false;
  cluster.settle();
  finish(World::kStart);
}

TEST_P(Nodes, AShardWhoseLogWasTrimmedUnderItsReaderLoadsAgain) {
  plan.history = 8 * kSecond;
  cluster.settings.snapshot_interval = kSecond;
  cluster.network.read_ahead = 1;
  start(2);
  producers.plan_steady(25 * kSecond, 100 * kMillisecond);
  world.run_for(kSecond);
  cluster.nodes[0].process->pause(20 * kSecond);
  world.run_for(20 * kSecond - kMillisecond);
  cluster.crash(cluster.nodes[1]);  // so that the sleeper keeps its shards
  cluster.settle();
  finish(world.now());
  EXPECT_GT(world.faults().of(Fault::kTrimmedUnderReader), 0U);
}

TEST_P(Nodes, ARefusingOutcomeStreamHoldsTheShardBack) {
  constexpr std::uint64_t kKeys = 4000;
  plan.shards = 1;
  plan.matched = "batch";
  start(1);
  const StreamPtr outcomes = jetstream.stream(cluster.names().outcome_stream());
  outcomes->refuses_appends = true;
  for (std::uint64_t i = 0; i < kKeys; ++i) {
    const std::string key = producers.new_key();
    for (const std::size_t source : {0, 1}) {
      producers.send(source, {key});
      world.run_for(kMillisecond);
    }
  }
  world.run_for(5 * kSecond);
  EXPECT_THAT(cluster.census().unpublished, AllOf(Gt(0U), Lt(kKeys / 2)));
  EXPECT_THAT(cluster.nodes[0].probe.warnings, Contains(HasSubstr("cannot publish")));
  outcomes->refuses_appends = false;
  finish(world.now());
}

TEST_P(Nodes, StorageLevelsOff) {
  plan.history = 20 * kSecond;
  plan.expire = kSecond;
  cluster.settings.snapshot_interval = 5 * kSecond;
  start(2);
  const Names names = cluster.names();
  const auto peaks = [&](int periods) {
    std::map<std::string, std::uint64_t> bytes;
    producers.plan_steady(periods * kSecond, 100 * kMillisecond);
    for (int i = 0; i < periods; ++i) {
      world.run_for(kSecond);
      for (const auto& name : {names.log_stream(), names.state_stream(), names.outcome_stream()}) {
        bytes[name] = std::max(bytes[name], stored_bytes(name));
      }
      bytes["disk"] = std::max<std::uint64_t>(bytes["disk"], cluster.nodes[0].disk.stored_bytes());
    }
    return bytes;
  };
  const auto early = peaks(70);
  for (const auto& [name, bytes] : peaks(140)) EXPECT_LT(bytes, early.at(name) * 4 / 3) << name;
  finish(World::kStart);
}

TEST_P(Nodes, AnIdleClusterStoresAtMostAMessageASecond) {
  plan.shards = 32;
  plan.remember = kHour;
  jetstream.clustered = true;
  start(3);
  run_traffic(3 * kSecond);
  world.run_for(kMinute);
  const Names names = cluster.names();
  const auto stored = [&] {
    return jetstream.accepted(names.log_stream()).size() +
           jetstream.accepted(names.state_stream()).size() +
           jetstream.accepted(names.outcome_stream()).size();
  };
  const std::size_t before = stored();
  world.run_for(2 * kMinute);
  EXPECT_LE(stored() - before, 120U);
}

TEST_P(Nodes, MetricsDoNotCountRecoveredWorkAgain) {
  start(2);
  const auto after_traffic = [&](const std::function<void()>& change) {
    run_traffic(2 * kSecond);
    drain();
    change();
    cluster.settle();
  };
  after_traffic([&] { cluster.add_node(); });
  after_traffic([&] { cluster.leave(cluster.nodes[0]); });
  after_traffic([&] { cluster.crash(cluster.nodes[1]); });
  after_traffic([&] {
    cluster.crash(cluster.nodes[2]);
    cluster.start(cluster.nodes[2]);
  });
  after_traffic([&] {
    cluster.crash(cluster.nodes[2]);
    cluster.add_node();
  });
  run_traffic(2 * kSecond);
  const Totals expected = finish(World::kStart).totals;

  Totals counted;
  for (Node& node : cluster.nodes) counted += node.probe.counted["sim"];
  EXPECT_EQ(counted.events, expected.events);
  EXPECT_EQ(counted.outcomes, expected.outcomes);
}

// The owner is stopped at each step of publishing in turn. When it wakes, its successor's message
// has aged out, and nothing in the stream would refuse a second one.
TEST_P(Nodes, AnOwnerPausedForLongerThanHistoryRepeatsNothing) {
  plan.shards = 1;
  plan.history = 8 * kSecond;
  cluster.settings.snapshot_interval = kSecond;
  start(2);
  for (Nanos delay = 0; delay < 20 * kMillisecond; delay += kMillisecond) {
    Node& owner = node_named(cluster.census().owners.at(0).at(0));
    producers.send_raw("A.orders", "not JSON");
    world.run_for(delay);
    owner.process->pause(2 * plan.history);
    world.run_for(2 * plan.history);
    ASSERT_TRUE(cluster.settle());
  }
  finish(world.now());
}

}  // namespace
}  // namespace recon::sim
