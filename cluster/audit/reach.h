#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/audit/audit.h"

namespace recon {

// How much a rebuild can read again.
struct Reach {
  Nanos from = kDawn;  // both as in Rebuild
  bool carries_all = false;
  std::vector<std::string> reasons;  // why not all
};

// Without the running rule's `totals` it takes the worst for granted. `asked` is a start of the
// user's, which counts if it is later. Throws InputUnusable if the rule cannot be rebuilt.
Task<Reach> find_reach(Audit& audit, RulePtr next, std::optional<Totals> totals, Nanos asked);

}  // namespace recon
