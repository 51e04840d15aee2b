#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "match/item_run.h"
#include "match/items.h"

namespace recon {

// In the order of their times and ranks.
using KeyVisitor = absl::FunctionRef<void(std::span<const RankedEvent> events)>;

// Brings together the events of each key, from runs of RankedEvent in any order. There must be
// fewer than 2^32 events, and all of them are in memory meanwhile.
void gather_keys(const Scratch& scratch, std::span<const ItemRun> runs, KeyVisitor visit);

}  // namespace recon
