#pragma once

#include <string>
#include <vector>

#include "engine/key_state.h"

namespace recon {

// Fills in the outcome's missing sources, differences, sources and `truncated`, reusing its memory.
// `places` has the names that origins refer to.
void describe_key(const KeyState& key, const Terms& terms, const std::vector<std::string>& places,
                  Outcome& outcome);

}  // namespace recon
