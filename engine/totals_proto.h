#pragma once

#include "engine/outcome.h"
#include "proto/totals.pb.h"

namespace recon {

pb::Totals to_proto(const Totals& totals);
Totals from_proto(const pb::Totals& stored);

// Reads a list of counts that may be shorter or longer than this build's.
template <typename SomeCounts>
SomeCounts counts_from(const google::protobuf::RepeatedField<std::uint64_t>& stored) {
  SomeCounts counts;
  std::copy_n(stored.begin(), std::min(counts.size(), static_cast<std::size_t>(stored.size())),
              counts.begin());
  return counts;
}

}  // namespace recon
