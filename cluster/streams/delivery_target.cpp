#include "cluster/streams/delivery_target.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "base/json_text.h"
#include "formats/extract/subject.h"
#include "formats/output/published.h"

namespace recon {
namespace {

using Targets = std::vector<DeliveryTarget>;
using Topic = DeliveryTarget::Topic;

DeliveryTarget::Topic topic(const Rule& rule, const std::string& kind, std::string_view detail) {
  return {"recon." + rule.name + "." + kind + "." + std::string(detail) + ".*"};
}

void add_items(const DeliveryTarget& target, std::string_view body,
               std::vector<DeliveryItem>& items) {
  const auto outcome = read_published_as<PublishedOutcome>(body);
  if (!outcome || !is_id_part(outcome->id)) throw Error("it is not an outcome");
  if (outcome->backfill) return;
  if (!target.is_repair) {
    items.push_back({target.name, "", outcome->id, outcome->key_json, std::string(body)});
    return;
  }
  // An optional source is never in `missing`, but `if_missing` may name it.
  for (const std::string& source :
       target.only_source.empty() ? outcome->missing : std::vector{target.only_source}) {
    if (!index_of(target.rule->sources, source)) continue;
    std::string request = std::string(body.substr(0, body.rfind('}'))) + R"(,"source":)";
    append_json_string(request, source);
    items.push_back({target.name, source, outcome->id, outcome->key_json, request + '}'});
  }
}

// A notification's default name changes with its statuses, so its address counts too.
const DeliveryTarget* predecessor_of(const DeliveryTarget& target, const Targets& now,
                                     const Targets& earlier) {
  const auto namesake = [](const DeliveryTarget& of, const Targets& among) {
    return std::ranges::find_if(among, [&of](const DeliveryTarget& each) {
      return each.name == of.name && each.is_repair == of.is_repair;
    });
  };
  auto found = namesake(target, earlier);
  if (found == earlier.end()) {
    found = std::ranges::find_if(earlier, [&](const DeliveryTarget& each) {
      return each.endpoint.address == target.endpoint.address && namesake(each, now) == now.end() &&
             std::ranges::find_first_of(each.topics, target.topics, {}, &Topic::filter,
                                        &Topic::filter) != each.topics.end();
    });
  }
  return found == earlier.end() ? nullptr : &*found;
}

Targets followed_by(const Targets& earlier, const RulePtr& rule, Nanos time) {
  Targets targets = delivery_targets(rule);
  for (DeliveryTarget& target : targets) {
    for (Topic& each : target.topics) each.since = time;
    const DeliveryTarget* const before = predecessor_of(target, targets, earlier);
    if (before == nullptr) continue;
    target.earlier_names = before->earlier_names;
    if (before->name != target.name) target.earlier_names.push_back(before->name);
    std::erase_if(target.earlier_names, [&](const std::string& name) {
      return std::ranges::count(targets, name, &DeliveryTarget::name) > 0;  // it is in use again
    });
    for (Topic& each : target.topics) {
      const auto known = std::ranges::find(before->topics, each.filter, &Topic::filter);
      if (known != before->topics.end()) each.since = known->since;
    }
  }
  return targets;
}

}  // namespace

std::string DeliveryItem::id() const {
  return outcome_id + "." + target + (source.empty() ? "" : "." + source);
}

std::vector<std::string> DeliveryTarget::filters() const {
  std::vector<std::string> all;
  all.reserve(topics.size());
  for (const Topic& each : topics) all.push_back(each.filter);
  return all;
}

Nanos DeliveryTarget::since() const { return std::ranges::min(topics, {}, &Topic::since).since; }

std::vector<DeliveryItem> DeliveryTarget::items_of(const MessageBatch::Message& message) const {
  const auto wants = [&message](const Topic& each) {
    return message.time >= each.since && filter_covers(each.filter, message.subject);
  };
  std::vector<DeliveryItem> items;
  if (std::ranges::none_of(topics, wants)) return items;
  std::vector<std::string_view> bodies;
  split_bodies(message.body, bodies);
  for (const std::string_view body : bodies) add_items(*this, body, items);
  return items;
}

std::vector<DeliveryTarget> delivery_targets(const RulePtr& rule) {
  std::vector<DeliveryTarget> targets;
  for (const Action& action : rule->actions) {
    const std::vector topics = {topic(*rule, "action", action.name)};
    const std::string source = action.if_missing ? rule->sources[*action.if_missing].name : "";
    if (action.webhook) targets.push_back({rule, action.name, false, *action.webhook, "", topics});
    if (action.repair) targets.push_back({rule, action.name, true, *action.repair, source, topics});
  }
  for (const Notification& each : rule->notifications) {
    if (each.digest != 0) continue;
    targets.push_back({rule, each.name, false, each.webhook, "", {}});
    // Who hears of breaks must hear that one is void.
    std::set<Status> statuses(each.statuses.begin(), each.statuses.end());
    if (std::ranges::any_of(statuses, is_break)) statuses.insert(Status::kWithdrawn);
    for (const Status status : statuses) {
      targets.back().topics.push_back(
          topic(*rule, is_settled(status) ? "settled" : "break", name_of(status)));
    }
  }
  return targets;
}

Task<std::vector<DeliveryTarget>> dated_delivery_targets(Broker& broker, RulePtr rule) {
  const Names names = names_of(*rule);
  Targets targets;
  for (std::uint64_t sequence = 1;;) {
    const std::optional<RuleVersion> stored = co_await rule_from(broker, names, sequence);
    if (!stored) throw try_again("the rule is not stored yet");
    // A rebuild publishes before it is stored as the running rule.
    const RulePtr next =
        stored->rebuild && stored->rebuild->is_sealing ? stored->rebuild->rule : stored->rule;
    const bool is_present = next->version >= rule->version;
    targets = followed_by(targets, is_present ? rule : next, sequence == 1 ? 0 : stored->time);
    if (is_present) co_return targets;
    sequence = stored->sequence + 1;
  }
}

bool is_id_part(std::string_view text) {
  constexpr std::size_t kLongest = 128;
  return !text.empty() && text.size() <= kLongest && std::ranges::all_of(text, [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '-' || letter == '_';
  });
}

}  // namespace recon
