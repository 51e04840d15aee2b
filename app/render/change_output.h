#pragma once

#include <string>

#include "app/ops/rule_change.h"

namespace recon {

// On one line.
std::string change_json(const RuleChange& change);
std::string ended_json(const EndedChange& ended);
// What it would do, and what has become of it.
std::string planned_change_text(const RuleChange& change, bool colour);
std::string made_change_text(const RuleChange& change);

}  // namespace recon
