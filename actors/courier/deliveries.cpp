#include "actors/courier/deliveries.h"

#include <algorithm>
#include <list>
#include <map>

#include "actors/courier/courier.h"
#include "actors/courier/digest.h"
#include "actors/router/outcome_trimmer.h"

namespace recon {
namespace {

// What is not stored by then is sent again by the next node.
constexpr Nanos kWindDownTime = 600 * kMillisecond;
constexpr Nanos kWindDownStep = 10 * kMillisecond;
constexpr Nanos kIdlePause = kSecond;
constexpr Nanos kTrimPause = 2 * kSecond;
constexpr Nanos kBacklogPause = 500 * kMillisecond;

// Keeps a courier for each target of the rules that are led.
class Dispatch {
 public:
  Dispatch(Context& context, Inbox<CourierAddress>& inbox)
      : context_(context), loop_(context.loop), probe_(context.runtime.probe()) {
    inbox.listen([this](auto message) {
      on(std::move(message));
      changed_.raise();
    });
  }

  Task<> tell_backlogs(Address<Backlogs> node) {
    for (;; co_await loop_.sleep(kBacklogPause)) {
      Backlogs backlogs;
      for (const auto& [rule, led] : led_) {
        for (const Courier& courier : led.couriers)
          backlogs.by_reconciliation[rule->name].push_back(courier.backlog());
      }
      node.send(std::move(backlogs));
    }
  }

  Task<> run() {
    while (true) {
      const bool is_last = is_finishing_;
      const std::vector<RulePtr> rules = is_last ? std::vector<RulePtr>() : rules_;
      co_await give_up_all_but(rules);
      if (is_last) co_return;
      for (const RulePtr& rule : rules) {
        const auto [entry, is_new] = led_.try_emplace(rule);
        if (is_new) entry->second.running = loop_.start(lead(rule, entry->second));
      }
      co_await loop_.wait(changed_);
    }
  }

 private:
  void on(Lead lead) { rules_ = std::move(lead.rules); }
  void on(Finish /*finish*/) { is_finishing_ = true; }

  struct Led {
    std::list<DeliveryMeter> meters;
    std::list<Courier> couriers;
    std::list<Job> digests;
    Job running;
  };

  Task<> lead(RulePtr rule, Led& led) {
    for (const DeliveryTarget& target : digest_targets(rule)) add_courier(target, led);
    std::optional<std::vector<DeliveryTarget>> targets;
    while (!targets) {
      try {
        targets = co_await dated_delivery_targets(context_.broker, rule);
      } catch (const BrokerError& error) {
        probe_.log(Severity::kDebug, error.what(), {{"reconciliation", rule->name}});
      }
      if (!targets) co_await loop_.sleep(kIdlePause);
    }
    for (const DeliveryTarget& target : *targets) add_courier(target, led);
    co_await trim_while_full(rule, led);
  }

  // A backlog that has filled NATS leaves no room for the cursors by which the router would learn
  // that it is delivered.
  Task<> trim_while_full(RulePtr rule, const Led& led) {
    OutcomeTrimmer trimmer(context_.broker, names_of(*rule));
    while (true) {
      co_await loop_.sleep(kTrimPause);
      DeliveryProgress unstored;
      for (const Courier& courier : led.couriers) courier.add_unstored(unstored);
      if (unstored.empty()) continue;
      try {
        Task<> trimming = trimmer.trim(rule, unstored);
        co_await trimming;
      } catch (const Error& error) {
        probe_.log(Severity::kDebug, error.what(), {{"reconciliation", rule->name}});
      }
    }
  }

  // A node that follows a later version than its file's may lack that version's variables.
  void add_courier(const DeliveryTarget& target, Led& led) {
    DeliveryMeter& meter = led.meters.emplace_back(probe_, target);
    try {
      if (target.is_digest()) {
        led.digests.push_back(
            loop_.start(send_digests(context_, target, RequestWriter(target), meter)));
      } else {
        led.couriers.emplace_back(context_, target, pauses_[target.endpoint.address], meter);
      }
    } catch (const Error& error) {
      meter.report({.is_unusable = true});
      probe_.log(Severity::kError,
                 "this node cannot deliver to a target, whose messages wait in the stream: "
                 "restart it with what the target needs",
                 {{"error", error.what()}});
    }
  }

  Task<> give_up_all_but(const std::vector<RulePtr>& rules) {
    const auto is_leaving = [&rules](const auto& entry) {
      return std::ranges::find(rules, entry.first) == rules.end();
    };
    std::vector<Courier*> leaving;
    for (auto& entry : led_) {
      if (!is_leaving(entry)) continue;
      entry.second.running = {};
      entry.second.digests.clear();
      for (Courier& courier : entry.second.couriers) {
        courier.wind_down();
        leaving.push_back(&courier);
      }
    }
    const Nanos deadline = loop_.now() + kWindDownTime;
    while (!std::ranges::all_of(leaving, &Courier::is_at_rest) && loop_.now() < deadline) {
      co_await loop_.sleep(kWindDownStep);
    }
    std::erase_if(led_, is_leaving);
  }

  Context& context_;
  Loop& loop_;
  Probe& probe_;
  Signal changed_;
  std::vector<RulePtr> rules_;
  bool is_finishing_ = false;
  std::map<std::string, Nanos> pauses_;  // by address
  std::map<RulePtr, Led> led_;
};

}  // namespace

bool has_endpoints(const Rule& rule) {
  const auto has_one = [](const Action& action) { return action.webhook || action.repair; };
  return !rule.notifications.empty() || std::ranges::any_of(rule.actions, has_one);
}

void require_delivery_environment(const Rule& rule) {
  const auto own = std::make_shared<const Rule>(rule);
  for (const auto& targets : {delivery_targets(own), digest_targets(own)}) {
    for (const DeliveryTarget& target : targets) const RequestWriter writer(target);
  }
}

Task<> run_deliveries(Context& context, Inbox<CourierAddress>& inbox, Address<Backlogs> node) {
  Dispatch dispatch(context, inbox);
  const Job telling = context.loop.start(dispatch.tell_backlogs(node));
  co_await dispatch.run();
}

}  // namespace recon
