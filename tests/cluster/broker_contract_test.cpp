// What the cluster relies on of a Broker, asked alike of the simulation's and of real servers.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cluster/inputs/peek.h"
#include "cluster/nats/api_json.h"
#include "cluster/nats/request.h"
#include "runtime/blocking_loop.h"
#include "tests/cluster/fails_as.h"
#include "tests/simulation/fakes/fake_broker.h"
#include "tests/support/nats_server.h"

namespace recon {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Property;
using ::testing::Throws;
using Kind = BrokerError::Kind;
using Sequences = std::vector<std::uint64_t>;

constexpr std::size_t kMaxPayload = 65536;

// A broker, and the means to wait for it.
class Bench {
 public:
  virtual ~Bench() = default;
  virtual Loop& loop() = 0;
  virtual void finish(Task<> task) = 0;
  // As its owner would, since a Broker creates no such stream.
  virtual void create_interest_stream(const std::string& name, int replicas) = 0;

  std::unique_ptr<Broker> broker;
};

class FakeBench final : public Bench {
 public:
  explicit FakeBench(bool clustered) {
    jetstream_.clustered = clustered;
    jetstream_.max_payload = kMaxPayload;
    broker = sim::make_fake_broker(network_, std::make_shared<sim::Link>(), loop_);
  }
  ~FakeBench() override { broker.reset(); }

  Loop& loop() override { return loop_; }
  void finish(Task<> task) override {
    const Job job = loop_.start(std::move(task));
    do {
      world_.run_for(kMillisecond);
      loop_.run(world_.now());
    } while (job.running());
  }
  void create_interest_stream(const std::string& name, int replicas) override {
    jetstream_.create({name, {name + ".>"}, 0, replicas}, Retention::kInterest);
  }

 private:
  sim::World world_{1};
  sim::FakeJetStream jetstream_{world_};
  sim::FakeNetwork network_{world_, jetstream_};
  Loop loop_{world_.now(), [] {}};
};

class RealBench final : public Bench {
 public:
  explicit RealBench(bool clustered) : settings_{urls(clustered), "contract"} {
    EXPECT_TRUE(client_.await_connection(kMinute).up);
    broker = client_.broker(host_.loop());
  }
  ~RealBench() override { broker.reset(); }

  Loop& loop() override { return host_.loop(); }
  void finish(Task<> task) override { host_.run(std::move(task)); }
  void create_interest_stream(const std::string& name, int replicas) override {
    const auto link =
        std::make_shared<Link>(parse_server_urls(settings_.urls).front(), settings_, [] {});
    const std::string config = fmt::format(
        R"({{"name":"{0}","subjects":["{0}.>"],"retention":"interest","num_replicas":{1}}})", name,
        replicas);
    check_answer(host_.run(call_api(loop(), link, "STREAM.CREATE." + name, config, kMinute)), name);
  }

 private:
  static std::string urls(bool clustered) {
    const std::string config = fmt::format("max_payload: {}", kMaxPayload);
    if (clustered) {
      static const test::NatsCluster three({.config = config});
      return three.urls();
    }
    static const test::NatsServer one({.config = config});
    return one.url();
  }

  NatsSettings settings_;
  NatsClient client_{settings_};
  BlockingLoop host_;
};

template <typename T>
Task<> keep(Task<T> task, std::optional<T>& result) {
  T value = co_await task;
  result.emplace(std::move(value));
}

Task<bool> await_signal(Loop& loop, Signal signal, Nanos timeout) {
  const bool raised = co_await loop.wait(signal, timeout);
  co_return raised;
}

// The parameter is "Fake" or "Real", with "Cluster" after it for three servers. Each test has a
// stream of its own, `name`, on the subjects below that name.
class BrokerContract : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    static int tests = 0;
    name = fmt::format("S{}", ++tests);
    run(broker.create_stream({name, {subject(">")}}));
  }

  void run(Task<> task) { bench->finish(std::move(task)); }
  template <typename T>
  T run(Task<T> task) {
    std::optional<T> result;
    bench->finish(keep(std::move(task), result));
    return std::move(result.value());
  }
  bool wait(const Signal& signal, Nanos timeout) {
    return run(await_signal(bench->loop(), signal, timeout));
  }
  bool eventually(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 3000; ++tries) {
      if (condition()) return true;
      wait(Signal(), 20 * kMillisecond);
    }
    return false;
  }

  [[nodiscard]] std::string subject(const std::string& tail) const { return name + "." + tail; }
  std::uint64_t append(const std::string& tail, std::optional<std::uint64_t> expected = {},
                       const std::string& body = "body") {
    return run(broker.append({subject(tail), "", body, expected}));
  }
  void append_each(std::initializer_list<const char*> tails) {
    for (const char* tail : tails) append(tail);
  }
  StreamInfo info() { return run(broker.stream_info(name)); }
  // Both give 0 for none.
  std::uint64_t last(const std::string& tail) {
    return run(broker.last_message(name, subject(tail))).value_or(StoredMessage()).sequence;
  }
  std::uint64_t next(const std::string& tail, std::uint64_t from) {
    return run(broker.next_message(name, subject(tail), from)).value_or(StoredMessage()).sequence;
  }
  Sequences stored() {
    Sequences all;
    for (std::uint64_t found = 0; (found = next(">", found + 1)) != 0;) all.push_back(found);
    return all;
  }

  std::unique_ptr<Reader> open(std::vector<std::string> filters, std::uint64_t from) {
    return run(broker.open_reader(name, std::move(filters), from, arrived));
  }
  // Takes only when the signal says so, until it has seen the sequence `until`.
  Sequences read(Reader& reader, std::uint64_t until) {
    Sequences seen;
    while ((seen.empty() || seen.back() < until) && wait(arrived, kMinute)) {
      const MessageBatch batch = reader.take();
      for (std::size_t i = 0; i < batch.size(); ++i) seen.push_back(batch[i].sequence);
    }
    return seen;
  }

  const bool clustered = GetParam().ends_with("Cluster");
  const std::unique_ptr<Bench> bench =
      GetParam().starts_with("Fake")
          ? std::unique_ptr<Bench>(std::make_unique<FakeBench>(clustered))
          : std::make_unique<RealBench>(clustered);
  Broker& broker = *bench->broker;
  std::string name;
  Signal arrived;
};

// The cases whose answer replication could change.
class ReplicatedContract : public BrokerContract {};

const auto kByName = [](const auto& test) { return test.param; };
INSTANTIATE_TEST_SUITE_P(, BrokerContract, ::testing::Values("Fake", "Real"), kByName);
INSTANTIATE_TEST_SUITE_P(, ReplicatedContract,
                         ::testing::Values("Fake", "Real", "FakeCluster", "RealCluster"), kByName);

TEST_P(BrokerContract, CreatesFindsUpdatesAndDeletesStreams) {
  run(broker.create_stream({name, {name + "x.>"}, kHour}));
  EXPECT_THAT(info().spec.subjects, ElementsAre(subject(">")));
  EXPECT_EQ(info().spec.max_age, 0);
  EXPECT_THAT(
      [&] {
        run(broker.create_stream({name + "b", {subject("a")}}));
      },
      fails_as(Kind::kRefused));
  EXPECT_THAT(run(broker.find_streams(subject("*.b"))), ElementsAre(name));
  EXPECT_THAT(run(broker.find_streams(name + "x.a")), IsEmpty());

  append("a");
  run(broker.update_stream({name, {subject(">"), name + "x.>"}, kHour}));
  EXPECT_THAT(run(broker.find_streams(name + "x.a")), ElementsAre(name));
  EXPECT_EQ(info().spec.max_age, kHour);
  EXPECT_EQ(info().messages, 1U);

  run(broker.delete_stream(name));
  EXPECT_THAT([&] { info(); }, fails_as(Kind::kNoStream));
  EXPECT_THAT([&] { last("a"); }, fails_as(Kind::kNoStream));
  EXPECT_THAT([&] { next("a", 1); }, fails_as(Kind::kNoStream));
  EXPECT_THAT([&] { open({}, 1); }, fails_as(Kind::kNoStream));
  EXPECT_THAT([&] { run(broker.delete_stream(name)); }, fails_as(Kind::kNoStream));
  EXPECT_THAT([&] { append("a"); }, fails_as(Kind::kUnavailable));

  run(broker.create_stream({name, {subject(">")}}));
  EXPECT_EQ(append("a", 0), 1U);
}

TEST_P(ReplicatedContract, DescribesAStream) {
  EXPECT_EQ(info().spec.replicas, clustered ? 3 : 1);
  EXPECT_EQ(info().first_sequence, 0U);
  EXPECT_EQ(info().last_sequence, 0U);
  append_each({"a", "b"});
  const StreamInfo two = info();
  EXPECT_EQ(two.retention, Retention::kLimits);
  EXPECT_EQ(two.messages, 2U);
  EXPECT_EQ(two.first_sequence, 1U);
  EXPECT_EQ(two.last_sequence, 2U);
  EXPECT_EQ(two.first_time, run(broker.next_message(name, subject(">"), 1)).value().time);
  EXPECT_EQ(two.last_time, run(broker.last_message(name, subject(">"))).value().time);
  EXPECT_GE(two.now, two.last_time);
  EXPECT_EQ(two.quorum_silence.value() > 0, clustered);

  run(broker.purge(name, "", 3));
  EXPECT_EQ(info().messages, 0U);
  EXPECT_EQ(info().first_sequence, 3U);
  EXPECT_EQ(info().last_sequence, 2U);
}

TEST_P(ReplicatedContract, AConditionCoversItsOwnSubjectUntilThatIsEmpty) {
  EXPECT_EQ(append("a", 0), 1U);
  EXPECT_EQ(append("b", 0), 2U);
  EXPECT_THAT([&] { append("a", 0); }, fails_as(Kind::kConflict));
  EXPECT_THAT([&] { append("a", 2); }, fails_as(Kind::kConflict));
  EXPECT_EQ(append("a", 1), 3U);
  EXPECT_THAT([&] { append("a", 1); }, fails_as(Kind::kConflict));
  run(broker.purge(name, subject("a"), 4));
  EXPECT_EQ(append("a", 0), 4U);
  EXPECT_THAT(stored(), ElementsAre(2, 4));
}

TEST_P(BrokerContract, FindsTheLastAndTheNextMessage) {
  EXPECT_EQ(last("a"), 0U);
  EXPECT_EQ(next(">", 1), 0U);
  append_each({"a.1", "b.1", "a.2", "b.2"});
  EXPECT_EQ(last("a.1"), 1U);
  EXPECT_EQ(last("*.1"), 2U);
  EXPECT_EQ(last("c.*"), 0U);
  EXPECT_EQ(next("a.*", 1), 1U);
  EXPECT_EQ(next("a.*", 2), 3U);
  EXPECT_EQ(next("a.*", 4), 0U);
  EXPECT_EQ(next(">", 99), 0U);
}

TEST_P(BrokerContract, KeepsHeadersAndBytes) {
  const std::string body("\0\xff\r\n", 4);
  run(broker.append({subject("a"), "Recon-Number: 7\r\n", body, 0}));
  const StoredMessage got = run(broker.last_message(name, subject("a"))).value();
  EXPECT_EQ(got.subject, subject("a"));
  EXPECT_EQ(got.body, body);
  EXPECT_EQ(find_header(got.headers, "Recon-Number"), "7");

  const auto reader = open({}, 1);
  ASSERT_TRUE(wait(arrived, kMinute));
  const MessageBatch batch = reader->take();
  ASSERT_EQ(batch.size(), 1U);
  EXPECT_EQ(batch[0].subject, got.subject);
  EXPECT_EQ(batch[0].body, body);
  EXPECT_EQ(batch[0].time, got.time);
  EXPECT_EQ(find_header(batch[0].headers, "Recon-Number"), "7");
}

TEST_P(BrokerContract, RefusesWhatIsTooLargeWithItsHeaders) {
  ASSERT_EQ(broker.connection().max_payload, kMaxPayload);
  const std::string largest(kMaxPayload, 'x');
  EXPECT_THAT([&] { append("a", {}, largest + "x"); }, fails_as(Kind::kRefused));
  EXPECT_THAT([&] { append("a", 0, largest); }, fails_as(Kind::kRefused));
  EXPECT_EQ(append("a", {}, largest), 1U);
}

TEST_P(BrokerContract, PurgesBelowASequence) {
  append_each({"a", "b", "a", "b", "a"});
  run(broker.purge(name, "", 0));
  run(broker.purge(name, "", 1));
  EXPECT_THAT(stored(), ElementsAre(1, 2, 3, 4, 5));
  run(broker.purge(name, subject("a"), 5));
  EXPECT_THAT(stored(), ElementsAre(2, 4, 5));
  EXPECT_EQ(info().first_sequence, 2U);
  run(broker.purge(name, "", 4));
  EXPECT_THAT(stored(), ElementsAre(4, 5));
}

TEST_P(ReplicatedContract, DeletesAMessageWhetherOrNotItIsThere) {
  append_each({"a", "b", "a", "b"});
  for (const std::uint64_t sequence : {3, 3, 1, 1}) run(broker.delete_message(name, sequence));
  EXPECT_THAT(stored(), ElementsAre(2, 4));
  EXPECT_EQ(info().first_sequence, 2U);
  EXPECT_EQ(last("a"), 0U);
  EXPECT_EQ(append("a", 0), 5U);
}

TEST_P(BrokerContract, MessagesAgeOutAndTheirFenceWithThem) {
  append("a", 0);
  run(broker.update_stream({name, {subject(">")}, 200 * kMillisecond}));
  ASSERT_TRUE(eventually([&] { return info().messages == 0; }));
  EXPECT_EQ(info().first_sequence, 2U);
  EXPECT_EQ(last("a"), 0U);
  EXPECT_EQ(append("a", 0), 2U);
}

TEST_P(ReplicatedContract, AReaderFollowsItsFiltersInOrder) {
  append_each({"a", "b", "c", "a", "b"});
  const auto reader = open({subject("a"), subject("c")}, 2);
  EXPECT_THAT(read(*reader, 4), ElementsAre(3, 4));
  append_each({"b", "c"});
  EXPECT_THAT(read(*reader, 7), ElementsAre(7));
  EXPECT_TRUE(reader->take().empty());
}

TEST_P(BrokerContract, AReaderStartsSilentlyAfterWhatIsGoneAndNeverBeforeItsStart) {
  append_each({"a", "a", "a"});
  run(broker.purge(name, "", 3));
  EXPECT_THAT(read(*open({}, 1), 3), ElementsAre(3));
  const auto ahead = open({}, 6);
  append_each({"a", "a", "a"});
  EXPECT_THAT(read(*ahead, 6), ElementsAre(6));
}

TEST_P(ReplicatedContract, AReaderHasPassedASequenceOnlyOnceAllBeforeItIsTaken) {
  append_each({"ours", "other", "ours", "other"});
  const auto reader = open({subject("ours")}, 1);
  ASSERT_TRUE(wait(arrived, kMinute));
  EXPECT_FALSE(reader->has_passed(4));
  std::size_t taken = 0;
  ASSERT_TRUE(eventually([&] {
    taken += reader->take().size();
    return reader->has_passed(4);
  }));
  EXPECT_EQ(taken, 2U);
  EXPECT_FALSE(reader->has_passed(5));
  run(broker.delete_message(name, append("other")));
  EXPECT_TRUE(eventually([&] { return reader->has_passed(5); }));
}

TEST_P(BrokerContract, AReaderAdvancesThroughWhatLiesBetweenItsFilters) {
  append_each({"other", "other", "other"});
  const auto reader = open({subject("orders"), subject("payments")}, 1);
  EXPECT_TRUE(eventually([&] {
    wait(arrived, kMillisecond);
    return reader->progress() == 3;
  }));
  EXPECT_TRUE(reader->take().empty());
}

TEST_P(BrokerContract, PeeksInAnyOrder) {
  append_each({"other", "ours", "ours", "other", "ours", "other", "other"});
  Peeker peeker(broker, name, subject("ours"));
  Sequences found;
  for (const std::uint64_t from : {0, 3, 3, 4, 6, 2, 9}) {
    found.push_back(run(peeker.next(from)).value_or(StoredMessage()).sequence);
  }
  EXPECT_THAT(found, ElementsAre(2, 3, 3, 5, 0, 2, 0));
  EXPECT_EQ(run(peeker.last()).value_or(StoredMessage()).sequence, 5U);
}

TEST_P(BrokerContract, AReaderOfADeletedStreamThrows) {
  append("a");
  const auto reader = open({}, 1);
  EXPECT_THAT(read(*reader, 1), ElementsAre(1));
  run(broker.delete_stream(name));
  run(broker.create_stream({name, {subject(">")}}));
  append_each({"a", "a"});
  EXPECT_THROW(read(*reader, 2), BrokerError);
}

TEST_P(ReplicatedContract, AnInterestStreamKeepsWhatIsHeld) {
  name += "_interest";
  bench->create_interest_stream(name, clustered ? 3 : 1);
  const auto comes_to_hold = [&](const Sequences& expected) {
    return eventually([&] { return stored() == expected; });
  };
  EXPECT_EQ(info().retention, Retention::kInterest);
  append("a");
  EXPECT_TRUE(comes_to_hold({}));
  run(broker.hold(name, {subject("a")}, "holder", 2));
  append_each({"a", "b", "a", "a"});
  // Not from 1, which a follower that heard of the hold first still has.
  EXPECT_THAT(read(*open({subject("a")}, 2), 5), ElementsAre(2, 4, 5));
  EXPECT_TRUE(comes_to_hold({2, 4, 5}));
  run(broker.hold(name, {subject("a")}, "holder", 5));
  EXPECT_TRUE(comes_to_hold({5}));
  run(broker.release_holds(name, "holder"));
  EXPECT_TRUE(comes_to_hold({}));
}

TEST_P(BrokerContract, PlainMessagesArriveInOrderAlsoAtTheirSender) {
  const auto subscription = broker.subscribe("plain.*", arrived);
  broker.publish("plain.a", "1");
  broker.publish("other.a", "x");
  broker.publish("plain.b", "2");
  std::vector<std::string> bodies;
  while (bodies.size() < 2 && wait(arrived, kMinute)) {
    for (std::string& body : subscription->take()) bodies.push_back(std::move(body));
  }
  EXPECT_THAT(bodies, ElementsAre("1", "2"));
}

TEST_P(BrokerContract, ASubjectIsDesertedOnlyWithoutASubscriber) {
  auto subscription = broker.subscribe("present", arrived);
  EXPECT_FALSE(run(broker.is_deserted("present")));
  subscription.reset();
  bool is_deserted = false;
  for (int tries = 0; !is_deserted && tries < 100; ++tries)
    is_deserted = run(broker.is_deserted("present"));
  EXPECT_TRUE(is_deserted);
}

}  // namespace
}  // namespace recon
