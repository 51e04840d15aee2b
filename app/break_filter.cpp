#include "app/break_filter.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "engine/record.h"
#include "engine/text.h"
#include "formats/json_text.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxCurrencyBytes = 32;
constexpr std::size_t kMaxQuotedBytes = 60;

struct Word {
  const char* name;
  std::string BreakWords::*member;
  const char* value_name;
  const char* help;
};
constexpr std::array<Word, 7> kWords = {{
    {"status", &BreakWords::status, "STATUSES",
     "Only missing, mismatched or conflict, with commas"},
    {"missing", &BreakWords::missing, "SOURCE", "Only those that lack this source"},
    {"older_than", &BreakWords::older_than, "TIME", "Only those first seen this long ago, or more"},
    {"newer_than", &BreakWords::newer_than, "TIME", "Only those first seen this long ago, or less"},
    {"min_amount", &BreakWords::min_amount, "NUMBER", "Only those with this amount, or more"},
    {"max_amount", &BreakWords::max_amount, "NUMBER", "Only those with this amount, or less"},
    {"currency", &BreakWords::currency, "CODE", "Only those in this currency"},
}};

// Builds a value in which each number is the text that was written, so that none is rounded.
class ExactParser final : public nlohmann::json_sax<Json> {
 public:
  // Discarded unless the text is JSON, with nothing in an array but scalars, nor an inner object.
  static Json parse(std::string_view text) {
    ExactParser parser;
    return Json::sax_parse(text, &parser) ? parser.root_ : Json(Json::value_t::discarded);
  }

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return put(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return put(text); }
  bool string(string_t& text) override { return put(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override {
    return root_.is_null() && put(Json::object());
  }
  bool key(string_t& name) override {
    place_ = &(root_[name] = nullptr);
    return true;
  }
  bool end_object() override { return true; }
  bool start_array(std::size_t /*size*/) override {
    return !place_->is_array() && put(Json::array());
  }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    return false;
  }

 private:
  bool put(Json value) {
    (place_->is_array() ? place_->emplace_back() : *place_) = std::move(value);
    return true;
  }

  Json root_;
  Json* place_ = &root_;
};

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

std::optional<Decimal> parse_amount(const std::string& text, const Rule& rule) {
  if (text.empty()) return std::nullopt;
  const std::optional<Decimal> amount = Decimal::parse(text);
  if (!amount) refuse("the amount", text, "give a number such as 100 or 9.99");
  if (rule.worth.amount.empty()) {
    throw BadRequest(rule.name + " has no amounts; name the field in its rule, as worth.amount");
  }
  return amount;
}

void require_source(const std::string& name, const Rule& rule) {
  if (name.empty() || index_of(rule.sources, name)) return;
  std::vector<std::string_view> names;
  names.reserve(rule.sources.size());
  for (const Source& source : rule.sources) names.push_back(source.name);
  refuse("the missing source", name, fmt::format("{} has {}", rule.name, fmt::join(names, ", ")));
}

std::string compound_key(std::string_view typed, std::size_t count) {
  const Json parts = ExactParser::parse(typed);
  if (!parts.is_array() || parts.size() != count ||
      !std::ranges::all_of(parts, [](const Json& part) { return part.is_string(); })) {
    refuse("the key", typed,
           fmt::format(R"(this one has {} parts, so give a JSON array, as in ["a","b"])", count));
  }
  std::string key;
  for (const Json& part : parts) {
    key += key.empty() ? '[' : ',';
    append_json_string(key, trim(part.get_ref<const std::string&>()));
  }
  return key + ']';
}

}  // namespace

std::vector<std::string> BreakWords::parameters() {
  std::vector<std::string> names;
  names.reserve(kWords.size());
  for (const Word& word : kWords) names.emplace_back(word.name);
  return names;
}

BreakWords BreakWords::from_query(const ApiCall& call) {
  BreakWords words;
  for (const Word& word : kWords) {
    std::string& text = words.*word.member;
    for (auto [each, end] = call.query.equal_range(word.name); each != end; ++each) {
      if (!text.empty() && word.member != &BreakWords::status) {
        throw BadRequest(fmt::format("{} is given twice", word.name));
      }
      text += (text.empty() ? "" : ",") + each->second;
    }
  }
  return words;
}

BreakWords BreakWords::from_json(std::string_view object) {
  const Json members = ExactParser::parse(object);
  const std::string known = fmt::format("{}", fmt::join(parameters(), ", "));
  if (!members.is_object()) throw BadRequest("the filter must be an object of texts for " + known);
  BreakWords words;
  for (const auto& member : members.items()) {
    const auto* const word =
        std::ranges::find_if(kWords, [&](const Word& each) { return member.key() == each.name; });
    if (word == kWords.end())
      refuse("a member of the filter", member.key(), "it may have " + known);
    const Json& value = member.value();
    const bool is_list = value.is_array() && word->member == &BreakWords::status;
    if (value.is_null()) continue;
    for (const Json& each : is_list ? value : Json::array({value})) {
      if (!each.is_string())
        throw BadRequest(fmt::format("the filter's {} must be text", word->name));
      std::string& text = words.*word->member;
      text += (text.empty() ? "" : ",") + each.get<std::string>();
    }
  }
  return words;
}

std::vector<Option> BreakWords::options() {
  std::vector<Option> all;
  for (const Word& word : kWords) {
    std::string flag = std::string("--") + word.name;
    std::ranges::replace(flag, '_', '-');
    all.push_back({flag, &(this->*word.member), word.help, word.value_name});
  }
  return all;
}

bool BreakWords::empty() const {
  return std::ranges::all_of(kWords, [this](auto& word) { return (this->*word.member).empty(); });
}

BreakFilter BreakWords::parse(const Rule& rule) const {
  require_source(missing, rule);
  if (currency.size() > kMaxCurrencyBytes) refuse("the currency", currency, "that is too long");
  return {.statuses = parse_statuses(status),
          .missing = missing,
          .older_than = parse_age(older_than),
          .newer_than = parse_age(newer_than),
          .min_amount = parse_amount(min_amount, rule),
          .max_amount = parse_amount(max_amount, rule),
          .currency = std::string(trim(currency))};
}

std::vector<std::uint32_t> for_each_break(ClusterClient& client, const RulePtr& rule,
                                          const BreakFilter& filter,
                                          const std::function<bool(const Break&)>& visit) {
  BreakWalk walk(client.loop(), client.broker(), rule, {.filter = filter, .wants_totals = false});
  while (true) {
    const std::vector<Break> some = client.host().run(walk.next());
    if (some.empty() || !std::ranges::all_of(some, visit)) return walk.unanswered();
  }
}

std::string typed_key(const Rule& rule, std::string_view typed) {
  const std::size_t parts = rule.sources.front().key.size();
  std::string key = parts > 1 ? compound_key(typed, parts) : std::string(trim(typed));
  if (key.empty()) throw BadRequest("the key is empty");
  if (key.size() > kMaxKeyBytes) {
    throw BadRequest(fmt::format("no key has more than {} bytes", kMaxKeyBytes));
  }
  return key;
}

std::string at_risk_json(const BreakTotals& totals) {
  Json all = Json::array();
  for (const auto& [currency, value] : totals.at_risk) {
    all.push_back({{"currency", currency.empty() ? Json() : Json(currency)},
                   {"amount", value.amount ? Json(value.amount->text()) : Json()},
                   {"count", value.count}});
  }
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string at_risk_text(const BreakTotals& totals) {
  std::vector<std::string> sums;
  for (const auto& [currency, value] : totals.at_risk) {
    const std::string amount = value.amount ? value.amount->text() : "more than 38 digits";
    const bool needs_words = currency.empty() && totals.at_risk.size() > 1;
    sums.emplace_back(trim(amount + " " + (needs_words ? "without a currency" : currency)));
  }
  if (totals.in_other_currencies > 0) {
    sums.push_back(fmt::format("and {} in other currencies", totals.in_other_currencies));
  }
  return fmt::format("{}", fmt::join(sums, ", "));
}

std::string unanswered_text(const std::vector<std::uint32_t>& shards) {
  return fmt::format("{} {} did not answer", shards.size() == 1 ? "shard" : "shards",
                     fmt::join(shards, ", "));
}

}  // namespace recon
