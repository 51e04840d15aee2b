#include <fmt/format.h>

#include "cluster/streams/log_writer.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

// Two snapshots of the same keys.
class LoadFiles {
 protected:
  Lines snapshots(int keys) {
    std::string ordered = "id,total\n";
    std::string paid;
    for (int key = 0; key < keys; ++key) {
      ordered += fmt::format("k{},10.00\n", key);
      paid += payment(fmt::format("k{}", key)).body + "\n";
    }
    return {"load", "shop", file("orders", "o.csv", ordered), file("payments", "p.jsonl", paid)};
  }

  std::string file(const std::string& source, const std::string& name, const std::string& text) {
    return source + "=" + folder_.write(name, text).string();
  }

  static Lines as_command(const std::string& urls, Lines args) {
    args.insert(args.begin(), recon_binary());
    args.insert(args.end(), {"--nats", urls});
    return args;
  }

  TempDir folder_;
};

class Load : public Shop, protected LoadFiles {
 protected:
  Load() { create_inputs(); }
  RunResult recon(const Lines& args) { return run_recon(urls_, args); }
};

class ReplicatedLoad : public ReplicatedShop, protected LoadFiles {};

TEST_F(Load, TwoSnapshotsRaiseNoBreakHoweverShortTheDeadline) {
  const Node& node = serve(ShopRule{kMillisecond, 4, {"matched: batch"}}.text());
  const RunResult result = recon(snapshots(20'000));
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, "Loaded 20,000 records of orders\nLoaded 20,000 records of payments\n");
  // The command has waited for the shards.
  EXPECT_EQ(json::parse(recon({"explain", "shop", "k19999", "--json"}).out)["state"]["status"],
            "matched");
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 20000}, "unpublished": 0})"));
  outcomes_.read();
  EXPECT_THAT(outcomes_.of_kind("break"), IsEmpty());
  EXPECT_EQ(recon({"verify", "shop"}).status, 0);

  const RunResult replay = recon({"replay", "-c", node.rule_file(), "shop", "--json"});
  EXPECT_EQ(replay.status, 0) << replay.out << replay.err;
  EXPECT_EQ(json::parse(replay.out)["keys"], 20'000);
  client_.purge("RECON_shop_HISTORY");
  EXPECT_THAT(recon({"replay", "-c", node.rule_file(), "shop"}).out,
              HasSubstr("RECON_shop_HISTORY. Others have been trimmed"));
}

TEST_F(Load, ItsDeadlinesBeginNoSoonerThanItCame) {
  serve(ShopRule{kShortWithin}.text());
  const Nanos before = now();
  ASSERT_EQ(recon({"load", "shop", file("orders", "o.csv", "id,total\nalone,1\n")}).status, 0);
  const Published missing = outcomes_.wait_for(1).at(0);
  EXPECT_EQ(missing.detail, "missing");
  EXPECT_GE(missing.time("first_seen"), before);
}

TEST_F(Load, ItsRowsCanBeExplainedAndRedriven) {
  const std::string rules = ShopRule().text();
  Node& node = serve(rules);
  const std::string odd = R"({"ref":"b","total":"10.00"})";
  const RunResult result =
      recon({"load", "shop", file("orders", "o.jsonl", order("a").body + "\n" + odd),
             file("payments", "p.csv", "id,paid\na,10.00\nb,10.00\n"), "--json"});
  EXPECT_EQ(json::parse(result.out), json::parse(R"({"reconciliation": "shop", "records": 4,
      "pending": false, "sources": {"orders": 2, "payments": 2}})"));
  const json first = json::parse(recon({"explain", "shop", "a", "--payloads", "--json"}).out);
  EXPECT_EQ(first["timeline"][0]["stream"], "RECON_shop_HISTORY");
  EXPECT_EQ(first["timeline"][0]["payload"], order("a").body);
  EXPECT_TRUE(status_shows(R"({"sources": {"orders": {"accepted": 1, "rejected": 1}}})"));

  node.set_rules(replaced(rules, "key: id", "key: {first: [id, ref]}") + "    version: 2\n");
  node.restart();
  node.wait_ready();
  EXPECT_EQ(recon({"redrive", "shop"}).status, 0);
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2}, "sources": {"orders": {"rejected": 0}}})"));
}

TEST_F(Load, PassesSeeAllItsRecordsAtOnceAndOverlapsAddNothing) {
  serve(R"(reconciliations:
  shop:
    within: 1s
    sources:
      orders: {subject: shop.orders, id: id, fields: {amount: total}}
      payments: {subject: shop.payments, fields: {amount: paid}}
    compare: {amount: {type: decimal}}
    pair: [{name: by-amount, same: [amount]}]
)");
  file("payments", "p-1.csv", "day,paid\n1,5.00\n2,7.00\n2,7.00\n");
  file("payments", "p-2.csv", "day,paid\n2,7.00\n2,7.00\n3,9.00\n");
  const RunResult result =
      recon({"load", "shop", "payments=" + (folder_ / "p-*.csv").string(),
             file("orders", "o.csv", "id,total\na,5.00\nb,7.00\nc,7.00\nd,9.00\ne,11.00\n")});
  EXPECT_EQ(result.out, "Loaded 5 records of orders\nLoaded 6 records of payments\n") << result.err;
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 8, "missing": 1, "waiting": 0},
      "sources": {"payments": {"accepted": 4, "duplicate": 2}}})"));
}

TEST_F(Load, OneThatFailsMidwayEntersNothingAndHoldsNoClock) {
  serve(ShopRule{kShortWithin}.text());
  Lines args = snapshots(3000);
  args.push_back(file("payments", "q.jsonl", payment(std::string(900'000, 'x')).body));
  const RunResult result = recon(args);
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, AllOf(HasSubstr("q.jsonl, line 1"), HasSubstr("Nothing has entered")));
  const StreamInfo history = client_.info("RECON_shop_HISTORY");
  EXPECT_GE(history.messages, 3000);
  EXPECT_GT(history.spec.max_age, 0);

  client_.publish({order("alone")});
  outcomes_.wait_for(1);
  EXPECT_THAT(outcomes_.summary(), ElementsAre("alone missing"));
  EXPECT_TRUE(status_shows(R"({"sources": {"orders": {"accepted": 1}}})"));
}

TEST_F(Load, OneThatHasLostAMessageEntersNothingAndFails) {
  Node& node = serve(ShopRule().text());
  node.kill();
  Process loading(as_command(urls_, snapshots(5)));
  ASSERT_TRUE(eventually([&] { return client_.info("RECON_shop_HISTORY").messages == 11; }));
  client_.run(client_.broker().delete_message("RECON_shop_HISTORY", 4));
  node.start();
  EXPECT_EQ(loading.wait(), 2);
  EXPECT_THAT(loading.err(), HasSubstr("has not entered whole"));
  EXPECT_THAT(outcomes_.wait_for(1).at(0).body.dump(), HasSubstr("holds 9 of its 10 messages"));
  EXPECT_TRUE(status_shows(R"({"sources": {"orders": {"accepted": 0}}})"));
}

TEST_F(Load, SaysWhatItCannotTake) {
  client_.create_stream("PARTS", {"parts.>"});
  serve(replaced(ShopRule().text(), "payments, key: id", "payments, key: $subject") + R"(  parts:
    within: 1h
    partitions: 2
    sources:
      orders: {subject: "parts.orders.{partition}", key: id}
      payments: {subject: "parts.payments.{partition}", key: id}
)");
  const std::string orders = file("orders", "o.csv", "id,total\na,1\n");
  const auto expect_refused = [&](const Lines& args, const std::string& why) {
    const RunResult result = recon(args);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(why));
  };
  expect_refused({"load", "parts", orders}, "has 2 partitions");
  expect_refused({"load", "shop", orders, file("payments", "p.csv", "id,paid\n")}, "$subject");
  expect_refused({"load", "shop", file("parcels", "c.csv", "id\n")}, "has no source");
  expect_refused({"load", "shop", "orders"}, "is not SOURCE=FILE");
  expect_refused({"load", "shop", orders, "orders=absent.csv"}, "cannot read absent.csv");
  EXPECT_EQ(client_.info("RECON_shop_HISTORY").messages, 0);
}

TEST_F(ReplicatedLoad, EntersOnceThoughItsRouterIsKilledMidway) {
  create_inputs(R"({"num_replicas": 3})");
  const std::string rules = ShopRule{kMillisecond, 4, {"matched: batch"}}.text();
  for (int count = 0; count < 3; ++count) serve(rules);
  const auto newest = [&] { return client_.run(last_frame(client_.broker(), {"shop"})).frame; };
  // The log refuses frames, so that the load cannot end before the kill.
  client_.update_stream("RECON_shop_LOG", R"({"max_bytes": 700000, "discard": "new"})");
  Process loading(as_command(urls_, snapshots(20'000)));
  ASSERT_TRUE(eventually([&] { return newest().load().entered() > 0; }));
  Node* router = nullptr;
  ASSERT_TRUE(eventually([&] {
    for (Node& node : nodes_) {
      if (node.metrics().sum("recon_routers_owned") > 0) router = &node;
    }
    return router != nullptr;
  }));
  router->kill();
  const pb::Frame left = newest();
  ASSERT_TRUE(left.has_load());
  client_.update_stream("RECON_shop_LOG", R"({"max_bytes": -1})");

  EXPECT_EQ(loading.wait(), 0) << loading.err();
  EXPECT_NE(newest().era(), left.era());
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 20000}, "unpublished": 0, "sources":
      {"orders": {"accepted": 20000, "duplicate": 0},
       "payments": {"accepted": 20000, "duplicate": 0}}})"));
  outcomes_.read();
  EXPECT_THAT(outcomes_.of_kind("break"), IsEmpty());
  EXPECT_EQ(run_recon(urls_, {"verify", "shop"}).status, 0);
}

}  // namespace
}  // namespace recon::test
