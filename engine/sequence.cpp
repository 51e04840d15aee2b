#include "engine/sequence.h"

#include "engine/verdict.h"

namespace recon {

std::optional<Turn> turn_of(const KeyState& key, const Terms& terms, Terms::Member member) {
  if (!takes_part(key, member.source)) return std::nullopt;
  const SourceState& state = key.sources[member.source];
  if (terms.rule->sequence.by.empty()) {
    if (!state.first_heard) return std::nullopt;
    return Turn{{state.first_heard->earliest, 9}, {state.first_heard->latest, 9}};
  }
  const Source& source = terms.rule->sources[member.source];
  Value value = state.held().values[member.field];
  if (source.expect == Expect::kMany) {
    const Tally& tally = state.history->tallies[member.field];
    if (tally.unknown > 0) return std::nullopt;
    const bool is_whole = tally.nulls == 0 && tally.unreadable.empty() && !tally.readable.empty();
    value = is_whole ? tally.readable.begin()->second.value() : Value();
  } else if (state.held().lacks(member.field)) {
    return std::nullopt;
  }
  const TypedValue read =
      read_value(value, terms.roles[member.source][member.field].reading()->type);
  return Turn{read.number, read.number, read.kind == TypedValue::Kind::kNumber};
}

// Doubt about a time makes no break, but a field that says nothing is no proof of order.
bool is_in_sequence(const KeyState& key, const Terms& terms) {
  std::optional<Turn> furthest;
  for (const Terms::Member member : terms.in_sequence) {
    const std::optional<Turn> own = turn_of(key, terms, member);
    if (!own) continue;
    if (furthest && (!own->is_readable || !furthest->is_readable ||
                     compare(own->latest, furthest->earliest) < 0))
      return false;
    if (!furthest || compare(own->earliest, furthest->earliest) > 0) furthest = own;
  }
  return true;
}

}  // namespace recon
