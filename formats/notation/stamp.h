#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/time.h"

namespace recon {

// A date and perhaps a time of day, before the order of its parts is known.
struct Stamp {
  struct Part {
    int value = 0;
    std::size_t digits = 0;  // none for a month's name, or a year that is left out
  };
  std::array<Part, 3> parts;
  std::optional<Nanos> time_of_day;
  std::optional<Nanos> offset;
  bool has_abbreviation = false;
};

// Of a text whose date has that many parts: three, or two without a year.
std::optional<Stamp> scan_stamp(std::string_view text, std::size_t parts);
// As in Z, UTC, +02, GMT-05:30 or +0000 UTC.
std::optional<Nanos> scan_offset(std::string_view text);

}  // namespace recon
