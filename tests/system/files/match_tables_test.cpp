// `recon match` on whole tables, without a rule file.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>
#include <tuple>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace recon::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class MatchTables : public testing::Test {
 protected:
  void write(const std::string& a, const std::string& b) {
    folder.write("a", a);
    folder.write("b", b);
  }

  RunResult shell(const std::string& line) {
    return run({"bash", "-c", "recon() { \"$0\" \"$@\"; }; " + line, recon_binary()},
               {.directory = folder.path()});
  }
  RunResult match(const std::string& options) { return shell("recon match a b " + options); }

  json totals(const std::string& options) {
    const RunResult result = match(options + " --summary");
    EXPECT_LT(result.status, 2) << result.err;
    return json::parse(result.out).at("reconciliations").at("files");
  }
  std::string differences(const std::string& options) {
    return totals(options).at("differences").dump();
  }

  void expect_refusal(const std::string& options, const std::string& message) {
    const RunResult result = match(options);
    EXPECT_EQ(result.status, 2) << options;
    EXPECT_THAT(result.err, HasSubstr(message));
  }

  TempDir folder;
};

TEST_F(MatchTables, CompareAColumnThatOneFileRepeats) {
  const std::string once = "id,name,Amt\n1,Ann,10.50\n";
  for (const std::string name : {"Amt", "amt"}) {
    const std::string twice = "id,name," + name + ",id," + name + "\n1,Ann,99,1,99\n";
    for (const auto& [first, second] : {std::pair(once, twice), std::pair(twice, once)}) {
      write(first, second);
      EXPECT_EQ(differences("--key id --compare-all"), R"({"Amt":1,"name":0})");
      EXPECT_EQ(match("--key id --compare-all").err, "");
    }
  }
  write(once, "id,name,Amt,Amt\n1,Ann,10.50,99\n");
  EXPECT_NE(match("--key id --compare-all").status, 0);
}

TEST_F(MatchTables, CompareEverySharedColumnAndNameTheOthers) {
  write("id,name,Unit Price,qty,old\n1,bolt,1.0,4,x\n2,nut,2,9,x\n3,rivet,3,30,x\n",
        "qty,new,ID,unit_price,name\n5,y,1,1,bolt\n8,y,2,2.00,washer\n30,y,3,3,rivet\n");
  EXPECT_EQ(differences("--key id --compare-all"), R"({"Unit Price":0,"name":1,"qty":2})");
  const RunResult result = match("--key id --compare-all --format table");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.err, "not compared, as only in a: 'old'\nnot compared, as only in b: 'new'\n");
  EXPECT_THAT(result.out, HasSubstr("DIFFERS IN  KEYS\nqty            2\nname           1\n"));

  EXPECT_EQ(differences("--key id --compare-all --except qty,unit_price --compare old=new"),
            R"({"name":1,"old":3})");
  EXPECT_EQ(match("--key id --compare-all --except old --except new").err, "");
  expect_refusal("--key id --compare-all --except qyt", "no file has a column 'qyt'");
  expect_refusal("--key id --compare '*'", "--compare-all");
  expect_refusal("--key id --except qty", "--compare-all");
  expect_refusal("--key id --compare-all --except 'name, qty, unit_price'", "share no column");
}

TEST_F(MatchTables, MayComeThroughPipesOrBeEmpty) {
  write("id,n\n1,2\n", "id,n\n1,3\n");
  const RunResult piped = shell("gzip <a | recon match - <(cat b) --key id --compare-all");
  EXPECT_EQ(piped.status, 1) << piped.err;
  EXPECT_THAT(piped.out, HasSubstr(R"("field":"n")"));
  folder.write("a", "");
  EXPECT_EQ(totals("--key id --compare-all")["keys"]["missing"], 1);
}

TEST_F(MatchTables, LeaveNoColumnOutInSilence) {
  write("id,n,n,,$subject\n1,1,2,3,4\n", "id,n,n,,$subject\n1,1,0,0,0\n");
  EXPECT_EQ(differences("--key id --compare-all"), R"({"#4":1,"n#1":0,"n#2":1})");
  EXPECT_THAT(match("--key id --compare-all").err, HasSubstr("no path can name it: '$subject'"));
}

TEST_F(MatchTables, AListIsSplitUnlessAColumnHasThatName) {
  const std::string header = "id,net,gross,\"fee, EUR\"\n";
  write(header + "1,1,2,3\n", header + "1,1,0,0\n");
  EXPECT_EQ(differences("--key id --compare net,gross"), R"({"gross":1,"net":0})");
  EXPECT_EQ(differences("--key id,net --compare 'fee, EUR'"), R"({"fee, EUR":1})");
  EXPECT_EQ(differences("--key id --compare net=gross,gross=net"), R"({"gross":1,"net":1})");
  expect_refusal("--key id --compare net,", "must be one column's name");
}

TEST_F(MatchTables, JsonIsComparedByValueInEveryMemberThatAnyRecordHas) {
  write(R"({"id":1,"prefs":{"theme":"dark","size":2},"none":null}
{"id":2,"prefs":{"theme":"light","size":3},"late":1}
{"id":3,"prefs":{"tags":[1,2]}})",
        R"({"id":1,"prefs":{"size":2.0,"theme":"dark"},"none":null,"late":1}
{"id":2,"prefs":{"size":3,"theme":"light"},"late":1}
{"id":3,"prefs":{"tags":[2,1]}})");
  EXPECT_EQ(differences("--key id --compare-all"), R"({"late":1,"none":0,"prefs":1})");
  folder.write("b", "id,prefs.size\n1,2\n2,4\n3,\n");
  EXPECT_EQ(differences("--key id --compare-all"), R"({"prefs.size":1})");
}

TEST_F(MatchTables, ObjectsOfMoneyKeepTheirCurrency) {
  const std::string euros = R"({"id":1,"price":{"units":5,"currency_code":"EUR"}}
{"id":2,"price":{"units":6,"currency_code":"EUR"}})";
  const std::string mixed = R"({"id":1,"price":{"units":5,"currency_code":"USD"}}
{"id":2,"price":{"units":"6","nanos":0,"currencyCode":"EUR"}})";
  const std::string bare = "id,price\n1,5.00\n2,6\n";
  const std::vector<std::tuple<std::string, std::string, int>> cases = {
      {euros, mixed, 1},
      {mixed, mixed, 0},
      {mixed, bare, 0},
      {euros, "id,price\n1,5 USD\n2,6 USD\n", 2},
      {euros, "id,price\n1,5.00 EUR\n2,6.00 EUR\n", 0},
  };
  for (const auto& [a, b, count] : cases) {
    write(a, b);
    for (const char* options : {"--key id --compare price", "--key id --compare-all"}) {
      EXPECT_EQ(totals(options)["differences"]["price"], count) << b << options;
    }
  }
  write(euros, euros);
  EXPECT_EQ(match("--key id --compare-all --tolerance price=1").status, 0);
}

TEST_F(MatchTables, AMemberThatIsNamedLooselyIsStillRead) {
  write(R"({"id":1,"variant":"red","n":1})", "id,variant,n\n1,,1\n");
  EXPECT_EQ(differences("--key id --compare Variant --compare-all"), R"({"n":0,"variant":1})");
  EXPECT_EQ(totals("--key id,Variant --compare-all")["keys"]["missing"], 2);
}

TEST_F(MatchTables, AListOfKeysFindsTheHeaderUnderAnotherTable) {
  write("Account,Period,Total,X\nA1,March,5,1\nA2,March,5,1\n\nid,shop,n\n1,x,1\n",
        "id,shop,n\n1,x,2\n");
  EXPECT_EQ(differences("--key id --key shop --compare-all"), R"({"n":1})");
  EXPECT_EQ(differences("--key id,shop --compare-all"), R"({"n":1})");
}

TEST_F(MatchTables, ACodeThatBecameANumberDiffers) {
  write("id,sku,n\n1,12E3,1e2\n2,AB1,n/a\n3,C2,3\n",
        "id,sku,n\n1,1.20E+04,100\n2,AB1,n/a\n3,C2,3\n");
  EXPECT_EQ(differences("--key id --compare-all"), R"({"n":0,"sku":1})");
}

TEST_F(MatchTables, ALateCodeKeepsAKeyFromBeingReadAsANumber) {
  shell(R"((echo id,n; seq -f '"%g,5",1' 1100) >a; (echo id,n; seq -f %g.5,1 1100) >b)");
  EXPECT_EQ(match("--key id").status, 0);
  const RunResult result = shell("echo 007,1 >>a; echo 7,1 >>b; recon match a b --key id");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr(R"("key":"007")"));
}

TEST_F(MatchTables, AKeyAloneSaysWhatWasNotChecked) {
  write("id,n\n1,2\n", "id,n\n1,3\n");
  const RunResult result = match("--key id");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, AllOf(HasSubstr("only the presence"), HasSubstr("--compare-all")));
  EXPECT_EQ(match("--key id --compare n").err, "");
}

TEST_F(MatchTables, TakeTolerances) {
  write("id,n,m,at,t\n1,10.00,100,2025-03-14T10:00:00Z,x\n2,5,n/a,,x\n",
        "id,n,m,at,t\n1,10.01,101,2025-03-14T10:01:00Z,x\n2,5.02,n/a,,x\n");
  const std::string all = "--key id --compare-all --tolerance ";
  EXPECT_EQ(differences(all + "0.01"), R"({"at":1,"m":1,"n":1,"t":0})");
  EXPECT_THAT(match(all + "0.01").err, HasSubstr("applied to 'n'\n"));
  EXPECT_EQ(differences(all + "1m --tolerance n=1%"), R"({"at":0,"m":1,"n":0,"t":0})");
  EXPECT_THAT(match(all + "m=1 --except n,at").out, HasSubstr(R"("key":"2")"));
  EXPECT_THAT(match(all + "m=1 --except n,at").out, Not(HasSubstr(R"("key":"1")")));
  expect_refusal(all + "t=1", "'t' does not hold");
  expect_refusal(all + "n=1m", "is for times");
  expect_refusal(all + "nn=1", "applies to nothing");
  expect_refusal(all + "n=-1", "give an amount");
  expect_refusal("--key id --tolerance 1", "applies to nothing");
  write("id,paid,account_id\n1,100,4001\n", "id,paid,account_id\n1,101,4002\n");
  EXPECT_EQ(differences(all + "2%"), R"({"account_id":1,"paid":0})");
}

TEST_F(MatchTables, RepeatedKeysPairWithinATolerance) {
  const std::string options = "--key id --compare-all --tolerance 0.01";
  write("id,n,t\nk,1.01,x\nk,1.00,x\n", "id,n,t\nk,1.01,x\nk,1.02,x\n");
  EXPECT_EQ(match(options).status, 0);
  folder.write("b", "id,n,t\nk,1.01,x\nk,1.03,x\n");
  EXPECT_EQ(differences(options), R"({"n":1,"t":0})");
  folder.write("b", "id,n,t\nk,1.00,x\nk,1.02,y\n");
  EXPECT_EQ(differences(options), R"({"n":0,"t":1})");
  folder.write("b", "id,n,t\nk,1.00,x\n");
  EXPECT_EQ(differences(options), R"({"n":0,"rows":1,"t":0})");
}

TEST_F(MatchTables, APartOfTheKeyMayBeEmptyButNotMisspelt) {
  write("order,variant,qty\nA1,red,1\nA1,,2\nA2,,3\n",
        "order,variant,qty\nA1,red,1\nA1,,2\nA2,,4\n");
  EXPECT_EQ(json::parse(match("--key order --key variant --compare qty").out)["key"],
            json::array({"A2", ""}));
  write(R"({"order":1,"variant":"red"})", R"({"order":1,"variant":"blue"})");
  expect_refusal("--key order --key varient", "no record has a value for 'varient'");
}

TEST_F(MatchTables, KeysInDifferentNotationsPairByValue) {
  write("date;amount\n14.03.2025;-4,60\n17.03.2025;-1.910,00\n",
        "date,amount\n2025-03-14,-4.6\n2025-03-17,-1910.00\n");
  const RunResult result = match("--key date --key amount --all");
  EXPECT_EQ(result.status, 0) << result.out;
  EXPECT_THAT(result.out, HasSubstr(R"(["2025-03-17","-1910"])"));
  EXPECT_THAT(result.err, HasSubstr("'amount' was read as a number"));
  EXPECT_EQ(totals("--key date --key-as date=text")["keys"]["missing"], 4);
  EXPECT_THAT(shell("recon match a a --key date --all").out, HasSubstr(R"("key":"14.03.2025")"));

  EXPECT_THAT(match("--key date --timezone Asia/Tokyo= --all").out,
              HasSubstr(R"("key":"2025-03-14","status":"matched")"));

  write("date\n03/04/2025\n", "date\n2025-03-04\n");
  expect_refusal("--key date", "--time-format");
  EXPECT_EQ(match("--key date --time-format month_first=").status, 0);
  EXPECT_EQ(match("--key date --time-format day_first=").status, 1);
  expect_refusal("--key date --key-as day=date", "give a column of the key");
}

TEST_F(MatchTables, SayWhatNearlyPairsAndAnOptionThatThenWorks) {
  const std::vector<std::array<std::string, 4>> cases = {
      {"007", "7", "leading zeros", "number"},
      {"1001.0", "1001", "trailing zeros", "number"},
      {"1.10", "1.1", "trailing zeros", "number"},
      {"ab-1", "AB-1", "case", "upper"},
      {"3/14/2025", "03/14/2025", "notation", "date"},
      {"2025-03-14", "2025-03-14T10:00:00Z", "the time of day", "date"},
      {"INV-12", "12", "a prefix", ""},
      {"DE12 3456", "DE123456", "spaces or punctuation", ""},
      {"-4.60", "4.6", "their sign", ""},
  };
  for (const auto& [a, b, cause, kind] : cases) {
    write(fmt::format("shop,id\nx,{}\n", a), fmt::format("shop,id\nx,{}\n", b));
    const RunResult result = match("--key shop --key id");
    EXPECT_EQ(result.status, 1) << a;
    EXPECT_THAT(result.err, HasSubstr(fmt::format(R"({}, such as "{}" and "{}")", cause, a, b)));
    if (kind.empty()) continue;
    const std::string option = fmt::format("--key-as 'id={}'", kind);
    EXPECT_THAT(result.err, HasSubstr(option));
    EXPECT_EQ(match("--key shop --key id " + option).status, 0) << a;
  }
  write("id\n1.5\nA-1\n", "id\n15\nB-1\n");
  EXPECT_THAT(match("--key id").err, HasSubstr("nothing pairs: a has keys such as 1.5"));
}

TEST_F(MatchTables, SayWhatNearlyPairsInLongFilesAndUnderARule) {
  folder.write("recon.yaml", "reconciliations: {files: {sources: {a: {key: id}, b: {key: id}}}}");
  const RunResult result = shell(
      "(echo id; seq -f %08g 30000) >a; (echo id; seq 30000 | tac) >b;"
      "recon match -c recon.yaml a=a b=b --summary");
  EXPECT_THAT(result.err, AllOf(HasSubstr("leading zeros"), HasSubstr("`as: decimal`")));
}

TEST_F(MatchTables, EveryAlteredCellOfAWideTableIsCounted) {
  constexpr int kColumns = 700;
  std::mt19937 random(7);
  std::string a = "id";
  json expected;
  for (int column = 0; column < kColumns; ++column) {
    a += fmt::format(",c{}", column);
    expected[fmt::format("c{}", column)] = 0;
  }
  std::string b = a;
  for (int row = 0; row < 12; ++row) {
    const std::string key = fmt::format("\nk{}", std::min(row, 10));
    a += key;
    b += key;
    for (int column = 0; column < kColumns; ++column) {
      const auto cell = [column](auto value) {
        if (column % 3 == 0) return fmt::format(",{}.50", value);
        return column % 3 == 1 ? fmt::format(",word {}", value) : fmt::format(",28.02.{}", value);
      };
      const auto value = 1990 + random() % 30;
      const bool is_altered = row != 11 && random() % 10 == 0;
      a += cell(value);
      b += cell(value + (is_altered ? 1 : 0));
      json& count = expected[fmt::format("c{}", column)];
      count = count.get<int>() + (is_altered ? 1 : 0);
    }
  }
  write(a, b);
  EXPECT_EQ(totals("--key id --compare-all")["differences"], expected);
  EXPECT_EQ(totals("--key id --compare-all --memory 64KiB")["differences"], expected);
  EXPECT_EQ(shell("recon match a a --key id --compare-all").status, 0);
}

}  // namespace
}  // namespace recon::test
