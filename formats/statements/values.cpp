#include "formats/statements/values.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "formats/notation/currency.h"
#include "formats/rules/yaml_tree.h"

namespace recon {

void fail_on_line(std::uint64_t line, std::string_view problem) {
  throw Error(fmt::format("line {}: {}", line, problem));
}

void check_part_size(std::uint64_t line, std::size_t bytes) {
  if (bytes <= kMaxStatementPartBytes) return;
  fail_on_line(line,
               fmt::format("what begins here has more than {} MiB", kMaxStatementPartBytes >> 20));
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

Decimal read_amount(std::string_view text, std::uint64_t line) {
  std::string plain(trim(text));
  std::ranges::replace(plain, ',', '.');
  const bool has_letters = plain.find_first_not_of("+-.0123456789") != std::string::npos;
  const auto amount = has_letters ? std::nullopt : Decimal::parse(plain);
  if (!amount) fail_on_line(line, fmt::format("{} is not an amount", in_quotes(text)));
  return *amount;
}

Day read_day(std::string_view text, std::uint64_t line) {
  text = trim(text);
  if (text.empty()) return {};
  std::string digits(text.substr(0, text.size() > 4 && text[4] == '-' ? 10 : 8));
  if (digits.size() == 10) std::erase(digits, '-');
  if (text.size() == 6) digits.insert(0, digits[0] < '8' ? "20" : "19");
  const auto number = static_cast<int>(digits.size() == 8 ? read_count(digits).value_or(0) : 0);
  const int month = number / 100 % 100;
  const int day = number % 100;
  const absl::CivilDay date(number / 10000, month, day);
  // Interest is reckoned in months of 30 days, and some banks date it so.
  if (month == 2 && (day == 29 || day == 30) && date.month() == 3) return date - date.day();
  if (date.month() != month || date.day() != day) {
    fail_on_line(line, fmt::format("{} is not a date", in_quotes(text)));
  }
  return date;
}

std::optional<std::uint64_t> read_count(std::string_view text) {
  text = trim(text);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return count;
}

Decimal sum_of(const Decimal& left, const Decimal& right) {
  const auto sum = add(left, right);
  if (!sum) throw Error(fmt::format("amounts add up to more than {} digits", Decimal::kMaxDigits));
  return *sum;
}

std::string amount_text(const Decimal& amount, std::string_view currency) {
  const Decimal zero{0, currency_exponent(currency).value_or(2)};
  return add(amount.reduced(), zero).value_or(amount).text();
}

std::string_view first_given(std::initializer_list<std::string_view> references) {
  for (std::string_view reference : references) {
    reference = trim(reference);
    if (reference.find_first_not_of('0') != std::string_view::npos && reference != "NONREF" &&
        reference != "NOTPROVIDED") {
      return reference;
    }
  }
  return {};
}

void append_words(std::string& text, std::string_view more) {
  bool is_new_word = true;
  for (const char c : more) {
    if (absl::ascii_isspace(c)) {
      is_new_word = true;
      continue;
    }
    if (std::exchange(is_new_word, false) && !text.empty()) text += ' ';
    text += c;
  }
}

void NamedTexts::reset(std::uint64_t line) {
  all_.clear();
  bytes_ = 0;
  line_ = line;
}

void NamedTexts::add(std::string path, std::string_view text) {
  text = trim(text);
  if (text.empty()) return;
  check_part_size(line_, bytes_ += sizeof(all_.front()) + path.size() + text.size());
  all_.emplace_back(std::move(path), text);
}

std::string_view NamedTexts::operator[](std::string_view path) const {
  for (const auto& [own, text] : all_) {
    if (own == path) return text;
  }
  return {};
}

std::string NamedTexts::words(std::initializer_list<std::string_view> paths) const {
  std::string joined;
  for (const auto& [own, text] : all_) {
    if (std::ranges::find(paths, std::string_view(own)) != paths.end()) append_words(joined, text);
  }
  return joined;
}

}  // namespace recon
