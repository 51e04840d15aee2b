#include "app/ops/break_filter.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/ops/acting.h"
#include "app/ops/json_value.h"
#include "base/text.h"
#include "engine/record.h"
#include "engine/scope.h"
#include "formats/notation/given_time.h"
#include "formats/output/published.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxCurrencyBytes = 32;
constexpr std::size_t kMaxQuotedBytes = 60;

[[noreturn]] void refuse(std::string_view name, std::string_view value, std::string_view advice) {
  throw BadRequest(
      fmt::format("{} is \"{}\"; {}", name, utf8_prefix(value, kMaxQuotedBytes), advice));
}

std::vector<Status> parse_statuses(const std::string& list) {
  std::vector<Status> statuses;
  if (list.empty()) return statuses;
  for (const std::string& word : std::vector<std::string>(absl::StrSplit(list, ','))) {
    const auto* const found = std::ranges::find(kStatusNames, trim(word));
    const auto status = static_cast<Status>(found - kStatusNames.begin());
    if (found == kStatusNames.end() || !is_break(status)) {
      refuse("the status", word, "a break is missing, mismatched or conflict");
    }
    if (std::ranges::count(statuses, status) == 0) statuses.push_back(status);
  }
  return statuses;
}

std::optional<Nanos> parse_age(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::optional<Nanos> age = parse_duration(trim(text));
  if (!age) refuse("the age", text, "give a time such as 90s, 5m, 1h30m or 2d");
  return age;
}

std::optional<Nanos> parse_moment(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::optional<Nanos> time = parse_given_time(text);
  if (!time) refuse("the time", text, "give one such as 2026-03-01T12:00:00Z");
  return time;
}

std::optional<Decimal> parse_amount(const std::string& text, const Rule& rule) {
  if (text.empty()) return std::nullopt;
  const std::optional<Decimal> amount = Decimal::parse(text);
  if (!amount) refuse("the amount", text, "give a number such as 100 or 9.99");
  if (rule.worth.amount.empty()) {
    throw BadRequest(rule.name + " has no amounts; name the field in its rule, as worth.amount");
  }
  return amount;
}

// Of a string or a number.
std::optional<std::string> scalar_text(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number_integer() ? std::optional(value.dump()) : std::nullopt;
}

// Empty unless it is a JSON array of so many strings or whole numbers.
std::vector<std::string> typed_list(std::string_view typed, std::size_t count) {
  nlohmann::json parts;
  try {
    parts = parse_exactly(typed, "the list");
  } catch (const BadRequest&) {
    return {};
  }
  if (!parts.is_array() || parts.size() != count) return {};
  std::vector<std::string> texts;
  for (const nlohmann::json& part : parts) {
    const std::optional<std::string> text = scalar_text(part);
    if (!text) return {};
    texts.emplace_back(trim(*text));
  }
  return texts;
}

std::string compound_key(std::string_view typed, std::size_t count) {
  const std::vector<std::string> parts = typed_list(typed, count);
  if (parts.empty()) {
    refuse("the key", typed,
           fmt::format(R"(this one has {} parts, so give a JSON array, as in ["a","b"])", count));
  }
  return json_list({parts.begin(), parts.end()});
}

std::string typed_key(const Rule& rule, std::string_view typed) {
  const std::size_t parts = key_parts(rule);
  const KeyName split = split_key(rule, trim(typed));
  const std::string_view name = trim(split.name);
  // A record without a key has a plain name, and so may one that a rebuild has carried over.
  const bool may_be_plain = !rule.passes.empty() || rule.generation > 1;
  const bool is_compound = parts > 1 && (!may_be_plain || name.starts_with('['));
  std::string key = is_compound ? compound_key(name, parts) : std::string(name);
  if (key.empty()) throw BadRequest("the key is empty");
  if (!split.scope.empty()) key += typed_scope(rule, split.scope_values());
  if (key.size() > kMaxKeyBytes) {
    throw BadRequest(fmt::format("no key has more than {} bytes", kMaxKeyBytes));
  }
  return key;
}

// A name does not tell its scope, so all shards are asked. One that nobody holds is given back.
std::string in_its_scope(ClusterClient& client, const RulePtr& rule, const std::string& name) {
  KeyQuery query;
  for (std::uint32_t shard = 0; shard < rule->shards; ++shard) {
    query.keys.push_back(key_in_any_scope(name, shard));
  }
  const auto answers = client.host().run(ask_keys(client.loop(), client.broker(), rule, query));
  std::vector<std::string> held;
  for (std::uint32_t shard = 0; shard < rule->shards; ++shard) {
    if (!answers[shard].answered)
      throw Error(unanswered_text({shard}) + ", so the key's scope is not known");
    held.insert(held.end(), answers[shard].namesakes.begin(), answers[shard].namesakes.end());
  }
  if (held.size() > 1) {
    throw BadRequest(fmt::format(
        "several scopes have this key; give one of them, as in '{}' or '{}'", held[0], held[1]));
  }
  return held.empty() ? name : held.front();
}

}  // namespace

std::vector<Option> BreakWords::options() {
  return {
      one_of(
          {"missing", "mismatched", "conflict"},
          {"--status", &status, "Only missing, mismatched or conflict, with commas", "STATUSES"}),
      {"--missing", &missing, "Only those that lack this source", "SOURCE"},
      {"--older-than", &older_than, "Only those first seen this long ago, or more", "TIME"},
      {"--newer-than", &newer_than, "Only those first seen this long ago, or less", "TIME"},
      {"--min-amount", &min_amount, "Only those with this amount, or more", "NUMBER"},
      {"--max-amount", &max_amount, "Only those with this amount, or less", "NUMBER"},
      {"--min-at-risk", &min_at_risk, "Only those with this much at risk, or more", "NUMBER"},
      {"--max-at-risk", &max_at_risk, "Only those with this much at risk, or less", "NUMBER"},
      {"--owner", &owner, "Only those assigned to this person, to me or to nobody", "WHO"},
      one_of({"me", "anyone"}, {"--awaiting", &awaiting,
                                "Only those that wait for approval by me, or by anyone", "WHOM"}),
      {"--currency", &currency, "Only those in this currency", "CODE"},
      {"--decided-by", &decided_by, "Only those whose last outcome is no later", "WHEN"}};
}

BreakWords BreakWords::from_json(const nlohmann::json& members) {
  BreakWords words;
  const std::vector<Option> all = words.options();
  const std::string known = fmt::format("{}", fmt::join(parameter_names(all), ", "));
  if (!members.is_object()) throw BadRequest("the filter must be an object of texts for " + known);
  for (const auto& [name, value] : members.items()) {
    const auto option = std::ranges::find(all, name, parameter_name);
    if (option == all.end()) refuse("a member of the filter", name, "it may have " + known);
    std::string& text = *std::get<std::string*>(option->value);
    const bool is_list = value.is_array() && !value.empty() && &text == &words.status;
    for (const nlohmann::json& each : is_list ? value : nlohmann::json::array({value})) {
      const std::string part = scalar_text(each).value_or("");
      if (trim(part).empty()) {
        throw BadRequest(
            fmt::format("the filter's {} is empty or is no text; leave it out to mean any", name));
      }
      text += (text.empty() ? "" : ",") + part;
    }
  }
  return words;
}

BreakFilter BreakWords::parse(const ClusterClient& client, const Rule& rule) const {
  std::optional<std::string> approver;
  if (!awaiting.empty())
    approver = trim(awaiting) == "anyone" ? "" : person_meant(client, awaiting);
  if (!missing.empty() && !index_of(rule.sources, missing)) {
    refuse("the missing source", missing,
           fmt::format("{} has {}", rule.name, fmt::join(name_list(rule.sources), ", ")));
  }
  if (currency.size() > kMaxCurrencyBytes) refuse("the currency", currency, "that is too long");
  return {.statuses = parse_statuses(status),
          .missing = missing,
          .older_than = parse_age(older_than),
          .newer_than = parse_age(newer_than),
          .min_amount = parse_amount(min_amount, rule),
          .max_amount = parse_amount(max_amount, rule),
          .currency = std::string(trim(currency)),
          .decided_by = parse_moment(decided_by),
          .min_at_risk = parse_amount(min_at_risk, rule),
          .max_at_risk = parse_amount(max_at_risk, rule),
          .owner = owner.empty() ? std::nullopt : std::optional(person_meant(client, owner)),
          .awaiting = approver};
}

std::string typed_scope(const Rule& rule, std::string_view typed) {
  if (rule.scope.empty()) throw BadRequest(rule.name + " has no scope");
  const std::vector<std::string> values = typed_list(typed, rule.scope.size());
  if (values.empty()) {
    refuse("the scope", typed,
           fmt::format(R"(give a JSON array of its {}, as in ["{}"])", fmt::join(rule.scope, ", "),
                       fmt::join(rule.scope, R"(",")")));
  }
  std::string scope;
  append_scope(scope, values);
  return scope;
}

std::string held_key(ClusterClient& client, const RulePtr& rule, std::string_view typed) {
  std::string key = typed_key(*rule, typed);
  std::string usual = composed(key);
  if (!rule->scope.empty() && split_key(*rule, key).scope.empty())
    return in_its_scope(client, rule, usual);
  if (usual == key) return key;
  const auto answers = client.host().run(ask_keys(client.loop(), client.broker(), rule, {{key}}));
  return answers.front().held || !answers.front().answered ? key : usual;
}

std::string key_in(const nlohmann::json& value, const Rule& rule) {
  if (const std::optional<std::string> text = scalar_text(value)) return typed_key(rule, *text);
  if (value.is_array() && key_parts(rule) > 1 &&
      std::ranges::all_of(value, &nlohmann::json::is_primitive)) {
    return typed_key(rule, value.dump());
  }
  throw BadRequest(
      "a key is a string, or an array of strings where the rule's key has several parts");
}

Json at_risk_json(const BreakTotals& totals) { return Json::parse(at_risk_list(totals)); }

std::string unanswered_text(const std::vector<std::uint32_t>& shards) {
  return fmt::format("{} {} did not answer", shards.size() == 1 ? "shard" : "shards",
                     fmt::join(shards, ", "));
}

}  // namespace recon
