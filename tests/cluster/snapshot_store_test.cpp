#include "cluster/snapshot_store.h"

#include <gmock/gmock.h>

#include "cluster/blocking_loop.h"
#include "cluster/nats/nats_client.h"
#include "cluster/rule_store.h"
#include "formats/rule_file.h"
#include "tests/engine/memory_segments.h"
#include "tests/support/nats_server.h"

namespace recon {
namespace {

TEST(SnapshotStore, KeepsBasesForTheNewestStoredVersionBeforeItReachesTheShard) {
  const test::NatsServer server;
  const NatsClient nats({server.url(), "test"});
  ASSERT_TRUE(nats.await_connection(kMinute).up);
  BlockingLoop host;
  const auto broker = nats.broker(host.loop());
  const Names names{"shop"};
  host.run(broker->create_stream({names.state_stream(), {names.rule(), names.snapshots()}}));

  SnapshotStore store(*broker, names, 0);
  MemorySegments segments;
  std::uint64_t frame = 0;
  const auto bases_after_five_more = [&] {
    for (int count = 0; count < 5; ++count) {
      NewSnapshot snapshot{.bytes = "keys", .history = 1};
      snapshot.position.set_frame(++frame);
      host.run(store.store(snapshot, segments));
    }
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
