#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/chaos/parts/dice.h"
#include "tests/chaos/parts/terms.h"

namespace recon::chaos {

// A seeded, endless script of messages that leads to every kind of outcome.
class Traffic {
 public:
  struct Message {
    std::size_t source = 0;
    std::string body;
    std::uint32_t partition = 0;
  };

  // `rate` is in messages a second.
  Traffic(const Dice& dice, int rate, Variant variant)
      : dice_(dice), variant_(std::move(variant)), spacing_(kSecond / rate) {}

  // The messages not yet given that are due by `time`, which counts from 0.
  std::vector<Message> until(Nanos time);

 private:
  void plan_key();
  void plan_affair(const test::Receivables& receivables);
  void plan_garbage();
  void plan(Nanos after, std::size_t source, std::size_t cents, const char* type = "capture");

  Dice dice_;
  Variant variant_;
  Nanos spacing_;
  Nanos start_ = 0;  // of the key being planned
  std::uint64_t key_ = 0;
  std::multimap<Nanos, Message> planned_;
};

}  // namespace recon::chaos
