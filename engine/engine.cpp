#include "engine/engine.h"

#include <algorithm>

#include "base/packing.h"
#include "engine/engine_impl.h"
#include "engine/record_proto.h"
#include "engine/stored.h"
#include "engine/whole_key.h"

namespace recon {
namespace {

constexpr std::uint64_t kMaxPlaces = 1 << 20;

}  // namespace

Engine::Engine(EngineOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Engine::Engine(EngineOptions options, std::string_view snapshot) : Engine(std::move(options)) {
  impl_->restore(snapshot);
}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

std::string_view Engine::apply(std::string_view records, Listener& listener) {
  return impl_->apply(records, listener);
}
bool Engine::advance(Nanos clock, Listener& listener) { return impl_->advance(clock, listener); }
void Engine::finish(Listener& listener) { impl_->finish(listener); }
void Engine::set_memory_limit(std::size_t bytes) { impl_->memory_limit_ = bytes; }
void Engine::cool(Nanos clock) { impl_->cool(clock); }
std::uint64_t Engine::cold_keys() const { return impl_->cold_.count(); }

std::vector<std::uint64_t> Engine::segment_ids() const {
  std::vector<std::uint64_t> ids;
  impl_->cold_.for_each_segment(
      [&ids](std::uint64_t id, const std::string&) { ids.push_back(id); });
  return ids;
}

std::string Engine::snapshot() const { return impl_->snapshot(); }

std::optional<KeyReport> Engine::inspect(std::string_view key) { return impl_->inspect(key); }

std::string_view Engine::place_name(std::uint32_t place) const {
  return place < impl_->places_.size() ? impl_->places_[place] : std::string_view();
}

RulePtr Engine::rule() const {
  return impl_->terms_.empty() ? nullptr : impl_->terms_.back()->rule;
}
std::uint32_t Engine::edition() const { return impl_->edition(); }

Totals Engine::totals() const {
  Totals totals = impl_->totals_;
  totals.differences = impl_->differences_.by_field();
  if (impl_->pairs_) {
    for (const Pass& pass : rule()->passes) totals.links.emplace(pass.name, 0);
  }
  return totals;
}

StatusCounts Engine::held_keys() const { return impl_->held_; }
const Gaps& Engine::gaps() const { return impl_->gaps_; }
std::size_t Engine::held_bytes() const { return impl_->keys_.bytes(); }
std::uint64_t Engine::last_number() const { return impl_->last_number_; }
bool Engine::is_silent() const { return impl_->is_silent_; }

Nanos Engine::next_timer() const {
  const Nanos next = impl_->firing_.empty() ? impl_->earliest_timer() : impl_->firing_time_;
  return impl_->deferred_.empty() ? next : std::min(next, impl_->deferred_.first_time() - 1);
}

Nanos Engine::next_outcome() const {
  const StatusCounts& held = impl_->held_;
  const bool has_breaks =
      held.of(Status::kMissing) + held.of(Status::kMismatched) + held.of(Status::kConflict) > 0;
  const auto times_breaks = [](const auto& terms) {
    return terms && (terms->rule->expire || !terms->rule->actions.empty() ||
                     terms->has_own_deadlines || terms->may_break_early);
  };
  const bool can_publish =
      held.of(Status::kWaiting) > 0 || impl_->pool_.next_due() != kNever ||
      next_timer() <= impl_->last_owed_ || !impl_->deferred_.empty() ||
      (!impl_->terms_.empty() &&
       next_timer() < later(impl_->terms_.back()->since, Impl::kSuccessionSpan)) ||
      (has_breaks && std::any_of(impl_->terms_.begin(), impl_->terms_.end(), times_breaks));
  return can_publish ? next_timer() : kNever;
}

std::string_view Engine::Impl::apply(std::string_view records, Listener& listener) {
  // A file's keys come in groups that fit the cache.
  std::size_t unfetched = options_.for_files ? 0 : records.size();
  while (!records.empty()) {
    if (records.size() == unfetched) unfetched = keys_.prefetch(records).size();
    const RecordView record = first_record(records);
    if (record.kind == RecordKind::kWholeKey && options_.for_files) {
      records = apply_whole_key(records, listener);
      continue;
    }
    if (!advance(record.time, listener) || listener.full()) break;
    if (record.kind == RecordKind::kEvent) {
      apply_event(record, listener);
    } else if (record.kind == RecordKind::kSweep) {
      if (!apply_sweep(record, listener)) break;
    } else if (record.kind == RecordKind::kHandOver) {
      if (!apply_hand_over(record, listener)) break;
    } else if (record.kind != RecordKind::kRule) {
      apply_other(record, listener);
    } else if (!apply_rule(record, listener)) {
      break;
    }
    void_doubted(record.time, listener);
    relieve_memory();
    records.remove_prefix(record.size());
  }
  return records;
}

bool Engine::Impl::fire_timers_before(Nanos clock, Listener& listener) {
  if (is_in_grace(clock) || hand_over_) return true;
  while (!firing_.empty() || earliest_timer() < clock) {
    if (run_ || (firing_.empty() && pool_.next_due() == earliest_timer())) [[unlikely]] {
      const Nanos time = run_ ? run_->time : pool_.next_due();
      if (!run_passes(listener)) return false;
      void_doubted(time, listener);
      continue;
    }
    if (firing_.empty() && cold_.next_due() <= timers_.earliest()) {
      cold_.take_next_due([this](std::string_view record) { warm(record); });
      continue;
    }
    if (firing_.empty()) {
      firing_time_ =
          timers_.take_earliest(std::min({clock, cold_.next_due(), pool_.next_due()}), firing_);
      if (is_in_grace(firing_time_)) firing_time_ = grace_until_;
      // Slots depend on history, such as a restore, and keys do not.
      std::sort(firing_.begin(), firing_.end(),
                [this](std::uint32_t a, std::uint32_t b) { return keys_.key(a) > keys_.key(b); });
      continue;
    }
    if (listener.full()) return false;
    fire_timers_of(firing_.back(), firing_time_, listener);
    firing_.pop_back();
    void_doubted(firing_time_, listener);
    if (firing_.empty()) relieve_memory();
  }
  return true;
}

void Engine::Impl::finish(Listener& listener) {
  if (!advance(options_.end_of_input, listener)) return;
  input_ended_ = true;
  advance(kNever, listener);
}

void Engine::Impl::apply_other(const RecordView& record, Listener& listener) {
  ByteReader in(record.payload);
  switch (record.kind) {
    case RecordKind::kPlace: {
      const std::uint64_t place = in.varint();
      if (place >= kMaxPlaces) ByteReader::fail();
      places_.resize(std::max<std::size_t>(places_.size(), place + 1));
      places_[place] = in.rest();
      return;
    }
    case RecordKind::kFiltered: {
      EventCounts& counts = counts_of(in.varint());
      counts.of(EventResult::kFiltered) += in.varint();
      return;
    }
    case RecordKind::kRejected: {
      if (terms_.empty()) throw Damaged("a rejected record comes before any rule");
      const Rejected rejected =
          from_proto(parse_message<pb::RejectedRecord>(record.payload, "a rejected record"));
      ++totals_.events[rejected.source].of(EventResult::kRejected);
      return tell_rejected(rejected, record.time, listener);
    }
    case RecordKind::kGap: {
      Gap gap = from_proto(parse_message<pb::GapRecord>(record.payload, "a gap record"));
      const bool is_overdue = gap.kind == Gap::Kind::kOverdue;
      if ((gap.kind == Gap::Kind::kLost || is_overdue) && !terms_.empty() && !is_silent_ &&
          options_.shard < terms_.back()->rule->partitions) {
        listener.on_gap(++last_number_, record.time, gap);
      }
      if (!is_overdue) add_gap(gaps_, std::move(gap));
      return;
    }
    case RecordKind::kAhead:
      return apply_ahead(record, listener);
    case RecordKind::kEarlier:
      return apply_earlier(record, listener);
    case RecordKind::kBackfilled:
      return apply_backfilled(record, listener);
    case RecordKind::kSilence: {
      const auto stored = parse_message<pb::RuleRecord>(record.payload, "a rule in the log");
      if (!terms_.empty()) throw Damaged("a rebuild begins in the middle of a log");
      terms_.push_back(std::make_unique<const Terms>(compile(stored)));
      inherited_terms_ = 1;
      is_silent_ = true;
      return;
    }
    case RecordKind::kBequest:
      return apply_bequest(record, listener);
    case RecordKind::kGrace:
      if (!is_in_grace(record.time)) grace_from_ = record.time;
      grace_until_ = std::max(grace_until_, in.fixed<Nanos>());
      if (in.fixed<bool>()) blurred_until_ = grace_until_;
      return;
    case RecordKind::kResolve:
      return apply_resolution(record, listener);
    case RecordKind::kDeed:
      return apply_deed(record, listener);
    case RecordKind::kLink:
      return apply_linking(record, listener);
    case RecordKind::kRepair:
      return apply_repair(record, listener);
    case RecordKind::kRedriven:
      return apply_redriven(record.payload);
    default:
      throw Damaged("a record is of no known kind");
  }
}

RulePtr Engine::Impl::compile(const pb::RuleRecord& stored) const {
  require_known_version(stored.edition(), kEdition, "the meaning of a stored rule");
  RulePtr rule = in_edition(options_.compile(stored.definition()), stored.edition());
  if (stored.authorship().empty()) return rule;
  return with_authorship(*rule, unpack_parts<Authorship>(stored.authorship()));
}

bool Engine::Impl::apply_rule(const RecordView& record, Listener& listener) {
  if (is_converting_) return convert_keys();
  const auto stored = parse_message<pb::RuleRecord>(record.payload, "a rule in the log");
  const bool is_first = terms_.size() == inherited_terms_;
  const bool takes_over = !is_first && stored.edition() >= 2;
  adopt_rule(compile(stored), takes_over ? record.time : kDawn);
  if (options_.shard == 0 && !is_first) {
    listener.on_rule(++last_number_, record.time, *terms_.back()->rule);
  }
  return !takes_over || convert_keys();
}

void Engine::Impl::adopt_rule(RulePtr rule, Nanos since) {
  source_counts_.clear();
  source_punctuality_.clear();
  for (const Source& source : rule->sources) {
    source_counts_.push_back(&totals_.events[source.name]);
    source_punctuality_.push_back(&totals_.punctuality[source.name]);
  }
  terms_.push_back(std::make_unique<const Terms>(std::move(rule), since));
  pairs_ = terms_.back()->of_links != nullptr;
  if (pairs_) begin_pairing();
  keys_by_terms_.resize(terms_.size());
  converted_by_first_terms_.resize(terms_.size());
}

EventCounts& Engine::Impl::counts_of(std::uint64_t source) {
  if (source >= source_counts_.size()) throw Damaged("a record names a source that its rule lacks");
  return *source_counts_[source];
}

}  // namespace recon
