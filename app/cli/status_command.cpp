#include "app/cli/nats_options.h"
#include "app/http/message.h"
#include "app/ops/cluster_client.h"
#include "app/print/print.h"
#include "cluster/membership/overview.h"

namespace recon {
namespace {

int run_status(const ClusterOptions& options) {
  if (auto node = options.remote())
    return node->print(
        options.name.empty() ? "status" : "status?" + as_form({{"name", options.name}}), nullptr,
        options.manner());
  ClusterClient client(options.nats.for_command("status"));
  Overview overview =
      client.persist([&] { return gather_overview(client.loop(), client.broker()); });
  if (!options.name.empty()) {
    if (!overview.reconciliations.contains(options.name)) client.fail_unknown(options.name);
    const auto is_another = [&options](const auto& entry) { return entry.first != options.name; };
    std::erase_if(overview.reconciliations, is_another);
    for (NodeOverview& node : overview.nodes) std::erase_if(node.reconciliations, is_another);
  }
  return print_status(overview, options.json);
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<ClusterOptions>();
  return {"status", "Show the cluster's totals, nodes, backlog and storage",
          "recon status\n"
          "recon status checkout --json",
          options->after({{"NAME", &options->name, "Show only this reconciliation"}}),
          [options] { return run_status(*options); }};
}

}  // namespace recon
