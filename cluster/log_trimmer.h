#pragma once

#include "cluster/names.h"
#include "cluster/runtime.h"

namespace recon {

// Removes old frames for as long as it runs. Every shard of the partition keeps the log from a base
// that is older than `history`, so that all retained outcomes can be computed again.
Task<> trim_log(Context& context, Names names);

}  // namespace recon
