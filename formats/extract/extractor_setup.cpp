// How a source's expressions are compiled, before any record is read.
#include <algorithm>

#include "formats/extract/extractor.h"
#include "formats/extract/refinement.h"

namespace recon {
namespace {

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

Source without_test_values(Source source) {
  for (PathTest& test : source.where) test.values.clear();
  for (PathTest& test : source.deleted) test.values.clear();
  return source;
}

void check_expressions(const Source& source) {
  const Extractor compiled(without_test_values(source), Reading::kFiles);
}

Extractor::Extractor(const Source& source, Reading reading)
    : where_(compile(source.where, source)),
      key_(compile(source.key)),
      id_(compile(source.id)),
      item_(compile(source.item)),
      order_by_(compile(source.order_by, FieldType::kTime)),
      time_(reading != Reading::kMessages ? compile(source.time, FieldType::kTime) : std::nullopt),
      deleted_(compile(source.deleted, source)),
      is_delta_(source.delta),
      takes_fingerprints_(source.expect == Expect::kOne && !source.names_records() &&
                          !source.is_multiset),
      names_records_(source.names_records()),
      may_lack_key_(source.is_paired),
      is_binary_(source.format == Format::kProtobuf || source.format == Format::kAvro),
      reading_(reading) {
  for (const Field& field : source.fields) {
    fields_.emplace_back(expressions_.emplace_back(field.expression), trie_, field.type);
    if (field.type == FieldType::kTime) {
      time_fields_.push_back(static_cast<std::uint32_t>(field_types_.size()));
    }
    field_types_.push_back(field.type);
  }
  // A time from around the records is part of their identities, also where they are only sent.
  if (names_records_ && !source.each.empty() && !time_) compile(source.time);
  note_uses(source);
  shared_nodes_ = trie_.shared_nodes();
}

void Extractor::note_uses(const Source& source) {
  for (const Formula& field : fields_) note_use(field, false);
  if (time_) note_use(*time_, false);
  for (const std::vector<Test>* tests : {&where_, &deleted_}) {
    for (const Test& each : *tests) {
      if (each.test.has_operands()) note_use(each.path, false);
    }
  }
  if (order_by_ && source.order_by) {
    // An order may be a number too, as it is where a field reads it as one.
    std::vector<NodeUse> own;
    order_by_->collect_uses(own, false);
    const bool is_number = std::ranges::any_of(uses_, [&own](const NodeUse& use) {
      return use.type == FieldType::kDecimal &&
             std::ranges::count(own, use.node, &NodeUse::node) > 0;
    });
    if (is_number) order_by_ = Formula(*source.order_by, trie_, FieldType::kDecimal);
    note_use(*order_by_, false);
  }
  for (const Formula& part : key_) note_use(part, true);
  if (id_) note_use(*id_, true);
  if (item_) note_use(*item_, true);
}

void Extractor::note_use(const Formula& formula, bool as_written) {
  std::vector<NodeUse> found;
  formula.collect_uses(found, as_written);
  for (NodeUse& use : found) {
    // Nodes mostly come in rising order, so that a wide table needs no long search.
    const auto known =
        use.node > highest_used_node_
            ? uses_.rend()
            : std::find_if(uses_.rbegin(), uses_.rend(), [&use](const NodeUse& each) {
                return each.node == use.node && each.type == use.type && each.part == use.part;
              });
    highest_used_node_ = std::max(highest_used_node_, use.node);
    if (known == uses_.rend()) {
      uses_.push_back(std::move(use));
    } else if (known->maps != use.maps) {
      known->maps.insert(known->maps.end(), use.maps.begin(), use.maps.end());
    }
  }
}

bool Extractor::has_range_on(std::string_view path) const {
  return std::ranges::any_of(where_, [path](const Test& each) {
    return each.test.type() != FieldType::kText && each.path.description() == path;
  });
}

std::vector<Formula> Extractor::compile(const std::vector<Expression>& expressions) {
  std::vector<Formula> formulas;
  formulas.reserve(expressions.size());
  for (const Expression& expression : expressions) {
    formulas.emplace_back(expressions_.emplace_back(expression), trie_);
  }
  return formulas;
}

std::optional<Formula> Extractor::compile(const std::optional<Expression>& expression,
                                          FieldType type) {
  if (!expression) return std::nullopt;
  return Formula(expressions_.emplace_back(*expression), trie_, type);
}

std::vector<Extractor::Test> Extractor::compile(const std::vector<PathTest>& tests,
                                                const Source& source) {
  std::vector<Test> compiled;
  for (const PathTest& test : tests) {
    expressions_.push_back({.text = test.path});
    ValueTest value_test(test, source.notation ? source.notation->timezone : "");
    compiled.push_back(
        {Formula(expressions_.back(), trie_, value_test.type()), std::move(value_test)});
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

}  // namespace recon
