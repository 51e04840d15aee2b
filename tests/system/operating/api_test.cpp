// A real node's HTTP API, whose answers are held against its own OpenAPI description.

#include <fmt/format.h>

#include <set>

#include "tests/support/websocket.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

class Api : public Shop {
 protected:
  void start(const std::string& rules, const Lines& args = {}) {
    create_inputs();
    port_ = serve(rules, args).http_port();
    api_ = json::parse(http_get(port_, "/api/v1/openapi.json").body);
  }

  void TearDown() override {
    Shop::TearDown();
    const json given = {{"api", api_}, {"answers", answers_}};
    const RunResult checked =
        test::run({"python3", RECON_SOURCE_DIR "/tests/system/operating/check_answers.py"},
                  {.input = given.dump()});
    EXPECT_EQ(checked.status, 0) << checked.err;
    EXPECT_EQ(checked.out, "");
  }

  // It is checked when the test ends.
  void expect_described(const json& schema, const json& answer) {
    answers_.insert(json{{"schema", schema}, {"answer", answer}});
  }
  static json schema_named(const std::string& name) {
    return {{"$ref", "#/components/schemas/" + name}};
  }

  // A POST if there is a body. `route` is as the description has it, and perhaps a query.
  json call(const std::string& route, const json& body = nullptr) {
    const std::string path = "/api/v1/" + route;
    std::string target = route.starts_with('{') ? replaced(path, "{name}", "shop") : path;
    if (route.ends_with("{source}")) target = replaced(target, "{source}", "orders");
    const HttpReply reply =
        body.is_null() ? http_get(port_, target) : http_post(port_, target, body.dump());
    EXPECT_EQ(reply.status, 200) << route << ": " << reply.body;
    const std::string listed = path.substr(0, path.find('?'));
    called_.insert(listed);
    const json& operation = api_.at("paths").at(listed).at(body.is_null() ? "get" : "post");
    json answer = json::parse(reply.body);
    expect_described(operation.at("/responses/200/content/application~1json/schema"_json_pointer),
                     answer);
    return answer;
  }

  json await_message(WebSocket& socket, const std::string& type) {
    while (const auto text = socket.receive(kPatience)) {
      json message = json::parse(*text);
      expect_described(schema_named("LiveMessage"), message);
      if (message["type"] == type) return message;
    }
    throw std::runtime_error("no message of the type " + type);
  }

  testing::AssertionResult refuses(int status, const std::string& words, const HttpReply& reply) {
    const json body = json::parse(reply.body, nullptr, false);
    if (body.is_object()) expect_described(schema_named("Error"), body);
    if (reply.status == status && body.is_object() &&
        body.value("error", "").find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << reply.status << " " << reply.body;
  }

  int port_ = 0;
  json api_;
  std::set<std::string> called_;
  std::set<json> answers_;
};

TEST_F(Api, EveryRouteAnswersAsDescribed) {
  const std::string hook = fmt::format(
      "notify: {{name: hook, statuses: [mismatched], webhook: {{url: 'http://127.0.0.1:{}/', "
      "attempts: 1}}}}",
      free_port());
  start(ShopRule{.shards = 2, .settings = {hook}}.text());
  WebSocket live(port_, "/api/v1/shop/live");
  called_.insert("/api/v1/{name}/live");
  const std::string key = "a.b *> <script>/../订单&=%";
  live.send(json{{"watch", {{"keys", {key}}}}}.dump());
  await_message(live, "state");
  // Rates start with a shard's first report.
  ASSERT_TRUE(eventually([&] { return !call("{name}/overview")["series"].empty(); }));
  client_.publish(pairs("fine", 30));
  client_.publish({order(key), payment(key, "9.00"), {"shop.orders", "not JSON"}});
  EXPECT_EQ(await_message(live, "outcome")["key"], key);

  EXPECT_EQ(call("session")["may_act"], true);
  EXPECT_EQ(call("openapi.json")["openapi"], "3.1.0");
  EXPECT_TRUE(eventually(
      [&] { return call("status")["reconciliations"]["shop"]["events"]["accepted"] == 62; }));
  EXPECT_EQ(call("{name}/breaks?status=mismatched")["breaks"][0]["key"], key);
  EXPECT_THAT(call("{name}/explain?payloads=true&key=" + url_encoded(key))["timeline"], SizeIs(3));
  const HttpReply csv = http_get(port_, "/api/v1/shop/breaks?format=csv");
  EXPECT_TRUE(csv.is_complete);
  EXPECT_THAT(csv.body, HasSubstr(key));
  EXPECT_EQ(csv.header("Content-Disposition"), R"(attachment; filename="shop-breaks.csv")");

  EXPECT_TRUE(eventually([&] { return call("{name}/rejected")["rejected"].size() == 1; }));
  EXPECT_EQ(call("{name}/redrive", {{"by", "ops"}})["still_rejected_count"], 1);
  const auto is_parked = [&] { return call("{name}/parked")["parked"].size() == 1; };
  ASSERT_TRUE(eventually(is_parked));
  EXPECT_TRUE(reaches(1, "recon_deliveries_total", {{"target", "hook"}, {"result", "parked"}}));
  EXPECT_EQ(call("{name}/parked/retry", {{"by", "ops"}})["retried"], 1);
  EXPECT_TRUE(eventually([&] {
    return call("{name}/parked/discard", {{"by", "ops"}})["discarded"] == 1;
  }));

  const std::string looser =
      replaced(ShopRule{.shards = 2}.text(), "decimal", "decimal, tolerance: 2");
  EXPECT_EQ(call("{name}/replay", {{"rules", looser}, {"by", "ops"}})["changed"], 1);
  EXPECT_EQ(call("{name}/apply", {{"rules", looser}, {"dry_run", true}})["replay"]["changed"], 1);
  const json rebuild = {{"rules", looser}, {"dry_run", true}, {"rebuild", true}, {"from", "now"}};
  EXPECT_THAT(call("{name}/apply", rebuild)["rebuild"]["carried"], SizeIs(1));
  EXPECT_EQ(call("{name}/resolve", {{"keys", {key}}, {"by", "ops"}, {"reason", "fee"}})["resolved"],
            1);
  EXPECT_EQ(call("{name}/verify", {{"against", call("{name}/report")}})["ok"], true);

  json overview;
  const auto sum = [&overview](const char* rate) {
    double all = 0;
    for (const json& point : overview["series"]) all += point[rate].get<double>();
    return std::lround(all * overview["step_seconds"].get<double>());
  };
  EXPECT_TRUE(eventually([&] {
    overview = call("{name}/overview?span=5m");
    return sum("events") == 63 && sum("matched") == 30 && sum("breaks") == 1;
  })) << overview;
  EXPECT_EQ(overview["sources"][1]["completeness"], 1);
  EXPECT_EQ(call("{name}/sources/{source}", {{"id", "posted"}})["messages"], 1);
  EXPECT_TRUE(
      refuses(409, "not being rebuilt", http_post(port_, "/api/v1/shop/rebuild/cancel", "{}")));
  called_.insert("/api/v1/{name}/rebuild/cancel");
  // These need passes, and have the next test.
  EXPECT_TRUE(refuses(400, "no passes", http_get(port_, "/api/v1/shop/open")));
  called_.insert({"/api/v1/{name}/open", "/api/v1/{name}/link", "/api/v1/{name}/unlink"});
  // These need people, and are called in tests/team.
  called_.insert({"/api/v1/login/start", "/api/v1/login/token"});
  for (const char* route : {"approve", "decline", "reopen", "assign", "comment", "parked/drop",
                            "rule/approve", "rule/decline"})
    called_.insert(fmt::format("/api/v1/{{name}}/{}", route));
  EXPECT_EQ(called_.size(), api_["paths"].size());

  EXPECT_EQ(nodes_[0].stop(), 0);
  while (live.receive()) {
  }
  EXPECT_EQ(live.close_code(), 1001);
}

TEST_F(Api, LinksAndScopesAreAsDescribed) {
  const std::string rules = R"(reconciliations:
  shop:
    within: 1s
    shards: 4
    scope: [firm]
    sources:
      orders: {subject: shop.orders, id: id, fields: {amount: amount, firm: firm}}
      payments: {subject: shop.payments, id: id, fields: {amount: amount, firm: firm}}
    compare: {amount: {type: decimal, allow: [{name: fee, source: payments, short_by: 1}]}}
    pair: [{name: alike, same: [amount], then: suggest}]
)";
  start(rules);
  const auto held = [](const std::string& name) { return name + R"( in ["a"])"; };
  const auto by_hand = [&](const Lines& names) {
    json body = {{"by", "ops"}, {"reason", "seen on paper"}};
    for (const std::string& name : names) body["keys"].push_back(held(name));
    return body;
  };
  WebSocket live(port_, "/api/v1/shop/live");
  live.send(json{{"watch", {{"keys", {held("orders:1")}}}}}.dump());
  await_message(live, "state");
  client_.publish({{"shop.orders", R"({"id": "old", "amount": "7.25", "firm": "b"})"},
                   {"shop.orders", R"({"id": 1, "amount": "10", "firm": "a"})"},
                   {"shop.payments", R"({"id": 1, "amount": "10", "firm": "a"})"},
                   {"shop.payments", R"({"id": 2, "amount": "9", "firm": "a"})"},
                   {"shop.payments", R"({"id": 3, "amount": "5", "firm": "a"})"}});
  EXPECT_EQ(await_message(live, "outcome")["scope"], json::array({"a"}));
  ASSERT_TRUE(status_shows(R"({"keys": {"missing": 5}})"));
  ASSERT_TRUE(eventually([&] {
    return call("{name}/open?limit=1")["sources"][0]["records"][0]["state"].contains("suggestions");
  }));
  const json first = call("{name}/open?limit=1")["sources"];
  EXPECT_EQ(first[0]["count"], 2);
  EXPECT_EQ(first[1]["count"], 3);
  EXPECT_THAT(first[1]["records"], SizeIs(1));
  for (const std::string& query :
       Lines{"text=OLD", "text=7.2", "scope=" + url_encoded(R"(["b"])")}) {
    const json narrowed = call("{name}/open?" + query)["sources"];
    EXPECT_EQ(narrowed[0]["records"][0]["amount"], "7.25") << query;
    EXPECT_EQ(narrowed[0]["count"], 1) << query;
    EXPECT_EQ(narrowed[1]["count"], 0) << query;
  }
  EXPECT_TRUE(refuses(400, "JSON array", http_get(port_, "/api/v1/shop/open?scope=b")));
  EXPECT_TRUE(refuses(400, "(by) is needed",
                      http_post(port_, "/api/v1/shop/link", R"({"keys": ["a", "b"]})")));

  EXPECT_EQ(
      call("{name}/link", by_hand({"orders:1", "payments:2"}))["states"][0]["allowed"][0]["name"],
      "fee");
  EXPECT_EQ(await_message(live, "outcome")["outcome"]["link"]["pass"], "manual");
  EXPECT_EQ(call("{name}/unlink", by_hand({"orders:1"}))["done"], "unlinked");
  EXPECT_EQ(call("{name}/link", by_hand({"orders:1", "payments:3"}))["size"], 2);
  ASSERT_TRUE(status_shows(R"({"keys": {"mismatched": 2}})"));
  EXPECT_EQ(call("{name}/breaks?status=mismatched")["breaks"][0]["link"]["size"], 2);
  EXPECT_EQ(call("{name}/explain?key=orders:1")["scope"], json::array({"a"}));
  EXPECT_EQ(call("{name}/resolve", by_hand({"payments:1"}))["keys"][0], held("payments:1"));
  EXPECT_EQ(call("{name}/report")["links"]["by_hand"], 3);
  EXPECT_TRUE(eventually(
      [&] { return call("status")["reconciliations"]["shop"]["links"]["manual"] == 1; }));
  const std::string linking = replaced(rules, ", then: suggest", "");
  EXPECT_EQ(call("{name}/replay", {{"rules", linking}})["changed"], 2);
}

TEST_F(Api, TheRecordsOfABatchAreAsDescribed) {
  start(R"(reconciliations:
  shop:
    within: 1s
    sources:
      orders: {subject: shop.orders, each: all, key: id}
      payments: {subject: shop.payments, key: id}
)");
  WebSocket live(port_, "/api/v1/shop/live");
  live.send(R"({"watch":{"keys":["A"]}})");
  await_message(live, "state");
  client_.publish("shop.orders", R"({"all":[{},{"id":"A"}]})");
  EXPECT_EQ(await_message(live, "event")["record"], 2);
  EXPECT_EQ(await_message(live, "outcome")["outcome"]["sources"]["orders"]["events"][0]["record"],
            2);
  EXPECT_EQ(call("{name}/explain?payloads=true&key=A")["timeline"][0]["record"], 2);
  EXPECT_TRUE(eventually([&] { return call("{name}/rejected")["rejected"][0]["record"] == 1; }));
}

TEST_F(Api, SaysWhatIsWrongWithARequest) {
  start(ShopRule().text());
  const auto get = [this](const std::string& path) { return http_get(port_, "/api/v1/" + path); };
  const auto post = [this](const std::string& body) {
    return http_post(port_, "/api/v1/shop/resolve", body);
  };
  for (const char* name : {"shops", "*", "shop.x", "Shop"}) {
    EXPECT_TRUE(refuses(404, "it has shop", get(name + std::string("/breaks")))) << name;
  }
  EXPECT_TRUE(refuses(404, "no route", get("/breaks")));
  EXPECT_TRUE(refuses(404, "it has shop", WebSocket(port_, "/api/v1/shops/live").handshake()));
  EXPECT_TRUE(refuses(404, "openapi.json", get("shop/nothing")));
  EXPECT_TRUE(refuses(426, "WebSocket", get("shop/live")));
  EXPECT_EQ(get("shop/resolve").status, 405);
  EXPECT_EQ(get("shop/resolve").header("Allow"), "POST");
  EXPECT_EQ(http_post(port_, "/healthz", "{}").header("Allow"), "GET, HEAD");
  EXPECT_TRUE(refuses(400, R"(did you mean "status")", get("shop/breaks?staus=missing")));
  EXPECT_TRUE(refuses(400, "more than once", get("shop/breaks?limit=1&limit=2")));
  EXPECT_TRUE(refuses(400, "%25", get("shop/explain?key=5%")));
  EXPECT_TRUE(refuses(400, "2s to 1h", get("shop/overview?span=2h")));
  EXPECT_TRUE(refuses(400, "not valid JSON", post("{")));
  EXPECT_TRUE(refuses(400, "too large", post(R"({"by":1e999})")));
  EXPECT_TRUE(refuses(400, "JSON object", post("[]")));
  EXPECT_TRUE(refuses(400, "nested", post(std::string(500'000, '['))));
  // These are read in linear time, or the request would time out.
  std::string objects = R"({"keys":[{})";
  std::string members = R"({"by":{})";
  while (objects.size() < 1'000'000) objects += ",{}";
  while (members.size() < 1'000'000) members += fmt::format(R"(,"{}":{{}})", members.size());
  EXPECT_TRUE(refuses(400, "a key is a string", post(objects + "]}")));
  EXPECT_TRUE(refuses(400, "unknown member", post(members + "}")));
  EXPECT_TRUE(refuses(413, "1048576",
                      http_post(port_, "/api/v1/shop/verify", std::string(2'000'000, ' '))));
  const auto redrive = [this](const std::string& body) {
    return http_post(port_, "/api/v1/shop/redrive", body);
  };
  EXPECT_TRUE(refuses(400, "it takes source, ids, by, dry_run", redrive(R"({"id":"a"})")));
  EXPECT_TRUE(refuses(400, "a list of one id or more", redrive(R"({"ids":[],"by":"ops"})")));
  EXPECT_TRUE(refuses(400, "is empty", redrive(R"({"source":null,"by":"ops"})")));
  EXPECT_TRUE(refuses(400, "true or false", redrive(R"({"dry_run":"yes"})")));
  EXPECT_TRUE(refuses(400, "(by) is needed", redrive("{}")));
  EXPECT_TRUE(refuses(400, "true or false", get("shop/explain?key=a&payloads=1")));
  EXPECT_TRUE(refuses(400, "either", post(R"({"dry_run":true})")));
  EXPECT_TRUE(refuses(400, "either", post(R"({"keys":["a"],"filter":{},"dry_run":true})")));
  EXPECT_TRUE(refuses(400, "missing",
                      http_request(port_, "POST", "/api/v1/shop/parked/discard",
                                   {"Content-Type: application/json"})));
}

TEST_F(Api, GuardsDataButNotHealthOrTheConsolesFiles) {
  start(ShopRule().text(), {"--read-token", "look-only", "--act-token", "may-touch",
                            "--ingest-token", "may-post", "--http-host", "recon.test"});
  const std::string reader = "Authorization: Bearer look-only";
  const std::string actor = "Authorization: Bearer may-touch";
  const std::string resolving = R"({"filter":{},"by":"on call","reason":"why"})";
  const auto get = [this](const char* path, const Lines& headers) {
    return http_request(port_, "GET", path, headers);
  };
  const auto resolve = [&](const Lines& headers) {
    return http_request(port_, "POST", "/api/v1/shop/resolve", headers, resolving);
  };
  for (const auto& [listed, operations] : api_["paths"].items()) {
    if (operations.front()["security"].empty()) continue;
    const std::string path =
        listed == "/api/v1/status" ? listed : replaced(listed, "{name}", "shop");
    const HttpReply reply =
        operations.contains("get") ? http_get(port_, path) : http_post(port_, path, "{}");
    EXPECT_TRUE(refuses(401, "Bearer", reply)) << path;
  }
  EXPECT_EQ(call("session")["may_read"], false);
  EXPECT_EQ(get("/api/v1/status", {reader, "Host: recon.test"}).status, 200);
  EXPECT_TRUE(refuses(403, "--http-host", get("/api/v1/status", {reader, "Host: foreign.test"})));
  EXPECT_TRUE(refuses(403, "--http-host", get("/", {"Host: foreign.test"})));
  for (const char* path : {"/healthz", "/readyz", "/metrics"}) {
    EXPECT_EQ(get(path, {"Host: foreign.test"}).status, 200) << path;
  }
  EXPECT_TRUE(refuses(403, "only read", resolve({reader})));
  EXPECT_TRUE(refuses(403, "cross-site", resolve({actor, "Origin: http://foreign.test"})));
  EXPECT_TRUE(refuses(415, "application/json", resolve({actor, "Content-Type: text/plain"})));
  EXPECT_THAT(nodes_[0].log(), Not(HasSubstr("on call")));
  EXPECT_EQ(resolve({actor}).status, 200);
  EXPECT_THAT(
      nodes_[0].log(),
      AllOf(HasSubstr(R"("route":"/api/v1/shop/resolve","by":"on call","peer":"127.0.0.1")"),
            Not(HasSubstr("look-only")), Not(HasSubstr("may-touch"))));

  const std::string offer = "Sec-WebSocket-Protocol: recon, bearer.bG9vay1vbmx5";
  const auto handshake = [this](const Lines& headers) {
    return WebSocket(port_, "/api/v1/shop/live", headers).handshake();
  };
  EXPECT_EQ(handshake({offer}).header("Sec-WebSocket-Protocol"), "recon");
  EXPECT_EQ(handshake({}).status, 401);
  EXPECT_EQ(handshake({offer, "Origin: http://foreign.test"}).status, 403);

  const HttpReply page = get("/", {});
  EXPECT_EQ(page.header("Content-Type"), "text/html; charset=utf-8");
  EXPECT_THAT(page.header("Content-Security-Policy"),
              AllOf(HasSubstr("default-src 'self'"), Not(HasSubstr("unsafe"))));
  EXPECT_EQ(get("/", {"If-None-Match: " + page.header("ETag")}).status, 304);
  EXPECT_EQ(get("/assets/main.js", {}).header("Content-Type"), "text/javascript; charset=utf-8");
  for (const char* path : {"/assets/", "/assets/../api.h", "/main.js"}) {
    EXPECT_EQ(get(path, {}).status, 404) << path;
  }
}

}  // namespace
}  // namespace recon::test
