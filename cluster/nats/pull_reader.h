#pragma once

#include <memory>

#include "cluster/nats/api_json.h"
#include "cluster/nats/link.h"

namespace recon {

// Broker::open_reader, on a pull consumer of its own, which is named here. The reader ends with the
// link, and the loop must outlive it.
Task<std::unique_ptr<Reader>> open_pull_reader(Loop& loop, std::shared_ptr<Link> link,
                                               ConsumerSpec spec, Signal arrived);

}  // namespace recon
