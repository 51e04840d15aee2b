#include "tests/chaos/parts/terms.h"

#include <fmt/core.h>

namespace recon::chaos {

std::string rule_file() {
  std::string text =
      fmt::format(R"(reconciliations:
  {}:
    shards: {}
    within: {}
    expire: {}
    remember: {}
    sources:
      {}:
        subject: {}
        key: key
        fields: {{amount: amount}}
      {}:
        subject: {}
        key: key
        expect: latest
        where: {{type: capture}}
        fields: {{amount: amount}}
    compare:
      amount: {{type: decimal}}
    actions:
)",
                  kName, kShards, format_duration(kWithin), format_duration(kExpire),
                  format_duration(kRemember), kSources[kOrders].name, kSources[kOrders].subject,
                  kSources[kPayments].name, kSources[kPayments].subject);
  for (const ActionTerms& action : kActions) {
    text += fmt::format("      - {{name: {}, after: {}}}\n", action.name,
                        format_duration(action.after));
  }
  return text;
}

}  // namespace recon::chaos
