// Random versions of a rule take over random keys. What single changes mean is in the scenarios.
#include <gtest/gtest.h>

#include <map>

#include "engine/breaks.h"
#include "tests/engine/generator.h"
#include "tests/engine/memory_segments.h"
#include "tests/engine/recorder.h"

namespace recon::model {
namespace {

constexpr std::uint64_t kSeeds = 300;

class FillingSegments final : public SegmentStore {
 public:
  void put(std::uint64_t id, std::string_view bytes) override { kept.put(id, bytes); }
  bool get(std::uint64_t id, std::string& bytes) override { return kept.get(id, bytes); }
  [[nodiscard]] bool full() const override { return ++asked % 3 == 0; }

  MemorySegments kept;
  mutable int asked = 0;
};

class Succession : public testing::Test {
 protected:
  void begin(std::uint64_t seed) {
    random_ = Random(seed);
    traffic_ = random_traffic(random_);
    traffic_.records = std::min<std::size_t>(traffic_.records, 100);
    rules_.clear();
    sent_.clear();
    first_seen_.clear();
    time_ = 1'767'225'600 * kSecond;
  }

  EngineOptions options() {
    return {.compile = [this](std::string_view text) { return rules_.at(std::string(text)); }};
  }

  std::string rule_record(const Rule& rule) {
    rules_[rule.definition] = std::make_shared<const Rule>(rule);
    ByteWriter out;
    write_rule(out, time_, rule.definition, rule.edition);
    return std::string(out.view());
  }

  // Some are earlier events again, as this version reads them.
  std::string event_record(const Rule& rule) {
    if (random_.percent(traffic_.pace)) time_ += traffic_.unit;
    const auto index = static_cast<std::uint32_t>(random_.below(rule.sources.size()));
    const Source& source = rule.sources[index];
    std::vector<std::uint64_t>& seeds = sent_[source.name];
    seeds.push_back(!seeds.empty() && random_.percent(25) ? seeds[random_.below(seeds.size())]
                                                          : random_.below(SIZE_MAX));
    Random own(seeds.back());
    const NamedEvent named = random_event(own, source, traffic_);
    std::vector<std::optional<std::string_view>> values;
    for (const Field& field : source.fields) values.emplace_back(named.fields.at(field.name));
    const std::vector<std::uint32_t> absent = absent_fields(source, named);
    Event event{index,      named.key,   {0, ++position_}, named.deleted, named.id,
                named.item, named.order, values,           absent};
    if (rule.edition >= 2 && source.expect == Expect::kOne) event.fingerprint = seeds.back();
    if (rule.edition >= 2 && (source.expect == Expect::kLatest || named.item)) {
      event.is_redriven = random_.percent(10);
      event.arrival = {{0, position_ - (event.is_redriven ? random_.below(position_) : 0)}, time_};
    }
    ByteWriter out;
    write_event(out, time_, event);
    first_seen_.try_emplace(named.key, time_);
    if (!random_.percent(repairs_)) return std::string(out.view());
    ByteWriter answer;
    write_repair(answer, time_, first_seen_[named.key], out.view());
    return std::string(answer.view());
  }

  [[nodiscard]] std::set<std::string> all_keys() const {
    std::set<std::string> keys;
    Random random(1);
    for (int draw = 0; draw < 200; ++draw) keys.insert(random_key(random, traffic_));
    return keys;
  }

  Random random_{0};
  Traffic traffic_;
  std::map<std::string, RulePtr> rules_;
  std::map<std::string, std::vector<std::uint64_t>> sent_;
  std::map<std::string, Nanos> first_seen_;
  std::size_t repairs_ = 0;  // the percentage of events that come as answers
  std::uint64_t position_ = 0;
  Nanos time_ = 0;
};

void apply_all(Engine& engine, std::string_view records, Recorder& heard) {
  while (!records.empty()) records = engine.apply(records, heard);
}

TEST_F(Succession, NeitherColdKeysNorSnapshotsShowAndEachStatusFitsItsValues) {
  std::size_t outcomes_of_versions = 0;
  int pauses = 0;
  repairs_ = 15;
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    begin(seed);
    FillingSegments segments;
    EngineOptions cooling = options();
    cooling.cooling = {
        .store = &segments, .segment_bytes = 500, .waiting_age = 0, .decided_age = 0};
    Engine calm(options());
    Engine stormy(cooling);
    Recorder expected;
    Recorder actual;
    const auto feed = [&](const std::string& records) {
      apply_all(calm, records, expected);
      apply_all(stormy, records, actual);
      if (random_.percent(30)) stormy.cool(time_);
      if (random_.percent(20)) {
        segments.kept.keep_only(stormy.segment_ids());
        stormy = Engine(cooling, stormy.snapshot());
      }
      stormy.set_memory_limit(random_.pick<std::size_t>({0, 1000, SIZE_MAX}));
    };
    Rule rule = random_rule(random_, traffic_.unit, false);
    rule.edition = random_.pick<std::uint32_t>({1, kEdition});
    feed(rule_record(rule));
    for (std::size_t left = traffic_.records; left > 0; --left) {
      feed(event_record(rule));
      if (!random_.percent(6)) continue;
      const bool is_upgrade = rule.edition == 1 && random_.percent(50);
      if (!is_upgrade) rule = next_version(random_, rule, traffic_.unit, false);
      if (is_upgrade) rule.edition = kEdition;
      feed(rule_record(rule));
      if (rule.edition == 1 || is_upgrade || random_.percent(30)) continue;
      const std::size_t before = expected.messages.size();
      time_ += kMillisecond;
      calm.advance(time_, expected);
      outcomes_of_versions += expected.messages.size() - before;
      std::map<std::string, std::uint64_t> differences;
      for (const Comparison& comparison : rule.comparisons) differences[comparison.field] = 0;
      for (const std::string& key : all_keys()) {
        const std::optional<Break> held = calm.appraise(key);
        if (held && is_break(held->status)) {
          for (const std::string& field : held->differences) ++differences[field];
        }
        if (!held || held->status == Status::kResolved || held->status == Status::kConflict)
          continue;
        ASSERT_EQ(held->status == Status::kMatched,
                  held->missing.empty() && held->differences.empty());
      }
      ASSERT_EQ(calm.totals().differences, differences);
    }
    calm.advance(time_ + kDay, expected);
    stormy.advance(time_ + kDay, actual);
    ASSERT_EQ(actual.messages, expected.messages);
    ASSERT_EQ(stormy.totals(), calm.totals());
    ASSERT_EQ(stormy.held_keys(), calm.held_keys());
    pauses += segments.asked / 3;
  }
  EXPECT_GT(outcomes_of_versions, kSeeds);
  EXPECT_GT(pauses, 0);
}

// This is what `recon replay` predicts.
TEST_F(Succession, OtherTolerancesEndAsIfTheyHadAlwaysApplied) {
  int changed = 0;
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    begin(seed);
    Rule first = random_rule(random_, traffic_.unit, false);
    first.remember = 365 * kDay;
    first.expire.reset();
    Rule second = first;
    second.version = 2;
    second.definition = "second";
    for (Comparison& comparison : second.comparisons) {
      comparison.nulls_equal = !comparison.nulls_equal;
      if (comparison.type == FieldType::kText) continue;
      comparison.tolerance = random_.pick<Tolerance>({{}, {{5, 2}}, {{100, 0}}});
    }
    Engine changing(options());
    Engine constant(options());
    Recorder heard;
    apply_all(changing, rule_record(first), heard);
    apply_all(constant, rule_record(second), heard);
    for (std::size_t left = traffic_.records; left > 0; --left) {
      const std::string event = event_record(first);
      apply_all(changing, event, heard);
      apply_all(constant, event, heard);
    }
    changing.advance(time_ += kDay, heard);
    const StatusCounts before = changing.held_keys();
    apply_all(changing, rule_record(second), heard);
    changing.advance(time_ + kSecond, heard);
    constant.advance(time_ + kSecond, heard);
    changed += changing.held_keys() != before ? 1 : 0;
    for (const std::string& key : all_keys()) {
      const Break actual = changing.appraise(key).value_or(Break());
      const Break expected = constant.appraise(key).value_or(Break());
      ASSERT_EQ(actual.status, expected.status) << key;
      ASSERT_EQ(actual.differences, expected.differences) << key;
    }
  }
  EXPECT_GT(changed, 20);
}

}  // namespace
}  // namespace recon::model
