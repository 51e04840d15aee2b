#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/rule.h"

namespace recon {

// A set of a rule's sources, one bit each.
using SourceSet = std::uint32_t;
constexpr SourceSet source_bit(std::size_t source) { return SourceSet{1} << source; }

// One version of a rule, laid out for deciding keys.
struct Terms {
  // What a field of a source matters for. One with none of these is only carried.
  struct Role {
    const Comparison* comparison = nullptr;
    std::vector<std::string> tested_values;  // those that conditions look for
    const Comparison* paired_as = nullptr;   // how a pass reads it, if it is not compared

    [[nodiscard]] const Comparison* reading() const {
      return comparison != nullptr ? comparison : paired_as;
    }
  };
  struct Member {
    std::size_t source = 0;
    std::size_t field = 0;
  };
  struct Check {
    const Comparison* comparison = nullptr;
    std::vector<Member> members;
  };
  struct Firing {
    Nanos after = 0;  // the start of a round
    const Action* action = nullptr;
    std::uint32_t ordinal = 0;  // among its action's, from 1
    SourceSet unless = 0;       // it is passed over once this source has reported
  };

  explicit Terms(RulePtr compiled, Nanos since = kDawn);

  RulePtr rule;
  Nanos since;                                     // when it took over the held keys, if it did
  std::vector<std::vector<Condition>> conditions;  // by source
  std::vector<std::vector<Role>> roles;            // by source and field
  std::vector<Check> checks;
  std::vector<Firing> firings;  // of a round, by time and then in the rule's order
  SourceSet always_required = 0;
  SourceSet required_if = 0;  // those that have conditions
  SourceSet expect_latest = 0;
  SourceSet tables = 0;  // those that hold rows
  bool all_expect_one = true;
  // By which the records of a link are judged as one key. Null without passes.
  std::shared_ptr<const Terms> of_links;
};

// Every version of the rule so far, oldest first. Null where no key is left that needs it.
using AllTerms = std::vector<std::unique_ptr<const Terms>>;

}  // namespace recon
