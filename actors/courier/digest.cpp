#include "actors/courier/digest.h"

#include <algorithm>

#include "cluster/protocol/query_client.h"
#include "engine/stored.h"
#include "formats/output/digest.h"
#include "proto/delivery.pb.h"

namespace recon {
namespace {

class Digester {
 public:
  Digester(Context& context, DeliveryTarget target, RequestWriter writer, DeliveryMeter& meter)
      : context_(context),
        target_(std::move(target)),
        wish_(target_.rule->notifications.at(
            index_of(target_.rule->notifications, target_.name).value())),
        writer_(std::move(writer)),
        meter_(meter) {}

  Task<> run() {
    for (;;) {
      const Nanos now = context_.runtime.wall_time();
      const Nanos began = now / wish_.digest * wish_.digest;
      Nanos pause = began + wish_.digest - now;
      try {
        co_await see_to_period(began);
      } catch (const Error& error) {
        warn(error.what());
        pause = std::min(pause, 5 * kSecond);
      }
      const Nanos spent = context_.runtime.wall_time() - now;
      co_await context_.loop.sleep(std::max<Nanos>(pause - spent, 0));
    }
  }

 private:
  // The stored cursor says up to which clock breaks were told.
  Task<> see_to_period(Nanos began) {
    const std::string subject = names_.delivery("cursor." + target_.name + ".digest");
    const auto stored = co_await context_.broker.last_message(names_.state_stream(), subject);
    pb::DeliveryCursor cursor;
    if (stored) cursor = parse_stored<pb::DeliveryCursor>(stored->body, "the cursor " + subject);
    if (cursor.period() >= began) co_return;
    if (stored) {
      const std::optional<Nanos> told = co_await deliver(cursor.time(), began);
      cursor.set_time(told.value_or(cursor.time()));
    }
    stamp(cursor);
    cursor.set_period(began);
    const Append message{subject, "", cursor.SerializeAsString(), std::nullopt};
    const std::uint64_t sequence = co_await context_.broker.append(message);
    co_await context_.broker.purge(names_.state_stream(), subject, sequence);
  }

  // Each attempt looks again, so that none names a break that has closed. Empty if all fail.
  Task<std::optional<Nanos>> deliver(Nanos from, Nanos began) {
    for (std::uint32_t attempts = 1;; ++attempts) {
      const BreakDigest digest = co_await gather(from);
      if (digest.is_empty()) co_return digest.to();
      const DeliveryItem item{target_.name, "", digest.id(), "null", digest.json()};
      const Nanos now = context_.runtime.wall_time();
      auto sending = send_item(context_, target_.rule, item, writer_.write(item, now / kSecond));
      const AttemptResult result = co_await sending;
      const bool is_done = result.kind == AttemptResult::Kind::kDone;
      DeliveryCounts counts;
      ++(is_done ? counts.delivered : counts.failed_attempts);
      meter_.report(counts);
      if (is_done) co_return digest.to();
      warn(result.error);
      const Nanos pause =
          std::max(delivery_backoff(target_.endpoint.backoff, attempts, 0.5), result.pause);
      if (result.kind == AttemptResult::Kind::kGiveUp || attempts >= target_.endpoint.attempts ||
          later(now, pause) >= began + wish_.digest) {
        co_return std::nullopt;
      }
      co_await context_.loop.sleep(pause);
    }
  }

  Task<BreakDigest> gather(Nanos from) {
    BreakQuery query{.order = BreakOrder::kAtRisk, .wants_totals = false};
    query.filter.statuses = wish_.statuses;
    BreakWalk walk(context_.loop, context_.broker, target_.rule, query);
    std::vector<Break> some = co_await walk.next();
    BreakDigest digest(*target_.rule, wish_, from, std::max(from, walk.clock()));
    while (!some.empty()) {
      for (const Break& one : some) digest.add(one);
      some = co_await walk.next();
    }
    if (!walk.unanswered().empty()) throw Error("some shards did not answer");
    co_return digest;
  }

  void warn(const std::string& error) const {
    context_.runtime.probe().log(
        Severity::kWarning, "a digest is held up",
        {{"reconciliation", names_.name}, {"target", target_.name}, {"error", error}});
  }

  Context& context_;
  DeliveryTarget target_;
  const Notification& wish_;
  Names names_{target_.rule->name};
  RequestWriter writer_;
  DeliveryMeter& meter_;
};

}  // namespace

std::vector<DeliveryTarget> digest_targets(const RulePtr& rule) {
  std::vector<DeliveryTarget> targets;
  for (const Notification& each : rule->notifications) {
    if (each.digest != 0) targets.push_back({rule, each.name, false, each.webhook, "", {}});
  }
  return targets;
}

Task<> send_digests(Context& context, DeliveryTarget target, RequestWriter writer,
                    DeliveryMeter& meter) {
  Digester digester(context, std::move(target), std::move(writer), meter);
  co_await digester.run();
}

}  // namespace recon
