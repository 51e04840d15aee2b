#include "app/init/side.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "engine/value.h"
#include "formats/extract/extractor.h"
#include "formats/notation/notation.h"
#include "formats/rules/file.h"
#include "formats/rules/text.h"
#include "formats/rules/yaml_tree.h"

namespace recon::init {
namespace {

std::uint64_t hash_of_number(const Decimal& number) {
  const Decimal reduced = number.reduced();
  return mix(static_cast<std::uint64_t>(reduced.units),
             static_cast<std::uint64_t>(reduced.units >> 64) * Decimal::kMaxDigits * 2 +
                 static_cast<std::uint64_t>(reduced.scale));
}

std::uint64_t loose_hash(std::string_view text) {
  text = trim(text);
  if (text.empty()) return 0;
  if (const auto number = Decimal::parse(text)) return Datum::of_number(*number).loose;
  std::string letters = may_compose(text) ? fold_case(text) : std::string(text);
  absl::AsciiStrToLower(&letters);
  std::erase_if(letters, [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); });
  return hash_of(letters);
}

// `values` has the term's, and for a time also its day.
void append_datum(Series& series, std::span<const std::optional<std::string_view>> values,
                  std::string_view written) {
  const std::string_view text = values[0].value_or("");
  const TypedValue value = read_value({text, !values[0]}, series.type());
  if (series.type() != FieldType::kText) series.numbers.push_back(value.number);
  Datum& datum = series.data.emplace_back();
  if (value.kind == TypedValue::Kind::kNull) {
    ++series.nulls;
  } else if (value.kind == TypedValue::Kind::kText) {
    datum = {Datum::State::kRead, hash_of(text), loose_hash(text)};
  } else if (value.kind == TypedValue::Kind::kUnreadable) {
    datum = {Datum::State::kOdd, hash_of(text), loose_hash(text)};
    if (++series.odd == 1) series.problem = in_quotes(text) + " cannot be read";
  } else if (series.type() == FieldType::kDecimal) {
    datum = Datum::of_number(value.number);
    series.has_negatives |= value.number.units < 0;
    series.has_fractions |= value.number.reduced().scale > 0;
  } else {
    datum = {Datum::State::kRead, hash_of_number(value.number), hash_of(values[1].value_or(""))};
    // A date is its midnight, which may be in any zone.
    const bool is_date = written.find(':') == std::string_view::npos && !Decimal::parse(written);
    series.has_fractions |= series.term.form == Term::Form::kDateAndTime ||
                            (!is_date && value.number.units % kDay != 0);
  }
}

}  // namespace

// Hands the rows to an extractor as the reader of a file would.
class Side::Reader {
 public:
  // `more` are further settings of the source, which reads `columns`. Throws Error.
  Reader(const Side& side, std::vector<std::size_t> columns, std::string_view more, FieldType type)
      : side_(side),
        columns_(std::move(columns)),
        source_(source_with(side, more, type)),
        extractor_(source_, Reading::kFiles),
        notation_(source_, extractor_) {
    const PathTrie::Node& root = extractor_.trie().node(PathTrie::kRoot);
    key_ = root.member(kKey);
    for (const std::size_t column : columns_) nodes_.push_back(root.member(side.path(column)));
    if (!side.input->is_csv()) return;
    const auto rows = [this](Notation::Visit visit) {
      Extraction out;
      for (std::size_t row = 0; row < side_.rows(); ++row) {
        capture(row, out);
        if (!visit(out.captures, row + 1)) return;
      }
    };
    notation_.learn(rows, side.input->separator, {});
  }

  const Extraction& read(std::size_t row) {
    capture(row, out_);
    notation_.apply(out_);
    extractor_.finish(out_);
    return out_;
  }

 private:
  static constexpr std::string_view kKey = " any key ";

  static Source source_with(const Side& side, std::string_view more, FieldType type) {
    std::string settings;
    for (const auto& [name, value] : side.settings) {
      if (name != "columns") settings += fmt::format("{}: {}, ", name, value);
    }
    const std::string rule = fmt::format(
        R"(reconciliations: {{r: {{sources: {{s: {{key: "{}", {}{}}}}}}}}})", kKey, settings, more);
    Source source = parse_rules(rule, "init", RuleUse::kFiles).front()->sources.front();
    for (Field& field : source.fields) field.type = type;
    source.expect = Expect::kMany;  // which takes no fingerprints
    return source;
  }

  void capture(std::size_t row, Extraction& out) const {
    extractor_.begin({}, out);
    out.captures.slots[key_].value = {Captured::Kind::kText, kKey};
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Cell& cell = side_.columns[columns_[i]].cells[row];
      out.captures.slots[nodes_[i]].value = {cell.kind, cell.text};
    }
  }

  const Side& side_;
  std::vector<std::size_t> columns_;
  Source source_;
  Extractor extractor_;
  Notation notation_;
  std::uint32_t key_ = 0;
  std::vector<std::uint32_t> nodes_;  // of the columns
  Extraction out_;
};

Datum Datum::of_number(const Decimal& number) {
  const std::uint64_t exact = hash_of_number(number);
  return {State::kRead, exact,
          number.units < 0 ? hash_of_number({-number.units, number.scale}) : exact};
}

Hashes Series::hashes(std::uint64_t Datum::*which) const {
  Hashes all(data.size());
  std::ranges::transform(data, all.begin(), which);
  return all;
}

std::string_view Column::at(std::size_t row) const { return trim(cells[row].text); }

std::vector<std::string> Column::words(std::size_t most) const {
  std::vector<std::string> found;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (std::ranges::find(found, at(row)) == found.end()) found.emplace_back(at(row));
    if (found.size() > most) return {};
  }
  return found;
}

Side::Side(std::size_t own_index, const Input& own_input, Sample sample, std::string own_day_step)
    : index(own_index),
      input(&own_input),
      records(sample.records),
      is_whole(sample.rows.size() == sample.records),
      day_step(std::move(own_day_step)),
      settings(own_input.settings) {
  for (const std::string& name : input->columns) {
    columns.push_back({Meanings(name), std::vector<Cell>(sample.rows.size())});
  }
  for (Row& row : sample.rows) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (!path(i).empty()) columns[i].cells[stored.size()] = std::move(row.cells[i]);
    }
    stored.push_back(row.stored);
    is_short.push_back(row.is_short);
  }
}

std::string Side::describe(const Term& term) const {
  const std::string what = term.is_worked_out() ? yaml(term) : yaml_text(path(term.column()));
  return fmt::format("{} of {}", what, input->name);
}

Term Side::term_of(std::size_t column, FieldType type) const {
  Term term = Term::of_column(column, type);
  if (const auto& words = columns[column].null_words; !words.empty()) {
    term.operands[0].steps.push_back("nulls: " + yaml_list(words));
  }
  return term;
}

SeriesPtr Side::read(const Term& term) const {
  const auto series = std::make_shared<Series>(Series{term, index});
  std::string fields = "value: " + yaml(term);
  if (term.type == FieldType::kTime) {
    const bool is_day = std::ranges::count(term.steps, day_step) > 0;
    fields += ", day: " + yaml(is_day ? term : term.with(day_step));
  }
  const auto reject = [&series](const std::string& reason) {
    series->data.push_back({Datum::State::kOdd});
    if (series->type() != FieldType::kText) series->numbers.emplace_back();
    if (++series->odd == 1) series->problem = reason;
  };
  series->data.reserve(rows());
  try {
    Reader reader(*this, term.columns(), fmt::format("fields: {{{}}}", fields), term.type);
    for (std::size_t row = 0; row < rows(); ++row) {
      if (const Extraction& out = reader.read(row); out.kind == RecordKind::kEvent) {
        append_datum(*series, out.values, columns[term.column()].at(row));
      } else {
        reject(out.reason);
      }
    }
  } catch (const Error& error) {
    // The lines that it names are rows of the sample.
    const std::string_view problem = error.what();
    const std::string reason(
        problem.substr(problem.starts_with("line ") ? problem.find(':') + 2 : 0));
    *series = {term, index};
    while (series->data.size() < rows()) reject(reason);
  }
  return series;
}

std::string Side::where() const {
  std::vector<std::string> entries;
  for (const Test& test : tests) {
    std::vector<std::string> members;
    if (test.must_exist) members.emplace_back("exists: true");
    if (!test.unwanted.empty()) {
      members.push_back(fmt::format("not: [{}]", fmt::join(test.unwanted, ", ")));
    }
    entries.push_back(
        fmt::format("{}: {{{}}}", yaml_text(path(test.column)), fmt::join(members, ", ")));
  }
  return entries.empty() ? "" : fmt::format("{{{}}}", fmt::join(entries, ", "));
}

void Side::apply_tests() {
  std::vector<bool> is_dropped = is_short;
  if (!tests.empty()) {
    std::vector<std::size_t> used;
    for (const Test& test : tests) used.push_back(test.column);
    Reader reader(*this, std::move(used), "where: " + where(), FieldType::kText);
    for (std::size_t row = 0; row < rows(); ++row) {
      if (reader.read(row).kind == RecordKind::kFiltered) is_dropped[row] = true;
    }
  }
  const auto drop_from = [&is_dropped](auto& all) {
    std::remove_reference_t<decltype(all)> kept;
    for (std::size_t row = 0; row < all.size(); ++row) {
      if (!is_dropped[row]) kept.push_back(std::move(all[row]));
    }
    all = std::move(kept);
  };
  if (std::ranges::count(is_dropped, true) == 0) return;
  for (Column& column : columns) drop_from(column.cells);
  drop_from(stored);
  is_short.assign(rows(), false);
}

}  // namespace recon::init
