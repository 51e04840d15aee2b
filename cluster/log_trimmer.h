#pragma once

#include "cluster/names.h"
#include "cluster/runtime.h"

namespace recon {

// Removes frames older than `history` for as long as it runs, but never the last frame, nor one at
// or after the older stored snapshot of any shard of the partition.
Task<> trim_log(Context& context, Names names);

}  // namespace recon
