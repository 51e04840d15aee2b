#include "formats/source_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "engine/error.h"
#include "formats/file_messages.h"
#include "tests/formats/extraction_fixture.h"
#include "tests/support/files.h"

namespace recon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Lines = std::vector<std::string>;

constexpr std::string_view kSource = "key: k, fields: {v: v}";

Lines records_in(const std::filesystem::path& path, std::string_view settings = kSource) {
  const SourceFile file(path, rule_with_source(settings)->sources[0], Reading::kFiles);
  Lines lines;
  Extraction extraction;
  const auto cutter = file.records();
  for (RawRecord record; cutter->next(record);) {
    file.read(record, extraction, [&](std::string_view /*bytes*/, std::uint32_t /*number*/) {
      lines.push_back(fmt::format("{}: {}", record.line, shown(extraction)));
    });
  }
  return lines;
}

Lines records(std::string_view content, std::string_view settings = kSource) {
  return records_in(TempDir().write("data", content), settings);
}

std::string refusal(std::string_view content, std::string_view settings = kSource) {
  try {
    records(content, settings);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

Lines messages(std::string_view content, std::string_view settings) {
  Lines lines;
  for_each_message(TempDir().write("data", content), rule_with_source(settings)->sources[0],
                   [&](std::string_view body, std::uint64_t line) {
                     lines.push_back(fmt::format("{}: {}", line, body));
                   });
  return lines;
}

TEST(CsvFile, HasTrueLineNumbers) {
  EXPECT_THAT(records("\xEF\xBB\xBFk, v\r\na,\"x\r\n\"\"y\"\"\"\r\n\r\nb,5\" disk\r\n\"c\","),
              ElementsAre("2: a|x\r\n\"y\"", "5: b|5\" disk", "6: c|"));
}

TEST(CsvFile, RejectsABadRowAndGoesOn) {
  EXPECT_THAT(
      records("k,v\na\nb,1,2\nc,\"open\nd,\"two\nlines\"\ne,\"x\"y\nf,\xFF\ng,\"\nh,1\n"),
      ElementsAre("2: rejected: the row has 1 cell instead of 2",
                  "3: rejected: the row has 3 cells instead of 2",
                  "4: rejected: not valid CSV: a quoted cell is not closed", "5: d|two\nlines",
                  "7: rejected: not valid CSV: text follows a cell's closing quote",
                  "8: rejected: not valid UTF-8",
                  "9: rejected: not valid CSV: a quoted cell is not closed", "10: h|1"));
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
  EXPECT_THAT(refusal("k;v\n"), HasSubstr("separated by commas"));
  EXPECT_THAT(refusal("k,v,v\n"), HasSubstr("two columns are named 'v'"));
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
  EXPECT_GT(files, 10);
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

TEST(SourceFile, RefusesWhatItWouldMisread) {
  EXPECT_THAT(refusal("\xFF\xFEk"), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal("PK\x03\x04"), HasSubstr("workbook"));
  EXPECT_THAT(refusal("k,v,w\ra,1,2\r"), HasSubstr("CR alone"));
  EXPECT_THAT(refusal("k\n", "key: k, where: {$subject.2: paid}"), HasSubstr("only messages have"));
}

TEST(FileMessages, KeepJsonAsWritten) {
  EXPECT_THAT(messages("{\"k\": 1.0}\n\n{oops\n", "key: k"),
              ElementsAre("1: {\"k\": 1.0}", "3: {oops"));
}

TEST(FileMessages, CarryCsvRowsInTheSourcesFormat) {
  EXPECT_THAT(messages("k,a.b\n1,\"x\"\"\"\n2\n", "key: k, time: absent"),
              ElementsAre(R"(2: {"k":"1","a.b":"x\""})", "3: 2"));
  EXPECT_THAT(messages("1,\"x\"\n", "key: k, format: csv, columns: [k, v]"),
              ElementsAre("1: 1,\"x\""));
  EXPECT_THAT(messages("k,v\n1,x\n", "key: k, format: csv"), ElementsAre("2: k,v\n1,x"));
}

}  // namespace
}  // namespace recon::test
