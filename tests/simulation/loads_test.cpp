#include "cluster/protocol/loads.h"

#include <fmt/format.h>

#include "engine/stored.h"
#include "proto/command.pb.h"
#include "tests/simulation/directed.h"

namespace recon::sim {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Loads are written straight into JetStream. Frames are small, and many end inside a message.
class Loads : public Directed {
 protected:
  static constexpr std::uint64_t kKeys = 6000;

  Loads() {
    jetstream.max_payload = 16 << 10;
    plan.inputs[0].csv = true;
    plan.within = 100 * kMillisecond;
  }

  void stage() {
    std::string rows;
    for (std::uint64_t key = 1; key <= kKeys; ++key) {
      rows += fmt::format("k{},10\n", key);
      if (key % 300 == 0) stage("orders", "key,amount\n" + std::exchange(rows, ""));
    }
    for (std::uint64_t key = 1; key <= kKeys; ++key) {
      stage("payments", fmt::format(R"({{"key":"k{}","amount":10}})", key));
    }
  }

  void stage(const std::string& source, const std::string& body) {
    staged.push_back(jetstream.append({cluster.names().staged(7, source), "", body, {}})->sequence);
  }

  Nanos commit(std::uint32_t version = 1) {
    pb::Command command;
    stamp(command, 2);
    command.set_reconciliation(cluster.rule().name);
    pb::LoadCommand& load = *command.mutable_load();
    load.set_id(7);
    load.set_from(staged.front());
    load.set_messages(staged.size());
    load.add_sources("orders");
    load.add_sources("payments");
    load.set_version(version);
    const Append message{cluster.names().command("load.7"), "", command.SerializeAsString(), {}};
    return jetstream.append(message)->time;
  }

  pb::Frame newest_frame() {
    return parse_stored<pb::Frame>(
        jetstream.accepted(cluster.names().log_stream()).back().message->body, "a frame");
  }

  // Stops while the load is under way.
  void run_until_entered(std::uint64_t messages) {
    for (int step = 0; newest_frame().load().entered() < messages; ++step) {
      ASSERT_LT(step, 200'000) << "the load has ended, or does not move";
      world.run_for(100 * kMicrosecond);
    }
  }

  // How many events the log has at each time.
  std::map<Nanos, std::uint64_t> logged_events() {
    std::map<Nanos, std::uint64_t> counts;
    for (const auto& one : jetstream.accepted(cluster.names().log_stream())) {
      const auto frame = parse_stored<pb::Frame>(one.message->body, "a frame");
      for (const pb::Section& section : frame.sections()) {
        for (std::string_view rest = section.records(); !rest.empty();) {
          const RecordView record = first_record(rest);
          if (record.kind == RecordKind::kEvent) ++counts[record.time];
          rest.remove_prefix(record.size());
        }
      }
    }
    return counts;
  }

  void expect_whole_and_once(Nanos committed) {
    cluster.settle();
    drain();
    EXPECT_THAT(logged_events(), ElementsAre(testing::Pair(testing::Ge(committed), 2 * kKeys)));
    EXPECT_EQ(cluster.census().totals.all_events().of(EventResult::kAccepted), 2 * kKeys);
    EXPECT_THAT(published("break"), IsEmpty());
    EXPECT_EQ(newest_frame().failed_loads(), 0);
  }

  void crash_router() {
    Node& router = node_named(cluster.census().routers.at(0));
    cluster.crash(router);
    cluster.start(router);
  }

  void raise_version() {
    ++plan.version;
    cluster.settings.rules = {plan.compile()};
  }

  std::vector<std::uint64_t> staged;
};

TEST_P(Loads, EnterOnceAndAtOneInstantThroughCrashesAndPausesOfRouters) {
  start(3);
  stage();
  const Nanos committed = commit();
  run_until_entered(3);
  crash_router();
  run_until_entered(12);
  const pb::Frame before = newest_frame();
  for (Node* node : cluster.running()) node->process->pause(kSecond);
  run_until_entered(3000);
  EXPECT_EQ(newest_frame().clock(), before.clock());
  expect_whole_and_once(committed);
}

TEST_P(Loads, AreFinishedBeforeANewVersionAndWithoutTheInputs) {
  start(1);
  stage();
  const Nanos committed = commit();
  run_until_entered(3);
  jetstream.remove("B");
  plan.inputs[1] = {"payments", "A", "A.payments"};
  raise_version();
  crash_router();
  expect_whole_and_once(committed);
  bool has_changed = false;
  for (const auto& one : jetstream.accepted(cluster.names().log_stream())) {
    const auto frame = parse_stored<pb::Frame>(one.message->body, "a frame");
    has_changed = frame.rule_sequence() > 1;
    EXPECT_FALSE(has_changed && frame.has_load());
  }
  EXPECT_TRUE(has_changed);
}

TEST_P(Loads, WaitForTheVersionThatReadTheirFiles) {
  start(1);
  stage();
  const Nanos committed = commit(2);
  drain();
  EXPECT_THAT(logged_events(), IsEmpty());
  raise_version();
  crash_router();
  expect_whole_and_once(committed);
}

TEST_P(Loads, EnterNothingAndHoldNoClockWithoutACommit) {
  start(1);
  stage();
  producers.send(1, {"unordered"});
  drain();
  EXPECT_THAT(logged_events(), ElementsAre(testing::Pair(testing::_, 1)));
  EXPECT_THAT(published("break"), ElementsAre(HasSubstr("unordered")));
}

TEST_P(Loads, EnterNothingButAGapIfAMessageIsLostBefore) {
  start(1);
  stage();
  jetstream.delete_message(cluster.names().history_stream(), staged[100]);
  commit();
  drain();
  EXPECT_THAT(logged_events(), IsEmpty());
  EXPECT_THAT(published("notice"), ElementsAre(HasSubstr("holds 6019 of its 6020 messages")));
  EXPECT_EQ(newest_frame().failed_loads(), 1);
}

TEST_P(Loads, MakeTheirBreaksUncertainIfTheRestIsLostMidway) {
  start(1);
  stage();
  commit();
  run_until_entered(3);
  const StreamSpec spec = jetstream.stream(cluster.names().history_stream())->spec;
  jetstream.remove(spec.name);
  jetstream.create(spec);
  crash_router();
  cluster.settle();
  world.run_for(10 * kSecond);
  EXPECT_THAT(published("notice"), Contains(HasSubstr("lost messages while it entered")));
  EXPECT_THAT(published("break"), SizeIs(testing::Ge(900)));
  EXPECT_THAT(published("break"), Each(HasSubstr(R"("uncertain":true)")));
  EXPECT_EQ(newest_frame().failed_loads(), 1);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Loads, ::testing::Values(1, 2, 3));

}  // namespace
}  // namespace recon::sim
