#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "actors/node/node.h"
#include "tests/chaos/parts/faults.h"

namespace recon::chaos {

struct RunSettings {
  std::uint64_t seed = 0;
  Nanos duration = kMinute;  // the least; a run also lasts until it has had each of its faults
  int rate = 300;            // messages a second
  std::vector<Fault> faults;
  bool has_connector = true;
  std::string sync_interval;
  Nanos clock_allowance = NodeSettings().clock_allowance;
  // The seed decides those that are not set.
  std::optional<std::uint32_t> partitions;
  std::optional<std::string> memory;
  std::optional<bool> has_passes;
  std::filesystem::path logs = std::filesystem::temp_directory_path();
};

// One run, reported on standard output as it goes. False, with its logs kept, on any finding.
bool run_chaos(const RunSettings& settings);

}  // namespace recon::chaos
