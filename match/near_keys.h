#pragma once

#include <string>
#include <vector>

#include "engine/outcome.h"
#include "match/job.h"

namespace recon {

// Notes on missing keys that would pair if they were written otherwise, and on sources that share
// no key at all. It reads the files again, so large ones are looked at only if most keys are
// missing, and then only a sample.
std::vector<std::string> explain_missing_keys(const MatchJob& job, const Totals& totals);

}  // namespace recon
