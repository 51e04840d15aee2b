// Which answered event a real one replaces, how deltas merge, and what is too much to remember.
#include <algorithm>
#include <utility>

#include "tests/engine/model_key.h"

namespace recon::model {

bool KeyEvents::has_reported(const std::string& source) const {
  return std::any_of(events_.begin(), events_.end(),
                     [&](const Accepted& event) { return event.source == source; });
}

bool KeyEvents::has_real_event(const std::string& source) const {
  return std::any_of(events_.begin(), events_.end(), [&](const Accepted& event) {
    return event.source == source && !event.answered;
  });
}

const KeyEvents::Accepted* KeyEvents::stand_in_for(const Source& source, const Accepted& event,
                                                   const Accepted* present) const {
  Held stand_ins = held(source);
  std::erase_if(stand_ins, [](const Accepted* other) { return !other->answered; });
  for (const Accepted* other : stand_ins) {
    if (!event.id || other->id != event.id) continue;
    reached_->insert("stand-in by id");
    return other;
  }
  for (const Accepted& other : events_) {
    if (!event.id || other.source != source.name || other.id != event.id) continue;
    if (!other.answered || (!other.withdrawn && same_values(source, other, event))) return nullptr;
  }
  if (present != nullptr) {
    if (!present->answered) return nullptr;
    reached_->insert(event.item ? "stand-in by item" : "only stand-in");
    return present;
  }
  for (const Accepted* other : stand_ins) {
    if ((event.id && other->id) || (event.item && other->item)) continue;
    if (!same_fields(source, *other, event)) continue;
    reached_->insert("stand-in by values");
    return other;
  }
  if (!stand_ins.empty()) reached_->insert("real event beside a stand-in");
  return nullptr;
}

KeyEvents::Effect KeyEvents::replace(const Source& source, Accepted& stand_in,
                                     const Accepted* present, Accepted event) {
  if (present != nullptr && event.rank && present->rank && *event.rank < *present->rank) {
    reached_->insert("older than the answer");
    return Effect::kDuplicate;
  }
  const bool replaces_two = present != nullptr && present->index != stand_in.index;
  if (replaces_two) events_[present->index].replaced_by = event.index;
  const bool confirms = source.delta ? same_fields(source, *present, merge(deltas_with(event)))
                                     : !replaces_two && same_fields(source, stand_in, event);
  if (source.delta) {
    reached_->insert("delta over an answer");
    keep_delta(event, event);
  }
  reached_->insert(confirms ? "answer confirmed" : "answer corrected");
  stand_in.withdrawn = true;
  stand_in.replaced_by = event.index;
  stand_in.reference = event.reference;
  events_.push_back(std::move(event));
  return confirms ? Effect::kConfirmed : Effect::kChanged;
}

std::vector<std::uint32_t> absent_fields(const Source& source, const NamedEvent& event) {
  std::vector<std::uint32_t> absent;
  for (std::uint32_t field = 0; field < source.fields.size(); ++field) {
    if (event.absent.contains(source.fields[field].name)) absent.push_back(field);
  }
  return absent;
}

std::vector<KeyEvents::Accepted> KeyEvents::deltas_with(const Accepted& event) const {
  std::vector<Accepted> all;
  if (deltas_.contains(event.source)) all = deltas_.at(event.source);
  std::size_t place = all.size();
  while (place > 0 && event.rank && all[place - 1].rank > event.rank) --place;
  all.insert(all.begin() + static_cast<std::ptrdiff_t>(place), event);
  return all;
}

KeyEvents::Accepted KeyEvents::merge(const std::vector<Accepted>& deltas) const {
  Accepted merged = deltas.back();
  for (const std::string& name : std::exchange(merged.absent, {})) {
    for (std::size_t at = deltas.size() - 1; at-- > 0;) {
      if (deltas[at].deleted && !deltas[at + 1].deleted) {
        reached_->insert("delta after a delete");
        break;
      }
      if (deltas[at].absent.contains(name)) continue;
      merged.fields[name] = deltas[at].fields.at(name);
      merged.values[name] = deltas[at].values.at(name);
      break;
    }
  }
  return merged;
}

void KeyEvents::keep_delta(const Accepted& event, const Accepted& last) {
  deltas_[event.source] = deltas_with(event);
  Accepted merged = merge(deltas_[event.source]);
  merged.id = last.id;
  merged.index = last.index;
  merged.answered = last.answered;
  merged_[event.source] = std::move(merged);
}

KeyEvents::Effect KeyEvents::accept_delta(const Source& source, const Accepted* present,
                                          Accepted event, std::size_t max_events) {
  const bool is_late = present != nullptr && event.rank && present->rank > event.rank;
  if (is_late && present->deleted) {
    reached_->insert("delta from before a delete");
    return Effect::kDuplicate;
  }
  const Accepted merged = merge(deltas_with(event));
  if (present != nullptr && (is_late || !event.id) && same_values(source, *present, merged)) {
    if (merged.fields != present->fields) reached_->insert("duplicate delta that is kept");
    keep_delta(event, *present);
    return Effect::kConfirmed;
  }
  if (is_too_many(source, event, present, max_events)) return Effect::kTooMany;
  if (is_late) reached_->insert(event.deleted ? "late delete" : "late delta");
  if (present != nullptr) events_[present->index].replaced_by = event.index;
  keep_delta(event, event);
  event.position = listed_++;
  events_.push_back(std::move(event));
  return Effect::kChanged;
}

bool KeyEvents::is_too_many(const Source& source, const Accepted& event, const Accepted* present,
                            std::size_t max_events) const {
  if (events_.size() < max_events) return false;
  const auto is_past = [&](std::size_t held, const char* what) {
    if (held >= max_events) reached_->insert(what);
    return held >= max_events;
  };
  Held with_id;
  for (const Accepted& other : events_) {
    if (!event.id || other.source != source.name || !other.id || other.withdrawn) continue;
    const auto is_same = [&](const Accepted* each) {
      return each->id == other.id && same_values(source, *each, other);
    };
    if (std::ranges::none_of(with_id, is_same)) with_id.push_back(&other);
  }
  if (is_past(with_id.size(), "past the limit of ids")) return true;
  if (source.expect != Expect::kMany || event.conflicting || present != nullptr) return false;

  const Held all = held(source);
  const auto items =
      std::ranges::count_if(all, [](const auto* each) { return each->item.has_value(); });
  if (event.item && is_past(static_cast<std::size_t>(items), "past the limit of items"))
    return true;
  for (const auto& [name, value] : event.values) {
    const Comparison* const comparison = comparison_of(name);
    const auto is_remembered = [comparison](const Value& each) {
      return each.kind == Value::Kind::kUnreadable ||
             (each.kind == Value::Kind::kReadable && comparison->type != FieldType::kDecimal);
    };
    if (comparison == nullptr || !is_remembered(value)) continue;
    std::set<Value> values;
    for (const Accepted* other : all) {
      if (is_remembered(other->values.at(name))) values.insert(other->values.at(name));
    }
    if (!values.contains(value) && is_past(values.size(), "past the limit of values")) return true;
  }
  return false;
}

}  // namespace recon::model
