#include "tests/chaos/parts/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace recon::chaos {
namespace {

// A key from its first event until it is forgotten.
class Life {
 public:
  Life(Nanos first_seen, Nanos remember, std::vector<Verdict>& published)
      : published_(published), remember_(remember), first_seen_(first_seen), round_(first_seen) {}

  [[nodiscard]] const std::string& status() const { return status_; }

  // Fires what is due before `time`, and tells whether the key is still remembered then.
  bool lives_until(Nanos time) {
    while (!is_settled()) {
      const Nanos action = actions_ < kActions.size() ? round_ + kActions[actions_].after : kNever;
      const Nanos change = status_ == "waiting" ? deadline() : deadline() + kExpire;
      if (std::min(action, change) >= time) return true;
      if (action < change) {
        publish(kActions[actions_++].name, action, false);
      } else {
        decide(status_ == "waiting" ? status_when(true) : "resolved", change, false);
      }
    }
    return time <= std::max(deadline(), last_outcome_) + remember_;
  }

  // False for a duplicate.
  bool take(const Event& event) {
    std::string& held = amounts_[event.source];
    if (held == event.amount) return false;
    sequences_[event.source].push_back(event.sequence);
    const Nanos decided = std::max({event.time, first_seen_, last_outcome_});
    if (event.time < first_seen_) {
      if (round_ == first_seen_) round_ = event.time;
      first_seen_ = event.time;
    }
    if (event.source == kOrders && !held.empty()) {
      has_conflict_ = true;
    } else {
      held = event.amount;
    }
    if (is_settled() && status_when(false) != "matched") {
      round_ = event.time;
      actions_ = 0;
    }
    const bool late = event.time > deadline();
    decide(status_when(late), decided, late);
    return true;
  }

 private:
  [[nodiscard]] Nanos deadline() const { return round_ + kWithin; }
  [[nodiscard]] bool is_settled() const { return status_ == "matched" || status_ == "resolved"; }

  [[nodiscard]] std::string status_when(bool overdue) const {
    if (has_conflict_) return "conflict";
    if (amounts_[kOrders] == amounts_[kPayments]) return "matched";
    if (!overdue) return "waiting";
    return amounts_[kOrders].empty() || amounts_[kPayments].empty() ? "missing" : "mismatched";
  }

  void decide(const std::string& status, Nanos time, bool late) {
    status_ = status;
    if (status == "waiting" || (status == told_status_ && amounts_ == told_amounts_)) return;
    told_status_ = status;
    told_amounts_ = amounts_;
    last_outcome_ = time;
    ++revision_;
    publish("", time, late);
  }

  void publish(const char* action, Nanos time, bool late) {
    std::vector<std::string> missing;
    for (const std::size_t source : {kOrders, kPayments}) {
      if (amounts_[source].empty()) missing.emplace_back(kSources[source].name);
    }
    published_.push_back({action, status_, revision_, late, missing, format_time(first_seen_),
                          format_time(deadline()), format_time(time), amounts_, sequences_});
  }

  std::vector<Verdict>& published_;
  Nanos remember_;
  Nanos first_seen_;
  Nanos round_;
  Nanos last_outcome_ = 0;
  std::size_t actions_ = 0;
  std::uint64_t revision_ = 0;
  bool has_conflict_ = false;
  std::string status_ = "waiting";
  std::array<std::string, 2> amounts_;
  std::array<std::vector<std::uint64_t>, 2> sequences_;
  std::string told_status_;
  std::array<std::string, 2> told_amounts_;
};

}  // namespace

bool Verdict::is_break() const {
  return action.empty() && status != "matched" && status != "resolved";
}

std::string Verdict::text() const {
  return fmt::format(
      "{}{} revision {}{} missing [{}] first seen {} deadline {} decided {} amounts {} events {}",
      action.empty() ? "" : action + " while ", status, revision, late ? " late" : "",
      fmt::join(missing, ","), first_seen, deadline, decided, fmt::join(amounts, "/"), sequences);
}

std::vector<Verdict> verdicts_of(const std::vector<Event>& events, Nanos remember, Counts& totals) {
  std::vector<Verdict> published;
  std::optional<Life> life;
  const auto pass_time = [&](Nanos time) {
    if (!life || life->lives_until(time)) return;
    ++totals["keys." + life->status()];
    life.reset();
  };
  for (const Event& event : events) {
    pass_time(event.time);
    if (!life) life.emplace(event.time, remember, published);
    ++totals[life->take(event) ? "events.accepted" : "events.duplicate"];
  }
  pass_time(kNever);
  return published;
}

std::vector<std::vector<Event>> permitted_orders(const std::vector<Event>& events) {
  std::vector<std::vector<Event>> orders(1);
  for (const Event& event : events) {
    for (std::vector<Event>& order : std::exchange(orders, {})) {
      for (auto place = order.end();; --place) {
        const auto passed = place - order.begin();
        std::vector<Event>& longer = orders.emplace_back(order);
        longer.insert(longer.begin() + passed, event);
        if (passed == 0 || place[-1].source == event.source || place[-1].acknowledged < event.time)
          break;
      }
    }
  }
  return orders;
}

}  // namespace recon::chaos
