#include "tests/engine/recorder.h"

#include <gtest/gtest.h>

#include <sstream>

namespace recon {
namespace {

template <typename... Parts>
Message other_message(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts << ' '), ...);
  return {.other = text.str()};
}

std::string abridged(const std::string& text) {
  if (text.size() < 60) return text;
  return text.substr(0, 8) + "...(" + std::to_string(text.size()) + ")..." +
         text.substr(text.size() - 8);
}

void print(std::ostream& out, const std::vector<NamedValues>& all) {
  for (const NamedValues& named : all) {
    out << ' ' << named.name << '=';
    for (const auto& value : named.values) out << (value ? "'" + abridged(*value) + "'" : "null");
  }
}

void print(std::ostream& out, const SourceReport& source) {
  out << "\n  source " << source.name << " count " << source.count << " deleted " << source.deleted
      << " repaired " << source.repaired;
  print(out, source.fields);
  for (const auto& event : source.events) out << ' ' << event.place << ':' << event.position;
  for (const auto& conflict : source.conflicts) {
    out << "\n    conflict " << conflict.event.place << ':' << conflict.event.position;
    print(out, conflict.fields);
  }
}

// As much of an outcome as its activity tells.
Outcome outcome_of(const Activity& activity) {
  const Rule& rule = *activity.rule;
  Outcome outcome{.heading = activity.heading,
                  .key = std::string(activity.key),
                  .action = std::string(activity.action),
                  .reason = std::string(activity.reason),
                  .by = std::string(activity.by),
                  .late = activity.late,
                  .decided = activity.time};
  for (std::size_t i = 0; i < rule.sources.size(); ++i) {
    if ((activity.missing & source_bit(i)) != 0) outcome.missing.push_back(rule.sources[i].name);
  }
  if (activity.deletions_differ) outcome.differences.push_back({"deleted"});
  for (std::size_t i = 0; i < rule.comparisons.size(); ++i) {
    if ((activity.differing >> i & 1) != 0)
      outcome.differences.push_back({rule.comparisons[i].field});
  }
  return outcome;
}

}  // namespace

std::string event_activity(std::size_t heard, Activity::Kind kind, Nanos time, std::string_view key,
                           const Rule& rule, std::string_view source, std::uint64_t position,
                           const std::vector<NamedValues>& fields) {
  std::ostringstream text;
  text << other_message(heard, "kind", static_cast<int>(kind), time, key, "version", rule.version,
                        source, position)
              .other;
  print(text, fields);
  return text.str();
}

std::string outcome_activity(std::size_t heard, const Rule& rule, const Outcome& outcome) {
  std::string text = other_message(heard, Message{.outcome = {outcome.heading}, .detailed = false},
                                   outcome.decided, outcome.key, "version", rule.version, "late",
                                   outcome.late, outcome.action, outcome.by, outcome.reason)
                         .other;
  for (const std::string& source : outcome.missing) text += " without " + source;
  for (const Difference& difference : outcome.differences) text += " differs " + difference.field;
  return text;
}

std::vector<std::string> timer_texts(const KeyReport& report) {
  std::vector<std::string> texts;
  texts.reserve(report.next.size());
  for (const KeyReport::Timer& timer : report.next) {
    texts.push_back(other_message(timer.time, static_cast<int>(timer.kind), timer.action).other);
  }
  return texts;
}

Message rejected_message(std::uint64_t number, Nanos time, const Rejected& rejected,
                         std::string_view place) {
  return other_message("rejected", number, time, rejected.source, place, rejected.origin.position,
                       rejected.reason, rejected.payload, rejected.truncated);
}

Message gap_message(std::uint64_t number, Nanos time, const Gap& gap) {
  return other_message("gap", number, time, gap.stream, testing::PrintToString(gap.sources),
                       gap.reason, gap.first_sequence, gap.last_sequence, gap.from, gap.to);
}

Message rule_message(std::uint64_t number, Nanos time, const Rule& rule) {
  return other_message("rule", number, time, rule.version);
}

std::ostream& operator<<(std::ostream& out, const Message& message) {
  if (!message.other.empty()) return out << message.other;
  const Outcome& outcome = message.outcome;
  const OutcomeHeading& heading = outcome.heading;
  out << "number " << heading.number << ' ' << name_of(heading.status) << " revision "
      << heading.revision << " is_action " << heading.is_action << " follows_alarm "
      << heading.follows_alarm;
  if (!message.detailed) return out;
  out << "\n  key '" << abridged(outcome.key) << "' action '" << outcome.action << "' firing "
      << outcome.firing << " by '" << outcome.by << "' reason '" << outcome.reason << "' late "
      << outcome.late << " uncertain " << outcome.uncertain << " truncated " << outcome.truncated
      << " missing " << testing::PrintToString(outcome.missing) << "\n  first_seen "
      << outcome.first_seen << " deadline " << outcome.deadline << " decided " << outcome.decided;
  for (const Difference& difference : outcome.differences) {
    out << "\n  difference " << difference.field;
    print(out, difference.by_source);
  }
  for (const SourceReport& source : outcome.sources) print(out, source);
  return out;
}

std::ostream& operator<<(std::ostream& out, const Totals& totals) {
  for (const auto& [source, counts] : totals.events) {
    out << source << ' ' << testing::PrintToString(counts) << ' ';
  }
  for (const auto& [source, each] : totals.punctuality) {
    out << source << " on_time " << each.on_time << " missed " << each.missed << " repaired "
        << each.repaired << " delays " << each.delay.count() << '/' << each.delay.sum_microseconds
        << ' ';
  }
  out << "matches " << totals.time_to_match.count() << '/' << totals.time_to_match.sum_microseconds
      << " redriven " << totals.redriven << ' ';
  out << "differences " << testing::PrintToString(totals.differences) << ' ';
  return out << "keys " << testing::PrintToString(totals.keys) << " outcomes "
             << testing::PrintToString(totals.outcomes);
}

void Recorder::on_activity(const Activity& activity) {
  const Rule& rule = *activity.rule;
  if (activity.kind >= Activity::Kind::kOutcome) {
    EXPECT_EQ(activity.kind == Activity::Kind::kAction, activity.heading.is_action);
    activities.push_back(outcome_activity(messages.size(), rule, outcome_of(activity)));
    return;
  }
  const Source& source = rule.sources.at(activity.source);
  activities.push_back(event_activity(
      messages.size(), activity.kind, activity.time, activity.key, rule, source.name,
      activity.origin.position, describe_content(activity.content, source, rule.comparisons)));
}

bool Recorder::wants(const OutcomeHeading& heading) {
  const bool detailed = wants_details();
  messages.push_back({.outcome = {.heading = heading}, .detailed = detailed});
  return detailed;
}

void Recorder::on_outcome(const Outcome& outcome) {
  ASSERT_TRUE(!messages.empty() && messages.back() == Message{.outcome = {outcome.heading}})
      << "an outcome that was not asked for: " << Message{outcome};
  messages.back().outcome = outcome;
}

void Recorder::on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                           std::string_view place) {
  messages.push_back(rejected_message(number, time, rejected, place));
}

void Recorder::on_gap(std::uint64_t number, Nanos time, const Gap& gap) {
  messages.push_back(gap_message(number, time, gap));
}

void Recorder::on_rule(std::uint64_t number, Nanos time, const Rule& rule) {
  messages.push_back(rule_message(number, time, rule));
}

}  // namespace recon
