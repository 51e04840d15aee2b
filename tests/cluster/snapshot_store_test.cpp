#include <fmt/format.h>
#include <gmock/gmock.h>

#include <limits>

#include "actors/shard/snapshot_writer.h"
#include "cluster/nats/client.h"
#include "cluster/streams/rule_store.h"
#include "formats/rules/file.h"
#include "runtime/blocking_loop.h"
#include "tests/engine/memory_segments.h"
#include "tests/support/nats_server.h"

namespace recon {
namespace {

class StoredSnapshots : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(nats.await_connection(kMinute).up);
    host.run(broker->create_stream({names.state_stream(), {names.rule(), names.snapshots()}}));
    host.run(broker->create_stream({names.log_stream(), {names.log()}}));
  }

  void write(std::vector<std::uint64_t> ids = {}) {
    NewSnapshot snapshot{
        .bytes = "keys", .segments = std::move(ids), .history = history, .edition = 2};
    snapshot.position.set_frame(++frame);
    snapshot.position.set_sequence(host.run(broker->append({names.log(), "", "frame", {}})));
    host.run(writer.write(snapshot, segments));
  }

  std::vector<std::uint64_t> new_segments(int count) {
    std::vector<std::uint64_t> ids;
    for (int i = 0; i < count; ++i) {
      const std::string bytes = fmt::format("segment {} of frame {}", i, frame);
      segments.put(ids.emplace_back(hash_bytes(bytes)), bytes);
    }
    return ids;
  }

  std::uint64_t messages() { return host.run(broker->stream_info(names.state_stream())).messages; }

  const test::NatsServer server{{.config = "max_payload: 1536"}};
  const NatsClient nats{{server.url(), "test"}};
  BlockingLoop host;
  const std::unique_ptr<Broker> broker = nats.broker(host.loop());
  const Names names{"shop"};
  const SnapshotStore store{*broker, names, 0};
  SnapshotWriter writer{*broker, names, 0};
  MemorySegments segments;
  std::uint64_t frame = 0;
  Nanos history = 1;
};

TEST_F(StoredSnapshots, HaveAnyNumberOfSegmentsAndLeaveNothingBehind) {
  const std::vector<std::uint64_t> ids = new_segments(3000);
  for (int count = 0; count < 3; ++count) write(ids);
  const pb::Manifest stored = host.run(store.newest()).manifest;
  const pb::Manifest whole = host.run(store.unfold(stored));
  EXPECT_GT(whole.lists_size(), stored.lists_size()) << "the list of lists should be folded too";
  EXPECT_EQ(host.run(store.fetch(whole)), "keys");
  std::vector<std::uint64_t> found;
  for (const pb::Chunk& segment : whole.segments()) {
    found.push_back(hash_bytes(host.run(store.fetch_segment(segment))));
  }
  EXPECT_EQ(found, ids);
  EXPECT_LT(messages(), 3400U);

  for (int count = 0; count < 4; ++count) write();
  EXPECT_EQ(messages(), 4U);
}

TEST_F(StoredSnapshots, AreStoredAnewAfterTheirListsAreLost) {
  const std::vector<std::uint64_t> ids = new_segments(200);
  write(ids);
  const pb::Manifest damaged = host.run(store.newest()).manifest;
  host.run(broker->delete_message(names.state_stream(), damaged.lists(0).sequence()));
  EXPECT_THROW(write(ids), BrokerError);
  for (int count = 0; count < 3; ++count) write(ids);
  const pb::Manifest whole = host.run(store.unfold(host.run(store.newest()).manifest));
  ASSERT_EQ(whole.segments_size(), 200);
  for (const pb::Chunk& segment : whole.segments()) host.run(store.fetch_chunk(segment));
}

TEST_F(StoredSnapshots, KeepOneThatTheLogWasTrimmedToWhileItsSuccessorWasOnItsWay) {
  history = std::numeric_limits<Nanos>::max();
  write();
  write();
  const StoredManifest second = host.run(store.newest());
  write();
  ASSERT_EQ(host.run(store.newest()).manifest.bases_size(), 1);
  host.run(broker->purge(names.log_stream(), "", second.manifest.position().sequence()));

  for (int count = 0; count < 3; ++count) {
    const StreamInfo log = host.run(broker->stream_info(names.log_stream()));
    const StoredManifest newest = host.run(store.newest());
    EXPECT_EQ(host.run(store.bases_of(newest, log, history)).back().manifest(), second.sequence);
    EXPECT_EQ(host.run(store.fetch(host.run(store.at(second.sequence)).manifest)), "keys");
    write();
  }
}

TEST_F(StoredSnapshots, KeepBasesForTheNewestStoredVersionBeforeItReachesTheShard) {
  const auto bases_after_five_more = [&] {
    for (int count = 0; count < 5; ++count) write();
    return host.run(store.newest()).manifest.bases_size();
  };
  EXPECT_EQ(bases_after_five_more(), 1);

  const RulePtr longer = parse_rules(R"(reconciliations:
  shop: {within: 1s, history: 1d, sources: {a: {subject: a, key: id}, b: {subject: b, key: id}}}
)",
                                     "rules", RuleUse::kServe)
                             .front();
  host.run(store_rule_after(*broker, names, {.rule = longer}));
  EXPECT_EQ(bases_after_five_more(), 6);
}

}  // namespace
}  // namespace recon
