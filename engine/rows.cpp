// The rows of a table, each named by its item. They change in part, and go one by one or in a
// sweep.
#include <algorithm>

#include "engine/engine_impl.h"
#include "engine/verdict.h"

namespace recon {
namespace {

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

// A `latest` source has items only once several rows have shared the key.
bool has_items(const SourceState& state) { return state.history && !state.history->items.empty(); }

std::vector<std::string> swept_rows(const KeyState& key, const Source& source, const Sweep& sweep) {
  std::vector<std::string> rows;
  if (!source.holds_rows() || !takes_part(key, sweep.source)) return rows;
  const SourceState& state = key.sources[sweep.source];
  if (!has_items(state)) {
    if (is_swept(state.held(), sweep)) rows.emplace_back(state.held().item.value_or(""));
    return rows;
  }
  Content row;
  for (const auto& [item, bytes] : state.history->items) {
    row.unpack(bytes, 0);
    if (is_swept(row, sweep)) rows.push_back(item);
  }
  return rows;
}

// Packed, or empty if the source has no such row.
std::string_view row_of(const KeyState& key, std::size_t source, std::string_view item) {
  if (!takes_part(key, source)) return {};
  const SourceState& state = key.sources[source];
  if (!has_items(state)) return state.held().item.value_or("") == item ? state.held_bytes() : "";
  const auto found = state.history->items.find(item);
  return found != state.history->items.end() ? found->second : std::string_view();
}

// Rows that nothing tells apart are numbered from 0, so one comes after the last, or the last goes.
std::string item_meant(const KeyState& key, std::size_t source, const Content& row, bool goes) {
  const std::string_view both = row.item.value_or("");
  const std::size_t mark = both.find(kReplacesMark);
  std::string stem(goes ? both.substr(mark + 1) : both.substr(0, mark));
  if (!stem.ends_with(kTwinMark)) return stem;
  const auto is_held = [&](std::size_t number) {
    return !row_of(key, source, stem + std::to_string(number)).empty();
  };
  std::size_t count = 0;
  for (std::size_t step = 1; step > 0;) {
    const bool is_within = is_held(count + step - 1);
    count += is_within ? step : 0;
    step = is_within ? 2 * step : step / 2;
  }
  return stem + std::to_string(goes && count > 0 ? count - 1 : count);
}

}  // namespace

bool Intake::deletes_no_row(const KeyState* key, const PackedEvent& event) {
  if (!Content::is_deletion(event.content)) return false;
  arrived_.unpack(event.content, 0);
  return key == nullptr ||
         row_of(*key, event.source, item_meant(*key, event.source, arrived_, true)).empty();
}

Intake::Effect Intake::take_row(KeyState& key, const Terms& terms, PackedEvent event) {
  const Roles& roles = terms.roles[event.source];
  const bool is_many = terms.rule->sources[event.source].expect == Expect::kMany;
  arrived_.unpack(event.content, roles.size());
  // What the table says takes the place of all that a repair has answered.
  if (key.has_reported(event.source) && key.sources[event.source].is_repaired()) {
    key.reported &= ~source_bit(event.source);
    if (arrived_.deleted) return Effect::kChanged;
  }
  bool has_removed = false;
  if (arrived_.deleted || arrived_.item.value_or("").find(kReplacesMark) != std::string_view::npos)
    has_removed = remove_row(key, roles, event);
  if (arrived_.deleted) return has_removed ? Effect::kChanged : Effect::kNone;

  const std::string item = item_meant(key, event.source, arrived_, false);
  const std::string_view before = row_of(key, event.source, item);
  if (!before.empty()) item_.unpack(before, roles.size());
  const bool is_rewritten = !arrived_.absent.empty() || arrived_.item != item;
  if (is_rewritten) {
    // What was never known becomes null, since an absent value would agree with any.
    for (std::size_t field = 0; !before.empty() && field < roles.size(); ++field) {
      if (arrived_.lacks(field)) arrived_.values[field] = item_.values[field];
    }
    arrived_.absent = {};
    arrived_.item = item;
    packed_merge_.clear();
    arrived_.pack(packed_merge_);
    event.content = packed_merge_.view();
  }
  const bool has_rival = !is_many && takes_part(key, event.source) &&
                         (before.empty() || has_items(key.sources[event.source]));
  const Effect effect =
      has_rival ? add_rival(key, roles, event, !before.empty()) : add(key, terms, event);
  if (is_rewritten) key.sources[event.source].own_bytes();
  return has_removed ? Effect::kChanged : effect;
}

Intake::Effect Intake::add_rival(KeyState& key, const Roles& roles, const PackedEvent& event,
                                 bool replaces) {
  SourceState& state = key.report(event.source);
  if (may_be_full(state)) {
    if (const auto refused = refusal(state, roles, Kind::kNews, event.content)) return *refused;
  }
  const bool is_news = !replaces || digest(item_, roles) != digest(arrived_, roles);
  SourceHistory& history = state.ensure_history();
  if (history.items.empty()) history.set_item(state.held().item.value_or(""), state.held_bytes());
  history.set_item(arrived_.item.value_or(""), event.content);
  state.hold(history.items.begin()->second, roles.size());
  state.own_bytes();
  if (is_news) count_event(key, state, event.origin);
  return is_news ? Effect::kChanged : Effect::kConfirmed;
}

// The source counts as deleted once its last row has gone.
bool Intake::remove_row(KeyState& key, const Roles& roles, const PackedEvent& event) {
  const std::string item = item_meant(key, event.source, arrived_, true);
  const std::string_view row = row_of(key, event.source, item);
  if (row.empty()) return false;
  item_.unpack(row, roles.size());
  SourceState& state = key.report(event.source);
  if (arrived_.deleted) count_event(key, state, event.origin);
  const bool has_sums = state.history && !state.history->tallies.empty();
  if (has_sums) change_all(state.history->tallies, item_, roles, -1);
  if (state.history) state.history->erase_item(item);
  packed_merge_.clear();
  Content{.deleted = true, .arrival = arrived_.arrival, .values = std::vector<Value>(roles.size())}
      .pack(packed_merge_);
  state.hold(has_items(state) ? state.history->items.begin()->second : packed_merge_.view(),
             roles.size());
  state.own_bytes();
  return true;
}

std::vector<std::string> Engine::Impl::keys_to_sweep(const Sweep& sweep) {
  const Source& source = terms_.back()->rule->sources[sweep.source];
  KeyState key;
  const auto is_swept = [&](std::string_view record) {
    const KeyHead head = keys_.head_of(record);
    const bool is_excused = (head.excused & source_bit(sweep.source)) != 0 && !head.is_dormant;
    if (!(head.has_row || is_excused) || head.terms + 1 != terms_.size()) return false;
    if (!is_excused) unpack_key(record, key);
    return is_excused || !swept_rows(key, source, sweep).empty();
  };
  std::vector<std::string> names;
  list_first_keys(is_swept, names);
  return names;
}

bool Engine::Impl::apply_sweep(const RecordView& record, Listener& listener) {
  const Sweep sweep = unpack_sweep(record.payload);
  counts_of(sweep.source);
  const Terms& terms = *terms_.back();
  const Source& source = terms.rule->sources[sweep.source];
  ByteWriter bytes;
  Content gone{.deleted = true, .arrival = Arrival{sweep.origin, record.time}};
  gone.values.resize(source.fields.size());
  while (!sweeping_.empty() || !(sweeping_ = keys_to_sweep(sweep)).empty()) {
    if (listener.full()) return false;
    KeyState& key = *open_key(sweeping_.back());
    const std::vector<std::string> rows = swept_rows(key, source, sweep);
    // A table that a version has added is now known whole, so it can be missed.
    const SourceSet was_missing = missing_sources(key, terms);
    key.head.excused &= ~source_bit(sweep.source);
    for (const std::string& item : rows) {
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
    if (!rows.empty() || missing_sources(key, terms) != was_missing) {
      allow_for_doubt(key.head, record.time, sweep.until - record.time);
      judge_again(key, record.time, listener);
    }
    save_key(key);
    sweeping_.pop_back();
    relieve_memory();
  }
  // Whatever was lost of its changes, its rows are now as they are.
  std::erase_if(gaps_, [&source](const Gap& gap) {
    return source.holds_rows() && gap.sources == std::vector{source.name};
  });
  return true;
}

}  // namespace recon
