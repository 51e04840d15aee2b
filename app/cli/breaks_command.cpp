#include <fmt/format.h>

#include "app/cli/nats_options.h"
#include "app/ops/breaks.h"
#include "app/print/print.h"
#include "base/terminal.h"

namespace recon {
namespace {

struct BreaksOptions : RequestOptions<BreaksRequest> {
  std::string format;
  bool csv = false;
  bool all = false;

  [[nodiscard]] std::string chosen_format() const {
    std::vector<std::string> chosen;
    if (!format.empty()) chosen.push_back(format);
    if (csv && format != "csv") chosen.emplace_back("csv");
    if (json && format != "jsonl") chosen.emplace_back("jsonl");
    if (chosen.empty()) return "table";
    if (chosen.size() > 1) throw Error("give only one of --format, --csv and --json");
    if (chosen[0] != "table" && chosen[0] != "jsonl" && chosen[0] != "csv") {
      throw Error(fmt::format("--format is \"{}\"; give table, jsonl or csv", format));
    }
    return chosen[0];
  }
};

int run_breaks(BreaksOptions options) {
  const BreaksRequest& request = options.request;
  const std::string format = options.chosen_format();
  if (options.all && !request.limit.empty()) throw Error("give --all or --limit, not both");
  if (auto node = options.remote()) {
    return node->print(
        Remote::route(options.name, "breaks", options.request.options()), nullptr,
        format + (options.all ? ", all" : "") + (request.only_totals ? ", count" : ""));
  }
  ClusterClient client(options.nats.for_command("breaks"));
  return print_breaks(client, client.require_rule(options.name), request, format, options.all);
}

}  // namespace

Command breaks_command() {
  const auto options = std::make_shared<BreaksOptions>();
  std::vector<Option> own = concatenated<Option>(
      {options->request.options(),
       {{"--all", &options->all, "Show them all, also in a table"},
        {"--count", &options->request.only_totals, "Show only the count and the value at risk"},
        one_of({"table", "jsonl", "csv"},
               {"--format", &options->format, "table (the default), jsonl or csv", "FORMAT"}),
        {"--csv", &options->csv, "The same as --format csv"}}});
  return {"breaks", "List the open breaks, with their count and the value at risk",
          "recon breaks checkout\n"
          "recon breaks checkout --missing payments --older-than 1h --sort at_risk\n"
          "recon breaks checkout --count --json\n"
          "recon breaks checkout --csv > breaks.csv",
          options->around(std::move(own)), [options] { return run_breaks(*options); }};
}

}  // namespace recon
