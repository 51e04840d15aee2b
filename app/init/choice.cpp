#include "app/init/choice.h"

#include <fmt/format.h>

#include <algorithm>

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

[[noreturn]] void refuse_as_apart(const Study& study) {
  std::string text =
      "nothing overlaps: no identifier, and no date with a text or an amount, is on each side. "
      "Check "
      "that they cover the same period and write their keys alike";
  for (const Side& side : study.sides) {
    // That is the likelier cause.
    for (std::size_t i = 0; i < side.columns.size(); ++i) {
      if (side.input->misread.contains(i)) throw Error(side.input->misread.at(i));
    }
    text += fmt::format("\n  {} has {}", side.input->origin, listed(side.input->columns));
    for (const Column& column : side.columns) {
      if (!column.doubt.empty())
        text += fmt::format("\n  {}: {}", side.input->origin, column.doubt);
    }
  }
  throw Error(text);
}

bool is_in_key(const Key& key, const Sampler::Anchor& anchor) {
  for (std::size_t side = 0; side < anchor.size(); ++side) {
    if (!key.taken[side][anchor[side]]) return false;
  }
  return true;
}

}  // namespace

Choice choose_key(std::vector<Input>& inputs) {
  Sampler sampler(inputs);
  std::vector<Sampler::Anchor> anchors = sampler.anchors();
  std::shared_ptr<const Study> study;
  std::optional<Choice> best;
  if (anchors.empty())
    best = best_in(study = std::make_shared<const Study>(inputs, sampler.take_first()));
  for (const Sampler::Anchor& anchor : anchors) {
    auto choice = best_in(study = std::make_shared<const Study>(inputs, sampler.take(anchor)));
    if (choice && !is_in_key(choice->key, anchor) && choice->key.has_identifier) {
      // Only a sample by the key has all the records of its keys.
      Sampler::Anchor own;
      for (const std::vector<Term>& parts : choice->key.parts)
        own.push_back(parts.front().column());
      choice = best_in(study = std::make_shared<const Study>(inputs, sampler.take(own)));
    }
    if (choice && (!best || choice->merit > best->merit)) best = std::move(choice);
    if (best && 2 * confirmation_of(best->key, best->fields) >= 1) break;
  }
  if (!best) refuse_as_apart(*study);
  return std::move(*best);
}

}  // namespace recon::init
