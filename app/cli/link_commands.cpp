#include <fmt/format.h>

#include "app/cli/login_name.h"
#include "app/cli/nats_options.h"
#include "app/ops/linker.h"
#include "app/render/outcome_line.h"
#include "base/terminal.h"

namespace recon {
namespace {

using LinkOptions = RequestOptions<LinkRequest>;
using LinkOperation = LinkResult (*)(ClusterClient&, const RulePtr&, const LinkRequest&);

std::string deed_text(const LinkResult& result) {
  const char* const verb = result.deed == Activity::Kind::kLinked ? "Linked"
                           : result.deed == Activity::Kind::kUnlinked
                               ? "Unlinked"
                               : "Dismissed the suggestion of";
  Table table({{"KEY"}, {"STATUS"}, {"DETAIL"}});
  for (const std::string& state : result.states) {
    const OutcomeLine line = outcome_line(state);
    table.add_row({line.key, {line.kind, line.colour}, line.detail});
  }
  return fmt::format("{} {}\n\n{}", verb, counted(result.size, "key"),
                     table.render(wants_colour(stdout)));
}

int run_by_hand(std::string_view command, LinkOperation operation, LinkOptions options) {
  if (options.request.by.empty()) options.request.by = login_name();
  ClusterClient client(options.nats.for_command(command));
  const LinkResult result = operation(client, client.require_rule(options.name), options.request);
  if (options.json) {
    write_output(result.json() + "\n");
  } else if (!result.is_pending) {
    write_output(deed_text(result));
  }
  flush_output();
  if (!result.is_pending) return kExitFine;
  tell(
      "The cluster has not confirmed it. It is stored, and takes effect once that is at work: see "
      "recon status, and then recon explain.");
  return kExitFailed;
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
