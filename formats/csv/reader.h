#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "formats/csv/csv.h"
#include "formats/extract/extractor.h"

namespace recon {

class NameNotText : public Error {
 public:
  using Error::Error;
};

// Captures a source's paths from rows with known columns. A path reads the column of exactly its
// name or column_path, or else the one with the same loose_name. Immutable, so threads may share
// it. The extractor must outlive it.
class CsvReader {
 public:
  struct Binding {
    std::size_t column = 0;
    std::uint32_t node = 0;
  };

  enum class Result : std::uint8_t {
    kRead,
    kMalformed,
    kNotText,  // a cell that the source reads has bytes that did not fit the encoding
  };

  // The columns are as column_names gives them, and `encoding` is for messages. Throws Error if a
  // column that the source reads does not exist or is in doubt, and NameNotText if it may be one
  // whose name did not fit the encoding.
  CsvReader(const Extractor& extractor, const std::vector<std::string>& columns, CsvDialect dialect,
            std::string_view encoding = {});

  // Fills `out.cells` and `out.captures`, or else sets `out.reason`. A short row that `where` drops
  // is read as if its last cells were empty.
  Result read(std::string_view row, Extraction& out) const;

  [[nodiscard]] const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  // A column with the name of one that is read.
  struct Namesake {
    std::size_t column = 0;
    std::size_t read_column = 0;
    std::string problem;  // if their cells differ
  };

  void capture(Extraction& out) const;
  bool fit_cells(Extraction& out) const;
  bool holds_text(Extraction& out) const;

  const Extractor& extractor_;
  const PathTrie& trie_;
  std::string encoding_;
  CsvDialect dialect_;
  std::vector<std::uint32_t> by_name_;  // all the columns
  std::vector<Binding> bindings_;
  std::vector<Namesake> namesakes_;
};

// A path for each column. It is the name, but "NAME#2" for the second of several with one name, and
// "#5" for the fifth column if it has none.
std::vector<std::string> column_paths(const std::vector<std::string>& columns);

// Whether these are enough for all that the extractor must read.
bool has_columns(const Extractor& extractor, const std::vector<std::string>& columns);

// Whether a row only repeats the names that the source's `columns` gives.
bool is_header(std::string_view row, const std::vector<std::string>& columns, CsvDialect dialect);

}  // namespace recon
