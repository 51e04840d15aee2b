#include "formats/output/outcome_json.h"

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/json_text.h"
#include "formats/output/published.h"
#include "formats/output/totals_json.h"
#include "proto/published.pb.h"

namespace recon {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr Nanos kNoon = 1'767'268'800 * kSecond;  // of 2026-01-01

// Fails on a member that the message does not have.
template <typename Message>
Message parsed(const std::string& body) {
  Message message;
  const auto status = google::protobuf::util::JsonStringToMessage(body, &message);
  EXPECT_TRUE(status.ok()) << status.ToString();
  return message;
}

std::string escaped(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

class OutcomeJson : public testing::Test {
 protected:
  std::string body() {
    std::string out = "before";
    append_outcome_json(out, context, outcome);
    EXPECT_TRUE(out.starts_with("before"));
    out.erase(0, 6);
    EXPECT_EQ(parsed<published::Outcome>(out).id(), "shop-7-12");
    return out;
  }

  Rule rule{.name = "shop", .version = 4, .sources = {{.name = "a", .key = {{.text = "id"}}}}};
  BodyContext context{.rule = rule, .shard = 7};
  Outcome outcome{
      .heading = {.number = 12, .status = Status::kMissing, .revision = 1},
      .key = "42",
      .missing = {"b"},
      .first_seen = kNoon,
      .deadline = kNoon + kMinute,
      .decided = kNoon + kMinute + kMillisecond,
      .sources = {
          {.name = "a", .count = 1, .fields = {{"amount", {"1.50"}}}, .events = {{"IN", 17}}},
          {.name = "b"}}};
};

TEST_F(OutcomeJson, HasTheMembersThatAreAlwaysPresent) {
  EXPECT_EQ(body(),
            R"({"id":"shop-7-12","reconciliation":"shop","key":"42","status":"missing",)"
            R"("revision":1,"late":false,"missing":["b"],"differences":[],)"
            R"("first_seen":"2026-01-01T12:00:00.000Z","deadline":"2026-01-01T12:01:00.000Z",)"
            R"("decided":"2026-01-01T12:01:00.001Z","sources":{"a":{"count":1,)"
            R"("fields":{"amount":"1.50"},"events":[{"stream":"IN","sequence":17}]},)"
            R"("b":{"count":0,"fields":{},"events":[]}}})");
}

TEST_F(OutcomeJson, HasTheOthersWhereTheyApply) {
  context.for_files = true;
  outcome.heading.is_action = true;
  outcome.action = "nudge";
  outcome.firing = 2;
  outcome.by = "<ada>\n";
  outcome.reason = "expired";
  outcome.late = outcome.uncertain = outcome.truncated = true;
  outcome.differences = {{"x", {{"a", {std::nullopt}}, {"b", {"1", std::nullopt}}}}};
  outcome.sources[0].deleted = outcome.sources[0].repaired = true;
  outcome.sources[0].conflicts = {{{"a.csv", 3}, {{"amount", {"2"}}}}};
  json all = json::parse(body());
  EXPECT_EQ(all["action"], "nudge");
  EXPECT_EQ(all["reason"], "expired");
  EXPECT_EQ(all["firing"], 2);
  EXPECT_EQ(all["by"], "<ada>\n");
  EXPECT_EQ(all["sources"]["a"]["repaired"], true);
  EXPECT_FALSE(all["sources"]["b"].contains("repaired"));
  for (const char* flag : {"late", "uncertain", "truncated", "repaired"}) {
    EXPECT_EQ(all[flag], true) << flag;
  }
  EXPECT_EQ(all["differences"].dump(), R"([{"field":"x","values":{"a":null,"b":["1",null]}}])");
  EXPECT_EQ(all["sources"]["a"]["deleted"], true);
  EXPECT_EQ(all["sources"]["a"]["conflicts"].dump(),
            R"([{"event":{"file":"a.csv","line":3},"fields":{"amount":"2"}}])");
}

TEST_F(OutcomeJson, AKeysStateHasItsTimersAndNoId) {
  using Kind = KeyReport::Timer::Kind;
  json expected = json::parse(body());
  expected.erase("id");
  expected["next"] = json::array();
  const auto state = [this](std::vector<KeyReport::Timer> next) {
    std::string out;
    append_key_json(out, context, {outcome, std::move(next)});
    return json::parse(out);
  };
  EXPECT_EQ(state({}), expected);

  outcome.heading = {};
  const json waiting = state({{kNoon, Kind::kDeadline}, {kNoon + kHour, Kind::kAction, "page"}});
  EXPECT_TRUE(waiting.at("decided").is_null());
  EXPECT_EQ(waiting.at("next").dump(),
            R"([{"time":"2026-01-01T12:00:00.000Z","what":"deadline"},)"
            R"({"action":"page","time":"2026-01-01T13:00:00.000Z","what":"action"}])");
}

TEST_F(OutcomeJson, ReadsBackAsItWasWritten) {
  rule.sources[0].key.push_back({.text = "part"});
  outcome.key = R"(["a","b\n"])";
  outcome.heading.is_action = true;
  outcome.action = "nudge";
  outcome.firing = 2;
  outcome.by = "<ada>\n";
  outcome.reason = "expired";
  outcome.asked = kNoon + kHour;
  outcome.deadline = kNever / kMillisecond * kMillisecond;
  outcome.late = outcome.uncertain = outcome.truncated = true;
  outcome.differences = {{"x", {{"b", {std::nullopt}}, {"a", {"1", std::nullopt}}}}};
  outcome.sources[0].deleted = outcome.sources[1].repaired = true;
  outcome.sources[0].conflicts = {{{"IN", 3, 2}, {{"amount", {"2"}}}}};
  for (const bool for_files : {false, true}) {
    context.for_files = for_files;
    PublishedOutcome read = read_published_as<PublishedOutcome>(body()).value();
    EXPECT_EQ(read.id, "shop-7-12");
    EXPECT_EQ(read.key_json, outcome.key);
    read.heading.number = 12;
    EXPECT_TRUE(read == outcome) << body();
  }
}

TEST_F(OutcomeJson, ABodyThatIsNotOursReadsAsNothing) {
  const auto nested = [](std::size_t depth) {
    return R"({"key":"a","later":)" + std::string(depth, '[') + std::string(depth, ']') + "}";
  };
  EXPECT_EQ(read_published_as<PublishedOutcome>(nested(20)).value().key_json, R"("a")");
  for (const std::string& foreign : std::vector<std::string>{
           "", "text", "[]", "{}", R"({"key":1})", R"({"key":"a","status":"fine"})",
           R"({"key":"a","sources":[]})", R"({"payload":""})", R"({"notice":"gap"})", nested(40)}) {
    EXPECT_EQ(read_published(foreign).index(), 0U) << foreign;
  }
}

TEST_F(OutcomeJson, OnlyACompoundKeyIsAnArray) {
  outcome.key = R"(["a","b"])";
  EXPECT_THAT(body(), HasSubstr(R"("key":"[\"a\",\"b\"]")"));
  rule.sources[0].key.push_back({.text = "part"});
  EXPECT_THAT(body(), HasSubstr(R"("key":["a","b"])"));
}

TEST_F(OutcomeJson, TheLargestOutcomeStillFitsAndShowsEachSource) {
  const std::string awkward(kMaxValueBytes, '\x01');
  const std::vector<NamedValues> fields(8, {awkward.substr(0, 256), {10, awkward}});
  outcome.key = outcome.reason = std::string(kMaxKeyBytes, '\x01');
  outcome.by = std::string(kMaxResolverBytes, '\x01');
  outcome.differences.assign(100, {"x", fields});
  outcome.sources.clear();
  for (std::size_t i = 0; i < kMaxSources; ++i) {
    SourceReport& source = outcome.sources.emplace_back();
    source.name = std::string(62, 's') + std::to_string(i);
    source.count = UINT64_MAX;
    source.deleted = source.repaired = true;
    source.fields = fields;
    source.events.assign(kMaxShownEvents, {std::string(255, 'S'), UINT64_MAX});
    source.conflicts.assign(kMaxShownConflicts, {{"IN", 1}, fields});
    outcome.missing.push_back(source.name);
  }
  std::string out;
  append_outcome_json(out, context, outcome);
  EXPECT_LE(out.size(), kMaxBodyBytes);
  json all = json::parse(out);
  EXPECT_EQ(all["truncated"], true);
  EXPECT_EQ(all["key"], outcome.key);
  EXPECT_FALSE(all["differences"].empty());
  EXPECT_EQ(all["sources"].size(), kMaxSources);
  for (json& source : all["sources"]) EXPECT_FALSE(source["fields"].empty());
}

TEST_F(OutcomeJson, IsCutOnlyPastTheLimit) {
  std::string& value = outcome.sources[0].fields[0].values[0].emplace();
  value.resize(kMaxBodyBytes - body().size(), 'v');
  EXPECT_EQ(body().size(), kMaxBodyBytes);
  EXPECT_FALSE(json::parse(body()).contains("truncated"));
  value += 'v';
  EXPECT_LT(body().size(), kMaxBodyBytes);
  EXPECT_EQ(json::parse(body())["truncated"], true);
}

TEST_F(OutcomeJson, RejectedKeepsItsBytes) {
  Rejected rejected{
      .source = "a", .origin = {0, 9}, .reason = "no key", .payload = {"\xFF\0a!", 4}};
  std::string out;
  append_rejected_json(out, context, 3, kNoon, rejected, "IN");
  EXPECT_EQ(out,
            R"({"id":"shop-7-3","reconciliation":"shop","source":"a","stream":"IN","sequence":9,)"
            R"("reason":"no key","payload":"/wBhIQ==","time":"2026-01-01T12:00:00.000Z"})");
  EXPECT_EQ(parsed<published::Rejected>(out).payload(), rejected.payload);

  context.for_files = true;
  rejected.payload.resize(1 << 20);
  out.clear();
  append_rejected_json(out, context, 3, kNoon, rejected, "a.csv");
  const auto message = parsed<published::Rejected>(out);
  EXPECT_EQ(message.file(), "a.csv");
  EXPECT_EQ(message.line(), 9U);
  EXPECT_EQ(message.payload().size(), kMaxShownPayloadBytes);
  EXPECT_TRUE(message.truncated());
}

TEST_F(OutcomeJson, NoticesGiveTheirFacts) {
  std::string out;
  append_gap_json(out, context, 5, kNoon,
                  {"IN", {"a", "b"}, "purged", 3, 8, kDawn, kNoon - kSecond});
  const auto gap = parsed<published::GapNotice>(out);
  EXPECT_EQ(gap.id(), "shop-7-5");
  EXPECT_EQ(gap.notice(), "gap");
  EXPECT_EQ(gap.stream(), "IN");
  EXPECT_THAT(gap.sources(), testing::ElementsAre("a", "b"));
  EXPECT_EQ(gap.reason(), "purged");
  EXPECT_EQ(gap.first_sequence(), 3U);
  EXPECT_EQ(gap.last_sequence(), 8U);
  EXPECT_EQ(gap.to().seconds(), kNoon / kSecond - 1);

  out.clear();
  append_rule_json(out, context, 6, kNoon);
  EXPECT_EQ(out, R"({"id":"shop-7-6","reconciliation":"shop","notice":"rule","version":4,)"
                 R"("time":"2026-01-01T12:00:00.000Z"})");
  EXPECT_EQ(parsed<published::RuleNotice>(out).version(), 4U);
}

TEST(JsonText, EscapesAndReplacesInvalidBytes) {
  EXPECT_EQ(escaped("a\"\\\n\x1f/é😀"), R"("a\"\\\n\u001f/é😀")");
  EXPECT_EQ(escaped("\xC0\x80|\xED\xA0\x80|\xF4\x90\x80\x80|\xE2\x82"), "\"��|���|����|��\"");
}

TEST(JsonText, AnyBytesGiveValidJsonAndValidTextIsKept) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes(random() % 6, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const json read = json::parse(escaped(bytes));
    const auto dump = [&](json::error_handler_t handler) {
      return json(bytes).dump(-1, ' ', false, handler);
    };
    const bool valid = dump(json::error_handler_t::ignore) == dump(json::error_handler_t::replace);
    EXPECT_EQ(read == bytes, valid) << testing::PrintToString(bytes);
  }
}

TEST(TotalsJson, AddsUpTheSources) {
  Totals totals;
  totals.events["a"].of(EventResult::kAccepted) = 2;
  totals.events["b"].of(EventResult::kAccepted) = 3;
  totals.events["b"].of(EventResult::kRejected) = 1;
  totals.keys.of(Status::kMissing) = 4;
  totals.differences = {{"amount", 3}, {"currency", 0}};
  EXPECT_EQ(totals_json(totals).dump(),
            R"({"events":{"accepted":5,"duplicate":0,"filtered":0,"rejected":1},"keys":{)"
            R"("waiting":0,"matched":0,"mismatched":0,"missing":4,"conflict":0,"resolved":0},)"
            R"("sources":{"a":{"accepted":2,"duplicate":0,"filtered":0,"rejected":0},)"
            R"("b":{"accepted":3,"duplicate":0,"filtered":0,"rejected":1}},)"
            R"("differences":{"amount":3,"currency":0}})");
  totals.redriven = 2;
  EXPECT_EQ(totals_json(totals).at("redriven"), 2);
}

}  // namespace
}  // namespace recon
