#include <fmt/format.h>

#include <span>

#include "app/print/print.h"
#include "app/render/outcome_line.h"
#include "base/terminal.h"
#include "base/text.h"

namespace recon {
namespace {

constexpr std::size_t kKeysShown = 20;
constexpr std::size_t kKeyWidth = 120;

// `opening` is followed by the count.
void list_found(std::string_view opening, const ResolveResult& result, bool with_values) {
  const std::string worth = at_risk_text(result.totals);
  write_output(printable(fmt::format("{} {}{}", opening, counted(result.matched, "key"),
                                     worth.empty() ? "" : ", with " + worth + " at risk")) +
               "\n");
  const std::size_t shown = std::min(kKeysShown, result.first_matched.size());
  for (const Break& one : std::span(result.first_matched).first(shown)) {
    std::string line = shortened(printable(one.key), kKeyWidth);
    if (with_values) line += fmt::format("  {}", name_of(one.status));
    if (with_values && one.at_risk)
      line += "  " + one.at_risk->text() + " " + printable(one.currency);
    if (const std::optional<Proposal>& own = one.proposal; own && answers_proposal(result.kind)) {
      line += printable(fmt::format("  {} asks to {} {}{}: {}", own->by.name,
                                    own->is_link ? "link" : "resolve", counted(own->size, "key"),
                                    own->code.empty() ? "" : " as " + own->code, own->reason));
    }
    write_output(fmt::format("  {}{}\n", line, one.uncertain ? "  uncertain" : ""));
  }
  if (result.matched > shown) {
    write_output(fmt::format("  and {} more\n", with_thousands(result.matched - shown)));
  }
}

void describe_deed(const ResolveResult& result) {
  if (result.dry_run) {
    list_found(fmt::format("Would {}", words_for(result.kind).verb), result, false);
  } else {
    std::string done = words_for(result.kind).past;
    done[0] = absl::ascii_toupper(done[0]);
    write_output(fmt::format("{} {}\n", done, counted(result.resolved, "key")));
  }
  if (result.awaiting_approval > 0)
    write_output(fmt::format("{} waiting for a second person to approve\n",
                             with_thousands(result.awaiting_approval)));
  for (const auto& [why, count] : result.skipped) {
    std::string keys;
    std::uint64_t shown = 0;
    for (const ResolveResult::Skipped& one : result.first_skipped) {
      if (one.why != why || shown == kKeysShown) continue;
      keys += (shown++ == 0 ? ": " : ", ") + shortened(printable(one.key), kKeyWidth);
    }
    write_output(fmt::format("{} {}{}{}\n", with_thousands(count), why, keys,
                             shown > 0 && shown < count ? ", ..." : ""));
  }
}

std::string link_text(const LinkResult& result) {
  const char* const verb =
      result.deed == Activity::Kind::kLinked     ? "Linked"
      : result.deed == Activity::Kind::kProposed ? "Waits for a second person: the link of"
      : result.deed == Activity::Kind::kUnlinked ? "Unlinked"
                                                 : "Dismissed the suggestion of";
  Table table({{"KEY"}, {"STATUS"}, {"DETAIL"}});
  for (const std::string& state : result.states) {
    const OutcomeLine line = outcome_line(state);
    table.add_row({line.key, {line.kind, line.colour}, line.detail});
  }
  return fmt::format("{} {}\n\n{}", verb, counted(result.size, "key"),
                     table.render(wants_colour(stdout)));
}

}  // namespace

int print_found(const ResolveResult& result) {
  list_found(fmt::format("This {}s", words_for(result.kind).verb), result, true);
  return kExitFine;
}

int print_resolved(const Rule& rule, const ResolveResult& result, bool has_named_keys, bool json) {
  json ? write_output(result.json(rule) + "\n") : describe_deed(result);
  flush_output();
  if (result.dry_run && result.matched > 0 && !has_named_keys && !json) {
    tell("To act on only what a dry run shows, save it with --json, and give that file to --seen");
  }
  if (result.pending > 0) {
    tell(
        fmt::format("The cluster has not confirmed {}. What is stored takes effect once it is at "
                    "work: see recon status, and then run this again.",
                    counted(result.pending, "key")));
  }
  const bool lacks_named_key = has_named_keys && !result.skipped.empty();
  if (result.pending > 0 || result.is_cut_short || lacks_named_key) return kExitFailed;
  return result.awaiting_approval > 0 ? kExitFindings : kExitFine;
}

int print_linked(const LinkResult& result, bool json) {
  if (json) {
    write_output(result.json() + "\n");
  } else if (!result.is_pending) {
    write_output(link_text(result));
  }
  flush_output();
  if (!result.is_pending)
    return result.deed == Activity::Kind::kProposed ? kExitFindings : kExitFine;
  tell(
      "The cluster has not confirmed it. It is stored, and takes effect once that is at work: see "
      "recon status, and then recon explain.");
  return kExitFailed;
}

}  // namespace recon
