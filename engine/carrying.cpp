// What a rebuilt shard takes over beside verdicts: the keys whose events it could not all read
// again, and what people have done. All of it is still in silence.
#include <algorithm>
#include <bit>

#include "base/packing.h"
#include "engine/conversion.h"
#include "engine/engine_impl.h"
#include "engine/estate.h"
#include "engine/stored.h"
#include "engine/verdict.h"

namespace recon {
namespace {

pb::Bequest bequest_of(const KeyState& key) {
  return parse_message<pb::Bequest>(key.bequest, "a bequest");
}

}  // namespace

void Engine::Impl::inherit(const std::string& name, Listener& listener) {
  HandOver& own = *hand_over_;
  pb::Bequest bequest = bequest_of(*open_key(name));
  if (!bequest.state().empty()) carry(name, bequest, own.time, listener);
  KeyState& key = *open_key(name);
  if (key.head.is_dormant) return;
  if (!bequest.casework().empty()) {
    Casework& casework = key.ensure_casework() = unpack_parts<Casework>(bequest.casework());
    casework.proposal.reset();
    has_casework_ = true;
  }
  if (bequest.has_resolution()) own.resolved.push_back(name);
  if (pairs_ && key.head.status == Status::kResolved &&
      static_cast<Status>(bequest.status()) == Status::kMatched) {
    own.lapsed.push_back(name);
  }
  if (pairs_ && (bequest.has_link() || bequest.was_linked() || !bequest.apart().empty())) {
    key.tie->apart.assign(bequest.apart().begin(), bequest.apart().end());
    own.linked.push_back(name);
  }
  if (bequest.is_contested()) {
    key.head.has_conflict = true;
    decide(key, Status::kConflict, own.time, false, listener);
  }
  bequest.clear_state();
  bequest.SerializeToString(&key.bequest);
  save_key(key);
}

bool Engine::Impl::lists(const SourceState& state, Origin origin) const {
  return std::ranges::any_of(state.origins, [&](Origin each) {
    return each.position == origin.position && each.record == origin.record &&
           std::max(each.place, origin.place) < places_.size() &&
           places_[each.place] == places_[origin.place];
  });
}

void Engine::Impl::resume_round(const std::string& name, const KeyHead& old, Nanos time,
                                Listener& listener) {
  KeyState& key = *open_key(name);
  KeyHead& head = key.head;
  if (is_settled(head.status) || key.is_linked() || head.round_start <= old.round_start) return;
  head.first_seen = std::min(head.first_seen, old.first_seen);
  head.round_start = old.round_start;
  head.next_firing = 0;
  schedule(key);
  fire_timers(key, time, listener);
  save_key(key);
}

void Engine::Impl::carry(const std::string& name, pb::Bequest& bequest, Nanos time,
                         Listener& listener) {
  const Terms& from = *terms_.front();
  const Terms& to = *terms_.back();
  const std::uint32_t slot = keys_.open_slot();
  const std::string own_record(keys_.any_record(slot, Detail::kWhole, scratch_));
  KeyState own;
  unpack_key(own_record, own);
  if (own.head.is_dormant) own.reported = 0;
  KeyState old;
  ByteReader in(bequest.state());
  old.reset(KeyHead::unpack(in), from);
  old.unpack_sources(in, from);
  if (old.head.terms != 0) ByteReader::fail();

  SourceSet kept = 0;
  SourceSet read_whole = 0;
  SourceSet dropped = old.reported;
  bool has_new_source = bequest.excused() != 0;
  for (std::size_t source = 0; source < to.roles.size(); ++source) {
    const auto index = earlier_source(*from.rule, *to.rule, source);
    has_new_source = has_new_source || !index;
    if (!index || !old.has_reported(*index)) continue;
    dropped &= ~source_bit(*index);
    const SourceState& before = old.sources[*index];
    const SourceState& now = own.sources[source];
    const auto is_read = [&](Origin origin) { return lists(now, origin); };
    const bool is_whole = own.has_reported(source) && now.count >= before.count &&
                          !before.origins.empty() && std::ranges::all_of(before.origins, is_read);
    (is_whole ? read_whole : kept) |= source_bit(source);
    std::uint64_t counted = own.has_reported(source) ? now.count : 0;
    if (counted > 0 && before.origins.size() == before.count)
      counted = static_cast<std::uint64_t>(std::ranges::count_if(before.origins, is_read));
    counts_of(source).of(EventResult::kAccepted) += before.count - std::min(before.count, counted);
  }
  // A new source may have had those events too, before the start.
  const bool may_lack_events = dropped != 0 && has_new_source && !is_settled(old.head.status);
  if (kept == 0 && !may_lack_events) {
    if (own.reported != 0) return resume_round(name, old.head, time, listener);
    if (!is_break(old.head.status)) return;
  }

  if (!is_settled(old.head.status)) ++hand_over_->effect.carried;
  std::vector<std::string> loosened;
  if (own.is_linked()) loosen(name, loosened);
  const KeyState& replaced = *open_key(name);
  differences_.count(replaced, -1);
  if (!replaced.head.is_dormant) --totals_.keys.of(replaced.head.status);
  count_in_scope(name, 1);
  forget(keys_.open_slot());

  old.head.has_bequest = old.head.awaits_hand_over = true;
  old.head.excused = bequest.excused();
  old.head.spared = bequest.spared();
  count_key(old.head, 1);
  ++totals_.keys.of(old.head.status);
  if (own.reported == 0 && old.head.revision > 0) ++totals_.outcomes.of(old.head.status);
  differences_.count(old, 1);
  // A break goes on showing what it was raised for, unless the new rule has work to do on it.
  if (is_break(old.head.status) && own.reported == 0 && !pairs_ && !from.of_links &&
      (from.tables | to.tables | old.head.excused | old.head.spared) == 0) {
    return hold(name, old);
  }
  convert(name, old, old.head.status != Status::kWaiting);

  KeyState& key = *open_key(name);
  KeyHead& head = key.head;
  differences_.count(key, -1);
  const bool has_news = add_read_events(key, own, read_whole);
  differences_.count(key, 1);
  if (has_news) {
    if (head.has_lost_a_check) end_excuses(key, to);
    update_dues(key, time);
    if (is_settled(head.status) && judge(key, to, false) != Status::kMatched) reopen(head, time);
    const Nanos deadline = deadline_of(head);
    decide(key, judge(key, to, time > deadline), time, own.head.first_seen > deadline, listener);
  } else if (is_break(head.status) && !(pairs_ && bequest.was_linked())) {
    bequest.set_findings(digest_of_findings(key, to, false));
  } else if (head.status == Status::kMatched && !pairs_) {
    bequest.set_findings(0);
  }
  save_key(key);
  if (pairs_) pool_.hurry(split(name).scope, time);
  for (const std::string& other : loosened) {
    if (other != name) hand_over_->loosened.push_back(other);
  }
}

bool Engine::Impl::add_read_events(KeyState& key, KeyState& own, SourceSet read_whole) {
  bool has_news = false;
  for (SourceSet left = own.reported; left != 0; left &= left - 1) {
    const auto index = static_cast<std::uint32_t>(std::countr_zero(left));
    const Source& source = terms_.back()->rule->sources[index];
    SourceState& read = own.sources[index];
    const bool has_conflict = read.history && read.history->conflict_count > 0;
    if (!key.has_reported(index) || (read_whole & source_bit(index)) != 0) {
      if (key.has_reported(index) && read.count == key.sources[index].count) continue;
      key.report(index) = std::move(read);
      key.head.has_conflict = key.head.has_conflict || has_conflict;
      has_news = true;
      continue;
    }
    // What the carried key does not list is news only if the source is read otherwise. If not, it
    // was a duplicate of an event that is gone.
    const auto is_known = [&](Origin origin) { return lists(key.sources[index], origin); };
    if ((hand_over_->record.altered() & source_bit(index)) == 0 || source.holds_rows() ||
        (read.count == read.origins.size() && std::ranges::all_of(read.origins, is_known))) {
      continue;
    }
    if (source.expect == Expect::kMany || source.delta || has_conflict || read.origins.empty()) {
      has_news |= !std::exchange(key.head.has_conflict, true);  // the two cannot be added up
    } else if (const Origin origin = read.origins.back(); !is_known(origin)) {
      const PackedEvent event{index, keys_.open_key(), origin, read.held_bytes()};
      has_news |= intake_.take(key, terms_, event, UINT32_MAX) == Intake::Effect::kChanged;
    }
  }
  return has_news;
}

void Engine::Impl::loosen(std::string_view name, std::vector<std::string>& loosened) {
  for (const std::uint32_t slot : members_of_link(name).slots) {
    KeyState& member = keys_.open(slot);
    loosened.emplace_back(keys_.open_key());
    untie(member);
    save_key(member);
  }
}

// What a person has linked or parted outranks what the passes have found.
void Engine::Impl::link_again(Listener& listener) {
  HandOver& own = *hand_over_;
  for (const std::string& name : own.linked) {
    const KeyState& key = *open_key(name);
    const pb::Bequest bequest = bequest_of(key);
    const auto is_barred = [&](const std::string& other) {
      return std::ranges::count(bequest.apart(), hash_bytes(other)) > 0;
    };
    if (key.is_linked() && key.tie->link.by.empty() &&
        std::ranges::any_of(key.tie->link.keys, is_barred)) {
      loosen(name, own.loosened);
    }
    pool_.hurry(split(name).scope, own.time);
    if (!bequest.has_link()) continue;

    const pb::Bequest::Link& link = bequest.link();
    std::vector<std::string> members = {name};
    for (const std::string& other : link.keys())
      members.push_back(other + std::string(split(name).scope));
    std::vector<std::uint32_t> slots;
    SourceSet sources = 0;
    bool is_carried = false;
    for (const std::string& member : members) {
      const KeyState* const state = open_key(member);
      if (state == nullptr) break;
      sources |= state->reported;
      is_carried = is_carried || (state->head.has_bequest && bequest_of(*state).was_linked());
      slots.push_back(keys_.open_slot());
    }
    if (link.by().empty() && !is_carried) continue;
    if (slots.size() < members.size() || std::has_single_bit(sources) || !are_sound(slots))
      continue;
    for (const std::string& member : members) loosen(member, own.loosened);
    const KeyHead carried{.status = static_cast<Status>(bequest.status()),
                          .round_start = link.round_start()};
    tie_together(slots,
                 {.pass = link.pass(),
                  .permille = link.permille(),
                  .by = link.by(),
                  .reason = link.reason(),
                  .sanction = unpack_parts<Sanction>(link.sanction())},
                 own.time, listener, is_carried ? &carried : nullptr);
  }
  for (const std::string& name : own.loosened) release(name, own.time, listener);
  revive_lapsed(listener);
  // A carried match whose partners are forgotten must not be taken for a record that lacks one.
  for (const std::string& name : own.linked) {
    const KeyState& key = *open_key(name);
    if (key.head.status == Status::kMatched && lacks_partner(key) && !key.is_linked())
      forget(keys_.open_slot());
  }
}

// A record that was read without the carried ones may have taken another's partner, which is free
// again now. One that still finds none expires again before the silence ends.
void Engine::Impl::revive_lapsed(Listener& listener) {
  HandOver& own = *hand_over_;
  std::set<std::string, std::less<>> scopes;
  for (const std::string& name : own.loosened) scopes.emplace(split(name).scope);
  for (const std::string& name : own.lapsed) {
    KeyState* const key = scopes.contains(split(name).scope) ? open_key(name) : nullptr;
    if (key == nullptr || key->is_linked() || key->head.status != Status::kResolved) continue;
    decide(*key, judge(*key, *terms_[key->head.terms], true), own.time, false, listener);
    save_key(*key);
    own.loosened.push_back(name);
  }
}

void Engine::Impl::resolve_again(const std::string& name, Listener& listener) {
  KeyState* const key = open_key(name);
  if (key == nullptr || key->head.status == Status::kMatched ||
      (key->head.status == Status::kResolved && !key->resolved_by.empty())) {
    return;
  }
  const Terms& terms = *terms_[key->head.terms];
  const pb::Bequest bequest = bequest_of(*key);
  const pb::Bequest::Resolution& before = bequest.resolution();
  if (bequest.findings() != digest_of_findings(*key, terms, true) ||
      !is_same_case(std::vector(before.values().begin(), before.values().end()),
                    case_of(*key, terms))) {
    return;
  }
  resolve(*key, before.by(), before.reason(), before.asked(), hand_over_->time, listener,
          unpack_parts<Sanction>(before.sanction()));
  save_key(*key);
}

}  // namespace recon
