#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "app/render/audit_output.h"
#include "app/render/report_sheet.h"
#include "base/terminal.h"

namespace recon {
namespace {

using Kind = ReportSheet::Column::Kind;

constexpr std::string_view kStyle = R"(
:root { --text: #191d27; --dim: #596175; --line: #e0e3ea; --inset: #f5f6f9; }
* { box-sizing: border-box; }
body { max-width: 920px; margin: 0 auto; padding: 40px 28px; color: var(--text); background: #fff;
  font: 14px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
header { padding-bottom: 14px; border-bottom: 2px solid var(--text); }
header p, .note, dt, th, footer { color: var(--dim); }
header p { margin: 0; }
h1 { margin: 0; font-size: 28px; line-height: 1.3; }
h2 { margin: 30px 0 8px; font-size: 17px; break-after: avoid; }
dl { display: flex; flex-wrap: wrap; gap: 10px; margin: 20px 0; }
dl div { flex: 1 1 auto; padding: 10px 14px; border: 1px solid var(--line); border-radius: 6px; }
dt, th, footer { font-size: 12px; }
dd { margin: 0; font-size: 19px; font-weight: 600; overflow-wrap: anywhere; }
.caution { padding: 8px 12px; border-left: 3px solid #b36b00; background: #fff7e8; }
.equation { display: flex; justify-content: space-between; align-items: center; gap: 16px;
  margin: 0 0 8px; padding: 8px 12px; border-radius: 6px; background: var(--inset); }
.equation b { display: block; font-size: 15px; }
.good { color: #11703d; font-weight: 600; }
.bad { color: #be2530; font-weight: 600; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 5px 12px; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: baseline; }
th { font-weight: 600; }
td { overflow-wrap: break-word; unicode-bidi: isolate; }
td.text { max-width: 20em; white-space: pre-wrap; }
tr, .equation, dl { break-inside: avoid; }
.number { text-align: right; }
td.code { font: 12px ui-monospace, monospace; white-space: nowrap; }
.total td { border-top: 1.5px solid var(--text); border-bottom: 0; font-weight: 600; }
.note { margin: 6px 0 0; font-size: 13px; overflow-wrap: anywhere; }
footer { margin-top: 32px; padding-top: 10px; border-top: 1px solid var(--line); }
@page { margin: 16mm; }
@media print { body { padding: 0; font-size: 12px; } td.code { font-size: 10px; } }
)";

std::string escaped(std::string_view text) {
  return absl::StrReplaceAll(
      printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string_view class_of(Kind kind) {
  if (kind == Kind::kText) return "text";
  return kind == Kind::kNumber ? "number" : "code";
}

std::string_view balance_word(const ReportSheet::Equation& equation) {
  return equation.holds ? "holds" : "DOES NOT HOLD";
}

std::string table_html(const ReportSheet::Section& section) {
  std::string html = "<table>\n<thead><tr>";
  for (const ReportSheet::Column& column : section.columns) {
    html += fmt::format(R"(<th scope="col" class="{}">{}</th>)", class_of(column.kind),
                        escaped(column.heading));
  }
  html += "</tr></thead>\n<tbody>\n";
  for (const auto& row : section.rows) {
    html +=
        section.ends_in_total && &row == &section.rows.back() ? R"(<tr class="total">)" : "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      html += fmt::format(R"(<td class="{}">{}</td>)", class_of(section.columns[i].kind),
                          escaped(row[i]));
    }
    html += "</tr>\n";
  }
  return html + "</tbody>\n</table>\n";
}

std::string section_html(const ReportSheet::Section& section) {
  std::string html = fmt::format("<section>\n<h2>{}</h2>\n", escaped(section.heading));
  for (const ReportSheet::Equation& equation : section.equations) {
    html += fmt::format(
        "<p class=\"equation\"><span>{} <b>{}</b></span> <span class=\"{}\">{}</span></p>\n",
        escaped(equation.words), escaped(equation.numbers), equation.holds ? "good" : "bad",
        balance_word(equation));
  }
  if (!section.rows.empty()) html += table_html(section);
  for (const std::string& note : section.notes) {
    html += fmt::format("<p class=\"note\">{}</p>\n", escaped(note));
  }
  return html + "</section>\n";
}

std::string section_text(const ReportSheet::Section& section, bool colour) {
  std::string text = "\n" + coloured(section.heading, Colour::kCyan, colour) + "\n";
  for (const ReportSheet::Equation& equation : section.equations) {
    text += fmt::format(
        "{}\n{}  ({})\n", equation.words, equation.numbers,
        coloured(balance_word(equation), equation.holds ? Colour::kGreen : Colour::kRed, colour));
  }
  std::vector<Table::Column> columns;
  for (const ReportSheet::Column& column : section.columns) {
    columns.push_back({absl::AsciiStrToUpper(column.heading),
                       column.kind == Kind::kNumber ? Table::Align::kRight : Table::Align::kLeft});
  }
  if (!section.rows.empty()) {
    Table table(std::move(columns));
    for (const auto& row : section.rows) table.add_row({row.begin(), row.end()});
    text += table.render(colour);
  }
  for (const std::string& note : section.notes) text += printable(note) + "\n";
  return text;
}

}  // namespace

std::string report_text(const Rule& rule, const PeriodReport& report, bool colour) {
  const ReportSheet sheet(rule, report, false);
  std::string text = coloured("Report on " + rule.name, Colour::kBold, colour) + "\n";
  text += sheet.period + "\n";
  for (const std::string& caution : sheet.cautions) {
    text += coloured(caution, Colour::kYellow, colour) + "\n";
  }
  text += "\n";
  for (const ReportSheet::Figure& figure : sheet.figures) {
    text += fmt::format("{:<19}{}\n", figure.label,
                        coloured(printable(figure.value), Colour::kRed, colour && figure.is_bad));
  }
  for (const ReportSheet::Section& section : sheet.sections) text += section_text(section, colour);
  return text;
}

std::string report_html(const Rule& rule, const PeriodReport& report) {
  const ReportSheet sheet(rule, report, true);
  std::string html = fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Reconciliation report: {0}</title>
<style>{1}</style>
</head>
<body>
<header><p>Reconciliation report</p><h1>{0}</h1><p>{2}</p></header>
<main>
)",
                                 escaped(rule.name), kStyle, escaped(sheet.period));
  for (const std::string& caution : sheet.cautions) {
    html += fmt::format("<p class=\"caution\">{}</p>\n", escaped(caution));
  }
  html += "<dl>\n";
  for (const ReportSheet::Figure& figure : sheet.figures) {
    html += fmt::format("<div><dt>{}</dt><dd{}>{}</dd></div>\n", escaped(figure.label),
                        figure.is_bad ? R"( class="bad")" : "", escaped(figure.value));
  }
  html += "</dl>\n";
  for (const ReportSheet::Section& section : sheet.sections) html += section_html(section);
  return html + "</main>\n<footer>Computed from the log by recon " RECON_VERSION
                ". Times are in UTC, and the period leaves out its last instant.</footer>\n"
                "</body>\n</html>\n";
}

}  // namespace recon
