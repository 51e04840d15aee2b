#include "formats/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "engine/decimal.h"
#include "engine/error.h"
#include "engine/text.h"

namespace recon {
namespace {

using Kind = Expression::Kind;

bool is_blank(const Captured& value) {
  return value.is_null() || (value.kind == Captured::Kind::kText && trim(value.text).empty());
}

// Adds or multiplies terms. An unreadable term outranks a null one, since nulls may agree.
class Arithmetic {
 public:
  explicit Arithmetic(Kind kind) : is_product_(kind == Kind::kProduct) {
    total_ = Decimal{.units = is_product_ ? 1 : 0};
  }

  void take(const Captured& term) {
    if (is_blank(term)) {
      has_null_ = true;
    } else if (const auto number = Decimal::parse(term.text); !number) {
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

}  // namespace

std::string describe(const Expression& expression) {
  if (expression.kind == Kind::kPath || expression.kind == Kind::kNumber) return expression.text;
  std::vector<std::string> terms;
  terms.reserve(expression.terms.size());
  for (const Expression& term : expression.terms) terms.push_back(describe(term));
  std::string_view name = "first";
  if (expression.kind != Kind::kFirst) name = expression.kind == Kind::kSum ? "sum" : "product";
  return fmt::format("{}({})", name, fmt::join(terms, ", "));
}

Formula::Formula(const Expression& expression, PathTrie& trie)
    : kind_(expression.kind), description_(describe(expression)) {
  if (kind_ == Kind::kPath) {
    place_ = trie.add(parse_path(expression.text));
    for (const std::uint32_t each : place_.wildcards) {
      arrays_.push_back({trie.node(each).parent, each});
    }
    is_plain_path_ = arrays_.empty();
  }
  for (const Expression& term : expression.terms) terms_.emplace_back(term, trie);
  if (kind_ == Kind::kProduct) pair_up_arrays();
}

void Formula::collect_paths(std::vector<const Formula*>& paths) const {
  if (kind_ == Kind::kPath && !arrays_.empty()) paths.push_back(this);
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
  if (kind_ == Kind::kNumber) return {Captured::Kind::kNumber, description_};
  if (kind_ == Kind::kFirst) return first_term(captures, scope);
  if (is_plain_path_) return evaluate(captures);
  if (kind_ == Kind::kPath && scope.depth == 0) {
    const Captured& whole = captures.slots[place_.whole].value;
    if (whole.kind != Captured::Kind::kAbsent) return whole;
  }
  if (scope.depth < arrays_.size()) return add_up_elements(captures, scope);
  if (kind_ == Kind::kPath) return value_at(place_.leaf, captures, scope.values, true);
  return combine_terms(captures, scope);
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
  Arithmetic sum(Kind::kSum);
  for (auto element = next_element(scope.values.begin()); element != end;) {
    const auto next = next_element(element + 1);
    sum.take(evaluate(captures, {{element, next}, scope.depth + 1}));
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
  for (const Formula& term : terms_) {
    const Captured value = term.evaluate(captures, scope);
    if (!is_blank(value)) return value;
  }
  return {};
}

}  // namespace recon
