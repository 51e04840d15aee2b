#include "formats/workbook/writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <zip.h>

#include <cstdio>
#include <memory>
#include <utility>

#include "base/decimal.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/files/text_encoding.h"
#include "formats/workbook/cell_text.h"
#include "formats/workbook/workbook.h"

namespace recon {
namespace {

constexpr std::uint64_t kMaxSheetRows = 1'048'576;
constexpr std::size_t kMaxWrittenCellBytes = 32'767;
constexpr std::size_t kBufferedBytes = 64 * std::size_t{1024};

// The styles, in the order of styles_xml. One for each number of decimals follows them.
constexpr int kTextStyle = 1;
constexpr int kHeadingStyle = 2;
constexpr int kWholeNumberStyle = 3;

constexpr std::string_view kSchemas = "http://schemas.openxmlformats.org";

// A row holds, for each cell, what follows its address, as a line.
void append_styled_text(std::string& row, std::string_view text, int style) {
  const bool is_long = text.size() > kMaxWrittenCellBytes;
  const std::string whole = with_replacements(text);
  text = is_long ? utf8_prefix(whole, kMaxWrittenCellBytes - 3) : std::string_view(whole);
  row += fmt::format(R"( s="{}" t="inlineStr"><is><t xml:space="preserve">)", style);
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto c = static_cast<unsigned char>(text.front());
    if (c == '<' || c == '>' || c == '&' || c == '\n' || c == '\r' || c == '\t') {
      row += fmt::format("&#{};", static_cast<int>(c));
    } else if (c < ' ' || (text.size() > 6 && text.starts_with("_x") && text[6] == '_')) {
      row += fmt::format("_x{:04X}_", static_cast<int>(c));
    } else if (text.starts_with("\xEF\xBF\xBE") || text.starts_with("\xEF\xBF\xBF")) {
      row += text[2] == '\xBE' ? "_xFFFE_" : "_xFFFF_";  // which XML forbids
      text.remove_prefix(2);
    } else {
      row += text.front();
    }
  }
  row.append(is_long ? "..." : "").append("</t></is></c>\n");
}

std::string column_letters(std::size_t column) {
  std::string letters;
  for (++column; column > 0; column = (column - 1) / 26) {
    letters.insert(letters.begin(), static_cast<char>('A' + (column - 1) % 26));
  }
  return letters;
}

std::string xml_part(std::string_view root, std::string_view space, std::string_view inside) {
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8" standalone="yes"?>)"
                     R"(<{0} xmlns="{1}/{2}">{3}</{0}>)",
                     root, kSchemas, space, inside);
}

// With quotePrefix a text stays one even when somebody edits its cell.
std::string styles_xml() {
  constexpr int kFirstOwnFormat = 164;
  std::string formats;
  std::string styles;
  for (int decimals = 0; decimals <= kSpreadsheetDigits; ++decimals) {
    formats +=
        fmt::format(R"(<numFmt numFmtId="{}" formatCode="0{}{}"/>)", kFirstOwnFormat + decimals,
                    decimals > 0 ? "." : "", std::string(decimals, '0'));
    styles += fmt::format(R"(<xf numFmtId="{}" fontId="0" applyNumberFormat="1"/>)",
                          kFirstOwnFormat + decimals);
  }
  return xml_part(
      "styleSheet", "spreadsheetml/2006/main",
      fmt::format(
          R"(<numFmts>{}</numFmts><fonts><font><sz val="11"/><name val="Calibri"/></font>)"
          R"(<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>)"
          R"(<fills><fill><patternFill patternType="none"/></fill>)"
          R"(<fill><patternFill patternType="gray125"/></fill></fills><borders><border/></borders>)"
          R"(<cellStyleXfs><xf numFmtId="0" fontId="0"/></cellStyleXfs>)"
          R"(<cellXfs><xf numFmtId="0" fontId="0"/><xf numFmtId="0" fontId="0" quotePrefix="1"/>)"
          R"(<xf numFmtId="0" fontId="1" applyFont="1" quotePrefix="1"/>{}</cellXfs>)"
          R"(<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>)",
          formats, styles));
}

std::string sheet_part(std::size_t index) {
  return fmt::format("xl/worksheets/sheet{}.xml", index + 1);
}

// All parts but the sheets, by name.
std::vector<std::pair<std::string, std::string>> framing_parts(
    const std::vector<std::string>& names) {
  const auto type = [](std::string_view part, std::string_view kind) {
    return fmt::format(R"(<Override PartName="/{}" ContentType="application/)"
                       R"(vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"/>)",
                       part, kind);
  };
  const auto link = [](std::size_t id, std::string_view kind, std::string_view target) {
    return fmt::format(
        R"(<Relationship Id="rId{}" Type="{}/officeDocument/2006/relationships/{}" Target="{}"/>)",
        id, kSchemas, kind, target);
  };
  std::string types =
      R"(<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.)"
      R"(relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>)" +
      type("xl/workbook.xml", "sheet.main") + type("xl/styles.xml", "styles");
  std::string links = link(names.size() + 1, "styles", "styles.xml");
  std::string sheets =
      fmt::format(R"(<sheets xmlns:r="{}/officeDocument/2006/relationships">)", kSchemas);
  for (std::size_t i = 0; i < names.size(); ++i) {
    types += type(sheet_part(i), "worksheet");
    links += link(i + 1, "worksheet", sheet_part(i).substr(3));
    sheets += fmt::format(R"(<sheet name="{0}" sheetId="{1}" r:id="rId{1}"/>)", names[i], i + 1);
  }
  constexpr std::string_view kLinks = "package/2006/relationships";
  return {{"[Content_Types].xml", xml_part("Types", "package/2006/content-types", types)},
          {"_rels/.rels",
           xml_part("Relationships", kLinks, link(1, "officeDocument", "xl/workbook.xml"))},
          {"xl/workbook.xml",
           xml_part("workbook", "spreadsheetml/2006/main",
                    "<bookViews><workbookView/></bookViews>" + sheets + "</sheets>")},
          {"xl/_rels/workbook.xml.rels", xml_part("Relationships", kLinks, links)},
          {"xl/styles.xml", styles_xml()}};
}

class ZipInMemory {
 public:
  ZipInMemory() {
    if (bytes_) archive_.reset(zip_open_from_source(bytes_.get(), ZIP_TRUNCATE, nullptr));
    if (!archive_) throw std::bad_alloc();
    zip_source_keep(bytes_.get());
  }

  // What is added must last until it is finished.
  void add(const std::string& name, std::string_view text) {
    take(name, zip_source_buffer(archive_.get(), text.data(), text.size(), 0));
  }
  void add(const std::string& name, const TempFile& file) {
    std::FILE* const own = fdopen(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), "rb");
    take(name, zip_source_filep(archive_.get(), own, 0, static_cast<zip_int64_t>(file.size())));
  }

  void finish(const ByteSink& sink) {
    if (zip_close(archive_.get()) != 0) fail();
    static_cast<void>(archive_.release());
    if (zip_source_open(bytes_.get()) != 0) throw std::bad_alloc();
    std::string part(kBufferedBytes, '\0');
    for (zip_int64_t count = 0;
         (count = zip_source_read(bytes_.get(), part.data(), part.size())) > 0;) {
      sink({part.data(), static_cast<std::size_t>(count)});
    }
  }

 private:
  void take(const std::string& name, zip_source_t* source) {
    constexpr std::time_t kFixedTime = 946'771'200;  // so that equal results are equal files
    constexpr zip_uint32_t kQuickLevel = 3;
    const zip_int64_t index =
        source == nullptr ? -1 : zip_file_add(archive_.get(), name.c_str(), source, 0);
    if (index < 0) {
      zip_source_free(source);
      fail();
    }
    zip_file_set_mtime(archive_.get(), static_cast<zip_uint64_t>(index), kFixedTime, 0);
    zip_set_file_compression(archive_.get(), static_cast<zip_uint64_t>(index), ZIP_CM_DEFLATE,
                             kQuickLevel);
  }

  [[noreturn]] void fail() const {
    throw Error(fmt::format("cannot pack the workbook: {}", zip_strerror(archive_.get())));
  }

  std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> bytes_{
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free};
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

}  // namespace

void append_text_cell(std::string& row, std::string_view text) {
  if (text.empty()) {
    row += '\n';
  } else {
    append_styled_text(row, text, kTextStyle);
  }
}

void append_number_cell(std::string& row, std::string_view text) {
  constexpr __int128 kBeyondItsDigits = 1'000'000'000'000'000;
  const auto number = Decimal::parse(text);
  const __int128 units = number ? number->reduced().units : 0;
  if (!number || number->scale > kSpreadsheetDigits || units >= kBeyondItsDigits ||
      units <= -kBeyondItsDigits) {
    return append_text_cell(row, text);
  }
  row +=
      fmt::format(" s=\"{}\"><v>{}</v></c>\n", kWholeNumberStyle + number->scale, number->text());
}

void WorkbookWriter::begin_sheet(std::string name, std::vector<std::string> headings) {
  if (headings.size() > kMaxSheetColumns) {
    throw Error(fmt::format("a sheet holds {} columns, and this needs {}; use --format csv",
                            kMaxSheetColumns, headings.size()));
  }
  close_sheet();
  name_ = std::move(name);
  headings_ = std::move(headings);
  continuations_ = 0;
  open_sheet(name_);
}

void WorkbookWriter::open_sheet(std::string name) {
  names_.push_back(std::move(name));
  sheets_.emplace_back(folder_);
  rows_ = 0;
  xml_ = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8" standalone="yes"?>)"
      R"(<worksheet xmlns="{}/spreadsheetml/2006/main"><sheetViews><sheetView workbookViewId="0">)"
      R"(<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView>)"
      R"(</sheetViews><cols><col min="1" max="{}" width="24" customWidth="1"/></cols><sheetData>)",
      kSchemas, headings_.size());
  std::string row;
  for (const std::string& heading : headings_) append_styled_text(row, heading, kHeadingStyle);
  write_row(row);
}

void WorkbookWriter::close_sheet() {
  if (sheets_.empty()) return;
  xml_ += fmt::format(R"(</sheetData><autoFilter ref="A1:{}{}"/></worksheet>)",
                      column_letters(headings_.size() - 1), rows_);
  sheets_.back().append(std::exchange(xml_, {}));
}

void WorkbookWriter::add_row(std::string_view row) {
  if (rows_ == kMaxSheetRows) {
    close_sheet();
    open_sheet(fmt::format("{} {}", name_, ++continuations_ + 1));
  }
  write_row(row);
}

void WorkbookWriter::write_row(std::string_view row) {
  const std::string number = std::to_string(++rows_);
  xml_.append(R"(<row r=")").append(number).append(R"(">)");
  for (std::size_t column = 0; !row.empty(); ++column) {
    const std::string_view cell = row.substr(0, row.find('\n'));
    row.remove_prefix(cell.size() + 1);
    if (cell.empty()) continue;
    xml_.append(R"(<c r=")")
        .append(column_letters(column))
        .append(number)
        .append("\"")
        .append(cell);
  }
  xml_ += "</row>";
  if (xml_.size() < kBufferedBytes) return;
  sheets_.back().append(xml_);
  xml_.clear();
}

void WorkbookWriter::finish(const ByteSink& sink) {
  close_sheet();
  const auto parts = framing_parts(names_);
  ZipInMemory archive;
  for (const auto& [name, text] : parts) archive.add(name, text);
  for (std::size_t i = 0; i < sheets_.size(); ++i) archive.add(sheet_part(i), sheets_[i]);
  archive.finish(sink);
}

}  // namespace recon
