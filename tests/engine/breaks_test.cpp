#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "engine/break_search.h"
#include "tests/engine/memory_segments.h"
#include "tests/engine/recorder.h"
#include "tests/engine/shorthand.h"

namespace recon {
namespace {

using testing::ElementsAre;
using Text = std::optional<std::string_view>;

std::string text_of(const std::optional<Decimal>& value) { return value ? value->text() : "-"; }

std::vector<std::string> keys_of(const std::vector<Break>& breaks) {
  std::vector<std::string> keys;
  for (const Break& each : breaks) keys.push_back(each.key);
  return keys;
}

std::string text_of(const BreakTotals& totals) {
  std::string text =
      std::to_string(totals.count) + " since " + std::to_string(totals.oldest.value_or(-1));
  for (const auto& [currency, value] : totals.at_risk) {
    text += ", " + text_of(value.amount) + currency + " in " + std::to_string(value.count);
  }
  return text;
}

class Breaks : public testing::Test {
 protected:
  Breaks() {
    const std::vector<Field> fields = {{"amount", {}}, {"currency", {}}};
    rule_->within = kSecond;
    rule_->sources = {{.name = "orders", .fields = fields}, {.name = "payments", .fields = fields}};
    rule_->comparisons = {{"amount", FieldType::kDecimal},
                          {.field = "currency", .ignore_case = true}};
    rule_->worth = {"amount", "currency"};
    heard_.wants_details = [] { return false; };
  }

  void send(std::uint32_t source, const std::string& key, Text amount, Text currency = "EUR") {
    ByteWriter records;
    if (!engine_.rule()) write_rule(records, kDawn, "shop");
    const std::vector<Text> values = {amount, currency};
    write_event(records, clock_, {.source = source, .key = key, .values = values});
    engine_.apply(records.view(), heard_);
  }

  void pass(Nanos span) { engine_.advance(clock_ += span, heard_); }

  FoundBreaks search(const BreakQuery& query) {
    BreakSearch search(engine_.view_breaks(), query, clock_, summaries_, store_);
    while (search.step()) continue;
    EXPECT_EQ(search.lost_segment(), std::nullopt);
    return search.result();
  }

  std::string worth_of(const std::string& key) {
    const Break one = engine_.appraise(key).value();
    return text_of(one.amount) + " " + one.currency + " risks " + text_of(one.at_risk);
  }

  // Some match, and some are mended later. Notes what the list must say of the rest.
  void add_random_keys(int count) {
    for (int i = 0; i < count; ++i) {
      pass(static_cast<Nanos>(random_() % 3) * kMillisecond);
      Break one{.key = "k" + std::to_string(random_()), .first_seen = clock_};
      one.currency = std::array{"EUR", "USD", ""}[random_() % 3];
      if (random_() % 10 > 0) one.amount = Decimal{static_cast<int>(random_() % 200) - 20, 1};
      if (one.amount) one.at_risk = Decimal{std::max(one.amount->units, -one.amount->units), 1};
      const auto kind = random_() % 4;
      const std::string amount = text_of(one.amount);
      send(kind == 0 ? kPayments : kOrders, one.key, amount, one.currency);
      if (kind < 2) {
        one.missing = {kind == 0 ? "orders" : "payments"};
      } else if (kind == 2 && one.amount) {
        send(kPayments, one.key, amount, one.currency);
        continue;
      } else {
        send(kPayments, one.key, "500.0", one.currency);
        one.status = Status::kMismatched;
        one.at_risk = Decimal{one.amount ? 5000 - one.amount->units : 5000, 1};
        one.amount = one.amount.value_or(number("500.0"));
      }
      expected_.push_back(one);
    }
    pass(kMinute);
  }

  void mend_some() {
    std::erase_if(expected_, [this](const Break& one) {
      if (one.missing.empty() || !one.amount || random_() % 3 > 0) return false;
      send(one.missing[0] == "orders" ? kOrders : kPayments, one.key, one.amount->text(),
           one.currency);
      return true;
    });
  }

  BreakQuery random_query() {
    const auto sometimes = [this] { return random_() % 4 == 0; };
    const auto some_age = [this] {
      return clock_ - expected_[random_() % expected_.size()].first_seen;
    };
    BreakQuery query{.order = static_cast<BreakOrder>(random_() % 3),
                     .limit = 40 + random_() % 200};
    BreakFilter& filter = query.filter;
    if (sometimes()) filter.statuses = {sometimes() ? Status::kMismatched : Status::kMissing};
    if (sometimes()) filter.missing = "orders";
    if (sometimes()) filter.older_than = some_age();
    if (sometimes()) filter.newer_than = some_age();
    if (sometimes()) filter.min_amount = Decimal{static_cast<int>(random_() % 10), 0};
    if (sometimes()) filter.max_amount = Decimal{static_cast<int>(random_() % 2000), 2};
    if (sometimes()) filter.currency = "USD";
    return query;
  }

  [[nodiscard]] bool matches(const Break& one, const BreakFilter& filter) const {
    const Nanos age = clock_ - one.first_seen;
    return (filter.statuses.empty() || filter.statuses[0] == one.status) &&
           (filter.missing.empty() || one.missing == std::vector{filter.missing}) &&
           age >= filter.older_than.value_or(0) && age <= filter.newer_than.value_or(kNever) &&
           (!filter.min_amount || (one.amount && compare(*one.amount, *filter.min_amount) >= 0)) &&
           (!filter.max_amount || (one.amount && compare(*one.amount, *filter.max_amount) <= 0)) &&
           (filter.currency.empty() || filter.currency == one.currency);
  }

  void expect_exact_pages(BreakQuery query) {
    std::vector<Break> wanted;
    BreakTotals totals;
    for (const Break& one : expected_) {
      if (!matches(one, query.filter)) continue;
      wanted.push_back(one);
      totals.add(one);
    }
    const auto place = [&query](const Break& one) {
      const int amount = one.amount ? static_cast<int>(one.amount->units) : -1000;
      return std::tuple(query.order == BreakOrder::kAmount ? -amount : 0,
                        query.order == BreakOrder::kNewest ? -one.first_seen : one.first_seen,
                        hash_bytes(one.key));
    };
    std::ranges::sort(wanted, {}, place);
    std::vector<Break> listed;
    for (FoundBreaks page{.has_more = true}; page.has_more;) {
      page = search(query);
      ASSERT_EQ(text_of(page.totals), text_of(totals));
      ASSERT_EQ(page.breaks.size(), std::min(query.limit, wanted.size() - listed.size()));
      listed.insert(listed.end(), page.breaks.begin(), page.breaks.end());
      ASSERT_EQ(page.has_more, listed.size() < wanted.size());
      if (page.has_more) query.after = listed.back().rank(query.order);
    }
    EXPECT_EQ(keys_of(listed), keys_of(wanted));
  }

  std::shared_ptr<Rule> rule_ = std::make_shared<Rule>();
  MemorySegments store_;
  Engine engine_{{.compile = [this](std::string_view /*definition*/) { return rule_; },
                  .cooling = {.store = &store_, .segment_bytes = 2048}}};
  Recorder heard_;
  BreakSummaries summaries_;
  Nanos clock_ = kDay;
  std::mt19937 random_{7};
  std::vector<Break> expected_;
};

TEST_F(Breaks, PagesAndTotalsAreExactWhereverTheKeysAre) {
  for (int round = 0; round < 4; ++round) {
    add_random_keys(500);
    if (round % 2 == 1) engine_.cool(clock_);
    mend_some();
    for (int i = 0; i < 25; ++i) expect_exact_pages(random_query());
  }
  EXPECT_GT(engine_.cold_keys(), 1000U);
}

TEST_F(Breaks, TotalsAskedAgainReadNothingAndAPageReadsLittle) {
  for (int round = 0; round < 5; ++round) {
    add_random_keys(1000);
    engine_.cool(clock_);
  }
  EXPECT_EQ(search({}).totals.count, expected_.size());
  store_.reads = 0;
  EXPECT_EQ(search({}).totals.count, expected_.size());
  EXPECT_EQ(store_.reads, 0U);
  EXPECT_EQ(search({.limit = 3}).breaks.size(), 3U);
  EXPECT_LT(store_.reads, 10U);
}

TEST_F(Breaks, AViewStaysAsItWasTakenAndNamesASegmentThatHasGone) {
  add_random_keys(1000);
  engine_.cool(clock_);
  add_random_keys(100);
  const std::size_t count = expected_.size();
  BreakSearch early(engine_.view_breaks(), {}, clock_, summaries_, store_);
  mend_some();
  while (early.step()) continue;
  EXPECT_EQ(early.result().totals.count, count);

  BreakSearch late(engine_.view_breaks(), {.limit = count}, clock_, summaries_, store_);
  store_.held.clear();
  while (late.step()) continue;
  EXPECT_THAT(engine_.segment_ids(), testing::Contains(late.lost_segment()));
}

TEST_F(Breaks, OnlyAMismatchInTheAmountAloneRisksLessThanTheAmount) {
  const auto pair = [this](const std::string& key, Text ordered, Text paid, Text currency) {
    send(kOrders, key, ordered, "eur");
    send(kPayments, key, paid, currency);
  };
  pair("short", "10.00", "9.5", "EUR");
  pair("both", "10.00", "9.5", "USD");
  pair("foreign", "5", "9000", "USD");
  pair("unnamed", "5", "90", "");
  pair("garbled", "ten", "9.5", "USD");
  pair("null", "-3", std::nullopt, "EUR");
  send(kOrders, "bare", std::nullopt, std::nullopt);
  send(kOrders, "twice", "4");
  send(kOrders, "twice", "5");
  pass(kMinute);
  EXPECT_EQ(worth_of("short"), "10.00 EUR risks 0.50");
  EXPECT_EQ(worth_of("both"), "10.00 EUR risks 10.00");
  EXPECT_EQ(worth_of("foreign"), "5 EUR risks 5");
  EXPECT_EQ(worth_of("unnamed"), "5 EUR risks 90");
  EXPECT_EQ(worth_of("garbled"), "9.5 USD risks 9.5");
  EXPECT_EQ(worth_of("null"), "-3 EUR risks 3");
  EXPECT_EQ(worth_of("bare"), "-  risks -");
  EXPECT_EQ(worth_of("twice"), "4 EUR risks 9");
  EXPECT_THAT(engine_.appraise("both")->differences, ElementsAre("amount", "currency"));
  EXPECT_EQ(text_of(search({}).totals), "8 since 86400000000000, 117.50EUR in 6, 9.5USD in 1");
}

TEST_F(Breaks, EachFurtherPaymentAddsToTheRiskAndACorrectionByWhatItAdds) {
  const auto pay = [this](const std::string& key, std::string_view id, Text amount) {
    const std::vector<Text> values = {amount, "EUR"};
    ByteWriter record;
    write_event(record, clock_, {.source = kPayments, .key = key, .id = id, .values = values});
    engine_.apply(record.view(), heard_);
  };
  send(kOrders, "often", "100");
  for (int id = 0; id < 20; ++id) pay("often", std::to_string(id), "100");
  EXPECT_EQ(worth_of("often"), "100 EUR risks " + std::to_string(100 + 100 * kMaxShownConflicts));
  pay("corrected", "a", "600");
  pay("corrected", "b", "1");
  pay("corrected", "b", "600");
  EXPECT_EQ(worth_of("corrected"), "600 EUR risks 1200");
}

TEST_F(Breaks, AStragglerBeginsItsKeyAndAnEventWaitsForTheTimerBeforeIt) {
  rule_->sources.push_back({.name = "ledger", .fields = rule_->sources[0].fields});
  const auto send_ahead = [this](std::uint32_t source, Nanos lead) {
    const std::vector<Text> values = {"1", "EUR"};
    ByteWriter event;
    write_event(event, clock_ + lead, {.source = source, .key = "k", .values = values});
    ByteWriter records;
    if (!engine_.rule()) write_rule(records, kDawn, "shop");
    write_ahead(records, clock_, event.view());
    engine_.apply(records.view(), heard_);
  };
  const Nanos start = clock_;
  send_ahead(kOrders, 800 * kMillisecond);
  send(kPayments, "k", "1");
  EXPECT_EQ(engine_.appraise("k")->deadline, start + kSecond);
  pass(500 * kMillisecond);
  send_ahead(2, 600 * kMillisecond);
  EXPECT_EQ(engine_.appraise("k")->status, Status::kWaiting);
  pass(550 * kMillisecond);
  EXPECT_EQ(engine_.appraise("k")->status, Status::kMissing);
  pass(50 * kMillisecond);
  EXPECT_EQ(engine_.appraise("k")->status, Status::kMatched);
}

TEST_F(Breaks, AKeyWithManyEventsIsWorthTheirSum) {
  rule_->sources[kOrders].expect = Expect::kMany;
  rule_->comparisons.pop_back();
  rule_->sources[kOrders].item = Expression();
  ByteWriter records;
  write_rule(records, kDawn, "shop");
  const std::vector<Text> values = {"0.25", "EUR"};
  for (int item = 0; item < 40; ++item) {
    write_event(records, clock_, {.key = "large", .item = std::to_string(item), .values = values});
  }
  engine_.apply(records.view(), heard_);
  send(kPayments, "large", "7");
  pass(kMinute);
  EXPECT_EQ(text_of(search({.limit = 1}).breaks.at(0).amount), "10.00");
  EXPECT_EQ(text_of(search({}).totals.at_risk.at("EUR").amount), "3.00");
}

TEST_F(Breaks, AKeyWithManyDistinctValuesIsSearchedWithoutThem) {
  rule_->sources[kOrders].expect = Expect::kMany;
  for (int i = 0; i < 1000; ++i) send(kOrders, "large", "1", "C" + std::to_string(i));
  send(kPayments, "large", "1000", "C0");
  pass(kMinute);
  EXPECT_THAT(search({.limit = 1}).breaks.at(0).differences, ElementsAre("currency"));
  EXPECT_LT(engine_.view_breaks().parts.at(0).records.size(), 500U);
}

TEST_F(Breaks, CurrenciesAreBoundedAndASumTooLargeIsNotShown) {
  for (int i = 0; i < 600; ++i)
    send(kOrders, std::to_string(i), "1", "C" + std::to_string(i % 300));
  for (const char* key : {"a", "b"}) send(kOrders, key, std::string(38, '9'), "A");
  pass(kMinute);
  const BreakTotals totals = search({}).totals;
  EXPECT_EQ(totals.count, 602U);
  EXPECT_EQ(totals.at_risk.size(), BreakTotals::kMaxCurrencies);
  EXPECT_EQ(totals.in_other_currencies, 2 * (301 - BreakTotals::kMaxCurrencies));
  for (const auto& [currency, value] : totals.at_risk) {
    EXPECT_EQ(text_of(value.amount), currency == "A" ? "-" : "2") << currency;
  }
}

}  // namespace
}  // namespace recon
