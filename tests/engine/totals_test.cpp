#include <gtest/gtest.h>

#include "engine/totals_proto.h"
#include "tests/engine/recorder.h"

namespace recon {
namespace {

Spans spans_of(std::initializer_list<Nanos> all) {
  Spans spans;
  for (const Nanos span : all) spans.add(span);
  return spans;
}

TEST(Spans, ABoundBelongsToItsOwnBucket) {
  const Spans spans = spans_of({-1, 0, 10 * kMillisecond, 10 * kMillisecond + 1, kDay, kDay + 1});
  EXPECT_EQ(spans.counts, (decltype(spans.counts){3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1}));
  EXPECT_EQ(spans.count(), 6U);
  EXPECT_EQ(spans.sum_microseconds, 20'000 + 2 * 86'400'000'000U);
}

TEST(Spans, AQuantileLiesWithinItsBucket) {
  EXPECT_EQ(Spans().quantile(0.5), std::nullopt);
  const Spans spans = spans_of({1500 * kMillisecond, 2 * kSecond, 40 * kSecond, 2 * kDay});
  EXPECT_EQ(spans.quantile(0), kSecond);
  EXPECT_EQ(spans.quantile(0.25), 1500 * kMillisecond);
  EXPECT_EQ(spans.quantile(0.5), 2 * kSecond);
  EXPECT_EQ(spans.quantile(0.625), 45 * kSecond);
  EXPECT_EQ(spans.quantile(1), kDay);
  EXPECT_EQ(spans_of({0, 0, 0}).quantile(0.99), 0);
}

TEST(Punctuality, ADifferenceStopsAtZero) {
  const Punctuality earlier{spans_of({kSecond}), 1, 5, 0};
  Punctuality now{spans_of({kSecond, kHour}), 2, 4, 1};
  EXPECT_EQ(now -= earlier, (Punctuality{spans_of({kHour}), 1, 0, 1}));
}

TEST(Totals, AddUpAndSurviveBeingStored) {
  Totals one;
  one.events["a"].of(EventResult::kAccepted) = 3;
  one.events["b"].of(EventResult::kRejected) = 1;
  one.punctuality["a"] = {spans_of({0, 2 * kDay}), 1, 2, 3};
  one.time_to_match = spans_of({kSecond});
  one.redriven = one.redriven_from["b"] = 4;
  EXPECT_EQ(from_proto(to_proto(one)), one);

  Totals two = one;
  two += one;
  EXPECT_EQ(two.punctuality["a"], (Punctuality{spans_of({0, 0, 2 * kDay, 2 * kDay}), 2, 4, 6}));
  EXPECT_EQ(two.time_to_match, spans_of({kSecond, kSecond}));
  EXPECT_EQ(two.redriven, 8U);
  EXPECT_EQ(two.redriven_from["b"], 8U);
}

}  // namespace
}  // namespace recon
