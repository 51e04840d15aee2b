// The rows of a table, which change in part, and go one by one or in a sweep.
#include <algorithm>

#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
namespace {

constexpr std::size_t kKeysOfSweepStep = 100'000;

Sweep unpack_sweep(std::string_view payload) {
  ByteReader in(payload);
  return {static_cast<std::uint32_t>(in.varint()), unpack_origin(in), in.varint(),
          in.fixed<Nanos>(), in.fixed<Nanos>()};
}

// Positions begin again in a stream that is made anew, so the time counts too.
bool is_swept(const Content& row, const Sweep& sweep) {
  if (row.deleted) return false;
  if (!row.arrival) return true;
  const Origin& origin = row.arrival->origin;
  return origin.place != sweep.origin.place || origin.position < sweep.first_position ||
         origin.position > sweep.origin.position ||
         row.arrival->time < sweep.since / kMillisecond * kMillisecond;
}

// The item of each row that the sweep takes; none for the one row of a `latest` source.
std::vector<std::optional<std::string>> swept_rows(const KeyState& key, const Source& source,
                                                   const Sweep& sweep) {
  std::vector<std::optional<std::string>> rows;
  if (!takes_part(key, sweep.source)) return rows;
  const SourceState& state = key.sources[sweep.source];
  if (source.expect != Expect::kMany) {
    if (is_swept(state.held(), sweep)) rows.emplace_back();
    return rows;
  }
  Content row;
  for (const auto& [item, bytes] : state.history->items) {
    row.unpack(bytes, 0);
    if (is_swept(row, sweep)) rows.emplace_back(item);
  }
  return rows;
}

}  // namespace

Intake::Effect Intake::take_row(KeyState& key, const Terms& terms, PackedEvent event) {
  const Expect expect = terms.rule->sources[event.source].expect;
  const Roles& roles = terms.roles[event.source];
  if (Content::is_deletion(event.content) && expect == Expect::kMany) {
    return remove_item(key, roles, event);
  }
  const bool is_partial = Content::lacks_any(event.content);
  if (is_partial) {
    arrived_.unpack(event.content, roles.size());
    const Content* const before = takes_part(key, event.source)
                                      ? find_predecessor(key.sources[event.source], expect)
                                      : nullptr;
    // What was never known becomes null, since an absent value would agree with any.
    for (std::size_t field = 0; before != nullptr && field < roles.size(); ++field) {
      if (arrived_.lacks(field)) arrived_.values[field] = before->values[field];
    }
    arrived_.absent = {};
    packed_merge_.clear();
    arrived_.pack(packed_merge_);
    event.content = packed_merge_.view();
  }
  // The table's own row takes the place of all that a repair has answered.
  if (SourceState& state = key.sources[event.source];
      key.has_reported(event.source) && state.is_repaired()) {
    key.reported &= ~source_bit(event.source);
  }
  const Effect effect = add(key, terms, event);
  if (is_partial) key.sources[event.source].own_bytes();
  return effect;
}

// The source counts as deleted once its last item has gone.
Intake::Effect Intake::remove_item(KeyState& key, const Roles& roles, const PackedEvent& event) {
  if (!takes_part(key, event.source)) return Effect::kNone;
  arrived_.unpack(event.content, roles.size());
  const Content* const row = find_predecessor(key.sources[event.source], Expect::kMany);
  if (row == nullptr || is_older_than(*row)) return Effect::kNone;
  SourceState& state = key.report(event.source);
  SourceHistory& history = *state.history;
  change_all(history.tallies, *row, roles, -1);
  history.erase_item(arrived_.item.value_or(""));
  count_event(key, state, event.origin);
  state.hold(history.items.empty() ? event.content : history.items.begin()->second, roles.size());
  state.own_bytes();
  return Effect::kChanged;
}

// The first in the order of their names, the first one last. Where a key lies must not show.
std::vector<std::string> Engine::Impl::keys_to_sweep(const Sweep& sweep) {
  const Source& source = terms_.back()->rule->sources[sweep.source];
  std::vector<std::string> names;
  const auto keep_first = [&names] {
    std::ranges::sort(names);
    names.resize(std::min(names.size(), kKeysOfSweepStep));
  };
  KeyState key;
  const auto look = [&](std::string_view record) {
    const KeyHead head = keys_.head_of(record);
    if (!head.has_row || head.terms + 1 != terms_.size()) return;
    unpack_key(record, key);
    if (!swept_rows(key, source, sweep).empty()) names.emplace_back(ByteReader(record).sized());
    if (names.size() == 2 * kKeysOfSweepStep) keep_first();
  };
  for (std::uint32_t slot = 0; slot < keys_.slot_count(); ++slot) {
    if (!keys_.is_free(slot)) look(keys_.any_record(slot, Detail::kWhole, scratch_));
  }
  std::string bytes;
  cold_.for_each_segment([&](std::uint64_t id, const std::string& dead) {
    if (!options_.cooling.store->get(id, bytes) || hash_bytes(bytes) != id) ByteReader::fail();
    ColdKeys::for_each_live(bytes, dead, look);
  });
  keep_first();
  std::ranges::reverse(names);
  return names;
}

bool Engine::Impl::apply_sweep(const RecordView& record, Listener& listener) {
  const Sweep sweep = unpack_sweep(record.payload);
  counts_of(sweep.source);
  const Terms& terms = *terms_.back();
  const Source& source = terms.rule->sources[sweep.source];
  if (!source.holds_rows()) return true;
  ByteWriter bytes;
  Content gone{.deleted = true, .arrival = Arrival{sweep.origin, record.time}};
  gone.values.resize(source.fields.size());
  while (!sweeping_.empty() || !(sweeping_ = keys_to_sweep(sweep)).empty()) {
    if (listener.full()) return false;
    KeyState& key = *open_key(sweeping_.back());
    for (const std::optional<std::string>& item : swept_rows(key, source, sweep)) {
      gone.item = item;
      bytes.clear();
      gone.pack(bytes);
      const PackedEvent event{sweep.source, sweeping_.back(), sweep.origin, bytes.view()};
      differences_.count(key, -1);
      intake_.take(key, terms_, event, UINT32_MAX);
      differences_.count(key, 1);
      key.own_bytes();
      tell_event(Activity::Kind::kEvent, event, terms, record.time, listener);
    }
    allow_for_doubt(key.head, record.time, sweep.until - record.time);
    judge_again(key, record.time, listener);
    save_key(key);
    sweeping_.pop_back();
    relieve_memory();
  }
  return true;
}

}  // namespace recon
