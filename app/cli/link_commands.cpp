#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/cli/nats_options.h"
#include "app/ops/linker.h"
#include "app/ops/login_name.h"
#include "app/print/print.h"
#include "base/terminal.h"

namespace recon {
namespace {

using LinkOptions = RequestOptions<LinkRequest>;
using LinkOperation = LinkResult (*)(ClusterClient&, const RulePtr&, const LinkRequest&);

int run_by_hand(std::string_view command, LinkOperation operation, LinkOptions options) {
  if (options.request.by.empty()) options.request.by = login_name();
  if (auto node = options.remote()) {
    nlohmann::json body = Remote::members(options.request.options());
    body["keys"] = options.request.keys;
    return node->print(Remote::route(options.name, command), body, options.manner());
  }
  ClusterClient client(options.nats.for_command(command));
  return print_linked(operation(client, client.require_rule(options.name), options.request),
                      options.json);
}

Command by_hand(Command command, const char* keys_help, LinkOperation operation) {
  const auto options = std::make_shared<LinkOptions>();
  const Option keys{"KEY", &options->request.keys, keys_help, "", "", true};
  command.options = options->around(concatenated<Option>({{keys}, options->request.options()}));
  command.run = [name = command.name, operation, options] {
    return run_by_hand(name, operation, *options);
  };
  return command;
}

}  // namespace

Command link_command() {
  return by_hand(
      {"link", "Link records that belong together, with who and why on record",
       "recon link receivables invoices:1001 bank:TX-7\n"
       "recon link receivables invoices:1 invoices:2 bank:TX-8 --reason \"paid as one\"\n"
       R"(recon link books 'invoices:1 in ["acme"]' 'bank:TX-9 in ["acme"]')"},
      "Keys of both sources; all that they are linked to joins them", link_keys);
}

Command unlink_command() {
  return by_hand({"unlink", "Undo a link or dismiss a suggestion, so that no pass makes it again",
                  "recon unlink receivables invoices:1001 --by ana --reason \"another customer\"\n"
                  "recon unlink receivables invoices:1002 bank:TX-7"},
                 "One key of a link, or all the keys of a suggestion", unlink_keys);
}

}  // namespace recon
