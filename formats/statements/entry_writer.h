#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/input_file.h"
#include "formats/statements/statement.h"

namespace recon {

// A text is empty where the bank does not give it.
struct Transaction {
  std::optional<Decimal> amount;  // money in is positive
  std::string currency;           // the statement's, if empty
  std::string reference;
  std::string creditor_reference;
  std::string text;
  std::string party;
  std::string party_account;
};

struct Entry : Transaction {
  std::uint64_t line = 0;
  std::string bank_id;
  bool is_debit = false;
  bool is_pending = false;
  Day booking_date;
  Day value_date;
  std::vector<Transaction> details;  // none unless it is a batch
};

// A control total. Each part may be lacking.
struct StatedTotal {
  enum class Of : std::uint8_t { kCredits, kDebits, kEntries, kNet };
  Of of = Of::kEntries;
  std::uint64_t line = 0;
  std::optional<std::uint64_t> count;
  std::optional<Decimal> sum;  // without a sign, but for kNet
};

// Takes what the reader of any format finds. Each entry becomes a JSON object, on the line where it
// begins in the file. Throws Error.
class EntryWriter {
 public:
  EntryWriter(const ByteSink& sink, Statements& statements) : sink_(sink), out_(statements) {}

  // The reader fills it in: the account and the currency before the first entry.
  Statement statement;

  void add(Entry entry);
  // A bank's reference, unless it only numbers the entries of each statement anew.
  [[nodiscard]] std::string_view unless_a_position(std::string_view reference) const;
  [[nodiscard]] std::uint64_t entries() const { return all_[0].count + all_[1].count; }

  // Both are for when the statement has all its entries.
  void check(const StatedTotal& total);
  // Where a format gives one balance, the other still shows a gap to the statement next to it.
  void derive_other_balance(Day date);

  void end_statement();
  void report(std::uint64_t line, std::string text);

 private:
  struct Tally {
    std::uint64_t count = 0;
    Decimal sum;
  };
  using Tallies = std::array<Tally, 2>;  // credits, then debits

  void count(const Entry& entry);
  std::string unique_id(const Entry& entry);
  void append_members(std::string_view id, const Transaction& transaction, const Entry& entry);

  const ByteSink& sink_;
  Statements& out_;
  Tallies all_;
  Tallies booked_;
  absl::flat_hash_set<std::uint64_t> ids_;  // hashed with their accounts
  absl::flat_hash_map<std::uint64_t, std::uint64_t> twins_;
  std::uint64_t line_ = 1;
  std::string json_;
};

}  // namespace recon
