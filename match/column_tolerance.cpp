#include "match/column_tolerance.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace recon {
namespace {

std::string_view values_of(FieldType type) {
  return type == FieldType::kTime ? "times" : "numbers";
}

// An id that is one off is another id.
bool is_named_as_id(const std::string& name) {
  return name == "id" || name.ends_with("Id") || name.ends_with("_ID") || name == "ID" ||
         (name.ends_with("id") && !absl::ascii_isalpha(name[name.size() - 3]));
}

}  // namespace

ColumnTolerance::ColumnTolerance(const std::string& typed, std::string_view flag)
    : option(fmt::format("{} {}", flag, typed)) {
  const std::size_t equals = typed.rfind('=');
  if (equals != std::string::npos) column = typed.substr(0, equals);
  std::string span = typed.substr(equals + 1);
  tolerance.is_percent = span.ends_with('%');
  if (tolerance.is_percent) span.pop_back();
  if (const auto amount = Decimal::parse(span); amount && amount->units >= 0) {
    tolerance.amount = *amount;
  } else if (const auto duration = parse_duration(span); duration && !tolerance.is_percent) {
    type = FieldType::kTime;
    tolerance.amount = Decimal{.units = *duration, .scale = 9}.reduced();
  } else {
    throw Error(fmt::format(
        "{} is '{}'; give an amount, a percentage or a duration, as in total=0.01, fee=0.5% or "
        "booked=2d",
        flag, typed));
  }
}

// A few words among its values do not keep a column that is named from its tolerance.
void ColumnTolerance::make_fit(ColumnType& found, std::vector<std::string>& notes) const {
  if (found.type == type) return;
  if (found.is_verbatim) {
    throw Error(fmt::format("{}: the notation of '{}' is in doubt; set `{}`", option, column,
                            type == FieldType::kTime ? "time_format" : "decimal_mark"));
  }
  if (found.mostly != type) {
    throw Error(
        fmt::format("{} is for {}, which '{}' does not hold; times take a duration such as 2m, "
                    "numbers an amount or a percentage, and text none",
                    option, values_of(type), column));
  }
  found.type = type;
  notes.push_back(fmt::format("'{}' was compared as {}, so the words in it agree with nothing",
                              column, values_of(type)));
}

std::vector<Tolerance> share_out_tolerances(std::vector<ColumnTolerance> given,
                                            const std::vector<ColumnNames>& columns,
                                            std::vector<ColumnType>& types,
                                            std::vector<std::string>& notes) {
  std::ranges::stable_partition(given, [](const auto& each) { return !each.column.empty(); });
  std::vector<Tolerance> tolerances(columns.size());
  std::vector<bool> is_set(columns.size());
  for (const ColumnTolerance& each : given) {
    const bool is_for_all = each.column.empty();
    // A name as it is written comes before those that are only alike.
    const auto exact = std::ranges::find_if(columns, [&each](const ColumnNames& names) {
      return std::ranges::count(names, each.column) > 0;
    });
    std::vector<std::string> names;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      bool fits = types[i].type == each.type && std::ranges::none_of(columns[i], is_named_as_id);
      if (!is_for_all) {
        fits = exact != columns.end() ? columns[i] == *exact : is_called(columns[i], each.column);
      }
      if (!fits || is_set[i]) continue;
      each.make_fit(types[i], notes);
      tolerances[i] = each.tolerance;
      is_set[i] = true;
      names.push_back(columns[i].front());
    }
    if (names.empty()) {
      throw Error(fmt::format(
          "{} applies to nothing: it needs a compared column {} that has no other", each.option,
          is_for_all ? fmt::format("of {}", values_of(each.type)) : "of that name"));
    }
    if (!is_for_all || columns.size() == 1) continue;
    notes.push_back(fmt::format("{} applied to {}", each.option, listed_names(names)));
  }
  return tolerances;
}

}  // namespace recon
