#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/rule.h"
#include "formats/notation_values.h"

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
    bool is_plain = true;           // the engine would read each as it is written
    std::array<Example, 2> proofs;  // by Way: the first that fits no other
    Example doubt;                  // the first that means something else in each way
    bool has_plain_doubts = true;   // like 1.234
    Example damaged;
    const char* damage = nullptr;
  };

  // Without a type, it follows from the values. `times` must outlive this.
  ColumnSurvey(std::string name, std::optional<FieldType> type, const TimeReader& times);

  // `counts` says whether the row will be used. If not, it is evidence but raises no doubt.
  void take(std::string_view text, std::uint64_t line, absl::FunctionRef<bool()> counts);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] FieldType type() const;
  [[nodiscard]] const Evidence& evidence() const;
  [[nodiscard]] std::string_view currency() const { return currency_; }
  // Its small numbers are seconds, as in a test or a simulation, and not dates in disguise.
  [[nodiscard]] bool counts_seconds() const { return small_numbers_ > 2 * disguised_count_; }

  // How to read it, or empty if no value depends on that. `file` holds all columns, this one too.
  // Throws Error, with the line, the value and the setting, for doubt, contradiction or damage.
  [[nodiscard]] std::optional<Way> settle(std::span<const ColumnSurvey> file, char separator) const;

 private:
  struct Cell;

  void note(Evidence& evidence, const Readings& readings, const Cell& cell);
  bool take_number(const Cell& cell);
  bool take_time(const Cell& cell);
  void check_damage() const;
  [[noreturn]] void fail(const Example& example, std::string_view problem) const;

  std::string name_;
  std::optional<FieldType> type_;
  const TimeReader* reader_;
  Evidence numbers_;
  Evidence times_;
  std::uint64_t texts_ = 0;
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
