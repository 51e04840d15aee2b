#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/rule.h"
#include "formats/extract/captures.h"

// The tests of `where` and `deleted`.
namespace recon {

class Setting;
class SettingWriter;

// The tests of one path come out next to each other, as the two functions below need them.
std::vector<PathTest> read_tests(const Setting& entry);
void write_tests(const SettingWriter& out, const std::vector<PathTest>& tests);
std::string test_in_words(const PathTest& test);

// A test with the environment's values in it. Immutable.
class ValueTest {
 public:
  enum class Result : std::uint8_t { kFails, kHolds, kUnreadable };

  // Throws Error for a variable that is not set, or that makes a bound neither number nor time.
  // The test may have had its values cleared.
  // A bound that names no zone is in `timezone`, as the values are.
  ValueTest(const PathTest& test, const std::string& timezone);

  // What the value is read as.
  [[nodiscard]] FieldType type() const { return type_; }
  [[nodiscard]] bool has_operands() const { return !values_.empty(); }

  // Whether it asks for certain values, rather than for any or for none of some.
  [[nodiscard]] bool wants_value() const { return !negated_ && kind_ != PathTest::Kind::kExists; }

  [[nodiscard]] Result of(const Captured& value) const {
    if (kind_ != PathTest::Kind::kEquals) [[unlikely]] {
      return of_other_kind(value);
    }
    return result(value.kind != Captured::Kind::kAbsent &&
                  std::ranges::find(values_, value.text) != values_.end());
  }

 private:
  [[nodiscard]] Result result(bool holds) const {
    return holds != negated_ ? Result::kHolds : Result::kFails;
  }
  [[nodiscard]] Result of_other_kind(const Captured& value) const;

  PathTest::Kind kind_;
  bool negated_;
  FieldType type_ = FieldType::kText;
  std::vector<std::string> values_;
  Decimal bound_;  // in nanoseconds, for a time
};

}  // namespace recon
