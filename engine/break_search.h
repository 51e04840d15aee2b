#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/break_view.h"
#include "engine/engine.h"

namespace recon {

// Breaks of one part that no filter can tell apart, but by their times and amounts.
struct BreakGroup {
  std::uint32_t terms = 0;
  Status status = Status::kMissing;
  bool has_amount = false;
  SourceSet missing = 0;
  std::string currency;
  std::string owner;
  std::optional<std::string> proposer;  // empty text for a typed name

  Nanos oldest = 0;
  Nanos newest = 0;
  Nanos first_decided = 0;
  Nanos last_decided = 0;
  Decimal least;
  Decimal most;
  Decimal least_at_risk;
  Decimal most_at_risk;
  ValueAtRisk at_risk;  // counts them all, with or without an amount
};

// What one shard's searches have learnt of its parts, so that the next reads only those that have
// changed or that its page needs. Its size is bounded. For one search at a time.
class BreakSummaries {
  friend class BreakSearch;
  struct Summary {
    std::vector<BreakGroup> groups;
    std::uint64_t last_search = 0;
  };

  absl::flat_hash_map<std::uint64_t, Summary> by_part_;
  std::size_t groups_ = 0;
  std::uint64_t searches_ = 0;
};

// Answers one query from one view, a little at a time, on any thread. The summaries and the store
// must outlive it. It never throws.
class BreakSearch {
 public:
  // Ages are counted to `clock`.
  BreakSearch(BreakView view, BreakQuery query, Nanos clock, BreakSummaries& summaries,
              SegmentStore& store);

  // Works for about a millisecond. False once there is nothing more to do.
  bool step();

  // The segment that could not be read, if any. Then there is no result.
  [[nodiscard]] std::optional<std::uint64_t> lost_segment() const { return lost_segment_; }
  [[nodiscard]] FoundBreaks& result() { return found_; }

 private:
  enum class Overlap : std::uint8_t { kNone, kSome, kAll };
  // A part, with a rank that none of its matching breaks comes before.
  struct Lead {
    BreakRank best;
    std::size_t part = 0;
  };
  struct Pick {
    BreakRank rank;
    std::string record;
  };
  // `rest` follows the head in `record`.
  using Visitor =
      absl::FunctionRef<void(std::string_view record, const KeyHead& head, ByteReader rest)>;

  bool advance();
  void survey(std::size_t part);
  std::vector<BreakGroup> summarise(std::size_t part);
  void count(const BreakGroup& group);
  void forget_other_parts();
  void pick_from(std::size_t part);
  void pick(const BreakRank& rank, std::string_view record);
  void describe(const Pick& pick);

  void read(std::size_t part, Visitor visit);
  Appraiser& open(const KeyHead& head, ByteReader rest);
  // Makes `single_` the group of this key alone.
  const BreakGroup& group_of(const KeyHead& head, ByteReader rest);
  [[nodiscard]] bool suits_people(const BreakGroup& group) const;
  [[nodiscard]] Overlap overlap(const BreakGroup& group) const;
  [[nodiscard]] bool is_before(const BreakRank& left, const BreakRank& right) const {
    return comes_before(left, right, query_.order);
  }
  [[nodiscard]] bool is_past_page(const BreakRank& rank) const {
    return picks_.size() > query_.limit && is_before(picks_.front().rank, rank);
  }

  BreakView view_;
  BreakQuery query_;
  Nanos decided_by_;
  Nanos seen_from_;
  Nanos seen_to_;
  BreakSummaries& summaries_;
  SegmentStore& store_;

  std::size_t surveyed_ = 0;
  std::vector<Lead> leads_;  // once all parts are surveyed, the best last
  std::vector<Pick> picks_;  // a heap with the worst first, of one more than the page
  std::size_t work_ = 0;     // of this step, in keys
  FoundBreaks found_;
  std::optional<std::uint64_t> lost_segment_;

  std::uint64_t segment_ = 0;
  std::string segment_bytes_;
  KeyState key_;
  BreakGroup single_;
};

}  // namespace recon
