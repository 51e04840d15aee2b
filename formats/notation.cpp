#include "formats/notation.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/text.h"
#include "formats/notation_survey.h"
#include "formats/yaml_tree.h"

namespace recon {
namespace {

using Kind = Captured::Kind;

// Of a file that is plain so far, this many rows are surveyed at least.
constexpr std::uint64_t kLeastSurveyedRows = 2000;

struct Column {
  std::uint32_t node = 0;
  std::optional<FieldType> type;  // empty while each value speaks for itself
  std::optional<Way> way;
  bool is_order = false;  // only `order_by` reads it, so a number is a number
  bool counts_seconds = false;
  bool is_active = false;
  bool keeps_plain = false;  // what the engine can read, it reads rightly
};

void collect_nodes(const Expression& expression, PathTrie& trie, std::set<std::uint32_t>& nodes) {
  for (const Expression& term : expression.terms) collect_nodes(term, trie, nodes);
  if (expression.kind != Expression::Kind::kPath) return;
  const PathTrie::Place place = trie.add(parse_path(expression.text));
  nodes.insert({place.whole, place.leaf});
}

std::set<std::uint32_t> order_nodes(const Source& source, const Extractor& extractor) {
  if (!source.order_by) return {};
  PathTrie trie = extractor.trie();
  std::set<std::uint32_t> order;
  std::set<std::uint32_t> times;
  collect_nodes(*source.order_by, trie, order);
  if (source.time) collect_nodes(*source.time, trie, times);
  for (const Field& field : source.fields) {
    if (field.type == FieldType::kTime) collect_nodes(field.expression, trie, times);
  }
  std::erase_if(order, [&](std::uint32_t node) { return times.contains(node); });
  return order;
}

std::optional<Way> way_named(const std::array<std::string_view, 2>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Way>(found - names.begin());
}

bool is_digit_char(char c) { return c >= '0' && c <= '9'; }

// These two are quick, and true only of what is either read rightly as it stands or not at all.
bool looks_like_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  std::size_t points = 0;
  for (const char c : text) {
    if (!is_digit_char(c) && (c != '.' || ++points > 1)) return false;
  }
  return true;
}

bool looks_like_plain_time(std::string_view text) {
  if (text.size() >= 19) {
    return text[4] == '-' && text[7] == '-' && text[13] == ':' && text[16] == ':' &&
           (text.size() == 19 || (text.back() == 'Z' && text[10] == 'T'));
  }
  return (text.size() == 10 || text.size() == 13) && std::ranges::all_of(text, is_digit_char);
}

}  // namespace

struct Notation::Columns {
  Columns(const Source& source, const Extractor& owner);

  [[nodiscard]] bool is_set(FieldType type) const {
    return !(type == FieldType::kTime ? settings.time_format : settings.decimal_mark).empty();
  }
  [[nodiscard]] std::optional<Way> set_way(FieldType type) const {
    return type == FieldType::kTime ? way_named(kDateOrders, settings.time_format)
                                    : way_named(kDecimalMarks, settings.decimal_mark);
  }
  [[nodiscard]] const std::string& name_of(const Column& column) const {
    return extractor->trie().node(column.node).path;
  }

  void activate(Column& column) const;
  [[nodiscard]] bool is_filtered(Extraction& row) const;
  [[nodiscard]] std::vector<ColumnSurvey> survey(Rows rows,
                                                 absl::FunctionRef<bool()> may_hold_commas) const;

  // Each gives what is wrong with the value, to complete a sentence, or nothing.
  [[nodiscard]] std::string rewrite(const Column& column, Captured& value,
                                    Captures& captures) const;
  [[nodiscard]] std::string misfit(const Column& column, FieldType type, std::string_view text,
                                   const Readings& readings) const;

  bool reject(const Column& column, const Captured& value, const std::string& problem,
              Extraction& out) const;

  const Extractor* extractor;
  NotationSettings settings;
  TimeReader times;
  std::vector<Column> all;
};

Notation::Columns::Columns(const Source& source, const Extractor& owner)
    : extractor(&owner),
      settings(source.notation ? *source.notation : NotationSettings{}),
      times(settings.time_format, settings.timezone) {
  const std::set<std::uint32_t> order = order_nodes(source, owner);
  for (const auto& typed : owner.typed_nodes()) {
    Column& column = all.emplace_back(Column{.node = typed.node});
    const bool reads_times = is_set(FieldType::kTime) || !settings.timezone.empty();
    if (settings.infers_types) {
      column.is_active = reads_times || is_set(FieldType::kDecimal);
      continue;
    }
    column.type = typed.type;
    column.way = set_way(typed.type);
    column.is_order = typed.type == FieldType::kTime && order.contains(typed.node);
    column.counts_seconds = true;
    if (typed.type == FieldType::kTime ? reads_times : is_set(typed.type)) activate(column);
  }
}

void Notation::Columns::activate(Column& column) const {
  column.is_active = column.type != FieldType::kText;
  column.keeps_plain = column.type == FieldType::kTime
                           ? settings.time_format.empty() && settings.timezone.empty()
                           : column.way == Way::kPoint;
}

// Whether `where` leaves the row out for a reason that has nothing to do with its notation.
bool Notation::Columns::is_filtered(Extraction& row) const {
  row.kind = RecordKind::kRejected;
  extractor->finish(row);
  return row.kind == RecordKind::kFiltered && std::ranges::none_of(all, [&](const Column& column) {
           return name_of(column) == row.reason;
         });
}

std::vector<ColumnSurvey> Notation::Columns::survey(
    Rows rows, absl::FunctionRef<bool()> may_hold_commas) const {
  std::vector<ColumnSurvey> surveys;
  surveys.reserve(all.size());
  for (const Column& column : all) surveys.emplace_back(name_of(column), column.type, times);
  const auto is_open = [&](const Column& column) { return !column.type || !is_set(*column.type); };
  if (std::ranges::none_of(all, is_open)) return surveys;

  // From here on, whatever is not plain can be read by itself, or else is rejected.
  std::vector<bool> needs_nothing(all.size());  // no such column, or an order of plain numbers
  const auto is_settled = [&] {
    const bool has_point = std::ranges::any_of(surveys, [](const ColumnSurvey& each) {
      return each.type() == FieldType::kDecimal && each.evidence().proofs[0];
    });
    for (std::size_t i = 0; i < all.size(); ++i) {
      const FieldType type = surveys[i].type();
      if (type == FieldType::kText || !is_open(all[i])) continue;
      const ColumnSurvey::Evidence& evidence = surveys[i].evidence();
      if (!evidence.is_plain) return false;
      if (needs_nothing[i]) continue;
      if (evidence.values == 0) return false;
      if (type == FieldType::kDecimal && !has_point && may_hold_commas()) return false;
    }
    return true;
  };

  Extraction copy;
  std::uint64_t count = 0;
  rows([&](const Captures& row, std::uint64_t line) {
    const auto counts = [&] {
      copy.captures.reset(0);
      copy.captures.slots = row.slots;
      copy.captures.repeated = row.repeated;
      return !is_filtered(copy);
    };
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Captured& value = row.slots[all[i].node].value;
      if (!is_open(all[i])) continue;
      if (value.kind != Kind::kText || (all[i].is_order && Decimal::parse(value.text))) {
        needs_nothing[i] = true;
      } else {
        surveys[i].take(value.text, line, counts);
      }
    }
    return ++count % kLeastSurveyedRows != 0 || !is_settled();
  });
  return surveys;
}

std::string Notation::Columns::misfit(const Column& column, FieldType type, std::string_view text,
                                      const Readings& readings) const {
  const bool is_time = type == FieldType::kTime;
  const std::string_view setting = is_time ? "time_format" : "decimal_mark";
  if (settings.infers_types) {
    if (!readings.is_read()) return {};
  } else if (readings.damage != nullptr) {
    return readings.damage;
  }
  if (is_set(type) && std::ranges::any_of(text, is_digit_char)) {
    return fmt::format("does not fit `{}: {}`", setting,
                       in_quotes(is_time ? settings.time_format : settings.decimal_mark));
  }
  if (!readings.is_read()) return {};  // such as n/a, which agrees with nothing
  if (!column.way) return doubt_about(readings, type);
  return fmt::format("is not written with {} like the file's earlier values; mend it, or set `{}`",
                     way_words(*column.way, type), setting);
}

std::string Notation::Columns::rewrite(const Column& column, Captured& value,
                                       Captures& captures) const {
  const std::string_view text = trim(value.text);
  if (column.is_order && Decimal::parse(text)) return {};
  if (!column.type) {
    const bool is_number = !times.claims_number(text) && read_number(text).is_read();
    const FieldType type = is_number ? FieldType::kDecimal : FieldType::kTime;
    if (is_number && !is_set(type)) return {};
    return rewrite({column.node, type, set_way(type)}, value, captures);
  }
  const bool is_time = column.type == FieldType::kTime;
  // Digits alone need nothing, and keep their leading zeros for a key that reads them too.
  if (!is_time && std::ranges::all_of(text, is_digit_char)) return {};
  if (settings.infers_types && !(is_time && times.claims_number(text)) &&
      (is_code(text) || (is_time && Decimal::parse(text)))) {
    return {};
  }
  const Readings readings = is_time ? times.read(text) : read_number(text);
  const auto& [first, second] = readings.ways;
  std::string_view read;
  if (column.way) {
    read = readings.in(*column.way);
  } else if (first.empty() || second.empty() || first == second) {
    read = first.empty() ? second : first;
  }
  if (read.empty()) return misfit(column, *column.type, text, readings);
  if (is_time && !column.counts_seconds) {
    if (const char* disguise = date_in_disguise(read)) return disguise;
  }
  value = {is_time ? Kind::kText : Kind::kNumber, captures.new_text() = read};
  return {};
}

bool Notation::Columns::reject(const Column& column, const Captured& value,
                               const std::string& problem, Extraction& out) const {
  std::string reason =
      fmt::format("{} in '{}' {}", in_quotes(value.text), name_of(column), problem);
  if (is_filtered(out)) return false;
  out.kind = RecordKind::kRejected;
  out.reason = std::move(reason);
  return false;
}

Notation::Notation(const Source& source, const Extractor& extractor)
    : open_(std::make_shared<const Columns>(source, extractor)) {
  if (std::ranges::any_of(open_->all, &Column::is_active)) columns_ = open_;
}

void Notation::learn(Rows rows, char separator, std::string_view text) {
  if (open_->all.empty()) return;
  const auto learnt = std::make_shared<Columns>(*open_);
  std::optional<bool> has_quotes;
  const auto may_hold_commas = [&] {
    if (separator != ',' || text.empty()) return true;
    if (!has_quotes) has_quotes = text.find('"') != std::string_view::npos;
    return *has_quotes;
  };
  const std::vector<ColumnSurvey> surveys = learnt->survey(rows, may_hold_commas);
  for (std::size_t i = 0; i < surveys.size(); ++i) {
    Column& column = learnt->all[i];
    const ColumnSurvey& survey = surveys[i];
    const FieldType type = survey.type();
    column.type = type;
    column.way = learnt->is_set(type) ? learnt->set_way(type) : survey.settle(surveys, separator);
    // No value depended on it, or those that the survey did not reach can hold no comma.
    if (type == FieldType::kDecimal && !column.way) column.way = Way::kPoint;
    column.counts_seconds = survey.counts_seconds();
    learnt->activate(column);
    if (learnt->settings.on_currency && column.is_active && !survey.currency().empty()) {
      learnt->settings.on_currency(survey.name(), survey.currency());
    }
  }
  columns_ = learnt;
}

bool Notation::rewrite(Extraction& out) const {
  const auto rewrite_value = [&](const Column& column, Captured& value) {
    if (value.kind != Kind::kText) return true;
    if (column.keeps_plain &&
        (column.type == FieldType::kTime ? looks_like_plain_time(value.text)
                                         : looks_like_plain_number(value.text))) {
      return true;
    }
    const std::string problem = columns_->rewrite(column, value, out.captures);
    return problem.empty() || columns_->reject(column, value, problem, out);
  };
  for (const Column& column : columns_->all) {
    if (!column.is_active) continue;
    if (!rewrite_value(column, out.captures.slots[column.node].value)) return false;
    for (Captures::Repeated& element : out.captures.repeated) {
      if (element.node == column.node && !rewrite_value(column, element.value)) return false;
    }
  }
  return true;
}

}  // namespace recon
