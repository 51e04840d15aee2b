#include "formats/rules/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/json_text.h"
#include "formats/extract/condition.h"
#include "formats/extract/refinement.h"
#include "formats/rules/pairing.h"
#include "formats/rules/setting_group.h"
#include "formats/rules/template.h"
#include "formats/rules/timing.h"

namespace recon {
namespace {

template <typename Enum>
std::string word(std::span<const std::string_view> names, Enum value) {
  return std::string(names[static_cast<std::size_t>(value)]);
}

template <typename Item, typename Write>
std::string list_text(const std::vector<Item>& items, const Write& write) {
  std::string out = "[";
  for (const Item& item : items) out += (out.size() > 1 ? ", " : "") + write(item);
  return out + "]";
}

std::string expression_text(const Expression& expression) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::kPath) return string_text(expression.text);
  if (expression.kind == Kind::kNumber) return expression.text;
  if (expression.kind == Kind::kRefined) {
    std::vector<std::string> terms;
    for (const Expression& term : expression.terms) terms.push_back(expression_text(term));
    const Kind first = expression.terms.front().kind;
    std::string text = terms.front();
    if (expression.refinement->partner() == "debit") {
      text = "{credit: " + text + "}";
    } else if (first == Kind::kPath || first == Kind::kRefined) {
      text = "{path: " + text + "}";
    }
    return text.insert(text.size() - 1, ", " + expression.refinement->yaml(terms));
  }
  const char* const name = expression.kind == Kind::kSum       ? "sum"
                           : expression.kind == Kind::kProduct ? "product"
                                                               : "first";
  return fmt::format("{{{}: {}}}", name, list_text(expression.terms, expression_text));
}

std::string start_text(const Start& start) {
  if (start.kind != Start::Kind::kTime) return start.kind == Start::Kind::kAll ? "all" : "new";
  const Nanos fraction = (start.time % kSecond + kSecond) % kSecond;
  const std::string second = format_time(start.time - fraction);
  return fmt::format("\"{}{}Z\"", second.substr(0, second.find('.')),
                     fraction == 0 ? "" : fmt::format(".{:09}", fraction));
}

std::string tolerance_text(const Comparison& comparison) {
  const Decimal& amount = comparison.tolerance.amount;
  if (comparison.type == FieldType::kDecimal) {
    return amount.text() + (comparison.tolerance.is_percent ? "%" : "");
  }
  __int128 nanos = amount.units;
  for (int scale = amount.scale; scale < 9; ++scale) nanos *= 10;
  return format_duration(static_cast<Nanos>(nanos));
}

void add_source(const SettingWriter& out, const Rule& rule, const Source& source) {
  out.set("subject", source.subjects);
  if (!source.stream.empty()) out.set("stream", string_text(source.stream));
  if (source.overlaps) out.set("overlap", std::string("true"));
  if (!source.key.empty()) out.set("key", list_text(source.key, expression_text));
  out.set("expect", word(kExpectNames, source.expect));
  if (source.required_if.empty()) out.set("required", fmt::to_string(source.required));
  for (const Condition& condition : source.required_if) {
    const Source& other = rule.sources[condition.source];
    out.in("required").set(other.name + "." + other.fields[condition.field].name, condition.values);
  }
  if (source.within) out.set("within", span_text(*source.within));
  if (source.after) out.set("after", string_text(rule.sources[*source.after].name));
  out.set("id", source.id);
  out.set("item", source.item);
  out.set("order_by", source.order_by);
  out.set("time", source.time);
  write_tests(out.in("where"), source.where);
  write_tests(out.in("deleted"), source.deleted);
  if (source.format != Format::kUnset) out.set("format", word(kFormatNames, source.format));
  out.set("columns", source.columns);
  if (source.delta) out.set("delta", std::string("true"));
  if (source.max_events != kDefaultMaxEvents)
    out.set("max_events", std::to_string(source.max_events));
  for (const SettingGroup* group : kSettingGroups) group->write(out, source);
  for (const Field& field : source.fields) {
    out.in("fields").set(field.name, expression_text(field.expression));
  }
}

void add_comparison(const SettingWriter& out, const Rule& rule, const Comparison& comparison) {
  out.set("type", word(kFieldTypeNames, comparison.type));
  if (comparison.type == FieldType::kText) {
    out.set("ignore_case", fmt::to_string(comparison.ignore_case));
  } else {
    out.set("tolerance", tolerance_text(comparison));
  }
  out.set("nulls", std::string(comparison.nulls_equal ? "equal" : "differ"));
  if (!comparison.allowances.empty()) out.set("allow", allowances_text(rule, comparison));
  if (comparison.at_most) out.set("at_most", string_text(rule.sources[*comparison.at_most].name));
}

void add_endpoint(const SettingWriter& out, const Endpoint& endpoint, bool is_repair) {
  // What begins with a variable is read the same under either name.
  const bool is_url =
      !is_repair || is_http_url(endpoint.address) || endpoint.address.starts_with("${");
  out.set(is_url ? "url" : "subject", string_text(endpoint.address));
  if (!endpoint.secret.empty()) out.set("secret", string_text(endpoint.secret));
  if (!endpoint.ca.empty()) out.set("ca", string_text(endpoint.ca));
  if (!endpoint.body.empty()) out.set("body", string_text(endpoint.body));
  for (const auto& [name, value] : endpoint.headers) {
    out.in("headers").set(name, string_text(value));
  }
  out.set("attempts", std::to_string(endpoint.attempts));
  out.set("rate", std::to_string(endpoint.rate));
  out.set("timeout", format_duration(endpoint.timeout));
  out.set("backoff", format_duration(endpoint.backoff));
}

void add_action(const SettingWriter& out, const Rule& rule, const Action& action) {
  out.set("name", string_text(action.name));
  out.set("after", span_text(action.after));
  if (action.if_missing) out.set("if_missing", string_text(rule.sources[*action.if_missing].name));
  if (action.every != Span()) {
    out.set("every", span_text(action.every));
    out.set("times", std::to_string(action.times));
  }
  if (action.webhook) add_endpoint(out.in("webhook"), *action.webhook, false);
  if (action.repair) add_endpoint(out.in("repair"), *action.repair, true);
}

void add_notification(const SettingWriter& out, const Notification& notification) {
  out.set("name", string_text(notification.name));
  out.set("statuses", list_text(notification.statuses,
                                [](Status status) { return std::string(name_of(status)); }));
  if (notification.digest != 0) out.set("digest", format_duration(notification.digest));
  if (notification.min_at_risk) out.set("min_at_risk", notification.min_at_risk->reduced().text());
  add_endpoint(out.in("webhook"), notification.webhook, false);
}

// Writes as one map the settings whose places agree in their first `depth` parts.
std::string map_text(std::span<const SettingText> settings, std::size_t depth) {
  std::vector<std::string> members;
  const bool is_list = depth == 1 && (settings.front().place[0] == "actions" ||
                                      settings.front().place[0] == "notify");
  while (!settings.empty()) {
    const SettingText& first = settings.front();
    const auto end = std::ranges::find_if(
        settings, [&](const SettingText& each) { return each.place[depth] != first.place[depth]; });
    const auto count = static_cast<std::size_t>(end - settings.begin());
    const bool is_leaf = first.place.size() == depth + 1;
    members.push_back((is_list ? "" : map_key_text(first.place[depth])) +
                      (is_leaf ? first.value : map_text(settings.first(count), depth + 1)));
    settings = settings.subspan(count);
  }
  return fmt::format("{}{}{}", is_list ? '[' : '{', fmt::join(members, ", "), is_list ? ']' : '}');
}

}  // namespace

std::string string_text(const std::string& text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

// YAML finds the colon after a key only within 1024 characters, unless the key is announced.
std::string map_key_text(const std::string& key) {
  const std::string text = string_text(key);
  return (text.size() > 1000 ? "? " : "") + text + ": ";
}

SettingWriter SettingWriter::in(const std::string& name) const {
  SettingWriter inner = *this;
  inner.place_.push_back(name);
  return inner;
}

void SettingWriter::set(const std::string& name, std::string value) const {
  all_->push_back({in(name).place_, std::move(value)});
}

void SettingWriter::set(const std::string& name,
                        const std::optional<Expression>& expression) const {
  if (expression) set(name, expression_text(*expression));
}

void SettingWriter::set(const std::string& name, const std::vector<std::string>& texts) const {
  if (!texts.empty()) set(name, list_text(texts, string_text));
}

std::vector<SettingText> settings_of(const Rule& rule) {
  std::vector<SettingText> all;
  const SettingWriter out(all);
  out.set("version", std::to_string(rule.version));
  if (rule.within) out.set("within", span_text(*rule.within));
  write_timing(out, rule);
  out.set("remember", format_duration(rule.remember));
  out.set("expire", rule.expire ? format_duration(*rule.expire) : std::string("never"));
  out.set("history", format_duration(rule.history));
  out.set("matched", word(kMatchedNames, rule.matched));
  out.set("start", start_text(rule.start));
  out.set("shards", std::to_string(rule.shards));
  if (rule.partitions != 1) out.set("partitions", std::to_string(rule.partitions));
  if (rule.replicas != 0) out.set("replicas", std::to_string(rule.replicas));
  for (const Source& source : rule.sources) {
    add_source(out.in("sources").in(source.name), rule, source);
  }
  for (const Comparison& comparison : rule.comparisons) {
    add_comparison(out.in("compare").in(comparison.field), rule, comparison);
  }
  if (!rule.passes.empty()) out.set("pair", passes_text(rule));
  out.set("scope", rule.scope);
  for (const Action& action : rule.actions) {
    add_action(out.in("actions").in(action.name), rule, action);
  }
  for (const Notification& notification : rule.notifications) {
    add_notification(out.in("notify").in(notification.name), notification);
  }
  if (!rule.worth.amount.empty()) out.in("worth").set("amount", string_text(rule.worth.amount));
  if (!rule.worth.currency.empty()) {
    out.in("worth").set("currency", string_text(rule.worth.currency));
  }
  if (rule.worth.is_date_given) out.in("worth").set("date", string_text(rule.worth.date));
  if (rule.approval_above) out.in("approval").set("above", rule.approval_above->reduced().text());
  out.set("codes", rule.codes);
  if (rule.live) out.set("live", std::string("true"));
  return all;
}

std::string definition_of(const Rule& rule) {
  return "{\"reconciliations\": {" + map_key_text(rule.name) + map_text(settings_of(rule), 0) +
         "}}";
}

}  // namespace recon
