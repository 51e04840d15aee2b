#include "formats/source_file.h"

#include <fmt/format.h>

#include "engine/error.h"
#include "formats/json_index.h"

namespace recon {
namespace {

// A file has no headers and no subject, so these would filter or reject every record.
void refuse_envelope_paths(const Source& source) {
  const Extractor essentials({.key = source.key, .time = source.time, .where = source.where},
                             Reading::kFiles);
  const auto lacking =
      essentials.first_lacking([](const Path& path) { return path.kind == Path::Kind::kPayload; });
  if (lacking) {
    throw Error(fmt::format("source '{}' needs {}, which only messages have; name a path instead",
                            source.name, *lacking));
  }
}

}  // namespace

SourceFile::SourceFile(const std::filesystem::path& path, const Source& source, Reading reading,
                       const PipeRoom& room)
    : name_(path.string()),
      file_(path, room),
      text_(file_.bytes()),
      extractor_(source, reading),
      notation_(source, extractor_),
      documents_(source, extractor_, notation_, nullptr) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  try {
    if (reading == Reading::kFiles) refuse_envelope_paths(source);
    kind_ = detect_file_kind(text_, path, source.format);
    if (kind_ == FileKind::kCsv) read_header(source);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name_, error.what()));
  }
}

void SourceFile::read_header(const Source& source) {
  RawRecord first;
  CsvCutter(text_, dialect_).next(first);
  if (source.columns.empty()) header_ = first.text;
  columns_ = source.columns.empty() ? column_names(header_, dialect_) : source.columns;
  skips_first_row_ = is_header(first.text, columns_, dialect_);
  csv_.emplace(extractor_, columns_, dialect_);
  const auto rows = [this](Notation::Visit visit) {
    Extraction row;
    const auto cutter = records();
    for (RawRecord record; cutter->next(record);) {
      release(record.text);
      const bool is_read = record.problem == nullptr && extractor_.begin(record.text, row) &&
                           csv_->read(record.text, row);
      if (is_read && !visit(row.captures, record.line)) return;
    }
  };
  notation_.learn(rows, dialect_.separator);
}

std::unique_ptr<Cutter> SourceFile::records() const {
  if (kind_ == FileKind::kJsonLines) return cut_lines(text_);
  if (kind_ == FileKind::kJsonValues) return cut_json_values(text_);
  auto rows = std::make_unique<CsvCutter>(text_, dialect_);
  if (RawRecord header; skips_first_row_) rows->next(header);
  return rows;
}

void SourceFile::read(const RawRecord& record, Extraction& out, RecordVisitor visit) const {
  if (!csv_ && record.problem == nullptr) return documents_.read({record.text}, out, visit);
  const bool fits = extractor_.begin(record.text, out);
  if (record.problem != nullptr) {
    out.reason = record.problem;
  } else if (fits && csv_->read(record.text, out) && notation_.apply(out)) {
    extractor_.finish(out);
  }
  visit(record.text, 0);
}

}  // namespace recon
