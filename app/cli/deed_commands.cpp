#include <fmt/format.h>

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "app/cli/nats_options.h"
#include "app/ops/login_name.h"
#include "app/ops/resolver.h"
#include "app/print/print.h"
#include "base/interruption.h"
#include "base/progress_bar.h"
#include "base/terminal.h"
#include "base/text.h"

namespace recon {
namespace {

struct ResolveOptions : RequestOptions<ResolveRequest> {
  BreakWords words;
  std::string seen;
  bool all = false;
  bool yes = false;
};

void check_choice(const ResolveOptions& options) {
  const ResolveRequest& request = options.request;
  BreakWords words = options.words;
  if (options.all) words.decided_by.clear();  // which only says as of when
  const int ways = int{!request.keys.empty()} + int{words != BreakWords()} + int{options.all};
  if (ways != 1) {
    throw Error(fmt::format("{}: name keys, or give a filter such as --status missing, or --all",
                            ways == 0 ? "which keys?" : "choose one way"));
  }
}

void ask_to_go_on(Deed kind) {
  write_output("Go on? [y/N] ");
  flush_output();
  std::string typed;
  std::getline(std::cin, typed);
  if (trim(typed) != "y" && trim(typed) != "yes")
    throw Error(fmt::format("nothing was {}", words_for(kind).past));
}

bool asks_first(const ResolveOptions& options) {
  const Deed kind = options.request.kind;
  const bool is_light =
      (kind == Deed::kAssign || kind == Deed::kComment) && !options.request.keys.empty();
  return !is_light && options.seen.empty() && !options.yes && !options.json && is_terminal(stdin) &&
         is_terminal(stdout);
}

std::string seen_in(const std::string& path) {
  std::ifstream file(path);
  if (!file) {
    throw Error(fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  }
  const auto shown = nlohmann::json::parse(file, nullptr, false);
  if (!shown.contains("seen") || !shown["seen"].is_string()) {
    throw Error(fmt::format("{} is not what recon resolve --dry-run --json prints", path));
  }
  return shown["seen"];
}

int run_on_node(Remote& node, ResolveOptions options) {
  ResolveRequest& request = options.request;
  const std::string route = Remote::route(options.name, words_for(request.kind).verb);
  nlohmann::json body = Remote::members(request.options());
  if (!request.keys.empty()) body["keys"] = request.keys;
  if (request.keys.empty()) body["filter"] = Remote::members(options.words.options());
  if (!options.seen.empty()) body["seen"] = seen_in(options.seen);
  if (asks_first(options) && !request.dry_run) {
    nlohmann::json trial = body;
    trial["dry_run"] = true;
    const nlohmann::json found = node.call(route, trial);
    trial["seen"] = body["seen"] = found.at("seen");
    if (found.at("matched") != 0 && node.print(route, trial, "found") == kExitFine)
      ask_to_go_on(request.kind);
  }
  return node.print(route, body, options.manner());
}

int run_deed(ResolveOptions options) {
  check_choice(options);
  ResolveRequest& own = options.request;
  if (own.by.empty() && own.kind != Deed::kResolve) own.by = login_name();
  if (auto node = options.remote()) return run_on_node(*node, options);
  if (own.kind == Deed::kResolve && !own.dry_run && (own.by.empty() || own.reason.empty()))
    throw Error("--by WHO and --reason TEXT are needed, since they go on record");
  ClusterClient client(options.nats.for_command(words_for(own.kind).verb));
  const RulePtr rule = client.require_rule(options.name);
  ResolveRequest request = own;
  if (request.keys.empty()) request.filter = options.words;
  if (!options.seen.empty()) request.seen.emplace(seen_in(options.seen));
  if (asks_first(options) && !request.dry_run) {
    request.confirm = [](const ResolveResult& found) {
      print_found(found);
      ask_to_go_on(found.kind);
    };
  }
  std::optional<ProgressBar> bar;
  request.is_given_up = interrupted;
  request.on_progress = [&bar, shown = std::uint64_t{0}](std::uint64_t done,
                                                         std::uint64_t total) mutable {
    if (!bar) {
      catch_interruptions();  // from here on, there is something to account for
      bar.emplace("Keys", total);
    }
    bar->advance(done - std::exchange(shown, done));
  };
  const ResolveResult result = resolve_keys(client, rule, std::move(request));
  bar.reset();

  return print_resolved(*rule, result, !own.keys.empty(), options.json);
}

Command deed_command(Deed kind, const char* summary, const char* examples) {
  const auto options = std::make_shared<ResolveOptions>();
  options->request.kind = kind;
  const bool takes_filter = kind != Deed::kReopen;
  std::vector<Option> all = concatenated<Option>(
      {{Option{"KEY", &options->request.keys, "The keys", "", "", !takes_filter}},
       options->request.options(),
       {{"--seen", &options->seen, "Only what this JSON of a dry run showed, unchanged", "FILE"},
        {"-y,--yes", &options->yes, "Do not ask at a terminal"}}});
  if (takes_filter) {
    all = concatenated<Option>(
        {all,
         {Option{"--all", &options->all, "Every break, in place of keys or a filter"}},
         options->words.options()});
  }
  return {words_for(kind).verb, summary, examples, options->around(std::move(all)),
          [options] { return run_deed(*options); }};
}

}  // namespace

Command resolve_command() {
  return deed_command(
      Deed::kResolve, "Close breaks, with who and why on record",
      "recon resolve checkout A-1001 --by ana --reason \"paid by transfer\"\n"
      "recon resolve checkout --missing ledger --older-than 2d --dry-run\n"
      "recon resolve checkout --max-at-risk 0.05 --by ana --reason \"written off\"");
}

Command approve_command() {
  return deed_command(
      Deed::kApprove, "Approve a resolution or a link as its second person",
      "recon approve checkout A-1001\nrecon approve checkout --awaiting me --dry-run");
}

Command decline_command() {
  return deed_command(Deed::kDecline, "Turn such a request down, or take your own back",
                      R"(recon decline checkout A-1001 --reason "ask the bank first")");
}

Command reopen_command() {
  return deed_command(Deed::kReopen, "Undo a resolution",
                      R"(recon reopen checkout A-1001 --reason "the transfer bounced")");
}

Command assign_command() {
  return deed_command(Deed::kAssign, "Give keys an owner",
                      "recon assign checkout A-1001 --to me\nrecon assign checkout --missing "
                      "ledger --owner nobody --to ben");
}

Command comment_command() {
  return deed_command(Deed::kComment, "Add a note to keys",
                      R"(recon comment checkout A-1001 --text "asked the bank")");
}

}  // namespace recon
