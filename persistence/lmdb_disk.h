#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "persistence/data_folder.h"
#include "persistence/disk.h"

namespace recon {

// Hears that a damaged store was set aside, and that writing has stopped or resumed. It is called
// on the opening thread or on the disk's own, and must not throw.
using OnWarning = std::function<void(const std::string&)>;

struct LmdbOptions {
  std::chrono::milliseconds commit_interval{100};   // the longest that a write waits for others
  std::size_t commit_bytes = std::size_t{4} << 20;  // this much is committed without waiting
  std::chrono::milliseconds probe_interval{2000};   // between trial writes while there is a problem
  std::size_t map_bytes = std::size_t{256} << 30;   // the most that the store can hold
  std::size_t renew_bytes = std::size_t{128}
                            << 20;  // a store that holds more is only skimmed at the start
};

// The Disk in `folder`, which must outlive it. One thread of its own commits writes in groups and
// runs the callbacks of `load`. Destruction finishes all that is queued.
//
// A damaged store is set aside and started afresh. Once a shard has lost a write, its further
// entries are dropped until it is saved, dropped or loaded. A snapshot that needs a lost
// segment is itself lost, and the one before it too.
//
// Call this before the process has a second thread: it forks. Throws NewerFormat for the store of a
// later release, and Error for one that cannot be opened. A full disk is only a `problem`.
std::unique_ptr<Disk> open_lmdb_disk(const DataFolder& folder, OnWarning on_warning,
                                     const LmdbOptions& options = {});

// The LMDB file within a data folder.
std::filesystem::path store_file(const std::filesystem::path& folder);

// All that a stopped node has stored. Throws Error if the folder is in use or the store is unsound.
std::map<ShardName, StoredShard> read_store(const std::filesystem::path& folder);

}  // namespace recon
