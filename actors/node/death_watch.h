#pragma once

#include "cluster/membership/membership.h"
#include "runtime/runtime.h"

namespace recon {

// Gives up a silent peer as soon as NATS says that its connection has closed, and raises `changed`.
// One that is only paused keeps its connection.
Task<> watch_for_deaths(Context& context, Membership& membership, Signal changed);

}  // namespace recon
