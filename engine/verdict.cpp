#include "engine/verdict.h"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/allowance.h"
#include "engine/sequence.h"

namespace recon {
namespace {

// Gathers the values of one comparison.
class Agreement {
 public:
  explicit Agreement(const Comparison& comparison) : comparison_(comparison) {}

  void add(const Value& value) {
    ++count_;
    // Most sources write a value alike, and then it says nothing new, unless it is null.
    if (last_ == nullptr || nulls_ > 0 || value != *last_) see(value);
    last_ = &value;
  }

  void add(const Tally& tally) {
    count_ += tally.singles;
    nulls_ += tally.nulls;
    has_unreadable_ = has_unreadable_ || !tally.unreadable.empty();
    if (!tally.readable.empty()) {
      see(tally.readable.begin()->second.value());
      see(tally.readable.rbegin()->second.value());
    }
    if (tally.sum.by_scale.empty()) return;
    ++count_;
    if (const auto total = tally.sum.total()) {
      see(*total);
    } else {
      has_unreadable_ = true;
    }
  }

  [[nodiscard]] bool holds() const {
    if (count_ < 2) return true;
    if (has_unreadable_ || texts_differ_) return false;
    if (nulls_ > 0) return comparison_.nulls_equal && nulls_ == count_;
    return numbers_ < 2 || within_tolerance(smallest_, largest_, comparison_.tolerance);
  }

 private:
  void see(const Value& value) {
    const TypedValue reading = read_value(value, comparison_.type);
    switch (reading.kind) {
      case TypedValue::Kind::kNull:
        ++nulls_;
        break;
      case TypedValue::Kind::kUnreadable:
        has_unreadable_ = true;
        break;
      case TypedValue::Kind::kText:
        texts_differ_ = texts_differ_ || (!text_.is_null && !same_text(text_, value, comparison_));
        if (text_.is_null) text_ = value;
        break;
      case TypedValue::Kind::kNumber:
        see(reading.number);
        break;
    }
  }

  void see(const Decimal& number) {
    if (numbers_ == 0 || compare(number, smallest_) < 0) smallest_ = number;
    if (numbers_ == 0 || compare(number, largest_) > 0) largest_ = number;
    ++numbers_;
  }

  const Comparison& comparison_;
  std::int64_t count_ = 0;
  std::int64_t nulls_ = 0;
  std::int64_t numbers_ = 0;
  bool has_unreadable_ = false;
  bool texts_differ_ = false;
  const Value* last_ = nullptr;
  Value text_;
  Decimal smallest_;
  Decimal largest_;
};

bool adds_up(const Terms& terms, std::size_t source) {
  return terms.rule->sources[source].expect == Expect::kMany;
}

// `in_doubt` is the answer for a value that an earlier version of the rule did not keep.
bool condition_holds(const KeyState& key, const Terms& terms, const Condition& condition,
                     bool in_doubt) {
  if (!key.has_reported(condition.source)) return true;
  const SourceState& state = key.sources[condition.source];
  if (adds_up(terms, condition.source)) {
    const auto& tested = state.history->tallies[condition.field].tested;
    return (in_doubt && tested.contains(Tally::kUnknownValue)) ||
           std::ranges::any_of(condition.values,
                               [&](const auto& wanted) { return tested.contains(wanted); });
  }
  if (state.held().lacks(condition.field)) return in_doubt;
  return std::ranges::any_of(condition.values, [&](const auto& wanted) {
    return state.held().values[condition.field].is_written_as(wanted);
  });
}

void append_tally_identity(ByteWriter& out, const Tally& tally) {
  const auto total = tally.sum.total();
  out.fixed(tally.sum.by_scale.empty());
  out.fixed(total.has_value());
  if (total) append_identity(out, *total);
  out.fixed(tally.nulls > 0);
  out.fixed(tally.distinct_digest);
}

// Appends the identities of one comparison's values. Most sources write a value alike, and then it
// is not read again.
class IdentityWriter {
 public:
  IdentityWriter(ByteWriter& out, const Comparison& comparison)
      : out_(out), comparison_(comparison) {}

  void append(const Value& value) {
    if (last_ != nullptr && value == *last_) {
      out_.raw({identity_.data(), size_});
      return;
    }
    const std::size_t start = out_.size();
    append_identity(out_, value, comparison_);
    size_ = out_.size() - start;
    last_ = size_ <= identity_.size() ? &value : nullptr;
    out_.view().copy(identity_.data(), identity_.size(), start);
  }

 private:
  ByteWriter& out_;
  const Comparison& comparison_;
  const Value* last_ = nullptr;
  std::array<char, 32> identity_{};
  std::size_t size_ = 0;
};

}  // namespace

SourceSet taking_part(const KeyState& key, SourceSet sources) {
  SourceSet found = 0;
  for (SourceSet left = sources & key.reported; left != 0; left &= left - 1) {
    const auto source = static_cast<std::size_t>(std::countr_zero(left));
    if (takes_part(key, source)) found |= source_bit(source);
  }
  return found;
}

SourceSet missing_sources(const KeyState& key, const Terms& terms) {
  // A row that is gone needs no partner, and what is deleted needs no row.
  const bool is_gone =
      terms.tables != 0 && key.reported != 0 && taking_part(key, key.reported) == 0;
  if (is_gone && (key.reported & terms.tables) != 0) [[unlikely]] {
    return 0;
  }
  const SourceSet awaited = ~(key.heard() | key.head.excused | (is_gone ? terms.tables : 0));
  SourceSet missing = terms.always_required & awaited;
  for (SourceSet left = terms.required_if & awaited; left != 0; left &= left - 1) {
    const auto index = static_cast<std::size_t>(std::countr_zero(left));
    if (std::ranges::all_of(terms.conditions[index], [&](const Condition& each) {
          return condition_holds(key, terms, each, (key.head.spared & source_bit(index)) == 0);
        })) {
      missing |= source_bit(index);
    }
  }
  return missing;
}

SourceSet named_as_missing(const KeyState& key, const Terms& terms) {
  const KeyHead& head = key.head;
  return missing_sources(key, terms) &
         (head.dues && head.status == Status::kMissing ? head.dues->overdue : ~SourceSet{0});
}

bool is_compared(const KeyState& key, const Terms& terms, Terms::Member member) {
  if (!takes_part(key, member.source)) return false;
  const SourceState& state = key.sources[member.source];
  if (!adds_up(terms, member.source)) return !state.held().lacks(member.field);
  const Tally& tally = state.history->tallies[member.field];
  const FieldType type = terms.roles[member.source][member.field].comparison->type;
  return tally.unknown == 0 || (type != FieldType::kDecimal && tally.singles > 0);
}

SourceSet with_rival_rows(const KeyState& key, const Terms& terms) {
  SourceSet found = 0;
  for (SourceSet left = terms.tables & terms.expect_latest & key.reported; left != 0;
       left &= left - 1) {
    const auto source = static_cast<std::size_t>(std::countr_zero(left));
    const SourceHistory* const history = key.sources[source].history.get();
    if (history != nullptr && history->items.size() > 1) found |= source_bit(source);
  }
  return found;
}

bool deletions_agree(const KeyState& key) {
  const SourceSet present = taking_part(key, key.reported);
  return present == 0 || present == key.reported;
}

bool values_agree(const KeyState& key, const Terms& terms, const Terms::Check& check) {
  if (key.is_linked()) [[unlikely]] {
    return std::ranges::count(key.tie->differences, check.comparison->field, &Difference::field) ==
           0;
  }
  if (check.is_sequence) [[unlikely]]
    return is_in_sequence(key, terms);
  return agree_outright(key, terms, check) || allowed_difference(key, terms, check);
}

bool agree_outright(const KeyState& key, const Terms& terms, const Terms::Check& check) {
  Agreement agreement(*check.comparison);
  for (const auto [source, field] : check.members) {
    if (!is_compared(key, terms, {source, field})) continue;
    if (adds_up(terms, source)) {
      agreement.add(key.sources[source].history->tallies[field]);
    } else {
      agreement.add(key.sources[source].held().values[field]);
    }
  }
  return agreement.holds();
}

Status judge(const KeyState& key, const Terms& terms, bool deadline_passed) {
  if (key.head.has_conflict) return Status::kConflict;
  // One of the rows may be about to go.
  if (terms.tables != 0 && with_rival_rows(key, terms) != 0) [[unlikely]] {
    return deadline_passed ? Status::kConflict : Status::kWaiting;
  }
  const bool is_beyond_mending =
      terms.may_break_early && (exceeds_a_ceiling(key, terms) ||
                                (terms.rule->sequence.by.empty() && !is_in_sequence(key, terms)));
  if (missing_sources(key, terms) != 0) {
    if (deadline_passed) return Status::kMissing;
    return is_beyond_mending ? Status::kMismatched : Status::kWaiting;
  }
  if (deletions_agree(key) &&
      std::all_of(terms.checks.begin(), terms.checks.end(),
                  [&](const Terms::Check& check) { return values_agree(key, terms, check); })) {
    return Status::kMatched;
  }
  const bool is_final =
      deadline_passed || is_beyond_mending || (terms.all_expect_one && !key.is_linked());
  return is_final ? Status::kMismatched : Status::kWaiting;
}

std::uint64_t outcome_digest(const KeyState& key, const Terms& terms, ByteWriter& scratch) {
  scratch.clear();
  scratch.fixed(key.head.status);
  scratch.fixed(named_as_missing(key, terms));
  if (!terms.in_sequence.empty() && !is_in_sequence(key, terms)) scratch.fixed(true);
  for (std::size_t source = 0; source < terms.roles.size(); ++source) {
    scratch.fixed(key.has_reported(source) && key.sources[source].held().deleted);
  }
  for (const Terms::Check& check : terms.checks) {
    IdentityWriter identities(scratch, *check.comparison);
    for (const auto [source, field] : check.members) {
      const bool counts = is_compared(key, terms, {source, field});
      scratch.fixed(counts);
      if (!counts) continue;
      if (adds_up(terms, source)) {
        append_tally_identity(scratch, key.sources[source].history->tallies[field]);
      } else {
        identities.append(key.sources[source].held().values[field]);
      }
    }
  }
  if (key.is_linked()) key.tie->append_verdict(scratch);
  return hash_bytes(scratch.view());
}

}  // namespace recon
