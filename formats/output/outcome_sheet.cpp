#include "formats/output/outcome_sheet.h"

#include <nlohmann/json.hpp>

#include "formats/output/outcome_csv.h"
#include "formats/output/totals_json.h"

namespace recon {
namespace {

void add_count_rows(WorkbookWriter& book, const std::string& of,
                    const nlohmann::ordered_json& counts) {
  for (const auto& member : counts.items()) {
    if (member.value().is_object()) {
      add_count_rows(book, of.empty() ? member.key() : of + "." + member.key(), member.value());
      continue;
    }
    std::string row;
    append_text_cell(row, of);
    append_text_cell(row, member.key());
    append_number_cell(row, member.value().dump());
    book.add_row(row);
  }
}

}  // namespace

void append_outcome_sheet_row(std::string& row, const Rule& rule, const Outcome& outcome) {
  visit_outcome_cells(rule, outcome, [&row](std::string_view text, CellKind kind) {
    (kind == CellKind::kNumber ? append_number_cell : append_text_cell)(row, text);
  });
}

void add_totals_sheet(WorkbookWriter& book, const Totals& totals) {
  book.begin_sheet("Totals", {"of", "what", "count"});
  add_count_rows(book, "", totals_json(totals));
}

void add_findings_sheet(WorkbookWriter& book, const std::vector<std::string>& findings) {
  if (!findings.empty()) book.begin_sheet("Findings", {"finding"});
  for (const std::string& finding : findings) {
    std::string row;
    append_text_cell(row, finding);
    book.add_row(row);
  }
}

}  // namespace recon
