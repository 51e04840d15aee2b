#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/nats_options.h"
#include "app/ops/login_name.h"
#include "app/ops/parked.h"
#include "app/print/print.h"
#include "base/terminal.h"

namespace recon {
namespace {

struct ParkedOptions : RequestOptions<ParkedRequest> {
  bool retry = false;
  bool discard = false;
  bool drops = false;
};

int run_parked(ParkedOptions options) {
  if (options.request.by.empty()) options.request.by = login_name();
  if (int{options.retry} + int{options.discard} + int{options.drops} > 1)
    throw Error("give either --retry or --discard or --drop-backlog, not both");
  ParkedRequest& request = options.request;
  const char* const deed = options.retry     ? "retry"
                           : options.discard ? "discard"
                           : options.drops   ? "drop"
                                             : nullptr;
  if (auto node = options.remote()) {
    if (deed != nullptr)
      return node->print(Remote::route(options.name, fmt::format("parked/{}", deed)),
                         Remote::members(request.options()), options.manner());
    if (!request.ids.empty()) throw Error("a node lists them by --target, and not by their ids");
    return node->print(Remote::route(options.name, "parked", {request.target_option()}), nullptr,
                       options.manner());
  }
  ClusterClient client(options.nats.for_command("parked"));
  const RulePtr rule = client.require_rule(options.name);
  if (options.retry) return print_retried(retry_parked(client, rule, request), options.json);
  if (options.discard) return print_discarded(discard_parked(client, rule, request), options.json);
  if (options.drops) return print_dropped(drop_target_backlog(client, rule, request), options.json);
  return print_parked(client, rule, request, options.json);
}

}  // namespace

Command parked_command() {
  const auto own = std::make_shared<ParkedOptions>();
  std::vector<Option> all = own->request.options();
  all.insert(std::ranges::find(all, "--by", &Option::names),
             {{"--retry", &own->retry, "Send them again, with a new set of attempts"},
              {"--discard", &own->discard, "Delete them; the outcomes themselves stay"},
              {"--drop-backlog", &own->drops, "Give up all that has yet to be sent to --target"}});
  return {"parked", "List, retry or discard webhooks and repairs that finally failed",
          "recon parked checkout\n"
          "recon parked checkout --retry --target page\n"
          "recon parked checkout --discard checkout-7-1042.page",
          own->around(all), [own] { return run_parked(*own); }};
}

}  // namespace recon
