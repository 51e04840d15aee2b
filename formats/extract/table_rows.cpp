#include "formats/extract/table_rows.h"

#include <algorithm>

#include "formats/extract/copied.h"
#include "formats/extract/message_headers.h"
#include "formats/extract/source_paths.h"

namespace recon {
namespace {

Source with_names_alone(Source source) {
  source.where.clear();
  source.deleted.clear();
  source.json_schema = nullptr;
  source.item.reset();
  if (!source.is_paired) source.fields.clear();  // else its scope is among them
  return source;
}

}  // namespace

std::vector<std::string> columns_meant_by(const std::string& path) {
  std::vector<std::string> columns = {path};
  const Path parsed = parse_path(path);
  if (parsed.steps.size() > 1) columns.push_back(parsed.steps.front().name);
  return columns;
}

TableRows::TableRows(const Source& source)
    : holds_rows_(source.holds_rows()),
      names_(with_names_alone(source)),
      extractor_(names_, Reading::kMessages),
      notation_(names_, extractor_),
      documents_(names_, extractor_, notation_, nullptr) {
  for (const Field& field : source.fields) {
    std::vector<std::string>& marks = marks_.emplace_back();
    for (const std::string& path : paths_in(field.expression)) {
      for (const std::string& column : columns_meant_by(path))
        marks.push_back(unchanged_mark(column));
    }
  }
}

void TableRows::read(const DocumentReader& documents, const Document& row, Extraction& out,
                     RecordVisitor visit) const {
  const auto pass_on = [&] {
    if (holds_rows_ && out.kind == RecordKind::kEvent)
      out.event.item = header_value(row.headers, kRowHeader);
    visit(row.payload, 0);
  };
  if (copied_kind(row.headers) == CopiedKind::kDeletion) {
    out.kind = RecordKind::kFiltered;
    if (holds_rows_) read_as_deletion(row, out);
    return pass_on();
  }
  documents.read(row, out, [](std::string_view /*bytes*/, std::uint32_t /*number*/) {});
  const auto marks = holds_rows_ ? header_value(row.headers, kUpdateHeader) : std::nullopt;
  if (marks && out.kind == RecordKind::kEvent) {
    leave_unchanged(*marks, out);
  } else if (marks) {
    // Its earlier values may have counted, and no longer hold.
    if (out.kind == RecordKind::kRejected) pass_on();
    read_as_deletion(row, out);
  }
  pass_on();
}

// A row that cannot be named has never counted.
void TableRows::read_as_deletion(const Document& row, Extraction& out) const {
  documents_.read(row, out, [](std::string_view /*bytes*/, std::uint32_t /*number*/) {});
  if (out.kind != RecordKind::kEvent) out.kind = RecordKind::kFiltered;
  out.event.deleted = true;
  out.values.resize(marks_.size());
  out.event.values = out.values;
}

void TableRows::leave_unchanged(std::string_view marks, Extraction& out) const {
  out.absent.clear();
  for (std::uint32_t field = 0; field < marks_.size(); ++field) {
    const auto is_listed = [marks](const std::string& mark) {
      return marks.find(mark) != std::string_view::npos;
    };
    if (std::ranges::any_of(marks_[field], is_listed)) out.absent.push_back(field);
  }
  out.event.absent = out.absent;
}

}  // namespace recon
