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
  rule.worth.date.clear();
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

Nanos longest_wait(const Rule& rule) {
  const Span usual = rule.within.value_or(0);
  Nanos longest = usual.longest();
  for (std::size_t last = 0; last < rule.sources.size(); ++last) {
    Nanos sum = 0;
    for (std::optional source = last; source; source = rule.sources[*source].after)
      sum = later(sum, rule.sources[*source].within.value_or(usual).longest());
    longest = std::max(longest, std::min(sum, 36'500 * kDay));
  }
  return longest;
}

std::vector<std::string> names_of_checks(const Rule& rule) {
  std::vector<std::string> names;
  names.reserve(rule.comparisons.size() + 1);
  for (const Comparison& comparison : rule.comparisons) names.push_back(comparison.field);
  if (!rule.sequence.sources.empty()) names.emplace_back(Sequence::kName);
  return names;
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
    has_own_deadlines = has_own_deadlines || source.within || source.after;
    keeps_arrivals = has_own_deadlines;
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
        roles[source][field].plainly = &plain_reading(rule->sources[source].fields[field].type);
      }
      const auto found = check_of.find(name);
      if (found == check_of.end()) continue;
      checks[found->second].members.push_back({source, field});
      roles[source][field].comparison = checks[found->second].comparison;
    }
  }
  if (!rule->sequence.sources.empty()) lay_out_sequence();
  if (rule->edition >= 2) lay_out_dating();
  may_break_early = (!in_sequence.empty() && rule->sequence.by.empty()) ||
                    std::ranges::any_of(rule->comparisons, [](const Comparison& each) {
                      return each.at_most.has_value();
                    });
  fires_by_calendar_ = std::ranges::any_of(rule->actions, [](const Action& action) {
    return action.after.business_days || action.every.business_days;
  });
  firings_ = list_firings(0);
  if (!rule->passes.empty()) of_links = std::make_shared<const Terms>(rule_of_links(*rule));
}

// A date is the day that it says, in any zone.
std::optional<std::int64_t> Terms::Dating::day_of(std::string_view text) const {
  constexpr std::size_t kDateBytes = 10;
  const std::optional<Nanos> time = parse_time(text);
  if (!time) return std::nullopt;
  return text.size() == kDateBytes && text[4] == '-' ? floor_divided(*time, kDay)
                                                     : zone->day_at(*time);
}

void Terms::lay_out_dating() {
  for (std::size_t index = 0; index < roles.size(); ++index) {
    const Source& source = rule->sources[index];
    const auto amount = index_of(source.fields, rule->worth.amount);
    const auto date = index_of(source.fields, rule->worth.date);
    if (amount && date)
      roles[index][*amount].dating = {
          *date, source.booking_zone ? source.booking_zone.get() : &rule->calendar};
  }
}

void Terms::lay_out_sequence() {
  static const Comparison kNamed{.field = std::string(Sequence::kName)};
  checks.push_back({.comparison = &kNamed, .is_sequence = true});
  keeps_arrivals = keeps_arrivals || rule->sequence.by.empty();
  for (const std::size_t source : rule->sequence.sources) {
    const std::vector<Field>& fields = rule->sources[source].fields;
    const auto field =
        rule->sequence.by.empty() ? std::nullopt : index_of(fields, rule->sequence.by);
    in_sequence.push_back({source, field.value_or(0)});
    if (field) roles[source][*field].plainly = &plain_reading(FieldType::kTime);
  }
}

std::vector<Terms::Firing> Terms::list_firings(Nanos start) const {
  std::vector<Firing> firings;
  for (const Action& action : rule->actions) {
    const SourceSet unless = action.if_missing ? source_bit(*action.if_missing) : 0;
    const Nanos first = rule->calendar.end_of(action.after, start);
    for (std::uint32_t passed = 0; passed < action.times; ++passed) {
      Nanos time = later(first, passed * action.every.length);
      // A midnight belongs to the next day, so business days are added before it is found.
      if (passed > 0 && action.every.business_days) {
        const std::uint32_t days =
            action.after.business_days.value_or(0) + passed * *action.every.business_days;
        time = rule->calendar.end_of(Span::of_business_days(days),
                                     action.after.business_days ? start : first);
      }
      firings.push_back({time == kNever ? kNever : time - start, &action, passed + 1, unless});
    }
  }
  std::ranges::stable_sort(firings, {}, &Firing::after);
  return firings;
}

}  // namespace recon
