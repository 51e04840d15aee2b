#include "app/render/report_sheet.h"

#include <fmt/format.h>

#include <cmath>

#include "app/ops/break_filter.h"
#include "app/render/link_words.h"
#include "app/render/money_sheet.h"
#include "base/terminal.h"

namespace recon {
namespace {

using Section = ReportSheet::Section;
constexpr auto kNumber = ReportSheet::Column::Kind::kNumber;
constexpr auto kCode = ReportSheet::Column::Kind::kCode;

std::string signed_count(std::int64_t count) {
  return (count < 0 ? "-" : "") + with_thousands(static_cast<std::uint64_t>(std::abs(count)));
}

// Rounded down, so that only all is 100%.
std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.2f}%", std::floor(*share * 10'000 + 1e-9) / 100) : "-";
}

std::string rough_span(std::optional<Nanos> span) {
  if (!span) return "-";
  if (*span < kSecond) return fmt::format("{}ms", *span / kMillisecond);
  if (*span < kMinute) return fmt::format("{:.1f}s", static_cast<double>(*span) / kSecond);
  return format_duration(*span - *span % (*span < kHour ? kSecond : kMinute));
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

BreakTotals all_breaks(const PeriodReport& report) {
  BreakTotals all;
  for (const auto& of_age : report.breaks) {
    for (const BreakTotals& totals : of_age) all += totals;
  }
  return all;
}

std::string verdict_on(const PeriodReport& report) {
  if (!report.adds_up()) return "DO NOT ADD UP";
  if (!report.is_complete()) return "NOT CHECKED for the whole period";
  return report.gaps.empty() ? "add up" : "NOT CHECKED for the input that was lost";
}

Section records_section(const PeriodReport& report) {
  Section section{.heading = "Records", .ends_in_total = true};
  section.columns = {{"Source"},
                     {"Records", kNumber},
                     {"Accepted", kNumber},
                     {"Duplicate", kNumber},
                     {"Filtered", kNumber},
                     {"Rejected", kNumber},
                     {"Adds up"}};
  bool holds = true;
  const auto add = [&](const std::string& name, const PeriodReport::Records& counts) {
    auto& row = section.rows.emplace_back(std::vector{name, signed_count(counts.records)});
    for (const std::int64_t count : counts.results) row.push_back(signed_count(count));
    row.emplace_back(counts.adds_up() ? "yes" : "NO");
    holds = holds && counts.adds_up();
  };
  for (const auto& [name, counts] : report.records) add(name, counts);
  const PeriodReport::Records all = report.all_records();
  add("All", all);
  const auto& sums = section.rows.back();
  section.equations = {
      {"records = accepted + duplicate + filtered + rejected",
       fmt::format("{} = {} + {} + {} + {}", sums[1], sums[2], sums[3], sums[4], sums[5]), holds}};
  if (all.redriven > 0) {
    section.notes.push_back(fmt::format(
        "Redriven in the period: {}. Each left Rejected for another column, whenever it came.",
        with_thousands(all.redriven)));
  }
  return section;
}

Section keys_section(const PeriodReport& report) {
  const PeriodReport::Keys& keys = report.keys;
  Section section{.heading = "Keys"};
  section.equations = {
      {"open at the start + opened + reopened - settled = open at the end",
       fmt::format("{} + {} + {} - {} = {}", with_thousands(keys.open_at_start),
                   with_thousands(keys.opened), with_thousands(keys.reopened),
                   with_thousands(keys.settled()), with_thousands(keys.open_at_end())),
       keys.adds_up()}};
  section.columns = {{"Settled as matched", kNumber},
                     {"Settled as resolved", kNumber},
                     {"Breaks at the end", kNumber},
                     {"Waiting at the end", kNumber},
                     {"Match rate", kNumber}};
  section.rows = {{with_thousands(keys.matched), with_thousands(keys.resolved),
                   with_thousands(keys.breaks_at_end), with_thousands(keys.waiting_at_end),
                   percent(keys.match_rate())}};
  std::vector<std::string> outcomes;
  for (std::size_t status = 1; status < kStatusNames.size(); ++status) {
    outcomes.push_back(
        fmt::format("{} {}", with_thousands(report.outcomes[status]), kStatusNames[status]));
  }
  section.notes = {"The match rate is the matched keys' share of the first three columns.",
                   fmt::format("Outcomes: {}. Actions: {}.", fmt::join(outcomes, ", "),
                               with_thousands(report.actions))};
  return section;
}

Section sources_section(const PeriodReport& report) {
  Section section{.heading = "Completeness and delay"};
  section.columns = {{"Source"},          {"Complete", kNumber}, {"On time", kNumber},
                     {"Missed", kNumber}, {"Repaired", kNumber}, {"Delay p50", kNumber},
                     {"p90", kNumber},    {"p99", kNumber}};
  for (const auto& [name, own] : report.punctuality) {
    section.rows.push_back({name, percent(completeness_of(own)), with_thousands(own.on_time),
                            with_thousands(own.missed), with_thousands(own.repaired),
                            rough_span(own.delay.quantile(0.5)),
                            rough_span(own.delay.quantile(0.9)),
                            rough_span(own.delay.quantile(0.99))});
  }
  section.notes = {"Delay counts from a key's first event, and is estimated from a histogram."};
  return section;
}

std::string age_label(std::size_t age) {
  const auto& ages = PeriodReport::kAges;
  if (age == 0) return "under " + format_duration(ages.front());
  if (age == ages.size()) return format_duration(ages.back()) + " or more";
  return format_duration(ages[age - 1]) + " to " + format_duration(ages[age]);
}

Section breaks_section(const PeriodReport& report) {
  Section section{.heading = "Breaks at the end", .ends_in_total = true};
  if (report.keys.breaks_at_end == 0) {
    section.notes = {"None."};
    return section;
  }
  section.columns = {
      {"Age"},          {"Missing", kNumber},      {"Mismatched", kNumber}, {"Conflict", kNumber},
      {"All", kNumber}, {"Value at risk", kNumber}};
  using ByStatus = std::array<BreakTotals, PeriodReport::kBreaks.size()>;
  const auto add = [&section](const std::string& label, const ByStatus& by_status) {
    auto& row = section.rows.emplace_back(std::vector{label});
    BreakTotals sum;
    for (const BreakTotals& totals : by_status) {
      row.push_back(with_thousands(totals.count));
      sum += totals;
    }
    row.push_back(with_thousands(sum.count));
    row.push_back(or_dash(at_risk_text(sum)));
  };
  ByStatus all;
  for (std::size_t age = 0; age < report.breaks.size(); ++age) {
    add(age_label(age), report.breaks[age]);
    for (std::size_t kind = 0; kind < all.size(); ++kind) all[kind] += report.breaks[age][kind];
  }
  add("All", all);
  return section;
}

Section resolutions_section(const PeriodReport& report) {
  Section section{.heading = "Resolutions"};
  section.columns = {{"When", kCode}, {"Key"}, {"At risk", kNumber}, {"Currency"},
                     {"Code"},        {"By"},  {"Approved by"},      {"Reason"}};
  std::map<std::string, std::uint64_t> counts;
  for (const PeriodReport::Resolved& one : report.resolutions) {
    ++counts[one.by];
    section.rows.push_back({format_time(one.asked), one.key, one.at_risk ? one.at_risk->text() : "",
                            one.currency, one.sanction.code,
                            author_text(one.by, one.sanction.is_proved), one.sanction.approver,
                            one.reason});
  }
  std::vector<std::string> authors;
  authors.reserve(counts.size());
  for (const auto& [by, count] : counts)
    authors.push_back(fmt::format("{} by {}", with_thousands(count), by));
  section.notes = {
      fmt::format("By operators: {}{}. Expired: {}.", with_thousands(report.resolutions.size()),
                  authors.empty() ? "" : fmt::format(" ({})", fmt::join(authors, ", ")),
                  with_thousands(report.expired))};
  if (!report.resolutions.empty())
    section.notes.emplace_back(
        "One whose key has opened again is listed here, but is no longer written off.");
  return section;
}

Section links_section(const PeriodReport& report) {
  Section section{.heading = "Links"};
  section.columns = {{"Pass"}, {"At the start", kNumber}, {"At the end", kNumber}};
  for (const auto& [pass, links] : report.links) {
    section.rows.push_back({pass, with_thousands(links.at_start), with_thousands(links.at_end)});
  }
  return section;
}

Section deeds_section(const PeriodReport& report) {
  Section section{.heading = "Linked, parted or reopened"};
  section.columns = {{"When", kCode}, {"What"}, {"Keys"}, {"By"}, {"Approved by"}, {"Reason"}};
  for (const PeriodReport::Deed& one : report.deeds) {
    section.rows.push_back({format_time(one.asked), std::string(name_of(one.kind)),
                            some_names(one.keys, one.size, one.keys.size()),
                            author_text(one.by, one.sanction.is_proved), one.sanction.approver,
                            one.reason});
  }
  if (report.deeds.empty()) section.notes = {"None."};
  return section;
}

Section gaps_section(const PeriodReport& report) {
  Section section{.heading = "Gaps in the inputs"};
  section.columns = {{"Stream"}, {"Sequences"}, {"From", kCode}, {"To", kCode}, {"Reason"}};
  for (const Gap& gap : report.gaps) {
    const std::string sequences = fmt::format("{} to {}", gap.first_sequence, gap.last_sequence);
    section.rows.push_back({gap.stream, gap.last_sequence == 0 ? "unknown" : sequences,
                            format_time(gap.from), format_time(gap.to), gap.reason});
  }
  if (report.gaps.empty()) section.notes = {"None."};
  return section;
}

Section versions_section(const PeriodReport& report) {
  Section section{.heading = "Rule versions"};
  for (const PeriodReport::Version& version : report.versions) {
    section.notes.push_back(fmt::format("Version {} from {}.", version.version,
                                        version.since ? format_time(*version.since) : "the start"));
    if (const Authorship& own = version.authorship; !own.by.name.empty()) {
      section.notes.back() +=
          fmt::format(" By {}{}.", author_text(own.by.name, own.by.is_proved),
                      own.approver.empty() ? "" : ", approved by " + own.approver);
    }
    const auto rebuild = report.rebuilds.find(version.version);
    if (rebuild == report.rebuilds.end()) continue;
    const RebuildEffect& effect = rebuild->second;
    section.notes.back() +=
        fmt::format(" Its rebuild published {} withdrawn", with_thousands(effect.withdrawn));
    for (std::size_t status = 1; status < kStatusNames.size(); ++status) {
      if (effect.outcomes[status] == 0) continue;
      section.notes.back() +=
          fmt::format(", {} {}", with_thousands(effect.outcomes[status]), kStatusNames[status]);
    }
    section.notes.back() +=
        fmt::format("; open keys carried over: {}.", with_thousands(effect.carried));
  }
  return section;
}

Section heads_section(const Rule& rule, const PeriodReport& report) {
  Section section{.heading = "Chain heads"};
  section.columns = {{"Shard", kNumber}, {"Outcomes", kNumber}, {"SHA-256 link", kCode}};
  for (const auto& [shard, head] : report.heads) {
    section.rows.push_back({std::to_string(shard), with_thousands(head.number), to_hex(head.link)});
  }
  section.notes = {fmt::format(
      "Keep this report as JSON outside NATS; recon verify {} --against FILE checks these heads.",
      rule.name)};
  if (const auto& closing = report.last_closing)
    section.notes.push_back(
        fmt::format("Closing {} has the link {}.", closing->number, to_hex(closing->link)));
  return section;
}

}  // namespace

ReportSheet::ReportSheet(const Rule& rule, const PeriodReport& report, bool lists_open_items)
    : period(fmt::format("From {} to {}", report.from ? format_time(*report.from) : "the beginning",
                         format_time(report.to))),
      sections(money_sections(rule, report)) {
  // Records and keys have no booking date.
  const std::optional<BookingDays>& booking = report.books.booking;
  if (booking)
    period =
        fmt::format("{}, as known at {}", booking_period_text(*booking), format_time(report.to));
  if (!booking)
    sections.insert(sections.end(), {records_section(report), keys_section(report),
                                     sources_section(report), breaks_section(report)});
  sections.push_back(resolutions_section(report));
  if (!rule.passes.empty() && !booking) sections.push_back(links_section(report));
  if (!rule.passes.empty() || !report.deeds.empty()) sections.push_back(deeds_section(report));
  sections.insert(sections.end(),
                  {gaps_section(report), versions_section(report), heads_section(rule, report)});
  if (lists_open_items) sections.push_back(open_items_section(rule, report));
  cautions = doubts_about_booking(report.books);
  const std::int64_t rejected =
      report.all_records().results[static_cast<std::size_t>(EventResult::kRejected)];
  if (booking && rejected > 0)
    cautions.push_back(
        fmt::format("Rejected records are in no sum, and there are {}.", signed_count(rejected)));
  if (report.starts_later) {
    cautions.emplace_back(
        report.closings_used > 0
            ? "The period begins later than asked: beyond the log, it must begin where a closing "
              "does."
            : "The period begins later than asked: the history reaches no further back.");
  }
  if (report.ends_earlier) {
    cautions.emplace_back(
        "The period ends earlier than asked: the log's clock has come no further.");
  }
  if (!report.gaps.empty()) cautions.emplace_back("Some input was lost before it could be read.");
  figures = {{"Control totals", verdict_on(report), !report.is_all_clear()},
             {"Records", signed_count(report.all_records().records)},
             {"Match rate", percent(report.keys.match_rate())},
             {"Breaks at the end", with_thousands(report.keys.breaks_at_end)},
             {"Value at risk", or_dash(at_risk_text(all_breaks(report)))}};
  if (booking) figures.resize(1);
}

}  // namespace recon
