// How long one scope of input that is hard to pair keeps a shard from all else.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "bench/pairing/cases.h"
#include "bench/shared/figures.h"
#include "engine/engine.h"
#include "formats/extract/decoder.h"
#include "formats/rules/file.h"
#include "tests/support/receivables.h"

namespace recon::bench {
namespace {

constexpr Nanos kHostileStart = 20'000 * kDay;
constexpr Nanos kHostileSpacing = 100'000;  // of events
constexpr std::uint64_t kEventsOfCall = 1000;
constexpr std::size_t kOutcomesOfCall = 500;  // about a shard's queue of unpublished ones

// Orders have even numbers, and payments odd ones.
struct Hostility {
  const char* name;
  bool is_tenth;
  void (*shape)(std::uint64_t number, test::Posting& posting);
};

std::uint64_t scattered(std::uint64_t number) { return hash_bytes(std::to_string(number)); }

std::string day_text(std::uint64_t day) {
  return format_time(kHostileStart + static_cast<Nanos>(day) * kDay).substr(0, 10);
}

// No order's amount is a payment's.
std::string lone_amount(std::uint64_t number) {
  const std::uint64_t cents = 1000 + scattered(number) % 500'000 * 2 + number % 2;
  return fmt::format("{}.{:02}", cents / 100, cents % 100);
}

constexpr auto kHostilities = std::to_array<Hostility>(
    {{"Equal amounts, all twins", true, [](std::uint64_t, test::Posting&) {}},
     {"Equal amounts on one day, each with its own text", true,
      [](std::uint64_t number, test::Posting& posting) {
        posting.text = fmt::format("N{}", number);
      }},
     {"Equal amounts over a year", true,
      [](std::uint64_t number, test::Posting& posting) {
        posting.date = day_text(scattered(number) % 365);
      }},
     {"Equal amounts that all name one reference", true,
      [](std::uint64_t, test::Posting& posting) { posting.text = "INV-1"; }},
     {"Open records, ten to an account", false,
      [](std::uint64_t number, test::Posting& posting) {
        posting.amount = lone_amount(number);
        posting.account = std::to_string(number / 10);
        posting.text = fmt::format("N{}", number);
      }},
     {"Open records of one account", false, [](std::uint64_t number, test::Posting& posting) {
        posting.amount = lone_amount(number);
        posting.text = fmt::format("N{}", number);
      }}});

class ImpatientListener final : public Listener {
 public:
  bool wants(const OutcomeHeading& /*heading*/) override { return true; }
  void on_outcome(const Outcome& outcome) override {
    ++queued;
    unfinished += outcome.unfinished.empty() ? 0 : 1;
  }
  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& rejected,
                   std::string_view /*place*/) override {
    require(false, "no record is rejected: " + rejected.reason);
  }
  [[nodiscard]] bool full() const override { return queued >= kOutcomesOfCall; }

  std::size_t queued = 0;
  std::uint64_t unfinished = 0;
};

std::vector<std::string> calls_of(const Hostility& hostility, const RulePtr& rule,
                                  std::uint64_t records) {
  const std::array decoders = {MessageDecoder(rule, 0), MessageDecoder(rule, 1)};
  DecodedRecords out;
  write_rule(out.bytes, kHostileStart, rule->definition);
  std::vector<std::string> calls;
  for (std::uint64_t number = 0; number < records; ++number) {
    test::Posting posting{number % 2, std::to_string(number), "t", "a", "9.99", day_text(0), ""};
    hostility.shape(number, posting);
    std::string body = posting.json();
    const Nanos time = kHostileStart + static_cast<Nanos>(number) * kHostileSpacing;
    decoders.at(posting.source).decode({"", "", pad(body), {0, number + 1}, time}, out);
    if ((number + 1) % kEventsOfCall != 0 && number + 1 < records) continue;
    calls.emplace_back(out.bytes.view());
    out.bytes.clear();
  }
  return calls;
}

struct Stall {
  double longest = 0;
  double whole = 0;
  std::uint64_t links = 0;
  std::uint64_t unfinished = 0;
};

Stall measure_stall(const RulePtr& rule, const std::vector<std::string>& calls,
                    std::uint64_t records) {
  Engine engine({.compile = [&rule](std::string_view /*definition*/) { return RulePtr(rule); }});
  ImpatientListener listener;
  Stall stall;
  const auto until_done = [&](const std::function<bool()>& call) {
    for (bool is_done = false; !is_done; listener.queued = 0) {
      const double start = cpu_seconds(0);
      is_done = call();
      const double took = cpu_seconds(0) - start;
      stall.longest = std::max(stall.longest, took);
      stall.whole += took;
    }
  };
  for (std::string_view rest : calls) {
    until_done([&] { return (rest = engine.apply(rest, listener)).empty(); });
  }
  const Nanos end = kHostileStart + static_cast<Nanos>(records) * kHostileSpacing;
  for (Nanos clock = end; engine.held_keys().of(Status::kWaiting) > 0; clock += kSecond / 20) {
    require(clock < end + kHour, "every record is decided");
    until_done([&] { return engine.advance(clock, listener); });
  }
  const Totals totals = engine.totals();
  require(std::accumulate(totals.keys.begin(), totals.keys.end(), std::uint64_t{0}) == records,
          "every record is a key");
  for (const auto& [pass, count] : totals.links) stall.links += count;
  stall.unfinished = listener.unfinished;
  return stall;
}

}  // namespace

void measure_hostile(std::uint64_t open, std::uint64_t repeats) {
  const std::string yaml = fmt::format(
      "reconciliations:\n  hostile:\n    within: 1m\n    sources:\n"
      "      orders: {{subject: orders, {0}}}\n      payments: {{subject: payments, {0}}}\n{1}",
      test::kPairedSourceSettings, test::kPairingSettings);
  const RulePtr rule = parse_rules(yaml, "recon.yaml", RuleUse::kServe).front();
  fmt::print(
      "| One scope | Records | Links | Unfinished | Longest call, ms | All calls, s |\n"
      "| --- | ---: | ---: | ---: | ---: | ---: |\n");
  for (const Hostility& hostility : kHostilities) {
    const std::uint64_t records = hostility.is_tenth ? open / 10 : open;
    const std::vector<std::string> calls = calls_of(hostility, rule, records);
    Stall best = measure_stall(rule, calls, records);
    for (std::uint64_t repeat = 1; repeat < repeats; ++repeat) {
      best = std::ranges::min(best, measure_stall(rule, calls, records), {}, &Stall::longest);
    }
    fmt::print("| {} | {} | {} | {} | {:.0f} | {:.2f} |\n", hostility.name, records, best.links,
               best.unfinished, best.longest * 1000, best.whole);
  }
}

}  // namespace recon::bench
