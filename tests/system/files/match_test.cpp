// `recon match` and `recon check`, run as users run them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace recon::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Lines = std::vector<std::string>;

constexpr std::string_view kRules = R"(reconciliations:
  shop:
    within: 30s
    sources:
      orders: {key: id, time: ts, fields: {amount: total}}
      payments: {key: order.id, time: ts, where: {type: paid}, fields: {amount: amount}}
      notes: {key: id, time: ts, required: false}
    compare: {amount: {type: decimal}}
    actions: [{name: nudge, after: 10s}]
)";

// Neither file is in the order of time.
constexpr std::string_view kOrders = R"(id,ts,total
unpaid,2026-01-01T00:00:05Z,4.00
late,2026-01-01T00:00:00Z,2.00
=short,2026-01-01T00:00:01Z,-3.00
fine,2026-01-01T00:00:02Z,1.00
)";
constexpr std::string_view kPayments =
    R"({"type":"paid","order":{"id":"late"},"ts":1767225660,"amount":2}
{"type":"paid","order":{"id":"fine"},"ts":1767225603,"amount":1}
{"type":"paid","order":{"id":"fine"},"ts":1767225603,"amount":1}
{"type":"paid","order":{"id":"=short"},"ts":1767225604,"amount":-2.5}
{"type":"refused"}
)";

Lines split(const std::string& text, char separator) {
  Lines pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

// "KEY STATUS", or "KEY ACTION", for each line of JSON.
Lines verdicts(const RunResult& result) {
  Lines all;
  for (const std::string& line : split(result.out, '\n')) {
    const json outcome = json::parse(line);
    const std::string action = outcome.value("action", "");
    const json& key = outcome.at("key");
    all.push_back((key.is_array() ? key.dump() : key.get<std::string>()) + " " +
                  (action.empty() ? outcome.at("status").get<std::string>() : action));
  }
  return all;
}

class Match : public testing::Test {
 protected:
  Match() {
    folder.write("r.yaml", kRules);
    folder.write("o.csv", kOrders);
    folder.write("p.jsonl", kPayments);
  }

  RunResult recon(const std::string& words, const std::string& input = "") {
    Lines args = split(words, ' ');
    args.insert(args.begin(), recon_binary());
    return run(args, {.directory = folder.path(), .input = input});
  }

  RunResult shop(const std::string& more = "") {
    return recon("match -c r.yaml orders=o.csv payments=p.jsonl " + more);
  }

  void expect_refused(const std::string& words, const std::string& message) {
    const RunResult result = recon(words);
    EXPECT_EQ(result.status, 2) << words;
    EXPECT_EQ(result.out, "") << words;
    EXPECT_THAT(split(result.err, '\n'), ElementsAre(HasSubstr(message))) << words;
  }

  // What a terminal shows of a shell command in which $0 is recon.
  std::string on_terminal(const std::string& command) {
    const auto* program = "import pty, sys; pty.spawn(['sh', '-c'] + sys.argv[1:])";
    return run({"python3", "-c", program, command, recon_binary()}, {.directory = folder.path()})
        .out;
  }

  TempDir folder;
};

TEST_F(Match, NamesAnOptionThatReadsCountsOfDays) {
  folder.write("a.jsonl",
               "{\"id\":1,\"due\":20161}\n{\"id\":2,\"due\":7305}\n{\"id\":3,\"due\":20162}\n");
  folder.write("b.csv", "id,due\n1,2025-03-14\n2,1990-01-01\n3,2025-03-16\n");
  const std::string words = "match a.jsonl b.csv --key id --compare due";
  expect_refused(words, "set --time-format to unix_days");
  expect_refused(words + " --time-format unix_s", "set --time-format to unix_days");
  EXPECT_THAT(verdicts(recon(words + " --time-format unix_days")), ElementsAre("3 mismatched"));
  folder.write("a.jsonl", "{\"id\":1,\"due\":15730}\n");
  folder.write("b.csv", "id,due\n1,1943-01-24\n");
  expect_refused(words, "or to spreadsheet");
  EXPECT_EQ(recon(words + " --time-format spreadsheet").status, 0);
  folder.write("a.jsonl", "{\"id\":1,\"due\":86400000000}\n");
  folder.write("b.jsonl", "{\"id\":1,\"due\":86400000000000}\n");
  EXPECT_EQ(
      recon("match a.jsonl b.jsonl --key id --compare due --time-format unix_ms=unix_us").status,
      0);
}

TEST_F(Match, AsksForWhatADateLeavesOpen) {
  folder.write("a.csv", "id,day\n1,2025-06-17\n2,2025-06-19\n");
  folder.write("b.csv", "id,day\n1,17.06.25\n2,18.06.25\n");
  folder.write("c.csv", "id,day\n1,17/06\n2,18/06\n");
  const std::string words = "match --key id --compare day a.csv ";
  expect_refused(words + "b.csv", "set --time-format to day_first");
  EXPECT_THAT(verdicts(recon(words + "b.csv --time-format day_first")),
              ElementsAre("2 mismatched"));
  expect_refused(words + "c.csv", "set --year");
  EXPECT_THAT(verdicts(recon(words + "c.csv --year 2025")), ElementsAre("2 mismatched"));
  EXPECT_EQ(recon("match --key id --compare day b.csv b.csv").status, 0);
}

TEST_F(Match, PrintsTheLastOutcomeOfEachBreakByKey) {
  const RunResult result = shop();
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.err, "");
  ASSERT_THAT(verdicts(result), ElementsAre("=short mismatched", "unpaid missing"));
  const json first = json::parse(split(result.out, '\n')[0]);
  EXPECT_EQ(first["differences"][0]["values"], (json{{"orders", "-3.00"}, {"payments", "-2.5"}}));
  EXPECT_EQ(first["sources"]["orders"]["events"][0], (json{{"file", "o.csv"}, {"line", 4}}));
}

TEST_F(Match, AllAddsSettledKeys) {
  EXPECT_THAT(verdicts(shop("--all")),
              ElementsAre("=short mismatched", "fine matched", "late matched", "unpaid missing"));
}

TEST_F(Match, HistoryIsInTheOrderOfTime) {
  EXPECT_THAT(verdicts(shop("--history")),
              ElementsAre("fine matched", "=short mismatched", "late nudge", "=short nudge",
                          "unpaid nudge", "late missing", "unpaid missing", "late matched"));
}

TEST_F(Match, HistoryHasEachFiringOfAnActionWhileItsSourceIsMissing) {
  std::string rules(kRules);
  rules.insert(rules.rfind('}'), ", every: 40s, times: 3, if_missing: payments");
  folder.write("r.yaml", rules);
  const RunResult result = shop("--history");
  ASSERT_THAT(
      verdicts(result),
      ElementsAre("fine matched", "=short mismatched", "late nudge", "unpaid nudge", "late missing",
                  "unpaid missing", "late nudge", "unpaid nudge", "late matched", "unpaid nudge"));
  EXPECT_EQ(json::parse(split(result.out, '\n').back())["firing"], 3);
  EXPECT_THAT(shop("--history --format table").out, HasSubstr("action nudge #3"));
}

TEST_F(Match, SummaryCountsEveryRecordAndKey) {
  const json totals = json::parse(shop("--summary").out)["reconciliations"]["shop"];
  EXPECT_EQ(totals["events"],
            json::parse(R"({"accepted":7,"duplicate":1,"filtered":1,"rejected":0})"));
  EXPECT_EQ(totals["keys"], json::parse(R"({"waiting":0,"matched":2,"mismatched":1,"missing":1,
                                            "conflict":0,"resolved":0})"));
  EXPECT_THAT(shop("--summary --format csv").out, EndsWith("\nshop,7,1,1,0,0,2,1,1,0,0\n"));
}

TEST_F(Match, CsvIsSafeInASpreadsheet) {
  EXPECT_THAT(
      split(shop("--format csv").out, '\n'),
      ElementsAre(StartsWith("key,status,missing,differences,orders.amount,payments.amount,"),
                  StartsWith("'=short,mismatched,,amount,-3.00,-2.5,"),
                  StartsWith("unpaid,missing,payments,,4.00,,")));
}

TEST_F(Match, TableIsSafeOnATerminalAndEndsWithTheTotals) {
  folder.write("more.csv", "id,ts,total\nx\x1b[2J,1767225600,1\n");
  EXPECT_THAT(shop("orders=more.csv --format table").out,
              AllOf(HasSubstr("amount: orders -3.00, payments -2.5"), HasSubstr("not in payments"),
                    Not(HasSubstr("\x1b")),
                    EndsWith("5 keys: 2 matched, 1 mismatched, 2 missing, 0 conflict\n")));
}

TEST_F(Match, OrdersEqualTimesBySourceThenFileThenLine) {
  folder.write("r.yaml", R"(reconciliations: {r: {compare: {v: {type: text}}, sources: {
      a: {key: k, fields: {v: v}}, b: {key: k, expect: latest, fields: {v: v}}}}})");
  folder.write("a.csv", "k,v\n1,last\n");
  folder.write("z.csv", "k,v\n1,first\n");
  const RunResult result = recon("match -c r.yaml r b=z.csv b=- a=a.csv --all",
                                 R"([{"k":1,"v":"second"},{"k":1,"v":"last"}])");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(verdicts(result), ElementsAre("1 matched"));
}

TEST_F(Match, KeepsTheOrderOfTheRecordsThatEachFinds) {
  folder.write("r.yaml", R"(reconciliations: {r: {compare: {v: {type: text}}, sources: {
      a: {key: k, fields: {v: v}}, b: {key: k, each: all, expect: latest, fields: {v: v}}}}})");
  std::string records;
  for (int i = 1; i <= 200; ++i) records += R"({"k":1,"v":)" + std::to_string(i) + "},";
  folder.write("a.csv", "k,v\n1,200\n");
  folder.write("b.jsonl", R"({"all":[)" + records + R"({"k":1,"v":0}]})" + "\n" + R"({"all":[{},)" +
                              records + "{}]}");
  const RunResult result = recon("match -c r.yaml a=a.csv b=b.jsonl --all");
  EXPECT_THAT(verdicts(result), ElementsAre("1 matched"));
  EXPECT_THAT(split(result.err, '\n'), ElementsAre(StartsWith("b.jsonl:2: record 1: rejected"),
                                                   StartsWith("b.jsonl:2: record 202: rejected")));
}

TEST_F(Match, TakesAPatternForTheFilesOfASource) {
  folder.write("o2.csv", "ID;TS;Total\nmore;2026-01-01T00:00:05Z;4,00\n");
  const RunResult result =
      recon("match -c r.yaml orders=o.csv orders=o*.csv payments=p.json? --summary");
  const json events = json::parse(result.out)["reconciliations"]["shop"]["events"];
  EXPECT_EQ(events["accepted"], 8);
  EXPECT_EQ(events["duplicate"], 1);
  expect_refused("match -c r.yaml orders=x*.csv payments=p.jsonl", "no file matches x*.csv");
}

TEST_F(Match, WithoutRulesAsksForOptionsAndTakesThem) {
  folder.write("a.csv", "From;To\nid;sum\n1;2,50\nTotal;2,50\n");
  folder.write("b.csv", "id,sum\n1,2.5\n");
  const std::string command = "match a.csv b.csv --key id --compare sum";
  expect_refused(command, "set --header-line to 2");
  EXPECT_THAT(recon(command + " --header-line 2=").err,
              AllOf(StartsWith("a.csv:4: rejected"), HasSubstr("set --footer-lines")));
  const RunResult result = recon(command + " --header-line 2= --footer-lines 1= --all");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(verdicts(result), ElementsAre("1 matched"));
  expect_refused("match -c r.yaml orders=o.csv --separator tab", "set `separator` in the source");
}

TEST_F(Match, PairsKeysWhoseAccentsAreWrittenDifferently) {
  folder.write("a.csv", "id\ne\u0301\n");
  const RunResult result = recon("match a.csv - --key id --all", "id\n\u00E9\n");
  EXPECT_THAT(verdicts(result), ElementsAre("\u00E9 matched"));
  EXPECT_THAT(split(result.err, '\n'), ElementsAre(StartsWith("only the presence")));
}

TEST_F(Match, ReportsRejectedRecords) {
  std::string content = "{\"id\":1}\n";
  for (int i = 0; i < 12; ++i) content += "{}\n";
  folder.write("a.jsonl", content);
  const RunResult result = recon("match a.jsonl - --key id", "id\n1\n");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, AllOf(StartsWith("a.jsonl:2: rejected: no key: 'id' is absent\n"),
                                HasSubstr("and 2 more"), Not(HasSubstr("a.jsonl:13"))));
  const Lines all = split(recon("match a.jsonl - --key id --history", "id\n1\n").err, '\n');
  EXPECT_EQ(std::ranges::count_if(all, testing::Matches(HasSubstr("rejected: no key"))), 12);
}

TEST_F(Match, WithoutRulesJudgesColumnsByTheirValues) {
  folder.write("Bank Export.csv",
               "ref,n,sum,code,mixed\n"
               "same,1,10.0,007,n/a\nsame,2,,1,1.50\ncode,1,1,007,\nsum,1,1.10,1,\n");
  folder.write("b.jsonl", R"({"id":"same","n":1,"total":10.00,"code":"007","mixed":"n/a"}
{"id":"same","n":2,"total":null,"code":1,"mixed":1.5}
{"id":"code","n":1,"total":1,"code":7}
{"id":"sum","n":1,"total":1.11,"code":1})");
  const RunResult result =
      run({recon_binary(), "match", "--key", "ref=id", "--key", "n", "Bank Export.csv", "b.jsonl",
           "--compare", "sum=total", "--compare", "code", "--compare", "mixed"},
          {.directory = folder.path()});
  ASSERT_THAT(verdicts(result),
              ElementsAre(R"(["code","1"] mismatched)", R"(["sum","1"] mismatched)"));
  EXPECT_EQ(json::parse(split(result.out, '\n')[1])["differences"],
            json::parse(R"([{"field":"sum","values":{"bank_export":"1.10","b":"1.11"}}])"));
}

TEST_F(Match, AFileAgreesWithItself) {
  const RunResult result = recon("match o.csv o.csv --key id --compare total --compare ts");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, "");
}

TEST_F(Match, RefusesWithOneMessage) {
  folder.write("typo.yaml", "reconciliations:\n  r:\n    withn: 1s\n");
  folder.write("half.yaml", "reconciliations: {r: {sources: {a: {key: k, time: t}, b: {key: k}}}}");
  expect_refused("match -c typo.yaml a=o.csv", "typo.yaml:3");
  expect_refused("check -c typo.yaml", "typo.yaml:3");
  expect_refused("match -c half.yaml a=o.csv b=o.csv", "for all or for none");
  expect_refused("match -c r.yaml orders=gone.csv payments=p.jsonl", "gone.csv: No such file");
  expect_refused("match -c r.yaml orders=. payments=p.jsonl", "Is a directory");
  expect_refused("match -c r.yaml orders=o.csv", "add payments=FILE");
  expect_refused("match -c r.yaml order=o.csv", "its sources are orders, payments, notes");
  expect_refused("match -c r.yaml store orders=o.csv", "no reconciliation 'store'");
  expect_refused("match -c r.yaml o.csv p.jsonl", "is not SOURCE=FILE");
  expect_refused("match o.csv o.csv", "--key");
  expect_refused("match o.csv --key id", "give 2 to 32 files");
  expect_refused("match o.csv o.csv --key ref", "the columns are 'id', 'ts', 'total'");
  expect_refused("match p.jsonl p.jsonl --key order.id --compare amont", "'amont'");
  expect_refused("match o.csv o.csv --key id --format xml", "table, jsonl, csv or xlsx");
}

TEST_F(Match, ShowsProgressAndATableOnlyOnATerminal) {
  const std::string command = "\"$0\" match -c r.yaml orders=o.csv payments=p.jsonl";
  EXPECT_THAT(on_terminal(command + " >out"), HasSubstr("Matching 100% [####"));
  EXPECT_EQ(read_file(folder / "out"), shop().out);
  EXPECT_THAT(on_terminal(command + " 2>err"), HasSubstr("not in payments"));
  EXPECT_EQ(read_file(folder / "err"), "");
}

TEST_F(Match, GivesEachOlistOrderItsExpectedStatus) {
  const auto shared = shared_dir();
  if (!shared) GTEST_SKIP() << "there is no ../shared";
  std::filesystem::create_directory_symlink(*shared / "data/olist", folder / "olist");
  Lines expected = split(read_file(folder / "olist/expected.csv"), '\n');
  expected.erase(expected.begin());
  for (std::string& line : expected) {
    std::erase(line, '\r');
    std::ranges::replace(line, ',', ' ');
  }
  std::ranges::sort(expected);
  ASSERT_EQ(expected.size(), 10'000U);
  EXPECT_EQ(verdicts(recon("match -c olist/recon.yaml --all orders=olist/orders.csv "
                           "items=olist/order_items.csv payments=olist/order_payments.csv")),
            expected);
}

TEST_F(Match, GivesTheStandardWorkloadsCountsOnAnyNumberOfThreads) {
  const auto workload = source_dir() / "bench/workload";
  ASSERT_EQ(run({"python3", workload / "generate.py", folder.path(), "20000"}).status, 0);
  folder.write("r.yaml", read_file(workload / "recon.yaml"));
  const std::string command =
      "match -c r.yaml orders=orders.jsonl payments=payments.jsonl ledger=ledger.jsonl";

  const json expected = json::parse(read_file(folder / "expected.json"));
  const json totals = json::parse(recon(command + " --summary").out)["reconciliations"]["checkout"];
  for (const char* status : {"matched", "mismatched", "missing"}) {
    EXPECT_EQ(totals["keys"][status], expected[status]) << status;
  }
  EXPECT_EQ(totals["events"]["duplicate"], expected["duplicates"]);
  EXPECT_EQ(totals["events"]["accepted"],
            expected["events"].get<int>() - expected["duplicates"].get<int>());

  const std::string history = recon(command + " --history --threads 1").out;
  EXPECT_EQ(split(history, '\n').size(), 20'000U);
  EXPECT_TRUE(history == recon(command + " --history --threads 7").out);
}

using Check = Match;

TEST_F(Check, SaysWhatARuleDoesAndWhatKeepsItFromServing) {
  const RunResult result = recon("check -c r.yaml");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, AllOf(HasSubstr("deadline is 30s after its first event"),
                                HasSubstr("counts only if type is paid"),
                                HasSubstr("amount must be the same number in orders and payments"),
                                HasSubstr("cannot be served: source orders has no `subject`")));
}

TEST_F(Check, ShowsHowAFileWasRead) {
  folder.write("o.csv", "Orders\n\nID;ts;total\nä;1767225660;1\n");
  EXPECT_THAT(recon("check -c r.yaml orders=o.csv").out,
              HasSubstr("read with encoding: utf-8, separator: semicolon, header_line: 3, "
                        "column 'ID' as id\n"));
}

TEST_F(Check, ShowsWhatWouldBeExtracted) {
  folder.write("p.jsonl", std::string(kPayments) + R"({"type":"paid"})");
  EXPECT_THAT(recon("check -c r.yaml payments=p.jsonl").out,
              AllOf(HasSubstr("4 events, 1 filtered, 1 rejected"), HasSubstr("=short"),
                    HasSubstr("line 6 is rejected: no key: 'order.id' is absent")));

  const json report = json::parse(recon("check -c r.yaml shop payments=p.jsonl --json").out);
  EXPECT_EQ(report["reconciliations"]["shop"]["can_serve"], false);
  EXPECT_EQ(report["files"][0]["events"], 4);
  EXPECT_EQ(report["files"][0]["records"][0],
            json::parse(R"({"line":1,"result":"event","key":"late",
                            "time":"2026-01-01T00:01:00.000Z","fields":{"amount":"2"}})"));
}

}  // namespace
}  // namespace recon::test
