#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "base/time.h"
#include "engine/outcome.h"
#include "match/item_run.h"
#include "match/job.h"

namespace recon {

// The records of all files, decoded.
struct LoadedInput {
  std::vector<ItemRuns> events;  // of RankedEvent, for each group of keys
  ItemRuns rejections;           // of TextRow: a line for each, sorted as the files are
  Nanos latest = kDawn;
  Totals left_out;  // what was filtered or rejected
};

inline constexpr std::size_t kAllRejections = std::numeric_limits<std::size_t>::max();

// Decodes the job's files. At least the first `rejections` are kept.
LoadedInput load_files(const MatchJob& job, std::size_t rejections, Scratch& scratch);

struct LoadedJob {
  MatchJob job;
  LoadedInput input;
};

// What is amiss in the files that are a bank's statements, source by source.
std::vector<std::string> statement_findings(const std::vector<OpenFile>& files);

}  // namespace recon
