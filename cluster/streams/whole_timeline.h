#pragma once

#include "cluster/streams/trail_reader.h"
#include "engine/rule.h"

namespace recon {

// As read_timeline, but through rebuilds: what each generation has published, and each event once.
Task<Timeline> read_whole_timeline(Broker& broker, RulePtr rule, std::string key,
                                   std::vector<std::string> unstored);

}  // namespace recon
