#include "app/render/outcome_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/render/link_words.h"
#include "base/terminal.h"
#include "base/text.h"
#include "formats/output/published.h"

namespace recon {
namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t kShownPayloadBytes = 80;
constexpr std::size_t kNarrowestDetail = 30;
constexpr std::size_t kPartnersInLine = 3;

std::string joined(const Texts& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string to_the_second(Nanos time) {
  const std::string text = format_time(time);
  return text.substr(0, text.find('.')) + "Z";
}

std::string field_text(const NamedValues& field) {
  return field.values.size() == 1 ? field.values.front().value_or("null") : json_list(field.values);
}

// Only the fields in which the later event differs.
std::string conflict_of(const SourceReport& source) {
  Texts changes;
  for (const NamedValues& field : source.conflicts.back().fields) {
    const auto held = index_of(source.fields, field.name);
    const NamedValues before =
        held ? source.fields[*held] : NamedValues{field.name, {std::nullopt}};
    if (field == before) continue;
    changes.push_back(
        fmt::format("{} {}, then {}", field.name, field_text(before), field_text(field)));
  }
  return fmt::format("{} sent {}", source.name,
                     changes.empty() ? "a second event" : joined(changes, "; "));
}

Texts findings_of(const Outcome& outcome) {
  Texts findings;
  // Who closed a key, and why, matters more than what was wrong, and a line may be cut.
  if (!outcome.by.empty()) {
    findings.push_back("by " + outcome.by + (outcome.reason.empty() ? "" : ": ") + outcome.reason);
  }
  for (const SourceReport& source : outcome.sources) {
    if (outcome.heading.status == Status::kConflict && !source.conflicts.empty()) {
      findings.push_back(conflict_of(source));
    }
  }
  if (!outcome.missing.empty()) findings.push_back("nothing from " + joined(outcome.missing, ", "));
  for (const Difference& difference : outcome.differences) {
    Texts sides;
    for (const NamedValues& side : difference.by_source) {
      sides.push_back(side.name + " " + field_text(side));
    }
    findings.push_back(difference.field + ": " + joined(sides, ", "));
  }
  if (outcome.by.empty() && !outcome.reason.empty()) findings.push_back(outcome.reason);
  return findings;
}

void add_pairing(const Outcome& outcome, Texts& findings) {
  for (const AllowedDifference& each : outcome.allowed) findings.push_back(allowed_text(each));
  if (const KeyLink& link = outcome.link; link.size > 0) {
    findings.push_back(fmt::format("linked with {} {}",
                                   some_names(link.keys, link.size - 1, kPartnersInLine),
                                   maker_text(link)));
  }
  if (!outcome.suggestions.empty()) {
    findings.push_back(counted(outcome.suggestions.size(), "suggestion"));
  }
  if (!outcome.unfinished.empty()) findings.push_back(unfinished_text(outcome.unfinished));
}

Texts remarks_of(const Outcome& outcome) {
  Texts remarks;
  if (outcome.late) remarks.emplace_back("late");
  if (std::ranges::any_of(outcome.sources, &SourceReport::repaired))
    remarks.emplace_back("repaired");
  if (outcome.uncertain) remarks.emplace_back("uncertain");
  if (outcome.heading.revision > 1) {
    remarks.push_back(fmt::format("revision {}", outcome.heading.revision));
  }
  return remarks;
}

OutcomeLine key_line(const Outcome& outcome) {
  const std::string status(name_of(outcome.heading.status));
  Texts findings = findings_of(outcome);
  const Texts remarks = remarks_of(outcome);
  const bool has_news = !findings.empty() || !remarks.empty() || !outcome.link.by.empty();
  add_pairing(outcome, findings);
  OutcomeLine line{to_the_second(outcome.decided), status, colour_of_status(status), outcome.key,
                   joined(findings, "; ")};
  if (outcome.heading.is_action) {
    const std::string firing = outcome.firing > 0 ? fmt::format(" #{}", outcome.firing) : "";
    line.detail =
        fmt::format("{}{}: {}", outcome.action, firing, line.detail.empty() ? status : line.detail);
    line.kind = "action";
    line.colour = Colour::kCyan;
  } else if (!remarks.empty()) {
    line.detail += fmt::format("{}({})", line.detail.empty() ? "" : " ", joined(remarks, ", "));
  }
  line.routine = line.kind == "matched" && !has_news;
  return line;
}

OutcomeLine rejected_line(const PublishedRejection& one) {
  const std::string_view shown = utf8_prefix(one.payload, kShownPayloadBytes);
  const std::string record = one.record != 0 ? fmt::format(", record {}", one.record) : "";
  return {to_the_second(one.time), "rejected", Colour::kRed, "",
          fmt::format("{}: {} ({} #{}{}): {}{}", one.source, one.reason, one.stream, one.sequence,
                      record, shown, shown == one.payload ? "" : "...")};
}

OutcomeLine notice_line(const PublishedNotice& notice, std::string_view body) {
  OutcomeLine line{to_the_second(notice.time), notice.kind, Colour::kBold, "", std::string(body)};
  if (notice.kind == "rule") line.detail = fmt::format("version {} took effect", notice.version);
  if (!notice.key.empty()) {
    line.key = notice.key;
    line.detail =
        fmt::format("{}{}{}{}", notice.owner.empty() ? "" : "to " + notice.owner + " ",
                    notice.by.empty() ? "" : "by " + notice.by,
                    notice.by.empty() || notice.reason.empty() ? "" : ": ", notice.reason);
  }
  if (notice.kind == "overdue") line.detail = fmt::format("{}: {}", notice.stream, notice.reason);
  if (notice.kind == "gap") {
    line.detail = fmt::format("input was lost from {}{}: {}",
                              notice.stream.find(' ') == std::string::npos ? "stream " : "",
                              notice.stream, notice.reason);
  }
  return line;
}

}  // namespace

std::string OutcomeLine::render(bool in_colour, std::size_t width) const {
  constexpr int kKindWidth = 10;
  std::string text =
      coloured(printable(time), Colour::kDim, in_colour) + "  " +
      coloured(fmt::format("{:<{}}", printable(kind), kKindWidth), colour, in_colour);
  if (!key.empty()) text += "  " + coloured(printable(key), Colour::kBold, in_colour);
  if (detail.empty()) return text;
  const std::size_t used =
      display_width(printable(time + key)) + kKindWidth + (key.empty() ? 4 : 6);
  const std::size_t room = std::max(width, used + kNarrowestDetail) - used;
  return text + "  " + shortened(printable(detail), room);
}

OutcomeLine outcome_line(std::string_view body) {
  const Published read = read_published(body);
  if (const auto* notice = std::get_if<PublishedNotice>(&read)) return notice_line(*notice, body);
  if (const auto* one = std::get_if<PublishedRejection>(&read)) return rejected_line(*one);
  const auto* outcome = std::get_if<PublishedOutcome>(&read);
  if (outcome != nullptr && !outcome->sources.empty()) return key_line(*outcome);
  return {"", "unknown", Colour::kDim, "", std::string(body)};
}

}  // namespace recon
