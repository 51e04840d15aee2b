#include "match/file_preview.h"

#include <fmt/format.h>

#include <utility>

#include "base/json_text.h"
#include "base/terminal.h"
#include "base/text.h"
#include "formats/csv/layout.h"
#include "formats/extract/naming.h"

namespace recon {
namespace {

constexpr std::uint64_t kSamplesOfEachKind = 5;
constexpr std::size_t kMaxCellWidth = 40;

std::optional<std::string> owned(std::optional<std::string_view> text) {
  if (!text) return std::nullopt;
  return std::string(utf8_prefix(*text, kMaxKeyBytes));
}

// The settings that the source has, each with its value in one event.
std::vector<std::pair<std::string, std::optional<std::string>>> settings_of(
    const Source& source, const Extraction& extraction) {
  const Event& event = extraction.event;
  std::vector<std::pair<std::string, std::optional<std::string>>> settings;
  settings.emplace_back("key", event.key);
  if (source.time) settings.emplace_back("time", format_time(extraction.time));
  if (source.id) settings.emplace_back("id", owned(event.id));
  if (source.item) settings.emplace_back("item", owned(event.item));
  if (source.order_by) settings.emplace_back("order_by", owned(event.order));
  if (!source.deleted.empty()) settings.emplace_back("deleted", event.deleted ? "true" : "false");
  return settings;
}

void append_member(std::string& out, std::string_view name,
                   const std::optional<std::string>& value) {
  if (out.back() != '{') out += ',';
  append_json_string(out, name);
  out += ':';
  if (value) {
    append_json_string(out, *value);
  } else {
    out += "null";
  }
}

Table::Cell cell_of(const std::optional<std::string>& value) {
  if (!value) return {"null", Colour::kDim};
  return value->empty() ? "\"\"" : shortened(printable(*value), kMaxCellWidth);
}

std::string_view result_name(RecordKind kind) {
  if (kind == RecordKind::kEvent) return "event";
  return kind == RecordKind::kFiltered ? "filtered" : "rejected";
}

// How the file is read, by the names of the settings that would say so.
std::vector<std::pair<std::string, std::string>> layout_in_use(const Source& source,
                                                               const SourceFile& file) {
  std::vector<std::pair<std::string, std::string>> layout;
  const FileContent& content = file.content();
  if (!content.compression().empty()) layout.emplace_back("compression", content.compression());
  const bool is_sheet = !content.sheet().empty();
  if (is_sheet) layout.emplace_back("sheet", content.sheet());
  if (file.binary() == nullptr && !is_sheet) layout.emplace_back("encoding", content.encoding());
  if (file.kind() != FileKind::kCsv) return layout;
  if (!is_sheet) layout.emplace_back("separator", separator_name(file.dialect().separator));
  if (const std::uint64_t line = file.table().header.line; line > 0) {
    layout.emplace_back("header_line", std::to_string(line));
  }
  if (const auto lines = layout_of(source).footer_lines) {
    layout.emplace_back("footer_lines", std::to_string(*lines));
  }
  return layout;
}

// The paths that read a column of another name, each with that column.
std::vector<std::pair<std::string, std::string>> loose_columns(const SourceFile& file) {
  std::vector<std::pair<std::string, std::string>> loose;
  for (const auto& [column, node] : file.bindings()) {
    const std::string& path = file.extractor().trie().node(node).path;
    if (path != file.columns()[column]) loose.emplace_back(path, file.columns()[column]);
  }
  return loose;
}

std::string layout_text(const Source& source, const SourceFile& file) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : layout_in_use(source, file)) {
    parts.push_back(fmt::format("{}: {}", name, value));
  }
  for (const auto& [path, column] : loose_columns(file)) {
    parts.push_back(fmt::format("column '{}' as {}", column, path));
  }
  if (parts.empty()) return "";
  return printable(fmt::format("read with {}", fmt::join(parts, ", "))) + "\n";
}

void append_object(std::string& out, std::string_view name,
                   const std::vector<std::pair<std::string, std::string>>& members) {
  out += fmt::format(R"(,"{}":{{)", name);
  for (const auto& [member, value] : members) append_member(out, member, value);
  out += '}';
}

}  // namespace

FilePreview::FilePreview(const Rule& rule, const Source& source, const SourceFile& file)
    : source_(source), file_(file) {
  Extraction extraction;
  for (auto& [name, value] : settings_of(source, extraction)) settings_.push_back(std::move(name));
  const KeyNamer namer(rule, source);
  Occurrences occurrences;
  const auto records = file.records();
  for (RawRecord record; records->next(record);) {
    file.read(record, extraction, [&](std::string_view /*bytes*/, std::uint32_t number) {
      if (source.names_records() && extraction.kind == RecordKind::kEvent)
        namer.name(extraction, extraction.event.id ? "" : occurrences.identify(extraction));
      std::uint64_t* count = &events_;
      if (extraction.kind == RecordKind::kFiltered) count = &filtered_;
      if (extraction.kind == RecordKind::kRejected) count = &rejected_;
      if (++*count <= kSamplesOfEachKind)
        samples_.push_back(sample_of(record.line, number, extraction));
    });
    file.release(record.text);
  }
}

FilePreview::Sample FilePreview::sample_of(std::uint64_t line, std::uint32_t record,
                                           const Extraction& extraction) const {
  Sample sample{.line = line, .record = record, .kind = extraction.kind};
  if (extraction.kind == RecordKind::kRejected) {
    sample.reason = extraction.reason;
  } else if (extraction.kind == RecordKind::kFiltered) {
    sample.reason = fmt::format("'{}' is not what `where` asks for", extraction.reason);
  } else {
    for (auto& [name, value] : settings_of(source_, extraction)) {
      sample.settings.push_back(std::move(value));
    }
    for (const auto& value : extraction.values) sample.fields.push_back(owned(value));
  }
  return sample;
}

std::string FilePreview::text(bool colour) const {
  std::vector<Table::Column> columns = {{"line", Table::Align::kRight}};
  for (const std::string& setting : settings_) columns.push_back({setting});
  for (const Field& field : source_.fields) columns.push_back({field.name});
  Table table(std::move(columns));
  std::string left_out;
  for (const Sample& sample : samples_) {
    std::string place = std::to_string(sample.line);
    if (sample.record != 0) place += fmt::format(", record {}", sample.record);
    if (sample.kind != RecordKind::kEvent) {
      left_out += fmt::format("line {} is {}: {}\n", place, result_name(sample.kind),
                              printable(sample.reason));
      continue;
    }
    std::vector<Table::Cell> cells = {place};
    for (const auto& value : sample.settings) cells.push_back(cell_of(value));
    for (const auto& value : sample.fields) cells.push_back(cell_of(value));
    table.add_row(std::move(cells));
  }
  return fmt::format("{} from {} ({}): {} event{}, {} filtered, {} rejected\n{}{}{}",
                     coloured(source_.name, Colour::kBold, colour), printable(file_.name()),
                     file_.format_name(), with_thousands(events_), events_ == 1 ? "" : "s",
                     with_thousands(filtered_), with_thousands(rejected_),
                     layout_text(source_, file_), events_ > 0 ? table.render(colour) : "",
                     left_out);
}

void FilePreview::append_json(std::string& out) const {
  out += '{';
  append_member(out, "source", source_.name);
  append_member(out, "file", file_.name());
  append_member(out, "format", std::string(file_.format_name()));
  append_object(out, "layout", layout_in_use(source_, file_));
  append_object(out, "columns", loose_columns(file_));
  out += fmt::format(R"(,"events":{},"filtered":{},"rejected":{},"records":[)", events_, filtered_,
                     rejected_);
  for (const Sample& sample : samples_) {
    if (out.back() != '[') out += ',';
    append_json(out, sample);
  }
  out += "]}";
}

void FilePreview::append_json(std::string& out, const Sample& sample) const {
  out += fmt::format(R"({{"line":{},"result":"{}")", sample.line, result_name(sample.kind));
  if (sample.record != 0) out += fmt::format(R"(,"record":{})", sample.record);
  if (sample.kind == RecordKind::kEvent) {
    for (std::size_t i = 0; i < settings_.size(); ++i) {
      append_member(out, settings_[i], sample.settings[i]);
    }
    out += R"(,"fields":{)";
    for (std::size_t i = 0; i < sample.fields.size(); ++i) {
      append_member(out, source_.fields[i].name, sample.fields[i]);
    }
    out += '}';
  } else {
    append_member(out, "reason", sample.reason);
  }
  out += '}';
}

}  // namespace recon
