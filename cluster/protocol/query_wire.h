#pragma once

#include <optional>
#include <string_view>

#include "engine/breaks.h"
#include "engine/open_records.h"
#include "proto/query.pb.h"

// Queries and their results as they travel. Reading throws Damaged.
namespace recon {

inline constexpr std::string_view kQueryInboxPrefix = "_INBOX.recon.";
inline constexpr std::size_t kMaxRowsOfAnswer = 8192;
inline constexpr std::size_t kMaxKeysOfQuestion = 64;

pb::BreakQuestion to_proto(const BreakQuery& query);
BreakQuery from_proto(const pb::BreakQuestion& question);

pb::BreakRow to_proto(const Break& one);
Break from_proto(const pb::BreakRow& row);

pb::FoundOpen to_proto(const OpenRecords::Side& side);
OpenRecords::Side from_proto(const pb::FoundOpen& sent);

// Leaves out the last rows if they are too large together.
pb::FoundBreaks to_proto(const FoundBreaks& found);
FoundBreaks from_proto(const pb::FoundBreaks& sent);

}  // namespace recon
