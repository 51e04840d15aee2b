#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "actors/node/participant.h"

namespace recon {

// One node's part in one reconciliation: its registration, and a participant for each partition
// of the running generation and of one that is being rebuilt. It decides in which partitions the
// node works, and they decide what it does there.
class Engagement {
 public:
  Engagement(Context& context, const NodeSettings& settings, RulePtr rule, Signal wake_node);

  [[nodiscard]] const std::string& name() const { return registration_.own_rule()->name; }
  // None until the rule is stored, and others once it has been created anew or rebuilt.
  [[nodiscard]] std::vector<Participant*> participants();

  // Both return true if the peers should hear of a change.
  bool place_shards(const Stance& stance, const Others& others);
  bool run_claims(const Stance& stance, const Others& others);

  // Whether some other node would take this one's work.
  [[nodiscard]] bool has_taker(const Others& others) const;
  // Stops the routers, and has the shards store what they hold.
  void finish();
  [[nodiscard]] bool has_finished() const;

  // The rule in force if its first router runs here, and otherwise null.
  [[nodiscard]] RulePtr led_rule() const;

  void measure();
  // Unless `in_full`, without the figures that it gave last time.
  void describe(pb::Heartbeat& heartbeat, bool in_full);
  [[nodiscard]] std::string obstacle() const;  // to being ready
  [[nodiscard]] std::string fatal() const;

 private:
  using Participants = std::deque<Participant>;  // of one generation, by partition

  void follow_registration();
  // By partition, whether this node belongs in it.
  [[nodiscard]] std::vector<bool> choose_partitions(const Participants& own, const Stance& stance,
                                                    const Others& others) const;
  // Empty without a rule.
  [[nodiscard]] const Participants& participants_of(const RulePtr& rule) const;
  void describe_problems(pb::Participation& part) const;
  void describe_rule(const Rule& rule, pb::Participation& part) const;

  Context& context_;
  const NodeSettings& settings_;
  Signal wake_node_;
  Registration registration_;
  int incarnation_ = 0;
  std::set<std::uint32_t> dropped_;  // the generations of which the disk holds nothing
  bool is_available_ = false;
  std::map<std::uint32_t, Participants> generations_;
};

}  // namespace recon
