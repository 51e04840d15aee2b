#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "formats/files/file_messages.h"
#include "formats/files/source_file.h"
#include "formats/notation/values.h"
#include "tests/formats/extract/expression_fixture.h"
#include "tests/formats/extraction_fixture.h"
#include "tests/support/files.h"

namespace recon {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;

// Both readings, or one where they are the same.
std::string shown(const Readings& readings) {
  if (readings.damage != nullptr) return "damaged";
  const auto& [first, second] = readings.ways;
  return first == second ? first : first + "|" + second;
}

// Each record of a file, or "error: ...". Its number is `n` and its time `t`.
std::string read(std::string_view file_name, std::string_view content,
                 std::string_view settings = "", std::string_view fields = "n: n") {
  try {
    const bool has_time = fields.find("t:") != std::string_view::npos;
    const bool has_number = fields.find("n:") != std::string_view::npos;
    const std::string yaml = fmt::format(
        "reconciliations: {{r: {{sources: {{s: &s {{key: k, fields: {{{}}}, {}}}, o: *s}}, "
        "compare: {{{}{}}}}}}}",
        fields, settings, has_number ? "n: decimal, " : "", has_time ? "t: time" : "");
    const RulePtr rule = parse_rules(yaml, "test.yaml", RuleUse::kFiles).front();
    const RulePtr stored = compile_definition(rule->definition);
    test::TempDir folder;
    const SourceFile file(folder.write(file_name, content), stored->sources[0], Reading::kFiles);
    std::vector<std::string> all;
    Extraction out;
    const auto records = file.records();
    for (RawRecord record; records->next(record);) {
      file.read(record, out, [&](auto, auto) { all.push_back(test::shown(out)); });
    }
    return fmt::format("{}", fmt::join(all, " "));
  } catch (const Error& error) {
    return fmt::format("error: {}", error.what());
  }
}

std::string many_rows(std::string_view header, std::string_view row) {
  std::string text(header);
  for (int i = 0; i < 4500; ++i) text += row;
  return text;
}

TEST(NotationValues, ReadsNumbersWithEitherMark) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"12", "12"},
           {"12.50", "12.50|"},
           {"12,50", "|12.50"},
           {"1,234", "1234|1.234"},
           {"1.234", "1.234|1234"},
           {"0,123", "|0.123"},
           {"1234,567", "|1234.567"},
           {"1.234.567", "|1234567"},
           {"1,234,567.80", "1234567.80|"},
           {"1.234,50", "|1234.50"},
           {"1'234.50", "1234.50|"},
           {"1’234", "1234"},
           {"1 234,5", "|1234.5"},
           {"1\u00a0234\u00a0567,00\u00a0€", "|1234567.00"},
           {"1\u202f234,5", "|1234.5"},
           {"₹12,34,567.00", "1234567.00|"},
           {"-$12.50", "-12.50|"},
           {"$-12.50", "-12.50|"},
           {"($1,200.00)", "-1200.00|"},
           {"$ (12.50)", "-12.50|"},
           {"12.50-", "-12.50|"},
           {"\u221212,50 EUR", "|-12.50"},
           {"R$ 5,00", "|5.00"},
           {"USD12", "12"},
           {"-\\1,315,000", "-1315000|"},
           {"－１，２３４．５０", "-1234.50|"},
           {"1,5E+3", "|1500"},
           {"12%", "damaged"},
           {"12,50 CR", "damaged"},
           {"12.50Dr", "damaged"}}) {
    EXPECT_EQ(shown(read_number(text)), expected) << text;
  }
  for (const char* text :
       {"",     "-",          "n/a",          "1,23,45",  "12,34.5", "1,2345.6",   "1,234 567.8",
        "1 23", "123,45,678", "1,234,56,789", "01,234.5", "(-5)",    "-5-",        "(5",
        "12,-", "INV123",     "$5 €",         "5 kg",     "1.2.3",   "2024-01-31", "1,234.5e3",
        "5\\"}) {
    EXPECT_EQ(shown(read_number(text)), "") << text;
  }
}

TEST(NotationValues, ReadsBackWhatIsWrittenInAnyStyle) {
  std::mt19937_64 random(7);
  for (int round = 0; round < 3000; ++round) {
    const std::string whole = std::to_string(random() >> (random() % 64));
    const std::string fraction = std::to_string(random()).substr(0, random() % 5);
    const std::size_t way = random() % 2;
    const std::string separator = std::array{"", way == 0 ? "," : ".", "'", " "}[random() % 4];
    std::string text = whole;
    for (std::size_t at = whole.size(); at > 3; at -= 3) text.insert(at - 3, separator);
    if (!fraction.empty()) text.append(kDecimalMarks[way]).append(fraction);
    EXPECT_EQ(read_number("€ " + text).ways[way], whole + (fraction.empty() ? "" : ".") + fraction)
        << text;
  }
}

TEST(NotationValues, ReadsTimes) {
  struct Case {
    std::string text, expected, format{}, zone{}, year{};
  };
  const std::string ten = "2024-01-31T10:00:00Z";
  for (const Case& each : std::vector<Case>{
           {ten, ten},
           {"2024-01-31 12:00:00 +02", ten},
           {"2024-01-31 10:00:00 UTC", ten},
           {"2024-01-31 10:00:00 +0000 UTC", ten},
           {"2024/1/31 4:30 GMT-05:30", ten},
           {"2024-01-31 10:00:00,25", "2024-01-31T10:00:00.250Z"},
           {"31.01.2024 10:00", ten + "|"},
           {"1/31/2024, 10:00:00 AM", "|" + ten},
           {"1/31/2024 12:05 am", "|2024-01-31T00:05:00Z"},
           {"1/31/2024 12:05\u202fPM", "|2024-01-31T12:05:00Z"},
           {"01-02-2024", "2024-02-01|2024-01-02"},
           {"03/03/2024", "2024-03-03"},
           {"Wed, 31 Jan 2024 10:00:00 GMT", ten},
           {"February 1st, 2024", "2024-02-01"},
           {"01-FEB-2024", "2024-02-01"},
           {"1. März 2024", "2024-03-01"},
           {"1706695200,5", "1706695200.5"},
           {"31/01/24", "damaged"},
           {"1.70667E+12", "damaged"},
           {"30/02/2024", ""},
           {"31/01/2024 13:00 PM", ""},
           {"31/01/2024 10:00 CET", "damaged"},
           {"31/01/2024 11:00 CET", ten + "|", "", "Europe/Berlin"},
           {"31/01/2024 11:00 CEST", "damaged", "", "Europe/Berlin"},
           {"1/31/2024 5:00 AM EST", "|" + ten, "", "America/New_York"},
           {"2024-10-27 02:30 CEST", "2024-10-27T00:30:00Z", "", "Europe/Berlin"},
           {"2024-10-27 02:30 CET", "2024-10-27T01:30:00Z", "", "Europe/Berlin"},
           {"Wed Jan 31 11:00:00 CET 2024", ten, "%a %b %d %T %Z %Y", "Europe/Berlin"},
           {"Wed Jan 31 10:00:00 UTC 2024", ten, "%a %b %d %T %Z %Y", "Europe/Berlin"},
           {"Wed Jan 31 11:00:00 EST 2024", "damaged", "%a %b %d %T %Z %Y", "Europe/Berlin"},
           {"31.01.24", "2024-01-31|", "day_first"},
           {"1/2/69", "1969-02-01|1969-01-02", "day_first"},
           {"24/1/5", "2024-01-05", "year_first"},
           {"31-Jan-24", "2024-01-31"},
           {"17/06", "damaged"},
           {"17/06", "2025-06-17|", "", "", "2025"},
           {"17.06", "2025-06-17|", "", "", "2025"},
           {"31.01. 10:00", ten + "|", "", "", "2023-12"},
           {"Dec 30", "2023-12-30", "", "", "2023-12"},
           {"29 Feb", "", "", "", "2025"},
           {"0229", "2024-02-29T00:00:00Z", "%m%d", "", "2023-12"},
           {"0229", "damaged", "%m%d"},
           {"20161", "2025-03-14", "unix_days"},
           {"-1", "1969-12-31", "unix_days"},
           {"20161.5", "2025-03-14T12:00:00Z", "unix_days"},
           {"31/01-2024", ""},
           {"86400", "1970-01-01T00:01:26.400Z", "unix_ms"},
           {"-1", "1969-12-31T23:59:59.999999999Z", "unix_ns"},
           {"1706695200000", "", "unix_s"},
           {"45322,4166666667", ten, "spreadsheet"},
           {"45322", "", "day_first"},
           {"20240131", "2024-01-31T00:00:00Z", "%Y%m%d"},
           {"31/01/24 11:00", ten, "%d/%m/%y %H:%M", "Europe/Berlin"},
           {"31/01/24", "", "%d/%m/%Y"},
           {"infinite-future", "", "%d/%m/%Y"},
           {"31.01.2024 12:00 +0200", ten, "%d.%m.%Y %H:%M %z", "Asia/Tokyo"},
           {"2024-01-02", "2024-02-01T00:00:00Z", "%Y-%d-%m"},
           {ten, ten, "%Y-%m-%dT%H:%M:%SZ", "Asia/Tokyo"},
           {"2024-01-31 15:30", ten, "", "+05:30"},
           {"2024-07-01", "2024-06-30T22:00:00Z", "", "Europe/Berlin"},
           {"2024-10-27 02:30", "2024-10-27T00:30:00Z", "", "Europe/Berlin"},
           {"2024-03-31 02:30", "2024-03-31T01:30:00Z", "", "Europe/Berlin"}}) {
    EXPECT_EQ(shown(TimeReader(each.format, each.zone, each.year).read(each.text)), each.expected)
        << each.text;
  }
}

TEST(NotationRule, RefusesWrongSettings) {
  for (const std::string setting :
       {"decimal_mark: x", "timezone: Europe/Berlim", "timezone: localtime", "timezone: ''",
        "timezone: ../zoneinfo/UTC", "time_format: DD/MM/YYYY", "time_format: '%d/%M/%Y'",
        "time_format: '%F %I:%M'", "year: 25", "year: 2025-13", "time_format: '%H:%M'"}) {
    EXPECT_THAT(read("a.csv", "k,n\n", setting),
                HasSubstr("test.yaml:1: r.sources.s." + setting.substr(0, setting.find(':'))));
  }
}

TEST(NotationCsv, LearnsFromAllRowsAndOtherColumns) {
  EXPECT_EQ(read("a.csv", "k,n\na,1.234\nb,\"2,50\"\nc,n/a\nd,\n"), "a|1234 b|2.50 c|n/a d|");
  EXPECT_EQ(read("a.csv", "k,n\na,1.234\n"), "a|1.234");
  EXPECT_EQ(read("a.csv", "k,n,m\na,1.234,\"0,5\"\n", "", "n: {sum: [n, m]}"), "a|1234.5");
  EXPECT_EQ(read("a.csv", "k,t,u\na,01/02/2024,01/13/2024\n", "time: u", "t: t"), "a|2024-01-02");
  EXPECT_THAT(read("a.csv", many_rows("k,t\n", "a,01/02/2024\n") + "b,13/02/2024\n", "", "t: t"),
              EndsWith("a|2024-02-01 b|2024-02-13"));
  EXPECT_THAT(read("a.csv", many_rows("k,n\n", "a,7\n") + "b,1.234\nc,\"0,5\"\n"),
              EndsWith("a|7 b|1234 c|0.5"));
}

TEST(NotationCsv, NamesTheLineTheValueAndTheSetting) {
  struct Case {
    std::string rows, fields, value, advice;
  };
  for (const Case& each :
       std::vector<Case>{{"a,5\nb,\"1,234\"\n", "n: v", "1,234", "decimal_mark"},
                         {"a,5\nb,1.234 €\n", "n: v", "1.234 €", "decimal_mark"},
                         {"a,1.5\nb,\"1,5\"\nc,\"2,5\"\n", "n: v", "1,5", "decimal_mark"},
                         {"a,$5\nb,€5\n", "n: v", "€5", "another currency"},
                         {"a,5\nb,5%\nc,6%\n", "n: v", "5%", "percentage"},
                         {"a,5\nb,5 CR\nc,6 CR\n", "n: v", "5 CR", "credit"},
                         {"a,01/01/2024\nb,01/02/2024\n", "t: v", "01/02/2024", "time_format"},
                         {"a,13/01/2024\nb,01/13/2024\n", "t: v", "01/13/2024", "time_format"},
                         {"a,\nb,13/01/24\n", "t: v", "13/01/24", "time_format"},
                         {"a,2024-01-01\nb,45292\nc,45293\n", "t: v", "45292", "time_format"},
                         {"a,0\nb,20240131\nc,20240201\n", "t: v", "20240131", "time_format"}}) {
    EXPECT_THAT(read("a.csv", "k,v\n" + each.rows, "", each.fields),
                AllOf(HasSubstr("line 3: \"" + each.value), HasSubstr(each.advice)));
  }
}

TEST(NotationCsv, DoubtsAPointBeforeThreeDigitsAmongSemicolons) {
  EXPECT_THAT(read("a.csv", "k;n\na;1.234\n"), HasSubstr("may be 1.234 or 1234"));
  EXPECT_EQ(read("a.csv", "k;n\na;1.234\n", "decimal_mark: ','"), "a|1234");
}

TEST(NotationCsv, AsksWhereAnUnusedColumnHasDecimalCommas) {
  EXPECT_THAT(read("a.tsv", "k\tn\tx\na\t1.500\t2,50\n"), HasSubstr("may be 1.500 or 1500"));
  EXPECT_EQ(read("a.tsv", "k\tn\tx\na\t1.500\tLee, Ann\n"), "a|1.500");
}

TEST(NotationCsv, ReadsAValueAlikeWhereverItStands) {
  struct Case {
    std::string usual, rows, fields, expected;
  };
  const std::string iso = "2024-01-31T10:00:00Z";
  for (const Case& each :
       std::vector<Case>{{"7", "x,1.234\ny,1.234.567\n", "n: v", "x|1234 y|1234567"},
                         {"1.50", "x,\"1,234\"\ny,(2.00)\n", "n: v", "x|1234 y|-2.00"},
                         {"1.50", "x,$1234.00\ny,€5.00\n", "n: v", "x|$1234.00 y|€5.00"},
                         {"1.50", "x,\"1,234\"\ny,\"5,00\"\n", "n: v", "x|1,234 y|5,00"},
                         {"7", "x,\"1,234\"\n", "n: v", "x|1,234"},
                         {iso, "x,13/01/2024\ny,02/13/2024\n", "t: v", "x|13/01/2024 y|02/13/2024"},
                         {iso, "x,01/02/2024\ny,13/02/2024\n", "t: v", "x|2024-02-01 y|2024-02-13"},
                         {iso, "x,1/2/24\n", "t: v", "x|1/2/24"},
                         {iso, "x,45292\n", "t: v", "rejected: \"45292"},
                         {iso, "x,1.7E+12\n", "t: v", "rejected: \"1.7E+12"}}) {
    const std::string usual = many_rows("", "a," + each.usual + "\n");
    for (const std::string& rows : {each.rows + usual, usual + each.rows}) {
      EXPECT_TRUE(read("a.csv", "k,v\n" + rows, "", each.fields).find(each.expected) !=
                  std::string::npos)
          << each.rows << (rows.starts_with('x') ? "first" : "last");
    }
  }
  EXPECT_THAT(read("a.csv", many_rows(many_rows("k,n\n", "a,1.50\n"), "b,\"2,50\"\n")),
              AllOf(HasSubstr("error: "), HasSubstr("line 4502: \"2,50\"")));
}

TEST(NotationCsv, LeavesAFewOddCellsAsWritten) {
  EXPECT_EQ(read("a.csv", "k,n\na,5%\nb,5.00\n"), "a|5% b|5.00");
  EXPECT_EQ(read("a.csv", "k,n\na,\"12,5\"\nb,5.00\nc,6.00\n"), "a|12,5 b|5.00 c|6.00");
  EXPECT_EQ(read("a.csv", "k,n,t\na,1,5\nb,1,30000\n", "time: t"), "a|1 b|1");
  EXPECT_THAT(read("a.csv", "k;n\na;1.500\nb;2.500\nc;5%\n"), HasSubstr("error: "));
}

TEST(NotationCsv, ShowsKeysTextsAndEqualityWhatIsWritten) {
  EXPECT_EQ(read("a.csv", "k,n\n31.01.2024,1\n", "time: k, id: k, timezone: Europe/Berlin"),
            "31.01.2024 id=31.01.2024|1");
  const std::string amounts = "k;n\na;0,00\nb;1.205,50\n";
  EXPECT_EQ(read("a.csv", amounts, "where: {n: {not: '0,00'}}", "n: n, w: n"),
            "filtered b|1205.50|1.205,50");
  EXPECT_EQ(read("a.csv", amounts, "where: {n: {prefix: '1.2', min: 1000}}"), "filtered b|1205.50");
  EXPECT_EQ(read("a.csv", "k;n\na;x1\n", "decimal_mark: ',', where: {n: {min: 1}, k: b}"),
            "filtered");
}

TEST(NotationCsv, ReadsWhatAMapDoesNotList) {
  const std::string rows = "k;n\na;1.500\nb;1,50\nc;-\nd;9.9\n";
  for (const char* settings : {"", "decimal_mark: ','"}) {
    EXPECT_EQ(read("a.csv", rows, settings, "n: {path: n, map: {'-': 0, '9.9': 2.5, '1500': 7}}"),
              "a|1500 b|1.50 c|0 d|2.5");
  }
  EXPECT_EQ(read("a.csv", "k,t\na,31.01.2024\nb,00.00.0000\n", "time_format: day_first",
                 "t: {path: t, map: {'00.00.0000': null}}"),
            "a|2024-01-31 b|~");
}

TEST(NotationCsv, ReadsCutTextInItsNotation) {
  const std::string fields = "n: {path: n, strip_prefix: x}";
  EXPECT_EQ(read("a.csv", "k;n\na;x1.500\nb;x1,50\n", "", fields), "a|1500 b|1.50");
  EXPECT_EQ(read("a.csv", "k;n\na;x1.500\nb;x1.50\n", "", fields), "a|1.500 b|1.50");
}

TEST(NotationCsv, ReadsBoundsInTheSourcesZone) {
  EXPECT_EQ(read("a.csv", "k,n,d\na,1,2024-01-01\nb,1,2024-01-31\nc,1,2024-02-01\n",
                 "timezone: Europe/Berlin, where: {d: {min: 2024-01-01, below: 2024-02-01}}"),
            "a|1 b|1 filtered");
}

TEST(NotationCsv, IsSentSoThatANodeReadsItAlike) {
  const auto sent = [](const std::string& settings) {
    const Source source = test::expressions::stored_source("key: k, " + settings);
    std::string all;
    try {
      for_each_message(test::TempDir().write("a.csv", "k;n\na;-\nb;1.500\nc;2,50\n"), source,
                       [&](std::string_view body, std::uint64_t /*line*/) {
                         all += test::expressions::read(source, std::string(body)) + " ";
                       });
    } catch (const Error& error) {
      all += error.what();
    }
    return all;
  };
  EXPECT_EQ(sent("fields: {n: {sum: [{path: n, map: {'-': 0}}]}}"), "a|0 b|1500 c|2.50 ");
  const std::string both = "fields: {n: {sum: [n]}, w: n}";
  EXPECT_EQ(sent(both + ", decimal_mark: ','"), "a|-|- b|1500|1.500 c|2.50|2,50 ");
  EXPECT_THAT(sent(both), AllOf(HasSubstr("line 3: \"1.500\""), HasSubstr("`decimal_mark`"),
                                testing::Not(HasSubstr("a|-"))));
}

TEST(NotationCsv, LeavesCountersAndFilteredRowsAlone) {
  EXPECT_EQ(read("a.csv", "k,n\n007,1\n", "decimal_mark: ',', where: {k: {min: 5}}"), "007|1");
  EXPECT_EQ(read("a.csv", "k,n,t\na,1,5\nb,1,10\nc,1,45292\n", "time: t"), "a|1 b|1 c|1");
  EXPECT_EQ(read("a.csv", "k,n,o\na,1,45292\nb,1,13/01/2024\n", "expect: latest, order_by: o"),
            "a order=45292|1 b order=2024-01-13|1");
  EXPECT_EQ(read("a.csv", "k,n,kind\na,5,sale\nb,5%,rate\n", "where: {kind: sale}"),
            "a|5 filtered");
}

TEST(NotationJson, AppliesOnlySettings) {
  const std::string numbers =
      "{\"k\":1,\"n\":\"1.234,5\"}\n{\"k\":2,\"n\":1.234}\n{\"k\":3,\"n\":\"12.5\"}\n";
  EXPECT_EQ(read("a.jsonl", numbers), "1|1.234,5 2|1.234 3|12.5");
  EXPECT_EQ(read("a.jsonl", numbers, "decimal_mark: ','"),
            "1|1234.5 2|1.234 rejected: \"12.5\" in 'n' does not fit `decimal_mark: \",\"`");
  EXPECT_EQ(read("a.jsonl", R"({"k":1,"l":[{"p":"1,5"},{"p":2.25}]})", "decimal_mark: ','",
                 "n: 'l[*].p'"),
            "1|3.75");
  const std::string times =
      "{\"k\":1,\"t\":\"01/02/2024\"}\n{\"k\":2,\"t\":1706695200}\n{\"k\":3,\"t\":\"2024-01-02\"}\n"
      "{\"k\":4,\"t\":\"5\"}\n";
  EXPECT_EQ(
      read("a.jsonl", times, "time_format: day_first", "t: t"),
      "1|2024-02-01 2|1706695200 3|2024-01-02 rejected: \"5\" in 't' does not fit `time_format: "
      "\"day_first\"`; a value may have its own beside its `path`");
}

}  // namespace
}  // namespace recon
