#pragma once

#include <absl/container/btree_set.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace recon {

namespace pb {
class EngineSnapshot;
}

// The keys that the passes may link, scope by scope, and when the passes run next. These keys stay
// in memory. A run follows a change by a step of the clock, so that it serves many.
class Pool {
 public:
  struct Scope {
    std::uint64_t keys = 0;  // that are held, in the pool or not
    absl::btree_set<std::uint32_t> slots;
    std::set<std::string> changed;  // linked keys that have taken an event
    std::set<std::string> doubted;  // one key of each link that a new rule has yet to judge
    Nanos from = kNever;            // timers from this time on wait for the run
    Nanos due = kNever;
    Nanos last = kDawn;  // no timer fires before this
  };
  using Scopes = std::map<std::string, Scope, std::less<>>;

  // With `only_at`, every run is at that time.
  void set_pace(Nanos within, std::optional<Nanos> only_at);

  Scope& scope(std::string_view name);
  [[nodiscard]] const Scopes& scopes() const { return scopes_; }
  // A scope goes with its last key.
  void count(std::string_view name, int change);

  [[nodiscard]] bool holds(std::uint32_t slot) const { return slot < held_.size() && held_[slot]; }
  void set_held(std::string_view name, std::uint32_t slot, bool is_held);

  void touch(std::string_view name, Nanos time);
  void touch_all(Nanos time);
  // Makes the scope's run due at this very time.
  void hurry(std::string_view name, Nanos time);
  // `ripe` is when another run would find more with no change, if ever.
  void end_run(std::string_view name, Nanos time, Nanos ripe);

  [[nodiscard]] Nanos next_due() const { return agenda_.empty() ? kNever : agenda_.begin()->first; }
  [[nodiscard]] std::string_view next_scope() const { return agenda_.begin()->second; }

  // Without the keys and slots, which follow from the held keys.
  void save(pb::EngineSnapshot& stored) const;
  void restore(const pb::EngineSnapshot& stored);

 private:
  Scopes::iterator find(std::string_view name);
  [[nodiscard]] Nanos step_after(const Scope& scope, Nanos time) const;
  void set_due(Scopes::iterator scope, Nanos due);

  Scopes scopes_;
  std::set<std::pair<Nanos, std::string_view>> agenda_;
  std::vector<bool> held_;  // by slot
  Nanos least_step_ = 0;
  std::optional<Nanos> only_at_;
};

}  // namespace recon
