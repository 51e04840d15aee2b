#pragma once

#include <cstddef>
#include <optional>

#include "app/init/signs.h"

namespace recon::init {

// What tells which records of two sides belong together, where no key does. A pair that was not
// found holds nulls.
struct Clues {
  // Of one side, which the other's texts name.
  struct Reference {
    SeriesPtr value;
    SeriesPtr text;
    bool is_cut = false;           // it is often named without what stands before its first digit
    bool is_contradicted = false;  // the texts are references too, and some name no record
  };

  SeriesPair amounts;
  SeriesPair currencies;
  SeriesPair parties;  // an account or a name
  SeriesPair dates;
  SeriesPair texts;
  std::optional<Reference> reference;

  bool has_small_parties = false;  // unlike one of our own few accounts
  int days = 0;                    // that the dates may be apart
  int direction = 0;  // 1 if the second side's date is never the earlier, -1 for the first's
  bool may_meet_by_chance = false;  // equal amounts within those days
  std::size_t unequal_records = 0;  // about how many of the shorter side have no equal amount
};

bool has_several_currencies(const Side& side);

// Empty if the two sides have no amounts that could be compared, or dates that cannot be read.
std::optional<Clues> find_clues(const Study& study);

}  // namespace recon::init
