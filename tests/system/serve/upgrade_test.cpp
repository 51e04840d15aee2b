// What earlier releases stored, and running beside them. stores/write_store.py tells what is held.

#include <thread>

#include "cluster/streams/names.h"
#include "proto/heartbeat.pb.h"
#include "tests/support/http_receiver.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

constexpr int kColdKeys = 2000;

// A server on the streams of the first release.
struct ReleasedServer {
  ReleasedServer() {
    const auto archive = source_dir() / "tests/system/stores/edition-1.tar.gz";
    EXPECT_EQ(run({"tar", "-xzf", archive, "-C", store_.path()}).status, 0);
    std::filesystem::create_directories(nats_.store_dir());
    std::filesystem::rename(store_ / "data/nats/jetstream", nats_.store_dir() / "jetstream");
    nats_.start();
  }

  TempDir store_;
  NatsServer nats_{{.start = false}};
};

class ReleasedStore : protected ReleasedServer, public ShopBase {
 protected:
  ReleasedStore() : ShopBase(nats_.url()) {}

  Node& start(const std::string& rules, bool with_disk = false) {
    Node& node = add_node({.rules = rules, .env = {{"HOOK", hook_.url()}}, .start = false});
    if (with_disk) {
      std::filesystem::create_directories(node.data_dir());
      std::filesystem::copy(store_ / "data/data.mdb", node.data_dir());
    }
    node.start();
    return node;
  }

  json ask(Lines args) {
    args.emplace_back("--json");
    const RunResult result = run_recon(urls_, args);
    EXPECT_EQ(result.status, 0) << result.err << result.out;
    return json::parse(result.out, nullptr, false);
  }

  // The version in each notice of a rule so far.
  std::vector<int> notices() {
    outcomes_.read();
    std::vector<int> versions;
    for (const Published& notice : outcomes_.of_kind("notice")) {
      versions.push_back(notice.body.value("version", 0));
    }
    return versions;
  }

  void expect_whole();

  const std::string rules_ = read_file(store_ / "recon.yaml");
  HttpReceiver hook_;
};

void ReleasedStore::expect_whole() {
  const json before = json::parse(read_file(store_ / "status.json"));
  ASSERT_TRUE(status_shows(json{
      {"complete", true}, {"keys", before["keys"]}, {"sources", before["sources"]}, {"version", 2}}
                               .dump()));
  ASSERT_TRUE(eventually([this] { return notices().size() == 2; }));
  EXPECT_TRUE(status_shows(R"({"differences": {"amount": 1, "city": 0}})"));
  EXPECT_THAT(ask({"rejected", "shop"}).dump(), HasSubstr("no key"));
  EXPECT_THAT(ask({"explain", "shop", "written-off"}).dump(), HasSubstr("a test order"));
  EXPECT_THAT(ask({"parked", "shop"}).dump(), HasSubstr("twice"));
  ask({"parked", "shop", "--retry"});
  ASSERT_TRUE(hook_.await_accepted(1));
  EXPECT_THAT(hook_.accepted()[0].body, HasSubstr("twice"));

  const auto pay = [](const std::string& key, const char* charge, const char* paid) {
    return Event{"shop.payments", json{{"id", key}, {"charge", charge}, {"paid", paid}}.dump()};
  };
  Events events = {// Retries, long after the hour for which that release remembered by default.
                   {"shop.orders", R"({"id": "matched", "total": "10.00", "city": "Bonn"})"},
                   pay("matched", "c1", "10.00"),
                   pay("part-paid", "c1", "4.00"),
                   pay("part-paid", "c2", "6.00"),
                   pay("short", "c2", "6.00"),
                   pay("unpaid", "c1", "10.00"),
                   {"shop.ledger", R"({"id": "booked", "n": 2, "booked": "10.00", "city": "Ulm"})"},
                   {"shop.ledger", R"({"id": "booked", "n": 4, "city": "K\u00f6ln"})"},
                   pay("booked", "c1", "10.00")};
  for (int key = 0; key < kColdKeys; ++key) {
    events.push_back(pay("cold-" + std::to_string(key), "c1", "10.00"));
  }
  client_.publish(events);
  EXPECT_TRUE(status_shows(R"({"unpublished": 0, "events": {"duplicate": 3}, "keys": {"waiting": 0,
      "matched": 2005, "mismatched": 0, "missing": 0, "conflict": 1, "resolved": 1},
      "differences": {"amount": 0}})"));
  // Once settled, a key from the first version follows the second, whose deadline is far off.
  client_.publish({pay("short", "c3", "1.00")});
  EXPECT_TRUE(status_shows(R"({"keys": {"waiting": 1}})"));
  EXPECT_THAT(ask({"explain", "shop", "short"}).dump(), testing::ContainsRegex("\"21[0-9][0-9]-"));
  outcomes_.read();
  EXPECT_THAT(outcomes_.numbering_faults(), IsEmpty());
  ask({"verify", "shop", "--against", store_ / "report.json"});
  ask({"report", "shop"});

  const json timers = ask({"explain", "shop", "matched"});
  EXPECT_THAT(timers.dump(), HasSubstr("\"2226-")) << "it is remembered as long as `history`";
}

TEST_F(ReleasedStore, OpensWithTheNodesOwnDisk) {
  start(rules_, true).wait_ready();
  expect_whole();
}

TEST_F(ReleasedStore, OpensFromNatsAlone) {
  start(rules_).wait_ready();
  expect_whole();
}

TEST_F(ReleasedStore, WhatCameWhileNoNodeRanIsReadTheNewWay) {
  client_.publish({{"shop.orders", R"({"id": "new", "total": "1", "n": 1})"},
                   {"shop.orders", R"({"id": "new", "total": "1", "n": 2})"}});
  start(rules_);
  EXPECT_TRUE(status_shows(R"({"keys": {"conflict": 2}})"));
}

TEST_F(ReleasedStore, AFileThatNamesTheOldDefaultKeepsItAndAnotherChangeIsStillRefused) {
  Node& changed = start(replaced(rules_, "shards: 2", "shards: 2\n    remember: 2h"));
  EXPECT_EQ(changed.process().wait(), 2);
  EXPECT_THAT(changed.log(), HasSubstr("remember: 1h, now 2h"));
  EXPECT_THAT(notices(), ElementsAre(2));

  start(replaced(rules_, "shards: 2", "shards: 2\n    remember: 1h")).wait_ready();
  ASSERT_TRUE(eventually([this] { return notices().size() == 2; }));
  Node& defaulted = start(rules_);
  EXPECT_EQ(defaulted.process().wait(), 2);
  EXPECT_THAT(defaulted.log(), HasSubstr("remember: 1h, now 36500d"));
}

TEST_F(ReleasedStore, AnOlderFileUpgradesItAndLeavesTheDefaultsToTheRightOne) {
  start(replaced(rules_, "version: 2", "version: 1")).wait_ready();
  ASSERT_TRUE(eventually([this] { return notices().size() == 2; }));
  start(rules_).wait_ready();
  ASSERT_TRUE(eventually([this] { return notices().size() == 3; }));
  EXPECT_THAT(ask({"explain", "shop", "written-off"}).dump(), HasSubstr("\"2226-"));
}

TEST_F(ReleasedStore, NothingNewerIsWrittenWhileAnOlderNodeTakesPart) {
  pb::Heartbeat older;
  older.set_format(1);
  older.set_node("older");
  older.set_instance(1);
  older.add_reconciliations()->set_name("shop");
  std::jthread beating([&](const std::stop_token& stop) {
    Client client(urls_);
    while (!stop.stop_requested()) {
      older.set_beat(older.beat() + 1);
      client.broker().publish(kHeartbeatSubject, older.SerializeAsString());
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  });
  start(replaced(rules_, "version: 2", "version: 3")).wait_ready();
  client_.publish({{"shop.payments", R"({"id": "unpaid", "charge": "c1", "paid": "10.00"})"}});
  ASSERT_TRUE(status_shows(R"({"version": 2, "keys": {"missing": 0, "matched": 2}})"));
  EXPECT_THAT(status_of(urls_, "shop")["problems"].dump(),
              HasSubstr("version 3 of the rule waits until these nodes are upgraded: older"));
  for (const StoredMessage& message : client_.read("RECON_shop_LOG")) {
    ASSERT_THAT(message.body, testing::StartsWith("\x08\x01")) << "a frame begins with its format";
  }

  beating = {};
  EXPECT_TRUE(eventually([this] { return notices() == std::vector{2, 2, 3}; }));
}

}  // namespace
}  // namespace recon::test
