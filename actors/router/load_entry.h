#pragma once

#include "cluster/streams/log_writer.h"
#include "engine/rule.h"

namespace recon {

// If the last frame is inside a load, logs the rest of that at the frame's clock. A load that
// cannot enter whole ends in a gap, and if that shows before its first record, none of it enters.
Task<> finish_load(Context& context, LogWriter& log, RulePtr rule);

}  // namespace recon
