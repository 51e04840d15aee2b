// How a node reads users' streams, and what it publishes to its own.

#include <fmt/format.h>

#include "tests/system/shop.h"

namespace recon::test {
namespace {

using ServeStreams = Shop;

TEST_F(ServeStreams, UsersStreamsAndConsumersAreLeftAsTheyWere) {
  create_inputs(R"({"description": "theirs", "max_msgs": 1000, "deny_purge": true})");
  client_.api("CONSUMER.CREATE.ORDERS.theirs",
              R"({"stream_name": "ORDERS",
                  "config": {"durable_name": "theirs", "ack_policy": "explicit"}})");
  client_.publish(pairs("k", 50));
  const auto describe = [&] {
    json all = {{"pending", client_.api("CONSUMER.INFO.ORDERS.theirs")["num_pending"]}};
    for (const std::string stream : {"ORDERS", "PAYMENTS"}) {
      json info = client_.api("STREAM.INFO." + stream);
      info["state"].erase("consumer_count");
      all[stream] = {info["config"], info["state"]};
    }
    return all;
  };
  const json before = describe();

  Node& node = serve(ShopRule{}.text(), {"--create-streams"});
  outcomes_.wait_for(50);
  EXPECT_EQ(node.stop(), 0);
  EXPECT_EQ(describe(), before);
  EXPECT_EQ(client_.api("STREAM.NAMES")["streams"],
            json({"ORDERS", "PAYMENTS", "RECON_shop", "RECON_shop_HISTORY", "RECON_shop_LOG",
                  "RECON_shop_STATE"}));
  EXPECT_TRUE(eventually([&] {
    return client_.api("CONSUMER.NAMES.ORDERS")["consumers"] == json::array({"theirs"});
  }));
}

TEST_F(ServeStreams, OutcomesAreCompressedOnTheDiskOfNats) {
  create_inputs();
  serve(ShopRule{}.text());
  // Each rejection shows its payload. The server leaves its last block, of 8 MB, as it is.
  constexpr std::size_t kRejections = 500;
  client_.publish(std::vector<Event>(kRejections, {"shop.orders", std::string(60'000, 'x')}));
  EXPECT_TRUE(eventually([&] {
    const StreamInfo info = client_.info("RECON_shop");
    std::uintmax_t on_disk = 0;
    std::error_code replaced;
    for (const auto& file : std::filesystem::directory_iterator(
             nats_.store_dir() / "jetstream/$G/streams/RECON_shop/msgs")) {
      on_disk += file.file_size(replaced);
      if (replaced) return false;
    }
    return info.messages == kRejections && on_disk < info.bytes / 2;
  }));
}

TEST_F(ServeStreams, OneStreamFeedsSeveralSources) {
  client_.create_stream("ALL", {"shop.>"});
  serve(R"(reconciliations:
  shop:
    within: 1h
    shards: 1
    sources:
      orders: {subject: shop.orders, key: id}
      payments: {subject: shop.money.*, key: id, where: {type: paid}}
      receipts: {subject: shop.money.card, key: id, where: {type: receipt}}
)");
  client_.publish({order("a"),
                   {"shop.unrelated", "not even JSON"},
                   {"shop.money.cash", R"({"id": "a", "type": "paid"})"},
                   {"shop.money.card", R"({"id": "a", "type": "receipt"})"}});
  const json sources = outcomes_.wait_for(1).front().body["sources"];
  EXPECT_THAT(outcomes_.summary(), ElementsAre("a matched"));
  EXPECT_EQ(sources["payments"]["events"], json::parse(R"([{"stream": "ALL", "sequence": 3}])"));
  EXPECT_EQ(sources["receipts"]["events"], json::parse(R"([{"stream": "ALL", "sequence": 4}])"));
  EXPECT_TRUE(status_shows(R"({"events": {"accepted": 3, "filtered": 1, "rejected": 0}})"));
}

TEST_F(ServeStreams, ASourcesSubjectsMayLieInSeveralStreams) {
  const Lines subjects = {"pay.eu", "pay.us", "legacy.paid"};
  const Lines streams = {"EU", "US", "LEGACY"};
  client_.create_stream("ORDERS", {"shop.orders"});
  for (int i = 0; i < 3; ++i) client_.create_stream(streams[i], {subjects[i]});
  serve(replaced(ShopRule{}.text(), "shop.payments", R"(["pay.*", legacy.paid])"));
  for (int i = 0; i < 3; ++i) {
    client_.publish({order(streams[i]), {subjects[i], payment(streams[i]).body}});
  }
  for (const Published& one : outcomes_.wait_for(3)) {
    EXPECT_EQ(one.detail, "matched");
    EXPECT_EQ(one.body["sources"]["payments"]["events"][0]["stream"], one.key());
  }
}

TEST_F(ServeStreams, AStreamMadeLaterUnderAWildcardCausesNoFalseBreak) {
  client_.create_stream("ORDERS", {"shop.orders"});
  client_.create_stream("EU", {"pay.eu"});
  serve(replaced(ShopRule{.within = 500 * kMillisecond}.text(), "shop.payments", R"("pay.*")"));
  client_.publish({order("opens the inputs")});
  outcomes_.wait_for(1);
  for (const std::string region : {"us", "uk", "jp"}) {
    client_.create_stream(region, {"pay." + region});
    client_.publish({{"pay." + region, payment(region).body}});
    const Nanos paid = now();
    client_.publish({order(region)});
    ASSERT_TRUE(clock_passes(paid + kSecond));
  }
  // An order that this machine sent late may be missing for a while, but no payment ever is.
  for (const Published& one : outcomes_.wait_for(4)) {
    if (one.key() == "opens the inputs") continue;
    EXPECT_NE(one.body["missing"], json::array({"payments"})) << one.body;
  }
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 3, "missing": 1}})"));
}

TEST_F(ServeStreams, StartNewSkipsWhatWasThereOnlyTheFirstTime) {
  create_inputs();
  client_.publish(pairs("old", 10));
  Node& node = serve(ShopRule{.settings = {"start: new"}}.text());
  client_.publish(pairs("new", 1));
  outcomes_.wait_for(1);
  node.kill();
  client_.publish(pairs("while-down", 1));
  node.start();
  outcomes_.wait_for(2);
  EXPECT_THAT(outcomes_.summary(), ElementsAre("new0 matched", "while-down0 matched"));
  EXPECT_TRUE(status_shows(R"({"events": {"accepted": 4}})"));
}

TEST_F(ServeStreams, StartAtATimeSkipsWhatWasStoredBeforeIt) {
  create_inputs();
  client_.publish(pairs("old", 10));
  const Nanos start = now() + 2 * kMillisecond;
  await_time(start);
  client_.publish(pairs("new", 2));
  serve(ShopRule{.settings = {"start: " + format_time(start)}}.text());
  outcomes_.wait_for(2);
  EXPECT_THAT(outcomes_.summary(), ElementsAre("new0 matched", "new1 matched"));
  EXPECT_TRUE(status_shows(R"({"events": {"accepted": 4}})"));
}

class ServeMatched : public Shop {
 protected:
  static constexpr std::size_t kPairs = 200;

  // Pairs in time, then a break that is made good. Returns the number of messages.
  std::uint64_t run_with(const std::string& mode, std::size_t shown_pairs) {
    Events events = pairs("k", kPairs);
    events.push_back(order("slow"));
    store_within(kSecond, events);
    serve(ShopRule{.within = kSecond, .settings = {"matched: " + mode}}.text());
    outcomes_.wait_for(shown_pairs + 1);
    client_.publish({payment("slow")});
    const Published last = outcomes_.wait_for(shown_pairs + 2).back();

    EXPECT_EQ(last.key() + " " + last.detail, "slow matched");
    EXPECT_FALSE(last.batched);
    EXPECT_THAT(outcomes_.all(), SizeIs(shown_pairs + 2));
    EXPECT_THAT(outcomes_.numbering_faults(), IsEmpty());
    EXPECT_TRUE(status_shows(json{{"keys", {{"matched", kPairs + 1}}}}.dump()));
    EXPECT_TRUE(reaches(kPairs + 1, "recon_outcomes_total", {{"status", "matched"}}));
    return client_.info("RECON_shop").messages;
  }

  std::size_t batched() { return std::ranges::count(outcomes_.all(), true, &Published::batched); }
};

TEST_F(ServeMatched, EachIsOneMessageAMatch) {
  EXPECT_EQ(run_with("each", kPairs), kPairs + 2);
  EXPECT_EQ(batched(), 0U);
}

TEST_F(ServeMatched, BatchPutsMatchesInArrays) {
  EXPECT_LT(run_with("batch", kPairs), kPairs);
  EXPECT_EQ(batched(), kPairs);
}

TEST_F(ServeMatched, CountPublishesOnlyWhatFollowsABreak) { EXPECT_EQ(run_with("count", 0), 2U); }

class ServeLargeInput : public Shop, public testing::WithParamInterface<std::size_t> {
 protected:
  ServeLargeInput() : Shop({.config = fmt::format("max_payload: {}", GetParam())}) {}

  // As much as a message can hold beside a little JSON and its headers.
  static std::string huge(char filler) { return std::string(GetParam() - 256, filler); }
};

TEST_P(ServeLargeInput, HugeValuesAndPayloadsNeverBlockAShard) {
  create_inputs();
  serve(ShopRule{}.text());
  client_.publish({{"shop.orders", huge('\xff')},
                   order(huge('k')),
                   order("huge-values", huge('a')),
                   payment("huge-values", huge('b')),
                   order("conflicts")});
  Events conflicts;
  for (int i = 0; i < 120; ++i)
    conflicts.push_back(order("conflicts", std::to_string(i) + std::string(2000, 'c')));
  client_.publish(conflicts);
  client_.publish({payment("conflicts"), order("after"), payment("after")});

  outcomes_.wait_for(6);
  EXPECT_THAT(outcomes_.summary(),
              ElementsAre("after matched", "conflicts conflict", "conflicts conflict",
                          "huge-values mismatched", "rejected orders", "rejected orders"));
  for (const Published& one : outcomes_.of_kind("rejected")) {
    EXPECT_EQ(one.body.value("truncated", false), true);
    EXPECT_NE(one.body["payload"], "");
    EXPECT_THAT(one.body.value("reason", ""),
                HasSubstr(one.body["sequence"] == 1 ? "UTF-8" : "key"));
  }
  EXPECT_EQ(outcomes_.of_key("huge-values").at(0).body.value("truncated", false), true);
  EXPECT_EQ(outcomes_.of_key("conflicts").at(1).body.value("truncated", false), true);
}

TEST_P(ServeLargeInput, FramesBatchesAndSnapshotsFitTheServersLimit) {
  constexpr int kKeys = 5000;
  create_inputs();
  client_.publish(orders("k", kKeys));
  Node& node =
      serve(ShopRule{.settings = {"matched: batch"}}.text(), {"--snapshot-interval", "200ms"});
  ASSERT_TRUE(reaches(kKeys, "recon_open_keys"));
  EXPECT_EQ(node.stop(), 0);  // which leaves a snapshot of them all
  node.wipe();
  client_.publish(payments("k", kKeys));
  node.start();
  expect_exact_outcomes();
  EXPECT_TRUE(reaches(1, "recon_shard_loads_total", {{"from", "snapshot"}}));
}

INSTANTIATE_TEST_SUITE_P(MaxPayload, ServeLargeInput, testing::Values(8192, 1 << 20));

}  // namespace
}  // namespace recon::test
