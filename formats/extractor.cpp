#include "formats/extractor.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/decimal.h"
#include "engine/text.h"
#include "formats/json_index.h"
#include "formats/json_text.h"
#include "formats/refinement.h"

namespace recon {
namespace {

using Kind = Captured::Kind;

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
[[gnu::cold, gnu::noinline]] const Test* failing_instead_of(const Test& undecided,
                                                            const std::vector<Test>& tests,
                                                            Captures& captures) {
  for (const Test& each : tests) {
    if (each.test.of(each.path.evaluate(captures)) == ValueTest::Result::kFails) return &each;
  }
  throw UnreadableValue(
      fmt::format("cannot test the range: '{}' {}, which is not {}", undecided.path.description(),
                  what_it_is(undecided.path.evaluate(captures)),
                  undecided.test.type() == FieldType::kTime ? "a time" : "a number"));
}

// Many different numbers come out of a spreadsheet as the same 1.23457E+15.
bool is_damaged(const Captured& value, std::string_view text) {
  return text.size() > 3 && text[text.size() - 3] == '+' && value.kind == Kind::kText &&
         has_lost_digits(text);
}

bool read_key_part(const Formula& formula, Extraction& out, std::string_view& part) {
  const Captured& value = formula.evaluate(out.captures);
  part = trim(value.text);
  if (value.is_null() || part.empty()) return reject(out, "no key", formula, what_it_is(value));
  if (value.kind != Kind::kText && value.kind != Kind::kNumber) {
    return reject(out, "the key is neither text nor a number", formula, what_it_is(value));
  }
  if (is_damaged(value, part)) return reject_damaged(out, "key", formula, value);
  return part.size() <= kMaxKeyBytes || reject_long(out, "key", formula);
}

// An id, an item or an order, which a record may lack.
[[gnu::always_inline]] inline bool read_label(const std::optional<Formula>& formula,
                                              std::string_view setting, Extraction& out,
                                              std::optional<std::string_view>& label) {
  label.reset();
  if (!formula) return true;
  const Captured& value = formula->evaluate(out.captures);
  const std::string_view text = trim(value.text);
  if (value.is_null() || text.empty()) {
    return miss_of(value).empty() ||
           reject(out, fmt::format("no {}", setting), *formula, what_it_is(value));
  }
  if (is_damaged(value, text)) return reject_damaged(out, setting, *formula, value);
  label = text;
  return text.size() <= kMaxKeyBytes || reject_long(out, setting, *formula);
}

std::optional<std::string> lacking_in(const Expression& expression,
                                      const std::function<bool(const Path&)>& exists) {
  if (expression.kind == Expression::Kind::kPath) {
    if (exists(parse_path(expression.text))) return std::nullopt;
    return expression.text;
  }
  std::optional<std::string> first;
  const bool has_default = expression.refinement && expression.refinement->has_default();
  for (const Expression& term : expression.terms) {
    if (has_default && &term == &expression.terms.front()) continue;
    auto lacking = lacking_in(term, exists);
    if (!lacking && expression.kind == Expression::Kind::kFirst) return std::nullopt;
    if (!first) first = std::move(lacking);
  }
  return first;
}

}  // namespace

void check_expressions(const Source& source) {
  Source without_values = source;
  for (PathTest& test : without_values.where) test.values.clear();
  for (PathTest& test : without_values.deleted) test.values.clear();
  const Extractor compiled(without_values, Reading::kFiles);
}

Extractor::Extractor(const Source& source, Reading reading)
    : where_(compile(source.where)),
      key_(compile(source.key)),
      id_(compile(source.id)),
      item_(compile(source.item)),
      order_by_(compile(source.order_by)),
      time_(reading == Reading::kFiles ? compile(source.time) : std::nullopt),
      deleted_(compile(source.deleted)),
      is_delta_(source.delta) {
  for (const Field& field : source.fields) {
    fields_.emplace_back(expressions_.emplace_back(field.expression), trie_);
    field_types_.push_back(field.type);
    note_type(field.expression, field.type);
  }
  if (time_) note_type(*source.time, FieldType::kTime);
  for (const std::vector<Test>* tests : {&where_, &deleted_}) {
    for (const Test& each : *tests) note_type({.text = each.path.description()}, each.test.type());
  }
  if (order_by_) note_type(*source.order_by, FieldType::kTime);
}

void Extractor::note_type(const Expression& expression, FieldType type) {
  using Operation = Expression::Kind;
  if (const auto& refinement = expression.refinement) {
    if (refinement->reads_minor_units()) type = FieldType::kDecimal;
    note_type(expression.terms.front(), refinement->reads_text() ? FieldType::kText : type);
    return;
  }
  const bool calculates =
      expression.kind == Operation::kSum || expression.kind == Operation::kProduct;
  for (const Expression& term : expression.terms)
    note_type(term, calculates ? FieldType::kDecimal : type);
  if (expression.kind != Operation::kPath || type == FieldType::kText) return;
  const PathTrie::Place place = trie_.add(parse_path(expression.text));
  for (const std::uint32_t node : {place.whole, place.leaf}) {
    if (node != PathTrie::kRoot && std::ranges::count(typed_nodes_, node, &TypedNode::node) == 0) {
      typed_nodes_.push_back({node, type});
    }
  }
}

std::vector<Formula> Extractor::compile(const std::vector<Expression>& expressions) {
  std::vector<Formula> formulas;
  formulas.reserve(expressions.size());
  for (const Expression& expression : expressions) {
    formulas.emplace_back(expressions_.emplace_back(expression), trie_);
  }
  return formulas;
}

std::optional<Formula> Extractor::compile(const std::optional<Expression>& expression) {
  if (!expression) return std::nullopt;
  return Formula(expressions_.emplace_back(*expression), trie_);
}

std::vector<Extractor::Test> Extractor::compile(const std::vector<PathTest>& tests) {
  std::vector<Test> compiled;
  for (const PathTest& test : tests) {
    expressions_.push_back({.text = test.path});
    compiled.push_back({Formula(expressions_.back(), trie_), ValueTest(test)});
  }
  return compiled;
}

std::optional<std::string> Extractor::first_lacking(
    const std::function<bool(const Path&)>& exists) const {
  for (const Expression& expression : expressions_) {
    if (auto lacking = lacking_in(expression, exists)) return lacking;
  }
  return std::nullopt;
}

bool Extractor::begin(std::string_view record, Extraction& out) const {
  out.kind = RecordKind::kRejected;
  out.captures.reset(trie_.size());
  out.cells.clear();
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
  if (const Test* failing = first_failing(where_, out.captures)) {
    out.kind = RecordKind::kFiltered;
    out.reason = failing->path.description();
    return;
  }
  if (!read_key(out) || !read_label(id_, "id", out, out.event.id) ||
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
  out.event.values = out.values;
  out.kind = RecordKind::kEvent;
}

void Extractor::read_field(std::size_t field, Extraction& out) const {
  const Captured& value = fields_[field].evaluate(out.captures);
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
  for (const Test& each : tests) {
    const ValueTest::Result result = each.test.of(each.path.evaluate(captures));
    if (result == ValueTest::Result::kHolds) continue;
    return result == ValueTest::Result::kFails ? &each : failing_instead_of(each, tests, captures);
  }
  return nullptr;
}

bool Extractor::read_key(Extraction& out) const {
  if (key_.size() == 1) return read_key_part(key_.front(), out, out.event.key);
  std::string& compound = out.captures.new_text();
  for (const Formula& formula : key_) {
    std::string_view part;
    if (!read_key_part(formula, out, part)) return false;
    compound += compound.empty() ? '[' : ',';
    append_json_string(compound, part);
    if (compound.size() >= kMaxKeyBytes) return reject_long(out, "key", formula);
  }
  out.event.key = compound += ']';
  return true;
}

bool Extractor::read_order(Extraction& out) const {
  std::optional<std::string_view>& order = out.event.order;
  if (!read_label(order_by_, "order_by", out, order)) return false;
  if (!order_by_ || !order || Decimal::parse(*order) || parse_wide_time(*order)) return true;
  return reject(out, "order_by is neither a number nor a time", *order_by_,
                what_it_is(order_by_->evaluate(out.captures)));
}

bool Extractor::read_time(Extraction& out) const {
  out.time = 0;
  if (!time_) return true;
  const Captured& value = time_->evaluate(out.captures);
  const std::optional<Nanos> time = parse_time(value.text);
  if (!time) return reject(out, "unreadable time", *time_, what_it_is(value));
  out.time = *time;
  return true;
}

}  // namespace recon
