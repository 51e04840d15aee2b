#include "engine/intake.h"

namespace recon {
namespace {

void append_values(ByteWriter& out, const Content& content, const std::vector<Terms::Role>& roles) {
  for (std::size_t field = 0; field < roles.size(); ++field) {
    const Terms::Role& role = roles[field];
    if (role.reading() != nullptr && !content.deleted) {
      append_identity(out, content.values[field], *role.reading());
    }
    if (!role.tested_values.empty()) append_written_identity(out, content.values[field]);
  }
  // Leaving a field as it is says something else than null does.
  for (const char each : content.absent) {
    const auto field = static_cast<std::uint8_t>(each);
    if (field >= roles.size()) ByteReader::fail();
    const Terms::Role& role = roles[field];
    if ((role.reading() != nullptr && !content.deleted) || !role.tested_values.empty()) {
      out.fixed(field);
    }
  }
}

}  // namespace

Intake::Effect Intake::add(KeyState& key, const Terms& terms, const PackedEvent& event) {
  const Source& source = terms.rule->sources[event.source];
  if (source.delta) return add_delta(key, terms, event);
  const Expect expect = source.expect;
  const Roles& roles = terms.roles[event.source];
  const bool is_first = !key.has_reported(event.source);
  SourceState& state = key.report(event.source);

  Kind kind = Kind::kNews;
  if (!is_first || expect == Expect::kMany) arrived_.unpack(event.content, roles.size());
  if (!is_first) kind = classify(state, expect, roles);
  if (kind == Kind::kDuplicate) return Effect::kNone;
  if (kind == Kind::kUnchanged) {
    // A redriven event from between the two must find that it has been overtaken.
    if (!arrived_.arrival || state.is_repaired()) return Effect::kNone;
    if (expect == Expect::kMany) add_up(state, roles, event.content);
    state.hold(event.content, roles.size());
    return Effect::kConfirmed;
  }
  if (may_be_full(state)) [[unlikely]] {
    if (const auto refused = refusal(state, roles, kind, event.content)) return *refused;
  }

  count_event(key, state, event.origin);
  if ((!is_first || expect == Expect::kMany) && arrived_.has_identity()) {
    state.ensure_history().seen.insert(digest_with_id(arrived_, roles));
  }
  if (kind == Kind::kConflict) {
    SourceHistory& history = state.ensure_history();
    if (++history.conflict_count <= kMaxShownConflicts) {
      history.conflicts.push_back({event.origin, std::string(event.content)});
    }
    key.head.has_conflict = true;
    return Effect::kChanged;
  }
  if (expect == Expect::kMany) {
    add_up(state, roles, event.content);
  } else if (!is_first && state.held().id) {
    // A source's first event is not in `seen`, which spares most keys a history.
    state.ensure_history().seen.insert(digest_with_id(state.held(), roles));
  }
  state.hold(event.content, roles.size());
  (void)state.held();  // damaged content is refused now, and not when a later event looks at it
  return Effect::kChanged;
}

Intake::Kind Intake::classify(const SourceState& state, Expect expect, const Roles& roles) {
  const Content* const predecessor = find_predecessor(state, expect);
  // Under the first edition's terms, a held event may have nothing to set a fingerprint against.
  if (arrived_.id || (arrived_.fingerprint && (edition_ >= 2 || state.held().has_identity()))) {
    const std::uint64_t arrived = digest_with_id(arrived_, roles);
    if ((state.history && state.history->seen.contains(arrived)) ||
        (state.held().has_identity() && state.held().id == arrived_.id &&
         digest_with_id(state.held(), roles) == arrived)) {
      return Kind::kDuplicate;
    }
    if (arrived_.id && state.history && state.history->ids.contains(hash_bytes(*arrived_.id))) {
      return Kind::kConflict;
    }
  } else if (predecessor != nullptr && digest(*predecessor, roles) == digest(arrived_, roles)) {
    return is_older_than(*predecessor) ? Kind::kDuplicate : Kind::kUnchanged;
  }
  if (expect == Expect::kOne) return Kind::kConflict;
  return predecessor != nullptr && is_older_than(*predecessor) ? Kind::kDuplicate : Kind::kNews;
}

const Content* Intake::find_predecessor(const SourceState& state, Expect expect) {
  if (expect != Expect::kMany) return &state.held();
  if (!arrived_.item) return nullptr;
  const auto found = state.history->items.find(*arrived_.item);
  if (found == state.history->items.end()) return nullptr;
  item_.unpack(found->second, arrived_.values.size());
  return &item_;
}

void Intake::add_up(SourceState& state, const Roles& roles, std::string_view content) {
  SourceHistory& history = state.ensure_history();
  history.tallies.resize(roles.size());
  if (const Content* const replaced = find_predecessor(state, Expect::kMany)) {
    change_all(history.tallies, *replaced, roles, -1);
  }
  change_all(history.tallies, arrived_, roles, 1);
  if (arrived_.id) history.ids.insert(hash_bytes(*arrived_.id));
  if (arrived_.item) history.set_item(*arrived_.item, content);
}

std::uint64_t Intake::digest(const Content& content, const Roles& roles) {
  identity_.clear();
  const auto order = content.order ? read_order(*content.order) : std::nullopt;
  identity_.fixed(content.deleted);
  identity_.fixed(order.has_value());
  if (order) append_identity(identity_, *order);
  Value{content.item.value_or(""), !content.item, false}.pack(identity_);
  append_values(identity_, content, roles);
  return hash_bytes(identity_.view());
}

std::uint64_t Intake::digest_of_values(const Content& content, const Roles& roles) {
  identity_.clear();
  identity_.fixed(content.deleted);
  append_values(identity_, content, roles);
  return hash_bytes(identity_.view());
}

std::uint64_t Intake::digest_with_id(const Content& content, const Roles& roles) {
  const std::uint64_t values = digest(content, roles);
  return content.id ? hash_bytes(*content.id, values) : values ^ content.fingerprint.value_or(0);
}

std::optional<PackedEvent> Intake::translate(const PackedEvent& event, const Rule& from,
                                             const Rule& to) {
  const Source& source = from.sources[event.source];
  const auto index = index_of(to.sources, source.name);
  if (!index) return std::nullopt;
  const Source& target = to.sources[*index];

  arrived_.unpack(event.content, source.fields.size());
  Content content;
  content.deleted = arrived_.deleted && (!target.deleted.empty() || target.is_copied());
  if (target.id) content.id = arrived_.id;
  if (target.item || target.holds_rows()) content.item = arrived_.item;
  if (target.order_by) content.order = arrived_.order;
  content.fingerprint = arrived_.fingerprint;
  content.arrival = arrived_.arrival;
  content.is_redriven = arrived_.is_redriven;
  std::string absent;
  for (const Field& field : target.fields) {
    const auto found = index_of(source.fields, field.name);
    if (target.delta && (!found || arrived_.lacks(*found))) {
      absent.push_back(static_cast<char>(content.values.size()));
    }
    content.values.push_back(found ? arrived_.values[*found] : Value{});
  }
  content.absent = absent;
  translated_.clear();
  content.pack(translated_);
  return PackedEvent{static_cast<std::uint32_t>(*index), event.key, event.origin,
                     translated_.view(), event.doubt};
}

}  // namespace recon
