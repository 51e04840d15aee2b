#pragma once

#include <string>
#include <vector>

#include "engine/rule.h"
#include "formats/rules/setting.h"

// The settings for records that share no key, and for differences that are allowed.
namespace recon {

// Reads `pair` and `scope`, once the sources and the comparisons are set. A field that only a pass
// reads as a number or a time gets that type.
void read_pairing(const Settings& settings, Rule& rule);

std::vector<Allowance> read_allowances(const Setting& allow, const Comparison& comparison,
                                       const Rule& rule);

// Each is YAML on one line.
std::string passes_text(const Rule& rule);
std::string allowances_text(const Rule& rule, const Comparison& comparison);

}  // namespace recon
