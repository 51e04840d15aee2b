// Exports as banks and databases write them. A file and the messages that `send` makes of it must
// give the same records, and a refusal's advice must work.
#include "formats/csv/messages.h"
#include "formats/extract/decoder.h"
#include "formats/extract/document_reader.h"
#include "tests/formats/files/source_file_fixture.h"

namespace recon::test::exports {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// As a node builds it from the stored rule. The field `n` is compared as a number, `t` as a time
// and `d` as a date.
Source stored(std::string_view settings, std::string_view other_settings = "") {
  std::string compare;
  for (const auto& [name, type] : {std::pair("n", "decimal"), {"t", "time"}, {"d", "date"}}) {
    if (settings.find(fmt::format("{{{}: ", name)) != std::string_view::npos) {
      compare = fmt::format("{}: {}", name, type);
    }
  }
  const std::string yaml = fmt::format(
      "reconciliations: {{r: {{sources: {{s: &s {{{}}}, o: {{<<: *s, {}}}}}, compare: {{{}}}}}}}",
      settings, other_settings, compare);
  const RulePtr written = parse_rules(yaml, "test.yaml", RuleUse::kFiles).front();
  const RulePtr rule = compile_definition(written->definition);
  EXPECT_EQ(rule->definition, written->definition);
  return rule->sources[0];
}

// Each record, or "error: ...".
template <typename Read>
std::string gathered(std::string_view content, const Read& read) {
  std::vector<std::string> all;
  Extraction out;
  try {
    read(TempDir().write("data", content), out,
         [&](std::string_view /*bytes*/, std::uint32_t /*number*/) { all.push_back(shown(out)); });
  } catch (const Error& error) {
    return fmt::format("error: {}", error.what());
  }
  return fmt::format("{}", fmt::join(all, " "));
}

std::string in_file(std::string_view content, const Source& source) {
  return gathered(content, [&](const auto& path, Extraction& out, const auto& visit) {
    const SourceFile file(path, source, Reading::kFiles);
    const auto records = file.records();
    for (RawRecord record; records->next(record);) file.read(record, out, visit);
  });
}

std::string in_stream(std::string_view content, const Source& source) {
  const Extractor extractor(source, Reading::kMessages);
  const Notation notation(source, extractor);
  return gathered(content, [&](const auto& path, Extraction& out, const auto& visit) {
    for_each_message(path, source, [&](std::string_view body, std::uint64_t /*line*/) {
      std::string padded(body);
      const Document document{pad(padded)};
      if (source.format == Format::kCsv) {
        CsvMessageReader(source, extractor, notation).read(document, out, visit);
      } else {
        DocumentReader(source, extractor, notation, nullptr).read(document, out, visit);
      }
    });
  });
}

void expect_read(std::string_view content, const std::string& settings, std::string_view expected) {
  SCOPED_TRACE(settings);
  EXPECT_EQ(in_file(content, stored(settings)), expected);
  EXPECT_EQ(in_stream(content, stored(settings)), expected);
  if (!content.starts_with('{')) {
    EXPECT_EQ(in_stream(content, stored(settings + ", format: csv")), expected);
  }
}

// Without the remedy it says `advice`, and with it reads as expected.
void expect_advice(std::string_view content, const std::string& settings, const std::string& advice,
                   const std::string& remedied, std::string_view expected) {
  EXPECT_THAT(in_file(content, stored(settings)), HasSubstr(advice)) << settings;
  expect_read(content, remedied, expected);
}

TEST(Signs, ComeFromDebitAndCreditColumns) {
  const std::string rows =
      "k;out;in\na;1.042,10;\nb;;1.250\nc;18,75;\nd;;\ne;0,00;5,00\nf;;-2,00\ng;n/a;1,00\n";
  expect_read(rows, "key: k, fields: {n: {debit: out, credit: in}}",
              "a|-1042.10 b|1250 c|-18.75 d|~ e|5.00 f|-2.00 g|n/a");
  expect_read("k,out,in\na,150,-\n",
              "key: k, fields: {n: {debit: out, credit: {path: in, nulls: '-'}, minor_units: 2}}",
              "a|-1.50");
}

TEST(Signs, OfADebitAreNotAppliedTwiceNorLostInAReversal) {
  const std::string source = "key: k, fields: {n: {debit: out, credit: in}}";
  expect_read("k,out,in\na,-1.50,\nb,(2.00),\nc,0.00,3\n", source, "a|-1.50 b|-2.00 c|3.00");
  expect_read("k,out,in\na,-1.50,\nsum,1.50,\n", source + ", where: {k: {not: sum}}",
              "a|-1.50 filtered");
  for (const auto& [rows, remedy] :
       {std::pair("k,out,in\na,1.50,\nb,-2.00,\nc,4.00,\nd,,3\n",
                  R"({sum: [{first: ["in", 0]}, {product: [{first: ["out", 0]}, -1]}]})"),
        {"k,out,in\na,-1.50,\nb,2.00,\nc,-4.00,\nd,,3\n",
         R"({sum: [{first: ["in", 0]}, {first: ["out", 0]}]})"}}) {
    expect_advice(rows, source, remedy, fmt::format("key: k, fields: {{n: {}}}", remedy),
                  "a|-1.50 b|2.00 c|-4.00 d|3");
    for (const std::string more : {"", ", decimal_mark: '.'", ", format: csv"}) {
      const auto rejects_b =
          AllOf(testing::StartsWith("a|-1.50 rejected: "), testing::EndsWith(" c|-4.00 d|3"));
      EXPECT_THAT(in_file(rows, stored(source + more)), rejects_b);
      EXPECT_THAT(in_stream(rows, stored(source + more)), rejects_b);
    }
  }
}

TEST(Signs, ComeFromAColumnOfListedWords) {
  const std::string rows = "k;v;s\na;1,50;Af\nb;2,00;BIJ\nc;-3,00;af\nd;;\ne;4,00;\n";
  const std::string field = "key: k, fields: {n: {path: v, sign: s, negative: Af";
  expect_advice(rows, field + ", positive: Bij}}",
                "rejected: the sign of 'v' is empty; list that under `negative` or `positive`",
                field + ", positive: [Bij, '']}}", "a|-1.50 b|2.00 c|-3.00 d| e|4.00");
  expect_read(R"({"k":1,"l":[{"v":5,"s":"DR"},{"v":2,"s":"CR"}]})",
              "key: k, fields: {n: {path: 'l[*].v', sign: 'l[*].s', negative: DR}}", "1|-3");
}

TEST(Signs, ComeFromAMarkBesideTheNumber) {
  const std::string rows =
      "k,amount\na,\"1,420.35 DR\"\nb,16.00Cr.\nc,dr $3.45\nd,7.00\ne,DR .50\nf,-2.00 DR\n";
  expect_advice(rows, "key: k, fields: {n: amount}", "{path: amount, negative: DR, positive: CR}",
                "key: k, fields: {n: {path: amount, negative: DR}}",
                "a|-1420.35 b|16.00 c|-3.45 d|7.00 e|-0.50 f|-2.00");
  expect_advice("k,v\na,5 DB\nb,6 CR\nc,7 CR\n", "key: k, fields: {n: {path: v, negative: DB}}",
                "`positive`", "key: k, fields: {n: {path: v, negative: DB, positive: CR}}",
                "a|-5 b|6 c|7");
  expect_read("k,v\na,5 IDR\nb,5 XR\n", "key: k, fields: {n: {path: v, negative: DR}}",
              "a|5 b|5 XR");
  expect_read("k,v\na,5 CR\nb,6\n", "key: k, fields: {n: {path: v, negative: '', positive: CR}}",
              "a|5 b|-6");
}

TEST(CutText, IsReadInTheNotation) {
  const std::string rows = "k;v\na;total 1.420,35 due\nb;total 1.500 due\n";
  const std::string source = R"(key: k, fields: {n: {path: v, regex: '([\d.,]+)'}})";
  EXPECT_EQ(in_file(rows, stored(source)), "a|1420.35 b|1500");
  EXPECT_THAT(in_stream(rows, stored(source)),
              AllOf(HasSubstr("error: "), HasSubstr("`decimal_mark`")));
  expect_read(rows, source + ", decimal_mark: ','", "a|1420.35 b|1500");
  expect_read("k,v\na,on 01.02.2024\n",
              "key: k, fields: {t: {path: v, strip_prefix: 'on'}}, time_format: day_first",
              "a|2024-02-01");
  expect_advice("k,rate\na,5%\n", "key: k, fields: {n: rate}", "{path: rate, regex: '(.*)%'}",
                "key: k, fields: {n: {path: rate, regex: '(.*)%'}}", "a|5");
}

TEST(Times, AreRefusedWithASettingThatReadsThem) {
  struct Case {
    std::string value, advice, remedy, expected;
  };
  for (const Case& each : std::vector<Case>{
           {"14.03.25", "day_first", "time_format: day_first", "2025-03-14"},
           {"25/03/14", "year_first", "time_format: year_first", "2025-03-14"},
           {"17/06", "set `year`", "year: 2025", "2025-06-17"},
           {"20161", "unix_days", "time_format: unix_days", "2025-03-14"},
           {"19800", "unix_days", "time_format: unix_days", "2024-03-18"},
           {"7305", "unix_days", "time_format: unix_days", "1990-01-01"},
           {"-365", "unix_days", "time_format: unix_days", "1969-01-01"},
           {"90", "unix_s", "time_format: unix_s", "1970-01-01T00:01:30Z"},
           {"45730", "spreadsheet", "time_format: spreadsheet", "2025-03-14T00:00:00Z"},
           {"45730", "unix_s", "time_format: unix_s", "1970-01-01T12:42:10Z"},
           {"20250314", "\"%Y%m%d\"", "time_format: '%Y%m%d'", "2025-03-14T00:00:00Z"},
           {"202503141015", "\"%Y%m%d%H%M\"", "time_format: '%Y%m%d%H%M'", "2025-03-14T10:15:00Z"},
           {"20250314101500", "\"%Y%m%d%H%M%S\"", "time_format: '%Y%m%d%H%M%S'",
            "2025-03-14T10:15:00Z"},
           {"2025-03-14 11:00 CET", "Europe/Berlin", "timezone: Europe/Berlin",
            "2025-03-14T10:00:00Z"},
           {"2025-03-14 18:00 SGT", "its letters in a `time_format`",
            "timezone: Asia/Singapore, time_format: '%F %H:%M SGT'", "2025-03-14T10:00:00Z"}}) {
    const std::string source = "key: k, fields: {t: v}";
    expect_advice("k,v\na," + each.value, source, each.advice, source + ", " + each.remedy,
                  "a|" + each.expected);
    if (!Decimal::parse(each.value)) continue;
    expect_advice(R"({"k":"a","v":)" + each.value + "}", source, each.advice,
                  source + ", " + each.remedy, "a|" + each.expected);
  }
}

TEST(Times, WithoutAYearStayOnTheirSideOfNewYear) {
  const std::string source = "key: k, fields: {t: v}, year: 2025-12, time_format: ";
  expect_read("k,v\na,31/12 23:00 -0500\nb,01/01 01:00 +0200\n", source + "day_first",
              "a|2026-01-01T04:00:00Z b|2025-12-31T23:00:00Z");
  EXPECT_THAT([&] { stored(source + "'%d/%m %H:%M %z'"); },
              testing::ThrowsMessage<Error>(HasSubstr("%z the year")));
}

TEST(Times, InJsonNumbersHaveTheSetUnit) {
  const std::string source = "key: k, fields: {t: v}, time_format: unix_ms";
  expect_read(
      "{\"k\":1,\"v\":86400000}\n{\"k\":2,\"v\":1706695200000}\n{\"k\":3,\"v\":1706695200.25}\n",
      source, "1|1970-01-02T00:00:00Z 2|1706695200000 3|1970-01-20T18:04:55.200250Z");
  expect_advice(R"({"k":1,"v":20161})", source, R"({path: "v", time_format: unix_days})",
                "key: k, fields: {t: {path: v, time_format: unix_days}}, time_format: unix_ms",
                "1|2025-03-14");
}

TEST(Times, AreJoinedFromColumns) {
  const std::string rows = "k,Date,Time,Zone\na,03/14/2025,18:20:05,PDT\nb,03/15/2025,,\nc,,,\n";
  for (const std::string paths :
       {"[Date, Time]", "[Date, Time, Zone]", "{path: Date, join: Time}"}) {
    expect_read(rows, "key: k, timezone: America/Los_Angeles, fields: {t: " + paths + "}",
                "a|2025-03-15T01:20:05Z b|2025-03-15T07:00:00Z c|");
  }
}

TEST(Times, HaveAFormatOfTheirOwn) {
  const std::string source = "key: k, time_format: '%d.%m.%Y', fields: {t: ";
  const std::string rows = "k,day,hour\na,01.02.2025,10:15\n";
  expect_advice(rows, source + "[day, hour]}", "its own beside its `path`",
                source + "{path: [day, hour], time_format: day_first}}", "a|2025-02-01T10:15:00Z");
  expect_read(rows, source + "[{path: day, as: date}, hour]}", "a|2025-02-01 10:15");
}

TEST(Days, AreThoseOfOneZoneAndADateStays) {
  const auto days = [](std::string_view values, const std::string& more) {
    return in_file(fmt::format("k,v\n{}", values),
                   stored("key: k, fields: {d: " + more, "timezone: America/Chicago"));
  };
  EXPECT_EQ(days("a,2025-03-15T01:20:05Z\nb,2025-03-15 06:00\nc,2025-03-15\nd,1742001605\n", "v}"),
            "a|2025-03-14 b|2025-03-15 c|2025-03-15 d|2025-03-14");
  EXPECT_EQ(days("a,20250315\n", "v}, time_format: '%Y%m%d'"), "a|2025-03-15");
  EXPECT_EQ(days("a,20250315\n", "{path: v, time_format: '%Y%m%d'}}"), "a|2025-03-15");
  EXPECT_EQ(days("a,45731\nb,45731.1\n", "v}, time_format: spreadsheet"),
            "a|2025-03-15 b|2025-03-14");
  EXPECT_THAT(days("a,7305\n", "v}"), HasSubstr("unix_days"));
  EXPECT_EQ(days("a,7305\n", "v}, time_format: unix_days"), "a|1990-01-01");
  EXPECT_THAT([&] { days("", "v}, timezone: Asia/Tokyo"); },
              testing::ThrowsMessage<Error>(HasSubstr("{type: date, timezone: ")));
  expect_read("k,v\na,2025-03-15 01:00\nb,2025-03-15\n",
              "key: k, timezone: Asia/Tokyo, fields: {day: {path: v, day_in: UTC}}",
              "a|2025-03-14 b|2025-03-15");
}

TEST(KeyParts, AreReadAsNumbersAndDates) {
  const std::string key = "key: [{path: day, as: date}, {path: sum, as: decimal}]";
  const std::string expected = R"(["2025-03-14","-233.7"] ["2025-03-17","-1910"])";
  expect_read("day;sum\n14.03.2025;-233,70\n17.03.2025;-1.910\n", key, expected);
  expect_read("day,sum\n2025-03-14T09:00:00Z,-233.7\n2025-03-17,-1910.00\n", key, expected);
  expect_read("day;out;in\n14.03.2025;233,70;\n17.03.2025;1.910;\n",
              "key: [{path: day, as: date}, {debit: out, credit: in, as: decimal}]", expected);
  EXPECT_THAT(in_file("k\n1.23457E+15\n", stored("key: {path: k, as: decimal}")),
              HasSubstr("damaged key"));
}

TEST(KeyParts, MayBeEmptyButNotAll) {
  const std::string key = "key: [{path: a, may_be_empty: true}, {path: b, may_be_empty: true}]";
  expect_advice("a,b,c\n1,,x\n,2,x\n", "key: [a, b]", "`may_be_empty: true`", key,
                R"(["1",""] ["","2"])");
  EXPECT_THAT(in_file("a,b,c\n,,x\n", stored(key)), HasSubstr("rejected: no key"));
  EXPECT_THAT(in_file("a,c\n1,x\n", stored(key)), HasSubstr("there is no column 'b'"));
}

TEST(Texts, AreTrimmedAndNullWhereARuleSaysSo) {
  expect_read("k,v\na,Turku   \nb,  \n", "key: k, fields: {w: {path: v, trim: true}}",
              "a|Turku b|");
  expect_read("k;v\na;NULL\nb;\\N\nc;1.500\nd;0,5\ne;9.9.99\nf;null\n",
              R"(key: k, fields: {n: {path: v, nulls: [NULL, '\N', 9.9.99]}})",
              "a|~ b|~ c|1500 d|0.5 e|~ f|null");
  expect_read("k,v\na,1.50\nb,007\nc,NULL\nd,\ne,2025-03-14 01:00+01\n",
              "key: k, fields: {w: {path: v, as: value}}", "a|1.5 b|007 c|NULL d|~ e|2025-03-14");
}

TEST(Texts, HoldJsonByValue) {
  const std::string source = "key: k, fields: {w: {path: v, as: value}}";
  const std::string expected = R"(1|{"a":[2,1,{"x":null,"y":"1.0"}],"b":1.5,"é":"/"})";
  expect_read(R"({"k":1,"v":{"\u00e9":"\/", "b":15e-1, "a":[2.0, 1, {"y":"1.0","x":null}]}})",
              source, expected);
  expect_read(
      "k,v\n"
      R"(1,"{""b"": 1.50, ""é"": ""/"", ""a"": [2,1,{""x"":null,""y"":""1.0""}]}")",
      source, expected);
  expect_read("k,v\n1,{b: 1}\n", source, "1|{b: 1}");
}

TEST(Cells, MayHavePaddingAfterTheirQuoteAndQuotesInside) {
  const std::string source = "key: k, fields: {w: v}";
  expect_read("k,v,x\na,\"1,5\"\t\t,1\nb,\"two\nlines\" ,\"2\"\t\r\n", source,
              "a|1,5 b|two\nlines");
  expect_read("k\tv\tx\na\t\"p\" \t\"q\"\n", source, "a|p");
  expect_read("k,v,x\na,\"The \"Oak\" Inn, Leeds\",1\nb,\"TV 55\"\",2\nc,\"\"Elm\" Yard\",3\n",
              source, "a|The \"Oak\" Inn, Leeds b|TV 55\" c|\"Elm\" Yard");
  // A quote that is never closed takes no other cell or row along.
  EXPECT_EQ(in_file("k,v,x\na,\"open,\"1\"\nb,\"open,2\nc,\"shut\",3\n", stored(source)),
            "rejected: not valid CSV: text follows a cell's closing quote rejected: not valid CSV: "
            "a quoted cell is not closed c|shut");
  EXPECT_THAT(in_file("k, v, x\na, \"open, \"1\", 2\n", stored(source)),
              HasSubstr("rejected: not valid CSV"));
}

TEST(ShortRows, AreFilteredUnlessTheyMayBeCutRecords) {
  const std::string rows = "day;k;text;v\n1;a;CARD;1,50\n;;north wharf\n2;b;FEE;2,00\n";
  expect_advice(rows, "key: k, fields: {n: v}", R"(`where: {"k": {exists: true}}`)",
                R"(key: k, fields: {n: v}, where: {"k": {exists: true}})",
                "a|1.50 filtered b|2.00");
  expect_read(rows, "key: k, fields: {n: v}, where: {v: {min: 1}}", "a|1.50 filtered b|2.00");
  EXPECT_EQ(in_file("k,kind,v,state\na,sale,1,paid\nb,sale,2\nc,note\n",
                    stored("key: k, where: {state: paid, kind: sale}")),
            "a rejected: the row has 3 cells instead of 4 filtered");
}

TEST(ShortRows, AreNotFilteredWhereAQuoteMadeThemShort) {
  const Source sales = stored("key: k, where: {kind: sale}");
  for (const std::string row : {"a,\"Acme,\"sale\",7,x", "a,\"The \"Oak\"\nInn\",sale,7,x"}) {
    EXPECT_THAT(in_file("k,who,kind,v,x\nz,Elm,sale,1,x\n" + row, sales),
                AllOf(HasSubstr("rejected"), testing::Not(HasSubstr("filtered"))));
  }
}

TEST(ShortRows, AreNotSentAsWholeOnesWithoutTheEnvironment) {
  std::string sent;
  for_each_message(TempDir().write("data", "k,kind,v\na,sale,1\nb,sale\n"),
                   stored("key: k, where: {kind: '${RECON_TEST_UNSET}'}"),
                   [&sent](std::string_view body, std::uint64_t /*line*/) { sent = body; });
  EXPECT_EQ(sent, "b,sale");
}

TEST(Columns, WithoutANameOfTheirOwnHaveANumber) {
  EXPECT_THAT(column_paths({"a", "", "b", "a", "a#2"}),
              testing::ElementsAre("a#1", "#2", "b", "a#2#2", "a#2"));
  expect_read("k,c,x,c\na,EUR,1,EUR\n", "key: k, fields: {w: c}", "a|EUR");
  expect_advice("k,c,x,c\na,EUR,1,USD\n", "key: k, fields: {w: c}", "name one of 'c#1', 'c#2'",
                "key: k, fields: {w: 'c#2', u: 'c#1'}", "a|USD|EUR");
  expect_advice("k,v,,x\na,1,EUR,y\n", "key: k, fields: {w: c}",
                "the columns are 'k', 'v', '#3', 'x'", "key: k, fields: {w: '#3'}", "a|EUR");
}

}  // namespace
}  // namespace recon::test::exports
