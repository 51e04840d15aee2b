// recon load --backfill.
#include "tests/support/http_receiver.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

class Backfill : public Shop {
 protected:
  Backfill() { create_inputs(); }

  std::string rules(const std::string& payments = "") {
    const std::string hook = "webhook: '" + receiver_.url("/") + "'";
    const std::string plain = ShopRule{
        .settings = {"notify: {statuses: [missing, mismatched], " + hook + "}",
                     "actions: [{name: nudge, after: 30m, " + hook +
                         "}]"}}.text();
    return replaced(replaced(plain, "orders, key", "orders, time: at, key"), "payments, key",
                    "payments, time: at" + payments + ", key");
  }

  RunResult load(const std::string& payments, const Lines& flags) {
    Lines args = {"load", "shop",
                  "payments=" + folder_.write("p.csv", "id,paid,at\n" + payments).string(),
                  "orders=" + folder_.write("o.csv", kOrders).string()};
    args.insert(args.end(), flags.begin(), flags.end());
    return run_recon(urls_, args);
  }

  json last_of(const std::string& key) {
    EXPECT_TRUE(status_shows(R"({"unpublished": 0, "keys": {"waiting": 0}})"));
    outcomes_.read();
    return outcomes_.of_key(key).back().body;
  }

  static constexpr const char* kOrders =
      "id,total,at\nprompt,1,2020-03-02T10:00:00Z\nslow,1,2020-03-02T10:00:00Z\nunpaid,1,2020-03-"
      "02T10:00:00Z\n";
  static constexpr const char* kPayments =
      "prompt,1,2020-03-02T11:00:00Z\nslow,1,2020-03-02T11:00:01Z\n";

  HttpReceiver receiver_;
  TempDir folder_;
};

TEST_F(Backfill, GivesPastEventsTheirOwnDeadlinesAndPagesNobody) {
  serve(rules());
  ASSERT_EQ(load(kPayments, {"--backfill"}).status, 0);
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2, "missing": 1}})"));
  EXPECT_EQ(last_of("prompt")["late"], false);
  EXPECT_EQ(last_of("slow")["late"], true);
  EXPECT_EQ(last_of("slow")["first_seen"], "2020-03-02T10:00:00.000Z");
  EXPECT_EQ(last_of("unpaid")["deadline"], "2020-03-02T11:00:00.000Z");
  EXPECT_EQ(last_of("unpaid")["backfill"], true);
  EXPECT_THAT(outcomes_.summary(), ElementsAre("prompt matched", "slow matched", "unpaid missing"));

  ASSERT_EQ(load(kPayments, {"--backfill"}).status, 0);
  client_.publish({payment("unpaid", "2")});
  ASSERT_TRUE(eventually([&] { return !receiver_.requests().empty(); }));
  EXPECT_EQ(json::parse(receiver_.requests().front().body)["status"], "mismatched");
  EXPECT_TRUE(status_shows(R"({"events": {"accepted": 6, "duplicate": 5}})"));
  EXPECT_EQ(run_recon(urls_, {"verify", "shop"}).status, 0);
  EXPECT_EQ(json::parse(run_recon(urls_, {"report", "shop", "--json"}).out)["adds_up"], true);
}

TEST_F(Backfill, ABreakThatHasPagedIsAlsoHeardToEnd) {
  serve(replaced(rules(), "within: 1h", "within: 300ms"));
  const auto backfill = [&](const std::string& source, const std::string& header) {
    const std::string rows = header + "\nfresh,1,2099-01-01T00:00:00Z\n";  // counts as now
    return run_recon(urls_, {"load", "shop", "--backfill",
                             source + "=" + folder_.write(source + ".csv", rows).string()});
  };
  ASSERT_EQ(backfill("orders", "id,total,at").status, 0);
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 1}})"));
  EXPECT_FALSE(last_of("fresh").contains("backfill"));
  ASSERT_EQ(backfill("payments", "id,paid,at").status, 0);
  ASSERT_TRUE(status_shows(R"({"keys": {"matched": 1}})"));
  EXPECT_FALSE(last_of("fresh").contains("backfill"));
}

TEST_F(Backfill, PagesIfAskedAndTakesTheLatestValueByItsTime) {
  serve(rules(", expect: latest"));
  ASSERT_EQ(
      load(std::string(kPayments) + "prompt,7,2020-03-02T10:30:00Z\n", {"--backfill", "--notify"})
          .status,
      0);
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2, "missing": 1}})"));
  EXPECT_TRUE(eventually([&] { return receiver_.requests().size() == 2; }));
  EXPECT_FALSE(last_of("unpaid").contains("backfill"));
}

TEST_F(Backfill, NeedsEachSourcesTime) {
  serve(ShopRule().text());
  EXPECT_THAT(load(kPayments, {"--backfill"}).err, HasSubstr("`time`, which 'payments' lacks"));
}

}  // namespace
}  // namespace recon::test
