// Events that count as of their own times. They enter at one instant and in any order, and what was
// due before that instant falls due right after it.
#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "engine/engine_impl.h"

namespace recon {

void Engine::Impl::apply_backfilled(const RecordView& record, Listener& listener) {
  ByteReader in(record.payload);
  const auto timing = in.fixed<LoadTiming>();
  const RecordView stored = first_record(in.rest());
  if (terms_.empty() || stored.kind != RecordKind::kEvent) ByteReader::fail();
  const PackedEvent event = PackedEvent::unpack(stored.payload);
  const Nanos own = std::clamp<Nanos>(stored.time, 1, std::max<Nanos>(record.time, 1));

  KeyState* key = open_key(event.key);
  if (key == nullptr) key = &create_key(own);
  if (key->head.terms + 1 != terms_.size()) {
    convert(keys_.save(), true);
    key = open_key(event.key);
  }
  KeyHead& head = key->head;
  const KeyHead before = head;
  const bool has_live_events = head.backfilled == 0 || !head.is_quiet;
  head.newest = std::max({own, head.newest, head.is_dormant ? 0 : head.first_seen});
  head.backfilled = record.time;
  // What was open before the backfill goes on paging.
  head.is_quiet =
      timing == LoadTiming::kOwn && (key->reported == 0 || head.is_dormant || !has_live_events);
  if (head.revision == 0) {
    head.first_seen = std::min(head.first_seen, own);
    head.round_start = std::min(head.round_start, own);
  }
  backfill_ = {own, head.newest};
  const absl::Cleanup reset = [this] { backfill_.reset(); };
  if (head.is_dormant) return wake(*key, event, record.time, listener);
  if (take_event(*key, event, record.time, listener)) return save_key(*key);
  head = before;
  keys_.close_unchanged();
}

// A deadline that was still ahead at the backfill is a live one.
bool Engine::Impl::pages_nobody(const KeyHead& head, Nanos time) const {
  return head.is_quiet && (time <= head.backfilled || head.status == Status::kMatched ||
                           last_deadline_of(head) <= head.backfilled);
}

}  // namespace recon
