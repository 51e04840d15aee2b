#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/time.h"

namespace recon {

// When a topic is copied whole up to a probe's time. It has no I/O.
//
// A reader of committed records stops at the first open transaction, though records behind that are
// acknowledged. So a probe takes the ends as a reader of all records sees them, and is answered
// once the positions have reached those. Commit markers, aborted records and compaction leave
// holes, so it goes by positions and never by records.
class OffsetMarks {
 public:
  using Offsets = std::vector<std::int64_t>;  // by partition

  [[nodiscard]] const Offsets& positions() const { return positions_; }
  void set_positions(Offsets positions) { positions_ = std::move(positions); }
  // The reader has passed all before this offset.
  void advance(std::size_t partition, std::int64_t offset) {
    positions_.at(partition) = std::max(positions_.at(partition), offset);
  }

  [[nodiscard]] bool is_probing() const { return probe_.has_value(); }
  // The partitions were listed, and their ends read, after this time.
  void probe(Nanos time, Offsets ends) {
    probe_ = time;
    ends_ = std::move(ends);
  }
  // The probe's time, once.
  std::optional<Nanos> take_mark() {
    return backlog() == 0 ? std::exchange(probe_, std::nullopt) : std::nullopt;
  }

  // Up to the last probe's ends.
  [[nodiscard]] std::uint64_t backlog() const {
    std::int64_t sum = 0;
    for (std::size_t partition = 0; partition < ends_.size(); ++partition) {
      sum += std::max<std::int64_t>(
          ends_[partition] - (partition < positions_.size() ? positions_[partition] : 0), 0);
    }
    return static_cast<std::uint64_t>(sum);
  }

 private:
  Offsets positions_;
  Offsets ends_;
  std::optional<Nanos> probe_;
};

}  // namespace recon
