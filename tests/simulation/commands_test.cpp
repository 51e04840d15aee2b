#include "cluster/protocol/commands.h"

#include <fmt/format.h>

#include "actors/router/command_input.h"
#include "engine/stored.h"
#include "proto/command.pb.h"
#include "proto/log.pb.h"
#include "tests/simulation/directed.h"

namespace recon::sim {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Commands are written straight into JetStream. Most are redrives, since the engine would hide
// that a resolution or a repair had entered twice.
class Commands : public Directed {
 protected:
  pb::Command redrive_of(const std::string& key) {
    pb::Command command;
    stamp(command);
    command.set_reconciliation(cluster.rule().name);
    pb::RedriveCommand& redrive = *command.mutable_redrive();
    redrive.set_source("orders");
    redrive.set_stream("A");
    redrive.set_sequence(++submitted);
    redrive.mutable_message()->set_body(fmt::format(R"({{"key":"{}","amount":1}})", key));
    return command;
  }

  std::uint64_t store(const std::string& bytes) {
    return jetstream.append({cluster.names().command("any"), "", bytes, {}})->sequence;
  }
  std::uint64_t store(const pb::Command& command) { return store(command.SerializeAsString()); }

  std::uint64_t logged(RecordKind kind) {
    std::uint64_t count = 0;
    for (const auto& one : jetstream.accepted(cluster.names().log_stream())) {
      const auto frame = parse_stored<pb::Frame>(one.message->body, "a frame");
      for (const pb::Section& section : frame.sections()) {
        for (std::string_view rest = section.records(); !rest.empty();) {
          count += first_record(rest).kind == kind ? 1 : 0;
          rest.remove_prefix(first_record(rest).size());
        }
      }
    }
    return count;
  }

  std::vector<std::string> warnings() {
    std::vector<std::string> all;
    for (const Node& node : cluster.nodes) {
      all.insert(all.end(), node.probe.warnings.begin(), node.probe.warnings.end());
    }
    return all;
  }

  std::uint64_t submitted = 0;
};

TEST_P(Commands, EachEntersOnceThroughCrashesAndPausesOfRouters) {
  start(3);
  producers.plan_steady(20 * kSecond, 100 * kMillisecond);
  for (int turn = 0; turn < 4; ++turn) {
    Node& router = node_named(cluster.census().routers.at(0));
    for (int step = 0; step < 40; ++step) {
      store(redrive_of(producers.new_key()));
      if (step == 20) turn % 2 == 0 ? cluster.crash(router) : router.process->pause(5 * kSecond);
      world.run_for(world.random.between(0, step == 19 ? 2000 : 300'000) * kMicrosecond);
    }
    if (!router.process) cluster.start(router);
    cluster.settle();
  }
  drain();
  EXPECT_EQ(logged(RecordKind::kRedriven), submitted);
  EXPECT_EQ(cluster.census().totals.all_events().of(EventResult::kDuplicate), 0);
}

TEST_P(Commands, AVoucherThatNoNodeHasSignedProvesNobody) {
  start(1);
  pb::Command command;
  stamp(command, 2);
  command.set_reconciliation(cluster.rule().name);
  command.mutable_voucher()->set_may_approve(true);
  command.mutable_voucher()->set_time(world.now());
  command.mutable_resolve()->set_by("the CFO");
  command.mutable_resolve()->add_keys()->set_key("A");
  for (const Deed deed : {Deed::kApprove, Deed::kComment}) {
    command.mutable_resolve()->set_deed(static_cast<std::uint32_t>(deed));
    store(command);
  }
  world.run_for(kSecond);
  EXPECT_EQ(logged(RecordKind::kDeed), 1);
  EXPECT_THAT(warnings(), Contains(HasSubstr("counts as typed")));
}

TEST_P(Commands, EnterAtOnceWhileTheInputsAreIdleOrGone) {
  start(1);
  store(redrive_of("idle"));
  world.run_for(50 * kMillisecond);
  EXPECT_EQ(logged(RecordKind::kRedriven), 1);

  jetstream.remove("B");
  world.run_for(10 * kSecond);
  store(redrive_of("gone"));
  world.run_for(100 * kMillisecond);
  EXPECT_EQ(logged(RecordKind::kRedriven), 2);
  world.run_for(10 * kSecond);
  EXPECT_EQ(cluster.census().totals.keys.of(Status::kWaiting) + published("break").size(), 2);
  for (const std::string& outcome : published("break")) EXPECT_THAT(outcome, HasSubstr("idle"));
}

TEST_P(Commands, WhatIsNoCommandIsSkippedWithAWarning) {
  start(1);
  pb::Command foreign = redrive_of("foreign");
  foreign.set_reconciliation("other");
  pb::Command misplaced = redrive_of("misplaced");
  misplaced.mutable_redrive()->set_shard(99);
  pb::Command aimless = redrive_of("aimless");
  aimless.clear_redrive();
  for (const pb::Command& command : {foreign, misplaced, aimless}) store(command);
  store("\xff\xff\xff");
  store("");
  store(redrive_of("good"));
  drain();
  EXPECT_THAT(published("break"), ElementsAre(HasSubstr(R"("key":"good")")));
  EXPECT_THAT(warnings(), Contains(HasSubstr("skipped a command")).Times(5));
}

TEST_P(Commands, ANewerFormatWaitsAndIsReported) {
  start(1);
  pb::Command newer = redrive_of("newer");
  stamp(newer, kNewestFormat<pb::Command> + 1);
  store(redrive_of("before"));
  const std::uint64_t sequence = store(newer);
  store(redrive_of("after"));
  producers.send(0, {"event"});
  drain();
  EXPECT_THAT(published("break"), SizeIs(2));
  EXPECT_THAT(warnings(), Contains(HasSubstr("use the release that wrote it")));
  EXPECT_THAT(cluster.nodes[0].heartbeat.DebugString(), HasSubstr("commands are held up"));

  jetstream.delete_message(cluster.names().history_stream(), sequence);
  world.run_for(5 * kSecond);
  EXPECT_EQ(logged(RecordKind::kRedriven), 2);
  EXPECT_THAT(cluster.nodes[0].heartbeat.DebugString(),
              testing::Not(HasSubstr("commands are held up")));
}

TEST_P(Commands, AHistoryStreamThatIsMadeAgainIsReadFromItsStart) {
  start(1);
  const std::string stream = cluster.names().history_stream();
  // Without a node, the new stream grows past the old cursor before anyone looks.
  for (const bool is_served : {true, false}) {
    for (int i = 0; i < 5; ++i) store(redrive_of(producers.new_key()));
    world.run_for(kSecond);
    if (!is_served) cluster.crash(cluster.nodes[0]);
    const StreamSpec spec = jetstream.stream(stream)->spec;
    jetstream.remove(stream);
    jetstream.create(spec);
    for (int i = 0; i < (is_served ? 2 : 100); ++i) store(redrive_of(producers.new_key()));
    if (!is_served) cluster.start(cluster.nodes[0]);
    world.run_for(10 * kSecond);
    EXPECT_EQ(logged(RecordKind::kRedriven), submitted);
  }
}

TEST_P(Commands, ARedriveThatCannotEnterIsRejectedAnew) {
  jetstream.max_payload = 32 << 10;
  plan.inputs[0].csv = true;
  start(1);
  pb::Command large = redrive_of("");
  std::string rows = "key,amount\n";
  for (int row = 0; row < 3000; ++row) rows += fmt::format("{},1\n", row);
  large.mutable_redrive()->mutable_message()->set_body(rows);
  pb::Command sourceless = redrive_of("");
  sourceless.mutable_redrive()->set_source("parcels");
  sourceless.mutable_redrive()->set_stream("OLD");
  store(large);
  store(sourceless);
  drain();
  EXPECT_THAT(published("rejected"),
              ElementsAre(AllOf(HasSubstr("does not fit"), HasSubstr(R"("truncated":true)")),
                          AllOf(HasSubstr("has no source"), HasSubstr(R"("stream":"OLD")"))));
  EXPECT_EQ(logged(RecordKind::kRedriven), 2);
  EXPECT_THAT(published("break"), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Commands, ::testing::Values(1, 2, 3));

}  // namespace
}  // namespace recon::sim
