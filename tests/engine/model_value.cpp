#include "tests/engine/model_value.h"

#include <algorithm>
#include <cctype>

#include "engine/record.h"

namespace recon::model {
namespace {

mpz_class ten_to(int exponent) {
  mpz_class power;
  mpz_ui_pow_ui(power.get_mpz_t(), 10, static_cast<unsigned long>(exponent));
  return power;
}

std::string without_spaces(const std::string& text) {
  const auto first = text.find_first_not_of(' ');
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(' ') - first + 1);
}

std::optional<mpq_class> read_time(const std::string& text) {
  const std::string minute = "2026-01-01T00:00:";
  if (text.starts_with(minute) && text.ends_with('Z')) {
    const auto seconds = read_number(text.substr(minute.size(), text.size() - minute.size() - 1));
    if (seconds) return mpq_class(seconds->value + 1'767'225'600);
  }
  const auto number = read_number(text);
  if (!number) return std::nullopt;
  return number->value < ten_to(11) ? number->value : mpq_class(number->value / 1000);
}

std::string folded(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  for (const auto& [from, to] : {std::pair{"ß", "ss"}, std::pair{"É", "é"}}) {
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at)) {
      text.replace(at, 2, to);
    }
  }
  return text;
}

}  // namespace

bool fits(const Number& number) {
  return number.scale <= 38 && abs(number.value) * ten_to(number.scale) < ten_to(38);
}

std::optional<Number> read_number(const std::string& text) {
  std::string digits = without_spaces(text);
  int scale = 0;
  if (digits.find_first_not_of("+-.0123456789e") != std::string::npos) return std::nullopt;
  if (const auto at = digits.find('e'); at != std::string::npos) {
    scale = -std::stoi(digits.substr(at + 1));
    digits.erase(at);
  }
  if (const auto at = digits.find('.'); at != std::string::npos) {
    digits.erase(at, 1);
    scale += static_cast<int>(digits.size() - at);
  }
  if (digits.starts_with('+')) digits.erase(0, 1);
  mpz_class units;
  if (units.set_str(digits, 10) != 0) return std::nullopt;
  Number number{mpq_class(units * ten_to(std::max(-scale, 0))) / ten_to(std::max(scale, 0)),
                std::max(scale, 0)};
  if (!fits(number)) return std::nullopt;
  return number;
}

std::string print_number(const Number& number) {
  const auto scale = static_cast<std::size_t>(number.scale);
  std::string digits = mpq_class(abs(number.value) * ten_to(number.scale)).get_str();
  while (digits.size() <= scale) digits.insert(0, "0");
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return (number.value < 0 ? "-" : "") + digits;
}

std::optional<mpq_class> read_order(const Text& text) {
  if (!text) return std::nullopt;
  if (const auto number = read_number(*text)) return number->value;
  return read_time(*text);
}

bool Value::operator==(const Value& other) const {
  return kind == other.kind && number.value == other.number.value && text == other.text;
}

bool Value::operator<(const Value& other) const {
  if (kind != other.kind) return kind < other.kind;
  if (number.value != other.number.value) return number.value < other.number.value;
  return text < other.text;
}

Value read_value(const Text& written, const Comparison* comparison) {
  using Kind = Value::Kind;
  if (!written) return {};
  if (comparison == nullptr || comparison->type == FieldType::kText) {
    const bool fold = comparison != nullptr && comparison->ignore_case;
    return {Kind::kReadable, {}, fold ? folded(*written) : *written, written};
  }
  if (written->size() > kMaxValueBytes) return {Kind::kUnreadable, {}, *written, written};
  const std::string bare = without_spaces(*written);
  if (bare.empty()) return {};
  if (comparison->type == FieldType::kTime) {
    if (const auto time = read_time(bare)) return {Kind::kReadable, {*time, 0}, "", written};
  } else if (const auto number = read_number(bare)) {
    return {Kind::kReadable, *number, "", print_number(*number)};
  }
  return {Kind::kUnreadable, {}, *written, written};
}

bool agree(const std::vector<Value>& values, const Comparison& comparison) {
  if (values.size() < 2) return true;
  std::size_t nulls = 0;
  for (const Value& value : values) {
    if (value.kind == Value::Kind::kUnreadable) return false;
    if (value.kind == Value::Kind::kNull) ++nulls;
  }
  if (nulls > 0) return comparison.nulls_equal && nulls == values.size();

  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  if (comparison.type == FieldType::kText) return *low == *high;
  const Decimal& amount = comparison.tolerance.amount;
  mpq_class allowed = mpq_class(static_cast<long>(amount.units)) / ten_to(amount.scale);
  if (comparison.tolerance.is_percent) {
    allowed *= std::max<mpq_class>(abs(low->number.value), abs(high->number.value)) / 100;
  }
  return high->number.value - low->number.value <= allowed;
}

}  // namespace recon::model
