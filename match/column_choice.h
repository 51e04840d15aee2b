#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "match/columns.h"

// Which columns the options of `recon match` mean. Each function throws Error.
namespace recon {

using ColumnNames = std::vector<std::string>;  // of one column, in each source

struct ColumnChoice {
  std::vector<ColumnNames> keys;
  std::vector<ColumnNames> compared;
  std::size_t named = 0;  // of those, the first; the others were found in the files
  // Those of the pass: its `same`, and then its `near`.
  std::vector<ColumnNames> linking;
};

// "a=b" gives each file its own text, and anything else is for all of them.
std::vector<std::string> split_for_files(const std::string& option, std::size_t files);
ColumnNames names_in_files(const std::string& option, std::size_t files);

// Whether a user's word names the column in any of the files.
bool is_called(const ColumnNames& column, std::string_view word);

// 'a', 'b'
std::string listed_names(const std::vector<std::string>& names);

// Whether choose_columns has to see the files.
bool depends_on_files(const ColumnOptions& options);

// Notes in the job which of its files' columns are not compared.
ColumnChoice choose_columns(const ColumnOptions& options, MatchJob& job, std::size_t threads);

}  // namespace recon
