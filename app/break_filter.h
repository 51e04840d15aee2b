#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "app/api.h"
#include "cluster/query_client.h"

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

  static std::vector<std::string> parameters();
  static BreakWords from_query(const ApiCall& call);
  // From the text of a JSON object with the parameters as members. Throws BadRequest.
  static BreakWords from_json(std::string_view object);
  // --status, --older-than and so on, which write into this.
  std::vector<Option> options();

  [[nodiscard]] bool empty() const;
  // Throws BadRequest, which says what is wrong with which.
  [[nodiscard]] BreakFilter parse(const Rule& rule) const;
};

// Shows every break that matches, oldest first, until `visit` returns false. Returns the shards
// that did not answer.
std::vector<std::uint32_t> for_each_break(ClusterClient& client, const RulePtr& rule,
                                          const BreakFilter& filter,
                                          const std::function<bool(const Break&)>& visit);

// The key as the engine holds it: trimmed, and a compound one as a JSON array without spaces.
// Throws BadRequest if no key could be written so.
std::string typed_key(const Rule& rule, std::string_view typed);

// [{currency, amount, count}]
std::string at_risk_json(const BreakTotals& totals);
// "12.50 EUR, 3 USD"; empty if no break has an amount.
std::string at_risk_text(const BreakTotals& totals);
// "shards 3, 7 did not answer"
std::string unanswered_text(const std::vector<std::uint32_t>& shards);

}  // namespace recon
