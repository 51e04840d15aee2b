#pragma once

#include <cstdint>
#include <vector>

#include "app/init/study.h"

namespace recon::init {

// A value that all sides hold, and so a possible part of the key.
struct Link {
  enum class Kind : std::uint8_t { kIdentifier, kText, kDate, kAmount };
  Kind kind = Kind::kText;
  std::vector<SeriesPtr> parts;  // by side
  std::vector<Hashes> values;    // by side and row, as a key would have them, but without signs
  bool is_by_day = false;
  bool has_one_name = false;
  bool is_named_identifier = false;
  bool numbers_rows = false;  // it is 1, 2, 3 and so on in some side
  std::size_t fewest = 0;     // different values of a side
  std::size_t shared = 0;     // by the first side and any other
  std::size_t loosely_shared = 0;

  [[nodiscard]] double rank() const;
};

// The most promising first.
std::vector<Link> find_links(const Study& study);

// Such as INV-1041, unlike a name.
bool holds_codes(const Column& column);
// It is 1, 2, 3 and so on, or begins with 0.
bool counts_rows(const Column& column);

// Whether the extractor takes each of its values for a part of a key.
bool may_be_in_key(const Side& side, std::size_t column);

}  // namespace recon::init
