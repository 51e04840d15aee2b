// The events of an answer to a repair request, until real events take their places.
#include <algorithm>

#include "engine/intake.h"

namespace recon {
namespace {

// Its id, item and order, without its values.
Content marks_of(const SourceHistory::StandIn& stand_in) {
  Content marks;
  marks.unpack(stand_in.content, 0);
  return marks;
}

void drop_stand_in_of(std::string_view item, SourceHistory& history) {
  std::erase_if(history.stand_ins, [&](const auto& each) { return marks_of(each).item == item; });
}

}  // namespace

bool Intake::take_answered(KeyState& key, const Terms& terms, const PackedEvent& event) {
  const Roles& roles = terms.roles[event.source];
  SourceState& state = key.sources[event.source];
  const bool is_first = !key.has_reported(event.source);
  const std::uint64_t conflicts = is_first ? 0 : state.history->conflict_count;
  const std::size_t items = is_first ? 0 : state.history->items.size();
  if (!add(key, terms, event)) return false;
  state.own_bytes();  // a translated event lasts only until the next

  SourceHistory& history = state.ensure_history();
  if (history.conflict_count > conflicts) return true;
  const Content& held = state.held();
  if (terms.rule->sources[event.source].expect != Expect::kMany) {
    history.stand_ins.clear();
  } else if (held.item && history.items.size() == items) {
    drop_stand_in_of(*held.item, history);
  }
  history.stand_ins.push_back(
      {state.count - 1, digest_of_values(held, roles), std::string(event.content)});
  return true;
}

void Intake::end_answer(SourceState& state) {
  state.history->has_only_answered = true;
  state.history->ids.clear();  // no real event conflicts with an answered one
}

Intake::Effect Intake::take_after_repair(KeyState& key, const Terms& terms,
                                         const PackedEvent& event) {
  const Expect expect = terms.rule->sources[event.source].expect;
  const Roles& roles = terms.roles[event.source];
  SourceState& state = key.report(event.source);
  SourceHistory& history = *state.history;
  arrived_.unpack(event.content, roles.size());
  const auto found = find_stand_in(history, expect, roles);
  if (found == history.stand_ins.end()) {
    if (!add(key, terms, event)) return Effect::kNone;
    history.has_only_answered = false;
    return Effect::kChanged;
  }
  // An answer tells how things stand, so the events that led there must not undo it.
  const Content* const predecessor = find_predecessor(state, expect);
  if (predecessor != nullptr && is_older(arrived_, *predecessor)) return Effect::kNone;

  const SourceHistory::StandIn stand_in = std::move(*found);
  history.stand_ins.erase(found);
  history.has_only_answered = false;
  answered_.unpack(stand_in.content, roles.size());
  withdraw(history, expect, roles);
  bool is_same = stand_in.values == digest_of_values(arrived_, roles);
  if (expect == Expect::kMany) {
    if (arrived_.item && history.items.contains(*arrived_.item)) {
      // The answer had this id for another item, so the event replaces two things.
      drop_stand_in_of(*arrived_.item, history);
      is_same = false;
    }
    add_up(state, roles, event.content);
  }
  if (arrived_.id) history.seen.insert(digest_with_id(arrived_, roles));
  if (stand_in.index < state.origins.size()) state.origins[stand_in.index] = event.origin;
  state.hold(event.content, roles.size());
  return is_same ? Effect::kConfirmed : Effect::kChanged;
}

Intake::StandIns::iterator Intake::find_stand_in(SourceHistory& history, Expect expect,
                                                 const Roles& roles) {
  StandIns& all = history.stand_ins;
  const auto first = [&all](const auto& fits) {
    return std::find_if(all.begin(), all.end(), fits);
  };
  if (arrived_.id) {
    const auto same_id = first([&](const auto& each) { return marks_of(each).id == arrived_.id; });
    const bool is_known = history.seen.contains(digest_with_id(arrived_, roles)) ||
                          history.ids.contains(hash_bytes(*arrived_.id));
    if (same_id != all.end() || is_known) return same_id;
  }
  if (expect != Expect::kMany) return all.begin();
  if (arrived_.item && history.items.contains(*arrived_.item)) {
    return first([&](const auto& each) { return marks_of(each).item == arrived_.item; });
  }
  // Equal values make it the same event, unless ids or items tell the two apart.
  const std::uint64_t values = digest_of_values(arrived_, roles);
  return first([&](const auto& each) {
    if (each.values != values) return false;
    const Content marks = marks_of(each);
    return !(marks.id && arrived_.id) && !(marks.item && arrived_.item);
  });
}

void Intake::withdraw(SourceHistory& history, Expect expect, const Roles& roles) {
  if (answered_.id) history.seen.erase(digest_with_id(answered_, roles));
  if (expect != Expect::kMany) return;
  for (std::size_t field = 0; field < roles.size(); ++field) {
    history.tallies[field].change(answered_.values[field], roles[field], -1);
  }
  if (answered_.item) history.items.erase(std::string(*answered_.item));
}

}  // namespace recon
