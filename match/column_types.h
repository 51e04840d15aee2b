#pragma once

#include <cstddef>
#include <vector>

#include "match/columns_notation.h"

// How columns are compared where no rule gives their types. Each source has one field for each
// comparison, in their order.
namespace recon {

struct ColumnType {
  FieldType type = FieldType::kText;
  FieldType mostly = FieldType::kText;  // but for a few words, such as n/a
  bool is_verbatim = false;             // nothing may be made of its texts
  bool has_value = false;               // or no file has an event
  bool has_currencies = false;          // in objects of money, so that it must be read as text
};

// Reads all the files, and settles their notations. Throws Error if that takes a setting.
std::vector<ColumnType> find_column_types(const Rule& rule, const std::vector<OpenFile>& files,
                                          InferredNotations& notations, std::size_t threads);

// In a column of text, such as amounts with an "n/a" among them, numbers, times and JSON still
// agree by value, and an empty cell with a null.
void level_text_values(const std::vector<ColumnType>& columns, Extraction& event);

}  // namespace recon
