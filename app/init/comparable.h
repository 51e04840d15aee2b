#pragma once

#include <string>
#include <vector>

#include "app/init/fields.h"

namespace recon::init {

// The strictest way to compare two series that mean the same. It allows only for how each side
// writes a whole column, and in a copy's columns of one name for less than that.
SharedField make_comparable(const Study& study, const Pairing& pairing, SeriesPair pair,
                            const TakenColumns& taken, std::vector<std::string>& remarks);

// Both with one more step.
SeriesPair with_step(const Study& study, const SeriesPair& pair, const std::string& step);

}  // namespace recon::init
