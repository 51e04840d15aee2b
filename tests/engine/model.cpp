#include "tests/engine/model.h"

#include <algorithm>

namespace recon::model {

std::vector<Model::Timer> Model::timers() const {
  using Kind = Timer::Kind;
  std::vector<Timer> all;
  for (const auto& [name, key] : keys_) {
    const Rule& rule = key.events.rule();
    if (!key.deadline_passed) all.push_back({key.deadline, name, Kind::kDeadline});
    for (std::size_t i = 0; i < rule.actions.size(); ++i) {
      if (key.actions_passed.contains(i)) continue;
      all.push_back({key.round_start + rule.actions[i].after, name, Kind::kAction, i});
    }
    if (rule.expire && is_break(key.status) && !input_ended_) {
      all.push_back({key.deadline + *rule.expire, name, Kind::kExpiry});
    }
    if (is_settled(key.status) && !options_.for_files) {
      all.push_back(
          {std::max(key.deadline, key.last_decided) + rule.remember, name, Kind::kForget});
    }
  }
  return all;
}

void Model::advance(Nanos clock) {
  while (true) {
    const std::vector<Timer> all = timers();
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
    case Timer::Kind::kDeadline:
      key.deadline_passed = true;
      if (input_ended_) reached_.insert("deadline at the end of input");
      decide(key, key.events.status(true), timer.time, false);
      break;
    case Timer::Kind::kAction:
      key.actions_passed.insert(timer.action);
      reached_.insert("action when " + std::string(name_of(key.status)));
      if (is_settled(key.status)) break;
      if (timer.time == key.deadline) reached_.insert("action at the deadline");
      publish(key, timer.time, false, key.events.rule().actions[timer.action].name);
      break;
    case Timer::Kind::kExpiry:
      decide(key, Status::kResolved, timer.time, false);
      break;
    case Timer::Kind::kForget:
      ++totals_.keys.of(key.status);
      forgotten_.insert(timer.key);
      keys_.erase(timer.key);
      break;
  }
}

void Model::start_round(Key& key, Nanos time) const {
  const auto within = key.events.rule().within;
  key.round_start = time;
  key.deadline = within ? time + *within : options_.end_of_input;
  key.deadline_passed = false;
  key.actions_passed.clear();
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
    return;
  }
  if (!key.events.accept(event)) {
    ++counts.of(EventResult::kDuplicate);
    return;
  }
  ++counts.of(EventResult::kAccepted);
  if (!is_new && time == key.deadline) reached_.insert("event at the deadline");
  if (is_settled(key.status) && key.events.status(key.deadline_passed) != Status::kMatched) {
    reached_.insert("new round after " + std::string(name_of(key.status)));
    start_round(key, time);
  }
  decide(key, key.events.status(key.deadline_passed), time, time > key.deadline);
}

void Model::decide(Key& key, Status status, Nanos time, bool late) {
  key.status = status;
  if (status == Status::kWaiting) return;
  const Published now{status, key.events.missing(), key.events.compared_values()};
  if (now == key.last) return;
  if (status == key.last.status) reached_.insert(std::string(name_of(status)) + " revised");
  key.last = now;
  key.last_decided = time;
  ++key.revision;
  ++totals_.outcomes.of(status);
  reached_.insert((late ? "late " : "") + std::string(name_of(status)));
  publish(key, time, late, "");
}

void Model::publish(Key& key, Nanos time, bool late, const std::string& action) {
  const bool only_counted = key.status == Status::kMatched && !key.alarmed &&
                            rule_->matched == MatchedMode::kCount && !options_.for_files;
  if (only_counted) reached_.insert("match only counted");
  Outcome outcome{.heading = {.number = only_counted ? 0 : ++last_number_,
                              .status = key.status,
                              .revision = key.revision,
                              .is_action = !action.empty(),
                              .follows_alarm = key.alarmed},
                  .key = key.name,
                  .action = action,
                  .reason = key.status == Status::kResolved ? "expired" : "",
                  .late = late,
                  .first_seen = key.first_seen,
                  .deadline = key.deadline,
                  .decided = time};
  key.events.describe(outcome);
  outcome.uncertain = is_uncertain(key, outcome);
  if (outcome.uncertain) reached_.insert("uncertain");
  messages_.push_back({.outcome = std::move(outcome)});

  if (key.status == Status::kMatched) key.alarmed = false;
  if (is_break(key.status) || !action.empty()) key.alarmed = true;
}

bool Model::is_uncertain(const Key& key, const Outcome& outcome) const {
  if (key.status != Status::kMissing) return false;
  const Nanos earliest = key.first_seen - key.events.rule().within.value_or(0);
  for (const Gap& gap : gaps_) {
    if (gap.to < earliest || gap.from > outcome.decided) continue;
    for (const std::string& source : outcome.missing) {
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
  messages_.push_back(rejected_message(++last_number_, time, rejected, place));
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
  return totals;
}

}  // namespace recon::model
