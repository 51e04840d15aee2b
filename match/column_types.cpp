#include "match/column_types.h"

#include <absl/strings/ascii.h>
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

}  // namespace

void ColumnTypeFinder::Contents::take(std::string_view text) {
  if (!is_present) is_present = true;
  if (text.empty()) return;
  if (has_small_numbers && text.front() != '0' && PlainNumber::read(text).is_plain()) return;
  const auto number = as_number(text);
  if (!number) {
    (as_date(text) ? has_dates : has_text) = true;
  } else if (!has_small_numbers) {
    if (date_in_disguise(text) != nullptr) disguised_date = text;
    has_small_numbers =
        !disguised_date.empty() || compare(*number, {100'000'000, 0}) < 0 || !parse_wide_time(text);
  }
}

void ColumnTypeFinder::FileContents::take(const Extraction& event,
                                          std::span<const ColumnSurvey::Plain> seen) {
  using Plain = ColumnSurvey::Plain;
  if (!has_events) has_events = true;  // a store would take the cache line from other threads
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Contents& column = columns[i];
    const Plain plain = seen.empty() ? Plain::kUnknown : seen[i];
    if (column.has_text || (plain == Plain::kNumber && column.has_small_numbers) ||
        (plain == Plain::kTime && column.has_dates)) {
      continue;
    }
    if (const auto& value = event.values[i]) column.take(trim(*value));
  }
}

ColumnTypeFinder::ColumnTypeFinder(const Rule& rule, const std::vector<OpenFile>& files,
                                   InferredNotations& notations)
    : rule_(rule),
      files_(files),
      notations_(notations),
      contents_(files.size(), {std::vector<Contents>(rule.comparisons.size())}) {}

std::vector<ColumnType> ColumnTypeFinder::guess() const {
  constexpr int kRows = 1000;
  FileContents first{std::vector<Contents>(rule_.comparisons.size())};
  for (const OpenFile& each : files_) {
    int rows = 0;
    visit_events(*each.file, [&](const Extraction& event, const RawRecord& /*record*/) {
      first.take(event);
      return ++rows < kRows;
    });
  }
  std::vector<ColumnType> types;
  types.reserve(first.columns.size());
  for (const Contents& column : first.columns)
    types.push_back({column.has_text ? FieldType::kText : FieldType::kDecimal});
  return types;
}

void ColumnTypeFinder::take(Extraction& event, Origin origin) {
  const auto seen = notations_.take(*files_[origin.place].file, event, origin.position);
  contents_[origin.place].take(event, seen);
}

void ColumnTypeFinder::read(std::size_t threads) {
  parallel_for(files_.size(), threads, [this](std::size_t place) {
    contents_[place] = {std::vector<Contents>(rule_.comparisons.size())};
    visit_events(*files_[place].file, [&](Extraction& event, const RawRecord& record) {
      const Origin origin(static_cast<std::uint32_t>(place), record.line);
      is_rewritten_ ? contents_[place].take(event) : take(event, origin);
      return true;
    });
  });
}

std::vector<ColumnType> ColumnTypeFinder::settle(std::size_t threads) {
  const std::vector<InferredNotations::Result> results = notations_.settle(files_);
  const auto compared = std::span(results).first(rule_.comparisons.size());
  is_rewritten_ = std::ranges::any_of(results, &InferredNotations::Result::is_rewritten);
  if (std::ranges::any_of(compared, &InferredNotations::Result::is_rewritten)) read(threads);
  for (const InferredNotations::Result& result : compared)
    types_.push_back(type_of(types_.size(), result));
  return types_;
}

ColumnType ColumnTypeFinder::type_of(std::size_t column,
                                     const InferredNotations::Result& notation) const {
  const auto any_file = [&](bool Contents::*fact) {
    return std::ranges::any_of(
        contents_, [&](const FileContents& file) { return file.columns[column].*fact; });
  };
  const bool has_dates = any_file(&Contents::has_dates);
  for (std::size_t i = 0; has_dates && i < files_.size(); ++i) {
    const std::string& date = contents_[i].columns[column].disguised_date;
    if (date.empty() || any_file(&Contents::has_text)) continue;
    throw Error(fmt::format("{}: {} among the dates of {} {}", files_[i].file->name(),
                            in_quotes(date), in_quotes(rule_.comparisons[column].field),
                            date_in_disguise(date)));
  }
  ColumnType found{.is_verbatim = notation.is_in_doubt,
                   .has_value = any_file(&Contents::is_present) ||
                                !std::ranges::all_of(contents_, &FileContents::has_events),
                   .has_currencies = notation.has_currencies};
  if (found.is_verbatim || found.has_currencies ||
      (has_dates && any_file(&Contents::has_small_numbers))) {
    return found;
  }
  found.mostly = notation.type;
  if (!any_file(&Contents::has_text))
    found.type = found.mostly = has_dates ? FieldType::kTime : FieldType::kDecimal;
  return found;
}

bool ColumnTypeFinder::confirms(const std::vector<ColumnType>& guessed) const {
  const auto levels_alike = [](const ColumnType& guess, const ColumnType& found) {
    if (guess.type != FieldType::kText) return found.type != FieldType::kText;
    return found.mostly == FieldType::kText && !found.is_verbatim && !found.has_currencies;
  };
  return !is_rewritten_ && std::ranges::equal(guessed, types_, levels_alike);
}

void level_text_values(const std::vector<ColumnType>& columns, Extraction& event) {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    auto& value = event.values[i];
    if (!value || columns[i].type != FieldType::kText) continue;
    const std::string_view text = trim(*value);
    // Neither a number, a time nor JSON begins with a capital.
    if (!text.empty() && absl::ascii_isupper(text.front()) && !columns[i].is_verbatim) continue;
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
