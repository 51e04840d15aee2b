#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"

// Open records in, links out. The result depends on the records alone, and not on their order.
namespace recon::pairing {

inline constexpr std::size_t kMaxLinkRecords = 100'000;

struct Record {
  std::string_view key;
  std::string_view values;   // a packed Value for each field of its source
  std::string_view apart;    // 8 bytes for each key that it must not be linked with: its hash
  std::uint64_t digest = 0;  // equal where no field tells two records of a source apart
  std::uint64_t link = 0;    // if it is in one that others may join; else 0
  Nanos since = 0;
  std::uint32_t joined_up_to = 0;  // only the passes before this one may add to that link
  std::uint8_t side = 0;           // its source
};

// Why records are only suggested.
enum class Doubt : std::uint8_t { kNone, kAsked, kTie, kChance, kUnfinished, kUnlikely, kParted };

struct Group {
  std::uint32_t first = 0;  // in Result::members
  std::uint32_t count = 0;
  std::uint16_t pass = 0;
  std::uint16_t permille = 1000;
  Doubt doubt = Doubt::kNone;
};

struct Result {
  struct Unfinished {
    std::uint32_t record = 0;
    std::uint32_t pass = 0;
  };

  std::vector<std::uint32_t> members;  // records; within a group by key
  std::vector<Group> links;            // by their first keys of the first source
  std::vector<Group> suggestions;      // the best first, and only of records that are in no link
  std::vector<Unfinished> unfinished;  // whose search ran out of its budget

  [[nodiscard]] std::span<const std::uint32_t> of(const Group& group) const {
    return std::span(members).subspan(group.first, group.count);
  }
};

// Runs the rule's passes over the records of one scope. `now` is for those that have an `after`.
Result find_links(const Rule& rule, std::span<const Record> records, Nanos now);

// What the pass asks of a link, in words.
std::vector<std::string> grounds_of(const Rule& rule, const Pass& pass);
std::string_view words_for(Doubt doubt);

}  // namespace recon::pairing
