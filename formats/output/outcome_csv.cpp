#include "formats/output/outcome_csv.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <ranges>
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

// With a comma after it.
void append_cell(std::string& out, std::string_view text, bool for_terminal) {
  if (for_terminal ||
      (!text.empty() && text.front() <= '@' && !absl::ascii_isdigit(text.front()))) {
    const std::string defused = (could_be_formula(text) ? "'" : "") + std::string(text);
    append_csv_cell(out, for_terminal ? printable(defused) : defused);
  } else {
    append_csv_cell(out, text);
  }
  out += ',';
}

bool prints_to_terminal() {
  static const bool is_so = is_terminal(stdout);
  return is_so;
}

std::string line_of(const std::vector<std::string>& cells) {
  return csv_line(cells, prints_to_terminal());
}

bool has_allowances(const Rule& rule) {
  return std::ranges::any_of(rule.comparisons,
                             [](const Comparison& each) { return !each.allowances.empty(); });
}

// Most cells are given as they stand in the outcome, without a copy.
template <typename Visit>
class CellLister {
 public:
  using enum CellKind;

  CellLister(const Rule& rule, const Outcome& outcome, Visit visit)
      : rule_(rule), outcome_(outcome), visit_(visit) {}

  void list() {
    visit_(split_key(rule_, outcome_.key).name, kText);
    visit_(name_of(outcome_.heading.status), kWord);
    join(outcome_.missing);
    join(outcome_.differences, &Difference::field);
    for (std::size_t i = 0; i < rule_.sources.size(); ++i)
      list_fields(rule_.sources[i], outcome_.sources[i]);
    visit_(outcome_.action, kText);
    visit_(fmt::format_int(outcome_.heading.revision).c_str(), kNumber);
    visit_(outcome_.late ? "true" : "false", kWord);
    for (const Nanos time : {outcome_.first_seen, outcome_.deadline, outcome_.decided})
      visit_(text_of(time), kWord);
    visit_(outcome_.firing > 0 ? std::to_string(outcome_.firing) : "", kNumber);
    visit_(outcome_.by, kText);
    visit_(outcome_.reason, kText);
    join(outcome_.sources | std::views::filter(&SourceReport::repaired), &SourceReport::name);
    if (has_allowances(rule_)) {
      join(outcome_.allowed, &AllowedDifference::name);
      join(outcome_.allowed, &AllowedDifference::amount, kNumber);
    }
    if (!rule_.passes.empty()) list_link();
  }

 private:
  // In files without times, all are the same.
  static std::string_view text_of(Nanos time) {
    thread_local std::pair<Nanos, std::string> last{0, format_time(0)};
    if (last.first != time) last = {time, format_time(time)};
    return last.second;
  }

  template <typename Range, typename Text = std::identity>
  void join(Range&& all, Text text = {}, CellKind kind = kText) {
    std::string joined;
    std::string_view gap;
    for (const auto& each : all)
      joined.append(std::exchange(gap, "; ")).append(std::invoke(text, each));
    visit_(joined, kind);
  }

  void list_fields(const Source& source, const SourceReport& report) {
    const auto text = [](const std::optional<std::string>& value) {
      return value ? std::string_view(*value) : "";
    };
    for (std::size_t place = 0; place < source.fields.size(); ++place) {
      const Field& field = source.fields[place];
      const CellKind kind = field.type == FieldType::kDecimal ? kNumber : kText;
      // A field is mostly in its place, which spares a wide table the search.
      const bool is_in_place =
          place < report.fields.size() && report.fields[place].name == field.name;
      const auto index = is_in_place ? std::optional(place) : index_of(report.fields, field.name);
      if (!index) {
        visit_("", kind);
      } else if (const auto& values = report.fields[*index].values; values.size() == 1) {
        visit_(text(values.front()), kind);
      } else {
        join(values, text, kind);
      }
    }
  }

  void list_link() {
    const KeyLink& link = outcome_.link;
    visit_(split_key(rule_, outcome_.key).scope_values(), kText);
    visit_(link.size > 0 ? fmt::format("{:x}", link.id) : "", kText);
    visit_(link.pass, kText);
    visit_(link.size > 0 ? Decimal{link.permille, 3}.reduced().text() : "", kNumber);
    join(link.keys);
    join(outcome_.suggestions,
         [](const Suggestion& each) { return fmt::to_string(fmt::join(each.keys, " + ")); });
    join(outcome_.unfinished);
  }

  const Rule& rule_;
  const Outcome& outcome_;
  Visit visit_;
};

}  // namespace

std::string csv_line(const std::vector<std::string>& cells, bool for_terminal) {
  std::string line;
  for (const std::string& cell : cells) append_cell(line, cell, for_terminal);
  if (!line.empty()) line.back() = '\n';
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

void visit_outcome_cells(const Rule& rule, const Outcome& outcome, CellVisitor visit) {
  CellLister(rule, outcome, visit).list();
}

std::string outcome_csv_header(const Rule& rule) { return line_of(outcome_columns(rule)); }

void append_outcome_csv_row(std::string& out, const Rule& rule, const Outcome& outcome) {
  const bool for_terminal = prints_to_terminal();
  CellLister(rule, outcome, [&](std::string_view text, CellKind kind) {
    if (kind != CellKind::kWord && !text.empty()) return append_cell(out, text, for_terminal);
    if (!text.empty()) out += text;
    out += ',';
  }).list();
  out.back() = '\n';
}

std::string totals_csv(const Rule& rule, const Totals& totals) {
  std::vector<std::string> header = {"reconciliation"};
  header.insert(header.end(), kEventResultNames.begin(), kEventResultNames.end());
  header.insert(header.end(), kStatusNames.begin(), kStatusNames.end());
  std::vector<std::string> row = {rule.name};
  for (const std::uint64_t count : totals.all_events()) row.push_back(std::to_string(count));
  for (const std::uint64_t count : totals.keys) row.push_back(std::to_string(count));
  return line_of(header) + line_of(row);
}

}  // namespace recon
