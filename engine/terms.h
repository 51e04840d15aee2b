#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/rule.h"

namespace recon {

// A set of a rule's sources, one bit each.
using SourceSet = std::uint32_t;
constexpr SourceSet source_bit(std::size_t source) { return SourceSet{1} << source; }

// One version of a rule, laid out for deciding keys.
struct Terms {
  // What a field of a source matters for. One with neither is only carried.
  struct Role {
    const Comparison* comparison = nullptr;
    std::vector<std::string> tested_values;  // those that conditions look for
  };
  struct Member {
    std::size_t source = 0;
    std::size_t field = 0;
  };
  struct Check {
    const Comparison* comparison = nullptr;
    std::vector<Member> members;
  };

  explicit Terms(RulePtr compiled);

  RulePtr rule;
  std::vector<std::vector<Role>> roles;  // by source and field
  std::vector<Check> checks;
  std::vector<const Action*> actions;  // in the order in which they fire
  bool all_expect_one = true;
};

}  // namespace recon
