#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/simulation/auditor.h"
#include "tests/simulation/checks.h"
#include "tests/simulation/fault_schedule.h"
#include "tests/simulation/operators.h"

namespace recon::sim {
namespace {

constexpr Nanos kStormSpan = 20 * kSecond;
// A pause or a stalled reader can outlast the storm by 10 s, and a late request by 15 s.
constexpr Nanos kRecoveryLimit = 25 * kSecond;
constexpr Nanos kLongestKeyLife = 5 * kSecond;
constexpr std::uint64_t kDefaultSeeds = 300;
constexpr std::uint64_t kSeedsOfOneWithPasses = 5;
constexpr const char* kReplays = "replays";
constexpr int kMostFailuresShown = 10;

std::optional<std::uint64_t> number_from_environment(const char* name) {
  const char* const text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  return std::stoull(text);
}

// One seed: a rule, traffic and faults, then healing, more traffic, silence and the verdict.
class Story {
 public:
  explicit Story(std::uint64_t seed)
      : cluster(seed),
        plan_(seed % kSeedsOfOneWithPasses == 0 ? random_plan_with_passes(random_)
                                                : random_plan(random_)) {
    try {
      set_the_scene();
      run_storm();
      if (cluster.settle(kRecoveryLimit)) run_calm();
    } catch (const std::exception& error) {
      cluster.violations.emplace_back(error.what());
    }
  }

  Cluster cluster;
  test::LinkCheck::Tally judged;  // under passes: affairs by kind, and replays

 private:
  void set_the_scene() {
    if (short_history_) plan_.history = 8 * kSecond;
    if (short_history_ && !is_held_up_) plan_.input_age = plan_.history;
    cluster.settings.rules = {plan_.compile()};
    cluster.settings.snapshot_interval =
        short_history_ ? kSecond : random_.one_of({1, 3, 30}) * kSecond;
    if (random_.percent(80)) make_keys_go_cold();
    cluster.wrong_clocks = random_.percent(40);
    cluster.jetstream.clustered = random_.percent(60);
    cluster.jetstream.max_payload = random_.one_of<std::size_t>({4096, 8192, 1 << 20});
    cluster.network.read_ahead = random_.one_of<std::size_t>({1, 4, 64});
    world_.note("world", cluster.rule().definition);

    const bool interest = random_.percent(15);
    producers_.create_streams(random_.percent(70) ? 0 : 1,
                              interest ? Retention::kInterest : Retention::kLimits);
    // An interest stream keeps nothing until the cluster has asked it to.
    const bool warm = interest || short_history_ || random_.percent(50);
    if (!warm) {
      producers_.plan_random(2 * kSecond);
      world_.run_for(2 * kSecond);
    }
    for (auto count = random_.between(short_history_ ? 2 : 1, 3); count > 0; --count) {
      cluster.add_node();
    }
    if (warm) cluster.settle();
  }

  void make_keys_go_cold() {
    cluster.settings.memory_bytes = random_.one_of<std::size_t>({1, 5000, 50'000, 1 << 30});
    cluster.settings.cooling = {.segment_bytes = random_.one_of<std::size_t>({128, 256, 1024}),
                                .waiting_age = random_.between(0, 500) * kMillisecond,
                                .decided_age = random_.between(0, 200) * kMillisecond};
  }

  void run_storm() {
    producers_.plan_random(kStormSpan);
    cluster.network.receiver.failure_percent = random_.one_of({0, 10});
    if (is_audited_) auditor_.keep_watch();
    if (is_held_up_) {
      faults_.plan_hold_up();
    } else if (short_history_) {
      faults_.plan_long_absence();
    } else {
      faults_.plan_storm(kStormSpan);
      has_operators_ = random_.percent(40);
      if (has_operators_) operators_.plan_random(kStormSpan);
    }
    for (int i = 0; i < 4; ++i) {
      world_.run_for(kStormSpan / 4);
      check_recoverable(cluster);
    }
    faults_.heal();
    cluster.network.receiver.failure_percent = 0;
    // No bound can hold while a node still stands still or reads nothing.
    world_.run_for(std::max<Nanos>(0, cluster.network.stalled_until() - world_.now()));
    for (Node* node : cluster.running()) {
      const Nanos rest = node->process ? node->process->link().paused_until - world_.now() : 0;
      world_.run_for(std::max<Nanos>(0, rest));
    }
  }

  void run_calm() {
    const Nanos sound_since = world_.now() + kRequestsUnderWay;
    producers_.plan_steady(kSecond, 250 * kMillisecond);
    world_.run_for(kRequestsUnderWay);
    producers_.send_lone_record();
    world_.run_for(kLongestKeyLife + kPromptly);
    cluster.settle();
    const Expectation expected = check_promises(cluster, plan_, producers_, sound_since);
    if (plan_.receivables) {
      judged = check_links(cluster, *plan_.receivables, producers_, expected);
      // The auditor has the rule of the node that started last.
      if (expected.versions == std::vector{cluster.rule().version} && !has_operators_)
        check_replay(expected.totals);
    }
    if (plan_.notifies) check_deliveries(cluster);
    if (is_audited_) auditor_.check_calm(expected.totals);
    if (expected.versions.size() > 1) world_.count(Fault::kRuleRaised);
    if (expected.redriven_events > 0) world_.count(Fault::kRedriven);
    for (const auto& messages : expected.shards) {
      for (const ExpectedMessage& message : messages) {
        if (message.outcome && !message.outcome->by.empty()) world_.count(Fault::kResolved);
      }
    }
  }

  void check_replay(const Totals& expected) {
    const Replay replay = auditor_.replay(cluster.settings.rules.front());
    if (!replay.is_complete()) return;
    ++judged[kReplays];
    if (replay.changed > 0 || replay.was.keys != expected.keys ||
        replay.was.outcomes != expected.outcomes || replay.was.links != expected.links) {
      cluster.violations.push_back(fmt::format(
          "a replay changes {} keys, and ends with {} {} {}, not {} {} {}", replay.changed,
          fmt::join(replay.was.keys, ","), fmt::join(replay.was.outcomes, ","), replay.was.links,
          fmt::join(expected.keys, ","), fmt::join(expected.outcomes, ","), expected.links));
    }
  }

  // A request that the storm swallowed must time out, and be tried again.
  static constexpr Nanos kRequestsUnderWay = 3 * kSecond;

  World& world_ = cluster.world;
  Random& random_ = world_.random;
  bool short_history_ = random_.percent(25);
  bool is_held_up_ = short_history_ && random_.percent(40);
  bool is_audited_ = random_.percent(short_history_ ? 60 : 20);
  bool has_operators_ = false;
  RulePlan plan_;
  Producers producers_{cluster, plan_};
  Operators operators_{cluster, plan_, producers_};
  FaultSchedule faults_{cluster, plan_};
  Auditor auditor_{cluster};
};

TEST(RandomFaults, KeepThePromises) {
  const std::optional<std::uint64_t> replayed = number_from_environment("RECON_SEED");
  const auto first = replayed.value_or(number_from_environment("RECON_FIRST_SEED").value_or(1));
  const auto seeds = replayed ? 1 : number_from_environment("RECON_SEEDS").value_or(kDefaultSeeds);
  FaultCounts faults;
  test::LinkCheck::Tally judged = {{kReplays, 0}};
  for (const std::string_view kind : test::Receivables::kinds()) judged.emplace(kind, 0);
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    const Story story(seed);
    faults += story.cluster.world.faults();
    for (const auto& [what, count] : story.judged) judged[what] += count;
    if (story.cluster.violations.empty()) continue;
    ADD_FAILURE() << fmt::format("replay with RECON_SEED={}\n{}", seed,
                                 fmt::join(story.cluster.violations, "\n"));
    ASSERT_LT(++failures, kMostFailuresShown);
  }
  if (seeds < kDefaultSeeds) return;
  for (std::size_t fault = 0; fault < faults.size(); ++fault) {
    fmt::print("{:>10}  {}\n", faults[fault], kFaultNames[fault]);
    EXPECT_GT(faults[fault], 0U) << "never happened: " << kFaultNames[fault];
  }
  for (const auto& [what, count] : judged) {
    fmt::print("{:>10}  with passes: {}\n", count, what);
    EXPECT_GT(count, 0U) << "never judged: " << what;
  }
}

TEST(RandomFaults, RepeatExactlyWithTheirSeed) {
  std::set<std::uint64_t> traces;
  constexpr std::uint64_t kSeeds = 10;
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const Story once(seed);
    const Story again(seed);
    EXPECT_EQ(once.cluster.world.trace(), again.cluster.world.trace()) << "seed " << seed;
    traces.insert(once.cluster.world.trace());
  }
  EXPECT_EQ(traces.size(), kSeeds);
}

}  // namespace
}  // namespace recon::sim
