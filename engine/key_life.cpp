// A key from its first event, through its rounds and timers, to being forgotten.
#include <algorithm>

#include "engine/describe.h"
#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {

void Engine::Impl::apply_event(const RecordView& record, Listener& listener) {
  std::optional<PackedEvent> event = PackedEvent::unpack(record.payload);
  EventCounts& counts = counts_of(event->source);
  const auto latest = static_cast<std::uint32_t>(terms_.size() - 1);

  KeyState* key = open_key(event->key);
  if (key == nullptr) {
    key = &keys_.create({.terms = latest, .first_seen = record.time, .round_start = record.time});
    count_key(key->head);
    ++totals_.keys.of(Status::kWaiting);
  }
  KeyHead& head = key->head;
  const Terms& terms = *terms_[head.terms];
  if (head.terms != latest) event = intake_.translate(*event, *terms_[latest]->rule, *terms.rule);
  const bool is_duplicate = event && !intake_.take(*key, terms, *event);
  ++counts.of(is_duplicate ? EventResult::kDuplicate : EventResult::kAccepted);
  if (is_duplicate || !event) {
    keys_.close_unchanged();
    return;
  }

  bool late = record.time > deadline_of(head);
  const Status status = judge(*key, terms, late && !is_settled(head.status));
  if (is_settled(head.status) && status != Status::kMatched) {
    head.round_start = record.time;
    head.actions_fired = 0;
    late = false;
  }
  decide(*key, status, record.time, late, listener);
  const Nanos due = next_timer_of(head);
  timers_.set(keys_.save(), due);
}

void Engine::Impl::fire_timers_of(std::uint32_t slot, Nanos time, Listener& listener) {
  KeyHead head = keys_.head(slot);
  if (!is_settled(head.status)) {
    KeyState& key = keys_.open(slot);
    const Terms& terms = *terms_[head.terms];
    if (head.status == Status::kWaiting && deadline_of(head) <= time) {
      decide(key, judge(key, terms, true), time, false, listener);
    }
    for (; next_action_of(key.head) <= time; ++key.head.actions_fired) {
      publish(key, terms.actions[key.head.actions_fired], time, false, listener);
      key.head.alarmed = true;
    }
    if (expiry_of(key.head) <= time) decide(key, Status::kResolved, time, false, listener);
    head = key.head;
    keys_.save();
  }
  const Nanos due = next_timer_of(head);
  if (due > time) {
    timers_.set(slot, due);
    return;
  }
  --held_.of(head.status);
  --keys_by_terms_[head.terms];
  keys_.erase(slot);
  if (keys_.empty()) timers_ = Timers();
}

void Engine::Impl::decide(KeyState& key, Status status, Nanos time, bool late, Listener& listener) {
  KeyHead& head = key.head;
  for (StatusCounts* counts : {&held_, &totals_.keys}) {
    --counts->of(head.status);
    ++counts->of(status);
  }
  head.status = status;
  if (status == Status::kWaiting) return;
  const std::uint64_t digest = outcome_digest(key, *terms_[head.terms], scratch_);
  if (head.revision > 0 && digest == head.digest) return;

  ++head.revision;
  head.digest = digest;
  head.last_outcome = time;
  ++totals_.outcomes.of(status);
  publish(key, nullptr, time, late, listener);
  if (status != Status::kResolved) head.alarmed = is_break(status);
}

void Engine::Impl::publish(const KeyState& key, const Action* action, Nanos time, bool late,
                           Listener& listener) {
  const KeyHead& head = key.head;
  const bool only_counted = head.status == Status::kMatched && !head.alarmed &&
                            terms_.back()->rule->matched == MatchedMode::kCount &&
                            !options_.for_files;
  const OutcomeHeading heading{.number = only_counted ? 0 : ++last_number_,
                               .status = head.status,
                               .revision = head.revision,
                               .is_action = action != nullptr,
                               .follows_alarm = head.alarmed};
  if (!listener.wants(heading)) return;

  const Terms& terms = *terms_[head.terms];
  outcome_.heading = heading;
  outcome_.key = keys_.open_key();
  outcome_.action = action != nullptr ? std::string_view(action->name) : "";
  outcome_.reason = head.status == Status::kResolved ? "expired" : "";
  outcome_.late = late;
  outcome_.first_seen = head.first_seen;
  outcome_.deadline = deadline_of(head);
  outcome_.decided = time;
  describe_key(key, terms, places_, outcome_);
  outcome_.uncertain = head.status == Status::kMissing && gap_may_explain(outcome_, *terms.rule);
  listener.on_outcome(outcome_);
}

void Engine::Impl::count_key(const KeyHead& head) {
  ++held_.of(head.status);
  ++keys_by_terms_[head.terms];
}

// The end of input passes every deadline and action, even one past the end of time.
Nanos Engine::Impl::reachable(Nanos time) const {
  return options_.for_files ? std::min(time, kNever - 1) : time;
}

Nanos Engine::Impl::deadline_of(const KeyHead& head) const {
  const auto& within = terms_[head.terms]->rule->within;
  return reachable(within ? later(head.round_start, *within) : options_.end_of_input);
}

Nanos Engine::Impl::next_action_of(const KeyHead& head) const {
  const auto& actions = terms_[head.terms]->actions;
  if (head.actions_fired >= actions.size()) return kNever;
  return reachable(later(head.round_start, actions[head.actions_fired]->after));
}

Nanos Engine::Impl::expiry_of(const KeyHead& head) const {
  const auto& expire = terms_[head.terms]->rule->expire;
  if (!expire || input_ended_ || !is_break(head.status)) return kNever;
  return later(deadline_of(head), *expire);
}

Nanos Engine::Impl::next_timer_of(const KeyHead& head) const {
  if (!is_settled(head.status)) {
    // A break is already what the deadline would make it.
    return std::min(next_action_of(head),
                    head.status == Status::kWaiting ? deadline_of(head) : expiry_of(head));
  }
  if (options_.for_files) return kNever;
  return later(std::max(deadline_of(head), head.last_outcome), terms_[head.terms]->rule->remember);
}

// The lost event may have come first, by as much as the deadline allows.
bool Engine::Impl::gap_may_explain(const Outcome& outcome, const Rule& rule) const {
  return std::any_of(gaps_.begin(), gaps_.end(), [&](const Gap& gap) {
    return gap.from <= outcome.decided &&
           outcome.first_seen <= later(gap.to, rule.within.value_or(0)) &&
           std::find_first_of(gap.sources.begin(), gap.sources.end(), outcome.missing.begin(),
                              outcome.missing.end()) != gap.sources.end();
  });
}

}  // namespace recon
