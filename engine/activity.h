#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/outcome.h"
#include "engine/record.h"
#include "engine/terms.h"

namespace recon {

// One thing that happened to a key, for its timeline and for those who watch it. It is cheap to
// make, and only views what it names.
struct Activity {
  enum class Kind : std::uint8_t {
    kEvent,
    kDuplicate,
    kRepair,
    kOutcome,
    kAction,
    // What a person does to a link or a suggestion. Each of its keys is told, before any outcome.
    kLinked,
    kUnlinked,
    kDismissed,
    // These have a notice in the chain.
    kAssigned,
    kCommented,
    kProposed,
    kApproved,
    kDeclined,
    kVoided,
    kReopened
  };

  Kind kind = Kind::kEvent;
  Nanos time = 0;
  std::string_view key;
  const Rule* rule = nullptr;  // the version whose sources, fields and comparisons are meant

  // Of the first three kinds.
  std::uint32_t source = 0;
  Origin origin;
  std::string_view content;  // packed as engine/content.h says

  // Of an outcome or an action.
  OutcomeHeading heading;
  bool late = false;
  SourceSet missing = 0;
  std::uint64_t differing = 0;    // a bit for each of the first 64 comparisons
  bool deletions_differ = false;  // the difference that outcomes name `deleted`
  std::string_view action;
  std::string_view by;  // all three of a resolution, and of what is done by hand
  std::string_view reason;
  Nanos asked = 0;
  std::span<const std::string> keys;  // all that it was done to by hand
  const Sanction* sanction = nullptr;
  const Proposal* proposal = nullptr;  // that is made or answered
  std::string_view owner = {};         // that it is assigned to
};

inline constexpr std::array<std::string_view, 15> kActivityNames = {
    "event",    "duplicate", "repair",   "outcome",  "action",   "linked", "unlinked", "dismissed",
    "assigned", "commented", "proposed", "approved", "declined", "voided", "reopened"};

constexpr std::string_view name_of(Activity::Kind kind) {
  return kActivityNames[static_cast<std::size_t>(kind)];
}
constexpr bool is_by_hand(Activity::Kind kind) { return kind >= Activity::Kind::kLinked; }
constexpr bool is_casework(Activity::Kind kind) { return kind >= Activity::Kind::kAssigned; }

// The fields of an event's content, as an outcome would show them. Without the rule's comparisons,
// decimals stay as they were written.
std::vector<NamedValues> describe_content(std::string_view content, const Source& source,
                                          std::span<const Comparison> comparisons = {});

}  // namespace recon
