#pragma once

#include <string>
#include <vector>

#include "engine/rule.h"

namespace recon {

// One line for each setting whose meaning differs, such as "within: 30s, now 1m". Layout, comments,
// the order of settings and defaults written out make no difference.
std::vector<std::string> rule_differences(const Rule& running, const Rule& proposed);

// One line for each reason why `proposed` cannot follow `running` while keys are open.
std::vector<std::string> forbidden_changes(const Rule& running, const Rule& proposed);

// Those of the differences that concern how events are read, and so reach only later ones.
std::vector<std::string> changes_in_reading(const Rule& running, const Rule& proposed);

// Whether one of those lines is about this source, or about one setting of it.
bool has_line_on(const std::vector<std::string>& lines, const Source& source,
                 std::string_view setting = {});

// A stored rule spells out the defaults of some edition. This gives it today's where `file`, of the
// same version, has them.
RulePtr with_later_defaults(RulePtr stored, std::uint32_t defaults, const Rule& file);

// Under `approval`, almost any setting could make a break vanish, so only a few are free.
bool needs_second_person(const Rule& running, const Rule& proposed);

}  // namespace recon
