#include "formats/extract/extractor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/decimal.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/extract/refinement.h"
#include "formats/json/index.h"
#include "formats/notation/values.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

using Kind = Captured::Kind;

constexpr std::string_view kNoKey = "no key";

[[gnu::cold, gnu::noinline]] bool reject(Extraction& out, std::string_view problem,
                                         const Formula& formula, std::string_view detail) {
  out.reason = fmt::format("{}: '{}' {}", problem, formula.description(), detail);
  return false;
}

[[gnu::cold, gnu::noinline]] bool reject_long(Extraction& out, std::string_view setting,
                                              const Formula& formula) {
  return reject(out, fmt::format("{} too long", setting), formula,
                fmt::format("makes it more than {} bytes", kMaxKeyBytes));
}

[[gnu::cold, gnu::noinline]] bool reject_damaged(Extraction& out, std::string_view setting,
                                                 const Formula& formula, const Captured& value) {
  return reject(out, fmt::format("damaged {}", setting), formula,
                fmt::format("{}, {}", what_it_is(value), kLostDigitsAdvice));
}

// A test that fails decides before one that cannot be made, so that their order does not matter.
template <typename Test>
[[gnu::cold, gnu::noinline]] const Test* any_failing(const std::vector<Test>& tests,
                                                     Captures& captures) {
  const auto fails = [&captures](const Test& each) {
    try {
      return each.test.of(each.path.read(captures)) == ValueTest::Result::kFails;
    } catch (const UnreadableValue&) {
      return false;
    }
  };
  const auto found = std::ranges::find_if(tests, fails);
  return found == tests.end() ? nullptr : &*found;
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_range(const Formula& path, FieldType type,
                                                         Captures& captures) {
  throw UnreadableValue(fmt::format("cannot test the range: '{}' {}, which is not {}",
                                    path.description(), what_it_is(path.read(captures)),
                                    type == FieldType::kTime ? "a time" : "a number"));
}

// Many different numbers come out of a spreadsheet as the same 1.23457E+15.
bool is_damaged(const Captured& value, std::string_view text) {
  return text.size() > 3 && text[text.size() - 3] == '+' && value.kind == Kind::kText &&
         has_lost_digits(text);
}

[[gnu::cold, gnu::noinline]] bool accept_empty_part(Extraction& out, const Formula& formula,
                                                    const Captured& value, bool is_one_of_several) {
  std::string detail = what_it_is(value);
  if (is_one_of_several && miss_of(value).empty()) {
    if (formula.steps() != nullptr && formula.steps()->may_be_empty()) return true;
    detail += "; to allow that, set `may_be_empty: true` beside that part's `path`";
  }
  return reject(out, kNoKey, formula, detail);
}

[[gnu::cold, gnu::noinline]] void refuse_disguised_date(const Extraction& out, const Formula& field,
                                                        std::string_view text) {
  const char* const disguise = out.event.deleted ? nullptr : date_in_disguise(text, kEarliestDays);
  if (disguise == nullptr) return;
  throw UnreadableValue(fmt::format("{} in '{}' {}{}", in_quotes(text), field.description(),
                                    disguise, kOrUnixAdvice));
}

bool read_key_part(const Formula& formula, Extraction& out, std::string_view& part,
                   bool is_one_of_several = false) {
  const Captured& value = formula.evaluate(out.captures);
  part = trim(value.text);
  if (value.is_null() || part.empty()) {
    part = "";
    return accept_empty_part(out, formula, value, is_one_of_several);
  }
  if (value.kind != Kind::kText && value.kind != Kind::kNumber) {
    return reject(out, "the key is neither text nor a number", formula, what_it_is(value));
  }
  if (is_damaged(value, part)) return reject_damaged(out, "key", formula, value);
  return part.size() <= kMaxKeyBytes || reject_long(out, "key", formula);
}

// An id, an item or an order, which a record may lack.
[[gnu::always_inline]] inline bool read_label(const std::optional<Formula>& formula,
                                              std::string_view setting, Extraction& out,
                                              std::optional<std::string_view>& label,
                                              bool as_written = true) {
  label.reset();
  if (!formula) return true;
  const Captured& value =
      as_written ? formula->evaluate(out.captures) : formula->read(out.captures);
  const std::string_view text = trim(value.text);
  if (value.is_null() || text.empty()) {
    return miss_of(value).empty() ||
           reject(out, fmt::format("no {}", setting), *formula, what_it_is(value));
  }
  if (is_damaged(value, text)) return reject_damaged(out, setting, *formula, value);
  label = text;
  return text.size() <= kMaxKeyBytes || reject_long(out, setting, *formula);
}

// An accent may be part of its letter or a character of its own, and means the same.
void compose(Captured& value, Captures& captures) {
  if (value.kind == Kind::kNumber || !may_compose(value.text)) return;
  value.text = captures.new_text() = composed(value.text);
}

}  // namespace

bool Extractor::begin(std::string_view record, Extraction& out) const {
  out.kind = RecordKind::kRejected;
  out.record = record;
  out.captures.reset(trie_.size());
  out.cells.clear();
  out.event.fingerprint.reset();
  if (record.size() <= kMaxRecordBytes) return true;
  out.reason = fmt::format("the record is larger than {} MiB", kMaxRecordBytes >> 20);
  return false;
}

[[gnu::flatten]] void Extractor::finish(Extraction& out) const {
  try {
    read_event(out);
  } catch (const UnreadableValue& error) {
    out.kind = RecordKind::kRejected;
    out.reason = error.what();
  }
}

void Extractor::read_event(Extraction& out) const {
  for (Captures::Slot& slot : out.captures.slots) compose(slot.value, out.captures);
  for (Captures::Repeated& each : out.captures.repeated) compose(each.value, out.captures);
  if (names_records_) out.event.fingerprint = fingerprint(out);
  if (const Test* failing = first_failing(where_, out.captures)) {
    out.kind = RecordKind::kFiltered;
    out.reason = failing->path.description();
    return;
  }
  if (!(may_lack_key_ ? read_key_if_any(out) : read_key(out)) ||
      !read_label(id_, "id", out, out.event.id) ||
      !read_label(item_, "item", out, out.event.item) || !read_order(out) || !read_time(out)) {
    return;
  }
  out.event.deleted = !deleted_.empty() && first_failing(deleted_, out.captures) == nullptr;
  out.values.resize(fields_.size());
  out.event.absent = {};
  if (is_delta_) [[unlikely]] {
    read_delta(out);
  } else {
    const std::size_t count = fields_.size();
    for (std::size_t i = 0; i < count; ++i) read_field(i, out);
  }
  check_times(out);
  out.event.values = out.values;
  if (takes_fingerprints_) out.event.fingerprint = fingerprint(out);
  out.kind = RecordKind::kEvent;
}

// Taken for Unix times, dates that are months apart would agree within a tolerance of minutes.
void Extractor::check_times(const Extraction& out) const {
  for (const std::uint32_t field : time_fields_) {
    const std::optional<std::string_view>& text = out.values[field];
    if (!text) continue;
    const std::size_t size = text->size();
    if (size <= 8 || size == 12 || size == 14 || (*text)[5] == '.') [[unlikely]] {
      refuse_disguised_date(out, fields_[field], *text);
    }
  }
}

bool Extractor::drops_short_row(Extraction& out,
                                const std::function<bool(std::uint32_t)>& lacks_node) const {
  const bool has_key = may_lack_key_ || std::ranges::any_of(key_, [&out](const Formula& part) {
                         try {
                           return !is_blank(part.evaluate(out.captures));
                         } catch (const UnreadableValue&) {
                           return true;
                         }
                       });
  // A stray quote may have cut the row short, or moved its cells.
  const auto has_quote = [](std::string_view cell) {
    return cell.find('"') != std::string_view::npos;
  };
  if (has_key && std::ranges::any_of(out.cells, has_quote)) return false;
  for (Captures::Slot& slot : out.captures.slots) compose(slot.value, out.captures);
  // A range would need the notation, but no blank is in one.
  const bool is_dropped = std::ranges::any_of(where_, [&](const Test& each) {
    const Captured& value = each.path.evaluate(out.captures);
    return (each.test.type() == FieldType::kText || is_blank(value)) &&
           each.test.of(value) == ValueTest::Result::kFails &&
           !(has_key && each.test.wants_value() && is_blank(value) &&
             lacks_node(each.path.first_node()));
  });
  if (!is_dropped && !has_key && !key_.empty()) {
    out.reason +=
        fmt::format("; if it is no record, leave it out with `where: {{{}: {{exists: true}}}}`",
                    in_quotes(trie_.node(key_.front().first_node()).path));
  }
  return is_dropped;
}

// Of the record, and of what the source reads from around it.
std::uint64_t Extractor::fingerprint(const Extraction& out) const {
  std::uint64_t hash = 0;
  for (const std::uint32_t node : shared_nodes_) {
    const std::string_view text = out.captures.slots[node].value.text;
    if (!text.empty())
      hash += hash_bytes(text, names_records_ ? hash_bytes(trie_.node(node).path) : 0);
  }
  if (out.cells.empty()) return hash_bytes(is_binary_ ? out.record : trim(out.record), hash);
  // A row is its cells, however a program has quoted, separated and ordered them.
  for (const std::uint32_t cell : out.cells_by_name) hash = hash_bytes(out.cells[cell], hash + 1);
  return hash;
}

void Extractor::read_field(std::size_t field, Extraction& out) const {
  const Captured& value = fields_[field].read(out.captures);
  std::optional<std::string_view>& text = out.values[field];
  text.emplace(value.text);
  if (value.is_null()) {
    text.reset();
  } else if (value.kind == Kind::kObject && field_types_[field] == FieldType::kDecimal)
      [[unlikely]] {
    text = money_as_number(value, out.captures).text;
  }
}

[[gnu::noinline]] void Extractor::read_delta(Extraction& out) const {
  out.absent.clear();
  for (std::uint32_t i = 0; i < fields_.size(); ++i) {
    const Formula::Presence presence = fields_[i].presence(out.captures, !out.cells.empty());
    if (presence == Formula::Presence::kPartial && !out.event.deleted) {
      throw UnreadableValue(
          fmt::format("the delta has only some terms of '{}'; it must have all or none, or else "
                      "make each term a field",
                      fields_[i].description()));
    }
    if (presence == Formula::Presence::kAbsent) {
      out.absent.push_back(i);
      out.values[i].reset();
    } else {
      read_field(i, out);
    }
  }
  out.event.absent = out.absent;
}

const Extractor::Test* Extractor::first_failing(const std::vector<Test>& tests,
                                                Captures& captures) {
  try {
    for (const Test& each : tests) {
      const ValueTest::Result result = each.test.of(each.path.read(captures));
      if (result == ValueTest::Result::kFails) return &each;
      if (result == ValueTest::Result::kHolds) continue;
      if (const Test* failing = any_failing(tests, captures)) return failing;
      refuse_range(each.path, each.test.type(), captures);
    }
  } catch (const UnreadableValue&) {
    if (const Test* failing = any_failing(tests, captures)) return failing;
    throw;
  }
  return nullptr;
}

bool Extractor::read_key(Extraction& out) const {
  if (key_.size() == 1) return read_key_part(key_.front(), out, out.event.key);
  std::string& compound = out.captures.new_text();
  bool has_part = false;
  for (const Formula& formula : key_) {
    std::string_view part;
    if (!read_key_part(formula, out, part, true)) return false;
    has_part = has_part || !part.empty();
    compound += compound.empty() ? '[' : ',';
    append_json_string(compound, part);
    if (compound.size() >= kMaxKeyBytes) return reject_long(out, "key", formula);
  }
  out.event.key = compound += ']';
  return has_part || key_.empty() ||
         reject(out, kNoKey, key_.front(), "is empty, like its other parts");
}

[[gnu::noinline]] bool Extractor::read_key_if_any(Extraction& out) const {
  if (!key_.empty() && read_key(out)) return true;
  out.event.key = {};
  return key_.empty() || out.reason.starts_with(kNoKey);
}

bool Extractor::read_order(Extraction& out) const {
  std::optional<std::string_view>& order = out.event.order;
  if (!read_label(order_by_, "order_by", out, order, false)) return false;
  if (!order_by_ || !order || Decimal::parse(*order) || parse_wide_time(*order)) return true;
  return reject(out, "order_by is neither a number nor a time", *order_by_,
                what_it_is(order_by_->read(out.captures)));
}

bool Extractor::read_time(Extraction& out) const {
  out.time = 0;
  if (!time_) return true;
  const Captured& value = time_->read(out.captures);
  const std::optional<Nanos> time = parse_time(value.text);
  if (!time) return reject(out, "unreadable time", *time_, what_it_is(value));
  out.time = *time;
  return true;
}

}  // namespace recon
