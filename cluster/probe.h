#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/outcome.h"

namespace recon {

enum class Severity : std::uint8_t { kDebug, kInfo, kWarning, kError };

using LogFields = std::vector<std::pair<std::string_view, std::string>>;

// One node's part in one reconciliation. No shard is in two nodes' figures.
struct Measurement {
  Totals added;  // events and outcomes since the last measurement, without work done again
  StatusCounts held_keys;
  std::uint32_t shards_owned = 0;
  std::optional<Nanos> oldest_clock;
  std::uint64_t unpublished = 0;
  std::uint64_t cold_keys = 0;  // of the held keys, those on disk
  std::uint32_t routers_owned = 0;
};

// Where a node reports what happens, so that its logic knows no log or metrics library.
// Thread-safe.
class Probe {
 public:
  virtual ~Probe() = default;

  virtual void log(Severity severity, std::string_view message, const LogFields& fields) = 0;
  // Several times a second. `added.events` names every source.
  virtual void measured(const std::string& reconciliation, const Measurement& measurement) = 0;
  virtual void gap_logged(const std::string& reconciliation, const std::string& stream) = 0;
  // `from` is "disk", "snapshot" or "log".
  virtual void shard_loaded(const std::string& reconciliation, std::string_view from) = 0;
  virtual void actor_restarted(std::string_view kind) = 0;
};

}  // namespace recon
