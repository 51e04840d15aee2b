#include "cluster/streams/trail_index.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "base/bytes.h"
#include "cluster/nats/client.h"
#include "engine/stored.h"
#include "runtime/blocking_loop.h"
#include "tests/support/nats_server.h"

namespace recon {
namespace {

class IndexedTrail : public testing::Test {
 protected:
  static constexpr std::uint64_t kKeys = 200;
  static constexpr std::uint64_t kBusyKey = 7;  // in every block
  static constexpr std::uint64_t kEntriesOfBlock = 10;

  void SetUp() override {
    ASSERT_TRUE(nats.await_connection(kMinute).up);
    host.run(broker->create_stream({stream, {names.history(">")}}));
  }

  // The block at that place of the trail, whose keys are the same whoever stores it.
  std::uint64_t store(std::uint64_t place, bool is_new = true) {
    const std::uint64_t block = host.run(broker->append({names.history("block"), "", "block", {}}));
    std::mt19937_64 random(place);
    ByteWriter fingerprints;
    for (const std::uint64_t key : {kBusyKey, random() % kKeys, random() % kKeys}) {
      fingerprints.fixed(static_cast<std::uint32_t>(key));
      if (is_new) blocks_of[key].insert(block);
    }
    pb::TrailFilter filter;
    stamp(filter);
    filter.set_first(place * kEntriesOfBlock);
    filter.set_end((place + 1) * kEntriesOfBlock);
    filter.set_last_time(static_cast<Nanos>(place));
    filter.set_block(block);
    filter.set_fingerprints(std::string(fingerprints.view()));
    host.run(broker->append({names.trail_filter(0), "", filter.SerializeAsString(), {}}));
    return block;
  }
  void grow(std::uint64_t count) {
    for (; count > 0; --count) store(places++);
  }
  void extend() {
    TrailIndex index(*broker, names, 0);
    host.run(index.extend());
  }
  TrailIndex::Found find(std::uint64_t key) {
    TrailIndex index(*broker, names, 0);
    return host.run(index.find(key));
  }
  void expect_found_from(std::uint64_t first_kept) {
    for (std::uint64_t key = 0; key < kKeys; key += kBusyKey) {
      std::vector<std::uint64_t> found = find(key).blocks;
      std::erase_if(found, [&](std::uint64_t block) { return block < first_kept; });
      const std::set<std::uint64_t>& all = blocks_of[key];
      EXPECT_THAT(found, testing::ElementsAreArray(all.lower_bound(first_kept), all.end())) << key;
    }
  }
  std::size_t reads_to_find(std::uint64_t key) {
    const auto reads = broker->subscribe("$JS.API.STREAM.MSG.GET." + stream, Signal());
    find(key);
    return reads->take().size();
  }

  // So small that a run has several pages, and the busy key fills more than one.
  const test::NatsServer server{{.config = "max_payload: 2048"}};
  const NatsClient nats{{server.url(), "test"}};
  BlockingLoop host;
  const std::unique_ptr<Broker> broker = nats.broker(host.loop());
  const Names names{"shop"};
  const std::string stream = names.history_stream();
  std::map<std::uint64_t, std::set<std::uint64_t>> blocks_of;
  std::uint64_t places = 0;
};

TEST_F(IndexedTrail, FindsEachBlockInAFewReadsHoweverLongItIs) {
  constexpr std::uint64_t kSquare = TrailIndex::kFanIn * TrailIndex::kFanIn;
  grow(5);
  expect_found_from(0);
  extend();
  grow(2 * kSquare + TrailIndex::kFanIn);
  EXPECT_GT(reads_to_find(kKeys / 2), 2 * kSquare) << "as in a trail that an older release stored";
  extend();
  expect_found_from(0);
  EXPECT_LT(reads_to_find(kKeys / 2), 20);
  EXPECT_FALSE(find(kBusyKey).has_holes);
}

TEST_F(IndexedTrail, LeavesOutWhatASecondOwnerRepeats) {
  grow(20);
  for (std::uint64_t place = 10; place < 20; ++place) store(place, false);
  grow(20);
  extend();
  expect_found_from(0);
}

TEST_F(IndexedTrail, ReportsAHoleUntilItHasAgedOut) {
  grow(20);
  ++places;
  const std::uint64_t after_hole = store(places++);
  EXPECT_TRUE(find(kBusyKey).has_holes);
  grow(40);
  extend();
  EXPECT_TRUE(find(kBusyKey).has_holes);
  host.run(broker->purge(stream, "", after_hole));
  EXPECT_FALSE(find(kBusyKey).has_holes);
  expect_found_from(after_hole);
}

TEST_F(IndexedTrail, GoesOnAsItsOldestRunsAgeOut) {
  std::uint64_t first_kept = 0;
  for (std::size_t round = 0; round < 2 * TrailIndex::kFanIn; ++round) {
    const std::uint64_t first = store(places++);
    grow(TrailIndex::kFanIn - 1);
    extend();
    if (round != 4) continue;
    first_kept = first;
    host.run(broker->purge(stream, "", first_kept));
    expect_found_from(first_kept);
  }
  expect_found_from(first_kept);
  EXPECT_LT(reads_to_find(kKeys / 2), 40);
}

TEST_F(IndexedTrail, LosesNoBlockWithAPageThatIsDeleted) {
  grow(3 * TrailIndex::kFanIn);
  extend();
  const auto page = host.run(broker->last_message(stream, names.trail_index(0, "page")));
  host.run(broker->delete_message(stream, page.value_or(StoredMessage()).sequence));
  expect_found_from(0);
  grow(TrailIndex::kFanIn * TrailIndex::kFanIn);
  extend();
  expect_found_from(0);
  EXPECT_LT(reads_to_find(kKeys / 2), 20) << "a merge should have noticed, and indexed all anew";
}

}  // namespace
}  // namespace recon
