#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/simulation/checks.h"

namespace recon::sim {

// A calm cluster, to which each test does one thing. The parameter is the seed.
class Directed : public ::testing::TestWithParam<std::uint64_t> {
 protected:
  void TearDown() override {
    for (const std::string& violation : cluster.violations) ADD_FAILURE() << violation;
  }

  void start(int nodes) {
    cluster.settings.rules = {plan.compile()};
    producers.create_streams();
    for (int i = 0; i < nodes; ++i) cluster.add_node();
    cluster.settle();
  }

  void run_traffic(Nanos span) {
    producers.plan_steady(span, 100 * kMillisecond);
    world.run_for(span);
  }

  void drain() { world.run_for(plan.within + plan.horizon() + kPromptly); }

  Expectation finish(Nanos sound_since) {
    drain();
    return check_promises(cluster, plan, producers, sound_since);
  }

  Node& node_named(const std::string& name) {
    return *std::ranges::find(cluster.nodes, name, &Node::name);
  }

  // The bodies ever stored under a subject that contains `part`.
  std::vector<std::string> published(std::string_view part) {
    std::vector<std::string> bodies;
    for (const auto& one : jetstream.accepted(cluster.names().outcome_stream())) {
      if (one.message->subject.find(part) != std::string::npos) bodies.push_back(one.message->body);
    }
    return bodies;
  }

  // Of the shards that any node ever loaded; `from` narrows it to one origin.
  int loads(const std::string& from = {}) {
    int sum = 0;
    for (const Node& node : cluster.nodes) {
      for (const auto& [origin, count] : node.probe.loads) {
        if (from.empty() || origin == from) sum += count;
      }
    }
    return sum;
  }

  std::uint64_t stored_bytes(const std::string& stream) {
    return FakeJetStream::read_state(*jetstream.stream(stream), false).bytes;
  }

  Cluster cluster{GetParam()};
  World& world = cluster.world;
  FakeJetStream& jetstream = cluster.jetstream;
  RulePlan plan;
  Producers producers{cluster, plan};
};

}  // namespace recon::sim
