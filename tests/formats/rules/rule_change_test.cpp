#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "formats/rules/change.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

constexpr std::string_view kRunning = R"(
reconciliations:
  r:
    within: 30s
    sources:
      orders: {key: id, subject: [a, b], fields: {amount: total, method: how, note: note}}
      payments: {key: id, required: {orders.method: [card, wallet]}, fields: {amount: paid}}
      ledger: {key: id, fields: {amount: credit}}
    compare: {amount: {type: decimal, tolerance: 0.10}}
    actions: [{name: nudge, after: 10s}]
)";

// Each replaces every occurrence.
using Edits = std::vector<std::pair<std::string, std::string>>;

Rule edited(const Edits& edits) {
  std::string yaml(kRunning);
  for (const auto& [from, to] : edits) {
    EXPECT_THAT(yaml, testing::HasSubstr(from));
    for (std::size_t at = 0; (at = yaml.find(from, at)) != std::string::npos; at += to.size()) {
      yaml.replace(at, from.size(), to);
    }
  }
  return *parse_rules(yaml, "rules.yaml", RuleUse::kFiles).at(0);
}

auto differences(const Edits& edits) { return rule_differences(edited({}), edited(edits)); }
auto forbidden(const Edits& edits) { return forbidden_changes(edited({}), edited(edits)); }

TEST(RuleChange, WordingMakesNoDifference) {
  EXPECT_THAT(differences({{"within: 30s", "shards: 32 # as ever\n    within: 30000ms"},
                           {"key: id", "expect: one, format: json, key: ['id']"},
                           {"[a, b]", "[b, a]"},
                           {"[card, wallet]", "[wallet, card, card]"},
                           {"method: how, note: note", "note: note, method: how"},
                           {"0.10", "0.1"}}),
              IsEmpty());
}

TEST(RuleChange, NamesEachDifference) {
  EXPECT_THAT(differences({{"30s", "1m"}}), ElementsAre("within: 30s, now 1m"));
  EXPECT_THAT(differences({{"credit", "debit"}, {"0.10", "1%"}}),
              ElementsAre("compare.amount.tolerance: 0.1, now 1%",
                          R"(sources.ledger.fields.amount: "credit", now "debit")"));
  EXPECT_THAT(
      differences({{"nudge", "page"}}),
      ElementsAre("actions.nudge.after: 10s, now not set", "actions.page.after: not set, now 10s"));
}

TEST(RuleChange, ShowsNoUrlOrHeader) {
  const auto with = [](const std::string& secret) {
    return edited(
        {{"after: 10s",
          "after: 10s, webhook: {url: 'https://h/" + secret + "', headers: {Key: " + secret + "}}"},
         {"ledger: {", "ledger: {postgres: {url: 'postgres://" + secret + "@h', table: t}, "}});
  };
  const std::vector<std::string> lines = rule_differences(with("hush1"), with("hush2"));
  EXPECT_THAT(lines, testing::SizeIs(testing::Ge(2)));
  EXPECT_THAT(lines, testing::Each(testing::EndsWith(": changed")));
}

TEST(RuleChange, SaysThatASumHasNotKeptTheFieldOfANewSequence) {
  Edits edits = {{"ledger: {", "ledger: {expect: many, "}, {"credit", "credit, note: note"}};
  const Rule running = edited(edits);
  edits.emplace_back("30s", "30s\n    sequence: {sources: [orders, ledger], by: note}");
  EXPECT_THAT(changes_in_reading(running, edited(edits)),
              testing::Contains(testing::StartsWith("sequence.by: ledger has not kept")));
}

TEST(RuleChange, AListOfHolidaysThatBreaksOffEndsWithTheYearBefore) {
  const auto last_day = [](const std::string& holidays) {
    return edited({{"30s", "1bd\n    calendar: {holidays: " + holidays + "}"}}).calendar.last_day;
  };
  const auto end_of_2026 = last_day("[2026-01-01], through: 2026");
  EXPECT_EQ(last_day("[2026-01-01, 2026-12-25]"), end_of_2026);
  EXPECT_EQ(last_day("[2026-01-01, 2026-12-25, 2027-01-01]"), end_of_2026);
  EXPECT_EQ(last_day("[2025-01-01, 2025-12-25, 2026-01-01, 2026-12-24]"), end_of_2026);
}

TEST(RuleChange, TheOrderOfSourcesIsADifference) {
  const std::string ledger = "      ledger: {key: id, fields: {amount: credit}}\n";
  EXPECT_THAT(differences({{ledger, ""}, {"sources:\n", "sources:\n" + ledger}}),
              ElementsAre("sources: [orders, payments, ledger], now [ledger, orders, payments]"));
}

TEST(RuleChange, AllowsMendingAndAdding) {
  for (const Edits& edits : std::vector<Edits>{
           {{"30s", "1m\n    expire: 1d"}, {"0.10", "5"}, {"nudge", "page"}},
           {{"key: id", "key: ref"}, {"credit", "debit"}, {"[a, b]", "c"}},
           {{", note: note", ""}},
           {{"sources:\n", "sources:\n      bank: {key: id}\n"}},
           {{"amount: paid", "amount: paid, note: n"}, {"compare: {", "compare: {note: text, "}}}) {
    EXPECT_THAT(differences(edits), Not(IsEmpty()));
    EXPECT_THAT(forbidden(edits), IsEmpty());
  }
}

TEST(RuleChange, ForbidsASumToBecomeATable) {
  const Rule table =
      edited({{"ledger: {", "ledger: {postgres: {url: u, table: t}, expect: many, "}});
  EXPECT_THAT(forbidden_changes(edited({{"ledger: {", "ledger: {expect: many, "}}), table),
              ElementsAre(testing::HasSubstr("cannot become or cease to be a table")));
}

TEST(RuleChange, ForbidsWhatOpenKeysDependOn) {
  EXPECT_THAT(forbidden({{"30s", "30s\n    shards: 8"}}),
              ElementsAre("shards cannot change from 32 to 8"));
  EXPECT_THAT(forbidden({{"ledger:", "books:"}}), ElementsAre("source ledger cannot be removed"));
  EXPECT_THAT(forbidden({{"ledger: {", "ledger: {expect: many, "}}),
              ElementsAre("source ledger cannot change from expect: one to many"));
  EXPECT_THAT(forbidden({{"key: id", "key: [shop, id]"}}),
              ElementsAre("the number of key parts cannot change from 1 to 2"));
  EXPECT_THAT(forbidden({{"compare:", "# compare:"}}),
              ElementsAre("the comparison of amount cannot be removed"));
  EXPECT_THAT(forbidden({{"decimal, tolerance: 0.10", "text"}}),
              ElementsAre("the compared field amount cannot change from decimal to text"));
  EXPECT_THAT(forbidden({{"amount: credit", ""}}),
              ElementsAre("source ledger must keep the compared field amount"));
  EXPECT_THAT(
      forbidden({{"method", "kind"}}),
      ElementsAre(
          "source orders must keep the field method, which the condition of payments reads"));
}

}  // namespace
}  // namespace recon
