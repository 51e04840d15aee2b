// What the model cannot judge: stored formats, memory and the ends of time.
#include "engine/engine.h"

#include <gtest/gtest.h>

#include "tests/engine/engine_fixture.h"

namespace recon {
namespace {

TEST(ShardOfKey, NeverChanges) {
  struct Pinned {
    std::string key;
    std::uint32_t of_7, of_32, of_1024;
  };
  const std::vector<Pinned> all = {
      {"", 1, 5, 180},
      {"42", 0, 2, 72},
      {"042", 3, 14, 471},
      {"A-1001", 0, 0, 1},
      {R"(["a","bc"])", 2, 13, 422},
      {"e481f51cbdc54678b7cc49136f2d6af7", 4, 18, 604},
      {"été", 1, 8, 276},
      {std::string(300, 'k'), 1, 7, 250},
  };
  for (const Pinned& pinned : all) {
    EXPECT_EQ(shard_of_key(pinned.key, 1), 0U) << pinned.key;
    EXPECT_EQ(shard_of_key(pinned.key, 7), pinned.of_7) << pinned.key;
    EXPECT_EQ(shard_of_key(pinned.key, 32), pinned.of_32) << pinned.key;
    EXPECT_EQ(shard_of_key(pinned.key, 1024), pinned.of_1024) << pinned.key;
  }
}

TEST_F(EngineTest, ABusyBreakIsPublishedSeldomButAlwaysWithItsLastTotal) {
  send(0, kOrders, "busy", "5000");
  for (int i = 0; i < 2000; ++i)
    send(kMinute + i * 10 * kMillisecond, kPayments, "busy", "1", std::to_string(i));
  Engine engine(options_, applied().snapshot());
  const Break seen = engine.appraise("busy").value();
  send(kMinute + 20 * kSecond, kPayments, "busy", "0.5", "last");
  apply_to(engine);
  EXPECT_EQ(engine.appraise("busy")->revision, seen.revision);
  write_resolve(records_, kMinute + 20 * kSecond,
                {"busy", 0, seen.revision, "ada", "as seen", 0, seen.held_digest});
  apply_to(engine);
  EXPECT_LT(engine.next_outcome(), kMinute + 23 * kSecond);
  engine.advance(kHour, heard_);

  const Outcome& last = heard_.messages.back().outcome;
  EXPECT_EQ(last.heading.status, Status::kMismatched);
  EXPECT_EQ(last.heading.revision, heard_.messages.size());
  EXPECT_LT(heard_.messages.size(), 25);
  EXPECT_EQ(last.differences.at(0).by_source.at(1).values.at(0), "2000.5");
}

TEST_F(EngineTest, EventsCenturiesApartCountAsSlow) {
  send(-60'000 * kDay, kOrders, "old", "10");
  send(60'000 * kDay, kPayments, "old", "10", "p1");
  const Totals totals = applied().totals();
  EXPECT_EQ(totals.time_to_match.counts.back(), 1U);
  EXPECT_EQ(totals.punctuality.at("payments").delay.counts.back(), 1U);
}

TEST_F(EngineTest, AfterRememberNoKeyIsLeft) {
  rule_->expire = kMinute;
  for (int i = 0; i < 3000; ++i) {
    const std::string key = "order-" + std::to_string(i);
    send(i, kOrders, key, "10");
    if (i % 3 != 0) send(i, kPayments, key, "10", "p");
  }
  for (int i = 0; i < 500; ++i) send(3000, kPayments, "order-0", "1", std::to_string(i));
  Engine engine = applied();
  ASSERT_TRUE(engine.advance(kHour, heard_));
  EXPECT_NE(engine.snapshot().find("order-2999"), std::string::npos);
  EXPECT_GT(engine.held_bytes(), engine.snapshot().size() / 4);

  ASSERT_TRUE(engine.advance(2 * kHour, heard_));
  EXPECT_EQ(engine.held_keys(), StatusCounts());
  EXPECT_EQ(engine.snapshot().find("order-"), std::string::npos);
  EXPECT_LT(engine.snapshot().size(), 200U);
  EXPECT_LT(engine.held_bytes(), 200U);
  EXPECT_EQ(engine.next_timer(), kNever);
  const Totals totals = Engine(options_, engine.snapshot()).totals();
  EXPECT_EQ(totals.keys.of(Status::kMatched), 2000U);
  EXPECT_EQ(totals.keys.of(Status::kResolved), 1000U);
}

TEST_F(EngineTest, HeldBytesFollowAKeyWithVeryManyEvents) {
  for (int i = 0; i < 20'000; ++i) send(0, kPayments, "A", "1", std::to_string(i));
  Engine engine = applied();
  const std::string snapshot = engine.snapshot();
  EXPECT_GT(engine.held_bytes(), snapshot.size() / 2);
  EXPECT_LT(engine.held_bytes(), snapshot.size() * 2);

  // Unpacking the restored key for each of these would take minutes.
  engine = Engine(options_, snapshot);
  for (int i = 0; i < 20'000; ++i) send(0, kPayments, "A", "1", std::to_string(i));
  send(0, kOrders, "A", "20000");
  apply_to(engine);
  EXPECT_EQ(engine.totals().all_events().of(EventResult::kDuplicate), 20'000U);
  EXPECT_EQ(engine.held_keys().of(Status::kMatched), 1U);
}

TEST_F(EngineTest, AKeyRemembersOnlySoManyBytesWhateverItsRuleAllows) {
  const std::string text(kMaxValueBytes, 'x');
  const std::vector<std::optional<std::string_view>> values(kMaxFields, text);
  for (std::size_t field = 2; field < kMaxFields; ++field) {
    rule_->sources[kPayments].fields.push_back({"carried" + std::to_string(field), {}});
  }
  Engine engine = applied();
  constexpr std::size_t kLimit = std::size_t{256} << 20;
  for (std::size_t i = 0; i < kLimit / (kMaxFields * kMaxValueBytes) + 10; ++i) {
    const std::string item = std::to_string(i);
    write_event(records_, 1, {.source = kPayments, .key = "k", .item = item, .values = values});
    apply_to(engine);
  }
  ASSERT_FALSE(heard_.messages.empty());
  EXPECT_NE(
      heard_.messages[0].other.find("key 'k' already remembers 256 MiB of events of payments"),
      std::string::npos);
  EXPECT_EQ(engine.totals().all_events().of(EventResult::kRejected), heard_.messages.size());
  EXPECT_EQ(engine.held_bytes() >> 20, kLimit >> 20);
}

TEST_F(EngineTest, ALargeAnswerIsReplacedEventByEvent) {
  send(0, kOrders, "A", "2000");
  answer(1, 0, "A", "1", 2000);
  for (int i = 0; i < 1999; ++i) send(2, kPayments, "A", "1.0", std::to_string(i));
  Engine engine(options_, applied().snapshot());
  EXPECT_TRUE(engine.inspect("A").value_or(KeyReport()).present.sources.at(kPayments).repaired);
  send(3, kPayments, "A", "1.0", "1999");
  apply_to(engine);

  const SourceReport payments =
      engine.inspect("A").value_or(KeyReport()).present.sources.at(kPayments);
  EXPECT_FALSE(payments.repaired);
  EXPECT_EQ(payments.count, 2000U);
  EXPECT_EQ(payments.fields.at(0).values.at(0), "2000.0");
  EXPECT_EQ(heard_.messages.size(), 1U);
  EXPECT_EQ(engine.totals().all_events().of(EventResult::kAccepted), 2001U);
}

TEST_F(EngineTest, AResolvedKeyKeepsWhoAndWhyWithinTheirLimits) {
  const std::string by(kMaxResolverBytes - 1, 'b');
  const std::string reason(kMaxResolutionReasonBytes, 'r');
  for (const std::string key : {"<script>", "a.b *>", "one\ntwo", "订单", R"(["a","b"])"}) {
    send(5, kOrders, key, "10");
    write_resolve(records_, 6, {key, 5, 0, by + "é", reason + "r"});
    Engine engine(options_, applied().snapshot());
    const Outcome present = engine.inspect(key).value_or(KeyReport()).present;
    EXPECT_EQ(present.heading.status, Status::kResolved) << key;
    EXPECT_EQ(present.by, by);
    EXPECT_EQ(present.reason, reason);
    EXPECT_EQ(present.decided, 6);
    write_rule(records_, kDawn, rule_->definition);
  }
}

TEST_F(EngineTest, TheLongestSeriesOfActionsAddsTwoBytesToAKey) {
  rule_->within = kDay;
  while (rule_->actions.size() < kMaxActions) {
    rule_->actions.push_back({.name = "a" + std::to_string(rule_->actions.size()),
                              .every = kSecond,
                              .times = kMaxActionTimes});
  }
  heard_.wants_details = [] { return false; };
  send(0, kOrders, "A", "10");
  Engine engine = applied();
  const std::size_t bytes = engine.held_bytes();
  ASSERT_TRUE(engine.advance(500 * kSecond, heard_));
  engine = Engine(options_, engine.snapshot());
  ASSERT_TRUE(engine.advance(kHour, heard_));
  EXPECT_EQ(heard_.messages.size(), kMaxActions * kMaxActionTimes);
  EXPECT_EQ(engine.held_bytes(), bytes + 2);
}

TEST_F(EngineTest, APlaceHasANameOnlyOnceItWasGivenOne) {
  const Engine engine = applied();
  EXPECT_EQ(engine.place_name(0), "INPUT");
  EXPECT_EQ(engine.place_name(1), "");
}

TEST_F(EngineTest, ASettledKeyNeedsNoFrequentTicks) {
  send(0, kOrders, "A", "10");
  send(1, kPayments, "A", "10");
  Engine engine = applied();
  ASSERT_TRUE(engine.advance(kMinute, heard_));
  EXPECT_EQ(engine.next_outcome(), kNever);
  EXPECT_LE(engine.next_timer(), kHour + 30 * kSecond);
}

TEST_F(EngineTest, ARejectedPayloadIsCutAtItsLimit) {
  const std::string most(kMaxShownPayloadBytes, 'x');
  write_rejected(records_, 1, "orders", {0, 5}, "no key", most);
  write_rejected(records_, 2, "orders", {0, 6}, "no key", most + "y");
  applied();
  const std::vector<Message> expected = {
      rejected_message(1, 1, {"orders", {0, 5}, "no key", most, false}, "INPUT"),
      rejected_message(2, 2, {"orders", {0, 6}, "no key", most, true}, "INPUT")};
  EXPECT_TRUE(heard_.messages == expected);
}

TEST_F(EngineTest, TheLargestRuleWorks) {
  rule_->sources.clear();
  rule_->comparisons.clear();
  std::vector<Field> fields;
  while (fields.size() < kMaxFields) {
    fields.push_back({"f" + std::to_string(fields.size()), {}});
    rule_->comparisons.push_back({fields.back().name, FieldType::kDecimal});
  }
  while (rule_->actions.size() < kMaxActions) {
    rule_->actions.push_back({"a" + std::to_string(rule_->actions.size()), kSecond});
  }
  std::vector<std::optional<std::string_view>> values(kMaxFields, "1");
  for (std::uint32_t source = 0; source < kMaxSources; ++source) {
    rule_->sources.push_back({.name = "s" + std::to_string(source), .fields = fields});
    const bool is_last = source + 1 == kMaxSources;
    if (is_last) values.back() = "2";
    write_event(records_, is_last ? kMinute : 0, {.source = source, .key = "A", .values = values});
  }
  heard_.wants_details = [this] { return heard_.messages.size() >= kMaxActions; };
  applied();
  ASSERT_EQ(heard_.messages.size(), kMaxActions + 2);
  EXPECT_EQ(heard_.messages[kMaxActions].outcome.missing, std::vector<std::string>{"s31"});
  const Outcome& last = heard_.messages.back().outcome;
  EXPECT_EQ(last.heading.status, Status::kMismatched);
  ASSERT_EQ(last.differences.size(), 1U);
  EXPECT_EQ(last.differences[0].field, "f255");
}

TEST_F(EngineTest, TimersPastTheEndOfTimeNeverFire) {
  rule_->remember = 36'500 * kDay;
  rule_->expire = 36'500 * kDay;
  rule_->actions = {{"page", 36'500 * kDay}};
  send(kNever - kMinute, kOrders, "missing", "10");
  send(kNever - kMinute, kOrders, "matched", "10");
  send(kNever - kMinute, kPayments, "matched", "10");
  send(kNever - kSecond, kOrders, "waiting", "10");
  Engine engine(options_, applied().snapshot());
  ASSERT_TRUE(engine.advance(kNever, heard_));
  EXPECT_EQ(heard_.messages.size(), 2U);
  for (const Status status : {Status::kMissing, Status::kMatched, Status::kWaiting}) {
    EXPECT_EQ(engine.held_keys().of(status), 1U) << name_of(status);
  }
}

TEST_F(EngineTest, AGapAtTheDawnOfTimeStillCounts) {
  write_gap(records_, kDawn, {"PAY", {"payments"}, "purged", 0, 0, kDawn, kDawn});
  send(kDawn + 1, kOrders, "A", "10");
  ASSERT_TRUE(applied().advance(kNever, heard_));
  ASSERT_EQ(heard_.messages.size(), 2U);
  EXPECT_TRUE(heard_.messages[1].outcome.uncertain);
}

TEST_F(EngineTest, TheEndOfInputPassesEvenADeadlineAtTheEndOfTime) {
  rule_->within = 36'500 * kDay;
  rule_->actions = {{"page", 36'500 * kDay}};
  options_.for_files = true;
  options_.end_of_input = parse_time("2199-01-01").value();
  send(options_.end_of_input, kOrders, "A", "10");
  Engine engine = applied();
  engine.finish(heard_);
  EXPECT_EQ(heard_.messages.size(), 2U);
  EXPECT_EQ(engine.totals().keys.of(Status::kMissing), 1U);
}

TEST_F(EngineTest, AnEmptyEngineSurvivesASnapshot) {
  Engine engine(options_, Engine(options_).snapshot());
  EXPECT_EQ(engine.rule(), nullptr);
  send(0, kOrders, "A", "10");
  apply_to(engine);
  EXPECT_EQ(engine.held_keys().of(Status::kWaiting), 1U);
}

}  // namespace
}  // namespace recon
