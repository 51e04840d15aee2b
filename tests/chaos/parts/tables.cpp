#include "tests/chaos/parts/tables.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "tests/chaos/parts/terms.h"

namespace recon::chaos {
namespace {

constexpr std::chrono::milliseconds kWritePause{250};

constexpr const char* kSchema = R"(
  CREATE TABLE old (id bigint PRIMARY KEY, total numeric);
  CREATE TABLE new (id bigint PRIMARY KEY, total numeric);
  CREATE PUBLICATION recon FOR TABLE old, new;)";
// The keys have no holes, also after a write that failed.
constexpr const char* kWrite = R"(
  WITH added AS (
    INSERT INTO old SELECT top + step, step
    FROM (SELECT coalesce(max(id), 0) AS top FROM old) AS last, generate_series(1, 25) AS step
    RETURNING *)
  INSERT INTO new SELECT id, total + (id % 20 = 1)::int FROM added WHERE id % 20 <> 0;)";

const char* status_due(std::uint64_t key) {
  if (key % 20 == 0) return "missing";
  return key % 20 == 1 ? "mismatched" : "matched";
}

}  // namespace

Tables::Tables() {
  server_.sql(kSchema);
  writer_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kWritePause)) {
      try {
        server_.sql(kWrite);
      } catch (const std::runtime_error&) {
        continue;  // the server is down
      }
    }
  });
}

std::string Tables::rule() const {
  return fmt::format(R"(  {0}:
    shards: 4
    within: {1}
    sources:
      old: {{postgres: {{url: '{2}', table: old}}, key: id, fields: {{total: total}}}}
      new: {{postgres: {{url: '{2}', table: new}}, key: id, fields: {{total: total}}}}
    compare: {{total: decimal}}
)",
                     kName, format_duration(kWithin), "${DATABASE}");
}

std::uint64_t Tables::keys() const { return std::stoull(server_.sql("SELECT count(*) FROM old")); }

std::vector<std::string> Tables::judge(const std::vector<StoredMessage>& outcomes,
                                       std::uint64_t keys) {
  std::map<std::string, std::vector<std::string>> statuses;
  for (const StoredMessage& message : outcomes) {
    const nlohmann::json body = nlohmann::json::parse(message.body);
    statuses[body.value("key", message.subject)].push_back(body.value("status", message.body));
  }
  std::vector<std::string> findings;
  const auto find = [&](const std::string& key, const auto& published, const char* due) {
    findings.push_back(fmt::format("{}: [{}], not [{}]", key, fmt::join(published, " "), due));
  };
  for (std::uint64_t number = 1; number <= keys; ++number) {
    const std::string key = std::to_string(number);
    if (statuses[key] != std::vector<std::string>{status_due(number)})
      find(key, statuses[key], status_due(number));
    statuses.erase(key);
  }
  for (const auto& [key, published] : statuses) find(key, published, "");
  return findings;
}

}  // namespace recon::chaos
