#pragma once

#include <array>
#include <vector>

#include "app/init/pairing.h"
#include "app/init/study.h"

namespace recon::init {

// Of two sides, the earlier first.
using SeriesPair = std::array<SeriesPtr, 2>;

// By side and column.
using TakenColumns = std::vector<std::vector<bool>>;

// Two amounts that are alike in size, with the signs that their sides give them. A column that is
// taken gives none. `keeps_left` is for one that has met a third side.
SeriesPair with_signs(const Study& study, const Pairing& pairing, const SeriesPair& amounts,
                      const TakenColumns& taken, bool keeps_left = false);

}  // namespace recon::init
