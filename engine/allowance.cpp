#include "engine/allowance.h"

#include <algorithm>

#include "engine/verdict.h"

namespace recon {
namespace {

constexpr Quantity kLeastWholeShare = 10;

// Empty unless all that the source has sent is a number.
std::optional<Decimal> whole_amount_of(const KeyState& key, const Terms& terms,
                                       Terms::Member member) {
  const SourceState& state = key.sources[member.source];
  if (terms.rule->sources[member.source].expect == Expect::kMany) {
    const Tally& tally = state.history->tallies[member.field];
    return tally.singles > 0 || tally.sum.by_scale.empty() ? std::nullopt : tally.sum.total();
  }
  const TypedValue value = read_value(state.held().values[member.field], FieldType::kDecimal);
  return value.kind == TypedValue::Kind::kNumber ? std::optional(value.number) : std::nullopt;
}

// It goes by sizes, so that a fee makes a payment in smaller and one out larger by `over_by`.
std::optional<Decimal> excused_gap(const Allowance& allowance, const Decimal& due,
                                   const Decimal& given) {
  const auto base = quantity_of(due);
  const auto own = quantity_of(given);
  if (!base || !own || (*own != 0 && (*base < 0) != (*own < 0))) return std::nullopt;
  const Quantity gap = (magnitude(*own) - magnitude(*base)) * (allowance.is_over ? 1 : -1);
  const int scale = std::max(due.scale, given.scale);
  // 98.5 and 120 may have lost their zeros. Only a large share is taken to be of whole units, as
  // yen.
  const auto rounding = [&](const Margin& margin) -> Quantity {
    if (margin.millionths == 0) return 1;
    const bool is_whole = scale == 0 && margin.of(*base) >= kLeastWholeShare * unit_of_scale(0);
    return unit_of_scale(is_whole ? 0 : std::max(scale, 2));
  };
  if (gap <= 0 || gap <= allowance.least.of(*base) - rounding(allowance.least) ||
      gap >= allowance.most.of(*base) + rounding(allowance.most)) {
    return std::nullopt;
  }
  return Decimal{gap / unit_of_scale(scale), std::min(scale, kQuantityScale)};
}

}  // namespace

bool exceeds_a_ceiling(const KeyState& key, const Terms& terms) {
  return std::ranges::any_of(terms.checks, [&](const Terms::Check& check) {
    const auto amount_of = [&](Terms::Member member) {
      return is_compared(key, terms, member) ? whole_amount_of(key, terms, member) : std::nullopt;
    };
    const auto top = std::ranges::find(
        check.members, check.comparison->at_most.value_or(kMaxSources), &Terms::Member::source);
    const auto ceiling = top != check.members.end() ? amount_of(*top) : std::nullopt;
    return ceiling && std::ranges::any_of(check.members, [&](Terms::Member member) {
             const std::optional<Decimal> own = amount_of(member);
             if (!own) return false;
             // It goes by sizes, so that money going out has a ceiling too.
             const auto [less, more] =
                 ceiling->units < 0 ? std::pair(*own, *ceiling) : std::pair(*ceiling, *own);
             return compare(less, more) < 0 &&
                    !within_tolerance(less, more, check.comparison->tolerance);
           });
  });
}

std::optional<AllowedDifference> allowed_difference(const KeyState& key, const Terms& terms,
                                                    const Terms::Check& check) {
  for (const Allowance& allowance : check.comparison->allowances) {
    std::optional<Decimal> due;
    std::optional<Decimal> given;
    bool others_agree = true;
    for (const Terms::Member member : check.members) {
      if (!is_compared(key, terms, member)) continue;
      const std::optional<Decimal> amount = whole_amount_of(key, terms, member);
      if (!amount) return std::nullopt;
      if (member.source != allowance.source && due) others_agree &= compare(*due, *amount) == 0;
      (member.source == allowance.source ? given : due) = amount;
    }
    if (!due || !given || !others_agree) continue;
    if (const auto gap = excused_gap(allowance, *due, *given)) {
      return AllowedDifference{allowance.name, check.comparison->field, gap->text()};
    }
  }
  return std::nullopt;
}

}  // namespace recon
