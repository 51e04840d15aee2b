#include "tests/support/http_receiver.h"
#include "tests/support/s3_server.h"
#include "tests/system/connectors/connected.h"

namespace recon::test {
namespace {

using namespace std::string_literals;

class LookedUp : public Connected<Shop> {
 protected:
  LookedUp() { create_inputs(); }

  static std::string shop(const std::string& lookup) {
    return rule("subject: shop.orders, key: id, fields: {amount: total}",
                "subject: shop.payments, key: id, fields: {amount: paid}, " + lookup);
  }
  static Event framed(char id, const std::string& body) {
    return {"shop.payments", "\0\0\0\0"s + id + body};
  }
};

HttpReceiver::Response answer_as_registry(const HttpReceiver::Request& request) {
  static const std::map<std::string, json> kAnswers = {
      {"/schemas/ids/1", {{"schema", R"({"type": "record", "name": "P", "fields":
          [{"name": "id", "type": "string"}, {"name": "paid", "type": "long"}]})"}}},
      {"/schemas/ids/2",
       {{"schemaType", "PROTOBUF"},
        {"schema", R"(syntax = "proto3"; import "id.proto";
                      message P { string id = 1; int32 paid = 2; Other other = 3; })"},
        {"references", {{{"name", "id.proto"}, {"subject", "a/b"}, {"version", 3}}}}}},
      {"/subjects/a%2Fb/versions/3", {{"schema", R"(syntax = "proto3"; message Other {})"}}},
      {"/schemas/ids/3", {{"schemaType", "JSON"}, {"schema", "{}"}}}};
  const auto found = kAnswers.find(request.target);
  if (found == kAnswers.end()) return {404, R"({"error_code": 40403})"};
  return {200, found->second.dump()};
}

TEST_F(LookedUp, EventsWaitForTheRegistryWhichIsAskedOnceForEachSchema) {
  HttpReceiver registry([](const auto& /*request*/) { return HttpReceiver::Response{503}; });
  environment_["REGISTRY"] = registry.url();
  Node& node = launch(shop(R"(registry: "${REGISTRY}")"));
  client_.publish({order("a"), order("b"), order("c"), order("d"),
                   framed(1,
                          "\x02"
                          "a\x14"),
                   framed(2, "\0\x0a\x01"s + "b\x10\x0a"), framed(3, payment("c").body),
                   framed(1,
                          "\x02"
                          "d\x16"),
                   framed(9, "unknown")});
  EXPECT_TRUE(has_problem("events wait for the schema registry"));
  await_time(now() + 2 * kSecond);
  registry.set_script(answer_as_registry);
  EXPECT_THAT(settled_breaks(), ElementsAre("d mismatched"));
  EXPECT_THAT(published_breaks(), ElementsAre("d mismatched"));
  EXPECT_THAT(recon({"rejected", "shop"}).out, HasSubstr("the registry has no schema 9"));

  node.restart();
  client_.publish({order("e"), framed(1,
                                      "\x02"
                                      "e\x14")});
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 4}})"));
  const RunResult replay = recon({"replay", "-c", node.rule_file(), "shop"});
  EXPECT_EQ(replay.status, 0) << replay.out << replay.err;
  EXPECT_THAT(registry.accepted(), SizeIs(4));
}

TEST_F(LookedUp, PointersLeadOnlyIntoTheListedBuckets) {
  if (!S3Server::is_installed()) GTEST_SKIP() << "run scripts/fetch-sources";
  const S3Server s3;
  environment_ = s3.environment();
  for (const char* key : {"a", "b", "c"}) s3.put("big/"s + key, payment(key).body);
  launch(shop("pointers: {buckets: [drop], path: detail.at}"));
  client_.publish({order("a"), order("b"), order("c"), order("d"), order("e"), payment("d")});
  for (
      const char* pointer :
      {"s3://drop/big/a", R"({"detail": {"at": "s3://drop/big/b"}})",
       R"(["software.amazon.payloadoffloading.PayloadS3Pointer", {"s3BucketName": "drop", "s3Key": "big/c"}])",
       "s3://drop/big/e", "s3://other/a", "s3://drop/../other/a"})
    client_.publish("shop.payments", pointer);
  EXPECT_THAT(settled_breaks(), ElementsAre("e missing"));
  EXPECT_THAT(
      lines_of(recon({"rejected", "shop", "--json"}).out),
      testing::UnorderedElementsAre(HasSubstr("there is no object"), HasSubstr("does not list"),
                                    HasSubstr("no object's key")));
  s3.put("big/e", payment("e").body);
  recon({"redrive", "shop"});
  EXPECT_TRUE(
      status_shows(R"({"keys": {"matched": 5}, "sources": {"payments": {"rejected": 2}}})"));
}

TEST_F(LookedUp, AnAggregateIsItsRecords) {
  std::string message;
  for (const char* key : {"a", "b"}) {
    const std::string data = payment(key).body;
    message += std::string{0x1a, static_cast<char>(data.size() + 2), 0x1a,
                           static_cast<char>(data.size())} +
               data;
  }
  const std::string sum = run({"openssl", "md5", "-binary"}, {.input = message}).out;
  client_.publish({order("a"), order("b"), {"shop.payments", "\xF3\x89\x9A\xC2" + message + sum}});
  launch(shop("each: '[*]'"));
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2}})"));
}

}  // namespace
}  // namespace recon::test
