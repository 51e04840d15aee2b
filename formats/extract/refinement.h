#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/rule.h"
#include "formats/extract/captures.h"
#include "formats/extract/level.h"
#include "formats/extract/sign_words.h"

namespace re2 {
class RE2;
}

namespace recon {

class Setting;
class Settings;

// Ends the reading of a record that is to be rejected, with the reason. Extractor catches it.
class UnreadableValue : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Absent, null, or text of nothing but spaces.
bool is_blank(const Captured& value);

// Why a null is null, if a regex made it so; else empty.
inline std::string_view miss_of(const Captured& value) {
  return value.kind == Captured::Kind::kNull && value.text != "null" ? value.text : "";
}

// Completes a sentence about a value that will not do: `is absent`, or `is "n/a"`.
std::string what_it_is(const Captured& value);

// Whether text is a long whole number as a spreadsheet shortens it, such as 1.23457E+15.
bool has_lost_digits(std::string_view text);
inline constexpr std::string_view kLostDigitsAdvice =
    "a long number whose last digits a spreadsheet has dropped; export that column as text";

// What a rule does to one value, step by step. Immutable, so threads may share it.
class Refinement {
 public:
  static constexpr std::array<std::string_view, 19> kNames = {
      "join",  "trim",     "nulls",       "case",           "strip_prefix",
      "regex", "map",      "time_format", "base64_decimal", "debit",
      "sign",  "negative", "positive",    "minor_units",    "exponents",
      "as",    "day_in",   "default",     "may_be_empty"};

  // A value after the steps that work on its text.
  struct Edited {
    Captured value;
    bool is_mapped = false;    // so it is plain
    bool is_negative = false;  // by a word that was taken off it
  };

  // From those of kNames that are set. Fails as Setting does.
  explicit Refinement(const Settings& settings);

  // Which of `join`, `debit` and `sign` names the expression's second term, if any.
  [[nodiscard]] std::string_view partner() const { return partner_; }
  // `minor_units` names a path, which is then its last term.
  [[nodiscard]] bool reads_currency() const { return reads_currency_; }
  [[nodiscard]] bool has_default() const { return default_.has_value(); }
  [[nodiscard]] bool may_be_empty() const { return may_be_empty_; }
  [[nodiscard]] bool is_base64() const { return is_base64_; }
  [[nodiscard]] bool has_map() const { return !map_.empty() || !nulls_.empty(); }
  // Whether `map` or `nulls` replaces a value that is not cut first.
  [[nodiscard]] bool lists(const Captured& value) const;
  // It needs its input as written.
  [[nodiscard]] bool reads_text() const { return changes_text() || has_map() || is_base64_; }
  [[nodiscard]] bool reads_minor_units() const { return !minor_units_.empty() || reads_currency_; }

  // What it has its input read as, even in a key or a text.
  [[nodiscard]] std::optional<FieldType> type() const { return type_; }
  // Whether the notation applies to what `edit` gives, and not to the paths.
  [[nodiscard]] bool makes_part() const {
    return changes_text() || !time_format_.empty() || gives_days();
  }
  [[nodiscard]] const std::string& time_format() const { return time_format_; }
  [[nodiscard]] bool gives_days() const { return as_ == As::kDate; }
  [[nodiscard]] const std::string& zone_of_days() const { return zone_of_days_; }

  // The steps before the notation, and those after it. `input` names the value in a reason. They
  // throw UnreadableValue.
  [[nodiscard]] Edited edit(Captured value, const Captured& partner, std::string_view input,
                            Captures& out) const;
  [[nodiscard]] Captured apply(const Edited& edited, const Captured& partner,
                               const Captured& currency, std::string_view input,
                               Captures& out) const;
  [[nodiscard]] Captured or_default(const Captured& value) const;

  // As members of a YAML map, and in words. `terms` are all the expression's, written alike.
  [[nodiscard]] std::string yaml(std::span<const std::string> terms) const;
  [[nodiscard]] std::string words(std::span<const std::string> terms) const;

 private:
  enum class Case : std::uint8_t { kUpper, kLower };

  void read_regex(const Setting& setting);
  void read_map(const Setting& setting);
  void read_minor_units(const Setting& setting);
  void read_partner(const Settings& settings);
  void read_type(const Settings& settings);

  [[nodiscard]] bool cuts_text() const { return !prefix_.empty() || regex_; }
  [[nodiscard]] bool has_marks() const { return signs_ && partner_ != "sign"; }
  [[nodiscard]] bool changes_text() const {
    return cuts_text() || has_marks() || partner_ == "join";
  }
  [[nodiscard]] Edited edit_text(Captured value, std::string_view input, Captures& out) const;
  [[nodiscard]] bool is_negative_by(const Captured& word, std::string_view input) const;

  [[nodiscard]] std::string in_case(std::string_view text) const;
  [[nodiscard]] std::optional<int> exponent_of(std::string_view currency) const;
  [[nodiscard]] Captured decode(const Captured& value, std::string_view input, Captures& out) const;
  [[nodiscard]] Captured to_major_units(const Captured& value, const Captured& currency,
                                        std::string_view input, Captures& out) const;

  std::string_view partner_;
  bool trims_ = false;
  std::set<std::string, std::less<>> nulls_;
  std::optional<Case> case_;
  std::string prefix_;
  std::shared_ptr<const re2::RE2> regex_;
  std::map<std::string, std::optional<std::string>, std::less<>> map_;
  bool is_base64_ = false;
  std::optional<int> base64_scale_;  // empty if only the values say it
  std::string minor_units_;          // a currency or a number of digits
  std::optional<int> exponent_;      // which that stands for
  bool reads_currency_ = false;
  std::map<std::string, int, std::less<>> exponents_;
  std::optional<SignWords> signs_;
  std::string time_format_;
  std::optional<As> as_;
  std::string zone_of_days_;  // empty for the source's
  std::optional<FieldType> type_;
  std::optional<std::string> default_;
  bool may_be_empty_ = false;
};

}  // namespace recon
