#include <fmt/format.h>

#include "app/render/money_sheet.h"
#include "app/render/status_output.h"
#include "base/terminal.h"

namespace recon {
namespace {

template <typename SomeCounts, typename NameList>
std::string named_counts(const SomeCounts& counts, const NameList& names) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] != 0) parts.push_back(fmt::format("{} {}", with_thousands(counts[i]), names[i]));
  }
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

std::string labelled(std::string_view label, std::string_view text) {
  return fmt::format("  {:<8} {}\n", label, printable(text));
}

// Of a reconciliation or a partition.
template <typename View>
std::string clock_text(const View& view) {
  if (!view.clock) return "not started";
  if (!view.clock_lag) return format_time(*view.clock);
  const Nanos unit = *view.clock_lag < kMinute ? kMillisecond : kSecond;
  return fmt::format("{}, {} behind NATS", format_time(*view.clock),
                     format_duration(*view.clock_lag / unit * unit));
}

std::string input_text(const InputOverview& input) {
  if (const auto& own = input.connector) {
    return fmt::format(
        "{} ({}): {}, lag {}{}{}{}", own->reads, fmt::join(input.sources, ", "),
        own->position.empty() ? "not read yet" : own->position,
        format_duration(own->lag / (100 * kMillisecond) * (100 * kMillisecond)),
        own->backlog > 0 ? ", backlog " + with_thousands(own->backlog) : "",
        own->held_bytes ? ", holds " + format_bytes(*own->held_bytes) + " of WAL" : "",
        input.problem.empty() ? "" : "; " + input.problem);
  }
  return fmt::format("{} ({}): read to {}, backlog {}{}", input.stream,
                     fmt::join(input.sources, ", "), with_thousands(input.sequence),
                     with_thousands(input.backlog),
                     input.problem.empty() ? "" : "; " + input.problem);
}

std::string outlook_text(const StorageOverview& storage) {
  // Less than this is mostly a backlog being read, or a trial.
  constexpr Nanos kTellingSpan = 10 * kMinute;
  const std::string size =
      fmt::format("{} with {} of history", format_bytes(storage.projected_bytes),
                  format_duration(storage.history));
  if (storage.observed >= storage.history) return "level at " + size;
  const std::string span = format_duration(storage.observed / kSecond * kSecond);
  if (storage.observed < std::min(kTellingSpan, storage.history / 4)) {
    return fmt::format("too early to tell where it is heading; if these first {} went on, {}", span,
                       size);
  }
  return fmt::format("heading for {}, at the mean rate of the last {}", size, span);
}

std::string storage_lines(const StorageOverview& storage) {
  return labelled(
             "Storage",
             fmt::format("log {}, outcomes {}, state {}, timelines {}",
                         format_bytes(storage.log_bytes), format_bytes(storage.outcome_bytes),
                         format_bytes(storage.state_bytes), format_bytes(storage.history_bytes))) +
         labelled("", outlook_text(storage));
}

std::string router_lines(const ReconciliationOverview& view) {
  if (view.partitions.size() <= 1) {
    return labelled("Router", view.router.empty() ? "none" : view.router);
  }
  std::string text;
  for (std::size_t number = 0; number < view.partitions.size(); ++number) {
    const PartitionOverview& partition = view.partitions[number];
    text += labelled(
        number == 0 ? "Routers" : "",
        fmt::format("partition {}: {}; clock {}", number,
                    partition.router.empty() ? "none" : partition.router, clock_text(partition)));
  }
  return text;
}

// Nothing if all are 0. `word` stands between a count and its name.
std::string counts_line(std::string_view label, const std::map<std::string, std::uint64_t>& counts,
                        std::string_view word) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) {
    if (count != 0) parts.push_back(fmt::format("{}{}{}", with_thousands(count), word, name));
  }
  return parts.empty() ? "" : labelled(label, fmt::to_string(fmt::join(parts, ", ")));
}

std::string activity_lines(const ReconciliationOverview& view) {
  std::string text = labelled("Keys", counts_text(view.totals.keys)) +
                     counts_line("Differ", view.totals.differences, " in ") +
                     counts_line("Links", view.totals.links, " ");
  std::string_view label = "Events";
  for (const auto& [source, events] : view.totals.events) {
    text += labelled(std::exchange(label, ""), fmt::format("{}: {}", source, counts_text(events)));
  }
  text += labelled("Shards", fmt::format("{} of {} serving, {} outcomes yet to be published",
                                         view.shards_serving, view.shard_count,
                                         with_thousands(view.unpublished)));
  text += router_lines(view);
  text += labelled("Clock", clock_text(view));
  label = "Inputs";
  for (const InputOverview& input : view.inputs) {
    const std::string where =
        view.partitions.size() > 1 ? fmt::format("partition {}: ", input.partition) : "";
    text += labelled(std::exchange(label, ""), where + input_text(input));
  }
  label = "Targets";
  for (const TargetOverview& target : view.targets) {
    text += labelled(
        std::exchange(label, ""),
        fmt::format("{} ({}): backlog {}{}", target.name, target.kind,
                    with_thousands(target.backlog),
                    target.waiting_since ? ", since " + format_time(*target.waiting_since) : ""));
  }
  return text;
}

std::string rebuild_words(const RebuildOverview& rebuild) {
  if (rebuild.is_sealing) return fmt::format("version {} is taking over", rebuild.version);
  return fmt::format("version {}, {}% read{}", rebuild.version,
                     static_cast<int>(rebuild.progress() * 100),
                     rebuild.clock ? ", up to " + format_time(*rebuild.clock) : "");
}

std::string section(const std::string& name, const ReconciliationOverview& view, bool colour) {
  const auto warning = [colour](std::string_view label, std::string_view text) {
    return coloured(labelled(label, text), Colour::kYellow, colour);
  };
  std::string text = coloured(printable(name), Colour::kBold, colour);
  text += view.version == 0 ? "\n" : fmt::format(", version {}\n", view.version);
  if (!view.running) {
    text += warning("Stopped", "no node is running it, so its totals are not known");
  } else if (!view.complete()) {
    text += warning("Partial", fmt::format("these totals are up to date for {} of {} shards",
                                           view.shards_counted, view.shard_count));
  }
  if (view.running) text += activity_lines(view);
  if (view.rebuild) text += labelled("Rebuild", rebuild_words(*view.rebuild));
  if (const auto& own = view.proposal) {
    text += warning("Proposed",
                    fmt::format("version {}, by {}; see recon apply {} --approve --dry-run",
                                own->version, author_text(own->by.name, own->by.is_proved), name));
  }
  if (view.storage) text += storage_lines(*view.storage);
  for (const std::string& problem : view.problems) text += warning("Problem", problem);
  return text + "\n";
}

std::string work_text(const NodeOverview& node) {
  std::vector<std::string> parts;
  parts.reserve(node.reconciliations.size());
  for (const auto& [name, share] : node.reconciliations) {
    std::string part = fmt::format("{}: {} shard{}", name, share.shards.size(),
                                   share.shards.size() == 1 ? "" : "s");
    if (share.loading != 0) part += fmt::format(", {} loading", share.loading);
    if (share.routers.size() == 1) part += ", router";
    if (share.routers.size() > 1) part += fmt::format(", {} routers", share.routers.size());
    parts.push_back(std::move(part));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

Table::Cell state_cell(const NodeOverview& node) {
  if (node.leaving) return {"leaving", Colour::kYellow};
  if (!node.not_ready.empty()) return {"not ready", Colour::kYellow};
  return {"ready", Colour::kGreen};
}

std::string node_table(const std::vector<NodeOverview>& nodes, bool colour) {
  if (nodes.empty()) return "No node is running on this NATS. Start one with recon serve.\n";
  Table table({{"NODE"}, {"STATE"}, {"HTTP"}, {"WORK"}});
  std::string reasons;
  for (const NodeOverview& node : nodes) {
    table.add_row({node.name, state_cell(node), node.http_address, work_text(node)});
    for (const std::string& reason : node.not_ready) {
      reasons += printable(fmt::format("{} is not ready: {}", node.name, reason)) + "\n";
    }
  }
  return table.render(colour) + (reasons.empty() ? "" : "\n") + reasons;
}

}  // namespace

std::string counts_text(const StatusCounts& keys) { return named_counts(keys, kStatusNames); }

std::string counts_text(const EventCounts& events) {
  return named_counts(events, kEventResultNames);
}

std::string status_text(const Overview& overview, bool colour) {
  std::string text;
  for (const auto& [name, view] : overview.reconciliations) text += section(name, view, colour);
  return text + node_table(overview.nodes, colour);
}

}  // namespace recon
