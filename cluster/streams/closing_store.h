#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/streams/chain.h"
#include "cluster/streams/names.h"
#include "proto/closing.pb.h"
#include "runtime/broker.h"

// A reconciliation's closings form one chain, and each is appended on condition of the one before.
// The tasks throw BrokerError, and Damaged for what is not as it was stored.
namespace recon {

using ClosingParts = google::protobuf::RepeatedPtrField<pb::ClosingPart>;

struct StoredClosing {
  pb::Closing closing;
  std::uint64_t sequence = 0;  // 0 if there is none
  Digest link{};
};

Task<StoredClosing> last_closing(Broker& broker, Names names);
// Oldest first.
Task<std::vector<StoredClosing>> all_closings(Broker& broker, Names names);
Task<std::string> fetch_parts(Broker& broker, Names names, const ClosingParts& parts);

Task<> store_parts(Broker& broker, Names names, std::string bytes, ClosingParts& parts);
// Sets its number and its link. If that is refused, or another has come first, its parts go too.
Task<> store_closing(Broker& broker, Names names, const StoredClosing& previous, pb::Closing next);
Task<> delete_parts(Broker& broker, Names names, const pb::Closing& closing);

// Keeps the log and the bases from which the next closing will be computed, as after an outage. If
// no closing comes for a `history`, it gives way, since a log that is never trimmed fills NATS.
class ClosingHold {
 public:
  // An audit must be able to start from a clock before this.
  Task<Nanos> first_needed(Broker& broker, Names names, std::uint32_t edition, Nanos history);

 private:
  std::optional<std::uint64_t> number_;
  Nanos since_ = 0;
};

}  // namespace recon
