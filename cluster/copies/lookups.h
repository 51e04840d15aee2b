#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/copies/registry.h"
#include "cluster/inputs/plan.h"
#include "runtime/s3.h"

namespace recon {

// Makes messages whole before they are decoded: it puts an object in the place of a pointer to it,
// and JSON in that of what a registry describes. For one task at a time.
class Lookups {
 public:
  // Without `keeps` it writes nothing to NATS.
  Lookups(Broker& broker, Endpoints& endpoints, bool keeps)
      : broker_(broker), endpoints_(endpoints), keeps_(keeps) {}

  // Of one rule, whose sources agree where they read the same message.
  void add(const RulePtr& rule, const InputPlan::Route& route);
  [[nodiscard]] bool empty() const { return routes_.empty(); }

  // The messages from `next` on, as many as fit a few MiB, and moves `next` past them. One that is
  // to be rejected says so in its headers. Throws LookupAway or BrokerError, with `next` unmoved.
  Task<MessageBatch> complete(const MessageBatch& messages, std::size_t& next);

 private:
  struct Route {
    RulePtr rule;
    InputPlan::Route plan;
    bool reads_key = false;
    [[nodiscard]] const Source& source() const { return rule->sources[plan.source]; }
  };
  struct Draft {
    MessageBatch::Message message;
    const Route* route = nullptr;
    std::optional<std::string> body{};
    std::optional<std::string> headers{};
    std::string away{};  // why its object could not be fetched
  };

  Task<> follow(Draft& draft, S3Path pointer);
  Task<> describe(Draft& draft);

  Broker& broker_;
  Endpoints& endpoints_;
  bool keeps_;
  std::vector<Route> routes_;
  std::map<std::string, SchemaRegistry> registries_;  // by URL
};

}  // namespace recon
