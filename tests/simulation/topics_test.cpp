#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "feeds/kafka/offset_marks.h"
#include "formats/rules/file.h"
#include "tests/simulation/directed.h"
#include "tests/simulation/fault_schedule.h"

namespace recon::sim {
namespace {

// The offsets of a topic, as far as marks depend on them.
struct Topic {
  enum class State : std::uint8_t { kOpen, kCommitted, kHole };  // aborted, or a commit's marker
  struct Entry {
    std::string body;
    State state = State::kCommitted;
  };

  std::vector<std::deque<Entry>> partitions{2};
  bool is_down = false;
};

class TopicTap final : public Tap {
 public:
  TopicTap(World& world, const Topic& topic, const TapRequest& request, Signal arrived)
      : world_(world), topic_(topic), arrived_(std::move(arrived)) {
    if (!request.position.empty()) marks_.set_positions(nlohmann::json::parse(request.position));
    list_partitions();
    keep_waking();
  }

  void probe(Nanos time) override {
    list_partitions();
    OffsetMarks::Offsets ends;
    for (const auto& entries : topic_.partitions) ends.push_back(std::ssize(entries));
    marks_.probe(time, ends);
  }

  std::vector<Haul> take() override {
    if (topic_.is_down) throw Error("no broker answers");
    Haul haul;
    const OffsetMarks::Offsets before = marks_.positions();
    for (std::size_t partition = 0; partition < before.size(); ++partition) {
      const auto& entries = topic_.partitions[partition];
      auto offset = static_cast<std::size_t>(before[partition]);
      for (auto left = world_.random.between(0, 8);
           left > 0 && offset < entries.size() && entries[offset].state != Topic::State::kOpen;
           --left, ++offset) {
        if (entries[offset].state == Topic::State::kHole) continue;
        CopiedRecord{entries[offset].body, "", "offset", offset}.pack(haul.records);
        ++haul.count;
      }
      marks_.advance(partition, static_cast<std::int64_t>(offset));
    }
    haul.mark = marks_.take_mark().value_or(0);
    haul.position = nlohmann::json(marks_.positions()).dump();
    std::vector<Haul> hauls;
    if (haul.mark != 0 || marks_.positions() != before) hauls.push_back(std::move(haul));
    return hauls;
  }

  void confirm() override {}
  [[nodiscard]] bool has_ended() const override { return false; }
  [[nodiscard]] TapStatus status() const override { return {"", marks_.backlog()}; }

 private:
  void list_partitions() {
    OffsetMarks::Offsets positions = marks_.positions();
    positions.resize(topic_.partitions.size());
    marks_.set_positions(positions);
  }

  void keep_waking() {
    world_.after(50 * kMillisecond, [this, life = std::weak_ptr(life_)] {
      if (life.expired()) return;
      arrived_.raise();
      keep_waking();
    });
  }

  World& world_;
  const Topic& topic_;
  Signal arrived_;
  OffsetMarks marks_;
  std::shared_ptr<int> life_ = std::make_shared<int>();
};

// Orders come on a subject, and their payments on a topic.
class SimulatedTopic : public Directed {
 protected:
  SimulatedTopic() {
    plan.inputs[1].inlet = "kafka: {brokers: none, topic: payments}";
    cluster.network.receiver.tap_opener = [this](const TapRequest& request, Signal arrived) {
      return std::make_unique<TopicTap>(world, topic, request, std::move(arrived));
    };
  }

  Topic::Entry& pay(const std::string& key, std::size_t partition, Topic::State state) {
    return topic.partitions[partition].emplace_back(
        Topic::Entry{fmt::format(R"({{"key":"{}","amount":10}})", key), state});
  }

  // A transaction stays open for longer than any deadline, before an acknowledged payment.
  void sell() {
    const std::string key = producers.new_key();
    const std::size_t partition = world.random.below(topic.partitions.size());
    const std::int64_t kind = world.random.between(0, 19);
    if (kind < 2) {
      const std::string other = producers.new_key();
      Topic::Entry& open = pay(other, partition, Topic::State::kOpen);
      world.after(world.random.between(0, 6 * kSecond), [this, &open, other, kind, partition] {
        open.state = kind == 0 ? Topic::State::kCommitted : Topic::State::kHole;
        pay("marker", partition, Topic::State::kHole);
        producers.send(0, {other});
        if (kind == 0) ++paid;
        if (kind == 1) unpaid.insert(other);
      });
    }
    producers.send(0, {key});
    if (kind == 2) unpaid.insert(key);
    if (kind != 2) pay(key, partition, Topic::State::kCommitted);
    if (kind != 2) ++paid;
  }

  std::set<std::string> broken_keys() {
    std::set<std::string> keys;
    for (const std::string& body : published("break"))
      keys.insert(nlohmann::json::parse(body).at("key").get<std::string>());
    return keys;
  }

  Topic topic;
  std::set<std::string> unpaid;
  std::uint64_t paid = 0;
};

TEST_P(SimulatedTopic, BreaksOnlyWhatIsUnpaidThroughTransactionsOutagesAndAStorm) {
  constexpr Nanos kSpan = 20 * kSecond;
  topic.partitions.reserve(3);
  plan.remember = kHour;
  plan.is_fixed = true;
  cluster.wrong_clocks = world.random.percent(40);
  jetstream.clustered = world.random.percent(60);
  start(3);
  for (Nanos time = 0; time < kSpan; time += 100 * kMillisecond)
    world.after(time, [this] { sell(); });
  world.after(world.random.between(0, kSpan), [this] { topic.partitions.emplace_back(); });
  world.after(world.random.between(0, kSpan), [this] {
    topic.is_down = true;
    world.after(3 * plan.within, [this] { topic.is_down = false; });
  });
  FaultSchedule faults(cluster, plan);
  faults.plan_storm(kSpan);
  world.run_for(kSpan);
  faults.heal();
  world.run_for(25 * kSecond);
  cluster.settle();
  drain();

  EXPECT_EQ(broken_keys(), unpaid);
  EXPECT_THAT(published("notice.gap"), testing::IsEmpty());
  const Totals totals = cluster.census().totals;
  EXPECT_EQ(totals.keys.of(Status::kMatched), paid);
  EXPECT_EQ(totals.all_events().of(EventResult::kAccepted), 2 * paid + unpaid.size());
  EXPECT_EQ(totals.all_events().of(EventResult::kDuplicate), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SimulatedTopic, ::testing::Range<std::uint64_t>(1, 31));

}  // namespace
}  // namespace recon::sim
