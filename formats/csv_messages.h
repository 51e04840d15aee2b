#pragma once

#include <optional>

#include "formats/csv_reader.h"
#include "formats/document_reader.h"

namespace recon {

// Finds the rows in messages of CSV. Without `columns`, a message's first row names them.
// Immutable, so threads may share it.
class CsvMessageReader {
 public:
  // The extractor and the notation must outlive it.
  CsvMessageReader(const Source& source, const Extractor& extractor, const Notation& notation);

  // As DocumentReader::read.
  void read(const Document& document, Extraction& out, RecordVisitor visit) const;

 private:
  const Extractor& extractor_;
  const Notation& notation_;
  std::optional<CsvReader> named_columns_;
};

}  // namespace recon
