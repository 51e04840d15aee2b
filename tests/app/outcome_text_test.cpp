// Resolutions, repairs, links and firings, on a terminal and in a spreadsheet.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "app/render/explanation.h"
#include "app/render/outcome_line.h"
#include "formats/output/outcome_csv.h"
#include "formats/output/outcome_json.h"

namespace recon {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class OutcomeText : public testing::Test {
 protected:
  OutcomeLine line() {
    std::string body;
    append_outcome_json(body, {rule}, outcome);
    return outcome_line(body);
  }

  Rule rule{.name = "shop", .sources = {{.name = "orders"}, {.name = "payments"}}};
  Outcome outcome{.heading = {.number = 1, .status = Status::kMissing, .revision = 1},
                  .key = "A",
                  .missing = {"payments"},
                  .sources = {{.name = "orders"}, {.name = "payments"}}};
};

std::string csv_row(const Rule& rule, const Outcome& outcome) {
  std::string row;
  append_outcome_csv_row(row, rule, outcome);
  return row;
}

TEST_F(OutcomeText, AResolutionSaysWhoAndWhyAsPlainText) {
  outcome.heading.status = Status::kResolved;
  outcome.by = "=ada";
  outcome.reason = "现金\n\x1b[2J";
  EXPECT_EQ(line().detail, "by =ada: 现金\n\x1b[2J; nothing from payments");
  EXPECT_THAT(line().render(false), Not(testing::AnyOf(HasSubstr("\n"), HasSubstr("\x1b"))));
  outcome.reason = "cash, at the door";
  EXPECT_THAT(csv_row(rule, outcome), EndsWith(",,'=ada,\"cash, at the door\",\n"));
}

TEST_F(OutcomeText, ARepairedMatchIsNotRoutine) {
  outcome.heading.status = Status::kMatched;
  outcome.missing.clear();
  outcome.sources[1].repaired = true;
  EXPECT_EQ(line().detail, "(repaired)");
  EXPECT_FALSE(line().routine);
  EXPECT_THAT(outcome_csv_header(rule), EndsWith(",decided,firing,by,reason,repaired\n"));
  EXPECT_THAT(csv_row(rule, outcome), EndsWith("Z,,,,payments\n"));
}

TEST_F(OutcomeText, ALinkIsRoutineUnlessAPersonHasMadeIt) {
  outcome.heading.status = Status::kMatched;
  outcome.missing.clear();
  outcome.allowed = {{"fee", "amount", "0.30"}};
  outcome.link = {.pass = "by-sum", .size = 6, .keys = {"B", "C", "D", "E", "F"}};
  EXPECT_EQ(line().detail, "fee of 0.30 in amount; linked with B, C, D and 2 more by pass by-sum");
  EXPECT_TRUE(line().routine);
  outcome.link = {.pass = "manual", .size = 2, .keys = {"B"}, .by = "ada", .reason = "late"};
  EXPECT_THAT(line().detail, EndsWith("linked with B by ada: late"));
  EXPECT_FALSE(line().routine);
}

TEST_F(OutcomeText, AnUnfinishedSearchIsNotTakenForNoCandidate) {
  outcome.unfinished = {"by-sum"};
  outcome.suggestions = {{"alike", {"B\x1b[2J"}, {"alike name"}}};
  EXPECT_EQ(line().detail, "nothing from payments; 1 suggestion; search unfinished in by-sum");
  std::string state;
  append_key_json(state, {rule}, {outcome});
  const auto explanation = nlohmann::ordered_json::parse(
      R"({"key": "A", "shard": 0, "clock": null, "timeline": [], "state": )" + state + "}");
  EXPECT_THAT(explanation_text(explanation, false),
              testing::AllOf(HasSubstr("pass by-sum ran out of its budget"),
                             HasSubstr("by pass alike: alike name"), Not(HasSubstr("\x1b"))));
}

TEST_F(OutcomeText, ARepeatingActionShowsItsFiring) {
  outcome.heading.is_action = true;
  outcome.action = "page";
  EXPECT_EQ(line().detail, "page: nothing from payments");
  outcome.firing = 2;
  EXPECT_EQ(line().detail, "page #2: nothing from payments");
  EXPECT_THAT(csv_row(rule, outcome), EndsWith("Z,2,,,\n"));
}

}  // namespace
}  // namespace recon
