#include "app/render/change_output.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/json_value.h"
#include "app/render/audit_output.h"
#include "base/terminal.h"

namespace recon {

namespace {

using Ordered = nlohmann::ordered_json;

constexpr std::size_t kMostShownCarried = 20;

Ordered rebuild_json(const Rule& running, const RebuildPlan& plan) {
  Ordered carried = Ordered::array();
  for (const Break& each : plan.carried) {
    carried.push_back(
        with_scope(running, each.key,
                   {{"key", key_json(running, each.key)}, {"status", name_of(each.status)}}));
  }
  const Reach& reach = plan.reach;
  return {{"from", time_json(reach.from == kDawn ? std::nullopt : std::optional(reach.from))},
          {"carries_all", reach.carries_all},
          {"reasons", reach.reasons},
          {"carried", std::move(carried)},
          {"carries_more", plan.carries_more}};
}

std::string rebuild_text(const RebuildPlan& plan) {
  const Reach& reach = plan.reach;
  std::string text = reach.from == kDawn
                         ? "The rebuild reads the inputs from their start.\n"
                         : "The rebuild reads the inputs from " + format_time(reach.from) + ".\n";
  if (reach.reasons.empty()) return text;
  for (const std::string& reason : reach.reasons) text += "  " + printable(reason) + "\n";
  text += fmt::format("{} carried over unchanged, with {}{}{}\n",
                      reach.carries_all ? "All keys are" : "The keys that began before then are",
                      plan.carries_more ? "over " : "", counted(plan.carried.size(), "break"),
                      plan.carried.empty() ? "." : ":");
  for (const Break& each :
       std::span(plan.carried).first(std::min(plan.carried.size(), kMostShownCarried)))
    text += fmt::format("  {}  {}\n", printable(each.key), name_of(each.status));
  return text + (plan.carried.size() > kMostShownCarried ? "  and more, which --json lists\n" : "");
}

}  // namespace

std::string change_json(const RuleChange& change) {
  const Rule& running = *change.running.rule;
  return dumped(Ordered{
      {"reconciliation", running.name},
      {"running_version", running.version},
      {"version", change.next->version},
      {"differences", change.differences},
      {"rebuild", change.rebuild ? rebuild_json(running, *change.rebuild) : Ordered()},
      {"replay", change.replay ? Ordered::parse(replay_json(running, *change.replay)) : Ordered()},
      {"applied", change.is_stored},
      {"pending", change.is_stored && !change.is_in_force},
      {"needs_approval", change.needs_approval},
      {"proposed", change.is_proposed}});
}

std::string ended_json(const EndedChange& ended) {
  return dumped(
      Ordered{{"reconciliation", ended.name},
              {ended.was_only_proposed ? "declined_version" : "cancelled_version", ended.version}});
}

std::string planned_change_text(const RuleChange& change, bool colour) {
  const Rule& running = *change.running.rule;
  if (!change.is_news())
    return fmt::format("{} runs this rule already, as version {}\n", running.name, running.version);
  std::string text = fmt::format("{}, from version {} to {}:\n", running.name, running.version,
                                 change.next->version);
  for (const std::string& line : change.differences) text += "  " + printable(line) + "\n";
  if (const auto& own = change.running.proposed;
      own && own->rule->definition != change.next->definition)
    text += "This takes the place of the change that waits for approval.\n";
  if (change.needs_approval) text += "This takes two people.\n";
  text += "\n";
  if (change.rebuild) text += rebuild_text(*change.rebuild) + "\n";
  if (!change.replay) {
    return change.rebuild
               ? text
               : text +
                     "Which verdicts change is not known, since a source has yet to be copied.\n";
  }
  text += replay_text(running, *change.replay, colour);
  if (change.rebuild && change.rebuild->reach.from != kDawn)
    text += "This leaves out the earlier events of the keys that are carried over.\n";
  if (change.rebuild && running.version > 1)
    text += "A held key that an earlier version has read otherwise may change too.\n";
  if (change.replay->later_only.empty() || change.replay->changed == 0) return text;
  return text + "Only with --rebuild do the held keys get all of these verdicts.\n";
}

std::string made_change_text(const RuleChange& change) {
  if (change.is_proposed) {
    return fmt::format(
        "Version {0} of {1} waits for {2}: recon apply {1} --approve\n", change.next->version,
        change.next->name,
        change.next->authorship.by.is_proved ? "a second person" : "two proved people");
  }
  if (!change.is_stored) return {};
  if (change.rebuild && !change.is_in_force) {
    return fmt::format(
        "Version {} of {} is being rebuilt, and takes over by itself; recon status "
        "shows how far it is\n",
        change.next->version, change.next->name);
  }
  return fmt::format(
      "Version {} of {} is {}\n", change.next->version, change.next->name,
      change.is_in_force
          ? "in force"
          : "stored, and takes effect by itself; recon status shows what it waits for");
}

}  // namespace recon
