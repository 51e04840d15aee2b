#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <ctime>
#include <nlohmann/json.hpp>

#include "actors/courier/courier.h"
#include "actors/courier/deliveries.h"
#include "actors/courier/repair_answer.h"
#include "app/render/rule_words.h"
#include "app/serve/webhook_client.h"
#include "formats/rules/file.h"
#include "runtime/blocking_loop.h"
#include "tests/support/files.h"
#include "tests/support/http_receiver.h"
#include "tests/support/network.h"

namespace recon {
namespace {

using nlohmann::json;
using test::HttpReceiver;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

RulePtr rule_with(const std::string& more) {
  const std::string yaml = R"(reconciliations:
  shop:
    within: 1s
    sources:
      orders: {subject: orders, key: id, fields: {amount: total}}
      payments: {subject: payments, key: id, id: $header.Event-Id, expect: many}
    )" + more;
  return parse_rules(yaml, "rules.yaml", RuleUse::kServe).at(0);
}

RulePtr action_with(const std::string& more) {
  return rule_with("actions: [{name: page, after: 1s, " + more + "}]");
}

WebhookRequest request_of(const RulePtr& rule, const std::string& message) {
  return RequestWriter(delivery_targets(rule).at(0))
      .write({"page", "", "shop-0-1", "", message}, 1767225600);
}

// The expected values are from Python's hmac module.
TEST(Webhook, SignsWithEachKey) {
  ::setenv("HOOK_KEYS", "whsec_YSBrZXkgZm9yIHNpZ25pbmcgaW4gdGhlIHRlc3RzISE= YW5vdGhlciBrZXk=\n", 1);
  const WebhookRequest request =
      request_of(action_with("webhook: {url: 'http://a.test', secret: '${HOOK_KEYS}'}"),
                 R"({"id":"shop-0-1","key":"A"})");
  EXPECT_THAT(request.headers,
              testing::UnorderedElementsAre(
                  "Content-Type: application/json", "Idempotency-Key: shop-0-1",
                  "webhook-id: shop-0-1", "webhook-timestamp: 1767225600",
                  "webhook-signature: v1,X3DdhfQHnIU3V09L1+tJSWcyQUrSwqVgQYRwetnhWBE= "
                  "v1,h7OZU/iYSOxO6mC/kVSGEcN/eWzsPisdJxkTeeb79CI="));
}

TEST(Webhook, AnUnusableVariableIsNamedAndNotShown) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"webhook: '${BAD}'", "file:///hunter2"},
      {"webhook: '${BAD}'", "http://hunter2:port/"},
      {"webhook: '${BAD}{{key}}'", "http://hunter2"},
      {"repair: '${BAD}'", "hunter2.>"},
      {"webhook: {url: 'http://a.test', secret: '${BAD}'}", "hunter2!"},
      {"webhook: {url: 'http://a.test', body: '[${BAD}]'}", "hunter2"},
      {"webhook: {url: 'http://a.test', headers: {A: '${BAD}'}}", "hunter2\r\nB: c"}};
  for (const auto& [setting, value] : cases) {
    const RulePtr rule = action_with(setting);
    const auto check = [&rule] { require_delivery_environment(*rule); };
    ::unsetenv("BAD");
    EXPECT_THAT(check, testing::ThrowsMessage<Error>(HasSubstr("of page: the environment variable "
                                                               "BAD is not set")));
    ::setenv("BAD", value.c_str(), 1);
    EXPECT_THAT(
        check, testing::ThrowsMessage<Error>(AllOf(HasSubstr("${BAD}"), Not(HasSubstr("hunter2")))))
        << setting;
  }
}

RulePtr documented_rule(const std::string& heading) {
  const std::string page = test::read_file(test::source_dir() / "docs/guides/escalation.md");
  std::string yaml;
  for (std::size_t at = page.find("```yaml\n", page.find(heading)) + 8; page.at(at) != '`'; ++at) {
    yaml += page[at] == '\n' ? "\n    " : std::string(1, page[at]);
  }
  return rule_with(yaml);
}

TEST(Webhook, TheManualsExamplesGiveWhatTheirServicesTake) {
  const json message = {{"reconciliation", "shop"},
                        {"key", "<!channel> \"订\"\n"},
                        {"status", "missing"},
                        {"missing", {"payments"}},
                        {"sources", {{"orders", {{"fields", {{"amount", "9.90"}}}}}}}};
  ::setenv("SLACK_URL", "https://relay.test/hook", 1);
  ::setenv("PAGERDUTY_KEY", "R1", 1);
  EXPECT_EQ(json::parse(request_of(documented_rule("### Slack"), message.dump()).body.value()),
            json({{"text", "Order &lt;!channel&gt; \"订\"\n is missing, for 9.90"}}));
  EXPECT_EQ(json::parse(request_of(documented_rule("### PagerDuty"), message.dump()).body.value()),
            json({{"routing_key", "R1"},
                  {"event_action", "trigger"},
                  {"dedup_key", "shop/<!channel> \"订\"\n"},
                  {"payload",
                   {{"summary", "<!channel> \"订\"\n has nothing from payments"},
                    {"source", "recon"},
                    {"severity", "error"},
                    {"custom_details", message["sources"]}}}}));
}

TEST(Webhook, TheBodyIsEscapedForItsReceiver) {
  const auto body_for = [](const std::string& settings) {
    const RulePtr rule = action_with("webhook: {body: '\"{{key}}\"', " + settings + "}");
    return request_of(rule, R"({"key":"<\"&"})").body;
  };
  EXPECT_EQ(body_for("url: 'https://hooks.slack.com/x'"), R"("&lt;\"&amp;")");
  EXPECT_EQ(body_for("url: 'https://a.test/hooks.slack.com'"), R"("<\"&")");
  EXPECT_EQ(body_for("url: 'https://a.test', headers: {content-type: text/plain}"), R"("<"&")");
  EXPECT_EQ(body_for("url: 'http://a', headers: {Content-Type: application/x-www-form-urlencoded}"),
            R"("%3C%22%26")");
}

TEST(Webhook, BackoffDoublesUpToItsCap) {
  EXPECT_EQ(delivery_backoff(kSecond, 1, 0.5), kSecond);
  EXPECT_EQ(delivery_backoff(kSecond, 4, 0.5), 8 * kSecond);
  EXPECT_EQ(delivery_backoff(kSecond, 1000, 0), 4 * kMinute);
  EXPECT_NEAR(delivery_backoff(kSecond, 1000, 1), 6 * kMinute, 1000);
}

TEST(Webhook, CheckTellsWhatHappensAndShowsNoUrl) {
  const auto words = rule_in_words(*action_with(
      "if_missing: payments, every: 1m, times: 3, webhook: 'http://a/hunter2', repair: ask"));
  EXPECT_THAT(words, Contains("Action page fires if a key is not settled after 1s and payments has "
                              "not reported, then every 1m, 3 times in all."));
  EXPECT_THAT(words, Contains(HasSubstr("It asks payments for the key on ask")));
  EXPECT_THAT(words, Not(Contains(HasSubstr("hunter2"))));
}

class WebhookClientTest : public testing::Test {
 protected:
  WebhookResponse get(const std::string& url, Nanos timeout = kMinute) {
    return host_.run(client_.send(host_.loop(), {url, {}, std::nullopt, timeout}));
  }

  HttpReceiver receiver_;
  BlockingLoop host_;
  WebhookClient client_;
};

TEST_F(WebhookClientTest, ReadsRetryAfterAsSecondsAndAsADate) {
  receiver_.fail_next(1, 429, "Retry-After: 120\r\n");
  EXPECT_EQ(get(receiver_.url()).retry_after, 2 * kMinute);
  const std::time_t later = std::time(nullptr) + 600;
  std::array<char, 64> date{};
  std::tm parts{};
  std::strftime(date.data(), date.size(), "%a, %d %b %Y %T GMT", ::gmtime_r(&later, &parts));
  receiver_.fail_next(1, 503, fmt::format("Retry-After: {}\r\n", date.data()));
  EXPECT_NEAR(get(receiver_.url()).retry_after, 9 * kMinute, kMinute);
  receiver_.fail_next(1, 503, "Retry-After: Thu, 01 Jan 2015 00:00:00 GMT\r\n");
  EXPECT_EQ(get(receiver_.url()).retry_after, 0);
}

TEST_F(WebhookClientTest, FollowsNoRedirectAndBoundsWhatItReads) {
  receiver_.fail_next(1, 307, "Location: " + receiver_.url("/other") + "\r\n");
  EXPECT_EQ(get(receiver_.url()).status, 307);
  EXPECT_EQ(receiver_.requests().size(), 1U);
  receiver_.set_script([](auto&) {
    return HttpReceiver::Response{200, std::string(3 << 20, 'x')};
  });
  const WebhookResponse large = get(receiver_.url());
  EXPECT_EQ(large.status, 200);
  EXPECT_TRUE(large.is_cut);
  EXPECT_LE(large.body.size(), WebhookRequest().most_bytes);
}

TEST_F(WebhookClientTest, FailsWithoutShowingTheAddress) {
  const test::BusyPort silent;
  test::TempDir folder;
  for (const std::string& url : {fmt::format("http://127.0.0.1:{}/hunter2", silent.port()),
                                 fmt::format("http://127.0.0.1:{}/hunter2", test::free_port()),
                                 "file://" + folder.write("hunter2", "text").string()}) {
    const WebhookResponse response = get(url, 100 * kMillisecond);
    EXPECT_EQ(response.status, 0);
    EXPECT_THAT(response.body, IsEmpty());
    EXPECT_THAT(response.error,
                AllOf(Not(IsEmpty()), Not(HasSubstr("127.0")), Not(HasSubstr("hunter2"))));
  }
}

TEST(RepairAnswer, IsCutIntoEventsWithTheirDigitsAndOnlyTheHeadersThatAreRead) {
  const RulePtr rule = action_with("repair: ask");
  const DeliveryItem item{"page", "payments", "shop-0-1", "",
                          R"({"key":["a","b\n"],"first_seen":"1970-01-01T00:00:01.002Z"})"};
  for (const char* body : {"[{\"n\":1.10},\n {\"n\":2}]", "{\"n\":1.10}\r\n{\"n\":2}\n"}) {
    const RepairAnswer answer =
        read_repair_answer(*rule, item, "Set-Cookie: a\r\nevent-id: 7\r\n\r\n", body);
    EXPECT_EQ(answer.key, R"(["a","b\n"])");
    EXPECT_EQ(answer.first_seen, 1002 * kMillisecond);
    ASSERT_EQ(answer.events.size(), 2U);
    EXPECT_EQ(answer.events[0].body, R"({"n":1.10})");
    EXPECT_EQ(answer.events[1].headers, "event-id: 7\r\n");
  }
  for (const char* nothing : {"", " \n", "[]", "null"}) {
    EXPECT_THAT(read_repair_answer(*rule, item, "", nothing).events, IsEmpty());
  }
  EXPECT_THROW(read_repair_answer(*rule, item, "", "[{"), Error);
}

TEST(DeliveryTarget, RefusesAMessageThatIsNoOutcome) {
  const DeliveryTarget target = delivery_targets(action_with("webhook: '${U}'")).at(0);
  for (const std::string& body : {std::string("text"), std::string(R"({"id":"a\r\nb","key":"k"})"),
                                  std::string("[1]"), std::string(100'000, '[')}) {
    EXPECT_THROW(static_cast<void>(target.items_of({1, 1, "recon.shop.action.page.0", "", body})),
                 Error);
  }
}

}  // namespace
}  // namespace recon
