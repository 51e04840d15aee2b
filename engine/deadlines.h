#pragma once

#include "engine/key_state.h"

// When a key, and each of its sources, is due. `otherwise` is the deadline where the rule sets
// none.
namespace recon {

inline Nanos key_deadline(const KeyHead& head, const Rule& rule, Nanos otherwise) {
  if (head.dues) [[unlikely]]
    return head.dues->deadline;
  if (head.is_due_at_once) [[unlikely]]
    return head.round_start;
  return rule.within ? rule.calendar.end_of(*rule.within, head.round_start) : otherwise;
}

// kNever while it follows a source that is missing.
Nanos source_deadline(const KeyState& key, const Terms& terms, std::size_t source, Nanos otherwise);

// Works out the head's dues. Sources whose deadlines lie before `passed` become overdue.
void note_dues(KeyState& key, const Terms& terms, Nanos otherwise, std::optional<Nanos> passed);

// Whether a source first reported in this round, and after its own deadline.
bool has_latecomer(const KeyState& key, const Terms& terms, Nanos otherwise);

}  // namespace recon
