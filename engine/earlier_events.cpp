// Events from before their source's start. They are partners for later ones, and nothing else.
#include <algorithm>

#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {

void Engine::Impl::apply_earlier(const RecordView& record, Listener& listener) {
  const RecordView stored = first_record(record.payload);
  const PackedEvent event = PackedEvent::unpack(stored.payload);
  if (edition() < 2 || stored.kind != RecordKind::kEvent || event.source >= source_counts_.size()) {
    throw Damaged("an event from before the start does not fit its rule");
  }
  const Terms& terms = *terms_.back();
  KeyState* key = open_key(event.key);
  if (key == nullptr) {
    key = &keys_.create({.terms = static_cast<std::uint32_t>(terms_.size() - 1),
                         .is_dormant = true,
                         .first_seen = stored.time,
                         .round_start = stored.time});
    count_key(key->head, 1);
    count_in_scope(event.key, 1);
  }
  KeyHead& head = key->head;
  const std::uint32_t max_events = terms.rule->sources[event.source].max_events;
  const bool is_first = !key->has_reported(event.source);
  differences_.count(*key, -1);
  const bool is_news = intake_.take(*key, terms_, event, max_events) == Intake::Effect::kChanged;
  if (is_first && is_news && terms.keeps_arrivals)
    key->report(event.source).first_heard = {stored.time, stored.time};
  differences_.count(*key, 1);
  if (head.is_dormant) {
    // The inputs are looked through one after another, and not by time.
    head.first_seen = std::min(head.first_seen, stored.time);
    head.round_start = std::max(head.round_start, stored.time);
  } else if (is_news && head.status != Status::kResolved) {
    // A key that was held when a version added the source. If it still agrees, that is no news.
    tell_event(Activity::Kind::kEvent, event, terms, record.time, listener);
    if (head.status == Status::kMatched && judge(*key, terms, false) == Status::kMatched) {
      head.digest = outcome_digest(*key, terms, scratch_);
    } else {
      judge_again(*key, record.time, listener);
    }
  }
  save_key(*key);
}

void Engine::Impl::wake(KeyState& key, const PackedEvent& event, Nanos time, Listener& listener) {
  KeyHead& head = key.head;
  count_key(head, -1);
  head.is_dormant = false;
  if (key.reported == 0) head.first_seen = happened_at(time);  // it was there only for its bequest
  // Only a rebuild's late start has made these earlier events, and the rule had counted them.
  if (is_silent_ && terms_.back()->rule->start.kind == Start::Kind::kAll) {
    for (std::size_t source = 0; source < source_counts_.size(); ++source) {
      if (key.has_reported(source))
        counts_of(source).of(EventResult::kAccepted) += key.sources[source].count;
    }
  }
  head.excused = head.spared = 0;
  head.round_start = later(happened_at(time), event.doubt);
  head.next_firing = 0;
  count_key(head, 1);
  ++totals_.keys.of(Status::kWaiting);
  take_event(key, event, time, listener);
  if (head.revision == 0) judge_again(key, time, listener);  // a duplicate has not done that
  save_key(key);
}

}  // namespace recon
