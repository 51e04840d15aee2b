#include "tests/chaos/parts/terms.h"

#include <fmt/core.h>

namespace recon::chaos {

std::string Variant::subject(std::size_t source, std::string_view partition) const {
  const char* const plain = kSources.at(source).subject;
  return partitions == 1 ? plain : fmt::format("{}.{}", plain, partition);
}

std::string rule_file(const Variant& variant) {
  static_assert(kExpire >= test::kAffairSpan && kRemember >= test::kAffairSpan);
  constexpr const char* kOrderSettings = "key: key, fields: {amount: amount}";
  constexpr const char* kPaymentSettings =
      "key: key, expect: latest, where: {type: capture}, fields: {amount: amount}";
  const bool pairs = variant.receivables.has_value();
  std::string text = fmt::format(
      R"(reconciliations:
  {}:
    shards: {}
    partitions: {}
    within: {}
    expire: {}
    remember: {}
    sources:
      {}: {{subject: '{}', {}}}
      {}: {{subject: '{}', {}}}
{}    actions:
)",
      kName, kShards, variant.partitions, format_duration(kWithin), format_duration(kExpire),
      format_duration(variant.remember()), kSources[kOrders].name,
      variant.subject(kOrders, "{partition}"), pairs ? test::kPairedSourceSettings : kOrderSettings,
      kSources[kPayments].name, variant.subject(kPayments, "{partition}"),
      pairs ? test::kPairedSourceSettings : kPaymentSettings,
      pairs ? test::kPairingSettings : "    compare: {amount: {type: decimal}}\n");
  for (const ActionTerms& action : kActions) {
    text += fmt::format("      - {{name: {}, after: {}}}\n", action.name,
                        format_duration(action.after));
  }
  return text;
}

}  // namespace recon::chaos
