#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "proto/log.pb.h"
#include "tests/simulation/checks.h"

namespace recon::sim {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Lt;
using ::testing::Not;
using ::testing::SizeIs;

// A calm cluster, to which each test does one thing. The parameter is the seed.
class Directed : public ::testing::TestWithParam<std::uint64_t> {
 protected:
  void TearDown() override {
    for (const std::string& violation : cluster.violations) ADD_FAILURE() << violation;
  }

  void start(int nodes) {
    cluster.settings.rules = {plan.compile()};
    producers.create_streams();
    for (int i = 0; i < nodes; ++i) cluster.add_node();
    cluster.settle();
  }

  void run_traffic(Nanos span) {
    producers.plan_steady(span, 100 * kMillisecond);
    world.run_for(span);
  }

  void drain() { world.run_for(plan.within + plan.horizon() + kPromptly); }

  Expectation finish(Nanos sound_since) {
    drain();
    return check_promises(cluster, plan, producers, sound_since);
  }

  Node& node_named(const std::string& name) {
    return *std::ranges::find(cluster.nodes, name, &Node::name);
  }

  // The bodies ever stored under a subject that contains `part`.
  std::vector<std::string> published(std::string_view part) {
    std::vector<std::string> bodies;
    for (const auto& one : jetstream.accepted(cluster.names().outcome_stream())) {
      if (one.message->subject.find(part) != std::string::npos) bodies.push_back(one.message->body);
    }
    return bodies;
  }

  // Of the shards that any node ever loaded; `from` narrows it to one origin.
  int loads(const std::string& from = {}) {
    int sum = 0;
    for (const Node& node : cluster.nodes) {
      for (const auto& [origin, count] : node.probe.loads) {
        if (from.empty() || origin == from) sum += count;
      }
    }
    return sum;
  }

  std::vector<std::string> gaps_counted() {
    std::vector<std::string> streams;
    for (const Node& node : cluster.nodes) {
      streams.insert(streams.end(), node.probe.gaps.begin(), node.probe.gaps.end());
    }
    return streams;
  }

  // The order is read, and then its payment is stored and lost while no node runs.
  void expect_one_gap(const std::function<void()>& lose_payments) {
    plan.within = 5 * kSecond;
    start(2);
    producers.send(1, {"early"});
    producers.send(0, {"early", "victim"});
    world.run_for(kSecond);
    for (Node* node : cluster.running()) cluster.crash(*node);
    producers.send(1, {"victim"});
    world.run_for(kSecond);
    lose_payments();
    for (Node& node : cluster.nodes) cluster.start(node);
    cluster.settle();
    world.run_for(3 * plan.within);
    producers.send(0, {"unpaid", "later"});
    producers.send(1, {"later"});
    drain();

    EXPECT_THAT(published("notice.gap"), ElementsAre(HasSubstr(R"("sources":["payments"])")));
    EXPECT_THAT(gaps_counted(), ElementsAre("B"));
    const auto uncertain = HasSubstr(R"("uncertain":true)");
    EXPECT_THAT(published("break.missing"),
                ElementsAre(AllOf(HasSubstr("victim"), uncertain),
                            AllOf(HasSubstr("unpaid"), Not(uncertain))));
    EXPECT_THAT(published("settled.matched"), Contains(HasSubstr(R"("key":"later")")));
    check_history(cluster);
  }

  std::uint64_t stored_bytes(const std::string& stream) {
    return FakeJetStream::read_state(*jetstream.stream(stream), false).bytes;
  }

  Cluster cluster{GetParam()};
  World& world = cluster.world;
  FakeJetStream& jetstream = cluster.jetstream;
  RulePlan plan;
  Producers producers{cluster, plan};
};

INSTANTIATE_TEST_SUITE_P(Seeds, Directed, ::testing::Values(1, 2, 3));

TEST_P(Directed, AJoinMovesOnlyItsShare) {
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

TEST_P(Directed, ANatsOutageMovesNothing) {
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

TEST_P(Directed, ALeaveHandsOverBeforeTheEnd) {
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

TEST_P(Directed, AnEmptyDiskTakesOverFromASnapshotOfSeveralChunks) {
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

TEST_P(Directed, ARestartReadsItsOwnDisk) {
  start(1);
  run_traffic(3 * kSecond);
  cluster.crash(cluster.nodes[0]);
  cluster.start(cluster.nodes[0]);
  cluster.settle();
  EXPECT_EQ(loads("disk"), 4);
  finish(world.now());
}

TEST_P(Directed, AFullDiskGivesUpItsShardsAndSaysWhy) {
  start(2);
  Node& node = cluster.nodes[0];
  node.disk.full = true;
  run_traffic(3 * kSecond);
  EXPECT_THAT(cluster.census().owners, Each(ElementsAre("node-1")));
  EXPECT_THAT(node.control->state.get().not_ready, Contains(HasSubstr("no space left")));
  node.disk.full = false;
  cluster.settle();
  finish(World::kStart);
}

TEST_P(Directed, AStalledReaderMakesNoFalseBreak) {
  start(1);
  cluster.network.stall_readers("node-0", "B", 10 * kSecond);
  run_traffic(5 * kSecond);
  world.run_for(5 * kSecond);
  finish(world.now());
}

// The new leader says that the stream has grown, and then the old one that nothing of ours is new.
TEST_P(Directed, AMoveToADeposedLeaderBetweenTwoRequestsLosesNothing) {
  jetstream.clustered = true;
  start(1);
  Link& link = cluster.nodes[0].process->link();
  for (int round = 0; round < 100; ++round) {
    const std::string key = producers.new_key();
    cluster.network.stall_readers("node-0", "B", kSecond);
    jetstream.elect_leaders(0);
    producers.send(1, {key});
    world.run_for(kMicrosecond);
    producers.send(0, {key});
    world.run_for(world.random.between(0, 10 * kMillisecond));
    link.stale = true;
    world.run_for(100 * kMillisecond);
    link.stale = false;
    jetstream.step_down();
    world.run_for(3 * kSecond);
  }
  finish(world.now());
}

TEST_P(Directed, AStreamWhoseClockSteppedBackIsNotTakenForANewOne) {
  jetstream.clustered = true;
  start(1);
  producers.send_raw("B.other", "for someone else");
  jetstream.stream("B")->clock_offset = -cluster.settings.clock_allowance;
  producers.send_raw("B.other", "for someone else");
  world.run_for(5 * kSecond);
  jetstream.elect_leaders(0);
  run_traffic(kSecond);
  finish(World::kStart);
}

TEST_P(Directed, AShardWhoseLogWasTrimmedUnderItsReaderLoadsAgain) {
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

TEST_P(Directed, AMessageOfManyFramesSurvivesItsRouters) {
  plan.inputs[0].csv = true;
  plan.matched = "count";
  jetstream.max_payload = 8192;
  start(1);
  std::vector<std::string> keys(450);
  for (std::string& key : keys) key = producers.new_key();
  producers.send(0, keys);
  const auto& log = jetstream.accepted(cluster.names().log_stream());
  const auto ends_within_a_message = [&] {
    pb::Frame frame;
    return frame.ParseFromString(log.back().message->body) && frame.cursors(0).records() > 0;
  };
  ASSERT_TRUE(world.run_until(ends_within_a_message, kSecond, 10 * kMicrosecond));
  cluster.crash(cluster.nodes[0]);
  cluster.add_node();
  cluster.settle();
  finish(world.now());
}

TEST_P(Directed, ARefusingOutcomeStreamHoldsTheShardBack) {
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

TEST_P(Directed, LossAtTheHeadGivesOneGapNotice) {
  expect_one_gap(
      [&] { jetstream.purge("B", "", jetstream.stream("B")->store.last_sequence() + 1); });
}

TEST_P(Directed, ARecreatedInputGivesOneGapNotice) {
  expect_one_gap([&] {
    jetstream.remove("B");
    producers.create_streams();
  });
}

TEST_P(Directed, AnInputRecreatedAndFilledPastTheCursorGivesOneGapNotice) {
  expect_one_gap([&] {
    jetstream.remove("B");
    producers.create_streams();
    for (int i = 0; i < 5; ++i) producers.send_raw("B.other", "for someone else");
  });
}

TEST_P(Directed, AQuietSourceInABusyTrimmedStreamShowsNoGap) {
  jetstream.create({"B", {"B.>"}, 10 * kSecond});
  start(2);
  run_traffic(kSecond);
  for (Nanos offset = 0; offset < 2 * kMinute; offset += 50 * kMillisecond) {
    world.after(offset, [this] { producers.send_raw("B.other", "for someone else"); });
  }
  world.run_for(90 * kSecond);
  cluster.crash(node_named(cluster.census().routers.at(0)));  // the next has only the log's cursor
  world.run_for(20 * kSecond);
  run_traffic(kSecond);
  finish(World::kStart);
  EXPECT_THAT(published("notice.gap"), IsEmpty());
  EXPECT_THAT(gaps_counted(), IsEmpty());
}

TEST_P(Directed, StorageLevelsOff) {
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

TEST_P(Directed, AnIdleClusterStoresAtMostAMessageASecond) {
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

TEST_P(Directed, MetricsDoNotCountRecoveredWorkAgain) {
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

}  // namespace
}  // namespace recon::sim
