#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "app/match_job.h"
#include "app/match_load.h"
#include "engine/outcome.h"

namespace recon {

enum class Selection : std::uint8_t {
  kNothing,
  kBreaks,   // the last outcome of each break, by key
  kAll,      // the last outcome of each key, by key
  kHistory,  // every outcome and action, by time and then by key
};

// An outcome as it will be printed. Keeping that alone takes far less memory.
struct OutcomeRow {
  std::string key;
  Nanos decided = 0;
  std::uint64_t number = 0;
  Status status = Status::kWaiting;
  std::string text;
};

// Is called from many threads at once.
using RenderOutcome = std::function<std::string(const Outcome&, std::uint32_t shard)>;

struct MatchResult {
  Totals totals;
  std::vector<OutcomeRow> rows;
};

// Runs one engine for each shard. The result is the same on any number of threads.
MatchResult run_match(const MatchJob& job, const std::vector<LoadedFile>& files,
                      Selection selection, const RenderOutcome& render, std::size_t threads);

}  // namespace recon
