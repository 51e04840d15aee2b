#include "formats/rules/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/nearest_name.h"
#include "engine/partition.h"
#include "formats/extract/subject.h"
#include "formats/files/input_file.h"
#include "formats/notation/given_time.h"
#include "formats/notation/values.h"
#include "formats/rules/actions.h"
#include "formats/rules/expression.h"
#include "formats/rules/inlet.h"
#include "formats/rules/notation_settings.h"
#include "formats/rules/pairing.h"
#include "formats/rules/setting.h"
#include "formats/rules/source.h"
#include "formats/rules/text.h"
#include "formats/rules/timing.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

// A definition travels inside one NATS message.
constexpr std::size_t kMaxDefinitionBytes = 256 * std::size_t{1024};
constexpr std::uint32_t kMaxReplicas = 5;  // JetStream's own limit
constexpr Nanos kFeedWithin = kMinute;

Start read_start(const Setting& setting) {
  constexpr std::string_view kWhat = "all, new or a time such as 2026-01-31T08:00:00Z";
  const std::string text = setting.text(kWhat);
  if (text == "all") return {.kind = Start::Kind::kAll};
  if (text == "new") return {.kind = Start::Kind::kNew};
  const auto time = parse_given_time(text);
  if (!time) setting.fail_expecting(kWhat);
  return {.kind = Start::Kind::kTime, .time = *time};
}

Tolerance read_tolerance(const Setting& setting, FieldType type) {
  if (type == FieldType::kText) {
    setting.fail("text has no tolerance; set type: decimal or type: time");
  }
  if (type == FieldType::kTime) {
    return {.amount = Decimal{.units = setting.duration(), .scale = 9}.reduced()};
  }
  constexpr std::string_view kWhat =
      "an amount such as 0.01 or a percentage such as 0.5%, from 0 up";
  std::string text = setting.text(kWhat);
  const bool is_percent = text.ends_with('%');
  if (is_percent) text.pop_back();
  const auto amount = Decimal::parse(text);
  if (!amount || amount->units < 0) setting.fail_expecting(kWhat);
  return {.amount = *amount, .is_percent = is_percent};
}

// The same day is the same time, once each source's value has been cut down to its day.
void take_for_days(const Setting& entry, const Setting* timezone, std::vector<Source>& sources) {
  std::set<std::string> zones;
  for (const Source& source : sources) {
    if (index_of(source.fields, entry.name()) && source.notation)
      zones.insert(source.notation->timezone);
  }
  zones.erase("");
  if (timezone != nullptr) zones = {read_time_setting(*timezone)};
  if (zones.size() > 1) {
    entry.fail(
        fmt::format("its sources are in several zones; say whose days count, as in {{type: date, "
                    "timezone: {}}}",
                    string_text(*zones.begin())));
  }
  const std::string steps = "day_in: " + string_text(zones.empty() ? "UTC" : *zones.begin());
  for (Source& source : sources) {
    if (const auto field = index_of(source.fields, entry.name())) {
      Expression& expression = source.fields[*field].expression;
      expression = refined(std::move(expression), steps);
    }
  }
}

FieldType read_compared_type(const Setting& type, const Setting& entry, const Setting* timezone,
                             std::vector<Source>& sources) {
  constexpr std::array<std::string_view, 4> kNames = {"text", "decimal", "time", "date"};
  const auto position = type.choice<std::size_t>(kNames);
  if (position < kFieldTypeNames.size()) return static_cast<FieldType>(position);
  take_for_days(entry, timezone, sources);
  return FieldType::kTime;
}

std::size_t read_ceiling(const Setting& setting, const Comparison& comparison, const Rule& rule) {
  const std::size_t source = require_source(setting, setting.text("a source's name"), rule);
  if (comparison.type != FieldType::kDecimal) setting.fail("at_most needs type: decimal");
  if (!index_of(rule.sources[source].fields, comparison.field))
    setting.fail(fmt::format("that source has no field {}", in_quotes(comparison.field)));
  if (rule.sources[source].expect == Expect::kMany)
    setting.fail("a sum that may still grow is no ceiling; name a `one` or `latest` source");
  for (const Allowance& each : comparison.allowances) {
    if (each.is_over != (each.source == source))
      setting.fail(fmt::format("{} allows what this forbids", in_quotes(each.name)));
  }
  return source;
}

Comparison read_comparison(const Setting& entry, Rule& rule) {
  std::vector<Source>& sources = rule.sources;
  Comparison comparison{.field = entry.name()};
  if (!entry.is_map()) {
    if (!entry.is_null()) comparison.type = read_compared_type(entry, entry, nullptr, sources);
    return comparison;
  }
  const Settings settings(
      entry, {"type", "tolerance", "ignore_case", "nulls", "timezone", "allow", "at_most"});
  const Setting* const type = settings.find("type");
  const Setting* const timezone = settings.find("timezone");
  if (type != nullptr) comparison.type = read_compared_type(*type, entry, timezone, sources);
  if (timezone != nullptr && (type == nullptr || type->text("a type") != "date")) {
    timezone->fail("timezone needs type: date; that of times without one is a setting of a source");
  }
  if (const Setting* tolerance = settings.find("tolerance")) {
    comparison.tolerance = read_tolerance(*tolerance, comparison.type);
  }
  if (const Setting* ignore_case = settings.find("ignore_case")) {
    comparison.ignore_case = ignore_case->boolean();
    if (comparison.ignore_case && comparison.type != FieldType::kText) {
      ignore_case->fail("ignore_case needs type: text");
    }
  }
  if (const Setting* nulls = settings.find("nulls")) {
    comparison.nulls_equal =
        nulls->choice<bool>(std::array<std::string_view, 2>{"differ", "equal"});
  }
  if (const Setting* allow = settings.find("allow")) {
    comparison.allowances = read_allowances(*allow, comparison, rule);
  }
  if (const Setting* at_most = settings.find("at_most"))
    comparison.at_most = read_ceiling(*at_most, comparison, rule);
  return comparison;
}

void check_comparable(const Setting& entry, const std::vector<Source>& sources) {
  std::vector<std::string_view> mapped_by;
  for (const Source& source : sources) {
    if (index_of(source.fields, entry.name())) mapped_by.emplace_back(source.name);
    if (entry.name() == "deleted" && !source.deleted.empty()) {
      entry.fail("\"deleted\" names the difference that a deletion makes; rename this field");
    }
  }
  if (mapped_by.size() >= 2) return;
  std::string problem = fmt::format(
      "a compared field must be in the fields of two or more sources, but {} has {}",
      mapped_by.empty() ? "none" : fmt::format("only {}", mapped_by[0]), in_quotes(entry.name()));
  std::vector<std::string_view> known;
  for (const Source& source : sources) {
    for (const Field& field : source.fields) known.emplace_back(field.name);
  }
  if (mapped_by.empty() && !known.empty()) {
    problem += fmt::format("; did you mean {}?", in_quotes(nearest_name(entry.name(), known)));
  }
  entry.fail(problem);
}

// A single source has nothing to wait for, so only `latest` makes sense of it, as a feed to watch.
void check_servable(const Settings& settings, const Setting& sources, Rule& rule, RuleUse use) {
  const bool is_single = rule.sources.size() == 1;
  if (is_single && rule.sources[0].expect == Expect::kLatest) {
    rule.within = rule.within.value_or(kFeedWithin);
    return;
  }
  if (use != RuleUse::kServe) return;
  if (is_single) {
    sources.fail(
        "one source alone has nothing to be reconciled with; add another, or set expect: latest "
        "to watch it live");
  }
  static_cast<void>(settings.require("within", "to serve, give a deadline such as within: 30s"));
}

// A message is made whole once, for all the sources that read it.
void check_lookups_agree(const Setting& sources, const Rule& rule) {
  for (const Source& one : rule.sources) {
    for (const Source& other : rule.sources) {
      if (!one.lookups || (other.lookups && *other.lookups == *one.lookups)) continue;
      for (const std::string& subject : one.subjects) {
        if (std::ranges::none_of(other.subjects, std::bind_front(filters_overlap, subject)))
          continue;
        sources.fail(
            fmt::format("{} and {} both read {}, so they need the same registry and pointers",
                        one.name, other.name, subject));
      }
    }
  }
}

void read_spans(const Settings& settings, Rule& rule) {
  if (const Setting* within = settings.find("within")) rule.within = read_span(*within);
  if (const Setting* calendar = settings.find("calendar")) rule.calendar = read_calendar(*calendar);
  if (const Setting* expire = settings.find("expire")) {
    if (expire->text("a duration or never") != "never") rule.expire = expire->duration();
  }
  if (const Setting* history = settings.find("history")) {
    rule.history = history->duration();
    if (rule.history < kSecond) history->fail_expecting("at least 1s");
  }
  const Setting* const remember = settings.find("remember");
  rule.remember = remember != nullptr ? remember->duration() : rule.history;
}

void read_division(const Settings& settings, Rule& rule) {
  if (const Setting* partitions = settings.find("partitions")) {
    rule.partitions = partitions->whole_number(1, kMaxPartitions);
  }
  const auto rounded_up = [&rule](std::uint32_t count) {
    return (count + rule.partitions - 1) / rule.partitions * rule.partitions;
  };
  const Setting* shards = settings.find("shards");
  rule.shards = shards != nullptr ? shards->whole_number(1, kMaxShards) : rounded_up(rule.shards);
  if (shards != nullptr && rule.shards % rule.partitions != 0) {
    const std::uint32_t next = rounded_up(rule.shards);
    shards->fail_expecting(fmt::format("a multiple of the {} partitions, such as {}",
                                       rule.partitions,
                                       next > kMaxShards ? next - rule.partitions : next));
  }
}

void read_serving(const Settings& settings, Rule& rule) {
  if (const Setting* version = settings.find("version")) {
    rule.version = version->whole_number(1, std::numeric_limits<std::uint32_t>::max());
  }
  if (const Setting* matched = settings.find("matched")) {
    rule.matched = matched->choice<MatchedMode>(kMatchedNames);
  }
  if (const Setting* start = settings.find("start")) rule.start = read_start(*start);
  if (const Setting* live = settings.find("live")) rule.live = live->boolean();
  read_division(settings, rule);
  if (const Setting* replicas = settings.find("replicas")) {
    rule.replicas = static_cast<int>(replicas->whole_number(1, kMaxReplicas));
  }
}

void read_controls(const Settings& settings, Rule& rule) {
  constexpr std::size_t kMaxCodes = 100;
  if (const Setting* approval = settings.find("approval")) {
    const Settings own(*approval, {"above"});
    rule.approval_above =
        read_sum(own.require("above", "give an amount, as in approval: {above: 1000}"));
  }
  const Setting* const codes = settings.find("codes");
  if (codes == nullptr) return;
  for (const Setting& item : codes->items("a list such as [write-off, bank-fee]")) {
    const std::string code = item.text("a code such as write-off");
    item.check_name(code);
    if (code == "expired") item.fail("expired is the code of what `expire` resolves; rename this");
    if (rule.codes.size() == kMaxCodes)
      item.fail(fmt::format("there are at most {} codes", kMaxCodes));
    if (std::ranges::count(rule.codes, code) == 0) rule.codes.push_back(code);
  }
}

void set_field_types(Rule& rule) {
  for (Source& source : rule.sources) {
    if (!rule.worth.date.empty() && source.notation && !source.notation->timezone.empty())
      source.booking_zone = std::make_shared<Calendar>(calendar_in(source.notation->timezone));
    for (Field& field : source.fields) {
      const auto compared = std::ranges::find(rule.comparisons, field.name, &Comparison::field);
      if (compared != rule.comparisons.end()) {
        field.type = compared->type;
      } else if (field.name == rule.worth.amount) {
        field.type = FieldType::kDecimal;
      } else if (field.name == rule.worth.date) {
        field.type = FieldType::kTime;
      }
    }
  }
}

Rule read_rule(const Setting& entry, RuleUse use) {
  entry.check_name(entry.name());
  const Settings settings(
      entry,
      {"sources", "within", "compare",    "actions",  "remember", "expire", "history", "matched",
       "start",   "shards", "partitions", "replicas", "version",  "notify", "worth",   "live",
       "pair",    "scope",  "calendar",   "sequence", "approval", "codes"});
  Rule rule{.name = entry.name()};
  read_spans(settings, rule);
  read_serving(settings, rule);
  const Setting& sources = settings.require("sources", "name each source and give its key");
  rule.sources = read_sources(sources, rule, use, settings.find("pair") != nullptr);
  check_servable(settings, sources, rule, use);
  check_lookups_agree(sources, rule);
  if (const Setting* compare = settings.find("compare")) {
    for (const Setting& field : compare->entries("a map such as {amount: {type: decimal}}")) {
      rule.comparisons.push_back(read_comparison(field, rule));
      check_comparable(field, rule.sources);
    }
  }
  read_pairing(settings, rule);
  read_requirements(sources, rule);
  if (const Setting* sequence = settings.find("sequence")) read_sequence(*sequence, rule);
  if (!rule.passes.empty() && std::ranges::any_of(rule.comparisons, [](const Comparison& each) {
        return each.at_most.has_value();
      }))
    settings.require("pair", "")
        .fail("a link may still gain records, so at_most does not go with this");
  if (const Setting* actions = settings.find("actions"))
    rule.actions = read_actions(*actions, rule);
  if (const Setting* notify = settings.find("notify")) {
    rule.notifications = read_notifications(*notify, rule);
  }
  rule.worth = read_worth(settings.find("worth"), rule);
  read_controls(settings, rule);
  set_field_types(rule);

  rule.definition = definition_of(rule);
  if (rule.definition.size() > kMaxDefinitionBytes) {
    entry.fail("this reconciliation is larger than 256 KiB when written out; split it");
  }
  return rule;
}

std::vector<RulePtr> read_rules(std::string_view yaml, const Setting::Document& document,
                                RuleUse use) {
  constexpr std::string_view kWhat = "a map from each reconciliation's name to its settings";
  const auto tree = read_yaml(yaml, document.file_name);
  const Setting root(document, *tree);
  std::vector<RulePtr> rules;
  for (const Setting& top : root.entries("a file that begins with \"reconciliations:\"")) {
    if (top.name().starts_with("x-")) continue;  // a home for anchors
    check_known(top, std::array<std::string_view, 1>{"reconciliations"});
    for (const Setting& entry : top.entries(kWhat)) {
      rules.push_back(std::make_shared<const Rule>(read_rule(entry, use)));
    }
    if (rules.empty()) top.fail_expecting(kWhat);
  }
  if (rules.empty()) root.fail("there are no rules; a rule file begins with \"reconciliations:\"");
  return rules;
}

}  // namespace

std::vector<RulePtr> load_rule_file(const std::filesystem::path& file, RuleUse use) {
  std::string yaml;
  try {
    // One byte past the limit is enough to have the file refused.
    yaml = read_file_start(file, kMaxYamlBytes + 1);
  } catch (const std::system_error& error) {
    throw Error(
        fmt::format("cannot read the rule file {}: {}", file.string(), error.code().message()));
  }
  return parse_rules(yaml, file.string(), use);
}

std::vector<RulePtr> parse_rules(std::string_view yaml, std::string_view file_name, RuleUse use) {
  return read_rules(yaml, {.file_name = file_name}, use);
}

std::vector<RulePtr> parse_foreign_rules(std::string_view yaml, std::string_view file_name,
                                         bool is_definition) {
  return read_rules(
      yaml, {.file_name = file_name, .reads_environment = false, .is_stored = is_definition},
      RuleUse::kServe);
}

// Each shard that loads, and each look at the stored rule, asks for the same few.
RulePtr compile_definition(std::string_view definition) {
  constexpr std::size_t kMostKeptBytes = std::size_t{1} << 20;
  static std::mutex mutex;
  static std::map<std::string, RulePtr, std::less<>> kept;
  static std::size_t kept_bytes = 0;
  std::unique_lock lock(mutex);
  if (const auto found = kept.find(definition); found != kept.end()) return found->second;
  lock.unlock();
  RulePtr rule =
      read_rules(definition,
                 {.file_name = "the stored rule", .reads_environment = false, .is_stored = true},
                 RuleUse::kFiles)
          .front();
  lock.lock();
  if (kept_bytes > kMostKeptBytes) {
    kept.clear();
    kept_bytes = 0;
  }
  kept_bytes += definition.size();
  kept.emplace(definition, rule);
  return rule;
}

}  // namespace recon
