#include "engine/describe.h"

#include <algorithm>

#include "engine/activity.h"
#include "engine/allowance.h"
#include "engine/sequence.h"
#include "engine/verdict.h"

namespace recon {
namespace {

using Shown = std::vector<std::optional<std::string>>;

// True if only a part of it is shown.
bool show_value(const Value& value, const Comparison* comparison, Shown& out) {
  const FieldType type = comparison != nullptr ? comparison->type : FieldType::kText;
  const TypedValue reading = read_value(value, type);
  if (reading.kind == TypedValue::Kind::kNull) {
    out.emplace_back();
  } else if (type == FieldType::kDecimal && reading.kind == TypedValue::Kind::kNumber) {
    out.emplace_back(reading.number.text());
  } else {
    out.emplace_back(value.text());
    return value.is_cut;
  }
  return false;
}

class Describer {
 public:
  Describer(const KeyState& key, const Terms& terms, const std::vector<std::string>& places)
      : key_(key), terms_(terms), places_(places) {}

  void describe(Outcome& outcome) {
    const auto& sources = terms_.rule->sources;
    const SourceSet missing = named_as_missing(key_, terms_);
    outcome.missing.clear();
    outcome.sources.resize(sources.size());
    for (std::size_t source = 0; source < sources.size(); ++source) {
      if ((missing & source_bit(source)) != 0) outcome.missing.push_back(sources[source].name);
      describe_source(source, outcome.sources[source]);
    }
    outcome.differences.clear();
    if (key_.head.status != Status::kMatched) list_differences(outcome);
    list_allowed(outcome);
    describe_tie(outcome);
    outcome.truncated = truncated_;
  }

 private:
  void show(const Value& value, const Comparison* comparison, Shown& out) {
    if (show_value(value, comparison, out)) truncated_ = true;
  }

  void show(const Tally& tally, Shown& out) {
    const auto has_room = [&] {
      truncated_ = truncated_ || out.size() == kMaxShownValues;
      return out.size() < kMaxShownValues;
    };
    if (!tally.sum.by_scale.empty()) {
      const auto total = tally.sum.total();
      out.emplace_back(total ? total->text() : "overflow");
    }
    for (const Tally::ByIdentity* values : {&tally.readable, &tally.unreadable}) {
      for (auto each = values->begin(); each != values->end() && has_room(); ++each) {
        show(each->second.value(), nullptr, out);
      }
    }
    if (tally.nulls > 0 && has_room()) out.emplace_back();
  }

  // `tallies` is empty where the content stands alone.
  void show_fields(std::size_t source, const Content& content, std::span<const Tally> tallies,
                   std::vector<NamedValues>& out) {
    const auto& fields = terms_.rule->sources[source].fields;
    out.resize(fields.size());
    for (std::size_t field = 0; field < fields.size(); ++field) {
      const Comparison* const comparison = terms_.roles[source][field].comparison;
      out[field].name = fields[field].name;
      out[field].values.clear();
      if (comparison == nullptr || tallies.empty()) {
        show(content.values[field], comparison, out[field].values);
      } else if (tallies[field].unknown == 0 || is_compared(key_, terms_, {source, field})) {
        show(tallies[field], out[field].values);
      } else {
        out[field].values.emplace_back();
      }
    }
  }

  void refer(Origin origin, EventReference& out) const {
    out.place.clear();
    if (origin.place < places_.size()) out.place = places_[origin.place];
    out.position = origin.position;
    out.record = origin.record;
  }

  void describe_source(std::size_t source, SourceReport& report) {
    report.name = terms_.rule->sources[source].name;
    report.conflicts.clear();
    if (!key_.has_reported(source)) {
      report.count = 0;
      report.deleted = false;
      report.repaired = false;
      report.fields.clear();
      report.events.clear();
      return;
    }
    const SourceState& state = key_.sources[source];
    report.count = state.count;
    report.deleted = state.held().deleted;
    report.repaired = state.is_repaired();
    std::span<const Tally> tallies;
    if (state.history) tallies = state.history->tallies;
    show_fields(source, state.held(), tallies, report.fields);
    report.events.resize(state.origins.size());
    for (std::size_t i = 0; i < state.origins.size(); ++i)
      refer(state.origins[i], report.events[i]);
    truncated_ = truncated_ || state.count > state.origins.size();
    if (state.history) list_conflicts(source, *state.history, report);
    if ((with_rival_rows(key_, terms_) & source_bit(source)) != 0)
      list_rivals(source, *state.history, report);
  }

  // The first row is the one that is held.
  void list_rivals(std::size_t source, const SourceHistory& history, SourceReport& report) {
    auto row = std::next(history.items.begin());
    for (; row != history.items.end() && report.conflicts.size() < kMaxShownConflicts; ++row) {
      Content content;
      content.unpack(row->second, terms_.roles[source].size());
      ConflictingEvent& shown = report.conflicts.emplace_back();
      refer(content.arrival.value_or(Arrival()).origin, shown.event);
      show_fields(source, content, {}, shown.fields);
    }
    truncated_ = truncated_ || row != history.items.end();
  }

  void list_conflicts(std::size_t source, const SourceHistory& history, SourceReport& report) {
    for (const SourceHistory::Conflict& conflict : history.conflicts) {
      Content content;
      content.unpack(conflict.content, terms_.roles[source].size());
      ConflictingEvent& shown = report.conflicts.emplace_back();
      refer(conflict.origin, shown.event);
      show_fields(source, content, {}, shown.fields);
    }
    truncated_ = truncated_ || history.conflict_count > history.conflicts.size();
  }

  void list_allowed(Outcome& outcome) const {
    outcome.allowed.clear();
    for (const Terms::Check& check : terms_.checks) {
      if (check.comparison->allowances.empty() || agree_outright(key_, terms_, check)) continue;
      if (auto allowed = allowed_difference(key_, terms_, check)) {
        outcome.allowed.push_back(std::move(*allowed));
      }
    }
  }

  void describe_tie(Outcome& outcome) {
    if (!key_.tie) return;
    const Tie& tie = *key_.tie;
    outcome.link = tie.is_linked() ? tie.link : KeyLink();
    if (tie.is_linked()) outcome.allowed = tie.allowed;
    truncated_ = truncated_ || tie.link.size > tie.link.keys.size() + 1;
    outcome.suggestions = tie.suggestions;
    outcome.unfinished = tie.unfinished;
  }

  void list_turns(const Outcome& outcome, Difference& difference) const {
    for (const Terms::Member member : terms_.in_sequence) {
      const std::optional<Turn> turn = turn_of(key_, terms_, member);
      if (!turn) continue;
      const SourceReport& report = outcome.sources[member.source];
      Shown& shown = difference.by_source.emplace_back(NamedValues{report.name, {}}).values;
      if (terms_.rule->sequence.by.empty()) {
        shown.emplace_back(format_time(static_cast<Nanos>(turn->latest.units)));
      } else if (terms_.rule->sources[member.source].expect == Expect::kMany && turn->is_readable) {
        const Tally& tally = key_.sources[member.source].history->tallies[member.field];
        show_value(tally.readable.begin()->second.value(), nullptr, shown);
      } else {
        shown = report.fields[member.field].values;
      }
    }
  }

  void list_differences(Outcome& outcome) const {
    if (key_.is_linked()) {
      outcome.differences = key_.tie->differences;
      return;
    }
    if (!deletions_agree(key_)) {
      Difference& difference = outcome.differences.emplace_back();
      difference.field = "deleted";
      for (std::size_t source = 0; source < outcome.sources.size(); ++source) {
        const SourceReport& report = outcome.sources[source];
        if (!key_.has_reported(source)) continue;
        difference.by_source.push_back({report.name, {report.deleted ? "true" : "false"}});
      }
    }
    for (const Terms::Check& check : terms_.checks) {
      if (values_agree(key_, terms_, check)) continue;
      Difference& difference = outcome.differences.emplace_back();
      difference.field = check.comparison->field;
      if (check.is_sequence) list_turns(outcome, difference);
      for (const auto [source, field] : check.members) {
        const SourceReport& report = outcome.sources[source];
        if (!is_compared(key_, terms_, {source, field})) continue;
        difference.by_source.push_back({report.name, report.fields[field].values});
      }
    }
  }

  const KeyState& key_;
  const Terms& terms_;
  const std::vector<std::string>& places_;
  bool truncated_ = false;
};

}  // namespace

void describe_key(const KeyState& key, const Terms& terms, const std::vector<std::string>& places,
                  Outcome& outcome) {
  Describer(key, terms, places).describe(outcome);
}

std::vector<NamedValues> describe_content(std::string_view content, const Source& source,
                                          std::span<const Comparison> comparisons) {
  Content unpacked;
  unpacked.unpack(content, source.fields.size());
  std::vector<NamedValues> fields;
  fields.reserve(source.fields.size());
  for (std::size_t field = 0; field < source.fields.size(); ++field) {
    if (unpacked.lacks(field)) continue;
    NamedValues& shown = fields.emplace_back();
    shown.name = source.fields[field].name;
    // A wide table's comparisons are in the order of its fields.
    const bool is_in_place = field < comparisons.size() && comparisons[field].field == shown.name;
    const auto compared = is_in_place
                              ? comparisons.begin() + static_cast<std::ptrdiff_t>(field)
                              : std::ranges::find(comparisons, shown.name, &Comparison::field);
    show_value(unpacked.values[field], compared != comparisons.end() ? &*compared : nullptr,
               shown.values);
  }
  return fields;
}

}  // namespace recon
