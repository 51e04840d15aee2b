#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cluster/streams/names.h"
#include "engine/rule.h"
#include "proto/log.pb.h"
#include "runtime/broker.h"

// The versions of a rule, oldest first on one subject of the state stream. The steps of a rebuild
// are there too, so that of two rival changes only one is stored.
namespace recon {

// A generation that reads the inputs again, to take the place of the running one.
struct Rebuild {
  RulePtr rule;
  Nanos from = kDawn;        // keys that began earlier are carried over
  bool carries_all = false;  // since some source's events cannot be read again at all
  std::vector<pb::EarlierRejections> rejections{};
  bool is_sealing = false;  // the running one is to stop, and there is no way back
};

struct RuleVersion {
  RulePtr rule;  // the running one
  std::uint64_t sequence = 0;
  Nanos time = 0;  // when it was stored
  bool removed = false;
  Nanos since = 0;
  std::uint32_t defaults = kEdition;  // the edition whose defaults the rule spells out
  std::uint32_t generations = 1;      // how many have begun
  std::optional<Rebuild> rebuild{};
  bool is_aside = false;  // a step of a rebuild or a proposal, which brings no log a new rule
  Nanos handed_over = 0;  // if a rebuild has ended here, the clock at which it took over
  // A change that waits for a second person, until any other is stored.
  struct Proposed {
    RulePtr rule;
    bool rebuilds = false;
    Nanos from = kDawn;
  };
  std::optional<Proposed> proposed{};

  // Where the inputs begin, if this is the first version.
  [[nodiscard]] Nanos start() const;
  // The running rule or the rebuild's. Null for any other generation.
  [[nodiscard]] RulePtr rule_of(std::uint32_t generation) const;

  // What can be stored after this one.
  [[nodiscard]] RuleVersion followed_by(const Rule& next) const;
  [[nodiscard]] RuleVersion with_rebuild_begun(Rebuild begun) const;
  [[nodiscard]] RuleVersion with_rebuild(std::optional<Rebuild> next) const;
  [[nodiscard]] RuleVersion with_proposal(std::optional<Proposed> next) const;
};

// Empty if it has no author.
std::string packed_authorship(const Rule& rule);

RuleVersion parse_rule_version(const StoredMessage& message);

// Empty if there is none, or no stream.
Task<std::optional<RuleVersion>> latest_rule(Broker& broker, Names names);

// The first version stored at or after `sequence`.
Task<std::optional<RuleVersion>> rule_from(Broker& broker, Names names, std::uint64_t sequence);
Task<std::vector<RuleVersion>> all_rules(Broker& broker, Names names);

// The first after `sequence` that this generation's log has to follow: a new rule, the removal, or
// one for which ends_generation holds.
Task<std::optional<RuleVersion>> next_change(Broker& broker, Names names, std::uint64_t sequence);
bool ends_generation(const RuleVersion& version, std::uint32_t generation);

// Throws a conflict unless the last version is the one at `version.sequence`.
Task<> store_rule_after(Broker& broker, Names names, RuleVersion version);

// Tells every node to stop serving the reconciliation.
Task<> mark_removed(Broker& broker, Names names);

}  // namespace recon
