#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cluster/audit/replay.h"

namespace recon {

// Every verdict of both rules, spooled by the key's hash so that a few keys at a time can be
// compared. A verdict is packed as its status and then its names, or as nothing for a mere event.
class VerdictBook {
 public:
  explicit VerdictBook(SegmentStore& store);

  void note(std::uint8_t side, std::string_view key, std::string_view verdict);
  void compare(Audit& audit, std::size_t most_listed, Replay& result) const;

 private:
  std::vector<Spool> buckets_;
  ByteWriter entry_;
};

}  // namespace recon
