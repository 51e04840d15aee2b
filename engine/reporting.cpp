// What the engine says of a key: outcomes, actions, activity and its present state.
#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "engine/crowded_key.h"
#include "engine/describe.h"
#include "engine/engine_impl.h"
#include "engine/pairing/pairing.h"
#include "engine/record_proto.h"
#include "engine/verdict.h"

namespace recon {

void Engine::Impl::publish(const KeyState& key, const Terms::Firing* firing, Nanos time,
                           Listener& listener) {
  const KeyHead& head = key.head;
  const bool only_counted =
      is_silent_ || (head.status == Status::kMatched && !head.alarmed &&
                     terms_.back()->rule->matched == MatchedMode::kCount && !options_.for_files);
  const OutcomeHeading heading{.number = only_counted ? 0 : ++last_number_,
                               .status = head.status,
                               .revision = head.revision,
                               .is_action = firing != nullptr,
                               .follows_alarm = head.alarmed};
  if (options_.tells_activity) tell_outcome(key, heading, firing, time, listener);
  if (is_silent_ || !listener.wants(heading)) return;

  outcome_.heading = heading;
  outcome_.key = keys_.open_key();
  outcome_.action = firing != nullptr ? std::string_view(firing->action->name) : "";
  outcome_.firing = firing != nullptr && firing->action->every != Span() ? firing->ordinal : 0;
  outcome_.late = firing == nullptr && head.late;
  describe(key, time, outcome_);
  outcome_.backfill = outcome_.by.empty() && pages_nobody(head, time);
  outcome_.named_by = head.terms < inherited_terms_ ? terms_[head.terms]->rule.get() : nullptr;
  listener.on_outcome(outcome_);
}

// The record has no payload to show. Marked as truncated, it makes a redrive fetch the original.
void Engine::Impl::reject(const PackedEvent& event, Intake::Effect why, Nanos time,
                          Listener& listener) {
  const Source& source = terms_.back()->rule->sources[event.source];
  const std::string limit =
      why == Intake::Effect::kTooMany
          ? fmt::format("as many events of {} as max_events allows ({})", source.name,
                        source.max_events)
          : fmt::format("{} MiB of events of {}, the most whatever max_events is",
                        kMaxRememberedBytes >> 20, source.name);
  const Rejected rejected{.source = source.name,
                          .origin = event.origin,
                          .reason = crowded_key_words(event.key) + limit,
                          .truncated = true};
  ++counts_of(event.source).of(EventResult::kRejected);
  tell_rejected(rejected, time, listener);
}

void Engine::Impl::tell_rejected(const Rejected& rejected, Nanos time, Listener& listener) {
  // Beyond the first, a held payload is only what a redrive needs to know its original.
  constexpr std::size_t kMostHeldBytes = std::size_t{1} << 20;
  constexpr std::size_t kLeastPayloadBytes = 64;
  if (is_silent_) {
    Rejected held = rejected;
    if (held_back_.size() > kMostHeldBytes && held.payload.size() > kLeastPayloadBytes) {
      held.payload.resize(kLeastPayloadBytes);
      held.truncated = true;
    }
    return write_rejected(held_back_, time, held);
  }
  // No rejected record of a file has a number.
  const std::uint32_t place = rejected.origin.place;
  listener.on_rejected(options_.for_files ? 0 : ++last_number_, time, rejected,
                       place < places_.size() ? places_[place] : std::string_view());
}

void Engine::Impl::tell_outcome(const KeyState& key, const OutcomeHeading& heading,
                                const Terms::Firing* firing, Nanos time, Listener& listener) const {
  const Terms& terms = *terms_[key.head.terms];
  Activity activity{.kind = firing != nullptr ? Activity::Kind::kAction : Activity::Kind::kOutcome,
                    .time = time,
                    .key = keys_.open_key(),
                    .rule = terms.rule.get(),
                    .heading = heading,
                    .late = firing == nullptr && key.head.late};
  if (firing != nullptr) activity.action = firing->action->name;
  if (heading.status == Status::kResolved) {
    activity.by = key.resolved_by;
    activity.reason = key.resolved_for;
    activity.asked = key.resolution_asked;
    if (key.casework) activity.sanction = &key.casework->sanction;
  }
  if (heading.status != Status::kMatched) {
    activity.missing = named_as_missing(key, terms);
    activity.deletions_differ = !deletions_agree(key);
    for (std::size_t i = 0; i < std::min<std::size_t>(terms.checks.size(), 64); ++i) {
      if (!values_agree(key, terms, terms.checks[i])) activity.differing |= std::uint64_t{1} << i;
    }
  }
  listener.on_activity(activity);
}

void Engine::Impl::describe(const KeyState& key, Nanos decided, Outcome& outcome) const {
  const KeyHead& head = key.head;
  const Terms& terms = *terms_[head.terms];
  if (head.status == Status::kResolved) {
    outcome.by = key.resolved_by;
    outcome.reason = key.resolved_for;
    outcome.asked = key.resolution_asked;
  } else {
    outcome.by.clear();
    outcome.asked = 0;
    outcome.reason.clear();
  }
  if (key.casework || !outcome.owner.empty() || outcome.sanction != Sanction()) [[unlikely]] {
    outcome.owner = key.casework ? key.casework->owner : "";
    outcome.sanction = key.casework && !outcome.by.empty() ? key.casework->sanction : Sanction();
  }
  outcome.first_seen = head.first_seen;
  outcome.deadline = deadline_of(head);
  outcome.decided = decided;
  describe_key(key, terms, places_, outcome);
  outcome.uncertain = gap_may_explain(gaps_, *terms.rule, head, decided, outcome.missing);
}

// A cold key is read where it is, so that looking through many does not fill the memory.
const KeyState* Engine::Impl::look_at(std::string_view key, KeyState& cold) {
  if (const KeyState* const hot = keys_.open(key)) return hot->head.is_dormant ? nullptr : hot;
  const auto record = cold_.peek(key);
  if (!record || keys_.head_of(*record).is_dormant) return nullptr;
  unpack_key(*record, cold);
  return &cold;
}

std::optional<KeyReport> Engine::Impl::inspect(std::string_view key) {
  KeyState cold;
  const KeyState* const state = look_at(key, cold);
  if (state == nullptr) return std::nullopt;
  const KeyHead& head = state->head;
  KeyReport report{.next = timers_ahead(*state)};
  report.present.heading = {
      .status = head.status, .revision = head.revision, .follows_alarm = head.alarmed};
  report.present.key = key;
  if (state->casework) {
    report.proposal = state->casework->proposal;
    report.comments = state->casework->comments;
  }
  report.present.late = head.late;
  describe(*state, head.last_outcome, report.present);
  const Rule& rule = *terms_[head.terms]->rule;
  if (const auto pass = index_of(rule.passes, report.present.link.pass)) {
    report.present.link.grounds = pairing::grounds_of(rule, rule.passes[*pass]);
  }
  return report;
}

std::vector<KeyReport::Timer> Engine::Impl::timers_ahead(const KeyState& key) const {
  using Kind = KeyReport::Timer::Kind;
  const KeyHead& head = key.head;
  const Terms& terms = *terms_[head.terms];
  std::vector<KeyReport::Timer> timers;
  if (head.owes_outcome) timers.push_back({next_revision_from(head), Kind::kOutcome});
  if (is_settled(head.status)) {
    KeyHead published = head;
    published.owes_outcome = false;
    timers.push_back({next_timer_of(published), Kind::kForgetting});
  } else {
    if (head.status != Status::kConflict)
      timers.push_back({next_deadline_of(head), Kind::kDeadline});
    KeyHead overdue = head;  // left alone, a waiting key becomes a break
    overdue.status = Status::kMissing;
    const Nanos expiry = expiry_of(overdue);
    std::bitset<kMaxActions> listed;
    const auto firings = terms.firings_from(head.round_start);
    for (std::size_t i = head.next_firing; i < firings.size(); ++i) {
      const Terms::Firing& firing = firings[i];
      const Nanos time = reachable(later(head.round_start, firing.after));
      const auto action = static_cast<std::size_t>(firing.action - terms.rule->actions.data());
      if (time > expiry || listed.test(action) || (firing.unless & key.heard()) != 0) continue;
      listed.set(action);
      timers.push_back({time, Kind::kAction, firing.action->name});
    }
    if (head.owes_outcome && timers.front().time > expiry) timers.erase(timers.begin());
    timers.push_back({expiry, Kind::kExpiry});
  }
  std::erase_if(timers, [](const KeyReport::Timer& timer) { return timer.time == kNever; });
  std::stable_sort(timers.begin(), timers.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
  return timers;
}

}  // namespace recon
