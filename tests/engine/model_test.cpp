// Compares the engine with the naive model. RECON_SEED=N runs one seed and prints its input;
// RECON_SEEDS=N runs that many.
#include "tests/engine/model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "tests/engine/generator.h"
#include "tests/engine/memory_segments.h"

namespace recon::model {
namespace {

constexpr std::uint64_t kDefaultSeeds = 600;

std::optional<std::uint64_t> number_from_environment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional(std::stoull(text)) : std::nullopt;
}

// Whether a source without records, or a field without differences, is listed is no part of the
// meaning.
Totals without_idle_sources(Totals totals) {
  std::erase_if(totals.events, [](const auto& entry) { return entry.second == EventCounts(); });
  std::erase_if(totals.punctuality,
                [](const auto& entry) { return entry.second == Punctuality(); });
  std::erase_if(totals.differences, [](const auto& entry) { return entry.second == 0; });
  return totals;
}

std::vector<Nanos> random_times(Random& random, const Traffic& traffic) {
  std::vector<Nanos> times = {random.pick<Nanos>({0, -20, 1'767'225'600}) * kSecond};
  Nanos step = times[0];
  while (times.size() < traffic.records) {
    if (random.percent(traffic.pace)) {
      step += random.pick<Nanos>({1, 1, 1, 2, 3, 15}) * traffic.unit;
    }
    times.push_back(std::max(times.back(), step + (random.percent(4) ? 1 : 0)));
  }
  return times;
}

// One seed's rules and records, given to both. Only the engine has frames, ticks, snapshots, cold
// keys and a listener that fills up, so none of those can change what it says.
class Trial {
 public:
  Trial(std::uint64_t seed, Reached& reached, bool verbose)
      : random_(seed),
        climate_(~seed),
        reached_(reached),
        verbose_(verbose),
        traffic_(random_traffic(random_)),
        edition_(seed % 2 == 0 ? kEdition : 1),
        meddling_(random_.pick<std::size_t>({0, 10, 30})),
        times_(random_times(random_, traffic_)),
        options_(random_options()),
        model_(options_, reached),
        engine_(options_) {
    recorder_.wants_details = [this] { return random_.percent(90) || verbose_; };
  }

  void run() {
    add_rule(times_[0], random_rule(random_, traffic_.unit, options_.for_files));
    const auto frame_chance = random_.pick<std::size_t>({2, 20, 100});
    for (std::size_t i = 0; i < times_.size() && !testing::Test::HasFailure(); ++i) {
      model_.advance(times_[i]);
      add_record(times_[i]);
      if (!random_.percent(frame_chance) && i + 1 < times_.size()) continue;
      end_frame();
      change_climate(times_[i]);
      if (i + 1 < times_.size() && random_.percent(50)) {
        tick(random_.pick({times_[i], std::midpoint(times_[i], times_[i + 1]), times_[i + 1]}));
      }
      if (random_.percent(30)) restore();
    }
    if (!testing::Test::HasFailure()) end_input();
  }

 private:
  struct Answer {
    RulePtr rule;
    std::uint32_t source = 0;
    Nanos first_seen = 0;
    std::vector<NamedEvent> events;
  };

  EngineOptions random_options() {
    EngineOptions options{.shard = random_.pick<std::uint32_t>({0, 0, 7})};
    options.compile = [this](std::string_view text) { return rules_.at(std::string(text)); };
    options.for_files = random_.percent(20);
    options.tells_activity = climate_.percent(70);
    if (options.for_files) options.end_of_input = times_.back();
    if (climate_.percent(80)) {
      options.cooling = {.store = &segments_,
                         .segment_bytes = climate_.pick<std::size_t>({100, 200, 500, 4000}),
                         .waiting_age = climate_.pick<Nanos>({0, 1, 3}) * traffic_.unit,
                         .decided_age = climate_.pick<Nanos>({0, 0, 1}) * traffic_.unit};
    }
    return options;
  }

  void change_climate(Nanos clock) {
    if (climate_.percent(20)) {
      engine_.set_memory_limit(climate_.pick<std::size_t>({0, 0, 500, 3000, SIZE_MAX}));
    }
    if (!climate_.percent(40)) return;
    const std::uint64_t cold = engine_.cold_keys();
    engine_.cool(clock);
    if (verbose_) std::cout << "cool: " << cold << " to " << engine_.cold_keys() << '\n';
    if (engine_.cold_keys() > cold) reached_.insert("cold by age");
    if (engine_.cold_keys() < cold) reached_.insert("back from a sparse segment");
    compare();
  }

  void add_rule(Nanos time, Rule rule) {
    if (verbose_)
      std::cout << time << " files " << options_.for_files << ' ' << describe(rule) << '\n';
    rule.edition = edition_;
    rule_ = rules_[rule.definition] = std::make_shared<const Rule>(rule);
    write_rule(frame_, time, rule_->definition, edition_);
    model_.rule(time, rule_);
  }

  Origin next_origin(Nanos time) {
    if (places_.empty() || random_.percent(2)) {
      places_.push_back("PLACE" + std::to_string(places_.size()));
      write_place(frame_, time, static_cast<std::uint32_t>(places_.size() - 1), places_.back());
    }
    position_ += random_.percent(1) ? std::uint64_t{1} << 40 : 1;
    return {static_cast<std::uint32_t>(random_.below(places_.size())), position_};
  }

  void add_record(Nanos time) {
    last_time_ = time;
    const auto source = static_cast<std::uint32_t>(random_.below(rule_->sources.size()));
    const std::string name = rule_->sources[source].name;
    const std::size_t kind = random_.below(100);
    // The model knows how versions follow each other in the first edition alone.
    if (kind < 2 && rule_->version < 4 && edition_ == 1) {
      add_rule(time, next_version(random_, *rule_, traffic_.unit, options_.for_files));
    } else if (kind == 2) {
      const std::uint64_t count = 1 + random_.below(300);
      write_filtered(frame_, time, source, count);
      model_.filtered(name, count);
    } else if (kind == 3) {
      const Rejected rejected{name, next_origin(time), "no key", std::string("{\0\xff", 3)};
      write_rejected(frame_, time, name, rejected.origin, rejected.reason, rejected.payload);
      model_.rejected(time, rejected, places_[rejected.origin.place]);
    } else if (kind == 4 && !options_.for_files) {
      const Nanos to = time - random_.pick<Nanos>({0, 1, 5}) * traffic_.unit;
      const Gap gap{"LOST", {name}, "purged", position_, position_ + 3, to - 2 * traffic_.unit, to};
      if (verbose_) std::cout << gap_message(0, time, gap) << '\n';
      write_gap(frame_, time, gap);
      model_.gap(time, gap);
    } else if (random_.percent(meddling_)) {
      meddle(time, source);
    } else {
      add_event(time, source);
    }
  }

  void meddle(Nanos time, std::uint32_t source) {
    const std::string key = random_key(random_, traffic_);
    const Outcome seen = model_.inspect(key).value_or(KeyReport{{.key = key}}).present;
    const std::size_t kind = random_.below(10);
    if (kind == 0) {
      write_redriven(frame_, time, rule_->sources[source].name);
      model_.redriven(rule_->sources[source].name);
    } else if (kind < 3) {
      add_resolution(time, seen);
    } else if (kind < 7 || answers_.empty() || answers_.back().rule != rule_) {
      add_repair(time, seen, source);
    } else {
      follow_up(time, answers_.back());
    }
  }

  // Some are earlier commands, which come again.
  void add_resolution(Nanos time, const Outcome& seen) {
    const std::string name = std::to_string(resolutions_.size());
    resolutions_.push_back(
        {seen.key, seen.first_seen, seen.heading.revision, "by " + name, "why " + name, time + 1});
    const Resolution& resolution = random_.percent(40)
                                       ? resolutions_[random_.below(resolutions_.size())]
                                       : resolutions_.back();
    if (verbose_)
      std::cout << time << " resolve " << resolution.key << ' ' << resolution.by << '\n';
    write_resolve(frame_, time, resolution);
    model_.resolve(time, resolution);
  }

  void add_repair(Nanos time, const Outcome& seen, std::uint32_t source) {
    if (!seen.missing.empty() && random_.percent(70)) {
      source = static_cast<std::uint32_t>(index_of(rule_->sources, seen.missing.back()).value());
    }
    Answer answer{rule_, source, seen.first_seen - (random_.percent(5) ? kMillisecond : 0)};
    for (int left = random_.pick({0, 1, 1, 1, 1, 1, 2, 2, 3, 20}); left > 0; --left) {
      answer.events.push_back(random_event(random_, rule_->sources[source], traffic_));
      answer.events.back().key = seen.key;
    }
    if (!answers_.empty() && random_.percent(15)) {
      const Answer& earlier = answers_[random_.below(answers_.size())];
      if (earlier.rule == rule_) answer = earlier;
    }
    ByteWriter events;
    if (verbose_) std::cout << time << " answer for " << answer.first_seen << '\n';
    for (NamedEvent& event : answer.events) {
      sent_[rule_->definition + event.source].push_back(event);
      write_named(events, time, answer.source, event);
    }
    if (verbose_) std::cout << "end of the answer\n";
    write_repair(frame_, time, answer.first_seen, events.view());
    model_.repair(time, answer.first_seen, answer.events);
    if (!answer.events.empty()) answers_.push_back(std::move(answer));
  }

  // The real event comes, much as it was answered.
  void follow_up(Nanos time, const Answer& answer) {
    NamedEvent event = answer.events[random_.below(answer.events.size())];
    const NamedEvent other = random_event(random_, rule_->sources[answer.source], traffic_);
    if (random_.percent(25)) {
      event.fields = other.fields;
      event.absent = other.absent;
    }
    if (random_.percent(25)) event.id = random_.percent(50) ? other.id : std::nullopt;
    if (random_.percent(25)) event.item = random_.percent(50) ? other.item : std::nullopt;
    if (random_.percent(25)) event.order = other.order;
    write_named(frame_, time, answer.source, event);
    model_.event(time, event);
  }

  void add_event(Nanos time, std::uint32_t source_index) {
    const Source& source = rule_->sources[source_index];
    NamedEvent named = random_event(random_, source, traffic_);
    std::vector<NamedEvent>& earlier = sent_[rule_->definition + source.name];
    if (!earlier.empty() && random_.percent(15)) named = earlier[random_.below(earlier.size())];
    earlier.push_back(named);
    write_named(frame_, time, source_index, named);
    model_.event(time, named);
  }

  // Also gives the event its origin.
  void write_named(ByteWriter& out, Nanos time, std::uint32_t source_index, NamedEvent& named) {
    const Source& source = rule_->sources[source_index];
    const Origin origin = next_origin(time);
    named.reference = {places_[origin.place], origin.position};
    if (verbose_) std::cout << time << ' ' << describe(named) << '\n';

    std::vector<std::optional<std::string_view>> values;
    for (const Field& field : source.fields) values.emplace_back(named.fields.at(field.name));
    write_event(out, time,
                {source_index, named.key, origin, named.deleted, named.id, named.item, named.order,
                 values, absent_fields(source, named)});
  }

  void make_room() {
    recorder_.capacity =
        random_.percent(50) ? SIZE_MAX : recorder_.messages.size() + random_.below(3);
  }

  void end_frame() {
    std::string rest(frame_.view());
    frame_.clear();
    const std::uint64_t cold = engine_.cold_keys();
    const bool has_timers = engine_.next_timer() < last_time_;
    while (!rest.empty()) {
      make_room();
      rest = std::string(engine_.apply(rest, recorder_));
      if (rest.empty()) break;
      ASSERT_TRUE(recorder_.full());
      reached_.insert("full between records");
    }
    if (engine_.cold_keys() > cold) reached_.insert("cold for lack of memory");
    if (engine_.cold_keys() < cold && !has_timers) reached_.insert("back for an event");
    compare();
  }

  void tick(Nanos clock) {
    const std::size_t before = recorder_.messages.size();
    const Nanos next_timer = engine_.next_timer();
    const Nanos next_outcome = engine_.next_outcome();
    const StatusCounts held = engine_.held_keys();
    const std::uint64_t cold = engine_.cold_keys();
    for (make_room(); !engine_.advance(clock, recorder_); make_room()) {
      ASSERT_TRUE(recorder_.full());
      reached_.insert("full between timers");
      (void)engine_.inspect(random_key(climate_, traffic_));
    }
    if (engine_.cold_keys() < cold) reached_.insert("back for a timer");
    model_.advance(clock);
    compare();
    if (model_.messages().size() > before) {
      EXPECT_LE(next_timer, model_.messages()[before].outcome.decided);
      EXPECT_LE(next_outcome, model_.messages()[before].outcome.decided);
    }
    EXPECT_TRUE(next_timer < clock || held == engine_.held_keys());
    EXPECT_GE(engine_.next_timer(), clock);
  }

  void restore() {
    if (verbose_) std::cout << "restore\n";
    const std::uint64_t cold = engine_.cold_keys();
    const std::string snapshot = engine_.snapshot();
    segments_.keep_only(engine_.segment_ids());
    engine_ = Engine(options_, snapshot);
    EXPECT_EQ(engine_.cold_keys(), cold);
    if (cold > 0) reached_.insert("restored with cold keys");
    EXPECT_EQ(engine_.rule(), rule_);
    if (engine_.held_keys() != StatusCounts()) reached_.insert("restored with keys");
    compare();
  }

  void end_input() {
    if (!options_.for_files) return tick(times_.back() + kDay);
    recorder_.capacity = SIZE_MAX;
    if (engine_.cold_keys() > 0) reached_.insert("cold at the end of input");
    engine_.finish(recorder_);
    model_.finish();
    compare();
  }

  void compare() {
    if (testing::Test::HasFailure()) return;
    const auto& expected = model_.messages();
    const auto& actual = recorder_.messages;
    for (; compared_ < std::min(expected.size(), actual.size()); ++compared_) {
      const Message& message = actual[compared_];
      const bool same = message.detailed
                            ? message == expected[compared_]
                            : message.outcome.heading == expected[compared_].outcome.heading;
      ASSERT_TRUE(same) << "engine: " << message << "\nmodel: " << expected[compared_];
    }
    ASSERT_EQ(compared_, expected.size()) << "only the model says: " << expected[compared_];
    ASSERT_EQ(compared_, actual.size()) << "only the engine says: " << actual[compared_];
    ASSERT_EQ(engine_.last_number(), model_.last_number());
    ASSERT_EQ(without_idle_sources(engine_.totals()), without_idle_sources(model_.totals()));
    ASSERT_EQ(engine_.held_keys(), model_.held_keys());
    ASSERT_EQ(recorder_.activities.size(), model_.activities().size());
    for (; told_ < recorder_.activities.size(); ++told_) {
      ASSERT_EQ(recorder_.activities[told_], model_.activities()[told_]);
    }
    if (climate_.percent(30)) compare_key(random_key(climate_, traffic_));
  }

  void compare_key(const std::string& key) {
    const std::uint64_t cold = engine_.cold_keys();
    const std::optional<KeyReport> actual = engine_.inspect(key);
    const std::optional<KeyReport> expected = model_.inspect(key);
    EXPECT_EQ(engine_.cold_keys(), cold);
    ASSERT_EQ(actual.has_value(), expected.has_value()) << key;
    if (!actual || !expected) return;
    const StatusCounts held = engine_.held_keys();
    if (cold == std::accumulate(held.begin(), held.end(), std::uint64_t{0})) {
      reached_.insert("inspected when cold");
    }
    ASSERT_EQ(Message{actual->present}, Message{expected->present});
    ASSERT_EQ(timer_texts(*actual), timer_texts(*expected)) << key;
  }

  Random random_;
  Random climate_;  // apart, so that where keys are kept does not change a seed's input
  Reached& reached_;
  bool verbose_;
  Traffic traffic_;
  std::uint32_t edition_;
  std::size_t meddling_;  // the percentage of records that are repairs or operators' commands
  std::vector<Nanos> times_;
  std::map<std::string, RulePtr> rules_;
  MemorySegments segments_;
  EngineOptions options_;
  Model model_;
  Engine engine_;
  Recorder recorder_;
  RulePtr rule_;
  ByteWriter frame_;
  std::vector<std::string> places_;
  std::uint64_t position_ = 0;
  Nanos last_time_ = 0;
  std::map<std::string, std::vector<NamedEvent>> sent_;
  std::vector<Resolution> resolutions_;
  std::vector<Answer> answers_;
  std::size_t compared_ = 0;
  std::size_t told_ = 0;
};

// clang-format off
const Reached kCases = {
    "matched", "mismatched", "missing", "conflict", "resolved",
    "late matched", "late mismatched", "late missing", "late conflict",
    "matched revised", "mismatched revised", "missing revised", "conflict revised",
    "action when waiting", "action when matched", "action when mismatched", "action when missing",
    "action when conflict", "action when resolved", "action at the deadline",
    "event at the deadline", "deadline at the end of input",
    "new round after matched", "new round after resolved", "key opened again",
    "duplicate by id", "duplicate by value", "duplicate of an item", "duplicate of a conflict",
    "second event", "id reused", "correction", "stale correction", "item replaced", "stale item",
    "some deleted", "all deleted", "condition holds", "condition fails",
    "within an amount", "within a percentage", "within a duration", "case ignored", "nulls agree",
    "overflow", "long value", "too many values", "too many events", "too many conflicts",
    "key under an older rule", "source that the key's rule lacks",
    "match only counted", "uncertain", "filtered", "rejected",
    "action for a missing source", "action passed over", "repeat", "repeat in a later round",
    "resolved when waiting", "resolved when missing", "resolved when mismatched",
    "resolved when conflict", "resolution of a settled key", "resolution of a key that moved on",
    "duplicate when resolved", "repaired to matched", "repaired to mismatched",
    "repaired to waiting", "repaired to conflict", "repair under an older rule", "needless answer",
    "only stand-in", "stand-in by id", "stand-in by item", "stand-in by values",
    "real event beside a stand-in", "older than the answer", "answer confirmed", "answer corrected",
    "redriven", "nothing to redrive", "deadline missed in a conflict", "inspected when cold",
    "earlier delta again", "duplicate delta that is kept", "late delta", "late delete",
    "delta after a delete", "delta from before a delete", "delta over an answer",
    "delta under an older rule",
    "past the limit of ids", "past the limit of items", "past the limit of values",
    "restored with keys", "full between records", "full between timers",
    "cold by age", "cold for lack of memory", "cold at the end of input", "restored with cold keys",
    "back for an event", "back for a timer", "back from a sparse segment"};
// clang-format on

TEST(Model, AgreesWithTheEngine) {
  const auto only = number_from_environment("RECON_SEED");
  const std::uint64_t first = only.value_or(1);
  const std::uint64_t count =
      only ? 1 : number_from_environment("RECON_SEEDS").value_or(kDefaultSeeds);
  Reached reached;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    EXPECT_NO_THROW(Trial(seed, reached, only.has_value()).run());
    ASSERT_FALSE(HasFailure()) << "repeat this with RECON_SEED=" << seed;
  }
  if (count < kDefaultSeeds) return;
  for (const std::string& name : kCases) {
    EXPECT_TRUE(reached.contains(name)) << "no run reached: " << name;
  }
}

}  // namespace
}  // namespace recon::model
