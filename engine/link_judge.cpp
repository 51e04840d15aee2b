#include "engine/link_judge.h"

#include <algorithm>

#include "engine/describe.h"
#include "engine/verdict.h"

namespace recon {
namespace {

void add_tally(const Tally& part, const Terms::Role& role, Tally& whole) {
  if (!part.sum.by_scale.empty()) {
    const auto total = part.sum.total();
    const std::string text = total ? total->text() : "overflow";
    whole.change({text, false}, role, 1);
  }
  for (const Tally::ByIdentity* values : {&part.readable, &part.unreadable}) {
    for (const auto& [identity, distinct] : *values) {
      whole.change(distinct.value(), role, distinct.count);
    }
  }
  if (part.nulls > 0) whole.change({}, role, part.nulls);
  whole.unknown += part.unknown;
}

}  // namespace

void LinkJudge::add(const KeyState& key) {
  for (std::size_t source = 0; source < terms_.roles.size(); ++source) {
    if (!key.has_reported(source)) continue;
    const SourceState& part = key.sources[source];
    const std::vector<Terms::Role>& roles = of_links_.roles[source];
    SourceState& whole = whole_.report(source);
    if (whole.count++ == 0) {
      whole.hold(part.held_bytes(), roles.size());
      whole.own_bytes();
    }
    std::vector<Tally>& tallies = whole.ensure_history().tallies;
    tallies.resize(roles.size());
    if (terms_.rule->sources[source].expect != Expect::kMany) {
      change_all(tallies, part.held(), roles, 1);
      continue;
    }
    for (std::size_t field = 0; field < roles.size(); ++field) {
      add_tally(part.history->tallies[field], roles[field], tallies[field]);
    }
  }
}

void LinkJudge::finish(Tie& verdict) {
  verdict.loosen();
  if (std::ranges::all_of(of_links_.checks, [this](const Terms::Check& check) {
        return agree_outright(whole_, of_links_, check);
      })) {
    return;
  }
  describe_key(whole_, of_links_, {}, shown_);
  verdict.differences = shown_.differences;
  verdict.allowed = shown_.allowed;
  if (verdict.differences.empty()) return;
  const Appraiser::Value value = appraiser_.appraise(whole_);
  if (value.amount) verdict.at_risk = value.at_risk;
}

}  // namespace recon
