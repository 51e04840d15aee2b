// What cold keys cost. That they change no outcome is for the model to judge.
#include <gtest/gtest.h>

#include "engine/engine.h"
#include "tests/engine/memory_segments.h"
#include "tests/engine/recorder.h"
#include "tests/engine/shorthand.h"

namespace recon {
namespace {

constexpr std::uint64_t kKeys = 20'000;
constexpr Nanos kCooled = 2 * kMinute;

// Begins with kKeys waiting keys, all of them cold.
class ColdKeysTest : public testing::Test {
 protected:
  ColdKeysTest() {
    const std::vector<Field> fields = {{"amount", {}}};
    rule_->within = rule_->expire = rule_->remember = kHour;
    rule_->sources = {{.name = "orders", .fields = fields}, {.name = "payments", .fields = fields}};
    rule_->comparisons = {{"amount", FieldType::kDecimal}};
    rule_->definition = "checkout";
    heard_.wants_details = [] { return false; };
    ByteWriter records;
    write_rule(records, kDawn, rule_->definition);
    write_place(records, kDawn, 0, "INPUT");
    engine_.apply(records.view(), heard_);
  }

  void SetUp() override {
    send(0, kOrders, 0, kKeys);
    pass_until(kCooled);
    ASSERT_EQ(engine_.cold_keys(), kKeys);
    store_.reads = store_.writes = 0;
  }

  void send(Nanos time, std::uint32_t source, std::uint64_t first, std::uint64_t end,
            std::uint64_t step = 1) {
    const std::vector<std::optional<std::string_view>> values = {"10.00"};
    ByteWriter records;
    for (std::uint64_t key = first; key < end; key += step) {
      write_event(records, time,
                  {.source = source, .key = "order-" + std::to_string(key), .values = values});
    }
    EXPECT_EQ(engine_.apply(records.view(), heard_), "");
  }

  void pass_until(Nanos clock) {
    EXPECT_TRUE(engine_.advance(clock, heard_));
    engine_.cool(clock);
  }

  [[nodiscard]] std::uint64_t keys(Status status) const { return engine_.totals().keys.of(status); }

  std::shared_ptr<Rule> rule_ = std::make_shared<Rule>();
  MemorySegments store_;
  EngineOptions options_{.compile = [this](std::string_view /*definition*/) { return rule_; },
                         .cooling = {.store = &store_, .segment_bytes = 4096}};
  Engine engine_{options_};
  Recorder heard_;
};

TEST_F(ColdKeysTest, ANewKeyAlmostNeverReadsASegment) {
  send(kCooled, kOrders, kKeys, 2 * kKeys);
  EXPECT_LT(store_.reads, kKeys / 100);
  EXPECT_EQ(engine_.cold_keys(), kKeys);
  EXPECT_EQ(keys(Status::kWaiting), 2 * kKeys);
}

TEST_F(ColdKeysTest, TheyMatchAndExpireAfterARestore) {
  engine_ = Engine(options_, engine_.snapshot());
  EXPECT_EQ(engine_.cold_keys(), kKeys);
  send(kCooled, kPayments, 0, kKeys, 4);
  EXPECT_EQ(keys(Status::kMatched), kKeys / 4);
  pass_until(kHour);
  EXPECT_EQ(keys(Status::kMissing), 0U);
  pass_until(kHour + 1);
  EXPECT_EQ(keys(Status::kMissing), kKeys / 4 * 3);
}

TEST_F(ColdKeysTest, ALostSegmentIsDamage) {
  const std::string snapshot = engine_.snapshot();
  store_.held.clear();
  EXPECT_THROW(Engine(options_, snapshot), Damaged);
  EXPECT_THROW(send(kCooled, kPayments, 0, kKeys), Damaged);
}

TEST_F(ColdKeysTest, AnAlteredSegmentIsDamage) {
  const std::string snapshot = engine_.snapshot();
  store_.held.begin()->second.back() ^= 1;
  EXPECT_THROW(Engine(options_, snapshot), Damaged);
  EXPECT_THROW(engine_.advance(kHour + 1, heard_), Damaged);
}

TEST_F(ColdKeysTest, SegmentsVanishOnceTheirKeysAreForgotten) {
  for (Nanos clock = kHour; clock < 3 * kHour; clock += 30 * kMinute) {
    pass_until(clock + kMinute);
    EXPECT_EQ(engine_.cold_keys(), kKeys) << "waiting, missing or remembered";
  }
  pass_until(4 * kHour);
  EXPECT_EQ(keys(Status::kResolved), kKeys);
  EXPECT_EQ(engine_.cold_keys(), 0U);
  EXPECT_TRUE(engine_.segment_ids().empty());
  EXPECT_LT(engine_.snapshot().size(), 200U);
}

TEST_F(ColdKeysTest, AFewSurvivorsDoNotKeepTheirSegments) {
  const std::vector<std::uint64_t> before = engine_.segment_ids();
  for (std::uint64_t rest = 1; rest < 10; ++rest) send(kCooled, kPayments, rest, kKeys, 10);
  for (std::size_t round = 0; round < before.size() / 8; ++round) pass_until(kCooled + kMinute);
  store_.keep_only(engine_.segment_ids());
  for (const std::uint64_t id : before) EXPECT_FALSE(store_.held.contains(id));
  EXPECT_EQ(keys(Status::kWaiting), kKeys / 10);
}

TEST_F(ColdKeysTest, ASnapshotAfterASmallChangeIsSmall) {
  std::size_t cold_bytes = 0;
  for (const auto& [id, bytes] : store_.held) cold_bytes += bytes.size();
  const std::vector<std::uint64_t> before = engine_.segment_ids();
  send(kCooled, kPayments, 0, kKeys, 1000);
  send(kCooled, kOrders, kKeys, kKeys + 20);
  pass_until(kCooled + kMinute);
  EXPECT_LT(engine_.snapshot().size(), cold_bytes / 50);
  EXPECT_EQ(engine_.segment_ids(), before);
  EXPECT_EQ(store_.writes, 0U);
}

TEST_F(ColdKeysTest, SettledKeysArePackedThoughOthersFallDueAmongThem) {
  const auto stored_bytes = [this] {
    store_.keep_only(engine_.segment_ids());
    std::size_t bytes = 0;
    for (const auto& [id, segment] : store_.held) bytes += segment.size();
    return bytes;
  };
  const std::size_t of_waiting = stored_bytes();
  send(kCooled, kPayments, 0, kKeys);
  send(kCooled, kOrders, kKeys, kKeys + kKeys / 20);
  pass_until(2 * kCooled);
  ASSERT_EQ(engine_.cold_keys(), kKeys + kKeys / 20);
  EXPECT_LT(stored_bytes(), of_waiting / 4);

  engine_ = Engine(options_, engine_.snapshot());
  send(2 * kCooled, kPayments, 0, kKeys);
  EXPECT_EQ(keys(Status::kMatched), kKeys);
  EXPECT_EQ(keys(Status::kWaiting), kKeys / 20);
}

TEST_F(ColdKeysTest, AMemoryLimitMovesYoungKeysToo) {
  constexpr std::size_t kLimit = std::size_t{512} << 10;
  engine_.set_memory_limit(kLimit);
  send(kCooled, kOrders, kKeys, 2 * kKeys);
  EXPECT_GT(engine_.cold_keys(), kKeys * 3 / 2);
  EXPECT_LT(engine_.snapshot().size(), kLimit);
}

}  // namespace
}  // namespace recon
