// Links that people make and undo. Like a resolution, each may come twice or too late.
#include <algorithm>
#include <array>
#include <bit>

#include "engine/engine_impl.h"
#include "engine/held_digest.h"
#include "engine/record_proto.h"
#include "engine/stored.h"

namespace recon {

void Engine::Impl::apply_linking(const RecordView& record, Listener& listener) {
  const auto stored = parse_message<pb::LinkRecord>(record.payload, "a link in the log");
  if (!pairs_ || stored.keys().empty()) return;
  const std::string_view scope = split(stored.keys(0).key()).scope;
  std::vector<std::string> keys;
  for (const pb::ResolveRecord& seen : stored.keys()) {
    const KeyState* const key = open_key(seen.key());
    if (key == nullptr || key->head.is_dormant || key->head.first_seen != seen.first_seen() ||
        key->head.revision != seen.revision() || held_digest(*key) != seen.held_digest() ||
        split(seen.key()).scope != scope) {
      return;
    }
    keys.push_back(seen.key());
  }
  const Sanction sanction{.is_proved = stored.is_proved()};
  const Proposal asked{.id = stored.id(),
                       .is_link = true,
                       .by = {stored.by(), stored.is_proved(), stored.subject()},
                       .reason = stored.reason(),
                       .asked = stored.asked()};
  if (stored.parts()) {
    pool_.touch(scope, record.time);
    pool_.scope(scope).last = record.time;
    return part_by_hand(
        keys, deed_asked_in(asked, Activity::Kind::kUnlinked, sanction, record.time), listener);
  }
  const std::vector<std::uint32_t> slots = keys_to_link(keys);
  if (!slots.empty() && !holds_back(asked, slots, record.time, listener))
    link_by_hand(asked, sanction, slots, record.time, listener);
}

std::vector<std::uint32_t> Engine::Impl::keys_to_link(std::span<const std::string> keys) {
  std::map<std::string, std::uint32_t> by_key;
  for (const std::string& key : keys) {
    if (by_key.contains(key)) continue;
    LinkMembers members = members_of_link(key);
    if (members.slots.empty()) {
      if (!is_pairable(*open_key(key))) return {};
      members = {{keys_.open_slot()}, true};
    }
    if (!members.is_whole) return {};
    for (const std::uint32_t slot : members.slots) by_key.emplace(keys_.key(slot), slot);
  }
  std::vector<std::uint32_t> slots;
  SourceSet sources = 0;
  for (const auto& [key, slot] : by_key) {
    slots.push_back(slot);
    sources |= keys_.open(slot).reported;
  }
  if (std::has_single_bit(sources) || slots.size() > pairing::kMaxLinkRecords || !are_sound(slots))
    return {};
  std::ranges::sort(slots, {}, [this](std::uint32_t slot) { return split(keys_.key(slot)).name; });
  return slots;
}

void Engine::Impl::link_by_hand(const Proposal& asked, const Sanction& sanction,
                                std::span<const std::uint32_t> slots, Nanos time,
                                Listener& listener) {
  const std::string scope(split(keys_.key(slots.front())).scope);
  pool_.touch(scope, time);
  pool_.scope(scope).last = time;
  tell_deed(deed_asked_in(asked, Activity::Kind::kLinked, sanction, time), slots, listener);
  const KeyLink link{.pass = std::string(kManualPass),
                     .permille = 1000,
                     .by = asked.by.name,
                     .reason = asked.reason,
                     .sanction = sanction};
  tie_together(slots, link, time, listener);
}

void Engine::Impl::part_by_hand(std::span<const std::string> keys, Activity deed,
                                Listener& listener) {
  std::vector<std::uint32_t> slots = members_of_link(keys.front()).slots;
  const bool undoes_link = !slots.empty();
  for (const std::string& key : keys.first(undoes_link ? 0 : keys.size())) {
    if (open_key(key)->is_linked()) return;
    slots.push_back(keys_.open_slot());
  }
  deed.kind = undoes_link ? Activity::Kind::kUnlinked : Activity::Kind::kDismissed;
  tell_deed(deed, slots, listener);
  std::array<std::vector<std::uint64_t>, 2> hashes;
  std::vector<std::string> parted;
  for (const std::uint32_t slot : slots) {
    parted.emplace_back(keys_.key(slot));
    hashes[keys_.open(slot).has_reported(0) ? 0 : 1].push_back(
        hash_bytes(split(parted.back()).name));
  }
  // It is enough that one of two remembers the other, and the shorter list is kept.
  const std::size_t fewer = hashes[0].size() <= hashes[1].size() ? 0 : 1;
  for (const std::uint32_t slot : slots) {
    KeyState& key = keys_.open(slot);
    untie(key);
    std::vector<std::uint64_t>& apart = key.tie->apart;
    if (!key.has_reported(fewer))
      apart.insert(apart.end(), hashes[fewer].begin(), hashes[fewer].end());
    save_key(key);
  }
  if (!undoes_link) return;
  for (const std::string& key : parted) release(key, deed.time, listener);
}

}  // namespace recon
