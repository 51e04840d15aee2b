// Assigning, commenting and reopening. Like a resolution, each may come twice or too late.
#include <algorithm>

#include "engine/engine_impl.h"
#include "engine/record_proto.h"
#include "engine/stored.h"

namespace recon {

void Engine::Impl::apply_deed(const RecordView& record, Listener& listener) {
  const Resolution deed =
      from_proto(parse_message<pb::ResolveRecord>(record.payload, "a deed in the log"));
  KeyState* const key = open_key(deed.key);
  if (key == nullptr) return;
  if (key->head.is_dormant || key->head.first_seen != deed.first_seen || key->has_had(deed.id))
    return keys_.close_unchanged();
  const Sanction sanction{.is_proved = deed.is_proved};
  Activity told{.time = record.time,
                .rule = terms_.back()->rule.get(),
                .by = deed.by,
                .reason = deed.reason,
                .asked = deed.asked,
                .sanction = &sanction};
  if (deed.kind == Deed::kApprove || deed.kind == Deed::kDecline)
    return answer_proposal(deed, told, listener);
  if (deed.kind == Deed::kReopen) return reopen_by_hand(deed, told, listener);

  Casework& casework = key->note_deed(deed.id);
  if (deed.kind == Deed::kAssign) {
    told.kind = Activity::Kind::kAssigned;
    told.owner = casework.owner = deed.owner;
  } else {
    told.kind = Activity::Kind::kCommented;
    std::vector<Comment>& comments = casework.comments;
    if (comments.size() == Casework::kKeptComments) comments.erase(comments.begin());
    comments.push_back({deed.by, deed.is_proved, deed.asked, deed.reason});
  }
  has_casework_ = true;
  const std::uint32_t slot = keys_.save();
  tell_deed(told, {&slot, 1}, listener);
}

std::vector<std::uint32_t> Engine::Impl::key_or_its_link(std::string_view name) {
  if (!open_key(name)->is_linked()) return {keys_.open_slot()};
  return members_of_link(name).slots;
}

void Engine::Impl::reopen_by_hand(const Resolution& deed, Activity told, Listener& listener) {
  const KeyHead seen = open_key(deed.key)->head;
  if (seen.status != Status::kResolved || seen.revision != deed.revision) return;
  const std::vector<std::uint32_t> slots = key_or_its_link(deed.key);
  told.kind = Activity::Kind::kReopened;
  tell_deed(told, slots, listener);
  for (const std::uint32_t slot : slots) {
    KeyState& key = keys_.open(slot);
    if (key.head.status != Status::kResolved) continue;
    key.note_deed(deed.id).sanction = {};
    if (key.tie) touch_scope(keys_.open_key(), told.time);
    update_dues(key);
    judge_by_new_terms(key, told.time, listener);
    save_key(key);
  }
}

// Links are in the chain by their outcomes, and all else by a notice.
void Engine::Impl::tell_deed(Activity deed, std::span<const std::uint32_t> slots,
                             Listener& listener) {
  std::vector<std::string> keys;
  keys.reserve(slots.size());
  for (const std::uint32_t slot : slots) keys.emplace_back(keys_.key(slot));
  deed.keys = keys;
  for (const std::string& key : keys) {
    deed.key = key;
    if (options_.tells_activity) listener.on_activity(deed);
  }
  if (keys.empty() || !is_casework(deed.kind) || is_silent_) return;
  deed.key = keys.front();
  listener.on_deed(++last_number_, deed);
}

}  // namespace recon
