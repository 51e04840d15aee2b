#include "app/render/rule_words.h"

#include <fmt/format.h>

#include <optional>

#include "engine/pairing/pairing.h"
#include "formats/extract/condition.h"
#include "formats/extract/formula.h"
#include "formats/rules/inlet.h"
#include "formats/rules/template.h"
#include "formats/rules/timing.h"

namespace recon {
namespace {

using Lines = std::vector<std::string>;

// "a, b and c"
std::string listed(const Lines& items, std::string_view last_word = "and") {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 == items.size() ? fmt::format(" {} ", last_word) : ", ";
    text += items[i];
  }
  return text;
}

std::string tests_in_words(const std::vector<PathTest>& tests) {
  Lines parts;
  for (const PathTest& test : tests) parts.push_back(test_in_words(test));
  return listed(parts);
}

std::string requirement(const Rule& rule, const Source& source) {
  if (!source.required) return "is optional";
  if (source.required_if.empty()) return "is required";
  Lines parts;
  for (const Condition& condition : source.required_if) {
    const Source& other = rule.sources[condition.source];
    parts.push_back(fmt::format("{}.{} is {}", other.name, other.fields[condition.field].name,
                                listed(condition.values, "or")));
  }
  return fmt::format("is required when {}", listed(parts));
}

std::string_view expectation(Expect expect) {
  if (expect == Expect::kOne) return "one event a key";
  return expect == Expect::kLatest ? "a later event corrects the earlier" : "its events add up";
}

void add_source(const Rule& rule, const Source& source, Lines& lines) {
  lines.push_back(fmt::format("Source {} {}; {}.", source.name, requirement(rule, source),
                              expectation(source.expect)));
  const auto add = [&](std::string_view before, const std::string& what) {
    if (!what.empty()) lines.push_back(fmt::format("  {} {}.", before, what));
  };
  const auto words = [](const std::optional<Expression>& expression) {
    return expression ? describe(*expression) : std::string();
  };
  Lines key;
  for (const Expression& part : source.key) key.push_back(describe(part));
  Lines fields;
  for (const Field& field : source.fields) {
    fields.push_back(fmt::format("{} from {}", field.name, describe(field.expression)));
  }
  add("It arrives on", listed(source.subjects));
  add("It is read from the", inlet_in_words(source));
  if (source.lookups) add("Its events may point into", listed(source.lookups->buckets, "or"));
  if (source.lookups && !source.lookups->registry.empty()) add("Its schemas are", "a registry's");
  add("It is read from the stream", source.stream);
  add("Its records are at", source.each);
  if (source.filters_empty) add("An empty message is", "filtered");
  add("An event counts only if", tests_in_words(source.where));
  if (source.json_schema) add("An event is rejected unless it fits", "the JSON Schema");
  add("The key is", listed(key));
  if (source.is_paired)
    add(key.empty() ? "Each record is" : "A record without a key is", "a key of its own");
  if (source.names_records() && !source.id)
    add("A record that another of its files repeats", "counts once");
  add("A redelivery is told by", words(source.id));
  add("An event replaces the earlier one with the same", words(source.item));
  add("Events are ordered by", words(source.order_by));
  add("An event is a deletion if", tests_in_words(source.deleted));
  add("In a file, the time is", words(source.time));
  add("It reads", listed(fields));
  if (source.delta) add("A field that an event lacks", "keeps its value");
  if (source.max_events != kDefaultMaxEvents) {
    add("A key remembers at most", fmt::format("{} of its events", source.max_events));
  }
}

std::string agreement(const Comparison& comparison) {
  if (comparison.type == FieldType::kText) {
    return comparison.ignore_case ? "the same text, in any case," : "the same text";
  }
  const bool is_time = comparison.type == FieldType::kTime;
  const std::string_view same = is_time ? "the same time" : "the same number";
  const Tolerance& tolerance = comparison.tolerance;
  if (tolerance.amount.units == 0) return std::string(same);
  if (is_time) return fmt::format("{}, within {}s,", same, tolerance.amount.reduced().text());
  return fmt::format("{}, within {}{},", same, tolerance.amount.text(),
                     tolerance.is_percent ? "%" : "");
}

std::string comparison_in_words(const Rule& rule, const Comparison& comparison) {
  Lines sources;
  for (const Source& source : rule.sources) {
    if (index_of(source.fields, comparison.field)) sources.push_back(source.name);
  }
  return fmt::format("Field {} must be {} in {}{}.", comparison.field, agreement(comparison),
                     listed(sources), comparison.nulls_equal ? ", or null in all" : "");
}

std::string pace(const Endpoint& endpoint) {
  return fmt::format("{}with up to {} attempt{} and at most {} a second",
                     endpoint.secret.empty() ? "" : "signed, ", endpoint.attempts,
                     endpoint.attempts == 1 ? "" : "s", endpoint.rate);
}

std::string way_of_asking(const std::string& address) {
  if (is_http_url(address)) return "over HTTP";
  return address.starts_with("${") ? "at an address from the environment" : "on " + address;
}

void add_action(const Rule& rule, const Action& action, Lines& lines) {
  const std::string source = action.if_missing ? rule.sources[*action.if_missing].name : "";
  std::string line = fmt::format("Action {} fires if a key is not settled after {}", action.name,
                                 span_text(action.after));
  if (action.if_missing) line += fmt::format(" and {} has not reported", source);
  if (action.times > 1) {
    line += fmt::format(", then every {}, {} times in all", span_text(action.every), action.times);
  }
  lines.push_back(line + ".");
  if (action.webhook) {
    lines.push_back(fmt::format("  It is posted to a webhook, {}.", pace(*action.webhook)));
  }
  if (action.repair) {
    lines.push_back(fmt::format("  It asks {} for the key {}, {}.",
                                action.if_missing ? source : "each missing source",
                                way_of_asking(action.repair->address), pace(*action.repair)));
  }
}

void add_allowances(const Rule& rule, const Comparison& comparison, Lines& lines) {
  for (const Allowance& each : comparison.allowances) {
    lines.push_back(fmt::format("  In {} it may be {} by {}, as {}.",
                                rule.sources[each.source].name, each.is_over ? "over" : "short",
                                each.text, each.name));
  }
}

void add_timing(const Rule& rule, Lines& lines) {
  for (const Source& source : rule.sources) {
    const std::optional<Span>& within = source.within ? source.within : rule.within;
    if (!within || (!source.within && !source.after)) continue;
    lines.push_back(fmt::format("Source {} is due {} after the first event of {}.", source.name,
                                span_text(*within),
                                source.after ? rule.sources[*source.after].name : "its key"));
  }
  const Calendar& calendar = rule.calendar;
  if (calendar.timezone != "UTC" || calendar.last_day) {
    lines.push_back(fmt::format("Business days are those of {}, less {} holiday{} on working days.",
                                calendar.timezone, calendar.holidays.size(),
                                calendar.holidays.size() == 1 ? "" : "s"));
  }
  if (const std::string problem = calendar_problem(calendar, wall_time()); !problem.empty())
    lines.push_back(fmt::format("  Mind that {}.", problem));
  Lines names;
  for (const std::size_t source : rule.sequence.sources) names.push_back(rule.sources[source].name);
  if (!names.empty()) {
    lines.push_back(
        fmt::format("Sources {} must come in that order, by {}.", listed(names),
                    rule.sequence.by.empty() ? "their arrival" : "field " + rule.sequence.by));
  }
}

void add_passes(const Rule& rule, Lines& lines) {
  if (!rule.scope.empty())
    lines.push_back(fmt::format("Records meet only with the same {}.", listed(rule.scope)));
  for (const Pass& pass : rule.passes) {
    const std::string age =
        pass.after > 0 ? " that have been open for " + format_duration(pass.after) : "";
    lines.push_back(fmt::format("Pass {} {} records{}, given {}.", pass.name,
                                pass.only_suggests ? "suggests" : "links", age,
                                listed(pairing::grounds_of(rule, pass))));
  }
}

void add_follow_up(const Rule& rule, Lines& lines) {
  for (const Action& action : rule.actions) add_action(rule, action, lines);
  for (const Notification& each : rule.notifications) {
    Lines statuses;
    for (const Status status : each.statuses) statuses.emplace_back(name_of(status));
    lines.push_back(fmt::format("Notification {} posts each {} outcome to a webhook, {}.",
                                each.name, listed(statuses, "or"), pace(each.webhook)));
  }
  if (!rule.worth.amount.empty()) {
    const std::string& currency = rule.worth.currency;
    lines.push_back(fmt::format("A key is worth its field {}{}.", rule.worth.amount,
                                currency.empty() ? "" : ", totalled by " + currency));
  }
  if (rule.live) lines.emplace_back("Each key's activity also goes to a plain NATS subject.");
}

}  // namespace

std::vector<std::string> rule_in_words(const Rule& rule) {
  Lines lines = {rule.within ? fmt::format("A key's deadline is {} after its first event.",
                                           span_text(*rule.within))
                             : "A key's deadline is the end of the input."};
  for (const Source& source : rule.sources) add_source(rule, source, lines);
  add_timing(rule, lines);
  for (const Comparison& comparison : rule.comparisons) {
    lines.push_back(comparison_in_words(rule, comparison));
    add_allowances(rule, comparison, lines);
    if (comparison.at_most)
      lines.push_back(
          fmt::format("  More than in {} breaks at once.", rule.sources[*comparison.at_most].name));
  }
  add_passes(rule, lines);
  add_follow_up(rule, lines);
  if (rule.expire) {
    lines.push_back(
        fmt::format("A break is resolved {} after its deadline.", format_duration(*rule.expire)));
  }
  if (obstacles_to_serving(rule).empty()) {
    lines.push_back(
        fmt::format("A cluster remembers a settled key for {} and keeps outcomes for {}.",
                    format_duration(rule.remember), format_duration(rule.history)));
  }
  if (rule.partitions > 1) {
    lines.push_back(
        fmt::format("A cluster runs {0} partitions, with {1} shards in all. {{partition}} is 0 to "
                    "{2}, and must be "
                    "what NATS's partition({0}, ...) gives for the key.",
                    rule.partitions, rule.shards, rule.partitions - 1));
  }
  return lines;
}

std::vector<std::string> obstacles_to_serving(const Rule& rule) {
  Lines obstacles;
  if (!rule.within) obstacles.emplace_back("`within` is not set");
  if (rule.sources.size() == 1 && rule.sources[0].expect != Expect::kLatest) {
    obstacles.emplace_back("a single source needs `expect: latest`");
  }
  for (const Source& source : rule.sources) {
    if (source.subjects.empty() && !source.is_copied()) {
      obstacles.push_back(fmt::format("source {} has no `subject`", source.name));
    }
  }
  return obstacles;
}

}  // namespace recon
