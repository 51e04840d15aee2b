#include "engine/whole_key.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/engine/generator.h"
#include "tests/engine/recorder.h"

namespace recon::model {
namespace {

using MessagesByKey = std::map<std::string, std::vector<Message>>;

// One seed's events, both in time order and by key.
struct Input {
  explicit Input(std::uint64_t seed) {
    Random random(seed);
    const Traffic traffic = random_traffic(random);
    rule = std::make_shared<const Rule>(random_rule(random, traffic.unit, true));
    for (std::uint64_t position = 0; position < traffic.records; ++position) {
      if (random.percent(traffic.pace)) end += random.pick<Nanos>({1, 1, 2, 3, 15}) * traffic.unit;
      const auto source = static_cast<std::uint32_t>(random.below(rule->sources.size()));
      add(random_event(random, rule->sources[source], traffic), source, position);
    }
  }

  void add(const NamedEvent& named, std::uint32_t source, std::uint64_t position) {
    std::vector<std::optional<std::string_view>> values;
    for (const Field& field : rule->sources[source].fields) {
      values.emplace_back(named.fields.at(field.name));
    }
    const std::vector<std::uint32_t> absent = absent_fields(rule->sources[source], named);
    const Event event{source,     named.key,   {0, position}, named.deleted, named.id,
                      named.item, named.order, values,        absent};
    write_event(in_time_order, end, event);
    auto& [count, records] = by_key[named.key];
    ++count;
    write_event(records, end, event);
  }

  [[nodiscard]] ByteWriter key_by_key() const {
    ByteWriter out;
    for (const auto& [key, events] : by_key) {
      write_whole_key(out, events.first);
      out.raw(events.second.view());
    }
    return out;
  }

  RulePtr rule;
  Nanos end = 0;
  ByteWriter in_time_order;
  std::map<std::string, std::pair<std::uint32_t, ByteWriter>> by_key;
};

Engine new_engine(const Input& input, bool for_files, Recorder& recorder) {
  Engine engine({.compile = [&input](std::string_view /*definition*/) { return input.rule; },
                 .for_files = for_files,
                 .end_of_input = input.end});
  ByteWriter start;
  write_rule(start, kDawn, input.rule->definition);
  write_place(start, kDawn, 0, "file");
  engine.apply(start.view(), recorder);
  return engine;
}

std::pair<MessagesByKey, Totals> decide(const Input& input, const ByteWriter& records) {
  Recorder recorder;
  Engine engine = new_engine(input, true, recorder);
  engine.apply(records.view(), recorder);
  engine.finish(recorder);
  MessagesByKey messages;
  for (Message& message : recorder.messages) {
    if (!message.other.empty()) {
      messages[message.other].push_back(message);  // rejected, and without a key
      continue;
    }
    message.outcome.heading.number = 0;
    messages[message.outcome.key].push_back(message);
  }
  return {messages, engine.totals()};
}

TEST(WholeKeys, AreDecidedAsInTimeOrder) {
  std::set<Status> statuses;
  for (std::uint64_t seed = 1; seed <= 500; ++seed) {
    const Input input(seed);
    const auto expected = decide(input, input.in_time_order);
    ASSERT_EQ(decide(input, input.key_by_key()), expected) << "seed " << seed;
    for (const auto& [key, messages] : expected.first) {
      for (const Message& message : messages) {
        if (message.other.empty()) statuses.insert(message.outcome.heading.status);
      }
    }
  }
  EXPECT_EQ(statuses.size(), kStatusNames.size());
}

TEST(WholeKeys, AreOnlyForFiles) {
  const Input input(1);
  Recorder recorder;
  Engine engine = new_engine(input, false, recorder);
  EXPECT_THROW(engine.apply(input.key_by_key().view(), recorder), Damaged);
}

}  // namespace
}  // namespace recon::model
