#pragma once

#include <optional>

#include "engine/key_state.h"

namespace recon {

// Where a source stands in the rule's sequence, in seconds or by its field.
struct Turn {
  Decimal earliest;
  Decimal latest;
  bool is_readable = true;
};

// Empty if the source takes no part, or an earlier version did not keep what this needs.
std::optional<Turn> turn_of(const KeyState& key, const Terms& terms, Terms::Member member);

bool is_in_sequence(const KeyState& key, const Terms& terms);

}  // namespace recon
