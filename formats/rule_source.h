#pragma once

#include <string_view>
#include <vector>

#include "engine/rule.h"
#include "formats/rule_file.h"
#include "formats/setting.h"

namespace recon {

// Reads the `sources` of the named reconciliation, each with the fields that it maps itself.
std::vector<Source> read_sources(const Setting& sources, std::string_view rule_name, RuleUse use);

// Reads their `required`. A condition may add a carried field, so the comparisons come first.
void read_requirements(const Setting& sources, Rule& rule);

}  // namespace recon
