#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "app/api/api.h"
#include "app/ops/json_value.h"
#include "app/print/print.h"
#include "app/render/status_output.h"
#include "base/text.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

// Blocks the calling thread until the watch answers.
template <typename Question>
auto ask_watch(const WatchAddress& watch, const Question& question) {
  watch.send(question);
  BlockingLoop host;
  auto answer = host.run(question.answer.get(host.loop(), 10 * kSecond));
  if (!answer) throw Error("this node is too busy to answer");
  return std::move(*answer);
}

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

Json share(double part, double rest) {
  return part + rest > 0 ? Json(part / (part + rest)) : Json();
}

Json delay_json(const Spans& delay) {
  if (delay.count() == 0) return nullptr;
  const auto seconds = [&delay](double share) {
    return rounded(static_cast<double>(delay.quantile(share).value_or(0)) / kSecond);
  };
  return {{"p50", seconds(0.5)}, {"p90", seconds(0.9)}, {"p99", seconds(0.99)}};
}

Json source_json(const std::string& name, const EventCounts& events, const Punctuality& record) {
  return {{"name", name},
          {"events", counts_json(kEventResultNames, events)},
          {"completeness",
           share(static_cast<double>(record.on_time), static_cast<double>(record.missed))},
          {"repaired", record.repaired},
          {"delay", delay_json(record.delay)}};
}

Json point_json(const Rates& rates) {
  return {{"time", format_time(rates.time)},
          {"events", rounded(rates.events)},
          {"matched", rounded(rates.matched)},
          {"breaks", rounded(rates.breaks)},
          {"match_rate", share(rates.matched, rates.breaks)}};
}

Nanos span_of(const ApiCall& call) {
  const std::string text = call.parameter("span");
  const std::optional<Nanos> span = text.empty() ? RateHistory::kSpan : parse_duration(text);
  if (!span || *span < RateHistory::kStep || *span > RateHistory::kSpan) {
    throw BadRequest(fmt::format(R"(span "{}" is no duration from 2s to 1h, such as 5m)", text));
  }
  return *span;
}

ApiReply answer_overview(const WatchAddress& watch, const ApiCall& call) {
  const Rule& rule = *call.rule;
  const RateSeries series = ask_watch(watch, AskRates{rule.name, span_of(call), {}});
  ReconciliationOverview view = ask_watch(watch, AskOverview()).reconciliations[rule.name];
  Json json = {{"version", rule.version},
               {"complete", view.complete()},
               {"sources", Json::array()},
               {"step_seconds", series.step / kSecond},
               {"series", Json::array()}};
  for (const Source& source : rule.sources) {
    json["sources"].push_back(source_json(source.name, view.totals.events[source.name],
                                          view.totals.punctuality[source.name]));
  }
  for (const Rates& point : series.points) json["series"].push_back(point_json(point));
  return {json.dump()};
}

ApiReply answer_status(const WatchAddress& watch, const ApiCall& call) {
  Overview overview = call.client.persist(
      [&] { return complete_overview(call.client.broker(), ask_watch(watch, AskOverview())); });
  const std::string name = call.parameter("name");
  const auto is_hidden = [&](const auto& entry) {
    return (call.caller.roles_in(entry.first) & role::kRead) == 0 ||
           (!name.empty() && entry.first != name);
  };
  std::erase_if(overview.reconciliations, is_hidden);
  for (NodeOverview& node : overview.nodes) std::erase_if(node.reconciliations, is_hidden);
  if (!name.empty() && overview.reconciliations.empty())
    throw BadRequest(
        fmt::format("there is no reconciliation \"{}\" that you may read", echoed(name)), 404);
  return call.is_command() ? printed(print_status(overview, call.prints("json")))
                           : ApiReply{status_json(overview)};
}

}  // namespace

std::vector<ApiRoute> watch_routes(const WatchAddress& watch) {
  return {
      {"GET", "status", role::kRead, {"name"}, std::bind_front(answer_status, watch)},
      {"GET", "{name}/overview", role::kRead, {"span"}, std::bind_front(answer_overview, watch)}};
}

}  // namespace recon
