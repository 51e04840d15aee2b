#include "app/render/change_output.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/render/audit_output.h"
#include "base/terminal.h"

namespace recon {

std::string change_json(const RuleChange& change) {
  using Ordered = nlohmann::ordered_json;
  const Rule& running = *change.running.rule;
  return dumped(Ordered{
      {"reconciliation", running.name},
      {"running_version", running.version},
      {"version", change.next->version},
      {"differences", change.differences},
      {"replay", change.replay ? Ordered::parse(replay_json(running, *change.replay)) : Ordered()},
      {"applied", change.is_stored},
      {"pending", change.is_stored && !change.is_in_force}});
}

std::string planned_change_text(const RuleChange& change, bool colour) {
  const Rule& running = *change.running.rule;
  if (change.differences.empty())
    return fmt::format("{} runs this rule already, as version {}\n", running.name, running.version);
  std::string text = fmt::format("{}, from version {} to {}:\n", running.name, running.version,
                                 change.next->version);
  for (const std::string& line : change.differences) text += "  " + printable(line) + "\n";
  return text + "\n" +
         (change.replay
              ? replay_text(running, *change.replay, colour)
              : "Which verdicts change is not known, since a source has yet to be copied.\n");
}

std::string made_change_text(const RuleChange& change) {
  if (!change.is_stored) return {};
  return fmt::format(
      "Version {} of {} is {}\n", change.next->version, change.next->name,
      change.is_in_force
          ? "in force"
          : "stored, and takes effect by itself; recon status shows what it waits for");
}

}  // namespace recon
