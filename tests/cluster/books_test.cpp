// People and events at random: the engine's controls hold, and the books agree with what was sent.

#include "cluster/audit/books.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "base/packing.h"
#include "cluster/audit/report.h"
#include "engine/holding.h"
#include "formats/rules/file.h"
#include "tests/engine/memory_segments.h"

namespace recon {
namespace {

constexpr const char* kBookedRule = R"(reconciliations:
  shop:
    within: 3s
    approval: {above: 50}
    worth: {amount: amount, date: date}
    sources:
      orders: {subject: a, key: id, expect: latest, fields: {amount: amount, date: date}}
      payments: {subject: b, key: id, expect: many, fields: {amount: amount, date: date}}
    compare: {amount: decimal}
)";

class Witness : public Listener {
 public:
  bool wants(const OutcomeHeading& /*heading*/) override { return true; }
  void on_outcome(const Outcome& outcome) override { outcomes.push_back(outcome); }
  void on_rejected(std::uint64_t, Nanos, const Rejected&, std::string_view) override { FAIL(); }
  void on_deed(std::uint64_t number, const Activity& deed) override {
    deeds.push_back(fmt::format("{} {} {} {}", name_of(deed.kind), number, deed.key, deed.by));
  }
  [[nodiscard]] bool full() const override { return false; }

  std::vector<Outcome> outcomes;
  std::vector<std::string> deeds;
};

class RandomCasework : public testing::TestWithParam<std::uint64_t> {
 protected:
  RandomCasework() {
    ByteWriter record;
    write_rule(record, kDawn, "shop");
    apply(record);
  }

  int below(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }

  void apply(const ByteWriter& records) {
    audited_.apply(records.view(), steady_);
    restless_.apply(records.view(), restored_);
    if (below(20) > 0) return;
    restless_.cool(clock_);
    restless_ = Engine(cooled_, restless_.snapshot());
  }

  void send(const std::string& key) {
    const int source = below(2);
    const int amount = 20 * (below(6) - source);
    int& held = sent_[source][key];
    held = source == 0 ? amount : held + amount;
    const std::string number = std::to_string(amount);
    const int day = 9 + below(10);
    if (source == 1) paid_[day] += amount;
    const std::string date = fmt::format("1970-01-{}T00:00:00Z", day + 1);
    const std::vector<std::optional<std::string_view>> values = {number, date};
    ByteWriter record;
    write_event(record, clock_,
                {.source = static_cast<std::uint32_t>(source), .key = key, .values = values});
    apply(record);
  }

  // Each comes twice, as after a lost acknowledgement.
  void act_on(const Break& seen) {
    const Resolution deed{.key = seen.key,
                          .first_seen = seen.first_seen,
                          .revision = seen.revision,
                          .by = below(2) == 0 ? "ana" : "ben",
                          .reason = "why",
                          .asked = clock_,
                          .held_digest = seen.held_digest,
                          .is_proved = below(4) > 0,
                          .id = random_(),
                          .kind = below(3) == 0   ? static_cast<Deed>(below(6))
                                  : seen.proposal ? Deed::kApprove
                                                  : Deed::kResolve,
                          .proposal = seen.proposal ? seen.proposal->id : 0};
    ByteWriter record;
    write_resolve(record, clock_, deed);
    const std::size_t before = steady_.outcomes.size();
    apply(record);
    if (steady_.outcomes.size() > before && deed.kind != Deed::kReopen)
      expect_sanctioned(seen, deed);
    const std::size_t told = steady_.outcomes.size() + steady_.deeds.size();
    apply(record);
    EXPECT_EQ(steady_.outcomes.size() + steady_.deeds.size(), told);
  }

  void expect_sanctioned(const Break& seen, const Resolution& deed) {
    const Outcome& resolved = steady_.outcomes.back();
    if (deed.kind == Deed::kResolve) {
      EXPECT_LE(std::abs(sent_[0][seen.key] - sent_[1][seen.key]), 50);
      return;
    }
    ++approvals_;
    EXPECT_EQ(deed.kind, Deed::kApprove);
    EXPECT_TRUE(deed.is_proved && resolved.sanction.is_proved);
    EXPECT_EQ(resolved.sanction.approver, deed.by);
    EXPECT_NE(resolved.by, deed.by);
  }

  void take_step() {
    clock_ += below(100) * kMillisecond;
    audited_.advance(clock_, steady_);
    restless_.advance(clock_, restored_);
    const std::string key = std::to_string(below(40));
    const std::optional<Break> seen = audited_.appraise(key);
    seen&& below(3) > 0 ? act_on(*seen) : send(key);
  }

  static void expect_balanced(const Books& books) {
    for (const auto& [name, balance] : books.balances())
      EXPECT_TRUE(balance.adds_up()) << name.first;
  }

  std::mt19937_64 random_{GetParam()};
  Nanos clock_ = 15 * kDay;
  std::array<std::map<std::string, int>, 2> sent_;
  std::map<std::int64_t, int> paid_;  // by day
  int approvals_ = 0;
  Books books_;
  MemorySegments segments_;
  RulePtr rule_ = parse_rules(kBookedRule, "rules", RuleUse::kServe).front();
  EngineOptions cooled_{.compile = [this](std::string_view) { return rule_; },
                        .cooling = {&segments_, 1024, kSecond, 0}};
  Engine restless_{cooled_};
  Engine audited_{{.compile = cooled_.compile,
                   .on_posting = [this](const Holding& before, const Holding& after) {
                     books_.post(before, after, false);
                   }}};
  Witness steady_;
  Witness restored_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, RandomCasework, testing::Range<std::uint64_t>(1, 6));

TEST_P(RandomCasework, KeepsItsControlsAndItsBooks) {
  for (int step = 0; step < 3000; ++step) take_step();
  EXPECT_GT(approvals_, 20);
  EXPECT_TRUE(steady_.outcomes == restored_.outcomes);
  EXPECT_EQ(steady_.deeds, restored_.deeds);
  EXPECT_THAT(steady_.deeds, testing::Contains(testing::StartsWith("voided")));

  audited_.for_each_holding(
      true, [this](const Holding& key) { books_.count_open(key, Posting::kClosing); });
  expect_balanced(books_);
  for (std::size_t source = 0; source < 2; ++source) {
    int sum = 0;
    for (const auto& [key, amount] : sent_[source]) sum += amount;
    const MoneySum posted =
        books_.balances().at({rule_->sources[source].name, ""}).of(Posting::kNew);
    EXPECT_EQ(posted.amount.value().text(), std::to_string(sum));
  }
  for (std::int64_t day = 8; day < 20; ++day) {
    Books booked = books_;
    booked.go_by_booking({day, day + 1});
    expect_balanced(booked);
    const MoneySum paid = booked.balances()[{"payments", ""}].of(Posting::kNew);
    EXPECT_EQ(paid.amount.value().text(), std::to_string(paid_[day]));
    EXPECT_TRUE(booked.doubts().empty());
  }
}

// Closings are kept for years, so a member may not be added, removed or moved unnoticed.
TEST(StoredClosings, KeepTheirBytes) {
  const Decimal amount{1250, 2};
  const Sanction sanction{true, "fee", "ben"};
  PeriodReport report;
  report.records["orders"] = {.records = 1, .redriven = 2};
  report.punctuality["orders"].missed = 3;
  report.keys = {4, 5, 6, 7, 8, 9, 10, 11};
  report.breaks[1][2].add_at_risk("EUR", {amount, 12});
  report.resolutions = {{13, "A", "ana", "why", 14, 15, 16, 17, sanction, amount, "EUR"}};
  report.links["pass"] = {18, 19};
  report.deeds = {{20, 21, Activity::Kind::kReopened, {"A"}, 22, "ana", "why", sanction}};
  report.gaps = {{"STREAM", {"orders"}, "why", 23, 24, 25, 26}};
  report.versions = {{27, 28, {{"ana", true, "sub"}, "ben"}}};
  report.rebuilds[27].carried = 29;
  report.heads[0].number = 30;
  report.books.lines[{Posting::kAllowed, "fee", "EUR", 31, "ana", true, "ben"}] = {amount, 32, 33};
  const std::vector<Stay> stays = {
      {{"A", "orders", "EUR", amount, Status::kMissing, 34, 35, "ana"}, 36, 37}};
  const std::string bytes = pack_parts(report);
  EXPECT_EQ(pack_parts(unpack_parts<PeriodReport>(bytes)), bytes);
  EXPECT_EQ(to_hex(sha256(bytes + pack_parts(stays))),
            "9bfa095cf41ef7457b7976cb93be19b67c071e47d1b234ee9a703f3483d3b246");
}

}  // namespace
}  // namespace recon
