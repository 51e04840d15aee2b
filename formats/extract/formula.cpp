#include "formats/extract/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/decimal.h"
#include "base/error.h"
#include "formats/extract/refinement.h"
#include "formats/notation/currency.h"

namespace recon {
namespace {

std::optional<Decimal> number_in(const Captured& value) {
  return value.kind == Captured::Kind::kObject ? read_money(value.text)
                                               : Decimal::parse(value.text);
}

// Adds or multiplies terms. An unreadable term outranks a null one, since nulls may agree.
class Arithmetic {
 public:
  explicit Arithmetic(Expression::Kind kind) : is_product_(kind == Expression::Kind::kProduct) {
    total_ = Decimal{.units = is_product_ ? 1 : 0};
  }

  void take(const Captured& term) {
    if (is_blank(term)) {
      has_null_ = true;
    } else if (const auto number = number_in(term); !number) {
      if (!unreadable_) unreadable_ = term;
    } else if (total_) {
      total_ = is_product_ ? multiply(*total_, *number) : add(*total_, *number);
    }
  }

  Captured result(Captures& captures) const {
    if (unreadable_) return *unreadable_;
    if (has_null_) return {};
    if (!total_) return {Captured::Kind::kText, "overflow"};
    return {Captured::Kind::kNumber, captures.new_text() = total_->text()};
  }

 private:
  bool is_product_;
  bool has_null_ = false;
  std::optional<Decimal> total_;
  std::optional<Captured> unreadable_;
};

Captured value_at(std::uint32_t node, const Captures& captures,
                  std::span<const Captures::Repeated> element, bool is_repeated) {
  if (!is_repeated) return captures.slots[node].value;
  const auto found = std::ranges::find(element, node, &Captures::Repeated::node);
  return found == element.end() ? Captured{} : found->value;
}

FieldType type_of_term(const Expression& expression, std::size_t term, FieldType own) {
  if (expression.kind == Expression::Kind::kFirst) return own;
  const Refinement* const steps = expression.refinement.get();
  if (steps == nullptr) return FieldType::kDecimal;
  if (term > (steps->partner() == "debit" ? 1 : 0)) return FieldType::kText;
  return steps->type().value_or(steps->reads_minor_units() ? FieldType::kDecimal : own);
}

}  // namespace

bool NodeUse::is_mapped(const Captured& value) const {
  return std::ranges::any_of(maps, [&value](const Refinement* map) { return map->lists(value); });
}

std::string describe(const Expression& expression) {
  if (expression.kind == Expression::Kind::kPath || expression.kind == Expression::Kind::kNumber)
    return expression.text;
  std::vector<std::string> terms;
  terms.reserve(expression.terms.size());
  for (const Expression& term : expression.terms) terms.push_back(describe(term));
  if (expression.kind == Expression::Kind::kRefined) {
    return fmt::format("{} ({})", terms.front(), expression.refinement->words(terms));
  }
  std::string_view name = "first";
  if (expression.kind != Expression::Kind::kFirst)
    name = expression.kind == Expression::Kind::kSum ? "sum" : "product";
  return fmt::format("{}({})", name, fmt::join(terms, ", "));
}

Captured money_as_number(const Captured& value, Captures& captures) {
  const auto number = value.kind == Captured::Kind::kObject ? read_money(value.text) : std::nullopt;
  return number ? Captured{Captured::Kind::kNumber, captures.new_text() = number->text()} : value;
}

Formula::Formula(const Expression& expression, PathTrie& trie, FieldType type)
    : kind_(expression.kind),
      type_(type),
      description_(describe(expression)),
      refinement_(expression.refinement) {
  if (kind_ == Expression::Kind::kPath) {
    place_ = trie.add(parse_path(expression.text));
    for (const std::uint32_t each : place_.wildcards) {
      arrays_.push_back({trie.node(each).parent, each});
    }
    is_plain_path_ = arrays_.empty();
    first_node_ = place_.leaf;
    std::uint32_t holder = is_plain_path_ ? trie.node(place_.leaf).parent : arrays_.front().node;
    for (; holder != PathTrie::kRoot; holder = trie.node(holder).parent) holders_.push_back(holder);
  }
  for (const Expression& term : expression.terms) {
    terms_.emplace_back(term, trie, type_of_term(expression, terms_.size(), type));
    if (first_node_ == PathTrie::kRoot) first_node_ = terms_.back().first_node_;
  }
  if (kind_ == Expression::Kind::kProduct) pair_up_arrays();
  if (kind_ == Expression::Kind::kRefined) follow_refined_term();
}

// A path through an array is refined in each element, and a calculation as a whole.
void Formula::follow_refined_term() {
  const Formula& term = terms_.front();
  if (term.kind_ == Expression::Kind::kPath || term.kind_ == Expression::Kind::kRefined) {
    arrays_ = term.arrays_;
    place_ = term.place_;
  }
  std::vector<const Formula*> others;
  for (const Formula& other : std::span(terms_).subspan(1)) other.collect_paths(others);
  for (const Formula* path : others) {
    if (path->arrays_ != arrays_) {
      throw Error(fmt::format("{} must be outside any array, or in the same elements as {}",
                              path->description_, term.description_));
    }
  }
}

bool Formula::is_path_present(const Captures& captures, bool blank_is_absent) const {
  const auto is_there = [&](std::uint32_t node) {
    const Captured& value = captures.slots[node].value;
    return blank_is_absent ? !is_blank(value) : value.kind != Captured::Kind::kAbsent;
  };
  const auto is_null = [&](std::uint32_t node) {
    return captures.slots[node].value.kind == Captured::Kind::kNull;
  };
  return is_there(place_.whole) || is_there(is_plain_path_ ? place_.leaf : arrays_.front().node) ||
         std::ranges::any_of(holders_, is_null);
}

Formula::Presence Formula::presence(const Captures& captures, bool blank_is_absent) const {
  if (kind_ == Expression::Kind::kPath) {
    return is_path_present(captures, blank_is_absent) ? Presence::kPresent : Presence::kAbsent;
  }
  if (kind_ == Expression::Kind::kRefined) {
    const Presence own = terms_.front().presence(captures, blank_is_absent);
    if (refinement_->partner().empty()) return own;
    const Presence other = terms_[1].presence(captures, blank_is_absent);
    if (own == other || refinement_->partner() == "debit") return std::max(own, other);
    return std::max(own, other) >= Presence::kPresent ? Presence::kPartial : own;
  }
  Presence all = Presence::kConstant;
  bool lacks_one = false;
  for (const Formula& term : terms_) {
    const Presence one = term.presence(captures, blank_is_absent);
    if (kind_ == Expression::Kind::kFirst && one >= Presence::kPresent) return one;
    all = std::max(all, one);
    lacks_one = lacks_one || one == Presence::kAbsent;
  }
  return all == Presence::kPresent && lacks_one ? Presence::kPartial : all;
}

void Formula::collect_uses(std::vector<NodeUse>& uses, bool as_written, NodeUse use) const {
  if (kind_ == Expression::Kind::kPath) {
    use.type = as_written ? FieldType::kText : type_;
    for (const std::uint32_t node : {place_.whole, place_.leaf}) {
      use.node = node;
      if (node != PathTrie::kRoot) uses.push_back(use);
    }
    return;
  }
  if (kind_ != Expression::Kind::kRefined) {
    for (const Formula& term : terms_) term.collect_uses(uses, as_written, use);
    return;
  }
  const Formula& term = terms_.front();
  as_written = as_written && !refinement_->type();
  for (const Formula& other : std::span(terms_).subspan(1)) {
    other.collect_uses(uses, as_written || other.type_ == FieldType::kText, {});
  }
  as_written = as_written || refinement_->is_base64();
  if (refinement_->gives_days()) use.days = refinement_.get();
  if (!refinement_->makes_part()) {
    if (refinement_->has_map()) use.maps.push_back(refinement_.get());
    return term.collect_uses(uses, as_written, use);
  }
  if (!as_written && term.type_ != FieldType::kText) {
    uses.push_back(
        {first_node_, term.type_, use.maps, std::make_shared<const Formula>(*this), use.days});
  }
  term.collect_uses(uses, true, {.days = use.days});
}

bool Formula::has_typed_term() const {
  return std::ranges::any_of(terms_, [](const Formula& term) {
    return (term.refinement_ && term.refinement_->type()) || term.has_typed_term();
  });
}

Captured Formula::written_part(Captures& captures) const {
  if (has_typed_term()) return {};  // which has read its own notation
  const Scope written{captures.repeated, 0, true};
  try {
    const Captured partner =
        refinement_->partner().empty() ? Captured{} : terms_[1].evaluate(captures, written);
    const Refinement::Edited part =
        refinement_->edit(terms_.front().evaluate(captures, written), partner, {}, captures);
    return part.is_mapped ? Captured{} : part.value;
  } catch (const UnreadableValue&) {
    return {};  // its record is rejected
  }
}

void Formula::collect_paths(std::vector<const Formula*>& paths) const {
  if (kind_ == Expression::Kind::kPath && !arrays_.empty()) paths.push_back(this);
  for (const Formula& term : terms_) term.collect_paths(paths);
}

// A product of two totals is never what price times quantity means, so where several terms go
// through an array, it is worked out for each element and then added up.
void Formula::pair_up_arrays() {
  std::vector<const Formula*> paths;
  std::size_t terms_with_arrays = 0;
  for (const Formula& term : terms_) {
    const std::size_t before = paths.size();
    term.collect_paths(paths);
    if (paths.size() > before) ++terms_with_arrays;
  }
  if (terms_with_arrays < 2) return;
  for (const Formula* path : paths) {
    if (path->arrays_.size() > arrays_.size()) arrays_ = path->arrays_;
  }
  for (const Formula* path : paths) {
    if (path->arrays_ != arrays_) {
      throw Error(
          fmt::format("{} multiplies values of different arrays; each [*] in a product must go "
                      "through the same array, as in lines[*].price and lines[*].quantity",
                      description_));
    }
  }
}

Captured Formula::evaluate(Captures& captures, Scope scope) const {
  if (kind_ == Expression::Kind::kNumber) return {Captured::Kind::kNumber, description_};
  if (kind_ == Expression::Kind::kFirst) return first_term(captures, scope);
  if (kind_ == Expression::Kind::kRefined) return refine(captures, scope);
  if (kind_ == Expression::Kind::kPath && (is_plain_path_ || scope.depth == 0)) {
    const Captured& whole = captures.slots[place_.whole].value;
    if (whole.kind != Captured::Kind::kAbsent)
      return in_notation(place_.whole, whole, captures, scope);
  }
  if (scope.depth < arrays_.size()) return add_up_elements(captures, scope);
  if (kind_ != Expression::Kind::kPath) return combine_terms(captures, scope);
  return in_notation(place_.leaf, value_at(place_.leaf, captures, scope.values, !is_plain_path_),
                     captures, scope);
}

Captured Formula::in_notation(std::uint32_t node, const Captured& value, Captures& captures,
                              Scope scope) const {
  if (captures.notation == nullptr || scope.as_written || type_ == FieldType::kText ||
      captures.notation->passes(type_, value)) {
    return value;
  }
  return captures.notation->read(node, type_, value, captures);
}

Captured Formula::add_up_elements(Captures& captures, Scope scope) const {
  const Array& array = arrays_[scope.depth];
  if (value_at(array.node, captures, scope.values, scope.depth > 0).kind !=
      Captured::Kind::kArray) {
    return {};
  }
  // An element's values lie between its own entry and the next element's.
  const auto end = scope.values.end();
  const auto next_element = [&](auto from) {
    return std::ranges::find(from, end, array.each, &Captures::Repeated::node);
  };
  Arithmetic sum(Expression::Kind::kSum);
  for (auto element = next_element(scope.values.begin()); element != end;) {
    const auto next = next_element(element + 1);
    sum.take(evaluate(captures, {{element, next}, scope.depth + 1, scope.as_written}));
    element = next;
  }
  return sum.result(captures);
}

Captured Formula::combine_terms(Captures& captures, Scope scope) const {
  Arithmetic arithmetic(kind_);
  for (const Formula& term : terms_) arithmetic.take(term.evaluate(captures, scope));
  return arithmetic.result(captures);
}

Captured Formula::first_term(Captures& captures, Scope scope) const {
  Captured nothing;
  for (const Formula& term : terms_) {
    const Captured value = term.evaluate(captures, scope);
    if (!is_blank(value)) return value;
    if (!miss_of(value).empty()) nothing = value;
  }
  return nothing;
}

Captured Formula::refine(Captures& captures, Scope scope) const {
  if (scope.depth < arrays_.size() &&
      captures.slots[place_.whole].value.kind == Captured::Kind::kAbsent) {
    return refinement_->or_default(add_up_elements(captures, scope));
  }
  const Refinement& steps = *refinement_;
  const Formula& term = terms_.front();
  if (steps.type()) scope.as_written = false;
  const Scope written{scope.values, scope.depth, true};
  const bool has_notation = captures.notation != nullptr && !scope.as_written && !steps.is_base64();
  const Captured partner =
      steps.partner().empty()
          ? Captured{}
          : terms_[1].evaluate(captures, steps.partner() == "debit" ? scope : written);
  const bool makes_part = steps.makes_part();
  const Captured value =
      term.evaluate(captures, makes_part || steps.reads_text() ? written : scope);
  // What a map does not list is read as it would be without the map.
  const Captured plain = has_notation && !makes_part && steps.has_map() && !steps.lists(value)
                             ? term.evaluate(captures, scope)
                             : value;
  const bool is_rewritten = plain.text.data() != value.text.data() && plain.text != value.text;
  Refinement::Edited edited = is_rewritten
                                  ? Refinement::Edited{plain}
                                  : steps.edit(value, partner, term.description_, captures);
  const Captured::Kind kind = edited.value.kind;
  if (has_notation && makes_part && !edited.is_mapped && term.type_ != FieldType::kText &&
      (kind == Captured::Kind::kText || kind == Captured::Kind::kNumber)) {
    edited.value =
        captures.notation->read_part(steps, first_node_, term.type_, edited.value, captures);
  }
  const Captured currency = steps.reads_currency() && !(is_blank(edited.value) && is_blank(partner))
                                ? terms_.back().evaluate(captures, written)
                                : Captured{};
  return steps.apply(edited, partner, currency, term.description_, captures);
}

}  // namespace recon
