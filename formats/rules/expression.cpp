#include "formats/rules/expression.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "formats/extract/formula.h"
#include "formats/extract/path.h"
#include "formats/extract/refinement.h"

namespace recon {
namespace {

using Role = ExpressionRole;

bool looks_like_number(std::string_view text) {
  return text.find_first_of("0123456789") < 3 && !text.starts_with('e') && !text.starts_with('E') &&
         text.find_first_not_of("0123456789+-.eE") == std::string_view::npos;
}

Expression read_leaf(const Setting& setting, Role role) {
  std::string text = setting.text("a path such as order.id");
  if (role == Role::kTerm && !setting.is_quoted() && looks_like_number(text)) {
    if (!Decimal::parse(text)) {
      setting.fail_expecting("a number of up to 38 digits, or a path in quotes");
    }
    return {.kind = Expression::Kind::kNumber, .text = std::move(text)};
  }
  check_path(setting, text, role);
  return {.kind = Expression::Kind::kPath, .text = std::move(text)};
}

Expression read_operation(const Setting& operation, Role role) {
  if (operation.name() == "path" || operation.name() == "credit") {
    return read_expression(operation, role == Role::kTerm ? Role::kField : role);
  }
  Expression expression{.kind = Expression::Kind::kFirst};
  if (operation.name() != "first") {
    if (role == Role::kIdentity) {
      operation.fail(
          "only fields can be calculated; use a path or {first: [...]} here, or add as: decimal");
    }
    expression.kind =
        operation.name() == "sum" ? Expression::Kind::kSum : Expression::Kind::kProduct;
  }
  for (const Setting& term : operation.one_or_more("a list of one or more paths")) {
    expression.terms.push_back(read_expression(term, role == Role::kIdentity ? role : Role::kTerm));
  }
  return expression;
}

bool calculates(const Expression& expression) {
  return expression.kind == Expression::Kind::kSum || expression.kind == Expression::Kind::kProduct;
}

// Whether it comes as a total, whose terms a refinement cannot reach one by one.
bool is_total(const Expression& expression, bool is_choice = false) {
  if (expression.kind == Expression::Kind::kPath) {
    return is_choice && parse_path(expression.text).has_wildcard();
  }
  is_choice = is_choice || expression.kind == Expression::Kind::kFirst;
  return calculates(expression) || std::ranges::any_of(expression.terms, [&](const auto& term) {
           return is_total(term, is_choice);
         });
}

Expression with_steps(Expression term, const Setting& setting, const Settings& settings,
                      Role role) {
  const auto refinement = std::make_shared<const Refinement>(settings);
  if (refinement->reads_text() && is_total(term)) {
    setting.fail(
        "join, nulls, strip_prefix, regex, map, negative and base64_decimal cannot read a total; "
        "give them to each of its paths");
  }
  const std::string text = refinement->yaml(std::array<std::string, 3>{});
  if (text.empty()) return term;  // as with `trim: false`
  Expression expression{Expression::Kind::kRefined, {}, {std::move(term)}, refinement, text};
  const auto add_term = [&](std::string_view name) {
    const Setting& other = settings.require(name, "");
    expression.terms.push_back(read_expression(other, role == Role::kTerm ? Role::kField : role));
    if (name != "debit" && is_total(expression.terms.back())) other.fail("this cannot be added up");
  };
  if (!refinement->partner().empty()) add_term(refinement->partner());
  if (refinement->reads_currency()) add_term("minor_units");
  return expression;
}

// [Date, Time] is {path: Date, join: Time}.
Expression read_joined(const Setting& list, Role role) {
  constexpr std::size_t kMaxJoined = 8;
  const std::vector<Setting> items = list.one_or_more("a path, or a list of paths to join");
  if (items.size() > kMaxJoined)
    list.fail(fmt::format("at most {} paths can be joined", kMaxJoined));
  std::optional<Expression> joined;
  for (const Setting& item : items) {
    Expression next = read_expression(item, role == Role::kTerm ? Role::kField : role);
    if (is_total(next)) item.fail("a total cannot be joined");
    if (!joined) {
      joined = std::move(next);
      continue;
    }
    joined = refined(std::move(*joined), "join: next");
    joined->terms.back() = std::move(next);
  }
  return std::move(joined).value();
}

}  // namespace

void check_path(const Setting& setting, const std::string& path, Role role) {
  bool adds_up = false;
  try {
    adds_up = parse_path(path).has_wildcard();
  } catch (const Error& error) {
    setting.fail(error.what());
  }
  if (adds_up && role == Role::kIdentity) {
    setting.fail("[*] adds up an array, which only a field can do; name one element, as in [0]");
  }
}

Expression read_expression(const Setting& setting, Role role) {
  if (setting.is_list()) return read_joined(setting, role);
  if (!setting.is_map()) return read_leaf(setting, role);
  constexpr std::array<std::string_view, 5> kOperations = {"path", "sum", "product", "first",
                                                           "credit"};
  std::vector<std::string_view> known(kOperations.begin(), kOperations.end());
  known.insert(known.end(), Refinement::kNames.begin(), Refinement::kNames.end());
  const Settings settings(setting, known);
  const auto is_set = [&](std::string_view name) { return settings.find(name) != nullptr; };
  if (is_set("debit") != is_set("credit")) setting.fail("give debit and credit together");
  if (std::ranges::count_if(kOperations, is_set) != 1) {
    setting.fail("give exactly one of path, sum, product, first, and debit with credit");
  }
  // A calculated number has many spellings, unless `as` gives it one.
  Expression term = read_operation(settings.require(*std::ranges::find_if(kOperations, is_set), ""),
                                   role == Role::kIdentity && is_set("as") ? Role::kField : role);
  if (std::ranges::none_of(Refinement::kNames, is_set)) return term;
  return with_steps(std::move(term), setting, settings, role);
}

Expression refined(Expression term, std::string_view steps) {
  const Setting::Document document{.file_name = "steps", .reads_environment = false};
  const auto tree = read_yaml(fmt::format("{{{}}}", steps), document.file_name);
  const Setting map(document, *tree);
  return with_steps(std::move(term), map, Settings(map, Refinement::kNames), Role::kField);
}

}  // namespace recon
