#include "formats/output/outcome_csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <string_view>
#include <vector>

#include "base/terminal.h"
#include "base/text.h"
#include "engine/scope.h"
#include "formats/csv/csv.h"

namespace recon {
namespace {

bool could_be_formula(std::string_view text) {
  const std::string_view start = trim(text).substr(0, 1);
  const bool is_suspect = text.starts_with('\t') || text.starts_with('\r') ||
                          start.find_first_of("=+-@") != std::string_view::npos;
  return is_suspect && !Decimal::parse(text);
}

std::string line_of(std::vector<std::string> cells) {
  static const bool for_terminal = is_terminal(stdout);
  return csv_line(std::move(cells), for_terminal);
}

std::string joined(const std::vector<std::string>& texts) {
  return fmt::format("{}", fmt::join(texts, "; "));
}

// `place` is where the field mostly is, which spares a wide table the search.
std::string field_cell(const SourceReport& report, std::string_view field, std::size_t place) {
  std::vector<std::string> texts;
  const bool is_in_place = place < report.fields.size() && report.fields[place].name == field;
  if (const auto index = is_in_place ? std::optional(place) : index_of(report.fields, field)) {
    for (const auto& value : report.fields[*index].values) texts.push_back(value.value_or(""));
  }
  return joined(texts);
}

bool has_allowances(const Rule& rule) {
  return std::ranges::any_of(rule.comparisons,
                             [](const Comparison& each) { return !each.allowances.empty(); });
}

void add_allowed_cells(const Outcome& outcome, std::vector<OutcomeCell>& cells) {
  std::vector<std::string> names;
  std::vector<std::string> amounts;
  for (const AllowedDifference& allowed : outcome.allowed) {
    names.push_back(allowed.name);
    amounts.push_back(allowed.amount);
  }
  cells.insert(cells.end(), {{joined(names)}, {joined(amounts), true}});
}

void add_link_cells(const Rule& rule, const Outcome& outcome, std::vector<OutcomeCell>& cells) {
  const KeyLink& link = outcome.link;
  std::vector<std::string> suggested;
  suggested.reserve(outcome.suggestions.size());
  for (const Suggestion& each : outcome.suggestions)
    suggested.push_back(fmt::format("{}", fmt::join(each.keys, " + ")));
  cells.insert(cells.end(),
               {{std::string(split_key(rule, outcome.key).scope_values())},
                {link.size > 0 ? fmt::format("{:x}", link.id) : ""},
                {link.pass},
                {link.size > 0 ? Decimal{link.permille, 3}.reduced().text() : "", true},
                {joined(link.keys)},
                {joined(suggested)},
                {joined(outcome.unfinished)}});
}

}  // namespace

std::string csv_line(std::vector<std::string> cells, bool for_terminal) {
  std::string line;
  for (std::string& cell : cells) {
    if (could_be_formula(cell)) cell.insert(0, 1, '\'');
    append_csv_cell(line, for_terminal ? printable(cell) : cell);
    line += &cell == &cells.back() ? '\n' : ',';
  }
  return line;
}

std::vector<std::string> outcome_columns(const Rule& rule) {
  std::vector<std::string> cells = {"key", "status", "missing", "differences"};
  for (const Source& source : rule.sources) {
    for (const Field& field : source.fields) cells.push_back(source.name + "." + field.name);
  }
  cells.insert(cells.end(), {"action", "revision", "late", "first_seen", "deadline", "decided",
                             "firing", "by", "reason", "repaired"});
  if (has_allowances(rule)) cells.insert(cells.end(), {"allowed", "allowed_amount"});
  if (!rule.passes.empty()) {
    cells.insert(cells.end(), {"scope", "link", "pass", "confidence", "linked_with", "suggestions",
                               "unfinished"});
  }
  return cells;
}

std::vector<OutcomeCell> outcome_cells(const Rule& rule, const Outcome& outcome) {
  std::vector<std::string> differing;
  differing.reserve(outcome.differences.size());
  for (const Difference& difference : outcome.differences) differing.push_back(difference.field);
  std::vector<OutcomeCell> cells = {{std::string(split_key(rule, outcome.key).name)},
                                    {std::string(name_of(outcome.heading.status))},
                                    {joined(outcome.missing)},
                                    {joined(differing)}};
  std::vector<std::string> repaired;
  for (std::size_t i = 0; i < rule.sources.size(); ++i) {
    if (outcome.sources[i].repaired) repaired.push_back(outcome.sources[i].name);
    std::size_t place = 0;
    for (const Field& field : rule.sources[i].fields) {
      cells.push_back(
          {field_cell(outcome.sources[i], field.name, place++), field.type == FieldType::kDecimal});
    }
  }
  cells.insert(cells.end(), {{outcome.action},
                             {std::to_string(outcome.heading.revision), true},
                             {outcome.late ? "true" : "false"},
                             {format_time(outcome.first_seen)},
                             {format_time(outcome.deadline)},
                             {format_time(outcome.decided)},
                             {outcome.firing > 0 ? std::to_string(outcome.firing) : "", true},
                             {outcome.by},
                             {outcome.reason},
                             {joined(repaired)}});
  if (has_allowances(rule)) add_allowed_cells(outcome, cells);
  if (!rule.passes.empty()) add_link_cells(rule, outcome, cells);
  return cells;
}

std::string outcome_csv_header(const Rule& rule) { return line_of(outcome_columns(rule)); }

std::string outcome_csv_row(const Rule& rule, const Outcome& outcome) {
  std::vector<std::string> texts;
  for (OutcomeCell& cell : outcome_cells(rule, outcome)) texts.push_back(std::move(cell.text));
  return line_of(std::move(texts));
}

std::string totals_csv(const Rule& rule, const Totals& totals) {
  std::vector<std::string> header = {"reconciliation"};
  header.insert(header.end(), kEventResultNames.begin(), kEventResultNames.end());
  header.insert(header.end(), kStatusNames.begin(), kStatusNames.end());
  std::vector<std::string> row = {rule.name};
  for (const std::uint64_t count : totals.all_events()) row.push_back(std::to_string(count));
  for (const std::uint64_t count : totals.keys) row.push_back(std::to_string(count));
  return line_of(std::move(header)) + line_of(std::move(row));
}

}  // namespace recon
