#include "formats/rules/change.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "engine/terms.h"
#include "formats/rules/text.h"

namespace recon {
namespace {

void make_set(std::vector<std::string>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

void put_in_order(std::vector<PathTest>& tests) {
  for (PathTest& test : tests) make_set(test.values);
  std::ranges::sort(
      tests, {}, [](const PathTest& test) { return std::tie(test.path, test.kind, test.values); });
}

// A schema or a long map is shown from just before where it differs from the other.
std::string excerpt(std::string_view text, std::string_view other) {
  constexpr std::size_t kMaxShownBytes = 300;
  constexpr std::size_t kContextBytes = 60;
  if (text.size() <= kMaxShownBytes) return std::string(text);
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  const std::size_t start = utf8_prefix(text, same - std::min(same, kContextBytes)).size();
  const std::string_view shown = utf8_prefix(text.substr(start), kMaxShownBytes);
  return fmt::format("{}{}{}", start > 0 ? "..." : "", shown,
                     start + shown.size() < text.size() ? "..." : "");
}

// The settings by their dotted names, with all that means the same written the same.
std::map<std::string, std::string> meaning_of(Rule rule) {
  std::vector<std::string> order;
  for (Source& source : rule.sources) {
    order.push_back(source.name);
    if (source.format == Format::kUnset) source.format = Format::kJson;
    make_set(source.subjects);
    for (Condition& condition : source.required_if) make_set(condition.values);
    put_in_order(source.where);
    put_in_order(source.deleted);
  }
  for (Comparison& comparison : rule.comparisons) {
    Tolerance& tolerance = comparison.tolerance;
    tolerance.amount = tolerance.amount.reduced();
    if (tolerance.amount.units == 0) tolerance = {};
  }
  std::map<std::string, std::string> meaning;
  meaning["sources"] = fmt::format("[{}]", fmt::join(order, ", "));
  for (SettingText& setting : settings_of(rule)) {
    meaning[fmt::format("{}", fmt::join(setting.place, "."))] = std::move(setting.value);
  }
  meaning.erase("calendar.offsets");  // nodes may have other editions of the zones' tables
  for (const Action& action : rule.actions) meaning.erase("actions." + action.name + ".name");
  for (const Notification& each : rule.notifications)
    meaning.erase("notify." + each.name + ".name");
  return meaning;
}

// A URL, a header or an option can be a secret.
bool may_be_secret(const std::string& setting) {
  static const RE2 kNames(
      R"((actions|notify)\..*\.(webhook|repair)(\.(url|subject|secret|body|headers)\b.*)?|)"
      R"(sources\.[^.]*\.(postgres\.url|kafka\.options\..*|s3\.\w*_key|registry))");
  return RE2::FullMatch(setting, kNames);
}

const Source* find_source(const Rule& rule, std::string_view name) {
  const auto index = index_of(rule.sources, name);
  return index ? &rule.sources[*index] : nullptr;
}

// True only if the source is still there: its removal is a reason of its own.
bool drops_field(const Source& source, std::string_view field, const Rule& proposed) {
  const Source* const next = find_source(proposed, source.name);
  return next != nullptr && index_of(source.fields, field) && !index_of(next->fields, field);
}

void check_sources(const Rule& running, const Rule& proposed, std::vector<std::string>& reasons) {
  for (const Source& source : running.sources) {
    const Source* const next = find_source(proposed, source.name);
    if (next == nullptr) {
      reasons.push_back(fmt::format("source {} cannot be removed", source.name));
    } else if (next->expect != source.expect) {
      reasons.push_back(fmt::format("source {} cannot change from expect: {} to {}", source.name,
                                    kExpectNames.at(static_cast<std::size_t>(source.expect)),
                                    kExpectNames.at(static_cast<std::size_t>(next->expect))));
    }
    // A table's rows could not take the place of the events in a sum, nor those of its rows.
    if (next != nullptr && source.expect == Expect::kMany &&
        next->holds_rows() != source.holds_rows())
      reasons.push_back(fmt::format("source {} adds up, so it cannot become or cease to be a table",
                                    source.name));
    for (const Condition& condition : source.required_if) {
      const Source& other = running.sources[condition.source];
      const std::string& field = other.fields[condition.field].name;
      if (drops_field(other, field, proposed)) {
        reasons.push_back(
            fmt::format("source {} must keep the field {}, which the condition of {} reads",
                        other.name, field, source.name));
      }
    }
  }
}

// These name the held keys, or say how they are stored.
void check_pairing(const Rule& running, const Rule& proposed, std::vector<std::string>& reasons) {
  if (running.passes.empty() != proposed.passes.empty()) {
    reasons.push_back(
        fmt::format("pair cannot be {}", running.passes.empty() ? "added" : "removed"));
  }
  if (running.passes.empty() || proposed.passes.empty()) return;
  auto before = meaning_of(running);
  auto after = meaning_of(proposed);
  std::vector<std::string> fixed = {"scope", "sources"};
  for (const Source& source : running.sources) {
    fixed.push_back(fmt::format("sources.{}.id", source.name));
    if (!source.id) fixed.push_back(fmt::format("sources.{}.each", source.name));
    for (const std::string& field : running.scope) {
      fixed.push_back(fmt::format("sources.{}.fields.{}", source.name, field));
    }
  }
  for (const std::string& setting : fixed) {
    if (before[setting] != after[setting])
      reasons.push_back(fmt::format("with pair, {} cannot change", setting));
  }
}

void check_comparisons(const Rule& running, const Rule& proposed,
                       std::vector<std::string>& reasons) {
  for (const Comparison& comparison : running.comparisons) {
    const auto next = std::ranges::find(proposed.comparisons, comparison.field, &Comparison::field);
    if (next == proposed.comparisons.end()) {
      reasons.push_back(fmt::format("the comparison of {} cannot be removed", comparison.field));
      continue;
    }
    if (next->type != comparison.type) {
      reasons.push_back(fmt::format("the compared field {} cannot change from {} to {}",
                                    comparison.field,
                                    kFieldTypeNames.at(static_cast<std::size_t>(comparison.type)),
                                    kFieldTypeNames.at(static_cast<std::size_t>(next->type))));
    }
    for (const Source& source : running.sources) {
      if (drops_field(source, comparison.field, proposed)) {
        reasons.push_back(fmt::format("source {} must keep the compared field {}", source.name,
                                      comparison.field));
      }
    }
  }
}

}  // namespace

std::vector<std::string> rule_differences(const Rule& running, const Rule& proposed) {
  constexpr const char* kUnset = "not set";
  auto before = meaning_of(running);
  auto after = meaning_of(proposed);
  for (const auto& setting : after) before.emplace(setting.first, kUnset);
  std::vector<std::string> lines;
  for (const auto& [name, was] : before) {
    const std::string& now = after.emplace(name, kUnset).first->second;
    if (now == was) continue;
    lines.push_back(may_be_secret(name) ? name + ": changed"
                                        : fmt::format("{}: {}, now {}", name, excerpt(was, now),
                                                      excerpt(now, was)));
  }
  return lines;
}

std::vector<std::string> changes_in_reading(const Rule& running, const Rule& proposed) {
  const auto reading_of = [](Rule rule) {
    for (Source& source : rule.sources) {
      if (source.holds_rows()) source = {.name = source.name};  // its table is read again
      source.required = true;
      source.required_if.clear();
      source.within.reset();
      source.after.reset();
    }
    return Rule{.sources = std::move(rule.sources)};
  };
  std::vector<std::string> lines = rule_differences(reading_of(running), reading_of(proposed));
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("sources: "); });
  if (Terms(std::make_shared<Rule>(proposed)).keeps_arrivals &&
      !Terms(std::make_shared<Rule>(running)).keeps_arrivals)
    lines.emplace_back("sequence, after: a held key has not kept when its sources reported");
  const auto check_kept = [&](const std::string& setting, const std::string& field) {
    if (std::ranges::count(running.comparisons, field, &Comparison::field) > 0) return;
    for (const Source& source : running.sources) {
      const bool is_kept = !source.notation && (source.expect != Expect::kMany || source.item);
      if (is_kept || !index_of(source.fields, field)) continue;
      lines.push_back(fmt::format("{}: {} has not kept all that this needs", setting, source.name));
    }
  };
  for (const Comparison& comparison : proposed.comparisons)
    check_kept("compare." + comparison.field, comparison.field);
  if (proposed.sequence.by != running.sequence.by) check_kept("sequence.by", proposed.sequence.by);
  return lines;
}

bool has_line_on(const std::vector<std::string>& lines, const Source& source,
                 std::string_view setting) {
  const std::string start =
      fmt::format("sources.{}.{}{}", source.name, setting, setting.empty() ? "" : ":");
  return std::ranges::any_of(lines, [&start](const auto& line) { return line.starts_with(start); });
}

bool needs_second_person(const Rule& running, const Rule& proposed) {
  if (!running.approval_above) return false;
  if (!proposed.approval_above || compare(*proposed.approval_above, *running.approval_above) > 0)
    return true;
  static const RE2 kFree(R"((version|live|replicas|matched|codes):|(approval|notify)\.)");
  return std::ranges::any_of(rule_differences(running, proposed), [](const std::string& line) {
    re2::StringPiece start(line);
    return !RE2::Consume(&start, kFree);
  });
}

RulePtr with_later_defaults(RulePtr stored, std::uint32_t defaults, const Rule& file) {
  if (defaults >= 2 || stored->remember != kHour || file.remember != file.history) return stored;
  auto rule = std::make_shared<Rule>(*stored);
  rule->remember = rule->history;
  rule->definition = definition_of(*rule);
  return rule;
}

std::vector<std::string> forbidden_changes(const Rule& running, const Rule& proposed) {
  std::vector<std::string> reasons;
  if (proposed.shards != running.shards) {
    reasons.push_back(
        fmt::format("shards cannot change from {} to {}", running.shards, proposed.shards));
  }
  if (proposed.partitions != running.partitions) {
    reasons.push_back(fmt::format("partitions cannot change from {} to {}", running.partitions,
                                  proposed.partitions));
  }
  const std::size_t parts = key_parts(running);
  if (const std::size_t now = key_parts(proposed); now != parts) {
    reasons.push_back(
        fmt::format("the number of key parts cannot change from {} to {}", parts, now));
  }
  check_pairing(running, proposed, reasons);
  check_sources(running, proposed, reasons);
  check_comparisons(running, proposed, reasons);
  return reasons;
}

}  // namespace recon
