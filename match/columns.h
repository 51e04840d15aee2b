#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "match/load.h"

namespace recon {

// Settings of a source by name, as text. "a=b" names one for each file; an empty one is not set.
using SourceSettings = std::vector<std::pair<std::string, std::string>>;

// The options that stand in for a rule file, as they were typed. Among columns, "a=b" names one for
// each file and "a,b" is a list.
struct ColumnOptions {
  std::vector<std::string> keys;
  std::vector<std::string> key_kinds;  // COLUMN=KIND
  std::vector<std::string> same;       // these two make a pass, in place of a key
  std::vector<std::string> near;       // COLUMN=SPAN
  std::vector<std::string> compared;
  bool compares_all = false;
  std::vector<std::string> excepted;
  std::vector<std::string> tolerances;  // [COLUMN=]SPAN

  [[nodiscard]] bool has_pass() const { return !same.empty() || !near.empty(); }
  bool operator==(const ColumnOptions&) const = default;
};

// How a column is compared follows from its values, in any notation. Throws Error.
LoadedJob load_by_columns(const std::vector<std::string>& paths, const ColumnOptions& options,
                          const SourceSettings& settings, const PipeRoom& room,
                          std::size_t rejections, Scratch& scratch);

// Gives them to the rule's sources, as a rule file would. Throws Error.
void apply_settings(Rule& rule, const SourceSettings& settings);

// A file's name without its extension and any .gz or .zst, in the characters that a source's name
// may have.
std::string source_name_for(const std::string& path);

}  // namespace recon
