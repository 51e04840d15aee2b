#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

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

std::ostream& operator<<(std::ostream& out, const Message& message);
std::ostream& operator<<(std::ostream& out, const Totals& totals);

class Recorder : public Listener {
 public:
  std::vector<Message> messages;
  std::function<bool()> wants_details = [] { return true; };
  std::size_t capacity = SIZE_MAX;

  bool wants(const OutcomeHeading& heading) override;
  void on_outcome(const Outcome& outcome) override;
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override;
  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override;
  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override;
  [[nodiscard]] bool full() const override { return messages.size() >= capacity; }
};

}  // namespace recon
