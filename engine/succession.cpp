// How a new version of the rule takes over the held keys. All are converted at once, in whatever
// order they lie. Those whose verdict changes are left to a timer, which orders their outcomes.
#include <algorithm>
#include <set>

#include "engine/conversion.h"
#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
namespace {

// The missing sources and the fields that differ, by name.
std::set<std::pair<bool, std::string_view>> findings_of(const KeyState& key, const Terms& terms) {
  std::set<std::pair<bool, std::string_view>> findings;
  const SourceSet missing = named_as_missing(key, terms);
  for (std::size_t source = 0; source < terms.roles.size(); ++source) {
    if ((missing & source_bit(source)) != 0)
      findings.emplace(true, terms.rule->sources[source].name);
  }
  for (const Terms::Check& check : terms.checks) {
    if (!values_agree(key, terms, check)) findings.emplace(false, check.comparison->field);
  }
  return findings;
}

// What the new version puts before its own start is passed over, unless it was still to come.
std::uint32_t next_firing_under(const KeyHead& head, const Terms& from, const Terms& to) {
  const auto before = from.firings_from(head.round_start);
  const auto now = to.firings_from(head.round_start);
  const auto next_old = std::min<std::size_t>(head.next_firing, before.size());
  std::map<std::string_view, std::uint32_t> pending;  // each action's next ordinal
  for (const Terms::Firing& firing : before.subspan(next_old)) {
    pending.try_emplace(firing.action->name, firing.ordinal);
  }
  const auto next = std::ranges::find_if(now, [&](const Terms::Firing& firing) {
    const auto old = pending.find(firing.action->name);
    return later(head.round_start, firing.after) >= to.since ||
           (old != pending.end() && firing.ordinal >= old->second);
  });
  return static_cast<std::uint32_t>(next - now.begin());
}

}  // namespace

bool Engine::Impl::convert_keys() {
  // An upgrade states the running version again. A key that the first edition left under an earlier
  // one ends its round there, and keeps its verdict.
  const std::uint32_t version = terms_.back()->rule->version;
  const bool is_restated = terms_[terms_.size() - 2]->rule->version == version;
  const auto keeps_verdict = [&](const KeyHead& head) {
    return is_restated && terms_[head.terms]->rule->version != version;
  };
  const auto stays = [&](const KeyHead& head) {
    return head.terms + 1 == terms_.size() || (keeps_verdict(head) && !is_settled(head.status));
  };
  if (!std::exchange(is_converting_, true)) {
    for (std::uint32_t slot = 0; slot < keys_.slot_count(); ++slot) {
      if (keys_.is_free(slot) || stays(keys_.head(slot))) continue;
      convert(slot, keeps_verdict(keys_.head(slot)));
    }
    cold_.mark_all();
  }
  while (cold_.take_marked([&](std::string_view record) {
    const KeyHead head = keys_.head_of(record);
    stays(head) ? warm(record) : convert(record, keeps_verdict(head));
  })) {
    relieve_memory();
    if (options_.cooling.store->full()) return false;
  }
  is_converting_ = false;
  pool_.touch_all(terms_.back()->since);
  return true;
}

void Engine::Impl::convert(std::uint32_t slot, bool keeps_verdict) {
  const std::string record(keys_.any_record(slot, Detail::kWhole, scratch_));
  timers_.set(slot, kNever);
  leave_pool(slot);
  keys_.erase(slot);
  convert(record, keeps_verdict);
}

void Engine::Impl::convert(std::string_view record, bool keeps_verdict) {
  KeyState old;
  unpack_key(record, old);
  convert(ByteReader(record).sized(), old, keeps_verdict);
}

void Engine::Impl::convert(std::string_view name, const KeyState& old, bool keeps_verdict) {
  const Terms& from = *terms_[old.head.terms];
  const Terms& to = *terms_.back();

  KeyState key;
  convert_key(old, from, to, key, old.head.terms < inherited_terms_);
  KeyHead& head = key.head;
  head.terms = static_cast<std::uint32_t>(terms_.size() - 1);
  head.earlier_terms += head.terms - old.head.terms;
  update_dues(key, is_break(head.status) ? to.since : kDawn);
  if (head.status != Status::kResolved && !head.is_dormant) {
    const bool is_changed =
        status_by_new_terms(key, to.since) != head.status ||
        (is_break(head.status) && findings_of(old, from) != findings_of(key, to));
    head.is_stale = head.is_stale || (is_changed && !keeps_verdict);
    // A verdict that stands is not published again, and one that does not is.
    if (head.status != Status::kWaiting) {
      head.digest = head.is_stale ? 0 : outcome_digest(key, to, scratch_);
    }
  }
  if (!is_settled(head.status)) head.next_firing = next_firing_under(old.head, from, to);
  schedule(key);

  count_key(old.head, -1);
  count_key(head, 1);
  differences_.count(old, -1);
  differences_.count(key, 1);
  if (key.is_linked()) doubt_link(name, key);
  if (options_.on_posting) {
    note_holding(name, old, false);
    note_holding(name, key, true);
  }
  hold(name, key);
}

void Engine::Impl::hold(std::string_view name, const KeyState& key) {
  scratch_.clear();
  scratch_.sized(name);
  key.pack(scratch_);
  warm(scratch_.view());
}

// A waiting key's deadline has its own timer.
Status Engine::Impl::status_by_new_terms(const KeyState& key, Nanos time) const {
  const bool is_overdue = key.head.status != Status::kWaiting && time > deadline_of(key.head);
  return judge(key, *terms_[key.head.terms], is_overdue);
}

void Engine::Impl::reopen(KeyHead& head, Nanos time) const {
  const Terms& terms = *terms_[head.terms];
  const Span within = terms.rule->within.value_or(0);
  if (!terms.has_own_deadlines && !within.business_days) {
    head.round_start = std::max(head.round_start, time - within.length);
  } else if (deadline_of(head) <= time) {
    head.round_start = time;  // no start would make such a deadline now
    head.is_due_at_once = true;
    head.dues.reset();
  }
  head.next_firing = 0;
}

void Engine::Impl::judge_by_new_terms(KeyState& key, Nanos time, Listener& listener) {
  KeyHead& head = key.head;
  const Status status = status_by_new_terms(key, time);
  if (is_settled(head.status) && status != Status::kMatched) reopen(head, time);
  if (status != Status::kWaiting) update_dues(key, later(time, head.is_due_at_once ? 1 : 0));
  head.awaits_deadline =
      status == Status::kConflict
          ? head.awaits_deadline
          : status == Status::kMismatched && named_as_missing(key, *terms_[head.terms]) != 0;
  decide(key, status, time, false, listener);
  schedule(key);
}

}  // namespace recon
