#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"
#include "formats/csv_reader.h"
#include "formats/cutter.h"
#include "formats/document_reader.h"
#include "formats/extractor.h"
#include "formats/file_kind.h"
#include "formats/input_file.h"

namespace recon {

// A file of one source's records, in any format that is detected. Immutable, so threads may share
// it: one cuts records, and any of them reads those.
class SourceFile {
 public:
  // Throws Error, naming the file, if it cannot be read or lacks a column.
  SourceFile(const std::filesystem::path& path, const Source& source, Reading reading,
             const PipeRoom& room = {});

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] FileKind kind() const { return kind_; }
  [[nodiscard]] std::string_view text() const { return text_; }

  // Of a CSV file. The header is empty where the source names the columns.
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  [[nodiscard]] std::string_view header() const { return header_; }
  [[nodiscard]] CsvDialect dialect() const { return dialect_; }

  // Starts at the first record.
  [[nodiscard]] std::unique_ptr<Cutter> records() const;

  // Visits at least one record; several where `each` splits it. Bad input never throws.
  void read(const RawRecord& record, Extraction& out, RecordVisitor visit) const;

  // Says that a part of text() has been read, so that it need not stay in memory.
  void release(std::string_view part) const { file_.release(part); }

 private:
  void read_header(const Source& source);

  std::string name_;
  InputFile file_;
  std::string_view text_;
  Extractor extractor_;
  Notation notation_;
  DocumentReader documents_;
  FileKind kind_ = FileKind::kJsonLines;
  CsvDialect dialect_;
  std::vector<std::string> columns_;
  std::string_view header_;
  bool skips_first_row_ = false;
  std::optional<CsvReader> csv_;
};

}  // namespace recon
