#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/json_value.h"
#include "app/print/print.h"
#include "app/render/audit_output.h"
#include "app/render/change_output.h"
#include "app/render/explanation.h"
#include "app/render/status_output.h"
#include "base/terminal.h"

namespace recon {

int print_status(const Overview& overview, bool json) {
  write_output(json ? status_json(overview) + "\n" : status_text(overview, wants_colour(stdout)));
  return kExitFine;
}

int print_explanation(const nlohmann::ordered_json& explanation, bool json) {
  write_output(json ? dumped(explanation) + "\n"
                    : explanation_text(explanation, wants_colour(stdout)));
  flush_output();
  if (explanation["partial"].get<bool>())
    tell("PARTIAL: " + explanation["partial_reason"].get<std::string>());
  return kExitFine;
}

int print_verification(const Rule& rule, const Verification& result, bool json) {
  write_output(json ? verification_json(rule, result) + "\n"
                    : verification_text(rule, result, wants_colour(stdout)));
  return result.problems.empty() ? kExitFine : kExitFindings;
}

int print_report(const Rule& rule, const PeriodReport& report, const std::string& format) {
  if (format == "text") write_output(report_text(rule, report, wants_colour(stdout)));
  if (format == "json") write_output(report_json(rule, report) + "\n");
  if (format == "html") write_output(report_html(rule, report));
  if (format == "xlsx") write_output(report_workbook(rule, report));
  return report.is_all_clear() ? kExitFine : kExitFindings;
}

int print_replay(const Rule& rule, const Replay& replay, bool json) {
  write_output(json ? replay_json(rule, replay) + "\n"
                    : replay_text(rule, replay, wants_colour(stdout)));
  // Inputs that have aged are the normal state of a cluster, so they are only named.
  const bool is_fine = replay.changed == 0 && replay.keys > 0 && !replay.ends_earlier;
  return is_fine ? kExitFine : kExitFindings;
}

void print_plan(const RuleChange& change) {
  write_output(planned_change_text(change, wants_colour(stdout)));
}

int print_change(const RuleChange& change, bool json) {
  write_output(json ? change_json(change) + "\n" : made_change_text(change));
  if (change.is_proposed) return kExitFindings;
  return change.is_stored && !change.is_in_force && !change.rebuild ? kExitFailed : kExitFine;
}

int print_ended(const EndedChange& ended, bool json) {
  write_output(json ? ended_json(ended) + "\n"
               : ended.was_only_proposed
                   ? fmt::format("Version {} of {} is declined\n", ended.version, ended.name)
                   : fmt::format("The rebuild of {} as version {} is cancelled\n", ended.name,
                                 ended.version));
  return kExitFine;
}

}  // namespace recon
