#include "cluster/membership/figures.h"

#include <gmock/gmock.h>

#include "cluster/membership/overview.h"
#include "engine/totals_proto.h"

namespace recon {
namespace {

// Of one shard. Without matches it is brief.
void take_part(pb::Heartbeat& beat, const std::string& name, std::uint64_t revision,
               std::optional<std::int64_t> matches = std::nullopt) {
  beat.set_node("node");
  pb::Participation& part = *beat.add_reconciliations();
  part.set_name(name);
  part.set_shard_count(1);
  part.set_revision(revision);
  pb::ShardReport& report = *part.add_shards();
  report.set_phase(pb::ShardReport::SERVING);
  report.set_frame(1);
  if (!matches) return;
  Totals totals;
  totals.keys.of(Status::kMatched) = *matches;
  *report.mutable_totals() = to_proto(totals);
  part.add_fields(std::string(100, 'f'));
}

class KeptFigures : public testing::Test {
 protected:
  const pb::Heartbeat& hear(std::uint64_t revision, std::optional<std::int64_t> matches = {}) {
    pb::Heartbeat beat;
    take_part(beat, "shop", revision, matches);
    return *roster.hear(beat.SerializeAsString());
  }
  [[nodiscard]] ReconciliationOverview seen(const std::string& name = "shop") const {
    return roster.overview().reconciliations.at(name);
  }

  Roster roster;
};

TEST_F(KeptFigures, LastThroughHeartbeatsWithoutThem) {
  hear(1, 12);
  for (int beat = 0; beat < 3; ++beat) EXPECT_FALSE(lacks_figures(hear(1)));
  EXPECT_TRUE(seen().complete());
  EXPECT_EQ(seen().totals.keys.of(Status::kMatched), 12);
}

TEST_F(KeptFigures, DoNotPassForNewerOnesThatWereMissed) {
  hear(1, 12);
  EXPECT_TRUE(lacks_figures(hear(2)));
  EXPECT_FALSE(seen().complete());
  EXPECT_FALSE(lacks_figures(hear(2, 13)));
  EXPECT_EQ(seen().totals.keys.of(Status::kMatched), 13);
}

TEST_F(KeptFigures, StandForAShardUntilItsNextOwnersHaveCome) {
  hear(1, 12);
  pb::Heartbeat next;
  take_part(next, "shop", 7);
  next.set_instance(2);
  next.mutable_reconciliations(0)->mutable_shards(0)->set_frame(2);
  roster.hear(next.SerializeAsString());
  EXPECT_EQ(seen().totals.keys.of(Status::kMatched), 12);
}

TEST_F(KeptFigures, ArriveWholeInMessagesThatEachFit) {
  pb::Heartbeat beat;
  for (int rule = 1; rule <= 10; ++rule) take_part(beat, std::to_string(rule), rule, rule);
  const std::size_t room = beat.ByteSizeLong() / 2;
  const HeartbeatMessages messages = messages_of(beat, room);
  EXPECT_FALSE(messages.are_cut);
  EXPECT_GT(messages.bodies.size(), 1);
  for (const std::string& body : messages.bodies) {
    EXPECT_LE(body.size(), room);
    roster.hear(body);
  }
  for (int rule = 1; rule <= 10; ++rule)
    EXPECT_EQ(seen(std::to_string(rule)).totals.keys.of(Status::kMatched), rule);
}

}  // namespace
}  // namespace recon
