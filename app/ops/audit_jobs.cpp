#include "app/ops/audit_jobs.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/time/civil_time.h>
#include <fmt/format.h>

#include <algorithm>

#include "app/ops/scratch_segments.h"
#include "app/serve/real_endpoints.h"
#include "cluster/audit/closings.h"
#include "cluster/inputs/plan.h"
#include "cluster/membership/overview.h"
#include "formats/extract/subject.h"
#include "formats/files/file_content.h"
#include "formats/notation/given_time.h"
#include "formats/rules/change.h"
#include "formats/rules/setting_group.h"
#include "match/scratch.h"

namespace recon {
namespace {

constexpr std::size_t kKeyMemory = std::size_t{256} << 20;
constexpr std::size_t kScratchMemory = std::size_t{64} << 20;

template <typename Make>
auto run_audit(const AuditJob& job, const Make& make) {
  ScratchSegments scratch(kScratchMemory, usual_temp_folder());
  RealEndpoints endpoints(job.client.nats());
  Audit audit{job.client.loop(), job.client.broker(), job.rule,  scratch,
              kKeyMemory,        job.progress,        &endpoints};
  return job.client.host().run(make(audit));
}

std::optional<Nanos> moment_of(std::string_view name, std::string_view text, Nanos now) {
  if (text.empty()) return std::nullopt;
  if (text == "now") return now;
  const std::string_view span = text.ends_with(" ago") ? text.substr(0, text.size() - 4) : text;
  if (const auto ago = parse_duration(span)) return now - *ago;
  if (const auto time = parse_given_time(text)) return time;
  throw BadRequest(
      fmt::format("{} is \"{}\": give a time such as 2026-03-01T09:00:00Z, a date such as "
                  "2026-03-01, or how long ago, such as 24h",
                  name, text));
}

BookingDays days_of_month(const std::string& text) {
  absl::CivilMonth month;
  if (!absl::ParseCivilTime(text, &month) || month.year() < 1971 || month.year() > 2200)
    throw BadRequest(fmt::format("month is \"{}\": give one such as 2026-03", echoed(text)));
  return {absl::CivilDay(month) - absl::CivilDay(), absl::CivilDay(month + 1) - absl::CivilDay()};
}

std::int64_t booking_day_of(std::string_view name, const std::string& text, std::int64_t unset) {
  absl::CivilDay day;
  if (text.empty()) return unset;
  if (absl::ParseCivilTime(text, &day)) return day - absl::CivilDay();
  throw BadRequest(fmt::format("{} is \"{}\": by booking date, give a date such as 2026-03-01",
                               name, echoed(text)));
}

BookingDays booking_days_of(const ReportRequest& request, const Rule& rule) {
  if (rule.worth.date.empty())
    throw BadRequest(rule.name + " has no booking date; name the field in its rule, as worth.date");
  for (const Source& source : rule.sources) {
    if (index_of(source.fields, rule.worth.amount) && !index_of(source.fields, rule.worth.date))
      throw BadRequest(fmt::format("source {} has no field {}, so its booking dates are not known",
                                   source.name, rule.worth.date));
  }
  if (!request.month.empty()) return days_of_month(request.month);
  const BookingDays days{booking_day_of("from", request.from, INT64_MIN),
                         booking_day_of("to", request.to, INT64_MAX)};
  if (days.from >= days.to) throw BadRequest("the period is empty: from must be before to");
  return days;
}

bool has_variable(std::string_view text) { return text.find("${") != std::string_view::npos; }

std::string outside_settings_of(const Source& source) {
  std::vector<SettingText> settings;
  kInletSettings.write(SettingWriter(settings), source);
  std::string text;
  for (const SettingText& each : settings) text += each.place.back() + each.value;
  return text;
}

bool reads_subject(const Rule& stored, const Source& posted, const std::string& subject) {
  return std::ranges::any_of(stored.sources, [&](const Source& source) {
    return std::ranges::any_of(source.subjects, [&](const std::string& own) {
      if (has_variable(subject)) return source.name == posted.name && own == subject;
      return !has_variable(own) && filter_covers(own, subject);
    });
  });
}

void require_known_variables(const Rule& stored, const Source& posted,
                             std::vector<PathTest> Source::*tests) {
  const auto index = index_of(stored.sources, posted.name);
  for (const PathTest& test : posted.*tests) {
    for (const std::string& value : test.values) {
      const auto has_it = [&](const PathTest& own) {
        return own.path == test.path && own.kind == test.kind &&
               std::ranges::count(own.values, value) > 0;
      };
      if (!has_variable(value)) continue;
      if (index && std::ranges::any_of(stored.sources[*index].*tests, has_it)) continue;
      throw BadRequest(
          fmt::format("source {} compares {} with {}, which the running rule does not: write the "
                      "value out, or use the command with --nats",
                      posted.name, test.path, value),
          403);
    }
  }
}

}  // namespace

std::vector<Option> ReportRequest::options() {
  return {
      {"--from", &from, "A time, a date or how long ago (default: all of the history)", "WHEN"},
      {"--to", &to, "The same, and left out itself (default: now)", "WHEN"},
      {"--month", &month, "In place of both: a month of the rule's calendar, as 2026-03", "MONTH"},
      {"--booked", &booked, "Go by booking date, and not by when the events came"}};
}

Verification AuditJob::verify(const VerifyRequest& request) const {
  Verification result =
      run_audit(*this, [&](Audit& audit) { return verify_outcomes(audit, request.against); });
  run_audit(*this, [&](Audit& audit) { return verify_closings(audit, request.closing, result); });
  if (!result.heads_aged_out.empty()) {
    result.problems.insert(result.problems.begin(),
                           {"unverifiable", std::nullopt, 0, 0,
                            "the report has heads that have aged out, and cannot be confirmed; "
                            "check a report within `history` of its end"});
  }
  return result;
}

PeriodReport AuditJob::report(const ReportRequest& request) const try {
  if (!request.month.empty() && !(request.from + request.to).empty())
    throw BadRequest("give either a month, or from and to");
  if (request.booked) {
    const BookingDays days = booking_days_of(request, *rule);
    return run_audit(*this, [&](Audit& audit) { return report_by_booking(audit, days); });
  }
  const Nanos now = client.stream_info(names_of(*rule).log_stream()).now;
  std::optional<Nanos> start = moment_of("from", request.from, now);
  std::optional<Nanos> end = moment_of("to", request.to, now);
  if (!request.month.empty()) {
    const BookingDays days = days_of_month(request.month);
    start = rule->calendar.end_of_day(days.from - 1);
    end = rule->calendar.end_of_day(days.to - 1);
  }
  return run_audit(*this, [&](Audit& audit) { return report_period(audit, start, end); });
} catch (const EmptyPeriod& error) {
  throw BadRequest(error.what());
}

Replay AuditJob::replay(const ReplayRequest& request) const {
  try {
    Replay replay = run_audit(*this, [&](Audit& audit) {
      return replay_inputs(audit, request.changed, request.most_listed, request.from);
    });
    replay.later_only = changes_in_reading(*rule, *request.changed);
    return replay;
  } catch (const InputUnusable& error) {
    throw BadRequest(error.what());
  }
}

Reach AuditJob::reach(const RulePtr& next, const std::string& from) const try {
  const Nanos now = client.stream_info(names_of(*rule).log_stream()).now;
  const Nanos asked = moment_of("from", from, now).value_or(kDawn);
  Overview overview = client.host().run(gather_overview(client.loop(), client.broker()));
  const ReconciliationOverview& view = overview.reconciliations[rule->name];
  const std::optional<Totals> totals = view.complete() ? std::optional(view.totals) : std::nullopt;
  return run_audit(*this, [&](Audit& audit) { return find_reach(audit, next, totals, asked); });
} catch (const InputUnusable& error) {
  throw BadRequest(error.what());
}

RulePtr rule_named(const std::vector<RulePtr>& rules, const std::string& name,
                   std::string_view origin) {
  std::vector<std::string_view> others;
  for (const RulePtr& rule : rules) {
    if (rule->name == name) return rule;
    others.push_back(rule->name);
  }
  throw BadRequest(fmt::format("there is no reconciliation \"{}\" in {}, only {}", name, origin,
                               fmt::join(others, ", ")));
}

void require_no_wider_reach(const Rule& posted, const Rule& stored) {
  if (posted.partitions != stored.partitions) {
    throw BadRequest(
        fmt::format("the rule must have the running one's {} partitions", stored.partitions), 403);
  }
  for (const Source& source : posted.sources) {
    for (const std::string& subject : source.subjects) {
      if (reads_subject(stored, source, subject)) continue;
      throw BadRequest(fmt::format("source {} reads {}, which the running rule does not: use the "
                                   "command with --nats, and your own access to NATS",
                                   source.name, subject),
                       403);
    }
    const auto index = index_of(stored.sources, source.name);
    if (outside_settings_of(source) != (index ? outside_settings_of(stored.sources[*index]) : "")) {
      throw BadRequest(fmt::format("source {} must keep the running rule's inputs, registry and "
                                   "pointers: use the command with --nats",
                                   source.name),
                       403);
    }
    require_known_variables(stored, source, &Source::where);
    require_known_variables(stored, source, &Source::deleted);
  }
}

void ReplayRequest::list_up_to(const std::string& limit) {
  constexpr std::size_t kMost = 1'000'000;
  if (limit.empty() || (absl::SimpleAtoi(limit, &most_listed) && most_listed <= kMost)) return;
  throw BadRequest(fmt::format("--limit is \"{}\", but must be a number up to {}", limit,
                               with_thousands(kMost)));
}

}  // namespace recon
