#include "formats/file_kind.h"

#include <algorithm>
#include <array>
#include <vector>

#include "engine/error.h"
#include "engine/text.h"
#include "formats/cutter.h"

namespace recon {
namespace {

constexpr std::size_t kSampleLines = 20;

struct Signature {
  std::string_view start;
  const char* advice;
};
constexpr std::array<Signature, 6> kUnreadable = {{
    {"\xFF\xFE", "it is UTF-16; save it as UTF-8"},
    {"\xFE\xFF", "it is UTF-16; save it as UTF-8"},
    {"\x1F\x8B", "it is compressed with gzip; unpack it first"},
    {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first"},
    {"PK\x03\x04", "it is a workbook or a zip archive; export or unpack it as CSV"},
    {"\xD0\xCF\x11\xE0", "it is a workbook; export it as CSV"},
}};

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
  const std::string extension = path.extension().string();
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return true;
  return format == Format::kJson && extension != ".csv";
}

FileKind kind_of_json(std::string_view text, const std::vector<std::string_view>& lines) {
  if (text.starts_with('[')) {
    const bool is_stray_line =
        lines.size() > 1 && trim(lines[0]).ends_with(']') && is_object_line(lines[1]);
    return is_stray_line ? FileKind::kJsonLines : FileKind::kJsonValues;
  }
  const bool is_pretty = text.starts_with('{') && std::ranges::none_of(lines, is_object_line) &&
                         lines.size() > 1 && trim(lines[1]).starts_with('"');
  return is_pretty ? FileKind::kJsonValues : FileKind::kJsonLines;
}

}  // namespace

std::string_view name_of(FileKind kind) {
  if (kind == FileKind::kCsv) return "CSV";
  return kind == FileKind::kJsonLines ? "JSON Lines" : "JSON";
}

FileKind detect_file_kind(std::string_view text, const std::filesystem::path& path, Format format) {
  if (format == Format::kProtobuf || format == Format::kAvro) {
    throw Error("only json and csv can be read");
  }
  for (const Signature& signature : kUnreadable) {
    if (text.starts_with(signature.start)) throw Error(signature.advice);
  }
  text = trim(text);
  const std::vector<std::string_view> lines = first_lines(text);
  if (lines.empty()) return FileKind::kJsonLines;
  if (is_object_line(lines[0])) return FileKind::kJsonLines;
  if (format != Format::kCsv &&
      (text.starts_with('{') || starts_array(text) || std::ranges::any_of(lines, is_object_line) ||
       is_named_json(path, format))) {
    return kind_of_json(text, lines);
  }
  if (lines[0].find('\0') != std::string_view::npos) {
    throw Error("it is not UTF-8 text; give CSV, JSON Lines or a JSON array");
  }
  if (lines.size() == 1 && lines[0].find('\r') != std::string_view::npos) {
    throw Error("its lines end in CR alone; save it with LF or CRLF");
  }
  return FileKind::kCsv;
}

}  // namespace recon
