#pragma once

#include "engine/outcome.h"
#include "match/job.h"
#include "match/load.h"
#include "match/rows.h"

namespace recon {

struct MatchResult {
  Totals totals;
  SortedRows rows;
};

// Runs one engine for each group, or several in turn where memory is short. The result is the same
// under any plan, and lasts as long as the scratch.
MatchResult run_match(const MatchJob& job, LoadedInput input, const RowStyle& style,
                      Scratch& scratch);

}  // namespace recon
