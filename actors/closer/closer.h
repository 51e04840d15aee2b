#pragma once

#include <functional>
#include <memory>

#include "actors/messages.h"
#include "engine/engine.h"

namespace recon {

using MakeScratch = std::function<std::unique_ptr<SegmentStore>()>;

// Stores the closings of the rules that a node leads, one at a time.
Task<> run_closer(MakeScratch make_scratch, Context& context, Inbox<CloserAddress>& inbox);

}  // namespace recon
