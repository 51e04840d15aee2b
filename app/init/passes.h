#pragma once

#include <optional>

#include "app/init/proposal.h"
#include "app/init/study.h"

namespace recon::init {

// A rule that links the records of two sides without a key. Empty if nothing could link them.
std::optional<RuleProposal> propose_passes(const Study& study);

}  // namespace recon::init
