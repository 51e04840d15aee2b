#include "engine/terms.h"

#include <algorithm>

namespace recon {

Terms::Terms(RulePtr compiled) : rule(std::move(compiled)) {
  for (const Source& source : rule->sources) {
    roles.emplace_back(source.fields.size());
    all_expect_one = all_expect_one && source.expect == Expect::kOne;
  }
  for (const Source& source : rule->sources) {
    for (const Condition& condition : source.required_if) {
      auto& tested = roles[condition.source][condition.field].tested_values;
      tested.insert(tested.end(), condition.values.begin(), condition.values.end());
    }
  }
  for (const Comparison& comparison : rule->comparisons) {
    Check& check = checks.emplace_back();
    check.comparison = &comparison;
    for (std::size_t source = 0; source < rule->sources.size(); ++source) {
      if (const auto field = index_of(rule->sources[source].fields, comparison.field)) {
        check.members.push_back({source, *field});
        roles[source][*field].comparison = &comparison;
      }
    }
  }
  for (const Action& action : rule->actions) actions.push_back(&action);
  std::stable_sort(actions.begin(), actions.end(),
                   [](const Action* a, const Action* b) { return a->after < b->after; });
}

}  // namespace recon
