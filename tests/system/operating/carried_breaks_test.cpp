// A break that a rebuild carries over must not match for want of what the new rule reads.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "tests/system/shop.h"

namespace recon::test {
namespace {

struct Change {
  const char* name;
  std::string rule;  // below `orders`, which maps `amount` and `at`
  std::vector<std::pair<std::string, std::string>> edits;
  Lines payments;  // the members of each, for an order of 10 at 5
  const char* status;
};

class CarriedBreak : public Shop, public testing::WithParamInterface<Change> {};

constexpr const char* kCompare = "\n    compare: {amount: decimal}";

INSTANTIATE_TEST_SUITE_P(
    Each, CarriedBreak,
    testing::Values(
        Change{"OptionalSourceReplaced",
               std::string("payments: {subject: shop.payments, key: id, required: false, fields: "
                           "{amount: paid}}") +
                   kCompare,
               {{"payments: {", "psp: {where: {kind: {exists: false}}, "}},
               {R"("paid": 5)"},
               "conflict"},
        Change{"SequenceFieldRenamed",
               "payments: {subject: shop.payments, key: id, fields: {at: n}}\n    sequence: "
               "{sources: [orders, payments], by: at}",
               {{"at: n", "step: n"}, {"by: at", "by: step"}},
               {R"("n": 1)"},
               "mismatched"},
        Change{"TwinsRenamed",
               std::string("gross: {subject: shop.payments, key: id, fields: {amount: paid}}\n"
                           "      net: {subject: shop.payments, key: id, fields: {amount: n}}") +
                   kCompare,
               {{"gross:", "charged:"}, {"net:", "received:"}},
               {R"("paid": 10, "n": 9)"},
               "missing"},
        Change{"SumBecomesText",
               std::string("payments: {subject: shop.payments, key: id, expect: many, fields: "
                           "{amount: paid}}") +
                   kCompare,
               {{"decimal", "text"}},
               {R"("paid": 3)", R"("paid": 10)"},
               "conflict"},
        Change{"SumBecomesOrdered",
               std::string("payments: {subject: shop.payments, key: id, expect: many, fields: "
                           "{amount: paid}}") +
                   kCompare,
               {{"expect: many", "expect: latest, order_by: n"}},
               {R"("paid": 3, "n": 2)", R"("paid": 10, "n": 1)"},
               "conflict"}),
    [](const auto& info) { return info.param.name; });

TEST_P(CarriedBreak, StaysOneUnderTheNextVersion) {
  const Change& change = GetParam();
  const std::string rules = fmt::format(R"(reconciliations:
  shop:
    within: 300ms
    shards: 1
    sources:
      orders: {{subject: shop.orders, key: id, fields: {{amount: total, at: n}}}}
      {}
)",
                                        change.rule);
  create_inputs();
  serve(rules);
  Events events = {{"shop.orders", R"({"id": "a", "total": 10, "n": 5})"}};
  for (const std::string& members : change.payments)
    events.push_back({"shop.payments", R"({"id": "a", )" + members + "}"});
  client_.publish(events);
  ASSERT_TRUE(status_shows(R"({"keys": {"mismatched": 1}})"));
  client_.purge("ORDERS");
  client_.purge("PAYMENTS");

  TempDir folder;
  const std::string next = absl::StrReplaceAll(rules, change.edits);
  ASSERT_EQ(
      run_recon(urls_, {"apply", "-c", folder.write("2.yaml", next), "--rebuild", "--yes"}).status,
      0);
  ASSERT_EQ(
      run_recon(urls_, {"apply", "-c", folder.write("3.yaml", next + "    history: 8d\n"), "--yes"})
          .status,
      0);
  // The clock has passed the timers of the version by the time that this one is missing.
  client_.publish({{"shop.payments", R"({"id": "b", "paid": 1, "n": 1})"}});
  EXPECT_TRUE(eventually([&] {
    outcomes_.read();
    return !outcomes_.of_key("b").empty();
  }));
  EXPECT_TRUE(eventually([&] {
    const RunResult explained = run_recon(urls_, {"explain", "shop", "a", "--json"});
    return json::parse(explained.out)["state"]["status"] == change.status;
  }));
}

}  // namespace
}  // namespace recon::test
