#include "formats/notation/survey.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/plain_number.h"
#include "base/text.h"
#include "formats/notation/reader.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

// Whether some cell of rows that no comma separates can only be a number with a decimal comma.
bool shows_decimal_comma(std::string_view rows, char separator) {
  if (separator == ',') return false;
  const std::string ends = {separator, '\n', '"'};
  for (std::size_t at = rows.find(','); at != std::string_view::npos; at = rows.find(',', at)) {
    const std::size_t begin = rows.find_last_of(ends, at) + 1;
    at = rows.find_first_of(ends, at);
    const Readings readings = read_number(rows.substr(begin, at - begin));
    if (readings.is_read() && readings.in(Way::kPoint).empty()) return true;
  }
  return false;
}

}  // namespace

struct ColumnSurvey::Cell {
  std::string_view text;
  std::uint64_t line = 0;
  absl::FunctionRef<bool()> counts;

  [[nodiscard]] Example example() const { return {std::string(text), line}; }
};

ColumnSurvey::ColumnSurvey(std::string name, std::optional<FieldType> type, const TimeReader& times)
    : name_(std::move(name)),
      type_(type),
      reader_(&times),
      may_claim_numbers_(times.may_claim_numbers()) {}

ColumnSurvey::Plain ColumnSurvey::take_any(std::string_view text, std::uint64_t line,
                                           absl::FunctionRef<bool()> counts) {
  const Cell cell{trim(text), line, counts};
  if (cell.text.empty()) return Plain::kUnknown;
  if (type_ == FieldType::kDecimal) {
    take_number(cell);
  } else if (type_ == FieldType::kTime) {
    take_time(cell);
  } else if (has_enough_texts()) {
    ++texts_;
  } else if (const bool is_time =
                 cell.text.size() >= 10 && cell.text[4] == '-' && parse_wide_time(cell.text);
             is_time || NotationReader::looks_like_timestamp(cell.text)) {
    ++times_.values;
    ++times_.plain_values;
    if (is_time) return Plain::kTime;
  } else if (reader_->claims_number(cell.text)) {
    take_time(cell);
  } else if (is_code(cell.text) || !(take_number(cell) || take_time(cell))) {
    ++texts_;
  }
  return Plain::kUnknown;
}

void ColumnSurvey::note(Evidence& evidence, const Readings& readings, const Cell& cell) {
  if (readings.damage != nullptr && type_ && !evidence.damaged && cell.counts()) {
    evidence.damaged = cell.example();
    evidence.damage = readings.damage;
    evidence.is_plain = false;
  }
  if (readings.damage != nullptr && type_) ++evidence.odd_values;
  if (!readings.is_read()) return;
  ++evidence.values;
  const auto& [first, second] = readings.ways;
  const bool is_plain = &evidence == &numbers_ ? Decimal::parse(cell.text).has_value()
                                               : parse_wide_time(cell.text).has_value();
  evidence.is_plain &= is_plain;
  ++(is_plain ? evidence.plain_values : evidence.odd_values);
  evidence.has_a_plain_doubt |= is_plain && !first.empty() && !second.empty() && first != second;
  if (first.empty() || second.empty()) {
    Example& proof = evidence.proofs[first.empty() ? 1 : 0];
    if (!proof) proof = cell.example();
  } else if (first != second && (!evidence.doubt || (evidence.has_plain_doubts && !is_plain)) &&
             cell.counts()) {
    evidence.doubt = cell.example();
    evidence.has_plain_doubts = is_plain;
  }
}

bool ColumnSurvey::take_number(const Cell& cell) {
  if (is_usual_number(cell.text)) {
    count_number();
    return true;
  }
  const Readings readings = read_number(cell.text);
  note(numbers_, readings, cell);
  if (readings.currency.empty() || currencies_[1]) return readings.is_read();
  const bool is_new = currency_.empty() || !may_be_one_currency(currency_, readings.currency);
  if (is_new && cell.counts()) {
    currencies_[currency_.empty() ? 0 : 1] = cell.example();
    currency_ = readings.currency;
  } else if (!is_new && readings.currency.size() < currency_.size()) {
    currency_ = readings.currency;
  }
  return true;
}

bool ColumnSurvey::take_time(const Cell& cell) {
  const Readings readings = reader_->read(cell.text);
  note(times_, readings, cell);
  if (readings.damage != nullptr && !type_ && unsettled_times_++ == 0)
    unsettled_time_ = cell.example();
  const PlainNumber count = PlainNumber::read(readings.ways[0]);
  if (count.is_plain() && count.units != 0) {
    const bool is_disguised = date_in_disguise(cell.text, kLeastSpreadsheetDays) != nullptr;
    const std::size_t digits = std::min(readings.ways[0].find('.'), readings.ways[0].size());
    if (is_disguised || digits <= 8 || digits == 12) ++small_numbers_;
    if (is_disguised) {
      ++disguised_count_;
      ++times_.odd_values;
      --times_.plain_values;
    }
    if (is_disguised && !disguised_ && cell.counts()) disguised_ = cell.example();
    if (disguised_) times_.is_plain = false;
  }
  return readings.is_read();
}

FieldType ColumnSurvey::type() const {
  if (type_) return *type_;
  // Amounts in several currencies are compared with them.
  if (texts_ > std::max(numbers_.values, times_.values) || currencies_[1]) return FieldType::kText;
  return times_.values > numbers_.values ? FieldType::kTime : FieldType::kDecimal;
}

FieldType ColumnSurvey::common_type(std::span<const ColumnSurvey* const> files) {
  std::uint64_t texts = 0;
  std::uint64_t unsettled = 0;
  std::uint64_t values = 0;
  std::uint64_t times = 0;
  std::uint64_t amounts = 0;  // unlike plain numbers, which may be Unix times
  bool has_times = false;
  for (const ColumnSurvey* file : files) {
    if (file->currencies_[1]) return FieldType::kText;
    (file->awaits_time_setting() ? unsettled : texts) += file->texts_;
    values += std::max(file->numbers_.values, file->times_.values);
    times += file->times_.values;
    amounts += file->numbers_.odd_values;
    has_times |= file->times_.values > file->numbers_.values;
  }
  if (texts + (has_times ? 0 : unsettled) > values) return FieldType::kText;
  return has_times && times > amounts ? FieldType::kTime : FieldType::kDecimal;
}

ColumnSurvey ColumnSurvey::as(FieldType type) const {
  ColumnSurvey typed = *this;
  typed.type_ = type;
  return typed;
}

const ColumnSurvey::Evidence& ColumnSurvey::evidence() const {
  return type() == FieldType::kTime ? times_ : numbers_;
}

void ColumnSurvey::fail(const Example& example, std::string_view problem) const {
  throw Error(fmt::format("line {}: {} in column {} {}", example.line, in_quotes(example.text),
                          in_quotes(name_), problem));
}

bool ColumnSurvey::has_few_odd_values() const {
  const Evidence& own = evidence();
  return own.odd_values <=
         std::min(own.plain_values, std::max<std::uint64_t>(3, own.plain_values / 100));
}

bool ColumnSurvey::awaits_time_setting() const {
  return 2 * unsettled_times_ > std::min(texts_, kEnoughTexts) + times_.values;
}

bool ColumnSurvey::is_faulty() const {
  const Evidence& own = evidence();
  return own.damaged || (disguised_ && !counts_seconds()) || currencies_[1] ||
         (own.proofs[0] && own.proofs[1]);
}

void ColumnSurvey::refuse_fault() const {
  const Evidence& own = evidence();
  if (own.damaged) fail(own.damaged, own.damage);
  if (disguised_ && !counts_seconds()) {
    fail(disguised_, std::string(date_in_disguise(disguised_.text)).append(kOrUnixAdvice));
  }
  if (currencies_[1]) {
    fail(currencies_[1],
         fmt::format("is in another currency than {} on line {}, and only the numbers would be "
                     "compared; set `decimal_mark` if that is what you want",
                     in_quotes(currencies_[0].text), currencies_[0].line));
  }
  const FieldType kind = type();
  const std::size_t later = own.proofs[0].line > own.proofs[1].line ? 0 : 1;
  const Example& earlier = own.proofs[1 - later];
  fail(own.proofs[later],
       fmt::format("is written with {}, but {} on line {} with {}; mend the file, or set `{}` to "
                   "reject the records that differ from it",
                   way_words(static_cast<Way>(later), kind), in_quotes(earlier.text), earlier.line,
                   way_words(static_cast<Way>(1 - later), kind),
                   kind == FieldType::kTime ? "time_format" : "decimal_mark"));
}

ColumnSurvey::Surroundings::Surroundings(std::span<const ColumnSurvey> file, char separator,
                                         std::string_view rows)
    : separator_(separator), rows_(rows) {
  for (const ColumnSurvey& column : file) {
    if (column.type() == FieldType::kText) continue;
    const bool is_time = column.type() == FieldType::kTime;
    const auto& found = column.evidence().proofs;
    const bool are_odd = found[0] && found[1] && column.has_few_odd_values();
    std::array<bool, 2>& proved = is_time ? times_ : numbers_;
    proved[0] |= found[0] && !(are_odd && is_time);
    proved[1] |= found[1] && !are_odd;
  }
}

// Semicolons are what spreadsheets write where the comma is the decimal mark.
bool ColumnSurvey::Surroundings::suggests_decimal_comma() const {
  if (separator_ == ';') return true;
  if (!shows_decimal_comma_) shows_decimal_comma_ = shows_decimal_comma(rows_, separator_);
  return *shows_decimal_comma_;
}

ColumnSurvey::Verdict ColumnSurvey::settle(const Surroundings& file) const {
  const FieldType kind = type();
  if (kind == FieldType::kText) return {};
  if (kind == FieldType::kTime && awaits_time_setting()) {
    fail(unsettled_time_, reader_->read(unsettled_time_.text).damage);
  }
  const Evidence& own = evidence();
  const std::array<bool, 2> elsewhere = file.proofs(kind);
  const auto is_plain_as_it_looks = [&] {
    return !own.has_a_plain_doubt || own.proofs[0] ||
           (!own.proofs[1] && !elsewhere[1] && (elsewhere[0] || !file.suggests_decimal_comma()));
  };
  if (is_faulty()) {
    if (has_few_odd_values() && is_plain_as_it_looks()) return {.has_odd_cells = true};
    refuse_fault();
  }
  if (own.proofs[0] || own.proofs[1]) return {static_cast<Way>(own.proofs[0] ? 0 : 1)};
  if (elsewhere[0] != elsewhere[1]) return {static_cast<Way>(elsewhere[0] ? 0 : 1)};
  if (!own.doubt) return {kind == FieldType::kDecimal ? std::optional(Way::kPoint) : std::nullopt};
  if (is_plain_as_it_looks()) {
    if (own.has_plain_doubts) return {Way::kPoint};
    // A setting would read these, so it takes more to pass them over.
    constexpr std::uint64_t kPlainForEachDoubt = 20;
    if (has_few_odd_values() && kPlainForEachDoubt * own.odd_values <= own.plain_values) {
      return {.has_odd_cells = true};
    }
  }
  const std::string& text = own.doubt.text;
  fail(own.doubt,
       doubt_about(kind == FieldType::kTime ? reader_->read(text) : read_number(text), kind));
}

std::string doubt_about(const Readings& readings, FieldType type) {
  return fmt::format("may be {} or {}; set {}", readings.ways[0], readings.ways[1],
                     type == FieldType::kTime ? "`time_format` to day_first or to month_first"
                                              : R"(`decimal_mark` to "." or to ",")");
}

std::string_view way_words(Way way, FieldType type) {
  if (type == FieldType::kTime) return way == Way::kDayFirst ? "the day first" : "the month first";
  return way == Way::kPoint ? "a decimal point" : "a decimal comma";
}

}  // namespace recon
