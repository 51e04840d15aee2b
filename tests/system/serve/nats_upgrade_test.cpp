#include <cstdlib>

#include "tests/system/shop.h"

namespace recon::test {
namespace {

constexpr const char* kChoice = "RECON_NATS_SERVER";

// While it lasts, servers start with this build's nats-server, which is the oldest allowed.
class OldestServers {
 public:
  OldestServers() { unsetenv(kChoice); }
  ~OldestServers() { use_chosen(); }
  void use_chosen() const { setenv(kChoice, chosen_.c_str(), 1); }

 private:
  const std::filesystem::path chosen_ = nats_server_binary();
};

class NatsUpgrade : protected OldestServers, public ReplicatedShop {};

// As a rollout of the manifests does. Unless another server is chosen, it is a rolling restart.
TEST_F(NatsUpgrade, OneServerAtATimeLosesAndRepeatsNothing) {
  create_inputs(R"({"num_replicas": 3})");
  serve(ShopRule{.shards = 4}.text());
  client_.publish(orders("across", 50));

  use_chosen();
  for (std::size_t i = 0; i < NatsCluster::kSize; ++i) {
    nats_.server(i).stop();
    client_.publish(orders("round" + std::to_string(i), 20));
    nats_.server(i).start();
    nats_.wait_until_ready();
    client_.publish(payments("round" + std::to_string(i), 20));
    outcomes_.wait_for(20 * (i + 1));
  }
  client_.publish(payments("across", 50));
  expect_exact_outcomes();
  EXPECT_THAT(outcomes_.all(), SizeIs(110));
  const RunResult verified = run_recon(urls_, {"verify", "shop"});
  EXPECT_EQ(verified.status, 0) << verified.out << verified.err;
}

TEST_F(NatsUpgrade, ACommandOutwaitsAnElection) {
  create_inputs(R"({"num_replicas": 3})");
  serve(ShopRule{}.text());
  const std::string leader = client_.api("STREAM.INFO.RECON_shop_STATE").at("cluster").at("leader");
  for (std::size_t i = 0; i < NatsCluster::kSize; ++i) {
    if (nats_.server(i).name() == leader) nats_.server(i).kill();
  }
  const RunResult verified = run_recon(urls_, {"verify", "shop"});
  EXPECT_EQ(verified.status, 0) << verified.out << verified.err;
}

}  // namespace
}  // namespace recon::test
