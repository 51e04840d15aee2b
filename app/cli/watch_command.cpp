#include <fmt/format.h>

#include <algorithm>

#include "app/cli/nats_options.h"
#include "app/ops/break_filter.h"
#include "app/ops/outcome_feed.h"
#include "app/render/outcome_line.h"
#include "base/interruption.h"
#include "base/terminal.h"

namespace recon {
namespace {

constexpr Nanos kInterruptionCheck = 100 * kMillisecond;

struct WatchOptions : ClusterOptions {
  std::vector<std::string> keys;
  bool all = false;
};

void show(const WatchOptions& options, const std::string& body, bool colour) {
  if (options.json && options.keys.empty()) return write_output(body + "\n");
  const OutcomeLine line = outcome_line(body);
  if (!options.keys.empty() && std::ranges::count(options.keys, line.key) == 0) return;
  write_output((options.json ? body : line.render(colour)) + "\n");
}

int run_watch(WatchOptions options) {
  catch_interruptions();
  ClusterClient client(options.nats.for_command("watch"));
  const RulePtr rule = client.require_rule(options.name);
  for (std::string& key : options.keys) key = held_key(client, rule, key);
  OutcomeFeed feed(client, Names{options.name},
                   options.all ? OutcomeFeed::From::kStart : OutcomeFeed::From::kNow, tell);
  tell(fmt::format("Watching {} {}. Ctrl-C ends it.", options.name,
                   options.all ? "from its oldest outcome" : "from now on"));
  if (rule->matched == MatchedMode::kCount) {
    tell("Its rule says matched: count, so most matches are not published.");
  }
  const bool colour = wants_colour(stdout);
  while (!interrupted()) {
    for (const std::string& body : feed.next(kInterruptionCheck)) show(options, body, colour);
    flush_output();
  }
  return kExitFine;
}

}  // namespace

Command watch_command() {
  const auto options = std::make_shared<WatchOptions>();
  options->needs_nats = true;
  return {"watch", "Follow a reconciliation's outcomes as they are published",
          "recon watch checkout\n"
          "recon watch checkout A-1001 A-1002 --all\n"
          "recon watch checkout --json",
          options->around({
              {"KEY", &options->keys, "Show only these keys"},
              {"--all", &options->all, "Begin with the oldest outcome that is kept"},
          }),
          [options] { return run_watch(*options); }};
}

}  // namespace recon
