#include "engine/pool.h"

#include <algorithm>

#include "proto/snapshot.pb.h"

namespace recon {
namespace {

// A run goes through the whole pool, and must leave most of the time to the events.
constexpr Nanos kStepOfRecord = 50'000;

}  // namespace

void Pool::set_pace(Nanos within, std::optional<Nanos> only_at) {
  least_step_ = std::clamp(within / 8, 10 * kMillisecond, kSecond);
  only_at_ = only_at;
}

Pool::Scopes::iterator Pool::find(std::string_view name) {
  const auto found = scopes_.find(name);
  return found != scopes_.end() ? found : scopes_.emplace(name, Scope()).first;
}

Pool::Scope& Pool::scope(std::string_view name) { return find(name)->second; }

void Pool::count(std::string_view name, int change) {
  const auto found = find(name);
  if ((found->second.keys += static_cast<std::uint64_t>(change)) > 0) return;
  set_due(found, kNever);
  scopes_.erase(found);
}

void Pool::set_held(std::string_view name, std::uint32_t slot, bool is_held) {
  if (holds(slot) == is_held) return;
  held_.resize(std::max<std::size_t>(held_.size(), slot + 1));
  held_[slot] = is_held;
  auto& slots = scope(name).slots;
  if (is_held) {
    slots.insert(slots.end(), slot);
  } else {
    slots.erase(slot);
  }
}

Nanos Pool::step_after(const Scope& scope, Nanos time) const {
  const Nanos step = std::max(least_step_, kStepOfRecord * static_cast<Nanos>(scope.slots.size()));
  return only_at_.value_or(later(time, step));
}

void Pool::set_due(Scopes::iterator scope, Nanos due) {
  if (scope->second.due == due) return;
  agenda_.erase({scope->second.due, scope->first});
  scope->second.due = due;
  if (due != kNever) agenda_.emplace(due, scope->first);
}

void Pool::touch(std::string_view name, Nanos time) {
  const auto found = find(name);
  Scope& scope = found->second;
  if (scope.from <= time) return;  // timers may have been put off to its run, which must not move
  scope.from = time;
  set_due(found, std::min(scope.due, step_after(scope, time)));
}

void Pool::touch_all(Nanos time) {
  for (const auto& [name, scope] : scopes_) touch(name, time);
}

void Pool::hurry(std::string_view name, Nanos time) {
  touch(name, time);
  set_due(find(name), time);
}

void Pool::end_run(std::string_view name, Nanos time, Nanos ripe) {
  const auto found = find(name);
  Scope& scope = found->second;
  scope.from = ripe;
  scope.last = time;
  set_due(found, std::max(ripe, step_after(scope, time)));
}

void Pool::save(pb::EngineSnapshot& stored) const {
  for (const auto& [name, scope] : scopes_) {
    pb::PairingScope& entry = *stored.add_scopes();
    entry.set_name(name);
    entry.set_from(scope.from);
    entry.set_due(scope.due);
    entry.set_last(scope.last);
    for (const std::string& key : scope.changed) entry.add_changed(key);
    for (const std::string& key : scope.doubted) entry.add_doubted(key);
  }
}

void Pool::restore(const pb::EngineSnapshot& stored) {
  for (const pb::PairingScope& entry : stored.scopes()) {
    const auto found = find(entry.name());
    Scope& scope = found->second;
    scope.from = entry.from();
    scope.last = entry.last();
    scope.changed = {entry.changed().begin(), entry.changed().end()};
    scope.doubted = {entry.doubted().begin(), entry.doubted().end()};
    set_due(found, entry.due());
  }
}

}  // namespace recon
