#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <optional>

#include "engine/pairing/pairing.h"
#include "engine/value.h"

namespace recon::pairing {

using Records = std::span<const std::uint32_t>;
// The records that a pass's `same` and `near` may let meet: by side, and there by key. Neither side
// is empty.
using Bucket = std::array<Records, 2>;

enum class Standing : std::uint8_t { kOpen, kLinked, kWithheld };

// One pass at work, with what its ways of searching have in common.
class Search {
 public:
  struct Window {
    Quantity low = 0;
    Quantity high = 0;
  };

  Search(const Rule& rule, std::uint32_t pass_index, std::span<const Record> all, Nanos now,
         std::vector<Standing>& standings, Result& result);

  const Rule& rule;
  const Pass& pass;
  const std::span<const Record> records;

  void for_each_bucket(absl::FunctionRef<void(const Bucket&)> visit);
  [[nodiscard]] bool may_be_joined(std::uint32_t record) const {
    return pass.mentions && records[record].link != 0 &&
           records[record].joined_up_to > pass_index_ && standings_[record] == Standing::kOpen;
  }

  // Its place in the fields of each source.
  using FieldPlaces = std::array<std::size_t, 2>;
  [[nodiscard]] FieldPlaces places_of(const std::string& field) const;
  [[nodiscard]] Value value(std::uint32_t record, const FieldPlaces& field) const;
  [[nodiscard]] std::optional<Quantity> quantity(std::uint32_t record,
                                                 const FieldPlaces& field) const;

  // By a field of `near`. Both are 0 past the last, so that a pass without any is no special case.
  [[nodiscard]] Quantity position(std::uint32_t record, std::size_t near) const {
    return near < pass.near.size() ? positions_[record * pass.near.size() + near] : 0;
  }
  [[nodiscard]] Window window(std::uint32_t left, std::size_t near) const;
  // Whether two records of different sides are within all windows, and have not been parted.
  [[nodiscard]] bool may_meet(std::uint32_t one, std::uint32_t other) const;
  [[nodiscard]] bool is_anyone_parted(Records some) const;
  [[nodiscard]] bool holds_a_parted_pair(Records some) const;

  // Those that no field tells apart, each group by key; the groups by the first field of `near`.
  [[nodiscard]] std::vector<Records> twins_among(Records side,
                                                 std::vector<std::uint32_t>& storage) const;

  // Only suggests them if the pass says so.
  void link(Records members, std::uint16_t permille = 1000);
  void suggest(Records members, Doubt doubt, std::uint16_t permille = 1000);
  // No later pass takes them either, since this one might have done better.
  void give_up(Records members);

 private:
  void split_at_gaps(std::span<std::uint32_t> some, std::size_t near,
                     absl::FunctionRef<void(const Bucket&)> visit) const;
  [[nodiscard]] bool read_positions(std::uint32_t record, std::span<const FieldPlaces> fields);
  [[nodiscard]] Group add_group(Records members, Doubt doubt, std::uint16_t permille);

  std::uint32_t pass_index_;
  Nanos now_;
  std::vector<Standing>& standings_;
  Result& result_;
  std::vector<Quantity> positions_;
  std::vector<std::uint8_t> suggested_;  // how often, by record
};

// Steps that a search may still take.
class Budget {
 public:
  explicit Budget(std::size_t steps) : left_(static_cast<std::int64_t>(steps)) {}

  // False once it has run out.
  bool spend(std::size_t steps = 1) { return (left_ -= static_cast<std::int64_t>(steps)) >= 0; }
  [[nodiscard]] std::size_t left() const {
    return has_run_out() ? 0 : static_cast<std::size_t>(left_);
  }
  [[nodiscard]] bool has_run_out() const { return left_ < 0; }

 private:
  std::int64_t left_;
};

// The ways of searching, one for each kind of pass.
void link_nearest(Search& search);
void link_mentioned(Search& search);
void link_sums(Search& search);
void link_similar(Search& search);

}  // namespace recon::pairing
