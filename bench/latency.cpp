// Measures how soon a subscriber hears of a key's last event, and of a deadline, under steady load.
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdio>

#include "bench/shared/fleet.h"
#include "bench/shared/paced_producer.h"
#include "cluster/nats/connector.h"
#include "tests/support/nats_server.h"
#include "tests/system/harness/client.h"
#include "tests/system/harness/program.h"

namespace recon::bench {
namespace {

constexpr const char* kUsage = R"(usage: build/latency [OPTIONS]

  --rate N         events a second (3500)
  --replicas 1|3   NATS servers, and replicas of each stream (1)
  --quiet 0|1      further inputs, on which nothing comes (0)
  --duration TIME  of the load (20s)

Prints rows of a Markdown table.
Exit status: 0 every count was right, 1 one was not, 2 could not run.
)";

constexpr const char* kRules = R"(reconciliations:
  bench:
    within: 5s
    compare: {amount: decimal, currency: text}
    sources:
      orders: {subject: orders, key: id, fields: {amount: amount, currency: currency}}
      payments: {subject: payments, key: id, fields: {amount: amount, currency: currency}}
      ledger: {subject: ledger, key: id, fields: {amount: amount, currency: currency}}
)";
constexpr const char* kQuietSource =
    "      refunds: {subject: refunds, key: id, required: false}\n";
constexpr std::array<const char*, 3> kSources = {"orders", "payments", "ledger"};
constexpr std::uint32_t kShards = 32;

struct Settings {
  std::uint64_t rate = 0;
  std::uint64_t replicas = 1;
  bool has_quiet_input = false;
  std::uint64_t keys = 0;
};

// One key in a hundred gets no ledger entry.
bool goes_missing(std::uint64_t key) { return key % 100 == 0; }

struct Key {
  Nanos from = 0;  // when its last event was published, or its deadline
  Nanos heard = 0;
};

struct Tally {
  std::vector<Key> keys;
  std::uint64_t heard = 0;
  std::uint64_t wrong = 0;
};
using SharedTally = std::shared_ptr<Guarded<Tally>>;

std::string_view member(std::string_view body, std::string_view opening) {
  const std::size_t found = body.find(opening);
  if (found == std::string_view::npos) return {};
  body.remove_prefix(found + opening.size());
  return body.substr(0, body.find('"'));
}

// A plain subscriber also sees an append that is repeated; the first one counts.
void note_outcome(Tally& tally, std::string_view body, Nanos now) {
  const std::string_view digits = member(body, R"("key":")");
  std::uint64_t number = tally.keys.size();
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  const bool is_missing = goes_missing(number);
  if (number >= tally.keys.size() ||
      member(body, R"("status":")") != (is_missing ? "missing" : "matched")) {
    ++tally.wrong;
    return;
  }
  Key& key = tally.keys[number];
  if (key.heard != 0) return;
  key.heard = now;
  if (is_missing) key.from = parse_time(member(body, R"("deadline":")")).value_or(0);
  ++tally.heard;
}

// A key's three events are half a second apart. Returns the rate that was reached.
double publish_load(const Settings& settings, const std::string& urls, const SharedTally& tally) {
  PacedProducer producer(urls, settings.rate);
  const std::uint64_t lag = settings.rate / kSources.size() / 2;
  const std::uint64_t turns = (settings.keys + 2 * lag) * kSources.size();
  for (std::uint64_t turn = 0; turn < turns; ++turn) {
    const std::uint64_t source = turn % kSources.size();
    const std::uint64_t key = turn / kSources.size() - source * lag;  // wraps before the first
    const bool is_last = source + 1 == kSources.size();
    if (key >= settings.keys || (is_last && goes_missing(key))) continue;
    const Nanos sent = producer.await(turn);
    if (is_last) tally->with([&](Tally& all) { all.keys[key].from = sent; });
    const std::string body = fmt::format(
        R"({{"id":"{:028}","amount":"{}.95","currency":"EUR","memo":"{:100}"}})", key, key, "");
    producer.publish(kSources.at(source), body);
  }
  return producer.finish(turns);
}

void print_row(const Settings& settings, const Tally& tally, bool of_missing) {
  std::vector<Nanos> delays;
  for (std::uint64_t key = 0; key < tally.keys.size(); ++key) {
    if (goes_missing(key) != of_missing) continue;
    delays.push_back(tally.keys[key].heard - tally.keys[key].from);
  }
  fmt::print("| {} | {} | {} | {} |\n",
             of_missing ? "deadline to `missing`" : "last event to outcome", settings.rate,
             settings.replicas, delay_cells(std::move(delays)));
}

int measure(const Settings& settings, const std::string& urls) {
  test::Client client(urls);
  const test::HeartbeatWatch watch(urls);
  for (const char* source : {kSources[0], kSources[1], kSources[2], "refunds"}) {
    client.create_stream(source, {source},
                         fmt::format(R"({{"num_replicas":{}}})", settings.replicas));
  }
  const std::string rules = std::string(kRules) + (settings.has_quiet_input ? kQuietSource : "");
  std::deque<test::Node> nodes = start_nodes(3, {.rules = rules, .nats = urls});

  const auto tally = std::make_shared<Guarded<Tally>>();
  tally->set({std::vector<Key>(settings.keys)});
  Connector subscriber({urls, "subscriber"});
  subscriber.subscribe("recon.bench.>", {[tally](const Delivery& outcome) {
                         const Nanos now = wall_time();
                         tally->with([&](Tally& all) { note_outcome(all, outcome.body, now); });
                       }});
  await_nodes(nodes, watch, kShards);

  fmt::print(stderr, "published {:.0f} events a second\n", publish_load(settings, urls, tally));
  const bool is_complete = test::eventually([&] {
    return tally->with([](const Tally& all) { return all.heard + all.wrong; }) >= settings.keys &&
           client.info("RECON_bench").messages >= settings.keys;
  });
  const Tally result = tally->get();
  const std::uint64_t stored = client.info("RECON_bench").messages;
  if (!is_complete || result.wrong > 0 || stored != settings.keys) {
    fmt::print(stderr, "latency: of {} keys, {} had the right outcome and {} another; {} stored\n",
               settings.keys, result.heard, result.wrong, stored);
    return 1;
  }
  fmt::print(
      "| From | Events a second | Replicas | Keys | p50, ms | p90 | p99 | Most |\n"
      "| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  for (const bool of_missing : {false, true}) print_row(settings, result, of_missing);
  return 0;
}

int run(test::Flags& flags) {
  Settings settings;
  settings.rate = flags.number("--rate", 3500, 10, 1'000'000);
  settings.replicas = flags.number("--replicas", 1, 1, 3);
  settings.has_quiet_input = flags.number("--quiet", 0, 0, 1) == 1;
  const Nanos duration = flags.duration("--duration", 20 * kSecond);
  flags.refuse_the_rest();
  if (settings.replicas == 2) throw Error("--replicas is 2; give 1 or 3");
  if (duration < kSecond || duration > kHour) throw Error("--duration must be from 1s to 1h");
  settings.keys = settings.rate * static_cast<std::uint64_t>(duration / kSecond) / kSources.size();
  if (settings.replicas == 1) return measure(settings, test::NatsServer().url());
  return measure(settings, test::NatsCluster().urls());
}

}  // namespace
}  // namespace recon::bench

int main(int argc, char** argv) {
  return recon::test::run_program("latency", recon::bench::kUsage, argc, argv, recon::bench::run);
}
