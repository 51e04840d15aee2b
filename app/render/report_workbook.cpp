#include "app/render/audit_output.h"
#include "app/render/report_sheet.h"
#include "formats/files/file_content.h"
#include "formats/workbook/writer.h"

namespace recon {
namespace {

std::string text_cells(std::initializer_list<std::string_view> texts) {
  std::string row;
  for (const std::string_view text : texts) append_text_cell(row, text);
  return row;
}

void add_summary(const Rule& rule, const ReportSheet& sheet, WorkbookWriter& workbook) {
  workbook.begin_sheet("Summary", {"Report on " + rule.name, sheet.period});
  for (const std::string& caution : sheet.cautions)
    workbook.add_row(text_cells({"Caution", caution}));
  for (const ReportSheet::Figure& figure : sheet.figures)
    workbook.add_row(text_cells({figure.label, figure.value}));
  for (const ReportSheet::Section& section : sheet.sections) {
    for (const ReportSheet::Equation& each : section.equations) {
      workbook.add_row(text_cells({section.heading, each.words + ": " + each.numbers,
                                   each.holds ? "holds" : "DOES NOT HOLD"}));
    }
    for (const std::string& note : section.notes)
      workbook.add_row(text_cells({section.heading, note}));
  }
}

void add_table(const ReportSheet::Section& section, WorkbookWriter& workbook) {
  std::vector<std::string> headings(section.columns.size());
  std::ranges::transform(section.columns, headings.begin(), &ReportSheet::Column::heading);
  workbook.begin_sheet(section.heading, std::move(headings));
  for (const std::vector<std::string>& cells : section.rows) {
    std::string row;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      std::string digits = cells[column];
      std::erase(digits, ',');
      const bool is_number = section.columns[column].kind == ReportSheet::Column::Kind::kNumber &&
                             Decimal::parse(digits).has_value();
      is_number ? append_number_cell(row, digits) : append_text_cell(row, cells[column]);
    }
    workbook.add_row(row);
  }
}

}  // namespace

std::string report_workbook(const Rule& rule, const PeriodReport& report) {
  const ReportSheet sheet(rule, report, true);
  WorkbookWriter workbook(usual_temp_folder());
  add_summary(rule, sheet, workbook);
  for (const ReportSheet::Section& section : sheet.sections) {
    if (!section.columns.empty()) add_table(section, workbook);
  }
  std::string bytes;
  workbook.finish([&bytes](std::string_view part) { bytes += part; });
  return bytes;
}

}  // namespace recon
