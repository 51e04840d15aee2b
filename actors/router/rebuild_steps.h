#pragma once

#include "actors/router/router.h"

namespace recon {

// For a first partition's router. While its generation is being rebuilt, it has the one before
// sealed once that will not hold outcomes up, and then declares its own the running one. Later it
// deletes what replaced and cancelled generations have left. It never ends.
Task<> see_to_rebuilds(Router& router);

}  // namespace recon
