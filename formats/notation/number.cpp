#include <absl/strings/ascii.h>

#include <algorithm>
#include <span>

#include "base/decimal.h"
#include "base/text.h"
#include "formats/notation/values.h"

namespace recon {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::size_t kMaxNumberBytes = 160;
constexpr std::string_view kDigits = "0123456789";
constexpr std::array<std::string_view, 6> kSpaces = {" ",      "\t",     "\u00a0",
                                                     "\u202f", "\u2009", "\u2007"};
constexpr std::array<std::string_view, 4> kApostrophes = {"'", "\u2019", "\u02bc", "\u00b4"};
constexpr std::array<std::string_view, 3> kMinuses = {"-", "\u2212", "\u2013"};

// Not just any three capitals, or INV123 would be an amount.
constexpr std::string_view kCodes =
    "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTC BTN "
    "BWP BYN BZD CAD CDF CHF CLP CNH CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD "
    "FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY "
    "KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU "
    "MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD "
    "RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD "
    "TWD TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG";

struct Sign {
  std::string_view text;
  std::string_view codes;
};
constexpr std::string_view kCrowns = "DKK ISK NOK SEK";
// One that begins or ends with another comes before it.
constexpr auto kSigns =
    std::to_array<Sign>({{"US$", "USD"},
                         {"CA$", "CAD"},
                         {"AU$", "AUD"},
                         {"NZ$", "NZD"},
                         {"HK$", "HKD"},
                         {"MX$", "MXN"},
                         {"NT$", "TWD"},
                         {"R$", "BRL"},
                         {"C$", "CAD"},
                         {"A$", "AUD"},
                         {"S$", "SGD"},
                         {"€", "EUR"},
                         {"£", "GBP"},
                         {"¥", "CNY JPY"},
                         {"￥", "CNY JPY"},
                         {"\\", "JPY KRW"},  // the byte of their signs in Shift_JIS and EUC-KR
                         {"円", "JPY"},
                         {"元", "CNY"},
                         {"₹", "INR"},
                         {"Rs.", "INR LKR NPR PKR"},
                         {"Rs", "INR LKR NPR PKR"},
                         {"₩", "KRW"},
                         {"₽", "RUB"},
                         {"₺", "TRY"},
                         {"₴", "UAH"},
                         {"₪", "ILS"},
                         {"₫", "VND"},
                         {"₦", "NGN"},
                         {"₱", "PHP"},
                         {"฿", "THB"},
                         {"zł", "PLN"},
                         {"Kč", "CZK"},
                         {"Ft", "HUF"},
                         {"Fr.", "CHF"},
                         {"Rp", "IDR"},
                         {"kr.", kCrowns},
                         {"kr", kCrowns},
                         {"$", "USD ARS AUD BRL CAD CLP COP HKD MXN NZD SGD TWD"}});

// Takes what surrounds the digits off both ends of a text.
class Peeler {
 public:
  explicit Peeler(std::string_view text) : rest_(text) {
    while (peel()) {
    }
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] std::string_view currency() const { return currency_; }
  [[nodiscard]] bool is_negative() const { return is_negative_; }

 private:
  bool take(std::string_view word) {
    if (rest_.starts_with(word)) {
      rest_.remove_prefix(word.size());
    } else if (rest_.ends_with(word)) {
      rest_.remove_suffix(word.size());
    } else {
      return false;
    }
    return true;
  }
  bool take_any(Words words) {
    return std::ranges::any_of(words, [this](std::string_view word) { return take(word); });
  }

  bool peel() {
    if (rest_.empty()) return false;
    if (absl::ascii_isdigit(rest_.front()) && absl::ascii_isdigit(rest_.back())) return false;
    return take_any(kSpaces) || (!has_sign_ && take_sign()) ||
           (currency_.empty() && take_currency());
  }

  bool take_sign() {
    if (rest_.starts_with('(') && rest_.ends_with(')')) {
      rest_ = rest_.substr(1, rest_.size() - 2);
      is_negative_ = true;
    } else {
      is_negative_ = take_any(kMinuses);
    }
    has_sign_ = is_negative_ || take("+");
    return has_sign_;
  }

  bool take_currency() {
    for (const auto& [text, codes] : kSigns) {
      if ((text == "\\" && !rest_.starts_with(text)) || !take(text)) continue;
      currency_ = codes;
      return true;
    }
    if (rest_.size() <= 3) return false;
    for (const std::string_view code : {rest_.substr(0, 3), rest_.substr(rest_.size() - 3)}) {
      if (!std::ranges::all_of(code, absl::ascii_isupper)) continue;
      const std::size_t at = kCodes.find(code);
      if (at == std::string_view::npos) continue;
      currency_ = kCodes.substr(at, 3);
      return take(code);
    }
    return false;
  }

  std::string_view rest_;
  std::string_view currency_;
  bool has_sign_ = false;
  bool is_negative_ = false;
};

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

std::string_view group_separator(std::string_view text, char mark) {
  if (text.starts_with(mark == '.' ? ',' : '.')) return text.substr(0, 1);
  for (const Words words : {Words(kSpaces), Words(kApostrophes)}) {
    for (const std::string_view word : words) {
      if (text.starts_with(word)) return word;
    }
  }
  return {};
}

// After the first group, which `digits` holds: 1,234,567 or, as in India, 12,34,567.
bool take_groups(std::string_view& text, std::string_view separator, std::string& digits) {
  const std::size_t first = digits.size();
  if (first == 0 || first > 3 || digits.front() == '0') return false;
  std::size_t inner = 0;  // the size of those between the first and the last
  std::size_t last = 0;
  while (text.starts_with(separator)) {
    if (inner != 0 && last != inner) return false;
    inner = last;
    text.remove_prefix(separator.size());
    const std::string_view group = take_digits(text);
    if (group.empty()) return false;
    last = group.size();
    digits += group;
  }
  return last == 3 && (inner == 0 || inner == 3 || (inner == 2 && first <= 2 && separator == ","));
}

std::string read_with_mark(const Peeler& number, char mark) {
  std::string_view text = number.rest();
  std::string plain(take_digits(text));
  const std::string_view separator = group_separator(text, mark);
  if (!separator.empty() && !take_groups(text, separator, plain)) return {};
  if (text.starts_with(mark)) {
    text.remove_prefix(1);
    const std::string_view fraction = take_digits(text);
    if (fraction.empty()) return {};
    plain.append(".").append(fraction);
  }
  const bool has_exponent = separator.empty() && (text.starts_with('e') || text.starts_with('E'));
  if (!text.empty() && !has_exponent) return {};
  auto value = Decimal::parse(plain.append(text));
  if (!value) return {};
  if (number.is_negative()) value->units = -value->units;
  return value->text();
}

Readings read_both_ways(std::string_view text) {
  const Peeler number(text);
  Readings readings{{read_with_mark(number, '.'), read_with_mark(number, ',')}, number.currency()};
  if (!readings.is_read()) {
    if (const auto plain = Decimal::parse(text)) readings.ways[0] = plain->text();  // as in "5."
  }
  return readings;
}

// East Asian keyboards type U+FF01 to U+FF3F for digits, marks and capitals.
std::string without_full_width(std::string_view text) {
  std::string narrow;
  for (; !text.empty(); text.remove_prefix(1)) {
    const bool is_wide = text.size() >= 3 && text.starts_with("\xef\xbc");
    if (is_wide) text.remove_prefix(2);
    narrow += is_wide ? static_cast<char>((text.front() & 0x3f) + ' ') : text.front();
  }
  return narrow;
}

const char* damage_of(std::string_view written) {
  const std::string capitals = absl::AsciiStrToUpper(std::string(written));
  const std::string_view text = capitals;
  const auto is_number_with = [text](std::string_view word) {
    return (text.ends_with(word) &&
            read_both_ways(text.substr(0, text.size() - word.size())).is_read()) ||
           (text.starts_with(word) && read_both_ways(text.substr(word.size())).is_read());
  };
  if (is_number_with("%")) {
    return "is a percentage, which may stand for itself or for a hundredth of it; read the "
           "number with `regex`, as in {path: rate, regex: '(.*)%'}, or compare it as text";
  }
  if (std::ranges::any_of(std::array{"CR", "DR", "DB", "CR.", "DR."}, is_number_with)) {
    return "is marked as a credit or a debit, and which of them is negative depends on whose books "
           "these are; list each mark under `negative` or `positive`, as in {path: amount, "
           "negative: DR, positive: CR}";
  }
  return nullptr;
}

}  // namespace

Readings read_number(std::string_view written) {
  written = trim(written);
  if (written.size() > kMaxNumberBytes) return {};
  const std::string text = without_full_width(written);
  if (text.find_first_of(kDigits) == std::string::npos) return {};
  Readings readings = read_both_ways(text);
  return readings.is_read() ? readings : Readings{.damage = damage_of(text)};
}

bool may_be_one_currency(std::string_view left, std::string_view right) {
  for (std::size_t at = 0; at < left.size(); at += 4) {
    if (right.find(left.substr(at, 3)) != std::string_view::npos) return true;
  }
  return false;
}

bool is_code(std::string_view text) {
  text = trim(text);
  if (text.size() < 2) return false;
  if ((text.front() == '0' || text.front() == '+') &&
      text.find_first_not_of("0123456789 ", 1) == std::string_view::npos) {
    return true;
  }
  const bool has_letter = absl::ascii_isalpha(text.front()) || absl::ascii_isalpha(text.back());
  if ((!has_letter && text.back() != '+') || text.find('$') != std::string_view::npos) return false;
  const std::size_t first = text.find_first_of(kDigits);
  if (first == std::string_view::npos) return false;
  const std::string_view digits = text.substr(first, text.find_last_of(kDigits) + 1 - first);
  const bool has_mark = digits.find_first_of(".,") != std::string_view::npos;
  if (!has_letter) return !has_mark;
  if (Peeler(text).currency().empty()) return false;
  const bool has_space = std::ranges::any_of(kSpaces, [text](std::string_view space) {
    return text.find(space) != std::string_view::npos;
  });
  return (digits.size() > 1 && digits[0] == '0' && absl::ascii_isdigit(digits[1])) ||
         !(has_mark || has_space);
}

}  // namespace recon
