#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/cli/nats_options.h"
#include "app/ops/login_name.h"
#include "app/ops/rejections.h"
#include "app/print/print.h"
#include "base/interruption.h"
#include "base/terminal.h"

namespace recon {
namespace {

int run_rejected(RequestOptions<RejectedRequest> options) {
  if (auto node = options.remote())
    return node->print(Remote::route(options.name, "rejected", options.request.options()), nullptr,
                       options.manner());
  ClusterClient client(options.nats.for_command("rejected"));
  return print_rejected(client, client.require_rule(options.name), options.request, options.json);
}

int run_redrive(RequestOptions<RedriveRequest> options) {
  if (auto node = options.remote()) {
    if (options.request.by.empty()) options.request.by = login_name();
    return node->print(Remote::route(options.name, "redrive"),
                       Remote::members(options.request.options()), options.manner());
  }
  ClusterClient client(options.nats.for_command("redrive"));
  const RulePtr rule = client.require_rule(options.name);
  RedriveRequest request = options.request;
  request.is_given_up = [is_first = true]() mutable {
    if (std::exchange(is_first, false)) catch_interruptions();  // there is something to account for
    return interrupted();
  };
  return print_redriven(redrive(client, rule, std::move(request)), options.json);
}

}  // namespace

Command rejected_command() {
  const auto options = std::make_shared<RequestOptions<RejectedRequest>>();
  return {"rejected", "List the events that could not be read",
          "recon rejected checkout\n"
          "recon rejected checkout --source payments --json",
          options->around(options->request.options()),
          [options] { return run_rejected(*options); }};
}

Command redrive_command() {
  const auto options = std::make_shared<RequestOptions<RedriveRequest>>();
  return {"redrive", "Read rejected events again, under a mended rule",
          "recon redrive checkout --dry-run\n"
          "recon redrive checkout --source payments\n"
          "recon redrive checkout checkout-7-1042",
          options->around(options->request.options()), [options] { return run_redrive(*options); }};
}

}  // namespace recon
