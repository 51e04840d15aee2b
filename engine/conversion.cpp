#include "engine/conversion.h"

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>

#include "base/text.h"
#include "engine/deltas.h"
#include "engine/intake.h"
#include "engine/verdict.h"

namespace recon {
namespace {

bool read_alike(const Expression& left, const Expression& right) {
  return left.kind == right.kind && left.text == right.text &&
         left.refinement_text == right.refinement_text &&
         std::ranges::equal(left.terms, right.terms, read_alike);
}

bool have_same_events(const Source& left, const Source& right) {
  const auto tests_alike = [](const PathTest& a, const PathTest& b) {
    return std::tie(a.path, a.values, a.kind, a.negated) ==
           std::tie(b.path, b.values, b.kind, b.negated);
  };
  return !left.is_copied() && left.subjects == right.subjects && left.stream == right.stream &&
         left.each == right.each && std::ranges::equal(left.where, right.where, tests_alike) &&
         std::ranges::equal(left.key, right.key, read_alike);
}

// The item of that name or, as a rebuild may rename it, the only one that is gone and was read
// alike.
template <typename Item, typename IsAlike>
std::optional<std::size_t> find_forerunner(const std::vector<Item>& before,
                                           const std::vector<Item>& now, std::size_t index,
                                           IsAlike is_alike) {
  if (const auto same = index_of(before, now[index].name)) return same;
  std::vector<std::size_t> found;
  for (std::size_t old = 0; old < before.size(); ++old) {
    if (!index_of(now, before[old].name) && is_alike(old)) found.push_back(old);
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

std::optional<std::size_t> earlier_field(const Source& before,
                                         const std::vector<Terms::Role>& roles, const Source& now,
                                         std::size_t field) {
  return find_forerunner(before.fields, now.fields, field, [&](std::size_t old) {
    return roles[old].reading() != nullptr &&
           read_alike(before.fields[old].expression, now.fields[field].expression);
  });
}

class SourceConverter {
 public:
  SourceConverter(const Terms& from, std::size_t old_index, const Terms& to, std::size_t new_index,
                  Nanos last_change)
      : old_(from.rule->sources[old_index]),
        new_(to.rule->sources[new_index]),
        old_roles_(from.roles[old_index]),
        new_roles_(to.roles[new_index]),
        last_change_(last_change),
        // Orders of another kind could make every later event look old.
        keeps_order_(old_.order_by && new_.order_by && read_alike(*old_.order_by, *new_.order_by)) {
  }

  void convert(const SourceState& state, SourceState& out) {
    out.count = state.count;
    out.origins = state.origins;
    out.first_heard = state.first_heard;
    out.hold(convert_held(state), new_.fields.size());
    out.own_bytes();
    if (state.history) convert_history(state, out.ensure_history());
    if (new_.expect == Expect::kMany && old_.expect != Expect::kMany) {
      std::vector<Tally>& tallies = out.ensure_history().tallies;
      tallies.resize(new_.fields.size());
      change_all(tallies, convert(state.held()), new_roles_, 1);
    }
    // Once it is replaced, it could no longer be read as the old version did.
    if (old_.expect == Expect::kLatest && state.held().id) {
      out.ensure_history().seen.insert(intake_.digest_with_id(state.held(), old_roles_));
    }
  }

 private:
  [[nodiscard]] std::optional<std::size_t> old_field(std::size_t field) const {
    return earlier_field(old_, old_roles_, new_, field);
  }

  // The first edition kept text as it came.
  std::string_view in_composed_form(std::string_view text) {
    return may_compose(text) ? texts_.emplace_back(composed(text)) : text;
  }

  Value convert(Value value) {
    if (value.is_null || value.is_cut) return value;
    const std::string_view text = in_composed_form(value.bytes);
    if (text.size() <= kMaxValueBytes) value.bytes = text;
    return value;
  }

  // A notation, or an object of money, is read only where the field has a type.
  [[nodiscard]] bool is_known(const Content& content, std::size_t from, std::size_t to) const {
    return !content.lacks(from) &&
           (old_.fields[from].type == new_.fields[to].type ||
            !(new_.notation || content.values[from].text().starts_with('{')));
  }

  Content convert(const Content& content) {
    Content out = content;
    if (!keeps_order_) out.order.reset();
    if (out.id) out.id = in_composed_form(*out.id);
    if (out.item) out.item = in_composed_form(*out.item);
    out.values.assign(new_.fields.size(), Value{});
    std::string& unknown = texts_.emplace_back();
    for (std::size_t field = 0; field < new_.fields.size(); ++field) {
      const auto old = old_field(field);
      if (old && is_known(content, *old, field)) {
        out.values[field] = convert(content.values[*old]);
      } else {
        unknown.push_back(static_cast<char>(field));
      }
    }
    out.absent = unknown;
    return out;
  }

  [[nodiscard]] Content unpack(std::string_view bytes) const {
    Content content;
    content.unpack(bytes, old_.fields.size());
    return content;
  }

  static std::string pack(const Content& content) {
    ByteWriter out;
    content.pack(out);
    return std::string(out.view());
  }

  // The first edition kept no arrivals. The last event came no sooner than this.
  [[nodiscard]] Arrival guess_arrival(const SourceState& state) const {
    const Origin last_listed = state.origins.empty() ? Origin() : state.origins.back();
    return {last_listed, state.count > state.origins.size() ? last_change_ : 0};
  }

  std::string_view convert_held(const SourceState& state) {
    MergedDeltas old{state.held(), std::vector(old_.fields.size(), Rank::of(state.held()))};
    if (old_.delta) old.unpack(state.held_bytes(), old_);
    if (old_.expect == Expect::kLatest && !old.content.arrival) {
      old.content.arrival = guess_arrival(state);
      for (std::size_t field = 0; field < old.ranks.size(); ++field) {
        if (!old.content.values[field].is_null) old.ranks[field].arrival = old.content.arrival;
      }
    }
    MergedDeltas held{convert(old.content), std::vector<Rank>(new_.fields.size())};
    // Its fingerprint still tells an exact repeat, which now has another id.
    if (held.content.fingerprint && old_.id && new_.id && !read_alike(*old_.id, *new_.id)) {
      held.content.id.reset();
    }
    if (!new_.delta) return texts_.emplace_back(pack(held.content));

    held.content.id.reset();
    for (std::size_t field = 0; field < held.ranks.size(); ++field) {
      if (held.content.lacks(field)) continue;
      held.ranks[field] = old.ranks[old_field(field).value_or(0)];
      if (!keeps_order_) held.ranks[field].order.reset();
    }
    ByteWriter out;
    held.pack(out, new_);
    return texts_.emplace_back(out.view());
  }

  void convert_history(const SourceState& state, SourceHistory& out) {
    const SourceHistory& history = *state.history;
    out.seen = history.seen;
    out.ids = history.ids;
    out.conflict_count = history.conflict_count;
    out.has_only_answered = history.has_only_answered;
    for (const SourceHistory::Conflict& conflict : history.conflicts) {
      out.conflicts.push_back({conflict.origin, pack(convert(unpack(conflict.content)))});
    }
    // The events of a `many` source that are still held one by one.
    std::vector<std::string_view> parts;
    history.stand_ins.for_each([&](const StandIn& stand_in) {
      const Content content = convert(unpack(stand_in.content));
      out.stand_ins.add(
          {stand_in.index, intake_.digest_of_values(content, new_roles_), pack(content)});
      if (!content.item) parts.emplace_back(stand_in.content);
    });
    if (old_.expect != new_.expect) return;
    for (const auto& [item, content] : history.items) {
      out.set_item(in_composed_form(item), pack(convert(unpack(content))));
      parts.emplace_back(content);
    }
    if (old_.expect == Expect::kMany) convert_tallies(state, parts, out.tallies);
  }

  // Parts are added up anew. Of the other events there is only what the old version made of them.
  void convert_tallies(const SourceState& state, const std::vector<std::string_view>& parts,
                       std::vector<Tally>& out) {
    const SourceHistory& history = *state.history;
    std::vector<Tally> rest = history.tallies;
    for (const std::string_view part : parts) change_all(rest, unpack(part), old_roles_, -1);
    std::int64_t others = 0;
    for (const Tally& tally : rest)
      others = std::max(others, tally.singles + tally.unknown + tally.sum.terms());
    if (history.items.empty()) {
      others = static_cast<std::int64_t>(state.count - history.conflict_count - parts.size());
    }
    out.resize(new_.fields.size());
    // Of those others, the last is known as well.
    const Content last = convert(state.held());
    if (others == 1 && parts.empty()) return change_all(out, last, new_roles_, 1);

    for (std::size_t field = 0; field < out.size(); ++field) {
      const Terms::Role& role = new_roles_[field];
      const auto old = old_field(field);
      const Terms::Role before = old ? old_roles_[*old] : Terms::Role();
      const bool has_last = others > 0 && parts.empty() && !last.lacks(field);
      if (role.reading() != nullptr && before.reading() != nullptr &&
          before.reading()->type == role.reading()->type) {
        out[field] = convert(rest[*old], *role.reading());
        if (role.dating && before.dating && old_field(role.dating->field) == before.dating->field)
          out[field].by_day = rest[*old].by_day;
      } else if (role.reading() != nullptr) {
        if (has_last) out[field].change(last.values[field], {role.reading(), {}}, 1);
        out[field].unknown = has_last ? others - 1 : others;
      }
      if (old && !role.tested_values.empty()) out[field].tested = rest[*old].tested;
      const auto is_new = [&before](const std::string& wanted) {
        return std::ranges::count(before.tested_values, wanted) == 0;
      };
      if (others > 0 && std::ranges::any_of(role.tested_values, is_new)) {
        out[field].tested[std::string(Tally::kUnknownValue)] = others;
      }
    }
    for (const std::string_view part : parts) change_all(out, convert(unpack(part)), new_roles_, 1);
  }

  // Which texts count as one may have changed.
  Tally convert(const Tally& tally, const Comparison& comparison) {
    Tally out{
        .sum = tally.sum, .nulls = tally.nulls, .singles = tally.nulls, .unknown = tally.unknown};
    for (const Tally::ByIdentity* values : {&tally.readable, &tally.unreadable}) {
      for (const auto& [identity, distinct] : *values) {
        out.change(convert(distinct.value()), {&comparison, {}}, distinct.count);
      }
    }
    return out;
  }

  const Source& old_;
  const Source& new_;
  const std::vector<Terms::Role>& old_roles_;
  const std::vector<Terms::Role>& new_roles_;
  Nanos last_change_;  // of the key
  bool keeps_order_;
  Intake intake_;
  std::deque<std::string> texts_;  // behind the contents that were made
};

bool is_checked(const Terms& terms, std::size_t source, std::size_t field) {
  return terms.roles[source][field].comparison != nullptr ||
         terms.rule->sources[source].fields[field].name == terms.rule->sequence.by;
}

bool is_unknown(const KeyState& key, const Terms& terms, std::size_t source, std::size_t field) {
  if (!takes_part(key, source)) return false;
  const SourceState& state = key.sources[source];
  return terms.rule->sources[source].expect == Expect::kMany
             ? state.history->tallies[field].unknown > 0
             : state.held().lacks(field);
}

// Whether the later version does without a source, or a value that was checked.
bool drops_a_check(const KeyState& key, const Terms& from, const KeyState& converted,
                   const Terms& to) {
  std::set<std::size_t> sources;
  std::set<std::pair<std::size_t, std::size_t>> fields;
  for (std::size_t source = 0; source < to.roles.size(); ++source) {
    const auto old = earlier_source(*from.rule, *to.rule, source);
    if (!old) continue;
    sources.insert(*old);
    for (std::size_t field = 0; field < to.roles[source].size(); ++field) {
      const auto before = earlier_field(from.rule->sources[*old], from.roles[*old],
                                        to.rule->sources[source], field);
      if (before && is_checked(to, source, field) &&
          (is_unknown(key, from, *old, *before) || !is_unknown(converted, to, source, field))) {
        fields.emplace(*old, *before);
      }
    }
  }
  for (const std::size_t source : sources) {
    for (std::size_t field = 0; field < from.roles[source].size(); ++field) {
      if (is_checked(from, source, field) && !fields.contains({source, field})) return true;
    }
  }
  return sources.size() < from.roles.size();
}

}  // namespace

std::optional<std::size_t> earlier_source(const Rule& from, const Rule& to, std::size_t source) {
  return find_forerunner(from.sources, to.sources, source, [&](std::size_t old) {
    return have_same_events(from.sources[old], to.sources[source]);
  });
}

void convert_key(const KeyState& key, const Terms& from, const Terms& to, KeyState& converted,
                 bool may_drop_checks) {
  converted.reset(key.head, to);
  converted.resolved_by = key.resolved_by;
  converted.resolved_for = key.resolved_for;
  converted.resolution_asked = key.resolution_asked;
  converted.bequest = key.bequest;
  if (key.casework) converted.ensure_casework() = *key.casework;
  if (key.tie && converted.tie) *converted.tie = *key.tie;
  converted.head.excused = converted.head.spared = 0;
  for (std::size_t source = 0; source < to.rule->sources.size(); ++source) {
    const auto old = earlier_source(*from.rule, *to.rule, source);
    if (old && key.has_reported(*old)) {
      SourceConverter(from, *old, to, source, std::max(key.head.round_start, key.head.last_outcome))
          .convert(key.sources[*old], converted.report(source));
      // Only a rebuild changes `expect`. Of several events, no more than the last is known then.
      const Source& now = to.rule->sources[source];
      const bool takes_the_last = now.expect == Expect::kLatest && !now.order_by && !now.delta;
      if (now.expect != from.rule->sources[*old].expect && !takes_the_last &&
          key.sources[*old].count > 1) {
        converted.head.has_conflict = true;
      }
      std::optional<FirstHeard>& heard = converted.sources[source].first_heard;
      if (to.keeps_arrivals && !heard)
        heard = {key.head.first_seen, std::max(key.head.first_seen, to.since)};
    } else if (!old || (key.head.excused & source_bit(*old)) != 0) {
      converted.head.excused |= source_bit(source);
    }
  }
  if (may_drop_checks && drops_a_check(key, from, converted, to))
    converted.head.has_lost_a_check = true;
  // Where a new condition cannot be tested, a source is required as it was before.
  const SourceSet was_missing = missing_sources(key, from);
  const SourceSet may_be_missing = missing_sources(converted, to);
  for (std::size_t source = 0; source < to.rule->sources.size(); ++source) {
    const auto old = earlier_source(*from.rule, *to.rule, source);
    if (old && (was_missing & source_bit(*old)) == 0) {
      converted.head.spared |= may_be_missing & source_bit(source);
    }
  }
  if (converted.head.has_lost_a_check && !is_settled(key.head.status)) end_excuses(converted, to);
}

void end_excuses(KeyState& key, const Terms& terms) {
  KeyHead& head = key.head;
  head.has_lost_a_check = false;
  const SourceSet excused = std::exchange(head.excused, 0) & ~key.heard();
  if ((excused & ~missing_sources(key, terms)) != 0) head.has_conflict = true;
  for (std::size_t source = 0; source < terms.roles.size(); ++source) {
    for (std::size_t field = 0; field < terms.roles[source].size(); ++field) {
      if (is_checked(terms, source, field) && is_unknown(key, terms, source, field))
        head.has_conflict = true;
    }
  }
}

}  // namespace recon
