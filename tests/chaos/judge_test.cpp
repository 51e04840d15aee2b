#include "tests/chaos/parts/judge.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "cluster/streams/chain.h"

namespace recon::chaos {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr const char* kOrder = R"("orders":{"fields":{"amount":"1.00"},"events":[{"sequence":1}]})";
constexpr const char* kNoPayment = R"("payments":{"fields":{},"events":[]})";
constexpr const char* kPayment =
    R"("payments":{"fields":{"amount":"1.00"},"events":[{"sequence":1}]})";

StoredMessage input(std::uint64_t sequence, Nanos time, const std::string& body) {
  return {.sequence = sequence, .time = time, .body = body};
}

StoredMessage outcome(int number, const std::string& topic, const std::string& members,
                      const char* decided, const char* payment) {
  return {.time = kMinute,
          .subject = fmt::format("recon.chaos.{}.7", topic),
          .body = fmt::format(
              R"({{"id":"chaos-7-{}","key":"a",{},"first_seen":"1970-01-01T00:00:10.000Z",)"
              R"("deadline":"1970-01-01T00:00:12.000Z","decided":"1970-01-01T00:00:{}Z",)"
              R"("sources":{{{},{}}}}})",
              number, members, decided, kOrder, payment)};
}

// Written out in full, so that it owes nothing to the model: an order at 10 s whose payment is half
// a second late, a redelivery, a payment that is no capture, and garbage.
class JudgeTest : public ::testing::Test {
 protected:
  JudgeTest() {
    const std::string event = R"({"type":"capture","key":"a","amount":"1.00"})";
    evidence.inputs[kOrders] = {input(1, 10 * kSecond, event), input(2, 11 * kSecond, event),
                                input(3, 13 * kSecond, "<order/>")};
    evidence.inputs[kPayments] = {input(1, 12'500 * kMillisecond, event),
                                  input(2, 13 * kSecond, R"({"type":"refund","key":"a"})")};
    evidence.receipts = {{kOrders, 3, "<order/>"}};
    evidence.logs = {{{11, 0}, {22, 11}}};
    outcomes = {
        outcome(1, "action.nudge",
                R"("action":"nudge","status":"waiting","revision":0,"late":false,)"
                R"("missing":["payments"])",
                "11.000", kNoPayment),
        outcome(2, "break.missing",
                R"("status":"missing","revision":1,"late":false,"missing":["payments"])", "12.000",
                kNoPayment),
        outcome(3, "settled.matched", R"("status":"matched","revision":2,"late":true,"missing":[])",
                "12.500", kPayment),
        {.subject = "recon.chaos.rejected.orders.3",
         .body =
             R"({"id":"chaos-3-1","source":"orders","stream":"ORDERS","sequence":3,"payload":""})"}};
    evidence.status = R"({"reconciliations":{"chaos":{
        "events":{"accepted":2,"duplicate":1,"filtered":1,"rejected":1},
        "keys":{"waiting":0,"matched":1,"mismatched":0,"missing":0,"conflict":0,"resolved":0}}}})";
  }

  // So that whatever a test has done to the messages, their chains hold.
  void seal() {
    std::map<char, ChainHead> heads;
    for (StoredMessage& message : outcomes) {
      ChainHead& head = heads[message.subject.back()];
      head = {head.number + 1, next_link(head.link, message.body)};
      message.headers = chain_headers(head);
    }
  }

  std::set<Flaw> flaws() {
    seal();
    std::set<Flaw> found;
    for (const Finding& finding : judge(evidence).findings) found.insert(finding.flaw);
    return found;
  }

  static void replace(std::string& text, const std::string& part, const std::string& with) {
    text.replace(text.find(part), part.size(), with);
  }

  Evidence evidence;
  std::vector<StoredMessage>& outcomes = evidence.outcomes;
};

TEST_F(JudgeTest, AcceptsASoundRun) { EXPECT_THAT(flaws(), IsEmpty()); }

TEST_F(JudgeTest, FindsEachMessageThatIsTakenOut) {
  const std::vector<StoredMessage> whole = outcomes;
  for (std::ptrdiff_t index = 0; index < std::ssize(whole); ++index) {
    outcomes = whole;
    outcomes.erase(outcomes.begin() + index);
    EXPECT_THAT(flaws(), ElementsAre(Flaw::kLost)) << index;
  }
}

TEST_F(JudgeTest, FindsEachMessageThatIsStoredTwice) {
  for (const StoredMessage& message : std::vector(outcomes)) {
    outcomes.push_back(message);
    EXPECT_THAT(flaws(), ElementsAre(Flaw::kRepeated)) << message.body;
    outcomes.pop_back();
  }
}

TEST_F(JudgeTest, FindsARepeatUnderANewId) {
  outcomes.push_back(outcomes[2]);
  replace(outcomes.back().body, "chaos-7-3", "chaos-7-4");
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kRepeated));
}

TEST_F(JudgeTest, FindsAGapInTheIds) {
  replace(outcomes[2].body, "chaos-7-3", "chaos-7-4");
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kLost));
}

TEST_F(JudgeTest, FindsIdsOutOfOrder) {
  replace(outcomes[1].body, "chaos-7-2", "chaos-7-3");
  replace(outcomes[2].body, "chaos-7-3", "chaos-7-2");
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kOutOfOrder));
}

TEST_F(JudgeTest, FindsRevisionsOutOfOrderUnderOrderlyIds) {
  replace(outcomes[1].body, "chaos-7-2", "chaos-7-3");
  replace(outcomes[2].body, "chaos-7-3", "chaos-7-2");
  std::swap(outcomes[1], outcomes[2]);
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kOutOfOrder));
}

TEST_F(JudgeTest, ABreakIsFalseIfTheEventWasStoredAtTheDeadline) {
  evidence.inputs[kPayments][0].time = 12 * kSecond;
  EXPECT_EQ(judge(evidence).count(Flaw::kFalseBreak), 1U);
  ++evidence.inputs[kPayments][0].time;
  EXPECT_EQ(judge(evidence).count(Flaw::kFalseBreak), 0U);
}

TEST_F(JudgeTest, AnEventMayCountFromAnyTimeUpToItsAcknowledgement) {
  StoredMessage& payment = evidence.inputs[kPayments][0];
  const Nanos counted = std::exchange(payment.time, 11'900 * kMillisecond);
  evidence.logged[kPayments][1] = counted;
  evidence.receipts.push_back({kPayments, 1, payment.body, counted});
  EXPECT_THAT(flaws(), IsEmpty());

  evidence.receipts.back().heard = 12 * kSecond;
  EXPECT_EQ(judge(evidence).count(Flaw::kDelayed), 1U);
  EXPECT_EQ(judge(evidence).count(Flaw::kFalseBreak), 1U);

  // Its own acknowledgement was lost, but a later one proves it.
  evidence.receipts.back() = {kPayments, 2, evidence.inputs[kPayments][1].body, 12 * kSecond};
  EXPECT_EQ(judge(evidence).count(Flaw::kFalseBreak), 1U);
}

TEST_F(JudgeTest, AnEventMayBeOvertakenOnlyUntilItsAcknowledgement) {
  const std::string event = evidence.inputs[kOrders][0].body;
  const std::string mistaken = R"({"type":"capture","key":"a","amount":"2.00"})";
  evidence.inputs[kOrders] = {input(1, 10'500 * kMillisecond, event)};
  evidence.inputs[kPayments] = {input(1, 10 * kSecond, mistaken),
                                input(2, 10'200 * kMillisecond, event)};
  outcomes = {outcome(
      1, "settled.matched", R"("status":"matched","revision":1,"late":false,"missing":[])",
      "10.200",
      R"("payments":{"fields":{"amount":"1.00"},"events":[{"sequence":1},{"sequence":2}]})")};
  replace(evidence.status, R"(2,"duplicate":1,"filtered":1,"rejected":1)",
          R"(3,"duplicate":0,"filtered":0,"rejected":0)");
  evidence.receipts = {{kPayments, 2, event, 10'500 * kMillisecond}};
  EXPECT_THAT(flaws(), IsEmpty());
  --evidence.receipts[0].heard;
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kLost, Flaw::kUnexpected));
}

TEST_F(JudgeTest, FindsAnOutcomeBeforeItsTime) {
  outcomes[1].time = 11 * kSecond;
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kUnexpected));
}

TEST_F(JudgeTest, FindsAnOutcomeOnTheWrongSubject) {
  outcomes[1].subject = "recon.chaos.settled.matched.7";
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kUnexpected));
}

TEST_F(JudgeTest, FindsANoticeAndAMessageThatIsNoJson) {
  outcomes.push_back(
      {.subject = "recon.chaos.notice.gap.0", .body = R"({"id":"chaos-0-1","notice":"gap"})"});
  outcomes.push_back({.subject = "recon.chaos.break.missing.0", .body = "{"});
  EXPECT_EQ(judge(evidence).count(Flaw::kUnexpected), 2U);
}

TEST_F(JudgeTest, FindsWrongAndAbsentTotals) {
  replace(evidence.status, R"("duplicate":1)", R"("duplicate":2)");
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kWrongTotal));
  evidence.status = "";
  EXPECT_EQ(judge(evidence).count(Flaw::kWrongTotal), 10U);
}

TEST_F(JudgeTest, FindsABodyThatChangedUnderItsLink) {
  seal();
  outcomes[1].body += ' ';
  EXPECT_EQ(judge(evidence).count(Flaw::kBrokenChain), 1U);
  outcomes[3].headers.clear();
  EXPECT_EQ(judge(evidence).count(Flaw::kBrokenChain), 2U);
}

TEST_F(JudgeTest, FindsTwoFramesWithOneParent) {
  evidence.logs[0].push_back({33, 11});
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kForkedLog));
}

TEST_F(JudgeTest, FindsAnAcknowledgedInputThatIsGone) {
  evidence.receipts.push_back({kPayments, 3, "{}"});
  EXPECT_THAT(flaws(), ElementsAre(Flaw::kBrokerLoss));
}

}  // namespace
}  // namespace recon::chaos
