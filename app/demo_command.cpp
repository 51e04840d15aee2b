#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <memory>

#include "app/command.h"
#include "app/demo.h"
#include "engine/error.h"

namespace recon {
namespace {

constexpr std::size_t kMostNodes = 6;  // each still gets two of the rule's shards

struct DemoOptions {
  std::string nodes = "3";
  std::string duration;
  std::string kill_after;
};

Nanos span_of(std::string_view option, const std::string& text) {
  if (text.empty()) return kNever;
  if (const auto span = parse_duration(text)) return *span;
  throw Error(fmt::format("{} takes a duration such as 30s or 5m, not \"{}\"", option, text));
}

DemoSettings settings_of(const DemoOptions& options) {
  std::size_t nodes = 0;
  if (!absl::SimpleAtoi(options.nodes, &nodes) || nodes < 1 || nodes > kMostNodes) {
    throw Error(
        fmt::format("--nodes takes a number from 1 to {}, not \"{}\"", kMostNodes, options.nodes));
  }
  return {nodes, span_of("--duration", options.duration),
          span_of("--kill-after", options.kill_after)};
}

}  // namespace

Command demo_command() {
  const auto options = std::make_shared<DemoOptions>();
  return {"demo",
          "Run a whole cluster on this machine, with traffic to look at",
          "recon demo\n"
          "recon demo --duration 30s --kill-after 10s",
          {
              {"--duration", &options->duration, "End after this long, not on Ctrl-C", "DURATION"},
              {"--nodes", &options->nodes, "How many nodes to run (default 3)", "N"},
              {"--kill-after", &options->kill_after,
               "Kill a node after this long, as the key k does", "DURATION"},
          },
          [options] {
            run_demo(settings_of(*options));
            return kExitFine;
          }};
}

}  // namespace recon
