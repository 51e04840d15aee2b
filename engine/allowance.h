#pragma once

#include <optional>

#include "engine/key_state.h"

namespace recon {

// The first of the comparison's allowances that accounts for how the key's amounts differ.
std::optional<AllowedDifference> allowed_difference(const KeyState& key, const Terms& terms,
                                                    const Terms::Check& check);

// Whether an amount is larger than the one that it may be at most, and past any tolerance.
bool exceeds_a_ceiling(const KeyState& key, const Terms& terms);

}  // namespace recon
