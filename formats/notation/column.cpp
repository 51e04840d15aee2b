#include "formats/notation/column.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "formats/extract/refinement.h"
#include "formats/notation/reader.h"
#include "formats/notation/survey.h"
#include "formats/rules/yaml_tree.h"

namespace recon {

ColumnNotation::ColumnNotation(std::string column_name, FieldType column_type,
                               const NotationSettings& settings, const TimeReader& times)
    : name(std::move(column_name)), type(column_type), settings_(&settings), times_(&times) {
  const auto& names = type == FieldType::kTime ? kDateOrders : kDecimalMarks;
  const auto found = std::ranges::find(names, setting());
  if (found != names.end()) way = static_cast<Way>(found - names.begin());
}

bool ColumnNotation::stays_as_written(std::string_view text, bool is_number) const {
  if (type == FieldType::kDecimal) {
    return is_number || std::ranges::all_of(text, absl::ascii_isdigit) || has_odd_cells ||
           (way == Way::kPoint && Decimal::parse(text)) || (is_inferred && is_code(text));
  }
  if (is_order && Decimal::parse(text)) return true;
  if (has_odd_cells && !parse_wide_time(text)) return true;
  if (!is_inferred || times_->claims_number(text)) return false;
  // What looks like a date among Unix times is left for the caller to ask about.
  const bool is_in_doubt = times_->unix_digits() != 0 && date_in_disguise(text) != nullptr;
  return is_code(text) || (Decimal::parse(text) && (!times_->reads_numbers() || is_in_doubt));
}

// What is wrong with the value, to complete a sentence, or nothing.
std::string ColumnNotation::misfit(std::string_view text, const Readings& readings) const {
  const std::string_view setting_name = type == FieldType::kTime ? "time_format" : "decimal_mark";
  if (is_inferred && !readings.is_read()) return {};
  if (readings.damage != nullptr) return readings.damage;
  if (is_set() && std::ranges::any_of(text, absl::ascii_isdigit)) {
    const bool may_have_own = type == FieldType::kTime && !is_inferred && !has_own_format;
    return fmt::format("does not fit `{}: {}`{}", setting_name, in_quotes(setting()),
                       may_have_own ? "; a value may have its own beside its `path`" : "");
  }
  if (!readings.is_read()) return {};  // such as n/a, which agrees with nothing
  if (!way) return doubt_about(readings, type);
  return fmt::format("is not written with {} like the rest of its column; mend it, or set `{}`",
                     way_words(*way, type), setting_name);
}

Captured ColumnNotation::read(const Captured& value, Captures& captures) const {
  const std::string_view text = trim(value.text);
  const bool is_number = value.kind == Captured::Kind::kNumber;
  if (stays_as_written(text, is_number)) return value;
  const bool is_time = type == FieldType::kTime;
  const Readings readings = !is_time    ? read_number(text)
                            : is_number ? times_->read_json_number(text)
                                        : times_->read(text);
  const auto& [first, second] = readings.ways;
  std::string_view plain;
  if (way) {
    plain = readings.in(*way);
  } else if (first.empty() || second.empty() || first == second) {
    plain = first.empty() ? second : first;
  }
  std::string problem;
  if (plain.empty()) {
    problem = misfit(text, readings);
  } else if (const char* disguise =
                 is_time && !counts_seconds ? date_in_disguise(plain) : nullptr) {
    problem = std::string(disguise).append(kOrUnixAdvice);
  } else if (is_number && !has_own_format && times_->unix_digits() > 10 && text.size() == 5 &&
             date_in_disguise(text) != nullptr) {
    // As Debezium writes a date among its timestamps.
    problem = fmt::format(
        "looks like a count of days, and not like {}; say which it is for this value alone, as in "
        "{{path: {}, time_format: unix_days}}",
        setting(), in_quotes(name));
  }
  if (!problem.empty()) {
    throw UnreadableValue(fmt::format("{} in '{}' {}", in_quotes(value.text), name, problem));
  }
  if (plain.empty()) return value;
  return {is_time ? Captured::Kind::kText : Captured::Kind::kNumber, captures.new_text() = plain};
}

bool depends_on_column(std::string_view text, FieldType type) {
  if (std::ranges::none_of(text, absl::ascii_isdigit)) return false;
  if (type == FieldType::kDecimal) {
    return !Decimal::parse(text) || NotationReader::has_thousandths(text);
  }
  return !parse_wide_time(text) || date_in_disguise(text) != nullptr ||
         text.find("E+") != std::string_view::npos;
}

}  // namespace recon
