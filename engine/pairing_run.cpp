// When the passes run, what they are given, and what becomes of what they find.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>

#include "engine/engine_impl.h"

namespace recon {
namespace {

constexpr std::size_t kMaxSuggestions = 5;  // of one key
constexpr std::size_t kLinksAhead = 4;      // whose keys are brought into the cache

// What the events of a `many` source come to in any order: their sum, their latest time, or the
// text that all have. `sum` holds the first.
Value value_of_all(const Tally& tally, FieldType type, std::string& sum) {
  if (tally.unknown > 0 || !tally.unreadable.empty()) return {};
  if (type == FieldType::kDecimal) {
    const auto total =
        tally.nulls == 0 && !tally.sum.by_scale.empty() ? tally.sum.total() : std::nullopt;
    return total ? Value{sum = total->text(), false} : Value();
  }
  if (tally.readable.empty() || (type == FieldType::kText && tally.readable.size() > 1)) return {};
  return tally.readable.rbegin()->second.value();
}

std::string_view values_to_pair(const KeyState& key, const Terms& terms, std::size_t source,
                                std::deque<ByteWriter>& storage) {
  const SourceState& state = key.sources[source];
  if (terms.rule->sources[source].expect != Expect::kMany) {
    return Content().unpack(state.held_bytes(), 0);
  }
  ByteWriter& out = storage.emplace_back();
  for (std::size_t field = 0; field < terms.roles[source].size(); ++field) {
    std::string sum;
    value_of_all(state.history->tallies[field], terms.rule->sources[source].fields[field].type, sum)
        .pack(out);
  }
  return out.view();
}

std::string_view packed_hashes(std::span<const std::uint64_t> hashes,
                               std::deque<ByteWriter>& storage) {
  if (hashes.empty()) return {};
  ByteWriter& out = storage.emplace_back();
  for (const std::uint64_t hash : hashes) out.fixed(hash);
  return out.view();
}

Suggestion suggestion_of(const Rule& rule, const pairing::Group& group) {
  const Pass& pass = rule.passes[group.pass];
  Suggestion suggestion{.pass = pass.name, .reasons = pairing::grounds_of(rule, pass)};
  if (!pass.similar.empty()) {
    suggestion.reasons.push_back("a confidence of " + Decimal{group.permille, 3}.reduced().text());
  }
  suggestion.reasons.emplace_back(pairing::words_for(group.doubt));
  return suggestion;
}

}  // namespace

void Engine::Impl::begin_pairing() {
  link_judge_ = std::make_unique<LinkJudge>(*terms_.back());
  pool_.set_pace(
      longest_wait(*terms_.back()->rule),
      options_.for_files ? std::optional(reachable(options_.end_of_input)) : std::nullopt);
}

std::vector<std::string> Engine::namesakes(std::string_view name) {
  std::vector<std::string> keys;
  KeyState cold;
  for (const auto& [scope, held] : impl_->pool_.scopes()) {
    std::string key = std::string(name) + scope;
    if (impl_->look_at(key, cold) != nullptr) keys.push_back(std::move(key));
    if (keys.size() == 2) break;
  }
  return keys;
}

std::uint32_t Engine::Impl::store_for_passes(KeyState& key) {
  const bool is_held = is_pairable(key);
  if (!is_held && key.tie->has_hints()) key.tie->loosen();
  const std::uint32_t slot = keys_.save();
  pool_.set_held(split(keys_.key(slot)).scope, slot, is_held);
  return slot;
}

void Engine::Impl::enter_pool(std::uint32_t slot) {
  const bool is_held = is_pairable(keys_.open(slot));
  pool_.set_held(split(keys_.key(slot)).scope, slot, is_held);
}

void Engine::Impl::leave_pool(std::uint32_t slot) {
  if (pool_.holds(slot)) pool_.set_held(split(keys_.key(slot)).scope, slot, false);
}

void Engine::Impl::note_change(const KeyState& key, Nanos time) {
  const std::string_view name = keys_.open_key();
  touch_scope(name, time);
  if (key.is_linked()) pool_.scope(split(name).scope).changed.emplace(name);
}

void Engine::Impl::doubt_link(std::string_view name, const KeyState& key) {
  if (key.tie->is_first(split(name).name)) pool_.scope(split(name).scope).doubted.emplace(name);
}

// Where a key is, and whether it has been restored, must not show in the time of an outcome. So a
// timer that was put off and is found again comes to the same time.
bool Engine::Impl::waits_for_passes(std::uint32_t slot, Nanos time) {
  const Pool::Scope& scope = pool_.scope(split(keys_.key(slot)).scope);
  const bool is_pending = scope.from <= time;
  if (!is_pending && scope.last <= time) return false;
  timers_.set(slot, is_pending ? scope.due : scope.last);
  return true;
}

void Engine::Impl::begin_run() {
  run_ = std::make_unique<PairingRun>();
  run_->scope = pool_.next_scope();
  run_->time = is_in_grace(pool_.next_due()) ? grace_until_ : pool_.next_due();
  Pool::Scope& scope = pool_.scope(run_->scope);
  // What a pass has linked may no longer fit it, so it has to find that again.
  for (const std::string& changed : std::exchange(scope.changed, {})) {
    const LinkMembers members = members_of_link(changed);
    if (members.is_whole && are_sound(members.slots) &&
        keys_.open(members.slots.back()).tie->link.pass == kManualPass) {
      scope.doubted.emplace(keys_.key(members.slots.front()));
      run_->changed.emplace(keys_.key(members.slots.front()));
      continue;
    }
    for (const std::uint32_t slot : members.slots) {
      run_->loosened.emplace_back(keys_.key(slot));
      KeyState& key = keys_.open(slot);
      untie(key);
      const bool is_sought =
          lacks_partner(key);  // even if resolved, since this run decides it anew
      save_key(key);
      pool_.set_held(run_->scope, slot, is_sought);
    }
  }
  std::ranges::reverse(run_->loosened);
  run_->doubted.assign(scope.doubted.rbegin(), scope.doubted.rend());
  scope.doubted.clear();
  search_pool(scope);
}

void Engine::Impl::search_pool(const Pool::Scope& scope) {
  const Terms& terms = *terms_.back();
  const Rule& rule = *terms.rule;
  const Nanos now = options_.for_files ? kNever : run_->time;
  // A link that has lost a key cannot be judged anew, so nothing joins it.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> lacking;
  std::vector<pairing::Record> records;
  std::vector<std::uint32_t> hinted;
  std::deque<ByteWriter> storage;
  records.reserve(scope.slots.size());
  run_->slots.assign(scope.slots.begin(), scope.slots.end());
  for (const std::uint32_t slot : run_->slots) {
    const KeyState& key = keys_.open(slot);
    const Tie& tie = *key.tie;
    if (tie.has_hints()) hinted.push_back(static_cast<std::uint32_t>(records.size()));
    pairing::Record& record = records.emplace_back();
    record.key = split(keys_.open_key()).name;
    record.side = key.has_reported(0) ? 0 : 1;
    record.values = values_to_pair(key, terms, record.side, storage);
    record.apart = packed_hashes(tie.apart, storage);
    record.digest = hash_bytes(record.values);
    record.since = key.head.first_seen;
    if (tie.is_linked()) {
      record.link = tie.link.id;
      record.joined_up_to =
          static_cast<std::uint32_t>(index_of(rule.passes, tie.link.pass).value_or(0) + 1);
      --lacking.try_emplace(record.link, tie.link.size).first->second;
      continue;
    }
    for (const Pass& pass : rule.passes) {
      const Nanos ripe = later(record.since, pass.after);
      if (ripe > now) run_->ripe = std::min(run_->ripe, ripe);
    }
  }
  for (pairing::Record& record : records) {
    if (record.link != 0 && lacking[record.link] != 0) record.joined_up_to = 0;
  }
  run_->found = pairing::find_links(rule, records, now);
  give_hints(records, hinted);
}

void Engine::Impl::give_hints(std::span<const pairing::Record> records,
                              std::span<const std::uint32_t> hinted) {
  const Rule& rule = *terms_.back()->rule;
  const pairing::Result& found = run_->found;
  struct Hints {
    std::vector<Suggestion> suggestions;
    std::vector<std::string> unfinished;
  };
  // All are made before any is stored, which may move the keys that the records view.
  std::map<std::uint32_t, Hints> by_record;
  for (const std::uint32_t record : hinted) by_record[record];
  for (const auto [record, pass] : found.unfinished) {
    by_record[record].unfinished.push_back(rule.passes[pass].name);
  }
  for (const pairing::Group& group : found.suggestions) {
    const std::span<const std::uint32_t> members = found.of(group);
    for (const std::uint32_t own :
         members.first(members.size() > kMaxShownLinkedKeys ? 1 : members.size())) {
      if (records[own].link != 0 || by_record[own].suggestions.size() == kMaxSuggestions) continue;
      Suggestion suggestion = suggestion_of(rule, group);
      for (const std::uint32_t other : members) {
        if (other != own) suggestion.keys.emplace_back(records[other].key);
      }
      std::vector<Suggestion>& known = by_record[own].suggestions;
      if (std::ranges::count(known, suggestion.keys, &Suggestion::keys) == 0)
        known.push_back(std::move(suggestion));
    }
  }
  for (auto& [record, hints] : by_record) {
    KeyState& key = keys_.open(run_->slots[record]);
    if (key.tie->suggestions == hints.suggestions && key.tie->unfinished == hints.unfinished)
      continue;
    key.tie->suggestions = std::move(hints.suggestions);
    key.tie->unfinished = std::move(hints.unfinished);
    keys_.save();
  }
}

bool Engine::Impl::run_passes(Listener& listener) {
  if (!run_) begin_run();
  PairingRun& run = *run_;
  std::vector<std::uint32_t> slots;
  for (KeyLink link; run.next_link < run.found.links.size(); ++run.next_link) {
    if (listener.full()) return false;
    const pairing::Group& group = run.found.links[run.next_link];
    if (run.next_link + kLinksAhead < run.found.links.size()) {
      for (const std::uint32_t record :
           run.found.of(run.found.links[run.next_link + kLinksAhead])) {
        const std::string_view packed = keys_.packed_record(run.slots[record]);
        __builtin_prefetch(packed.data());
        __builtin_prefetch(packed.data() + packed.size());
      }
    }
    slots.clear();
    for (const std::uint32_t record : run.found.of(group)) slots.push_back(run.slots[record]);
    link.pass = terms_.back()->rule->passes[group.pass].name;
    link.permille = group.permille;
    tie_together(slots, link, run.time, listener);
  }
  // Only now, since a record may have joined the link.
  for (; !run.doubted.empty(); run.doubted.pop_back()) {
    if (listener.full()) return false;
    judge_link_again(run.doubted.back(), run.changed.contains(run.doubted.back()), run.time,
                     listener);
    relieve_memory();
  }
  for (; !run.loosened.empty(); run.loosened.pop_back()) {
    if (listener.full()) return false;
    release(run.loosened.back(), run.time, listener);
  }
  pool_.end_run(run.scope, run.time, run.ripe);
  run_.reset();
  return true;
}

}  // namespace recon
