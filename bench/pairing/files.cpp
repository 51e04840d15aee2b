// The cases that go through `recon match`.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <sstream>

#include "bench/pairing/cases.h"
#include "bench/shared/figures.h"
#include "tests/support/process.h"
#include "tests/support/receivables.h"

namespace recon::bench {
namespace {

constexpr const char* kAlikeRule = R"(reconciliations:
  transfers:
    sources:
      sent: {id: id, fields: {amount: amount, date: date, memo: memo}}
      received: {id: id, fields: {amount: amount, date: date, memo: memo}}
    pair:
      - {name: alike, near: {amount: 15%, date: [0d, 30d]}, similar: [memo]}
)";

struct MatchRun {
  double seconds = 0;  // the least
  std::string out;
};

MatchRun time_match(std::vector<std::string> arguments, std::uint64_t repeats) {
  arguments.insert(arguments.begin(), {test::recon_binary(), "match"});
  MatchRun best;
  for (std::uint64_t repeat = 0; repeat < repeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    test::RunResult result = test::run(arguments, {}, std::chrono::hours(1));
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    require(result.status <= 1, "recon match runs: " + result.err);
    if (repeat == 0 || took.count() < best.seconds) best = {took.count(), std::move(result.out)};
  }
  return best;
}

struct Books {
  std::uint64_t invoices = 0;
  std::uint64_t records = 0;
  std::map<std::string, std::uint64_t> keys;                           // by status
  std::map<std::string, std::map<std::size_t, std::uint64_t>> linked;  // keys, by pass and size
};

Books write_books(const test::TempDir& folder, std::uint64_t invoices) {
  const test::Receivables workload{.seed = 1, .tenants = 1, .plain_percent = 70};
  std::array files = {std::ofstream(folder / "orders.csv"), std::ofstream(folder / "payments.csv")};
  for (std::ofstream& file : files) file << "id,tenant,account,amount,date,text\n";
  Books books;
  for (std::uint64_t number = 0; books.invoices < invoices; ++number) {
    const test::Affair affair = workload.affair(number);
    for (const test::Posting& each : affair.postings) {
      files.at(each.source) << fmt::format("{},{},{},{},{},\"{}\"\n", each.id, each.tenant,
                                           each.account, each.amount, each.date, each.text);
      ++books.records;
      if (each.is_repeat) continue;
      books.invoices += each.source == 0 ? 1 : 0;
      ++books.keys[each.fate.status];
      if (each.fate.size > 0) ++books.linked[each.fate.pass][each.fate.size];
    }
  }
  return books;
}

void check_summary(const Books& books, const nlohmann::json& summary) {
  for (const auto& [status, count] : books.keys) {
    require(summary.at("keys").at(status) == count, fmt::format("{} keys are {}", count, status));
  }
  for (const auto& [pass, sizes] : books.linked) {
    std::uint64_t links = 0;
    for (const auto& [size, keys] : sizes) links += keys / size;
    require(summary.at("links").at(pass) == links, fmt::format("{} links are {}", links, pass));
  }
}

double time_invoices(std::uint64_t invoices, std::uint64_t repeats) {
  test::TempDir folder;
  const Books books = write_books(folder, invoices);
  const std::string rule = fmt::format(
      "reconciliations:\n  books:\n    sources: {{orders: {{{0}}}, payments: {{{0}}}}}\n{1}",
      test::kPairedSourceSettings, test::kPairingSettings);
  const MatchRun run = time_match(
      {"-c", folder.write("recon.yaml", rule), "orders=" + (folder / "orders.csv").string(),
       "payments=" + (folder / "payments.csv").string(), "--summary"},
      repeats);
  check_summary(books, nlohmann::json::parse(run.out).at("reconciliations").at("books"));
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  fmt::print("| {} | {} | {:.2f} | {} |\n", books.invoices, books.records, run.seconds,
             used.ru_maxrss >> 10);
  return run.seconds;
}

// A payer's name and a purpose, as the payer writes them and as a bank passes them on.
class TransferWriter {
 public:
  explicit TransferWriter(std::uint64_t count) : count_(count) {}

  void write(const test::TempDir& folder) {
    std::ofstream sent(folder / "sent.csv");
    std::ofstream received(folder / "received.csv");
    std::ofstream pairs(folder / "pairs.csv");
    sent << "id,date,amount,memo\n";
    received << "id,date,amount,memo\n";
    pairs << "sent,received\n";
    for (std::uint64_t number = 0; number < count_; ++number) {
      const std::uint64_t day = below(365);
      const std::uint64_t size = 1 + below(1000);
      const std::uint64_t cents = 500 + size * below(2000);
      std::string memo = word();
      memo += " " + word();
      memo += kPurposes[below(kPurposes.size())];
      const std::uint64_t delay = below(4) == 0 ? below(20) : below(3);
      const std::uint64_t fee = below(3) == 0 ? below(cents / 20) : 0;
      const std::string own = fmt::format("S{}", number);
      const std::string other = fmt::format("R{:x}", random_());
      const std::uint64_t lacking = below(40);
      if (lacking != 0) sent << row(own, day, cents, memo);
      if (lacking != 1) received << row(other, day + delay, cents - fee, worn(memo));
      if (lacking > 1) pairs << own << ',' << other << '\n';
    }
  }

 private:
  static constexpr std::array kPurposes = {" RENT", " INVOICE", " REFUND", " SAVINGS", " GIFT", ""};

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  std::string word() {
    std::string text;
    for (std::uint64_t syllables = 2 + below(2); syllables > 0; --syllables) {
      text += "BDFGHKLMNPRSTVWZ"[below(16)];
      text += "AEIOU"[below(5)];
    }
    return text;
  }

  std::string worn(std::string memo) {
    if (below(3) == 0) memo.erase(1, memo.find(' ') - 1);
    if (below(3) == 0) memo.erase(below(memo.size()), 1);
    if (below(2) == 0) memo.resize(std::min<std::size_t>(memo.size(), 12));
    return below(2) == 0 ? memo + " SEPA" : memo;
  }

  static std::string row(const std::string& id, std::uint64_t day, std::uint64_t cents,
                         const std::string& memo) {
    const std::string time = format_time(static_cast<Nanos>(20'000 + day) * kDay);
    return fmt::format("{},{},{}.{:02},{}\n", id, time.substr(0, 10), cents / 100, cents % 100,
                       memo);
  }

  std::uint64_t count_;
  std::mt19937_64 random_{1};
};

// As "sent:A received:B".
std::set<std::string> true_pairs_in(const std::filesystem::path& file) {
  std::istringstream lines(test::read_file(file));
  std::set<std::string> pairs;
  std::string line;
  for (lines >> line; lines >> line;) {
    pairs.insert("sent:" + line.replace(line.find(','), 1, " received:"));
  }
  require(!pairs.empty(), "pairs.csv has a pair");
  return pairs;
}

}  // namespace

void measure_invoices(std::uint64_t invoices, std::uint64_t repeats) {
  fmt::print(
      "| Invoices | Records | Wall, s | Peak memory, MiB |\n| ---: | ---: | ---: | ---: |\n");
  const double few = time_invoices(invoices / 10, repeats);
  const double many = time_invoices(invoices, repeats);
  fmt::print("\nTen times the records take {:.1f} times as long.\n\n", many / few);
}

void measure_alike(const std::filesystem::path& folder, std::uint64_t transfers,
                   std::uint64_t repeats) {
  test::TempDir own;
  if (folder.empty()) TransferWriter(transfers).write(own);
  const std::filesystem::path& data = folder.empty() ? own.path() : folder;
  const std::set<std::string> pairs = true_pairs_in(data / "pairs.csv");
  const MatchRun run =
      time_match({"-c", own.write("recon.yaml", kAlikeRule), "sent=" + (data / "sent.csv").string(),
                  "received=" + (data / "received.csv").string(), "--all"},
                 repeats);
  std::uint64_t records = 0;
  std::uint64_t links = 0;
  std::uint64_t right = 0;
  std::istringstream lines(run.out);
  for (std::string line; std::getline(lines, line); ++records) {
    const auto outcome = nlohmann::json::parse(line);
    const std::string key = outcome.at("key");
    if (!key.starts_with("sent:") || !outcome.contains("link")) continue;
    ++links;
    right += pairs.count(key + " " + outcome.at("link").at("keys").at(0).get<std::string>());
  }
  require(links > 0, "some records are linked");
  const auto percent_of = [right](std::uint64_t all) {
    return 100 * static_cast<double>(right) / static_cast<double>(all);
  };
  fmt::print(
      "| Records | True pairs | Links | Links that are right | Pairs found | Wall, s |\n"
      "| ---: | ---: | ---: | ---: | ---: | ---: |\n| {} | {} | {} | {:.2f}% | {:.2f}% | {:.2f} "
      "|\n\n",
      records, pairs.size(), links, percent_of(links), percent_of(pairs.size()), run.seconds);
}

}  // namespace recon::bench
