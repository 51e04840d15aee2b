#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cluster/streams/rule_store.h"
#include "runtime/broker.h"

namespace recon {

// One message on its way to one target.
struct DeliveryItem {
  std::string target;
  std::string source;  // that a repair asks for; empty for a webhook
  std::string outcome_id;
  std::string key;  // as JSON
  std::string message;

  // OUTCOME.TARGET, and .SOURCE for a repair. Unique in its reconciliation.
  [[nodiscard]] std::string id() const;
};

// An action's webhook, an action's repair or a notification.
struct DeliveryTarget {
  struct Topic {
    std::string filter;  // in the outcome stream
    Nanos since = 0;     // what was stored earlier is from before the target wanted it
  };

  RulePtr rule;
  std::string name;
  bool is_repair = false;
  Endpoint endpoint;
  std::string only_source;  // the action's `if_missing`
  std::vector<Topic> topics;
  std::vector<std::string> earlier_names{};  // under which its cursor may be stored

  [[nodiscard]] std::string kind() const { return is_repair ? "repair" : "webhook"; }
  [[nodiscard]] bool is_digest() const { return topics.empty(); }
  [[nodiscard]] std::vector<std::string> filters() const;
  [[nodiscard]] Nanos since() const;  // of any topic

  // What a stored message asks of this target, perhaps nothing. Throws Error if it is no outcome.
  [[nodiscard]] std::vector<DeliveryItem> items_of(const MessageBatch::Message& message) const;
};

// With each topic wanted from the start. Digests read no stream, and are not among them.
std::vector<DeliveryTarget> delivery_targets(const RulePtr& rule);

// With each topic wanted since the stored version that last added it.
Task<std::vector<DeliveryTarget>> dated_delivery_targets(Broker& broker, RulePtr rule);

// Whether the text can be a part of an item's id, and so of a subject or a header.
bool is_id_part(std::string_view text);

}  // namespace recon
