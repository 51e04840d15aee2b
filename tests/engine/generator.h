#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/engine/model_key.h"

namespace recon::model {

// Uses no standard distribution, so that a seed means the same with every library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  std::size_t below(std::size_t bound) { return bits_() % bound; }
  bool percent(std::size_t chance) { return below(100) < chance; }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename T>
  void shuffle(std::vector<T>& all) {
    for (std::size_t i = all.size(); i > 1; --i) std::swap(all[i - 1], all[below(i)]);
  }

 private:
  std::mt19937_64 bits_;
};

// How one run's events are spread.
struct Traffic {
  std::size_t records = 0;
  std::size_t keys = 0;
  std::size_t names = 0;  // of ids and items
  std::size_t noise = 0;  // the percentage of values that stray from the usual one
  std::size_t pace = 0;   // the percentage of records before which the clock moves
  Nanos unit = kSecond;   // of the clock's steps and the rule's spans
};

Traffic random_traffic(Random& random);
Rule random_rule(Random& random, Nanos unit, bool for_files);

// Adds and reorders sources and fields, and changes any term that may change.
Rule next_version(Random& random, Rule rule, Nanos unit, bool for_files);

std::string random_key(Random& random, const Traffic& traffic);
NamedEvent random_event(Random& random, const Source& source, const Traffic& traffic);

std::string describe(const Rule& rule);
std::string describe(const NamedEvent& event);

}  // namespace recon::model
