#include "tests/engine/generator.h"

#include <algorithm>
#include <sstream>

#include "engine/record.h"

namespace recon::model {
namespace {

struct FieldKind {
  std::string name;
  FieldType type;
};
const std::vector<FieldKind> kFields = {
    {"amount", FieldType::kDecimal}, {"fee", FieldType::kDecimal}, {"at", FieldType::kTime},
    {"name", FieldType::kText},      {"method", FieldType::kText}, {"note", FieldType::kText}};

// Longer than an outcome shows, and alike in all that it does show.
std::string long_text(const std::string& ending) {
  return std::string(kMaxValueBytes - 1, 'x') + "é" + ending;
}

Text usual_value(Random& random, const std::string& field, bool adds_up) {
  if (field == "amount" && adds_up) return random.pick({"10.00", "10", "5", "5.0", "0", "-5"});
  if (field == "amount") return random.pick({"10.00", "10.00", "10", "1e1", " 10.0 ", "+10"});
  if (field == "fee") return random.pick({"0", "0.00"});
  if (field == "at") return random.pick({"2026-01-01T00:00:05Z", "1767225605", "1767225605000"});
  if (field == "name") return random.pick({"Straße", "Straße", "Straße", "STRASSE"});
  if (field == "method") return random.pick({"card", "card", "card", "cash"});
  return std::nullopt;
}

Text stray_value(Random& random, const std::string& field) {
  if (random.percent(12)) return random.pick<Text>({std::nullopt, std::nullopt, "", " "});
  if (random.percent(8)) return long_text(random.pick({"a", "A", "b"}));
  if (random.percent(10)) return "n/a " + std::to_string(random.below(14));
  if (field == "amount" || field == "fee") {
    if (random.percent(3)) return std::string(kMaxValueBytes, ' ') + "10";
    if (random.percent(10)) return random.pick({"9e37", "-9e37", "1e-38", "1e38", "1.2.3"});
    return random.pick({"10.01", "9.99", "10.02", "9.95", "9.949", "20", "-10", "0.01", "1.50e1"});
  }
  if (field == "at") {
    if (random.percent(50)) return std::to_string(1'767'225'600 + random.below(14));
    return random.pick({"2026-01-01T00:00:06Z", "2026-01-01T00:00:06.001Z", "1767225604.5"});
  }
  return random.pick({"strasse", "Été", "été", "wallet", "CARD", "card ", "10", "10.0"});
}

std::optional<Expression> path_if(bool present) {
  return present ? std::optional(Expression{.text = "path"}) : std::nullopt;
}

void choose_settings(Random& random, Source& source) {
  const bool latest = source.expect == Expect::kLatest;
  source.id = path_if(random.percent(40));
  source.item = path_if(source.expect == Expect::kMany && random.percent(55));
  source.order_by = path_if((latest || source.item) && random.percent(50));
  source.deleted.clear();
  if (latest && random.percent(60)) source.deleted.push_back({"op", {"d"}});
  source.delta = latest && random.percent(50);
  source.max_events =
      random.percent(20) ? random.pick<std::uint32_t>({1, 2, 3, 8, 20}) : kDefaultMaxEvents;
}

void add_fields(Random& random, Source& source, std::size_t chance) {
  for (const FieldKind& field : kFields) {
    if (!index_of(source.fields, field.name) && random.percent(chance)) {
      source.fields.push_back({field.name, {}});
    }
  }
  random.shuffle(source.fields);
}

void add_source(Random& random, Rule& rule, Expect expect) {
  Source source{.name = "s" + std::to_string(rule.sources.size()), .expect = expect};
  choose_settings(random, source);
  add_fields(random, source, random.pick<std::size_t>({0, 50, 70, 70, 100}));
  rule.sources.push_back(std::move(source));
}

Expect random_expect(Random& random) {
  return random.pick(
      {Expect::kOne, Expect::kLatest, Expect::kLatest, Expect::kMany, Expect::kMany});
}

void choose_required(Random& random, Rule& rule) {
  const std::size_t always = random.below(rule.sources.size());
  for (std::size_t i = 0; i < rule.sources.size(); ++i) {
    Source& source = rule.sources[i];
    source.required = i == always || random.percent(75);
    source.required_if.clear();
    while (i != always && source.required && random.percent(40)) {
      const std::size_t other = random.below(rule.sources.size());
      const auto field = index_of(rule.sources[other].fields,
                                  random.pick({"method", "method", "amount", "name", "at"}));
      if (other == i || !field) continue;
      source.required_if.push_back(
          {other, *field, {"card", "10.00", "Straße", "1767225605", "", long_text("a")}});
    }
  }
}

void choose_comparisons(Random& random, Rule& rule) {
  rule.comparisons.clear();
  for (const FieldKind& field : kFields) {
    const auto mapped = std::count_if(rule.sources.begin(), rule.sources.end(), [&](auto& source) {
      return index_of(source.fields, field.name).has_value();
    });
    if (mapped < 2 || !random.percent(field.name == "amount" ? 80 : 35)) continue;
    Comparison comparison{.field = field.name, .type = field.type};
    comparison.nulls_equal = random.percent(field.name == "note" ? 90 : 30);
    comparison.ignore_case = field.type == FieldType::kText && random.percent(60);
    if (field.type == FieldType::kDecimal) {
      comparison.tolerance = random.pick<Tolerance>({{}, {{1, 2}}, {{5, 1}, true}, {{50}, true}});
    } else if (field.type == FieldType::kTime) {
      comparison.tolerance = random.pick<Tolerance>({{}, {{1, 0}}, {{500, 3}}});
    }
    rule.comparisons.push_back(comparison);
  }
  random.shuffle(rule.comparisons);
}

// Spans are a few whole units, so that timers and events often fall on one instant.
void choose_terms(Random& random, Rule& rule, Nanos unit, bool for_files) {
  const auto units = [&](std::initializer_list<Nanos> all) { return random.pick(all) * unit; };
  random.shuffle(rule.sources);
  choose_required(random, rule);
  choose_comparisons(random, rule);
  rule.within = units({1, 2, 3, 5, 10});
  if (for_files && random.percent(40)) rule.within.reset();
  rule.remember = units({0, 1, 2, 5, 20, 1000});
  rule.expire = random.percent(55) ? std::optional(units({0, 1, 3, 8})) : std::nullopt;
  rule.matched = random.pick({MatchedMode::kEach, MatchedMode::kBatch, MatchedMode::kCount});
  rule.actions.clear();
  while (random.percent(50)) {
    Action action{.name = "a" + std::to_string(rule.actions.size()),
                  .after = units({0, 1, 2, 3, 5, 12})};
    if (random.percent(40)) action.if_missing = random.below(rule.sources.size());
    if (random.percent(40)) {
      action.every = units({1, 1, 2, 5});
      action.times = random.pick<std::uint32_t>({1, 2, 3, 6});
    }
    rule.actions.push_back(std::move(action));
  }
  rule.definition = "version " + std::to_string(rule.version);
}

}  // namespace

Traffic random_traffic(Random& random) {
  const auto noise = random.pick<std::size_t>({0, 3, 10, 30, 70});
  if (random.percent(4)) {
    return {350, 1, random.pick<std::size_t>({3, 40, 100'000}), noise, 2};
  }
  return {20 + random.below(80),
          random.pick<std::size_t>({1, 2, 4, 8, 20}),
          random.pick<std::size_t>({2, 4, 1000}),
          noise,
          random.pick<std::size_t>({10, 30, 70}),
          random.pick({kSecond, 30 * kMillisecond})};
}

Rule random_rule(Random& random, Nanos unit, bool for_files) {
  Rule rule{.name = "random"};
  const bool all_one = random.percent(25);
  for (int left = random.pick({1, 2, 2, 2, 2, 3, 3, 3, 4}); left > 0; --left) {
    add_source(random, rule, all_one ? Expect::kOne : random_expect(random));
  }
  choose_terms(random, rule, unit, for_files);
  return rule;
}

Rule next_version(Random& random, Rule rule, Nanos unit, bool for_files) {
  ++rule.version;
  for (Source& source : rule.sources) {
    if (random.percent(20)) choose_settings(random, source);
    if (random.percent(20)) {
      std::erase_if(source.fields, [](const Field& field) { return field.name == "note"; });
    }
    add_fields(random, source, 15);
  }
  if (random.percent(40)) add_source(random, rule, random_expect(random));
  choose_terms(random, rule, unit, for_files);
  return rule;
}

// Keys differ in length, and some in a byte that sorts wrongly if it is signed.
std::string random_key(Random& random, const Traffic& traffic) {
  const std::size_t key = random.below(traffic.keys);
  return std::string(key % 3 * 15, 'k') + (key % 2 == 0 ? "" : "é") + std::to_string(key);
}

NamedEvent random_event(Random& random, const Source& source, const Traffic& traffic) {
  const auto name = [&] { return std::to_string(random.below(traffic.names)); };
  NamedEvent event{.source = source.name, .key = random_key(random, traffic)};
  if (source.id && random.percent(90)) event.id = name();
  if (source.item && random.percent(90)) event.item = name();
  if (source.order_by && random.percent(90)) {
    event.order = random.pick({"1", "2", "2.0", "3", "-1", "1767225605", "2026-01-01T00:00:05Z",
                               "2026-01-01T00:00:05.5Z"});
  }
  event.deleted = !source.deleted.empty() && random.percent(25);
  for (const Field& field : source.fields) {
    event.fields[field.name] =
        random.percent(traffic.noise)
            ? stray_value(random, field.name)
            : usual_value(random, field.name, source.expect == Expect::kMany);
    if (!source.delta || !random.percent(45)) continue;
    event.fields[field.name].reset();
    event.absent.insert(field.name);
  }
  return event;
}

std::string describe(const Rule& rule) {
  std::ostringstream out;
  out << rule.definition << " within " << rule.within.value_or(-1).length << " remember "
      << rule.remember << " expire " << rule.expire.value_or(-1) << " matched "
      << static_cast<int>(rule.matched);
  for (const Source& source : rule.sources) {
    out << "\n  " << source.name << " expect " << static_cast<int>(source.expect)
        << (source.required ? " required" : "") << (source.id ? " id" : "")
        << (source.item ? " item" : "") << (source.order_by ? " order_by" : "")
        << (source.deleted.empty() ? "" : " deleted") << (source.delta ? " delta" : "")
        << " max_events " << source.max_events;
    for (const Field& field : source.fields) out << " ." << field.name;
    for (const Condition& condition : source.required_if) {
      const Source& other = rule.sources[condition.source];
      out << " if " << other.name << '.' << other.fields[condition.field].name;
    }
  }
  for (const Comparison& comparison : rule.comparisons) {
    out << "\n  compare " << comparison.field << " tolerance " << comparison.tolerance.amount.text()
        << (comparison.tolerance.is_percent ? "%" : "")
        << (comparison.ignore_case ? " ignore_case" : "")
        << (comparison.nulls_equal ? " nulls_equal" : "");
  }
  for (const Action& action : rule.actions) {
    out << "\n  " << action.name << ' ' << action.after.length << " every " << action.every.length
        << " times " << action.times;
    if (action.if_missing) out << " if_missing " << rule.sources[*action.if_missing].name;
  }
  return out.str();
}

std::string describe(const NamedEvent& event) {
  std::string text = "#" + std::to_string(event.reference.position) + " " + event.key + " " +
                     event.source + (event.deleted ? " deleted" : "");
  const auto add = [&](const std::string& name, const Text& value) {
    if (!value) return;
    const bool is_long = value->size() > kMaxValueBytes;
    text +=
        " " + name + "='" + (is_long ? "..." + value->substr(kMaxValueBytes - 1) : *value) + "'";
  };
  add("id", event.id);
  add("item", event.item);
  add("order", event.order);
  for (const auto& [name, value] : event.fields) add(name, value);
  for (const std::string& name : event.absent) text += " without " + name;
  return text;
}

}  // namespace recon::model
