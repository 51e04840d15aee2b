#include "app/init/comparable.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "formats/notation/values.h"

namespace recon::init {
namespace {

// As a column of fixed width is, unlike one in which some values have gained a space.
bool is_padded(const Column& column) {
  const auto padded = std::ranges::count_if(
      column.cells, [](const Cell& cell) { return trim(cell.text).size() < cell.text.size(); });
  return padded > 1 && 2 * static_cast<std::size_t>(padded) >= column.cells.size();
}

bool writes_null_as_escape(const Column& column) {
  return std::ranges::count(column.null_words, "\\N") > 0;
}

class Comparer {
 public:
  Comparer(const Study& study, const Pairing& pairing, SeriesPair pair)
      : study_(study),
        pairing_(pairing),
        pair_(std::move(pair)),
        left_(study.column_of(*pair_[0])),
        right_(study.column_of(*pair_[1])),
        is_copy_(study.kinship(pair_[0]->side, pair_[1]->side).is_copy &&
                 study.are_namesakes(*pair_[0], *pair_[1])) {}

  SharedField field(const TakenColumns& taken, std::vector<std::string>& remarks) {
    if (pair_[0]->type() != pair_[1]->type() || differ_in_currency(remarks) ||
        is_better_as_text()) {
      pair_ = {left_.text, right_.text};
    }
    bool ignores_case = false;
    if (pair_[0]->type() == FieldType::kText) {
      level_texts();
      ignores_case = !is_copy_ && left_.name.has(Meaning::kCurrency) &&
                     agreeing(with_step(study_, pair_, "case: upper")) > agreeing(pair_);
    } else if (is_copy_) {
      // Its signs, units and times of day have no reason to have changed.
    } else if (pair_[0]->type() == FieldType::kDecimal) {
      if (study_.is_amount(*pair_[0]) || study_.is_amount(*pair_[1])) {
        pair_ = with_signs(study_, pairing_, pair_, taken);
      }
    } else if (pair_[0]->has_fractions != pair_[1]->has_fractions) {
      pair_ = with_step(study_, pair_, study_.sides.front().day_step);
    }
    const SeriesPair judged = ignores_case ? with_step(study_, pair_, "case: upper") : pair_;
    return {{pair_[0], pair_[1]}, pairing_.compare(*judged[0], *judged[1]), ignores_case};
  }

 private:
  [[nodiscard]] std::size_t agreeing(const SeriesPair& pair) const {
    return pairing_.compare(*pair[0], *pair[1]).agreeing;
  }
  [[nodiscard]] bool are_columns() const {
    return pair_[0]->term.form == Term::Form::kColumn && pair_[1]->term.form == Term::Form::kColumn;
  }

  // As numbers, $5 would agree with €5.
  bool differ_in_currency(std::vector<std::string>& remarks) const {
    if (!are_columns() || left_.currency.empty() || right_.currency.empty()) return false;
    if (left_.mixes_currencies || right_.mixes_currencies) return true;
    if (may_be_one_currency(left_.currency, right_.currency)) return false;
    remarks.push_back(fmt::format("{} is in {}, but {} is in {}, so they are compared as text.",
                                  study_.describe(*pair_[1]), right_.currency.substr(0, 3),
                                  study_.describe(*pair_[0]), left_.currency.substr(0, 3)));
    return true;
  }

  // What cannot be read agrees with nothing, not even itself; and labels must not be added up.
  [[nodiscard]] bool is_better_as_text() const {
    if (pair_[0]->type() == FieldType::kText || !are_columns()) return false;
    const bool are_labels = pair_[0]->type() == FieldType::kDecimal &&
                            !study_.is_amount(*pair_[0]) && !study_.is_amount(*pair_[1]);
    return (are_labels || (pair_[0]->odd > 0 && pair_[1]->odd > 0)) &&
           agreeing({left_.text, right_.text}) > agreeing(pair_);
  }

  void adopt_if_better(const SeriesPair& other) {
    if (agreeing(other) > agreeing(pair_)) pair_ = other;
  }

  void level_texts() {
    // CSV has no null but the empty cell, or the \N of a database's dump.
    const auto is_csv = [this](std::size_t i) {
      return study_.sides[pair_[i]->side].input->is_csv();
    };
    if (writes_null_as_escape(left_) != writes_null_as_escape(right_)) {
      const Column& other = writes_null_as_escape(left_) ? right_ : left_;
      const Column& escaped = writes_null_as_escape(left_) ? left_ : right_;
      const auto is_empty = [](const Cell& cell) { return cell.text.empty(); };
      if (std::ranges::none_of(escaped.cells, is_empty) &&
          std::ranges::any_of(other.cells, is_empty)) {
        adopt_if_better(with_step(study_, pair_, "nulls: " + yaml_list({"", "\\N"})));
      }
    } else if (is_csv(0) != is_csv(1) && pair_[0]->nulls + pair_[1]->nulls > 0) {
      adopt_if_better(with_step(study_, pair_, "nulls: " + yaml_list({""})));
    }
    SeriesPair trimmed = pair_;
    for (SeriesPtr& series : trimmed) {
      if (is_padded(study_.column_of(*series))) {
        series = study_.read(*series, series->term.with("trim: true"));
      }
    }
    // Two columns that are padded alike are compared as they are.
    if (trimmed != pair_ && 2 * agreeing(pair_) <= agreeing(trimmed)) adopt_if_better(trimmed);
  }

  const Study& study_;
  const Pairing& pairing_;
  SeriesPair pair_;
  const Column& left_;
  const Column& right_;
  bool is_copy_;
};

}  // namespace

SeriesPair with_step(const Study& study, const SeriesPair& pair, const std::string& step) {
  return {study.read(*pair[0], pair[0]->term.with(step)),
          study.read(*pair[1], pair[1]->term.with(step))};
}

SharedField make_comparable(const Study& study, const Pairing& pairing, SeriesPair pair,
                            const TakenColumns& taken, std::vector<std::string>& remarks) {
  return Comparer(study, pairing, std::move(pair)).field(taken, remarks);
}

}  // namespace recon::init
