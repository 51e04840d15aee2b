// What reaches a shard from operators and from repair requests. Any of it may come twice, or long
// after it was meant, and then does nothing.
#include "engine/deadlines.h"
#include "engine/engine_impl.h"
#include "engine/held_digest.h"
#include "engine/record_proto.h"
#include "engine/stored.h"

namespace recon {
namespace {

// Takes records off the front, up to and with the next event.
std::optional<PackedEvent> next_answered(std::string_view& records) {
  while (!records.empty()) {
    const RecordView record = first_record(records);
    records.remove_prefix(record.size());
    if (record.kind == RecordKind::kEvent) return PackedEvent::unpack(record.payload);
  }
  return std::nullopt;
}

}  // namespace

void Engine::Impl::apply_resolution(const RecordView& record, Listener& listener) {
  const auto stored = parse_message<pb::ResolveRecord>(record.payload, "a resolution in the log");
  KeyState* const key = open_key(stored.key());
  if (key == nullptr) return;
  const KeyHead& head = key->head;
  const bool has_other_values =
      edition() >= 2 && stored.held_digest() != 0 && stored.held_digest() != held_digest(*key);
  if (is_settled(head.status) || head.is_dormant || head.first_seen != stored.first_seen() ||
      head.revision != stored.revision() || has_other_values) {
    return keys_.close_unchanged();
  }
  Proposal asked{.by = {stored.by()}, .reason = stored.reason(), .asked = stored.asked()};
  if (edition() >= 2) {
    asked.id = stored.id();
    asked.by = {stored.by(), stored.is_proved(), stored.subject()};
    asked.code = stored.code();
  }
  const std::vector<std::uint32_t> slots = key_or_its_link(stored.key());  // a link is one break
  if (!holds_back(asked, slots, record.time, listener))
    carry_out(asked, "", slots, record.time, listener);
}

void Engine::Impl::apply_repair(const RecordView& record, Listener& listener) {
  ByteReader in(record.payload);
  const auto first_seen = in.fixed<Nanos>();
  std::string_view rest = in.rest();
  const std::optional<PackedEvent> first = next_answered(rest);
  if (!first) return;
  EventCounts& counts = counts_of(first->source);
  KeyState* const key = open_key(first->key);
  if (key == nullptr) return;
  const auto source = index_of(terms_[key->head.terms]->rule->sources,
                               terms_.back()->rule->sources[first->source].name);
  // The request was made from an action's message, whose times end at the millisecond.
  // A rebuild may give the key another first event.
  const bool is_same_key =
      is_silent_ || key->head.first_seen / kMillisecond == first_seen / kMillisecond;
  if (is_settled(key->head.status) || key->head.is_dormant || !is_same_key || !source ||
      key->has_reported(*source)) {
    return keys_.close_unchanged();
  }
  differences_.count(*key, -1);
  counts.of(EventResult::kAccepted) += take_answer(*key, *first, in.rest(), record.time, listener);
  Intake::end_answer(key->sources[*source]);
  const Terms& terms = *terms_[key->head.terms];
  // It may have happened at any time before.
  if (terms.keeps_arrivals && key->has_reported(*source))
    key->report(*source).first_heard = {0, record.time};
  differences_.count(*key, 1);
  ++source_punctuality_[first->source]->repaired;
  judge_again(
      *key, record.time, listener,
      terms.has_own_deadlines && record.time > source_deadline(*key, terms, *source, kNever));
  save_key(*key);
}

std::uint64_t Engine::Impl::take_answer(KeyState& key, const PackedEvent& first,
                                        std::string_view events, Nanos time, Listener& listener) {
  const Terms& terms = *terms_[key.head.terms];
  const Terms& latest = *terms_.back();
  std::uint64_t taken = 0;
  while (std::optional<PackedEvent> event = next_answered(events)) {
    if (event->source != first.source || event->key != first.key) continue;
    if (&terms != &latest) event = intake_.translate(*event, *latest.rule, *terms.rule);
    if (!event || !intake_.take_answered(key, terms, *event)) continue;
    ++taken;
    tell_event(Activity::Kind::kRepair, *event, terms, time, listener);
  }
  return taken;
}

void Engine::Impl::apply_redriven(std::string_view source) {
  const auto found = totals_.events.find(std::string(source));
  if (found == totals_.events.end() || found->second.of(EventResult::kRejected) == 0) return;
  --found->second.of(EventResult::kRejected);
  ++totals_.redriven;
  ++totals_.redriven_from[found->first];
}

}  // namespace recon
