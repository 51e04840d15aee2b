#include "formats/files/source_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/csv/layout.h"
#include "formats/files/text_encoding.h"
#include "formats/json/index.h"
#include "formats/notation/values.h"
#include "formats/statements/checks.h"
#include "formats/statements/statement_file.h"
#include "formats/workbook/sheet_table.h"

namespace recon {
namespace {

// A file has no headers and no subject, so these would filter or reject every record.
void refuse_envelope_paths(const Source& source) {
  const Extractor essentials(
      {.key = source.key, .time = source.time, .where = source.where, .each = source.each},
      Reading::kFiles);
  const auto lacking = essentials.first_lacking([](const Path& path) {
    return path.kind != Path::Kind::kHeader && path.kind != Path::Kind::kSubject;
  });
  if (lacking) {
    throw Error(fmt::format("source '{}' needs {}, which only messages have; name a path instead",
                            source.name, *lacking));
  }
}

}  // namespace

SourceFile::SourceFile(const std::filesystem::path& path, FileContent content, const Source& source,
                       Reading reading, const PipeRoom& room)
    : name_(path.string()),
      content_(std::move(content)),
      extractor_(source, reading),
      notation_(source, extractor_) {
  try {
    if (reading == Reading::kFiles) refuse_envelope_paths(source);
    if (!needs_transcription(content_.text())) refuse_foreign_file(content_.text());
    binary_ = BinaryFile::open(content_.file(), source, room);
    if (binary_) {
      text_ = binary_->content().bytes();
    } else if (is_workbook(content_.text())) {
      open_sheet(source);
    } else {
      open_text(path, source);
    }
    if (csv_ && source.json_schema && reading == Reading::kFiles) {
      throw Error("CSV cannot be checked against a JSON Schema; give JSON, or remove json_schema");
    }
    if (!csv_) {
      documents_.emplace(source, extractor_, notation_, binary_ ? binary_->schema() : nullptr);
    }
  } catch (const TooLarge& error) {
    throw TooLarge(name_, error);
  } catch (const Error& error) {
    fail(error);
  }
}

void SourceFile::fail(const Error& error) const {
  throw Error(fmt::format("{}: {}", name_, error.what()));
}

void SourceFile::open_text(const std::filesystem::path& path, const Source& source) {
  const std::string_view encoding = layout_of(source).encoding;
  content_.make_text(encoding.empty() ? declared_encoding(content_.text()) : encoding);
  if (source.format != Format::kCsv && is_statement(content_.text())) {
    content_.take_entries();
    kind_ = FileKind::kJsonValues;
    text_ = content_.text();
    return;
  }
  // The extension that tells is the one before .gz.
  kind_ = detect_file_kind(content_.text(), content_.compression().empty() ? path : path.stem(),
                           source.format);
  text_ = content_.text();
  if (kind_ == FileKind::kCsv) open_table(source);
}

void SourceFile::open_sheet(const Source& source) {
  CsvLayout layout = layout_of(source);
  content_.take_sheet(
      {.sheet = layout.sheet,
       .is_header = [&](const auto& row) { return has_columns(extractor_, row); },
       .has_decimal_comma = source.notation && source.notation->decimal_mark == ","});
  kind_ = FileKind::kCsv;
  text_ = content_.text();
  layout.separator = ',';
  Source with_commas = source;
  with_commas.layout = std::make_shared<const CsvLayout>(std::move(layout));
  open_table(with_commas);
}

void SourceFile::open_table(const Source& source) {
  table_ = find_table(text_, source, extractor_);
  for (std::string& name : table_.columns) {
    if (!content_.sheet().empty()) std::ranges::replace(name, kBreakInCell, '\n');
  }
  if (table_.columns.empty()) {  // it has only empty rows
    text_ = text_.substr(0, 0);
    kind_ = FileKind::kJsonLines;
    return;
  }
  try {
    csv_.emplace(extractor_, table_.columns, table_.dialect, content_.encoding());
  } catch (const NameNotText& error) {
    throw Error(fmt::format("line {}: {}", table_.header.line, error.what()));
  }
  const auto rows = [this](Notation::Visit visit) {
    Extraction row;
    const auto cutter = records();
    for (RawRecord record; cutter->next(record);) {
      release(record.text);
      if (capture_row(record, row) && !visit(row.captures, record.line)) return;
    }
  };
  notation_.learn(rows, table_.dialect.separator, table_.body);
}

std::string_view SourceFile::format_name() const {
  if (statements() != nullptr) return statements()->format;
  if (!content_.sheet().empty()) return "xlsx";
  return binary_ ? binary_->format_name() : name_of(kind_);
}

std::vector<CsvReader::Binding> SourceFile::bindings() const {
  return csv_ ? csv_->bindings() : std::vector<CsvReader::Binding>();
}

std::unique_ptr<Cutter> SourceFile::records() const {
  if (binary_) return binary_->records();
  if (kind_ == FileKind::kJsonLines) return cut_lines(text_);
  return kind_ == FileKind::kJsonValues ? cut_json_values(text_) : cut_table(table_);
}

[[gnu::flatten]] void SourceFile::read(const RawRecord& record, Extraction& out,
                                       RecordVisitor visit) const {
  if (documents_ && record.problem == nullptr) {
    return documents_->read({record.text}, out, [&](std::string_view bytes, std::uint32_t number) {
      if (out.kind == RecordKind::kRejected && !binary_ && !is_utf8(bytes)) [[unlikely]] {
        out.reason = encoding_problem("the record", content_.encoding());
      }
      visit(bytes, number);
    });
  }
  try {
    if (capture_row(record, out)) {
      notation_.apply(out);
      extractor_.finish(out);
    }
  } catch (const Error& error) {
    fail(error);
  }
  visit(record.text, 0);
}

bool SourceFile::read_row(const RawRecord& record, Extraction& out) const {
  try {
    if (!capture_row(record, out)) return false;
  } catch (const Error& error) {
    fail(error);
  }
  notation_.apply(out);
  return true;
}

bool SourceFile::capture_row(const RawRecord& record, Extraction& out) const {
  const bool fits = extractor_.begin(record.text, out);
  if (record.problem != nullptr) {
    if (record.leaves_doubt) throw Error(fmt::format("line {}: {}", record.line, record.problem));
    out.reason = record.problem;
    return false;
  }
  if (!fits || !csv_) return false;
  const CsvReader::Result result =
      content_.sheet().empty() ? csv_->read(record.text, out) : read_sheet_row(record.text, out);
  if (result != CsvReader::Result::kRead) explain_row(record, result, out);
  return result == CsvReader::Result::kRead;
}

[[gnu::noinline]] CsvReader::Result SourceFile::read_sheet_row(std::string_view row,
                                                               Extraction& out) const {
  if (row.find(kBreakInCell) != std::string_view::npos) {
    std::string& mended = out.captures.new_text() = row;
    std::ranges::replace(mended, kBreakInCell, '\n');
    row = mended;
  }
  const CsvReader::Result result = csv_->read(row, out);
  // The point of a number cell is a decimal point, however the text cells write theirs.
  for (Captures::Slot& slot : out.captures.slots) {
    const char* const begin = slot.value.text.data();
    const bool is_bare = std::less_equal()(row.data(), begin) &&
                         std::less()(begin, row.data() + row.size()) &&
                         (begin == row.data() || begin[-1] == ',');
    if (is_bare && slot.value.text.find('.') != std::string_view::npos) {
      slot.value.kind = Captured::Kind::kNumber;
    }
  }
  return result;
}

// A wrong encoding is the whole file's, and may give other rows a wrong meaning unnoticed.
[[gnu::cold, gnu::noinline]] void SourceFile::explain_row(const RawRecord& record,
                                                          CsvReader::Result result,
                                                          Extraction& out) const {
  if (result == CsvReader::Result::kNotText) {
    throw Error(fmt::format("line {}: {}", record.line, out.reason));
  }
  if (table_.may_end_in_totals && out.cells.size() == 1 && table_.columns.size() > 1 &&
      record.text.end() > without_last_lines(table_.body, 1, table_.dialect).end()) {
    out.reason += "; if it is a footer, set `footer_lines`";
  }
}

void SourceFile::release(std::string_view part) const {
  (binary_ ? binary_->content() : content_.file()).release(part);
}

std::vector<std::string> statement_findings(const std::vector<const SourceFile*>& files) {
  std::vector<NamedStatements> all;
  for (const SourceFile* file : files) {
    if (file->statements() != nullptr) all.push_back({file->name(), file->statements()});
  }
  return check_statements(all);
}

bool needs_transcription(std::string_view bytes) {
  return is_workbook(bytes) || is_statement(bytes);
}

}  // namespace recon
