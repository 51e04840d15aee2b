#include <fmt/format.h>

#include "tests/simulation/auditor.h"
#include "tests/simulation/directed.h"

namespace recon::sim {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using Range = Verification::Range;

class Audits : public Directed {
 protected:
  Audits() { plan.shards = 1; }

  void publish_some() {
    run_traffic(2 * kSecond);
    drain();
  }

  std::string stream() { return cluster.names().outcome_stream(); }
  std::vector<StoredMessage> stored() {
    std::vector<StoredMessage> all;
    for (const MessagePtr& one : jetstream.stream(stream())->store.messages()) all.push_back(*one);
    return all;
  }
  static ChainHead head_of(const StoredMessage& message) {
    return head_in_headers(message.headers).value();
  }
  static std::string named(std::string_view kind, const StoredMessage& message) {
    return fmt::format("{} 0-{}", kind, head_of(message).number);
  }

  void forge(const StoredMessage& message) {
    jetstream.append({message.subject, message.headers, message.body, {}}, kForger);
  }
  // As good as a forgery can be, for the outcome `ahead` of the last.
  StoredMessage well_made(std::uint64_t ahead) {
    StoredMessage message = stored().back();
    ChainHead head = head_of(message);
    head.number += ahead;
    message.body = fmt::format(R"({{"id":"sim-0-{}","status":"matched"}})", head.number);
    head.link = next_link(head.link, message.body);
    message.headers = chain_headers(head);
    return message;
  }

  void take_over() {
    for (Node* node : cluster.running()) cluster.crash(*node);
    cluster.add_node();
    cluster.settle();
  }

  std::vector<std::string> problems() { return problems_in(auditor.verify()); }

  Auditor auditor{cluster};
};

INSTANTIATE_TEST_SUITE_P(Seeds, Audits, ::testing::Values(1, 2));

TEST_P(Audits, ReachBeyondTheLogThroughCrashes) {
  plan.shards = 2;
  plan.history = 20 * kSecond;
  cluster.settings.snapshot_interval = 2 * kSecond;
  start(2);
  for (int turn = 0; turn < 8; ++turn) {
    run_traffic(world.random.between(5 * kSecond, 15 * kSecond));
    Node& router = node_named(cluster.census().routers.at(0));
    cluster.crash(router);
    world.run_for(world.random.between(0, 5 * kSecond));
    cluster.start(router);
    cluster.settle();
  }
  drain();
  ASSERT_TRUE(auditor.report().from.has_value()) << "the log was not trimmed";
  const PeriodReport whole = auditor.report(auditor.report(kSecond).from);
  EXPECT_TRUE(auditor.report(kSecond).starts_later);
  EXPECT_TRUE(whole.is_all_clear());
  EXPECT_GT(whole.closings_used, 5U);
  EXPECT_EQ(whole.outcomes, cluster.census().totals.outcomes);
  EXPECT_EQ(whole.all_records().records, std::ssize(producers.sent()));
}

TEST_P(Audits, NameEachOutcomeThatIsRemoved) {
  start(1);
  publish_some();
  const std::vector<StoredMessage> all = stored();
  const Verification sound = auditor.verify();
  EXPECT_THAT(sound.problems, IsEmpty());
  EXPECT_EQ(sound.total(&Range::recomputed), all.size());
  for (const StoredMessage& victim : {all.back(), all[all.size() / 2], all.front()}) {
    jetstream.delete_message(stream(), victim.sequence);
    EXPECT_THAT(problems(), ElementsAre(named("removed", victim)));
  }
  jetstream.purge(stream(), "", all.back().sequence + 1);
  EXPECT_THAT(problems(), ElementsAre("removed 0-1"));
}

TEST_P(Audits, KnowTheLastOutcomeOfAStoppedClusterFromItsSnapshot) {
  start(1);
  publish_some();
  cluster.leave(cluster.nodes[0]);
  ASSERT_TRUE(world.run_until([&] { return cluster.running().empty(); }, kMinute, kSecond));
  const StoredMessage last = stored().back();
  jetstream.delete_message(stream(), last.sequence);
  EXPECT_THAT(problems(), ElementsAre(named("removed", last)));
}

TEST_P(Audits, TellWhatIsNotPublishedYetFromWhatIsRemoved) {
  start(1);
  publish_some();
  jetstream.stream(stream())->refuses_appends = true;
  publish_some();
  const Verification result = auditor.verify();
  EXPECT_THAT(result.problems, IsEmpty());
  EXPECT_GT(cluster.census().unpublished, 0U);
  EXPECT_EQ(result.total(&Range::unpublished), cluster.census().unpublished);
}

TEST_P(Audits, NameAnOutcomeThatIsAlteredInAnyPart) {
  plan.matched = "batch";
  start(1);
  for (int i = 0; i < 20; ++i) {
    const std::string key = producers.new_key();
    for (const std::size_t source : {0, 1}) producers.send(source, {key});
  }
  drain();
  const StoredMessage real = stored().back();
  ASSERT_THAT(real.body, HasSubstr("},{\"id\""));
  const auto problems_with = [&](std::string StoredMessage::*part, std::string_view from,
                                 std::string_view to) {
    StoredMessage altered = real;
    (altered.*part).replace((altered.*part).rfind(from), from.size(), to);
    jetstream.delete_message(stream(), stored().back().sequence);
    forge(altered);
    return problems();
  };
  EXPECT_THAT(problems_with(&StoredMessage::body, "]", "]"), IsEmpty());
  EXPECT_THAT(problems_with(&StoredMessage::body, "\"10\"", "\"11\""),
              ElementsAre(named("altered", real)));
  EXPECT_THAT(problems_with(&StoredMessage::headers, to_hex(head_of(real).link), to_hex({})),
              ElementsAre(named("altered", real)));
  EXPECT_THAT(problems_with(&StoredMessage::subject, "matched", "resolved"),
              ElementsAre(StartsWith("altered")));
  EXPECT_THAT(problems_with(&StoredMessage::body, "]", " ]"), SizeIs(1));
}

TEST_P(Audits, NameAForgeryWhichNoOwnerIsMisledBy) {
  start(1);
  publish_some();
  using Forger = std::function<StoredMessage()>;
  const auto with_headers = [this](const std::string& headers) -> Forger {
    return [this, headers] { return StoredMessage{0, 0, stored().back().subject, headers, "{}"}; };
  };
  for (const Forger& make :
       {with_headers(""), with_headers("Recon-Number: 900\r\n"),
        with_headers("Recon-Number: x\r\nRecon-Chain: " + to_hex({}) + "\r\n"),
        Forger([this] { return well_made(1); }), Forger([this] { return well_made(3); }),
        Forger([this] { return well_made(1'000'000); })}) {
    for (const bool moves : {false, true}) {
      const StoredMessage forgery = make();
      forge(forgery);
      forge(forgery);
      const std::uint64_t sequence = stored().back().sequence;
      EXPECT_THAT(problems(), ElementsAre(StartsWith("inserted 0-"))) << forgery.headers;
      if (moves) take_over();
      publish_some();
      world.run_for(5 * kSecond);
      const Verification result = auditor.verify();
      ASSERT_THAT(problems_in(result), ElementsAre(StartsWith("inserted 0-"))) << forgery.headers;
      EXPECT_EQ(result.problems[0].sequence, sequence - 1);
      for (const std::uint64_t each : {sequence - 1, sequence}) {
        jetstream.delete_message(stream(), each);
      }
    }
  }
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(cluster.nodes.back().probe.warnings, Contains(HasSubstr("is no outcome")));
  finish(world.now());
}

TEST_P(Audits, NameACopyAndAMessageOnAnySubject) {
  start(1);
  publish_some();
  forge(stored().front());
  EXPECT_THAT(problems(), ElementsAre("inserted 0-1"));
  publish_some();
  for (const char* subject : {"recon.sim.x", "recon.sim.break.missing.1",
                              "recon.sim.break.missing.00", "recon.sim.a.b.c.0"}) {
    forge({0, 0, subject, "", "{}"});
    EXPECT_THAT(problems(), ElementsAre("inserted", "inserted 0-1")) << subject;
    jetstream.delete_message(stream(), stored().back().sequence);
  }
  finish(World::kStart);
}

TEST_P(Audits, NoOutcomeIsTakenForAForgeryBecauseItsServersClockIsBehind) {
  cluster.settings.snapshot_interval = kHour;
  start(1);
  jetstream.stream(stream())->clock_offset = -kMinute;
  publish_some();
  const std::size_t before = stored().size();
  take_over();
  drain();
  EXPECT_EQ(stored().size(), before);
  EXPECT_THAT(cluster.nodes.back().probe.warnings, IsEmpty());
}

TEST_P(Audits, CoverAllThatIsRetainedAfterTrimming) {
  plan.shards = 2;
  plan.history = 20 * kSecond;
  cluster.settings.snapshot_interval = kSecond;
  cluster.settings.memory_bytes = 1;
  cluster.settings.cooling = {.segment_bytes = 256, .waiting_age = 0, .decided_age = 0};
  start(2);
  run_traffic(5 * kSecond);
  const HeadsByShard old_heads = auditor.report().heads;
  auditor.keep_watch();
  run_traffic(kMinute);
  EXPECT_GT(auditor.rounds_watched(), 5);
  auditor.stop_watching();
  drain();

  const Verification result = auditor.verify(old_heads);
  EXPECT_THAT(result.problems, IsEmpty());
  EXPECT_THAT(result.heads_aged_out, ElementsAre(0, 1));
  EXPECT_GT(result.total(&Range::aged_out), 0U);
  EXPECT_GE(result.total(&Range::recomputed), stored().size());
  const PeriodReport report = auditor.report();
  EXPECT_GT(report.to - report.from.value(), plan.history - 3 * kSecond);
  EXPECT_LT(report.to - report.from.value(), plan.history * 7 / 4);
  check_recoverable(cluster);

  // Those about to age out could not be told from those that have.
  jetstream.purge(stream(), "", stored()[stored().size() / 2].sequence);
  EXPECT_THAT(problems(), ElementsAre(StartsWith("removed 0-"), StartsWith("removed 1-")));
}

TEST_P(Audits, SayWhenTheLogHasBeenCut) {
  cluster.settings.snapshot_interval = kSecond;
  start(1);
  publish_some();
  publish_some();
  const std::string log = cluster.names().log_stream();
  jetstream.delete_message(log, jetstream.accepted(log).size() - 1);
  EXPECT_THAT(problems(), ElementsAre("unverifiable"));
  EXPECT_THROW(auditor.report(), Damaged);
  publish_some();
  const std::uint64_t cut = jetstream.accepted(log).size();
  publish_some();
  jetstream.purge(log, "", cut);
  EXPECT_THAT(problems(), ElementsAre("unverifiable 0-0"));

  // What is older than the log must still form a chain.
  const StoredMessage victim = stored()[3];
  jetstream.delete_message(stream(), victim.sequence);
  EXPECT_THAT(problems(), Contains(named("removed", victim)));
}

TEST_P(Audits, ALogThatLosesItsEndIsNotTakenForOneThatIsTrimmed) {
  start(1);
  run_traffic(10 * kSecond);
  cluster.crash(cluster.nodes[0]);
  world.run_for(kSecond);
  const std::string log = cluster.names().log_stream();
  int losses = 1;
  auditor.on_progress = [&](const std::string& stage, double done) {
    if (stage != "Log" || done > 0 || losses-- <= 0) return;
    jetstream.delete_message(log, jetstream.stream(log)->store.messages().back()->sequence);
  };
  EXPECT_TRUE(auditor.report().adds_up());
  losses = 100;
  EXPECT_THAT([&] { auditor.report(); },
              ::testing::ThrowsMessage<Damaged>(HasSubstr(log + " ends before")));
}

TEST_P(Audits, CheckTheHeadsOfAnEarlierReport) {
  start(1);
  publish_some();
  HeadsByShard heads = auditor.report().heads;
  ASSERT_EQ(heads.at(0), head_of(stored().back()));
  publish_some();
  EXPECT_EQ(auditor.verify(heads).heads_confirmed, 1U);
  heads[0].link[7] ^= 1;
  EXPECT_THAT(problems_in(auditor.verify(heads)), ElementsAre(StartsWith("rewritten 0-")));
  heads[0].number = 1'000'000;
  EXPECT_THAT(problems_in(auditor.verify(heads)), ElementsAre("rewritten 0-1000000"));
}

TEST_P(Audits, AdjacentPeriodsAddUp) {
  plan = random_plan(world.random);
  plan.expire = kSecond;
  cluster.settings.snapshot_interval = kSecond;
  start(2);
  const Nanos begin = world.now();
  producers.plan_random(12 * kSecond);
  world.run_for(12 * kSecond);
  drain();
  const PeriodReport whole = auditor.report();
  ASSERT_GT(whole.keys.matched, 0U);

  PeriodReport::Records records;
  PeriodReport::Keys keys;
  std::optional<Nanos> from;
  for (Nanos to = begin + kSecond; from != whole.to; to += 2345 * kMillisecond) {
    const PeriodReport part = auditor.report(from, std::min(to, whole.to));
    EXPECT_TRUE(part.adds_up());
    EXPECT_EQ(part.keys.open_at_start, keys.open_at_end());
    records += part.all_records();
    keys = {0,
            keys.opened + part.keys.opened,
            keys.reopened + part.keys.reopened,
            keys.matched + part.keys.matched,
            keys.resolved + part.keys.resolved,
            0,
            part.keys.waiting_at_end,
            part.keys.breaks_at_end};
    from = part.to;
    if (from == whole.to) {
      EXPECT_EQ(part.heads, whole.heads);
    }
  }
  EXPECT_EQ(records.results, whole.all_records().results);
  EXPECT_EQ(
      std::tie(keys.opened, keys.reopened, keys.matched, keys.resolved),
      std::tie(whole.keys.opened, whole.keys.reopened, whole.keys.matched, whole.keys.resolved));
}

TEST_P(Audits, AReplayOfTheRunningRuleGivesTheClustersTotals) {
  plan = random_plan(world.random);
  start(2);
  producers.plan_random(8 * kSecond);
  world.run_for(8 * kSecond);
  const Totals expected = finish(World::kStart).totals;
  const Replay replay = auditor.replay(plan.compile());
  EXPECT_EQ(replay.changed, 0U);
  EXPECT_GT(replay.keys, 0U);
  EXPECT_EQ(replay.would_be.keys, expected.keys);
  EXPECT_EQ(replay.would_be.outcomes, expected.outcomes);
  EXPECT_EQ(replay.would_be.all_events(), expected.all_events());
}

}  // namespace
}  // namespace recon::sim
