// Bank statements and workbooks, in each command that takes a file.

#include <fmt/format.h>

#include "formats/workbook/workbook.h"
#include "tests/support/workbook.h"
#include "tests/system/harness/packed.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

constexpr std::string_view kBankRule = R"(reconciliations:
  cash:
    within: 1h
    sources:
      bank: {subject: cash.bank, key: reference, id: id, fields: {amount: amount}}
      books: {subject: cash.books, key: ref, fields: {amount: amount}}
    compare: {amount: {type: decimal}}
)";
constexpr std::string_view kCashBooks = "ref,amount\nR-101,-42.10\nR-102,1250.00\nR-99,7.50\n";

std::string bank_sample(const std::string& ending) {
  return read_file(source_dir() / "tests/formats/statements/samples" / ("march." + ending));
}

std::string cash_workbook() {
  const std::string header = sheet_row({text_cell("ref"), text_cell("amount")});
  return TestWorkbook{
      {{"February", header},
       {"March", sheet_row({text_cell("Cash book")}) + header +
                     sheet_row({text_cell("R-101"), number_cell("-42.100000000000001")}) +
                     sheet_row({text_cell("R-102"), number_cell("1250")}) +
                     sheet_row({text_cell("R-99"), number_cell("7.5")})}}}
      .bytes();
}

// It follows the sample after a statement that is lacking.
constexpr std::string_view kLaterStatement =
    ":20:S14\n:25:4455667\n:28C:14\n:60F:C250317EUR9,00\n:62F:C250318EUR9,00\n";

class BankFiles {
 protected:
  BankFiles() {
    folder_.write("r.yaml", kBankRule);
    folder_.write("books.csv", kCashBooks);
    folder_.write("books.xlsx", cash_workbook());
    for (const char* ending : {"xml", "sta", "bai", "ofx"}) {
      folder_.write(fmt::format("bank.{}", ending), bank_sample(ending));
    }
    folder_.write("later.sta", kLaterStatement);
  }

  RunResult command(Lines args, const std::string& input = "") {
    args.insert(args.begin(), recon_binary());
    return run(args, {.directory = folder_.path(), .input = input});
  }

  TempDir folder_;
};

class StatementFiles : public BankFiles, public testing::Test {};

TEST_F(StatementFiles, MatchTheBooksInEveryFormatWithOrWithoutARule) {
  for (const std::string bank : {"bank.xml", "bank.sta", "bank.bai", "bank.ofx"}) {
    for (const Lines& args : {Lines{"match", bank, "books.xlsx", "--key", "reference=ref",
                                    "--compare", "amount", "--sheet", "March", "--format", "table"},
                              Lines{"match", "-c", "r.yaml", "bank=" + bank, "bank=-",
                                    "books=books.csv", "--format", "table"}}) {
      const RunResult result = command(args, bank_sample("xml"));
      EXPECT_EQ(result.status, 0) << bank << result.err;
      EXPECT_THAT(result.out, HasSubstr("3 keys: 3 matched"));
    }
  }
  const RunResult asked = command({"match", "bank.sta", "books.xlsx", "--key", "reference=ref"});
  EXPECT_EQ(asked.status, 2);
  EXPECT_THAT(asked.err, HasSubstr(R"(set --sheet to one of "February", "March")"));
}

TEST_F(StatementFiles, GiveFindingsThatLetTheRunGoOn) {
  const std::string gap = "later.sta:1: finding: statement 14 of account 4455667 opens with";
  const RunResult result =
      command({"match", "-c", "r.yaml", "bank=*.sta", "books=books.csv", "--summary"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr(gap));
  const json summary = json::parse(result.out);
  EXPECT_EQ(summary["reconciliations"]["cash"]["keys"]["matched"], 3);
  EXPECT_THAT(summary["findings"].get<Lines>(), ElementsAre(HasSubstr(gap)));

  const RunResult checked = command({"check", "-c", "r.yaml", "bank=*.sta"});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.out, HasSubstr("bank.sta (MT940): 3 events"));
  EXPECT_THAT(checked.err, HasSubstr(gap));
}

TEST_F(StatementFiles, LetInitProposeARuleThatFindsAWrongAmount) {
  const RunResult proposed =
      command({"init", "bank.xml", "books.xlsx", "--sheet", "=March", "-o", "new.yaml"});
  ASSERT_EQ(proposed.status, 0) << proposed.err;
  const Lines match = {"match", "-c", "new.yaml", "bank=bank.ofx", "books=books.xlsx"};
  EXPECT_EQ(command(match).status, 0) << read_file(folder_ / "new.yaml");
  folder_.write("bank.ofx", replaced(bank_sample("ofx"), ">7.5", ">7.6"));
  EXPECT_THAT(command(match).out, HasSubstr("mismatched"));
}

TEST_F(StatementFiles, AgreeWithThemselvesAndTheirOtherFormatsUnderAProposedRule) {
  for (const std::string other : {"bank.xml", "bank.sta", "bank.bai", "bank.ofx"}) {
    const RunResult init = command({"init", "bank.xml", other});
    folder_.write("proposed.yaml", init.out);
    const RunResult match =
        command({"match", "-c", "proposed.yaml", "bank=bank.xml", "bank_2=" + other});
    EXPECT_EQ(match.status, 0) << match.out << match.err << init.out << init.err;
  }
}

TEST_F(StatementFiles, GiveAWorkbookOfBreaksTotalsAndFindings) {
  folder_.write("books.csv",
                replaced(std::string(kCashBooks), "1250.00", "1205.00") + "=1+1,5\n007,6\n");
  const RunResult result =
      command({"match", "-c", "r.yaml", "bank=*.sta", "books=books.csv", "--format", "xlsx"});
  EXPECT_EQ(result.status, 1);
  Workbook book(result.out, {});
  std::map<std::string, Lines> sheets;
  for (const Workbook::Sheet& sheet : book.sheets()) {
    book.read(sheet, [&](std::uint64_t /*row*/, const auto& cells) {
      std::string& text = sheets[sheet.name].emplace_back();
      for (const auto& cell : cells) {
        if (cell.column < 6) text += fmt::format("{}{} ", cell.is_number ? "#" : "", cell.text);
      }
      return true;
    });
  }
  EXPECT_THAT(sheets["Breaks"],
              ElementsAre("key status missing differences bank.amount books.amount ",
                          "007 missing bank #6 ", "=1+1 missing bank #5 ",
                          "R-102 mismatched amount #1250 #1205 "));
  EXPECT_THAT(sheets["Totals"], testing::IsSupersetOf({"keys matched #2 ", "keys missing #2 ",
                                                       "sources.books accepted #5 "}));
  EXPECT_THAT(sheets["Findings"], ElementsAre("finding ", HasSubstr("there is a gap")));
}

class ServedStatements : public BankFiles, public Shop {};

TEST_F(ServedStatements, AreSentByPattern) {
  serve(std::string(kBankRule), {"--create-streams"});
  const RunResult refused = command({"send", "cash", "books", "books.*", "--nats", urls_});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("books.xlsx: several sheets could be meant; set --sheet"));
  EXPECT_THAT(command({"send", "cash", "bank", "*.940", "--nats", urls_}).err,
              HasSubstr("no file matches *.940"));

  const RunResult sent = command({"send", "cash", "bank", "*.sta", "bank.xml", "--nats", urls_});
  EXPECT_EQ(sent.status, 1);
  EXPECT_THAT(sent.out, HasSubstr("Stored 6 records"));
  EXPECT_THAT(sent.err, HasSubstr("later.sta:1: finding"));
  EXPECT_EQ(
      command({"send", "cash", "books", "books.xlsx", "--sheet", "2", "--nats", urls_}).status, 0);
  EXPECT_TRUE(status_shows(
      R"({"events":{"accepted":6,"duplicate":3,"rejected":0},"keys":{"matched":3}})", "cash"));
}

TEST_F(ServedStatements, ArePostedEntryByEntry) {
  const Node& node = serve(replaced(std::string(kBankRule), "key: ref,", "key: ref, sheet: March,"),
                           {"--create-streams"});
  const auto upload = [&](const std::string& source, const std::string& body, Lines headers = {}) {
    if (headers.empty()) headers = {"Content-Type: application/octet-stream"};
    headers.emplace_back("Idempotency-Key: k");
    return http_request(node.http_port(), "POST", "/api/v1/cash/sources/" + source, headers, body);
  };
  const HttpReply cut = upload("bank", bank_sample("xml").substr(0, 1500));
  EXPECT_EQ(cut.status, 400);
  EXPECT_THAT(cut.body, HasSubstr("cut short. Nothing is stored"));
  EXPECT_THAT(upload("books", "\xD0\xCF\x11\xE0 and so on").body, HasSubstr("without a password"));
  EXPECT_EQ(upload("books",
                   TestWorkbook{{{"March", R"(<row r="999999999"><c><v>1</v></c></row>)"}}}.bytes())
                .status,
            413);

  // Two of its entries share a line, and a retry must keep both.
  const std::string bank = replaced(replaced(bank_sample("bai"), "99,481460", "99,1"), "ë", "\xEB");
  const Lines headers = {"Content-Type: application/x-bai2; charset=latin1",
                         "Content-Encoding: gzip"};
  for (int i = 0; i < 2; ++i) {
    const json answer = json::parse(upload("bank", gzip(bank), headers).body);
    EXPECT_EQ(answer["messages"], 3) << answer;
    EXPECT_THAT(answer["findings"].get<Lines>(), ElementsAre(HasSubstr("the body:12: finding")));
  }
  EXPECT_EQ(json::parse(upload("books", cash_workbook()).body),
            json::parse(R"({"reconciliation":"cash","source":"books","messages":3})"));
  EXPECT_TRUE(status_shows(
      R"({"events":{"accepted":6,"duplicate":0,"rejected":0},"keys":{"matched":3}})", "cash"));
}

}  // namespace
}  // namespace recon::test
