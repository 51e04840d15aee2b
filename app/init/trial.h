#pragma once

#include <cstdint>
#include <vector>

#include "app/init/proposal.h"

// A proposal is tried as `match` will use it. Both throw Error where `match` would.
namespace recon::init {

// Reads each file under the rule, and adds a remark on the records that it filters or rejects.
void try_proposal(const std::vector<Input>& inputs, RuleProposal& proposal);

// Matches the files, adds remarks on what each pass did, and returns how many links they made.
std::uint64_t try_passes(const std::vector<Input>& inputs, RuleProposal& proposal);

}  // namespace recon::init
