// `recon match` under rules with passes. What single records come to is in the scenarios.
#include <algorithm>
#include <random>
#include <set>

#include "tests/system/files/in_folder.h"

namespace recon::test {
namespace {

class PairedFiles : public InFolder {
 protected:
  // Both sources have the columns date, amount and text.
  void set_passes(const std::string& passes) {
    folder_.write("rule.yaml", R"(reconciliations:
  main:
    sources:
      a: &side {fields: {date: date, amount: amount, text: text}}
      b: *side
    compare: {amount: decimal}
    pair: )" + passes);
  }
  void write_rows(const std::string& name, const Lines& rows) {
    folder_.write(name, fmt::format("date,amount,text\n{}\n", fmt::join(rows, "\n")));
  }
  std::vector<json> outcomes(const std::string& more = "") {
    return json_lines(run_match(" match -c rule.yaml a='a*.csv' b='b*.csv' --all " + more).out);
  }
  json totals() {
    return json::parse(run_match(" match -c rule.yaml a='a*.csv' b='b*.csv' --summary")
                           .out)["reconciliations"]["main"];
  }
};

TEST_F(PairedFiles, OverlappingDownloadsAddNothingAndTwinsStayTwo) {
  set_passes("[{same: [amount, date]}]");
  const std::string fare = "2026-01-30,-4.60,Ferry";
  write_rows("a.csv", {"2026-01-20,-7.25,Bakery", fare, fare, "2026-02-03,-910.00,Rent"});
  write_rows("b1.csv", {"2026-01-20,-7.25,Bakery", fare});
  folder_.write("b2.csv",
                "text;amount;date\r\nFerry;-4.60;2026-01-30\r\n\"Ferry\";-4.60;2026-01-30\r\nRent;-"
                "910.00;2026-02-03\r\n");
  const json all = totals();
  EXPECT_EQ(all["keys"]["matched"], 8);
  EXPECT_EQ(all["keys"]["missing"], 0);
  EXPECT_EQ(all["sources"]["b"]["duplicate"], 1);
  EXPECT_EQ(all["links"], json({{"pass-1", 4}}));
}

TEST_F(PairedFiles, NeitherTheOrderOfRowsNorTheThreadsChangeALink) {
  set_passes(
      R"([{same: amount, near: {date: 3d}}, {same: text, adds_up: amount}, {near: {amount: 5%}, similar: text}])");
  std::mt19937 random(7);
  std::array<Lines, 2> rows;
  for (int i = 0; i < 600; ++i) {
    const auto row = [&, name = random() % 150](std::size_t cents) {
      return fmt::format("2026-03-{:02},{}.{:02},Firm {:x} of {:x}", 1 + random() % 9, cents / 100,
                         cents % 100, name * 7919, name * 104729);
    };
    const std::size_t cents = i % 3 == 0 ? 500 * (1 + random() % 20) : 1000 + random() % 900'000;
    rows[0].push_back(row(cents));
    if (i % 7 == 0) rows[1].insert(rows[1].end(), {row(cents / 4), row(cents - cents / 4)});
    if (i % 7 > 1) rows[1].push_back(row(cents + (i % 7 == 2 ? cents / 50 : 0)));
  }
  std::vector<std::vector<json>> results;
  for (const char* threads : {"1", "2", "5"}) {
    for (Lines& side : rows) std::ranges::shuffle(side, random);
    write_rows("a.csv", rows[0]);
    write_rows("b.csv", rows[1]);
    for (json& outcome : results.emplace_back(outcomes(fmt::format("--threads {}", threads))))
      outcome.erase("sources");
  }
  EXPECT_TRUE(results[0] == results[1] && results[0] == results[2]);
  const json links = totals()["links"];
  for (const char* pass : {"pass-1", "pass-2", "pass-3"}) EXPECT_GT(links[pass], 10) << pass;
  EXPECT_TRUE(std::ranges::any_of(results[0],
                                  [](const json& each) { return each.contains("suggestions"); }));
}

TEST_F(PairedFiles, AFewAlikeTextsAreLinkedAndStrangersAreNot) {
  set_passes("[{near: {amount: 5%, date: 5d}, similar: text}]");
  write_rows("a.csv",
             {"2026-03-01,100.00,Okonkwo Roofing", "2026-03-01,100.00,Lindqvist & Daughters",
              "2026-03-02,100.00,Pereira Glass"});
  write_rows("b.csv",
             {"2026-03-02,100.00,LINDQVIST DAUGH", "2026-03-02,100.00,SEPA OKONKWO ROOFING LTD",
              "2026-03-02,100.00,Tanaka Bicycles"});
  std::map<std::string, std::string> texts;  // by key
  const std::vector<json> all = outcomes();
  for (const json& each : all)
    texts[each["key"]] =
        each["sources"][each["key"].get<std::string>().substr(0, 1)]["fields"]["text"];
  std::map<std::string, std::string> partners;
  for (const json& each : all) {
    if (each.contains("link") && each["sources"]["a"]["count"] == 1)
      partners[texts[each["key"]]] = texts[each["link"]["keys"][0]];
  }
  EXPECT_THAT(partners,
              testing::ElementsAre(testing::Pair("Lindqvist & Daughters", "LINDQVIST DAUGH"),
                                   testing::Pair("Okonkwo Roofing", "SEPA OKONKWO ROOFING LTD")));
}

TEST_F(PairedFiles, ASearchThatRunsOutSaysSoAndLeavesItsRecordsToNoWeakerPass) {
  set_passes("[{name: equal, same: amount}, {name: weak, same: text}]");
  Lines rows;
  for (int i = 0; i < 2000; ++i) rows.push_back(fmt::format("2026-03-01,9.99,customer {}", i));
  write_rows("a.csv", rows);
  write_rows("b.csv", rows);
  const std::vector<json> all = outcomes();
  ASSERT_EQ(all.size(), 4000);
  for (const json& each : all) {
    ASSERT_EQ(each["status"], "missing");
    ASSERT_EQ(each["unfinished"], json({"equal"}));
  }
}

TEST_F(PairedFiles, ASumAmongManyAmountsIsTakenForChance) {
  set_passes("[{adds_up: amount}]");
  std::mt19937 random(3);
  Lines rows;
  for (int i = 0; i < 28; ++i)
    rows.push_back(fmt::format("2026-03-01,{}.{:02},x", 100 + random() % 200, random() % 100));
  write_rows("a.csv", rows);
  for (int amount = 800; amount < 810; ++amount) {
    write_rows("b.csv", {fmt::format("2026-03-01,{}.37,x", amount)});
    EXPECT_EQ(totals()["keys"]["matched"], 0) << amount;
  }
}

TEST_F(PairedFiles, AFewTextsThatShareOnlyTheirCommonWordsAreNotLinked) {
  set_passes("[{near: {amount: 5%, date: 5d}, similar: text}]");
  for (const auto& [one, other] : {std::pair("Payment to John Smith", "Payment to Mary Jones"),
                                   std::pair("Invoice 1001", "Invoice 1002")}) {
    write_rows("a.csv", {fmt::format("2026-03-01,100.00,{}", one)});
    write_rows("b.csv", {fmt::format("2026-03-01,100.00,{}", other)});
    EXPECT_EQ(totals()["keys"]["missing"], 2) << one;
  }
}

TEST_F(PairedFiles, TwinSumsAreLinkedOneAfterAnother) {
  set_passes("[{adds_up: amount}]");
  write_rows("a.csv",
             {"2026-03-01,100,x", "2026-03-01,100,x", "2026-03-01,250,x", "2026-03-01,250,x"});
  write_rows("b.csv", {"2026-03-01,350,x", "2026-03-01,350,x", "2026-03-01,350,x"});
  const json all = totals();
  EXPECT_EQ(all["links"]["pass-1"], 2);
  EXPECT_EQ(all["keys"]["missing"], 1);
}

TEST_F(PairedFiles, WindowsNarrowASearchWhicheverComesFirst) {
  std::mt19937 random(5);
  Lines sales;
  Lines deposits;
  for (int day = 0; day < 1000; ++day) {
    const std::string date = format_time(day * kDay);
    std::size_t total = 0;
    for (int sale = 0; sale < 2; ++sale) {
      const std::size_t amount = 1'000'000 + random() % 900'000'000;
      sales.push_back(fmt::format("{},{},x", date, amount));
      total += amount;
    }
    deposits.push_back(fmt::format("{},{},x", date, total));
  }
  write_rows("a.csv", sales);
  write_rows("b.csv", deposits);
  set_passes("[{near: {date: 1d}, adds_up: amount}]");
  EXPECT_EQ(totals()["keys"]["matched"], 3000);
  write_rows("b.csv", sales);
  set_passes("[{near: {date: 2000d, amount: 0.05}}]");
  EXPECT_EQ(totals()["keys"]["matched"], 4000);
}

TEST_F(PairedFiles, AScopeIsShownBesideTheKey) {
  set_passes("[{same: amount}]\n    scope: text");
  write_rows("a.csv", {"2026-03-01,5,x in [", "2026-03-01,5,y"});
  write_rows("b.csv", {"2026-03-01,5,x in ["});
  std::multiset<std::string> found;
  for (const json& each : outcomes()) {
    EXPECT_THAT(each["key"].get<std::string>(), testing::MatchesRegex("[ab]:[0-9a-f]{16}"));
    found.insert(each["scope"][0].get<std::string>() + " " + each["status"].get<std::string>());
  }
  EXPECT_THAT(found, testing::ElementsAre("x in [ matched", "x in [ matched", "y missing"));
}

}  // namespace
}  // namespace recon::test
