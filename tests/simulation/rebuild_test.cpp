// A rebuild under faults must end where a cluster would be that had the new rule from the start.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "cluster/streams/chain.h"
#include "formats/output/published.h"
#include "tests/simulation/auditor.h"
#include "tests/simulation/directed.h"
#include "tests/simulation/fault_schedule.h"

namespace recon::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using ByKey = std::map<std::string, std::vector<Outcome>>;

std::string verdict_of(const Outcome& outcome) {
  if (outcome.heading.status == Status::kResolved) return "resolved";
  std::vector<std::string> names = outcome.missing;
  for (const Difference& each : outcome.differences) names.push_back(each.field);
  names.insert(names.end(), outcome.link.keys.begin(), outcome.link.keys.end());
  return fmt::format("{} {}", name_of(outcome.heading.status), fmt::join(names, ","));
}

std::vector<std::string> story_of(const std::vector<Outcome>& outcomes) {
  std::vector<std::string> lines;
  lines.reserve(outcomes.size());
  for (const Outcome& each : outcomes) {
    lines.push_back(fmt::format("{} {} {} at {}", each.action, verdict_of(each),
                                each.heading.revision, format_time(each.decided)));
  }
  return lines;
}

std::vector<Status> statuses_in(const std::vector<Outcome>& outcomes) {
  std::vector<Status> statuses;
  for (const Outcome& each : outcomes) {
    const Status status = each.heading.status;
    const bool is_new_partner =
        status == Status::kMatched && !statuses.empty() && statuses.back() == status;
    if (!is_new_partner) statuses.push_back(status);
  }
  return statuses;
}

// All that was ever stored, after checking that each shard's numbers have no gap and no repeat.
ByKey heard_in(Cluster& cluster) {
  ByKey heard;
  std::map<std::string, std::uint64_t> numbers;
  for (const auto& one : cluster.jetstream.accepted(cluster.names().outcome_stream())) {
    const StoredMessage& message = *one.message;
    std::vector<std::string_view> bodies;
    split_bodies(message.body, bodies);
    std::uint64_t& number = numbers[message.subject.substr(message.subject.rfind('.'))];
    if ((number += bodies.size()) != head_in_headers(message.headers).value_or(ChainHead()).number)
      cluster.violations.push_back("out of its shard's order: " + message.body);
    for (const std::string_view body : bodies) {
      if (const auto outcome = read_published_as<PublishedOutcome>(body))
        heard[outcome->key].push_back(*outcome);
    }
  }
  return heard;
}

std::optional<RuleVersion> begun(const RuleVersion& latest, const Rebuild& rebuild,
                                 std::uint32_t generation = 2) {
  if (latest.generations >= generation) return std::nullopt;
  return latest.with_rebuild_begun(rebuild);
}

std::optional<RuleVersion> cancelled(const RuleVersion& latest) {
  if (!latest.rebuild || latest.rebuild->is_sealing) return std::nullopt;
  return latest.with_rebuild(std::nullopt);
}

class RebuildStory {
 public:
  explicit RebuildStory(std::uint64_t seed)
      : cluster(seed),
        plan_(seed % 5 == 0 ? random_plan_with_passes(random_) : random_plan(random_)) {
    try {
      set_the_scene();
      run_storm();
      if (await_hand_over()) judge();
    } catch (const std::exception& error) {
      cluster.violations.emplace_back(error.what());
    }
  }

  Cluster cluster;
  std::map<std::string, std::uint64_t> seen;

 private:
  void set_the_scene() {
    plan_.remember = kHour;
    plan_.is_rebuilt = true;
    before_ = plan_;
    plan_.version = 2;
    before_.reads_as_one = random_.percent(60);
    before_.shards = (before_.reads_as_one ? 1 : plan_.partitions) * random_.one_of({1U, 2U, 5U});
    if (changes_verdicts_) draw_mistake();
    is_partial_ = !changes_verdicts_ && is_exact() && random_.percent(60);
    cluster.settings.rules = {before_.compile()};
    cluster.settings.snapshot_interval = random_.one_of({1, 3, 30}) * kSecond;
    cluster.settings.memory_bytes = random_.one_of<std::size_t>({1, 5000, 1 << 30});
    cluster.settings.cooling = {.segment_bytes = random_.one_of<std::size_t>({256, 1024}),
                                .waiting_age = random_.between(0, 500) * kMillisecond,
                                .decided_age = random_.between(0, 200) * kMillisecond};
    cluster.jetstream.clustered = random_.percent(60);
    cluster.jetstream.max_payload = random_.one_of<std::size_t>({8192, 1 << 20});
    world_.note("world", cluster.rule().definition + plan_.compile()->definition);
    producers_.create_streams(random_.percent(70) ? 0 : 1);
    for (auto count = random_.between(1, 3); count > 0; --count) cluster.add_node();
    cluster.settle();
  }

  void draw_mistake() {
    RulePlan::Input& last = before_.inputs.back();
    if (plan_.receivables) {
      before_.within /= 4;
    } else if (random_.percent(60) && (before_.reads_as_one || plan_.partitions == 1)) {
      last.key = "id";
    } else if (random_.percent(50)) {
      before_.inputs.push_back(
          {"refunds", last.stream, last.subject, ", where: {type: refunds}", last.csv});
      if (last.csv) before_.inputs.back().settings = ", where: {amount: 9}";
    } else {
      last.settings = last.settings.substr(0, last.settings.find(", expect")) + ", expect: many";
    }
  }

  // Several partitions stop at several times, and what happened between is told at the last.
  [[nodiscard]] bool is_exact() const { return !changes_verdicts_ && plan_.partitions == 1; }

  void run_storm() {
    constexpr Nanos kSpan = 20 * kSecond;
    const Nanos start = world_.now();
    producers_.plan_random(kSpan);
    if (random_.percent(30)) auditor_.keep_watch();
    if (random_.percent(85)) faults_.plan_storm(kSpan);
    world_.run_for(random_.between(2 * kSecond, 14 * kSecond));
    const Rebuild rebuild{plan_.compile(),
                          is_partial_ ? random_.between(start, world_.now()) : kDawn};
    administrator_.change_rule([&](const RuleVersion& latest) { return begun(latest, rebuild); });
    if (random_.percent(25)) {
      world_.run_for(random_.between(0, 3 * kSecond));
      administrator_.change_rule(cancelled);
      administrator_.change_rule([&](const RuleVersion& latest) {
        const bool is_cancelled = latest.rule->generation == 1 && !latest.rebuild;
        if (latest.generations < 2) return std::optional(latest);  // from a deposed leader
        return is_cancelled ? begun(latest, rebuild, 3) : std::nullopt;
      });
    }
    world_.run_for(std::max<Nanos>(start + kSpan - world_.now(), 0));
    faults_.heal();
    world_.run_for(15 * kSecond);
  }

  bool await_hand_over() {
    for (const Nanos end = world_.now() + 30 * kSecond; world_.now() < end;
         world_.run_for(kSecond)) {
      latest_ = administrator_.change_rule([](const RuleVersion&) { return std::nullopt; });
      if (latest_.rule->generation == 1) continue;
      ++seen[latest_.generations > 2 ? "after a cancelled one" : "at the first try"];
      cluster.settings.rules = {plan_.compile()};
      producers_.plan_steady(kSecond, 250 * kMillisecond);
      world_.run_for(10 * kSecond);
      return cluster.settle();
    }
    cluster.violations.emplace_back("the rebuild has not taken over");
    return false;
  }

  void judge() {
    const Expectation expected = consult_oracle_from_the_start(cluster, plan_);
    const Totals totals = cluster.census().totals;
    if (totals.keys != expected.totals.keys || totals.links != expected.totals.links ||
        (!is_partial_ && totals != expected.totals)) {
      fail(fmt::format("the keys are {}, not {}; or other totals differ",
                       fmt::join(totals.keys, " "), fmt::join(expected.totals.keys, " ")));
    }
    ByKey wanted;
    for (const auto& shard : expected.shards) {
      for (const ExpectedMessage& message : shard) {
        if (message.outcome) wanted[message.outcome->key].push_back(*message.outcome);
      }
    }
    ByKey heard = heard_in(cluster);
    for (const auto& [key, outcomes] : wanted) heard[key];
    for (const auto& [key, outcomes] : heard) judge_key(key, outcomes, wanted[key]);
    ++seen[is_partial_ ? "with carried keys"
                       : (is_exact() ? "with the same verdicts" : "with others")];

    auditor_.stop_watching();
    for (const std::string& problem : problems_in(auditor_.verify())) fail("verify: " + problem);
    const PeriodReport report = auditor_.report();
    if (!report.adds_up() || !report.rebuilds.contains(2)) fail("the report does not add up");
  }

  void judge_key(const std::string& key, std::vector<Outcome> heard, std::vector<Outcome> wanted) {
    const std::string both =
        fmt::format("{}: heard [{}], wanted [{}]", key, fmt::join(story_of(heard), "; "),
                    fmt::join(story_of(wanted), "; "));
    // After a late start the passes run at other moments, and may choose among equal partners anew.
    if (is_partial_ && plan_.receivables) {
      if (statuses_in(heard) != statuses_in(wanted)) fail(both);
      return;
    }
    if (is_exact() && story_of(heard) != story_of(wanted)) fail(both);
    const auto is_action = [](const Outcome& each) { return each.heading.is_action; };
    std::erase_if(heard, is_action);
    std::erase_if(wanted, is_action);
    for (std::size_t index = 1; index < heard.size() && plan_.matched != "count"; ++index) {
      const Outcome& before = heard[index - 1];
      const bool is_of_rebuild =
          format_time(heard[index].decided) == format_time(latest_.handed_over);
      if (before.heading.status == Status::kWithdrawn) continue;
      if (heard[index].heading.revision != before.heading.revision + 1)
        fail("revisions of " + both);
      if (is_of_rebuild && verdict_of(before) == verdict_of(heard[index]) &&
          before.decided < heard[index].decided && is_break(before.heading.status) &&
          before.differences == heard[index].differences)
        fail("repeated: " + both);
    }
    const std::string last = heard.empty() ? "" : verdict_of(heard.back());
    if (last == "withdrawn ") ++seen["withdrawn"];
    // A match that follows no alarm may be only counted, and a settled key needs no withdrawal.
    const bool is_calm = heard.empty() || is_settled(heard.back().heading.status);
    const bool may_be_calm =
        wanted.empty() || (plan_.matched == "count" && is_settled(wanted.back().heading.status));
    if (may_be_calm ? !is_calm : last != verdict_of(wanted.back())) fail("last of " + both);
  }

  void fail(const std::string& what) { cluster.violations.push_back(what); }

  World& world_ = cluster.world;
  Random& random_ = world_.random;
  RulePlan plan_;
  RulePlan before_;
  bool changes_verdicts_ = random_.percent(55);
  bool is_partial_ = false;
  RuleVersion latest_;
  Producers producers_{cluster, plan_};
  FaultSchedule faults_{cluster, plan_};
  Auditor auditor_{cluster};
  Auditor administrator_{cluster};
};

std::uint64_t setting_or(const char* name, std::uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

TEST(Rebuilds, EndAsIfTheNewRuleHadRunFromTheStart) {
  constexpr std::uint64_t kUsualSeeds = 60;
  const std::uint64_t first = setting_or("RECON_SEED", setting_or("RECON_FIRST_SEED", 1));
  const std::uint64_t seeds =
      setting_or("RECON_SEED", 0) > 0 ? 1 : setting_or("RECON_SEEDS", kUsualSeeds);
  std::map<std::string, std::uint64_t> seen;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    RebuildStory story(seed);
    for (const auto& [what, count] : story.seen) seen[what] += count;
    Violations& found = story.cluster.violations;
    found.resize(std::min<std::size_t>(found.size(), 4));
    EXPECT_TRUE(found.empty()) << fmt::format("replay with RECON_SEED={}\n{}", seed,
                                              fmt::join(found, "\n"));
  }
  if (seeds < kUsualSeeds) return;
  fmt::print("{}\n", seen);
  EXPECT_EQ(seen.size(), 6) << "some kind of rebuild never happened";
}

class RebuildOnce : public Directed {
 protected:
  RebuildOnce() { plan.remember = kHour; }

  void rebuild(const Reach& reach = {}) {
    ++plan.version;
    const std::uint32_t generation = latest().generations + 1;
    auditor.change_rule([&](const RuleVersion& version) {
      return begun(version, {plan.compile(), reach.from, reach.carries_all}, generation);
    });
    for (int second = 0; latest().rule->generation < generation; ++second) {
      ASSERT_LT(second, 20);
      world.run_for(kSecond);
    }
    cluster.settings.rules = {plan.compile()};
    cluster.settle();
  }

  RuleVersion latest() {
    return auditor.change_rule([](const RuleVersion&) { return std::nullopt; });
  }

  std::vector<std::string> verdicts_of(const std::string& key) {
    std::vector<std::string> verdicts;
    ByKey heard = heard_in(cluster);
    for (const Outcome& each : heard[key]) verdicts.push_back(verdict_of(each));
    return verdicts;
  }

  Auditor auditor{cluster};
};

INSTANTIATE_TEST_SUITE_P(Seeds, RebuildOnce, ::testing::Values(1, 2));

TEST_P(RebuildOnce, WithdrawsNoBreakForWantOfInput) {
  plan.inputs[1].key = "id";
  plan.input_age = 20 * kSecond;
  start(2);
  producers.send(0, {"gone", "straddles"});
  producers.send(1, {"gone"});
  world.run_for(15 * kSecond);
  producers.send(0, {"kept"});
  producers.send(1, {"kept", "straddles"});
  world.run_for(7 * kSecond);

  plan.inputs[1].key = "key";
  const Reach reach = auditor.reach(plan.compile());
  EXPECT_THAT(reach.reasons, ElementsAre(HasSubstr("stream A"), HasSubstr("stream B")));
  rebuild(reach);
  EXPECT_THAT(verdicts_of("gone"), ElementsAre("missing payments"));
  EXPECT_THAT(verdicts_of("gone-10"), ElementsAre("missing orders"));
  EXPECT_THAT(verdicts_of("straddles"), ElementsAre("missing payments", "matched "));
  EXPECT_THAT(verdicts_of("straddles-10"), ElementsAre("missing orders", "withdrawn "));

  producers.send(1, {"gone"});
  drain();
  EXPECT_THAT(verdicts_of("gone"), ElementsAre("missing payments", "matched "));
  EXPECT_EQ(cluster.census().totals.keys.of(Status::kMissing), 1);
}

TEST_P(RebuildOnce, NoticesInputThatAgesOutAfterItsPlan) {
  plan.inputs[1].key = "id";
  plan.input_age = 5 * kSecond;
  start(1);
  producers.send(1, {"gone"});
  world.run_for(8 * kSecond);
  plan.inputs[1].key = "key";
  rebuild();
  EXPECT_THAT(verdicts_of("gone-10"), ElementsAre("missing orders"));
  EXPECT_EQ(cluster.census().totals.keys.of(Status::kMissing), 1);
}

TEST_P(RebuildOnce, ASecondOneCarriesWhatTheFirstCouldNotRead) {
  start(1);
  producers.send(0, {"moved"});
  world.run_for(5 * kSecond);
  plan.inputs[0].subject = "A.sales";
  for (const std::uint32_t shards : {2U, 3U}) {
    plan.shards = shards;
    rebuild(auditor.reach(plan.compile()));
    EXPECT_THAT(verdicts_of("moved"), ElementsAre("missing payments")) << shards;
    EXPECT_EQ(cluster.census().totals.keys.of(Status::kMissing), 1) << shards;
  }
}

TEST_P(RebuildOnce, CarriesWhatCameOnASubjectThatAVersionHasLeft) {
  start(1);
  producers.send(0, {"moved"});
  world.run_for(5 * kSecond);
  plan.inputs[0].subject = "A.sales";
  ++plan.version;
  cluster.settings.rules = {plan.compile()};
  cluster.add_node();
  cluster.settle();
  plan.shards = 2;
  if (GetParam() == 2) plan.inputs[0].source = "sales";
  rebuild(auditor.reach(plan.compile()));
  EXPECT_THAT(verdicts_of("moved"), ElementsAre("missing payments"));
}

TEST_P(RebuildOnce, CarriesWhatCameFromAStreamThatWasMadeAnew) {
  start(1);
  producers.send(1, {"gone"});
  world.run_for(5 * kSecond);
  jetstream.remove("B");
  producers.create_streams();
  run_traffic(10 * kSecond);
  plan.shards = 2;
  rebuild(auditor.reach(plan.compile()));
  EXPECT_THAT(verdicts_of("gone"), ElementsAre("missing orders"));
}

TEST_P(RebuildOnce, AKeyThatBeganBeforeItsStartKeepsItsDeadline) {
  plan.within = 30 * kSecond;
  start(1);
  const Nanos sent = world.now();
  producers.send(0, {"early"});
  world.run_for(10 * kSecond);
  plan.shards = 2;
  rebuild(auditor.reach(plan.compile(), sent + 5 * kSecond));
  drain();
  ByKey heard = heard_in(cluster);
  ASSERT_THAT(verdicts_of("early"), ElementsAre("missing payments"));
  EXPECT_LT(heard["early"][0].decided, sent + plan.within + kSecond);
}

TEST_P(RebuildOnce, ChainsOutlastShardsThatGoAndComeAndTheLogsOfOldGenerations) {
  plan.history = 30 * kSecond;
  cluster.settings.snapshot_interval = kSecond;
  start(2);
  for (const std::uint32_t shards : {2U, 6U}) {
    run_traffic(3 * kSecond);
    const HeadsByShard heads = auditor.report().heads;
    plan.shards = shards;
    rebuild();
    run_traffic(3 * kSecond);
    EXPECT_THAT(problems_in(auditor.verify(heads)), IsEmpty());
    for (int round = 0; round < 8; ++round) {
      run_traffic(6 * kSecond);
      EXPECT_THAT(problems_in(auditor.verify()), IsEmpty()) << round;
      EXPECT_TRUE(auditor.report().adds_up()) << round;
    }
  }
  heard_in(cluster);
  EXPECT_THAT(jetstream.find("_recon.sim.log.>"),
              ElementsAre(names_of(*latest().rule).log_stream()));
}

TEST_P(RebuildOnce, KeepsTheEventsOfAnInterestStreamAndLetsGoOfItsOldHolds) {
  producers.create_streams(0, Retention::kInterest);
  start(2);
  producers.plan_steady(20 * kSecond, 100 * kMillisecond);
  world.run_for(6 * kSecond);
  plan.shards = 3;
  rebuild(auditor.reach(plan.compile()));
  world.run_for(30 * kSecond);
  EXPECT_EQ(cluster.census().totals.keys, consult_oracle_from_the_start(cluster, plan).totals.keys);
  EXPECT_THAT(published("notice.gap"), IsEmpty());
  EXPECT_EQ(FakeJetStream::read_state(*jetstream.stream("A"), false).messages, 0);
}

}  // namespace
}  // namespace recon::sim
