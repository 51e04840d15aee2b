#include "tests/engine/model_key.h"

#include <algorithm>

#include "engine/record.h"

namespace recon::model {
namespace {

Text cut(Text text, bool& truncated) {
  if (!text || text->size() <= kMaxValueBytes) return text;
  truncated = true;
  std::size_t size = kMaxValueBytes;
  while (((*text)[size] & 0xc0) == 0x80) --size;
  return text->substr(0, size);
}

std::vector<Value> distinct(std::vector<Value> values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace

const Comparison* KeyEvents::comparison_of(const std::string& field) const {
  for (const Comparison& comparison : rule_->comparisons) {
    if (comparison.field == field) return &comparison;
  }
  return nullptr;
}

KeyEvents::Accepted KeyEvents::read(const Source& source, NamedEvent event) const {
  // A setting that came with a later rule is none of this key's terms.
  if (!source.id) event.id.reset();
  if (!source.item) event.item.reset();
  if (!source.order_by) event.order.reset();
  if (source.deleted.empty()) event.deleted = false;
  for (const Field& field : source.fields) {
    if (!event.fields.contains(field.name)) event.absent.insert(field.name);
  }
  std::erase_if(event.absent,
                [&](const auto& name) { return !source.delta || !index_of(source.fields, name); });

  Accepted accepted{std::move(event)};
  for (const Field& field : source.fields) {
    accepted.values[field.name] =
        read_value(accepted.fields[field.name], comparison_of(field.name));
  }
  accepted.rank = read_order(accepted.order);
  accepted.index = events_.size();
  return accepted;
}

bool KeyEvents::same_values(const Source& source, const Accepted& left,
                            const Accepted& right) const {
  return left.item == right.item && left.rank == right.rank && same_fields(source, left, right);
}

bool KeyEvents::same_fields(const Source& source, const Accepted& left,
                            const Accepted& right) const {
  if (left.deleted != right.deleted) return false;
  const auto are_both_sent_or_not = [&](const std::string& name) {
    return left.absent.contains(name) == right.absent.contains(name);
  };
  for (const auto& [name, value] : left.values) {
    if (comparison_of(name) == nullptr || left.deleted) continue;
    if (value != right.values.at(name) || !are_both_sent_or_not(name)) return false;
  }
  for (const Source& other : rule_->sources) {
    for (const Condition& condition : other.required_if) {
      if (&rule_->sources[condition.source] != &source) continue;
      const std::string& name = source.fields[condition.field].name;
      if (left.fields.at(name) != right.fields.at(name) || !are_both_sent_or_not(name))
        return false;
    }
  }
  return true;
}

std::vector<NamedValues> KeyEvents::fields_of(NamedEvent named) const {
  const Source& source = rule_->sources[index_of(rule_->sources, named.source).value()];
  const Accepted event = read(source, std::move(named));
  std::vector<NamedValues> fields;
  bool truncated = false;
  for (const Field& field : source.fields) {
    if (event.absent.contains(field.name)) continue;
    fields.push_back({field.name, {cut(event.values.at(field.name).shown, truncated)}});
  }
  return fields;
}

KeyEvents::Effect KeyEvents::accept(NamedEvent named, bool answered, std::size_t max_events) {
  const Source& source = rule_->sources[index_of(rule_->sources, named.source).value()];
  Accepted event = read(source, std::move(named));
  event.answered = answered;
  const bool many = source.expect == Expect::kMany;

  const Accepted* present = nullptr;
  for (const Accepted* other : held(source)) {
    if (!many || (event.item && other->item == event.item)) present = other;
  }
  if (const Accepted* stand_in = answered ? nullptr : stand_in_for(source, event, present)) {
    return replace(source, events_[stand_in->index], present, std::move(event));
  }
  bool id_seen = false;
  for (const Accepted& other : events_) {
    if (!event.id || other.source != source.name || other.id != event.id) continue;
    id_seen = id_seen || other.answered == answered;
    if (!other.withdrawn && same_values(source, other, event)) {
      reached_->insert(other.conflicting ? "duplicate of a conflict" : "duplicate by id");
      if (source.delta && other.replaced_by != SIZE_MAX) reached_->insert("earlier delta again");
      return Effect::kDuplicate;
    }
  }
  if (source.delta) return accept_delta(source, present, std::move(event), max_events);
  if (!event.id && present != nullptr && same_values(source, *present, event)) {
    reached_->insert(many ? "duplicate of an item" : "duplicate by value");
    return Effect::kDuplicate;
  }

  event.conflicting = many ? id_seen : source.expect == Expect::kOne && present != nullptr;
  if (!event.conflicting && present != nullptr && event.rank && present->rank &&
      *event.rank < *present->rank) {
    reached_->insert(many ? "stale item" : "stale correction");
    return Effect::kDuplicate;
  }
  if (is_too_many(source, event, present, max_events)) return Effect::kTooMany;
  if (event.conflicting) {
    reached_->insert(many ? "id reused" : "second event");
  } else if (present != nullptr) {
    reached_->insert(many ? "item replaced" : "correction");
    events_[present->index].replaced_by = event.index;
  }
  event.position = listed_++;
  events_.push_back(std::move(event));
  return Effect::kChanged;
}

KeyEvents::Held KeyEvents::held(const Source& source) const {
  if (merged_.contains(source.name)) return {&merged_.at(source.name)};
  Held held;
  for (const Accepted& event : events_) {
    if (event.replaced_by == SIZE_MAX && !event.conflicting && event.source == source.name) {
      held.push_back(&event);
    }
  }
  return held;
}

bool KeyEvents::is_deleted(const Source& source) const {
  const Held events = held(source);
  return !events.empty() && events.back()->deleted;
}

bool KeyEvents::is_required(const Source& source) const {
  for (const Condition& condition : source.required_if) {
    const Source& other = rule_->sources[condition.source];
    const Held events = held(other);
    bool holds = events.empty();
    for (const Accepted* event : events) {
      for (const std::string& listed : condition.values) {
        holds = holds || event->fields.at(other.fields[condition.field].name) == listed;
      }
    }
    if (!events.empty()) reached_->insert(holds ? "condition holds" : "condition fails");
    if (!holds) return false;
  }
  return source.required;
}

std::vector<std::string> KeyEvents::missing() const {
  std::vector<std::string> names;
  for (const Source& source : rule_->sources) {
    if (held(source).empty() && is_required(source)) names.push_back(source.name);
  }
  return names;
}

bool KeyEvents::takes_part(const Source& source, const Comparison& comparison) const {
  return index_of(source.fields, comparison.field) && !held(source).empty() && !is_deleted(source);
}

std::vector<Value> KeyEvents::values(const Source& source, const Comparison& comparison) const {
  const bool adds = source.expect == Expect::kMany && comparison.type == FieldType::kDecimal;
  std::vector<Value> values;
  std::optional<Number> sum;
  for (const Accepted* event : held(source)) {
    const Value& value = event->values.at(comparison.field);
    if (adds && value.kind == Value::Kind::kReadable) {
      if (!sum) sum.emplace();
      sum->value += value.number.value;
      sum->scale = std::max(sum->scale, value.number.scale);
    } else {
      values.push_back(value);
    }
  }
  if (sum && fits(*sum)) {
    values.push_back({Value::Kind::kReadable, *sum, "", print_number(*sum)});
  } else if (sum) {
    reached_->insert("overflow");
    values.push_back({Value::Kind::kUnreadable, {}, "", "overflow"});
  }
  return values;
}

bool KeyEvents::agrees(const Comparison& comparison) const {
  std::vector<Value> all;
  for (const Source& source : rule_->sources) {
    if (!takes_part(source, comparison)) continue;
    for (Value& value : values(source, comparison)) all.push_back(std::move(value));
  }
  if (!agree(all, comparison)) return false;
  if (all.size() < 2) return true;
  if (all[0].kind == Value::Kind::kNull) {
    reached_->insert("nulls agree");
  } else if (comparison.type == FieldType::kText) {
    if (all[0].shown != all[1].shown) reached_->insert("case ignored");
  } else if (all[0] != all[1]) {
    reached_->insert(comparison.type == FieldType::kTime ? "within a duration"
                     : comparison.tolerance.is_percent   ? "within a percentage"
                                                         : "within an amount");
  }
  return true;
}

bool KeyEvents::deletions_differ() const {
  std::set<bool> marks;
  for (const Source& source : rule_->sources) {
    if (!held(source).empty()) marks.insert(is_deleted(source));
  }
  if (marks.contains(true)) reached_->insert(marks.size() == 2 ? "some deleted" : "all deleted");
  return marks.size() == 2;
}

Status KeyEvents::status(bool deadline_passed) const {
  for (const Accepted& event : events_) {
    if (event.conflicting) return Status::kConflict;
  }
  if (!missing().empty()) return deadline_passed ? Status::kMissing : Status::kWaiting;
  bool all_agree = !deletions_differ();
  for (const Comparison& comparison : rule_->comparisons) {
    all_agree = all_agree && agrees(comparison);
  }
  if (all_agree) return Status::kMatched;
  bool all_one = true;
  for (const Source& source : rule_->sources) all_one = all_one && source.expect == Expect::kOne;
  return deadline_passed || all_one ? Status::kMismatched : Status::kWaiting;
}

std::vector<std::string> KeyEvents::compared_values() const {
  std::vector<std::string> lines;
  for (const Source& source : rule_->sources) {
    if (is_deleted(source)) lines.push_back(source.name + " deleted");
    for (const Comparison& comparison : rule_->comparisons) {
      if (!takes_part(source, comparison)) continue;
      for (const Value& value : distinct(values(source, comparison))) {
        lines.push_back(source.name + " " + comparison.field + " " +
                        std::to_string(static_cast<int>(value.kind)) + " " +
                        value.number.value.get_str() + " " + value.text);
      }
    }
  }
  return lines;
}

// How the value was written by the event since which the source has held it without a pause.
Text KeyEvents::first_spelling(const Source& source, const std::string& field,
                               const Value& value) const {
  Text spelling;
  std::size_t held_until = 0;
  for (const Accepted& event : events_) {
    if (event.conflicting || event.source != source.name || event.values.at(field) != value) {
      continue;
    }
    if (event.index >= held_until) spelling = event.values.at(field).shown;
    held_until = std::max(held_until, event.replaced_by);
  }
  return spelling;
}

std::vector<Text> KeyEvents::shown(const Source& source, const std::string& field,
                                   bool& truncated) const {
  const Comparison* comparison = comparison_of(field);
  if (comparison == nullptr || source.expect != Expect::kMany) {
    return {cut(held(source).back()->values.at(field).shown, truncated)};
  }
  std::vector<Text> texts;
  for (const Value& value : distinct(values(source, *comparison))) {
    if (texts.size() == kMaxShownValues) {
      reached_->insert("too many values");
      truncated = true;
      break;
    }
    const bool is_decimal = comparison->type == FieldType::kDecimal;
    texts.push_back(
        cut(is_decimal ? value.shown : first_spelling(source, field, value), truncated));
  }
  return texts;
}

SourceReport KeyEvents::report(const Source& source, bool& truncated) const {
  SourceReport report{.name = source.name, .deleted = is_deleted(source)};
  for (const Accepted& event : events_) {
    if (event.source != source.name || !event.position) continue;
    ++report.count;
    if (*event.position < kMaxShownEvents) {
      report.events.push_back(event.reference);
    } else {
      reached_->insert("too many events");
      truncated = true;
    }
    if (!event.conflicting) continue;
    if (report.conflicts.size() == kMaxShownConflicts) {
      reached_->insert("too many conflicts");
      truncated = true;
      continue;
    }
    report.conflicts.push_back({event.reference, {}});
    for (const Field& field : source.fields) {
      report.conflicts.back().fields.push_back(
          {field.name, {cut(event.values.at(field.name).shown, truncated)}});
    }
  }
  if (report.count == 0) return report;
  for (const Accepted* event : held(source)) report.repaired = report.repaired || event->answered;
  for (const Field& field : source.fields) {
    report.fields.push_back({field.name, shown(source, field.name, truncated)});
    if (held(source).back()->fields.at(field.name).value_or("").size() > kMaxValueBytes) {
      reached_->insert("long value");
    }
  }
  return report;
}

void KeyEvents::describe(Outcome& outcome) const {
  outcome.missing = missing();
  if (deletions_differ()) {
    Difference& difference = outcome.differences.emplace_back(Difference{"deleted", {}});
    for (const Source& source : rule_->sources) {
      if (held(source).empty()) continue;
      difference.by_source.push_back({source.name, {is_deleted(source) ? "true" : "false"}});
    }
  }
  for (const Comparison& comparison : rule_->comparisons) {
    if (agrees(comparison)) continue;
    Difference& difference = outcome.differences.emplace_back(Difference{comparison.field, {}});
    for (const Source& source : rule_->sources) {
      if (!takes_part(source, comparison)) continue;
      difference.by_source.push_back(
          {source.name, shown(source, comparison.field, outcome.truncated)});
    }
  }
  for (const Source& source : rule_->sources) {
    outcome.sources.push_back(report(source, outcome.truncated));
  }
}

}  // namespace recon::model
