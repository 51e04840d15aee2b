// People link and part records, and what they did lasts and can be audited.

#include <fmt/format.h>

#include "tests/system/shop.h"

namespace recon::test {
namespace {

std::string rules_with_passes(std::string_view within, std::string_view more = "") {
  return fmt::format(R"(reconciliations:
  shop:
    within: {}
    {}
    sources:
      orders: {{subject: shop.orders, id: id, fields: {{amount: amount, who: who, firm: firm}}}}
      payments: {{subject: shop.payments, id: id, fields: {{amount: amount, who: who, firm: firm}}}}
    compare:
      amount: {{type: decimal, allow: [{{name: discount, source: payments, short_by: 2%}}]}}
    pair:
      - {{name: exact, same: [who, amount]}}
      - {{name: any-payer, same: [amount], then: suggest}}
)",
                     within, more);
}

Event unkeyed(const std::string& source, const std::string& id, const std::string& amount,
              const std::string& who, const std::string& firm = "acme") {
  return {"shop." + source,
          json{{"id", id}, {"amount", amount}, {"who", who}, {"firm", firm}}.dump()};
}

class HandLinks : public Shop {
 protected:
  HandLinks() { create_inputs(); }

  RunResult recon(const Lines& args) { return run_recon(urls_, args); }
  std::string output_of(const Lines& args) {
    const RunResult result = recon(args);
    EXPECT_EQ(result.status, 0) << result.err << result.out;
    return result.out;
  }
  json answer_to(Lines args) {
    args.emplace_back("--json");
    return json::parse(output_of(args));
  }
  json state_of(const std::string& key) { return answer_to({"explain", "shop", key})["state"]; }
  void expect_refused(const Lines& args, const std::string& why) {
    const RunResult result = recon(args);
    EXPECT_EQ(result.status, 2) << result.out;
    EXPECT_THAT(result.err, HasSubstr(why));
  }

  // The passes have seen all that came before once they have linked a later pair.
  void await_passes() {
    const std::string id = fmt::format("later-{}", ++later_pairs_);
    const std::string amount = fmt::format("0.{:02}", later_pairs_);
    client_.publish({unkeyed("orders", id, amount, id), unkeyed("payments", id, amount, id)});
    ASSERT_TRUE(eventually([&] {
      return recon({"explain", "shop", "orders:" + id}).out.find("by pass exact") !=
             std::string::npos;
    }));
  }

  int later_pairs_ = 0;
};

TEST_F(HandLinks, ALinkIsJudgedAsOneAndIsOnRecord) {
  Node& node = serve(rules_with_passes("200ms"));
  client_.publish({unkeyed("orders", "1", "60.00", "ana"), unkeyed("orders", "2", "40.00", "ana"),
                   unkeyed("payments", "a", "90.00", "bo"),
                   unkeyed("payments", "b", "8.00", "bo")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 4}})"));

  EXPECT_THAT(output_of({"link", "shop", "orders:1", "orders:2", "payments:a"}),
              AllOf(HasSubstr("Linked 3 keys"), HasSubstr("mismatched"),
                    HasSubstr("amount: orders 100.00, payments 90.00")));
  const json unsigned_link = state_of("orders:1")["link"];
  EXPECT_NE(unsigned_link.value("by", ""), "");
  EXPECT_EQ(unsigned_link["reason"], "linked by hand");
  EXPECT_THAT(output_of({"breaks", "shop"}),
              AllOf(HasSubstr("in a link of 3 keys (manual)"), HasSubstr("at risk: 18.00")));

  const json joined =
      answer_to({"link", "shop", "payments:b", "orders:2", "--by", "cy", "--reason", "the rest"});
  EXPECT_EQ(joined["size"], 4);
  ASSERT_THAT(joined["states"], SizeIs(4));
  for (const json& state : joined["states"]) EXPECT_EQ(state["status"], "matched");
  EXPECT_THAT(
      output_of({"explain", "shop", "orders:1"}),
      AllOf(HasSubstr("with orders:2, payments:a, payments:b\n  by cy: the rest"),
            HasSubstr("discount of 2.00 in amount"),
            HasSubstr("linked      with orders:2, payments:a, payments:b, by cy (typed) at ")));

  ASSERT_NO_FATAL_FAILURE(await_passes());
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 6}, "links": {"exact": 1, "manual": 1}})"));
  EXPECT_THAT(output_of({"status"}), HasSubstr("1 exact, 1 manual"));
  EXPECT_TRUE(reaches(1, "recon_links", {{"pass", "manual"}}));
  EXPECT_THAT(node.metrics().find("recon_links", {{"pass", "any-payer"}}), SizeIs(1));

  EXPECT_EQ(answer_to({"unlink", "shop", "payments:a", "--by", "di"})["size"], 4);
  const json report = answer_to({"report", "shop"});
  EXPECT_EQ(report["adds_up"], true);
  EXPECT_EQ(report["keys"]["matched"], 6);
  EXPECT_EQ(report["keys"]["reopened"], 4);
  EXPECT_EQ(report["links"]["by_pass"]["exact"], json({{"at_start", 0}, {"at_end", 1}}));
  Lines deeds;
  for (const json& one : report["links"]["list"]) {
    deeds.push_back(fmt::format("{} {}: {}", one.value("done", ""), one["keys"].size(),
                                one.value("reason", "")));
  }
  EXPECT_THAT(deeds, ElementsAre("linked 3: linked by hand", "linked 4: the rest",
                                 "unlinked 4: unlinked by hand"));
  EXPECT_THAT(output_of({"report", "shop"}), HasSubstr("the rest"));
  EXPECT_EQ(answer_to({"verify", "shop"})["ok"], true);
  const json replay = answer_to({"replay", "shop", "-c", node.rule_file().string()});
  EXPECT_EQ(replay["changed"], 0);
  EXPECT_EQ(replay["keys"], 6);
}

TEST_F(HandLinks, WhatWasPartedStaysApartThroughRestarts) {
  Node& node = serve(rules_with_passes("2s"));
  client_.publish({unkeyed("orders", "1", "10.00", "ana"), unkeyed("payments", "a", "10.00", "ana"),
                   unkeyed("orders", "2", "20.00", "bo"), unkeyed("payments", "b", "20.00", "cy")});
  ASSERT_TRUE(status_shows(R"({"keys": {"matched": 2, "missing": 2}})"));
  EXPECT_THAT(output_of({"explain", "shop", "orders:1"}),
              HasSubstr("by pass exact: the same who, amount"));
  EXPECT_THAT(output_of({"explain", "shop", "orders:2"}),
              HasSubstr("payments:b, by pass any-payer: the same amount"));
  EXPECT_THAT(output_of({"breaks", "shop"}), HasSubstr("no payments; 1 suggestion"));

  EXPECT_EQ(answer_to({"unlink", "shop", "orders:1", "--by", "di", "--reason", "not hers"})["done"],
            "unlinked");
  EXPECT_EQ(answer_to({"unlink", "shop", "orders:2", "payments:b"})["done"], "dismissed");
  const auto expect_apart = [this] {
    ASSERT_NO_FATAL_FAILURE(await_passes());
    for (const char* key : {"orders:1", "payments:a", "orders:2", "payments:b"}) {
      const json state = state_of(key);
      EXPECT_NE(state["status"], "matched") << key;
      EXPECT_FALSE(state.contains("link") || state.contains("suggestions")) << state;
    }
  };
  expect_apart();
  node.restart();
  node.wait_ready();
  expect_apart();
  EXPECT_EQ(node.stop(), 0);
  node.wipe();
  node.start();
  node.wait_ready();
  expect_apart();
  EXPECT_THAT(
      output_of({"explain", "shop", "payments:a"}),
      AllOf(HasSubstr("unlinked    from orders:1, by di (typed) at "), HasSubstr(": not hers")));

  // Another partner may come, and a person may still link those that were parted.
  client_.publish({unkeyed("payments", "c", "10.00", "ana")});
  EXPECT_TRUE(eventually([&] { return state_of("orders:1").contains("link"); }));
  EXPECT_EQ(state_of("orders:1")["link"]["keys"], json::array({"payments:c"}));
  EXPECT_EQ(answer_to({"link", "shop", "orders:2", "payments:b"})["states"][0]["status"],
            "matched");
  EXPECT_EQ(answer_to({"verify", "shop"})["ok"], true);
}

TEST_F(HandLinks, TheSameNameInTwoScopesIsTwoKeys) {
  serve(rules_with_passes("1h", "scope: [firm]"));
  const std::string odd = "b in [c]";
  for (const std::string& firm : {std::string("acme"), odd}) {
    client_.publish({unkeyed("orders", "1", "10.00", "ana", firm),
                     unkeyed("payments", "a", "9.80", "bo", firm)});
  }
  client_.publish({unkeyed("payments", "only", "1.00", "bo")});
  ASSERT_TRUE(status_shows(R"({"keys": {"waiting": 5}})"));
  const std::string in_odd = R"( in ["b in \u005bc]"])";

  expect_refused({"link", "shop", "orders:1", "payments:only"}, "several scopes have this key");
  expect_refused({"link", "shop", "orders:1" + in_odd, "payments:only"}, "in another scope");
  expect_refused({"link", "shop", "orders:1 in [acme]", "payments:only"},
                 "give a JSON array of its firm");
  expect_refused({"link", "shop", "orders:1 in [0]", "payments:only"}, "is unknown");
  const json linked = answer_to({"link", "shop", "orders:1" + in_odd, "payments:a" + in_odd});
  EXPECT_EQ(linked["states"][0]["scope"], json::array({odd}));
  EXPECT_EQ(linked["states"][0]["status"], "matched");

  const json other = answer_to({"explain", "shop", R"(orders:1 in [ "acme" ])"});
  EXPECT_EQ(other["scope"], json::array({"acme"}));
  EXPECT_EQ(other["state"]["status"], "waiting");
  EXPECT_THAT(other["timeline"], SizeIs(1));
  EXPECT_EQ(answer_to({"report", "shop"})["links"]["list"][0]["scope"], json::array({odd}));
}

TEST_F(HandLinks, ARefusalSaysWhyAndChangesNothing) {
  Node& node = serve(rules_with_passes("1h"));
  client_.publish({unkeyed("orders", "1", "1.00", "a"), unkeyed("orders", "2", "2.00", "b"),
                   unkeyed("orders", "closed", "3.00", "c"), unkeyed("payments", "a", "4.00", "d"),
                   unkeyed("orders", "twice", "5.00", "e"),
                   unkeyed("orders", "twice", "6.00", "e")});
  ASSERT_NO_FATAL_FAILURE(await_passes());
  output_of({"resolve", "shop", "orders:closed", "--by", "ana", "--reason", "cancelled"});

  expect_refused({"link", "shop", "orders:1", "orders:1"}, "two different keys");
  expect_refused({"link", "shop", "orders:1", "orders:2"}, "of one source only, orders");
  expect_refused({"link", "shop", "orders:1", "payments:z"}, "payments:z is unknown");
  expect_refused({"link", "shop", "orders:closed", "payments:a"}, "orders:closed is resolved");
  expect_refused({"link", "shop", "orders:twice", "payments:a"}, "orders:twice is in conflict");
  expect_refused({"link", "shop", "orders:later-1", "payments:later-1"}, "already");
  expect_refused({"link", "shop", "orders:1", "payments:a", "--by", " "}, "--by is empty");
  expect_refused({"unlink", "shop", "orders:1"}, "orders:1 is in no link");
  expect_refused({"unlink", "shop", "orders:1", "payments:later-1"}, "is in another link");

  // What was seen as open is not unlinked once it has been linked.
  const json seen = answer_to({"explain", "shop", "orders:1"})["seen"];
  client_.publish({unkeyed("payments", "b", "1.00", "a")});
  ASSERT_TRUE(status_shows(R"({"links": {"exact": 2}})"));
  const json body = {
      {"keys", json::array({"orders:1", "payments:b"})}, {"by", "ana"}, {"seen", seen}};
  const HttpReply stale = http_post(node.http_port(), "/api/v1/shop/unlink", body.dump());
  EXPECT_EQ(stale.status, 409);
  EXPECT_THAT(stale.body, HasSubstr("orders:1 has changed meanwhile"));
  EXPECT_EQ(answer_to({"report", "shop"})["links"]["by_hand"], 0);
}

TEST_F(HandLinks, AResolutionShowsAllThatALinkHasAtRisk) {
  serve(rules_with_passes("100ms"));
  client_.publish({unkeyed("orders", "1", "900.00", "a"), unkeyed("payments", "a", "0.05", "b")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 2}})"));
  output_of({"link", "shop", "orders:1", "payments:a"});

  const auto preview = [this](Lines args) {
    args.insert(args.begin(), {"resolve", "shop", "--dry-run", "--json"});
    return json::parse(recon(args).out);
  };
  const json small = preview({"--max-amount", "0.05"});
  EXPECT_EQ(small["matched"], 0);
  EXPECT_EQ(small["skipped_counts"], json({{"linked with a key outside the filter", 1}}));
  for (const json& whole : {preview({"payments:a"}), preview({"--max-amount", "900"})}) {
    EXPECT_EQ(whole["matched"], 2);
    EXPECT_EQ(whole["at_risk"][0]["amount"], "899.95");
  }
  EXPECT_EQ(answer_to({"resolve", "shop", "payments:a", "--by", "a", "--reason", "b"})["resolved"],
            2);
}

TEST_F(HandLinks, UnlinkingOpensAResolvedLinkAgain) {
  serve(rules_with_passes("100ms"));
  client_.publish({unkeyed("orders", "1", "3.00", "a"), unkeyed("payments", "a", "1.00", "b")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 2}})"));
  output_of({"link", "shop", "orders:1", "payments:a"});
  output_of({"resolve", "shop", "payments:a", "--by", "ana", "--reason", "written off"});
  EXPECT_EQ(state_of("orders:1")["status"], "resolved");

  EXPECT_THAT(answer_to({"unlink", "shop", "orders:1"})["states"], SizeIs(2));
  EXPECT_TRUE(status_shows(R"({"keys": {"missing": 2, "resolved": 0}})"));
  const json report = answer_to({"report", "shop"});
  EXPECT_EQ(report["adds_up"], true);
  EXPECT_EQ(report["keys"]["resolved"], 2);
}

}  // namespace
}  // namespace recon::test
