#include "tests/system/connectors/connected.h"
#include "tests/system/harness/mock_kafka.h"

namespace recon::test {
namespace {

using KafkaRecords = std::vector<MockKafka::Record>;

// The topics a and b, as the sources orders and payments.
template <typename Base>
class WithTopics : public Connected<Base> {
 protected:
  static constexpr int kPartitions = 4;

  WithTopics() {
    this->environment_["BROKERS"] = kafka_.brokers();
    for (const char* name : {"a", "b"}) kafka_.create_topic(name, kPartitions);
  }

  static std::string topic(const std::string& name,
                           const std::string& rest = "key: id, fields: {amount: amount}") {
    return fmt::format(R"(kafka: {{brokers: "${{BROKERS}}", topic: {}}}, {})", name, rest);
  }
  static MockKafka::Record record(const std::string& key, int amount = 10) {
    return {key, fmt::format(R"({{"id":"{}","amount":{}}})", key, amount)};
  }

  MockKafka kafka_;
};

using Topics = WithTopics<Shop>;
using ReplicatedTopics = WithTopics<ReplicatedShop>;

TEST_F(ReplicatedTopics, BreakExactlyWhereTheyDifferThroughEveryFault) {
  // A producer has to find a new leader too, and that is no fault of recon's.
  constexpr Nanos kWithin = 4 * kSecond;
  int round = 0;
  Lines expected;
  const auto produce = [&] {
    ++round;
    KafkaRecords first = {record(fmt::format("lone-{}", round)),
                          record(fmt::format("odd-{}", round))};
    KafkaRecords second = {record(fmt::format("odd-{}", round), 11)};
    for (int i = 0; i < 300; ++i) {
      first.push_back(record(fmt::format("{}-{}", round, i)));
      second.push_back(first.back());
    }
    expected.push_back(fmt::format("lone-{} missing", round));
    expected.push_back(fmt::format("odd-{} mismatched", round));
    kafka_.produce("a", first);
    kafka_.produce("b", second);
    for (const char* name : {"a", "b"})
      kafka_.set_leader(name, round % kPartitions, 1 + round % MockKafka::kBrokers);
  };
  for (int count = 0; count < 3; ++count)
    launch(rule(topic("a"), topic("b"), "amount: decimal", kWithin));
  shake_routers(produce);

  produce();
  kafka_.set_running(false);
  EXPECT_TRUE(has_problem("no broker answers"));
  await_time(now() + kWithin);
  kafka_.set_running(true);
  for (Node& node : nodes_) node.kill();
  produce();
  for (Node& node : nodes_) node.start();

  std::ranges::sort(expected);
  EXPECT_TRUE(same_lines(settled_breaks(kWithin), expected));
  EXPECT_TRUE(same_lines(published_breaks(), expected));
  EXPECT_THAT(notices(), IsEmpty());
  EXPECT_TRUE(status_shows(
      fmt::format(R"({{"events": {{"accepted": {}, "duplicate": 0}}, "keys": {{"matched": {}}}}})",
                  603 * round, 300 * round)));
}

TEST_F(Topics, GiveKeysHeadersAndTombstonesBesideASubject) {
  create_inputs();
  kafka_.produce("b", {{"k 1", "{}", {{"Amount", "10.00"}, {"recon-kind", "1"}}, 2},
                       {"k2", "{}", {{"Amount", "11"}}},
                       {"k3", "{}", {{"Amount", "10"}}},
                       {"k3", std::nullopt},
                       {"k4", std::string(2'000'000, ' ')}});
  client_.publish({order("k 1"), order("k2"), order("k3")});
  launch(rule("subject: shop.orders, key: id, fields: {amount: total}",
              topic("b", "key: $key, expect: latest, fields: {amount: $header.Amount}")));
  EXPECT_THAT(settled_breaks(), ElementsAre("k2 mismatched", "k3 missing"));
  EXPECT_TRUE(
      status_shows(R"({"keys": {"matched": 1}, "sources": {"payments": {"rejected": 1}}})"));
  EXPECT_THAT(recon({"explain", "shop", "k 1"}).out, HasSubstr("(partition 2, offset 0)"));
}

TEST_F(Topics, ReportOffsetsThatExpiredUnread) {
  Node& node = launch(rule(topic("a"), topic("b")));
  EXPECT_THAT(settled_breaks(), IsEmpty());
  node.stop();
  for (int i = 0; i < 12; ++i) {
    kafka_.produce("a", {{"", fmt::format(R"({{"id":"{}","pad":"{:500000}"}})", i, ""), {}, 1}});
  }
  node.start();
  EXPECT_THAT(settled_breaks(), Contains("11 missing"));
  EXPECT_THAT(notices(), ElementsAre(AllOf(HasSubstr("gap: offsets 0 to "),
                                           HasSubstr("of partition 1 expired unread"))));
}

TEST_F(Topics, AreReadFromTheLastMarkInAnotherCluster) {
  MockKafka other;
  for (const char* name : {"a", "b"}) other.create_topic(name, kPartitions);
  for (MockKafka* each : {&kafka_, &other}) each->produce("a", {record("both", 1)});
  kafka_.produce("a", {record("first", 1)});
  Node& node = launch(rule(topic("a"), topic("b")));
  EXPECT_THAT(settled_breaks(), SizeIs(2));
  node.stop();
  other.produce("a", {record("second", 1)});
  environment_["BROKERS"] = other.brokers();
  launch(rule(topic("a"), topic("b")));
  EXPECT_THAT(settled_breaks(), ElementsAre("both missing", "first missing", "second missing"));
  EXPECT_THAT(notices(), Contains(HasSubstr("another cluster's")));
  EXPECT_TRUE(status_shows(R"({"events": {"accepted": 3, "duplicate": 0}})"));
}

TEST_F(Topics, AreReadOnceByInitAndMatch) {
  KafkaRecords records;
  for (int i = 0; i < 100; ++i) records.push_back(record(fmt::format("ord-{}", i), 100 + 7 * i));
  kafka_.produce("a", records);
  records.pop_back();
  kafka_.produce("b", records);
  const RunResult proposed =
      alone({"init", "kafka://${BROKERS}/a", "kafka://${BROKERS}/b", "-o", "r.yaml"});
  ASSERT_EQ(proposed.status, 0) << proposed.err;
  const RunResult matched = alone({"match", "-c", "r.yaml", "--format", "jsonl"});
  EXPECT_THAT(lines_of(matched.out), ElementsAre(HasSubstr("ord-99"))) << matched.err;

  folder_.write("odd.yaml", replaced(rule(topic("a"), topic("b")), "topic: a",
                                     "topic: a, options: {security.protocol: smoke}"));
  EXPECT_THAT(alone({"check", "-c", "odd.yaml"}).err,
              HasSubstr("refuses the option security.protocol"));
}

}  // namespace
}  // namespace recon::test
