#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "app/init/fields.h"

namespace recon::init {

// The key under which the inputs make most sense, with the sample that shows it.
struct Choice {
  std::shared_ptr<const Study> study;
  Key key;
  FieldChoice fields;
  double merit = 0;
  std::optional<Key> runner_up;
};

struct KeySearch {
  std::shared_ptr<const Study> study;  // of the sample in which most values are shared
  std::optional<Choice> best;
};
KeySearch choose_key(std::vector<Input>& inputs);

// How many links passes must make among two inputs to be better than the key, or than no rule at
// all. Empty where they never are.
std::optional<std::uint64_t> links_to_beat(const KeySearch& search);

// Throws Error, with the inputs' columns.
[[noreturn]] void refuse_as_apart(const Study& study);

}  // namespace recon::init
