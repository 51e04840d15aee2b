#pragma once

#include <vector>

#include "engine/rule.h"
#include "formats/rules/setting.h"

// The settings that say what happens about a break. Each needs the rule's sources.
namespace recon {

std::vector<Action> read_actions(const Setting& actions, const Rule& rule);

// After the actions, whose names they may not take.
std::vector<Notification> read_notifications(const Setting& notify, const Rule& rule);

// After the comparisons. `worth` may be null, and what it leaves out gets its default.
Worth read_worth(const Setting* worth, const Rule& rule);
// An amount of money, from 0 up.
Decimal read_sum(const Setting& setting);

}  // namespace recon
