#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Rows as JSON objects. That is stored and compared, so its spelling must never change.
namespace recon::postgres {

struct Column {
  std::string name;
  std::uint32_t type = 0;       // the oid; of a domain, its base type's
  bool is_read = false;         // by the rule
  bool names_row = false;       // it is in the rule's key or scope, or tells the table's rows apart
  bool is_in_key = false;       // the former
  bool is_in_identity = false;  // of the replica, as the slot says
  bool is_needed = false;       // a row without it cannot be read, even if it has not changed
  std::string member{};         // "NAME":
};

// A value as the server writes it. It views its text.
struct Cell {
  enum class State : std::uint8_t { kNull, kText, kLeftOut };
  State state = State::kLeftOut;
  std::string_view text{};
  bool operator==(const Cell&) const = default;
};

// Past `most_bytes` it leaves out the columns that the rule does not read.
void write_row(std::span<const Column> columns, std::span<const Cell> cells, std::size_t most_bytes,
               std::string& json);

// What tells the row from others, by the columns that name it, in any order.
void append_row_name(std::span<const Column> columns, std::span<const Cell> cells,
                     std::string& out);

// Of a line of COPY's text format. The cells view the line, or the storage.
void split_copy_line(std::string_view line, std::vector<Cell>& cells, std::string& storage);

}  // namespace recon::postgres
