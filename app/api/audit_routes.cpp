#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/api/requests.h"
#include "app/ops/acting.h"
#include "app/print/print.h"
#include "app/render/audit_output.h"
#include "app/render/change_output.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

AuditJob job_for(ApiCall& call) {
  return {call.client, call.rule, [&call](const std::string& /*stage*/, double /*done*/) {
            if (call.http.is_given_up()) throw Error("the audit was given up");
          }};
}

ApiReply post_verify(ApiCall& call) {
  VerifyRequest request;
  const auto against = [&](const nlohmann::json& report) {
    if (!report.is_null()) request = heads_in_report(report, *call.rule, "against");
  };
  call.read_body({BodyMember{"against", against}});
  const Verification result = job_for(call).verify(request);
  if (call.is_command())
    return printed(print_verification(*call.rule, result, call.prints("json")));
  return {verification_json(*call.rule, result)};
}

ApiReply get_report(ApiCall& call) {
  const std::string format = call.parameter("format");
  if (!format.empty() && format != "json" && format != "html" && format != "xlsx")
    throw BadRequest(fmt::format("format is \"{}\", but must be json, html or xlsx", format));
  const PeriodReport report = job_for(call).report(from_query<ReportRequest>(call));
  if (call.is_command())
    return printed(print_report(*call.rule, report, format.empty() ? "text" : format));
  // A download's name is all that the console sees of it.
  std::string name = call.rule->name + "-report";
  if (!report.is_all_clear()) name += report.adds_up() ? "-partial" : "-failed";
  if (format == "html")
    return {report_html(*call.rule, report), "text/html; charset=utf-8", name + ".html"};
  if (format != "xlsx")
    return {report_json(*call.rule, report), "application/json", name + ".json"};
  return {report_workbook(*call.rule, report),
          "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", name + ".xlsx"};
}

// `more` are the body's further members. A command has read the file, and sends the definition.
RulePtr posted_rule(ApiCall& call, const std::vector<Option>& more) {
  RulePtr changed;
  const auto rules = [&](const nlohmann::json& yaml) {
    if (!yaml.is_string()) return;
    try {
      changed = rule_named(parse_foreign_rules(yaml.get<std::string>(), "rules", call.is_command()),
                           call.rule->name, "rules");
    } catch (const Error& error) {
      throw BadRequest(error.what());
    }
  };
  call.read_body(concatenated<BodyMember>({body_members(more), {BodyMember{"rules", rules}}}));
  if (!changed) throw BadRequest("the body needs \"rules\", the text of a rule file");
  require_no_wider_reach(*changed, *call.rule);
  return changed;
}

ApiReply post_replay(ApiCall& call) {
  std::string only_logged;
  std::string limit;
  ReplayRequest request{posted_rule(call, {{"--by", &only_logged, ""}, {"--limit", &limit, ""}})};
  request.list_up_to(limit);
  const Replay replay = job_for(call).replay(request);
  if (call.is_command()) return printed(print_replay(*call.rule, replay, call.prints("json")));
  return {replay_json(*call.rule, replay)};
}

ApiReply reply_with_change(const ApiCall& call, const RuleChange& change) {
  if (!call.is_command()) return {change_json(change)};
  if (call.prints("planned")) print_plan(change);
  return printed(print_change(change, call.prints("json")));
}

ApiReply post_apply(ApiCall& call) {
  bool dry_run = false;
  ChangeRequest request;
  request.proposed = posted_rule(call, {{"--dry-run", &dry_run, ""},
                                        {"--rebuild", &request.rebuilds, ""},
                                        {"--from", &request.from, ""},
                                        {"--by", &call.client.typed_name, ""}});
  if (!call.client.typed_name.empty())
    call.client.typed_name = acting_name(call.client, "who changes it (by)", "");
  require_same_endpoints(*request.proposed, *call.rule);
  RuleChange change = plan_change(job_for(call), request);
  if (!dry_run) make_change(call.client, change);
  return reply_with_change(call, change);
}

ApiReply post_approval(ApiCall& call) {
  bool dry_run = false;
  std::string id;
  call.read_body(body_members({{"--dry-run", &dry_run, ""}, narrowing({"--proposal", &id, ""})}));
  RuleChange change = plan_proposed_change(job_for(call), id);
  if (!dry_run) approve_change(call.client, change);
  return reply_with_change(call, change);
}

ApiReply reply_with_end(const ApiCall& call, const EndedChange& ended) {
  return call.is_command() ? printed(print_ended(ended, call.prints("json")))
                           : ApiReply{ended_json(ended)};
}

ApiReply post_refusal(ApiCall& call) {
  std::string id;
  call.read_body(body_members({narrowing({"--proposal", &id, ""})}));
  return reply_with_end(call, decline_change(call.client, call.rule->name, id));
}

ApiReply post_cancel(ApiCall& call) {
  return reply_with_end(call, cancel_rebuild(call.client, call.rule->name));
}

}  // namespace

std::vector<ApiRoute> audit_routes() {
  using namespace role;
  return {
      {"POST", "{name}/verify", kRead, {}, post_verify, true},
      {"GET", "{name}/report", kRead, parameters_of<ReportRequest>({"format"}), get_report, true},
      {"POST", "{name}/replay", kAct | kAdminister, {}, post_replay, true},
      {"POST", "{name}/apply", kAdminister, {}, post_apply, true},
      {"POST", "{name}/rule/approve", kApprove, {}, post_approval, true},
      {"POST", "{name}/rule/decline", kApprove | kAdminister, {}, post_refusal},
      {"POST", "{name}/rebuild/cancel", kAdminister, {}, post_cancel}};
}

}  // namespace recon
