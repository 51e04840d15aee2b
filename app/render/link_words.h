#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/outcome.h"

// What pairing has made of a key, in words. Nothing is escaped.
namespace recon {

// "A, B and 3 more", of `count` in all.
std::string some_names(const std::vector<std::string>& names, std::size_t count, std::size_t most);
// "by pass by-number", or "by ana: paid as one"
std::string maker_text(const KeyLink& link);
// "discount of 2.00 in amount"
std::string allowed_text(const AllowedDifference& allowed);
// "search unfinished in by-sum"
std::string unfinished_text(const std::vector<std::string>& passes);

}  // namespace recon
