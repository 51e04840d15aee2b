#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/audit/books.h"
#include "cluster/audit/verify.h"
#include "engine/activity.h"
#include "engine/breaks.h"

namespace recon {

// What happened from `from` up to, but not including, `to`, by the cluster's clock. The two sides
// of each equation are counted apart, so that they can disagree. Closings store it as
// base/packing.h says.
struct PeriodReport {
  struct Records {
    // In the log, less those that were redriven, since each of those is in it twice.
    std::int64_t records = 0;
    std::array<std::int64_t, kEventResultNames.size()> results{};  // a redrive lowers `rejected`
    std::uint64_t redriven = 0;

    Records& operator+=(const Records& other);
    [[nodiscard]] std::int64_t sum_of_results() const;
    [[nodiscard]] bool adds_up() const { return records == sum_of_results(); }
    static auto members(auto& self) { return std::tie(self.records, self.results, self.redriven); }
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
    static auto members(auto& self) {
      return std::tie(self.open_at_start, self.opened, self.reopened, self.matched, self.resolved,
                      self.withdrawn, self.waiting_at_end, self.breaks_at_end);
    }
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
    Sanction sanction = {};
    std::optional<Decimal> at_risk = {};
    std::string currency = {};

    static auto members(auto& self) {
      return std::tie(self.time, self.key, self.by, self.reason, self.shard, self.number,
                      self.asked, self.era, self.sanction, self.at_risk, self.currency);
    }
  };

  // A person has linked keys, unlinked them, dismissed them as a suggestion, or reopened them.
  struct Deed {
    Nanos time = 0;
    Nanos asked = 0;
    Activity::Kind kind = Activity::Kind::kLinked;
    std::vector<std::string> keys;  // the first
    std::uint64_t size = 0;
    std::string by;
    std::string reason;
    Sanction sanction = {};

    static auto members(auto& self) {
      return std::tie(self.time, self.asked, self.kind, self.keys, self.size, self.by, self.reason,
                      self.sanction);
    }
  };

  struct Standing {
    std::uint64_t at_start = 0;
    std::uint64_t at_end = 0;

    static auto members(auto& self) { return std::tie(self.at_start, self.at_end); }
  };

  struct Version {
    std::uint32_t version = 0;
    std::optional<Nanos> since;  // empty if it was in effect at the start
    Authorship authorship = {};

    static auto members(auto& self) { return std::tie(self.version, self.since, self.authorship); }
  };

  // Where each class of age but the last ends.
  static constexpr std::array<Nanos, 4> kAges = {5 * kMinute, kHour, kDay, 7 * kDay};
  static constexpr std::array<Status, 3> kBreaks = {Status::kMissing, Status::kMismatched,
                                                    Status::kConflict};

  std::optional<Nanos> from;  // empty: the very beginning
  Nanos to = 0;
  Nanos beginning = 0;        // of the reconciliation, if `from` is empty
  bool starts_later = false;  // than was asked for, since the log does not reach back so far
  bool ends_earlier = false;  // likewise, since the clock has not come so far

  std::map<std::string, Records> records;  // by source
  std::map<std::string, Punctuality> punctuality;
  Keys keys;
  StatusCounts outcomes;
  std::uint64_t actions = 0;
  std::array<std::array<BreakTotals, kBreaks.size()>, kAges.size() + 1> breaks;  // at the end

  std::uint64_t expired = 0;
  std::vector<Resolved> resolutions;      // the operators'
  std::map<std::string, Standing> links;  // by pass
  std::vector<Deed> deeds;
  std::vector<Gap> gaps;
  std::vector<Version> versions;
  std::map<std::uint32_t, RebuildEffect> rebuilds;  // by version
  HeadsByShard heads;                               // at the end
  Books books;
  std::uint64_t closings_used = 0;
  std::optional<ChainHead> last_closing;  // when the report was made

  static auto members(auto& self) {
    return std::tie(self.records, self.punctuality, self.keys, self.outcomes, self.actions,
                    self.breaks, self.expired, self.resolutions, self.links, self.deeds, self.gaps,
                    self.versions, self.rebuilds, self.heads, self.books.lines, self.books.by_day);
  }
  // Goes on with the period that follows.
  void append(PeriodReport later);

  [[nodiscard]] Records all_records() const;
  [[nodiscard]] bool adds_up() const;  // over the period that it covers
  [[nodiscard]] bool is_complete() const {
    return !starts_later && !ends_earlier && books.doubts().empty();
  }
  [[nodiscard]] bool is_all_clear() const { return is_complete() && adds_up() && gaps.empty(); }
};

std::optional<double> completeness_of(const Punctuality& source);

// Without `from` it starts as early as the log allows, and without `to` it ends
// now. Both are taken in whole milliseconds. Throws EmptyPeriod, and Damaged if the log is.
Task<PeriodReport> report_from_log(Audit& audit, std::optional<Nanos> from,
                                   std::optional<Nanos> to);
// The same, but empty if the log was trimmed after `from`.
Task<std::optional<PeriodReport>> wholly_from_log(Audit& audit, Nanos from,
                                                  std::optional<Nanos> to);

constexpr Nanos whole_milliseconds(Nanos time) { return time - time % kMillisecond; }

class EmptyPeriod : public Error {
 public:
  using Error::Error;
};

}  // namespace recon
