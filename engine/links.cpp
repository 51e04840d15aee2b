// How keys enter a link, share its verdict and leave it.
#include <algorithm>
#include <bit>

#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
namespace {

// A record in conflict, or a deleted one, is no partner for another.
bool is_sound(const KeyState& key) {
  const auto has_rival_rows = [&key](std::size_t source) {
    const SourceHistory* const history = key.sources[source].history.get();
    return key.has_reported(source) && history != nullptr && history->tallies.empty() &&
           history->items.size() > 1;
  };
  return !key.head.has_conflict && !key.head.is_dormant && !has_rival_rows(0) &&
         !has_rival_rows(1) && takes_part(key, 0) == key.has_reported(0) &&
         takes_part(key, 1) == key.has_reported(1);
}

void list_others(std::span<const std::string> names, std::size_t own,
                 std::vector<std::string>& out) {
  out.clear();
  for (std::size_t other = 0; other < names.size(); ++other) {
    if (own > 0 && out.size() == kMaxShownLinkedKeys) return;
    if (other != own) out.push_back(names[other]);
  }
}

}  // namespace

bool Engine::Impl::lacks_partner(const KeyState& key) {
  return std::has_single_bit(key.reported) && is_sound(key);
}

// A linked one stays if a later text may name it: a weaker pass must not hide a second payment.
bool Engine::Impl::is_pairable(const KeyState& key) const {
  if (!key.is_linked()) return key.head.status != Status::kResolved && lacks_partner(key);
  const std::vector<Pass>& passes = terms_[key.head.terms]->rule->passes;
  const auto pass = index_of(passes, key.tie->link.pass);
  return pass && std::ranges::any_of(std::span(passes).first(*pass + 1),
                                     [](const Pass& each) { return each.mentions.has_value(); });
}

bool Engine::Impl::are_sound(std::span<const std::uint32_t> slots) {
  return std::ranges::all_of(slots,
                             [this](std::uint32_t slot) { return is_sound(keys_.open(slot)); });
}

Engine::Impl::LinkMembers Engine::Impl::members_of_link(std::string_view key) {
  const KeyState* const own = open_key(key);
  if (own == nullptr || !own->is_linked()) return {};
  const auto [name, scope] = split(key);
  const std::uint64_t id = own->tie->link.id;
  const std::size_t size = own->tie->link.size;
  std::vector<std::string> names = own->tie->link.keys;
  names.insert(std::ranges::lower_bound(names, name), std::string(name));

  std::string whole_name;
  const auto open_member = [&, scope = scope](const std::string& member) {
    const KeyState* const state = open_key(whole_name.assign(member).append(scope));
    return state != nullptr && state->is_linked() && state->tie->link.id == id ? state : nullptr;
  };
  if (const KeyState* const first = open_member(names.front())) {
    names.resize(1);
    names.insert(names.end(), first->tie->link.keys.begin(), first->tie->link.keys.end());
  }
  LinkMembers members;
  for (const std::string& member : names) {
    if (open_member(member) != nullptr) members.slots.push_back(keys_.open_slot());
  }
  members.is_whole = members.slots.size() == size;
  return members;
}

void Engine::Impl::tie_together(std::span<const std::uint32_t> slots, const KeyLink& link,
                                Nanos time, Listener& listener, const KeyHead* carried,
                                bool has_changed) {
  std::vector<std::string> names;
  names.reserve(slots.size());
  std::optional<std::uint64_t> id;
  KeyHead round{.terms = static_cast<std::uint32_t>(terms_.size() - 1), .round_start = kNever};
  Nanos newest = kDawn;
  std::size_t matched = 0;
  std::optional<std::int64_t> last_day;
  link_judge_->begin();
  for (const std::uint32_t slot : slots) {
    const KeyState& key = keys_.open(slot);
    link_judge_->add(key);
    if (!terms_.back()->rule->worth.date.empty())
      last_day = std::max(last_day, std::optional(appraiser_of(key.head).last_booking_day(key)));
    names.emplace_back(split(keys_.open_key()).name);
    // A key can be forgotten and come again while the rest of its earlier link is still held.
    const auto life = static_cast<std::uint64_t>(options_.for_files ? 0 : key.head.first_seen);
    if (!id && key.has_reported(0)) id = hash_bytes(keys_.open_key(), life) | 1;
    if (key.head.round_start < round.round_start) {
      round.round_start = key.head.round_start;
      round.is_due_at_once = key.head.is_due_at_once;
    }
    newest = std::max(newest, link.by.empty() ? key.head.first_seen : time);
    matched += key.head.status == Status::kMatched ? 1 : 0;
  }
  link_judge_->finish(verdict_);
  // As in one key, a record that upsets a match begins a new round.
  const bool is_upset = carried == nullptr && matched > 0 && !verdict_.differences.empty();
  if (is_upset && matched < slots.size()) round = {.terms = round.terms, .round_start = time};
  if (is_upset) reopen(round, time);
  if (carried != nullptr) round.round_start = carried->round_start;
  const bool was_resolved = carried != nullptr && carried->status == Status::kResolved;
  const Nanos deadline = deadline_of(round);

  for (std::size_t member = 0; member < slots.size(); ++member) {
    KeyState& key = keys_.open(slots[member]);
    KeyHead& head = key.head;
    Tie& tie = *key.tie;
    const bool stays_resolved = head.status == Status::kResolved && !has_changed &&
                                (was_resolved || tie.link.size == slots.size());
    untie(key);
    differences_.count(key, -1);
    tie.link = link;
    tie.link.id = id.value_or(1);
    tie.link.size = static_cast<std::uint32_t>(slots.size());
    list_others(names, member, tie.link.keys);
    tie.differences = verdict_.differences;
    tie.allowed = verdict_.allowed;
    tie.last_day = last_day;
    if (key.has_reported(0)) tie.at_risk = std::exchange(verdict_.at_risk, std::nullopt);
    differences_.count(key, 1);
    if (is_upset) head.next_firing = 0;
    head.round_start = round.round_start;
    head.is_due_at_once = round.is_due_at_once;
    const Status status = judge(key, *terms_[head.terms], time > deadline);
    if (status == Status::kMatched && head.status != status && !options_.for_files) {
      totals_.time_to_match.add(std::max<Nanos>(newest - head.round_start, 0));
    }
    if (!stays_resolved) decide(key, status, time, newest > deadline, listener);
    save_key(key);
  }
  ++totals_.links[link.pass];
}

void Engine::Impl::judge_link_again(std::string_view key, bool has_changed, Nanos time,
                                    Listener& listener) {
  const LinkMembers members = members_of_link(key);
  if (!members.is_whole) return;
  const KeyLink link = keys_.open(members.slots.back()).tie->link;
  tie_together(members.slots, link, time, listener, nullptr, has_changed);
}

void Engine::Impl::untie(KeyState& key) {
  if (key.tie->is_first(split(keys_.open_key()).name)) {
    const auto counted = totals_.links.find(key.tie->link.pass);
    if (counted != totals_.links.end() && --counted->second == 0) totals_.links.erase(counted);
  }
  differences_.count(key, -1);
  key.tie->loosen();
  differences_.count(key, 1);
}

void Engine::Impl::release(std::string_view name, Nanos time, Listener& listener) {
  KeyState* const key = open_key(name);
  if (key == nullptr || key->is_linked()) return;
  KeyHead& head = key->head;
  const Terms& terms = *terms_[head.terms];
  if (is_settled(head.status) && judge(*key, terms, false) != Status::kMatched) reopen(head, time);
  decide(*key, judge(*key, terms, time > deadline_of(head)), time, false, listener);
  save_key(*key);
}

}  // namespace recon
