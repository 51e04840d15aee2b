#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/outcome.h"
#include "engine/record.h"
#include "engine/terms.h"

namespace recon {

// One thing that happened to a key, for its timeline and for those who watch it. It is cheap to
// make, and only views what it names.
struct Activity {
  enum class Kind : std::uint8_t { kEvent, kDuplicate, kRepair, kOutcome, kAction };

  Kind kind = Kind::kEvent;
  Nanos time = 0;
  std::string_view key;
  const Rule* rule = nullptr;  // the version whose sources, fields and comparisons are meant

  // Of the first three kinds.
  std::uint32_t source = 0;
  Origin origin;
  std::string_view content;  // packed as engine/content.h says

  // Of the last two.
  OutcomeHeading heading;
  bool late = false;
  SourceSet missing = 0;
  std::uint64_t differing = 0;    // a bit for each of the first 64 comparisons
  bool deletions_differ = false;  // the difference that outcomes name `deleted`
  std::string_view action;
  std::string_view by;  // all three of a resolution
  std::string_view reason;
  Nanos asked = 0;
};

// The fields of an event's content, as an outcome would show them. Without the rule's comparisons,
// decimals stay as they were written.
std::vector<NamedValues> describe_content(std::string_view content, const Source& source,
                                          std::span<const Comparison> comparisons = {});

}  // namespace recon
