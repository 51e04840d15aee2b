// The parts of the API that need no cluster: access, the rates, and its description.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "app/api/cross_site.h"
#include "app/api/service.h"
#include "app/api/web_files.h"
#include "telemetry/telemetry.h"
#include "tests/support/files.h"
#include "tests/support/network.h"

namespace recon::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::DoubleNear;
using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;
using testing::ThrowsMessage;
using Headers = decltype(HttpRequest::headers);

int status_of(const std::function<void()>& check) {
  try {
    check();
  } catch (const BadRequest& error) {
    return error.status();
  }
  return 200;
}

int status_for(const AccessPolicy& policy, Roles roles, const Headers& headers = {}) {
  return status_of([&] {
    static_cast<void>(
        policy.require({.headers = headers}, roles, "", AccessPolicy::Check::kAtOnce));
  });
}

Headers bearing(const std::string& token) { return {{"authorization", "Bearer " + token}}; }

TEST(AccessTest, WithoutTokensOnlyLoopbackIsOpen) {
  EXPECT_EQ(status_for(AccessPolicy({}, "127.0.0.1", true), role::kAct), 200);
  const AccessPolicy beyond({}, "0.0.0.0", false);
  EXPECT_EQ(status_for(beyond, role::kRead), 401);
  EXPECT_EQ(status_for(beyond, role::kRead, bearing("")), 401);
  EXPECT_THAT([&] { return beyond.require({}, role::kRead, "", AccessPolicy::Check::kAtOnce); },
              ThrowsMessage<BadRequest>(HasSubstr("--read-token")));
}

TEST(AccessTest, EachTokenOpensItsOwnDoors) {
  TempDir folder;
  const AccessPolicy policy({.read_token = "r>>?", .act_token_file = folder.write("act", "deed\n")},
                            "127.0.0.1", true);
  EXPECT_EQ(status_for(policy, role::kRead, bearing("r>>?")), 200);
  EXPECT_EQ(status_for(policy, role::kAct, bearing("r>>?")), 403);
  EXPECT_EQ(status_for(policy, role::kRead, bearing("deed")), 200);
  EXPECT_EQ(status_for(policy, role::kAct, {{"authorization", "bearer  deed"}}), 200);
  EXPECT_EQ(status_for(policy, role::kRead, {{"sec-websocket-protocol", "recon, bearer.cj4-Pw"}}),
            200);
  EXPECT_EQ(status_for(policy, role::kRead), 401);
  for (const char* wrong : {"", "dee", "deed2", "DEED"}) {
    EXPECT_EQ(status_for(policy, role::kRead, bearing(wrong)), 401) << wrong;
  }
  const AccessPolicy only_reading({.read_token = "r"}, "127.0.0.1", true);
  EXPECT_EQ(status_for(only_reading, role::kAct, bearing("r")), 403);
  EXPECT_EQ(status_for(only_reading, role::kAct), 401);
}

TEST(AccessTest, TheIngestTokenPostsEventsAndNothingElse) {
  const AccessPolicy all({.read_token = "r", .act_token = "a", .ingest_token = "i"}, "", true);
  const auto basic = [](const std::string& login) {
    return Headers{{"authorization", "Basic " + login}};
  };
  EXPECT_EQ(status_for(all, role::kIngest, bearing("i")), 200);
  EXPECT_EQ(status_for(all, role::kIngest, basic("eDpp")), 200);  // x:i
  EXPECT_EQ(status_for(all, role::kIngest, basic("aTo=")), 200);  // i:
  EXPECT_EQ(status_for(all, role::kIngest, basic("aTp4")), 401);  // i:x
  EXPECT_EQ(status_for(all, role::kRead, basic("eDph")), 401);    // x:a
  EXPECT_EQ(status_for(all, role::kIngest), 401);
  EXPECT_EQ(status_for(all, role::kIngest, bearing("r")), 403);
  EXPECT_EQ(status_for(all, role::kIngest, bearing("a")), 403);
  EXPECT_EQ(status_for(all, role::kRead, bearing("i")), 403);
  EXPECT_EQ(status_for(all, role::kAct, bearing("i")), 403);

  EXPECT_EQ(status_for(AccessPolicy({}, "", true), role::kIngest), 200);
  EXPECT_EQ(status_for(AccessPolicy({}, "", false), role::kIngest), 401);
  EXPECT_EQ(status_for(AccessPolicy({.read_token = "r"}, "", true), role::kIngest), 401);
  EXPECT_EQ(status_for(AccessPolicy({.ingest_token = "i"}, "", true), role::kRead), 401);
}

TEST(AccessTest, RefusesWrongOptionsWithoutShowingAToken) {
  TempDir folder;
  const std::vector<std::pair<AccessOptions, std::string>> cases = {
      {{.read_token = "secret", .act_token = "secret"}, "are the same"},
      {{.act_token = "secret", .ingest_token = "secret"}, "are the same"},
      {{.read_token = "secret word"}, "without spaces"},
      {{.act_token = "secret", .act_token_file = "file"}, "keep one"},
      {{.act_token_file = folder / "absent"}, "No such file"},
      {{.act_token_file = folder.write("empty", "\n")}, "is empty"},
      {{.hosts = {"a,http://b"}}, "http://b"},
      {{.hosts = {"*"}}, "no host name"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { const AccessPolicy policy(each.first, "", true); },
                ThrowsMessage<Error>(AllOf(HasSubstr(each.second), Not(HasSubstr("secret")))));
  }
}

TEST(AccessTest, AnswersOnlyToItsOwnNames) {
  const AccessPolicy policy({.hosts = {"Recon.test, *.svc.test", "other"}}, "bound", true);
  const auto status = [&](const char* host) {
    return status_of([&] { policy.require_own_host({.headers = {{"host", host}}}); });
  };
  for (const char* host : {"localhost", "LOCALHOST:80", "192.0.2.1:8640", "[::1]", "[::1]:1",
                           "bound:1", "recon.test.", "a.b.svc.test:443", "other"}) {
    EXPECT_EQ(status(host), 200) << host;
  }
  for (const char* host : {"", "foreign.test", "localhost.foreign.test", "127.0.0.1.foreign.test",
                           "svc.test", "xsvc.test", "localhost:1@foreign.test", "[foreign.test]"}) {
    EXPECT_EQ(status(host), 403) << host;
  }
}

TEST(AccessTest, RefusesOtherSites) {
  const auto status = [](const char* method, Headers headers, bool is_page = false) {
    headers.emplace("host", "localhost:8640");
    return status_of([&] { require_own_site({.method = method, .headers = headers}, is_page); });
  };
  EXPECT_EQ(status("GET", {{"origin", "http://localhost:8640"}}), 200);
  EXPECT_EQ(status("GET", {{"origin", "https://recon.test"}, {"host", "recon.test"}}), 200);
  for (const char* origin : {"null", "", "http://localhost", "http://localhost:8641",
                             "http://localhost:8640.foreign.test", "http://foreign.test"}) {
    EXPECT_EQ(status("GET", {{"origin", origin}}), 403) << origin;
  }
  Headers link = {{"sec-fetch-site", "cross-site"}, {"sec-fetch-mode", "navigate"}};
  EXPECT_EQ(status("GET", link, true), 200);
  EXPECT_EQ(status("GET", link), 403);
  link["sec-fetch-dest"] = "iframe";
  EXPECT_EQ(status("GET", link, true), 403);

  EXPECT_EQ(status("POST", {{"content-type", "Application/JSON; charset=utf-8"}}), 200);
  EXPECT_EQ(status("POST", {{"content-type", "text/plain; application/json"}}), 415);
  EXPECT_EQ(status("POST", {}), 415);
}

constexpr Nanos kStart = 1000 * kHour;

// A shard that takes 100 events a second, as it stands after `seconds`.
ShardProgress steady(std::uint32_t shard, std::uint64_t seconds) {
  const std::uint64_t events = 1'000'000 + 100 * seconds;
  return {"shop", shard, seconds + 1, static_cast<Nanos>(seconds), events, events / 2, events / 10};
}

TEST(RateHistoryTest, AShardThatMovesOrGoesUnreportedMakesNoSpike) {
  RateHistory history;
  for (int second = 0; second <= 60; second += 3) {
    const Nanos now = kStart + second * kSecond;
    history.add(steady(0, second), now);
    if (second < 10 || second > 30) history.add(steady(1, second), now);
    if (second == 45) history.add(steady(0, 20), now);  // an earlier owner that is behind
  }
  const RateSeries series = history.series(kStart + kMinute, kHour);
  EXPECT_EQ(series.step, 2 * kSecond);
  EXPECT_THAT(series.points, AllOf(SizeIs(30), Each(Field(&Rates::events, DoubleNear(200, 1e-6))),
                                   Each(Field(&Rates::matched, DoubleNear(100, 1e-6))),
                                   Each(Field(&Rates::breaks, DoubleNear(20, 1e-6)))));
}

TEST(RateHistoryTest, KeepsAnHourAndIsFinerForLess) {
  RateHistory history;
  for (int second = 0; second <= 7200; second += 2) {
    history.add(steady(0, second), kStart + second * kSecond);
  }
  const RateSeries hour = history.series(kStart + 2 * kHour, kHour);
  EXPECT_EQ(hour.step, 12 * kSecond);
  EXPECT_THAT(hour.points, AllOf(SizeIs(300), Each(Field(&Rates::events, DoubleNear(100, 1e-6)))));
  EXPECT_THAT(history.series(kStart + 2 * kHour, 5 * kMinute).points, SizeIs(150));
  EXPECT_THAT(history.series(kStart + kHour, kMinute).points, Each(Field(&Rates::events, 0)));
}

TEST(RateHistoryTest, FollowsAReconciliationThatIsMadeAnew) {
  RateHistory history;
  history.add(steady(0, 500), kStart);
  history.add({.frame = 1, .clock = 600, .events = 10}, kStart + 2 * kSecond);
  history.add({.frame = 2, .clock = 601, .events = 30}, kStart + 4 * kSecond);
  EXPECT_THAT(history.series(kStart + 4 * kSecond, kHour).points,
              testing::ElementsAre(Field(&Rates::events, 0), Field(&Rates::events, 10)));
}

std::string line_of(const std::string& method, const std::string& path,
                    const std::set<std::string>& parameters, std::string_view token) {
  return fmt::format("{} {} ? {} needs {}", method, path, fmt::join(parameters, " "), token);
}

std::set<std::string> described_routes(const json& api) {
  std::set<std::string> lines;
  for (const auto& [path, operations] : api.at("paths").items()) {
    for (const auto& [method, operation] : operations.items()) {
      std::set<std::string> names;
      for (json each : operation.value("parameters", json::array())) {
        if (each.contains("$ref")) {
          each = api.at(json::json_pointer(each["$ref"].get<std::string>().substr(1)));
        }
        if (each.at("in") == "query") names.insert(each.at("name").get<std::string>());
      }
      std::string roles;
      for (const json& each : operation.at("security"))
        roles += each.value("token", json::array({""}))[0].get<std::string>();
      std::string upper = method;
      for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
      lines.insert(line_of(upper, path, names, roles));
    }
  }
  return lines;
}

TEST(OpenApiTest, DescribesJustTheRoutesAndParametersThatThereAre) {
  const BusyPort no_nats;
  const AccessPolicy access({}, "", true);
  Telemetry telemetry(Logger("node", LogFormat::kText, Severity::kError));
  const ApiService service(NatsClient({fmt::format("nats://127.0.0.1:{}", no_nats.port()), "test"}),
                           access, telemetry, "node");
  std::set<std::string> served;
  for (const ApiRoute& route : service.routes()) {
    std::string roles;
    for (std::size_t bit = 0; bit < kRoleNames.size(); ++bit) {
      if ((route.roles >> bit & 1) != 0) roles += kRoleNames[bit];
    }
    served.insert(line_of(route.method, "/api/v1/" + route.path,
                          {route.parameters.begin(), route.parameters.end()}, roles));
  }
  const json api = json::parse(web_file("openapi.json").value());
  EXPECT_THAT(described_routes(api), testing::ContainerEq(served));

  const json flat = api.flatten();
  for (const auto& [place, value] : flat.items()) {
    if (!place.ends_with("/$ref")) continue;
    EXPECT_TRUE(api.contains(json::json_pointer(value.get<std::string>().substr(1)))) << value;
  }
}

}  // namespace
}  // namespace recon::test
