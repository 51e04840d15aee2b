#include "app/init/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/init/clues.h"
#include "app/init/links.h"
#include "app/init/remarks.h"
#include "base/error.h"

namespace recon::init {
namespace {

// Row numbers overlap too, but only the true key pairs records that agree in something else.
double confirmation_of(const Key& key, const FieldChoice& choice) {
  // Where there is no identifier, the parts of a key confirm each other.
  const bool is_compound = !key.has_identifier && key.parts.front().size() > 1;
  double best = key.has_amount ? 1 : (is_compound ? 0.75 : 0);
  for (const SharedField& field : choice.fields) {
    best = std::max(
        best, field.agreement.beyond_chance() * (field.type() == FieldType::kDecimal ? 1 : 0.8));
  }
  return best;
}

std::optional<Choice> best_in(const std::shared_ptr<const Study>& study) {
  const auto rows =
      static_cast<double>(std::ranges::min_element(study->sides, {}, &Side::rows)->rows());
  const std::vector<Key> keys = find_keys(*study);
  std::optional<Choice> best;
  std::size_t chosen = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto merit_at = [&](double confirmation) {
      return keys[i].score / rows * (1 + 2 * confirmation);
    };
    if (best && merit_at(1) <= best->merit) break;
    FieldChoice fields = choose_fields(*study, keys[i]);
    const double merit = merit_at(confirmation_of(keys[i], fields));
    if (best && merit <= best->merit) continue;
    best = Choice{study, keys[i], std::move(fields), merit};
    chosen = i;
  }
  for (const Key& other : keys) {
    if (&other != &keys[chosen] && other.has_identifier && other.parts.front().size() == 1 &&
        other.pairing.shared() >= keys[chosen].pairing.shared() && !best.value().runner_up) {
      best->runner_up = other;
    }
  }
  return best;
}

bool is_in_key(const Key& key, const Sampler::Anchor& anchor) {
  for (std::size_t side = 0; side < anchor.size(); ++side) {
    if (!key.taken[side][anchor[side]]) return false;
  }
  return true;
}

// Of the sample. Empty for a key that passes must not replace.
std::optional<std::size_t> rows_told_apart(const Choice& choice) {
  const Key& key = choice.key;
  const std::array sides = {key.pairing.counts(0), key.pairing.counts(1)};
  const bool is_copy = choice.study->is_copy();
  // As an account does, under which one wrong payment would make up for another.
  const auto repeats_it = [is_copy](const auto& side) {
    return 4 * side.keyed_rows > (is_copy ? 8 : 5) * side.keys;
  };
  if (!key.has_identifier && !is_copy) {
    // A payee and an amount pair well in any two months.
    const auto date = std::ranges::find(choice.fields.fields, FieldType::kTime, &SharedField::type);
    if (date != choice.fields.fields.end())
      return key.pairing.shared_rows() - date->agreement.differing();
  }
  if (!key.has_identifier || key.parts.front().size() > 1) return key.pairing.shared_rows();
  if (std::ranges::all_of(sides, repeats_it)) return key.pairing.shared();
  if (is_copy) return std::nullopt;
  if (key.numbers_rows && 2 * confirmation_of(key, choice.fields) < 1) return 0;
  const auto often_lacks_it = [](const auto& side) {
    return 9 * side.keyless_rows >= side.keyed_rows;
  };
  // Against free text, it pairs only the rows that say nothing else.
  const auto is_in_codes = [&](std::size_t side) {
    return holds_codes(choice.study->sides[side].columns[key.parts[side].front().column()]);
  };
  if (std::ranges::any_of(sides, often_lacks_it) || is_in_codes(0) != is_in_codes(1))
    return key.pairing.shared_rows();
  return std::nullopt;
}

}  // namespace

KeySearch choose_key(std::vector<Input>& inputs) {
  Sampler sampler(inputs);
  std::vector<Sampler::Anchor> anchors = sampler.anchors();
  std::shared_ptr<const Study> study;
  std::optional<Choice> best;
  if (anchors.empty())
    best = best_in(study = std::make_shared<const Study>(inputs, sampler.take_first()));
  for (const Sampler::Anchor& anchor : anchors) {
    const auto anchored = std::make_shared<const Study>(inputs, sampler.take(anchor));
    if (!study) study = anchored;
    auto choice = best_in(anchored);
    if (choice && !is_in_key(choice->key, anchor) && choice->key.has_identifier) {
      // Only a sample by the key has all the records of its keys.
      Sampler::Anchor own;
      for (const std::vector<Term>& parts : choice->key.parts)
        own.push_back(parts.front().column());
      choice = best_in(std::make_shared<const Study>(inputs, sampler.take(own)));
    }
    if (choice && (!best || choice->merit > best->merit)) best = std::move(choice);
    if (best && 2 * confirmation_of(best->key, best->fields) >= 1) break;
  }
  return {std::move(study), std::move(best)};
}

std::optional<std::uint64_t> links_to_beat(const KeySearch& search) {
  const Study& study = search.best ? *search.best->study : *search.study;
  const Side& first = study.sides.front();
  // Passes compare only the amount, and nothing in a table's copy has a reason to differ.
  const bool is_table = study.is_copy() && !first.input->is_statement &&
                        first.columns.size() > Kinship::kMostLedgerNames;
  if (study.sides.size() != 2 || first.input->is_subject || is_table) return std::nullopt;
  const Side& shorter = *std::ranges::min_element(study.sides, {}, &Side::records);
  const std::optional<std::size_t> rows = search.best ? rows_told_apart(*search.best) : 0;
  if (!rows) return std::nullopt;
  const std::uint64_t records = shorter.is_whole ? shorter.rows() : shorter.records;
  const std::uint64_t paired = *rows * records / shorter.rows();
  // In a copy, an equal amount must not explain another date or payee away.
  if (study.is_copy() && 2 * paired > records && !search.best.value().key.has_identifier)
    return std::nullopt;
  // A few more would only be faults of the key's columns, which are to be shown.
  const std::uint64_t least = std::max(paired + paired / 10 + 2, records / 5);
  return least <= records ? std::optional(least) : std::nullopt;
}

void refuse_as_apart(const Study& study) {
  std::string text =
      "nothing overlaps: no identifier, and no date with a text or an amount, is on each side, and "
      "too few records could be linked without a key. Check that they cover the same period and "
      "write their keys alike";
  if (study.sides.size() > 2 && !study.sides.front().input->is_subject)
    text += ". Each file is a source; for several of one source, quote a pattern: 'bank-*.csv'";
  for (const Side& side : study.sides) {
    // That is the likelier cause.
    for (std::size_t i = 0; i < side.columns.size(); ++i) {
      if (side.input->misread.contains(i)) throw Error(side.input->misread.at(i));
    }
    text += fmt::format("\n  {} has {}", side.input->origin, listed(side.input->columns));
    if (has_several_currencies(side))
      text += ", with several currencies, so only a file that names its own can be linked with it";
    for (const Column& column : side.columns) {
      if (!column.doubt.empty())
        text += fmt::format("\n  {}: {}", side.input->origin, column.doubt);
    }
  }
  throw Error(text);
}

}  // namespace recon::init
