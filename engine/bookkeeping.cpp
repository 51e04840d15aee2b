// What keys are worth to the books, and how an audit hears of each change to that.
#include <algorithm>
#include <ranges>

#include "engine/allowance.h"
#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
void Appraiser::add_items(const KeyState& key, std::vector<Holding::Item>& items) {
  for (const Terms::Member member : amounts_) {
    if (!takes_part(key, member.source)) continue;
    const Source& source = terms_.rule->sources[member.source];
    const SourceState& state = key.sources[member.source];
    const bool has_currency =
        std::ranges::count(currencies_, member.source, &Terms::Member::source) > 0;
    Holding::Item item{
        source.name, std::string(has_currency ? currency_of(key, member.source) : ""),
        sure_amount_in(key, member), terms_.rule->calendar.day_at(key.head.first_seen)};
    const std::optional<Terms::Dating>& dating = terms_.roles[member.source][member.field].dating;
    if (dating && item.amount && source.expect == Expect::kMany && state.count > 1) {
      const Tally& tally = state.history->tallies[member.field];
      std::int64_t undated = tally.sum.terms();
      for (const auto& [day, sum] : tally.by_day) {
        const std::optional<Decimal> part =
            items.emplace_back(Holding::Item{item.source, item.currency, sum.total(), day, true})
                .amount;
        item.amount = item.amount && part ? add(*item.amount, negated(*part)) : std::nullopt;
        undated -= sum.terms();
      }
      if (undated == 0) continue;
    } else if (const auto day = dating ? dating->day_of(state.held().values[dating->field].text())
                                       : std::nullopt) {
      item.day = *day;
      item.is_dated = true;
    }
    items.push_back(std::move(item));
    if (state.history && source.expect != Expect::kMany) add_rivals(key, member, items);
  }
}

// A second payment is money too. A source has one item for a currency and a day.
void Appraiser::add_rivals(const KeyState& key, Terms::Member member,
                           std::vector<Holding::Item>& items) {
  const std::size_t first = items.size() - 1;
  Rivals rivals = rivals_in(key, member.source);
  if ((with_rival_rows(key, terms_) & source_bit(member.source)) != 0) {
    for (const auto& row : key.sources[member.source].history->items | std::views::drop(1))
      rivals.further.emplace_back().unpack(row.second, terms_.roles[member.source].size());
  }
  const std::optional<Terms::Dating>& dating = terms_.roles[member.source][member.field].dating;
  for (const Content& rival : rivals.further) {
    Holding::Item item = items[first];
    item.amount = amount_of(rival, member);
    if (const std::string_view own = currency_in(rival, member.source); !own.empty())
      item.currency = as_shown(own);
    if (const auto day =
            dating ? dating->day_of(rival.values[dating->field].text()) : std::nullopt) {
      item.day = *day;
      item.is_dated = true;
    }
    const auto same = std::ranges::find_if(items, [&item](const Holding::Item& each) {
      return each.source == item.source && each.currency == item.currency && each.day == item.day;
    });
    if (same == items.end()) {
      items.push_back(std::move(item));
    } else {
      same->amount = same->amount && item.amount ? add(*same->amount, *item.amount) : std::nullopt;
    }
  }
  if (!rivals.is_whole) items[first].amount.reset();
}

std::int64_t Appraiser::last_booking_day(const KeyState& key) {
  std::vector<Holding::Item> items;
  add_items(key, items);
  return items.empty() ? INT64_MIN : std::ranges::max(items, {}, &Holding::Item::day).day;
}

void Appraiser::hold(std::string_view name, const KeyState& key, Holding& holding) {
  const KeyHead& head = key.head;
  holding.key = name;
  holding.status = head.status;
  holding.first_seen = head.first_seen;
  holding.owner = key.casework ? key.casework->owner : "";
  holding.settled_day = INT64_MIN;
  holding.items.clear();
  holding.differences.clear();
  if (head.is_dormant) return;
  add_items(key, holding.items);
  if (!is_settled(head.status)) return;
  // A rebuild decides a resolution again, but keeps when it was asked for.
  const bool was_asked = head.status == Status::kResolved && key.resolution_asked != 0;
  const std::int64_t decided =
      terms_.rule->calendar.day_at(was_asked ? key.resolution_asked : head.last_outcome);
  for (const Holding::Item& item : holding.items)
    holding.settled_day = std::max(holding.settled_day, item.is_dated ? item.day : decided);
  if (key.is_linked() && key.tie->last_day)
    holding.settled_day = std::max(holding.settled_day, *key.tie->last_day);
  if (head.status == Status::kMatched) return add_allowed(name, key, holding);

  holding.settled_day = std::max(holding.settled_day, decided);
  const Value value = appraise(key);
  const bool is_known = value.amount && value.is_whole && with_rival_rows(key, terms_) == 0 &&
                        std::ranges::any_of(holding.items, [](const Holding::Item& item) {
                          return item.amount.has_value();
                        });
  Sanction sanction = key.casework ? key.casework->sanction : Sanction();
  if (key.resolved_by.empty()) sanction = {.code = key.resolved_for};
  holding.differences.push_back(
      {true, key.resolved_by, std::move(sanction), std::string(value.currency),
       is_known ? std::optional(value.at_risk) : std::nullopt,
       !key.is_linked() || key.tie->is_first(split_key(*terms_.rule, name).name)});
}

void Appraiser::add_allowed(std::string_view name, const KeyState& key, Holding& holding) {
  const auto add = [&](const AllowedDifference& allowed) {
    holding.differences.push_back({.sanction = {.code = allowed.name},
                                   .currency = std::string(currency_of(key, std::nullopt)),
                                   .amount = Decimal::parse(allowed.amount)});
  };
  if (key.is_linked()) {
    if (key.tie->is_first(split_key(*terms_.rule, name).name))
      std::ranges::for_each(key.tie->allowed, add);
    return;
  }
  for (const Terms::Check& check : terms_.checks) {
    const bool is_inexact =
        check.comparison == amount_comparison_ && !check.comparison->at_most && spread_of(key);
    if (!is_inexact && check.comparison->allowances.empty()) continue;
    if (!agree_outright(key, terms_, check)) {
      if (const auto allowed = allowed_difference(key, terms_, check)) add(*allowed);
    } else if (is_inexact) {
      add({.name = "tolerance", .amount = spread_of(key).value_or(Decimal()).text()});
    }
  }
}

Appraiser& Engine::Impl::appraiser_of(const KeyHead& head) {
  appraisers_.resize(terms_.size());
  const Terms& terms = *terms_[head.terms];
  std::unique_ptr<Appraiser>& own = appraisers_[head.terms];
  if (!own) own = std::make_unique<Appraiser>(terms, terms.rule->worth);
  return *own;
}

void Engine::Impl::note_holding(std::string_view name, const KeyState& key, bool has_changed) {
  if (has_changed) std::swap(holding_, earlier_holding_);
  appraiser_of(key.head).hold(name, key, holding_);
  if (has_changed) options_.on_posting(earlier_holding_, holding_);
}

void Engine::for_each_holding(bool only_open, const std::function<void(const Holding&)>& visit) {
  KeyState key;
  Holding holding;
  impl_->for_each_record([&](std::string_view record) {
    const KeyHead head = impl_->keys_.head_of(record);
    if (head.is_dormant || (only_open && is_settled(head.status))) return;
    impl_->unpack_key(record, key);
    impl_->appraiser_of(head).hold(ByteReader(record).sized(), key, holding);
    visit(holding);
  });
}

}  // namespace recon
