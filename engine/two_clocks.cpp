// Events that go ahead of the clock of the timers, and those that they have overtaken.
#include "engine/engine_impl.h"

namespace recon {

void Engine::Impl::apply_ahead(const RecordView& record, Listener& listener) {
  const RecordView own = first_record(record.payload);
  if (edition() < 2 || own.time < record.time) ByteReader::fail();
  if (own.kind == RecordKind::kRejected) return apply_other(own, listener);
  if (own.kind != RecordKind::kEvent) ByteReader::fail();
  led_to_ = std::max(led_to_, own.time);
  const std::string_view name = PackedEvent::key_of(own.payload);
  bool must_wait = deferred_.has(name);
  if (const KeyState* const key =
          must_wait || earliest_timer() >= own.time ? nullptr : open_key(name)) {
    must_wait = next_timer_of(key->head) < own.time;
    keys_.close_unchanged();
  }
  must_wait ? deferred_.add(record.payload.substr(0, own.size())) : apply_event(own, listener);
}

bool Engine::Impl::apply_deferred(Nanos clock, Listener& listener) {
  while (!deferred_.empty() && deferred_.first_time() <= clock) {
    if (!fire_timers_before(deferred_.first_time(), listener) || listener.full()) return false;
    const std::string bytes = deferred_.take_first();
    const RecordView record = first_record(bytes);
    apply_event(record, listener);
    void_doubted(record.time, listener);
    relieve_memory();
  }
  return true;
}

// Its deadlines count from it, as if it had come first. No event can have overtaken those, since
// none goes further ahead than the rule's shortest timer.
bool Engine::Impl::take_straggler(KeyState& key, const PackedEvent& event, Nanos time,
                                  Listener& listener) {
  KeyHead& head = key.head;
  const auto before = std::pair(head.first_seen, head.round_start);
  if (head.round_start == head.first_seen) head.round_start = time;
  overtaken_at_ = std::exchange(head.first_seen, time);
  const bool has_changed = take_event(key, event, time, listener);
  overtaken_at_ = kDawn;
  if (!has_changed) std::tie(head.first_seen, head.round_start) = before;
  return has_changed;
}

std::string Engine::deferred_records() const { return impl_->deferred_.packed(); }

}  // namespace recon
