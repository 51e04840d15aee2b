#include "match/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/error.h"
#include "base/terminal.h"
#include "formats/output/outcome_csv.h"
#include "formats/output/outcome_json.h"
#include "formats/output/outcome_sheet.h"
#include "formats/output/totals_json.h"

namespace recon {
namespace {

constexpr std::size_t kMaxValueWidth = 40;

// "orders 10.00, payments 9.00"
std::string describe_values(const std::vector<NamedValues>& all) {
  std::string text;
  for (const NamedValues& named : all) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", named.name);
    for (const auto& value : named.values) {
      text += &value == &named.values.front() ? " " : " / ";
      const std::string shown = value ? shortened(printable(*value), kMaxValueWidth) : "null";
      const bool hides_space = shown.empty() || shown.front() == ' ' || shown.back() == ' ';
      text += hides_space ? fmt::format("\"{}\"", shown) : shown;
    }
  }
  return text;
}

std::string describe_conflict(const SourceReport& source) {
  const ConflictingEvent& first = source.conflicts.front();
  std::string text = fmt::format("{} again on line {}", source.name, first.event.position);
  if (first.event.record != 0) text += fmt::format(", record {}", first.event.record);
  if (first.fields == source.fields) return text;
  return text + fmt::format(" with {} (held: {})", describe_values(first.fields),
                            describe_values(source.fields));
}

// Without a rule file, `conflicts` has the rows that lack an equal one in another file.
std::string describe_unpaired(const SourceReport& source, bool is_truncated) {
  std::vector<std::string> rows;
  for (const ConflictingEvent& row : source.conflicts) {
    rows.push_back(fmt::format("line {}", row.event.position));
    if (!row.fields.empty()) rows.back() += fmt::format(" ({})", describe_values(row.fields));
  }
  if (is_truncated && rows.size() == kMaxShownConflicts) rows.emplace_back("...");
  return fmt::format("no partner for {} {}", source.name, fmt::join(rows, ", "));
}

std::string few_keys(const std::vector<std::string>& keys, std::size_t count) {
  constexpr std::size_t kShown = 5;
  const std::span shown = std::span(keys).first(std::min(keys.size(), kShown));
  const std::string rest =
      count > shown.size() ? fmt::format(" and {} more", count - shown.size()) : "";
  return printable(fmt::format("{}{}", fmt::join(shown, ", "), rest));
}

// The name of a record without a key says nothing of it, so its line and its values are shown.
void describe_pairing(const Outcome& outcome, std::vector<std::string>& parts) {
  const KeyLink& link = outcome.link;
  if (link.size > 0)
    parts.push_back(
        fmt::format("linked by {} with {}", link.pass, few_keys(link.keys, link.size - 1)));
  for (const SourceReport& source : outcome.sources) {
    if (source.events.empty() || !outcome.key.starts_with(source.name + ":")) continue;
    parts.push_back(fmt::format("{}:{} has {}", printable(source.events.front().place),
                                source.events.front().position, describe_values(source.fields)));
  }
  for (const Suggestion& each : outcome.suggestions) {
    parts.push_back(fmt::format("perhaps {} ({})", few_keys(each.keys, each.keys.size()),
                                printable(fmt::format("{}", fmt::join(each.reasons, ", ")))));
  }
  for (const std::string& pass : outcome.unfinished)
    parts.push_back(fmt::format("pass {} had too many candidates to finish", pass));
}

std::string describe_outcome(const Rule& rule, const Outcome& outcome) {
  std::vector<std::string> parts;
  if (!outcome.action.empty()) parts.push_back(fmt::format("action {}", outcome.action));
  if (outcome.firing > 0) parts.back() += fmt::format(" #{}", outcome.firing);
  if (!outcome.reason.empty()) parts.push_back(outcome.reason);
  const bool is_conflict =
      outcome.heading.status != Status::kMismatched && outcome.heading.status != Status::kMissing;
  for (const SourceReport& source : outcome.sources) {
    if (is_conflict && !source.conflicts.empty()) parts.push_back(describe_conflict(source));
  }
  if (!outcome.missing.empty()) {
    parts.push_back(fmt::format("not in {}", fmt::join(outcome.missing, ", ")));
  }
  for (const Difference& difference : outcome.differences) {
    parts.push_back(fmt::format("{}: {}", difference.field, describe_values(difference.by_source)));
  }
  for (const SourceReport& source : outcome.sources) {
    if (is_conflict || source.conflicts.empty()) continue;
    parts.push_back(describe_unpaired(source, outcome.truncated));
  }
  for (const AllowedDifference& each : outcome.allowed) {
    parts.push_back(fmt::format("{}: {} of {}", each.field, each.name, each.amount));
  }
  if (!rule.passes.empty()) describe_pairing(outcome, parts);
  if (outcome.late) parts.emplace_back("late");
  return fmt::format("{}", fmt::join(parts, "; "));
}

void print_table(const SortedRows& rows, bool with_time) {
  std::vector<Table::Column> columns = {{"KEY"}, {"STATUS"}, {"DETAILS"}};
  if (with_time) columns.insert(columns.begin(), {"TIME"});
  Table table(std::move(columns));
  const auto cells_of = [with_time](const TextRow& row) {
    std::vector<Table::Cell> cells = {
        row.key, {name_of(row.status), colour_of_status(name_of(row.status))}, row.text};
    if (with_time) cells.insert(cells.begin(), format_time(row.time));
    return cells;
  };
  bool has_rows = false;
  rows.for_each([&](const TextRow& row) {
    table.fit(cells_of(row));
    has_rows = true;
  });
  if (!has_rows) return;
  const bool colour = wants_colour(stdout);
  write_output(table.render(colour));
  rows.for_each([&](const TextRow& row) { write_output(table.render_row(cells_of(row), colour)); });
  write_output("\n");
}

// The most common first. Empty if no key differs.
std::string differences_table(const Totals& totals, bool colour) {
  std::vector<std::pair<std::string, std::uint64_t>> fields(totals.differences.begin(),
                                                            totals.differences.end());
  std::erase_if(fields, [](const auto& each) { return each.second == 0; });
  std::ranges::stable_sort(fields, std::greater(), [](const auto& each) { return each.second; });
  Table table({{"DIFFERS IN"}, {"KEYS", Table::Align::kRight}});
  for (const auto& [field, keys] : fields) table.add_row({field, with_thousands(keys)});
  return fields.empty() ? "" : table.render(colour) + "\n";
}

std::string links_table(const Rule& rule, const Totals& totals, bool colour) {
  Table table({{"PASS"}, {"LINKS", Table::Align::kRight}});
  for (const Pass& pass : rule.passes)
    table.add_row({pass.name, with_thousands(totals.links.at(pass.name))});
  return rule.passes.empty() ? "" : table.render(colour) + "\n";
}

void print_summary(const Rule& rule, const Totals& totals) {
  const bool colour = wants_colour(stdout);
  constexpr auto kRight = Table::Align::kRight;
  Table table({{"SOURCE"},
               {"ACCEPTED", kRight},
               {"DUPLICATE", kRight},
               {"FILTERED", kRight},
               {"REJECTED", kRight}});
  for (const Source& source : rule.sources) {
    std::vector<Table::Cell> cells = {source.name};
    for (const auto count : totals.events.at(source.name))
      cells.emplace_back(with_thousands(count));
    table.add_row(std::move(cells));
  }
  std::uint64_t keys = 0;
  std::vector<std::string> counts;
  for (std::size_t i = 0; i < totals.keys.size(); ++i) {
    const auto status = static_cast<Status>(i);
    const std::uint64_t count = totals.keys[i];
    keys += count;
    if (count == 0 && (status == Status::kWaiting || status == Status::kResolved)) continue;
    counts.push_back(coloured(fmt::format("{} {}", with_thousands(count), name_of(status)),
                              colour_of_status(name_of(status)), colour && count > 0));
  }
  write_output(fmt::format("{}\n{}{} key{}: {}\n", table.render(colour),
                           links_table(rule, totals, colour) + differences_table(totals, colour),
                           with_thousands(keys), keys == 1 ? "" : "s", fmt::join(counts, ", ")));
}

// An id's number is its row's, so that it does not show how the keys were shared out. A body begins
// with its id, which ends in the number.
void append_numbered(std::string& out, std::string_view body, std::uint64_t number) {
  const std::size_t end = body.find(R"(","reconciliation":)");
  out.append(body.substr(0, body.rfind('-', end) + 1))
      .append(fmt::format_int(number).c_str())
      .append(body.substr(end));
}

void print_lines(const SortedRows& rows, OutputFormat format) {
  constexpr std::size_t kWriteBytes = 64 * std::size_t{1024};
  std::string text;
  std::uint64_t number = 0;
  rows.for_each([&](const TextRow& row) {
    if (format == OutputFormat::kJsonLines) {
      append_numbered(text, row.text, ++number);
    } else {
      text += row.text;
    }
    if (text.size() < kWriteBytes) return;
    write_output(text);
    text.clear();
  });
  write_output(text);
}

void print_workbook(const Rule& rule, const MatchResult& result,
                    const std::vector<std::string>& findings, Selection selection,
                    const std::filesystem::path& temp_folder) {
  WorkbookWriter book(temp_folder);
  if (selection != Selection::kNothing) {
    book.begin_sheet(selection == Selection::kBreaks ? "Breaks" : "Outcomes",
                     outcome_columns(rule));
    result.rows.for_each([&book](const TextRow& row) { book.add_row(row.text); });
  }
  add_totals_sheet(book, result.totals);
  add_findings_sheet(book, findings);
  book.finish(write_output);
}

std::string totals_line(const Rule& rule, const Totals& totals,
                        const std::vector<std::string>& findings) {
  nlohmann::ordered_json all;
  if (!findings.empty()) all["findings"] = findings;
  all["reconciliations"][rule.name] = totals_json(totals);
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

OutputFormat output_format(std::string_view name) {
  if (name.empty()) return is_terminal(stdout) ? OutputFormat::kTable : OutputFormat::kJsonLines;
  if (name == "table") return OutputFormat::kTable;
  if (name == "jsonl") return OutputFormat::kJsonLines;
  if (name == "csv") return OutputFormat::kCsv;
  if (name != "xlsx") {
    throw Error(fmt::format("there is no format '{}'; use table, jsonl, csv or xlsx", name));
  }
  if (is_terminal(stdout)) throw Error("a workbook cannot be shown here; add: > breaks.xlsx");
  return OutputFormat::kWorkbook;
}

RowStyle row_style(const Rule& rule, Selection selection, OutputFormat format) {
  RowStyle style{.selection = selection};
  style.render = [&rule, format](std::string& text, const Outcome& outcome) {
    if (format == OutputFormat::kJsonLines) {
      append_outcome_json(text, {.rule = rule, .for_files = true}, outcome);
      text += '\n';
    } else if (format == OutputFormat::kWorkbook) {
      append_outcome_sheet_row(text, rule, outcome);
    } else if (format == OutputFormat::kCsv) {
      append_outcome_csv_row(text, rule, outcome);
    } else {
      text += describe_outcome(rule, outcome);
    }
  };
  return style;
}

void print_result(const Rule& rule, const MatchResult& result,
                  const std::vector<std::string>& findings, Selection selection,
                  OutputFormat format, const std::filesystem::path& temp_folder) {
  if (format == OutputFormat::kTable) {
    const bool with_time = selection == Selection::kHistory && rule.sources.front().time;
    print_table(result.rows, with_time);
    print_summary(rule, result.totals);
  } else if (format == OutputFormat::kWorkbook) {
    print_workbook(rule, result, findings, selection, temp_folder);
  } else if (selection == Selection::kNothing) {
    write_output(format == OutputFormat::kCsv ? totals_csv(rule, result.totals)
                                              : totals_line(rule, result.totals, findings));
  } else {
    if (format == OutputFormat::kCsv) write_output(outcome_csv_header(rule));
    print_lines(result.rows, format);
  }
  flush_output();
}

}  // namespace recon
