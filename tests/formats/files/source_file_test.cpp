#include <sys/stat.h>
#include <zstd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "formats/csv/layout.h"
#include "tests/formats/files/source_file_fixture.h"

namespace recon::test::source_files {
namespace {

TEST(CsvFile, HasTrueLineNumbers) {
  EXPECT_THAT(records("\xEF\xBB\xBFk, v\r\na,\"x\r\n\"\"y\"\"\"\r\n\r\nb,5\" disk\r\n\"c\","),
              ElementsAre("2: a|x\r\n\"y\"", "5: b|5\" disk", "6: c|"));
}

TEST(CsvFile, RejectsABadRowAndGoesOn) {
  EXPECT_THAT(
      records("k,v\na\nb,1,2\nc,\"open\nd,\"two\nlines\"\ne,\"x\"y\nf,é\ng,\"\nh,1\n"),
      ElementsAre("2: rejected: the row has 1 cell instead of 2",
                  "3: rejected: the row has 3 cells instead of 2",
                  "4: rejected: not valid CSV: a quoted cell is not closed", "5: d|two\nlines",
                  "7: rejected: not valid CSV: text follows a cell's closing quote", "8: f|é",
                  "9: rejected: not valid CSV: a quoted cell is not closed", "10: h|1"));
}

TEST(CsvRow, SplitsAlikeWithAndWithoutTheShortCut) {
  std::mt19937 random(7);
  const std::array<std::string_view, 9> pieces = {",",    ",",    "-", "+", "abc",
                                                  "\x01", "\x7F", "é", "\""};
  Captures storage;
  std::vector<std::string_view> fast;
  std::vector<std::string_view> slow;
  int plain = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string row;
    for (auto count = random() % (i % 2 == 0 ? 24 : 120); count > 0; --count)
      row += pieces[random() % (7 + i % 3)];
    storage.reset(0);
    if (!split_plain_row(row, {}, fast)) continue;
    ++plain;
    ASSERT_EQ(split_cells(row, {}, storage, slow), nullptr) << row;
    ASSERT_EQ(fast, slow) << row;
  }
  EXPECT_GT(plain, 500);
}

TEST(CsvFile, TakesAnyNameForAColumn) {
  EXPECT_THAT(records("[No.],a.b,Total (net),x[0]\n1,2,3,4\n",
                      R"x(key: "[No.]", fields: {a: a.b, b: Total (net), c: "x[0]"})x"),
              ElementsAre("2: 1|2|3|4"));
}

TEST(CsvFile, TakesColumnsFromTheSource) {
  const auto* source = "key: k, columns: [v, k], fields: {v: v}";
  EXPECT_THAT(records("1,a\n", source), ElementsAre("1: a|1"));
  EXPECT_THAT(records("v,k\n1,a\n", source), ElementsAre("2: a|1"));
}

TEST(CsvFile, NeedsEachColumnThatIsReadOnce) {
  EXPECT_THAT(refusal("k,w\n"),
              HasSubstr("data: there is no column 'v'; the columns are 'k', 'w'"));
  EXPECT_THAT(refusal("k^v\n"), HasSubstr("set `separator`"));
  EXPECT_THAT(refusal("Title\n\nk;w\na;1,5\n"), HasSubstr("the columns are 'k', 'w'"));
  EXPECT_THAT(records("k,v,x,x\n"), IsEmpty());
  EXPECT_THAT(records("b\n1\n", "key: {first: [a, b]}"), ElementsAre("2: 1"));
}

TEST(CsvFile, ReadsEachFileOfCsvSpectrumAsItsTwin) {
  const auto shared = shared_dir();
  if (!shared) GTEST_SKIP() << "there is no ../shared";
  const auto corpus = *shared / "data/csv-spectrum";
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(corpus / "csvs")) {
    ++files;
    auto rows = nlohmann::json::array();
    for_each_message(entry.path(), Source{}, [&](std::string_view body, std::uint64_t /*line*/) {
      rows.push_back(nlohmann::json::parse(body));
    });
    const auto twin = corpus / "json" / entry.path().filename().replace_extension(".json");
    EXPECT_EQ(rows, nlohmann::json::parse(read_file(twin))) << entry.path();
  }
  EXPECT_EQ(files, 11);
}

TEST(JsonLinesFile, SkipsBlankLinesAndSurvivesBadOnes) {
  EXPECT_THAT(records("\n{\"k\":1}\r\n \n{\"k\":\n{\"k\":2,\"v\":3}"),
              ElementsAre("2: 1|~", StartsWith("4: rejected"), "5: 2|3"));
}

TEST(JsonLinesFile, IsRecognisedAfterABadFirstLine) {
  for (const std::string first : {"garbage", "[]", "{", R"({"k":)"}) {
    EXPECT_THAT(records(first + "\n{\"k\":1}\n"), ElementsAre(StartsWith("1: rejected"), "2: 1|~"));
  }
}

TEST(JsonArrayFile, IsReadElementByElement) {
  EXPECT_THAT(records(R"([{"k":"],\"{"},{"k":2,"v":[1,2]}])"),
              ElementsAre(R"(1: ],"{|~)", "1: 2|[1,2]"));
  EXPECT_THAT(records("[\n  {\n    \"k\": 1\n  },\n  7,\n  {\"k\": 2}\n]\n"),
              ElementsAre("2: 1|~", "5: rejected: not a JSON object", "6: 2|~"));
  EXPECT_THAT(records(" [ ] "), IsEmpty());
}

TEST(JsonArrayFile, NeverHidesThatItIsBroken) {
  EXPECT_THAT(records(R"([{"k":1})"),
              ElementsAre("1: 1|~", HasSubstr("before its array is closed")));
  EXPECT_THAT(records(R"([{"k":1},{"k":2)"), ElementsAre("1: 1|~", HasSubstr("never closed")));
  EXPECT_THAT(records(R"([{"k":1},])"), ElementsAre("1: 1|~", HasSubstr("without an element")));
  EXPECT_THAT(records(R"([{"k":1}]])"), ElementsAre("1: 1|~", StartsWith("1: rejected")));
  EXPECT_THAT(records(R"([{"k":1} {"k":2}])"), ElementsAre(StartsWith("1: rejected")));
}

TEST(JsonFile, MayHoldPrettyPrintedObjects) {
  EXPECT_THAT(records("{\n  \"k\": 1\n}\n{\n  \"k\": 2\n}\n"), ElementsAre("1: 1|~", "4: 2|~"));
}

TEST(JsonFile, MayHoldAnObjectWhoseLinesLookLikeRecords) {
  EXPECT_THAT(records("{\"k\":1,\"all\":[\n{\"k\":2},\n{\"k\":3}\n]}\n"), ElementsAre("1: 1|~"));
}

TEST(SourceFile, MayBeEmpty) { EXPECT_THAT(records(""), IsEmpty()); }

TEST(SourceFile, MayEndWithAPage) {
  std::string content = R"({"k":1})";
  content.insert(1, 4096 - content.size(), ' ');
  EXPECT_THAT(records(content), ElementsAre("1: 1|~"));
}

TEST(SourceFile, MayBeAPipe) {
  const TempDir folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] {
    std::ofstream(folder / "pipe") << "k,v\n" << std::string(200'000, '\n') << "a,1\n";
  });
  EXPECT_THAT(records_in(folder / "pipe"), ElementsAre("200002: a|1"));
}

TEST(SourceFile, UnpacksIntoItsRoom) {
  TempDir folder;
  std::string text = R"({"k":1})" + std::string(300'000, '\n') + R"({"k":2})";
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  const auto path = folder.write("a.zst", packed);
  EXPECT_THAT(records_in(path), ElementsAre("1: 1|~", "300001: 2|~"));
  EXPECT_EQ(SourceFile(path, {}, Reading::kFiles, {1000, path.parent_path()}).text(), text);
  EXPECT_THROW(SourceFile(path, {}, Reading::kFiles, {1000, folder / "absent"}), Error);
}

TEST(JsonLinesFile, MayBeUtf16OrEndLinesInCr) {
  EXPECT_THAT(records("\xFF\xFE" + utf16("{\"k\":\"\xE4\"}\r{\"k\":2}")),
              ElementsAre("1: ä|~", "2: 2|~"));
}

TEST(JsonLinesFile, NamesTheSettingForARecordThatDoesNotFitTheEncoding) {
  const std::string content = "{\"k\":\"\xE8\"}\n{\"k\":2}";
  EXPECT_THAT(records(content), ElementsAre(HasSubstr("set `encoding`"), "2: 2|~"));
  EXPECT_THAT(records(content, with("encoding: cp1250")), ElementsAre("1: č|~", "2: 2|~"));
}

TEST(JsonFile, AcceptsEachFileOfJsonTestSuiteAsAMember) {
  if (!shared_dir()) GTEST_SKIP() << "there is no ../shared";
  const auto samples = valid_json_samples();
  EXPECT_EQ(samples.size(), 95U);
  for (const auto& [name, value] : samples) {
    const std::string record = fmt::format(R"({{"x":{},"k":1}})", value);
    EXPECT_THAT(records(record), ElementsAre("1: 1|~")) << name;
    EXPECT_THAT(records("[" + record + "]"), ElementsAre("1: 1|~")) << name;
  }
}

TEST(SourceFile, RefusesWhatItWouldMisread) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"PK\x03\x04 xl/workbook.xml", "", "the workbook is damaged"},
      {"PK\x03\x04 vnd.oasis.opendocument.spreadsheet", "", "(ods)"},
      {"\xD0\xCF\x11\xE0", "", "(xls"},
      {"<html><table>", "", "web page"},
      {gzipped("PAR1\x15"), "", "Parquet"},
      {"%PDF-1.7", "", "PDF"},
      {gzipped("k,v\na,1\n").substr(0, 20), "", "data: cannot unpack it"},
      {"a,1\nk,v\nb,2\n", "", "set `header_line` to 2"},
      {"a;b,c\n1;2,3\n", "", "set `separator`"},
      {"k,v\n\na,1\n", "header_line: 2", "correct `header_line`"},
      {"k,v\n", "header_line: 9", "correct `header_line`"},
      {"k,V,_v\n", "", "'v' could be either of the columns 'V', '_v'"},
      {"k,v\n", "encoding: klingon", "one of utf-8"},
      {"k,v\n", "separator: '\"'", "comma, semicolon"},
      {"k,v\n", "where: {$subject.2: paid}", "only messages have"},
  };
  for (const auto& [content, settings, message] : cases) {
    EXPECT_THAT(refusal(content, with(settings)), HasSubstr(message)) << content;
  }
}

TEST(LayoutSettings, AreStoredWithTheRule) {
  const RulePtr rule = compile_definition(
      rule_with_source(
          R"(key: k, separator: "\t", encoding: CP1250, header_line: 3, footer_lines: 0)")
          ->definition);
  const CsvLayout& layout = layout_of(rule->sources[0]);
  EXPECT_EQ(layout.separator, '\t');
  EXPECT_EQ(layout.encoding, "windows-1250");
  EXPECT_EQ(layout.header_line, 3);
  EXPECT_EQ(layout.footer_lines, 0);
}

TEST(RuleFileText, MayBeUtf16ButNotTypeset) {
  const std::string start = "reconciliations:\r\n r:\r\n  sources:\r\n   s:\r\n    key:";
  const auto key_of = [](const std::string& text) -> std::string {
    try {
      return parse_rules(text, "r.yaml", RuleUse::kFiles)[0]->sources[0].key[0].text;
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(key_of("\xFF\xFE" + utf16(start + " \xE4")), "ä");
  EXPECT_EQ(key_of(start + " '“k”'"), "“k”");
  EXPECT_THAT(key_of(start + " “k”"), HasSubstr("r.yaml:5: \"“k”\" has a typographic quote"));
  EXPECT_THAT(key_of(start + "\u00A0k"), HasSubstr("no-break"));
  EXPECT_THAT(key_of("a:\n b:\u00A0c\n d: e\n"), HasSubstr("no-break"));
  EXPECT_THAT(key_of("```yaml\n" + start + " k\n```\n"), HasSubstr("code fence"));
}

}  // namespace
}  // namespace recon::test::source_files
