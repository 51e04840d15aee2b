#pragma once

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

// Throws Error, with the inputs' columns, if nothing overlaps.
Choice choose_key(std::vector<Input>& inputs);

}  // namespace recon::init
