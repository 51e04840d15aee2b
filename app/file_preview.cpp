#include "app/file_preview.h"

#include <fmt/format.h>

#include <utility>

#include "app/terminal.h"
#include "engine/text.h"
#include "formats/json_text.h"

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

}  // namespace

FilePreview::FilePreview(const Source& source, const SourceFile& file)
    : source_(source), file_(file) {
  Extraction extraction;
  for (auto& [name, value] : settings_of(source, extraction)) settings_.push_back(std::move(name));
  const auto records = file.records();
  for (RawRecord record; records->next(record);) {
    file.read(record, extraction, [&](std::string_view /*bytes*/, std::uint32_t /*number*/) {
      std::uint64_t* count = &events_;
      if (extraction.kind == RecordKind::kFiltered) count = &filtered_;
      if (extraction.kind == RecordKind::kRejected) count = &rejected_;
      if (++*count <= kSamplesOfEachKind) samples_.push_back(sample_of(record.line, extraction));
    });
  }
}

FilePreview::Sample FilePreview::sample_of(std::uint64_t line, const Extraction& extraction) const {
  Sample sample{.line = line, .kind = extraction.kind};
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
    if (sample.kind != RecordKind::kEvent) {
      left_out += fmt::format("line {} is {}: {}\n", sample.line, result_name(sample.kind),
                              printable(sample.reason));
      continue;
    }
    std::vector<Table::Cell> cells = {std::to_string(sample.line)};
    for (const auto& value : sample.settings) cells.push_back(cell_of(value));
    for (const auto& value : sample.fields) cells.push_back(cell_of(value));
    table.add_row(std::move(cells));
  }
  return fmt::format("{} from {} ({}): {} event{}, {} filtered, {} rejected\n{}{}",
                     coloured(source_.name, Colour::kBold, colour), printable(file_.name()),
                     name_of(file_.kind()), with_thousands(events_), events_ == 1 ? "" : "s",
                     with_thousands(filtered_), with_thousands(rejected_),
                     events_ > 0 ? table.render(colour) : "", left_out);
}

void FilePreview::append_json(std::string& out) const {
  out += '{';
  append_member(out, "source", source_.name);
  append_member(out, "file", file_.name());
  append_member(out, "format", std::string(name_of(file_.kind())));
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
