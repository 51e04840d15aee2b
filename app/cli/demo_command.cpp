#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>

#include "app/cli/command.h"
#include "app/cli/nats_options.h"
#include "app/demo/demo.h"
#include "app/demo/shop.h"
#include "base/error.h"
#include "base/terminal.h"

namespace recon {
namespace {

constexpr std::size_t kMostNodes = 6;  // each still gets two of the rule's shards

struct DemoOptions : ClusterOptions {
  std::string nodes;
  std::string duration;
  std::string kill_after;
  bool traffic_only = false;
};

Nanos span_of(std::string_view option, const std::string& text) {
  if (text.empty()) return kNever;
  if (const auto span = parse_duration(text)) return *span;
  throw Error(fmt::format("{} takes a duration such as 30s or 5m, not \"{}\"", option, text));
}

DemoSettings demo_settings(const DemoOptions& options) {
  // NATS_URL may be left over from other work, and is then no mistake.
  const char* const ambient = std::getenv("NATS_URL");
  const std::string& nats = options.nats.urls;
  if (options.json || (!nats.empty() && (ambient == nullptr || nats != ambient))) {
    throw Error("--nats and --json need --traffic-only; the whole demo runs its own NATS server");
  }
  std::size_t nodes = DemoSettings().nodes;
  if (!options.nodes.empty() &&
      (!absl::SimpleAtoi(options.nodes, &nodes) || nodes < 1 || nodes > kMostNodes)) {
    throw Error(
        fmt::format("--nodes takes a number from 1 to {}, not \"{}\"", kMostNodes, options.nodes));
  }
  return {nodes, span_of("--duration", options.duration),
          span_of("--kill-after", options.kill_after)};
}

void run_traffic(const DemoOptions& options) {
  if (!options.nodes.empty() || !options.kill_after.empty()) {
    throw Error("--traffic-only runs no nodes, so leave out --nodes and --kill-after");
  }
  const Nanos duration = span_of("--duration", options.duration);
  const std::uint64_t stored = run_demo_shop(options.nats.for_command("demo"), duration);
  write_output(options.json ? fmt::format("{{\"events\":{}}}\n", stored)
                            : fmt::format("NATS stored {} events.\n", stored));
}

}  // namespace

Command demo_command() {
  const auto options = std::make_shared<DemoOptions>();
  options->needs_nats = true;
  return {"demo", "Run a whole cluster on this machine, with traffic to look at",
          "recon demo\n"
          "recon demo --duration 30s --kill-after 10s\n"
          "recon demo --traffic-only --nats nats://nats:4222",
          options->after({
              {"--duration", &options->duration, "End after this long, not on Ctrl-C", "DURATION"},
              {"--nodes", &options->nodes, "How many nodes to run (default 3)", "N"},
              {"--kill-after", &options->kill_after,
               "Kill a node after this long, as the key k does", "DURATION"},
              {"--traffic-only", &options->traffic_only,
               "Only publish the shop's events, to the NATS that the options below name"},
          }),
          [options] {
            if (options->traffic_only) {
              run_traffic(*options);
            } else {
              run_demo(demo_settings(*options));
            }
            return kExitFine;
          }};
}

}  // namespace recon
