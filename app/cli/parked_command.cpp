#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/login_name.h"
#include "app/cli/nats_options.h"
#include "app/ops/json_value.h"
#include "app/ops/parked.h"
#include "base/terminal.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kParkedKeyWidth = 40;

struct ParkedOptions : RequestOptions<ParkedRequest> {
  bool retry = false;
  bool discard = false;
};

std::string messages(std::uint64_t count) { return counted(count, "message"); }

void print_parked(ClusterClient& client, const RulePtr& rule, const ParkedOptions& options) {
  Table table({{"ID"}, {"KEY"}, {"ATTEMPTS", Table::Align::kRight}, {"PARKED"}, {"ERROR"}});
  std::uint64_t count = 0;
  for_each_parked(client, rule, options.request, [&](const ParkedItem& parked) {
    ++count;
    const Json json = parked_json(parked);
    if (options.json) {
      write_output(dumped(json) + "\n");
      return true;
    }
    table.add_row({parked.item.id(), shortened(printable(text_of(json["key"])), kParkedKeyWidth),
                   std::to_string(parked.attempts), format_time(parked.time), parked.error});
    return true;
  });
  if (options.json) return;
  if (count > 0) write_output(table.render(wants_colour(stdout)));
  flush_output();
  tell(count == 0 ? "Nothing is parked."
                  : messages(count) + " parked; add --retry or --discard to act on them.");
}

int run_parked(ParkedOptions options) {
  if (options.request.by.empty()) options.request.by = login_name();
  if (options.retry && options.discard) throw Error("give either --retry or --discard, not both");
  ClusterClient client(options.nats.for_command("parked"));
  const RulePtr rule = client.require_rule(options.name);
  const bool json = options.json;
  if (options.retry) {
    const Retried result = retry_parked(client, rule, options.request);
    write_output(json ? result.json() + "\n"
                      : fmt::format("Queued {} again.\n", messages(result.retried)));
    if (result.without_target > 0) {
      tell(fmt::format("Left {} whose target is no longer in the rule; --discard removes those.",
                       messages(result.without_target)));
    }
  } else if (options.discard) {
    const Discarded result = discard_parked(client, rule, options.request);
    write_output(json ? result.json() + "\n"
                      : fmt::format("Discarded {}.\n", messages(result.count)));
  } else {
    print_parked(client, rule, options);
  }
  return kExitFine;
}

}  // namespace

Command parked_command() {
  const auto own = std::make_shared<ParkedOptions>();
  std::vector<Option> all = own->request.options();
  all.insert(std::ranges::find(all, "--by", &Option::names),
             {{"--retry", &own->retry, "Send them again, with a new set of attempts"},
              {"--discard", &own->discard, "Delete them; the outcomes themselves stay"}});
  return {"parked", "List, retry or discard webhooks and repairs that finally failed",
          "recon parked checkout\n"
          "recon parked checkout --retry --target page\n"
          "recon parked checkout --discard checkout-7-1042.page",
          own->around(all), [own] { return run_parked(*own); }};
}

}  // namespace recon
