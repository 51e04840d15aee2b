#include <fmt/format.h>

#include "cluster/streams/log_writer.h"
#include "cluster/streams/trail_block.h"
#include "engine/stored.h"
#include "formats/rules/file.h"
#include "proto/log.pb.h"
#include "proto/trail.pb.h"
#include "tests/simulation/directed.h"

namespace recon::sim {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Inputs : public Directed {
 protected:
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
};

INSTANTIATE_TEST_SUITE_P(Seeds, Inputs, ::testing::Values(1, 2, 3));

// The node crashes inside a batch, with a version ahead that cuts batches otherwise.
class SplitMessage : public Directed {
 protected:
  static constexpr std::uint64_t kRecords = 3000;

  static RulePtr rule_with(int version, std::string_view each, std::string_view other_subject) {
    const std::string yaml = fmt::format(
        "reconciliations: {{shop: {{version: {}, within: 1h, shards: 2, sources: {{"
        "a: {{subject: in.a, key: k, each: {}}}, b: {{subject: {}, key: k}}}}}}}}",
        version, each, other_subject);
    return parse_rules(yaml, "rule", RuleUse::kServe).front();
  }

  void restart_after(const std::function<void()>& meanwhile) {
    jetstream.max_payload = 64 << 10;
    jetstream.create({"IN", {"in.*"}});
    jetstream.create({"OTHER", {"other.b"}});
    cluster.settings.rules = {rule_with(1, "old", "other.b")};
    Node& node = cluster.add_node();
    cluster.settle();

    // The router hears of the version only after it has begun a message that was stored later.
    cluster.settings.rules = {rule_with(2, "new", "in.b")};
    pb::StoredRule stored;
    stamp(stored, kEdition);
    stored.set_defaults(kEdition);
    stored.set_definition(cluster.rule().definition);
    jetstream.append({cluster.names().rule(), "", stored.SerializeAsString()});
    world.run_for(kMillisecond);
    std::string batch = R"({"new":[{"k":"n"}],"old":[{"k":0})";
    for (std::uint64_t key = 1; key < kRecords; ++key) batch += fmt::format(R"(,{{"k":{}}})", key);
    producers.send_raw("in.a", batch + "]}");
    const auto is_inside_message = [this] {
      const auto& frames = jetstream.accepted(cluster.names().log_stream());
      return parse_frame(frames.back().message->body).cursors(0).records() > 0;
    };
    ASSERT_TRUE(world.run_until(is_inside_message, kSecond, kMillisecond / 100));
    cluster.crash(node);
    meanwhile();
    cluster.start(node);
    cluster.settle();
    world.run_for(10 * kSecond);
    EXPECT_EQ(published("notice.rule").size(), 1U);
  }

  std::uint64_t accepted() {
    return cluster.census().totals.all_events().of(EventResult::kAccepted);
  }
};

INSTANTIATE_TEST_SUITE_P(Seeds, SplitMessage, ::testing::Values(1, 2, 3));

TEST_P(SplitMessage, IsFinishedUnderItsOwnRule) {
  restart_after([] {});
  EXPECT_EQ(accepted(), kRecords);
}

TEST_P(SplitMessage, IsFinishedAlsoIfAnotherInputIsGone) {
  restart_after([this] { jetstream.remove("OTHER"); });
  EXPECT_EQ(accepted(), kRecords);
  EXPECT_EQ(published("notice.gap").size(), 0U);
}

TEST_P(SplitMessage, IsAGapIfItIsGoneToo) {
  restart_after([this] {
    jetstream.remove("OTHER");
    jetstream.delete_message("IN", 1);
  });
  EXPECT_LT(accepted(), kRecords);
  EXPECT_EQ(published("notice.gap").size(), 1U);
}

TEST_P(Inputs, ATimelineHasEachEventOnceThoughItWentAheadOfATakeover) {
  jetstream.clustered = true;
  jetstream.max_payload = 4096;  // for small blocks
  plan.shards = 1;
  plan.within = 3 * kSecond;
  start(2);
  for (int key = 0; key < 300; ++key) {
    producers.send(0, {producers.new_key()});
    world.run_for(50 * kMillisecond);
    if (key == 120) cluster.crash(node_named(cluster.census().owners[0].at(0)));
  }
  finish(world.now());

  std::map<std::string, std::set<std::uint64_t>> positions;
  for (const auto& one : jetstream.accepted(cluster.names().history_stream())) {
    if (one.message->subject != cluster.names().trail(0)) continue;
    const auto block = parse_stored<pb::TrailBlock>(one.message->body, "a block");
    for (const Producers::Sent& sent : producers.sent()) {
      for (const auto& entry :
           unpack_entries(block.entries(), block.first(), hash_bytes(sent.key))) {
        if (entry.is_event()) positions[sent.key].insert(entry.position);
      }
    }
  }
  EXPECT_GT(positions.size(), 250U);
  for (const auto& [key, own] : positions) EXPECT_EQ(own.size(), 1U) << key;
}

TEST_P(Inputs, AQuietReplicatedInputHoldsUpTimersButNoMatch) {
  jetstream.clustered = true;
  plan.within = 5 * kSecond;
  start(1);
  producers.send(1, {"prompt", "late"});
  world.run_for(3 * kSecond);
  producers.send(0, {"prompt"});
  world.run_for(100 * kMillisecond);
  EXPECT_THAT(published("settled.matched"), ElementsAre(HasSubstr("prompt")));

  world.run_for(plan.within - 3 * kSecond - 99 * kMillisecond);
  producers.send(0, {"late"});
  world.run_for(100 * kMillisecond);
  EXPECT_EQ(published("settled.matched").size(), 1U);
  finish(World::kStart);
  EXPECT_THAT(published("break.missing"), ElementsAre(HasSubstr(R"("key":"late")")));
  EXPECT_EQ(published("settled.matched").size(), 2U);
}

TEST_P(Inputs, ABreakBeforeEventsThatNothingHasVouchedForIsUncertain) {
  jetstream.clustered = true;
  plan.within = 5 * kSecond;
  start(1);
  producers.send(0, {"unpaid"});
  world.run_for(plan.within + 10 * kMillisecond);
  producers.send(0, {"ahead"});
  world.run_for(100 * kMillisecond);
  cluster.crash(cluster.nodes[0]);
  jetstream.remove("B");
  plan.inputs[1].subject = "C.payments";
  jetstream.create({"C", {"C.>"}});
  ++plan.version;
  cluster.settings.rules = {plan.compile()};
  cluster.add_node();
  world.run_for(20 * kSecond);
  EXPECT_THAT(published("break.missing"),
              Contains(AllOf(HasSubstr("unpaid"), HasSubstr(R"("uncertain":true)"))));
}

TEST_P(Inputs, AStalledReaderMakesNoFalseBreak) {
  start(1);
  cluster.network.stall_readers("node-0", "B", 10 * kSecond);
  run_traffic(5 * kSecond);
  world.run_for(5 * kSecond);
  finish(world.now());
}

// The new leader says that the stream has grown, and then the old one that nothing of ours is new.
TEST_P(Inputs, AMoveToADeposedLeaderBetweenTwoRequestsLosesNothing) {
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

TEST_P(Inputs, AStreamWhoseClockSteppedBackIsNotTakenForANewOne) {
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

TEST_P(Inputs, AMessageOfManyFramesSurvivesItsRouters) {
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

TEST_P(Inputs, LossAtTheHeadGivesOneGapNotice) {
  expect_one_gap(
      [&] { jetstream.purge("B", "", jetstream.stream("B")->store.last_sequence() + 1); });
}

TEST_P(Inputs, ARecreatedInputGivesOneGapNotice) {
  expect_one_gap([&] {
    jetstream.remove("B");
    producers.create_streams();
  });
}

TEST_P(Inputs, AnInputRecreatedAndFilledPastTheCursorGivesOneGapNotice) {
  expect_one_gap([&] {
    jetstream.remove("B");
    producers.create_streams();
    for (int i = 0; i < 5; ++i) producers.send_raw("B.other", "for someone else");
  });
}

TEST_P(Inputs, ANewLeaderThatHasYetToApplyItsLastMessagesShowsNoGap) {
  jetstream.clustered = true;
  jetstream.create({"B", {"B.>"}, 0, 3});
  start(1);
  run_traffic(kSecond);
  world.run_for(5 * kSecond);
  ASSERT_TRUE(jetstream.stream("B")->replicated());
  jetstream.stream("B")->unapplied = 1;
  producers.send(0, {producers.new_key()});
  world.run_for(2 * kSecond);
  jetstream.stream("B")->unapplied = 0;
  run_traffic(kSecond);
  finish(world.now());
  EXPECT_THAT(published("notice.gap"), IsEmpty());
}

TEST_P(Inputs, AReplicatedInputThatLostItsEndAndGrewBackGivesAGapNotice) {
  jetstream.clustered = true;
  jetstream.create({"B", {"B.>"}, 0, 3});
  start(1);
  run_traffic(kSecond);
  world.run_for(5 * kSecond);
  const StreamPtr stream = jetstream.stream("B");
  const MessageStore backup = stream->store;
  run_traffic(kSecond);
  world.run_for(5 * kSecond);
  const std::uint64_t read = stream->store.last_sequence();
  stream->store = backup;
  producers.send(0, {producers.new_key()});
  world.run_for(2 * kSecond);
  ASSERT_THAT(gaps_counted(), IsEmpty());
  while (stream->store.last_sequence() <= read) producers.send_raw("B.other", "for someone else");
  world.run_for(5 * kSecond);
  EXPECT_THAT(gaps_counted(), ElementsAre("B"));
}

TEST_P(Inputs, AQuietSourceInABusyTrimmedStreamShowsNoGap) {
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

TEST_P(Inputs, AClockThatStepsBackWithinTheAllowanceChangesNoVerdict) {
  jetstream.clustered = true;
  start(1);
  // Other traffic keeps the leader hearing its followers, so that only the allowance is left.
  for (Nanos offset = 0; offset < 10 * kSecond; offset += 10 * kMillisecond) {
    world.after(offset, [this] { producers.send_raw("B.other", "for someone else"); });
  }
  for (int round = 0; round < 20; ++round) {
    producers.plan_steady(500 * kMillisecond, 100 * kMillisecond);
    world.run_for(500 * kMillisecond);
    jetstream.elect_leaders(cluster.settings.clock_allowance);
    jetstream.step_down();
  }
  finish(World::kStart);
}

}  // namespace
}  // namespace recon::sim
