// recon verify, report and replay, against a real server that is tampered with.

#include <fmt/format.h>

#include "cluster/streams/chain.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

constexpr const char* kStream = "RECON_shop";
constexpr const char* kHostileKeys[] = {
    "<script>alert(1)</script>", "=1+1", "a.b *>", "../x", "two\nlines", "订单"};

Event event_of(const char* subject, const std::string& key, const char* field, const char* amount) {
  return {subject, json{{"id", key}, {field, amount}}.dump()};
}

class Auditing : public Shop {
 protected:
  void SetUp() override { create_inputs(); }

  RunResult recon(const Lines& args) { return run_recon(urls_, args); }
  json result_of(Lines args, int status) {
    args.emplace_back("--json");
    const RunResult result = recon(args);
    EXPECT_EQ(result.status, status) << result.out << result.err;
    return json::parse(result.out);
  }
  // "KIND ID" for each.
  Lines problems(const Lines& args = {"verify", "shop"}) {
    Lines lines;
    const json result = result_of(args, 1);
    for (const json& problem : result.at("problems")) {
      lines.push_back(problem["kind"].get<std::string>() + " " +
                      (problem["id"].is_null() ? "-" : problem["id"].get<std::string>()));
    }
    return lines;
  }

  void remove(std::uint64_t sequence) {
    client_.run(client_.broker().delete_message(kStream, sequence));
  }
  std::uint64_t forge(const Append& message) {
    return client_.run(client_.broker().append(message));
  }

  // Matches, a mismatch by a cent for each hostile key, a duplicate and garbage.
  void trade() {
    client_.publish(pairs("k", 10));
    for (const char* key : kHostileKeys) {
      client_.publish({event_of("shop.orders", key, "total", "10.00"),
                       event_of("shop.payments", key, "paid", "10.01")});
    }
    client_.publish({order("k0"), order("open"), {"shop.orders", "garbage"}});
    outcomes_.wait_for(10 + std::size(kHostileKeys) + 1);
  }

  TempDir folder_;
};

TEST_F(Auditing, VerifyNamesWhatWasTamperedWith) {
  Node& node = serve(ShopRule{}.text());
  client_.publish(pairs("k", 9));
  outcomes_.wait_for(9);
  const json sound = result_of({"verify", "shop"}, 0);
  EXPECT_EQ(sound["recomputed"], 9);

  const StoredMessage last = client_.read(kStream).back();
  const std::string last_id = json::parse(last.body).at("id");
  const auto id = [&last_id](const char* number) {
    return replaced(last_id, "-0-9", "-0-") + number;
  };
  const std::string body = replaced(last.body, last_id, id("10"));
  const ChainHead next{10, next_link(head_in_headers(last.headers).value().link, body)};
  const std::uint64_t stray = forge({"recon.shop.x", "", "{}", {}});
  const std::uint64_t bare = forge({last.subject, "", "{}", {}});
  const std::uint64_t well_made = forge({last.subject, chain_headers(next), body, {}});
  EXPECT_THAT(problems(), ElementsAre("inserted -", "inserted -"));
  remove(stray);

  // The owner passes over both forgeries.
  client_.publish(pairs("later", 2));
  ASSERT_TRUE(eventually([&] { return client_.info(kStream).last_sequence == well_made + 2; }));
  EXPECT_THAT(node.log(), HasSubstr("is no outcome"));
  remove(bare);
  EXPECT_THAT(problems(), ElementsAre("inserted " + id("10")));
  remove(well_made);
  EXPECT_THAT(recon({"verify", "shop"}).out, HasSubstr("Verified: 11 outcomes"));

  remove(well_made + 2);
  EXPECT_THAT(problems(), ElementsAre("removed " + id("11")));
  remove(5);
  EXPECT_THAT(problems(), ElementsAre("removed " + id("5")));
  remove(1);
  const HttpReply reply = http_post(node.http_port(), "/api/v1/shop/verify", "{}");
  EXPECT_EQ(json::parse(reply.body)["problems"][0]["id"], id("1")) << reply.body;
}

TEST_F(Auditing, AnEarlierReportShowsARewrittenHistory) {
  const std::string rules = ShopRule{}.text();
  Node& node = serve(rules);
  client_.publish(pairs("k", 3));
  outcomes_.wait_for(3);
  const json report = result_of({"report", "shop"}, 0);
  const Lines against = {"verify", "shop", "--against", folder_.write("r.json", report.dump())};
  EXPECT_EQ(result_of(against, 0)["heads_confirmed"], 1);

  // All is made again from other inputs.
  ASSERT_EQ(node.stop(), 0);
  for (const char* suffix : {"", "_LOG", "_STATE"})
    client_.delete_stream(kStream + std::string(suffix));
  for (const char* input : {"ORDERS", "PAYMENTS"}) client_.delete_stream(input);
  create_inputs();
  client_.publish(pairs("other", 3));
  Node& again = serve(rules);
  ASSERT_TRUE(eventually([&] { return client_.info(kStream).messages == 3; }));
  EXPECT_EQ(result_of({"verify", "shop"}, 0)["ok"], true);
  EXPECT_THAT(problems(against), ElementsAre("rewritten shop-0-3"));

  const auto post = [&](const json& body) {
    return http_post(again.http_port(), "/api/v1/shop/verify", body.dump());
  };
  EXPECT_THAT(post({{"against", report}}).body, HasSubstr("rewritten"));
  EXPECT_EQ(post({{"against", {{"heads", 1}}}}).status, 400);
  EXPECT_EQ(post({{"agianst", report}}).status, 400);
  EXPECT_EQ(recon({"verify", "shop", "--against", folder_ / "none"}).status, 2);
}

TEST_F(Auditing, VerifyAndReportGoOnFromABaseOnceTheLogIsTrimmed) {
  serve(ShopRule{.shards = 2, .settings = {"history: 2s", "matched: batch"}}.text(),
        {"--snapshot-interval", "100ms"});
  client_.publish(pairs("first", 20));
  json early;
  ASSERT_TRUE(eventually([&] {
    early = result_of({"report", "shop"}, 0);
    return early["keys"]["matched"] == 20;
  }));
  int round = 0;
  ASSERT_TRUE(eventually([&] {
    client_.publish(pairs(fmt::format("round-{}-", ++round), 20));
    const json result = result_of({"verify", "shop"}, 0);
    return client_.info("RECON_shop_LOG").first_sequence > 1 && result["aged_out"] > 0 &&
           result["recomputed"] > 0;
  }));
  const json report = result_of({"report", "shop", "--from", "1h", "--to", "100ms"}, 1);
  EXPECT_EQ(report["starts_later"], true);
  EXPECT_EQ(report["adds_up"], false);
  EXPECT_EQ(report["keys"]["adds_up"], true);
  EXPECT_EQ(report["events"]["adds_up"], true);
  EXPECT_LT(result_of({"report", "shop"}, 0)["keys"]["matched"], 20 * round + 20);

  // A report that confirms nothing is no success, and a young head cannot have aged out.
  const Lines against = {"verify", "shop", "--against", folder_.write("r.json", early.dump())};
  ASSERT_TRUE(eventually([&] {
    client_.publish(pairs(fmt::format("round-{}-", ++round), 20));
    Lines args = against;
    args.emplace_back("--json");
    return json::parse(recon(args).out)["heads_aged_out"].size() == 2;
  }));
  EXPECT_THAT(problems(against), ElementsAre("unverifiable -"));
  EXPECT_TRUE(early["heads"][0]["time"].is_string());
  early["heads"][0]["time"] = format_time(now() + kMinute);
  folder_.write("r.json", early.dump());
  EXPECT_THAT(problems(against),
              ElementsAre("unverifiable -", testing::StartsWith("rewritten shop-0-")));
}

TEST_F(Auditing, AReportAddsUpAndShowsTextAsText) {
  Node& node = serve(ShopRule{.shards = 4}.text());
  trade();
  for (const char* key : kHostileKeys) {
    if (std::string_view(key) == "../x") continue;
    ASSERT_EQ(recon({"resolve", "shop", key, "--by", "<b>ann", "--reason", "fee\x1b[2J"}).status,
              0);
  }
  const json report = result_of({"report", "shop"}, 0);
  EXPECT_EQ(report["events"], json::parse(R"({"records": 35, "accepted": 33, "duplicate": 1,
      "filtered": 0, "rejected": 1, "redriven": 0, "adds_up": true})"));
  EXPECT_EQ(report["keys"], json::parse(R"({"open_at_start": 0, "opened": 17, "reopened": 0,
      "settled": 15, "open_at_end": 2, "matched": 10, "resolved": 5, "waiting_at_end": 1,
      "breaks_at_end": 1, "withdrawn": 0, "adds_up": true})"));
  EXPECT_EQ(report["match_rate"], 10.0 / 16);
  EXPECT_EQ(report["sources"]["payments"]["on_time"], 16);
  EXPECT_EQ(report["breaks"]["by_age"][0]["mismatched"], 1);
  EXPECT_EQ(report["breaks"]["at_risk"][0]["amount"], "0.01");
  EXPECT_EQ(report["resolutions"]["by"], json({{"<b>ann", 5}}));
  EXPECT_EQ(report["resolutions"]["list"][3]["key"], "two\nlines");

  const std::string to = report["to"];
  const std::string text = recon({"report", "shop", "--to", to}).out;
  EXPECT_THAT(text, AllOf(HasSubstr("35 = 33 + 1 + 0 + 1"), HasSubstr("0 + 17 + 0 - 15 = 2"),
                          HasSubstr("订单"), Not(HasSubstr("\x1b"))));
  const std::string html = recon({"report", "shop", "--html", "--to", to}).out;
  EXPECT_THAT(html, AllOf(HasSubstr("&lt;script&gt;alert(1)"), HasSubstr("&lt;b&gt;ann"),
                          Not(HasSubstr("<script")), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(node.get("/api/v1/shop/report?format=html&to=" + to).body, html);

  EXPECT_EQ(node.get("/api/v1/shop/report?from=yesteryear").status, 400);
  EXPECT_THAT(recon({"report", "shop", "--from", "1h", "--to", "2h"}).err,
              HasSubstr("must begin before"));
  EXPECT_EQ(recon({"report", "shop", "--json", "--html"}).status, 2);
}

TEST_F(Auditing, ReplayShowsWhatWouldChangeAndStoresNothing) {
  const std::string rules = ShopRule{.shards = 4}.text();
  const std::string lenient = replaced(rules, "type: decimal", "type: decimal, tolerance: 0.01");
  Node& node = add_node({.rules = rules, .nats = urls_, .env = {{"SECRET", "hunter2"}}});
  node.wait_ready();
  trade();
  const Lines same = {"replay", "-c", folder_.write("same.yaml", rules), "shop"};
  const Lines changed = {"replay", "-c", folder_.write("lenient.yaml", lenient), "shop"};
  EXPECT_EQ(result_of(same, 0)["keys"], 17);

  const json result = result_of(changed, 1);
  EXPECT_EQ(result["transitions"],
            json::parse(R"([{"was": "mismatched", "would_be": "matched", "keys": 6}])"));
  Lines keys;
  for (const json& change : result["changes"]) keys.push_back(change["key"]);
  EXPECT_THAT(keys, testing::UnorderedElementsAreArray(kHostileKeys));
  EXPECT_THAT(recon(changed).out, AllOf(HasSubstr("mismatched (amount)"), Not(HasSubstr("trimmed")),
                                        Not(HasSubstr("two\nlines"))));
  EXPECT_EQ(client_.info(kStream).last_sequence, 17U);

  const auto post = [&](const std::string& yaml) {
    return http_post(node.http_port(), "/api/v1/shop/replay", json{{"rules", yaml}}.dump());
  };
  EXPECT_EQ(json::parse(post(lenient).body)["changed"], 6);
  EXPECT_EQ(post(replaced(rules, "shop.orders", "shop.>")).status, 403);
  EXPECT_EQ(post(replaced(rules, "shop.orders", "'shop.${SECRET}'")).status, 403);
  EXPECT_EQ(post(replaced(rules, "key: id", "key: id, where: {id: '${SECRET}'}")).status, 403);
  const HttpReply refused = post(replaced(rules, "within: 1h", "within: '${SECRET}'"));
  EXPECT_EQ(refused.status, 400);
  EXPECT_THAT(refused.body, Not(HasSubstr("hunter2")));

  client_.run(client_.broker().purge("ORDERS", "", 3));
  EXPECT_THAT(recon(same).out, HasSubstr("trimmed"));
}

}  // namespace
}  // namespace recon::test
