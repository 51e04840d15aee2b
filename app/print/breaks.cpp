#include <fmt/format.h>

#include "app/print/print.h"
#include "app/render/break_output.h"
#include "app/render/link_words.h"
#include "base/terminal.h"

namespace recon {
namespace {

constexpr std::size_t kKeyColumns = 48;

// The two largest units, as in 3h12m.
std::string age_text(Nanos span) {
  const Nanos unit = span >= kDay ? kHour : span >= kHour ? kMinute : kSecond;
  return span < kSecond ? "0s" : format_duration(span / unit * unit);
}

std::string totals_line(const BreakTotals& totals) {
  const std::string at_risk = at_risk_text(totals);
  return printable(fmt::format("{} {}{}", totals.count == 0 ? "No" : with_thousands(totals.count),
                               totals.count == 1 ? "break" : "breaks",
                               at_risk.empty() ? "" : "; at risk: " + at_risk));
}

// Prints breaks in one of the three forms, some at a time.
class Printer {
 public:
  Printer(const Rule& rule, std::string format) : rule_(rule), format_(std::move(format)) {
    if (format_ == "csv") write_output(break_csv_header());
  }

  void print(const std::vector<Break>& breaks, Nanos clock) {
    std::string out;
    if (format_ == "table") out = table_of(breaks, clock);
    for (const Break& one : breaks) {
      if (format_ == "csv") out += break_csv_row(one, is_terminal_);
      if (format_ != "jsonl") continue;
      append_break_json(out, rule_, one);
      out += '\n';
    }
    write_output(out);
  }

 private:
  std::string table_of(const std::vector<Break>& breaks, Nanos clock) {
    std::vector<std::vector<Table::Cell>> rows;
    rows.reserve(breaks.size());
    for (const Break& one : breaks) table_.fit(rows.emplace_back(row_of(one, clock)));
    const bool colour = wants_colour(stdout);
    std::string out;
    if (!rows.empty() && !std::exchange(has_heading_, true)) out = table_.render(colour);
    for (const auto& row : rows) out += table_.render_row(row, colour);
    return out;
  }

  [[nodiscard]] std::vector<Table::Cell> row_of(const Break& one, Nanos clock) const {
    std::vector<std::string> what;
    if (!one.missing.empty()) what.push_back(fmt::format("no {}", fmt::join(one.missing, ", ")));
    if (!one.differences.empty()) {
      what.push_back(fmt::format("differs in {}", fmt::join(one.differences, ", ")));
    }
    if (one.status == Status::kConflict) what.emplace_back("a source contradicts itself");
    if (one.link_size > 0) {
      what.push_back(
          fmt::format("in a link of {} ({})", counted(one.link_size, "key"), one.link_pass));
    }
    if (one.suggestions > 0) what.push_back(counted(one.suggestions, "suggestion"));
    if (!one.unfinished.empty()) what.push_back(unfinished_text(one.unfinished));
    if (one.uncertain) what.emplace_back("uncertain");
    if (!one.owner.empty()) what.push_back("assigned to " + one.owner);
    if (one.proposal)
      what.push_back(fmt::format("{} asks to {} it", one.proposal->by.name,
                                 one.proposal->is_link ? "link" : "resolve"));
    return {is_terminal_ ? shortened(printable(one.key), kKeyColumns) : one.key,
            {name_of(one.status), colour_of_status(name_of(one.status))},
            age_text(clock - one.first_seen),
            one.amount ? one.amount->text() : "",
            one.at_risk ? one.at_risk->text() : "",
            one.currency,
            fmt::format("{}", fmt::join(what, "; "))};
  }

  const Rule& rule_;
  std::string format_;
  bool is_terminal_ = is_terminal(stdout);
  bool has_heading_ = false;
  Table table_{{{"KEY"},
                {"STATUS"},
                {"AGE", Table::Align::kRight},
                {"AMOUNT", Table::Align::kRight},
                {"AT RISK", Table::Align::kRight},
                {"CURRENCY"},
                {"DETAIL"}}};
};

void print_count(const BreakPage& page, const std::string& format) {
  if (format == "csv") throw Error("--count has no CSV form; use --json");
  write_output(format == "jsonl" ? "{" + summary_members(page) + "}\n"
                                 : totals_line(page.totals) + "\n");
}

}  // namespace

int print_breaks(ClusterClient& client, const RulePtr& rule, const BreaksRequest& request,
                 const std::string& format, bool all) {
  BreakList page;
  if (request.only_totals) {
    print_count(page = list_breaks(client, rule, request), format);
  } else if (all || (format != "table" && request.limit.empty())) {
    BreakWalk walk = walk_breaks(client, rule, request, true);
    Printer printer(*rule, format);
    for (auto some = client.host().run(walk.next()); !some.empty();
         some = client.host().run(walk.next())) {
      printer.print(some, walk.clock());
    }
    page.totals = walk.totals();
    page.unanswered = walk.unanswered();
  } else {
    page = list_breaks(client, rule, request);
    Printer(*rule, format).print(page.breaks, page.clock.value_or(0));
  }
  if (!request.only_totals && format == "table") {
    write_output((page.totals.count > 0 ? "\n" : "") + totals_line(page.totals) + "\n");
  }
  flush_output();
  if (!page.next.empty()) tell("There are more: use --all, or go on with --after " + page.next);
  if (page.unanswered.empty()) return kExitFine;
  tell(partial_warning(page.unanswered) + "; see recon status");
  return kExitFailed;
}

}  // namespace recon
