// Measures a rebuild beside a drain of the same events, and how long its hand-over holds outcomes
// up.
#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "bench/shared/figures.h"
#include "cluster/streams/rule_store.h"
#include "tests/support/eventually.h"
#include "tests/support/nats_server.h"
#include "tests/system/harness/node.h"
#include "tests/system/harness/outcomes.h"
#include "tests/system/harness/program.h"

namespace recon::bench {
namespace {

constexpr const char* kUsage = R"(usage: build/rebuild [OPTIONS]

  --keys N        of an order and a payment each (1,000,000)
  --carried N     of those, how many begin before the rebuild's start (0)
  --matched MODE  each, batch or count (each)

Exit status: 0 every count was right, 1 one was not, 2 could not run.
)";
constexpr std::uint64_t kKeysAtOnce = 10'000;

std::string rules(std::uint32_t shards, const std::string& matched, const char* payment_key) {
  return fmt::format(R"(reconciliations:
  bench:
    shards: {}
    within: 1s
    matched: {}
    sources:
      orders: {{subject: orders, key: order_id, fields: {{amount: amount, currency: currency}}}}
      payments: {{subject: payments, key: {}, fields: {{amount: amount, currency: currency}}}}
    compare: {{amount: decimal, currency: text}}
)",
                     shards, matched, payment_key);
}

// One payment in a hundred has an id that is not its order's, which the first rule takes for its
// key.
void add_pair(std::vector<test::Event>& events, const std::string& key, bool is_odd) {
  for (const char* subject : {"orders", "payments"}) {
    events.push_back(
        {subject,
         fmt::format(R"({{"order_id":"{0}","id":"{1}{0}","amount":"129.95","currency":"EUR"}})",
                     key, is_odd ? "ch-" : "")});
  }
}

void await_keys(const std::string& urls, std::uint64_t matched, std::uint64_t missing) {
  nlohmann::json shown;
  const auto agrees = [&] {
    shown = test::status_of(urls, "bench");
    return shown["keys"]["matched"] == matched && shown["keys"]["missing"] == missing &&
           shown["unpublished"] == 0;
  };
  for (int patience = 0; patience < 10 && !test::eventually(agrees); ++patience) continue;
  require(agrees(),
          fmt::format("{} keys are matched and {} missing: {}", matched, missing, shown.dump()));
}

int measure(test::Flags& flags) {
  const std::uint64_t keys =
      flags.number("--keys", 1'000'000, kKeysAtOnce, 100'000'000) / kKeysAtOnce * kKeysAtOnce;
  const std::uint64_t carried = flags.number("--carried", 0, 0, keys) / kKeysAtOnce * kKeysAtOnce;
  const std::string matched = flags.text("--matched", "each");
  flags.refuse_the_rest();
  const test::NatsServer nats;
  test::Client client(nats.url());
  client.create_stream("ORDERS", {"orders"});
  client.create_stream("PAYMENTS", {"payments"});
  std::vector<std::string> apply = {"apply", "--rebuild", "--yes"};
  for (std::uint64_t key = 0; key < keys;) {
    std::vector<test::Event> events;
    for (; events.size() < 2 * kKeysAtOnce; ++key)
      add_pair(events, fmt::format("order-{:010}", key), key % 100 == 0);
    client.publish(events);
    if (key != carried) continue;
    apply.insert(apply.end(), {"--from", format_time(wall_time() + 5 * kMillisecond)});
    sleep_for(10 * kMillisecond);
  }

  const Names names{"bench"};
  test::Node node({.name = "node", .rules = rules(32, matched, "id"), .nats = nats.url()});
  await_keys(nats.url(), keys - keys / 100, keys / 50);
  const std::vector<RuleVersion> first = client.run(all_rules(client.broker(), names));
  const StreamInfo drained = client.info(names.outcome_stream());
  const double drain = seconds(drained.last_time - first.front().time);

  // Each probe breaks at once, so that it is published in any mode.
  std::atomic<bool> is_over = false;
  auto probing = std::async(std::launch::async, [&] {
    test::Client producer(nats.url());
    std::vector<Nanos> sent;
    for (; !is_over; sleep_for(20 * kMillisecond)) {
      const std::string start = fmt::format(
          R"({{"order_id":"probe-{0}","id":"probe-{0}","currency":"EUR","amount":)", sent.size());
      sent.push_back(wall_time());
      producer.publish({{"orders", start + "1}"}, {"payments", start + "2}"}});
    }
    return sent;
  });
  test::TempDir folder;
  apply.insert(apply.end(), {"-c", folder.write("next.yaml", rules(16, matched, "order_id"))});
  const test::RunResult applied = test::run_recon(nats.url(), apply);
  if (applied.status == 0) await_keys(nats.url(), keys - carried / 100, carried / 50);
  is_over = true;
  const std::vector<Nanos> sent = probing.get();
  require(applied.status == 0, "recon apply succeeds: " + applied.err);
  sleep_for(kSecond);

  const std::vector<RuleVersion> steps = client.run(all_rules(client.broker(), names));
  require(steps.size() == 4, "the rebuild has begun, sealed and ended");
  Nanos pause = 0;
  Nanos meanwhile = 0;
  std::size_t probes = 0;
  std::uint64_t withdrawn = 0;
  Nanos told = 0;
  for (const StoredMessage& message :
       client.read(names.outcome_stream(), drained.last_sequence + 1)) {
    if (message.subject.find(".withdrawn.") != std::string::npos) {
      ++withdrawn;
      told = message.time;
    }
    if (message.subject.find(".mismatched.") == std::string::npos) continue;
    const Nanos at = sent.at(std::stoul(text_member(message.body, "key").substr(6)));
    ++probes;
    if (at < steps[1].time) continue;
    Nanos& longest = message.time < steps[2].time ? meanwhile : pause;
    longest = std::max(longest, message.time - at);
  }
  require(probes == sent.size() && withdrawn == (keys - carried) / 100,
          "each probe and each withdrawal is published once");
  const double rebuild = seconds(std::max(steps[3].time, told) - steps[1].time);
  fmt::print(
      "{} keys, matched: {}\n  drain {:.2f} s, rebuild {:.2f} s: {:.0f}% of the drain's rate\n"
      "  longest wait of an outcome: {:.2f} s while rebuilding, {:.2f} s at the hand-over\n",
      keys, matched, drain, rebuild, 100 * drain / rebuild, seconds(meanwhile), seconds(pause));
  return 0;
}

}  // namespace
}  // namespace recon::bench

int main(int argc, char** argv) {
  return recon::test::run_program("rebuild", recon::bench::kUsage, argc, argv,
                                  recon::bench::measure);
}
