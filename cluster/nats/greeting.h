#pragma once

#include <string>

#include "cluster/nats/server_url.h"
#include "engine/time.h"

namespace recon {

// The JSON of the INFO line with which a server greets every client, even before TLS. nats.c does
// not tell a server's version, so this reads it on a short connection of its own. Blocks, and
// throws Error with the bare cause.
std::string read_greeting(const ServerUrl& url, Nanos timeout);

}  // namespace recon
