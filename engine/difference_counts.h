#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/key_state.h"

namespace recon {

// How many breaks differ in each field. A key is taken out before its values, status or terms
// change, and put in again afterwards.
class DifferenceCounts {
 public:
  explicit DifferenceCounts(const AllTerms& terms) : terms_(terms) {}

  // `change` is 1 or -1. A key that is no break does not count.
  void count(const KeyState& key, int change) {
    if (is_break(key.head.status)) [[unlikely]] {
      count_break(key, change);
    }
  }

  // By the names that outcomes have, with a zero for what else the latest rule compares.
  [[nodiscard]] std::map<std::string, std::uint64_t> by_field() const;

 private:
  void count_break(const KeyState& key, int change);

  const AllTerms& terms_;
  std::vector<std::vector<std::uint64_t>> by_check_;  // for each of the terms
  std::uint64_t deletions_ = 0;
};

}  // namespace recon
