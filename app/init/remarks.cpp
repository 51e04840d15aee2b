#include "app/init/remarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "app/init/comparable.h"
#include "base/terminal.h"

namespace recon::init {
namespace {

// Of the ways to relax a comparison, the one under which most keys agree; the strictest of equals.
class Relaxation {
 public:
  Relaxation(const Study& study, const Pairing& pairing, const SharedField& field)
      : study_(study),
        pairing_(pairing),
        pair_{field.parts[0], field.parts[1]},
        strict_(field.agreement.agreeing),
        best_(strict_) {
    if (field.type() == FieldType::kText) try_for_text();
    if (field.type() == FieldType::kDecimal) try_for_numbers();
    if (field.type() == FieldType::kTime) try_for_times();
  }

  [[nodiscard]] std::string text() const {
    if (best_ == strict_) return {};
    return fmt::format(" With {}, {} of those would agree.", setting_,
                       with_thousands(best_ - strict_));
  }

 private:
  void offer(std::string setting, std::size_t agreeing) {
    if (agreeing <= best_) return;
    best_ = agreeing;
    setting_ = std::move(setting);
  }

  void offer(std::string setting, const SeriesPair& pair) {
    offer(std::move(setting), pairing_.compare(*pair[0], *pair[1]).agreeing);
  }

  void offer_step(const std::string& step) {
    const std::string name = step.substr(0, step.find(':') + 1);
    const auto has_it = [&name](const SeriesPtr& series) {
      return std::ranges::any_of(series->term.steps,
                                 [&name](const std::string& own) { return own.starts_with(name); });
    };
    if (std::ranges::none_of(pair_, has_it)) {
      offer(fmt::format("`{}` on both sides", step), with_step(study_, pair_, step));
    }
  }

  void offer_term(std::size_t place, const Term& term) {
    const Side& side = study_.sides[pair_[place]->side];
    SeriesPair other = pair_;
    other[place] = side.read(term);
    offer(fmt::format("`{}` for {}", side.yaml(term), side.input->name), other);
  }

  void offer_tolerance(const std::string& text, const Decimal& amount) {
    const Series left = pairing_.fold(*pair_[0]);
    const Series right = pairing_.fold(*pair_[1]);
    const auto is_within = [&](std::size_t key) {
      if (left.data[key].state != Datum::State::kRead ||
          right.data[key].state != Datum::State::kRead) {
        return left.data[key].agrees_with(right.data[key]);
      }
      const bool is_less = compare(left.numbers[key], right.numbers[key]) < 0;
      return within_tolerance((is_less ? left : right).numbers[key],
                              (is_less ? right : left).numbers[key], {amount});
    };
    offer(fmt::format("`tolerance: {}`", text),
          std::ranges::count_if(pairing_.shared_keys(left.side, right.side), is_within));
  }

  void try_for_text() {
    offer_step("trim: true");
    offer("`ignore_case: true`", with_step(study_, pair_, "case: lower"));
    if (study_.column_of(*pair_[0]).currency.empty()) offer_step("as: decimal");
    std::vector<std::string> words = {""};
    for (const SeriesPtr& series : pair_) {
      for (const std::string& word : study_.column_of(*series).null_words) {
        if (std::ranges::count(words, word) == 0) words.push_back(word);
      }
    }
    offer_step("nulls: " + yaml_list(words));
  }

  void try_for_numbers() {
    offer_tolerance("0.01", {1, 2});
    // One wrong sign or unit is no convention.
    if (2 * strict_ > pairing_.shared()) return;
    offer_term(1, pair_[1]->term.reversed());
    for (const std::size_t place : {0, 1}) {
      Term term = pair_[place]->term;
      if (pair_[place]->has_fractions || term.is_worked_out()) continue;
      term.minor_digits = 2;
      offer_term(place, term);
    }
  }

  void try_for_times() {
    if (pair_[0]->has_fractions != pair_[1]->has_fractions) offer_step(study_.sides[0].day_step);
    for (const Nanos span :
         {kSecond, kMinute, kHour, 2 * kHour, 12 * kHour, kDay, 3 * kDay, 7 * kDay}) {
      offer_tolerance(format_duration(span), {span / kSecond, 0});
    }
  }

  const Study& study_;
  const Pairing& pairing_;
  SeriesPair pair_;
  std::size_t strict_;
  std::size_t best_;
  std::string setting_;
};

// A status, say, that no row with a partner has.
std::string word_of_unpaired_rows(const Side& side, const Pairing& pairing, std::size_t sides) {
  constexpr std::size_t kMaxWords = 16;
  for (std::size_t i = 0; i < side.columns.size(); ++i) {
    const Column& column = side.columns[i];
    if (!column.name.has(Meaning::kStatus) || column.words(kMaxWords).size() < 2) continue;
    std::map<std::string, std::array<std::size_t, 2>> counts;  // unpaired, paired
    for (std::size_t key = 0; key < pairing.keys(); ++key) {
      const bool is_paired = !pairing.rows((side.index + 1) % sides, key).empty();
      for (const std::size_t row : pairing.rows(side.index, key)) {
        ++counts[column.cells[row].text][is_paired ? 1 : 0];
      }
    }
    std::vector<std::string> words;
    std::size_t rows = 0;
    for (const auto& [word, both] : counts) {
      if (both[1] > 0) continue;
      words.push_back(word);
      rows += both[0];
    }
    if (words.empty() || words.size() == counts.size()) continue;
    return fmt::format(
        "No partner was found for any record of {0} whose {1} is in {2}. If those do not belong, "
        "`where: {{{1}: {{not: {2}}}}}` leaves out {3}.",
        side.input->name, yaml_text(side.path(i)), yaml_list(words), counted(rows, "record"));
  }
  return {};
}

}  // namespace

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 12;
  const auto shown = std::span(names).first(std::min(kMost, names.size()));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     shown.size() < names.size()
                         ? fmt::format(" and {} more", with_thousands(names.size() - kMost))
                         : "");
}

std::string describe_key(const Study& study, const Key& key) {
  std::vector<std::string> sides;
  for (const Side& side : study.sides) {
    std::vector<std::string> parts;
    for (Term term : key.parts[side.index]) {
      term.steps.clear();
      parts.push_back(term.is_worked_out() ? side.yaml(term) : yaml_text(side.path(term.column())));
    }
    const std::string all = fmt::format("{}", fmt::join(parts, ", "));
    sides.push_back(
        fmt::format("{} of {}", parts.size() > 1 ? "[" + all + "]" : all, side.input->name));
  }
  return fmt::format("{}", fmt::join(sides, " and "));
}

std::vector<std::string> remarks_on_key(const Study& study, const Key& key) {
  std::vector<std::string> counts;
  for (const Side& side : study.sides) {
    counts.push_back(fmt::format("{} in {}", with_thousands(key.pairing.counts(side.index).keys),
                                 side.input->name));
  }
  const bool is_whole = std::ranges::all_of(study.sides, &Side::is_whole);
  std::vector<std::string> remarks = {fmt::format(
      "The key is {}. {}{} shared, of {}.", describe_key(study, key),
      is_whole ? "" : "These counts are of a sample: ",
      counted(key.pairing.shared(), "key") + (key.pairing.shared() == 1 ? " is" : " are"),
      fmt::join(counts, " and "))};
  if (key.has_amount) {
    remarks.emplace_back(
        "With an amount in the key, a wrong one is shown as missing on each side.");
  }
  if (key.nearly_shared > 0) {
    remarks.push_back(fmt::format(
        "{} would pair but for case, punctuation or leading zeros. To allow that, give the key a "
        "step such as `case: upper` or `as: decimal`.",
        counted(key.nearly_shared, "more value")));
  }
  return remarks;
}

std::string remark_on_field(const Study& study, const Pairing& pairing, const SharedField& field,
                            const std::string& name) {
  std::string text;
  std::vector<std::string> parts;
  for (const SeriesPtr& part : field.parts) {
    const Side& side = study.sides[part->side];
    const bool is_plain = part->term.steps.empty() && part->term.operands[0].steps.empty();
    parts.push_back(is_plain ? study.describe(*part)
                             : fmt::format("{} of {}", side.yaml(part->term), side.input->name));
  }
  const auto allows_something = [](const SeriesPtr& part) {
    const auto is_nulls = [](const std::string& step) { return step.starts_with("nulls"); };
    return part->term.is_worked_out() || !part->term.steps.empty() ||
           std::ranges::any_of(part->term.operands[0].steps, is_nulls);
  };
  if (field.ignores_case || std::ranges::any_of(field.parts, allows_something)) {
    text = fmt::format("{} compares {}{}. ", name, fmt::join(parts, " with "),
                       field.ignores_case ? ", in any case" : "");
  }
  const Agreement& agreement = field.agreement;
  if (agreement.differing() == 0) {
    return text.empty()
               ? text
               : text + fmt::format("It agrees for {}.", counted(agreement.compared, "key"));
  }
  return fmt::format("{}{} differs for {} of {}.{}", text, text.empty() ? name : "It",
                     with_thousands(agreement.differing()), counted(agreement.compared, "key"),
                     Relaxation(study, pairing, field).text());
}

std::vector<std::string> remarks_on_columns(const Side& side, const std::vector<bool>& taken) {
  std::vector<std::string> remarks;
  std::vector<std::string> unused;
  for (std::size_t i = 0; i < side.columns.size(); ++i) {
    const std::string name =
        side.path(i).empty() ? fmt::format("column {}", i + 1) : yaml_text(side.path(i));
    if (side.path(i).empty() && !side.input->is_csv()) continue;  // its array stands for it
    if (!taken[i]) unused.push_back(name);
    if (const std::string& doubt = side.columns[i].doubt; !doubt.empty()) {
      remarks.push_back(
          fmt::format("{} of {} is taken for text: {}.", name, side.input->name, doubt));
    }
  }
  if (!unused.empty()) {
    remarks.push_back(fmt::format("Not compared, for want of a partner: {} of {}: {}.",
                                  counted(unused.size(), "column"), side.input->name,
                                  listed(unused)));
  }
  return remarks;
}

std::vector<std::string> remarks_on_the_rest(const Study& study, const Key& key,
                                             const FieldChoice& choice) {
  std::vector<std::string> remarks;
  const auto is_amount = [&study](const SharedField& field) {
    return std::ranges::any_of(field.parts, [&study](const SeriesPtr& part) {
      return study.is_amount(*part) || study.column_of(*part).is_amount;
    });
  };
  if (choice.fields.empty() && !key.has_amount) {
    remarks.emplace_back(
        "No amount is compared, nor anything else: this only checks that each key is on each "
        "side.");
  } else if (!key.has_amount && std::ranges::none_of(choice.fields, is_amount)) {
    remarks.emplace_back("No amount is compared.");
  }
  for (const Side& side : study.sides) {
    for (std::string& remark : remarks_on_columns(side, choice.taken[side.index]))
      remarks.push_back(std::move(remark));
    if (auto word = word_of_unpaired_rows(side, key.pairing, study.sides.size()); !word.empty()) {
      remarks.push_back(std::move(word));
    }
  }
  return remarks;
}

}  // namespace recon::init
