#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What the names and words in exports say. All else in `recon init` goes by values.
namespace recon::init {

// In lower case, with _ between its words: "order.unitPrice" is order_unit_price.
std::string plain_name(std::string_view name);

enum class Meaning : std::uint8_t {
  kIdentifier,
  kCode,  // digits that are no number, and need not tell records apart
  kMoney,
  kQuantity,
  kBalance,
  kDebit,
  kCredit,
  kCurrency,
  kTime,
  kVersion,
  kStatus,
  kProse,  // which each system words for itself
  kFee,    // money beside the main amount
  kType,   // a status that says what a record is, not how it ended
};

class Meanings {
 public:
  explicit Meanings(std::string_view name);

  // Any of them.
  template <typename... More>
  [[nodiscard]] bool has(More... meanings) const {
    return (bits_ & (bit(meanings) | ...)) != 0;
  }

 private:
  static unsigned bit(Meaning meaning) { return 1U << static_cast<unsigned>(meaning); }

  unsigned bits_ = 0;
};

// These take trimmed cells.
bool is_null_word(std::string_view text);
bool is_failure_word(std::string_view text);  // of a payment that moved no money
bool is_cancellation_word(std::string_view text);
bool is_success_word(std::string_view text);
bool is_reversal_word(std::string_view text);  // of a record that takes money back
bool is_balance_label(std::string_view text);
bool is_totals_label(std::string_view text);

struct SignWord {
  bool is_debit = false;
  std::string_view opposite;
};
std::optional<SignWord> sign_word(std::string_view text);

}  // namespace recon::init
