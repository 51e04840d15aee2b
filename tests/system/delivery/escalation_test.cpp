#include <fmt/format.h>

#include "base/guarded.h"
#include "cluster/nats/connector.h"
#include "cluster/streams/names.h"
#include "tests/support/http_receiver.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

using namespace std::chrono_literals;
using Request = HttpReceiver::Request;
using Response = HttpReceiver::Response;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

Event order_of(const std::string& key) {
  return {"shop.orders", json{{"id", key}, {"total", "10.00"}}.dump()};
}

std::string member_of(const Request& request, const char* name) {
  return json::parse(request.body).at(name);
}

Lines keys_of(const std::vector<Request>& requests) {
  Lines keys;
  for (const Request& request : requests) keys.push_back(member_of(request, "key"));
  return keys;
}

class Escalation : public Shop {
 protected:
  Escalation() { create_inputs(); }

  static std::string rules(const Lines& settings) {
    return ShopRule{.within = 50 * kMillisecond, .settings = settings}.text();
  }

  // $HOOK is the receiver's URL.
  Node& start(const std::string& text) {
    Node& node =
        add_node({.name = fmt::format("node-{}", nodes_.size()),
                  .rules = text,
                  .env = {{"HOOK", hook_.url("/hunter2")}, {"SECRET", "whsec_aHVudGVyMg=="}}});
    node.wait_ready();
    return node;
  }

  RunResult recon(Lines args) {
    args.insert(args.begin(), {"parked", "shop"});
    return run_recon(urls_, args);
  }

  std::vector<json> await_parked(std::size_t count) {
    std::vector<json> all;
    EXPECT_TRUE(eventually([&] {
      all.clear();
      std::istringstream lines(recon({"--json"}).out);
      for (std::string line; std::getline(lines, line);) all.push_back(json::parse(line));
      return all.size() == count;
    }));
    return all;
  }

  // The stored messages of deliveries whose subjects go on with `kind`.
  std::vector<StoredMessage> stored(const std::string& kind) {
    std::vector<StoredMessage> all = client_.read(names_.state_stream());
    std::erase_if(all,
                  [&](auto& each) { return !each.subject.starts_with(names_.delivery(kind)); });
    return all;
  }

  json await_outcome(const std::string& key, const std::string& status) {
    json found = json::object();
    EXPECT_TRUE(eventually([&] {
      outcomes_.read();
      for (const Published& each : outcomes_.of_key(key)) {
        if (each.detail == status) found = each.body;
      }
      return !found.empty();
    })) << key;
    return found;
  }

  const Names names_{"shop"};
  HttpReceiver hook_;
};

TEST_F(Escalation, PostsEachFiringSignedAndInOrderThroughFailures) {
  hook_.fail_next(2);
  start(rules({"actions: [{name: page, after: 10ms, if_missing: payments, every: 10ms, times: 3,",
               "  webhook: {url: '${HOOK}', secret: '${SECRET}', backoff: 50ms}}]"}));
  client_.publish({order("A")});
  ASSERT_TRUE(hook_.await_accepted(3));
  outcomes_.read();
  const std::vector<Published> firings = outcomes_.of_kind("action");
  const std::vector<Request> requests = hook_.requests();
  ASSERT_THAT(requests, SizeIs(5));
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const json& firing = firings.at(i < 2 ? 0 : i - 2).body;
    EXPECT_EQ(json::parse(requests[i].body), firing);
    EXPECT_EQ(firing["id"], requests[i].header("idempotency-key"));
    EXPECT_THAT(requests[i].header("webhook-signature"), testing::StartsWith("v1,"));
  }
  EXPECT_GE(requests[2].time - requests[1].time, 80ms);
}

TEST_F(Escalation, KeepsToTheRateAndPausesTheWholeEndpointWhenAsked) {
  hook_.fail_next(1, 429, "Retry-After: 1\r\n");
  start(rules({"notify: {statuses: missing, webhook: {url: '${HOOK}', rate: 10, backoff: 1ms}}"}));
  client_.publish(orders("A", 8));
  ASSERT_TRUE(hook_.await_accepted(8));
  const std::vector<Request> requests = hook_.requests();
  ASSERT_THAT(requests, SizeIs(9));
  // A request may be under way when the pause begins, so the longest gap need not be the first.
  std::chrono::nanoseconds longest{0};
  for (std::size_t i = 1; i < requests.size(); ++i) {
    longest = std::max(longest, requests[i].time - requests[i - 1].time);
  }
  EXPECT_GE(longest, 800ms);
  EXPECT_GE(requests.back().time - requests.front().time, 1400ms);
}

TEST_F(Escalation, ADeadEndpointOrARefusedMessageHoldsUpNothingElse) {
  const HttpReceiver dead([](const Request&) { return Response{Response::kSilence}; });
  hook_.set_script([](const Request& request) {
    return Response{member_of(request, "key") == "A0" ? 500 : 200};
  });
  client_.publish(pairs("A", 600));
  Node& node =
      start(replaced(rules({"matched: batch", "notify:",
                            "  - {name: dead, statuses: matched, webhook: {timeout: 5m, url: '" +
                                dead.url() + "'}}",
                            "  - {name: live, statuses: [conflict, matched], webhook: {url: "
                            "'${HOOK}', rate: 1000}}"}),
                     "50ms", "1h"));
  ASSERT_TRUE(hook_.await_accepted(599));
  EXPECT_TRUE(std::ranges::any_of(outcomes_.read(), &Published::batched));
  EXPECT_THAT(dead.requests(), AllOf(Not(IsEmpty()), SizeIs(testing::Le(32U))));
  EXPECT_THAT(stored("parked"), IsEmpty());

  // A node that is told to stop waits for neither, and the next repeats only what was unfinished.
  EXPECT_EQ(node.stop(), 0);
  hook_.set_script({});
  node.start();
  ASSERT_TRUE(hook_.await_accepted(600));
  EXPECT_EQ(keys_of(hook_.accepted()).back(), "A0");
  EXPECT_THAT(hook_.accepted(), SizeIs(600));
}

TEST_F(Escalation, ParksWhatFailsWhereItCanBeRetriedOrDiscarded) {
  const Lines keys = {"<script>", "=1+1", "a.b *>", "../x", "two\nlines", "订单", "${HOOK}"};
  hook_.set_script([](const Request& request) {
    return Response{member_of(request, "key") == "=1+1" ? 403 : 500, "no " + request.target};
  });
  Node& node = start(rules({"notify: {name: desk, statuses: missing, webhook: {url: '${HOOK}',",
                            "  secret: '${SECRET}', attempts: 2, backoff: 1ms, rate: 500}}"}));
  for (const std::string& key : keys) client_.publish({order_of(key)});
  std::map<std::string, std::string> ids;
  for (const json& each : await_parked(keys.size())) {
    ids[each["key"]] = each["id"];
    EXPECT_EQ(each["attempts"], each["key"] == "=1+1" ? 1 : 2);
    EXPECT_THAT(each["error"].get<std::string>(), HasSubstr(each["key"] == "=1+1" ? "403" : "500"));
  }
  EXPECT_THAT(recon({}).out, AllOf(HasSubstr("two\\nlines"), HasSubstr("订单")));
  const json page = json::parse(node.get("/api/v1/shop/parked?limit=5").body);
  EXPECT_THAT(page["parked"], SizeIs(5));
  const json rest =
      json::parse(node.get("/api/v1/shop/parked?after=" + page["next"].get<std::string>()).body);
  EXPECT_THAT(rest["parked"], SizeIs(2));
  EXPECT_EQ(rest["next"], nullptr);
  for (const StoredMessage& each : client_.read(names_.state_stream())) {
    EXPECT_THAT(each.body, Not(HasSubstr("hunter2")));
  }

  EXPECT_THAT(recon({"--retry", "--target", "dsk"}).err, HasSubstr("did you mean \"desk\"?"));
  EXPECT_EQ(recon({"--discard", ids["../x"], "shop-0-1.>"}).status, 2);
  EXPECT_EQ(http_post(node.http_port(), "/api/v1/shop/parked/discard", R"({"id":"x"})").status,
            400);
  EXPECT_THAT(recon({"--discard", "--target", ""}).err, HasSubstr("--target is empty"));
  EXPECT_THAT(http_post(node.http_port(), "/api/v1/shop/parked/discard", "{}").body,
              HasSubstr("(by) is needed"));
  EXPECT_EQ(recon({"--retry", "--json"}).out, "{\"retried\":7,\"without_target\":0}\n");
  ASSERT_TRUE(hook_.await_requests(2 * 13));
  await_parked(keys.size());

  hook_.set_script({});
  EXPECT_EQ(recon({"--discard", ids["${HOOK}"], "--by", "ana"}).out, "Discarded 1 message.\n");
  const HttpReply retried =
      http_post(node.http_port(), "/api/v1/shop/parked/retry", R"({"target":"desk","by":"bo"})");
  EXPECT_EQ(json::parse(retried.body)["retried"], 6);
  ASSERT_TRUE(hook_.await_accepted(6));
  EXPECT_THAT(keys_of(hook_.accepted()), UnorderedElementsAreArray(keys.begin(), keys.end() - 1));
  EXPECT_TRUE(eventually([&] { return stored("").size() == 1; })) << "the cursor alone is left";
  Lines deeds;
  for (const StoredMessage& each : client_.read(names_.history_stream())) {
    if (each.subject == names_.history("parked")) deeds.push_back(each.body);
  }
  EXPECT_THAT(deeds, ElementsAre(HasSubstr("retry"), HasSubstr(R"("discard","by":"ana")"),
                                 HasSubstr(R"("retry","by":"bo")")));
  EXPECT_THAT(node.log(), AllOf(HasSubstr("is parked"), Not(HasSubstr("hunter2"))));
}

TEST_F(Escalation, MoreFailingMessagesThanAWindowHoldUpNoOtherKey) {
  // After a whole window of failures in a row no more is read, so the answers wait for the last
  // key.
  const auto is_stored = std::make_shared<std::atomic<bool>>(false);
  hook_.set_script([is_stored](const Request& request) {
    EXPECT_TRUE(eventually([&] { return is_stored->load(); }));
    return Response{member_of(request, "key") == "good" ? 200 : 500};
  });
  start(rules({"notify: {statuses: missing, webhook: {url: '${HOOK}', rate: 1000, backoff: 5m}}"}));
  client_.publish(orders("bad", 300));
  outcomes_.wait_for(300);
  client_.publish({order("good")});
  outcomes_.wait_for(301);
  *is_stored = true;
  ASSERT_TRUE(hook_.await_accepted(1));
  EXPECT_THAT(stored("parked"), IsEmpty());
}

TEST_F(Escalation, ShowsHowLongAMessageWaitsThroughAPause) {
  // The node may be killed before it has stored the pause, and then tries once more.
  hook_.fail_next(2, 429, "Retry-After: 3600\r\n");
  Node& node = start(rules({"notify: {statuses: missing, webhook: '${HOOK}'}"}));
  const auto waited = [&] { return node.metrics().sum("recon_delivery_wait_seconds"); };
  client_.publish({order("A")});
  EXPECT_TRUE(eventually([&] { return waited() > 1; }));
  EXPECT_THAT(hook_.requests(), SizeIs(1));

  // The age is the message's, whoever holds it.
  const double before = waited();
  node.restart();
  double after = 0;
  EXPECT_TRUE(eventually([&] { return (after = waited()) > 0; }));
  EXPECT_GT(after, before);
}

TEST_F(Escalation, ShowsATargetWhoseVariableTheLeaderLacks) {
  Node& old = add_node({.name = "old", .rules = rules({})});
  old.wait_ready();
  Node& later = start(rules({"version: 2", "notify: {statuses: missing, webhook: '${HOOK}'}"}));
  EXPECT_EQ(later.stop(), 0);
  EXPECT_TRUE(eventually([&] { return old.metrics().sum("recon_delivery_unusable") == 1; }));

  Node& last =
      start(rules({"version: 3", "notify: {statuses: missing, webhook: '" + hook_.url() + "'}"}));
  EXPECT_EQ(last.stop(), 0);
  client_.publish({order("A")});
  ASSERT_TRUE(hook_.await_accepted(1));
  EXPECT_TRUE(eventually([&] {
    const auto metrics = old.metrics();
    return metrics.sum("recon_delivery_unusable") + metrics.sum("recon_delivery_wait_seconds") == 0;
  }));
}

TEST_F(Escalation, AStateStreamOfAnEarlierBuildGainsItsSubject) {
  client_.create_stream(names_.state_stream(), {names_.rule(), names_.snapshots()});
  hook_.fail_next(1, 403);
  start(rules({"notify: {statuses: missing, webhook: '${HOOK}'}"}));
  client_.publish({order("A")});
  await_parked(1);
}

TEST_F(Escalation, AnotherNodeFinishesWhatAKilledOneLeft) {
  const std::string text = rules(
      {"notify: {statuses: missing, webhook: {url: '${HOOK}', backoff: 20ms, attempts: 1000}}"});
  start(text);
  start(text);
  hook_.set_script([](const Request& request) {
    return Response{member_of(request, "key") == "done" ? 200 : 503};
  });
  client_.publish({order("stuck"), order("done")});
  ASSERT_TRUE(hook_.await_accepted(1));
  const Nanos delivered = now();
  ASSERT_TRUE(eventually([&] {
    const auto cursors = stored("cursor");
    return !cursors.empty() && cursors.back().time > delivered + 500 * kMillisecond;
  }));
  const auto leader = std::ranges::find_if(
      nodes_, [](Node& node) { return node.metrics().sum("recon_routers_owned") == 1; });
  ASSERT_NE(leader, nodes_.end());
  leader->kill();
  hook_.set_script({});
  client_.publish({order("later")});
  ASSERT_TRUE(hook_.await_accepted(3));
  EXPECT_THAT(keys_of(hook_.accepted()), UnorderedElementsAre("done", "stuck", "later"));
}

TEST_F(Escalation, ATargetOfALaterVersionBeginsThereAndNeedsItsVariables) {
  Node& node = start(rules({}));
  client_.publish(orders("old", 5));
  outcomes_.wait_for(5);
  EXPECT_EQ(node.stop(), 0);
  node.set_rules(rules({"version: 2", "notify: {statuses: missing, webhook: '${UNSET_HOOK}'}"}));
  node.start();
  EXPECT_EQ(node.process().wait(), 2);
  EXPECT_THAT(node.log(), HasSubstr("UNSET_HOOK is not set"));

  node.set_rules(rules({"version: 2", "notify: {statuses: missing, webhook: '${HOOK}'}"}));
  node.start();
  node.wait_ready();
  EXPECT_THAT(stored(""), IsEmpty());
  client_.publish({order("new")});
  ASSERT_TRUE(hook_.await_accepted(1));
  EXPECT_THAT(keys_of(hook_.requests()), ElementsAre("new"));
}

TEST_F(Escalation, RepairsOverHttpUntilTheRealEventComes) {
  hook_.set_script([](const Request& request) {
    if (request.target == "/hunter2/%2E%2E") return Response{200, R"({"id":"..","paid":10.00})"};
    if (request.target == "/hunter2/other") return Response{200, payment("A").body};
    if (request.target == "/hunter2/page") return Response{200, "<html>" + request.target};
    return Response{404, "none"};
  });
  hook_.fail_next(1);
  start(rules({"actions: [{name: fetch, after: 100ms,",
               "  repair: {url: '${HOOK}/{{key}}', backoff: 1ms}}]"}));
  client_.publish({order("unknown"), order(".."), order("other"), order("page")});
  EXPECT_EQ(await_outcome("..", "matched")["repaired"], true);
  EXPECT_THAT(hook_.requests(), Each(testing::Field(&Request::method, "GET")));
  for (const json& parked : await_parked(2)) {
    EXPECT_THAT(parked["key"].get<std::string>(), testing::AnyOf("other", "page"));
    EXPECT_EQ(parked["source"], "payments");
    EXPECT_THAT(parked["error"].get<std::string>(),
                AllOf(HasSubstr("unusable"), Not(HasSubstr("hunter2"))));
  }
  client_.publish({payment("..", "9.00")});
  const json real = await_outcome("..", "mismatched");
  EXPECT_FALSE(real.contains("repaired"));
  EXPECT_EQ(real["sources"]["payments"]["fields"]["amount"], "9.00");
}

TEST_F(Escalation, RepairsOverNatsOnceAServiceListens) {
  start(replaced(rules({"actions: [{name: fetch, after: 100ms, if_missing: payments,",
                        "  repair: {subject: 'ask.{{source}}.{{key}}', attempts: 1}}]"}),
                 "shop.payments,", "shop.payments, expect: many, id: part,"));
  const std::string key = "a.b *>";
  client_.publish({order(key)});
  EXPECT_EQ(await_parked(1).at(0)["error"], "nobody listens on the subject");

  client_.create_stream("ASKED", {"ask.>"});  // whose acknowledgement is no answer
  Connector service({urls_, "service"});
  ASSERT_TRUE(service.await_connection(kMinute).up);
  const auto part = [key](int number, const char* paid) {
    return json{{"id", key}, {"part", number}, {"paid", paid}}.dump();
  };
  const auto asked = std::make_shared<Guarded<json>>();
  const auto answer = [asked, part, link = service.link().get()](const Delivery& request) {
    asked->set(json::parse(request.body));
    const std::string inbox(request.reply);
    link->publish({inbox, {}, "[" + part(1, "4.00") + "," + part(2, "6.00") + "]"});
  };
  service.subscribe("ask.payments.a%2Eb%20%2A%3E", {answer});
  service.link()->flush();
  EXPECT_EQ(recon({"--retry"}).status, 0);
  const json repaired = await_outcome(key, "matched");
  EXPECT_EQ(repaired["repaired"], true);
  EXPECT_EQ(repaired["sources"]["payments"]["count"], 2);
  EXPECT_EQ(asked->get()["source"], "payments");
  EXPECT_EQ(asked->get()["key"], key);

  client_.publish("shop.payments", part(2, "3.00"));
  EXPECT_EQ(await_outcome(key, "mismatched")["sources"]["payments"]["fields"]["amount"], "7.00");
}

}  // namespace
}  // namespace recon::test
