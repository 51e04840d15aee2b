#pragma once

#include <string>
#include <vector>

#include "engine/outcome.h"
#include "engine/rule.h"
#include "formats/workbook/writer.h"

// Outcomes, totals and findings as sheets of a workbook.
namespace recon {

// The cells of visit_outcome_cells, as a row for WorkbookWriter. Amounts and counts are numbers.
void append_outcome_sheet_row(std::string& row, const Rule& rule, const Outcome& outcome);

void add_totals_sheet(WorkbookWriter& book, const Totals& totals);
// Adds none if there is no finding.
void add_findings_sheet(WorkbookWriter& book, const std::vector<std::string>& findings);

}  // namespace recon
