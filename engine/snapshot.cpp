#include <climits>

#include "base/packing.h"
#include "engine/engine_impl.h"
#include "engine/record_proto.h"
#include "engine/stored.h"
#include "engine/totals_proto.h"
#include "proto/snapshot.pb.h"

namespace recon {

std::string Engine::Impl::snapshot() const {
  pb::EngineSnapshot stored;
  stamp(stored, edition());
  bool has_converted = false;  // such a key knows a repeat by the versions that it has been through
  for (std::size_t version = 0; version < terms_.size(); ++version) {
    pb::RuleRecord& rule = *stored.add_rules();
    has_converted = has_converted || converted_by_first_terms_[version] > 0 ||
                    (edition() >= 2 && keys_by_terms_[version] > 0);
    const bool is_needed =
        keys_by_terms_[version] > 0 || version + 1 == terms_.size() || is_silent_;
    if (!terms_[version] || !(is_needed || has_converted)) continue;
    rule.set_since(terms_[version]->since);
    rule.set_edition(terms_[version]->rule->edition);
    rule.set_definition(terms_[version]->rule->definition);
    if (const Authorship& own = terms_[version]->rule->authorship; !own.by.name.empty())
      rule.set_authorship(pack_parts(own));
  }
  for (const std::string& place : places_) stored.add_places(place);
  for (const Gap& gap : gaps_) *stored.add_gaps() = to_proto(gap);
  *stored.mutable_totals() = to_proto(totals_);
  stored.set_last_number(last_number_);
  stored.set_grace_from(grace_from_);
  stored.set_grace_until(grace_until_);
  stored.set_blurred_until(blurred_until_);
  cold_.for_each_segment([&stored](std::uint64_t id, const std::string& dead) {
    pb::Segment& segment = *stored.add_segments();
    segment.set_id(id);
    segment.set_dead(dead);
  });
  pool_.save(stored);
  stored.set_is_rebuilt(inherited_terms_ > 0);
  stored.set_is_silent(is_silent_);
  stored.set_held_back(held_back_.view().data(), held_back_.size());
  stored.set_bequest_part(bequest_part_);
  stored.set_deferred(deferred_.packed());
  if (led_to_ != kDawn) stored.set_led_to(led_to_);
  ByteWriter keys;
  keys_.pack_all(keys);
  stored.set_keys(keys.view().data(), keys.size());
  // Past this size Protobuf would give an empty text, which must never be stored as a snapshot.
  if (stored.ByteSizeLong() > INT_MAX) {
    throw Error("a shard holds over 2 GiB of keys in memory: lower --memory or use more shards");
  }
  return stored.SerializeAsString();
}

void Engine::Impl::restore(std::string_view snapshot) {
  const auto stored = parse_stored<pb::EngineSnapshot>(snapshot, "a snapshot");
  totals_ = from_proto(stored.totals());
  inherited_terms_ = stored.is_rebuilt() ? 1 : 0;
  is_silent_ = stored.is_silent();
  held_back_.raw(stored.held_back());
  bequest_part_ = stored.bequest_part();
  for (ByteReader in(stored.deferred()); !in.done();)
    deferred_.add(in.raw(first_record(in.rest()).size()));
  if (stored.led_to() != 0) led_to_ = stored.led_to();
  for (const pb::RuleRecord& rule : stored.rules()) {
    if (rule.edition() == 0) {
      terms_.emplace_back();
    } else if (terms_.size() < inherited_terms_) {
      terms_.push_back(std::make_unique<const Terms>(compile(rule)));
    } else {
      adopt_rule(compile(rule), rule.edition() >= 2 ? rule.since() : kDawn);
    }
  }
  const bool needs_rule = stored.is_rebuilt() || !stored.scopes().empty();
  if (terms_.empty() ? needs_rule : !terms_.back() || terms_.size() == inherited_terms_)
    throw Damaged("a snapshot lacks its rule");
  places_.assign(stored.places().begin(), stored.places().end());
  for (const pb::GapRecord& gap : stored.gaps()) gaps_.push_back(from_proto(gap));
  last_number_ = stored.last_number();
  grace_from_ = stored.grace_from();
  grace_until_ = stored.grace_until();
  blurred_until_ = stored.blurred_until();
  pool_.restore(stored);
  KeyState unpacked;
  const auto count = [&](std::string_view record) {
    const KeyHead head = keys_.head_of(record);
    count_key(head, 1);
    has_casework_ = has_casework_ || head.has_casework;
    count_in_scope(ByteReader(record).sized(), 1);
    if (!is_break(head.status)) return;
    unpack_key(record, unpacked);
    differences_.count(unpacked, 1);
  };
  for (ByteReader in(stored.keys()); !in.done();) {
    const std::string_view record = in.sized();
    warm(record);
    count(record);
  }
  for (const pb::Segment& segment : stored.segments()) {
    cold_.restore(segment.id(), segment.dead(), count);
  }
}

}  // namespace recon
