#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/outcome.h"

namespace recon {

// One reconciliation's {"events": ..., "keys": ..., "sources": {NAME: its events},
// "differences": {FIELD: keys}}, zeros included. It has "redriven" once an event has been.
nlohmann::ordered_json totals_json(const Totals& totals);

}  // namespace recon
