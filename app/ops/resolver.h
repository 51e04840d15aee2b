#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/ops/break_filter.h"
#include "app/ops/seen.h"

// Resolves keys in a person's name, or does another deed to them, and finds out to which of them
// that was really done.
namespace recon {

// By Deed.
struct DeedWords {
  const char* verb;  // also its command and its route
  const char* past;
};
inline constexpr auto kDeedWords = std::to_array<DeedWords>({{"resolve", "resolved"},
                                                             {"assign", "assigned"},
                                                             {"comment", "commented on"},
                                                             {"approve", "approved"},
                                                             {"decline", "declined"},
                                                             {"reopen", "reopened"}});
constexpr const DeedWords& words_for(Deed deed) {
  return kDeedWords[static_cast<std::size_t>(deed)];
}
constexpr bool answers_proposal(Deed deed) {
  return deed == Deed::kApprove || deed == Deed::kDecline;
}

struct ResolveResult;

struct ResolveRequest {
  std::vector<std::string> keys;     // as they were typed
  std::optional<BreakWords> filter;  // in place of them
  std::string by;
  std::string reason;
  bool dry_run = false;
  std::optional<Seen> seen = {};  // only these keys, and only as they were then
  // Is shown what has been found, before any of it is resolved. It may throw.
  std::function<void(const ResolveResult&)> confirm = {};
  // Asked between rounds. What has been submitted by then stands.
  std::function<bool()> is_given_up = [] { return false; };
  std::function<void(std::uint64_t done, std::uint64_t total)> on_progress = {};
  Deed kind = Deed::kResolve;
  std::string code = {};
  std::string owner = {};
  std::string proposal = {};  // the id of the only one to answer

  // Without keys, filter and seen, which a command and a route take in different forms.
  std::vector<Option> options();
};

struct ResolveResult {
  struct Skipped {
    std::string key;
    std::string why;
  };

  std::uint64_t matched = 0;   // keys that were open when they were looked up
  std::uint64_t resolved = 0;  // by this request, or whatever its deed is
  std::uint64_t pending = 0;   // stored, and not seen applied
  std::uint64_t awaiting_approval = 0;
  Deed kind = Deed::kResolve;
  bool dry_run = false;
  bool is_cut_short = false;  // some that matched were never submitted
  BreakTotals totals;         // of those that matched
  Nanos clock = kDawn;        // as a filter's `decided_by`, it keeps those and adds none
  std::vector<Break> first_matched;
  std::vector<Skipped> first_skipped;
  std::map<std::string, std::uint64_t> skipped;  // by why
  std::string seen;                              // in a dry run, of all that matched

  [[nodiscard]] std::string json(const Rule& rule) const;
};

// Throws BadRequest for a faulty request, and Error, before it changes anything, if a shard does
// not answer.
ResolveResult resolve_keys(ClusterClient& client, const RulePtr& rule, ResolveRequest request);

}  // namespace recon
