#pragma once

#include <algorithm>
#include <optional>

#include "engine/deltas.h"
#include "engine/key_state.h"

namespace recon {

// Whatever `max_events` allows, since a key is written whole into each snapshot of its shard.
inline constexpr std::size_t kMaxRememberedBytes = std::size_t{256} << 20;  // of one source

// Ends the item of a row that may have twins, where the table does not say which of them it is.
inline constexpr char kTwinMark = '+';
// Stands between a row's item and that of a row which it takes the place of, if its key has that.
inline constexpr char kReplacesMark = '<';

// Decides whether an event is a duplicate, a conflict or news, and takes it into its key.
class Intake {
 public:
  using Roles = std::vector<Terms::Role>;

  enum class Effect : std::uint8_t {
    kNone,       // a duplicate
    kConfirmed,  // a duplicate that is kept: it replaced a stand-in, or is newer than its twin
    kChanged,
    kTooMany,  // rejected, and the key is unchanged
    kTooLarge  // likewise
  };

  // `max_events` is the latest rule's, so that raising it helps the keys that need it.
  Effect take(KeyState& key, const AllTerms& all_terms, const PackedEvent& event,
              std::uint32_t max_events) {
    const Terms& terms = *all_terms[key.head.terms];
    max_events_ = max_events;
    edition_ = terms.rule->edition;
    if ((terms.tables & source_bit(event.source)) != 0) [[unlikely]] {
      return take_row(key, terms, event);
    }
    if (!key.has_reported(event.source)) return add(key, terms, event);
    if (key.sources[event.source].is_repaired()) [[unlikely]] {
      if (const auto effect = replace_stand_in(key, terms, event)) return *effect;
    }
    if (key.head.earlier_terms > 0) [[unlikely]] {
      if (const auto effect = take_repeat(key, all_terms, event)) return *effect;
    }
    const Effect effect = add(key, terms, event);
    SourceHistory* const history = key.sources[event.source].history.get();
    if (effect == Effect::kChanged && history != nullptr) history->has_only_answered = false;
    return effect;
  }

  // Of a table's event. A row that `where` leaves out comes as a deletion, since it may have
  // counted.
  bool deletes_no_row(const KeyState* key, const PackedEvent& event);

  // Takes one event of the answer to a repair request, for a source that had not reported before
  // that answer. False for a duplicate within it.
  bool take_answered(KeyState& key, const Terms& terms, const PackedEvent& event);
  static void end_answer(SourceState& state);

  // The event as an older version of the rule would have read it, valid until the next call. Empty
  // if that version lacks its source.
  std::optional<PackedEvent> translate(const PackedEvent& event, const Rule& from, const Rule& to);

  // Of the values that a verdict depends on, without item and order.
  std::uint64_t digest_of_values(const Content& content, const Roles& roles);
  // Of all that makes an event with an identity the same event.
  std::uint64_t digest_with_id(const Content& content, const Roles& roles);

 private:
  enum class Kind : std::uint8_t { kNews, kConflict, kDuplicate, kUnchanged };

  // Fewer events than this cannot come to kMaxRememberedBytes.
  static constexpr std::uint32_t kFewEvents = 256;
  static constexpr std::uint32_t kUnlimited = UINT32_MAX;

  [[nodiscard]] bool is_older_than(const Content& held) const {
    return is_older(arrived_, Rank::of(held), edition_);
  }
  static void count_event(KeyState& key, SourceState& state, Origin origin) {
    if (key.origin_count() < kMaxShownEvents) state.origins.push_back(origin);
    ++state.count;
  }

  Effect add(KeyState& key, const Terms& terms, const PackedEvent& event);
  Kind classify(const SourceState& state, Expect expect, const Roles& roles);
  // What `arrived_` would replace, or null.
  const Content* find_predecessor(const SourceState& state, Expect expect);
  void add_up(SourceState& state, const Roles& roles, std::string_view content);
  // Of the values that a verdict depends on.
  std::uint64_t digest(const Content& content, const Roles& roles);

  // These are in intake_limits.cpp.
  [[nodiscard]] bool may_be_full(const SourceState& state) const {
    return state.count >= std::min(max_events_, kFewEvents);
  }
  // Why `arrived_`, which is no duplicate, cannot be remembered, if it cannot.
  std::optional<Effect> refusal(const SourceState& state, const Roles& roles, Kind kind,
                                std::string_view content);
  std::size_t remembered_ids(const SourceState& state, const Roles& roles);

  // These are in rows.cpp.
  Effect take_row(KeyState& key, const Terms& terms, PackedEvent event);
  // If it `replaces` a row, that is `item_`.
  Effect add_rival(KeyState& key, const Roles& roles, const PackedEvent& event, bool replaces);
  // The one that `arrived_` deletes or takes the place of. False if the key has none such.
  bool remove_row(KeyState& key, const Roles& roles, const PackedEvent& event);

  // These are in deltas.cpp.
  Effect add_delta(KeyState& key, const Terms& terms, const PackedEvent& event);
  // Lays `arrived_` over what is held, if anything is, into `merged_`.
  void merge(const SourceState* state, const Source& source);
  void hold_merged(SourceState& state, const Source& source);

  // These are in repeats.cpp. Empty unless the event repeats one that an earlier version read.
  std::optional<Effect> take_repeat(KeyState& key, const AllTerms& all_terms,
                                    const PackedEvent& event);
  bool was_seen_earlier(const KeyState& key, const AllTerms& all_terms, const PackedEvent& event);

  // These are in stand_ins.cpp.
  // Empty if the event replaces none.
  std::optional<Effect> replace_stand_in(KeyState& key, const Terms& terms,
                                         const PackedEvent& event);
  // The one that `arrived_` is the real event of, or null.
  const StandIn* find_stand_in(SourceHistory& history, Expect expect, const Roles& roles);
  // Takes `answered_` out of the sums, and out of what tells duplicates.
  void withdraw(SourceHistory& history, Expect expect, const Roles& roles);

  Content arrived_;
  Content answered_;
  Content item_;
  MergedDeltas merged_;
  std::string unsent_;  // behind the absent fields of `merged_`
  ByteWriter packed_merge_;
  std::uint32_t max_events_ = kUnlimited;
  std::uint32_t edition_ = kEdition;
  ByteWriter identity_;
  ByteWriter translated_;
};

}  // namespace recon
