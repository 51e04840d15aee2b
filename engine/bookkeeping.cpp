// What keys are worth to the books, and how an audit hears of each change to that.
#include <algorithm>

#include "engine/allowance.h"
#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
namespace {

constexpr std::size_t kDateBytes = 10;

}  // namespace

// A date is the day that it says, in any zone.
std::int64_t Appraiser::booking_day(const KeyState& key, std::size_t source) const {
  const Calendar& calendar = terms_.rule->calendar;
  const auto date = std::ranges::find(dates_, source, &Terms::Member::source);
  if (date != dates_.end()) {
    const std::string_view text = key.sources[source].held().values[date->field].text();
    if (const std::optional<Nanos> time = parse_time(text)) {
      const bool is_date = text.size() == kDateBytes && text[4] == '-';
      return is_date ? floor_divided(*time, kDay) : calendar.day_at(*time);
    }
  }
  return calendar.day_at(key.head.first_seen);
}

std::int64_t Appraiser::last_booking_day(const KeyState& key) const {
  std::int64_t last = INT64_MIN;
  for (const Terms::Member member : amounts_) {
    if (takes_part(key, member.source)) last = std::max(last, booking_day(key, member.source));
  }
  return last;
}

void Appraiser::hold(std::string_view name, const KeyState& key, Holding& holding) {
  const KeyHead& head = key.head;
  holding.key = name;
  holding.status = head.status;
  holding.first_seen = head.first_seen;
  holding.owner = key.casework ? key.casework->owner : "";
  holding.is_dated = !dates_.empty();
  holding.settled_day = INT64_MIN;
  holding.items.clear();
  holding.differences.clear();
  if (head.is_dormant) return;
  for (const Terms::Member member : amounts_) {
    if (!takes_part(key, member.source)) continue;
    const Source& source = terms_.rule->sources[member.source];
    const bool has_currency =
        std::ranges::count(currencies_, member.source, &Terms::Member::source) > 0;
    holding.items.push_back({source.name,
                             std::string(has_currency ? currency_of(key, member.source) : ""),
                             sure_amount_in(key, member), booking_day(key, member.source),
                             source.expect == Expect::kMany, key.sources[member.source].count});
    holding.settled_day = std::max(holding.settled_day, holding.items.back().day);
  }
  if (!is_settled(head.status)) return;
  if (key.is_linked() && key.tie->last_day)
    holding.settled_day = std::max(holding.settled_day, *key.tie->last_day);
  if (head.status == Status::kMatched) return add_allowed(name, key, holding);

  holding.settled_day =
      std::max(holding.settled_day, terms_.rule->calendar.day_at(head.last_outcome));
  const Value value = appraise(key);
  Sanction sanction = key.casework ? key.casework->sanction : Sanction();
  if (key.resolved_by.empty()) sanction = {.code = key.resolved_for};
  holding.differences.push_back({true, key.resolved_by, std::move(sanction),
                                 std::string(value.currency),
                                 value.amount ? std::optional(value.at_risk) : std::nullopt});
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
    if (check.comparison->allowances.empty() || agree_outright(key, terms_, check)) continue;
    if (const auto allowed = allowed_difference(key, terms_, check)) add(*allowed);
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

void Engine::for_each_open(const std::function<void(const Holding&)>& visit) {
  KeyState key;
  Holding holding;
  impl_->for_each_record([&](std::string_view record) {
    const KeyHead head = impl_->keys_.head_of(record);
    if (head.is_dormant || is_settled(head.status)) return;
    impl_->unpack_key(record, key);
    impl_->appraiser_of(head).hold(ByteReader(record).sized(), key, holding);
    visit(holding);
  });
}

}  // namespace recon
