#include "app/ops/parked.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "app/ops/acting.h"
#include "app/ops/json_value.h"
#include "base/nearest_name.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

// All or none, so that a mistyped id changes nothing.
std::vector<ParkedItem> parked_by_id(ClusterClient& client, const Names& names,
                                     const ParkedRequest& request) {
  std::vector<ParkedItem> all;
  for (const std::string& id : std::set(request.ids.begin(), request.ids.end())) {
    auto parked = client.persist([&] { return find_parked(client.broker(), names, id); });
    if (!parked) {
      throw BadRequest(fmt::format("nothing is parked as {}; `recon parked {}` lists the ids",
                                   in_quotes(id), names.name),
                       404);
    }
    if (request.target.empty() || parked->item.target == request.target) {
      all.push_back(std::move(*parked));
    }
  }
  std::ranges::sort(all, {}, &ParkedItem::sequence);
  return all;
}

Append record_of(const ClusterClient& client, const Rule& rule, const ParkedRequest& request,
                 const char* deed) {
  const auto listed = std::span(request.ids).first(std::min(request.ids.size(), kMaxListed));
  const Json record = {{"deed", deed},
                       {"by", acting_name(client, "who acts (by)", request.by)},
                       {"proved", client.warrant.has_value()},
                       {"target", text_or_null(request.target)},
                       {"ids", std::vector(listed.begin(), listed.end())},
                       {"id_count", request.ids.size()}};
  return {names_of(rule).history("parked"), "", dumped(record), std::nullopt};
}

// Who asked for what is stored before the first message is touched.
void act_on_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request,
                   const char* deed, const std::function<void(const ParkedItem&)>& step) {
  const Append message = record_of(client, *rule, request, deed);
  bool is_recorded = false;
  for_each_parked(client, rule, request, [&](const ParkedItem& parked) {
    if (!std::exchange(is_recorded, true))
      client.persist([&] { return client.broker().append(message); });
    step(parked);
    return true;
  });
}

}  // namespace

Option ParkedRequest::target_option() {
  return narrowing({"--target", &target, "Only those of this action or notification", "NAME"});
}

std::vector<Option> ParkedRequest::options() {
  return {{"ID", &ids, "Only these messages (all)"},
          target_option(),
          {"--by", &by, "Who retries or discards them (the login name)", "WHO", "USER"}};
}

void for_each_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request,
                     const ParkedVisit& visit) {
  const Names names = names_of(*rule);
  const std::string& target = request.target;
  const auto next = [&](std::uint64_t sequence) {
    return client.persist([&] { return next_parked(client.broker(), names, target, sequence); });
  };
  const std::vector<DeliveryTarget> targets = delivery_targets(rule);
  // A target that a later version removed is known for as long as it has parked messages.
  if (!target.empty() && !index_of(targets, target) && !(is_id_part(target) && next(1))) {
    const std::vector<std::string_view> known = name_list(targets);
    throw BadRequest(fmt::format(
        "{} has no webhook or repair named {}{}", names.name, in_quotes(target),
        known.empty() ? "" : fmt::format("; did you mean \"{}\"?", nearest_name(target, known))));
  }
  if (!request.ids.empty()) {
    for (const ParkedItem& parked : parked_by_id(client, names, request)) visit(parked);
    return;
  }
  const std::uint64_t last = client.stream_info(names.state_stream()).last_sequence;
  for (std::uint64_t after = request.after; after < last;) {
    if (request.is_given_up()) throw Error("it was interrupted before the end");
    const auto parked = next(after + 1);
    if (!parked || parked->sequence > last || !visit(*parked)) return;
    after = parked->sequence;
  }
}

Retried retry_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request) {
  const std::vector<DeliveryTarget> targets = delivery_targets(rule);
  const Names names = names_of(*rule);
  Retried result;
  act_on_parked(client, rule, request, "retry", [&](const ParkedItem& parked) {
    const bool has_target = std::ranges::any_of(targets, [&](const DeliveryTarget& target) {
      return target.name == parked.item.target && target.is_repair != parked.item.source.empty();
    });
    if (has_target) client.persist([&] { return queue_retry(client.broker(), names, parked); });
    ++(has_target ? result.retried : result.without_target);
  });
  return result;
}

Discarded discard_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request) {
  const std::string stream = names_of(*rule).state_stream();
  Discarded result;
  act_on_parked(client, rule, request, "discard", [&](const ParkedItem& parked) {
    client.persist([&] { return client.broker().delete_message(stream, parked.sequence); });
    ++result.count;
  });
  return result;
}

Json parked_json(const ParkedItem& parked) {
  const DeliveryItem& item = parked.item;
  Json json = {{"id", item.id()},
               {"target", item.target},
               {"kind", item.source.empty() ? "webhook" : "repair"},
               {"outcome_id", item.outcome_id},
               {"key", Json::parse(item.key, nullptr, false)},
               {"attempts", parked.attempts},
               {"error", parked.error},
               {"time", format_time(parked.time)}};
  if (!item.source.empty()) json["source"] = item.source;
  return json;
}

std::string Retried::json() const {
  return dumped({{"retried", retried}, {"without_target", without_target}});
}

std::string Discarded::json() const { return dumped({{"discarded", count}}); }

Dropped drop_target_backlog(ClusterClient& client, const RulePtr& rule,
                            const ParkedRequest& request) {
  const std::vector<DeliveryTarget> targets = delivery_targets(rule);
  if (!request.ids.empty() || !index_of(targets, request.target)) {
    throw BadRequest(fmt::format(
        "a backlog is dropped by its target, and without ids; {} has {}", rule->name,
        targets.empty() ? "none" : fmt::to_string(fmt::join(name_list(targets), ", "))));
  }
  const Append message = record_of(client, *rule, request, "drop_backlog");
  client.persist([&] { return client.broker().append(message); });
  client.persist([&] { return drop_backlog(client.broker(), names_of(*rule), request.target); });
  return {request.target};
}

std::string Dropped::json() const { return dumped({{"dropped_backlog_of", target}}); }

}  // namespace recon
