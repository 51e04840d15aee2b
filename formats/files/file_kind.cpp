#include "formats/files/file_kind.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/cutter.h"

namespace recon {
namespace {

constexpr std::size_t kSampleLines = 20;

using namespace std::string_view_literals;

constexpr std::string_view kHowToExport =
    "open it and choose File > Save As > xlsx, or run: soffice --headless --convert-to xlsx FILE";
constexpr std::string_view kHowToUnpack = "unpack it first; only gzip and zstd are read directly";

constexpr const char* kNotText =
    "line 1 is not text; for Protobuf or Avro set `format` and `schema`, and for UTF-16 without a "
    "byte-order mark set `encoding`";

struct Signature {
  std::string_view start;
  std::string_view inside;  // somewhere near the start or the end, unless empty
  std::string_view what;
  std::string_view advice;
};
constexpr std::array<Signature, 12> kUnreadable = {{
    {"PK\x03\x04", "opendocument.spreadsheet", "an OpenDocument workbook (ods)", kHowToExport},
    {"PK\x03\x04", "", "a zip archive", kHowToUnpack},
    {"\xD0\xCF\x11\xE0", "", "an Excel workbook (xls, or one with a password)",
     "open it, and save it as xlsx without a password"},
    {"<?xml", "office:spreadsheet", "a workbook in XML", kHowToExport},
    {"<?xml", "", "XML, but no statement in camt or OFX", "export the data as CSV or JSON"},
    {"PAR1\x15", "", "Parquet",
     R"(convert it, as with: duckdb -c "COPY (FROM 'FILE') TO 'out.csv'")"},
    {"%PDF-", "", "a PDF document", "ask its issuer for the same data as CSV"},
    {"SQLite format 3\0"sv, "", "an SQLite database", "export the table as CSV"},
    {"BZh", "1AY&SY", "compressed with bzip2", kHowToUnpack},
    {"\xFD\x37zXZ", "", "compressed with xz", kHowToUnpack},
    {"7z\xBC\xAF", "", "a 7-Zip archive", kHowToUnpack},
    {"", "\0ustar"sv, "a tar archive", kHowToUnpack},
}};

// Banks offer such a page as a download named .xls.
bool is_web_page(std::string_view text) {
  const std::string start = fold_case(utf8_prefix(text, 16));
  return start.starts_with("<!doctype html") || start.starts_with("<html") ||
         start.starts_with("<table");
}

std::vector<std::string_view> first_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  const auto cutter = cut_lines(text);
  for (RawRecord line; lines.size() < kSampleLines && cutter->next(line);) {
    lines.push_back(line.text);
  }
  return lines;
}

// Inside a CSV cell the quote would be doubled.
bool is_object_line(std::string_view line) {
  if (!line.starts_with('{') || !trim(line).ends_with('}')) return false;
  const std::string_view members = trim(line.substr(1));
  return members.starts_with('"') && !members.starts_with("\"\"");
}

// A CSV header may begin with a bracket too, as in "[Order],[Amount]".
bool starts_array(std::string_view text) {
  if (!text.starts_with('[')) return false;
  const std::string_view elements = trim(text.substr(1));
  return elements.empty() ||
         std::string_view("{[]\"").find(elements.front()) != std::string_view::npos;
}

bool is_named_json(const std::filesystem::path& path, Format format) {
  const std::string extension = fold_case(path.extension().string());
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return true;
  return format == Format::kJson && extension != ".csv" && extension != ".tsv";
}

// Whether the first value is closed, and on a later line. A line that was cut short never is.
bool starts_with_long_value(std::string_view text) {
  RawRecord first;
  return cut_json_values(text)->next(first) && first.problem == nullptr &&
         first.text.find('\n') != std::string_view::npos;
}

FileKind kind_of_json(std::string_view text, const std::vector<std::string_view>& lines) {
  if (text.starts_with('[')) {
    const bool is_stray_line =
        lines.size() > 1 && trim(lines[0]).ends_with(']') && is_object_line(lines[1]);
    return is_stray_line ? FileKind::kJsonLines : FileKind::kJsonValues;
  }
  if (!text.starts_with('{') || lines.size() == 1) return FileKind::kJsonLines;
  const bool is_pretty =
      std::ranges::none_of(lines, is_object_line) && trim(lines[1]).starts_with('"');
  return is_pretty || starts_with_long_value(text) ? FileKind::kJsonValues : FileKind::kJsonLines;
}

}  // namespace

std::string_view name_of(FileKind kind) {
  if (kind == FileKind::kCsv) return "CSV";
  if (kind == FileKind::kBinary) return "binary";
  return kind == FileKind::kJsonLines ? "JSON Lines" : "JSON";
}

void refuse_foreign_file(std::string_view bytes) {
  constexpr std::size_t kSearchedBytes = 4096;
  const std::string_view head = bytes.substr(0, kSearchedBytes);
  const std::string_view tail = bytes.substr(bytes.size() - head.size());
  for (const auto& [start, inside, what, advice] : kUnreadable) {
    if (bytes.starts_with(start) && (head.find(inside) != std::string_view::npos ||
                                     tail.find(inside) != std::string_view::npos)) {
      throw Error(fmt::format("it is {}; {}", what, advice));
    }
  }
}

FileKind detect_file_kind(std::string_view text, const std::filesystem::path& path, Format format) {
  text = trim(text);
  if (text.starts_with('<') && is_web_page(text)) {
    throw Error(fmt::format("it is a web page; if it holds the table, {}", kHowToExport));
  }
  const std::vector<std::string_view> lines = first_lines(text);
  if (lines.empty()) return FileKind::kJsonLines;
  if (is_object_line(lines[0])) return FileKind::kJsonLines;
  if (text.substr(0, 2).find('\0') != std::string_view::npos) throw Error(kNotText);
  if (format != Format::kCsv &&
      (text.starts_with('{') || starts_array(text) || std::ranges::any_of(lines, is_object_line) ||
       is_named_json(path, format))) {
    return kind_of_json(text, lines);
  }
  if (lines[0].find('\0') != std::string_view::npos) throw Error(kNotText);
  return FileKind::kCsv;
}

}  // namespace recon
