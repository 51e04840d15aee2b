#include "formats/source_file.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "engine/error.h"
#include "formats/csv_layout.h"
#include "formats/csv_messages.h"
#include "formats/decoder.h"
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
      records("k,v\na\nb,1,2\nc,\"open\nd,\"two\nlines\"\ne,\"x\"y\nf,é\xFF\ng,\"\nh,1\n"),
      ElementsAre("2: rejected: the row has 1 cell instead of 2",
                  "3: rejected: the row has 3 cells instead of 2",
                  "4: rejected: not valid CSV: a quoted cell is not closed", "5: d|two\nlines",
                  "7: rejected: not valid CSV: text follows a cell's closing quote",
                  "8: rejected: not valid UTF-8; unless the row is damaged, set `encoding`",
                  "9: rejected: not valid CSV: a quoted cell is not closed", "10: h|1"));
}

TEST(CsvRow, SplitsAlikeWithAndWithoutTheShortCut) {
  std::mt19937 random(7);
  const std::array<std::string_view, 9> pieces = {",",    ",",    "-", "+", "abc",
                                                  "\x01", "\x7F", "é", "\""};
  Captures storage;
  std::vector<std::string_view> fast;
  std::vector<std::string_view> slow;
  for (int i = 0; i < 3000; ++i) {
    std::string row;
    for (auto count = random() % 24; count > 0; --count) row += pieces[random() % (7 + i % 3)];
    storage.reset(0);
    ASSERT_STREQ(split_row(row, {}, storage, fast), split_cells(row, {}, storage, slow)) << row;
    ASSERT_EQ(fast, slow) << row;
  }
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

// With each byte as a code unit, so for Latin-1 only.
std::string utf16(std::string_view text, bool is_big_endian = false) {
  std::string bytes;
  for (const char c : text) bytes += is_big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

std::string gzipped(std::string_view text) {
  const TempDir folder;
  gzFile file = gzopen((folder / "gz").c_str(), "wb1");
  gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
  gzclose(file);
  return read_file(folder / "gz");
}

std::string with(std::string_view settings) { return fmt::format("{}, {}", kSource, settings); }

struct Export {
  std::string content;
  int first_line = 2;
  int second_line = 3;
  std::string settings = {};
};

TEST(CsvFile, ReadsAlikeHoweverItWasExported) {
  const std::vector<Export> exports = {
      {"k;v\nä;x, y\n007;z\n"},
      {"k\tv\nä\tx, y\n007\tz\n"},
      {"k|v\nä|x, y\n007|z"},
      {"k^v\nä^x, y\n007^z\n", 2, 3, "separator: ^"},
      {"k;v\rä;x, y\r007;z\r"},
      {"k;v\r\r\nä;x, y\r\r\n007;z\r\r\n\x1A"},
      {"k, v\nä, \"x, y\"\n007, z\n"},
      {"k   | v\nä   | x, y\n007 | z\n"},
      {"k;v\n\xE4;x, y\n007;z\n"},
      {"k;v\n\x84;x, y\n007;z\n", 2, 3, "encoding: CP850"},
      {"\xEF\xBB\xBFk;v\nä;x, y\n007;z\n", 2, 3, "encoding: latin1"},
      {"\xFF\xFE" + utf16("k\tv\r\n\xE4\tx, y\r\n007\tz\r\n")},
      {"\xFE\xFF" + utf16("k\tv\r\xE4\tx, y\r007\tz\r", true)},
      {utf16("k;v\n\xE4;x, y\n007;z\n")},
      {gzipped("k;v\n\xE4;x,") + gzipped(" y\n007;z\n")},
      {"sep=^\r\nk^v\nä^x, y\n007^z\n", 3, 4},
      {"Report, January\n\nk;v\nä;x, y\n007;z\n", 4, 5},
      {"Account;1;;\nv;k\n;;;\nn;k;v;m\n;ä;x, y;\n;007;z;\n", 5, 6},
      {"From;To\nk;v\nä;x, y\n007;z\nEnd;2\n\n", 3, 4, "header_line: 2, footer_lines: 1"},
      {"Title\nA;B\nä;x, y\n007;z\n", 3, 4, "header_line: 2, columns: [k, v]"},
      {"ä;x, y\n007;z\n", 1, 2, "columns: [k, v]"},
      {"k;v\n;\nä;x, y\n\"\";\"\"\n007;z\n;;;\n", 3, 5},
      {"k;v;\nä;x, y;\n007;z\n"},
      {"k;v\nä;x, y;\n007;z;\n"},
      {"k;v\nä;x, y\n\xEF\xBB\xBFk;v\n007;z\n", 2, 4},
      {"k;v\nä;\"=\"\"x, y\"\"\"\n=\"007\";z\n"},
      {" K ;_V\u00A0\nä;x, y\n007;z\n"},
      {"K;k;v\n1;ä;x, y\n2;007;z\n"},
  };
  for (const auto& [content, first, second, settings] : exports) {
    const Lines expected = {fmt::format("{}: ä|x, y", first), fmt::format("{}: 007|z", second)};
    EXPECT_EQ(records(content, with(settings)), expected) << content;
  }
}

TEST(CsvFile, NeverDropsOrShiftsARowSilently) {
  EXPECT_THAT(records("k,v\na,1\nTotal:,1\n"), ElementsAre("2: a|1", HasSubstr("`footer_lines`")));
  EXPECT_THAT(records("k,v\na,1\n1 row\n"), ElementsAre("2: a|1", HasSubstr("`footer_lines`")));
  EXPECT_THAT(records("k,v\nTotal,1\n", with("footer_lines: 0")), ElementsAre("2: Total|1"));
  EXPECT_THAT(records("k,v\nsum,1\n"), ElementsAre("2: sum|1"));
  EXPECT_THAT(records("k,v,note\na,1,\nb,1,234,\n"), ElementsAre("2: a|1", HasSubstr("4 cells")));
  EXPECT_THAT(records("k,v\na,1\nv,k\n2,b\nk,v\nc,3\n"),
              ElementsAre("2: a|1", HasSubstr("another order"), "6: c|3"));
}

TEST(CsvFile, KeepsTheRowsAboveAWiderHeader) {
  EXPECT_THAT(
      records("k,v\n1,5\n2,\nk,v,fee\n3,5,1\n"),
      ElementsAre("2: 1|5", "3: 2|", HasSubstr("like a header"), HasSubstr("header above")));
  for (const char* content :
       {"Title\nk,w\n1,5\nk,v,fee\n3,5,1\n", "Title\nk,v\n1,5\nk;v;w\n3;5;1\n4;5;1\n"}) {
    EXPECT_THAT(refusal(content), HasSubstr("seems to begin on line 2")) << content;
    EXPECT_THAT(records(content, with("header_line: 4")), testing::Contains("5: 3|5"));
  }
}

TEST(CsvFile, KnowsALaterHeaderHoweverItIsWritten) {
  const std::string start = "k,v,fee\n1,5,1\n";
  EXPECT_THAT(records(start + "\"K\", \"V\",Fee,\n3,5,1\n"), ElementsAre("2: 1|5", "4: 3|5"));
  EXPECT_THAT(records(start + "\"k\",\"fee\",\"v\"\n3,5,1\n"),
              ElementsAre("2: 1|5", HasSubstr("another order")));
  for (const char* header :
       {"k,fee,total", "k,a,b", "ref,fee,v", "new,k,v", "k,2024,v", "k;v;fee"}) {
    EXPECT_THAT(records(start + header + "\n3,5,1\n"),
                ElementsAre("2: 1|5", HasSubstr("like a header"), HasSubstr("header above")))
        << header;
  }
  EXPECT_THAT(records("1,5\nk,v\n2,6\n", with("columns: [k, v]")), ElementsAre("1: 1|5", "3: 2|6"));
}

TEST(CsvFile, ReadsValuesThatAreNamedLikeColumns) {
  EXPECT_THAT(records("k\nde\nk\nfr\n", "key: k"), ElementsAre("2: de", "3: k", "4: fr"));
  EXPECT_THAT(records("k,v\na,k\nb,v\nk,1\n"), ElementsAre("2: a|k", "3: b|v", "4: k|1"));
  EXPECT_THAT(records("k,v\nk,x\na,y\n", with("columns: [k, v], header_line: 1")),
              ElementsAre("2: k|x", "3: a|y"));
}

TEST(CsvFile, TakesNoWholeRecordForATotal) {
  EXPECT_THAT(records("n,k,v\nShell,1,1\nSuma,2,2\n"), ElementsAre("2: 1|1", "3: 2|2"));
  EXPECT_THAT(records("n,k,v,\nSuma,2,2,\n"), ElementsAre("2: 2|2"));
  for (const std::string last : {"Total,,2", "Total,2,", ",Total,2"}) {
    EXPECT_THAT(records("n,k,v\nShell,1,1\n" + last), ElementsAre("2: 1|1", HasSubstr("totals")));
  }
}

TEST(CsvFile, MayBeWhatADatabaseClientPrints) {
  EXPECT_THAT(records(" k | v\n---+---\n a | 1\n(1 row)\n"), ElementsAre("3: a|1"));
  EXPECT_THAT(records("+---+---+\n| k | v |\n+---+---+\n| a | 1 |\n+---+---+\n"),
              ElementsAre("4: a|1"));
  EXPECT_THAT(records("k|v\n-+-|1\n(1|2 rows)\n"), ElementsAre("2: -+-|1", "3: (1|2 rows)"));
}

// Exports joined into one file, and what each line of data says.
class JoinedExports {
 public:
  explicit JoinedExports(unsigned seed) : random_(seed) {
    for (std::size_t parts = 1 + below(3); parts > 0; --parts) add_export();
  }

  std::string text;
  std::map<std::size_t, std::string> data;  // by line

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  void add(const Lines& cells) {
    text += fmt::format("{}\n", fmt::join(cells, separator_));
    ++lines_;
  }

  void change_columns() {
    if (below(3) == 0)
      columns_.push_back(fmt::format("extra{}", static_cast<char>('a' + ++added_)));
    if (below(3) == 0) std::swap(columns_[0], columns_[below(columns_.size())]);
    if (below(4) == 0) std::erase(columns_, "fee");
    if (below(8) == 0) separator_ = separator_ == "," ? ";" : ",";
  }

  void add_export() {
    change_columns();
    if (below(3) == 0) add({"Monthly report"});
    if (below(5) == 0) add({"Created", "today"});
    Lines header = columns_;
    const bool is_quoted = below(3) == 0;
    for (std::string& name : header) {
      // With every other name gone and the key moved, nothing would show a header.
      if (name == "amt" && header[0] == "id" && first_key_ && below(6) == 0) name = "total";
      if (is_quoted) name = fmt::format("\"{}\"", name);
      if (is_quoted) name[1] = static_cast<char>(name[1] - 'a' + 'A');
    }
    first_key_ = first_key_ && columns_[0] == "id";
    add(header);
    for (std::size_t rows = below(20) == 0 ? 98 + below(4) : below(4); rows > 0; --rows) add_row();
    if (below(4) == 0) add({below(2) == 0 ? "End of report" : "Total" + separator_ + "7"});
  }

  void add_row() {
    if (below(8) == 0) add(Lines(below(4), ""));
    const std::string key = fmt::format("{}{}", below(2) == 0 ? "id-" : "", 1000 + lines_);
    const std::string amount = below(6) == 0 ? "" : std::to_string(lines_);
    Lines cells;
    for (const std::string& column : columns_) {
      cells.push_back(column == "id" ? key : column == "amt" ? amount : below(2) == 0 ? "x" : "");
    }
    add(cells);
    data[lines_] = fmt::format("{}: {}|{}", lines_, key, amount);
  }

  std::mt19937 random_;
  Lines columns_ = {"id", "amt", "fee"};
  std::string separator_ = ",";
  std::size_t lines_ = 0;
  int added_ = 0;
  bool first_key_ = true;  // the key has always been the first column
};

TEST(CsvFile, ReadsOrRejectsEachRowOfJoinedExports) {
  const Source source = rule_with_source("key: id, fields: {amt: amt}")->sources[0];
  TempDir folder;
  std::map<std::string, int> fates;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    JoinedExports made(seed);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, made.text));
    try {
      const SourceFile file(folder.write("data", made.text), source, Reading::kFiles);
      const auto cutter = file.records();
      Extraction out;
      for (RawRecord record; cutter->next(record);) {
        const auto row = made.data.extract(record.line);
        if (!row) continue;
        file.read(record, out, [](std::string_view /*bytes*/, std::uint32_t /*number*/) {});
        const bool is_rejected = out.kind == RecordKind::kRejected;
        ++fates[is_rejected ? "rejected" : "read"];
        ASSERT_TRUE(is_rejected || fmt::format("{}: {}", record.line, shown(out)) == row.mapped())
            << row.mapped() << " is read as " << shown(out);
      }
      ASSERT_THAT(made.data, IsEmpty());
    } catch (const Error&) {
      ++fates["refused"];
    }
  }
  // To give up on everything would also pass.
  EXPECT_GT(fates["read"], fates["rejected"]);
  EXPECT_LT(fates["refused"], 270);
}

TEST(CsvFile, IsWindows1252DespiteAPairThatPassesForUtf8) {
  const std::string pair = "k;v\n1;M\xFCller\n2;JOS\xC9\x92s\n";
  EXPECT_THAT(records(pair + "3;\xE4\n"), ElementsAre("2: 1|Müller", "3: 2|JOSÉ’s", "4: 3|ä"));
  EXPECT_THAT(refusal(pair + "3;Fu\xDF\x93\n"), HasSubstr("set `encoding`"));
  EXPECT_THAT(refusal("k;v\n1;\xE4\n2;\xFC\n3;ä\n"), HasSubstr("set `encoding`"));
  EXPECT_THAT(records(pair, with("encoding: cp1252")), ElementsAre("2: 1|Müller", "3: 2|JOSÉ’s"));
}

TEST(CsvFile, KeepsDamageToItsRow) {
  EXPECT_THAT(records("k,v\nä,1\nb,\xE4\n"), ElementsAre("2: ä|1", HasSubstr("`encoding`")));
  EXPECT_THAT(records("k,v\na,\xCC\xE5\xE3\xE0\n"), ElementsAre(HasSubstr("`encoding`")));
  EXPECT_THAT(records("\xFF\xFE" + utf16("k,v\na,") + "\x01\xD8" + utf16("\nb,2\nc,3") + "4"),
              ElementsAre(HasSubstr("not valid utf-16le"), "3: b|2", StartsWith("4: rejected")));
}

TEST(CsvFile, MayShowItsEncodingLate) {
  const std::string start = "k,v\n" + std::string(1'100'000, '\n');
  EXPECT_THAT(records(start + "a,\x80\n"), ElementsAre("1100002: a|€"));
  EXPECT_THAT(records(start + "a,\x80\nb,€\n"), ElementsAre(HasSubstr("UTF-8"), "1100003: b|€"));
}

TEST(CsvFile, HasAHeaderThatIsFoundWithoutKnownColumns) {
  for (const char* content : {"a,b,c\n1,x|y|z|w,3\n", "Report, January\na;b;c\nx;1,5;z\ny;2,5;z\n",
                              "a;b;c", "Bank;X\nFrom;Y\nTo;Z\n\na;b;c\n1;2;3\n4;5;6\n",
                              "Title,,\nOn,today,\n,,\na,b,c\n1,,3\n", "a,b,c\n1,2,3,\n4,5,6,\n"}) {
    const SourceFile file(TempDir().write("data", content), Source{}, Reading::kFiles);
    EXPECT_THAT(file.columns(), ElementsAre("a", "b", "c")) << content;
  }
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

TEST(JsonFile, AcceptsEachFileOfJsonTestSuiteAsAMember) {
  const auto shared = shared_dir();
  if (!shared) GTEST_SKIP() << "there is no ../shared";
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*shared / "data/JSONTestSuite")) {
    if (entry.path().extension() != ".json") continue;
    ++files;
    const std::string record = fmt::format(R"({{"x":{},"k":1}})", read_file(entry.path()));
    EXPECT_THAT(records(record), ElementsAre("1: 1|~")) << entry.path();
    EXPECT_THAT(records("[" + record + "]"), ElementsAre("1: 1|~")) << entry.path();
  }
  EXPECT_EQ(files, 95);
}

TEST(SourceFile, RefusesWhatItWouldMisread) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"PK\x03\x04 xl/workbook.xml", "", "(xlsx); open it and choose File > Save As"},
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

// What a node makes of a message.
Lines decoded(std::string_view message, std::string_view settings) {
  const RulePtr rule = rule_with_source(settings);
  const Source& source = rule->sources[0];
  const Extractor extractor(source, Reading::kMessages);
  const Notation notation(source, extractor);
  const std::string padded = std::string(message) + std::string(kPayloadPadding, '\0');
  const Document document{std::string_view(padded).substr(0, message.size())};
  Lines lines;
  Extraction out;
  const auto visit = [&](std::string_view /*bytes*/, std::uint32_t /*number*/) {
    lines.push_back(shown(out));
  };
  if (source.format == Format::kCsv) {
    CsvMessageReader(source, extractor, notation).read(document, out, visit);
  } else {
    DocumentReader(source, extractor, notation, nullptr).read(document, out, visit);
  }
  return lines;
}

TEST(CsvMessages, HonourTheSeparatorAndTheEncoding) {
  const std::string settings = with("format: csv, separator: ';', encoding: windows-1252");
  const std::string message = "K;V\n\xE4;1,5\nb;\x80\n";
  EXPECT_THAT(decoded(message, settings), ElementsAre("ä|1,5", "b|€"));
  const auto row = csv_message_of_row(
      rule_with_source(settings)->sources[0], message,
      [](std::string_view text, std::uint32_t number) { return text == "b;€" && number == 2; });
  EXPECT_THAT(decoded(row.value_or(""), settings), ElementsAre("b|€"));
}

TEST(CsvMessages, NumberTheirRowsIfThereAreSeveral) {
  const Source source = rule_with_source("key: k, format: csv")->sources[0];
  const Extractor extractor(source, Reading::kMessages);
  const Notation notation(source, extractor);
  const auto read = [&](const Document& document) {
    Lines lines;
    Extraction out;
    CsvMessageReader(source, extractor, notation)
        .read(document, out, [&](std::string_view /*bytes*/, std::uint32_t number) {
          lines.push_back(fmt::format("{}: {}", number, shown(out)));
        });
    return lines;
  };
  EXPECT_THAT(read({"k\na\n\n"}), ElementsAre("0: a"));
  EXPECT_THAT(read({"k\na\n\nb\n"}), ElementsAre("1: a", "2: b"));
  EXPECT_THAT(read({.payload = "k\na\nb\nc", .only_record = 2}), ElementsAre("2: b"));
  EXPECT_THAT(read({.payload = "k\na\nb", .only_record = 3}), ElementsAre(HasSubstr("no row 3")));
  EXPECT_THAT(read({.payload = "k\nb", .is_excerpt = true, .only_record = 2}), ElementsAre("2: b"));
}

TEST(FileMessages, ReadInTheClusterAsInTheFile) {
  for (const char* more : {"", "decimal_mark: ','", "format: csv", "format: csv, decimal_mark: ','",
                           "format: csv, separator: ';', encoding: cp1252, columns: [k, v]"}) {
    const std::string settings = fmt::format("key: k, fields: {{v: {{sum: [v]}}}}, {}", more);
    Lines read;
    for_each_message(TempDir().write("data", "K;V\n\xE4;1.234,567\nb;(0,50)\nTotal;1\n"),
                     rule_with_source(settings)->sources[0],
                     [&](std::string_view body, std::uint64_t /*line*/) {
                       read.push_back(decoded(body, settings).at(0));
                     });
    EXPECT_THAT(read, ElementsAre("ä|1234.567", "b|-0.50", StartsWith("rejected"))) << more;
  }
}

TEST(FileMessages, NeedNoEnvironment) {
  EXPECT_THAT(messages("k,Type\n1,x\n", R"(key: k, where: {type: "${RECON_NOT_SET}"})"),
              ElementsAre(R"(2: {"k":"1","type":"x"})"));
}

TEST(FileMessages, KeepJsonAsWritten) {
  EXPECT_THAT(messages("{\"k\": 1.0}\n\n{oops\n", "key: k"),
              ElementsAre("1: {\"k\": 1.0}", "3: {oops"));
}

TEST(FileMessages, CarryCsvRowsInTheSourcesFormat) {
  EXPECT_THAT(messages("k,a.b\n1,\"x\"\"\"\n2\n", "key: k, time: absent"),
              ElementsAre(R"(2: {"k":"1","a.b":"x\""})", "3: 2"));
  EXPECT_THAT(messages("1,\"x\"\n", "key: k, format: csv, columns: [k, v]"), ElementsAre("1: 1,x"));
  EXPECT_THAT(messages("k,v\n1,x\n", "key: k, format: csv"), ElementsAre("2: k,v\n1,x"));
}

}  // namespace
}  // namespace recon::test
