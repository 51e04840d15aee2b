#include <fmt/format.h>

#include "app/render/audit_output.h"
#include "base/terminal.h"

namespace recon {
namespace {

constexpr std::size_t kKeyWidth = 60;
constexpr auto kRight = Table::Align::kRight;

std::string problems_text(const Rule& rule, const Verification& result, bool colour) {
  Table table({{"SHARD", kRight}, {"OUTCOME"}, {"PROBLEM"}, {"DETAILS"}});
  for (const Verification::Problem& problem : result.problems) {
    const bool has_id = problem.shard && problem.number != 0;
    table.add_row({problem.shard ? std::to_string(*problem.shard) : "-",
                   has_id ? outcome_id(rule, *problem.shard, problem.number, problem.era) : "-",
                   {problem.kind, Colour::kRed},
                   problem.detail});
  }
  return table.render(colour);
}

std::string coverage_text(const Verification& result) {
  using Range = Verification::Range;
  std::string text = "The outcome stream holds no message.\n";
  if (result.from && result.to) {
    text = fmt::format("Covered: the messages stored from {} to {}.\n", format_time(*result.from),
                       format_time(*result.to));
  }
  const auto add = [&text](std::uint64_t count, std::string_view what) {
    if (count > 0) text += fmt::format("{}: {}.\n", what, counted(count, "outcome"));
  };
  add(result.total(&Range::recomputed), "Computed again from the log, and equal");
  add(result.total(&Range::outcomes) - result.total(&Range::recomputed),
      "Older than the log, so checked by their chain alone");
  add(result.total(&Range::aged_out), "Aged out");
  add(result.total(&Range::unpublished), "Decided, and not published when this began");
  if (result.closings > 0)
    text += fmt::format("Checked by their chain: {}.\n", counted(result.closings, "closing"));
  if (result.heads_confirmed > 0) {
    text += fmt::format("Confirmed from the report: {}. Its figures were not compared.\n",
                        counted(result.heads_confirmed, "head"));
  }
  if (!result.heads_aged_out.empty()) {
    text += fmt::format("The report's heads have aged out, and cannot be checked, in {}: {}.\n",
                        counted(result.heads_aged_out.size(), "shard"),
                        fmt::join(result.heads_aged_out, ", "));
  }
  return text;
}

std::string verdict_text(const Replay::Verdict& verdict) {
  const auto& names = verdict.status == "missing" ? verdict.missing : verdict.differences;
  if (names.empty()) return verdict.status;
  return fmt::format("{} ({})", verdict.status, fmt::join(names, ", "));
}

std::string inputs_text(const Replay& replay) {
  std::string text;
  for (const Replay::Input& input : replay.inputs) {
    text += fmt::format("Read {} of stream {}{}.{}\n", counted(input.messages, "message"),
                        printable(input.stream),
                        input.first_time ? " from " + format_time(*input.first_time) : "",
                        input.is_trimmed ? " Others have been trimmed, so keys may be absent, or "
                                           "lack events under both rules."
                                         : "");
  }
  if (replay.ends_earlier) {
    text += "Later messages were not read, since the cluster's clock has not reached them.\n";
  }
  if (!replay.later_only.empty()) {
    text +=
        "As a new version, these changes reach only later events, so keys that are held may not "
        "change as shown:\n";
  }
  for (const std::string& change : replay.later_only) text += "  " + printable(change) + "\n";
  if (replay.keys == 0) text += "There was no key to compare.\n";
  return text;
}

std::string comparison_text(const Replay& replay, bool colour) {
  Table table({{"TOTAL"}, {"WAS", kRight}, {"WOULD BE", kRight}});
  const auto add = [&table](std::string_view what, const auto& names, const auto& was,
                            const auto& would_be) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (was[i] + would_be[i] == 0) continue;
      const Colour shade = was[i] == would_be[i] ? Colour::kPlain : Colour::kYellow;
      table.add_row({fmt::format("{} {}", what, names[i]),
                     with_thousands(was[i]),
                     {with_thousands(would_be[i]), shade}});
    }
  };
  add("events", kEventResultNames, replay.was.all_events(), replay.would_be.all_events());
  add("keys", kStatusNames, replay.was.keys, replay.would_be.keys);
  add("outcomes", kStatusNames, replay.was.outcomes, replay.would_be.outcomes);
  return table.render(colour);
}

std::string changes_text(const Replay& replay, bool colour) {
  Table changes({{"KEY"}, {"WAS"}, {"WOULD BE"}});
  for (const Replay::Change& change : replay.changes) {
    changes.add_row({shortened(printable(change.key), kKeyWidth), verdict_text(change.was),
                     verdict_text(change.would_be)});
  }
  std::string text = replay.changes.empty() ? "" : changes.render(colour);
  if (const std::uint64_t more = replay.changed - replay.changes.size(); more > 0) {
    text += fmt::format("{} not listed: recon replay --limit lists more.\n", counted(more, "key"));
  }
  Table transitions({{"WAS"}, {"WOULD BE"}, {"KEYS", kRight}});
  for (const auto& [statuses, count] : replay.transitions) {
    transitions.add_row({statuses.first, statuses.second, with_thousands(count)});
  }
  return text + "\n" + transitions.render(colour) + "\n";
}

}  // namespace

std::string verification_text(const Rule& rule, const Verification& result, bool colour) {
  if (!result.problems.empty()) {
    return fmt::format("{} {}\n\n{}\n{}", coloured("Verification failed:", Colour::kRed, colour),
                       counted(result.problems.size(), "problem") + " in " + rule.name +
                           ". A shard is checked up to its first.",
                       problems_text(rule, result, colour), coverage_text(result));
  }
  return fmt::format("{} {} of {} in {}, none altered, removed or inserted.\n{}",
                     coloured("Verified:", Colour::kGreen, colour),
                     counted(result.total(&Verification::Range::outcomes), "outcome"), rule.name,
                     counted(rule.shards, "shard"), coverage_text(result));
}

std::string replay_text(const Rule& rule, const Replay& replay, bool colour) {
  std::string text = replay.changed == 0 ? "" : changes_text(replay, colour);
  if (replay.was != Totals()) text += comparison_text(replay, colour) + "\n";
  const std::string summary =
      fmt::format("{}{} of {} in {} would have another verdict, as of {}.",
                  replay.is_complete() ? "" : "INCOMPLETE, so there may be more changes. ",
                  replay.changed == 0 ? "None" : with_thousands(replay.changed),
                  counted(replay.keys, "key"), rule.name, format_time(replay.clock));
  return text + inputs_text(replay) + coloured(summary, Colour::kBold, colour) + "\n";
}

}  // namespace recon
