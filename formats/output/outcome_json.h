#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/outcome.h"
#include "engine/record.h"
#include "engine/rule.h"

// The published bodies, as proto/published.proto describes them. Each function appends one JSON
// object on one line, the same bytes on any node.
namespace recon {

struct Activity;

// No body is larger: one that would be shows less and says "truncated".
inline constexpr std::size_t kMaxBodyBytes = 256 * std::size_t{1024};

// By KeyReport::Timer::Kind.
inline constexpr std::array<std::string_view, 5> kTimerNames = {"outcome", "deadline", "action",
                                                                "expiry", "forgetting"};

struct BodyContext {
  const Rule& rule;
  std::uint32_t shard = 0;
  bool for_files = false;  // "file" and "line" instead of "stream" and "sequence"
  std::uint64_t era = 0;   // part of the id, unless 0
};

void append_outcome_json(std::string& out, const BodyContext& context, const Outcome& outcome);
// As an outcome without `id`, with `decided` null before the first, and with `next`: a list of
// {time, what: outcome|deadline|action|expiry|forgetting, action}.
void append_key_json(std::string& out, const BodyContext& context, const KeyReport& report);
void append_rejected_json(std::string& out, const BodyContext& context, std::uint64_t number,
                          Nanos time, const Rejected& rejected, std::string_view place);
void append_gap_json(std::string& out, const BodyContext& context, std::uint64_t number, Nanos time,
                     const Gap& gap);
// Says that `context.rule` took effect.
void append_rule_json(std::string& out, const BodyContext& context, std::uint64_t number,
                      Nanos time);
void append_deed_json(std::string& out, const BodyContext& context, std::uint64_t number,
                      const Activity& deed);

// The member "proposal", after a comma.
void append_proposal(std::string& out, const Rule& rule, const Proposal& proposal);
// Only the key, as the bodies have it: a string, or an array if it is compound.
// Under a rule with a scope, the member "scope" follows it.
void append_key(std::string& out, const Rule& rule, std::string_view key);
// Marks it truncated, for a message that is too large for where it goes.
void drop_values(Outcome& outcome);

}  // namespace recon
