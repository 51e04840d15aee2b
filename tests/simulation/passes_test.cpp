// One engine with passes: nothing that it says may depend on how it is driven.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "engine/breaks.h"
#include "engine/engine.h"
#include "engine/scope.h"
#include "formats/extract/decoder.h"
#include "formats/output/outcome_json.h"
#include "formats/rules/file.h"
#include "formats/rules/text.h"
#include "tests/engine/memory_segments.h"
#include "tests/simulation/fakes/world.h"

namespace recon::sim {
namespace {

constexpr std::uint32_t kOrderSource = 0;
constexpr std::uint32_t kPaymentSource = 1;

RulePtr rule_with_passes(std::string_view spans, int version = 1, int discount = 10) {
  constexpr const char* kFields = "id: id, fields: {tenant: tenant, amount: amount, text: text}";
  const std::string yaml = fmt::format(R"(reconciliations:
  passes:
    version: {}
    {}
    scope: [tenant]
    actions: [{{name: nudge, after: 150ms}}]
    sources:
      orders: {{subject: orders, {}}}
      payments: {{subject: payments, expect: latest, {}}}
    compare:
      amount: {{type: decimal, allow: [{{name: discount, source: payments, short_by: {}%}}]}}
    pair:
      - {{name: by-number, mentions: {{payments.text: orders.text}}}}
      - {{name: by-amount, same: [amount]}}
      - {{name: by-sum, adds_up: amount, max: 2, after: 120ms}}
      - {{name: about, near: {{amount: 1}}, then: suggest}}
)",
                                       version, spans, kFields, kFields, discount);
  return parse_rules(yaml, "passes.yaml", RuleUse::kServe).front();
}

class Transcript final : public Listener {
 public:
  bool wants(const OutcomeHeading& /*heading*/) override { return true; }
  void on_outcome(const Outcome& outcome) override {
    append_outcome_json(bodies.emplace_back(), {*rule}, outcome);
    if (!outcome.heading.is_action) last[outcome.key] = outcome;
  }
  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& rejected,
                   std::string_view /*place*/) override {
    ADD_FAILURE() << rejected.reason;
  }
  [[nodiscard]] bool full() const override { return bodies.size() >= capacity; }

  RulePtr rule;
  std::vector<std::string> bodies;
  std::map<std::string, Outcome> last;
  std::size_t capacity = SIZE_MAX;
};

// Ends an engine that moves the same keys in and out for ever.
class BoundedSegments final : public SegmentStore {
 public:
  void put(std::uint64_t id, std::string_view bytes) override {
    if (held.writes > 20'000) throw Error("segments are written without end");
    held.put(id, bytes);
  }
  bool get(std::uint64_t id, std::string& bytes) override { return held.get(id, bytes); }

  MemorySegments held;
};

// Writes a log, which an undisturbed engine follows record by record.
class PassesScript {
 public:
  explicit PassesScript(const RulePtr& rule) { raise(rule); }

  void wait(Nanos span) { engine_.advance(now_ += span, heard); }

  void raise(const RulePtr& rule) {
    heard.rule = rule;
    rules_[rule->definition] = rule;
    write([&](ByteWriter& out) { write_rule(out, now_, rule->definition); });
  }

  // Returns its key.
  std::string send(std::uint32_t source, int id, int amount, const std::string& text,
                   const std::string& tenant = "a") {
    std::string body = fmt::format(R"({{"id":"{}","tenant":"{}","amount":"{}.00","text":"{}"}})",
                                   id, tenant, amount, text);
    DecodedRecords decoded;
    MessageDecoder(heard.rule, source).decode({"", "", pad(body), {0, log_.size()}, now_}, decoded);
    write([&](ByteWriter& out) { out.raw(decoded.bytes.view()); });
    std::string key = fmt::format("{}:{}", heard.rule->sources[source].name, id);
    append_scope(key, std::array{tenant});
    return key;
  }

  void resolve(const std::string& key) {
    write([&](ByteWriter& out) { write_resolve(out, now_, as_seen(key)); });
  }

  void link(const std::vector<std::string>& keys, bool parts) {
    Linking linking{.by = "ann", .parts = parts};
    for (const std::string& key : keys) linking.keys.push_back(as_seen(key));
    write([&](ByteWriter& out) { write_link(out, now_, linking); });
  }

  void grant_grace(Nanos span) {
    write([&](ByteWriter& out) { write_grace(out, now_, now_ + span); });
  }

  // Another engine takes the log so far, and has `disturb` called after each record and whenever
  // the clock has moved. With `random`, the clock moves in steps, and the listener is often full.
  using Disturbance = std::function<void(Engine& engine, Nanos clock)>;
  void expect_the_same(const Disturbance& disturb, Random* random = nullptr) {
    Engine engine(cooling_options());
    Transcript again;
    again.rule = heard.rule;
    const auto make_room = [&] {
      if (random != nullptr) again.capacity = again.bodies.size() + random->below(3);
    };
    Nanos clock = World::kStart;
    const auto step_towards = [&](Nanos time) {
      while (random != nullptr && random->percent(40)) {
        for (clock = random->between(clock, time); !engine.advance(clock, again);) make_room();
        disturb(engine, clock);
      }
      clock = time;
    };
    for (std::string_view rest : log_) {
      step_towards(first_record(rest).time);
      while (!(rest = engine.apply(rest, again)).empty()) make_room();
      disturb(engine, clock);
    }
    step_towards(now_);
    while (!engine.advance(now_, again)) make_room();

    const auto [own, other] = std::ranges::mismatch(heard.bodies, again.bodies);
    EXPECT_EQ(own == heard.bodies.end() ? "" : *own, other == again.bodies.end() ? "" : *other);
    EXPECT_TRUE(engine.totals() == engine_.totals());
    EXPECT_EQ(engine.held_keys(), engine_.held_keys());
  }

  void restore(Engine& engine) { engine = Engine(cooling_options(), engine.snapshot()); }
  [[nodiscard]] std::size_t segments_read() const { return segments_.held.reads; }
  [[nodiscard]] Totals totals() const { return engine_.totals(); }

  Transcript heard;

 private:
  void write(const std::function<void(ByteWriter&)>& record) {
    ByteWriter out;
    record(out);
    engine_.apply(log_.emplace_back(out.view()), heard);
  }

  Resolution as_seen(const std::string& key) {
    Resolution seen{.key = key, .by = "ann"};
    if (const std::optional<Break> held = engine_.appraise(key)) {
      seen.first_seen = held->first_seen;
      seen.revision = held->revision;
      seen.held_digest = held->held_digest;
    }
    return seen;
  }

  EngineOptions plain_options() {
    return {.compile = [this](std::string_view text) { return rules_.at(std::string(text)); }};
  }

  EngineOptions cooling_options() {
    EngineOptions options = plain_options();
    options.cooling = {&segments_, 512, 0, 0};
    return options;
  }

  std::map<std::string, RulePtr> rules_;
  BoundedSegments segments_;
  Engine engine_{plain_options()};
  std::vector<std::string> log_;
  Nanos now_ = World::kStart;
};

RulePtr random_rule_with_passes(Random& random, int version) {
  const auto within = random.between(80, 600);
  const auto remember = random.between(1, 1500);
  const auto expire = random.between(100, 2000);
  return rule_with_passes(
      fmt::format("within: {}ms\n    remember: {}ms\n    expire: {}ms", within, remember, expire),
      version, random.one_of({10, 20}));
}

// Few ids, amounts and references, so that records collide, change, and come again once forgotten.
void write_random_script(PassesScript& script, Random& random) {
  std::vector<std::string> keys;
  const auto recent = [&] {
    return keys[keys.size() - 1 - random.below(std::min<std::size_t>(keys.size(), 12))];
  };
  for (int step = 0, version = 1; step < 300; ++step) {
    if (random.percent(70)) script.wait(random.between(0, 8) * 5 * kMillisecond);
    const std::size_t choice = keys.empty() ? 99 : random.below(100);
    if (choice < 8) {
      script.resolve(recent());
    } else if (choice < 24) {
      const std::vector<std::string> chosen = {recent(), recent()};
      script.link(chosen, choice < 14);
    } else if (choice == 24) {
      script.raise(random_rule_with_passes(random, ++version));
    } else if (choice == 25) {
      script.grant_grace(random.between(1, 300) * kMillisecond);
    } else {
      const auto source = static_cast<std::uint32_t>(random.below(2));
      const auto id = static_cast<int>(random.below(40));
      const int amount = random.one_of({8, 9, 10, 10, 11, 19, 20, 30});
      const auto named = source == kOrderSource ? id : random.between(0, 60);
      keys.push_back(
          script.send(source, id, amount, fmt::format("N{}", named), random.one_of({"a", "b"})));
    }
  }
  script.wait(kMinute);
}

TEST(Passes, SayTheSameHoweverTheEngineIsDriven) {
  Totals totals;
  std::size_t segments_read = 0;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed);
    PassesScript script(random_rule_with_passes(random, 1));
    write_random_script(script, random);
    const auto disturb = [&](Engine& engine, Nanos clock) {
      if (random.percent(20)) engine.cool(clock);
      if (random.percent(20)) script.restore(engine);
      engine.set_memory_limit(random.one_of<std::size_t>({1, 5000, SIZE_MAX}));
    };
    script.expect_the_same(disturb, &random);
    const Totals own = script.totals();
    EXPECT_EQ(own.keys.of(Status::kMatched) + own.keys.of(Status::kResolved),
              std::accumulate(own.keys.begin(), own.keys.end(), std::uint64_t{0}));
    totals += own;
    segments_read += script.segments_read();
  }
  for (const char* pass : {"by-number", "by-amount", "by-sum", "manual"}) {
    EXPECT_GT(totals.links[pass], 0U) << pass;
  }
  EXPECT_GT(segments_read, 0U);
}

TEST(Passes, KeepTheTimeOfARunThatDeadlinesWaitFor) {
  PassesScript script(rule_with_passes("within: 80ms"));
  std::vector<std::string> keys;  // so many that a step is 50 ms
  for (int id = 0; id < 1000; ++id) keys.push_back(script.send(kOrderSource, id, 10, ""));
  script.wait(kSecond);
  script.send(kOrderSource, 1000, 10, "");
  script.wait(70 * kMillisecond);
  script.send(kOrderSource, 1001, 10, "");
  script.wait(15 * kMillisecond);
  for (const std::string& key : keys) script.resolve(key);
  script.wait(kMillisecond);
  script.resolve(keys.front());
  script.wait(kSecond);
  script.expect_the_same([&](Engine& engine, Nanos clock) {
    if (clock == World::kStart + 1086 * kMillisecond) script.restore(engine);
  });
}

TEST(Passes, LetARecordJoinALinkBeforeANewVersionJudgesIt) {
  PassesScript script(rule_with_passes("within: 8s"));
  const std::string order = script.send(kOrderSource, 1, 10, "N1");
  script.send(kPaymentSource, 1, 5, "N1");
  script.wait(2 * kSecond);
  script.send(kPaymentSource, 2, 5, "N1");
  script.wait(500 * kMillisecond);
  script.raise(rule_with_passes("within: 2200ms", 2));
  script.wait(kMinute);
  EXPECT_EQ(script.heard.last.at(order).heading.status, Status::kMatched);
  EXPECT_EQ(script.totals().outcomes.of(Status::kMismatched), 0U);
}

TEST(Passes, EndThoughColdKeysWaitForARun) {
  // What a text may yet name stays in memory.
  const std::string definition = rule_with_passes("within: 1s\n    remember: 1s")->definition;
  Rule rule = *compile_definition(definition);
  std::swap(rule.passes[0], rule.passes[1]);
  PassesScript script(compile_definition(definition_of(rule)));
  for (int id = 0; id < 100; ++id) {
    for (const auto source : {kOrderSource, kPaymentSource}) script.send(source, id, id + 1, "");
  }
  script.wait(2 * kSecond - kMillisecond);
  script.send(kOrderSource, 100, 1, "");
  script.wait(kMinute);
  script.expect_the_same([](Engine& engine, Nanos clock) {
    engine.cool(clock);
    engine.set_memory_limit(1);
  });
  EXPECT_GT(script.segments_read(), 0U);
}

TEST(Passes, TellALinkFromAnEarlierOneOfTheSameKey) {
  PassesScript script(rule_with_passes("within: 1s\n    remember: 1s"));
  const std::string order = script.send(kOrderSource, 1, 10, "N1");
  const std::string left_over = script.send(kPaymentSource, 1, 5, "N1");
  script.send(kPaymentSource, 2, 5, "N1");
  // The sum stays, so only the payments have new outcomes, and the order is forgotten before them.
  script.wait(1700 * kMillisecond);
  script.send(kPaymentSource, 1, 4, "N1");
  script.send(kPaymentSource, 2, 6, "N1");
  script.wait(400 * kMillisecond);
  script.send(kOrderSource, 1, 10, "N1");
  script.send(kPaymentSource, 3, 10, "N1");
  script.wait(200 * kMillisecond);
  ASSERT_EQ(script.heard.last[order].heading.revision, 1U);
  ASSERT_EQ(script.heard.last[order].link.size, 2U);
  EXPECT_NE(script.heard.last[order].link.id, script.heard.last[left_over].link.id);

  script.send(kPaymentSource, 1, 7, "something else");
  script.wait(kMinute);
  EXPECT_EQ(script.heard.last[left_over].heading.status, Status::kMissing);
}

TEST(Passes, LinkAResolvedKeyAgainWhenItsPartnerIsCorrected) {
  PassesScript script(rule_with_passes("within: 1s"));
  const std::string order = script.send(kOrderSource, 1, 10, "N1");
  const std::string payment = script.send(kPaymentSource, 1, 5, "N1");
  script.wait(2 * kSecond);
  script.resolve(order);
  script.send(kPaymentSource, 1, 10, "N1");
  script.wait(kMinute);
  EXPECT_EQ(script.heard.last[order].heading.status, Status::kMatched);
  EXPECT_EQ(script.heard.last[payment].heading.status, Status::kMatched);
  EXPECT_EQ(script.totals().outcomes.of(Status::kMissing), 0U);
}

}  // namespace
}  // namespace recon::sim
