#include "formats/extract/level.h"

#include "base/decimal.h"
#include "base/text.h"
#include "formats/extract/refinement.h"
#include "formats/json/canonical.h"
#include "formats/notation/currency.h"
#include "formats/notation/values.h"

namespace recon {
namespace {

std::optional<Decimal> number_to_level(const Captured& value, std::string_view text, As as) {
  if (as == As::kValue) {
    const auto number = Decimal::parse(text);
    return number && !is_code(text) ? number : std::nullopt;
  }
  if (as != As::kDecimal) return std::nullopt;
  if (value.kind == Captured::Kind::kObject) return read_money(text);
  // Many numbers are shortened to the same one, for which a key is rejected.
  if (value.kind == Captured::Kind::kText && has_lost_digits(text)) return std::nullopt;
  return Decimal::parse(text);
}

std::string time_to_level(std::string_view text, As as) {
  const bool may_be_time = as == As::kValue
                               ? text.size() >= 10 && text[4] == '-'
                               : as != As::kDecimal && date_in_disguise(text) == nullptr;
  const auto time = may_be_time ? parse_wide_time(text) : std::nullopt;
  const std::string exact = time ? exact_time_text(*time) : std::string();
  return exact.substr(0, as == As::kDate ? exact.find('T') : exact.find("T00:00:00Z"));
}

}  // namespace

Captured level(const Captured& value, As as, Captures& captures) {
  if (value.is_null()) return value;
  const std::string_view text = trim(value.text);
  if (text.empty()) return {Captured::Kind::kNull, "null"};
  if (as == As::kValue && static_cast<unsigned char>(text.front()) > '9') {
    const auto json = canonical_json(text);
    return json ? Captured{value.kind, captures.new_text() = *json} : value;
  }
  if (const auto number = number_to_level(value, text, as)) {
    return {Captured::Kind::kNumber, captures.new_text() = number->reduced().text()};
  }
  if (const std::string time = time_to_level(text, as); !time.empty()) {
    return {Captured::Kind::kText, captures.new_text() = time};
  }
  return as == As::kValue ? value : Captured{value.kind, text};
}

}  // namespace recon
