#include "tests/engine/model.h"

#include <algorithm>

namespace recon::model {

std::vector<Model::Timer> Model::timers(const Key& key) const {
  using Kind = Timer::Kind;
  const Rule& rule = key.events.rule();
  std::vector<Timer> all;
  if (!key.deadline_passed) all.push_back({key.deadline, key.name, Kind::kDeadline});
  for (std::size_t i = 0; i < rule.actions.size(); ++i) {
    const Action& action = rule.actions[i];
    const std::uint32_t passed = key.firings_passed.contains(i) ? key.firings_passed.at(i) : 0;
    if (passed == action.times) continue;
    all.push_back({key.round_start + action.after.length + passed * action.every.length, key.name,
                   Kind::kAction, i});
  }
  if (rule.expire && !is_settled(key.status) && !input_ended_) {
    all.push_back({key.deadline + *rule.expire, key.name, Kind::kExpiry});
  }
  if (is_settled(key.status) && !options_.for_files) {
    all.push_back(
        {std::max(key.deadline, key.last_decided) + rule.remember, key.name, Kind::kForget});
  }
  return all;
}

void Model::advance(Nanos clock) {
  while (true) {
    std::vector<Timer> all;
    for (const auto& [name, key] : keys_) {
      if (key.owes_outcome) all.push_back({next_revision_from(key), name, Timer::Kind::kOwed});
      for (Timer& timer : timers(key)) {
        if (!key.owes_outcome || timer.kind != Timer::Kind::kForget)
          all.push_back(std::move(timer));
      }
    }
    const auto first = std::min_element(all.begin(), all.end());
    if (first == all.end() || first->time >= clock) return;
    fire(*first);
  }
}

void Model::finish() {
  advance(options_.end_of_input);
  input_ended_ = true;
  advance(kNever);
}

void Model::fire(const Timer& timer) {
  Key& key = keys_.at(timer.key);
  switch (timer.kind) {
    case Timer::Kind::kOwed:
      revise(key, timer.time);
      break;
    case Timer::Kind::kDeadline:
      key.deadline_passed = true;
      if (input_ended_) reached_.insert("deadline at the end of input");
      if (is_settled(key.status)) break;
      for (const std::string& source : key.events.missing()) {
        if (!options_.for_files) ++totals_.punctuality[source].missed;
        if (key.status == Status::kConflict) reached_.insert("deadline missed in a conflict");
      }
      decide(key, key.events.status(true), timer.time, false);
      break;
    case Timer::Kind::kAction:
      fire_action(key, timer);
      break;
    case Timer::Kind::kExpiry:
      key.by = "";
      key.asked = 0;
      key.reason = "expired";
      decide(key, Status::kResolved, timer.time, false);
      break;
    case Timer::Kind::kForget:
      ++totals_.keys.of(key.status);
      forgotten_.insert(timer.key);
      keys_.erase(timer.key);
      break;
  }
}

bool Model::is_passed_over(const Key& key, const Action& action) {
  return action.if_missing &&
         key.events.has_reported(key.events.rule().sources[*action.if_missing].name);
}

void Model::fire_action(Key& key, const Timer& timer) {
  const Action& action = key.events.rule().actions[timer.action];
  const std::uint32_t firing = ++key.firings_passed[timer.action];
  reached_.insert("action when " + std::string(name_of(key.status)));
  if (is_settled(key.status)) return;
  if (is_passed_over(key, action)) {
    reached_.insert("action passed over");
    return;
  }
  if (action.if_missing) reached_.insert("action for a missing source");
  if (firing > 1)
    reached_.insert(key.round_start > key.first_seen ? "repeat in a later round" : "repeat");
  if (timer.time == key.deadline) reached_.insert("action at the deadline");
  publish(key, timer.time, false, action.name, action.every.length > 0 ? firing : 0);
}

void Model::start_round(Key& key, Nanos time) const {
  const auto within = key.events.rule().within;
  key.round_start = time;
  key.deadline = within ? time + within->length : options_.end_of_input;
  key.deadline_passed = false;
  key.firings_passed.clear();
}

void Model::event(Nanos time, const NamedEvent& event) {
  const auto [position, is_new] =
      keys_.try_emplace(event.key, Key{KeyEvents(rule_, reached_), event.key, time});
  Key& key = position->second;
  if (is_new) start_round(key, time);
  if (is_new && forgotten_.contains(event.key)) reached_.insert("key opened again");
  if (&key.events.rule() != rule_.get()) reached_.insert("key under an older rule");

  EventCounts& counts = totals_.events[event.source];
  if (!index_of(key.events.rule().sources, event.source)) {
    reached_.insert("source that the key's rule lacks");
    ++counts.of(EventResult::kAccepted);
    tell(Activity::Kind::kEvent, time, event, KeyEvents(rule_, reached_));
    return;
  }
  const bool is_first = !key.events.has_real_event(event.source);
  const std::uint32_t max_events =
      rule_->sources[index_of(rule_->sources, event.source).value()].max_events;
  const KeyEvents::Effect effect = key.events.accept(event, false, max_events);
  if (effect == KeyEvents::Effect::kTooMany) return reject(time, event, max_events);
  if (!event.absent.empty() && &key.events.rule() != rule_.get())
    reached_.insert("delta under an older rule");
  if (is_first && effect != KeyEvents::Effect::kDuplicate && !options_.for_files) {
    Punctuality& punctuality = totals_.punctuality[event.source];
    punctuality.delay.add(time - key.first_seen);
    if (time <= key.deadline) ++punctuality.on_time;
  }
  if (effect != KeyEvents::Effect::kChanged) {
    if (key.status == Status::kResolved) reached_.insert("duplicate when resolved");
    ++counts.of(EventResult::kDuplicate);
    tell(Activity::Kind::kDuplicate, time, event, key.events);
    return;
  }
  ++counts.of(EventResult::kAccepted);
  tell(Activity::Kind::kEvent, time, event, key.events);
  if (!is_new && time == key.deadline) reached_.insert("event at the deadline");
  judge(key, time);
}

void Model::reject(Nanos time, const NamedEvent& event, std::uint32_t max_events) {
  ++totals_.events[event.source].of(EventResult::kRejected);
  const std::string reason = "key '" + event.key + "' already remembers as many events of " +
                             event.source + " as max_events allows (" + std::to_string(max_events) +
                             ")";
  messages_.push_back(rejected_message(
      options_.for_files ? 0 : ++last_number_, time,
      {event.source, {0, event.reference.position}, reason, "", true}, event.reference.place));
}

void Model::tell(Activity::Kind kind, Nanos time, const NamedEvent& event,
                 const KeyEvents& reader) {
  if (!options_.tells_activity) return;
  activities_.push_back(event_activity(messages_.size(), kind, time, event.key, reader.rule(),
                                       event.source, event.reference.position,
                                       reader.fields_of(event)));
}

void Model::resolve(Nanos time, const Resolution& resolution) {
  const auto found = keys_.find(resolution.key);
  if (found == keys_.end()) return;
  Key& key = found->second;
  if (is_settled(key.status)) {
    reached_.insert("resolution of a settled key");
  } else if (key.first_seen != resolution.first_seen || key.revision != resolution.revision) {
    reached_.insert("resolution of a key that moved on");
  } else {
    reached_.insert("resolved when " + std::string(name_of(key.status)));
    key.by = resolution.by;
    key.asked = resolution.asked;
    key.reason = resolution.reason;
    decide(key, Status::kResolved, time, false);
  }
}

void Model::repair(Nanos time, Nanos first_seen, const std::vector<NamedEvent>& events) {
  if (events.empty() || !keys_.contains(events[0].key)) return;
  Key& key = keys_.at(events[0].key);
  const std::string& source = events[0].source;
  if (is_settled(key.status) || key.first_seen / kMillisecond != first_seen / kMillisecond ||
      !index_of(key.events.rule().sources, source) || key.events.has_reported(source)) {
    reached_.insert("needless answer");
    return;
  }
  if (&key.events.rule() != rule_.get()) reached_.insert("repair under an older rule");
  for (const NamedEvent& event : events) {
    if (key.events.accept(event, true, SIZE_MAX) != KeyEvents::Effect::kChanged) continue;
    ++totals_.events[source].of(EventResult::kAccepted);
    tell(Activity::Kind::kRepair, time, event, key.events);
  }
  ++totals_.punctuality[source].repaired;
  judge(key, time);
  reached_.insert("repaired to " + std::string(name_of(key.status)));
}

void Model::redriven(const std::string& source) {
  std::uint64_t& rejected = totals_.events[source].of(EventResult::kRejected);
  reached_.insert(rejected > 0 ? "redriven" : "nothing to redrive");
  if (rejected == 0) return;
  --rejected;
  ++totals_.redriven;
  ++totals_.redriven_from[source];
}

void Model::judge(Key& key, Nanos time) {
  if (is_settled(key.status) && key.events.status(key.deadline_passed) != Status::kMatched) {
    reached_.insert("new round after " + std::string(name_of(key.status)));
    start_round(key, time);
  }
  decide(key, key.events.status(key.deadline_passed), time, time > key.deadline);
}

void Model::decide(Key& key, Status status, Nanos time, bool late) {
  if (status == Status::kMatched && key.status != status && !options_.for_files) {
    totals_.time_to_match.add(time - key.round_start);
  }
  const bool stands = std::exchange(key.status, status) == status;
  if (status == Status::kWaiting) {
    if (std::exchange(key.owes_outcome, false)) key.last = {};
    key.last_late = false;
    return;
  }
  const Published now{status, key.events.missing(), key.events.compared_values()};
  if (now == key.last && status != Status::kResolved) return;
  if (status == key.last.status) reached_.insert(std::string(name_of(status)) + " revised");
  key.last = now;
  key.last_late = late;
  key.owes_outcome = stands && status != Status::kResolved && rule_->edition >= 2 &&
                     !options_.for_files && key.revision >= 10 && time < next_revision_from(key);
  if (!key.owes_outcome) revise(key, time);
}

Nanos Model::next_revision_from(const Key& key) {
  return key.last_decided +
         std::min(static_cast<Nanos>(key.revision) * 100 * kMillisecond, 10 * kSecond);
}

void Model::revise(Key& key, Nanos time) {
  key.owes_outcome = false;
  key.last_decided = time;
  ++key.revision;
  ++totals_.outcomes.of(key.status);
  reached_.insert((key.last_late ? "late " : "") + std::string(name_of(key.status)));
  publish(key, time, key.last_late, "");
}

Outcome Model::describe(const Key& key, Nanos time, bool late) const {
  const bool is_resolved = key.status == Status::kResolved;
  Outcome outcome{
      .heading = {.status = key.status, .revision = key.revision, .follows_alarm = key.alarmed},
      .key = key.name,
      .reason = is_resolved ? key.reason : "",
      .by = is_resolved ? key.by : "",
      .asked = is_resolved ? key.asked : 0,
      .late = late,
      .first_seen = key.first_seen,
      .deadline = key.deadline,
      .decided = time};
  key.events.describe(outcome);
  outcome.uncertain = is_uncertain(key, outcome);
  return outcome;
}

std::optional<KeyReport> Model::inspect(const std::string& name) const {
  if (!keys_.contains(name)) return std::nullopt;
  const Key& key = keys_.at(name);
  KeyReport report{describe(key, key.revision > 0 ? key.last_decided : 0, key.last_late)};
  std::vector<Timer> all = timers(key);
  if (key.owes_outcome) all.push_back({next_revision_from(key), name, Timer::Kind::kOwed});
  std::sort(all.begin(), all.end());
  for (const Timer& timer : all) {
    KeyReport::Timer next{timer.time, static_cast<KeyReport::Timer::Kind>(timer.kind)};
    if (timer.kind == Timer::Kind::kDeadline && key.status != Status::kWaiting) continue;
    if (timer.kind == Timer::Kind::kAction) {
      const Action& action = key.events.rule().actions[timer.action];
      if (is_settled(key.status) || is_passed_over(key, action)) continue;
      next.action = action.name;
    }
    report.next.push_back(next);
    if (timer.kind == Timer::Kind::kExpiry) break;
  }
  return report;
}

void Model::publish(Key& key, Nanos time, bool late, const std::string& action,
                    std::uint32_t firing) {
  const bool only_counted = key.status == Status::kMatched && !key.alarmed &&
                            rule_->matched == MatchedMode::kCount && !options_.for_files;
  if (only_counted) reached_.insert("match only counted");
  Outcome outcome = describe(key, time, late);
  outcome.heading.number = only_counted ? 0 : ++last_number_;
  outcome.heading.is_action = !action.empty();
  outcome.action = action;
  outcome.firing = firing;
  if (outcome.uncertain) reached_.insert("uncertain");
  if (options_.tells_activity) {
    activities_.push_back(outcome_activity(messages_.size(), key.events.rule(), outcome));
  }
  messages_.push_back({.outcome = std::move(outcome)});

  if (key.status == Status::kMatched) key.alarmed = false;
  if (is_break(key.status) || !action.empty()) key.alarmed = true;
}

bool Model::is_uncertain(const Key& key, const Outcome& outcome) const {
  const Rule& rule = key.events.rule();
  std::vector<std::string> doubtful;
  if (key.status == Status::kMissing) doubtful = outcome.missing;
  for (const Source& source : rule.sources) {
    if (key.status == Status::kMismatched && rule.edition >= 2 && source.expect != Expect::kOne) {
      doubtful.push_back(source.name);
    }
  }
  const Nanos earliest = key.first_seen - rule.within.value_or(0).length;
  for (const Gap& gap : gaps_) {
    if (gap.to < earliest || gap.from > outcome.decided) continue;
    for (const std::string& source : doubtful) {
      if (std::count(gap.sources.begin(), gap.sources.end(), source) > 0) return true;
    }
  }
  return false;
}

void Model::rule(Nanos time, const RulePtr& rule) {
  if (rule_ && options_.shard == 0) messages_.push_back(rule_message(++last_number_, time, *rule));
  rule_ = rule;
}

void Model::filtered(const std::string& source, std::uint64_t count) {
  reached_.insert("filtered");
  totals_.events[source].of(EventResult::kFiltered) += count;
}

void Model::rejected(Nanos time, const Rejected& rejected, const std::string& place) {
  reached_.insert("rejected");
  ++totals_.events[rejected.source].of(EventResult::kRejected);
  messages_.push_back(
      rejected_message(options_.for_files ? 0 : ++last_number_, time, rejected, place));
}

void Model::gap(Nanos time, const Gap& gap) {
  gaps_.push_back(gap);
  if (options_.shard == 0) messages_.push_back(gap_message(++last_number_, time, gap));
}

StatusCounts Model::held_keys() const {
  StatusCounts counts;
  for (const auto& [name, key] : keys_) ++counts.of(key.status);
  return counts;
}

Totals Model::totals() const {
  Totals totals = totals_;
  totals.keys += held_keys();
  for (const auto& [name, key] : keys_) {
    if (!is_break(key.status)) continue;
    Outcome outcome;
    key.events.describe(outcome);
    for (const Difference& difference : outcome.differences) ++totals.differences[difference.field];
  }
  return totals;
}

}  // namespace recon::model
