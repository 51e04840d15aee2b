#pragma once

#include <optional>

#include "engine/key_state.h"

namespace recon {

// Decides whether an event is a duplicate, a conflict or news, and takes it into its key.
class Intake {
 public:
  enum class Effect : std::uint8_t {
    kNone,       // a duplicate
    kConfirmed,  // it took the place of a stand-in with the same values
    kChanged
  };

  Effect take(KeyState& key, const Terms& terms, const PackedEvent& event) {
    if (key.has_reported(event.source) && key.sources[event.source].is_repaired()) [[unlikely]] {
      return take_after_repair(key, terms, event);
    }
    return add(key, terms, event) ? Effect::kChanged : Effect::kNone;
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
  using StandIns = std::vector<SourceHistory::StandIn>;

  static bool is_older(const Content& arrived, const Content& held);

  // False for a duplicate, which changes nothing.
  bool add(KeyState& key, const Terms& terms, const PackedEvent& event);
  Kind classify(const SourceState& state, Expect expect, const Roles& roles);
  // What `arrived_` would replace, or null.
  const Content* find_predecessor(const SourceState& state, Expect expect);
  void add_up(SourceState& state, const Roles& roles, std::string_view content);
  // Of the values that a verdict depends on.
  std::uint64_t digest(const Content& content, const Roles& roles);
  std::uint64_t digest_of_values(const Content& content, const Roles& roles);  // no item or order
  std::uint64_t digest_with_id(const Content& content, const Roles& roles);

  // These are in stand_ins.cpp.
  Effect take_after_repair(KeyState& key, const Terms& terms, const PackedEvent& event);
  // The one that `arrived_` is the real event of, or the end.
  StandIns::iterator find_stand_in(SourceHistory& history, Expect expect, const Roles& roles);
  // Takes `answered_` out of the sums, and out of what tells duplicates.
  void withdraw(SourceHistory& history, Expect expect, const Roles& roles);

  Content arrived_;
  Content answered_;
  Content item_;
  ByteWriter identity_;
  ByteWriter translated_;
};

}  // namespace recon
