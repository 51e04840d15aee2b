// Which answered event a real one replaces.
#include <algorithm>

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
  const bool replaces_two = present != nullptr && present != &stand_in;
  if (replaces_two) events_[present->index].replaced_by = event.index;
  const bool confirms = !replaces_two && same_fields(source, stand_in, event);
  reached_->insert(confirms ? "answer confirmed" : "answer corrected");
  stand_in.withdrawn = true;
  stand_in.replaced_by = event.index;
  stand_in.reference = event.reference;
  events_.push_back(std::move(event));
  return confirms ? Effect::kConfirmed : Effect::kChanged;
}

}  // namespace recon::model
