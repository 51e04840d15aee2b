#pragma once

#include "engine/key_state.h"

// What the events that a key holds amount to.
namespace recon {

// The required sources that have not reported.
SourceSet missing_sources(const KeyState& key, const Terms& terms);

// Those that an outcome names. A key that is `missing` names only the overdue ones.
SourceSet named_as_missing(const KeyState& key, const Terms& terms);

// Whether the source's values take part in comparisons.
inline bool takes_part(const KeyState& key, std::size_t source) {
  return key.has_reported(source) && !key.sources[source].held().deleted;
}

// Those of the set for which that holds.
SourceSet taking_part(const KeyState& key, SourceSet sources);

// Whether this one does: not if an earlier version of the rule left it, or part of its sum,
// unknown.
bool is_compared(const KeyState& key, const Terms& terms, Terms::Member member);

// The tables in which several rows have the key, though one is expected.
SourceSet with_rival_rows(const KeyState& key, const Terms& terms);

bool deletions_agree(const KeyState& key);
bool values_agree(const KeyState& key, const Terms& terms, const Terms::Check& check);
// The same for the key's own values, and without the allowances.
bool agree_outright(const KeyState& key, const Terms& terms, const Terms::Check& check);

// Never kResolved, which is no property of the events.
Status judge(const KeyState& key, const Terms& terms, bool deadline_passed);

// Changes when the status, the missing sources or a compared value does.
std::uint64_t outcome_digest(const KeyState& key, const Terms& terms, ByteWriter& scratch);

}  // namespace recon
