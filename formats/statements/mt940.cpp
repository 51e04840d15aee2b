// SWIFT's statements and interim reports, with or without their envelopes.

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "formats/rules/yaml_tree.h"
#include "formats/statements/readers.h"
#include "formats/statements/values.h"

namespace recon {
namespace {

constexpr std::size_t kMaxEnvelopeLines = 20;
constexpr std::array<std::string_view, 22> kSwiftTags = {
    "13",  "13D", "20", "21",  "25",  "25P", "28", "28C", "34F", "60",  "60F",
    "60M", "61",  "62", "62F", "62M", "64",  "65", "86",  "90C", "90D", "NS"};

// Removes the tag from a line that begins a field, and returns it.
std::string_view take_swift_tag(std::string_view& line) {
  std::string_view rest = line;
  // The start or the end of a transmission, or of an envelope.
  while (rest.starts_with('\x01') || rest.starts_with('\x03')) rest.remove_prefix(1);
  if (const std::size_t body = rest.find("{4::"); body != std::string_view::npos) {
    rest.remove_prefix(body + 3);
  }
  if (!rest.starts_with(':')) return {};
  const std::string_view tag = rest.substr(1, rest.find(':', 1) - 1);
  if (rest.size() < tag.size() + 2 || std::ranges::count(kSwiftTags, tag) == 0) return {};
  line = rest.substr(tag.size() + 2);
  return tag;
}

// The date with this month and day that is nearest to another.
Day nearest_day(const std::string& month_and_day, absl::CivilDay near, std::uint64_t line) {
  const auto month = static_cast<int>(read_count(month_and_day).value_or(0) / 100);
  const int turn = std::abs(month - near.month()) > 6 ? (month > near.month() ? -1 : 1) : 0;
  return read_day(fmt::format("{}{}", near.year() + turn, month_and_day), line);
}

bool looks_like_iban(std::string_view text) {
  static const RE2 iban(R"([A-Z]{2}\d\d[A-Z\d]{11,30})");
  return RE2::FullMatch({text.data(), text.size()}, iban);
}

class Mt940Reader {
 public:
  explicit Mt940Reader(EntryWriter& out) : out_(out) {}

  void read(std::string_view text) {
    std::uint64_t open_envelope = 0;  // its line
    for (std::uint64_t number = 1; !text.empty(); ++number) {
      std::string_view line = take_line(text);
      if (trim(line) == "-" || line.find('}') != std::string_view::npos) open_envelope = 0;
      if (const std::size_t body = line.rfind("{4:");
          body != std::string_view::npos && line.find('}', body) == std::string_view::npos) {
        open_envelope = number;
      }
      std::string_view value = line;
      const std::string_view tag = take_swift_tag(value);
      if (!tag.empty() && !is_wrapped_text(tag, text)) {
        end_field();
        check_part_size(number, value.size());
        tag_ = tag;
        value_ = value;
        line_ = number;
      } else if (trim(line) == "-" || line.starts_with("-}") || line.starts_with("-\x03") ||
                 line.starts_with("{1:")) {
        end_field();
      } else if (!tag_.empty()) {
        check_part_size(line_, value_.size() + line.size());
        value_.append("\n").append(line);
      }
    }
    end_field();
    // An interim report needs no totals, so nothing else shows where it ends.
    if (open_envelope != 0 && (!out_.statement.opening || open_envelope > out_.statement.line)) {
      out_.report(open_envelope, "the message does not end in -}; it may be cut short");
    }
    end_statement();
  }

 private:
  // A time of day in an entry's text may wrap so that a line begins like a field of the heading.
  [[nodiscard]] bool is_wrapped_text(std::string_view tag, std::string_view rest) const {
    if (tag_ != "86" || !entry_ || tag > "28C") return false;
    for (std::size_t i = 0; i < kMaxEnvelopeLines && !rest.empty(); ++i) {
      std::string_view line = take_line(rest);
      if (const std::string_view next = take_swift_tag(line); !next.empty()) {
        return next == "61" || next.starts_with("62") || next.starts_with("90");
      }
    }
    return false;
  }

  void end_field() {
    const std::string_view tag = std::exchange(tag_, {});
    std::string_view more = value_;
    const std::string_view first = trim(take_line(more));
    if (tag.empty() || tag == "NS") return;
    if (tag == "86") {
      if (entry_) read_mt940_information(value_, *entry_);
      return;
    }
    end_entry();
    Statement& statement = out_.statement;
    const bool is_heading = tag == "25" || tag == "25P" || tag.starts_with("60");
    if (tag == "20" || (is_heading && (statement.opening || out_.entries() > 0))) {
      const std::string account = tag == "20" ? "" : statement.account;
      end_statement();
      statement.account = account;
    }
    if (statement.line == 0) statement.line = line_;
    if (tag.starts_with("25")) {
      statement.account = first;
    } else if (tag.starts_with("28")) {
      const std::size_t slash = std::min(first.find('/'), first.size());
      statement.name = first;
      statement.number = read_count(first.substr(0, slash)).value_or(0);
      statement.page = read_count(first.substr(std::min(slash + 1, first.size()))).value_or(0);
    } else if (tag == "34F") {
      set_currency(first.substr(0, 3));
    } else if (tag.starts_with("60")) {
      statement.opening = read_balance(first);
      statement.follows_a_page = tag == "60M" && statement.page > 1;
      set_currency(statement.opening->currency);
    } else if (tag == "61") {
      begin_entry(first, trim(more));
    } else if (tag.starts_with("62")) {
      statement.closing = read_balance(first);
      statement.precedes_a_page = tag == "62M";
    } else if (tag.starts_with("90")) {
      read_total(tag == "90D", first);
    }
  }

  // Some banks add it to the account, which is then not the one that their other formats name.
  void set_currency(std::string_view currency) {
    Statement& statement = out_.statement;
    statement.currency = currency;
    if (currency.size() != 3 || !statement.account.ends_with(currency)) return;
    std::string_view account = statement.account;
    account = trim(account.substr(0, account.size() - currency.size()));
    if (looks_like_iban(account)) statement.account.resize(account.size());
  }

  [[noreturn]] void refuse(std::string_view value, std::string_view what) const {
    fail_on_line(line_, fmt::format("{} is not {}", in_quotes(value), what));
  }

  [[nodiscard]] Balance read_balance(std::string_view value) const {
    static const RE2 form(R"(([CD])(\d{6})([A-Z]{3})? *(\d[\d,.]*))");
    std::string mark, date, currency, amount;
    if (!RE2::FullMatch({value.data(), value.size()}, form, &mark, &date, &currency, &amount)) {
      refuse(value, "a balance, such as C250314EUR1707,90");
    }
    // A new account's first balance has no day.
    return {negated(read_amount(amount, line_), mark == "D"), currency,
            date == "000000" ? Day() : read_day(date, line_)};
  }

  void read_total(bool is_of_debits, std::string_view value) {
    static const RE2 form(R"((\d+)[A-Z]{3}(\d[\d,.]*))");
    std::string count, sum;
    if (!RE2::FullMatch({value.data(), value.size()}, form, &count, &sum)) {
      refuse(value, "a number of entries and their sum, such as 2EUR75,50");
    }
    out_.check({is_of_debits ? StatedTotal::Of::kDebits : StatedTotal::Of::kCredits, line_,
                read_count(count), read_amount(sum, line_)});
  }

  void begin_entry(std::string_view value, std::string_view supplement) {
    static const RE2 form(
        R"((\d{6})(?:(\d{4})| {4})?([RE]?[CD])[A-Z]? *(\d[\d,.]*)[A-Z].{0,3}(.*))");
    std::string date, booked, mark, amount, references;
    if (!RE2::FullMatch({value.data(), value.size()}, form, &date, &booked, &mark, &amount,
                        &references)) {
      refuse(value, "an entry, such as 2503140314D42,10NTRFR-101");
    }
    Entry& entry = entry_.emplace();
    entry.line = line_;
    entry.is_debit = mark == "D" || mark == "ED" || mark == "RC";
    entry.is_pending = mark.starts_with('E');
    entry.amount = negated(read_amount(amount, line_), entry.is_debit);
    entry.value_date = read_day(date, line_);
    if (!first_given({booked}).empty()) {
      entry.booking_date = nearest_day(booked, *entry.value_date, line_);
    }
    const std::string_view both = references;
    const std::size_t slashes = std::min(both.find("//"), both.size());
    entry.bank_id =
        first_given({out_.unless_a_position(both.substr(std::min(slashes + 2, both.size())))});
    entry.reference = first_given({both.substr(0, slashes)});
    // These say which kind of reference field 86 has.
    for (const std::string_view word : {"EREF", "MARF", "PREF", "KREF", "KREF+"}) {
      if (entry.reference == word) entry.reference.clear();
    }
    supplement_ = supplement;
  }

  void end_entry() {
    if (!entry_) return;
    if (entry_->party_account.empty() && looks_like_iban(supplement_)) {
      entry_->party_account = supplement_;
    } else {
      append_words(entry_->text, supplement_);
    }
    out_.add(*std::exchange(entry_, std::nullopt));
  }

  void end_statement() {
    end_entry();
    const Statement& statement = out_.statement;
    if (statement.opening && !statement.closing) {
      out_.report(statement.line, "the statement has no closing balance; it may be cut short");
    } else if (statement.closing && !statement.opening) {
      out_.report(statement.line, "the statement has no opening balance");
    } else if (statement.line != 0 && statement.currency.empty() && out_.entries() == 0) {
      out_.report(statement.line, "the statement ends in its heading; it may be cut short");
    }
    out_.end_statement();
  }

  EntryWriter& out_;
  std::string_view tag_;  // of the field so far; empty between messages
  std::string value_;
  std::uint64_t line_ = 0;
  std::optional<Entry> entry_;
  std::string supplement_;
};

}  // namespace

std::string_view mt940_name(std::string_view start) {
  bool has_begun = false;
  for (std::size_t i = 0; i < kMaxEnvelopeLines && !start.empty(); ++i) {
    std::string_view line = take_line(start);
    if (line.find('"') != std::string_view::npos && !has_begun) break;  // a message in a cell
    const std::string_view tag = take_swift_tag(line);
    if (has_begun && tag.starts_with("25")) {
      return start.find("\n:34F:") < start.find("\n:6") ? "MT942" : "MT940";
    }
    has_begun |= tag == "20";
  }
  return {};
}

void read_mt940(std::string_view text, EntryWriter& out) { Mt940Reader(out).read(text); }

}  // namespace recon
