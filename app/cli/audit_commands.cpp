// recon verify, report, replay and apply.
#include <fmt/format.h>

#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "app/cli/asking.h"
#include "app/cli/nats_options.h"
#include "app/http/message.h"
#include "app/ops/audit_jobs.h"
#include "app/ops/login_name.h"
#include "app/ops/outside.h"
#include "app/print/print.h"
#include "app/render/audit_output.h"
#include "base/progress_bar.h"
#include "base/terminal.h"
#include "formats/files/input_file.h"
#include "formats/rules/file.h"
#include "formats/rules/inlet.h"

namespace recon {
namespace {

struct AuditOptions : ClusterOptions {
  std::string against;
  ReportRequest period;
  std::string format;
  bool html = false;
  std::string rules;
  std::string limit;
  bool dry_run = false;
  bool yes = false;
  ChangeRequest change;
  bool cancels = false;
  bool approves = false;
  bool declines = false;
  std::string proposal;
};

// Shows one bar for each stage in turn. It is wiped when the job is destroyed, which must be before
// anything is printed.
AuditJob job_at_terminal(ClusterClient& client, RulePtr rule) {
  return {client, std::move(rule),
          [bar = std::shared_ptr<ProgressBar>(), shown_stage = std::string(),
           shown = std::uint64_t{0}](const std::string& stage, double done) mutable {
            constexpr std::uint64_t kSteps = 1000;
            if (stage.empty()) return;
            const auto steps = static_cast<std::uint64_t>(done * kSteps);
            if (std::exchange(shown_stage, stage) != stage || steps < shown) {
              shown = 0;
              bar.reset();
              bar = std::make_shared<ProgressBar>(stage, kSteps);
            }
            bar->advance(steps - std::exchange(shown, steps));
          }};
}

// A report lists every open item, so only what identifies its chains is kept.
nlohmann::json read_report(const std::string& path) try {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category());
  const auto is_kept = [](int depth, nlohmann::json::parse_event_t event,
                          const nlohmann::json& name) {
    return depth != 1 || event != nlohmann::json::parse_event_t::key || name == "reconciliation" ||
           name == "heads" || name == "closing";
  };
  nlohmann::json report = nlohmann::json::parse(file, is_kept, false);
  return report.is_discarded() ? nlohmann::json(false) : report;
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot read the report {}: {}", path, error.code().message()));
}

int run_verify(const AuditOptions& options) {
  const nlohmann::json report =
      options.against.empty() ? nlohmann::json() : read_report(options.against);
  if (auto node = options.remote())
    return node->print(Remote::route(options.name, "verify"), {{"against", report}},
                       options.manner());
  ClusterClient client(options.nats.for_command("verify"));
  const RulePtr rule = client.require_rule(options.name);
  const VerifyRequest request =
      options.against.empty() ? VerifyRequest() : heads_in_report(report, *rule, options.against);
  const Verification result = job_at_terminal(client, rule).verify(request);
  return print_verification(*rule, result, options.json);
}

std::string chosen_format(const AuditOptions& options) {
  std::string format = options.format;
  for (const auto& [is_set, name] : {std::pair(options.json, "json"), {options.html, "html"}}) {
    if (!is_set) continue;
    if (!format.empty() && format != name) throw Error("give one of --json, --html and --format");
    format = name;
  }
  if (format.empty()) return "text";
  if (format == "xlsx" && is_terminal(stdout))
    throw Error("a workbook is not for a terminal; add > FILE.xlsx");
  if (format == "text" || format == "json" || format == "html" || format == "xlsx") return format;
  throw Error(fmt::format("--format is \"{}\", but must be text, json, html or xlsx", format));
}

int run_report(AuditOptions options) {
  const std::string format = chosen_format(options);
  if (auto node = options.remote()) {
    options.format = format == "text" ? "" : format;
    const std::vector<Option> query =
        concatenated<Option>({options.period.options(), {Option{"--format", &options.format, ""}}});
    return node->print(Remote::route(options.name, "report", query), nullptr, "text");
  }
  ClusterClient client(options.nats.for_command("report"));
  const RulePtr rule = client.require_rule(options.name);
  const PeriodReport report = job_at_terminal(client, rule).report(options.period);
  return print_report(*rule, report, format);
}

int run_replay(const AuditOptions& options) {
  ReplayRequest request;
  request.list_up_to(options.limit);
  request.changed =
      rule_named(load_rule_file(options.rules, RuleUse::kServe), options.name, options.rules);
  if (auto node = options.remote()) {
    return node->print(Remote::route(options.name, "replay"),
                       {{"rules", request.changed->definition}, {"limit", options.limit}},
                       options.manner());
  }
  ClusterClient client(options.nats.for_command("replay"));
  const RulePtr rule = client.require_rule(options.name);
  const Replay replay = job_at_terminal(client, rule).replay(request);
  return print_replay(*rule, replay, options.json);
}

// A replay reads the copies, so it does not find a mistyped table, column or topic.
void check_changed_sources(const RuleChange& change) {
  for (std::uint32_t index = 0; index < change.next->sources.size(); ++index) {
    const Source& source = change.next->sources[index];
    const auto is_of_it = [&source](const std::string& line) {
      return line.starts_with("sources." + source.name + ".");
    };
    if ((source.inlet != Inlet::kPostgres && source.inlet != Inlet::kKafka) ||
        std::ranges::none_of(change.differences, is_of_it))
      continue;
    try {
      require_inlet_environment(source);
    } catch (const Error& error) {
      tell(fmt::format("warning: source {} is not checked: {}", source.name, error.what()));
      continue;
    }
    visit_outside(change.next, index, TapRequest::Purpose::kCheck);
  }
}

void confirm_change(const AuditOptions& options) {
  if (options.dry_run || options.yes) return;
  const std::string answer = options.json ? "" : ask_user("Apply this? [y/N]");
  if (answer != "y" && answer != "Y" && answer != "yes")
    throw Error("nothing was applied: answer y, or give --yes");
}

// Each is a route and its body.
int change_on_node(Remote& node, const AuditOptions& options,
                   std::vector<std::pair<std::string, nlohmann::json>> changes) {
  for (auto& [route, body] : changes) {
    body["dry_run"] = true;
    if (!options.json || options.dry_run)
      node.print(route, body, options.json ? "json" : "planned");
    body["dry_run"] = false;
  }
  if (options.dry_run) return kExitFine;
  confirm_change(options);
  int status = kExitFine;
  for (const auto& [route, body] : changes)
    status = std::max(status, node.print(route, body, options.manner()));
  return status;
}

int run_approval(const AuditOptions& options) {
  auto node = options.remote();
  if (!node && !options.dry_run)
    throw Error("an approval needs a proved identity: use recon login, or a named token");
  if (!node) {
    ClusterClient client(options.nats.for_command("apply"));
    const RuleChange change = plan_proposed_change(
        job_at_terminal(client, client.require_rule(options.name)), options.proposal);
    if (!options.json) print_plan(change);
    return print_change(change, options.json);
  }
  // What is approved must be what was shown.
  std::string id = options.proposal;
  if (id.empty()) {
    const nlohmann::json status = node->call("status?" + as_form({{"name", options.name}}));
    const nlohmann::json& proposal = status.at("reconciliations").at(options.name).at("proposal");
    if (proposal.is_null())
      throw Error(fmt::format("no change of {} waits for approval", options.name));
    id = proposal.at("id");
  }
  return change_on_node(*node, options,
                        {{Remote::route(options.name, "rule/approve"), {{"proposal", id}}}});
}

int run_ending(AuditOptions options) {
  if (auto node = options.remote()) {
    return node->print(
        Remote::route(options.name, options.cancels ? "rebuild/cancel" : "rule/decline"),
        Remote::members({{"--proposal", &options.proposal, ""}}), options.manner());
  }
  ClusterClient client(options.nats.for_command("apply"));
  const std::string name = client.require_rule(options.name)->name;
  return print_ended(options.cancels ? cancel_rebuild(client, name)
                                     : decline_change(client, name, options.proposal),
                     options.json);
}

// All are planned before any is made, so that a mistake in one changes none.
int run_apply(const AuditOptions& options) {
  if (const int ways = int{options.cancels} + int{options.approves} + int{options.declines};
      ways > 0) {
    if (ways > 1 || options.name.empty() || options.change.rebuilds ||
        (options.dry_run && !options.approves) || (!options.cancels && !options.rules.empty())) {
      throw Error(fmt::format("--{0} takes only a name, as in: recon apply checkout --{0}",
                              options.cancels    ? "cancel"
                              : options.approves ? "approve"
                                                 : "decline"));
    }
    return options.approves ? run_approval(options) : run_ending(options);
  }
  if (options.rules.empty()) throw Error("give the file with the changed rule: -c RULES");
  std::vector<RulePtr> rules = load_rule_file(options.rules, RuleUse::kServe);
  if (!options.name.empty()) rules = {rule_named(rules, options.name, options.rules)};
  if (options.change.rebuilds && rules.size() > 1)
    throw Error("the file has several reconciliations: name the one to rebuild");
  if (auto node = options.remote()) {
    std::vector<std::pair<std::string, nlohmann::json>> posts;
    posts.reserve(rules.size());
    for (const RulePtr& rule : rules) {
      posts.emplace_back(Remote::route(rule->name, "apply"),
                         nlohmann::json{{"rules", rule->definition},
                                        {"rebuild", options.change.rebuilds},
                                        {"from", options.change.from},
                                        {"by", login_name()}});
    }
    return change_on_node(*node, options, std::move(posts));
  }
  ClusterClient client(options.nats.for_command("apply"));
  std::vector<RuleChange> changes;
  bool has_news = false;
  for (const RulePtr& rule : rules) {
    const ChangeRequest request{rule, options.change.rebuilds, options.change.from};
    changes.push_back(
        plan_change(job_at_terminal(client, client.require_rule(rule->name)), request));
    check_changed_sources(changes.back());
    has_news = has_news || changes.back().is_news();
    if (!options.json) print_plan(changes.back());
  }
  if (has_news) confirm_change(options);
  int status = kExitFine;
  for (RuleChange& change : changes) {
    if (!options.dry_run) make_change(client, change);
    status = std::max(status, print_change(change, options.json));
  }
  return status;
}

}  // namespace

Command apply_command() {
  const auto options = std::make_shared<AuditOptions>();
  return {"apply", "Change a running rule, after showing what that does",
          "recon apply -c recon.yaml --dry-run\n"
          "recon apply -c recon.yaml checkout --rebuild\n"
          "recon apply checkout --cancel",
          options->after(
              {{"NAME", &options->name, "Only this reconciliation of the file"},
               {"-c,--config", &options->rules, "The file with the changed rule", "RULES"},
               {"--dry-run", &options->dry_run, "Only show it"},
               {"--rebuild", &options->change.rebuilds,
                "Read the retained inputs again under the new rule"},
               {"--from", &options->change.from,
                "Rebuild only from this time, date or how long ago", "TIME"},
               {"--cancel", &options->cancels, "End the rebuild that is under way"},
               {"--approve", &options->approves, "Make the change that waits for a second person"},
               {"--decline", &options->declines, "Turn that change down"},
               {"--proposal", &options->proposal, "Only if it is the one with this id", "ID"},
               {"-y,--yes", &options->yes, "Do not ask for confirmation"}}),
          [options] { return run_apply(*options); }};
}

Command verify_command() {
  const auto options = std::make_shared<AuditOptions>();
  return {"verify", "Check the published outcomes against their chain and the log",
          "recon verify checkout\n"
          "recon verify checkout --against yesterday.json",
          options->around({{"--against", &options->against,
                            "Also check the chain heads in this JSON report", "FILE"}}),
          [options] { return run_verify(*options); }};
}

Command report_command() {
  const auto options = std::make_shared<AuditOptions>();
  return {"report", "Give a period's money, control totals, breaks, resolutions and chain heads",
          "recon report checkout --from 24h\n"
          "recon report checkout --month 2026-03 --format xlsx > march.xlsx\n"
          "recon report checkout --from 2026-03-01 --to 2026-03-02 --html > march-1.html",
          options->around(concatenated<Option>(
              {options->period.options(),
               {one_of({"text", "json", "html", "xlsx"},
                       {"--format", &options->format, "text, json, html or xlsx (default text)",
                        "FORMAT"}),
                {"--html", &options->html, "Print one self-contained page"}}})),
          [options] { return run_report(*options); }};
}

Command replay_command() {
  const auto options = std::make_shared<AuditOptions>();
  return {
      "replay", "Show which verdicts a changed rule would give the retained inputs",
      "recon replay -c changed.yaml checkout",
      options->around(
          {{"-c,--config", &options->rules, "The file with the changed rule", "RULES", "", true},
           {"--limit", &options->limit, "List up to this many keys (default 1000)", "N"}}),
      [options] { return run_replay(*options); }};
}

}  // namespace recon
