#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "actors/node/node.h"
#include "cluster/inputs/plan.h"
#include "cluster/streams/rule_store.h"

namespace recon {

inline constexpr const char* kRegistrationStarting = "looking for the streams";

// Brings one rule of a node's file into the cluster, and then keeps watch: that the streams exist,
// that the inputs can be found, and which version is the newest.
class Registration {
 public:
  // `changed` is raised when anything below may have.
  Registration(Context& context, const NodeSettings& settings, RulePtr own, Signal changed);

  // The newest stored version. Null before there is one, and once it has been removed.
  [[nodiscard]] RulePtr rule() const { return current_ && !removed_ ? current_->rule : nullptr; }
  [[nodiscard]] RulePtr own_rule() const { return own_; }
  [[nodiscard]] bool is_removed() const { return removed_; }
  // That of a rebuild under way, or null.
  [[nodiscard]] RulePtr next_rule() const {
    return rule() && current_->rebuild ? current_->rebuild->rule : nullptr;
  }
  [[nodiscard]] std::uint32_t newest_version() const {
    return (next_rule() ? next_rule() : rule())->version;
  }
  // How many have begun.
  [[nodiscard]] std::uint32_t generations() const { return current_ ? current_->generations : 0; }
  // Goes up when the reconciliation has been created anew, and all that was known of it is void.
  [[nodiscard]] int incarnation() const { return incarnation_; }
  // A log's last frame when it was first seen.
  [[nodiscard]] std::uint64_t first_frame(const Names& names) const {
    return first_frames_.at(names.log_stream());
  }
  [[nodiscard]] bool needs_holds() const { return needs_holds_; }

  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }  // to being ready
  [[nodiscard]] const std::string& fatal() const { return fatal_; }

  // Names the nodes of this reconciliation that cannot read this build's edition.
  void note_outdated(std::vector<std::string> nodes);
  // The log is about to move on to that edition, so a router had better not start under the old.
  [[nodiscard]] bool is_about_to_upgrade() const { return can_upgrade() && !has_tried_upgrade_; }
  // Why this node's version of the rule is not stored yet, if that is for others' sake.
  [[nodiscard]] std::string delay() const;

  void check_soon() const { wake_.raise(); }

 private:
  Task<> run();
  Task<> check();
  Task<> follow_newest();
  Task<> offer_own();
  [[nodiscard]] bool can_upgrade() const;
  Task<> upgrade();
  Task<> store(RuleVersion version);
  // Throws if the stored version forbids ours.
  [[nodiscard]] bool own_is_newer() const;
  Task<> find_inputs(RulePtr rule);
  Task<std::vector<InputPlan>> find_inputs(RulePtr rule, std::uint32_t partition);
  Task<> ensure_streams(RulePtr rule, RulePtr next);
  Task<StreamInfo> ensure_stream(StreamSpec spec);

  Context& context_;
  const NodeSettings& settings_;
  RulePtr own_;
  Names names_;
  Signal changed_;
  Signal wake_;

  std::optional<RuleVersion> current_;
  std::optional<Nanos> since_;
  bool is_stored_ = false;  // the subject has a version now
  bool is_offered_ = false;
  std::optional<std::vector<std::string>> outdated_;  // empty until the others have been heard
  bool has_tried_upgrade_ = false;
  bool is_first_look_ = true;
  bool removed_ = false;
  bool needs_holds_ = false;
  bool has_expiring_holds_ = false;
  Nanos inspect_at_ = kDawn;  // until then it only asks whether the rule has changed
  int incarnation_ = 0;
  std::map<std::string, std::uint64_t> first_frames_;  // by stream
  std::string obstacle_ = kRegistrationStarting;
  std::string fatal_;
  Job job_;
};

}  // namespace recon
