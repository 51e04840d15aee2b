#include "tests/support/http_receiver.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

class Applying : public Shop {
 protected:
  Applying() { create_inputs(); }

  RunResult apply(const std::string& rules, Lines more, const std::string& typed = "") {
    Lines args = {recon_binary(), "apply", "-c", folder_.write("next.yaml", rules),
                  "--nats",       urls_};
    args.insert(args.end(), more.begin(), more.end());
    return run(args, {.input = typed});
  }

  const std::string first_ = ShopRule{.shards = 2}.text();
  const std::string tolerant_ = replaced(first_, "type: decimal", "type: decimal, tolerance: 1");
  TempDir folder_;
};

TEST_F(Applying, DoesWhatItsDryRunSaysAndOutlastsAnOlderFile) {
  Node& node = serve(first_);
  client_.publish({order("a"), payment("a", "10.50"), order("b"), payment("b", "12.00")});
  EXPECT_TRUE(status_shows(R"({"keys": {"mismatched": 2}})"));

  const json planned = json::parse(apply(tolerant_, {"--dry-run", "--json"}).out);
  EXPECT_EQ(planned["differences"], json({"compare.amount.tolerance: 0, now 1"}));
  EXPECT_EQ(planned["replay"]["changes"].size(), 1);
  EXPECT_EQ(apply(tolerant_, {}, "n\n").status, 2);
  EXPECT_TRUE(status_shows(R"({"version": 1})"));

  EXPECT_THAT(apply(tolerant_, {"shop"}, "y\n").out, HasSubstr("Version 2 of shop is in force"));
  const json after = {{"version", 2}, {"keys", planned["replay"]["would_be"]["keys"]}};
  EXPECT_TRUE(status_shows(after.dump()));
  node.restart();
  EXPECT_TRUE(status_shows(after.dump()));
  EXPECT_THAT(apply(tolerant_, {}).out, HasSubstr("runs this rule already, as version 2"));
}

TEST_F(Applying, RefusesWhatTheKeysOrTheStreamsCannotBear) {
  serve(first_);
  EXPECT_THAT(apply(ShopRule{.shards = 4}.text(), {"--yes"}).err,
              AllOf(HasSubstr("shards cannot change"), HasSubstr("--rebuild")));
  EXPECT_THAT(apply(replaced(first_, "shop.payments", "typo"), {"--yes"}).err, HasSubstr("typo"));
  EXPECT_TRUE(status_shows(R"({"version": 1})"));
}

TEST_F(Applying, OverHttpNeitherAddsNorShowsAWebhook) {
  const HttpReceiver receiver;
  const Node& node = serve(first_ + "    notify: {statuses: missing, webhook: '" +
                           receiver.url("/unguessable") + "'}\n");
  const auto post = [&](const std::string& yaml) {
    return http_post(node.http_port(), "/api/v1/shop/apply", json{{"rules", yaml}}.dump());
  };
  EXPECT_EQ(post(first_ + "    notify: {statuses: missing, webhook: '${HOOK}'}\n").status, 403);
  EXPECT_THAT(post(tolerant_).body,
              AllOf(HasSubstr("webhook.url: changed"), Not(HasSubstr("unguessable"))));
  EXPECT_TRUE(status_shows(R"({"version": 2})"));
}

TEST_F(Applying, ShowsThatACalendarHasRunOutUntilAVersionRenewsIt) {
  const auto with_holiday = [](const std::string& day) {
    return ShopRule{.settings = {"calendar: {timezone: Asia/Tokyo, holidays: [" + day + "]}"}}
        .text();
  };
  const Node& node = serve(with_holiday("2020-01-01"));
  const auto problems = [this] { return status_of(urls_, "shop")["problems"].dump(); };
  EXPECT_TRUE(eventually(
      [&] { return problems().find("lacks holidays after 2020") != std::string::npos; }));
  EXPECT_EQ(node.metrics().sum("recon_calendar_end_timestamp_seconds"), 1'609'426'800);
  EXPECT_EQ(apply(with_holiday("2098-01-01"), {"--yes"}).status, 0);
  EXPECT_TRUE(eventually([&] { return problems() == "[]"; }));
}

}  // namespace
}  // namespace recon::test
