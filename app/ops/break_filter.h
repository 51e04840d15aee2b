#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "app/ops/cluster_client.h"
#include "cluster/protocol/query_client.h"
#include "formats/output/digest.h"

// How commands and routes say which keys and breaks they mean, and what they say of them alike.
namespace recon {

// A filter as it was typed, whether in flags, query parameters or JSON.
struct BreakWords {
  std::string status;  // several with commas
  std::string missing;
  std::string older_than;
  std::string newer_than;
  std::string min_amount;
  std::string max_amount;
  std::string currency;
  std::string decided_by;
  std::string min_at_risk = {};
  std::string max_at_risk = {};
  std::string owner = {};
  std::string awaiting = {};

  std::vector<Option> options();
  // From an object of parse_exactly with the parameters as members. Throws BadRequest, also for an
  // empty one, which would otherwise select everything.
  static BreakWords from_json(const nlohmann::json& members);

  bool operator==(const BreakWords&) const = default;
  // Throws BadRequest, which says what is wrong with which.
  [[nodiscard]] BreakFilter parse(const ClusterClient& client, const Rule& rule) const;
};

// A key in JSON as the engine holds it: trimmed, and a compound one as a JSON array without spaces.
// Throws BadRequest if no key could be written so.
std::string key_in(const nlohmann::json& value, const Rule& rule);

// The same for one that someone has typed. Its accents are composed as an event's are, unless the
// cluster holds it as typed: keys from the first edition keep their spelling.
std::string held_key(ClusterClient& client, const RulePtr& rule, std::string_view typed);

// A JSON array of a scope's values, as that ends a held key. Throws BadRequest.
std::string typed_scope(const Rule& rule, std::string_view typed);

// [{currency, amount, count}]
nlohmann::ordered_json at_risk_json(const BreakTotals& totals);

// "shards 3, 7 did not answer"
std::string unanswered_text(const std::vector<std::uint32_t>& shards);

}  // namespace recon
