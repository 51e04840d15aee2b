#include "tests/simulation/directed.h"

namespace recon::sim {
namespace {

using ::testing::Each;
using ::testing::SizeIs;

class Partitions : public Directed {
 protected:
  Partitions() {
    plan.partitions = 4;
    plan.shards = 24;
  }

  [[nodiscard]] std::size_t log_readers(const Node& node, std::uint32_t partition) {
    return cluster.network.count_readers(node.name, cluster.names(partition).log_stream());
  }
};

INSTANTIATE_TEST_SUITE_P(Seeds, Partitions, ::testing::Values(1, 2, 3));

TEST_P(Partitions, EachJoinMovesShardsOnlyToTheNewNode) {
  start(1);
  producers.plan_steady(20 * kSecond, 100 * kMillisecond);
  while (cluster.nodes.size() < 9) {
    const Census before = cluster.census();
    const int loaded = loads();
    const Node& joiner = cluster.add_node();
    ASSERT_TRUE(cluster.settle());
    const Census after = cluster.census();
    EXPECT_EQ(loads() - loaded, after.load.at(joiner.name)) << joiner.name;
    for (std::uint32_t shard = 0; shard < plan.shards; ++shard) {
      if (after.owners[shard] == before.owners[shard]) continue;
      EXPECT_EQ(after.owners[shard].front(), joiner.name) << "shard " << shard;
    }
  }
  world.run_for(20 * kSecond);
  finish(World::kStart);
}

TEST_P(Partitions, NodesLeaveOneByOneWithoutAPause) {
  start(9);
  producers.plan_steady(20 * kSecond, 100 * kMillisecond);
  while (cluster.running().size() > 1) {
    Node& leaver = *cluster.running().at(world.random.below(cluster.running().size()));
    cluster.leave(leaver);
    ASSERT_TRUE(world.run_until([&] { return !leaver.process; }, 5 * kSecond, kMillisecond));
    ASSERT_TRUE(cluster.settle());
  }
  world.run_for(20 * kSecond);
  finish(World::kStart);
}

TEST_P(Partitions, ANodeReadsOnlyTheLogsOfItsShards) {
  start(1);
  for (int i = 0; i < 4; ++i) cluster.add_node();
  ASSERT_TRUE(cluster.settle());
  run_traffic(5 * kSecond);
  const Census census = cluster.census();
  for (const Node& node : cluster.nodes) {
    for (std::uint32_t partition = 0; partition < plan.partitions; ++partition) {
      EXPECT_EQ(log_readers(node, partition), census.partitions.at(node.name).count(partition))
          << node.name << " in partition " << partition;
    }
  }
}

// A node clears its disk of shards that it has not run for some minutes.
TEST_P(Partitions, OneDoesNotClearAnothersShardsFromTheDisk) {
  start(1);
  run_traffic(5 * kSecond);
  world.run_for(6 * kMinute);
  Node& node = cluster.nodes.front();
  cluster.crash(node);
  cluster.start(node);
  ASSERT_TRUE(cluster.settle());
  EXPECT_EQ(loads("disk"), plan.shards);
  EXPECT_THAT(cluster.census().owners, Each(SizeIs(1)));
}

}  // namespace
}  // namespace recon::sim
