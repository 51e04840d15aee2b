// Measures how the work grows with the events of one key.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <functional>

#include "bench/shared/figures.h"
#include "engine/break_view.h"
#include "engine/engine.h"
#include "formats/extract/decoder.h"
#include "formats/rules/file.h"
#include "tests/engine/memory_segments.h"
#include "tests/support/nats_server.h"
#include "tests/system/harness/node.h"
#include "tests/system/harness/outcomes.h"
#include "tests/system/harness/program.h"

namespace recon::bench {
namespace {

constexpr const char* kUsage = R"(usage: build/hot_key [OPTIONS]

Prints the CPU time that one key takes with some events, and with ten times as many.

  --events N    the smaller number (10000)
  --repeats N   the figures are the least of so many runs (3)
  --only TEXT   runs the cases whose names hold this

Exit status: 0 every count was right, 1 one was not, 2 could not run.
)";

constexpr Nanos kStart = 20'000 * kDay;
constexpr std::uint64_t kFrameEvents = 100;
constexpr std::size_t kLeastSnapshotBytes = std::size_t{1} << 20;
constexpr const char* kOrder = R"({"key":"hot","amount":"0.01","same":"a"})";

struct Shape {
  const char* name;
  const char* settings;  // of the hot source
  const char* fields = "amount: amount, label: same";
  bool is_late = false;      // every event comes after the deadline
  bool is_answered = false;  // a repair has brought every event before
};

constexpr Shape kPlain = {"many", "expect: many"};
const std::vector<Shape> kShapes = {
    kPlain,
    {"many, id", "expect: many, id: id"},
    {"many, item", "expect: many, item: id"},
    {"many, id and item", "expect: many, id: id, item: id"},
    {"many, 50 items corrected", "expect: many, id: id, item: line"},
    {"many, distinct texts", "expect: many", "amount: amount, label: id"},
    {"many, carried fields", "expect: many, id: id", "amount: amount, label: same, a: id, b: line"},
    {"many, overdue", "expect: many, id: id", "amount: amount, label: id", true},
    {"many, all answered before", "expect: many, id: id", "amount: amount, label: same", false,
     true},
    {"one, conflicts", "expect: one", "amount: amount, label: id"},
    {"one, conflicts with ids", "expect: one, id: id"},
    {"latest, id", "expect: latest, id: id"},
    {"latest, deltas", "expect: latest, id: id, order_by: n, delta: true",
     "amount: amount, label: no"},
};

std::string rule_text(const Shape& shape) {
  return fmt::format(R"(reconciliations:
  hot:
    within: 1h
    sources:
      orders: {{subject: hot.orders, key: key, fields: {{amount: amount, label: same}}}}
      payments: {{subject: hot.payments, key: key, {}, fields: {{{}}}}}
    compare: {{amount: decimal, label: text}}
)",
                     shape.settings, shape.fields);
}

std::string payment(std::uint64_t number) {
  return fmt::format(
      R"({{"key":"hot","n":{},"id":"{:016x}","line":{},"amount":"1.25","same":"a"}})", number,
      number * 0x9e3779b97f4a7c15, number % 50);
}

double cpu_seconds_of_children() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
         static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

void check_count(std::uint64_t accepted, std::uint64_t events) {
  if (accepted == events + 1) return;
  throw test::WrongCount(fmt::format("{} events were accepted, not {}", accepted, events + 1));
}

class Reader final : public Listener {
 public:
  bool wants(const OutcomeHeading& /*heading*/) override { return true; }
  void on_outcome(const Outcome& /*outcome*/) override {}
  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& rejected,
                   std::string_view /*place*/) override {
    throw test::WrongCount(rejected.reason);
  }
};

struct Frame {
  Nanos clock = kStart;
  std::string records;
};

std::vector<Frame> frames_of(const Shape& shape, const RulePtr& rule, std::uint64_t events) {
  DecodedRecords out;
  const auto decode = [&out](const MessageDecoder& decoder, std::string body, Nanos time) {
    decoder.decode({"hot", "", pad(body), {0, out.entries.size() + 1}, time}, out);
  };
  write_rule(out.bytes, kStart, rule->definition);
  decode(MessageDecoder(rule, 0), kOrder, kStart);
  std::vector<Frame> frames = {{kStart, std::string(out.bytes.view())}};

  const MessageDecoder payments(rule, 1);
  ByteWriter answer;
  for (std::uint64_t done = 0; done < events;) {
    const Nanos time =
        kStart + (shape.is_late ? kDay : 0) + static_cast<Nanos>(done) * kMillisecond;
    out.bytes.clear();
    for (const std::uint64_t end = std::min(events, done + kFrameEvents); done < end; ++done) {
      decode(payments, payment(done), time);
    }
    frames.push_back({time, std::string(out.bytes.view())});
    if (shape.is_answered) answer.raw(out.bytes.view());
  }
  if (!shape.is_answered) return frames;
  ByteWriter repair;
  write_repair(repair, kStart, kStart, answer.view());
  frames[0].records += repair.view();
  return frames;
}

// Harder than a shard has it: no memory to spare, cooling and a search for breaks at each frame,
// and a restart at the end. Snapshots are taken as a shard takes them under load.
double through_engine(const Shape& shape, std::uint64_t events) {
  const RulePtr rule = parse_rules(rule_text(shape), "recon.yaml", RuleUse::kServe).front();
  const std::vector<Frame> frames = frames_of(shape, rule, events);
  MemorySegments segments;
  const EngineOptions options{
      .compile = [&rule](std::string_view /*definition*/) { return RulePtr(rule); },
      .cooling = {.store = &segments, .waiting_age = 0, .decided_age = 0},
      .tells_activity = true};
  Reader reader;
  const double start = cpu_seconds(0);
  Engine engine(options);
  std::size_t added = 0;
  for (const Frame& frame : frames) {
    engine.set_memory_limit(0);
    engine.apply(frame.records, reader);
    engine.cool(frame.clock);
    (void)engine.view_breaks();
    if ((added += frame.records.size()) < std::max(engine.held_bytes(), kLeastSnapshotBytes))
      continue;
    (void)engine.snapshot();
    added = 0;
  }
  engine = Engine(options, engine.snapshot());
  engine.advance(frames.back().clock + kDay, reader);
  check_count(engine.totals().all_events().of(EventResult::kAccepted), events);
  return cpu_seconds(0) - start;
}

double through_match(std::uint64_t events) {
  test::TempDir folder;
  std::string payments;
  for (std::uint64_t number = 0; number < events; ++number) payments += payment(number) + "\n";
  const std::vector<std::string> command = {
      test::recon_binary(),
      "match",
      "-c",
      folder.write("recon.yaml", rule_text(kPlain)),
      "orders=" + folder.write("orders.jsonl", kOrder).string(),
      "payments=" + folder.write("payments.jsonl", payments).string()};
  const double start = cpu_seconds_of_children();
  const test::RunResult result = test::run(command);
  const double used = cpu_seconds_of_children() - start;
  if (result.status != 1) throw Error("recon match found no break: " + result.err);
  const auto outcome = nlohmann::json::parse(result.out);
  check_count(outcome.at("sources").at("payments").at("count").get<std::uint64_t>() + 1, events);
  return used;
}

double through_node(std::uint64_t events) {
  const test::NatsServer nats;
  test::Client client(nats.url());
  client.create_stream("HOT", {"hot.>"});
  test::Node node({.rules = rule_text(kPlain), .nats = nats.url()});
  node.wait_ready();
  const auto await = [&nats](std::uint64_t count) {
    std::uint64_t accepted = 0;
    const auto has_all = [&] {
      const nlohmann::json status = test::status_of(nats.url(), "hot");
      if (status.contains("events")) accepted = status.at("events").at("accepted");
      return accepted > count;
    };
    if (!test::eventually(has_all)) throw Error("the node did not take every event");
    check_count(accepted, count);
  };
  client.publish("hot.orders", kOrder);
  await(0);
  std::vector<test::Event> payments;
  for (std::uint64_t number = 0; number < events; ++number) {
    payments.push_back({"hot.payments", payment(number)});
  }
  const double start = cpu_seconds(node.process().pid());
  client.publish(payments);
  await(events);
  return cpu_seconds(node.process().pid()) - start;
}

int run(test::Flags& flags) {
  const std::uint64_t events = flags.number("--events", 10'000, 1, kDefaultMaxEvents / 10);
  const std::uint64_t repeats = flags.number("--repeats", 3, 1, 100);
  const std::string only = flags.text("--only", "");
  flags.refuse_the_rest();

  fmt::print("{:<36}{:>10}{:>10}{:>8}\n", "CPU ms, by events", events, 10 * events, "ratio");
  const auto compare = [&](const std::string& name,
                           const std::function<double(std::uint64_t)>& measure) {
    if (name.find(only) == std::string::npos) return;
    double few = measure(events);
    double many = measure(10 * events);
    for (std::uint64_t repeat = 1; repeat < repeats; ++repeat) {
      few = std::min(few, measure(events));
      many = std::min(many, measure(10 * events));
    }
    fmt::print("{:<36}{:>10.1f}{:>10.1f}{:>8.1f}\n", name, few * 1000, many * 1000, many / few);
  };
  for (const Shape& shape : kShapes) {
    compare(std::string("engine: ") + shape.name,
            [&shape](std::uint64_t count) { return through_engine(shape, count); });
  }
  compare("match: many", through_match);
  compare("node: many", through_node);
  return 0;
}

}  // namespace
}  // namespace recon::bench

int main(int argc, char** argv) {
  return recon::test::run_program("hot_key", recon::bench::kUsage, argc, argv, recon::bench::run);
}
