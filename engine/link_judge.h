#pragma once

#include "engine/break_view.h"
#include "engine/key_state.h"

namespace recon {

// Judges the keys of one link after another, each link as one key whose sources expect `many`.
class LinkJudge {
 public:
  // The terms have passes, and outlive it.
  explicit LinkJudge(const Terms& terms)
      : terms_(terms), of_links_(*terms.of_links), appraiser_(of_links_, terms.rule->worth) {}

  void begin() { whole_.reset({.status = Status::kMismatched}, of_links_); }
  void add(const KeyState& key);
  // Sets the differences, those that are allowed, and what is at risk.
  void finish(Tie& verdict);

 private:
  const Terms& terms_;
  const Terms& of_links_;
  Appraiser appraiser_;
  KeyState whole_;
  Outcome shown_;
};

}  // namespace recon
