#pragma once

#include <optional>

#include "engine/key_state.h"

namespace recon {

// The first of the comparison's allowances that accounts for how the key's amounts differ.
std::optional<AllowedDifference> allowed_difference(const KeyState& key, const Terms& terms,
                                                    const Terms::Check& check);

}  // namespace recon
