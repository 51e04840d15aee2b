#include "tests/chaos/parts/terms.h"

#include <fmt/core.h>

namespace recon::chaos {

std::string Variant::subject(std::size_t source, std::string_view partition) const {
  const char* const plain = kSources.at(source).subject;
  return partitions == 1 ? plain : fmt::format("{}.{}", plain, partition);
}

std::string rule_file(const Variant& variant) {
  std::string text =
      fmt::format(R"(reconciliations:
  {}:
    shards: {}
    partitions: {}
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
                  kName, kShards, variant.partitions, format_duration(kWithin),
                  format_duration(kExpire), format_duration(variant.remember()),
                  kSources[kOrders].name, variant.subject(kOrders, "{partition}"),
                  kSources[kPayments].name, variant.subject(kPayments, "{partition}"));
  for (const ActionTerms& action : kActions) {
    text += fmt::format("      - {{name: {}, after: {}}}\n", action.name,
                        format_duration(action.after));
  }
  return text;
}

}  // namespace recon::chaos
