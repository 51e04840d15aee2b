#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/casework.h"
#include "engine/status.h"

namespace recon {

// What one key adds to the books. It depends only on the key and its version of the rule. Days
// count from 1 January 1970.
struct Holding {
  struct Item {
    std::string_view source;  // lasts as long as the engine
    std::string currency;
    std::optional<Decimal> amount;
    std::int64_t day = 0;  // of its booking date, or else of its key's first event
    bool is_dated = false;
  };
  // What was written off, or allowed, to settle it.
  struct Difference {
    bool is_written_off = false;
    std::string by;
    Sanction sanction;  // its code also names an allowance
    std::string currency;
    std::optional<Decimal> amount;
    bool is_counted = true;  // a link is, by one of its keys
  };

  std::string key;
  Status status = Status::kWaiting;
  Nanos first_seen = 0;
  std::string owner;

  std::int64_t settled_day = 0;  // the last of its link's days, and of its resolution
  std::vector<Item> items;       // a sum has one for each booking date
  std::vector<Difference> differences;
};

}  // namespace recon
