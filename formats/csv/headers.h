#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv/shapes.h"
#include "formats/csv/table.h"

namespace recon {

// Tells the headers that joined files have among their rows from records. For one thread at a
// time. The table must outlive it.
class LaterHeaders {
 public:
  explicit LaterHeaders(const CsvTable& table);

  // Takes each row of the body in turn; `rest` has those that follow. True for a header. Gives a
  // problem to the rows under one that differs from the table's, and to one that could be a record.
  bool take(RawRecord& row, const CsvCutter& rest);

 private:
  enum class Kind : std::uint8_t {
    kNone,
    kSame,       // the table's names, however they are written
    kReordered,  // those names in other places
    kChanged,    // many of them, and others
    kLikely,     // by several signs, among them a name or numbers that have moved
    kPossible,   // by less, which `header_line` overrules
  };

  void note_spelling(std::string_view name);
  [[nodiscard]] bool may_be_name(std::string_view text) const;
  [[nodiscard]] bool may_hold_name(std::string_view row) const;

  Kind examine(std::string_view row, bool is_marked, const CsvCutter& rest);
  bool split(std::string_view row, char separator);
  [[nodiscard]] std::size_t column_named(std::string_view cell, std::size_t place) const;
  [[nodiscard]] Kind judge_names() const;
  [[nodiscard]] Kind judge_shapes(bool is_marked, const CsvCutter& rest) const;
  [[nodiscard]] bool shares_word_with(CsvCutter rest) const;

  const CsvTable& table_;
  std::vector<std::string> names_;  // as the file's header has them
  std::vector<std::string> loose_;
  using Places = absl::flat_hash_map<std::string, std::size_t>;  // of the first with a name
  Places first_named_;
  Places first_loosely_named_;
  // A sieve that most cells fail at their first byte. Bit N of a byte's entry is set if some name
  // has that byte at place N, and bit N of `lengths_` if one ends there.
  std::array<std::uint64_t, 256> places_ = {};
  std::uint64_t lengths_ = 0;
  ColumnShapes shapes_;
  Kind last_ = Kind::kSame;
  Captures storage_;
  std::vector<std::string_view> cells_;
};

}  // namespace recon
