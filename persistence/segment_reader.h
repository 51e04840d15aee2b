#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "persistence/disk.h"

namespace recon {

// Reads committed segments on any thread, while another thread writes the store.
//
// LMDB's table of readers is a mapped file, and touching one on a full disk ends the process. So
// this does without: all readers share a view of the last commit, whose pages the next commit
// leaves alone, and the writer calls `refresh` between any two commits.
class SegmentReader {
 public:
  explicit SegmentReader(std::filesystem::path file);
  ~SegmentReader();

  // False if the segment is not there or is damaged.
  bool read(const ShardName& shard, std::uint64_t id, std::string& bytes);

  // For the writer's thread. Shows what the file holds now, and waits for the reads of the old
  // view.
  void refresh();

 private:
  class View;

  const std::filesystem::path file_;
  std::mutex entrance_;  // closed while the writer waits, which a run of readers would prolong
  std::shared_mutex in_use_;
  std::unique_ptr<View> view_;  // null while there is no readable store
};

}  // namespace recon
