#pragma once

#include <string>
#include <vector>

#include "formats/extract/document_reader.h"

namespace recon {

// What is particular to the rows of a table. Immutable, so threads may share it.
class TableRows {
 public:
  explicit TableRows(const Source& source);

  // Visits what the row comes to, as `documents` reads the source's records.
  void read(const DocumentReader& documents, const Document& row, Extraction& out,
            RecordVisitor visit) const;

 private:
  void read_as_deletion(const Document& row, Extraction& out) const;
  void leave_unchanged(std::string_view marks, Extraction& out) const;

  bool holds_rows_;
  Source names_;  // with only what names a row
  Extractor extractor_;
  Notation notation_;
  DocumentReader documents_;
  std::vector<std::vector<std::string>> marks_;  // by field, of the columns that it may read
};

// The columns that a path may mean: itself, or the one that it leads into.
std::vector<std::string> columns_meant_by(const std::string& path);

}  // namespace recon
