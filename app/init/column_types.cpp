// Which columns hold numbers or times, and in what notation.

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "app/init/study.h"
#include "base/text.h"
#include "formats/notation/values.h"

namespace recon::init {
namespace {

constexpr std::string_view kMarkSetting = "decimal_mark";

// Takes a word such as DR off either end of an amount.
std::string_view take_sign_mark(std::string_view& text, bool is_money) {
  constexpr std::string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string_view whole = text;
  if (whole.ends_with('.')) whole.remove_suffix(1);
  const std::size_t end = whole.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZrb") + 1;
  const std::size_t begin = std::min(whole.find_first_not_of(kCapitals), whole.size());
  const std::string_view mark = end < whole.size() ? whole.substr(end) : whole.substr(0, begin);
  const std::string_view rest = end < whole.size() ? whole.substr(0, end) : whole.substr(begin);
  const bool is_amount = is_money || rest.find_first_of(".,") != std::string_view::npos;
  if (mark.empty() || !is_amount || !sign_word(mark) || !read_number(rest).is_read()) return {};
  text = trim(rest);
  return mark;
}

// What a column's cells look like, each by itself.
struct Looks {
  std::size_t numbers = 0;
  std::size_t times = 0;
  std::array<std::size_t, 2> proofs{};  // by Way: numbers that fit no other
  bool has_codes = false;
  bool has_unmarked = false;
  bool are_iso_times = true;
  bool may_count_time = true;  // all its numbers are Unix times, or dates in disguise
  std::set<std::string> marks;

  explicit Looks(Column& column) {
    constexpr std::size_t kEnoughTexts = 64;
    const TimeReader reader({}, {});
    for (std::size_t row = 0; row < column.cells.size(); ++row) {
      const std::string_view text = column.at(row);
      if (text.empty()) continue;
      if (is_null_word(text)) {
        if (std::ranges::count(column.null_words, text) == 0) column.null_words.emplace_back(text);
      } else if (++column.filled <= kEnoughTexts + 8 * (numbers + times) &&
                 !take_number(column, text, column.cells[row].kind == Captured::Kind::kNumber)) {
        const bool is_iso = parse_wide_time(text).has_value();
        const Readings time = is_iso ? Readings{} : reader.read(text);
        const bool is_other_time = time.is_read() || time.damage != nullptr;
        times += is_iso || is_other_time ? 1 : 0;
        are_iso_times &= !is_other_time;
      }
    }
  }

 private:
  bool take_number(Column& column, std::string_view text, bool is_json_number) {
    constexpr Nanos kYear2000 = 946'684'800 * kSecond;
    const bool is_money = column.name.has(Meaning::kMoney, Meaning::kBalance);
    const bool is_plain = is_json_number || std::ranges::all_of(text, absl::ascii_isdigit);
    const std::string_view mark = is_plain ? "" : take_sign_mark(text, is_money);
    if (!is_plain) {
      const Readings readings = read_number(text);
      if (!readings.is_read()) return false;
      if (readings.ways[0].empty() != readings.ways[1].empty()) {
        ++proofs[readings.ways[0].empty() ? 1 : 0];
      }
      if (column.currency.empty()) column.currency = readings.currency;
      column.mixes_currencies |=
          !readings.currency.empty() && !may_be_one_currency(column.currency, readings.currency);
    }
    ++numbers;
    has_codes |= !is_money && is_code(text);
    has_unmarked |= mark.empty();
    if (!mark.empty()) marks.emplace(mark);
    may_count_time = may_count_time && (date_in_disguise(text) != nullptr ||
                                        parse_time(text).value_or(0) > kYear2000);
    return true;
  }
};

// Ways to read a column that its own file does not decide between.
struct Doubt {
  struct Way {
    SeriesPtr series;
    std::string setting;  // in words
    std::string decimal_mark;
  };
  std::size_t column = 0;
  std::vector<Way> ways;
};

bool is_mostly_read(const Series& series) { return series.read() > series.odd; }

class TypeChooser {
 public:
  explicit TypeChooser(Side& side) : side_(side) {
    for (Column& column : side.columns) looks_.emplace_back(column);
    choose_decimal_mark();
    for (std::size_t i = 0; i < side.columns.size(); ++i) {
      if (side.path(i).empty()) continue;
      Column& column = side.columns[i];
      column.typed = column.text = side.read(Term::of_column(i));
      if (holds_numbers(i)) {
        choose_number(i);
      } else if (2 * looks_[i].times > column.filled && !column.name.has(Meaning::kIdentifier)) {
        choose_time(i);
      }
    }
  }

  // By the values of the other inputs: the same events have the same dates and amounts.
  void settle_doubts(Study& study) {
    if (doubts_.empty()) return;
    Hashes known;
    for (const Side& other : study.sides) {
      for (const Column& column : other.columns) {
        if (&other == &side_ || column.typed == column.text) continue;
        for (const Datum& datum : column.typed->data) known.push_back(datum.loose);
      }
    }
    known = distinct(std::move(known));
    for (const Doubt& doubt : doubts_) {
      const Doubt::Way* way = likeliest(doubt, known);
      if (way == nullptr && !decimal_mark_.empty()) {
        const auto marked = std::ranges::find(doubt.ways, decimal_mark_, &Doubt::Way::decimal_mark);
        if (marked != doubt.ways.end() && is_mostly_read(*marked->series)) way = &*marked;
      }
      if (way == nullptr) continue;
      Column& column = side_.columns[doubt.column];
      column.typed = way->series;
      column.doubt.clear();
      if (!way->decimal_mark.empty()) set_decimal_mark(way->decimal_mark);
      study.remarks.push_back(fmt::format(
          "{} could be read in several ways. It is read with {}, which meets the other side.",
          study.describe(*way->series), way->setting));
    }
  }

 private:
  [[nodiscard]] bool holds_numbers(std::size_t index) const {
    const Column& column = side_.columns[index];
    return 2 * looks_[index].numbers > column.filled && !looks_[index].has_codes &&
           (is_through_array(side_.path(index)) ||
            !column.name.has(Meaning::kIdentifier, Meaning::kCode));
  }

  void set_decimal_mark(std::string_view mark) {
    decimal_mark_ = mark;
    std::erase_if(side_.settings, [](const auto& each) { return each.first == kMarkSetting; });
    if (!mark.empty()) side_.settings.emplace_back(kMarkSetting, yaml_text(std::string(mark)));
  }

  // The setting holds for all columns. Without it, each column of CSV shows its own.
  void choose_decimal_mark() {
    std::array<std::size_t, 2> columns{};
    std::vector<std::size_t> numbers;
    for (std::size_t i = 0; i < looks_.size(); ++i) {
      if (!holds_numbers(i)) continue;
      numbers.push_back(i);
      const auto& [points, commas] = looks_[i].proofs;
      if (points + commas > 0) ++columns[commas > points ? 1 : 0];
    }
    may_set_mark_ = side_.input->setting(kMarkSetting) == nullptr;
    if (!may_set_mark_ || columns[0] + columns[1] == 0) return;
    may_set_mark_ = false;
    if (columns[0] > 0 && columns[1] > 0 && side_.input->is_csv()) return;
    if (columns[1] > columns[0]) return set_decimal_mark(",");
    const auto count_odd = [&] {
      std::size_t odd = 0;
      for (const std::size_t i : numbers) odd += side_.read(number_term(i))->odd;
      return odd;
    };
    const std::size_t without = count_odd();
    if (without == 0) return;
    set_decimal_mark(".");
    if (count_odd() >= without) set_decimal_mark("");
  }

  [[nodiscard]] Term number_term(std::size_t index) const {
    const Looks& looks = looks_[index];
    Term term = side_.term_of(index, FieldType::kDecimal);
    if (looks.marks.empty()) return term;
    Term::Signs& signs = term.signs.emplace();
    std::array<bool, 2> has{};  // credits, debits
    for (const std::string& mark : looks.marks) {
      signs.add_known(mark);
      has[sign_word(mark).value().is_debit ? 1 : 0] = true;
    }
    // A card's statement marks only its credits.
    if (looks.has_unmarked && has[0] != has[1])
      (has[0] ? signs.negative : signs.positive).emplace_back();
    return term;
  }

  [[nodiscard]] Doubt::Way time_way(std::size_t index, const std::string& format) const {
    Term term = side_.term_of(index, FieldType::kTime);
    if (format.empty()) return {side_.read(term), "type: time"};
    const std::string step = "time_format: " + yaml_text(format);
    term.operands[0].steps.push_back(step);
    return {side_.read(term), step};
  }

  void choose_number(std::size_t index) {
    Column& column = side_.columns[index];
    const SeriesPtr number = side_.read(number_term(index));
    if (is_mostly_read(*number)) {
      column.typed = number;
      if (looks_[index].may_count_time) consider_counted_time(index);
      return;
    }
    column.doubt = number->problem;
    if (!may_set_mark_) return;
    Doubt& doubt = doubts_.emplace_back(Doubt{index});
    for (const std::string_view mark : kDecimalMarks) {
      set_decimal_mark(mark);
      doubt.ways.push_back({side_.read(number_term(index)),
                            fmt::format("{}: \"{}\"", kMarkSetting, mark), std::string(mark)});
    }
    set_decimal_mark("");
  }

  // Such as 1741910400, 20250314 or 45730.
  void consider_counted_time(std::size_t index) {
    Column& column = side_.columns[index];
    const bool is_named_time = column.name.has(Meaning::kTime);
    if (!is_named_time && column.name.has(Meaning::kMoney, Meaning::kQuantity, Meaning::kBalance)) {
      return;
    }
    Doubt doubt{index};
    for (const char* format : {"", "%Y%m%d", "spreadsheet", "unix_days"}) {
      Doubt::Way way = time_way(index, format);
      if (way.series->odd > 0) continue;
      if (is_named_time && *format == '\0') {
        column.typed = way.series;
        return;
      }
      doubt.ways.push_back(std::move(way));
    }
    doubts_.push_back(std::move(doubt));
  }

  void choose_time(std::size_t index) {
    Column& column = side_.columns[index];
    column.is_date = true;
    const SeriesPtr plain = time_way(index, "").series;
    const bool is_given = side_.input->setting("time_format") != nullptr && is_mostly_read(*plain);
    if (looks_[index].are_iso_times || is_given) {
      if (is_mostly_read(*plain)) column.typed = plain;
      return;
    }
    // The setting is written down even where this file proves it, since the next may not.
    Doubt doubt{index};
    for (const char* format : {"day_first", "month_first", "year_first"}) {
      Doubt::Way way = time_way(index, format);
      if (!is_mostly_read(*way.series)) continue;
      if (!doubt.ways.empty() && way.series->odd < doubt.ways[0].series->odd) doubt.ways.clear();
      const auto rules_it_out = [&](const Doubt::Way& other) {
        return other.series->odd < way.series->odd ||
               other.series->hashes(&Datum::exact) == way.series->hashes(&Datum::exact);
      };
      if (std::ranges::none_of(doubt.ways, rules_it_out)) doubt.ways.push_back(std::move(way));
    }
    if (doubt.ways.size() == 1) {
      column.typed = doubt.ways[0].series;
    } else {
      column.doubt = plain->problem;
      doubts_.push_back(std::move(doubt));
    }
  }

  // Null unless one way shares more values than any other, and many of them.
  static const Doubt::Way* likeliest(const Doubt& doubt, const Hashes& known) {
    const Doubt::Way* best = nullptr;
    std::size_t most = 0;
    for (const Doubt::Way& way : doubt.ways) {
      const Hashes own = distinct(way.series->hashes(&Datum::loose));
      const std::size_t shared = count_shared(own, known);
      if (shared < most || 3 * shared < std::min(own.size(), known.size())) continue;
      best = shared > most ? &way : nullptr;
      most = shared;
    }
    return best;
  }

  Side& side_;
  std::vector<Looks> looks_;   // by column
  bool may_set_mark_ = false;  // neither the user nor the file has said it
  std::string decimal_mark_;
  std::vector<Doubt> doubts_;
};

}  // namespace

void choose_types(Study& study) {
  std::vector<TypeChooser> choosers;
  choosers.reserve(study.sides.size());
  for (Side& side : study.sides) choosers.emplace_back(side);
  for (TypeChooser& chooser : choosers) chooser.settle_doubts(study);
}

}  // namespace recon::init
