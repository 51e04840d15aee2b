#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/json_value.h"
#include "app/print/print.h"
#include "base/terminal.h"

namespace recon {
namespace {

constexpr std::size_t kParkedKeyWidth = 40;
constexpr std::size_t kPayloadWidth = 400;
constexpr std::size_t kRefusalsShown = 20;

std::string rendered(const Rejection& one, bool colour) {
  std::string place =
      fmt::format("{}  {}  {} {}", format_time(one.time), one.source, one.stream, one.sequence);
  if (one.record != 0) place += fmt::format(", record {}", one.record);
  return fmt::format("{}  {}\n  {}\n  {}\n", coloured(printable(one.id), Colour::kBold, colour),
                     printable(place), coloured(printable(one.reason), Colour::kRed, colour),
                     shortened(printable(one.payload.substr(0, 4 * kPayloadWidth)), kPayloadWidth));
}

void describe_redrive(const RedriveResult& result) {
  write_output(fmt::format("{} {}\n", result.dry_run ? "Would redrive" : "Redrove",
                           counted(result.redriven, "event")));
  if (result.by_others > 0) {
    write_output(
        fmt::format("{} redriven by someone else meanwhile\n", with_thousands(result.by_others)));
  }
  if (result.still_rejected == 0) return;
  write_output(fmt::format("{} still rejected\n", with_thousands(result.still_rejected)));
  const std::size_t shown = std::min(kRefusalsShown, result.first_refusals.size());
  for (std::size_t index = 0; index < shown; ++index) {
    const RedriveResult::Refusal& one = result.first_refusals[index];
    write_output(printable(fmt::format("  {}: {}", one.id, one.reason)) + "\n");
  }
  if (result.still_rejected > shown) {
    write_output(fmt::format("  and {} more\n", with_thousands(result.still_rejected - shown)));
  }
}

std::string some_messages(std::uint64_t count) { return counted(count, "message"); }

}  // namespace

int print_rejected(ClusterClient& client, const RulePtr& rule, const RejectedRequest& request,
                   bool json) {
  const bool colour = wants_colour(stdout);
  std::uint64_t count = 0;
  RedrivenIndexes indexes;
  for_each_rejection(client, rule, request, indexes, [&](Rejection&& one, std::string_view body) {
    write_output(json ? std::string(body) + "\n" : rendered(one, colour));
    ++count;
    return true;
  });
  flush_output();
  if (json) return kExitFine;
  tell(count == 0 ? "No event is rejected."
                  : fmt::format("{}. Once the rule is mended, recon redrive {} reads them again.",
                                counted(count, "rejected event"), rule->name));
  return kExitFine;
}

int print_redriven(const RedriveResult& result, bool json) {
  json ? write_output(result.json() + "\n") : describe_redrive(result);
  flush_output();
  for (const std::string& id : result.unknown) {
    tell(
        fmt::format("{} is not among the rejected events: it has been redriven, or has aged out, "
                    "or is mistyped",
                    id));
  }
  if (!result.failure.empty()) {
    tell(fmt::format("Stopped with {} or more to go: {}. Run this again for the rest.",
                     counted(result.untried, "event"), result.failure));
  }
  if (result.is_pending) {
    tell(
        "The cluster has not confirmed them. They are stored, and enter once it is at work: see "
        "recon status.");
  }
  return result.unknown.empty() && result.failure.empty() && !result.is_pending ? kExitFine
                                                                                : kExitFailed;
}

int print_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request,
                 bool json) {
  Table table({{"ID"}, {"KEY"}, {"ATTEMPTS", Table::Align::kRight}, {"PARKED"}, {"ERROR"}});
  std::uint64_t count = 0;
  for_each_parked(client, rule, request, [&](const ParkedItem& parked) {
    ++count;
    const auto item = parked_json(parked);
    if (json) {
      write_output(dumped(item) + "\n");
      return true;
    }
    table.add_row({parked.item.id(), shortened(printable(text_of(item["key"])), kParkedKeyWidth),
                   std::to_string(parked.attempts), format_time(parked.time), parked.error});
    return true;
  });
  if (json) return kExitFine;
  if (count > 0) write_output(table.render(wants_colour(stdout)));
  flush_output();
  tell(count == 0 ? "Nothing is parked."
                  : some_messages(count) + " parked; add --retry or --discard to act on them.");
  return kExitFine;
}

int print_retried(const Retried& result, bool json) {
  write_output(json ? result.json() + "\n"
                    : fmt::format("Queued {} again.\n", some_messages(result.retried)));
  if (result.without_target > 0) {
    tell(fmt::format("Left {} whose target is no longer in the rule; --discard removes those.",
                     some_messages(result.without_target)));
  }
  return kExitFine;
}

int print_discarded(const Discarded& result, bool json) {
  write_output(json ? result.json() + "\n"
                    : fmt::format("Discarded {}.\n", some_messages(result.count)));
  return kExitFine;
}

int print_dropped(const Dropped& result, bool json) {
  write_output(json ? result.json() + "\n"
                    : fmt::format("Dropped the backlog of {}.\n", result.target));
  return kExitFine;
}

}  // namespace recon
