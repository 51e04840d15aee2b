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
  out << "\n  source " << source.name << " count " << source.count << " deleted " << source.deleted;
  print(out, source.fields);
  for (const auto& event : source.events) out << ' ' << event.place << ':' << event.position;
  for (const auto& conflict : source.conflicts) {
    out << "\n    conflict " << conflict.event.place << ':' << conflict.event.position;
    print(out, conflict.fields);
  }
}

}  // namespace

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
  out << "\n  key '" << abridged(outcome.key) << "' action '" << outcome.action << "' reason '"
      << outcome.reason << "' late " << outcome.late << " uncertain " << outcome.uncertain
      << " truncated " << outcome.truncated << " missing "
      << testing::PrintToString(outcome.missing) << "\n  first_seen " << outcome.first_seen
      << " deadline " << outcome.deadline << " decided " << outcome.decided;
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
  return out << "keys " << testing::PrintToString(totals.keys) << " outcomes "
             << testing::PrintToString(totals.outcomes);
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
