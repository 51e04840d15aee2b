#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <fstream>
#include <map>
#include <thread>

#include "tests/persistence/disk_fixture.h"
#include "tests/support/eventually.h"

namespace recon::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

constexpr std::size_t kSegmentBytes = std::size_t{32} << 10;

// Of many lengths, and quick to make.
std::string segment(std::uint64_t id) {
  std::string bytes = "segment " + std::to_string(id) + ";";
  while (bytes.size() < kSegmentBytes) bytes += std::string(bytes);
  bytes.resize(kSegmentBytes - id % 9973);
  return bytes;
}

std::size_t resident_file_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  std::size_t kibibytes = 0;
  while (status >> word && word != "RssFile:") {
  }
  status >> kibibytes;
  return kibibytes << 10;
}

class SegmentsTest : public DiskFixture {
 protected:
  void put(const ShardName& shard, std::uint64_t id) { disk_->put_segment(shard, id, segment(id)); }

  bool holds(const ShardName& shard, std::uint64_t id) {
    std::string bytes = "left over";
    if (!disk_->get_segment(shard, id, bytes)) return false;
    EXPECT_TRUE(bytes == segment(id)) << id;
    return true;
  }

  void commit() { load({"unused", 0}); }

  std::vector<std::uint64_t> fill(std::size_t count) {
    std::vector<std::uint64_t> ids(count);
    for (std::uint64_t& id : ids) put(a_, id = random_());
    disk_->save_snapshot(a_, "full", ids);
    commit();
    return ids;
  }

  void overwrite(const std::string& text) {
    const std::string bytes = read_file(file());
    std::fstream store(file(), std::ios::in | std::ios::out);
    // A free page may hold an earlier copy.
    for (auto at = bytes.find(text); at != std::string::npos; at = bytes.find(text, at + 1)) {
      store.seekp(static_cast<std::streamoff>(at)).put('#');
    }
  }

  [[nodiscard]] ino_t inode() const {
    struct stat status {};
    stat(file().c_str(), &status);
    return status.st_ino;
  }

  std::mt19937_64 random_{1};
};

TEST_F(SegmentsTest, IsSeenAtOnceAndKeptWhileASnapshotNeedsIt) {
  options_.commit_interval = std::chrono::hours(1);
  open();
  for (const std::uint64_t id : {1, 2, 3}) put(a_, id);
  put(b_, 2);
  EXPECT_TRUE(holds(a_, 1));
  EXPECT_FALSE(holds(b_, 1));
  EXPECT_GT(disk_->queued_bytes(), 3 * kSegmentBytes);

  disk_->save_snapshot(a_, "snapshot", {3, 1, 3});
  put(a_, 4);
  open();
  EXPECT_EQ(load(a_), (StoredShard{"snapshot", {}}));
  EXPECT_TRUE(holds(a_, 1) && holds(a_, 3) && holds(a_, 4) && holds(b_, 2));
  EXPECT_FALSE(holds(a_, 2));

  disk_->drop(a_);
  commit();
  EXPECT_FALSE(holds(a_, 1) || holds(a_, 3) || holds(a_, 4));
  EXPECT_TRUE(holds(b_, 2));
  EXPECT_THAT(take_warnings(), IsEmpty());
}

TEST_F(SegmentsTest, ReadingDoesNotWaitForTheWriter) {
  open();
  put(a_, 1);
  std::promise<void> blocked;
  std::promise<void> released;
  disk_->load(a_, [&](const StoredShard&) {
    blocked.set_value();
    released.get_future().wait();
  });
  blocked.get_future().wait();
  put(a_, 2);
  EXPECT_TRUE(holds(a_, 1) && holds(a_, 2));
  released.set_value();
  close();
}

TEST_F(SegmentsTest, ReadersAlwaysFindTheirsWhilePagesAreReused) {
  open();
  const std::vector<std::uint64_t> steady = fill(20);
  std::atomic<bool> done = false;
  put(b_, 0);
  std::atomic<std::uint64_t> newest = 0;
  std::vector<std::thread> readers(3);
  for (std::thread& reader : readers) {
    reader = std::thread([&] {
      for (std::size_t i = 0; !done; ++i) {
        ASSERT_TRUE(holds(a_, steady[i % steady.size()]));
        ASSERT_TRUE(holds(b_, newest));
      }
    });
  }
  for (std::uint64_t round = 1; round <= 60; ++round) {
    for (const std::uint64_t id : steady) put(a_, id);  // which moves them to other pages
    put(b_, round);
    newest = round;
    commit();
  }
  done = true;
  for (std::thread& reader : readers) reader.join();
}

TEST_F(SegmentsTest, SnapshotIsNotKeptIfItsSegmentWasLost) {
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  open();
  put(a_, 1);
  disk_->save_snapshot(a_, "old", {1});
  commit();
  const rlimit full{fs::file_size(file()), original.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full);
  put(a_, 2);
  commit();
  const bool read_while_full = disk_->problem() && holds(a_, 1);
  setrlimit(RLIMIT_FSIZE, &original);
  EXPECT_TRUE(read_while_full);
  ASSERT_TRUE(eventually([&] { return !disk_->problem(); }));
  EXPECT_FALSE(holds(a_, 2));

  disk_->save_snapshot(a_, "lacks a segment", {1, 2});
  disk_->append(a_, "in the same commit");
  commit();
  disk_->append(a_, "in a later one");
  EXPECT_EQ(load(a_), StoredShard{});

  put(a_, 2);
  disk_->save_snapshot(a_, "whole", {1, 2});
  disk_->append(a_, "entry");
  EXPECT_EQ(load(a_), (StoredShard{"whole", {"entry"}}));
}

TEST_F(SegmentsTest, DamagedOneIsLostUntilItIsPutAgain) {
  open();
  put(a_, 1);
  put(a_, 2);
  commit();
  overwrite("segment 1;");
  EXPECT_FALSE(holds(a_, 1));
  EXPECT_TRUE(holds(a_, 2));
  put(a_, 1);
  commit();
  EXPECT_TRUE(holds(a_, 1));
}

TEST_F(SegmentsTest, ReadingFollowsAStoreThatIsStartedAfresh) {
  open();
  put(a_, 1);
  disk_->append(b_, "a marker to find");
  commit();
  overwrite("a marker to find");
  load(b_);
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("damaged")));
  EXPECT_FALSE(holds(a_, 1));
  put(a_, 2);
  disk_->save_snapshot(a_, "lacks a segment", {1, 2});
  EXPECT_EQ(load(a_), StoredShard{});
  EXPECT_TRUE(holds(a_, 2));
}

TEST_F(SegmentsTest, FileLevelsOffUnderChurn) {
  options_.commit_interval = std::chrono::hours(1);
  open();
  std::vector<std::uint64_t> ids = fill(200);
  std::uintmax_t early_bytes = 0;
  for (int round = 0; round < 80; ++round) {
    for (int i = 0; i < 20; ++i) put(a_, ids[random_() % ids.size()] = random_());
    disk_->append(b_, bytes_of(round, 300));
    disk_->save_snapshot(a_, bytes_of(round, random_() % 50'000), ids);
    ASSERT_TRUE(load(a_).snapshot);
    if (round == 20) early_bytes = fs::file_size(file());
  }
  EXPECT_LT(fs::file_size(file()), early_bytes * 11 / 10);
  EXPECT_LT(fs::file_size(file()), 2 * ids.size() * kSegmentBytes);
}

TEST_F(SegmentsTest, PagesThatWereReadDoNotPileUp) {
  open();
  const std::vector<std::uint64_t> ids = fill(2000);
  const std::size_t before = resident_file_bytes();
  // How much one read maps is the kernel's choice, so only what is left in between counts.
  std::size_t least = SIZE_MAX;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    ASSERT_TRUE(holds(a_, ids[i]));
    if (i >= ids.size() * 3 / 4) least = std::min(least, resident_file_bytes());
  }
  EXPECT_LT(least, before + 24 * kMebibyte);
}

TEST_F(SegmentsTest, LargeStoreIsNeitherCopiedNorReadAtTheStart) {
  options_.renew_bytes = kMebibyte;
  open();
  fill(50);
  const std::vector<std::uint64_t> ids = fill(50);  // which leaves free pages
  close();
  overwrite("segment " + std::to_string(ids[7]) + ";");
  const ino_t before = inode();
  open();
  EXPECT_EQ(inode(), before);
  EXPECT_THAT(load(a_).snapshot, Optional(std::string("full")));
  for (const std::uint64_t id : ids) EXPECT_EQ(holds(a_, id), id != ids[7]);
  EXPECT_THAT(take_warnings(), IsEmpty());
}

TEST_F(SegmentsTest, LargeStoreThatIsCutShortIsSetAside) {
  options_.renew_bytes = kMebibyte;
  open();
  const std::vector<std::uint64_t> ids = fill(50);
  close();
  const std::string sound = read_file(file());
  for (const std::size_t lost : {std::size_t{4096}, std::size_t{40'960}, sound.size() / 2}) {
    write_file(file(), sound.substr(0, sound.size() - lost));
    open();
    EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("damaged"))) << lost;
    EXPECT_FALSE(holds(a_, ids.front()));
    close();
  }
}

}  // namespace
}  // namespace recon::test
