#pragma once

#include <vector>

#include "engine/rule.h"
#include "formats/rules/file.h"
#include "formats/rules/setting.h"

namespace recon {

// Reads the `sources` of a rule whose name and partitions are set, each with the fields that it
// maps itself.
std::vector<Source> read_sources(const Setting& sources, const Rule& rule, RuleUse use,
                                 bool are_paired);

// The position of the source that `entry` names. Fails with the nearest name if there is none.
std::size_t require_source(const Setting& entry, std::string_view name, const Rule& rule);

// Reads their `required`. A condition may add a carried field, so the comparisons come first.
void read_requirements(const Setting& sources, Rule& rule);

}  // namespace recon
