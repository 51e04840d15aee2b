// Events that say only what has changed. Their source holds the merged values without an id, and
// with `order_by` after them each field's own order, so that a late delta still finds its place.
#include "engine/intake.h"

namespace recon {
namespace {

Value order_of(const Content& content) {
  return {content.order.value_or(""), !content.order, false};
}

}  // namespace

Intake::Effect Intake::add_delta(KeyState& key, const Terms& terms, const PackedEvent& event) {
  const Roles& roles = terms.roles[event.source];
  const bool is_first = !key.has_reported(event.source);
  SourceState& state = key.report(event.source);
  arrived_.unpack(event.content, roles.size());
  // Of the delta as it was sent, since the merged values move on.
  const std::uint64_t sent = arrived_.id ? digest_with_id(arrived_, roles) : 0;
  if (arrived_.id && state.history && state.history->seen.contains(sent)) return Effect::kNone;
  const bool is_late = !is_first && is_older(arrived_, state.held());
  if (is_late && state.held().deleted) return Effect::kNone;

  merge(is_first ? nullptr : &state, terms.rule->sources[event.source]);
  if (!is_first && (is_late || !arrived_.id) &&
      digest(merged_, roles) == digest(state.held(), roles)) {
    hold_merged(state);  // no later delta would repeat a carried field
    return Effect::kConfirmed;
  }
  if (may_be_full(state)) {
    if (const auto refused = refusal(state, roles, Kind::kNews, event.content)) return *refused;
  }
  count_event(key, state, event.origin);
  if (arrived_.id) state.ensure_history().seen.insert(sent);
  hold_merged(state);
  return Effect::kChanged;
}

void Intake::merge(const SourceState* state, const Source& source) {
  const std::size_t fields = source.fields.size();
  orders_.assign(source.order_by ? fields : 0, Value{});
  if (state != nullptr) {
    ByteReader orders(merged_.unpack(state->held_bytes(), fields));
    for (Value& order : orders_) order = Value::unpack(orders);
  } else {
    merged_ = {.values = std::vector<Value>(fields)};
  }
  if (merged_.deleted && !arrived_.deleted) {
    std::ranges::fill(merged_.values, Value{});
    std::ranges::fill(orders_, order_of(merged_));
  }
  // No delta can go before one that has no order.
  if (!arrived_.order) std::ranges::fill(orders_, Value{});

  const bool is_late = source.order_by && is_older(arrived_, merged_);
  const bool clears = is_late && arrived_.deleted;
  for (std::size_t field = 0; field < fields; ++field) {
    if (!clears && arrived_.lacks(field)) continue;
    if (is_late && !orders_[field].is_null && is_older(arrived_.order, orders_[field].bytes))
      continue;
    merged_.values[field] = clears ? Value{} : arrived_.values[field];
    if (!orders_.empty()) orders_[field] = order_of(arrived_);
  }
  if (is_late) return;
  merged_.deleted = arrived_.deleted;
  merged_.order = arrived_.order;
}

void Intake::hold_merged(SourceState& state) {
  packed_merge_.clear();
  merged_.pack(packed_merge_);
  for (const Value& order : orders_) order.pack(packed_merge_);
  state.hold(packed_merge_.view(), merged_.values.size());
  state.own_bytes();
}

}  // namespace recon
