#pragma once

#include <cstdint>

#include "actors/messages.h"

namespace recon {

struct ConnectorSettings {
  RulePtr rule;
  std::uint32_t source = 0;
  Nanos start = kDawn;  // of a source that has not been read yet
  Nanos clock_allowance = 0;
  Mark read{};  // the copy is known to have reached this message, in that era or an earlier one
};

// Copies an outside source into its stream, each record once, and tells the router up to when the
// copy is whole. It never ends, and any number may run at once without harm.
Task<> run_connector(ConnectorSettings settings, Context& context, Inbox<ConnectorAddress>& inbox,
                     Address<ConnectorStatus> router);

}  // namespace recon
