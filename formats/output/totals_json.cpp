#include "formats/output/totals_json.h"

#include <nlohmann/json.hpp>
#include <span>

namespace recon {
namespace {

nlohmann::ordered_json counts_json(std::span<const std::string_view> names,
                                   std::span<const std::uint64_t> counts) {
  nlohmann::ordered_json json;
  for (std::size_t i = 0; i < names.size(); ++i) json[std::string(names[i])] = counts[i];
  return json;
}

}  // namespace

nlohmann::ordered_json totals_json(const Totals& totals) {
  nlohmann::ordered_json json;
  json["events"] = counts_json(kEventResultNames, totals.all_events());
  json["keys"] = counts_json(kStatusNames, totals.keys);
  json["sources"] = nlohmann::ordered_json::object();
  for (const auto& [source, events] : totals.events) {
    json["sources"][source] = counts_json(kEventResultNames, events);
  }
  json["differences"] = totals.differences;
  if (!totals.links.empty()) json["links"] = totals.links;
  if (totals.redriven > 0) json["redriven"] = totals.redriven;
  return json;
}

}  // namespace recon
