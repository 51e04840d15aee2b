// recon apply --rebuild, on real nodes.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <atomic>
#include <future>

#include "engine/partition.h"
#include "tests/support/http_receiver.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

Event charge(const std::string& key, const std::string& amount = "10.00") {
  return {"shop.payments", json{{"id", "ch-" + key}, {"order", key}, {"paid", amount}}.dump()};
}

class Rebuilt : public Shop {
 protected:
  RunResult recon(const Lines& args) { return run_recon(urls_, args); }
  RunResult rebuild(const std::string& rules, const Lines& more = {"--yes"}) {
    Lines args = {"apply", "-c", folder_.write("next.yaml", rules), "--rebuild"};
    args.insert(args.end(), more.begin(), more.end());
    return recon(args);
  }
  json answer_to(Lines args) {
    args.emplace_back("--json");
    return json::parse(recon(args).out);
  }
  Lines statuses_of(const std::string& key) {
    EXPECT_TRUE(status_shows(R"({"unpublished": 0})"));
    outcomes_.read();
    Lines statuses;
    for (const Published& each : outcomes_.of_key(key)) statuses.push_back(each.detail);
    return statuses;
  }

  const std::string wrong_ = ShopRule{.within = kShortWithin, .shards = 4}.text();
  const std::string right_ = replaced(wrong_, "payments, key: id", "payments, key: order");
  TempDir folder_;
};

TEST_F(Rebuilt, MendsAKeyAndReshardsUnderLoadThroughAKill) {
  client_.create_stream("ORDERS", {"shop.orders.*"});
  client_.create_stream("PAYMENTS", {"shop.payments.*"});
  const auto reading = [](const std::string& rules, const std::string& token) {
    return replaced(replaced(rules, "shop.orders", "'shop.orders." + token + "'"), "shop.payments",
                    "'shop.payments." + token + "'");
  };
  const std::string before = reading(wrong_, "*");
  const std::string after =
      reading(replaced(right_, "shards: 4", "shards: 16\n    partitions: 2"), "{partition}");
  for (const char* name : {"a", "b"}) add_node({.name = name, .rules = before});
  for (Node& node : nodes_) node.wait_ready();

  // Of each twenty keys, one is never paid.
  std::atomic<bool> is_over = false;
  auto load = std::async(std::launch::async, [&] {
    Client producer(urls_);
    int keys = 0;
    for (; keys < 2000 || !is_over; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      Events events;
      for (const int end = keys + 20; keys < end; ++keys) {
        const std::string key = fmt::format("k{}", keys);
        const std::size_t first = events.size();
        events.push_back(order(key));
        if (keys % 20 != 0) events.push_back(charge(key));
        const std::uint32_t partition =
            partition_of_key({.partitions = 2, .sources = {Source()}}, key);
        for (Event& each : std::span(events).subspan(first))
          each.subject += fmt::format(".{}", partition);
      }
      producer.publish(events);
    }
    return keys;
  });
  outcomes_.wait_for(2000);
  auto applying = std::async(std::launch::async, [&] { return rebuild(after); });
  EXPECT_TRUE(eventually(
      [&] { return !client_.run(client_.broker().find_streams("_recon.shop.log.*")).empty(); }));
  nodes_.front().kill();
  nodes_.front().start();
  EXPECT_EQ(applying.get().status, 0);
  EXPECT_TRUE(status_shows(R"({"version": 2, "shards": {"serving": 16}})"));
  is_over = true;
  const int keys = load.get();

  EXPECT_TRUE(status_shows(json{
      {"keys", {{"matched", keys / 20 * 19}, {"missing", keys / 20}, {"waiting", 0}}},
      {"events", {{"accepted", keys / 20 * 39}, {"duplicate", 0}, {"rejected", 0}}},
      {"unpublished", 0}}.dump()));
  std::map<std::string, std::string> last;
  for (const Published& each : outcomes_.read()) last[each.key()] = each.detail;
  std::map<std::string, int> counts;
  for (const auto& [key, status] : last) ++counts[key.substr(0, 1) + " " + status];
  const int withdrawn = counts["c withdrawn"];
  EXPECT_GT(withdrawn, 900);
  EXPECT_EQ(counts, (std::map<std::string, int>{{" rule", 1},
                                                {"c withdrawn", withdrawn},
                                                {"k matched", keys / 20 * 19},
                                                {"k missing", keys / 20}}));
  EXPECT_THAT(outcomes_.numbering_faults(), IsEmpty());
  EXPECT_EQ(recon({"verify", "shop"}).status, 0);
  const json report = answer_to({"report", "shop"});
  EXPECT_EQ(report["adds_up"], true);
  EXPECT_NEAR(report["match_rate"].get<double>(), 0.95, 1e-6);
  EXPECT_EQ(report["sources"]["orders"]["completeness"], 1);
  EXPECT_EQ(report["versions"][1]["rebuild"]["withdrawn"], withdrawn);
}

TEST_F(Rebuilt, DoesWhatItsDryRunSaysAndKeepsResolutionsOfTheSameCase) {
  create_inputs();
  const HttpReceiver receiver;
  const std::string notify =
      "    notify: {statuses: missing, webhook: '" + receiver.url("/") + "'}\n";
  Node& node = serve(wrong_ + notify);
  client_.publish({order("a"),
                   charge("a"),
                   order("lone"),
                   order("odd"),
                   charge("odd", "9.00"),
                   {"shop.payments", R"({"order":"b","paid":"10.00"})"},
                   order("b"),
                   {"shop.payments", R"({"id":"ch-c","paid":"10.00"})"}});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 7}, "events": {"rejected": 1}})"));
  EXPECT_EQ(
      recon({"resolve", "shop", "lone", "odd", "--by", "ana", "--reason", "known", "--yes"}).status,
      0);
  EXPECT_THAT(recon({"apply", "-c", folder_.write("plain.yaml", right_ + notify), "--yes"}).err,
              HasSubstr("use --rebuild"));

  const json planned = json::parse(rebuild(right_ + notify, {"--dry-run", "--json"}).out);
  EXPECT_EQ(planned["rebuild"]["from"], nullptr);
  EXPECT_EQ(planned["replay"]["would_be"]["keys"]["matched"], 2);
  EXPECT_THAT(rebuild(right_ + notify).out, HasSubstr("Version 2 of shop is in force"));
  const char* const totals = R"({"version": 2, "events": {"rejected": 1},
      "keys": {"matched": 2, "missing": 0, "mismatched": 1, "resolved": 1}})";
  EXPECT_TRUE(status_shows(totals));
  EXPECT_THAT(statuses_of("a"), ElementsAre("missing", "matched"));
  EXPECT_THAT(statuses_of("ch-a"), ElementsAre("missing", "withdrawn"));
  EXPECT_THAT(statuses_of("lone"), ElementsAre("missing", "resolved"));
  EXPECT_THAT(statuses_of("odd"), ElementsAre("missing", "resolved", "mismatched"));
  EXPECT_EQ(answer_to({"explain", "shop", "lone"})["state"]["reason"], "known");
  Lines story;
  const json explained = answer_to({"explain", "shop", "a"});
  for (const json& entry : explained["timeline"]) {
    story.push_back(entry.value("source", entry.value("status", "")));
    EXPECT_FALSE(entry.value("id", json("")).is_null());
  }
  EXPECT_THAT(story, testing::UnorderedElementsAre("orders", "payments", "missing", "matched"));
  EXPECT_THAT(recon({"explain", "shop", "ch-a"}).out, HasSubstr("withdrawn"));
  const std::vector<json> rejected = json_lines(recon({"rejected", "shop", "--json"}).out);
  ASSERT_THAT(rejected, SizeIs(1));
  EXPECT_THAT(rejected[0]["reason"].get<std::string>(), HasSubstr("order"));
  EXPECT_TRUE(eventually([&] { return receiver.requests().size() == 7 + 3; }));

  node.restart();  // with the old file
  EXPECT_TRUE(status_shows(totals));
  EXPECT_EQ(recon({"resolve", "shop", "odd", "--by", "ana", "--reason", "fee", "--yes"}).status, 0);
  EXPECT_EQ(recon({"verify", "shop"}).status, 0);
  EXPECT_EQ(recon({"remove", "shop", "--yes"}).status, 0);
  EXPECT_THAT(client_.run(client_.broker().find_streams("_recon.shop.>")), IsEmpty());
}

TEST_F(Rebuilt, SaysWhichKeysItMustCarryOverAndLeavesThemAsTheyAre) {
  create_inputs();
  serve(wrong_);
  client_.publish({order("old"), charge("old"), {"shop.payments", "no JSON"}});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 2}})"));
  client_.purge("PAYMENTS");
  client_.publish({order("both")});
  client_.publish({charge("new"), charge("both")});
  client_.publish({order("new")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 6}})"));

  EXPECT_THAT(rebuild(right_).out,
              AllOf(HasSubstr("stream PAYMENTS no longer has its first"),
                    HasSubstr("with 3 breaks:"), HasSubstr("\n  ch-old  missing\n")));
  EXPECT_TRUE(status_shows(
      R"({"version": 2, "keys": {"missing": 2, "matched": 2}, "events": {"accepted": 6, "rejected": 1}})"));
  EXPECT_THAT(statuses_of("ch-old"), ElementsAre("missing"));
  EXPECT_THAT(statuses_of("ch-new"), ElementsAre("missing", "withdrawn"));
  EXPECT_THAT(json_lines(recon({"rejected", "shop", "--json"}).out), SizeIs(1));
  EXPECT_EQ(answer_to({"explain", "shop", "ch-old"})["state"]["sources"]["payments"]["events"][0],
            json({{"stream", "PAYMENTS"}, {"sequence", 1}}));
  client_.publish({charge("old")});
  EXPECT_TRUE(status_shows(R"({"keys": {"missing": 1, "matched": 3}})"));
}

struct Renaming {
  const char* name;
  Lines edits;  // each text, and what replaces it
  const char* keys;
};

class RebuiltWithNewNames : public Rebuilt, public testing::WithParamInterface<Renaming> {};

INSTANTIATE_TEST_SUITE_P(
    Each, RebuiltWithNewNames,
    testing::Values(
        Renaming{"Source",
                 {"  payments:", "  psp:"},
                 R"({"missing": 1, "mismatched": 2, "matched": 1})"},
        Renaming{"Field", {"amount", "gross"}, R"({"missing": 1, "mismatched": 2, "matched": 1})"},
        Renaming{"SourceAndFilter",
                 {"  payments: {", "  psp: {where: {kind: {exists: false}}, "},
                 R"({"missing": 2, "mismatched": 1, "matched": 1})"},
        Renaming{"FieldAndPath",
                 {"amount", "gross", ": total", ": {first: [sum, total]}"},
                 R"({"conflict": 3, "matched": 1})"}),
    [](const auto& info) { return info.param.name; });

TEST_P(RebuiltWithNewNames, NoCarriedKeyMatchesForWantOfThem) {
  create_inputs();
  serve(right_);
  client_.publish({order("short"), order("unpaid"), order("later"), order("paid"),
                   charge("short", "5"), charge("paid")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 2, "mismatched": 1, "matched": 1}})"));
  std::string next = right_;
  const Lines& edits = GetParam().edits;
  for (std::size_t at = 0; at < edits.size(); at += 2)
    next = absl::StrReplaceAll(next, {{edits[at], edits[at + 1]}});
  ASSERT_EQ(rebuild(next, {"--yes", "--from", format_time(wall_time())}).status, 0);
  client_.publish({charge("later", "3")});
  EXPECT_EQ(recon({"apply", "-c", folder_.write("plain.yaml", next + "    history: 8d\n"), "--yes"})
                .status,
            0);
  EXPECT_TRUE(status_shows(fmt::format(R"({{"version": 3, "keys": {}}})", GetParam().keys)));
}

TEST_F(Rebuilt, AKeyThatLosesItsSourceMissesTheOneThatAVersionHasAdded) {
  create_inputs();
  client_.create_stream("PSP", {"psp"});
  const std::string slow = replaced(ShopRule().text(), "payments, key: id", "payments, key: order");
  serve(slow);
  client_.publish({order("unpaid"), charge("lone")});
  ASSERT_TRUE(status_shows(R"({"keys": {"waiting": 2}})"));
  const std::string both = replaced(
      slow,
      "    compare:", "      psp: {subject: psp, key: id, fields: {amount: paid}}\n    compare:");
  ASSERT_EQ(recon({"apply", "-c", folder_.write("plain.yaml", both), "--yes"}).status, 0);
  const std::string next =
      replaced(replaced(both, "      payments:", "#"), "within: 1h", "within: 1s");
  ASSERT_EQ(rebuild(next, {"--yes", "--from", format_time(wall_time())}).status, 0);
  EXPECT_TRUE(status_shows(R"({"version": 3, "keys": {"missing": 2, "matched": 0}})"));
}

TEST_F(Rebuilt, ACorrectionUpsetsACarriedMatchThatCannotBeCompared) {
  create_inputs();
  const std::string rules = replaced(right_, "key: order", "key: order, expect: latest");
  serve(rules);
  client_.publish({order("a"), charge("a"), order("b"), charge("b")});
  ASSERT_TRUE(status_shows(R"({"keys": {"matched": 2}})"));
  client_.purge("ORDERS");
  const std::string next = absl::StrReplaceAll(rules, {{"amount", "gross"}, {": total", ": sum"}});
  ASSERT_EQ(rebuild(next).status, 0);
  client_.publish({charge("a", "3")});
  EXPECT_TRUE(status_shows(R"({"version": 2, "keys": {"conflict": 1, "matched": 1}})"));
}

TEST_F(Rebuilt, CanBeCancelledAndBegunAgain) {
  create_inputs();
  Node& node = serve(wrong_);
  client_.publish({order("a"), charge("a")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 2}})"));
  EXPECT_THAT(recon({"apply", "shop", "--cancel"}).err, HasSubstr("is not being rebuilt"));
  node.stop();
  auto applying = std::async(std::launch::async, [&] { return rebuild(right_); });
  EXPECT_TRUE(status_shows(R"({"rebuild": {"version": 2, "taking_over": false}})"));
  EXPECT_THAT(rebuild(right_).err, HasSubstr("is being rebuilt as version 2"));
  EXPECT_EQ(recon({"apply", "shop", "--cancel"}).status, 0);
  EXPECT_THAT(applying.get().err, HasSubstr("has been cancelled"));
  node.start();
  EXPECT_TRUE(status_shows(R"({"version": 1, "keys": {"missing": 2}})"));
  EXPECT_EQ(status_of(urls_, "shop").at("rebuild"), nullptr);
  EXPECT_EQ(rebuild(right_).status, 0);
  EXPECT_TRUE(status_shows(R"({"version": 2, "keys": {"missing": 0, "matched": 1}})"));
}

TEST_F(Rebuilt, KeepsWhatPeopleHaveLinkedAndPartedUnderANewScope) {
  create_inputs();
  const std::string rules = R"(reconciliations:
  shop:
    within: 300ms
    sources:
      orders: {subject: shop.orders, id: id, fields: {amount: amount, firm: firm}}
      payments: {subject: shop.payments, id: id, fields: {amount: amount, firm: firm}}
    compare: {amount: decimal}
    pair: [{name: exact, same: [amount]}]
)";
  serve(rules);
  const auto file = [&](const std::string& source, const std::string& rows) {
    return source + "=" + folder_.write(source + ".csv", "id,amount,firm\n" + rows).string();
  };
  ASSERT_EQ(recon({"load", "shop", file("orders", "1,5,x\n2,6,x\n3,7,x\n4,8,x\n5,9,x\n"),
                   file("payments", "a,11,x\nb,7,x\nc,8,y\nd,9,x\n")})
                .status,
            0);
  ASSERT_TRUE(status_shows(R"({"keys": {"matched": 6, "missing": 3}})"));
  EXPECT_EQ(recon({"link", "shop", "orders:1", "orders:2", "payments:a"}).status, 0);
  EXPECT_EQ(recon({"unlink", "shop", "orders:3"}).status, 0);

  EXPECT_EQ(rebuild(rules + "    scope: [firm]\n").status, 0);
  EXPECT_TRUE(status_shows(
      R"({"version": 2, "keys": {"matched": 5, "missing": 4}, "links": {"manual": 1, "exact": 1}})"));
  EXPECT_THAT(statuses_of("orders:1"), ElementsAre("missing", "matched"));
  EXPECT_THAT(statuses_of("orders:3"), ElementsAre("matched", "missing"));
  EXPECT_THAT(statuses_of("orders:4"), ElementsAre("matched", "missing"));
  EXPECT_THAT(statuses_of("orders:5"), ElementsAre("matched"));
  EXPECT_EQ(recon({"verify", "shop"}).status, 0);
}

TEST_F(Rebuilt, ReadsAConnectorsCopyAgainAndDoesWithoutASource) {
  std::filesystem::create_directory(folder_ / "in");
  folder_.write("in/1.csv", "id,order,paid\nch-a,a,10.00\n");
  client_.create_stream("ORDERS", {"shop.orders", "shop.parcels"});
  const auto from_files = [this](const std::string& rules) {
    return replaced(rules, "subject: shop.payments",
                    "files: '" + (folder_ / "in/*.csv").string() + "'");
  };
  serve(replaced(from_files(wrong_),
                 "    compare:", "      parcels: {subject: shop.parcels, key: id}\n    compare:"));
  client_.publish({order("a"), order("b")});
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 3}})"));
  EXPECT_EQ(rebuild(from_files(right_)).status, 0);
  EXPECT_TRUE(status_shows(R"({"version": 2, "keys": {"matched": 1, "missing": 1}})"));
  folder_.write("in/2.csv", "id,order,paid\nch-b,b,10.00\n");
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2, "missing": 0}, "events": {"accepted": 4}})"));
}

}  // namespace
}  // namespace recon::test
