#pragma once

#include <string>

#include "app/ops/rule_change.h"

namespace recon {

// On one line.
std::string change_json(const RuleChange& change);
std::string cancellation_json(const std::string& name, std::uint32_t version);
// What it would do, and what has become of it.
std::string planned_change_text(const RuleChange& change, bool colour);
std::string made_change_text(const RuleChange& change);

}  // namespace recon
