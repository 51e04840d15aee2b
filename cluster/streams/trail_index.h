#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/streams/names.h"
#include "proto/trail.pb.h"
#include "runtime/broker.h"

namespace recon {

// Finds a key's blocks in a shard's trail. Each kFanIn filters are sorted into a run, and each
// kFanIn runs of one level into one of the next, so a search reads one page of a few runs, however
// long the trail. All of it is stored after the blocks that it names, and so ages out after them.
// Any number of owners may extend it at once. Every task throws BrokerError, or Damaged.
class TrailIndex {
 public:
  static constexpr std::size_t kFanIn = 16;

  struct Found {
    std::vector<std::uint64_t> blocks;  // their sequences, oldest first
    bool has_holes = false;             // the trail lacks blocks between others
  };

  TrailIndex(Broker& broker, const Names& names, std::uint32_t shard);

  Task<Found> find(std::uint64_t key_hash);
  // Takes in the stored filters, as far as they fill runs.
  Task<> extend();

 private:
  struct Run {
    std::uint64_t sequence = 0;
    pb::TrailRun table;
  };
  class PageWriter;

  Task<> read_runs();
  // Empty if it has aged out.
  Task<std::optional<std::string>> fetch(std::string subject, std::uint64_t sequence);
  Task<std::vector<std::pair<std::uint32_t, std::uint64_t>>> read_page(std::uint64_t sequence);
  Task<> search(const pb::TrailRun& run, std::uint32_t fingerprint, Found& found);
  Task<bool> add_run();
  [[nodiscard]] bool can_merge() const;
  Task<> merge_newest();
  Task<> store(pb::TrailRun table);
  [[nodiscard]] pb::TrailReach reach() const;

  Broker& broker_;
  std::string stream_;
  std::string filter_subject_;
  std::string run_subject_;
  std::string page_subject_;
  std::uint64_t first_kept_ = 0;  // the stream's first sequence
  bool is_broken_ = false;        // a part is absent that has not aged out
  std::vector<Run> runs_;         // oldest first
};

}  // namespace recon
