#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/outcome.h"

namespace recon {

// One reconciliation's {"events": ..., "keys": ..., "sources": {NAME: its events}}, zeros included.
nlohmann::ordered_json totals_json(const Totals& totals);

}  // namespace recon
