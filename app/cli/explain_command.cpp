
#include "app/cli/nats_options.h"
#include "app/ops/explain.h"
#include "app/print/print.h"

namespace recon {
namespace {

int run_explain(RequestOptions<ExplainRequest> options) {
  if (auto node = options.remote())
    return node->print(Remote::route(options.name, "explain", options.request.options()), nullptr,
                       options.manner());
  ClusterClient client(options.nats.for_command("explain"));
  return print_explanation(explain_key(client, client.require_rule(options.name), options.request),
                           options.json);
}

}  // namespace

Command explain_command() {
  const auto options = std::make_shared<RequestOptions<ExplainRequest>>();
  return {"explain", "Show what happened to one key, and what it waits for",
          "recon explain checkout A-1001\n"
          "recon explain checkout A-1001 --payloads\n"
          "recon explain stock '[\"berlin\",\"sku-7\"]' --json",
          options->around(options->request.options()), [options] { return run_explain(*options); }};
}

}  // namespace recon
