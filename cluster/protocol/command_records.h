#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/streams/frame_builder.h"

namespace recon {

namespace pb {
class Command;
}

// A command that no router could ever carry out under this rule.
class UnfitCommand : public Error {
 public:
  using Error::Error;
};

// Where and when a command enters the log.
struct CommandSite {
  RulePtr rule;
  std::uint32_t partition = 0;
  Nanos time = 0;
  Origin origin;         // of the events that it brings
  std::size_t room = 0;  // what its records may take
  Nanos stored = 0;
  // Other partitions' routers read the command too, and each takes what is for its own shards.
  bool is_shared = false;
  bool is_silent = false;  // a rebuild reads it again
};

struct CommandRecords {
  FrameBuilder::Group by_shard;
  std::string rejection;                // why a redriven message is rejected again, if all of it is
  std::optional<std::string> only_key;  // of a redriven message that is one event
};

// Those who submit a command try it with the same code as the router. A voucher in it is believed.
// Throws UnfitCommand.
CommandRecords records_of(const pb::Command& command, const CommandSite& site);

}  // namespace recon
