#pragma once

#include <optional>

#include "engine/key_state.h"

namespace recon {

// Decides whether an event is a duplicate, a conflict or news, and takes it into its key.
class Intake {
 public:
  // False for a duplicate, which changes nothing.
  bool take(KeyState& key, const Terms& terms, const PackedEvent& event);

  // The event as an older version of the rule would have read it, valid until the next call. Empty
  // if that version lacks its source.
  std::optional<PackedEvent> translate(const PackedEvent& event, const Rule& from, const Rule& to);

 private:
  enum class Kind : std::uint8_t { kNews, kConflict, kDuplicate };
  using Roles = std::vector<Terms::Role>;

  Kind classify(const SourceState& state, Expect expect, const Roles& roles);
  // What `arrived_` would replace, or null.
  const Content* find_predecessor(const SourceState& state, Expect expect);
  void add_up(SourceState& state, const Roles& roles, std::string_view content);
  // Of the values that a verdict depends on.
  std::uint64_t digest(const Content& content, const Roles& roles);
  std::uint64_t digest_with_id(const Content& content, const Roles& roles);

  Content arrived_;
  Content item_;
  ByteWriter identity_;
  ByteWriter translated_;
};

}  // namespace recon
