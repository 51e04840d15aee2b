#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "engine/outcome.h"
#include "engine/rule.h"

// Outcomes and totals for spreadsheets. Each line ends in a newline. A cell that a spreadsheet
// would run as a formula gets a leading apostrophe.
namespace recon {

std::string csv_line(const std::vector<std::string>& cells, bool for_terminal);

// A number may also be empty, or hold what is none. A word is recon's own, and needs no care.
enum class CellKind : std::uint8_t { kText, kNumber, kWord };
using CellVisitor = absl::FunctionRef<void(std::string_view text, CellKind)>;
std::vector<std::string> outcome_columns(const Rule& rule);
void visit_outcome_cells(const Rule& rule, const Outcome& outcome, CellVisitor visit);

std::string outcome_csv_header(const Rule& rule);
void append_outcome_csv_row(std::string& out, const Rule& rule, const Outcome& outcome);

// A header and one row.
std::string totals_csv(const Rule& rule, const Totals& totals);

}  // namespace recon
