#pragma once

#include <string>
#include <vector>

#include "engine/outcome.h"
#include "engine/rule.h"

// Outcomes and totals for spreadsheets. Each line ends in a newline. A cell that a spreadsheet
// would run as a formula gets a leading apostrophe.
namespace recon {

std::string csv_line(std::vector<std::string> cells, bool for_terminal);

struct OutcomeCell {
  std::string text;
  bool is_number = false;  // unless it is empty, or holds what is none
};
std::vector<std::string> outcome_columns(const Rule& rule);
std::vector<OutcomeCell> outcome_cells(const Rule& rule, const Outcome& outcome);

std::string outcome_csv_header(const Rule& rule);
std::string outcome_csv_row(const Rule& rule, const Outcome& outcome);

// A header and one row.
std::string totals_csv(const Rule& rule, const Totals& totals);

}  // namespace recon
