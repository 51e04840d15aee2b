// Runs the scripts in scenarios/ through the rule parser, the decoder and the engine.
//
//   reconciliations: ...       a rule, up to the next empty line, for the cases below it
//   = Title                    begins a case, with a new engine
//   5s orders {"id": "A"}      a message of that source, stored at that time
//   5s answer orders {...}     its answer to a repair request, with ` & ` between events
//   5s resolve A 1 ada paid    an operator resolves the key as it was at that revision
//   5s link A & B              a person links keys; `unlink` parts them
//   5s redrive 2s orders {...} a redrive of that source's rejected event, which was stored at 2s
//   5s rule FROM => TO         the next version of the rule, with each such text replaced; ` & `
//                              between changes
//   5s ? keys                  asks for `events`, `keys` or `held` counts, `punctuality`, the
//                              `next KEY` timers, the last outcome's `round` or `sources`, the
//                              `links` by pass, or a key's `hints KEY` and `risk KEY`
//   -> 5s A matched #1         what must follow: an outcome or an action with its time, key, status
//                              and revision; an event that was not accepted; an answer
//
// A case lists all that happens, in order. After its last line the clock runs on for a year. It is
// played a second time with its keys cold, and restored from a snapshot after each line.
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "engine/breaks.h"
#include "engine/content.h"
#include "engine/engine.h"
#include "formats/extract/decoder.h"
#include "formats/rules/file.h"
#include "tests/engine/memory_segments.h"

namespace recon {
namespace {

constexpr Nanos kStart = 1'767'225'600 * kSecond;

struct Scenario {
  std::string title;
  std::string where;
  std::string rule;
  std::vector<std::string> lines;
};

std::vector<Scenario> read_script(const std::filesystem::path& file) {
  std::vector<Scenario> scenarios;
  std::ifstream in(file);
  std::string rule;
  bool in_rule = false;
  int number = 0;
  for (std::string line; std::getline(in, line);) {
    ++number;
    if (line == "reconciliations:") rule.clear();
    in_rule = line == "reconciliations:" || (in_rule && !line.empty());
    if (in_rule) {
      rule += line + "\n";
    } else if (line.starts_with("= ")) {
      scenarios.push_back({line.substr(2), fmt::format("{}:{}", file.string(), number), rule, {}});
    } else if (!line.empty() && !line.starts_with('#')) {
      scenarios.at(scenarios.size() - 1).lines.push_back(line);
    }
  }
  return scenarios;
}

std::string take_word(std::string& text) {
  std::string word = text.substr(0, text.find(' '));
  text.erase(0, word.size() + 1);
  return word;
}

// What a new version causes is spread over a microsecond.
std::string offset(Nanos instant) {
  const Nanos span = instant - kStart;
  return format_duration(span % kMillisecond < 1000 ? span - span % kMillisecond : span);
}

std::string list(const std::vector<NamedValues>& all) {
  std::vector<std::string> parts;
  for (const NamedValues& named : all) {
    std::vector<std::string> values;
    for (const auto& value : named.values) values.push_back(value.value_or("null"));
    parts.push_back(fmt::format("{}={}", named.name, fmt::join(values, "|")));
  }
  return fmt::format("({})", fmt::join(parts, " "));
}

template <typename SomeCounts, typename Names>
std::string list(const SomeCounts& counts, const Names& names) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) parts.push_back(fmt::format("{}={}", names[i], counts[i]));
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, " "));
}

// Plays a case's input, and writes the script as it really went.
class Player : public Listener {
 public:
  Player(const Scenario& scenario, bool restores)
      : rule_text_(scenario.rule),
        rule_(parse_rules(rule_text_, "rule", RuleUse::kFiles).at(0)),
        options_{.compile = compile_definition,
                 .cooling = {.store = restores ? &segments_ : nullptr, .segment_bytes = 1024}},
        engine_(options_) {
    ByteWriter records;
    write_rule(records, kStart, rule_->definition);
    write_place(records, kStart, 0, "INPUT");
    engine_.apply(records.view(), *this);
    for (const std::string& line : scenario.lines) {
      if (line.starts_with("->")) continue;
      play(line);
      if (!restores) continue;
      engine_ = Engine(options_, engine_.snapshot());
      engine_.set_memory_limit(0);
    }
    engine_.advance(kStart + 365 * kDay, *this);
  }

  [[nodiscard]] const std::string& transcript() const { return transcript_; }

 private:
  void say(const std::string& text) { transcript_ += "-> " + text + "\n"; }

  void play(const std::string& line) {
    std::string rest = line;
    const Nanos time = kStart + parse_duration(take_word(rest)).value();
    const std::string source = take_word(rest);
    engine_.advance(time, *this);
    transcript_ += line + "\n";
    if (source == "?") return answer(rest);
    if (source == "answer") return repair(time, rest);
    if (source == "resolve") return resolve(time, rest);
    if (source == "link" || source == "unlink") return link(time, rest, source == "unlink");
    if (source == "rule") return change_rule(time, rest);
    if (source != "redrive") return send(time, source_named(source), rest);
    const Nanos stored = kStart + parse_duration(take_word(rest)).value();
    const std::uint32_t from = source_named(take_word(rest));
    send(time, from, rest, stored);
  }

  void change_rule(Nanos time, const std::string& changes) {
    for (const auto& change : absl::StrSplit(changes, " & ")) {
      const std::pair<std::string, std::string> texts = absl::StrSplit(change, " => ");
      EXPECT_GT(absl::StrReplaceAll({{texts.first, texts.second}}, &rule_text_), 0) << texts.first;
    }
    rule_ = parse_rules(rule_text_, "rule", RuleUse::kFiles).at(0);
    ByteWriter record;
    write_rule(record, time, rule_->definition);
    engine_.apply(record.view(), *this);
  }

  [[nodiscard]] std::uint32_t source_named(const std::string& name) const {
    return static_cast<std::uint32_t>(index_of(rule_->sources, name).value());
  }

  Nanos first_seen(std::string_view key) {
    return engine_.inspect(key).value_or(KeyReport()).present.first_seen;
  }

  void repair(Nanos time, std::string rest) {
    const std::uint32_t source = source_named(take_word(rest));
    DecodedRecords decoded;
    for (const auto& payload : absl::StrSplit(rest, " & "))
      decode(time, source, std::string(payload), decoded);
    const std::string_view key = PackedEvent::key_of(first_record(decoded.bytes.view()).payload);
    ByteWriter record;
    write_repair(record, time, first_seen(key), decoded.bytes.view());
    engine_.apply(record.view(), *this);
  }

  void resolve(Nanos time, std::string rest) {
    const std::string key = take_word(rest);
    ByteWriter record;
    write_resolve(record, time,
                  {key, first_seen(key), std::stoull(take_word(rest)), take_word(rest), rest});
    engine_.apply(record.view(), *this);
  }

  void link(Nanos time, const std::string& keys, bool parts) {
    Linking linking{.by = "ada", .parts = parts};
    for (const auto& key : absl::StrSplit(keys, " & ")) {
      const Break seen = engine_.appraise(std::string(key)).value_or(Break());
      linking.keys.push_back({.key = std::string(key),
                              .first_seen = seen.first_seen,
                              .revision = seen.revision,
                              .held_digest = seen.held_digest});
    }
    ByteWriter record;
    write_link(record, time, linking);
    engine_.apply(record.view(), *this);
  }

  void say_hints(const std::string& key) {
    const Outcome state = engine_.inspect(key).value_or(KeyReport()).present;
    for (const Suggestion& each : state.suggestions) {
      say(fmt::format("{} {}: {}", each.pass, fmt::join(each.keys, ","), each.reasons.back()));
    }
    if (state.suggestions.empty()) say("none");
  }

  void decode(Nanos time, std::uint32_t source, const std::string& payload, DecodedRecords& decoded,
              std::optional<Nanos> redriven_from = {}) {
    std::string padded = payload;
    const std::uint64_t position = redriven_from ? positions_.at(*redriven_from) : ++sent_;
    positions_.emplace(time, position);
    MessageDecoder(rule_, source)
        .decode({.payload = pad(padded),
                 .origin = {0, position},
                 .time = time,
                 .redriven_from = redriven_from},
                decoded);
  }

  void send(Nanos time, std::uint32_t source, const std::string& payload,
            std::optional<Nanos> redriven_from = {}) {
    DecodedRecords decoded;
    decode(time, source, payload, decoded, redriven_from);
    for (const auto& entry : decoded.entries) {
      if (entry.kind == RecordKind::kFiltered) write_filtered(decoded.bytes, time, source, 1);
    }
    const EventCounts before = engine_.totals().all_events();
    engine_.apply(decoded.bytes.view(), *this);
    const EventCounts after = engine_.totals().all_events();
    if (after.of(EventResult::kDuplicate) > before.of(EventResult::kDuplicate)) say("duplicate");
    if (after.of(EventResult::kFiltered) > before.of(EventResult::kFiltered)) say("filtered");
  }

  void say_timers(const std::string& key) {
    constexpr std::array kKinds = {"outcome", "deadline", "", "expiry", "forgetting"};
    const KeyReport report = engine_.inspect(key).value_or(KeyReport());
    std::vector<std::string> parts;
    parts.reserve(report.next.size());
    for (const KeyReport::Timer& timer : report.next) {
      parts.push_back(offset(timer.time) + " " + kKinds.at(static_cast<std::size_t>(timer.kind)) +
                      timer.action);
    }
    say(parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", ")));
  }

  void say_punctuality() {
    const Totals totals = engine_.totals();
    for (const auto& [source, each] : totals.punctuality) {
      say(fmt::format("{} on_time={} missed={} repaired={} delays={} of {}s", source, each.on_time,
                      each.missed, each.repaired, each.delay.count(),
                      each.delay.sum_microseconds / 1'000'000));
    }
    say(fmt::format("matches={} of {}s", totals.time_to_match.count(),
                    totals.time_to_match.sum_microseconds / 1'000'000));
  }

  void answer(const std::string& question) {
    if (question.starts_with("next ")) say_timers(question.substr(5));
    if (question.starts_with("hints ")) say_hints(question.substr(6));
    if (question.starts_with("risk ")) {
      say(engine_.appraise(question.substr(5))
              .value_or(Break())
              .at_risk.value_or(Decimal{-1})
              .text());
    }
    for (const auto& [pass, count] : engine_.totals().links) {
      if (question == "links" && count > 0) say(fmt::format("{}={}", pass, count));
    }
    if (question == "punctuality") say_punctuality();
    if (question == "events") say(list(engine_.totals().all_events(), kEventResultNames));
    if (question == "keys") say(list(engine_.totals().keys, kStatusNames));
    if (question == "held") say(list(engine_.held_keys(), kStatusNames));
    if (question == "round") {
      say(fmt::format("first_seen={} deadline={}", offset(last_.first_seen),
                      offset(last_.deadline)));
    }
    if (question != "sources") return;
    for (const SourceReport& source : last_.sources) {
      std::string text =
          fmt::format("{} count={} {}", source.name, source.count, list(source.fields));
      for (const auto& conflict : source.conflicts) text += " against " + list(conflict.fields);
      say(text);
    }
  }

  bool wants(const OutcomeHeading& /*heading*/) override { return true; }

  void on_outcome(const Outcome& outcome) override {
    std::string text = fmt::format("{} {} ", offset(outcome.decided), outcome.key);
    const std::string firing = outcome.firing > 0 ? fmt::format(" {}", outcome.firing) : "";
    if (outcome.heading.is_action) text += fmt::format("action {}{}: ", outcome.action, firing);
    text += fmt::format("{} #{}", name_of(outcome.heading.status), outcome.heading.revision);
    if (outcome.heading.number == 0) text += " only counted";
    if (outcome.late) text += " late";
    for (const SourceReport& source : outcome.sources) {
      if (source.repaired) text += " repaired " + source.name;
    }
    if (!outcome.by.empty()) text += " by " + outcome.by + ":";
    if (!outcome.reason.empty()) text += " " + outcome.reason;
    if (!outcome.missing.empty())
      text += fmt::format(" without {}", fmt::join(outcome.missing, ","));
    for (const Difference& difference : outcome.differences) {
      text += " " + difference.field + list(difference.by_source);
    }
    for (const AllowedDifference& each : outcome.allowed)
      text += fmt::format(" {} {}", each.name, each.amount);
    if (outcome.link.size > 0)
      text += fmt::format(" {} {}", outcome.link.pass, fmt::join(outcome.link.keys, ","));
    say(text);
    last_ = outcome;
  }

  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& rejected,
                   std::string_view place) override {
    EXPECT_NE(rejected.reason, "");
    say(fmt::format("rejected {} {}:{} '{}'", rejected.source, place, rejected.origin.position,
                    rejected.payload));
  }

  std::string rule_text_;
  RulePtr rule_;
  MemorySegments segments_;
  EngineOptions options_;
  Engine engine_;
  std::uint64_t sent_ = 0;
  std::map<Nanos, std::uint64_t> positions_;
  Outcome last_;
  std::string transcript_;
};

std::filesystem::path script_folder() { return RECON_SOURCE_DIR "/tests/formats/scenarios"; }

std::vector<std::string> script_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(script_folder())) {
    if (entry.path().extension() == ".txt") names.push_back(entry.path().stem().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

class Script : public testing::TestWithParam<std::string> {};

TEST_P(Script, GoesAsWritten) {
  const std::vector<Scenario> scenarios = read_script(script_folder() / (GetParam() + ".txt"));
  ASSERT_FALSE(scenarios.empty());
  for (const Scenario& scenario : scenarios) {
    SCOPED_TRACE(scenario.where + ": " + scenario.title);
    const std::string written = fmt::format("{}\n", fmt::join(scenario.lines, "\n"));
    EXPECT_EQ(written, Player(scenario, false).transcript());
    EXPECT_EQ(written, Player(scenario, true).transcript()) << "when restored";
  }
}

INSTANTIATE_TEST_SUITE_P(Scenarios, Script, testing::ValuesIn(script_names()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace recon
