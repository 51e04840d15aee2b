#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/rule.h"

namespace recon {

// A set of a rule's sources, one bit each.
using SourceSet = std::uint32_t;
constexpr SourceSet source_bit(std::size_t source) { return SourceSet{1} << source; }

// One version of a rule, laid out for deciding keys.
struct Terms {
  // Where a source has its booking date.
  struct Dating {
    std::size_t field = 0;
    const Calendar* zone = nullptr;

    // Empty if it is absent or unreadable.
    [[nodiscard]] std::optional<std::int64_t> day_of(std::string_view text) const;
  };

  // What a field of a source matters for. One with none of these is only carried.
  struct Role {
    const Comparison* comparison = nullptr;
    std::vector<std::string> tested_values;  // those that conditions look for
    const Comparison* plainly = nullptr;     // how a pass or a sequence reads it
    std::optional<Dating> dating;            // of the amount that gives a key its worth

    [[nodiscard]] const Comparison* reading() const {
      return comparison != nullptr ? comparison : plainly;
    }
  };
  struct Member {
    std::size_t source = 0;
    std::size_t field = 0;
  };
  struct Check {
    const Comparison* comparison = nullptr;
    std::vector<Member> members;
    bool is_sequence = false;  // then the comparison only names it, and it has no members
  };
  struct Firing {
    Nanos after = 0;  // the start of a round
    const Action* action = nullptr;
    std::uint32_t ordinal = 0;  // among its action's, from 1
    SourceSet unless = 0;       // it is passed over once this source has reported
  };

  explicit Terms(RulePtr compiled, Nanos since = kDawn);

  // Of a round, by time and then in the rule's order. They last until a call for another start.
  [[nodiscard]] std::span<const Firing> firings_from(Nanos start) const {
    if (fires_by_calendar_ && std::exchange(listed_from_, start) != start) [[unlikely]] {
      firings_ = list_firings(start);
    }
    return firings_;
  }

  RulePtr rule;
  Nanos since;                                     // when it took over the held keys, if it did
  std::vector<std::vector<Condition>> conditions;  // by source
  std::vector<std::vector<Role>> roles;            // by source and field
  std::vector<Check> checks;
  std::vector<Member> in_sequence;
  SourceSet always_required = 0;
  SourceSet required_if = 0;  // those that have conditions
  SourceSet expect_latest = 0;
  SourceSet tables = 0;  // those that hold rows
  bool all_expect_one = true;
  // By which the records of a link are judged as one key. Null without passes.
  std::shared_ptr<const Terms> of_links;
  bool has_own_deadlines = false;  // of sources
  bool keeps_arrivals = false;
  bool may_break_early = false;  // by a ceiling, or the order of arrival

 private:
  void lay_out_sequence();
  void lay_out_dating();
  [[nodiscard]] std::vector<Firing> list_firings(Nanos start) const;

  mutable std::vector<Firing> firings_;
  mutable Nanos listed_from_ = 0;
  bool fires_by_calendar_ = false;  // so that their times, and their order, go by the round
};

// Every version of the rule so far, oldest first. Null where no key is left that needs it.
using AllTerms = std::vector<std::unique_ptr<const Terms>>;

}  // namespace recon
