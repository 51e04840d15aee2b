#pragma once

#include <string>
#include <vector>

#include "engine/activity.h"
#include "engine/cold_keys.h"
#include "engine/deferred_events.h"
#include "engine/difference_counts.h"
#include "engine/engine.h"
#include "engine/gaps.h"
#include "engine/holding.h"
#include "engine/intake.h"
#include "engine/key_store.h"
#include "engine/link_judge.h"
#include "engine/pairing/pairing.h"
#include "engine/pool.h"
#include "engine/scope.h"
#include "engine/timers.h"
#include "proto/log.pb.h"

namespace recon {

// Its parts are in engine.cpp (records), key_life.cpp (events and timers), interventions.cpp
// (repairs and operators), succession.cpp (new rules), earlier_events.cpp, two_clocks.cpp,
// rows.cpp, whole_key.cpp, pairing_run.cpp, links.cpp, hand_links.cpp, deeds.cpp, approval.cpp,
// bookkeeping.cpp, backfill.cpp, hand_over.cpp and carrying.cpp (rebuilds), reporting.cpp,
// cooling.cpp and snapshot.cpp.
class Engine::Impl {
 public:
  explicit Impl(EngineOptions options) : options_(std::move(options)) {
    if (options_.on_posting) keys_.watch(std::bind_front(&Impl::note_holding, this));
  }

  std::string_view apply(std::string_view records, Listener& listener);
  bool advance(Nanos clock, Listener& listener) {
    return (deferred_.empty() || apply_deferred(clock, listener)) &&
           fire_timers_before(clock, listener);
  }
  void finish(Listener& listener);
  void cool(Nanos clock);

  [[nodiscard]] std::optional<KeyReport> inspect(std::string_view key);
  [[nodiscard]] std::string snapshot() const;
  void restore(std::string_view snapshot);

 private:
  friend class Engine;

  // What a new rule makes due is spread over this span, so that it is never all in memory at once.
  static constexpr Nanos kSuccessionSpan = 1000;
  static constexpr std::string_view kChangedMeanwhile = "a key changed meanwhile";

  struct Candidate {
    Nanos ripe = 0;  // when it will have been left alone long enough
    Nanos due = 0;
    std::uint32_t slot = 0;
  };

  // The keys of a link that are still held, in order.
  struct LinkMembers {
    std::vector<std::uint32_t> slots;
    bool is_whole = false;
  };
  // One run of the passes in one scope, which may have to pause for the listener.
  struct PairingRun {
    std::string scope;
    Nanos time = 0;
    Nanos ripe = kNever;                // when a pass with `after` will take more of its records
    std::vector<std::string> doubted;   // keys whose links are to be judged again, the next last
    std::vector<std::string> loosened;  // keys that have lost their links, likewise
    std::set<std::string> changed;      // those of the doubted whose links have had an event
    std::vector<std::uint32_t> slots;   // by record
    pairing::Result found;
    std::size_t next_link = 0;
  };

  // Likewise. Its steps are in this order.
  struct HandOver {
    enum class Step : std::uint8_t { kCarry, kPasses, kPublish, kRejections };
    pb::HandOverRecord record;
    Nanos time = 0;
    Step step = Step::kCarry;
    std::vector<std::string> keys;  // that this step takes next, the first one last
    bool has_more_keys = true;
    std::optional<std::string> last;  // that it has taken
    std::vector<std::string> linked;  // keys with a link or a parting to be made again
    std::vector<std::string> resolved;
    std::vector<std::string> loosened;
    std::vector<std::string> lapsed;  // matches that have found no partner here, and expired
    std::size_t told_bytes = 0;       // of the rejections
    RebuildEffect effect;
  };

  // A proposal that its keys no longer hold.
  struct Withdrawn {
    Proposal proposal;
    std::vector<std::uint32_t> slots = {};
    bool still_holds = false;  // none of its keys has changed
  };

  void apply_other(const RecordView& record, Listener& listener);
  // False if it has to be called again, for the same record.
  bool apply_rule(const RecordView& record, Listener& listener);
  void adopt_rule(RulePtr rule, Nanos since);
  [[nodiscard]] RulePtr compile(const pb::RuleRecord& stored) const;
  [[nodiscard]] std::uint32_t edition() const {
    return terms_.empty() ? 1 : terms_.back()->rule->edition;
  }
  EventCounts& counts_of(std::uint64_t source);

  void apply_event(const RecordView& record, Listener& listener);
  // From a record of write_whole_key. Returns the records after that key's.
  std::string_view apply_whole_key(std::string_view records, Listener& listener);
  KeyState& create_key(Nanos time);
  // False if the key is unchanged.
  bool take_event(KeyState& key, const PackedEvent& event, Nanos time, Listener& listener);
  // For an event that may have happened as much later.
  void allow_for_doubt(KeyHead& head, Nanos time, Nanos doubt) const;
  void tell_rejected(const Rejected& rejected, Nanos time, Listener& listener);
  // Of an event that its key has no room to remember.
  void reject(const PackedEvent& event, Intake::Effect why, Nanos time, Listener& listener);
  // Of an open key that is not settled.
  void fire_timers(KeyState& key, Nanos time, Listener& listener);
  void note_first_heard(KeyState& key, const PackedEvent& event, Nanos time) const;
  // Decides the open key, which an event has changed. `is_event_late` is by its source's deadline.
  void judge_again(KeyState& key, Nanos time, Listener& listener, bool is_event_late = false);
  // The next timer of a key that an event has changed.
  Nanos schedule(KeyState& key) const;
  void save_key(KeyState& key);
  void pass_deadline(KeyState& key, Nanos time, Listener& listener);
  void fire_timers_of(std::uint32_t slot, Nanos time, Listener& listener);
  // Publishes an outcome if the key, with this status, says something new.
  void decide(KeyState& key, Status status, Nanos time, bool late, Listener& listener);
  void publish_revision(KeyState& key, Nanos time, Listener& listener);
  void resolve(KeyState& key, std::string_view by, std::string_view reason, Nanos asked, Nanos time,
               Listener& listener, const Sanction& sanction = {});
  void count_key(const KeyHead& head, int change);
  [[nodiscard]] Nanos reachable(Nanos time) const;
  [[nodiscard]] Nanos deadline_of(const KeyHead& head) const;
  [[nodiscard]] bool is_in_grace(Nanos time) const {
    return grace_until_ != 0 && time <= grace_until_;
  }
  // An event in a grace may have been stored at its start.
  [[nodiscard]] Nanos earliest_of(Nanos time) const {
    return backfill_ ? backfill_->newest : (is_in_grace(time) ? grace_from_ : time);
  }
  // Of the event that is being taken.
  [[nodiscard]] Nanos happened_at(Nanos time) const { return backfill_ ? backfill_->own : time; }
  [[nodiscard]] bool pages_nobody(const KeyHead& head, Nanos time) const;
  [[nodiscard]] Nanos last_deadline_of(const KeyHead& head) const;
  [[nodiscard]] Nanos next_deadline_of(const KeyHead& head) const;
  // As note_dues.
  void update_dues(KeyState& key, std::optional<Nanos> passed = std::nullopt) const;
  [[nodiscard]] bool is_late(const KeyHead& head, Nanos time) const;
  [[nodiscard]] Nanos next_action_of(const KeyHead& head) const;
  [[nodiscard]] Nanos expiry_of(const KeyHead& head) const;
  [[nodiscard]] Nanos next_timer_of(const KeyHead& head) const;

  // Brings every held key under the latest rule. False if the segment store made it pause.
  bool convert_keys();
  void convert(std::uint32_t slot, bool keeps_verdict);
  // These add a key that is neither in memory nor cold.
  void convert(std::string_view record, bool keeps_verdict);
  void convert(std::string_view name, const KeyState& old, bool keeps_verdict);
  void hold(std::string_view name, const KeyState& key);
  [[nodiscard]] Status status_by_new_terms(const KeyState& key, Nanos time) const;
  void judge_by_new_terms(KeyState& key, Nanos time, Listener& listener);
  // Of a settled key that no event has changed. Its deadline is now at the earliest, so that it
  // escalates and expires like any new break.
  void reopen(KeyHead& head, Nanos time) const;

  void begin_pairing();
  [[nodiscard]] KeyName split(std::string_view key) const {
    return split_key(*terms_.back()->rule, key);
  }
  void count_in_scope(std::string_view key, int change) {
    if (pairs_) pool_.count(split(key).scope, change);
  }
  void touch_scope(std::string_view key, Nanos time) { pool_.touch(split(key).scope, time); }
  // Stores the open key, in the pool or out of it, and returns its slot.
  std::uint32_t store_key(KeyState& key) { return pairs_ ? store_for_passes(key) : keys_.save(); }
  std::uint32_t store_for_passes(KeyState& key);
  [[nodiscard]] bool is_pairable(const KeyState& key) const;
  [[nodiscard]] static bool lacks_partner(const KeyState& key);
  void enter_pool(std::uint32_t slot);
  void leave_pool(std::uint32_t slot);
  // Of the open key, which an event has changed.
  void note_change(const KeyState& key, Nanos time);
  void doubt_link(std::string_view name, const KeyState& key);
  // Puts the key's timer off if the passes have yet to see all that came before it.
  bool waits_for_passes(std::uint32_t slot, Nanos time);
  // Begins the run that is due, or goes on with it. False if the listener was full.
  bool run_passes(Listener& listener);
  void begin_run();
  void search_pool(const Pool::Scope& scope);
  void give_hints(std::span<const pairing::Record> records, std::span<const std::uint32_t> hinted);

  [[nodiscard]] LinkMembers members_of_link(std::string_view key);
  [[nodiscard]] bool are_sound(std::span<const std::uint32_t> slots);
  // Makes one link of keys that are in order, and decides them. `link` says how it was made.
  // A link that a rebuild carries over keeps its round, and stays resolved.
  void tie_together(std::span<const std::uint32_t> slots, const KeyLink& link, Nanos time,
                    Listener& listener, const KeyHead* carried = nullptr, bool has_changed = false);
  void judge_link_again(std::string_view key, bool has_changed, Nanos time, Listener& listener);
  // Takes the open key out of its link, without deciding it.
  void untie(KeyState& key);
  // Decides a key that has lost its link, unless it has a new one.
  void release(std::string_view name, Nanos time, Listener& listener);

  void apply_linking(const RecordView& record, Listener& listener);
  // With all that they are linked to, in order. None if they cannot be linked.
  std::vector<std::uint32_t> keys_to_link(std::span<const std::string> keys);
  void link_by_hand(const Proposal& asked, const Sanction& sanction,
                    std::span<const std::uint32_t> slots, Nanos time, Listener& listener);
  // `deed` says who does it, when and why.
  void part_by_hand(std::span<const std::string> keys, Activity deed, Listener& listener);

  void apply_deed(const RecordView& record, Listener& listener);
  void reopen_by_hand(const Resolution& deed, Activity told, Listener& listener);
  std::vector<std::uint32_t> key_or_its_link(std::string_view name);
  void tell_deed(Activity deed, std::span<const std::uint32_t> slots, Listener& listener);

  // True if it is not to be carried out now, since it needs a second person.
  bool holds_back(Proposal proposal, std::span<const std::uint32_t> slots, Nanos time,
                  Listener& listener);
  // The most that may be at risk in resolving or linking these. Empty if that is not known.
  std::optional<Decimal> exposure_of(std::span<const std::uint32_t> slots, bool is_link);
  void propose(Proposal proposal, std::span<const std::uint32_t> slots, Nanos time,
               Listener& listener);
  [[nodiscard]] Activity deed_asked_in(const Proposal& request, Activity::Kind kind,
                                       const Sanction& sanction, Nanos time) const;
  void answer_proposal(const Resolution& deed, Activity told, Listener& listener);
  void carry_out(const Proposal& proposal, const std::string& approver,
                 std::span<const std::uint32_t> slots, Nanos time, Listener& listener);
  Withdrawn take_proposal(const std::string& name);
  // Of the open key, which has one. Its other keys can be opened only later, by void_proposals.
  void doubt_proposal(const KeyState& key);
  void void_proposals(std::string_view why, Nanos time, Listener& listener);
  void void_doubted(Nanos time, Listener& listener) {
    if (!to_void_.empty()) [[unlikely]]
      void_proposals(kChangedMeanwhile, time, listener);
  }
  void tell_void(const Withdrawn& taken, std::string_view why, Nanos time, Listener& listener);

  Appraiser& appraiser_of(const KeyHead& head);
  void note_holding(std::string_view name, const KeyState& key, bool has_changed);

  // False if it has to be called again, for the same record.
  bool apply_sweep(const RecordView& record, Listener& listener);
  [[nodiscard]] std::vector<std::string> keys_to_sweep(const Sweep& sweep);

  void apply_backfilled(const RecordView& record, Listener& listener);

  void apply_bequest(const RecordView& record, Listener& listener);
  // False if it has to be called again, for the same record. So are the next two.
  bool apply_hand_over(const RecordView& record, Listener& listener);
  bool for_each_key(absl::FunctionRef<bool(std::string_view record)> is_wanted,
                    absl::FunctionRef<void(const std::string& name)> take, Listener& listener);
  bool tell_held_back(Listener& listener);
  void end_silence(Listener& listener);
  [[nodiscard]] bool was_forgotten_before(const KeyHead& head) const;
  [[nodiscard]] bool differs_from_bequest(std::string_view record, KeyState& key) const;
  void publish_difference(const std::string& name, Listener& listener);
  void withdraw(std::string_view name, const pb::Bequest& before, Listener& listener);

  // Gives the key what its bequest holds beside a verdict.
  void inherit(const std::string& name, Listener& listener);
  void carry(const std::string& name, pb::Bequest& bequest, Nanos time, Listener& listener);
  // Of a key whose events were all read again, but the first ones only as partners.
  void resume_round(const std::string& name, const KeyHead& old, Nanos time, Listener& listener);
  // Gives the carried key what only `own` has read. False if that is nothing.
  bool add_read_events(KeyState& key, KeyState& own, SourceSet read_whole);
  [[nodiscard]] bool lists(const SourceState& state, Origin origin) const;
  void link_again(Listener& listener);
  void revive_lapsed(Listener& listener);
  void loosen(std::string_view name, std::vector<std::string>& loosened);
  void resolve_again(const std::string& name, Listener& listener);

  void apply_ahead(const RecordView& record, Listener& listener);
  // These two are false if the listener was full.
  bool apply_deferred(Nanos clock, Listener& listener);
  bool fire_timers_before(Nanos clock, Listener& listener);
  // As take_event, for one from before its key's first.
  bool take_straggler(KeyState& key, const PackedEvent& event, Nanos time, Listener& listener);

  void apply_earlier(const RecordView& record, Listener& listener);
  // Gives the open, dormant key its first event from after the start.
  void wake(KeyState& key, const PackedEvent& event, Nanos time, Listener& listener);

  void apply_resolution(const RecordView& record, Listener& listener);
  void apply_repair(const RecordView& record, Listener& listener);
  // Takes the events of the open key and of `first`'s source, and returns how many were news.
  std::uint64_t take_answer(KeyState& key, const PackedEvent& first, std::string_view events,
                            Nanos time, Listener& listener);
  void apply_redriven(std::string_view source);

  void tell_event(Activity::Kind kind, const PackedEvent& event, const Terms& terms, Nanos time,
                  Listener& listener) const {
    if (!options_.tells_activity) return;
    listener.on_activity({.kind = kind,
                          .time = time,
                          .key = event.key,
                          .rule = terms.rule.get(),
                          .source = event.source,
                          .origin = event.origin,
                          .content = event.content});
  }
  void tell_outcome(const KeyState& key, const OutcomeHeading& heading, const Terms::Firing* firing,
                    Nanos time, Listener& listener) const;
  // An action if `firing` is given, and otherwise the key's latest outcome.
  void publish(const KeyState& key, const Terms::Firing* firing, Nanos time, Listener& listener);
  // Fills in what outcomes, actions and reports have in common.
  void describe(const KeyState& key, Nanos decided, Outcome& outcome) const;
  [[nodiscard]] std::vector<KeyReport::Timer> timers_ahead(const KeyState& key) const;

  // The key views the record.
  void unpack_key(std::string_view record, KeyState& key) const;
  void cut_key(std::string& record, std::vector<const char*>& cuts);
  void for_each_record(absl::FunctionRef<void(std::string_view record)> visit);
  // Some of the first keys in the order of their names, the first one last. Where a key lies must
  // not show. Returns whether there may be more.
  bool list_first_keys(absl::FunctionRef<bool(std::string_view record)> is_wanted,
                       std::vector<std::string>& names);
  // It stays in the totals.
  void forget(std::uint32_t slot);
  // Null if the key is neither in memory nor cold.
  KeyState* open_key(std::string_view key);
  // The same, to be read only. A cold key is unpacked into `cold`.
  const KeyState* look_at(std::string_view key, KeyState& cold);
  void warm(std::string_view record);
  // Only while no key is open or firing.
  void relieve_memory();
  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] std::vector<Candidate> list_candidates() const;
  void evict(const std::vector<Candidate>& chosen, std::size_t least_bytes);
  [[nodiscard]] Nanos earliest_timer() const {
    return std::min({timers_.earliest(), cold_.next_due(), pool_.next_due()});
  }

  EngineOptions options_;
  AllTerms terms_;
  std::vector<std::uint64_t> keys_by_terms_;
  std::vector<std::uint64_t> converted_by_first_terms_;
  bool is_converting_ = false;
  std::vector<std::string> sweeping_;  // the keys that a sweep takes next, the first one last
  std::vector<std::string> places_;
  Gaps gaps_;
  Nanos grace_from_ = 0;
  Nanos grace_until_ = 0;
  Nanos blurred_until_ = 0;
  Totals totals_;
  std::vector<EventCounts*> source_counts_;       // into totals_, by the latest rule's sources
  std::vector<Punctuality*> source_punctuality_;  // likewise
  StatusCounts held_;
  DifferenceCounts differences_{terms_};
  std::uint64_t last_number_ = 0;
  bool input_ended_ = false;
  bool is_last_event_ = false;  // of a whole key
  struct Backfill {
    Nanos own = 0;     // the time of the event that is being taken
    Nanos newest = 0;  // of all in its key
  };
  std::optional<Backfill> backfill_;

  std::uint32_t inherited_terms_ = 0;  // 1 if the first are those of the generation before
  bool is_silent_ = false;
  ByteWriter held_back_;  // rejected records
  std::string bequest_part_;
  std::unique_ptr<HandOver> hand_over_;

  KeyStore keys_{terms_};
  Timers timers_;
  std::vector<std::uint32_t> firing_;  // due at firing_time_ and not yet fired, the next one last
  Nanos firing_time_ = kNever;

  ColdKeys cold_{options_.cooling,
                 [this](std::string_view record) { return next_timer_of(keys_.head_of(record)); },
                 std::bind_front(&Impl::cut_key, this)};
  KeyState cut_;
  std::size_t memory_limit_ = SIZE_MAX;
  std::size_t unrelievable_bytes_ = 0;

  bool pairs_ = false;  // the rule has passes
  Pool pool_;
  std::unique_ptr<PairingRun> run_;
  std::unique_ptr<LinkJudge> link_judge_;
  Tie verdict_;  // of the link that is being made

  bool has_casework_ = false;                           // some key may have any
  std::vector<std::string> to_void_;                    // keys whose proposals no longer hold
  std::vector<std::unique_ptr<Appraiser>> appraisers_;  // by terms
  Holding holding_;                                     // of the open key, for on_posting
  Holding earlier_holding_;

  DeferredEvents deferred_;
  Nanos led_to_ = kDawn;        // the latest time of an event that came ahead of the clock
  Nanos overtaken_at_ = kDawn;  // the first time of a key that is taking a straggler

  Nanos last_owed_ = kDawn;  // by when the outcomes that were put off here are due

  Intake intake_;
  ByteWriter scratch_;
  Outcome outcome_;
};

}  // namespace recon
