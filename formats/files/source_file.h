#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"
#include "formats/binary/file.h"
#include "formats/csv/reader.h"
#include "formats/csv/table.h"
#include "formats/extract/document_reader.h"
#include "formats/extract/extractor.h"
#include "formats/files/cutter.h"
#include "formats/files/file_content.h"
#include "formats/files/file_kind.h"
#include "formats/files/input_file.h"

namespace recon {

// A file of one source's records, in any format that is detected. Immutable, so threads may share
// it: one cuts records, and any of them reads those.
class SourceFile {
 public:
  // Throws Error, naming the file, if it cannot be read, leaves doubt or lacks a column.
  SourceFile(const std::filesystem::path& path, const Source& source, Reading reading,
             const PipeRoom& room = usual_room())
      : SourceFile(path, FileContent(path, room), source, reading, room) {}
  // From content that has not been made text yet.
  SourceFile(const std::filesystem::path& path, FileContent content, const Source& source,
             Reading reading, const PipeRoom& room);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] FileKind kind() const { return kind_; }
  [[nodiscard]] std::string_view format_name() const;
  // What the records point into: unpacked, and UTF-8 unless the file is binary.
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] const FileContent& content() const { return content_; }
  [[nodiscard]] const Extractor& extractor() const { return extractor_; }
  [[nodiscard]] const BinaryFile* binary() const { return binary_.get(); }  // null for text
  // Null unless it is a bank's, whose entries are read as JSON. A workbook is read as CSV.
  [[nodiscard]] const Statements* statements() const { return content_.statements(); }

  // Of a CSV file. The header is empty where the file has none.
  [[nodiscard]] const CsvTable& table() const { return table_; }
  [[nodiscard]] const std::vector<std::string>& columns() const { return table_.columns; }
  [[nodiscard]] std::string_view header() const { return table_.header.text; }
  [[nodiscard]] CsvDialect dialect() const { return table_.dialect; }
  [[nodiscard]] std::vector<CsvReader::Binding> bindings() const;

  // Starts at the first record.
  [[nodiscard]] std::unique_ptr<Cutter> records() const;

  // Visits at least one record; several where `each` splits it. A bad one is rejected. Throws
  // Error only for a row of CSV that read_row refuses, or that puts its column's notation in doubt.
  void read(const RawRecord& record, Extraction& out, RecordVisitor visit) const;

  // Of a CSV file: fills `out.cells` and `out.captures`, in the file's notation,
  // and goes no further. False, with the reason, if the row is rejected for that much. Throws Error
  // if a cell that the source reads does not fit the encoding, or if the row may be another header.
  bool read_row(const RawRecord& record, Extraction& out) const;

  // Says that a part of text() has been read, so that it need not stay in memory.
  void release(std::string_view part) const;

 private:
  void open_text(const std::filesystem::path& path, const Source& source);
  void open_sheet(const Source& source);
  void open_table(const Source& source);
  CsvReader::Result read_sheet_row(std::string_view row, Extraction& out) const;
  bool capture_row(const RawRecord& record, Extraction& out) const;
  void explain_row(const RawRecord& record, CsvReader::Result result, Extraction& out) const;
  [[noreturn]] void fail(const Error& error) const;

  std::string name_;
  FileContent content_;
  std::unique_ptr<const BinaryFile> binary_;
  std::string_view text_;
  Extractor extractor_;
  Notation notation_;
  std::optional<DocumentReader> documents_;  // either this
  std::optional<CsvReader> csv_;             // or this
  FileKind kind_ = FileKind::kBinary;
  CsvTable table_;
};

// What check_statements finds in those files of one source that are a bank's.
std::vector<std::string> statement_findings(const std::vector<const SourceFile*>& files);

// Whether these bytes are a workbook or a bank's statements, by their start.
bool needs_transcription(std::string_view bytes);

}  // namespace recon
