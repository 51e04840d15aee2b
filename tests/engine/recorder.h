#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "engine/activity.h"
#include "engine/engine.h"

namespace recon {

// Anything that a Listener hears: an outcome, or else a notice or a rejected record as text.
struct Message {
  Outcome outcome;
  std::string other;
  bool detailed = true;  // if not, the outcome has only its heading
  bool operator==(const Message&) const = default;
};

Message rejected_message(std::uint64_t number, Nanos time, const Rejected& rejected,
                         std::string_view place);
Message gap_message(std::uint64_t number, Nanos time, const Gap& gap);
Message rule_message(std::uint64_t number, Nanos time, const Rule& rule);

// An activity as text. `heard` is the number of messages that came before it.
std::string event_activity(std::size_t heard, Activity::Kind kind, Nanos time, std::string_view key,
                           const Rule& rule, std::string_view source, std::uint64_t position,
                           const std::vector<NamedValues>& fields);
std::string outcome_activity(std::size_t heard, const Rule& rule, const Outcome& outcome);

std::vector<std::string> timer_texts(const KeyReport& report);

std::ostream& operator<<(std::ostream& out, const Message& message);
std::ostream& operator<<(std::ostream& out, const Totals& totals);

class Recorder : public Listener {
 public:
  std::vector<Message> messages;
  std::vector<std::string> activities;
  std::function<bool()> wants_details = [] { return true; };
  std::size_t capacity = SIZE_MAX;

  void on_activity(const Activity& activity) override;
  bool wants(const OutcomeHeading& heading) override;
  void on_outcome(const Outcome& outcome) override;
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override;
  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override;
  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override;
  [[nodiscard]] bool full() const override { return messages.size() >= capacity; }
};

}  // namespace recon
