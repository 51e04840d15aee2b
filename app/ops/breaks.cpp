#include "app/ops/breaks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace recon {
namespace {

constexpr std::array<std::string_view, 4> kOrderNames = {"oldest", "newest", "amount", "at_risk"};

// Plain text that needs no escaping in a URL or a shell.
std::string cursor_of(const Break& last, BreakOrder order) {
  const BreakRank rank = last.rank(order);
  return fmt::format("{}_{}_{}_{}", kOrderNames[static_cast<std::size_t>(order)],
                     goes_by_value(order) && rank.amount ? rank.amount->text() : "",
                     rank.first_seen, rank.key_hash);
}

BreakRank parse_cursor(std::string_view cursor, BreakOrder order) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(cursor), '_');
  BreakRank rank;
  if (parts.size() == 4) rank.amount = Decimal::parse(parts[1]);
  if (parts.size() != 4 || parts[0] != kOrderNames[static_cast<std::size_t>(order)] ||
      (!parts[1].empty() && !rank.amount) || !absl::SimpleAtoi(parts[2], &rank.first_seen) ||
      !absl::SimpleAtoi(parts[3], &rank.key_hash)) {
    throw BadRequest("after must be the cursor that an earlier page gave, under the same sort");
  }
  return rank;
}

BreakOrder parse_order(std::string_view name) {
  if (name.empty()) return BreakOrder::kOldest;
  const auto* const found = std::ranges::find(kOrderNames, name);
  if (found == kOrderNames.end())
    throw BadRequest("sort must be oldest, newest, amount or at_risk");
  return static_cast<BreakOrder>(found - kOrderNames.begin());
}

BreakQuery query_of(const ClusterClient& client, const BreaksRequest& request, const Rule& rule) {
  BreakQuery query{request.filter.parse(client, rule), parse_order(request.sort), kUsualPage};
  if (!request.limit.empty() &&
      (!absl::SimpleAtoi(request.limit, &query.limit) || query.limit > kLargestPage)) {
    throw BadRequest(fmt::format(
        "limit must be a number from 0 to {}; CSV has all the breaks at once", kLargestPage));
  }
  if (!request.after.empty()) query.after = parse_cursor(request.after, query.order);
  return query;
}

}  // namespace

std::vector<Option> BreaksRequest::options() {
  return concatenated<Option>(
      {filter.options(),
       {one_of({kOrderNames.begin(), kOrderNames.end()},
               {"--sort", &sort, "oldest (the default), newest, amount or at_risk", "ORDER"}),
        {"--limit", &limit, "Show one page of this many (a table has 50; the rest, all)", "N"},
        {"--after", &after, "Go on where an earlier page ended", "CURSOR"}}});
}

BreakList list_breaks(ClusterClient& client, const RulePtr& rule, const BreaksRequest& request) {
  BreakQuery query = query_of(client, request, *rule);
  if (request.only_totals) query.limit = 0;
  BreakList page{client.host().run(ask_breaks(client.loop(), client.broker(), rule, query))};
  if (page.has_more && !page.breaks.empty()) page.next = cursor_of(page.breaks.back(), query.order);
  return page;
}

BreakWalk walk_breaks(ClusterClient& client, const RulePtr& rule, const BreaksRequest& request,
                      bool wants_totals) {
  BreakQuery query = query_of(client, request, *rule);
  query.wants_totals = wants_totals;
  return {client.loop(), client.broker(), rule, query};
}

}  // namespace recon
