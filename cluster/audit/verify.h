#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/audit/audit.h"
#include "cluster/streams/chain.h"

namespace recon {

struct Verification {
  struct Problem {
    // "altered", "removed" or "inserted" for an outcome; "rewritten" for a head of the earlier
    // report; "unverifiable" where the log or a snapshot is missing, or all its heads are.
    std::string_view kind;
    std::optional<std::uint32_t> shard;
    std::uint64_t number = 0;    // 0 where there is none
    std::uint64_t sequence = 0;  // in the outcome stream, likewise
    std::string detail;
    std::uint64_t era = 0;  // of the outcome's id, where the log or the stream tells it
  };

  // A shard's outcomes that were found sound, which end at its first problem.
  struct Range {
    std::uint32_t shard = 0;
    std::uint64_t first = 0;  // both 0 without any
    std::uint64_t last = 0;
    std::uint64_t outcomes = 0;
    std::uint64_t recomputed = 0;   // the others are older than the log, and only their chain holds
    std::uint64_t aged_out = 0;     // before `first`
    std::uint64_t unpublished = 0;  // decided in the log, and not stored when the audit began
  };

  std::vector<Problem> problems;  // by shard
  std::vector<Range> ranges;
  std::optional<Nanos> from;  // when the first and the last message were stored
  std::optional<Nanos> to;
  std::uint64_t heads_confirmed = 0;
  std::vector<std::uint32_t> heads_aged_out;
  std::uint64_t closings = 0;

  [[nodiscard]] std::uint64_t total(std::uint64_t Range::*count) const;
};

struct ReportedHead : ChainHead {
  // When the frame that decided it was stored. Empty if that is before what the report read.
  std::optional<Nanos> time;

  static auto members(auto& self) { return std::tie(self.number, self.link, self.time); }
};
using HeadsByShard = std::map<std::uint32_t, ReportedHead>;

// Compares the outcome stream with what the log gives, and both with the heads of an earlier
// report.
Task<Verification> verify_outcomes(Audit& audit, HeadsByShard earlier);

}  // namespace recon
