#include "engine/break_view.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "base/text.h"
#include "engine/deadlines.h"
#include "engine/engine_impl.h"
#include "engine/held_digest.h"
#include "engine/verdict.h"

namespace recon {
namespace {

constexpr std::size_t kMaxCurrencyBytes = 32;
// Parts are cut by slot, so that one whose keys have not changed is the same in the next view.
constexpr std::uint32_t kSlotsOfViewPart = 512;

bool is_same_currency(std::string_view left, std::string_view right) {
  return absl::EqualsIgnoreCase({left.data(), left.size()}, {right.data(), right.size()});
}

}  // namespace

Appraiser::Appraiser(Terms terms, const Worth& latest)
    : terms_(std::move(terms)),
      amounts_(members_of(latest.amount)),
      currencies_(members_of(latest.currency)) {
  if (amounts_.empty()) amounts_ = members_of(terms_.rule->worth.amount);
  if (currencies_.empty()) currencies_ = members_of(terms_.rule->worth.currency);
  const auto comparison_of = [this](const std::vector<Terms::Member>& members) {
    return members.empty() ? nullptr : terms_.roles[members[0].source][members[0].field].comparison;
  };
  amount_comparison_ = comparison_of(amounts_);
  const Comparison* const currency = comparison_of(currencies_);
  folds_currency_ = currency != nullptr && currency->ignore_case;
}

std::vector<Terms::Member> Appraiser::members_of(const std::string& field) const {
  std::vector<Terms::Member> members;
  const auto& sources = terms_.rule->sources;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    if (const auto index = index_of(sources[source].fields, field)) {
      members.push_back({source, *index});
    }
  }
  return members;
}

std::optional<Decimal> Appraiser::amount_in(const KeyState& key, Terms::Member member) const {
  if (!key.has_reported(member.source)) return std::nullopt;
  const SourceState& state = key.sources[member.source];
  if (terms_.rule->sources[member.source].expect == Expect::kMany &&
      amount_comparison_ != nullptr && amount_comparison_->type == FieldType::kDecimal) {
    const DecimalSum& sum = state.history->tallies[member.field].sum;
    return sum.by_scale.empty() ? std::nullopt : sum.total();
  }
  return amount_of(state.held(), member);
}

std::optional<Decimal> Appraiser::amount_of(const Content& content, Terms::Member member) {
  const TypedValue value = read_value(content.values[member.field], FieldType::kDecimal);
  if (value.kind != TypedValue::Kind::kNumber) return std::nullopt;
  return value.number;
}

std::optional<Decimal> Appraiser::sure_amount_in(const KeyState& key, Terms::Member member) const {
  const SourceState& state = key.sources[member.source];
  if (terms_.rule->sources[member.source].expect == Expect::kMany && state.count > 1) {
    const Tally& tally = state.history->tallies[member.field];
    if (tally.sum.by_scale.empty() || tally.singles > 0 || tally.unknown > 0) return std::nullopt;
    for (const auto [source, field] : currencies_) {
      if (source == member.source && state.history->tallies[field].size() > 1) return std::nullopt;
    }
  }
  return amount_in(key, member);
}

Appraiser::Rivals Appraiser::rivals_in(const KeyState& key, std::size_t source) const {
  const SourceState& state = key.sources[source];
  if (!state.history) return {};
  Rivals rivals{.is_whole = state.history->conflict_count == state.history->conflicts.size()};
  for (const SourceHistory::Conflict& conflict : state.history->conflicts) {
    Content content;
    content.unpack(conflict.content, terms_.roles[source].size());
    if (content.deleted) continue;
    const bool is_known =
        content.id &&
        (terms_.rule->sources[source].expect != Expect::kOne || content.id == state.held().id ||
         std::ranges::count(rivals.further, content.id, &Content::id) > 0);
    (is_known ? rivals.instead : rivals.further).push_back(std::move(content));
  }
  return rivals;
}

Appraiser::Size Appraiser::with_rivals(const KeyState& key, Terms::Member member,
                                       const Decimal& own) const {
  const Rivals rivals = rivals_in(key, member.source);
  Size size{magnitude_of(own), rivals.is_whole};
  const Content& held = key.sources[member.source].held();
  const auto size_of = [&](const Content& event) {
    const std::optional<Decimal> amount = amount_of(event, member);
    const bool is_known = amount && is_same_currency(currency_in(event, member.source),
                                                     currency_in(held, member.source));
    size.is_whole = size.is_whole && is_known;
    return is_known ? magnitude_of(*amount) : Decimal();
  };
  const auto raise = [&size](const Decimal& more) {
    const std::optional<Decimal> sum = add(size.known, more);
    size = {sum.value_or(size.known), size.is_whole && sum};
  };
  for (const Content& rival : rivals.further) raise(size_of(rival));
  for (const Content& rival : rivals.instead) {
    // A sum does not tell what the event with that id has added to it.
    const auto earlier = std::ranges::find(rivals.further, rival.id, &Content::id);
    const Decimal replaced = earlier != rivals.further.end() ? size_of(*earlier)
                             : terms_.rule->sources[member.source].expect == Expect::kOne
                                 ? magnitude_of(own)
                                 : Decimal();
    const Decimal excess = add(size_of(rival), negated(replaced)).value_or(size_of(rival));
    if (excess.units > 0) raise(excess);
  }
  return size;
}

std::optional<Decimal> Appraiser::largest_amount(const KeyState& key) const {
  if (with_rival_rows(key, terms_) != 0) return std::nullopt;
  std::optional<Decimal> largest;
  std::string_view currency;
  for (const Terms::Member member : amounts_) {
    if (!takes_part(key, member.source)) continue;
    const std::optional<Decimal> amount = sure_amount_in(key, member);
    if (!amount) return std::nullopt;
    const Size size = with_rivals(key, member, *amount);
    const std::string_view own = currency_in(key.sources[member.source].held(), member.source);
    if (currency.empty()) currency = own;
    if (!size.is_whole || (!own.empty() && !is_same_currency(own, currency))) return std::nullopt;
    if (!largest || compare(size.known, *largest) > 0) largest = size.known;
  }
  return largest;
}

std::optional<Decimal> Appraiser::exposure(const KeyState& key) const {
  const std::optional<Decimal> largest = largest_amount(key);
  if (!largest || missing_sources(key, terms_) != 0 || !differs_in_amount_alone(key))
    return largest;
  return spread_of(key).value_or(*largest);
}

// Something differs in a mismatch, so it is enough that nothing else does.
bool Appraiser::differs_in_amount_alone(const KeyState& key) const {
  const Status own = key.head.status;
  const bool is_judged = own != Status::kResolved && own != Status::kWaiting;
  return (is_judged ? own : judge(key, terms_, true)) == Status::kMismatched &&
         deletions_agree(key) && std::ranges::all_of(terms_.checks, [&](const Terms::Check& check) {
           return check.comparison == amount_comparison_ || values_agree(key, terms_, check);
         });
}

// Empty if the difference is not between numbers.
std::optional<Decimal> Appraiser::spread_of(const KeyState& key) const {
  std::optional<Decimal> smallest;
  std::optional<Decimal> largest;
  for (const Terms::Member member : amounts_) {
    if (!key.has_reported(member.source)) continue;
    const std::optional<Decimal> amount = amount_in(key, member);
    if (!amount) return std::nullopt;
    if (!smallest || compare(*amount, *smallest) < 0) smallest = amount;
    if (!largest || compare(*amount, *largest) > 0) largest = amount;
  }
  if (!smallest || !largest || compare(*smallest, *largest) == 0) return std::nullopt;
  return add(*largest, negated(*smallest));
}

// That of the source which gave the amount, or else the first that there is.
std::string_view Appraiser::currency_of(const KeyState& key,
                                        std::optional<std::size_t> amount_source) {
  std::string_view currency;
  for (const auto [source, field] : currencies_) {
    if (!key.has_reported(source) || (!currency.empty() && source != amount_source)) continue;
    const std::string_view text = trim(key.sources[source].held().values[field].text());
    if (!text.empty()) currency = text;
  }
  return as_shown(currency);
}

std::string_view Appraiser::currency_in(const Content& content, std::size_t source) const {
  const auto found = std::ranges::find(currencies_, source, &Terms::Member::source);
  return found == currencies_.end() ? "" : trim(content.values[found->field].text());
}

std::string_view Appraiser::as_shown(std::string_view currency) {
  if (currency.size() > kMaxCurrencyBytes) currency = utf8_prefix(currency, kMaxCurrencyBytes);
  if (!folds_currency_) return currency;
  absl::AsciiStrToUpper(&folded_.assign(currency));
  return folded_;
}

void Appraiser::raise_to_largest(const KeyState& key, std::size_t source, Value& value) {
  for (const Terms::Member member : amounts_) {
    const std::optional<Decimal> amount = amount_in(key, member);
    if (!amount) continue;
    const Size own = with_rivals(key, member, *amount);
    value.is_whole = value.is_whole && own.is_whole;
    if (compare(own.known, value.at_risk) <= 0) continue;
    const std::string currency(currency_of(key, source));
    if (currency_of(key, member.source) == currency) value.at_risk = own.known;
  }
}

Appraiser::Value Appraiser::appraise(const KeyState& key) {
  Value value;
  std::optional<std::size_t> amount_source;
  for (const Terms::Member member : amounts_) {
    value.amount = amount_in(key, member);
    if (!value.amount) continue;
    amount_source = member.source;
    value.at_risk = magnitude_of(*value.amount);
    if (key.is_linked()) {
      value.at_risk = key.tie->at_risk.value_or(Decimal{0, value.amount->scale});
    } else if (differs_in_amount_alone(key)) {
      value.at_risk = spread_of(key).value_or(value.at_risk);
    } else {
      raise_to_largest(key, member.source, value);
    }
    break;
  }
  value.currency = currency_of(key, amount_source);
  return value;
}

Break Appraiser::describe(std::string_view name, const KeyState& key, const Gaps& gaps) {
  const Rule& rule = *terms_.rule;
  const Value value = appraise(key);
  Break shown;
  shown.key = name;
  shown.status = key.head.status;
  shown.revision = key.head.revision;
  const SourceSet missing = named_as_missing(key, terms_);
  for (std::size_t source = 0; source < rule.sources.size(); ++source) {
    if ((missing & source_bit(source)) != 0) shown.missing.push_back(rule.sources[source].name);
  }
  if (!deletions_agree(key)) shown.differences.emplace_back("deleted");
  for (const Terms::Check& check : terms_.checks) {
    if (!values_agree(key, terms_, check)) shown.differences.push_back(check.comparison->field);
  }
  shown.amount = value.amount;
  if (value.amount) shown.at_risk = value.at_risk;
  shown.currency = value.currency;
  shown.first_seen = key.head.first_seen;
  shown.deadline = key_deadline(key.head, rule, kNever);
  shown.decided = key.head.last_outcome;
  shown.held_digest = held_digest(key);
  shown.uncertain = gap_may_explain(gaps, rule, key.head, shown.decided, shown.missing);
  if (key.casework) {
    shown.owner = key.casework->owner;
    shown.deeds = key.casework->deeds;
    shown.proposal = key.casework->proposal;
    if (shown.proposal && shown.proposal->keys.size() > Proposal::kKeysInEach)
      shown.proposal->keys.resize(Proposal::kKeysInEach);
  }
  if (key.is_linked()) {
    shown.link_id = key.tie->link.id;
    shown.link_pass = key.tie->link.pass;
    shown.link_size = key.tie->link.size;
  } else if (key.tie) {
    shown.suggestions = static_cast<std::uint32_t>(key.tie->suggestions.size());
    shown.unfinished = key.tie->unfinished;
  }
  return shown;
}

std::optional<Break> Engine::appraise(std::string_view key) {
  KeyState cold;
  const KeyState* const state = impl_->look_at(key, cold);
  if (state == nullptr) return std::nullopt;
  return Appraiser(*impl_->terms_[state->head.terms], rule()->worth)
      .describe(key, *state, impl_->gaps_);
}

BreakView Engine::view_breaks() {
  BreakView view;
  const StatusCounts& held = impl_->held_;
  if (held.of(Status::kMissing) + held.of(Status::kMismatched) + held.of(Status::kConflict) == 0 &&
      !impl_->has_casework_) {
    return view;
  }
  const RulePtr latest = rule();
  view.rule_version = latest->version;
  view.gaps = impl_->gaps_;
  view.appraisers.resize(impl_->terms_.size());
  for (std::size_t version = 0; version < view.appraisers.size(); ++version) {
    if (impl_->keys_by_terms_[version] == 0) continue;
    view.appraisers[version] = std::make_unique<Appraiser>(*impl_->terms_[version], latest->worth);
  }
  impl_->cold_.for_each_segment_with_breaks([&view](std::uint64_t id, const std::string& dead) {
    view.parts.push_back({id, dead, {}});
  });

  const KeyStore& keys = impl_->keys_;
  ByteWriter records;
  ByteWriter large;
  for (std::uint32_t slot = 0; slot < keys.slot_count();) {
    if (!keys.is_free(slot) && keys.head(slot).is_listed()) {
      records.sized(keys.any_record(slot, Detail::kVerdict, large));
    }
    ++slot;
    if (records.size() == 0 || (slot % kSlotsOfViewPart != 0 && slot < keys.slot_count())) continue;
    view.parts.push_back({0, {}, std::string(records.view())});
    records.clear();
  }
  return view;
}

}  // namespace recon
