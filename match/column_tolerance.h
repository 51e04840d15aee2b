#pragma once

#include <string>
#include <vector>

#include "match/column_choice.h"
#include "match/column_types.h"

namespace recon {

// One --tolerance or --near.
struct ColumnTolerance {
  // From [COLUMN=]SPAN. Throws Error.
  explicit ColumnTolerance(const std::string& typed, std::string_view flag = "--tolerance");

  // Gives the column this type. Throws Error if it holds another.
  void make_fit(ColumnType& found, std::vector<std::string>& notes) const;

  std::string option;  // with its flag
  std::string column;  // empty for all of its type
  FieldType type = FieldType::kDecimal;
  Tolerance tolerance;
};

// One for each compared column; a column's own comes before that for all. Notes whatever it widens
// without having been told to. Throws Error for one that fits no column.
std::vector<Tolerance> share_out_tolerances(std::vector<ColumnTolerance> given,
                                            const std::vector<ColumnNames>& columns,
                                            std::vector<ColumnType>& types,
                                            std::vector<std::string>& notes);

}  // namespace recon
