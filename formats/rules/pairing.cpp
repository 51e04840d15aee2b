#include "formats/rules/pairing.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/nearest_name.h"
#include "base/text.h"
#include "formats/rules/source.h"
#include "formats/rules/text.h"
#include "formats/rules/timing.h"

namespace recon {
namespace {

constexpr std::size_t kMaxPasses = 32;
constexpr std::size_t kMaxAllowances = 32;
constexpr std::uint32_t kMostAddends = 20;

// One end of a window or of an allowance.
struct Bound {
  Margin margin;
  bool is_time = false;
  std::string text;
};

// In units of 10^-scale. Empty if it has more decimals, or is more than `most`.
std::optional<std::int64_t> in_units(std::string_view text, int scale, std::int64_t most) {
  const auto number = Decimal::parse(text);
  const auto quantity = number ? quantity_of(*number) : std::nullopt;
  const Quantity unit = unit_of_scale(scale);
  if (!quantity || *quantity % unit != 0 || magnitude(*quantity / unit) > most) return std::nullopt;
  return static_cast<std::int64_t>(*quantity / unit);
}

std::optional<Margin> margin_in(std::string_view text) {
  Margin margin;
  for (const std::string& written :
       std::vector<std::string>(absl::StrSplit(std::string(text), '+'))) {
    const std::string_view term = trim(written);
    if (term.empty() && text.starts_with('+')) continue;
    if (term.ends_with('%')) {
      const auto share = in_units(term.substr(0, term.size() - 1), 4, 10 * Margin::kWhole);
      if (!share || std::exchange(margin.millionths, *share) != 0) return std::nullopt;
      continue;
    }
    const auto number = Decimal::parse(term);
    const auto fixed = number ? quantity_of(*number) : std::nullopt;
    if (!fixed || std::exchange(margin.fixed, *fixed) != 0) return std::nullopt;
  }
  return margin;
}

Bound read_bound(const Setting& setting, std::string_view what) {
  const std::string text(trim(setting.text(what)));
  if (const auto margin = margin_in(text)) return {*margin, false, text};
  const bool is_negative = text.starts_with('-');
  const std::string_view size = std::string_view(text).substr(is_negative ? 1 : 0);
  const auto days = parse_business_days(size);
  const auto span = days ? *days * kDay : parse_duration(size);
  if (!span) setting.fail_expecting(what);
  return {{Quantity{is_negative ? -*span : *span} * unit_of_scale(9)}, true, text};
}

// Both are the same where one value is given. A bare 0 fits a time too.
std::array<Bound, 2> read_bounds(const Setting& setting, std::string_view what) {
  if (!setting.is_list()) return {read_bound(setting, what), read_bound(setting, what)};
  const std::vector<Setting> ends = setting.items(what);
  if (ends.size() != 2) setting.fail_expecting(what);
  Bound low = read_bound(ends[0], what);
  Bound high = read_bound(ends[1], what);
  if (low.is_time != high.is_time && (low.is_time ? high : low).margin != Margin()) {
    setting.fail("one end is a duration and the other is not");
  }
  if (low.text.ends_with("bd") != high.text.ends_with("bd") &&
      (low.text.ends_with("bd") ? high : low).margin != Margin()) {
    setting.fail("one end is in business days and the other is not");
  }
  low.is_time = high.is_time = low.is_time || high.is_time;
  if (low.margin != high.margin && low.margin.fixed >= high.margin.fixed &&
      low.margin.millionths >= high.margin.millionths) {
    setting.fail("the lower end comes first");
  }
  return {low, high};
}

std::string bounds_text(const Setting& setting, const std::array<Bound, 2>& bounds) {
  return setting.is_list() ? fmt::format("[{}, {}]", bounds[0].text, bounds[1].text)
                           : bounds[0].text;
}

bool is_below_zero(const Margin& margin) { return margin.fixed < 0 || margin.millionths < 0; }

void require_field(const Setting& setting, const std::string& field, const Source& source) {
  if (index_of(source.fields, field)) return;
  std::vector<std::string_view> known;
  known.reserve(source.fields.size());
  for (const Field& each : source.fields) known.emplace_back(each.name);
  setting.fail(fmt::format(
      "source {} has no field {}; {}", source.name, in_quotes(field),
      known.empty() ? "map it in its `fields`"
                    : fmt::format("did you mean {}?", in_quotes(nearest_name(field, known)))));
}

std::vector<std::string> read_shared_fields(const Setting& setting, const Rule& rule) {
  constexpr std::string_view kWhat = "a field or a list of fields";
  std::vector<std::string> fields;
  for (const Setting& item : setting.one_or_more(kWhat)) {
    fields.push_back(item.text(kWhat));
    for (const Source& source : rule.sources) require_field(item, fields.back(), source);
  }
  return fields;
}

void read_field_as(FieldType type, const std::string& name, const Setting& setting, Rule& rule) {
  const auto compared = std::ranges::find(rule.comparisons, name, &Comparison::field);
  for (Source& source : rule.sources) {
    require_field(setting, name, source);
    FieldType& own = source.fields[index_of(source.fields, name).value_or(0)].type;
    const bool is_compared = compared != rule.comparisons.end();
    const FieldType other = is_compared ? compared->type : own;
    if (other != type && (is_compared || other != FieldType::kText)) {
      setting.fail(fmt::format("this needs {} to be a {}, but elsewhere its type is {}",
                               in_quotes(name), kFieldTypeNames.at(static_cast<std::size_t>(type)),
                               kFieldTypeNames.at(static_cast<std::size_t>(other))));
    }
    if (!is_compared && type == FieldType::kDecimal && source.expect == Expect::kMany) {
      setting.fail(fmt::format("source {} adds up only what is compared; add {} to compare",
                               source.name, in_quotes(name)));
    }
    own = type;
  }
}

Pass::Near read_near(const Setting& entry, Rule& rule) {
  constexpr std::string_view kWhat = "a span such as 0.05, 2% or 3d, or [LOW, HIGH]";
  const std::array<Bound, 2> bounds = read_bounds(entry, kWhat);
  Pass::Near near{entry.name(), bounds_text(entry, bounds), bounds[0].margin, bounds[1].margin};
  near.is_in_business_days = near.text.find("bd") != std::string::npos;
  for (const Source& source : rule.sources) {
    const std::string zone = source.notation ? source.notation->timezone : "";
    if (!near.is_in_business_days || zone.empty() || zone == rule.calendar.timezone) continue;
    entry.fail(
        fmt::format("the dates of {} would fall on other days; give `calendar` the timezone {}",
                    source.name, zone));
  }
  if (!entry.is_list()) {
    if (is_below_zero(near.high)) entry.fail_expecting(kWhat);
    near.low = {-near.high.fixed, -near.high.millionths};
  }
  read_field_as(bounds[0].is_time ? FieldType::kTime : FieldType::kDecimal, near.field, entry,
                rule);
  return near;
}

Pass::Mention read_mention(const Setting& setting, const Rule& rule) {
  constexpr std::string_view kWhat =
      "{SOURCE.FIELD: SOURCE.FIELD}, the text and then what it holds";
  const std::vector<Setting> entries = setting.entries(kWhat);
  if (entries.size() != 1) setting.fail_expecting(kWhat);
  const auto read = [&](const std::string& name) {
    const std::size_t dot = name.find('.');
    if (dot == std::string::npos) setting.fail_expecting(kWhat);
    const std::size_t source = require_source(entries[0], name.substr(0, dot), rule);
    require_field(entries[0], name.substr(dot + 1), rule.sources[source]);
    return std::pair(source, name.substr(dot + 1));
  };
  const auto text = read(entries[0].name());
  const auto value = read(entries[0].text(kWhat));
  if (text.first == value.first)
    setting.fail("the text and what it holds must be of different sources");
  return {text.first, text.second, value.second};
}

void read_way_of_searching(const Setting& item, const Settings& settings, Pass& pass, Rule& rule) {
  if (const Setting* mentions = settings.find("mentions"))
    pass.mentions = read_mention(*mentions, rule);
  if (const Setting* adds_up = settings.find("adds_up")) {
    pass.adds_up = adds_up->text("a field");
    read_field_as(FieldType::kDecimal, pass.adds_up, *adds_up, rule);
  }
  if (const Setting* similar = settings.find("similar"))
    pass.similar = read_shared_fields(*similar, rule);
  const std::array ways = {pass.mentions.has_value(), !pass.adds_up.empty(), !pass.similar.empty()};
  if (std::ranges::count(ways, true) > 1) {
    item.fail("a pass has only one of mentions, adds_up and similar; make each a pass of its own");
  }
  if (std::ranges::count(ways, true) == 0 && pass.same.empty() && pass.near.empty()) {
    item.fail("this pass would link anything; give it same, near, mentions, adds_up or similar");
  }
  if (const Setting* most = settings.find("max")) {
    if (pass.adds_up.empty()) most->fail("max needs adds_up");
    pass.max = most->whole_number(1, kMostAddends);
  }
  if (const Setting* confidence = settings.find("confidence")) {
    constexpr std::string_view kWhat = "a probability above 0.5, with three decimals at most";
    if (pass.similar.empty()) confidence->fail("confidence needs similar");
    const std::string text = confidence->text(kWhat);
    const auto permille = text.ends_with('%') ? in_units(text.substr(0, text.size() - 1), 1, 1000)
                                              : in_units(text, 3, 1000);
    if (!permille || *permille <= 500) confidence->fail_expecting(kWhat);
    pass.permille = static_cast<std::uint32_t>(*permille);
  }
}

Pass read_pass(const Setting& item, Rule& rule) {
  const Settings settings(item, {"name", "same", "near", "mentions", "adds_up", "max", "similar",
                                 "confidence", "then", "after"});
  Pass pass{.name = fmt::format("pass-{}", rule.passes.size() + 1)};
  if (const Setting* name = settings.find("name")) {
    name->check_name(pass.name = name->text("a name"));
    if (pass.name == kManualPass)
      name->fail("that names the links that people make; choose another");
  }
  if (index_of(rule.passes, pass.name))
    item.fail(fmt::format("two passes are named {}", pass.name));
  if (const Setting* same = settings.find("same")) pass.same = read_shared_fields(*same, rule);
  if (const Setting* near = settings.find("near")) {
    for (const Setting& entry : near->entries("a map such as {date: 3d}")) {
      if (pass.near.size() == kMaxNearFields)
        entry.fail(fmt::format("near has at most {} fields", kMaxNearFields));
      pass.near.push_back(read_near(entry, rule));
    }
  }
  read_way_of_searching(item, settings, pass, rule);
  if (const Setting* then = settings.find("then")) {
    pass.only_suggests = then->choice<bool>(std::array<std::string_view, 2>{"link", "suggest"});
  }
  if (const Setting* after = settings.find("after")) pass.after = after->duration();
  return pass;
}

Allowance read_allowance(const Setting& item, const Comparison& comparison, const Rule& rule) {
  constexpr std::string_view kWhat =
      "2%, 0.30, both as in 2.9% + 0.30, or a range such as [1%, 3%]";
  const Settings settings(item, {"name", "source", "short_by", "over_by"});
  const Setting& name =
      settings.require("name", "say what the difference is, as in name: discount");
  const Setting& source = settings.require("source", "name the source whose amount differs");
  const Setting* const over = settings.find("over_by");
  if (over != nullptr && settings.find("short_by") != nullptr)
    over->fail("give either short_by or over_by");
  const Setting& size =
      over != nullptr ? *over : settings.require("short_by", "give short_by or over_by");
  const std::array<Bound, 2> bounds = read_bounds(size, kWhat);
  if (bounds[0].is_time || is_below_zero(bounds[0].margin) || is_below_zero(bounds[1].margin)) {
    size.fail_expecting(kWhat);
  }
  Allowance allowance{name.text("a name"), require_source(source, source.text("a source"), rule),
                      over != nullptr,     bounds[0].margin,
                      bounds[1].margin,    bounds_text(size, bounds)};
  name.check_name(allowance.name);
  require_field(source, comparison.field, rule.sources[allowance.source]);
  return allowance;
}

std::string fields_text(const std::vector<std::string>& fields) {
  std::vector<std::string> texts(fields.size());
  std::ranges::transform(fields, texts.begin(), string_text);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string pass_text(const Rule& rule, const Pass& pass) {
  std::vector<std::string> members = {"name: " + string_text(pass.name)};
  if (!pass.same.empty()) members.push_back("same: " + fields_text(pass.same));
  std::vector<std::string> near;
  for (const Pass::Near& each : pass.near) near.push_back(map_key_text(each.field) + each.text);
  if (!near.empty()) members.push_back(fmt::format("near: {{{}}}", fmt::join(near, ", ")));
  if (const auto& mention = pass.mentions) {
    members.push_back(
        fmt::format("mentions: {{{}{}}}",
                    map_key_text(rule.sources[mention->source].name + "." + mention->text),
                    string_text(rule.sources[1 - mention->source].name + "." + mention->value)));
  }
  if (!pass.adds_up.empty()) {
    members.push_back(fmt::format("adds_up: {}, max: {}", string_text(pass.adds_up), pass.max));
  }
  if (!pass.similar.empty()) {
    members.push_back(fmt::format("similar: {}, confidence: {}", fields_text(pass.similar),
                                  Decimal{pass.permille, 3}.text()));
  }
  if (pass.only_suggests) members.emplace_back("then: suggest");
  if (pass.after > 0) members.push_back("after: " + format_duration(pass.after));
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

}  // namespace

void read_pairing(const Settings& settings, Rule& rule) {
  constexpr std::string_view kWhat = "a list of passes, as in [{same: [amount], near: {date: 3d}}]";
  const Setting* const pair = settings.find("pair");
  const Setting* const scope = settings.find("scope");
  if (pair == nullptr) {
    if (scope != nullptr)
      scope->fail("scope needs pair; without it, make these fields parts of the key");
    return;
  }
  if (rule.sources.size() != 2)
    pair->fail(fmt::format("pair needs two sources, and there are {}", rule.sources.size()));
  if (rule.partitions > 1) pair->fail("pair cannot have partitions; divide its work with scope");
  for (const Setting& item : pair->one_or_more(kWhat)) {
    if (rule.passes.size() == kMaxPasses)
      item.fail(fmt::format("there are at most {} passes", kMaxPasses));
    rule.passes.push_back(read_pass(item, rule));
  }
  if (scope != nullptr) rule.scope = read_shared_fields(*scope, rule);
  if (scope == nullptr) rule.shards = 1;  // no other would have any work
}

std::vector<Allowance> read_allowances(const Setting& allow, const Comparison& comparison,
                                       const Rule& rule) {
  if (comparison.type != FieldType::kDecimal) allow.fail("allow needs type: decimal");
  std::vector<Allowance> all;
  for (const Setting& item :
       allow.one_or_more("a list such as [{name: fee, source: bank, short_by: 0.30}]")) {
    if (all.size() == kMaxAllowances)
      item.fail(fmt::format("there are at most {} allowances", kMaxAllowances));
    all.push_back(read_allowance(item, comparison, rule));
  }
  return all;
}

std::string passes_text(const Rule& rule) {
  std::vector<std::string> texts;
  texts.reserve(rule.passes.size());
  for (const Pass& pass : rule.passes) texts.push_back(pass_text(rule, pass));
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string allowances_text(const Rule& rule, const Comparison& comparison) {
  std::vector<std::string> texts;
  texts.reserve(comparison.allowances.size());
  for (const Allowance& each : comparison.allowances) {
    texts.push_back(fmt::format("{{name: {}, source: {}, {}: {}}}", string_text(each.name),
                                string_text(rule.sources[each.source].name),
                                each.is_over ? "over_by" : "short_by", each.text));
  }
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace recon
