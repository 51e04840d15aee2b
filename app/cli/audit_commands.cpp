// recon verify, report, replay and apply.
#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "app/cli/asking.h"
#include "app/cli/nats_options.h"
#include "app/ops/audit_jobs.h"
#include "app/ops/outside.h"
#include "app/render/audit_output.h"
#include "app/render/change_output.h"
#include "base/progress_bar.h"
#include "base/terminal.h"
#include "formats/files/input_file.h"
#include "formats/rules/file.h"
#include "formats/rules/inlet.h"

namespace recon {
namespace {

constexpr std::size_t kMaxReportBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxListedChanges = 1'000'000;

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

std::string read_report(const std::string& path) try {
  std::string text = read_file_start(path, kMaxReportBytes + 1);
  if (text.size() <= kMaxReportBytes) return text;
  throw Error(fmt::format("cannot read the report {}: it is over 64 MiB", path));
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot read the report {}: {}", path, error.code().message()));
}

int run_verify(const AuditOptions& options) {
  const std::string report = options.against.empty() ? "" : read_report(options.against);
  ClusterClient client(options.nats.for_command("verify"));
  const RulePtr rule = client.require_rule(options.name);
  VerifyRequest request;
  if (!options.against.empty()) {
    request.against =
        heads_in_report(nlohmann::json::parse(report, nullptr, false), *rule, options.against);
  }
  const Verification result = job_at_terminal(client, rule).verify(request);
  write_output(options.json ? verification_json(*rule, result) + "\n"
                            : verification_text(*rule, result, wants_colour(stdout)));
  return result.problems.empty() ? kExitFine : kExitFindings;
}

std::string chosen_format(const AuditOptions& options) {
  std::string format = options.format;
  for (const auto& [is_set, name] : {std::pair(options.json, "json"), {options.html, "html"}}) {
    if (!is_set) continue;
    if (!format.empty() && format != name) throw Error("give one of --json, --html and --format");
    format = name;
  }
  if (format.empty()) return "text";
  if (format == "text" || format == "json" || format == "html") return format;
  throw Error(fmt::format("--format is \"{}\", but must be text, json or html", format));
}

int run_report(const AuditOptions& options) {
  const std::string format = chosen_format(options);
  ClusterClient client(options.nats.for_command("report"));
  const RulePtr rule = client.require_rule(options.name);
  const PeriodReport report = job_at_terminal(client, rule).report(options.period);
  if (format == "text") write_output(report_text(*rule, report, wants_colour(stdout)));
  if (format == "json") write_output(report_json(*rule, report) + "\n");
  if (format == "html") write_output(report_html(*rule, report));
  return report.is_all_clear() ? kExitFine : kExitFindings;
}

std::size_t limit_of(const std::string& text) {
  std::size_t limit = SIZE_MAX;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, limit).ptr == end && limit <= kMaxListedChanges)
    return limit;
  throw Error(fmt::format("--limit is \"{}\", but must be a number up to {}", text,
                          with_thousands(kMaxListedChanges)));
}

int run_replay(const AuditOptions& options) {
  ReplayRequest request;
  if (!options.limit.empty()) request.most_listed = limit_of(options.limit);
  request.changed =
      rule_named(load_rule_file(options.rules, RuleUse::kServe), options.name, options.rules);
  ClusterClient client(options.nats.for_command("replay"));
  const RulePtr rule = client.require_rule(options.name);
  const Replay replay = job_at_terminal(client, rule).replay(request);
  write_output(options.json ? replay_json(*rule, replay) + "\n"
                            : replay_text(*rule, replay, wants_colour(stdout)));
  // Inputs that have aged are the normal state of a cluster, so they are only named.
  const bool is_fine = replay.changed == 0 && replay.keys > 0 && !replay.ends_earlier;
  return is_fine ? kExitFine : kExitFindings;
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

int run_cancel(const AuditOptions& options) {
  if (options.name.empty() || options.dry_run || options.change.rebuilds)
    throw Error("--cancel takes only a name, as in: recon apply checkout --cancel");
  ClusterClient client(options.nats.for_command("apply"));
  const std::uint32_t version = cancel_rebuild(client, client.require_rule(options.name)->name);
  write_output(options.json ? cancellation_json(options.name, version) + "\n"
                            : fmt::format("The rebuild of {} as version {} is cancelled\n",
                                          options.name, version));
  return kExitFine;
}

// All are planned before any is made, so that a mistake in one changes none.
int run_apply(const AuditOptions& options) {
  if (options.cancels) return run_cancel(options);
  if (options.rules.empty()) throw Error("give the file with the changed rule: -c RULES");
  std::vector<RulePtr> rules = load_rule_file(options.rules, RuleUse::kServe);
  if (!options.name.empty()) rules = {rule_named(rules, options.name, options.rules)};
  if (options.change.rebuilds && rules.size() > 1)
    throw Error("the file has several reconciliations: name the one to rebuild");
  ClusterClient client(options.nats.for_command("apply"));
  std::vector<RuleChange> changes;
  bool has_news = false;
  for (const RulePtr& rule : rules) {
    const ChangeRequest request{rule, options.change.rebuilds, options.change.from};
    changes.push_back(
        plan_change(job_at_terminal(client, client.require_rule(rule->name)), request));
    check_changed_sources(changes.back());
    has_news = has_news || changes.back().is_news();
    if (!options.json) write_output(planned_change_text(changes.back(), wants_colour(stdout)));
  }
  if (has_news && !options.dry_run && !options.yes) {
    const std::string answer = options.json ? "" : ask_user("Apply this? [y/N]");
    if (answer != "y" && answer != "Y" && answer != "yes")
      throw Error("nothing was applied: answer y, or give --yes");
  }
  int status = kExitFine;
  for (RuleChange& change : changes) {
    if (!options.dry_run) make_change(client, change);
    write_output(options.json ? change_json(change) + "\n" : made_change_text(change));
    if (change.is_stored && !change.is_in_force && !change.rebuild) status = kExitFailed;
  }
  return status;
}

}  // namespace

Command apply_command() {
  const auto options = std::make_shared<AuditOptions>();
  return {
      "apply", "Change a running rule, after showing what that does",
      "recon apply -c recon.yaml --dry-run\n"
      "recon apply -c recon.yaml checkout --rebuild\n"
      "recon apply checkout --cancel",
      options->after({{"NAME", &options->name, "Only this reconciliation of the file"},
                      {"-c,--config", &options->rules, "The file with the changed rule", "RULES"},
                      {"--dry-run", &options->dry_run, "Only show it"},
                      {"--rebuild", &options->change.rebuilds,
                       "Read the retained inputs again under the new rule"},
                      {"--from", &options->change.from,
                       "Rebuild only from this time, date or how long ago", "TIME"},
                      {"--cancel", &options->cancels, "End the rebuild that is under way"},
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
  return {"report", "Give a period's control totals, breaks, resolutions and chain heads",
          "recon report checkout --from 24h\n"
          "recon report checkout --from 2026-03-01 --to 2026-03-02 --html > march-1.html",
          options->around(concatenated<Option>(
              {options->period.options(),
               {one_of({"text", "json", "html"}, {"--format", &options->format,
                                                  "text, json or html (default text)", "FORMAT"}),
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
