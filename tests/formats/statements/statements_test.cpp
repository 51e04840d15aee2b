#include <deque>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/formats/files/source_file_fixture.h"

namespace recon::test::source_files {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::SizeIs;

constexpr std::string_view kCore =
    "key: id, fields: {a: amount, c: currency, b: booking_date, v: value_date, n: account, "
    "s: status, r: reference}";
constexpr std::string_view kWords = "key: id, fields: {t: text, p: party, a: party_account}";
const Lines kSamples = {"march.xml", "march.sta", "march.bai", "march.ofx"};

std::string sample(const std::string& name) {
  return read_file(source_dir() / "tests/formats/statements/samples" / name);
}

std::string edited(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);  // throws if there is none
}

Lines without_lines(Lines all) {
  for (std::string& line : all) line.erase(0, line.find(' ') + 1);
  return all;
}

std::vector<json> entries_in(const std::filesystem::path& path) {
  std::vector<json> all;
  for_each_message(path, Source{}, [&](std::string_view body, std::uint64_t /*line*/) {
    all.push_back(json::parse(body));
  });
  return all;
}

Lines member(const std::string& name, std::string_view content) {
  Lines all;
  for (const json& entry : entries_in(TempDir().write("data", content))) {
    all.push_back(entry.at(name).is_string() ? entry[name].get<std::string>() : entry[name].dump());
  }
  return all;
}

// The files are named 1, 2 and so on.
Lines findings(const Lines& contents) {
  std::deque<SourceFile> files;
  std::vector<const SourceFile*> all;
  for (const std::string& content : contents) {
    all.push_back(&files.emplace_back(std::to_string(all.size() + 1),
                                      FileContent::of_bytes(content, {}), Source{},
                                      Reading::kMessages, PipeRoom{}));
  }
  return statement_findings(all);
}

std::string mt940(std::string_view number, std::string_view opening, std::string_view entries,
                  std::string_view closing) {
  return fmt::format(":20:S\n:25:A\n:28C:{}\n:60{}\n{}:62{}\n-\n", number, opening, entries,
                     closing);
}

std::string camt(std::string_view inside) {
  return fmt::format(
      "<Document><BkToCstmrStmt><Stmt><Id>S</Id>{}</Stmt></BkToCstmrStmt></Document>", inside);
}
std::string camt_entry(std::string_view amount, std::string_view more = "") {
  return fmt::format(R"(<Ntry><Amt Ccy="EUR">{}</Amt><CdtDbtInd>CRDT</CdtDbtInd>)"
                     "<BookgDt><Dt>2025-03-14</Dt></BookgDt>{}</Ntry>",
                     amount, more);
}
std::string camt_balance(std::string_view code, std::string_view amount) {
  return fmt::format(R"(<Bal><Tp><CdOrPrtry><Cd>{}</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">{}</Amt>)"
                     "<CdtDbtInd>CRDT</CdtDbtInd><Dt><Dt>2025-03-14</Dt></Dt></Bal>",
                     code, amount);
}
std::string camt_page(int number, bool is_last, const std::string& inside) {
  return camt(fmt::format("<StmtPgntn><PgNb>{}</PgNb><LastPgInd>{}</LastPgInd></StmtPgntn>{}",
                          number, is_last, inside));
}

TEST(Statements, AreTheSameRecordsInEveryFormatHoweverTheyAreSaved) {
  for (const std::string& name : kSamples) {
    const std::string text = sample(name);
    std::string windows;
    for (const char c : text) windows.append(c == '\n' ? "\r" : "") += c;
    std::string latin = text;
    if (name != "march.ofx") latin = edited(text, "ë", "\xEB");
    for (const std::string& form : {text, windows, "\n\n" + text + "\n\x1A", "\xEF\xBB\xBF" + text,
                                    gzipped(text), "\xFF\xFE" + utf16(latin)}) {
      EXPECT_THAT(without_lines(records(form, kCore)),
                  ElementsAre("B-1|-42.10|EUR|2025-03-14|2025-03-17|4455667|booked|R-101",
                              "B-2|1250.00|EUR|2025-03-14|2025-03-14|4455667|booked|R-102",
                              "B-3|7.50|EUR|2025-03-14|2025-03-14|4455667|booked|R-99"))
          << name;
      EXPECT_THAT(findings({form.starts_with("\x1F") ? text : form}), IsEmpty()) << name;
    }
  }
}

TEST(Statements, GiveTheirTextsAndPartiesOnTheLinesOfTheFile) {
  EXPECT_THAT(records(sample("march.xml"), kWords),
              ElementsAre("9: B-1|Paper for Zoë|Pen & Ink|DE02120300000000202051",
                          "14: B-2|RF18 5390 Fees|~|~", "20: B-3|~|Gone Ltd|~"));
  EXPECT_THAT(
      records(sample("march.sta"), kWords),
      ElementsAre("6: B-1|Transfer EREF+R-101 SVWZ+Paper for Zoë|Pen & Ink|DE02120300000000202051",
                  AllOf(StartsWith("9: B-2|/EREF/"), HasSubstr("Fees/|Ann|NL02ABNA0123456789")),
                  "11: B-3|Returned at 09 :20:15 by the bank|~|~"));
  EXPECT_THAT(
      records(sample("march.bai"), kWords),
      ElementsAre("5: B-1|Paper, 03/16,2025 for Zoë|~|~", "7: B-2|~|~|~", "7: B-3|Returned|~|~"));
  EXPECT_THAT(records(sample("march.ofx"), kWords),
              ElementsAre("10: B-1|Pen & Ink Paper & <zoe@example.org> for Zoë|Pen & Ink|202051",
                          "13: B-2|<Fees>|~|~", "13: B-3|~|~|~"));
}

TEST(Mt940, TakesNoPaddingIntoAValue) {
  const std::string text = sample("march.sta");
  EXPECT_EQ(records(edited(text, "0212030000\n", "0212030000 \n"), kWords), records(text, kWords));
  EXPECT_EQ(member("reference", edited(text, "/R-102/", "/R-1   \n02/")),
            member("reference", text));
}

TEST(Mt940, KeepsTheEntrysReferenceBesideAStructuredTextWithoutOne) {
  for (const std::string text : {"166?00Transfer?20SVWZ+Rent?32Ann", "/NAME/Ann/REMI/Rent"}) {
    const std::string entry = ":61:250314C2,NTRFINV-2000//B1\n:86:" + text + "\n";
    EXPECT_THAT(member("reference", mt940("1", "F:C250312EUR0,", entry, "F:C250314EUR2,")),
                ElementsAre("INV-2000"));
  }
}

TEST(Statements, LoseNoEntryWhenBatchesAreSplit) {
  EXPECT_THAT(
      without_lines(records(sample("march.xml"),
                            "each: details, key: id, fields: {a: amount, b: booking_date, "
                            "r: reference, c: creditor_reference, p: party}")),
      ElementsAre("B-1|-42.10|2025-03-14|R-101|~|Pen & Ink",
                  "B-2/1|1000.00|2025-03-14|RF18 5390|RF18 5390|Ann",
                  "B-2/2|250.00|2025-03-14|E-2|~|Bob", "B-3|7.50|2025-03-14|R-99|~|Gone Ltd"));
}

TEST(Statements, GiveEachEntryAnIdThatAnOverlappingDownloadRepeats) {
  const std::string early = ":61:250313C1,NTRFNONREF\n";
  const std::string twins = ":61:250314C2,NTRFNONREF\n:61:250314C2,NTRFNONREF\n";
  const std::string shared = ":61:250314C3,NTRFX//B7\n:61:250314D1,NCHGX//B7\n";
  const Lines wide =
      member("id", mt940("1", "F:C250312EUR0,", early + twins + shared, "F:C250314EUR7,"));
  const Lines narrow = member("id", mt940("9", "F:C250313EUR1,", twins + shared, "F:C250314EUR7,"));
  EXPECT_THAT(std::set(wide.begin(), wide.end()), SizeIs(5));
  EXPECT_EQ(Lines(wide.begin() + 1, wide.end()), narrow);
  EXPECT_THAT(narrow,
              ElementsAre(StartsWith("2025-03-14-"), narrow[0] + "-2", "B7", StartsWith("B7-")));
  // Tomorrow's first entry has the number 1 too.
  EXPECT_THAT(member("id", camt(camt_entry("1", "<NtryRef>001</NtryRef>") +
                                camt_entry("1", "<NtryRef>4711</NtryRef>"))),
              ElementsAre(StartsWith("2025-03-14-"), "4711"));
}

TEST(Statements, ReportAnIdThatAnotherFileGivesToAnotherDay) {
  const std::string first =
      mt940("1", "F:C250310EUR0,", ":61:250311C5,NTRFa//X\n", "F:C250311EUR5,");
  const std::string next =
      mt940("2", "F:C250311EUR5,", ":61:250312C5,NTRFa//X\n", "F:C250312EUR10,");
  EXPECT_THAT(findings({first, next}),
              ElementsAre(AllOf(StartsWith("2:5: finding"), HasSubstr("of another day (1:5)"))));
  EXPECT_THAT(findings({first, first}), IsEmpty());
  EXPECT_THAT(findings({first + next}), IsEmpty());
  EXPECT_THAT(findings({first, edited(next, "NTRFa", "NTRFb")}), IsEmpty());
}

TEST(Mt940, ReportsAnInterimReportThatEndsInItsEnvelope) {
  const std::string cut = "{1:F01X}{4:\n:20:I\n:25:A\n:34F:EUR0,\n:61:250311C5,NTRFa\n";
  EXPECT_THAT(findings({cut}), ElementsAre(HasSubstr("1:1: finding: the message does not end")));
  EXPECT_THAT(findings({cut + "-}{5:}\n"}), IsEmpty());
  EXPECT_THAT(findings({cut + "-}{1:F01X}{4:\n"}), ElementsAre(StartsWith("1:6: finding")));
}

TEST(Mt940, ReadsEachMarkAndTheTurnOfTheYear) {
  const std::string interim =
      ":20:I\n:25:A\n:28C:1\n:34F:JPY0,\n:13D:2501021200+0100\n:61:2501021231RC5,NTRFa\n"
      ":61:2412310102RD6,NTRFb\n:61:250230ED7,NTRFc\n:61:250102EC8,NTRFd\n:90D:2JPY12,\n:90C:"
      "2JPY14,\n";
  EXPECT_THAT(
      without_lines(records(
          interim,
          "key: reference, fields: {a: amount, b: booking_date, v: value_date, s: status}")),
      ElementsAre("a|-5|2024-12-31|2025-01-02|booked", "b|6|2025-01-02|2024-12-31|booked",
                  "c|-7|~|2025-02-28|pending", "d|8|~|2025-01-02|pending"));
  EXPECT_THAT(findings({interim}), IsEmpty());
  EXPECT_THAT(findings({edited(interim, "2JPY12", "3JPY12")}),
              ElementsAre("1:10: finding: the control total of debits is 3 for 12, but the "
                          "statement has 2 for 12"));
}

TEST(Bai2, GoesByTheCurrencyAndGuessesNoDirection) {
  const std::string text = sample("march.bai");
  EXPECT_THAT(member("amount", edited(text, "4455667,,", "4455667,JPY,")),
              ElementsAre("-4210", "125000", "750"));
  EXPECT_THAT(member("amount", edited(text, "16,252", "16,905")), testing::Contains("null"));
  EXPECT_THAT(findings({edited(text, "16,252", "16,905")}),
              testing::Contains(HasSubstr("1:7: finding: the type code \"905\" is neither")));
  std::string one_line = edited(edited(text, "2025\n", "2025/\n"), "Zoë\n", "Zoë/\n");
  std::erase(one_line, '\n');
  EXPECT_THAT(member("id", one_line), ElementsAre("B-1", "B-2", "B-3"));
  EXPECT_THAT(findings({one_line}), IsEmpty());
}

TEST(Statements, ReportWhatDoesNotAddUpAndAreReadAllTheSame) {
  const std::vector<std::array<std::string, 4>> cases = {
      {"march.xml", "1715.40", "1715.41",
       "1:4: finding: statement S-12 of account 4455667 does not add up: the opening balance "
       "500.00 and entries of 1215.40 make 1715.40, but the closing balance is 1715.41, a "
       "difference of 0.01"},
      {"march.xml", "<NbOfNtries>3", "<NbOfNtries>4", "entries is 4 for 1299.60, but"},
      {"march.xml", "<Amt>1215.40", "<Amt>1215", "credits less debits is 1215.00, but"},
      {"march.xml", ">1000<", ">999<", "1:14: finding: the entry is for 1250.00, but its"},
      {"march.xml", "\"EUR\">1715", "\"CHF\">1715", "mixes CHF and EUR"},
      {"march.sta", "RD7,50", "RC7,50", "a difference of 15.00"},
      {"march.sta", ":62F:C250314EUR1715,40\n", ":64:C250314EUR1,\n", "no closing balance"},
      {"march.sta", ":62F:", ":62M:", "goes on with a page that is not among the files"},
      {"march.bai", "49,481460,9", "49,481460,8", "account's number of records is 8"},
      {"march.bai", "98,481460,1,", "98,481460,2,", "group's number of accounts is 2"},
      {"march.bai", "99,481460", "99,481461", "file's control total is 481461 by its trailer"},
      {"march.bai", "125750,2", "125750,3", "credits is 3 for 1257.50, but"},
      {"march.bai", "50000,,,015,171540", "50001,,,015,171539", "a difference of -0.02"},
      {"march.bai", "99,481460,1,13/", "", "the file has no trailer"},
      {"march.bai", "333,1,250314", "333,2,250314", "1:2: finding: the group deletes an earlier"},
      {"march.bai", "333,1,250314", "333,4,250314", "1:2: finding: the group is marked as a test"},
      {"march.bai", ",4210,V", ",-4210,V", "1:5: finding: a minus may repeat"},
      {"march.ofx", "-42,10", "42,10", "1:10: finding: no amount in the file has a minus"},
      {"march.ofx", "</OFX>", "", "does not end in </OFX>"},
      {"march.ofx", "<STMTRS>", "<STATUS><SEVERITY>ERROR</STATUS><STMTRS>", "reports an error"},
  };
  for (const auto& [name, from, to, finding] : cases) {
    const std::string text = edited(sample(name), from, to);
    EXPECT_THAT(findings({text}), testing::Contains(HasSubstr(finding))) << from;
    EXPECT_THAT(member("id", text), SizeIs(testing::Ge(3))) << from;
  }
  const std::string pending = camt_entry("9", "<Sts>PDNG</Sts>");
  EXPECT_THAT(findings({camt(camt_balance("PRCD", "1") + camt_balance("CLBD", "1") + pending)}),
              IsEmpty());
  EXPECT_THAT(member("status", camt(pending)), ElementsAre("pending"));
}

TEST(Statements, NeverPassForWholeWhenTheyAreCutShort) {
  for (const std::string& name : kSamples) {
    const std::string text = sample(name);
    const Lines whole = member("amount", text);
    for (std::size_t size = text.find("4455667"); size < text.size(); ++size) {
      const std::string part = text.substr(0, size);
      try {
        if (!findings({part}).empty()) continue;
      } catch (const Error&) {
        continue;
      }
      EXPECT_EQ(member("amount", part), whole) << name << " at " << size;
    }
  }
}

TEST(Statements, ShowAGapInAnyOrderButNotAnOverlap) {
  const std::string first = mt940("1", "F:C250310EUR0,", ":61:250311C1,NTRFa\n", "F:C250311EUR1,");
  const std::string second = mt940("2", "F:C250311EUR1,", ":61:250312C2,NTRFb\n", "F:C250312EUR3,");
  const std::string third = mt940("3", "F:C250312EUR3,", ":61:250313C4,NTRFc\n", "F:C250313EUR7,");
  const std::string both =
      mt940("0", "F:C250310EUR0,", ":61:250312C2,NTRFb\n:61:250311C1,NTRFa\n", "F:C250312EUR3,");
  EXPECT_THAT(findings({third, first, second}), IsEmpty());
  EXPECT_THAT(findings({first + second, second + third, both}), IsEmpty());
  EXPECT_THAT(findings({first, edited(third, ":25:A", ":25:B")}), IsEmpty());
  EXPECT_THAT(
      findings({third, first}),
      ElementsAre("1:1: finding: statement 3 of account A opens with a balance of 3.00, but "
                  "the one before it (2:1) closes with 1.00: there is a gap between them"));
  EXPECT_THAT(findings({first + third}), ElementsAre(HasSubstr("1:8: finding: statement 3")));
  EXPECT_THAT(findings({first, edited(second, ":28C:2", ":28C:4")}),
              ElementsAre(HasSubstr("has the number 4, but the one before it (1:1) has 1")));
  EXPECT_THAT(
      findings({edited(first, ":28C:1", ":28C:7001"), edited(second, ":28C:2", ":28C:7101")}),
      IsEmpty());
  EXPECT_THAT(findings({first + first}), ElementsAre(HasSubstr("its entries count twice")));
  EXPECT_THAT(findings({both + second}), ElementsAre(HasSubstr("overlaps the one on line 1")));
}

TEST(Ofx, ShowsAGapByItsBalanceOrElseByItsPeriod) {
  const auto ofx = [](int from, int to, int balance, int as_of) {
    return fmt::format(
        "<OFX><STMTRS><CURDEF>USD<BANKTRANLIST><DTSTART>202503{0}<DTEND>202503{1}"
        "<STMTTRN><DTPOSTED>202503{0}<TRNAMT>5</STMTTRN></BANKTRANLIST><LEDGERBAL>"
        "<BALAMT>{2}<DTASOF>202503{3}</LEDGERBAL></STMTRS></OFX>",
        from, to, balance, as_of);
  };
  EXPECT_THAT(findings({ofx(10, 12, 5, 12), ofx(15, 16, 10, 16)}), IsEmpty());
  EXPECT_THAT(findings({ofx(10, 12, 5, 12), ofx(13, 16, 11, 16)}),
              ElementsAre(HasSubstr("opens with a balance of 6.00")));
  EXPECT_THAT(findings({ofx(10, 12, 99, 30), ofx(13, 16, 99, 30)}), IsEmpty());
  EXPECT_THAT(findings({ofx(10, 12, 99, 30), ofx(14, 16, 99, 30)}),
              ElementsAre(HasSubstr("begins on 2025-03-14, but the one before it (1:1) ends on")));
}

TEST(Camt, AddsUpThePagesOfAStatement) {
  const std::string opening = camt_balance("OPBD", "0");
  const std::string interim = camt_balance("ITBD", "1");
  const std::string closing = camt_balance("CLBD", "3");
  for (const auto& [one, two] : {std::pair(opening + interim, interim + closing),
                                 {opening + closing, opening + closing},
                                 {opening, closing}}) {
    const std::string first = camt_page(1, false, one + camt_entry("1"));
    const std::string second = camt_page(2, true, two + camt_entry("2"));
    EXPECT_THAT(findings({second, first}), IsEmpty());
    EXPECT_THAT(findings({first}), ElementsAre(HasSubstr("page")));
    EXPECT_THAT(findings({second}), ElementsAre(HasSubstr("page")));
  }
}

TEST(Camt, ReportsALackingPageOfANotification) {
  const auto page = [](int number) {
    return fmt::format(
        "<Document><BkToCstmrDbtCdtNtfctn><Ntfctn><Id>N</Id><NtfctnPgntn><PgNb>{}</PgNb><LastPgInd>"
        "{}</LastPgInd></NtfctnPgntn>{}</Ntfctn></BkToCstmrDbtCdtNtfctn></Document>",
        number, number == 3, camt_entry("1"));
  };
  EXPECT_THAT(findings({page(3), page(1), page(2)}), IsEmpty());
  for (const Lines& some : {Lines{page(1), page(2)}, Lines{page(1), page(3)}, Lines{page(3)}}) {
    EXPECT_THAT(findings(some), ElementsAre(HasSubstr("has more pages")));
  }
}

TEST(Statements, AreReadInTheEncodingThatTheyOrTheSourceName) {
  const std::string text = edited(sample("march.sta"), "ë", "\xEB");
  EXPECT_THAT(refusal(text, kWords),
              HasSubstr("line 7 is not valid utf-8; unless it is damaged, set `encoding`"));
  EXPECT_THAT(records(text, "key: text, encoding: latin1").front(), HasSubstr("Zoë"));
  EXPECT_THAT(
      member("text", edited(edited(sample("march.xml"), "ë", "\x80"), "UTF-8", "windows-1252"))
          .front(),
      HasSubstr("Zo€"));
  EXPECT_THAT(member("text", edited(edited(sample("march.ofx"), "&#235;", "\x80"),
                                    "UTF-8\nCHARSET:NONE", "USASCII\nCHARSET:1252"))
                  .front(),
              HasSubstr("Zo€"));
}

TEST(Statements, RefuseWhatTheyWouldMisread) {
  std::string deep;
  for (int i = 0; i < 70; ++i) deep += "<a>";
  const std::string huge(5 << 20, 'x');
  const std::string type = R"(<!DOCTYPE d [<!ENTITY e SYSTEM "other.xml">]>)";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {type + camt("&e;"), "line 1: XML with a DOCTYPE is not read"},
      {edited(sample("march.ofx"), "<OFX>", type + "<OFX>"), "line 7: OFX with a DOCTYPE"},
      {camt(deep), "nested more than 64 deep"},
      {camt("<a b='" + huge + "'/>"), "more than 4 MiB"},
      {edited(sample("march.sta"), "Returned", "\n" + huge), "line 12: what begins here has more"},
      {edited(sample("march.bai"), "Returned", huge), "line 7: what begins here has more"},
      {edited(sample("march.ofx"), "Paper", huge), "line 12: what begins here has more"},
      {camt(camt_entry("1e3")), "\"1e3\" is not an amount"},
      {edited(sample("march.xml"), "DBIT", "OUT"), "line 9: CdtDbtInd is \"OUT\""},
      {edited(sample("march.xml"), "03-17", "04-31"), "line 9: \"2025-04-31\" is not a date"},
      {edited(sample("march.sta"), "314C1250", "314X1250"), "line 9: \"250314X1250,NTRF"},
      {edited(sample("march.bai"), ",4210,V", ",42.10,V"), "line 5: \"42.10\" is not an amount in"},
      {edited(sample("march.ofx"), "1,250.00", "1,250"), "line 13: the comma in \"+1,250\" may"},
      {"<?xml version='1.0'?><Document><CstmrCdtTrfInitn/></Document>", "no statement in camt"},
  };
  for (const auto& [content, message] : cases)
    EXPECT_THAT(refusal(content, kCore), HasSubstr(message));
}

TEST(Statements, AreNotSeenInOtherFiles) {
  EXPECT_THAT(records("k,v\na,\"x\n:20:S\n:25:A\"\n"), ElementsAre("2: a|x\n:20:S\n:25:A"));
  EXPECT_THAT(records("{\"k\":\"<OFX><BkToCstmrStmt>\"}"), SizeIs(1));
  EXPECT_THAT(
      records("01,a,b,250314,1,x\n02,c,d,250314,1,y\n", "key: k, columns: [k, b, c, d, e, f]"),
      ElementsAre("1: 01", "2: 02"));
}

TEST(Statements, OfThePublicSetHaveTheirEntriesAndSums) {
  if (!shared_dir()) GTEST_SKIP() << "there is no ../shared";
  const std::filesystem::path folder = *shared_dir() / "data/statements";
  std::istringstream expected(read_file(folder / "expected.csv"));
  std::string name, count, sum;
  std::getline(expected, name);
  int files = 0;
  while (std::getline(expected, name, ',') && std::getline(expected, count, ',') &&
         std::getline(expected, sum)) {
    ++files;
    Decimal total;
    std::set<std::string> ids;
    for (const json& entry : entries_in(folder / name)) {
      ids.insert(entry["account"].dump() + entry["id"].dump());
      EXPECT_TRUE(entry["booking_date"].is_string() && entry["currency"].is_string()) << name;
    }
    for (const std::string& line : records_in(folder / name, "key: amount")) {
      total = add(total, Decimal::parse(line.substr(line.find(' '))).value()).value();
    }
    EXPECT_EQ(std::to_string(ids.size()), count) << name;
    EXPECT_EQ(total.reduced().text(), Decimal::parse(sum)->reduced().text()) << name;
  }
  EXPECT_EQ(files, 21);
  for (const char* sound :
       {"bai2/sample2.txt", "camt/camt053.v2.multi.statement.xml", "mt940/generic.sta",
        "mt940/rabobank-iban.sta", "mt940/sns.sta", "ofx/anzcc.ofx", "ofx/multiple_accounts.ofx"}) {
    EXPECT_THAT(findings({read_file(folder / sound)}), IsEmpty()) << sound;
  }
}

}  // namespace
}  // namespace recon::test::source_files
