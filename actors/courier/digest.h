#pragma once

#include "actors/courier/courier.h"

namespace recon {

// One target for each notification that has a `digest`.
std::vector<DeliveryTarget> digest_targets(const RulePtr& rule);

// At the end of each period it asks the shards which breaks have come since the last digest and are
// still open, and posts one message if there are any. What it cannot deliver is in the next one, so
// it has no backlog. The meter must outlive it.
Task<> send_digests(Context& context, DeliveryTarget target, RequestWriter writer,
                    DeliveryMeter& meter);

}  // namespace recon
