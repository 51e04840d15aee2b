#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "app/ops/json_value.h"
#include "app/render/status_output.h"
#include "formats/output/totals_json.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

Json lag_json(std::optional<Nanos> lag) {
  const Nanos milliseconds = lag.value_or(0) / kMillisecond;
  return lag ? Json(static_cast<double>(milliseconds) / 1000) : Json();
}

Json json_of(const ConnectorOverview& connector) {
  return {{"reads", connector.reads},
          {"position", text_or_null(connector.position)},
          {"lag_seconds", std::floor(static_cast<double>(connector.lag) / kMillisecond) / 1000},
          {"backlog", connector.backlog},
          {"held_bytes", connector.held_bytes ? Json(*connector.held_bytes) : Json()}};
}

Json json_of(const InputOverview& input) {
  Json json = {{"stream", input.stream},
               {"sources", input.sources},
               {"sequence", input.sequence},
               {"backlog", input.backlog},
               {"problem", text_or_null(input.problem)},
               {"partition", input.partition}};
  if (input.connector) json["connector"] = json_of(*input.connector);
  return json;
}

Json json_of(const PartitionOverview& partition, std::size_t number) {
  return {{"partition", number},
          {"router", text_or_null(partition.router)},
          {"nodes", partition.nodes},
          {"clock", time_json(partition.clock)},
          {"clock_lag_seconds", lag_json(partition.clock_lag)}};
}

Json json_of(const StorageOverview& storage) {
  return {{"log_bytes", storage.log_bytes},
          {"outcome_bytes", storage.outcome_bytes},
          {"state_bytes", storage.state_bytes},
          {"history_bytes", storage.history_bytes},
          {"history_seconds", storage.history / kSecond},
          {"projected_bytes", storage.projected_bytes},
          {"observed_seconds", storage.observed / kSecond}};
}

Json json_of(const RebuildOverview& rebuild) {
  return {{"version", rebuild.version},
          {"progress", std::floor(rebuild.progress() * 1000) / 1000},
          {"clock", time_json(rebuild.clock)},
          {"events", rebuild.events},
          {"backlog", rebuild.backlog},
          {"taking_over", rebuild.is_sealing}};
}

Json json_of(const ProposalOverview& proposal) {
  return {{"id", std::to_string(proposal.id)},
          {"version", proposal.version},
          {"by", proposal.by.name},
          {"proved", proposal.by.is_proved},
          {"asked", format_time(proposal.asked)},
          {"rebuild", proposal.rebuilds},
          {"differences", proposal.differences}};
}

Json controls_of(const Rule& rule) {
  return {{"approval_above", rule.approval_above ? Json(rule.approval_above->text()) : Json()},
          {"codes", rule.codes},
          {"booking_date", text_or_null(rule.worth.date)}};
}

Json json_of(const ReconciliationOverview& view) {
  Json json = totals_json(view.totals);
  json["complete"] = view.complete();
  json["running"] = view.running;
  json["unpublished"] = view.unpublished;
  json["version"] = view.version;
  json["shards"] = {{"total", view.shard_count}, {"serving", view.shards_serving}};
  json["router"] = text_or_null(view.router);
  json["clock"] = time_json(view.clock);
  json["clock_lag_seconds"] = lag_json(view.clock_lag);
  json["partitions"] = Json::array();
  for (std::size_t number = 0; number < view.partitions.size(); ++number) {
    json["partitions"].push_back(json_of(view.partitions[number], number));
  }
  json["inputs"] = Json::array();
  for (const InputOverview& input : view.inputs) json["inputs"].push_back(json_of(input));
  json["storage"] = view.storage ? json_of(*view.storage) : Json();
  json["rebuild"] = view.rebuild ? json_of(*view.rebuild) : Json();
  json["targets"] = Json::array();
  for (const TargetOverview& target : view.targets) {
    json["targets"].push_back({{"name", target.name},
                               {"kind", target.kind},
                               {"backlog", target.backlog},
                               {"waiting_since", time_json(target.waiting_since)}});
  }
  json["proposal"] = view.proposal ? json_of(*view.proposal) : Json();
  json["controls"] = view.rule ? controls_of(*view.rule) : Json();
  json["problems"] = view.problems;
  return json;
}

Json json_of(const NodeOverview& node) {
  Json shares = Json::object();
  for (const auto& [name, share] : node.reconciliations) {
    shares[name] = {{"shards", share.shards}, {"router", share.router}, {"routers", share.routers}};
  }
  return {{"name", node.name},
          {"instance", fmt::format("{:016x}", node.instance)},  // too large for a JSON number
          {"ready", node.not_ready.empty()},
          {"not_ready", node.not_ready},
          {"http", node.http_address},
          {"leaving", node.leaving},
          {"reconciliations", std::move(shares)}};
}

}  // namespace

std::string status_json(const Overview& overview) {
  Json json = {{"reconciliations", Json::object()}, {"nodes", Json::array()}};
  for (const auto& [name, view] : overview.reconciliations) {
    json["reconciliations"][name] = json_of(view);
  }
  for (const NodeOverview& node : overview.nodes) json["nodes"].push_back(json_of(node));
  json["lost_nodes"] = Json::array();
  for (const LostNode& node : overview.lost_nodes)
    json["lost_nodes"].push_back({{"name", node.name},
                                  {"http", node.http_address},
                                  {"last_heard", format_time(node.last_heard)}});
  return dumped(json);
}

}  // namespace recon
