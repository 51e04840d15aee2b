// A key from its first event, through its rounds and timers, to being forgotten.
#include <algorithm>
#include <bit>

#include "engine/conversion.h"
#include "engine/deadlines.h"
#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
namespace {

// Two instants can be further apart than a span holds.
Nanos span_between(Nanos from, Nanos to) {
  Nanos span = 0;
  if (__builtin_sub_overflow(to, from, &span)) return to > from ? kNever : 0;
  return std::max<Nanos>(span, 0);
}

// A source never takes its report back, so these can be left behind before their time, and then
// need no timer.
void pass_over_firings(KeyState& key, const Terms& terms) {
  std::uint32_t& next = key.head.next_firing;
  const auto firings = terms.firings_from(key.head.round_start);
  while (next < firings.size() && (firings[next].unless & key.heard()) != 0) ++next;
}

}  // namespace

void Engine::Impl::apply_event(const RecordView& record, Listener& listener) {
  const PackedEvent event = PackedEvent::unpack(record.payload);
  KeyState* key = open_key(event.key);
  if (terms_.empty()) ByteReader::fail();
  const SourceSet tables = terms_.back()->tables;
  if (tables != 0 && event.source < kMaxSources && (tables & source_bit(event.source)) != 0 &&
      intake_.deletes_no_row(key, event)) [[unlikely]] {
    ++counts_of(event.source).of(EventResult::kFiltered);
    if (key != nullptr) keys_.close_unchanged();
    return;
  }
  if (key == nullptr) {
    key = &create_key(record.time);
    key->head.round_start = later(record.time, event.doubt);
  }
  // It has ended its round under a version from before the upgrade, or a rebuild has carried it.
  if (key->head.terms + 1 != terms_.size() && edition() >= 2 &&
      (is_settled(key->head.status) || key->head.terms < inherited_terms_)) [[unlikely]] {
    convert(keys_.save(), true);
    key = open_key(event.key);
  }
  if (key->head.is_dormant) [[unlikely]]
    return wake(*key, event, record.time, listener);
  const bool was_quiet = std::exchange(key->head.is_quiet, false);
  const bool is_straggler = record.time < led_to_ && record.time < key->head.first_seen;
  if (is_straggler ? take_straggler(*key, event, record.time, listener)
                   : take_event(*key, event, record.time, listener)) {
    save_key(*key);
  } else {
    key->head.is_quiet = was_quiet;
    keys_.close_unchanged();
  }
}

KeyState& Engine::Impl::create_key(Nanos time) {
  const auto latest = static_cast<std::uint32_t>(terms_.size() - 1);
  KeyState& key = keys_.create({.terms = latest, .first_seen = time, .round_start = time});
  count_key(key.head, 1);
  count_in_scope(keys_.open_key(), 1);
  ++totals_.keys.of(Status::kWaiting);
  return key;
}

bool Engine::Impl::take_event(KeyState& key, const PackedEvent& arrived, Nanos time,
                              Listener& listener) {
  EventCounts& counts = counts_of(arrived.source);
  const auto latest = static_cast<std::uint32_t>(terms_.size() - 1);
  KeyHead& head = key.head;
  const Terms& terms = *terms_[head.terms];
  const PackedEvent* event = &arrived;
  std::optional<PackedEvent> translated;
  if (head.terms != latest) [[unlikely]] {
    translated = intake_.translate(arrived, *terms_[latest]->rule, *terms.rule);
    if (!translated) {
      ++counts.of(EventResult::kAccepted);
      tell_event(Activity::Kind::kEvent, arrived, *terms_[latest], time, listener);
      return false;
    }
    event = &*translated;
  }

  const bool is_first = !key.has_real_event(event->source);
  const std::uint32_t max_events = terms_[latest]->rule->sources[arrived.source].max_events;
  differences_.count(key, -1);
  const Intake::Effect effect = intake_.take(key, terms_, *event, max_events);
  if (terms.keeps_arrivals && is_first) [[unlikely]]
    note_first_heard(key, *event, time);
  differences_.count(key, 1);
  if (effect == Intake::Effect::kTooMany || effect == Intake::Effect::kTooLarge) [[unlikely]] {
    reject(arrived, effect, time, listener);
    return false;
  }
  const bool is_news = effect == Intake::Effect::kChanged;
  ++counts.of(is_news ? EventResult::kAccepted : EventResult::kDuplicate);
  tell_event(is_news ? Activity::Kind::kEvent : Activity::Kind::kDuplicate, *event, terms, time,
             listener);
  if (effect == Intake::Effect::kNone) return false;

  const auto comes_late = [&] {
    return terms.has_own_deadlines ? earliest_of(time) > source_deadline(key, terms, event->source,
                                                                         options_.end_of_input)
                                   : is_late(head, time);
  };
  if (is_first && !options_.for_files) {
    Punctuality& punctuality = *source_punctuality_[arrived.source];
    punctuality.delay.add(span_between(head.first_seen, happened_at(time)));
    if (!comes_late()) ++punctuality.on_time;
  }
  if (!is_news) return true;
  if (event->doubt != 0) allow_for_doubt(head, time, event->doubt);
  judge_again(key, time, listener, terms.has_own_deadlines && comes_late());
  if (event->doubt != 0) allow_for_doubt(head, time, event->doubt);
  return true;
}

void Engine::Impl::note_first_heard(KeyState& key, const PackedEvent& event, Nanos time) const {
  if (!key.has_reported(event.source) || key.sources[event.source].first_heard) return;
  const Nanos own = happened_at(time);
  const bool is_blurred = !backfill_ && blurred_until_ != 0 && time <= blurred_until_;
  key.report(event.source).first_heard = {is_blurred ? grace_from_ : own, later(own, event.doubt)};
}

// No round begins before the doubt ends, since the others are set against values that may be ahead
// of theirs. A round that has begun is put off only by an outage, or a busy key would never break.
void Engine::Impl::allow_for_doubt(KeyHead& head, Nanos time, Nanos doubt) const {
  const Nanos end = later(time, std::max<Nanos>(doubt, 0));
  const Nanos deadline = deadline_of(head);
  if (is_settled(head.status) || (doubt > kSecond && deadline >= time && deadline <= end)) {
    head.round_start = std::max(head.round_start, end);
  }
}

void Engine::Impl::judge_again(KeyState& key, Nanos time, Listener& listener, bool is_event_late) {
  KeyHead& head = key.head;
  const Terms& terms = *terms_[head.terms];
  if (head.has_proposal) [[unlikely]]
    doubt_proposal(key);
  if (head.has_lost_a_check) [[unlikely]]
    end_excuses(key, terms);
  if (key.tie) [[unlikely]] {
    note_change(key, time);
    if (key.is_linked()) return;  // the next run decides it, with the others
  }
  update_dues(key);
  bool late = is_late(head, time);
  // The rest of a backfill may yet bring what is missing.
  const bool is_overdue = late && (backfill_ ? is_break(head.status) : !is_settled(head.status));
  const Status status = judge(key, terms, is_overdue);
  const Nanos happened = backfill_ ? backfill_->newest : time;
  if (is_settled(head.status) && status != Status::kMatched) {
    head.excused &= ~terms.expect_latest;  // they have to follow a change too
    head.round_start = std::max(head.round_start, happened);
    head.is_due_at_once = false;
    head.next_firing = 0;
    late = is_event_late = false;
  }
  if (status == Status::kMatched && head.status != Status::kMatched && !options_.for_files) {
    totals_.time_to_match.add(span_between(head.round_start, happened));
  }
  head.awaits_deadline = is_break(status) && !late && missing_sources(key, terms) != 0;
  if (head.dues) [[unlikely]] {
    update_dues(key, earliest_of(time));
    late = is_event_late || has_latecomer(key, terms, options_.end_of_input);
  }
  decide(key, status, time, late, listener);
}

Nanos Engine::Impl::schedule(KeyState& key) const {
  const SourceSet tables = terms_[key.head.terms]->tables;
  key.head.has_row = tables != 0 && taking_part(key, tables) != 0;
  update_dues(key);
  if (!is_settled(key.head.status)) pass_over_firings(key, *terms_[key.head.terms]);
  return next_timer_of(key.head);
}

void Engine::Impl::save_key(KeyState& key) {
  const Nanos due = schedule(key);
  timers_.set(store_key(key), due);
}

void Engine::Impl::pass_deadline(KeyState& key, Nanos time, Listener& listener) {
  const Terms& terms = *terms_[key.head.terms];
  KeyHead& head = key.head;
  const SourceSet were_overdue = head.dues.value_or(Dues()).overdue;
  head.awaits_deadline = false;
  update_dues(key, later(time, 1));
  const SourceSet missed =
      head.dues ? head.dues->overdue & ~were_overdue : missing_sources(key, terms);
  for (SourceSet left = options_.for_files ? 0 : missed; left != 0; left &= left - 1) {
    const Source& source = terms.rule->sources[static_cast<std::size_t>(std::countr_zero(left))];
    ++totals_.punctuality[source.name].missed;
  }
  if (head.status != Status::kConflict) decide(key, judge(key, terms, true), time, false, listener);
  update_dues(key);
}

void Engine::Impl::fire_timers(KeyState& key, Nanos time, Listener& listener) {
  const Terms& terms = *terms_[key.head.terms];
  if (next_deadline_of(key.head) <= time) pass_deadline(key, time, listener);
  while (next_action_of(key.head) <= time) {
    const Terms::Firing& firing = terms.firings_from(key.head.round_start)[key.head.next_firing++];
    const bool pages = !pages_nobody(key.head, time);
    if (pages && !is_silent_) {
      publish(key, &firing, time, listener);
      key.head.alarmed = true;
    }
    if (pages) key.head.is_quiet = false;
    pass_over_firings(key, terms);
  }
  if (expiry_of(key.head) <= time) resolve(key, "", "expired", 0, time, listener);
}

void Engine::Impl::fire_timers_of(std::uint32_t slot, Nanos time, Listener& listener) {
  if (pairs_ && waits_for_passes(slot, time)) return;
  KeyHead head = keys_.head(slot);
  if ((!is_settled(head.status) && !head.is_dormant) || head.is_stale || head.owes_outcome) {
    KeyState& key = keys_.open(slot);
    if (head.is_stale) judge_by_new_terms(key, time, listener);
    if (key.head.owes_outcome && next_revision_from(key.head) <= time)
      publish_revision(key, time, listener);
    if (!is_settled(key.head.status)) fire_timers(key, time, listener);
    head = key.head;
    store_key(key);
  }
  const Nanos due = next_timer_of(head);
  if (due > time) {
    timers_.set(slot, due);
    return;
  }
  forget(slot);
  if (keys_.empty()) timers_ = Timers();
}

void Engine::Impl::forget(std::uint32_t slot) {
  count_key(keys_.head(slot), -1);
  leave_pool(slot);
  count_in_scope(keys_.key(slot), -1);
  timers_.set(slot, kNever);
  keys_.erase(slot);
}

void Engine::Impl::decide(KeyState& key, Status status, Nanos time, bool late, Listener& listener) {
  KeyHead& head = key.head;
  // A key's outcomes never go back in time, though its records may.
  if (time < led_to_) [[unlikely]]
    time = std::max(
        {time, overtaken_at_, head.first_seen, head.revision > 0 ? head.last_outcome : time});
  for (StatusCounts* counts : {&held_, &totals_.keys}) {
    --counts->of(head.status);
    ++counts->of(status);
  }
  const bool opens_or_closes = is_break(status) != is_break(head.status);
  if (opens_or_closes) differences_.count(key, -1);
  const bool stands = std::exchange(head.status, status) == status;
  if (opens_or_closes) differences_.count(key, 1);
  head.is_stale = false;
  if (head.has_proposal) [[unlikely]]
    doubt_proposal(key);
  if (status == Status::kWaiting) {
    head.late = false;
    if (std::exchange(head.owes_outcome, false)) head.digest = 0;
    return;
  }
  // A key's one and only outcome is compared with no other.
  const bool is_alone = is_last_event_ && head.revision == 0 && is_settled(status);
  const std::uint64_t digest = is_alone ? 0 : outcome_digest(key, *terms_[head.terms], scratch_);
  // Each resolution is published, since it has its own author and reason.
  if (head.revision > 0 && digest == head.digest && status != Status::kResolved) return;

  head.digest = digest;
  head.late = late;
  if (stands && time < next_revision_from(head) && status != Status::kResolved &&
      !options_.for_files && !key.tie && edition() >= 2) [[unlikely]] {
    head.owes_outcome = true;
    last_owed_ = std::max(last_owed_, next_revision_from(head));
    return;
  }
  publish_revision(key, time, listener);
}

void Engine::Impl::publish_revision(KeyState& key, Nanos time, Listener& listener) {
  KeyHead& head = key.head;
  ++head.revision;
  head.last_outcome = time;
  head.owes_outcome = false;
  ++totals_.outcomes.of(head.status);
  publish(key, nullptr, time, listener);
  if (head.status != Status::kResolved) head.alarmed = is_break(head.status);
  if (head.is_quiet) head.is_quiet = pages_nobody(head, time);  // an alarm must have its end
}

void Engine::Impl::resolve(KeyState& key, std::string_view by, std::string_view reason, Nanos asked,
                           Nanos time, Listener& listener, const Sanction& sanction) {
  if (key.casework || sanction != Sanction()) key.ensure_casework().sanction = sanction;
  key.resolved_by = by;
  key.resolved_for = reason;
  key.resolution_asked = asked;
  key.head.awaits_deadline = false;
  decide(key, Status::kResolved, time, false, listener);
}

void Engine::Impl::count_key(const KeyHead& head, int change) {
  const auto step = static_cast<std::uint64_t>(change);
  if (!head.is_dormant) held_.of(head.status) += step;
  keys_by_terms_[head.terms] += step;
  if (head.earlier_terms > 0) converted_by_first_terms_[head.terms - head.earlier_terms] += step;
}

// The end of input passes every deadline and action, even one past the end of time.
Nanos Engine::Impl::reachable(Nanos time) const {
  return options_.for_files ? std::min(time, kNever - 1) : time;
}

Nanos Engine::Impl::deadline_of(const KeyHead& head) const {
  return reachable(key_deadline(head, *terms_[head.terms]->rule, options_.end_of_input));
}

Nanos Engine::Impl::last_deadline_of(const KeyHead& head) const {
  const Terms& terms = *terms_[head.terms];
  if (!terms.has_own_deadlines) return deadline_of(head);
  return head.dues ? head.dues->last : later(head.round_start, longest_wait(*terms.rule));
}

// A break may already be what the deadline would make it, but a source can still miss that.
Nanos Engine::Impl::next_deadline_of(const KeyHead& head) const {
  if (head.status == Status::kWaiting) return deadline_of(head);
  if (!head.awaits_deadline) return kNever;
  return head.dues ? head.dues->next : deadline_of(head);
}

void Engine::Impl::update_dues(KeyState& key, std::optional<Nanos> passed) const {
  const Terms& terms = *terms_[key.head.terms];
  if (terms.has_own_deadlines || key.head.dues) [[unlikely]] {
    note_dues(key, terms, options_.end_of_input, passed);
  }
}

bool Engine::Impl::is_late(const KeyHead& head, Nanos time) const {
  return earliest_of(time) > deadline_of(head);
}

Nanos Engine::Impl::next_action_of(const KeyHead& head) const {
  const auto firings = terms_[head.terms]->firings_from(head.round_start);
  if (head.next_firing >= firings.size()) return kNever;
  return reachable(later(head.round_start, firings[head.next_firing].after));
}

Nanos Engine::Impl::expiry_of(const KeyHead& head) const {
  const auto& expire = terms_[head.terms]->rule->expire;
  if (!expire || input_ended_ || !is_break(head.status)) return kNever;
  return later(last_deadline_of(head), *expire);
}

Nanos Engine::Impl::next_timer_of(const KeyHead& head) const {
  const Terms& terms = *terms_[head.terms];
  Nanos due = kNever;
  if (head.is_dormant) {
    if (!head.awaits_hand_over) due = later(last_deadline_of(head), terms.rule->remember);
  } else if (!is_settled(head.status)) {
    due = std::min({next_action_of(head), next_deadline_of(head), expiry_of(head)});
    if (head.backfilled != 0) due = std::max(due, head.backfilled);
  } else if (!options_.for_files && !head.has_row && !head.awaits_hand_over && !head.owes_outcome) {
    due = later(std::max(last_deadline_of(head), head.last_outcome), terms.rule->remember);
  }
  if (head.owes_outcome) [[unlikely]]
    due = std::min(due, next_revision_from(head));
  const Nanos since = head.terms < inherited_terms_ && terms_[inherited_terms_]
                          ? terms_[inherited_terms_]->since
                          : terms.since;
  if (!head.is_stale && due >= since) return due;
  const std::uint64_t scattered = static_cast<std::uint64_t>(head.first_seen) * 0x9e3779b97f4a7c15;
  return later(since, static_cast<Nanos>((scattered >> 32) % kSuccessionSpan));
}

}  // namespace recon
