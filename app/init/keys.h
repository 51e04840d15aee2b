#pragma once

#include <vector>

#include "app/init/pairing.h"
#include "app/init/signs.h"
#include "app/init/study.h"

namespace recon::init {

struct Key {
  std::vector<std::vector<Term>> parts;  // by side
  std::vector<Hashes> values;            // by side and row
  Pairing pairing;
  TakenColumns taken;
  double score = 0;  // about the number of rows that it pairs, weighed by what it is made of
  bool has_identifier = false;
  bool has_amount = false;
  bool numbers_rows = false;
  std::size_t nearly_shared = 0;  // values that differ only in case, punctuation or leading zeros
};

// The few that are worth trying, the most promising first. None if nothing overlaps.
std::vector<Key> find_keys(const Study& study);

}  // namespace recon::init
