#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/audit/verify.h"
#include "engine/activity.h"
#include "engine/breaks.h"

namespace recon {

// What happened from `from` up to, but not including, `to`, by the cluster's clock. The two sides
// of each equation are counted apart, so that they can disagree.
struct PeriodReport {
  struct Records {
    // In the log, less those that were redriven, since each of those is in it twice.
    std::int64_t records = 0;
    std::array<std::int64_t, kEventResultNames.size()> results{};  // a redrive lowers `rejected`
    std::uint64_t redriven = 0;

    Records& operator+=(const Records& other);
    [[nodiscard]] std::int64_t sum_of_results() const;
    [[nodiscard]] bool adds_up() const { return records == sum_of_results(); }
  };

  // An open key is one that waits or is a break.
  struct Keys {
    std::uint64_t open_at_start = 0;
    std::uint64_t opened = 0;
    std::uint64_t reopened = 0;
    std::uint64_t matched = 0;  // these three are the keys that settled
    std::uint64_t resolved = 0;
    std::uint64_t withdrawn = 0;  // a rebuilt rule does not have them
    std::uint64_t waiting_at_end = 0;
    std::uint64_t breaks_at_end = 0;

    [[nodiscard]] std::uint64_t settled() const { return matched + resolved + withdrawn; }
    [[nodiscard]] std::uint64_t open_at_end() const { return waiting_at_end + breaks_at_end; }
    [[nodiscard]] bool adds_up() const {
      return open_at_start + opened + reopened == open_at_end() + settled();
    }
    // Of the keys that were matched or resolved, or are breaks at the end.
    [[nodiscard]] std::optional<double> match_rate() const;
  };

  struct Resolved {
    Nanos time = 0;
    std::string key;
    std::string by;
    std::string reason;
    std::uint32_t shard = 0;
    std::uint64_t number = 0;
    Nanos asked = 0;
    std::uint64_t era = 0;
  };

  // A person has linked keys, unlinked them, or dismissed them as a suggestion.
  struct Deed {
    Nanos time = 0;
    Nanos asked = 0;
    Activity::Kind kind = Activity::Kind::kLinked;
    std::vector<std::string> keys;  // the first
    std::uint64_t size = 0;
    std::string by;
    std::string reason;
  };

  struct Standing {
    std::uint64_t at_start = 0;
    std::uint64_t at_end = 0;
  };

  struct Version {
    std::uint32_t version = 0;
    std::optional<Nanos> since;  // empty if it was in effect at the start
  };

  // Where each class of age but the last ends.
  static constexpr std::array<Nanos, 4> kAges = {5 * kMinute, kHour, kDay, 7 * kDay};
  static constexpr std::array<Status, 3> kBreaks = {Status::kMissing, Status::kMismatched,
                                                    Status::kConflict};
  static constexpr std::size_t kMaxListed = 1000;  // of resolutions, their authors, deeds and gaps

  std::optional<Nanos> from;  // empty: the very beginning
  Nanos to = 0;
  bool starts_later = false;  // than was asked for, since the log does not reach back so far
  bool ends_earlier = false;  // likewise, since the clock has not come so far

  std::map<std::string, Records> records;  // by source
  std::map<std::string, Punctuality> punctuality;
  Keys keys;
  StatusCounts outcomes;
  std::uint64_t actions = 0;
  std::array<std::array<BreakTotals, kBreaks.size()>, kAges.size() + 1> breaks;  // at the end

  std::uint64_t expired = 0;
  std::uint64_t resolved_by_operators = 0;
  std::map<std::string, std::uint64_t> resolved_by;
  std::vector<Resolved> resolutions;      // the operators' first
  std::map<std::string, Standing> links;  // by pass
  std::uint64_t deed_count = 0;
  std::vector<Deed> deeds;  // the first
  std::uint64_t gap_count = 0;
  std::vector<Gap> gaps;
  std::vector<Version> versions;
  std::map<std::uint32_t, RebuildEffect> rebuilds;  // by version
  HeadsByShard heads;                               // at the end

  [[nodiscard]] Records all_records() const;
  [[nodiscard]] bool adds_up() const;  // over the period that it covers
  [[nodiscard]] bool is_complete() const { return !starts_later && !ends_earlier; }
  [[nodiscard]] bool is_all_clear() const { return is_complete() && adds_up() && gap_count == 0; }
};

std::optional<double> completeness_of(const Punctuality& source);

// Without `from` it starts as early as the log allows, and without `to` it ends
// now. Both are taken in whole milliseconds. Throws EmptyPeriod, and Damaged if the log is.
Task<PeriodReport> report_period(Audit& audit, std::optional<Nanos> from, std::optional<Nanos> to);

class EmptyPeriod : public Error {
 public:
  using Error::Error;
};

}  // namespace recon
