#pragma once

#include "actors/messages.h"

namespace recon {

bool has_endpoints(const Rule& rule);

// Throws Error if a webhook or repair of the rule names a variable that is not set, or one that
// makes it unusable. The text names the variable and never its value.
void require_delivery_environment(const Rule& rule);

// Posts the webhooks and makes the repair requests of the rules that a node leads, at least once.
// It ends within a second of Finish.
Task<> run_deliveries(Context& context, Inbox<CourierAddress>& inbox, Address<Backlogs> node);

}  // namespace recon
