// How a rebuilt shard takes over: it sets each key against what the generation before had made of
// it, and publishes only what differs.
#include <algorithm>

#include "base/packing.h"
#include "engine/engine_impl.h"
#include "engine/estate.h"
#include "engine/record_proto.h"
#include "engine/stored.h"

namespace recon {
namespace {

std::optional<pb::Bequest> bequest_in(const KeyState& key) {
  if (!key.head.has_bequest) return std::nullopt;
  auto bequest = parse_message<pb::Bequest>(key.bequest, "a bequest");
  if (bequest.status() > static_cast<std::uint32_t>(Status::kResolved)) ByteReader::fail();
  return bequest;
}

Status status_in(const pb::Bequest& bequest) { return static_cast<Status>(bequest.status()); }

bool is_plain_match(const pb::Bequest& bequest) {
  return status_in(bequest) == Status::kMatched && bequest.state().empty() && !bequest.has_link() &&
         bequest.apart().empty() && bequest.casework().empty() && !bequest.owes_outcome();
}

bool has_same_verdict(const pb::Bequest& before, const KeyState& key, const Terms& terms) {
  const Status status = key.head.status;
  return status_in(before) == status &&
         (status == Status::kResolved ||
          before.findings() == digest_of_findings(key, terms, false));
}

// Without their scopes two keys can have one name. An alarm outranks a match, and events that
// cannot be read again must not get lost unnoticed.
void settle_rivalry(pb::Bequest& bequest, pb::Bequest rival) {
  const auto others = std::move(*rival.mutable_displaced());
  rival.clear_displaced();
  bool is_contested = rival.is_contested();
  if (rival.key() != bequest.key()) {
    is_contested = is_contested || !rival.state().empty() || !bequest.state().empty();
    if (is_settled(status_in(bequest)) || (rival.key().empty() && !is_settled(status_in(rival))))
      bequest.Swap(&rival);
    rival.clear_state();
    if (!is_settled(status_in(rival))) *bequest.add_displaced() = rival;
  }
  for (const pb::Bequest& other : others) {
    if (other.key() != bequest.key() && other.key() != rival.key())
      *bequest.add_displaced() = other;
  }
  bequest.set_is_contested(is_contested);
}

void count_passage(const std::optional<pb::Bequest>& before, Status now, RebuildEffect& effect) {
  const bool was_settled = before && is_settled(status_in(*before));
  if (!before) ++effect.opened;
  if (was_settled && !is_settled(now)) ++effect.reopened;
  if (!was_settled && is_settled(now))
    ++(now == Status::kMatched ? effect.matched : effect.resolved);
}

}  // namespace

void Engine::Impl::apply_bequest(const RecordView& record, Listener& listener) {
  ByteReader in(record.payload);
  if (!is_silent_ || terms_.size() == inherited_terms_) ByteReader::fail();
  if (in.fixed<bool>()) bequest_part_.clear();
  const bool is_last = in.fixed<bool>();
  bequest_part_ += in.rest();
  if (!is_last) return;
  ByteReader whole(bequest_part_);
  const std::string_view name = whole.sized();
  auto bequest = parse_message<pb::Bequest>(whole.rest(), "a bequest");
  KeyState* key = open_key(name);
  if (key == nullptr && !is_plain_match(bequest)) {
    key = &keys_.create({.terms = inherited_terms_,
                         .is_dormant = true,
                         .first_seen = record.time,
                         .round_start = record.time});
    count_key(key->head, 1);
    count_in_scope(name, 1);
  }
  if (key != nullptr) {
    if (auto rival = bequest_in(*key)) settle_rivalry(bequest, std::move(*rival));
    // Most held keys are such matches, and would make the hand-over long.
    if (key->head.is_dormant && status_in(bequest) == Status::kMatched &&
        !bequest.state().empty() && !pairs_ &&
        terms_.front()->rule->scope == terms_.back()->rule->scope) {
      save_key(*key);
      open_key(name);
      carry(std::string(name), bequest, record.time, listener);
      bequest.clear_state();
      key = open_key(name);
    }
    bequest.SerializeToString(&key->bequest);
    key->head.has_bequest = true;
    key->head.awaits_hand_over =
        !is_plain_match(bequest) || (pairs_ && !key->head.is_dormant && !key->is_linked());
    save_key(*key);
  }
  bequest_part_.clear();
}

bool Engine::Impl::apply_hand_over(const RecordView& record, Listener& listener) {
  using Step = HandOver::Step;
  if (!hand_over_) {
    if (!is_silent_ || terms_.size() == inherited_terms_) ByteReader::fail();
    hand_over_ = std::make_unique<HandOver>(
        HandOver{parse_message<pb::HandOverRecord>(record.payload, "a hand-over"), record.time});
    // What a carried key has in the past falls due now.
    terms_.back() = std::make_unique<const Terms>(terms_.back()->rule, record.time);
    if (pairs_) begin_pairing();
  }
  HandOver& own = *hand_over_;
  if (own.step == Step::kCarry) {
    const auto awaits = [this](std::string_view key) {
      return keys_.head_of(key).awaits_hand_over;
    };
    if (!for_each_key(
            awaits, [&](const auto& name) { inherit(name, listener); }, listener))
      return false;
    link_again(listener);
    own.step = Step::kPasses;
  }
  if (own.step == Step::kPasses) {
    while (run_ || pool_.next_due() <= own.time) {
      if (!run_passes(listener)) return false;
    }
    for (const std::string& name : own.loosened) {
      KeyState* const key = open_key(name);
      if (key == nullptr || is_settled(key->head.status)) continue;
      fire_timers(*key, own.time, listener);
      save_key(*key);
    }
    for (const std::string& name : own.resolved) resolve_again(name, listener);
    end_silence(listener);
    own.step = Step::kPublish;
  }
  if (own.step == Step::kPublish) {
    KeyState unpacked;
    const auto differs = [&](std::string_view key) { return differs_from_bequest(key, unpacked); };
    if (!for_each_key(
            differs, [&](const auto& name) { publish_difference(name, listener); }, listener))
      return false;
    own.step = Step::kRejections;
  }
  if (!tell_held_back(listener)) return false;
  listener.on_handed_over(own.effect);
  hand_over_.reset();
  return true;
}

bool Engine::Impl::for_each_key(absl::FunctionRef<bool(std::string_view record)> is_wanted,
                                absl::FunctionRef<void(const std::string& name)> take,
                                Listener& listener) {
  HandOver& own = *hand_over_;
  const auto is_ahead = [&](std::string_view record) {
    return (!own.last || ByteReader(record).sized() > *own.last) && is_wanted(record);
  };
  while (!own.keys.empty() || own.has_more_keys) {
    if (own.keys.empty()) {
      own.has_more_keys = list_first_keys(is_ahead, own.keys);
      continue;
    }
    if (listener.full()) return false;
    own.last = std::move(own.keys.back());
    own.keys.pop_back();
    take(*own.last);
    relieve_memory();
  }
  own.last.reset();
  own.has_more_keys = true;
  return true;
}

void Engine::Impl::end_silence(Listener& listener) {
  const HandOver& own = *hand_over_;
  const Rule& rule = *terms_.back()->rule;
  is_silent_ = false;
  last_number_ = own.record.number();
  listener.on_chain(last_number_, own.record.link());
  if (options_.shard == 0) listener.on_rule(++last_number_, own.time, rule);
  for (const Gap& gap : gaps_) {
    // The generation before has read, or told of, all that was lost earlier.
    if (options_.shard < rule.partitions && gap.kind == Gap::Kind::kLost &&
        gap.to > own.record.sealed()) {
      listener.on_gap(++last_number_, own.time, gap);
    }
  }
  for (const pb::EarlierRejections& earlier : own.record.rejections()) {
    totals_.events[earlier.source()].of(EventResult::kRejected) += earlier.count();
  }
}

bool Engine::Impl::tell_held_back(Listener& listener) {
  for (std::size_t& told = hand_over_->told_bytes; told < held_back_.size();) {
    if (listener.full()) return false;
    const RecordView record = first_record(held_back_.view().substr(told));
    tell_rejected(from_proto(parse_message<pb::RejectedRecord>(record.payload, "a rejection")),
                  record.time, listener);
    told += record.size();
  }
  held_back_ = ByteWriter();
  return true;
}

// If so, the lack of a bequest does not show that nobody has heard of the key.
bool Engine::Impl::was_forgotten_before(const KeyHead& head) const {
  const Nanos last_heard = is_settled(head.status) ? head.last_outcome : head.first_seen;
  return later(last_heard, terms_.front()->rule->remember) <= hand_over_->time;
}

bool Engine::Impl::differs_from_bequest(std::string_view record, KeyState& key) const {
  const KeyHead head = keys_.head_of(record);
  if (head.awaits_hand_over || head.is_dormant) return head.awaits_hand_over;
  if (!is_settled(head.status)) return true;
  if (!head.has_bequest) return !was_forgotten_before(head);
  unpack_key(record, key);
  const pb::Bequest before = bequest_in(key).value_or(pb::Bequest());
  return before.revision() != head.revision || !has_same_verdict(before, key, *terms_[head.terms]);
}

void Engine::Impl::publish_difference(const std::string& name, Listener& listener) {
  HandOver& own = *hand_over_;
  KeyState& key = *open_key(name);
  KeyHead& head = key.head;
  const Terms& terms = *terms_[head.terms];
  const std::optional<pb::Bequest> before = bequest_in(key);
  head.has_bequest = head.awaits_hand_over = false;
  if (before) {
    for (const pb::Bequest& other : before->displaced()) withdraw(name, other, listener);
  }
  if (head.is_dormant) {
    if (before && !is_settled(status_in(*before))) withdraw(name, *before, listener);
    return key.reported == 0 ? forget(keys_.save()) : save_key(key);
  }
  count_passage(before, head.status, own.effect);
  const auto proposal = before ? unpack_parts<Casework>(before->casework()).proposal : std::nullopt;
  const std::uint64_t revision = head.revision;
  head.revision = before ? before->revision() : (was_forgotten_before(head) ? revision : 0);
  head.alarmed = before && before->alarmed();
  head.owes_outcome = false;
  if (head.status == Status::kWaiting) {
    if (!before || status_in(*before) != Status::kWaiting || head.revision != revision)
      head.digest = 0;
  } else if (!before || !has_same_verdict(*before, key, terms)) {
    ++head.revision;
    head.last_outcome = own.time;
    ++own.effect.outcomes.of(head.status);
    publish(key, nullptr, own.time, listener);
    if (head.status != Status::kResolved) head.alarmed = is_break(head.status);
  } else {
    head.owes_outcome = before->owes_outcome();
  }
  // The actions that fell due since the generation before has stopped were passed in silence.
  const Nanos heard = before && before->clock() != 0 ? before->clock() : own.record.sealed();
  const auto firings = terms.firings_from(head.round_start);
  while (head.next_firing > 0 && head.next_firing <= firings.size() &&
         later(head.round_start, firings[head.next_firing - 1].after) >= heard) {
    --head.next_firing;
  }
  save_key(key);
  if (proposal)
    tell_void({*proposal, {keys_.open_slot()}}, "the rule was rebuilt", own.time, listener);
}

void Engine::Impl::withdraw(std::string_view name, const pb::Bequest& before, Listener& listener) {
  HandOver& own = *hand_over_;
  ++own.effect.dropped;
  if (!is_break(status_in(before)) && !before.alarmed()) return;
  ++own.effect.withdrawn;
  const Rule& rule = *terms_.front()->rule;
  Outcome outcome{.heading = {.number = ++last_number_,
                              .status = Status::kWithdrawn,
                              .revision = before.revision() + 1,
                              .follows_alarm = true},
                  .key = before.key().empty() ? std::string(name) : before.key(),
                  .named_by = &rule,
                  .first_seen = before.first_seen(),
                  .deadline = before.deadline(),
                  .decided = own.time};
  outcome.backfill = before.is_quiet();
  for (const Source& source : rule.sources) outcome.sources.push_back({.name = source.name});
  if (options_.tells_activity) {
    listener.on_activity({.kind = Activity::Kind::kOutcome,
                          .time = own.time,
                          .key = name,
                          .rule = terms_.back()->rule.get(),
                          .heading = outcome.heading});
  }
  if (listener.wants(outcome.heading)) listener.on_outcome(outcome);
}

}  // namespace recon
