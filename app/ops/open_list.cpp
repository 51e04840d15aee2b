#include "app/ops/open_list.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "app/ops/break_filter.h"
#include "app/ops/json_value.h"
#include "app/ops/linker.h"
#include "base/text.h"
#include "engine/partition.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

OpenQuery open_query_of(const OpenRequest& request, const Rule& rule) {
  require_passes(rule);
  if (request.text.size() > kMaxValueBytes || request.scope.size() > kMaxKeyBytes) {
    throw BadRequest(
        fmt::format("text may have {} bytes, and scope {}", kMaxValueBytes, kMaxKeyBytes));
  }
  return {.scope = request.scope.empty() ? "" : composed(typed_scope(rule, request.scope)),
          .text = std::string(trim(request.text)),
          .limit = request.limit};
}

Json open_record_json(const Break& held, const std::string& state) {
  return {{"state", Json::parse(state)},
          {"amount", held.amount ? Json(held.amount->text()) : Json()},
          {"currency", text_or_null(held.currency)},
          {"seen", seen_mark(held)}};
}

}  // namespace

std::vector<Option> OpenRequest::options() {
  return {{"--scope", &scope, "Only those of this scope, as a JSON array", "VALUES"},
          {"--text", &text, "Only those whose key or values hold this", "TEXT"}};
}

// The shards first name their candidates, so that only the chosen ones are described.
Json list_open(ClusterClient& client, const RulePtr& rule, const OpenRequest& request) {
  const OpenPage page = client.host().run(
      ask_open(client.loop(), client.broker(), rule, open_query_of(request, *rule)));
  std::set<std::uint32_t> silent(page.unanswered.begin(), page.unanswered.end());
  Json sources = Json::array();
  for (const OpenRecords::Side& side : page.by_source) {
    KeyQuery query{.wants_json = true};
    for (const OpenRecord& record : side.first) query.keys.push_back(record.key);
    const auto answers = client.host().run(ask_keys(client.loop(), client.broker(), rule, query));
    Json records = Json::array();
    std::uint64_t count = side.count;
    for (std::size_t index = 0; index < answers.size(); ++index) {
      const std::optional<Break>& held = answers[index].held;
      if (!answers[index].answered) {
        silent.insert(shard_of_key(*rule, query.keys[index]));
      } else if (held && held->link_size == 0 && !is_settled(held->status)) {
        records.push_back(open_record_json(*held, answers[index].json));
      } else {
        --count;
      }
    }
    const Source& source = rule->sources[sources.size()];
    sources.push_back({{"name", source.name},
                       {"fields", name_list(source.fields)},
                       {"count", count},
                       {"records", std::move(records)}});
  }
  return {{"sources", std::move(sources)},
          {"amount_field", text_or_null(rule->worth.amount)},
          {"partial", !silent.empty()},
          {"unanswered_shards", silent}};
}

}  // namespace recon
