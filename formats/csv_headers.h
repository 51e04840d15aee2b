#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_table.h"

namespace recon {

// Tells the headers that joined files have among their rows from records. For one thread at a
// time. The table must outlive it.
class LaterHeaders {
 public:
  enum class Kind : std::uint8_t {
    kNone,
    kSame,       // the table's names, however they are written
    kReordered,  // those names in other places
    kChanged,    // other names as well, so that it could also be a record
  };

  explicit LaterHeaders(const CsvTable& table);

  Kind kind_of(std::string_view row) { return may_hold_name(row) ? examine(row) : Kind::kNone; }

 private:
  void note_spelling(std::string_view name);
  [[nodiscard]] bool may_be_name(std::string_view text) const;
  [[nodiscard]] bool may_hold_name(std::string_view row) const;

  Kind examine(std::string_view row);
  bool split(std::string_view row, char separator);
  [[nodiscard]] std::size_t column_named(std::string_view cell, std::size_t place) const;
  [[nodiscard]] Kind judge_cells() const;

  const CsvTable& table_;
  std::vector<std::string> names_;  // as the file's header has them
  std::vector<std::string> loose_;
  // A sieve that most cells fail at their first byte. Bit N of a byte's entry is set if some name
  // has that byte at place N, and bit N of `lengths_` if one ends there.
  std::array<std::uint64_t, 256> places_ = {};
  std::uint64_t lengths_ = 0;
  bool has_number_in_name_ = false;
  Captures storage_;
  std::vector<std::string_view> cells_;
};

}  // namespace recon
