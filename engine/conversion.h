#pragma once

#include "engine/key_state.h"

namespace recon {

// Lays out in `converted` what `key` holds as a later version of the rule needs it. A field whose
// value was not kept is unknown, and takes no part until an event brings it. `converted` owns its
// bytes. Of its head, only what counts sources is converted. Only a rebuild may drop checks.
void convert_key(const KeyState& key, const Terms& from, const Terms& to, KeyState& converted,
                 bool may_drop_checks);

// For a key that has lost a check. What is new may stand for what is gone, so the key must not
// match for want of it: it misses a new source, or else is in conflict.
void end_excuses(KeyState& key, const Terms& terms);

// Which of the earlier version's sources this one of the later is, perhaps under a new name.
std::optional<std::size_t> earlier_source(const Rule& from, const Rule& to, std::size_t source);

}  // namespace recon
