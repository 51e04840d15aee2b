#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cluster/audit/audit.h"

namespace recon {

// What a changed rule would have made of the retained inputs, beside what the running rule makes of
// the same. Operators' commands and repairs take part in neither.
struct Replay {
  // A key's last outcome, or "waiting" without one, or "absent" if the rule takes no event for it.
  struct Verdict {
    std::string status = "absent";
    std::vector<std::string> missing;
    std::vector<std::string> differences;
    bool operator==(const Verdict&) const = default;
  };
  struct Change {
    std::string key;
    Verdict was;
    Verdict would_be;
  };
  struct Input {
    std::string stream;
    std::uint64_t messages = 0;  // that were read
    std::optional<Nanos> first_time;
    bool is_trimmed = false;  // it has lost messages that the reconciliation may have read
  };

  Nanos clock = 0;
  bool ends_earlier = false;  // the clock is short of now, and messages after it were left unread
  std::vector<Input> inputs;
  // The changes that, once deployed, would not reach the events that are held already.
  std::vector<std::string> later_only;
  Totals was;
  Totals would_be;
  std::uint64_t keys = 0;
  std::uint64_t changed = 0;
  std::map<std::pair<std::string, std::string>, std::uint64_t> transitions;  // by both statuses
  std::vector<Change> changes;                                               // the first by key

  // Otherwise, verdicts may change that it has not seen.
  [[nodiscard]] bool is_complete() const;
};

// Lists up to `most_listed` changes. Throws InputUnusable if a subject is in no stream. What
// was stored before `from` counts as before the start.
Task<Replay> replay_inputs(Audit& audit, RulePtr changed, std::size_t most_listed,
                           Nanos from = kDawn);

}  // namespace recon
