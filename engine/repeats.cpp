// Events that come again after the rule has changed, and are now read otherwise.
#include "engine/intake.h"

namespace recon {
namespace {

bool matters(const Terms::Role& role) {
  return role.reading() != nullptr || !role.tested_values.empty();
}

bool say_the_same(const Value& left, const Value& right, const Terms::Role& role) {
  if (left == right) return true;
  if (role.reading() == nullptr || !role.tested_values.empty()) return false;
  ByteWriter a;
  ByteWriter b;
  append_identity(a, left, *role.reading());
  append_identity(b, right, *role.reading());
  return a.view() == b.view();
}

bool is_same_event(const Content& held, const Content& arrived, Expect expect,
                   const Intake::Roles& roles) {
  if (held.id && arrived.id && held.id != arrived.id) return false;
  if (held.fingerprint && held.fingerprint == arrived.fingerprint) return true;
  // The first edition took no fingerprints, so all that it kept has to do.
  const bool by_values = expect == Expect::kOne && !held.fingerprint && !held.id;
  if (!by_values && (!held.id || held.id != arrived.id)) return false;
  for (std::size_t field = 0; field < roles.size(); ++field) {
    if (held.lacks(field) || (arrived.id && !matters(roles[field]))) continue;
    if (!say_the_same(held.values[field], arrived.values[field], roles[field])) return false;
  }
  return held.deleted == arrived.deleted && (!held.order || held.order == arrived.order);
}

}  // namespace

std::optional<Intake::Effect> Intake::take_repeat(KeyState& key, const AllTerms& all_terms,
                                                  const PackedEvent& event) {
  const Terms& terms = *all_terms[key.head.terms];
  const Expect expect = terms.rule->sources[event.source].expect;
  const Roles& roles = terms.roles[event.source];
  SourceState& state = key.report(event.source);
  arrived_.unpack(event.content, roles.size());
  const Content* const held = find_predecessor(state, expect);
  if (held == nullptr || !is_same_event(*held, arrived_, expect, roles)) {
    return was_seen_earlier(key, all_terms, event) ? std::optional(Effect::kNone) : std::nullopt;
  }
  if (digest_of_values(*held, roles) == digest_of_values(arrived_, roles)) return Effect::kNone;

  // It brings a value that the earlier version did not keep.
  if (expect == Expect::kMany) {
    add_up(state, roles, event.content);
    state.history->seen.insert(digest_with_id(arrived_, roles));
  }
  state.hold(event.content, roles.size());
  return Effect::kChanged;
}

bool Intake::was_seen_earlier(const KeyState& key, const AllTerms& all_terms,
                              const PackedEvent& event) {
  const SourceHistory* const history = key.sources[event.source].history.get();
  if (history == nullptr || !arrived_.has_identity()) return false;
  const Rule& rule = *all_terms[key.head.terms]->rule;
  const std::uint32_t opened = key.head.terms - key.head.earlier_terms;
  for (std::uint32_t version = opened; version < key.head.terms; ++version) {
    const Terms* const terms = all_terms[version].get();
    // In the first edition a key saw no version but its own.
    if (terms == nullptr || (version > opened && terms->rule->edition < 2)) continue;
    const std::optional<PackedEvent> earlier = translate(event, rule, *terms->rule);
    if (!earlier) continue;
    const Roles& roles = terms->roles[earlier->source];
    Content content;
    content.unpack(earlier->content, roles.size());
    if (content.has_identity() && history->seen.contains(digest_with_id(content, roles)))
      return true;
  }
  return false;
}

}  // namespace recon
