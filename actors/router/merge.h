#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "actors/router/input.h"
#include "actors/router/rebuilding.h"
#include "actors/router/router.h"
#include "cluster/streams/frame_builder.h"
#include "cluster/streams/log_writer.h"
#include "cluster/streams/rule_store.h"

namespace recon {

// Appends a frame in which the version takes effect. Inputs new to it start at `inputs_from`.
// `before` is null for the first. `records` go ahead of it.
Task<> append_rule(LogWriter& log, RulePtr before, RuleVersion version, Nanos inputs_from,
                   std::string records = {});

// A router at work under one version of the rule. The clock is the lowest time that every input
// vouches for, and no timer passes it. Events may go a little further, where an input is likely
// empty.
class Merge {
 public:
  // The log's frame has one cursor for each plan, in their order.
  Merge(Router& router, LogWriter& log, RulePtr rule, std::vector<InputPlan> plans,
        std::optional<RuleVersion> next_rule, Rebuilding* rebuilding);

  // Returns when the rule or its streams have changed.
  Task<> run();

 private:
  Task<> follow_copies();
  void fill_frame();
  // In the order of their times, as far as all horizons allow. False if the frame has no more room.
  bool drain_inputs(Nanos end, bool is_ahead);
  [[nodiscard]] bool is_sealed() const;
  [[nodiscard]] Nanos lead_end() const;
  void ask_empty_inputs();
  [[nodiscard]] bool tick_is_ready();
  [[nodiscard]] Nanos tick_period() const;
  [[nodiscard]] Nanos rule_time() const;
  [[nodiscard]] Nanos next_stop() const;
  // Whether all up to this time is in the log.
  [[nodiscard]] bool has_passed(Nanos time) const;
  Task<> append_frame();
  Task<> watch_for_changes();
  Task<> keep_reporting();

  Context& context_;
  Router& router_;
  LogWriter& log_;
  RulePtr rule_;
  std::vector<InputPlan> plans_;
  std::optional<RuleVersion> next_rule_;
  Rebuilding* rebuilding_;  // null unless it is in silence
  bool inputs_changed_ = false;

  FrameBuilder builder_;
  Nanos clock_;
  Nanos led_to_;           // the latest time of a record that has gone ahead of the clock
  Nanos most_lead_;        // 0 where the order must be strict
  Nanos ceiling_ = kDawn;  // of the clock: up to when the sourced inputs are complete
  Nanos grace_until_ = kDawn;
  Nanos ticked_at_ = kDawn;
  Nanos busy_until_ = kDawn;
  bool is_ticking_ = false;
  // After a backlog the log's clock is old, so a deadline that looks far off may be long past.
  bool is_catching_up_ = true;
  std::vector<std::unique_ptr<Input>> inputs_;
};

}  // namespace recon
