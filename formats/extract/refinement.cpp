#include "formats/extract/refinement.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>

#include <algorithm>
#include <vector>

#include "base/json_text.h"
#include "base/text.h"
#include "formats/json/index.h"
#include "formats/notation/currency.h"
#include "formats/rules/notation_settings.h"
#include "formats/rules/setting.h"
#include "formats/rules/text.h"

namespace recon {
namespace {

using Kind = Captured::Kind;

constexpr std::array<std::string_view, 2> kCaseNames = {"upper", "lower"};
constexpr std::array<std::string_view, 4> kAsNames = {"decimal", "time", "date", "value"};
constexpr std::size_t kMaxQuotedBytes = 60;
constexpr std::size_t kMaxEditedBytes = 64 * std::size_t{1024};

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

int read_digits(const Setting& setting) {
  return static_cast<int>(setting.whole_number(0, Decimal::kMaxDigits));
}

std::string currency_code(std::string_view text) {
  std::string code(trim(text));
  absl::AsciiStrToUpper(&code);
  return code;
}

[[noreturn]] void refuse(std::string_view input, const Captured& value, std::string_view problem) {
  throw UnreadableValue(fmt::format("'{}' {}, {}", input, what_it_is(value), problem));
}

Captured kept(const Decimal& number, Captures& captures) {
  return {Kind::kNumber, captures.new_text() = number.text()};
}

// A minus of its own stays, and is not applied twice. What is no number stays too.
Captured made_negative(const Captured& value, Captures& captures) {
  const auto number =
      value.kind == Kind::kObject ? read_money(value.text) : Decimal::parse(value.text);
  if (!number) return value;
  return kept({-std::max(number->units, -number->units), number->scale}, captures);
}

Captured credit_less_debit(const Captured& credit, const Captured& debit, Captures& captures) {
  if (is_blank(debit)) return is_blank(credit) ? Captured{Kind::kNull, "null"} : credit;
  const Captured taken = made_negative(debit, captures);
  const auto out = Decimal::parse(taken.text);
  if (!out || is_blank(credit)) return taken;
  const auto in =
      credit.kind == Kind::kObject ? read_money(credit.text) : Decimal::parse(credit.text);
  if (!in) return credit;
  const auto total = add(*in, *out);
  return total ? kept(*total, captures) : Captured{Kind::kText, "overflow"};
}

}  // namespace

bool is_blank(const Captured& value) {
  return value.is_null() || (value.kind == Kind::kText && trim(value.text).empty());
}

std::string what_it_is(const Captured& value) {
  if (value.kind == Kind::kAbsent) return "is absent";
  if (value.kind == Kind::kNull)
    return miss_of(value).empty() ? "is null" : std::string(value.text);
  if (value.kind == Kind::kObject) return "is an object";
  if (value.kind == Kind::kArray) return "is an array";
  if (trim(value.text).empty()) return "is empty";
  const std::string_view shown = utf8_prefix(value.text, kMaxQuotedBytes);
  std::string text = "is ";
  if (value.kind == Kind::kText) {
    append_json_string(text, shown);
  } else {
    text += shown;
  }
  return shown.size() < value.text.size() ? text + "..." : text;
}

bool has_lost_digits(std::string_view text) {
  // Spreadsheets write whole numbers in full up to eleven digits.
  constexpr std::size_t kLeastExponent = 11;
  if (text.size() < 5 || text.substr(text.size() - 4, 2) != "E+") return false;
  const std::string_view power = text.substr(text.size() - 2);
  const std::string_view rest = text.substr(1, text.size() - 5);
  if (text[0] == '0' || !is_digits(text.substr(0, 1)) || !is_digits(power)) return false;
  if (!rest.empty() && ((rest[0] != '.' && rest[0] != ',') || !is_digits(rest.substr(1)))) {
    return false;
  }
  const auto exponent =
      static_cast<std::size_t>(power[0] - '0') * 10 + static_cast<std::size_t>(power[1] - '0');
  return exponent >= kLeastExponent && rest.size() <= exponent;
}

Refinement::Refinement(const Settings& settings) {
  if (const Setting* trims = settings.find("trim")) trims_ = trims->boolean();
  if (const Setting* words = settings.find("nulls")) {
    constexpr std::string_view kWhat = "a list of the words for null, such as [NULL, n/a]";
    for (const Setting& word : words->one_or_more(kWhat)) {
      nulls_.insert(composed(trim(word.text(kWhat))));
    }
  }
  if (const Setting* letters = settings.find("case")) case_ = letters->choice<Case>(kCaseNames);
  if (const Setting* prefix = settings.find("strip_prefix")) {
    prefix_ = in_case(composed(prefix->text("the text to take off the front")));
    if (prefix_.empty()) prefix->fail_expecting("the text to take off the front");
  }
  if (const Setting* regex = settings.find("regex")) read_regex(*regex);
  if (const Setting* map = settings.find("map")) read_map(*map);
  if (const Setting* scale = settings.find("base64_decimal")) {
    constexpr std::string_view kWhat = "the digits after the point, such as 2, or variable";
    if (case_) scale->fail("a change of case would spoil base64; remove case");
    is_base64_ = true;
    const std::string text = scale->text(kWhat);
    if (text != "variable" && !is_digits(text)) scale->fail_expecting(kWhat);
    if (text != "variable") base64_scale_ = read_digits(*scale);
  }
  const Setting* const exponents = settings.find("exponents");
  if (exponents != nullptr) {
    for (const Setting& entry : exponents->entries("a map such as {ISK: 2}")) {
      if (!exponents_.emplace(currency_code(entry.name()), read_digits(entry)).second) {
        entry.fail("this currency is given twice; remove one");
      }
    }
  }
  if (const Setting* units = settings.find("minor_units")) read_minor_units(*units);
  if (exponents != nullptr && (!reads_minor_units() || is_digits(minor_units_))) {
    exponents->fail("exponents needs minor_units with a currency or its path");
  }
  if (const Setting* value = settings.find("default")) {
    if (value->is_null()) value->fail_expecting("a value (without a default it is null already)");
    default_ = composed(value->text("a value"));
  }
  if (const Setting* may = settings.find("may_be_empty")) may_be_empty_ = may->boolean();
  read_partner(settings);
  read_type(settings);
}

void Refinement::read_partner(const Settings& settings) {
  for (const std::string_view name : {"join", "debit", "sign"}) {
    const Setting* const setting = settings.find(name);
    if (setting == nullptr) continue;
    if (!partner_.empty()) setting->fail("give only one of join, debit and sign");
    partner_ = name;
  }
  if (partner_ == "sign" || settings.find("negative") != nullptr ||
      settings.find("positive") != nullptr) {
    signs_.emplace(settings);
  }
  if (partner_ == "debit" && reads_text()) {
    settings.require("debit", "")
        .fail(
            "nulls, strip_prefix, regex, map, negative and base64_decimal cannot read both "
            "columns; "
            "give them to each, as in debit: {path: out, nulls: [\"-\"]}");
  }
}

void Refinement::read_type(const Settings& settings) {
  const auto take = [this](const Setting& setting, FieldType type) {
    if (type_.value_or(type) != type)
      setting.fail(
          "this is for a number, and another step for a time, or the other way round; remove one");
    type_ = type;
  };
  if (signs_ || partner_ == "debit") type_ = FieldType::kDecimal;
  if (const Setting* format = settings.find("time_format")) {
    time_format_ = read_time_setting(*format);
    take(*format, FieldType::kTime);
  }
  if (const Setting* as = settings.find("as")) {
    as_ = as->choice<As>(kAsNames);
    if (as_ != As::kValue) take(*as, as_ == As::kDecimal ? FieldType::kDecimal : FieldType::kTime);
  }
  if (const Setting* zone = settings.find("day_in")) {
    if (as_.value_or(As::kDate) != As::kDate) zone->fail("day_in gives a date; remove as");
    as_ = As::kDate;
    zone_of_days_ = read_time_setting(*zone);
    take(*zone, FieldType::kTime);
  }
}

void Refinement::read_regex(const Setting& setting) {
  RE2::Options options(RE2::Quiet);
  options.set_case_sensitive(!case_);
  regex_ = std::make_shared<const RE2>(composed(setting.text("a regular expression")), options);
  if (!regex_->ok()) {
    setting.fail(fmt::format("not a regular expression of RE2: {}", in_quotes(regex_->error())));
  }
  if (regex_->NumberOfCapturingGroups() == 0) {
    setting.fail("put parentheses around the part to keep, as in 'order-(\\d+)'");
  }
}

void Refinement::read_map(const Setting& setting) {
  constexpr std::string_view kWhat = "a map from value to value, as in {BUY: SELL, SELL: BUY}";
  for (const Setting& entry : setting.entries(kWhat)) {
    const std::string to = composed(entry.text("a value, or null"));
    const std::string from = in_case(composed(trim(entry.name())));
    const auto mapped = entry.is_null() ? std::nullopt : std::optional(to);
    if (map_.emplace(from, mapped).first->second != mapped) {
      entry.fail(fmt::format("{} is mapped twice; remove one", in_quotes(from)));
    }
  }
  if (map_.empty()) setting.fail_expecting(kWhat);
}

void Refinement::read_minor_units(const Setting& setting) {
  if (!setting.is_map()) {
    const std::string text = setting.text("the currency's path, a currency or a number of digits");
    if (is_digits(text)) {
      exponent_ = read_digits(setting);
    } else if (Decimal::parse(text)) {
      setting.fail_expecting("the number of digits after the point, such as 2");
    } else if (text == currency_code(text)) {
      exponent_ = exponent_of(text);
    }
    if (exponent_) minor_units_ = text;
  }
  reads_currency_ = !exponent_;
}

std::string Refinement::in_case(std::string_view text) const {
  std::string changed;
  if (!case_ || std::ranges::all_of(text, absl::ascii_isascii)) {
    changed = text;
    if (case_ == Case::kUpper) absl::AsciiStrToUpper(&changed);
    if (case_ == Case::kLower) absl::AsciiStrToLower(&changed);
    return changed;
  }
  icu::StringByteSink<std::string> sink(&changed);
  UErrorCode error = U_ZERO_ERROR;
  // "" is the root locale; null would be the machine's.
  const icu::StringPiece source(text.data(), static_cast<std::int32_t>(text.size()));
  if (case_ == Case::kUpper) icu::CaseMap::utf8ToUpper("", 0, source, sink, nullptr, error);
  if (case_ == Case::kLower) icu::CaseMap::utf8ToLower("", 0, source, sink, nullptr, error);
  return U_FAILURE(error) != 0 ? std::string(text) : changed;
}

std::optional<int> Refinement::exponent_of(std::string_view currency) const {
  const std::string code = currency_code(currency);
  const auto own = exponents_.find(code);
  return own != exponents_.end() ? own->second : currency_exponent(code);
}

bool Refinement::lists(const Captured& value) const {
  const std::string_view text = trim(value.text);
  return !value.is_null() &&
         (nulls_.contains(text) || (case_ ? map_.contains(in_case(text)) : map_.contains(text)));
}

Refinement::Edited Refinement::edit(Captured value, const Captured& partner, std::string_view input,
                                    Captures& out) const {
  if (partner_ == "join" && !is_blank(partner)) {
    const std::string_view first = is_blank(value) ? std::string_view() : trim(value.text);
    value = {Kind::kText, trim(out.new_text() = fmt::format("{} {}", first, trim(partner.text)))};
  }
  if (value.is_null()) return {value};
  if (trims_) value.text = trim(value.text);
  if (!nulls_.empty() && nulls_.contains(trim(value.text))) return {{Kind::kNull, "null"}};
  Edited edited =
      case_ || cuts_text() || !map_.empty() ? edit_text(value, input, out) : Edited{value};
  if (has_marks() && !edited.value.is_null()) {
    edited.value.text = trim(edited.value.text);
    edited.is_negative = signs_->take_from(edited.value.text);
  }
  return edited;
}

bool Refinement::is_negative_by(const Captured& word, std::string_view input) const {
  const auto is_negative = signs_->is_negative(word.is_null() ? std::string_view() : word.text);
  if (is_negative) return *is_negative;
  throw UnreadableValue(
      fmt::format("the sign of '{}' {}; list that under `negative` or `positive`{}", input,
                  what_it_is(word), is_blank(word) ? ", as \"\"" : ""));
}

Captured Refinement::apply(const Edited& edited, const Captured& partner, const Captured& currency,
                           std::string_view input, Captures& out) const {
  Captured value = edited.value;
  if (is_base64_ && !is_blank(value)) value = decode(value, input, out);
  if (partner_ == "debit") {
    value = credit_less_debit(value, partner, out);
  } else if (signs_ && !is_blank(value) &&
             (has_marks() ? edited.is_negative : is_negative_by(partner, input))) {
    value = made_negative(value, out);
  }
  if (reads_minor_units() && !is_blank(value)) value = to_major_units(value, currency, input, out);
  return or_default(as_ ? level(value, *as_, out) : value);
}

Captured Refinement::or_default(const Captured& value) const {
  return default_ && is_blank(value) ? Captured{Kind::kText, *default_} : value;
}

Refinement::Edited Refinement::edit_text(Captured value, std::string_view input,
                                         Captures& out) const {
  const Captured written = value;
  std::string_view& text = value.text = trim(value.text);
  if (value.kind == Kind::kObject || value.kind == Kind::kArray) {
    refuse(input, written, "but case, strip_prefix, regex and map need text");
  }
  if (text.size() > kMaxEditedBytes) {
    refuse(input, written, "but case, strip_prefix, regex and map take at most 64 KiB");
  }
  if (value.kind == Kind::kText && has_lost_digits(text)) refuse(input, written, kLostDigitsAdvice);
  if (case_) text = out.new_text() = in_case(text);
  if (text.starts_with(prefix_)) text = trim(text.substr(prefix_.size()));
  if (regex_ && !text.empty()) {
    std::array<re2::StringPiece, 2> found;
    if (!regex_->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, found.data(),
                       2) ||
        found[1].empty() || !is_utf8({found[1].data(), found[1].size()})) {
      return {{Kind::kNull,
               out.new_text() = what_it_is(written) + ", in which the regex finds nothing"}};
    }
    value = {Kind::kText, {found[1].data(), found[1].size()}};
  }
  const auto mapped = map_.find(text);
  if (mapped == map_.end()) return {value};
  return {mapped->second ? Captured{Kind::kText, *mapped->second} : Captured{Kind::kNull, "null"},
          true};
}

Captured Refinement::decode(const Captured& value, std::string_view input, Captures& out) const {
  // A connector can be set to write numbers instead, and a JSON number is never base64.
  if (value.kind == Kind::kNumber) return value;
  std::optional<Decimal> number;
  if (value.kind == Kind::kObject) {
    number = read_scaled_base64_decimal(value.text);
  } else if (value.kind == Kind::kText) {
    if (!base64_scale_) refuse(input, value, "without a scale; give base64_decimal a number");
    number = read_base64_decimal(trim(value.text), *base64_scale_);
  }
  if (!number)
    refuse(input, value, "but base64_decimal needs a number of up to 38 digits in base64");
  return kept(*number, out);
}

Captured Refinement::to_major_units(const Captured& value, const Captured& currency,
                                    std::string_view input, Captures& out) const {
  // 10.00 is more likely ten dollars than ten cents.
  const auto number = Decimal::parse(value.text);
  if (!number || number->scale != 0) {
    refuse(input, value, "but minor_units needs a whole number without a point");
  }
  if (exponent_) return kept({number->units, *exponent_}, out);
  const auto exponent = is_blank(currency) ? std::nullopt : exponent_of(currency.text);
  if (!exponent) {
    throw UnreadableValue(fmt::format(
        "the currency of '{}' {}, {}", input, what_it_is(currency),
        is_blank(currency) ? "so its minor_units cannot be read"
                           : "which has no minor unit in ISO 4217; give it one in exponents"));
  }
  return kept({number->units, *exponent}, out);
}

std::string Refinement::yaml(std::span<const std::string> terms) const {
  std::vector<std::string> members;
  const auto add = [&members](std::string_view name, std::string_view value) {
    members.push_back(fmt::format("{}: {}", name, value));
  };
  const auto add_map = [&add](std::string_view name, const auto& map, const auto& write) {
    std::string text;
    for (const auto& [from, to] : map)
      text += (text.empty() ? "" : ", ") + map_key_text(from) + write(to);
    if (!map.empty()) add(name, "{" + text + "}");
  };
  if (!partner_.empty()) add(partner_, terms[1]);
  if (trims_) add("trim", "true");
  std::vector<std::string> nulls;
  for (const std::string& word : nulls_) nulls.push_back(string_text(word));
  if (!nulls.empty()) add("nulls", fmt::format("[{}]", fmt::join(nulls, ", ")));
  if (case_) add("case", kCaseNames.at(static_cast<std::size_t>(*case_)));
  if (!prefix_.empty()) add("strip_prefix", string_text(prefix_));
  if (regex_) add("regex", string_text(regex_->pattern()));
  add_map("map", map_, [](const auto& to) { return to ? string_text(*to) : "null"; });
  if (is_base64_)
    add("base64_decimal", base64_scale_ ? std::to_string(*base64_scale_) : "variable");
  if (!time_format_.empty()) add("time_format", string_text(time_format_));
  if (signs_) add("negative", signs_->list(true));
  if (signs_ && !signs_->list(false).empty()) add("positive", signs_->list(false));
  if (reads_currency_) add("minor_units", fmt::format("{{path: {}}}", terms.back()));
  if (exponent_) add("minor_units", string_text(minor_units_));
  add_map("exponents", exponents_, [](int digits) { return std::to_string(digits); });
  if (as_) add("as", kAsNames.at(static_cast<std::size_t>(*as_)));
  if (!zone_of_days_.empty()) add("day_in", string_text(zone_of_days_));
  if (default_) add("default", string_text(*default_));
  if (may_be_empty_) add("may_be_empty", "true");
  return fmt::format("{}", fmt::join(members, ", "));
}

std::string Refinement::words(std::span<const std::string> terms) const {
  std::vector<std::string> steps;
  if (partner_ == "join") steps.push_back("joined with " + terms[1]);
  if (trims_) steps.emplace_back("trimmed");
  if (!nulls_.empty()) steps.push_back(fmt::format("null for {}", fmt::join(nulls_, " or ")));
  if (case_) steps.emplace_back(case_ == Case::kUpper ? "in upper case" : "in lower case");
  if (!prefix_.empty()) steps.push_back("without the prefix " + in_quotes(prefix_));
  if (regex_) steps.push_back(fmt::format("cut by {}", utf8_prefix(regex_->pattern(), 200)));
  if (!map_.empty()) {
    steps.push_back(
        fmt::format("with {} value{} mapped", map_.size(), map_.size() == 1 ? "" : "s"));
  }
  if (is_base64_) {
    steps.push_back(base64_scale_ ? fmt::format("in base64 at scale {}", *base64_scale_)
                                  : "in base64 at its own scale");
  }
  if (!time_format_.empty()) steps.push_back("written as " + time_format_);
  if (partner_ == "debit") steps.push_back("less " + terms[1]);
  if (signs_) {
    steps.push_back(fmt::format("negative if {} {}", has_marks() ? "marked" : terms[1] + " is",
                                signs_->list(true)));
  }
  if (is_digits(minor_units_)) {
    steps.push_back("in units of " + Decimal{1, exponent_.value_or(0)}.text());
  } else if (reads_minor_units()) {
    steps.push_back(
        fmt::format("in minor units of {}", reads_currency_ ? terms.back() : minor_units_));
  }
  for (const auto& [code, digits] : exponents_) {
    steps.push_back(fmt::format("with {} digits for {}", digits, code));
  }
  if (as_) {
    steps.push_back(fmt::format("as a {}{}{}", kAsNames.at(static_cast<std::size_t>(*as_)),
                                zone_of_days_.empty() ? "" : " in ", zone_of_days_));
  }
  if (default_) steps.push_back("or else " + in_quotes(*default_));
  if (may_be_empty_) steps.emplace_back("perhaps empty");
  return fmt::format("{}", fmt::join(steps, ", "));
}

}  // namespace recon
