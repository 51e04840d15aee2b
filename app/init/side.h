#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "app/init/input.h"
#include "app/init/overlap.h"
#include "app/init/sample.h"
#include "app/init/term.h"
#include "app/init/vocabulary.h"
#include "base/decimal.h"

namespace recon::init {

// A value as a comparison sees it.
struct Datum {
  enum class State : std::uint8_t { kNull, kOdd, kRead };  // what is odd agrees with nothing
  State state = State::kNull;
  std::uint64_t exact = 0;
  // Alike where values are recognisably the same: of a number's size, a time's day, or a text's
  // letters and digits in any case. 0 for what is blank.
  std::uint64_t loose = 0;

  static Datum of_number(const Decimal& number);
  [[nodiscard]] bool agrees_with(const Datum& other) const {
    return state != State::kOdd && state == other.state && exact == other.exact;
  }
};

// What a term comes to in each row.
struct Series {
  Term term;
  std::size_t side = 0;
  std::vector<Datum> data;
  std::vector<Decimal> numbers;  // seconds for times; none for text
  std::size_t nulls = 0;
  std::size_t odd = 0;
  std::string problem;  // with the first that is odd
  bool has_negatives = false;
  bool has_fractions = false;  // of a unit, or of a day

  [[nodiscard]] FieldType type() const { return term.type; }
  [[nodiscard]] std::size_t read() const { return data.size() - nulls - odd; }
  [[nodiscard]] Hashes hashes(std::uint64_t Datum::*which) const;
};
using SeriesPtr = std::shared_ptr<const Series>;

struct Column {
  Meanings name;
  std::vector<Cell> cells;

  // The rest is set by choose_types.
  std::size_t filled = 0;  // with more than a null word
  std::vector<std::string> null_words;
  SeriesPtr text;
  SeriesPtr typed;            // the same, unless it holds numbers or times
  bool is_amount = false;     // a number that measures something, and so identifies nothing
  bool is_date = false;       // also where it is text because its notation is in doubt
  std::string doubt;          // why it is text although it looks like numbers or times
  std::string_view currency;  // the codes that its signs may stand for
  bool mixes_currencies = false;

  // Set by find_amounts.
  bool is_balance = false;
  bool is_running_total = false;  // in every row

  [[nodiscard]] std::string_view at(std::size_t row) const;  // trimmed
  // Its different values, blank ones too, in their order. None if there are more than `most`.
  [[nodiscard]] std::vector<std::string> words(std::size_t most) const;
};

// The sample of one input. Whatever is read from it goes through a rule's text, the extractor and
// the notations, so that `match` reads the same.
class Side {
 public:
  // The input must outlive this. `day_step` cuts a time down to its day.
  Side(std::size_t index, const Input& input, Sample sample, std::string day_step);

  [[nodiscard]] std::size_t rows() const { return stored.size(); }
  [[nodiscard]] const std::string& path(std::size_t column) const { return input->columns[column]; }
  [[nodiscard]] std::string yaml(const Term& term) const { return term.yaml(input->columns); }
  // As in `total of orders`.
  [[nodiscard]] std::string describe(const Term& term) const;

  // With its null words.
  [[nodiscard]] Term term_of(std::size_t column, FieldType type) const;
  [[nodiscard]] SeriesPtr read(const Term& term) const;

  // Before anything is read: forgets the rows that `tests` leave out, and those that are too short.
  void apply_tests();
  [[nodiscard]] std::string where() const;  // empty without tests

  struct Test {
    std::size_t column = 0;
    bool must_exist = false;
    std::vector<std::string> unwanted;  // tests in YAML
  };

  std::size_t index;
  const Input* input;
  std::uint64_t records;  // of the whole input
  bool is_whole;          // the sample has them all
  std::string day_step;
  YamlSettings settings;
  std::vector<Test> tests;
  std::vector<Column> columns;
  std::vector<Nanos> stored;          // by row
  std::vector<bool> is_short;         // by row
  std::vector<SeriesPtr> worked_out;  // what several columns, or another unit, may come to

 private:
  class Reader;
};

}  // namespace recon::init
