#include "formats/notation_survey.h"

#include <fmt/format.h>

#include "engine/error.h"
#include "engine/plain_number.h"
#include "engine/text.h"
#include "formats/yaml_tree.h"

namespace recon {

struct ColumnSurvey::Cell {
  std::string_view text;
  std::uint64_t line = 0;
  absl::FunctionRef<bool()> counts;

  [[nodiscard]] Example example() const { return {std::string(text), line}; }
};

ColumnSurvey::ColumnSurvey(std::string name, std::optional<FieldType> type, const TimeReader& times)
    : name_(std::move(name)), type_(type), reader_(&times) {}

void ColumnSurvey::take(std::string_view text, std::uint64_t line,
                        absl::FunctionRef<bool()> counts) {
  const Cell cell{trim(text), line, counts};
  if (cell.text.empty()) return;
  if (type_ == FieldType::kDecimal) {
    take_number(cell);
  } else if (type_ == FieldType::kTime) {
    take_time(cell);
  } else if (reader_->claims_number(cell.text)) {
    take_time(cell);
  } else if (is_code(cell.text) || !(take_number(cell) || take_time(cell))) {
    ++texts_;
  }
}

void ColumnSurvey::note(Evidence& evidence, const Readings& readings, const Cell& cell) {
  if (readings.damage != nullptr && type_ && !evidence.damaged && cell.counts()) {
    evidence.damaged = cell.example();
    evidence.damage = readings.damage;
    evidence.is_plain = false;
  }
  if (!readings.is_read()) return;
  ++evidence.values;
  const auto& [first, second] = readings.ways;
  const bool is_plain = &evidence == &numbers_ ? Decimal::parse(cell.text).has_value()
                                               : parse_wide_time(cell.text).has_value();
  evidence.is_plain &= is_plain;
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
  const int scale = PlainNumber::read(cell.text).scale;
  if (scale == 0 || (scale > 0 && numbers_.proofs[0])) {
    ++numbers_.values;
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
  const PlainNumber count = PlainNumber::read(readings.ways[0]);
  if (count.is_plain() && count.units != 0) {
    const bool is_disguised = date_in_disguise(cell.text) != nullptr;
    const std::size_t digits = std::min(readings.ways[0].find('.'), readings.ways[0].size());
    if (is_disguised || digits <= 8 || digits == 12) ++small_numbers_;
    if (is_disguised) ++disguised_count_;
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

const ColumnSurvey::Evidence& ColumnSurvey::evidence() const {
  return type() == FieldType::kTime ? times_ : numbers_;
}

void ColumnSurvey::fail(const Example& example, std::string_view problem) const {
  throw Error(fmt::format("line {}: {} in column {} {}", example.line, in_quotes(example.text),
                          in_quotes(name_), problem));
}

void ColumnSurvey::check_damage() const {
  const Evidence& own = evidence();
  if (own.damaged) fail(own.damaged, own.damage);
  if (disguised_ && !counts_seconds()) fail(disguised_, date_in_disguise(disguised_.text));
  if (currencies_[1]) {
    fail(currencies_[1],
         fmt::format("is in another currency than {} on line {}, and only the numbers would be "
                     "compared; set `decimal_mark` if that is what you want",
                     in_quotes(currencies_[0].text), currencies_[0].line));
  }
}

std::optional<Way> ColumnSurvey::settle(std::span<const ColumnSurvey> file, char separator) const {
  const FieldType kind = type();
  if (kind == FieldType::kText) return std::nullopt;
  check_damage();
  const Evidence& own = evidence();
  const auto& [first, second] = own.proofs;
  if (first && second) {
    const std::size_t later = first.line > second.line ? 0 : 1;
    const Example& earlier = own.proofs[1 - later];
    fail(own.proofs[later],
         fmt::format("is written with {}, but {} on line {} with {}; mend the file, or set `{}` to "
                     "reject the records that differ from it",
                     way_words(static_cast<Way>(later), kind), in_quotes(earlier.text),
                     earlier.line, way_words(static_cast<Way>(1 - later), kind),
                     kind == FieldType::kTime ? "time_format" : "decimal_mark"));
  }
  if (first || second) return static_cast<Way>(first ? 0 : 1);

  std::array<bool, 2> elsewhere{};
  for (const ColumnSurvey& other : file) {
    if (other.type() != kind) continue;
    for (std::size_t way = 0; way < 2; ++way) elsewhere[way] |= bool(other.evidence().proofs[way]);
  }
  if (elsewhere[0] != elsewhere[1]) return static_cast<Way>(elsewhere[0] ? 0 : 1);
  if (!own.doubt) return std::nullopt;
  // Semicolons are what spreadsheets write where the comma is the decimal mark.
  if (own.has_plain_doubts && separator != ';' && !elsewhere[1]) return Way::kPoint;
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
