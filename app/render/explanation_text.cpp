#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/ops/json_value.h"
#include "app/render/explanation.h"
#include "app/render/link_words.h"
#include "app/render/money_sheet.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/terminal.h"
#include "cluster/streams/trail_reader.h"
#include "engine/scope.h"
#include "formats/output/published.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kValueColumns = 40;
constexpr std::size_t kPartnersShown = 20;

std::string values_text(const NamedValues& field) {
  std::string text;
  for (const auto& each : field.values) text += (text.empty() ? "" : ", ") + each.value_or("null");
  return text;
}

std::string names_text(const Json& names) {
  return fmt::format("{}", fmt::join(names.get<std::vector<std::string>>(), ", "));
}

Colour colour_of(const std::string& word) {
  for (const char* deed : {"action", "repair", "linked", "unlinked", "dismissed", "assigned",
                           "commented", "proposed", "approved", "declined", "voided", "reopened"}) {
    if (word == deed) return Colour::kCyan;
  }
  return word == "duplicate" ? Colour::kDim : colour_of_status(word);
}

std::string event_detail(const Json& entry) {
  std::string text = text_of(entry["source"]);
  if (entry.contains("deleted")) text += " (deleted)";
  std::vector<std::string> values;
  if (entry.contains("event_id")) values.push_back("id " + text_of(entry["event_id"]));
  if (entry.contains("item")) values.push_back("item " + text_of(entry["item"]));
  for (const auto& field : entry["fields"].items()) {
    values.push_back(field.key() + " " +
                     shortened(printable(text_of(field.value())), kValueColumns));
  }
  if (!values.empty()) text += fmt::format(": {}", fmt::join(values, ", "));
  const std::string record = entry.contains("record") ? ", record " + text_of(entry["record"]) : "";
  const std::string origin =
      entry.contains("origin")
          ? printable(text_of(entry["origin"]))
          : fmt::format("{} #{}", text_of(entry["stream"]), text_of(entry["sequence"]));
  return fmt::format("{}  ({}{})", text, origin, record);
}

// Of a deed, a resolution, a proposal or a comment.
std::string signature_text(const Json& entry) {
  std::string text =
      fmt::format("by {} at {}", author_text(text_of(entry["by"]), entry.value("proved", false)),
                  entry.value("asked", ""));
  if (entry.contains("code")) text += ", as " + text_of(entry["code"]);
  if (entry.contains("approved_by")) text += ", approved by " + text_of(entry["approved_by"]);
  const std::string words = entry.value("reason", entry.value("text", ""));
  return words.empty() ? text : text + ": " + words;
}

std::string outcome_detail(const Json& entry) {
  std::vector<std::string> parts;
  if (entry.contains("action")) {
    parts.push_back(text_of(entry["action"]) + " fired while " + text_of(entry["status"]));
  }
  if (entry["status"] == "resolved") {
    parts.push_back(entry.contains("by") ? signature_text(entry) : entry.value("reason", ""));
  } else {
    if (!entry["missing"].empty()) parts.push_back("no " + names_text(entry["missing"]));
    if (!entry["differences"].empty())
      parts.push_back("differs in " + names_text(entry["differences"]));
  }
  if (entry["late"].get<bool>()) parts.emplace_back("late");
  if (!entry.contains("action")) parts.push_back("revision " + text_of(entry["revision"]));
  return fmt::format("{}  ({})", fmt::join(parts, "; "),
                     entry["id"].is_null() ? "only counted" : text_of(entry["id"]));
}

std::string deed_detail(const Json& entry) {
  std::vector<std::string> others;
  for (const Json& key : entry["keys"]) others.push_back(text_of(key));
  std::string text;
  if (entry.contains("owner"))
    text = fmt::format("to {}, ", entry["owner"].is_null() ? "nobody" : text_of(entry["owner"]));
  if (entry.contains("to")) text = fmt::format("to {}, ", text_of(entry["to"]));
  if (const auto size = entry["size"].get<std::size_t>(); size > 1)
    text += fmt::format("{} {}, ", entry["kind"] == "unlinked" ? "from" : "with",
                        some_names(others, size - 1, kPartnersShown));
  return text + (entry["kind"] == "voided" ? text_of(entry["reason"]) : signature_text(entry));
}

std::string casework_text(const Json& state) {
  std::vector<std::string> lines;
  if (state.contains("owner")) lines.push_back("Assigned to " + text_of(state["owner"]));
  if (state.contains("proposal")) {
    const Json& own = state["proposal"];
    lines.push_back(fmt::format("Request {} to {} waits for approval, {}", text_of(own["id"]),
                                text_of(own["to"]), signature_text(own)));
  }
  for (const Json& comment : state.value("comments", Json::array()))
    lines.push_back("Comment " + signature_text(comment));
  std::string out;
  for (const std::string& line : lines) out += printable(line) + "\n";
  return out;
}

std::string entry_detail(const Json& entry) {
  if (entry.contains("source")) return event_detail(entry);
  return entry.contains("keys") ? deed_detail(entry) : outcome_detail(entry);
}

std::string payload_lines(const Json& entry, bool colour) {
  std::string text;
  if (entry.contains("payload")) text = text_of(entry["payload"]);
  if (entry.contains("payload_base64")) text = "base64: " + text_of(entry["payload_base64"]);
  if (entry.contains("payload_error")) text = "no payload: " + text_of(entry["payload_error"]);
  if (entry.contains("payload_truncated")) text += " ...";
  if (entry.contains("record_payload")) text = text_of(entry["record_payload"]);
  std::string out;
  for (const std::string& line :
       std::vector<std::string>(absl::StrSplit(text, '\n', absl::SkipEmpty()))) {
    out += coloured("      | " + printable(line), Colour::kDim, colour) + "\n";
  }
  return out;
}

std::string timeline_text(const Json& explanation, bool colour) {
  const Json& entries = explanation["timeline"];
  if (entries.empty()) return "\nIts timeline has no entries within the rule's history.\n";
  std::string out = "\n" + coloured("Timeline", Colour::kBold, colour) + "\n";
  std::size_t shown = 0;
  for (const Json& entry : entries) {
    if (shown++ == Timeline::kFirstEntries && explanation["truncated"].get<bool>()) {
      out += "  ... only the first and the latest entries are shown ...\n";
    }
    const std::string word = text_of(entry[entry["kind"] == "outcome" ? "status" : "kind"]);
    out += fmt::format("  {}  {}  {}\n", coloured(text_of(entry["time"]), Colour::kDim, colour),
                       coloured(fmt::format("{:<10}", word), colour_of(word), colour),
                       printable(entry_detail(entry)));
    out += payload_lines(entry, colour);
  }
  return out;
}

// A row for each field, and a column for each source.
std::string values_table(const Outcome& state, bool colour) {
  std::vector<Table::Column> columns = {{"FIELD"}};
  std::vector<Table::Cell> counts = {"(events)"};
  std::vector<std::string> fields;
  for (const SourceReport& source : state.sources) {
    columns.push_back({source.name});
    counts.emplace_back(std::to_string(source.count) + (source.deleted ? ", deleted" : "") +
                        (source.repaired ? ", repaired" : ""));
    for (const NamedValues& field : source.fields) {
      if (std::ranges::count(fields, field.name) == 0) fields.push_back(field.name);
    }
  }
  columns.push_back({""});
  Table table(columns);
  for (const std::string& field : fields) {
    const bool differs = std::ranges::count(state.differences, field, &Difference::field) > 0;
    const Colour shade = differs ? Colour::kRed : Colour::kPlain;
    std::vector<Table::Cell> row = {field};
    for (const SourceReport& source : state.sources) {
      const auto index = index_of(source.fields, field);
      const std::string text = index ? values_text(source.fields[*index]) : "-";
      row.emplace_back(shortened(printable(text), kValueColumns), shade);
    }
    if (differs) row.emplace_back("<- differs", shade);
    table.add_row(std::move(row));
  }
  table.add_row(std::move(counts));
  return "\n" + table.render(colour);
}

std::vector<std::string> link_lines(const Outcome& state) {
  const KeyLink& link = state.link;
  std::vector<std::string> lines = {"with " + some_names(link.keys, link.size - 1, kPartnersShown),
                                    maker_text(link)};
  if (!link.grounds.empty()) lines.back() += fmt::format(": {}", fmt::join(link.grounds, "; "));
  if (link.permille < 1000) {
    lines.push_back("at a confidence of " + Decimal{link.permille, 3}.reduced().text());
  }
  // The table has this key's values alone, and these are the whole link's.
  for (const Difference& difference : state.differences) {
    std::vector<std::string> sides;
    for (const NamedValues& side : difference.by_source) {
      sides.push_back(side.name + " " + values_text(side));
    }
    lines.push_back(fmt::format("{} differs: {}", difference.field, fmt::join(sides, ", ")));
  }
  return lines;
}

std::string pairing_text(const Outcome& state, bool colour) {
  std::string out;
  const auto add = [&](std::string_view heading, const std::vector<std::string>& lines) {
    if (!lines.empty()) out += "\n" + coloured(heading, Colour::kBold, colour) + "\n";
    for (const std::string& line : lines) out += "  " + printable(line) + "\n";
  };
  if (state.link.size > 0) add("Linked", link_lines(state));
  std::vector<std::string> lines;
  for (const AllowedDifference& allowed : state.allowed) lines.push_back(allowed_text(allowed));
  add("Allowed", lines);
  lines.clear();
  for (const Suggestion& each : state.suggestions) {
    lines.push_back(fmt::format("{}, by pass {}: {}",
                                some_names(each.keys, each.keys.size(), kPartnersShown), each.pass,
                                fmt::join(each.reasons, "; ")));
  }
  add("Suggestions", lines);
  lines.clear();
  for (const std::string& pass : state.unfinished) {
    lines.push_back(fmt::format("pass {} ran out of its budget, so a partner may be there", pass));
  }
  add("Unfinished searches", lines);
  return out;
}

std::string timer_text(const KeyReport::Timer& timer, std::optional<Nanos> now) {
  using enum KeyReport::Timer::Kind;
  const std::string event = timer.kind == kAction     ? "action " + timer.action + " fires"
                            : timer.kind == kOutcome  ? "its latest values are published"
                            : timer.kind == kDeadline ? "the deadline passes"
                            : timer.kind == kExpiry   ? "it expires"
                                                      : "it is forgotten";
  const Nanos span = now ? (timer.time - *now) / kSecond * kSecond : 0;
  return fmt::format("  {}  {}{}\n", format_time(timer.time), printable(event),
                     span > 0 ? ", in " + format_duration(span) : "");
}

std::string future_text(const PublishedOutcome& state, std::optional<Nanos> now, bool colour) {
  std::string out;
  if (const Status status = state.heading.status; !is_settled(status)) {
    const std::string awaited =
        status == Status::kConflict ? "someone to resolve it"
        : !state.missing.empty() ? fmt::format("an event from {}", fmt::join(state.missing, ", "))
        : status == Status::kWaiting
            ? "events that make the values agree"
            : "events that make the values agree, or someone to resolve it";
    out += "\nIt waits for " + printable(awaited) + ".\n";
  }
  if (state.uncertain) out += "It is uncertain: unseen input could explain it.\n";
  if (state.next.empty()) return out + "Nothing more fires by itself.\n";
  out += "\n" + coloured("Next", Colour::kBold, colour) + "\n";
  for (const KeyReport::Timer& timer : state.next) out += timer_text(timer, now);
  return out;
}

}  // namespace

std::string explanation_text(const Json& explanation, bool colour) {
  const auto state = read_published_as<PublishedOutcome>(dumped(explanation["state"]));
  std::string key = text_of(explanation["key"]);
  if (explanation.contains("scope")) {
    append_scope(key, explanation["scope"].get<std::vector<std::string>>());
  }
  key = coloured(printable(key), Colour::kBold, colour);
  const std::string shard = text_of(explanation["shard"]);
  if (!state) {
    if (!explanation["state"].is_null()) throw Error("the key's state cannot be read; try --json");
    const char* const standing = explanation["clock"].is_null() ? "in an unknown state"
                                 : explanation["timeline"].empty()
                                     ? "not held"
                                     : "settled, and has been forgotten";
    return fmt::format("{} is {} (shard {})\n{}", key, standing, shard,
                       timeline_text(explanation, colour));
  }
  const std::string status(name_of(state->heading.status));
  return fmt::format(
             "{} is {} (revision {}, shard {})\n", key,
             coloured(status == "conflict" ? "in conflict" : status, colour_of(status), colour),
             state->heading.revision, shard) +
         casework_text(explanation["state"]) + values_table(*state, colour) +
         pairing_text(*state, colour) + timeline_text(explanation, colour) +
         future_text(*state, parse_time(text_of(explanation["clock"])), colour);
}

}  // namespace recon
