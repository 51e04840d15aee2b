#pragma once

#include "tests/simulation/cluster.h"
#include "tests/simulation/oracle.h"
#include "tests/simulation/workload.h"
#include "tests/support/link_check.h"

// Each adds what it finds to the cluster's violations.
namespace recon::sim {

// How long a sound cluster may take from a verdict's time to storing it. An idle replicated input
// alone costs a second and the clock allowance.
inline constexpr Nanos kPromptly = 3 * kSecond;

// What a test appends to the outcome stream under this name is not judged.
inline constexpr const char* kForger = "forger";

// The five promises, once the traffic has ended and the last timer has had time to fire. What was
// decided after `sound_since` must have been stored promptly, and all else promptly after it.
Expectation check_promises(Cluster& cluster, const RulePlan& plan, const Producers& producers,
                           Nanos sound_since);

// What LinkCheck asks of outcomes that check_promises has found in the stream, and that the totals
// count the same keys and links. Returns the affairs that were held to their ends.
test::LinkCheck::Tally check_links(Cluster& cluster, const test::Receivables& receivables,
                                   const Producers& producers, const Expectation& expectation);

// The webhook soon has every break that was ever stored, and nothing else.
void check_deliveries(Cluster& cluster);

// All frames ever stored form one chain, and all manifests move forward along it.
void check_history(Cluster& cluster);

// JetStream now holds all that a node with an empty disk, or an audit, would need.
void check_recoverable(Cluster& cluster);

}  // namespace recon::sim
