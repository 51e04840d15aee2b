#include "formats/statements/checks.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "formats/statements/values.h"

namespace recon {
namespace {

// A longer step is one between numbers that are made of dates.
constexpr std::uint64_t kMaxSkippedNumbers = 50;

struct Placed {
  const Statement* statement = nullptr;
  std::size_t file = 0;

  const Statement* operator->() const { return statement; }
  [[nodiscard]] auto order(bool by_number = true) const {
    return std::tuple(statement->begin(), statement->end(), by_number ? statement->number : 0,
                      statement->page);
  }
};

Decimal net_of(const Statement& statement) {
  Decimal sum;
  for (const auto& [day, amount] : statement.booked) sum = sum_of(sum, amount);
  return sum;
}

bool adds_up(const Statement& statement) {
  return statement.has_balances() && compare(sum_of(statement.opening->amount, net_of(statement)),
                                             statement.closing->amount) == 0;
}

// Whether it had this balance at the start or the end of that balance's day.
bool passes_through(const Statement& statement, const Balance& balance) {
  Decimal running = statement.opening->amount;
  for (const auto& [day, amount] : statement.booked) {
    const bool is_at_start = day == balance.date || statement.begin() == balance.date;
    if (day > balance.date || (is_at_start && compare(running, balance.amount) == 0)) break;
    running = sum_of(running, amount);
  }
  return compare(running, balance.amount) == 0;
}

std::string title_of(const Statement& statement) {
  return fmt::format("{}{}{}{}", statement.name.empty() ? "the statement" : "statement ",
                     echoed(statement.name), statement.account.empty() ? "" : " of account ",
                     echoed(statement.account));
}

std::string balance_text(const Balance& balance) {
  return amount_text(balance.amount, balance.currency);
}

class StatementChecker {
 public:
  explicit StatementChecker(std::span<const NamedStatements> files) : files_(files) {}

  std::vector<std::string> run() {
    for (std::size_t file = 0; file < files_.size(); ++file) {
      for (const auto& [line, text] : files_[file].statements->findings) {
        findings_.emplace(std::pair(file, line), text);
      }
      for (const Statement& statement : files_[file].statements->all) take({&statement, file});
    }
    check_bank_ids();
    for (auto& [name, pages] : unjoined_) join(pages);
    for (auto& [account, statements] : accounts_) {
      for (const Placed& placed : statements) check_balances(placed);
      std::erase_if(statements, [](const Placed& each) { return !each->begin() || !each->end(); });
      const bool are_numbered =
          std::ranges::all_of(statements, [](const Placed& each) { return each->number > 0; });
      std::ranges::stable_sort(statements, {},
                               [=](const Placed& each) { return each.order(are_numbered); });
      check_succession(statements);
    }
    std::vector<std::string> lines;
    for (const auto& [place, text] : findings_) {
      lines.push_back(
          fmt::format("{}:{}: finding: {}", files_[place.first].file, place.second, text));
    }
    return lines;
  }

 private:
  using NamePair = std::pair<std::string, std::string>;

  void take(const Placed& placed) {
    if (placed->may_share_balances && !adds_up(*placed.statement)) {
      unjoined_[{placed->account, placed->name}].try_emplace(placed->page, placed);
    } else {
      accounts_[{placed->account, placed->currency}].push_back(placed);
    }
  }

  // Within a file such an id is made unique, but no file knows of another.
  void check_bank_ids() {
    absl::flat_hash_map<std::uint64_t, std::pair<std::size_t, const BankId*>> earlier;
    for (std::size_t file = 0; file < files_.size(); ++file) {
      bool is_reported = false;
      for (const BankId& id : files_[file].statements->bank_ids) {
        const auto known = earlier.find(id.hash);
        if (known == earlier.end()) {
          if (file + 1 < files_.size()) earlier.try_emplace(id.hash, file, &id);
          continue;
        }
        const auto [other_file, other] = known->second;
        if (other->day == id.day || is_reported) continue;
        is_reported = true;
        findings_.emplace(
            std::pair(file, std::uint64_t{id.line}),
            fmt::format("the entry has the id, amount and reference of one of another day ({}:{}), "
                        "so it may be taken for a duplicate, as may later ones",
                        files_[other_file].file, other->line));
      }
    }
  }

  void join(std::map<std::uint64_t, Placed>& pages) {
    Placed first = pages.extract(pages.begin()).mapped();
    Statement& whole = joined_.emplace_back(*first.statement);
    first.statement = &whole;
    const bool skips_a_page = !pages.empty() && pages.rbegin()->first - whole.page != pages.size();
    for (const auto& [number, page] : pages) {
      for (const auto& [day, amount] : page->booked) {
        whole.booked[day] = sum_of(whole.booked[day], amount);
      }
      if (page->closing) whole.closing = page->closing;
      whole.precedes_a_page = page->precedes_a_page;
    }
    if (!whole.has_balances() && (whole.follows_a_page || whole.precedes_a_page || skips_a_page)) {
      report(first, "has more pages, which are not among the files");
    }
    accounts_[{whole.account, whole.currency}].push_back(first);
  }

  void check_balances(const Placed& placed) {
    if (!placed->has_balances()) return;
    const Balance& opening = *placed->opening;
    const Balance& closing = *placed->closing;
    std::set<std::string_view> currencies = {opening.currency, closing.currency, placed->currency,
                                             placed->other_currency};
    currencies.erase("");
    if (currencies.size() > 1) {
      report(placed, fmt::format("mixes {}, so its balances cannot be checked",
                                 fmt::join(currencies, " and ")));
    } else if (!adds_up(*placed.statement)) {
      const Decimal due = sum_of(opening.amount, net_of(*placed.statement));
      const auto text = [&](const Decimal& sum) { return amount_text(sum, opening.currency); };
      report(placed,
             fmt::format("does not add up: the opening balance {} and entries of {} make {}, but "
                         "the closing balance is {}, a difference of {}{}",
                         text(opening.amount), text(net_of(*placed.statement)), text(due),
                         text(closing.amount), text(sum_of(closing.amount, negated(due))),
                         placed->may_share_balances ? "; one of its pages may be lacking" : ""));
    }
  }

  void check_succession(const std::vector<Placed>& statements) {
    if (statements.empty()) return;
    Placed furthest = statements.front();
    if (furthest->has_balances() && furthest->follows_a_page) {
      report(furthest, "begins on a page that is not among the files");
    }
    for (const Placed& next : std::span(statements).subspan(1)) {
      check_step(furthest, next);
      if (next->end() >= furthest->end()) furthest = next;
    }
    if (furthest->has_balances() && furthest->precedes_a_page) {
      report(furthest, "goes on with a page that is not among the files");
    }
  }

  void check_step(const Placed& last, const Placed& next) {
    const auto report_gap = [&](const std::string& own, const std::string& other) {
      report(next, fmt::format("{}, but the one before it ({}:{}) {}: there is a gap between them",
                               own, files_[last.file].file, last->line, other));
    };
    if (!last->has_balances() || !next->has_balances()) {
      if (last->last_day && next->first_day && *next->first_day - *last->last_day > 1) {
        report_gap("begins on " + absl::FormatCivilTime(*next->first_day),
                   "ends on " + absl::FormatCivilTime(*last->last_day));
      }
    } else if (compare(last->closing->amount, next->opening->amount) != 0 &&
               !(next->begin() <= last->end() && passes_through(*last.statement, *next->opening))) {
      report_gap("opens with a balance of " + balance_text(*next->opening),
                 "closes with " + balance_text(*last->closing));
    } else if (skips_a_number(last, next)) {
      report_gap(fmt::format("has the number {}", next->number),
                 fmt::format("has {}", last->number));
    } else if (last.file == next.file && last.order() == next.order() && last->name == next->name &&
               !next->booked.empty() &&
               compare(last->opening->amount, next->opening->amount) == 0 &&
               compare(last->closing->amount, next->closing->amount) == 0) {
      report(next, fmt::format("is also on line {}, so its entries count twice", last->line));
    } else if (last.file == next.file && !next->booked.empty() &&
               compare(last->closing->amount, next->opening->amount) != 0) {
      report(next, fmt::format("overlaps the one on line {}, so entries count twice", last->line));
    }
  }

  // What is lacking may add up to nothing. Some banks number by the day, with or without entries.
  static bool skips_a_number(const Placed& last, const Placed& next) {
    const auto is_day = [](const Placed& each) {
      return static_cast<int>(each->number % 1000) == absl::GetYearDay(*each->end());
    };
    return last->number > 0 && next->number > last->number && next->number - last->number > 1 &&
           next->number - last->number <= kMaxSkippedNumbers && next->begin() >= last->end() &&
           !(is_day(last) && is_day(next));
  }

  void report(const Placed& placed, std::string_view problem) {
    findings_.emplace(std::pair(placed.file, placed->line),
                      fmt::format("{} {}", title_of(*placed.statement), problem));
  }

  std::span<const NamedStatements> files_;
  std::deque<Statement> joined_;
  std::map<NamePair, std::map<std::uint64_t, Placed>> unjoined_;  // by account and name, and page
  std::map<NamePair, std::vector<Placed>> accounts_;              // by account and currency
  std::multimap<std::pair<std::size_t, std::uint64_t>, std::string> findings_;  // by file and line
};

}  // namespace

std::vector<std::string> check_statements(std::span<const NamedStatements> files) {
  return StatementChecker(files).run();
}

}  // namespace recon
