#pragma once

#include <span>

#include "engine/engine.h"
#include "match/items.h"
#include "match/job.h"

namespace recon {

// Without a rule file, nothing says whether the rows of a key that one file has more than once
// repeat, replace or add to each other. So they bypass the engine, and are compared as multisets.
// So do rows that are written alike in all files, if they are only counted.
class RowJudge {
 public:
  RowJudge(const MatchJob& job, Listener& listener);

  // Takes all events of a key, by rank. False if it leaves them to the engine.
  bool decides(std::span<const RankedEvent> events);
  [[nodiscard]] Totals totals() const;

 private:
  [[nodiscard]] bool is_readable(std::string_view content);
  void judge_multisets(std::span<const RankedEvent> events);

  const MatchJob& job_;
  Listener& listener_;
  bool prints_matches_;
  std::uint64_t alike_ = 0;
  Content content_;
  Totals totals_;  // of the other keys
};

}  // namespace recon
