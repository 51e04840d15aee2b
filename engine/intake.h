#pragma once

#include <algorithm>
#include <optional>

#include "engine/key_state.h"

namespace recon {

// Whatever `max_events` allows, since a key is written whole into each snapshot of its shard.
inline constexpr std::size_t kMaxRememberedBytes = std::size_t{256} << 20;  // of one source

// Decides whether an event is a duplicate, a conflict or news, and takes it into its key.
class Intake {
 public:
  enum class Effect : std::uint8_t {
    kNone,       // a duplicate
    kConfirmed,  // a duplicate that is kept: it replaced a stand-in, or is a delta
    kChanged,
    kTooMany,  // rejected, and the key is unchanged
    kTooLarge  // likewise
  };

  // `max_events` is the latest rule's, so that raising it helps the keys that need it.
  Effect take(KeyState& key, const Terms& terms, const PackedEvent& event,
              std::uint32_t max_events) {
    max_events_ = max_events;
    if (key.has_reported(event.source) && key.sources[event.source].is_repaired()) [[unlikely]] {
      return take_after_repair(key, terms, event);
    }
    return add(key, terms, event);
  }

  // Takes one event of the answer to a repair request, for a source that had not reported before
  // that answer. False for a duplicate within it.
  bool take_answered(KeyState& key, const Terms& terms, const PackedEvent& event);
  static void end_answer(SourceState& state);

  // The event as an older version of the rule would have read it, valid until the next call. Empty
  // if that version lacks its source.
  std::optional<PackedEvent> translate(const PackedEvent& event, const Rule& from, const Rule& to);

 private:
  enum class Kind : std::uint8_t { kNews, kConflict, kDuplicate };
  using Roles = std::vector<Terms::Role>;

  // Fewer events than this cannot come to kMaxRememberedBytes.
  static constexpr std::uint32_t kFewEvents = 256;
  static constexpr std::uint32_t kUnlimited = UINT32_MAX;

  static bool is_older(std::optional<std::string_view> order, std::optional<std::string_view> than);
  static bool is_older(const Content& arrived, const Content& held) {
    return is_older(arrived.order, held.order);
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
  std::uint64_t digest_of_values(const Content& content, const Roles& roles);  // no item or order
  std::uint64_t digest_with_id(const Content& content, const Roles& roles);

  // These are in intake_limits.cpp.
  [[nodiscard]] bool may_be_full(const SourceState& state) const {
    return state.count >= std::min(max_events_, kFewEvents);
  }
  // Why `arrived_`, which is no duplicate, cannot be remembered, if it cannot.
  std::optional<Effect> refusal(const SourceState& state, const Roles& roles, Kind kind,
                                std::string_view content);
  std::size_t remembered_ids(const SourceState& state, const Roles& roles);

  // These are in deltas.cpp.
  Effect add_delta(KeyState& key, const Terms& terms, const PackedEvent& event);
  // Lays `arrived_` over what is held, if anything is, into `merged_`.
  void merge(const SourceState* state, const Source& source);
  void hold_merged(SourceState& state);

  // These are in stand_ins.cpp.
  Effect take_after_repair(KeyState& key, const Terms& terms, const PackedEvent& event);
  // The one that `arrived_` is the real event of, or null.
  const StandIn* find_stand_in(SourceHistory& history, Expect expect, const Roles& roles);
  // Takes `answered_` out of the sums, and out of what tells duplicates.
  void withdraw(SourceHistory& history, Expect expect, const Roles& roles);

  Content arrived_;
  Content answered_;
  Content item_;
  Content merged_;
  std::vector<Value> orders_;  // by field of `merged_`: of the delta that last set it
  ByteWriter packed_merge_;
  std::uint32_t max_events_ = kUnlimited;
  ByteWriter identity_;
  ByteWriter translated_;
};

}  // namespace recon
