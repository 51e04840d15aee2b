#include "engine/terms.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace recon {
namespace {

bool pass_reads(const Pass& pass, std::size_t source, const std::string& field) {
  const auto& mention = pass.mentions;
  return std::ranges::count(pass.same, field) > 0 || std::ranges::count(pass.similar, field) > 0 ||
         std::ranges::count(pass.near, field, &Pass::Near::field) > 0 || pass.adds_up == field ||
         (mention && field == (mention->source == source ? mention->text : mention->value));
}

const Comparison& plain_reading(FieldType type) {
  static const std::array<Comparison, 3> kReadings = {
      {{.type = FieldType::kText}, {.type = FieldType::kDecimal}, {.type = FieldType::kTime}}};
  return kReadings.at(static_cast<std::size_t>(type));
}

RulePtr rule_of_links(Rule rule) {
  rule.passes.clear();
  rule.actions.clear();
  for (Source& source : rule.sources) {
    source.expect = Expect::kMany;
    source.required_if.clear();
  }
  return std::make_shared<const Rule>(std::move(rule));
}

}  // namespace

std::size_t key_parts(const Rule& rule) {
  std::size_t parts = 0;
  for (const Source& source : rule.sources) parts = std::max(parts, source.key.size());
  return parts;
}

RulePtr in_edition(RulePtr rule, std::uint32_t edition) {
  if (rule->edition == edition) return rule;
  auto copy = std::make_shared<Rule>(*rule);
  copy->edition = edition;
  return copy;
}

Terms::Terms(RulePtr compiled, Nanos since) : rule(std::move(compiled)), since(since) {
  for (const Source& source : rule->sources) {
    if (source.required) {
      (source.required_if.empty() ? always_required : required_if) |= source_bit(roles.size());
    }
    if (source.expect == Expect::kLatest) expect_latest |= source_bit(roles.size());
    if (source.holds_rows()) tables |= source_bit(roles.size());
    roles.emplace_back(source.fields.size());
    all_expect_one = all_expect_one && source.expect == Expect::kOne;
  }
  for (const Source& source : rule->sources) {
    for (Condition& condition : conditions.emplace_back(source.required_if)) {
      for (std::string& value : condition.values) {
        if (rule->edition >= 2) value = composed(value);
      }
      auto& tested = roles[condition.source][condition.field].tested_values;
      tested.insert(tested.end(), condition.values.begin(), condition.values.end());
    }
  }
  absl::flat_hash_map<std::string_view, std::size_t> check_of;
  for (const Comparison& comparison : rule->comparisons) {
    check_of.emplace(comparison.field, checks.size());
    checks.push_back({.comparison = &comparison});
  }
  for (std::size_t source = 0; source < roles.size(); ++source) {
    for (std::size_t field = 0; field < roles[source].size(); ++field) {
      const std::string& name = rule->sources[source].fields[field].name;
      if (std::ranges::any_of(rule->passes,
                              [&](const Pass& pass) { return pass_reads(pass, source, name); })) {
        roles[source][field].paired_as = &plain_reading(rule->sources[source].fields[field].type);
      }
      const auto found = check_of.find(name);
      if (found == check_of.end()) continue;
      checks[found->second].members.push_back({source, field});
      roles[source][field].comparison = checks[found->second].comparison;
    }
  }
  for (const Action& action : rule->actions) {
    const SourceSet unless = action.if_missing ? source_bit(*action.if_missing) : 0;
    Nanos after = action.after;
    for (std::uint32_t ordinal = 1; ordinal <= action.times; ++ordinal) {
      firings.push_back({after, &action, ordinal, unless});
      after = later(after, action.every);
    }
  }
  std::stable_sort(firings.begin(), firings.end(),
                   [](const Firing& a, const Firing& b) { return a.after < b.after; });
  if (!rule->passes.empty()) of_links = std::make_shared<const Terms>(rule_of_links(*rule));
}

}  // namespace recon
