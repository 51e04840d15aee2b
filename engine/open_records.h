#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

// What a person who links by hand chooses from: the keys that have one source and no link.
namespace recon {

inline constexpr std::size_t kMaxOpenRecords = 200;  // of one source, in one answer

struct OpenQuery {
  std::string scope;  // as it ends a key; empty for all
  std::string text;   // that the key or one of its values holds, whatever the case of A to Z
  std::size_t limit = 0;
};

struct OpenRecord {
  std::string key;
  Nanos first_seen = 0;
  bool has_suggestions = false;
};

struct OpenRecords {
  struct Side {
    std::vector<OpenRecord> first;
    std::uint64_t count = 0;  // of all that fit the query

    // Those with suggestions come first, and then the oldest.
    void keep_first(std::size_t limit);
  };

  std::array<Side, 2> by_source;
};

}  // namespace recon
