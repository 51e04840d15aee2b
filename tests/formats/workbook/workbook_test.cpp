#include "formats/workbook/workbook.h"

#include "formats/csv/layout.h"
#include "formats/workbook/writer.h"
#include "tests/formats/files/source_file_fixture.h"
#include "tests/support/workbook.h"

namespace recon::test::source_files {
namespace {

const std::string kHeader = sheet_row({text_cell("k"), text_cell("v")});
constexpr std::string_view kAmounts = "key: k, fields: {v: {sum: [v, 0]}, w: {sum: [w, 0]}}";

std::string one_sheet(const std::string& rows) { return TestWorkbook{{{"S", rows}}}.bytes(); }

std::string value_of(const std::string& cell, TestWorkbook book = {}) {
  book.sheets = {{"S", kHeader + sheet_row({text_cell("a"), cell})}};
  return records(book.bytes()).at(0).substr(std::string_view("2: a|").size());
}

// "ROW: TEXT|TEXT", with # before a number.
Lines cells_in(std::string_view bytes, std::size_t sheet = 0) {
  Lines rows;
  Workbook book(bytes, {});
  book.read(book.sheets().at(sheet), [&](std::uint64_t row, const auto& cells) {
    std::string& text = rows.emplace_back(fmt::format("{}: ", row));
    for (const auto& cell : cells) text += (cell.is_number ? "#" : "") + cell.text + "|";
    text.pop_back();
    return true;
  });
  return rows;
}

TEST(Workbook, GivesNumbersByTheirStoredValueToFifteenDigits) {
  for (const auto& [stored, text] : {std::pair("0.30000000000000004", "0.3"),
                                     {"-1234.5599999999999", "-1234.56"},
                                     {"0.99999999999999989", "1"},
                                     {"1.2345678901234501E+17", "123456789012345000"},
                                     {"1234567890123456789", "1234567890123456789"},
                                     {"1.5E-7", "0.00000015"},
                                     {"1E+300", "1E+300"},
                                     {"1250.0", "1250"}}) {
    EXPECT_EQ(value_of(number_cell(stored)), text);
  }
  for (const char* format : {"0.0%", "#,##0 \"days\"", "[Red]0.00\\ \\m;[Blue]d", "General",
                             "[$SFr.-807] #,##0.00", "0.00 USD", "_-* #,##0_s"}) {
    EXPECT_EQ(value_of(number_cell("45730.125", 2), {.formats = {format}}), "45730.125") << format;
  }
}

TEST(Workbook, GivesDatesOfBothEpochs) {
  const TestWorkbook book{.formats = {"[$-409]dd/mm/yyyy\\ hh:mm", "h:mm:ss.000", "[h]:mm", "mmm"}};
  EXPECT_EQ(value_of(number_cell("45730", 1)), "2025-03-14");
  EXPECT_EQ(value_of(number_cell("44268", 1), {.counts_from_1904 = true}), "2025-03-14");
  EXPECT_EQ(value_of(number_cell("59", 1)), "1900-02-28");
  EXPECT_EQ(value_of(number_cell("61", 5), book), "1900-03-01");
  EXPECT_EQ(value_of(number_cell("45730.5", 1)), "2025-03-14 12:00:00");
  EXPECT_EQ(value_of(number_cell("45730.999999999993", 2), book), "2025-03-15 00:00:00");
  EXPECT_EQ(value_of(number_cell("0.43750289351851852", 3), book), "10:30:00.250");
  EXPECT_EQ(value_of(number_cell("1.5", 4), book), "36:00:00");
  EXPECT_EQ(value_of(number_cell("-1", 1)), "-1");
  EXPECT_EQ(value_of(R"(<c t="d" s="1"><v>2025-03-14T00:00:00</v></c>)"), "2025-03-14");
}

TEST(Workbook, GivesEveryOtherKindOfCellAsItIsShown) {
  const TestWorkbook book{.shared_texts =
                              "<si/><si><r><t>0</t></r><r><t>07, \"x\"</t></r>"
                              "<rPh><t>y</t></rPh></si>"};
  EXPECT_EQ(value_of(R"(<c t="s"><v>1</v></c>)", book), "007, \"x\"");
  EXPECT_EQ(value_of(R"(<c t="s"><v>0</v></c>)", book), "");
  EXPECT_EQ(value_of(text_cell("a_x000D_\nb_x005F_x0041_")), "a\r\nb_x0041_");
  EXPECT_EQ(value_of(R"(<c t="b"><v>1</v></c>)"), "TRUE");
  EXPECT_EQ(value_of(R"(<c t="e"><f>1/0</f><v>#DIV/0!</v></c>)"), "#DIV/0!");
  EXPECT_EQ(value_of("<c><f>1+1</f><v>2</v></c>"), "2");
  EXPECT_EQ(value_of("<c><f>1+1</f><v/></c>"), "=1+1");
  EXPECT_EQ(value_of(R"(<c t="str"><f>""</f><v/></c>)"), "");
}

TEST(Workbook, TakesNoStandInForTheResultOfAFormula) {
  const TestWorkbook book{{{"S", sheet_row({"<c><f>A9</f><v>0</v></c>", "<c><f>B9</f><v>2</v></c>",
                                            number_cell("0"), R"(<c t="str"><f>C9</f></c>)"})}}};
  EXPECT_THAT(cells_in(book.bytes()), ElementsAre("1: #0|#2|#0|=C9"));
  NamedParts parts = book.parts();
  std::string& list = parts.at(1).second;
  list.insert(list.find("</workbook>"), R"(<calcPr fullCalcOnLoad="1"/>)");
  EXPECT_THAT(cells_in(zipped(parts)), ElementsAre("1: =A9|#2|#0|=C9"));
}

TEST(Workbook, FindsItsTableUnderTitlesAndNamesRowsByTheirNumbers) {
  const std::string book =
      one_sheet(R"(<row r="2"><c r="B2" t="str"><v>Two&#10;lines; a; title</v></c></row>)"
                R"(<row r="4"><c r="B4"/>)" +
                text_cell("k") + text_cell("note") + text_cell("v") + "</row>" +
                R"(<row r="5"><c r="C5"><v>1</v></c><c r="E5" t="str"><v>x&#10;y</v></c></row>)"
                R"(<row r="9"><c r="C9"><v>2</v></c></row>)"
                R"(<row r="10"><c r="B10" t="str"><v>Total</v></c></row>)");
  EXPECT_THAT(records(book, with("footer_lines: 1, separator: tab")),
              ElementsAre("5: 1|x\ny", "9: 2|"));
  EXPECT_THAT(
      records(book, with("header_line: 4")),
      ElementsAre("5: 1|x\ny", "9: 2|", HasSubstr("10: rejected: it looks like a row of totals")));
}

TEST(Workbook, KeepsTheDecimalPointOfNumbersBesideTextsWithACommaInTheirs) {
  const std::string book =
      one_sheet(sheet_row({text_cell("k"), text_cell("v"), text_cell("w")}) +
                sheet_row({text_cell("a"), number_cell("1.234"), text_cell("1.000,50")}));
  EXPECT_THAT(records(book, kAmounts), ElementsAre("2: a|1.234|1000.50"));
  EXPECT_THAT(records(book, fmt::format("{}, decimal_mark: ','", kAmounts)),
              ElementsAre("2: a|1.234|1000.50"));
}

TEST(Workbook, TakesTheOnlySheetWithTheTableOrAsks) {
  const auto table = [](const char* key) { return kHeader + sheet_row({text_cell(key)}); };
  TestWorkbook book{{{"Cover", sheet_row({text_cell("About")})},
                     {"Empty", ""},
                     {".Old", table("old")},
                     {"March", table("march")}}};
  EXPECT_THAT(records(book.bytes()), ElementsAre("2: march|"));
  book.sheets.emplace_back("More", sheet_row({text_cell("late"), number_cell("5")}));
  EXPECT_THAT(refusal(book.bytes()), HasSubstr(R"(set `sheet` to one of "March", "More")"));
  book.sheets.back() = {"1", table("april")};
  EXPECT_THAT(refusal(book.bytes()), HasSubstr(R"(set `sheet` to one of "March", "1")"));
  EXPECT_THAT(records(book.bytes(), with("sheet: march")), ElementsAre("2: march|"));
  EXPECT_THAT(records(book.bytes(), with("sheet: 1")), ElementsAre("2: april|"));
  EXPECT_THAT(records(book.bytes(), with("sheet: 3")), ElementsAre("2: old|"));
  EXPECT_THAT(refusal(book.bytes(), with("sheet: May")), HasSubstr(R"(no sheet "May"; set)"));
  const RulePtr stored = compile_definition(rule_with_source(with("sheet: Q1 2025"))->definition);
  EXPECT_EQ(layout_of(stored->sources[0]).sheet, "Q1 2025");
}

TEST(Workbook, RefusesDamageAndWhatUnpacksToTooMuch) {
  const std::string sound = one_sheet(kHeader + sheet_row({text_cell("a"), number_cell("17")}));
  std::string altered = sound;
  altered[altered.find(">17<") + 1] = '2';
  std::string overstated = sound;
  overstated[overstated.find("PK\1\2") + 27] = '\x7F';
  NamedParts typed = TestWorkbook{{{"S", kHeader}}}.parts();
  typed[0].second.insert(0, R"(<!DOCTYPE w [<!ENTITY e "x">]>)");
  std::string wide = kHeader;
  for (int i = 0; i < 5000; ++i) wide += sheet_row({number_cell("1")});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {sound.substr(0, sound.size() - 30), "damaged or cut short"},
      {altered, "damaged or cut short"},
      {overstated, "unpacks to more than 64 MiB"},
      {zipped({{"a.xlsx", sound}}), "unpack it first"},
      {zipped(typed), "DOCTYPE"},
      {one_sheet(R"(<row><c t="s"><v>0</v></c></row>)"), "refers to the text 0"},
      {one_sheet(R"(<row r="2"/><row r="2"/>)"), "row 2 comes after row 2"},
      {one_sheet(R"(<row><c r="B1"/><c r="A1"/></row>)"), "out of order"},
      {one_sheet(R"(<row><c r="XFE1"/></row>)"), "beyond column XFD"},
      {one_sheet(R"(<row r="99999999999"><c><v>1</v></c></row>)"), "unpacks to more than"},
  };
  for (const auto& [content, message] : cases) EXPECT_THAT(refusal(content), HasSubstr(message));
  // Each row is filled up to the widest.
  const std::string padded = one_sheet(wide + R"(<row><c r="XFD1"><v>1</v></c></row>)");
  EXPECT_THROW(SourceFile("a", FileContent::of_bytes(padded, {.most = 1 << 20}), Source{},
                          Reading::kMessages, {}),
               TooLarge);
}

std::string written(const std::function<void(WorkbookWriter&)>& fill) {
  WorkbookWriter book(usual_temp_folder());
  book.begin_sheet("First", {"h"});
  fill(book);
  std::string bytes;
  book.finish([&bytes](std::string_view part) { bytes += part; });
  return bytes;
}

TEST(WorkbookWriter, KeepsTextAsTextAndEveryDigit) {
  const Lines texts = {"=1+1", "007", " <a&b>\r\n\t\x01 ", "_x0041_", "2025-03-14", "\xEF\xBF\xBF"};
  const std::string bytes = written([&](WorkbookWriter& book) {
    std::string row;
    for (const std::string& text : texts) append_text_cell(row, text);
    book.add_row(std::exchange(row, {}));
    for (const char* number : {"-42.10", "", "999999999999999", "1234567890123456.78", "n/a"}) {
      append_number_cell(row, number);
    }
    book.add_row(std::exchange(row, {}));
    append_text_cell(row, "\xFF" + std::string(40'000, 'x'));
    book.add_row(row);
  });
  EXPECT_THAT(cells_in(bytes), ElementsAre("1: h", fmt::format("2: {}", fmt::join(texts, "|")),
                                           "3: #-42.1|#999999999999999|1234567890123456.78|n/a",
                                           "4: \xEF\xBF\xBD" + std::string(32'761, 'x') + "..."));
}

TEST(WorkbookWriter, GoesOnInAnotherSheetWhenOneIsFull) {
  const std::string bytes = written([](WorkbookWriter& book) {
    for (int i = 1; i < 1'048'576; ++i) book.add_row("");
    std::string row;
    append_text_cell(row, "more");
    book.add_row(row);
  });
  EXPECT_EQ(Workbook(bytes, {}).sheets().at(1).name, "First 2");
  EXPECT_THAT(cells_in(bytes, 1), ElementsAre("1: h", "2: more"));
}

TEST(Workbook, OfThePublicSetShowWhatASpreadsheetDoes) {
  if (!shared_dir()) GTEST_SKIP() << "there is no ../shared";
  const auto bytes = [](const std::string& name) {
    return read_file(*shared_dir() / "data/workbooks" / (name + ".xlsx"));
  };
  const Lines dates = {"1: 2021-01-01|#15", "2: 2021-01-02|#16", "3: 255:10:10|#17"};
  const std::map<std::string, Lines> starts = {
      {"any_sheets", {"1: #1|#2", "2: #3|#4"}},
      {"date", dates},
      {"date_1904", dates},
      {"date_iso", {"1: 2021-01-01", "2: 2021-01-01 10:10:10", "3: 10:10:10"}},
      {"empty_shared_string", {"1: abc"}},
      {"encoded_entities", {"1: &", "2: \n"}},
      {"errors", {"1: #DIV/0!", "2: #NAME?"}},
      {"has_x000D_", {"1: ABC\r\nDEF"}},
      {"header-row", {"3: Note 1", "9: Columns|Column A|Column B|Column C"}},
      {"merge_cells", {"1: Row Merge|Not Merged", "2: Column Merge|Chunk Merged"}},
      {"nonstandard-xml-ns-prefix", {"1: a|b", "2: #1|#3"}},
      {"richtext-namespaced", {"1: inline string\nLine 2\nLine 3|shared string\nLine 2\nLine 3"}},
      {"rph", {"1: 課きく　毛こ"}}};
  for (const auto& [name, start] : starts) {
    Lines rows = cells_in(bytes(name));
    rows.resize(start.size());
    EXPECT_EQ(rows, start) << name;
  }
  EXPECT_THAT(cells_in(bytes("inlineStr_with_value")).at(0), StartsWith("1: NN|"));
  EXPECT_THAT(cells_in(bytes("strict_iso_paths")).at(0), HasSubstr("|Thickness|Number Off Bends|"));
  EXPECT_THAT(records(bytes("header-row"), "key: Columns, fields: {b: Column B}"),
              ElementsAre("10: put data here|2"));
  EXPECT_THAT(refusal(bytes("pass_protected")), HasSubstr("without a password"));
}

}  // namespace
}  // namespace recon::test::source_files
