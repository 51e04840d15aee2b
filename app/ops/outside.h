#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "match/file_arguments.h"
#include "runtime/tap.h"

// A command's own use of a table, a topic or files that a rule names. Each throws Error.
namespace recon {

// All that the source holds now, or its first `most` records. Records that came from no file are
// JSON Lines.
std::vector<ReadFile> read_outside(const RulePtr& rule, std::uint32_t source, const PipeRoom& room,
                                   std::uint64_t most = UINT64_MAX);

// For a purpose that brings no records.
void visit_outside(const RulePtr& rule, std::uint32_t source, TapRequest::Purpose purpose);

}  // namespace recon
