#include "match/column_types.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/parallel.h"
#include "base/plain_number.h"
#include "base/text.h"
#include "formats/extract/level.h"
#include "formats/json/canonical.h"
#include "formats/notation/currency.h"
#include "formats/notation/values.h"
#include "formats/rules/yaml_tree.h"
#include "match/file_events.h"

namespace recon {
namespace {

std::optional<Decimal> as_number(std::string_view text) {
  const auto number = Decimal::parse(text);
  return number && !is_code(text) ? number : std::nullopt;
}

std::optional<WideNanos> as_date(std::string_view text) {
  return text.size() >= 10 && text[4] == '-' ? parse_wide_time(text) : std::nullopt;
}

// A spreadsheet turns the code 12E3 into 1.20E+04.
bool has_exponent(std::string_view text) {
  return Decimal::parse(text) && text.find_first_of("eE") != std::string_view::npos;
}

std::optional<Decimal> as_money(std::string_view text) {
  return text.starts_with('{') && canonical_json(text) ? read_money(text) : std::nullopt;
}

// What a column holds, once its notation has been read.
struct Contents {
  bool is_present = false;
  bool has_text = false;
  bool has_dates = false;
  bool has_small_numbers = false;  // which no Unix time since 1973 is
  std::string disguised_date;

  void take(std::string_view text) {
    is_present = true;
    if (has_text || text.empty()) return;
    if (has_small_numbers && text.front() != '0' && PlainNumber::read(text).is_plain()) return;
    const auto number = as_number(text);
    if (!number) {
      (as_date(text) ? has_dates : has_text) = true;
    } else if (!has_small_numbers) {
      if (date_in_disguise(text) != nullptr) disguised_date = text;
      has_small_numbers = !disguised_date.empty() || compare(*number, {100'000'000, 0}) < 0;
    }
  }
};

std::vector<Contents> survey_columns(const SourceFile& file, std::size_t columns,
                                     InferredNotations* notations) {
  std::vector<Contents> contents(columns);
  bool has_events = false;
  visit_events(file, [&](Extraction& event, const RawRecord& record) {
    has_events = true;
    if (notations != nullptr) notations->take(file, event, record.line);
    for (std::size_t i = 0; i < columns; ++i) {
      if (const auto& value = event.values[i]) contents[i].take(trim(*value));
    }
    return true;
  });
  for (Contents& column : contents) column.is_present |= !has_events;
  return contents;
}

}  // namespace

std::vector<ColumnType> find_column_types(const Rule& rule, const std::vector<OpenFile>& files,
                                          InferredNotations& notations, std::size_t threads) {
  if (notations.is_empty()) return {};
  std::vector<std::vector<Contents>> contents(files.size());
  const auto survey_files = [&](InferredNotations* learner) {
    parallel_for(files.size(), threads, [&](std::size_t i) {
      contents[i] = survey_columns(*files[i].file, rule.comparisons.size(), learner);
    });
  };
  survey_files(&notations);
  const std::vector<InferredNotations::Result> results = notations.settle(files);
  std::vector<ColumnType> types(rule.comparisons.size());
  if (std::ranges::any_of(std::span(results).first(types.size()),
                          &InferredNotations::Result::is_rewritten)) {
    survey_files(nullptr);
  }

  for (std::size_t column = 0; column < types.size(); ++column) {
    const auto any_file = [&](bool Contents::*fact) {
      return std::ranges::any_of(contents, [&](const auto& file) { return file[column].*fact; });
    };
    const bool has_dates = any_file(&Contents::has_dates);
    for (std::size_t i = 0; has_dates && i < files.size(); ++i) {
      const std::string& date = contents[i][column].disguised_date;
      if (date.empty() || any_file(&Contents::has_text)) continue;
      throw Error(fmt::format("{}: {} among the dates of {} {}", files[i].file->name(),
                              in_quotes(date), in_quotes(rule.comparisons[column].field),
                              date_in_disguise(date)));
    }
    ColumnType& found = types[column];
    found.has_value = any_file(&Contents::is_present);
    found.is_verbatim = results[column].is_in_doubt;
    found.has_currencies = results[column].has_currencies;
    if (found.is_verbatim || found.has_currencies ||
        (has_dates && any_file(&Contents::has_small_numbers))) {
      continue;
    }
    found.mostly = results[column].type;
    if (any_file(&Contents::has_text)) continue;
    found.type = found.mostly = has_dates ? FieldType::kTime : FieldType::kDecimal;
  }
  return types;
}

void level_text_values(const std::vector<ColumnType>& columns, Extraction& event) {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    auto& value = event.values[i];
    if (!value || columns[i].type != FieldType::kText) continue;
    const std::string_view text = trim(*value);
    if (text.empty()) {
      value.reset();
    } else if (const auto money = columns[i].has_currencies ? as_money(text) : std::nullopt) {
      value = trim(event.captures.new_text() =
                       fmt::format("{} {}", money->reduced().text(), currency_of_money(text)));
    } else if (columns[i].is_verbatim ||
               (columns[i].mostly == FieldType::kText && has_exponent(text))) {
      value = text;
    } else {
      value = level({Captured::Kind::kText, *value}, As::kValue, event.captures).text;
    }
  }
}

}  // namespace recon
