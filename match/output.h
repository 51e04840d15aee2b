#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "match/run.h"

namespace recon {

enum class OutputFormat : std::uint8_t { kTable, kJsonLines, kCsv, kWorkbook };

// Without a name, a table for a terminal and JSON Lines otherwise. Throws Error for an unknown one,
// and for a workbook on a terminal.
OutputFormat output_format(std::string_view name);

// Makes the rows that print_result expects. `rule` must outlive it.
RowStyle row_style(const Rule& rule, Selection selection, OutputFormat format);

// The findings are those of the statements, and are part of a summary and of a workbook.
void print_result(const Rule& rule, const MatchResult& result,
                  const std::vector<std::string>& findings, Selection selection,
                  OutputFormat format, const std::filesystem::path& temp_folder);

}  // namespace recon
