#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/plain_number.h"
#include "engine/rule.h"
#include "formats/notation/values.h"

namespace recon {

// What the values of one column say about its notation.
class ColumnSurvey {
 public:
  // One value of the column.
  struct Example {
    std::string text;
    std::uint64_t line = 0;
    explicit operator bool() const { return !text.empty(); }
  };

  // What they say as numbers, or as times.
  struct Evidence {
    std::uint64_t values = 0;
    std::uint64_t plain_values = 0;
    std::uint64_t odd_values = 0;   // that the engine cannot read as written, or would misread
    bool is_plain = true;           // the engine would read each as it is written
    std::array<Example, 2> proofs;  // by Way: the first that fits no other
    Example doubt;                  // the first that means something else in each way
    bool has_plain_doubts = true;   // all are like 1.234
    bool has_a_plain_doubt = false;
    Example damaged;
    const char* damage = nullptr;
  };

  // Without a type, it follows from the values. `times` must outlive this.
  ColumnSurvey(std::string name, std::optional<FieldType> type, const TimeReader& times);

  // `counts` says whether the row will be used. If not, it is evidence but raises no doubt.
  enum class Plain : std::uint8_t { kUnknown, kNumber, kTime };  // what a value was seen to be
  Plain take(std::string_view text, std::uint64_t line, absl::FunctionRef<bool()> counts) {
    if (!type_ && !text.empty() && text.front() > ' ') {
      if (has_enough_texts()) {
        ++texts_;
        return Plain::kUnknown;
      }
      if (text.front() > '0' && !may_claim_numbers_ && is_usual_number(text)) {
        count_number();
        return Plain::kNumber;
      }
    }
    return take_any(text, line, counts);
  }
  // Of JSON, which has no notation.
  void count_number() {
    ++numbers_.values;
    ++numbers_.plain_values;
  }

  // The type of one column in several files, of which none has been given a type.
  static FieldType common_type(std::span<const ColumnSurvey* const> files);
  // The same values, taken for that type.
  [[nodiscard]] ColumnSurvey as(FieldType type) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] FieldType type() const;
  [[nodiscard]] const Evidence& evidence() const;
  [[nodiscard]] std::string_view currency() const { return currency_; }
  // Its small numbers are seconds, as in a test or a simulation, and not dates in disguise.
  [[nodiscard]] bool counts_seconds() const { return small_numbers_ >= 2 * disguised_count_; }

  struct Verdict {
    std::optional<Way> way;      // empty if no value depends on it
    bool has_odd_cells = false;  // it is plain but for a few, which are not to be read
  };
  // What the whole of a file says for each of its columns.
  class Surroundings {
   public:
    // `file` holds all surveyed columns, and `rows`, which must outlive it, may hold others' text.
    Surroundings(std::span<const ColumnSurvey> file, char separator, std::string_view rows);

    // By Way.
    [[nodiscard]] std::array<bool, 2> proofs(FieldType type) const {
      return type == FieldType::kTime ? times_ : numbers_;
    }
    [[nodiscard]] bool suggests_decimal_comma() const;

   private:
    std::array<bool, 2> numbers_{};
    std::array<bool, 2> times_{};
    char separator_;
    std::string_view rows_;
    mutable std::optional<bool> shows_decimal_comma_;
  };

  // Throws Error, with the line, the value and the setting, for doubt, contradiction or damage.
  [[nodiscard]] Verdict settle(const Surroundings& file) const;
  [[nodiscard]] Verdict settle(std::span<const ColumnSurvey> file, char separator,
                               std::string_view rows = {}) const {
    return settle(Surroundings(file, separator, rows));
  }

 private:
  struct Cell;

  static constexpr std::uint64_t kEnoughTexts =
      2000;  // to stop trying each for a number and a time

  [[nodiscard]] bool has_enough_texts() const {
    return texts_ > kEnoughTexts + 10 * (numbers_.values + times_.values);
  }
  // It can tell nothing new.
  [[nodiscard]] bool is_usual_number(std::string_view text) const {
    const int scale = PlainNumber::read(text).scale;
    return scale == 0 || (scale > 0 && numbers_.proofs[0]);
  }
  Plain take_any(std::string_view text, std::uint64_t line, absl::FunctionRef<bool()> counts);
  void note(Evidence& evidence, const Readings& readings, const Cell& cell);
  bool take_number(const Cell& cell);
  bool take_time(const Cell& cell);
  [[nodiscard]] bool has_few_odd_values() const;
  [[nodiscard]] bool is_faulty() const;
  [[nodiscard]] bool awaits_time_setting() const;
  [[noreturn]] void refuse_fault() const;
  [[noreturn]] void fail(const Example& example, std::string_view problem) const;

  std::string name_;
  std::optional<FieldType> type_;
  const TimeReader* reader_;
  bool may_claim_numbers_;
  Evidence numbers_;
  Evidence times_;
  std::uint64_t texts_ = 0;
  std::uint64_t unsettled_times_ = 0;  // among those texts, such as 31.01.24
  Example unsettled_time_;
  std::string_view currency_;
  std::array<Example, 2> currencies_;  // the first with one, and the first with another
  std::uint64_t small_numbers_ = 0;
  std::uint64_t disguised_count_ = 0;
  Example disguised_;
};

// Completes a sentence about a value whose two readings differ.
std::string doubt_about(const Readings& readings, FieldType type);

// As in "a decimal comma" or "the day first".
std::string_view way_words(Way way, FieldType type);

}  // namespace recon
