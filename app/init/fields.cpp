#include "app/init/fields.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "app/init/comparable.h"
#include "base/terminal.h"
#include "base/text.h"

namespace recon::init {
namespace {

int intricacy(const Term& term) {
  return (term.form == Term::Form::kSum ? 2 : 0) + (term.minor_digits > 0 ? 1 : 0);
}

// Pairs the columns of two sides, the surest first.
class FieldFinder {
 public:
  FieldFinder(const Study& study, const Key& key, std::size_t left, std::size_t right,
              FieldChoice& choice)
      : study_(study),
        pairing_(key.pairing),
        left_(study.sides[left]),
        right_(study.sides[right]),
        kinship_(study.kinship(left, right)),
        shared_(pairing_.shared_keys(left, right)),
        choice_(choice),
        taken_(key.taken),
        needs_dates_(key.has_amount && !key.has_identifier) {
    for (const SharedField& field : choice.fields) {
      if (part_of(field, left) && part_of(field, right)) {
        for (const SeriesPtr& part : field.parts) take(*part);
      }
    }
  }

  void find() {
    const std::vector<SeriesPair> namesakes = all_namesakes();
    for (const SeriesPair& pair : namesakes) {
      if (is_free(pair) && mean_the_same(pair)) add(pair);
    }
    for (const SeriesPair& pair : alike_in_values()) {
      if (is_free(pair)) add(pair);
    }
    const bool is_renamed_copy = are_in_step();
    for (const SeriesPair& pair : namesakes) {
      if (is_free(pair) && (is_renamed_copy || !set_aside_as_unrelated(pair))) add(pair);
    }
    for (std::size_t i = 0; is_renamed_copy && i < left_.columns.size(); ++i) {
      const SeriesPair pair = {left_.columns[i].typed, right_.columns[i].typed};
      if (pair[0] && pair[1] && is_free(pair)) add(pair);
    }
    add_currencies();
    if (needs_dates_) add_dates();
    // Amounts that never agree are the worst of breaks, and no reason to compare none.
    const SeriesPair amounts = {principal_amount(left_), principal_amount(right_)};
    if (amounts[0] && amounts[1] && is_free(amounts)) add(amounts);
  }

 private:
  static SeriesPtr part_of(const SharedField& field, std::size_t side) {
    const auto found = std::ranges::find(field.parts, side, &Series::side);
    return found == field.parts.end() ? nullptr : *found;
  }

  [[nodiscard]] bool is_free(const Series& series) const {
    return std::ranges::none_of(series.term.columns(),
                                [&](std::size_t column) { return taken_[series.side][column]; });
  }
  [[nodiscard]] bool is_free(const SeriesPair& pair) const {
    return is_free(*pair[0]) && is_free(*pair[1]);
  }
  void take(const Series& series) {
    for (const std::size_t column : series.term.columns()) {
      taken_[series.side][column] = true;
      choice_.taken[series.side][column] = true;
    }
  }

  // Whether most columns have partners, and the rest stand in the same places. That is one table
  // under other names, so the rest are damaged.
  [[nodiscard]] bool are_in_step() const {
    constexpr std::size_t kLeastColumns = 6;
    const std::vector<bool>& own = taken_[left_.index];
    return own.size() >= kLeastColumns && own == taken_[right_.index] &&
           4 * static_cast<std::size_t>(std::ranges::count(own, false)) <= own.size() &&
           !left_.input->is_statement;
  }

  // A third side joins the field of two that it meets on the same terms.
  void add(const SeriesPair& pair) {
    SharedField field = make_comparable(study_, pairing_, pair, taken_, choice_.remarks);
    for (const SeriesPtr& part : field.parts) take(*part);
    for (std::size_t i = 0; study_.sides.size() > 2 && i < 2; ++i) {
      const Series& known = *field.parts[i];
      const Side& side = study_.sides[known.side];
      for (SharedField& other : choice_.fields) {
        const SeriesPtr own = part_of(other, known.side);
        if (own && own->term.column() == known.term.column() && own->type() == known.type() &&
            other.ignores_case == field.ignores_case && !part_of(other, field.parts[1 - i]->side) &&
            side.yaml(own->term) == side.yaml(known.term)) {
          other.parts.push_back(field.parts[1 - i]);
          return;
        }
      }
    }
    choice_.fields.push_back(std::move(field));
  }

  // Money first, since a column of signs belongs to it.
  [[nodiscard]] std::vector<SeriesPair> all_namesakes() const {
    std::vector<SeriesPair> pairs;
    for (std::size_t i = 0; i < left_.columns.size(); ++i) {
      if (const auto other = kinship_.namesakes[i]) {
        pairs.push_back({left_.columns[i].typed, right_.columns[*other].typed});
      }
    }
    std::ranges::stable_partition(pairs, [this](const SeriesPair& pair) {
      return study_.column_of(*pair[0]).is_amount &&
             study_.column_of(*pair[0]).name.has(Meaning::kMoney);
    });
    return pairs;
  }

  [[nodiscard]] Agreement compare_as_written(const SeriesPair& pair) const {
    return pair[0]->type() == pair[1]->type() ? pairing_.compare(*pair[0], *pair[1])
                                              : pairing_.compare(*study_.column_of(*pair[0]).text,
                                                                 *study_.column_of(*pair[1]).text);
  }

  // Otherwise a column of another name may have the better claim.
  [[nodiscard]] bool mean_the_same(const SeriesPair& namesakes) const {
    const Meanings& name = study_.column_of(*namesakes[0]).name;
    const auto has_net = [](const Side& side) {
      const SeriesPtr amount = principal_amount(side);
      return amount && amount->term.form == Term::Form::kDebitAndCredit;
    };
    // The bank's debits may be the books' credits.
    if (name.has(Meaning::kDebit, Meaning::kCredit) && has_net(left_) && has_net(right_)) {
      const Agreement texts = pairing_.compare(*study_.column_of(*namesakes[0]).text,
                                               *study_.column_of(*namesakes[1]).text);
      return 4 * std::max(compare_as_written(namesakes).agreeing, texts.agreeing) >=
             3 * texts.compared;
    }
    if (kinship_.is_copy && !name.has(Meaning::kProse)) return true;
    const Agreement agreement = compare_as_written(namesakes);
    const bool are_instants = namesakes[0]->type() == FieldType::kTime &&
                              namesakes[0]->has_fractions && namesakes[1]->has_fractions;
    return 4 * (are_instants ? agreement.agreeing : agreement.alike) >= agreement.filled;
  }

  [[nodiscard]] std::vector<SeriesPtr> free_series(const Side& side) const {
    std::vector<SeriesPtr> all = side.worked_out;
    for (const Column& column : side.columns) all.push_back(column.typed);
    std::erase_if(all, [&](const SeriesPtr& series) {
      return !series || !is_free(*series) ||
             (are_other_formats(left_, right_) &&
              is_up_to_format(side.path(series->term.column())));
    });
    return all;
  }

  // What it has for each of some keys, and for runs of them, which tell columns of few values
  // apart.
  [[nodiscard]] Hashes tokens_of(const Series& series) const {
    constexpr std::size_t kEnoughKeys = 256;
    constexpr std::size_t kRun = 8;
    const std::vector<Datum> data = pairing_.fold(series).data;
    const std::size_t stride = shared_.size() / kEnoughKeys + 1;
    Hashes tokens;
    std::uint64_t run = 0;
    for (std::size_t at = 0, count = 1; at < shared_.size(); at += stride, ++count) {
      const std::uint64_t value = data[shared_[at]].loose;
      if (value != 0) tokens.push_back(mix(at, value));
      if (value != 0) run = mix(run, tokens.back());
      if (count % kRun == 0) tokens.push_back(std::exchange(run, 0));
    }
    return distinct(std::move(tokens));
  }

  // How strongly values say that two columns of different names mean the same; 0 if too weakly.
  [[nodiscard]] std::size_t evidence_for(const SeriesPair& pair) const {
    const Term& left = pair[0]->term;
    const Term& right = pair[1]->term;
    const bool is_plain = !left.is_worked_out() && !right.is_worked_out();
    if ((left.type != right.type && !is_plain) || (intricacy(left) > 0 && intricacy(right) > 0))
      return 0;
    const Agreement agreement = compare_as_written(pair);
    if (left.type == FieldType::kTime && pair[0]->has_fractions && pair[1]->has_fractions) {
      // Two things may happen on one day.
      return 2 * agreement.agreeing >= agreement.compared && agreement.alike > 0
                 ? agreement.alike + 1
                 : 0;
    }
    const bool mostly_agree =
        2 * agreement.alike >= agreement.filled && 3 * agreement.beyond_chance() >= 1;
    const bool is_damaged = intricacy(left) + intricacy(right) == 0 &&
                            left.type != FieldType::kTime && agreement.alike >= 2 &&
                            10 * agreement.alike >= agreement.filled &&
                            static_cast<double>(agreement.alike) >= 4 * agreement.by_chance;
    return mostly_agree || is_damaged ? agreement.alike : 0;
  }

  [[nodiscard]] std::vector<SeriesPair> alike_in_values() const {
    const std::array series = {free_series(left_), free_series(right_)};
    std::array<std::vector<Hashes>, 2> tokens;
    for (std::size_t i = 0; i < 2; ++i) {
      for (const SeriesPtr& each : series[i]) tokens[i].push_back(tokens_of(*each));
    }
    const auto overlaps = find_overlaps(tokens[0], tokens[1]);
    std::vector<std::pair<std::pair<std::size_t, int>, SeriesPair>> found;
    for (std::size_t i = 0; i < overlaps.size(); ++i) {
      for (const Overlap& overlap : overlaps[i]) {
        const SeriesPair pair = {series[0][i], series[1][overlap.right]};
        const std::size_t evidence = evidence_for(pair);
        int merit = 0;
        for (const SeriesPtr& each : pair) {
          merit += (each->term.form == Term::Form::kDebitAndCredit ? 1 : 0) - intricacy(each->term);
        }
        if (evidence > 0) found.emplace_back(std::pair(evidence, merit), pair);
      }
    }
    std::ranges::stable_sort(found, std::greater(), [](const auto& each) { return each.first; });
    std::vector<SeriesPair> pairs;
    pairs.reserve(found.size());
    for (auto& [rank, pair] : found) pairs.push_back(std::move(pair));
    return pairs;
  }

  // Whether the values of the one could be those of the other, damaged, moved or lost.
  [[nodiscard]] bool may_be_damage(const SeriesPair& texts) const {
    constexpr std::size_t kBeginning = 3;
    const Hashes own = distinct(texts[0]->hashes(&Datum::loose));
    const Hashes other = distinct(texts[1]->hashes(&Datum::loose));
    const std::size_t fewest = std::min(own.size(), other.size());
    if (kinship_.is_copy ? fewest <= 1 || count_shared(own, other) > 0
                         : 2 * count_shared(own, other) > fewest) {
      return true;
    }
    const auto beginning = [&](const SeriesPtr& text, std::size_t key) {
      const std::string_view cell =
          study_.column_of(*text).at(pairing_.rows(text->side, key).front());
      return absl::AsciiStrToLower(std::string(cell.substr(0, kBeginning)));
    };
    const auto begin_alike = [&](std::size_t key) {
      return beginning(texts[0], key) == beginning(texts[1], key);
    };
    return 2 * static_cast<std::size_t>(std::ranges::count_if(shared_, begin_alike)) >=
           shared_.size();
  }

  [[nodiscard]] bool are_equally_far_apart(const SeriesPair& times) const {
    const Series own = pairing_.fold(*times[0]);
    const Series other = pairing_.fold(*times[1]);
    Hashes gaps;
    for (const std::size_t key : shared_) {
      gaps.push_back(
          Datum::of_number({own.numbers[key].units - other.numbers[key].units, 0}).exact);
    }
    return distinct(gaps).size() <= 2;  // with summer time
  }

  // A statement and the books may have the same few names, and yet each its own words.
  [[nodiscard]] bool may_be_two_ledgers() const {
    return principal_amount(left_) != nullptr &&
           all_namesakes().size() <= Kinship::kMostLedgerNames;
  }

  // Each system has its own ids, words and clock, and may call them by the same name.
  bool set_aside_as_unrelated(const SeriesPair& pair) {
    constexpr std::size_t kLeastKeys = 3;
    const Column& left = study_.column_of(*pair[0]);
    const Column& right = study_.column_of(*pair[1]);
    const Agreement agreement = compare_as_written(pair);
    bool is_unrelated = false;
    if (pair[0]->type() == FieldType::kTime && pair[1]->type() == FieldType::kTime) {
      is_unrelated = !kinship_.is_copy && pair[0]->has_fractions && pair[1]->has_fractions &&
                     !are_equally_far_apart(pair);
    } else if (!left.is_amount && !right.is_amount) {
      const bool is_own =
          kinship_.is_copy ? left.name.has(Meaning::kProse) && may_be_two_ledgers()
                           : left.name.has(Meaning::kProse, Meaning::kIdentifier, Meaning::kStatus);
      is_unrelated = is_own && !may_be_damage({left.text, right.text});
    }
    if (!is_unrelated || agreement.filled < kLeastKeys) return false;
    choice_.remarks.push_back(fmt::format(
        "Not compared: {} and {} agree for {} of {}, so each side seems to have its own.",
        study_.describe(*pair[0]), study_.describe(*pair[1]), with_thousands(agreement.agreeing),
        counted(agreement.compared, "key")));
    for (const SeriesPtr& series : pair) take(*series);
    return true;
  }

  // Unless the key or a field has some already.
  void add_dates() {
    SeriesPair pair;
    for (const std::size_t place : {0, 1}) {
      for (const Column& column : (place == 0 ? left_ : right_).columns) {
        if (!column.typed || column.typed->type() != FieldType::kTime) continue;
        if (!is_free(*column.typed)) return;
        if (!pair[place]) pair[place] = column.typed;
      }
    }
    if (pair[0] && pair[1]) add(pair);
  }

  // A currency hardly varies, so its values cannot show its partner.
  void add_currencies() {
    const SeriesPair pair = {currency_of(left_), currency_of(right_)};
    if (pair[0] && pair[1] && is_free(pair)) add(pair);
  }

  const Study& study_;
  const Pairing& pairing_;
  const Side& left_;
  const Side& right_;
  const Kinship& kinship_;
  std::vector<std::size_t> shared_;  // keys
  FieldChoice& choice_;
  TakenColumns taken_;  // between these two sides
  bool needs_dates_;    // since its key may recur in any period
};

// One break changes every later balance. Without a break, a difference there is the only sign of
// one.
void set_aside_running_balances(const Study& study, const Pairing& pairing, FieldChoice& choice) {
  const auto runs = [&study](const SharedField& field) {
    return std::ranges::all_of(field.parts, [&study](const SeriesPtr& part) {
      return study.column_of(*part).is_running_total;
    });
  };
  const bool has_cause =
      pairing.shared() < pairing.keys() ||
      std::ranges::any_of(choice.fields, [&](const SharedField& field) {
        return study.is_amount(*field.parts[0]) && !runs(field) && field.agreement.differing() > 0;
      });
  std::erase_if(choice.fields, [&](const SharedField& field) {
    if (!has_cause || !runs(field) || field.agreement.differing() == 0) return false;
    choice.remarks.push_back(fmt::format(
        "Not compared: {} is a running balance, which repeats each break in all later rows. It "
        "differs for {} of {}.",
        study.describe(*field.parts[0]), with_thousands(field.agreement.differing()),
        counted(field.agreement.compared, "key")));
    return true;
  });
}

}  // namespace

FieldChoice choose_fields(const Study& study, const Key& key) {
  FieldChoice choice{.taken = key.taken};
  for (std::size_t left = 0; left < study.sides.size(); ++left) {
    for (std::size_t right = left + 1; right < study.sides.size(); ++right) {
      FieldFinder(study, key, left, right, choice).find();
    }
  }
  set_aside_running_balances(study, key.pairing, choice);
  // The first decimal is what a break is worth.
  const SeriesPtr principal = principal_amount(study.sides.front());
  std::ranges::stable_sort(choice.fields, {}, [&](const SharedField& field) {
    const Series& first = *field.parts.front();
    const bool is_principal =
        principal && first.side == 0 && first.term.column() == principal->term.column();
    return std::tuple(!is_principal, first.side, first.term.column());
  });
  return choice;
}

}  // namespace recon::init
