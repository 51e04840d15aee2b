#include "cluster/streams/trail_block.h"

#include <gtest/gtest.h>

namespace recon {
namespace {

constexpr std::size_t kMostBytes = 64;

TEST(TrailBlock, GivesOneKeysEntriesBack) {
  const Rule first;
  const Rule second{.version = 300};
  const std::string too_large(kMostBytes + 1, 'x');
  TrailPacker packer;
  const auto add = [&packer](const Activity& activity, std::string_view place = {}) {
    packer.add(activity, packer.needs_place(activity) ? place : "", kMostBytes);
  };
  add({.time = kDay, .key = "other", .rule = &second, .origin = {1, 6}, .content = "no"}, "PAY");
  add({Activity::Kind::kRepair, kDay + 1, "key", &first, 3, {1, 7}, "yes"}, "PAY");
  add({Activity::Kind::kDuplicate, kDay + 1, "key", &first, 0, {900, 8}, too_large}, "FAR");
  add({.kind = Activity::Kind::kAction,
       .time = 2 * kDay,
       .key = "other",
       .rule = &second,
       .action = "page"});
  add({.kind = Activity::Kind::kOutcome,
       .time = 3 * kDay,
       .key = "key",
       .rule = &second,
       .heading = {.number = 12, .status = Status::kResolved, .revision = 2},
       .late = true,
       .missing = source_bit(31),
       .differing = 1ULL << 63,
       .deletions_differ = true,
       .by = "on call",
       .reason = "paid\nin cash"});

  const std::vector<TrailEntry> expected = {
      {41, Activity::Kind::kRepair, kDay + 1, 1, 3, "PAY", 7, 0, "yes"},
      {42, Activity::Kind::kDuplicate, kDay + 1, 1, 0, "FAR", 8, 0, ""},
      {44, Activity::Kind::kOutcome, 3 * kDay, 300, 0, "", 0, 0, "", 12, Status::kResolved, 2, true,
       source_bit(31), 1ULL << 63, true, "", "on call", "paid\nin cash"}};
  EXPECT_TRUE(unpack_entries(packer.entries(), 40, hash_bytes("key")) == expected);
  EXPECT_EQ(packer.fingerprints().size(), 2 * sizeof(std::uint32_t));
  EXPECT_FALSE(has_fingerprint(packer.fingerprints(), hash_bytes("absent")));
  const std::string_view cut = packer.entries().substr(0, packer.entries().size() - 1);
  EXPECT_THROW(unpack_entries(cut, 0, 0), Damaged);
}

TEST(TrailBlock, NamesAsManyOtherKeysOfADeedAsFit) {
  const Rule rule{.scope = {"firm"}};
  const std::vector<std::string> keys = {R"(a in ["x"])", R"(b in ["x"])", R"(c in ["x"])",
                                         std::string(kMostBytes, 'd') + R"( in ["x"])"};
  TrailPacker packer;
  for (const std::string& key : keys) {
    packer.add({.kind = Activity::Kind::kUnlinked,
                .time = kDay,
                .key = key,
                .rule = &rule,
                .by = "ana",
                .reason = "not hers",
                .asked = kDay + 1,
                .keys = keys},
               "", kMostBytes);
  }
  const std::vector<TrailEntry> expected = {{.position = 1,
                                             .kind = Activity::Kind::kUnlinked,
                                             .time = kDay,
                                             .version = rule.version,
                                             .by = "ana",
                                             .reason = "not hers",
                                             .asked = kDay + 1,
                                             .size = 4,
                                             .others = {"a", "c"}}};
  EXPECT_TRUE(unpack_entries(packer.entries(), 0, hash_bytes(keys[1])) == expected);
}

TEST(TrailBlock, KeepsAnOrdinaryEntrySmallAndEveryKeyInItsFilter) {
  constexpr std::uint64_t kKeys = 5000;
  const Rule rule;
  TrailPacker packer;
  for (std::uint64_t i = 0; i < kKeys; ++i) {
    const std::string key = "order-" + std::to_string(i);
    Activity activity{Activity::Kind::kEvent,
                      kDay + static_cast<Nanos>(i) * kMillisecond,
                      key,
                      &rule,
                      0,
                      {0, 100'000'000 + i},
                      "0_129.95_EUR"};
    packer.add(activity, "ORDERS", kMostBytes);
  }
  EXPECT_LT(packer.entries().size(), 35 * kKeys);
  const std::string filter = packer.fingerprints();
  for (std::uint64_t i = 0; i < kKeys; ++i) {
    ASSERT_TRUE(has_fingerprint(filter, hash_bytes("order-" + std::to_string(i)))) << i;
  }
}

}  // namespace
}  // namespace recon
