#pragma once

#include <algorithm>
#include <string>

#include "actors/messages.h"
#include "actors/reporter.h"
#include "actors/router/command_input.h"
#include "actors/router/connectors.h"
#include "cluster/streams/names.h"

namespace recon {

// What a router's tasks have in common. It lasts through their fresh starts.
struct Router {
  Context& context;
  Names names;
  Nanos clock_allowance = 0;
  Reporter<RouterStatus> reporter;
  Hints hints{};
  Signal wake{};
  CommandInput commands{context, names, wake};
  Connectors connectors{};
  bool lacks_lookup = false;   // an input has waited for a registry or a bucket
  bool has_caught_up = false;  // with the generation before, or has taken over from it

  bool has_reported = false;

  Nanos sealed_at = kNever;  // when it first knew that its log is to end

  // The clock is given some time to catch up with the events, unless an input keeps it for good.
  bool may_seal(const pb::Frame& frame) {
    constexpr Nanos kPatience = 15 * kSecond;
    sealed_at = std::min(sealed_at, context.loop.now());
    return frame.clock() >= frame.led_to() || context.loop.now() - sealed_at > kPatience;
  }

  void report(std::string problem, std::vector<pb::InputReport> inputs = {}) {
    const auto bytes_of = [](const pb::InputReport& input) { return input.SerializeAsString(); };
    if (has_reported && problem == reporter.status.problem &&
        std::ranges::equal(inputs, reporter.status.inputs, {}, bytes_of, bytes_of))
      return;
    has_reported = true;
    reporter.status.problem = std::move(problem);
    reporter.status.inputs = std::move(inputs);
    reporter.send_soon();
  }
};

// Merges a partition's inputs by time into its log, and trims the log. It never ends, and any
// number may run at once without harm.
Task<> run_router(Names names, Nanos clock_allowance, Context& context, Inbox<RouterAddress>& inbox,
                  Address<RouterStatus> node);

}  // namespace recon
