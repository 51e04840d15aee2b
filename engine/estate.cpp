#include "engine/estate.h"

#include <algorithm>
#include <map>

#include "base/packing.h"
#include "base/text.h"
#include "engine/conversion.h"
#include "engine/deadlines.h"
#include "engine/describe.h"
#include "engine/partition.h"
#include "engine/stored.h"
#include "engine/verdict.h"

namespace recon {

std::uint64_t digest_of_findings(const KeyState& key, const Terms& terms, bool to_resolve) {
  std::uint64_t digest = 0;
  if (key.is_linked()) {
    for (const std::string& other : key.tie->link.keys) digest += hash_bytes(other, 1);
  }
  if (key.head.status == Status::kMatched) return digest;
  const Status status = to_resolve ? judge(key, terms, true) : key.head.status;
  digest += hash_bytes(name_of(status), deletions_agree(key) ? 2 : 3);
  const SourceSet missing = to_resolve ? missing_sources(key, terms) : named_as_missing(key, terms);
  for (std::size_t source = 0; source < terms.roles.size(); ++source) {
    if ((missing & source_bit(source)) != 0)
      digest += hash_bytes(terms.rule->sources[source].name, 4);
  }
  for (const Terms::Check& check : terms.checks) {
    if (!values_agree(key, terms, check)) digest += hash_bytes(check.comparison->field, 5);
  }
  return digest;
}

std::vector<std::uint64_t> case_of(const KeyState& key, const Terms& terms) {
  Outcome shown;
  describe_key(key, terms, {}, shown);
  std::vector<std::uint64_t> pairs;
  for (const SourceReport& source : shown.sources) {
    const std::uint64_t name = hash_bytes(source.name);
    pairs.insert(pairs.end(), {name, source.count});
    for (const NamedValues& field : source.fields) {
      std::uint64_t values = 0;
      for (const auto& value : field.values) values = value ? hash_bytes(*value, values) : ~values;
      pairs.insert(pairs.end(), {hash_bytes(field.name, name), values});
    }
  }
  return pairs;
}

bool is_same_case(std::span<const std::uint64_t> left, std::span<const std::uint64_t> right) {
  std::map<std::uint64_t, std::uint64_t> values;
  for (const auto side : {left, right}) {
    for (std::size_t at = 0; at + 1 < side.size(); at += 2) {
      if (values.emplace(side[at], side[at + 1]).first->second != side[at + 1]) return false;
    }
  }
  return true;
}

Estate::Estate(const pb::ShardSnapshot& snapshot, const EngineOptions& options, Heir heir)
    : stored_(parse_stored<pb::EngineSnapshot>(snapshot.engine(), "a snapshot")),
      clock_(snapshot.position().clock()),
      heir_(std::move(heir)) {
  for (const pb::RuleRecord& rule : stored_.rules()) {
    terms_.emplace_back();
    if (rule.edition() == 0) continue;
    terms_.back() = std::make_unique<const Terms>(
        in_edition(options.compile(rule.definition()), rule.edition()), rule.since());
  }
  if (terms_.empty() || !terms_.back()) throw Damaged("a snapshot lacks its rule");
}

// The heir knows only the latest version.
const KeyState& Estate::unpack(std::string_view record) {
  ByteReader in(record);
  in.sized();
  const KeyHead head = KeyHead::unpack(in);
  if (head.terms >= terms_.size() || !terms_[head.terms]) ByteReader::fail();
  const Terms& terms = *terms_[head.terms];
  unpacked_.reset(head, terms);
  unpacked_.unpack_sources(in, terms);
  if (&terms == terms_.back().get()) return unpacked_;
  convert_key(unpacked_, terms, *terms_.back(), converted_,
              stored_.is_rebuilt() && head.terms == 0);
  return converted_;
}

std::optional<std::uint32_t> Estate::bequeath(std::string_view record, ByteWriter& out) {
  const std::string_view name = ByteReader(record).sized();
  const KeyState& key = unpack(record);
  const KeyHead& head = key.head;
  const std::string new_name = name_for_heir(name, key);
  const std::uint32_t shard = shard_of_key(*heir_.rule, new_name);
  if (head.is_dormant || shard % heir_.rule->partitions != heir_.partition) return std::nullopt;

  bequest_.Clear();
  bequest_.set_status(static_cast<std::uint32_t>(head.status));
  bequest_.set_revision(head.revision);
  bequest_.set_findings(digest_of_findings(key, *terms_.back(), head.status == Status::kResolved));
  bequest_.set_alarmed(head.alarmed);
  bequest_.set_owes_outcome(head.owes_outcome);
  if (!is_settled(head.status)) {
    bequest_.set_first_seen(head.first_seen);
    bequest_.set_deadline(key_deadline(head, rule(), kNever));
    bequest_.set_clock(clock_);
    bequest_.set_is_quiet(head.is_quiet);
  }
  if (new_name != name) bequest_.set_key(std::string(name));
  const bool is_carried = std::min(head.first_seen, head.round_start) < heir_.reach;
  add_deeds(name, key, is_carried);
  if (is_carried) add_state(key);
  out.sized(new_name);
  bequest_.SerializeToString(&bytes_);
  out.raw(bytes_);
  return shard;
}

// A key that lacks the values of the new scope keeps the name that it had.
std::string Estate::name_for_heir(std::string_view name, const KeyState& key) const {
  const Rule& heir = *heir_.rule;
  if (heir.scope == rule().scope || key.reported == 0) return std::string(name);
  const auto source = static_cast<std::size_t>(std::countr_zero(key.reported));
  std::vector<std::string> values;
  for (const std::string& field : heir.scope) {
    const auto index = index_of(rule().sources[source].fields, field);
    const Value value = index ? key.sources[source].held().values[*index] : Value();
    if (value.is_null || value.is_cut) return std::string(name);
    const auto compared = std::ranges::find(heir.comparisons, field, &Comparison::field);
    const bool ignores_case = compared != heir.comparisons.end() && compared->ignore_case;
    const std::string_view text = trim(value.text());
    values.push_back(ignores_case ? fold_case(text) : std::string(text));
  }
  std::string renamed(split_key(rule(), name).name);
  if (!values.empty()) append_scope(renamed, values);
  return renamed;
}

void Estate::add_deeds(std::string_view name, const KeyState& key, bool is_carried) {
  if (key.casework) bequest_.set_casework(pack_parts(*key.casework));
  if (key.head.status == Status::kResolved && !key.resolved_by.empty()) {
    pb::Bequest::Resolution& resolution = *bequest_.mutable_resolution();
    resolution.set_by(key.resolved_by);
    resolution.set_reason(key.resolved_for);
    resolution.set_asked(key.resolution_asked);
    if (key.casework) resolution.set_sanction(pack_parts(key.casework->sanction));
    for (const std::uint64_t each : case_of(key, *terms_.back())) resolution.add_values(each);
  }
  if (!key.tie) return;
  bequest_.mutable_apart()->Add(key.tie->apart.begin(), key.tie->apart.end());
  bequest_.set_was_linked(is_carried && key.is_linked());
  const KeyLink& link = key.tie->link;
  // A link's first round starts with its oldest key. A later one does not tell whether that is
  // carried.
  const bool may_be_carried =
      is_carried || (heir_.reach != kDawn && key.head.round_start > key.head.first_seen);
  if (!key.tie->is_first(split_key(rule(), name).name) || (link.by.empty() && !may_be_carried))
    return;
  pb::Bequest::Link& kept = *bequest_.mutable_link();
  *kept.mutable_keys() = {link.keys.begin(), link.keys.end()};
  kept.set_pass(link.pass);
  kept.set_permille(link.permille);
  kept.set_by(link.by);
  kept.set_reason(link.reason);
  kept.set_sanction(pack_parts(link.sanction));
  kept.set_round_start(key.head.round_start);
}

void Estate::add_state(const KeyState& key) {
  KeyState& own = &key == &unpacked_ ? unpacked_ : converted_;
  bequest_.set_excused(own.head.excused);
  bequest_.set_spared(own.head.spared);
  own.head.terms = own.head.earlier_terms = 0;
  own.head.has_bequest = own.head.awaits_hand_over = own.head.has_proposal = false;
  if (own.casework) own.casework->proposal.reset();
  if (own.tie) own.tie->loosen();
  const auto renumber = [this](Origin& origin) {
    origin.place = origin.place < places_.size() ? places_[origin.place] : UINT32_MAX >> 1;
  };
  for (std::size_t source = 0; source < rule().sources.size(); ++source) {
    if (!own.has_reported(source)) continue;
    SourceState& state = own.report(source);
    std::ranges::for_each(state.origins, renumber);
    if (!state.history) continue;
    for (SourceHistory::Conflict& conflict : state.history->conflicts) renumber(conflict.origin);
  }
  ByteWriter packed;
  own.pack(packed);
  bequest_.set_state(packed.view().data(), packed.size());
}

}  // namespace recon
