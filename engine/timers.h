#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <queue>
#include <utility>
#include <vector>

#include "base/time.h"

namespace recon {

// One time for each key's slot. Far times lie unsorted in buckets of about a quarter second, and
// only the present bucket is sorted. Putting a time off touches no bucket: most keys match early,
// and their entries move on when their bucket comes up.
class Timers {
 public:
  // kNever for none.
  void set(std::uint32_t slot, Nanos due);

  [[nodiscard]] Nanos of(std::uint32_t slot) const { return due_[slot]; }

  // Drops the entries of slots that have no time any more.
  void compact();

  // No time is before this.
  [[nodiscard]] Nanos earliest() const { return earliest_; }

  // Clears the earliest time, if it is before `limit`, and returns it with all its slots.
  Nanos take_earliest(Nanos limit, std::vector<std::uint32_t>& slots);

 private:
  using Entry = std::pair<Nanos, std::uint32_t>;

  void insert(std::uint32_t slot);
  void open_next_bucket();
  void update_earliest();

  std::vector<Nanos> due_;  // by slot; some entry is at or before each
  absl::btree_map<std::int64_t, std::vector<std::uint32_t>> buckets_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> present_;
  std::int64_t present_bucket_ = kDawn;
  Nanos earliest_ = kNever;
};

}  // namespace recon
