// How a large resolution or link waits for a second person.
#include <algorithm>
#include <array>

#include "engine/engine_impl.h"
#include "engine/held_digest.h"

namespace recon {
namespace {

// A deadline that passes changes nothing of what was proposed.
std::uint64_t state_to_approve(const KeyState& key) {
  ByteWriter state;
  state.fixed(is_settled(key.head.status));
  if (key.is_linked()) key.tie->append_verdict(state);
  return hash_bytes(state.view(), held_digest(key));
}

std::optional<Decimal> sum_if_known(std::optional<Decimal> left, std::optional<Decimal> right) {
  return left && right ? add(*left, *right) : std::nullopt;
}

bool has_proposal(const KeyState* key, std::uint64_t id) {
  return key != nullptr && key->proposal() != nullptr && key->proposal()->id == id;
}

}  // namespace

// A link takes all that is on its larger side out of sight, and so does the resolution of a link
// that differs in more than its amount.
std::optional<Decimal> Engine::Impl::exposure_of(std::span<const std::uint32_t> slots,
                                                 bool is_link) {
  std::array<std::optional<Decimal>, 2> sides = {Decimal(), Decimal()};
  std::optional<Decimal> difference;
  for (const std::uint32_t slot : slots) {
    const KeyState& key = keys_.open(slot);
    Appraiser& appraiser = appraiser_of(key.head);
    if (!is_link && !key.is_linked()) return appraiser.exposure(key);
    std::optional<Decimal>& side = sides[key.has_reported(0) ? 0 : 1];
    side = sum_if_known(side, appraiser.largest_amount(key));
    const std::vector<Difference>& differences = key.tie->differences;
    if (!is_link && key.tie->at_risk && !key.head.has_conflict && differences.size() == 1 &&
        differences[0].field == appraiser.terms().rule->worth.amount) {
      difference = key.tie->at_risk;
    }
  }
  const auto [left, right] = sides;
  if (!left || !right) return std::nullopt;
  if (difference && are_sound(slots)) return difference;
  return compare(*left, *right) < 0 ? right : left;
}

bool Engine::Impl::holds_back(Proposal proposal, std::span<const std::uint32_t> slots, Nanos time,
                              Listener& listener) {
  const std::optional<Decimal>& limit = terms_.back()->rule->approval_above;
  if (!limit) return false;
  Decimal earlier;
  for (const std::uint32_t slot : slots) {
    const KeyState& key = keys_.open(slot);
    if (key.has_had(proposal.id)) return true;
    if (key.casework && compare(key.casework->unapproved, earlier) > 0)
      earlier = key.casework->unapproved;
  }
  proposal.at_risk = exposure_of(slots, proposal.is_link);
  const std::optional<Decimal> total = sum_if_known(earlier, proposal.at_risk);
  if (!total || compare(*total, *limit) > 0) {
    propose(std::move(proposal), slots, time, listener);
    return true;
  }
  for (const std::uint32_t slot : slots.first(proposal.is_link ? 0 : slots.size())) {
    keys_.open(slot).ensure_casework().unapproved = *total;
    keys_.save();
  }
  return false;
}

void Engine::Impl::propose(Proposal proposal, std::span<const std::uint32_t> slots, Nanos time,
                           Listener& listener) {
  proposal.keys.clear();
  for (const std::uint32_t slot : slots) {
    if (keys_.open(slot).proposal() != nullptr) to_void_.emplace_back(keys_.key(slot));
    proposal.keys.emplace_back(keys_.key(slot));
  }
  void_proposals("a later request took its place", time, listener);
  proposal.size = static_cast<std::uint32_t>(slots.size());
  for (const std::uint32_t slot : slots) {
    KeyState& key = keys_.open(slot);
    proposal.state = state_to_approve(key);
    key.note_deed(proposal.id).proposal = proposal;
    key.head.has_proposal = true;
    keys_.save();
    proposal.keys.resize(std::min(proposal.keys.size(), Proposal::kKeysInEach));
  }
  has_casework_ = true;
  const Sanction sanction{proposal.by.is_proved, proposal.code};
  Activity told = deed_asked_in(proposal, Activity::Kind::kProposed, sanction, time);
  told.proposal = &proposal;
  tell_deed(told, slots, listener);
}

Activity Engine::Impl::deed_asked_in(const Proposal& request, Activity::Kind kind,
                                     const Sanction& sanction, Nanos time) const {
  return {.kind = kind,
          .time = time,
          .rule = terms_.back()->rule.get(),
          .by = request.by.name,
          .reason = request.reason,
          .asked = request.asked,
          .sanction = &sanction};
}

Engine::Impl::Withdrawn Engine::Impl::take_proposal(const std::string& name) {
  Withdrawn taken{*open_key(name)->proposal()};
  Proposal& proposal = taken.proposal;
  if (proposal.keys.empty()) ByteReader::fail();
  if (const KeyState* const first = open_key(proposal.keys.front());
      has_proposal(first, proposal.id)) {
    proposal = *first->proposal();
  }
  if (std::ranges::count(proposal.keys, name) == 0) proposal.keys.push_back(name);
  std::size_t unchanged = 0;
  for (const std::string& each : proposal.keys) {
    KeyState* const key = open_key(each);
    if (!has_proposal(key, proposal.id)) continue;
    if (key->proposal()->state == state_to_approve(*key)) ++unchanged;
    key->casework->proposal.reset();
    key->head.has_proposal = false;
    taken.slots.push_back(keys_.save());
  }
  taken.still_holds = unchanged == proposal.size;
  return taken;
}

void Engine::Impl::doubt_proposal(const KeyState& key) {
  if (key.proposal()->state != state_to_approve(key)) to_void_.emplace_back(keys_.open_key());
}

void Engine::Impl::void_proposals(std::string_view why, Nanos time, Listener& listener) {
  for (const std::string& name : std::exchange(to_void_, {})) {
    const KeyState* const key = open_key(name);
    if (key != nullptr && key->proposal() != nullptr)
      tell_void(take_proposal(name), why, time, listener);
  }
}

void Engine::Impl::tell_void(const Withdrawn& taken, std::string_view why, Nanos time,
                             Listener& listener) {
  tell_deed({.kind = Activity::Kind::kVoided,
             .time = time,
             .rule = terms_.back()->rule.get(),
             .reason = why,
             .asked = time,
             .proposal = &taken.proposal},
            taken.slots, listener);
}

// A typed name is nobody. So whoever first approves such a request becomes its author, and it goes
// on waiting.
void Engine::Impl::answer_proposal(const Resolution& deed, Activity told, Listener& listener) {
  const KeyState* const key = open_key(deed.key);
  if (!has_proposal(key, deed.proposal)) return;
  const Author by = deed.author();
  const Author& proposer = key->proposal()->by;
  const bool approves = deed.kind == Deed::kApprove;
  if (approves && (!by.is_proved || (proposer.is_proved && by.is_same_person(proposer)))) return;

  Withdrawn taken = take_proposal(deed.key);
  Proposal& proposal = taken.proposal;
  if (!taken.still_holds) return tell_void(taken, kChangedMeanwhile, told.time, listener);
  if (approves && !proposal.by.is_proved) {
    proposal.id = deed.id;
    proposal.by = by;
    proposal.asked = deed.asked;
    return propose(std::move(proposal), taken.slots, told.time, listener);
  }
  if (approves && proposal.is_link && keys_to_link(proposal.keys).size() != proposal.size)
    return tell_void(taken, kChangedMeanwhile, told.time, listener);
  for (const std::uint32_t slot : taken.slots) {
    Casework& casework = keys_.open(slot).note_deed(deed.id);
    if (approves) casework.unapproved = {};
    keys_.save();
  }
  told.kind = approves ? Activity::Kind::kApproved : Activity::Kind::kDeclined;
  told.proposal = &proposal;
  tell_deed(told, taken.slots, listener);
  if (approves) carry_out(proposal, by.name, taken.slots, told.time, listener);
}

void Engine::Impl::carry_out(const Proposal& proposal, const std::string& approver,
                             std::span<const std::uint32_t> slots, Nanos time, Listener& listener) {
  const Sanction sanction{proposal.by.is_proved, proposal.code, approver};
  if (proposal.is_link) return link_by_hand(proposal, sanction, slots, time, listener);
  for (const std::uint32_t slot : slots) {
    KeyState& key = keys_.open(slot);
    if (is_settled(key.head.status)) continue;
    if (key.tie) touch_scope(keys_.open_key(), time);
    resolve(key, proposal.by.name, proposal.reason, proposal.asked, time, listener, sanction);
    save_key(key);
  }
}

}  // namespace recon
