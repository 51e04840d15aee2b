#include "app/init/signs.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace recon::init {
namespace {

constexpr std::size_t kMaxSignWords = 16;
constexpr std::size_t kMaxTriedSignColumns = 16;

class SignFinder {
 public:
  SignFinder(const Study& study, const Pairing& pairing, const TakenColumns& taken, bool keeps_left)
      : study_(study), pairing_(pairing), taken_(taken), keeps_left_(keeps_left) {}

  [[nodiscard]] SeriesPair find(const SeriesPair& plain) const {
    SeriesPair best = turned_alike(plain);
    // A side that says which rows are debits is believed even where fewer keys then agree, or a
    // refund that was booked as income would pass.
    const SeriesPair known = {keeps_left_ ? plain[0] : with_known_words(plain[0]),
                              with_known_words(plain[1])};
    if (known != plain && !share_their_words(known)) {
      SeriesPair worded = turned_alike(known);
      if (4 * (agreeing(worded) + 1) > 3 * agreeing(best)) return worded;
    }
    for (const std::size_t side : {1, 0}) {
      if (side == 0 && keeps_left_) break;
      SeriesPair learnt = plain;
      learnt[side] = with_learnt_words(plain[side], *plain[1 - side]);
      if (learnt == plain) continue;
      const std::optional<Term::Signs>& signs = learnt[side]->term.signs;
      const bool has_reversals = std::ranges::any_of(signs->negative, is_reversal_word) ||
                                 std::ranges::any_of(signs->positive, is_reversal_word);
      const std::size_t gain = agreeing(learnt);
      if (has_reversals ? 2 * gain > agreeing(best) : gain > agreeing(best) + 1) return learnt;
    }
    return best;
  }

 private:
  [[nodiscard]] std::size_t agreeing(const SeriesPair& pair) const {
    return pairing_.compare(*pair[0], *pair[1]).agreeing;
  }

  [[nodiscard]] bool lacks_signs(const Series& series) const {
    const Column& column = study_.column_of(series);
    return !series.has_negatives && !series.term.signs && series.term.form == Term::Form::kColumn &&
           !column.is_balance && !column.name.has(Meaning::kQuantity) &&
           !is_through_array(study_.sides[series.side].path(series.term.column()));
  }

  [[nodiscard]] std::vector<std::size_t> columns_of_words(const Side& side) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < side.columns.size() && found.size() < kMaxTriedSignColumns; ++i) {
      const Column& column = side.columns[i];
      if (column.text && !taken_[side.index][i] && !column.is_date &&
          !is_through_array(side.path(i)) && !column.words(kMaxSignWords).empty()) {
        found.push_back(i);
      }
    }
    return found;
  }

  [[nodiscard]] SeriesPtr with_known_words(const SeriesPtr& series) const {
    if (!lacks_signs(*series)) return series;
    const Side& side = study_.sides[series->side];
    for (const std::size_t i : columns_of_words(side)) {
      Term term = series->term;
      Term::Signs& signs = term.signs.emplace(Term::Signs{i});
      std::size_t unknown = 0;
      for (std::size_t row = 0; row < side.rows() && 10 * unknown <= side.rows(); ++row) {
        const std::string word(side.columns[i].at(row));
        if (std::ranges::count(signs.negative, word) + std::ranges::count(signs.positive, word) >
            0) {
          continue;
        }
        if (sign_word(word)) {
          signs.add_known(word);
        } else if (series->data[row].loose != 0) {
          ++unknown;  // and its row will be rejected
        }
      }
      if (!signs.negative.empty() && 10 * unknown <= side.rows()) return side.read(term);
    }
    return series;
  }

  // Then the two columns are compared themselves.
  [[nodiscard]] bool share_their_words(const SeriesPair& pair) const {
    const auto words_of = [&](const SeriesPtr& series) {
      const std::optional<Term::Signs>& signs = series->term.signs;
      return signs && signs->column ? study_.sides[series->side].columns[*signs->column].text
                                    : nullptr;
    };
    const SeriesPtr left = words_of(pair[0]);
    const SeriesPtr right = words_of(pair[1]);
    if (!left || !right) return false;
    const Agreement agreement = pairing_.compare(*left, *right);
    return study_.are_namesakes(*left, *right) && 2 * agreement.agreeing >= agreement.compared;
  }

  // Words such as Sale and Fee mean what most of their rows have on the other side, if they have
  // several. A refund goes the other way than the commonest, whatever that side says.
  [[nodiscard]] SeriesPtr with_learnt_words(const SeriesPtr& series, const Series& partner) const {
    const auto is_type = [](const Column& column) { return column.name.has(Meaning::kType); };
    // Without signs, that side may tell its refunds by a word too.
    if (!lacks_signs(*series) ||
        (!partner.has_negatives &&
         std::ranges::any_of(study_.sides[partner.side].columns, is_type))) {
      return series;
    }
    const Side& side = study_.sides[series->side];
    const Series other = pairing_.fold(partner);
    std::optional<Term::Signs> best;
    std::size_t fewest = kMaxSignWords + 1;
    for (const std::size_t i : columns_of_words(side)) {
      std::map<std::string, std::array<std::size_t, 2>> votes;  // positive, negative
      for (const std::size_t key : pairing_.shared_keys(side.index, partner.side)) {
        const std::size_t row = pairing_.rows(side.index, key).front();
        if (series->data[row].loose != other.data[key].loose) continue;
        ++votes[fold_case(side.columns[i].at(row))][other.numbers[key].units < 0 ? 1 : 0];
      }
      Term::Signs signs{i};
      std::size_t all = 0;
      std::size_t outvoted = 0;
      const auto commonest = std::ranges::max_element(
          votes, {}, [](const auto& each) { return each.second[0] + each.second[1]; });
      for (const auto& [word, both] : votes) {
        if (is_reversal_word(word) && !is_reversal_word(commonest->first)) {
          const auto& [plus, minus] = commonest->second;
          (minus > plus ? signs.positive : signs.negative).push_back(word);
        } else if (both[0] + both[1] > 1) {
          (both[1] > both[0] ? signs.negative : signs.positive).push_back(word);
        }
        all += both[0] + both[1];
        outvoted += std::min(both[0], both[1]);
      }
      const bool is_about_signs = votes.size() == 2 || side.columns[i].name.has(Meaning::kStatus);
      if (is_about_signs && !signs.negative.empty() && !signs.positive.empty() &&
          all >= 2 * votes.size() && 5 * outvoted <= all && votes.size() + outvoted < fewest) {
        fewest = votes.size() + outvoted;
        best = std::move(signs);
      }
    }
    Term term = series->term;
    term.signs = best;
    return best ? side.read(term) : series;
  }

  // Reverses one where nearly all signs are opposite, which is a convention and not a fault.
  [[nodiscard]] SeriesPair turned_alike(const SeriesPair& pair) const {
    const auto has_own_signs = [](const SeriesPtr& series) {
      return series->term.signs || series->term.form == Term::Form::kDebitAndCredit;
    };
    const Agreement as_it_is = pairing_.compare(*pair[0], *pair[1]);
    if (2 * as_it_is.agreeing >= as_it_is.compared) return pair;
    const bool turns_left = !keeps_left_ && has_own_signs(pair[0]) && !has_own_signs(pair[1]);
    SeriesPair turned = pair;
    SeriesPtr& series = turned[turns_left ? 0 : 1];
    series = study_.read(*series, series->term.reversed());
    const std::size_t gain = agreeing(turned);
    return gain > 2 * as_it_is.agreeing && 2 * gain > as_it_is.alike ? turned : pair;
  }

  const Study& study_;
  const Pairing& pairing_;
  const TakenColumns& taken_;
  bool keeps_left_;
};

}  // namespace

SeriesPair with_signs(const Study& study, const Pairing& pairing, const SeriesPair& amounts,
                      const TakenColumns& taken, bool keeps_left) {
  return SignFinder(study, pairing, taken, keeps_left).find(amounts);
}

}  // namespace recon::init
