#include "app/init/clues.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "app/init/comparable.h"
#include "app/init/links.h"
#include "base/text.h"
#include "engine/pairing/letters.h"
#include "formats/notation/values.h"

namespace recon::init {
namespace {

using RowPair = std::array<std::size_t, 2>;  // by side
using RowPairs = std::vector<RowPair>;
using SeriesLists = std::array<std::vector<SeriesPtr>, 2>;

constexpr std::size_t kMaxRivals = 12;  // columns of a side, for each clue
constexpr std::size_t kEnoughRows = 1000;

// Of all pairs of the two lists, the first of the greatest merit. Nulls if none has any.
SeriesPair best_pair(const SeriesLists& lists,
                     absl::FunctionRef<std::size_t(const SeriesPair&)> merit_of) {
  SeriesPair best;
  std::size_t most = 0;
  for (const SeriesPtr& left : lists[0]) {
    for (const SeriesPtr& right : lists[1]) {
      const std::size_t merit = merit_of({left, right});
      if (merit > most) best = {left, right};
      most = std::max(most, merit);
    }
  }
  return best;
}

std::string letters_in(std::string_view text) {
  pairing::Letters letters;
  letters.read(text);
  return std::move(letters.text);
}

Hashes long_words_in(std::string_view text) {
  constexpr std::size_t kLeastLetters = 3;
  pairing::Letters letters;
  letters.read(text);
  Hashes words;
  for (std::size_t first = 0, end = 1; end <= letters.text.size(); ++end) {
    if (!letters.is_boundary[end]) continue;
    if (end - first >= kLeastLetters)
      words.push_back(hash_of(std::string_view(letters.text).substr(first, end - first)));
    first = end;
  }
  return distinct(std::move(words));
}

// The rows of a column, by the references that they hold.
class ReferenceIndex {
 public:
  // It stays empty unless nearly every value is long enough to mean one record.
  ReferenceIndex(const Column& column, bool is_cut) {
    const std::size_t least_size = is_cut ? 5 : 4;
    for (std::size_t row = 0; row < column.cells.size(); ++row) {
      std::string letters = letters_in(column.at(row));
      if (letters.empty()) continue;
      const std::size_t digit = letters.find_first_of("0123456789");
      if (is_cut) letters.erase(0, digit);
      if (digit == std::string::npos || letters.size() < least_size) {
        rows_.clear();
        return;
      }
      sizes_.insert(letters.size());
      rows_.try_emplace(hash_of(letters), row);
    }
    if (10 * rows_.size() < 9 * column.filled) rows_.clear();
  }

  [[nodiscard]] bool is_empty() const { return rows_.empty(); }

  [[nodiscard]] std::optional<std::size_t> row_named_in(std::string_view written) const {
    const std::string letters = letters_in(written);
    for (std::size_t first = 0; first < letters.size(); ++first) {
      for (const std::size_t size : sizes_) {
        if (first + size > letters.size()) continue;
        const auto found = rows_.find(hash_of(std::string_view(letters).substr(first, size)));
        if (found != rows_.end()) return found->second;
      }
    }
    return std::nullopt;
  }

 private:
  absl::flat_hash_map<std::uint64_t, std::size_t> rows_;
  std::set<std::size_t, std::greater<>> sizes_;
};

class ClueFinder {
 public:
  explicit ClueFinder(const Study& study) : study_(study) {}

  std::optional<Clues> find() && {
    if (!find_amounts_and_signs()) return std::nullopt;
    for (const Side& side : study_.sides) clues_.currencies[side.index] = currency_of(side);
    if (!clues_.currencies[0] || !clues_.currencies[1]) {
      if (std::ranges::any_of(study_.sides, has_several_currencies)) return std::nullopt;
      clues_.currencies = {};
    }
    find_reference();
    find_parties();
    if (!find_dates()) return std::nullopt;
    find_texts();
    return std::move(clues_);
  }

 private:
  [[nodiscard]] SeriesLists columns_where(SeriesPtr Column::*reading,
                                          absl::FunctionRef<bool(const Column&)> holds) const {
    SeriesLists lists;
    for (const Side& side : study_.sides) {
      for (const Column& column : side.columns) {
        if (column.typed && column.filled > 0 && lists[side.index].size() < kMaxRivals &&
            holds(column)) {
          lists[side.index].push_back(column.*reading);
        }
      }
    }
    return lists;
  }

  [[nodiscard]] SeriesLists worded_columns() const {
    return columns_where(&Column::text, [](const Column& column) {
      const auto is_array = [](const Cell& cell) { return cell.kind == Captured::Kind::kArray; };
      return !column.is_amount && !column.is_date && column.doubt.empty() &&
             !column.name.has(Meaning::kCurrency, Meaning::kStatus) &&
             std::ranges::none_of(column.cells, is_array);
    });
  }

  bool find_amounts_and_signs() {
    const SeriesPair principals = {principal_amount(study_.sides[0]),
                                   principal_amount(study_.sides[1])};
    SeriesLists lists = columns_where(&Column::typed, [](const Column& column) {
      return column.is_amount && !column.is_balance &&
             !column.name.has(Meaning::kQuantity, Meaning::kFee);
    });
    for (const Side& side : study_.sides) {
      const SeriesPtr& principal = principals[side.index];
      if (principal && principal->term.form == Term::Form::kDebitAndCredit)
        lists[side.index] = {principal};
      for (const SeriesPtr& each : side.worked_out) {
        if (principal && !study_.is_copy() && each->term.minor_digits > 0 &&
            each->term.columns() == principal->term.columns()) {
          lists[side.index].push_back(each);
        }
      }
    }
    const SeriesPair amounts = best_pair(lists, [&](const SeriesPair& pair) -> std::size_t {
      if (pair[0]->term.minor_digits > 0 && pair[1]->term.minor_digits > 0) return 0;
      const std::size_t shared = count_shared(distinct(pair[0]->hashes(&Datum::loose)),
                                              distinct(pair[1]->hashes(&Datum::loose)));
      return pair == principals ? 2 * shared + 1 : shared;
    });
    if (!amounts[0]) return false;
    const Column& left = study_.column_of(*amounts[0]);
    const Column& right = study_.column_of(*amounts[1]);
    if (left.mixes_currencies || right.mixes_currencies ||
        (!left.currency.empty() && !right.currency.empty() &&
         !may_be_one_currency(left.currency, right.currency))) {
      return false;
    }
    Pairing by_size({amounts[0]->hashes(&Datum::loose), amounts[1]->hashes(&Datum::loose)});
    by_size.expect.assign(2, Expect::kOne);
    TakenColumns taken;
    for (const Side& side : study_.sides) taken.emplace_back(side.columns.size());
    // In a copy another sign or unit is damage.
    clues_.amounts = study_.is_copy() ? amounts : with_signs(study_, by_size, amounts, taken);
    return true;
  }

  // Within a tenth, whatever their signs.
  [[nodiscard]] bool have_like_amounts(const RowPair& rows) const {
    const auto size_of = [&](std::size_t side) {
      return magnitude(quantity_of(clues_.amounts[side]->numbers[rows[side]]).value_or(0));
    };
    return size_of(0) > 0 && 10 * magnitude(size_of(0) - size_of(1)) <= size_of(0);
  }

  // Numbers turn up in texts by chance too, but then the amounts have nothing to do with each
  // other.
  [[nodiscard]] RowPairs mentions_in(const Series& text, const ReferenceIndex& index) const {
    const Column& column = study_.column_of(text);
    const std::size_t stride = column.cells.size() / kEnoughRows + 1;
    RowPairs pairs;
    std::size_t found = 0;
    for (std::size_t row = 0; row < column.cells.size(); row += stride) {
      const auto named = index.row_named_in(column.at(row));
      if (!named) continue;
      ++found;
      const RowPair rows = text.side == 0 ? RowPair{row, *named} : RowPair{*named, row};
      if (have_like_amounts(rows)) pairs.push_back(rows);
    }
    const std::size_t rows = std::min(study_.sides[0].rows(), study_.sides[1].rows()) / stride;
    return 2 * pairs.size() >= found && 10 * pairs.size() >= rows ? pairs : RowPairs();
  }

  // More than the records that lack their reference could explain.
  [[nodiscard]] bool has_strange_codes(const Series& value, const Series& text,
                                       const ReferenceIndex& index) const {
    const Column& column = study_.column_of(text);
    if (!holds_codes(column)) return false;
    std::size_t strange = 0;
    for (std::size_t row = 0; row < column.cells.size(); ++row)
      strange += !column.at(row).empty() && !index.row_named_in(column.at(row)) ? 1 : 0;
    const Column& references = study_.column_of(value);
    return strange > references.cells.size() - references.filled;
  }

  void find_reference() {
    const SeriesLists lists = worded_columns();
    for (const bool is_cut : {false, true}) {
      for (const std::size_t side : {0, 1}) {
        for (const SeriesPtr& value : lists[side]) {
          const ReferenceIndex index(study_.column_of(*value), is_cut);
          if (index.is_empty()) continue;
          for (const SeriesPtr& text : lists[1 - side]) {
            RowPairs pairs = mentions_in(*text, index);
            if (pairs.size() <= mentions_.size()) continue;
            mentions_ = std::move(pairs);
            clues_.reference =
                Clues::Reference{value, text, is_cut, has_strange_codes(*value, *text, index)};
          }
        }
      }
    }
  }

  [[nodiscard]] bool is_of_reference(const SeriesPtr& series) const {
    return clues_.reference &&
           (series == clues_.reference->value || series == clues_.reference->text);
  }

  // The rows by their amounts, and by their parties if there are any.
  [[nodiscard]] Pairing by_amount_and(const SeriesPair& parties) const {
    std::vector<Hashes> keys(2);
    for (const std::size_t side : {0, 1}) {
      const std::vector<Datum>& amounts = clues_.amounts[side]->data;
      for (std::size_t row = 0; row < amounts.size(); ++row) {
        const Datum& party = parties[side] ? parties[side]->data[row] : amounts[row];
        const bool is_known = amounts[row].state == Datum::State::kRead && party.loose != 0;
        keys[side].push_back(is_known ? mix(amounts[row].exact, party.exact) : 0);
      }
    }
    return Pairing(keys);
  }

  // Rows with equal amounts nearly always have it in common.
  void find_parties() {
    constexpr std::size_t kMostRowsOfParty = 20;
    const std::size_t equal = by_amount_and({}).shared_rows();
    clues_.parties = best_pair(worded_columns(), [&](const SeriesPair& pair) -> std::size_t {
      if (is_of_reference(pair[0]) || is_of_reference(pair[1])) return 0;
      const std::size_t shared = count_shared(distinct(pair[0]->hashes(&Datum::exact)),
                                              distinct(pair[1]->hashes(&Datum::exact)));
      return shared > 1 && equal > 0 && 5 * by_amount_and(pair).shared_rows() >= 4 * equal ? shared
                                                                                           : 0;
    });
    clues_.has_small_parties = std::ranges::all_of(clues_.parties, [](const SeriesPtr& party) {
      return party &&
             party->data.size() <= kMostRowsOfParty * distinct(party->hashes(&Datum::exact)).size();
    });
    const Pairing pairing = by_amount_and(clues_.parties);
    for (const std::size_t key : pairing.shared_keys(0, 1)) {
      if (pairing.rows(0, key).size() + pairing.rows(1, key).size() > 2) continue;
      lone_pairs_.push_back({pairing.rows(0, key).front(), pairing.rows(1, key).front()});
    }
    const Side& shorter = *std::ranges::min_element(study_.sides, {}, &Side::records);
    clues_.unequal_records = shorter.records * (shorter.rows() - equal) / shorter.rows();
  }

  // Those whose second date is from `least` to `most` days after the first.
  static std::size_t count_apart(const SeriesPair& dates, const RowPairs& pairs, int least,
                                 int most) {
    const Quantity day = kDay * unit_of_scale(9);
    return std::ranges::count_if(pairs, [&](const RowPair& rows) {
      const auto first = quantity_of(dates[0]->numbers[rows[0]]).value_or(0);
      const auto second = quantity_of(dates[1]->numbers[rows[1]]).value_or(0);
      return first != 0 && second - first >= least * day && second - first <= most * day;
    });
  }

  // False if each side has dates, and none can be used: any two periods would then agree.
  bool find_dates() {
    const SeriesLists all =
        columns_where(&Column::typed, [](const Column& column) { return column.is_date; });
    SeriesPair& dates = clues_.dates = best_pair(all, [&](const SeriesPair& pair) -> std::size_t {
      if (pair[0]->type() != FieldType::kTime || pair[1]->type() != FieldType::kTime) return 0;
      return std::min(pair[0]->read(), pair[1]->read()) + count_apart(pair, lone_pairs_, -3, 3);
    });
    if (!dates[0]) return all[0].empty() || all[1].empty();
    if (dates[0]->has_fractions != dates[1]->has_fractions)
      dates = with_step(study_, dates, study_.sides.front().day_step);
    find_window();
    return true;
  }

  // A rent recurs, so only references can show that records are a month apart.
  void find_window() {
    constexpr int kUnderAMonth = 21;
    constexpr std::size_t kLeastMentions = 10;
    constexpr std::size_t kLeastForDirection = 50;
    const bool is_proven = mentions_.size() >= kLeastMentions;
    const RowPairs& pairs = is_proven ? mentions_ : lone_pairs_;
    const auto within = [&](int days) { return count_apart(clues_.dates, pairs, -days, days); };
    int& days = clues_.days = 3;
    for (const int wider : {7, 14, kUnderAMonth, 45, 90}) {
      const std::size_t gain = within(wider) - within(days);
      if ((is_proven || wider <= kUnderAMonth) && 32 * gain > within(days) &&
          gain >= std::min<std::size_t>(3, within(days) + 1)) {
        days = wider;
      }
    }
    // As many meet by chance in the window as in one of its width between two months.
    const std::size_t far = count_apart(clues_.dates, lone_pairs_, 35, 35 + kUnderAMonth) +
                            count_apart(clues_.dates, lone_pairs_, -35 - kUnderAMonth, -35);
    const std::size_t by_chance = far * static_cast<std::size_t>(days) / kUnderAMonth;
    clues_.may_meet_by_chance = days > kUnderAMonth || 100 * by_chance > lone_pairs_.size();
    const std::size_t earlier = within(days) - count_apart(clues_.dates, pairs, 0, days);
    const std::size_t later = within(days) - count_apart(clues_.dates, pairs, -days, 0);
    if (std::max(earlier, later) >= kLeastForDirection + by_chance &&
        std::min(earlier, later) <= by_chance) {
      clues_.direction = later > earlier ? 1 : -1;
    }
  }

  // Rows with equal amounts share a word far more often than others do.
  void find_texts() {
    const std::size_t count = std::min(lone_pairs_.size(), kEnoughRows);
    const SeriesLists lists = worded_columns();
    absl::flat_hash_map<const Series*, std::vector<Hashes>> words;
    for (const std::size_t side : {0, 1}) {
      for (const SeriesPtr& text : lists[side]) {
        std::vector<Hashes>& own = words[text.get()];
        for (std::size_t i = 0; i < count; ++i) {
          const RowPair& rows = lone_pairs_[i * lone_pairs_.size() / count];
          own.push_back(long_words_in(study_.column_of(*text).at(rows[side])));
        }
      }
    }
    clues_.texts = best_pair(lists, [&](const SeriesPair& pair) -> std::size_t {
      const auto& reference = clues_.reference;
      if (pair == clues_.parties || (reference && pair[reference->value->side] == reference->value))
        return 0;
      const auto alike = [&](std::size_t shift) {
        std::size_t sum = 0;
        for (std::size_t i = 0; i < count; ++i) {
          const Hashes& other = words.at(pair[1].get())[(i + shift) % count];
          sum += count_shared(words.at(pair[0].get())[i], other);
        }
        return sum;
      };
      const std::size_t gain = alike(0) - std::min(alike(0), alike(count / 2));
      return 4 * gain >= count ? gain : 0;
    });
  }

  const Study& study_;
  Clues clues_;
  RowPairs mentions_;    // some of those that the reference joins
  RowPairs lone_pairs_;  // that are alone in having their amount and party
};

}  // namespace

bool has_several_currencies(const Side& side) {
  const SeriesPtr currency = currency_of(side);
  return currency && distinct(currency->hashes(&Datum::loose)).size() > 1;
}

std::optional<Clues> find_clues(const Study& study) { return ClueFinder(study).find(); }

}  // namespace recon::init
