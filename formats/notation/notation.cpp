#include "formats/notation/notation.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "formats/extract/refinement.h"
#include "formats/notation/column.h"
#include "formats/notation/reader.h"
#include "formats/notation/survey.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

// If a file is plain for this many rows, the rest is surveyed only once a value needs that.
constexpr std::uint64_t kLeastSurveyedRows = 2000;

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

using CreditPaths = std::map<std::uint32_t, std::string>;  // by the node of their debit

void collect_debits(const Expression& expression, PathTrie& trie, CreditPaths& credits) {
  for (const Expression& term : expression.terms) collect_debits(term, trie, credits);
  if (!expression.refinement || expression.refinement->partner() != "debit") return;
  const Expression* credit = &expression;
  while (!credit->terms.empty()) credit = &credit->terms.front();
  std::set<std::uint32_t> nodes;
  collect_nodes(expression.terms[1], trie, nodes);
  for (const std::uint32_t node : nodes) credits.emplace(node, credit->text);
}

CreditPaths credit_paths(const Source& source, const Extractor& extractor) {
  PathTrie trie = extractor.trie();
  CreditPaths credits;
  for (const Expression& part : source.key) collect_debits(part, trie, credits);
  for (const Field& field : source.fields) collect_debits(field.expression, trie, credits);
  return credits;
}

// Empty for zero, and for what is no number.
std::optional<bool> has_minus(std::string_view text) {
  if (text.find_first_of("123456789") == std::string_view::npos) return std::nullopt;
  const Readings readings = read_number(text);
  if (!readings.is_read()) return std::nullopt;
  return readings.in(Way::kPoint).starts_with('-') || readings.in(Way::kComma).starts_with('-');
}

[[noreturn]] void refuse_reversal(std::string_view text, std::string_view debit,
                                  std::string_view credit, bool is_negative) {
  std::string term = fmt::format("{{first: [{}, 0]}}", in_quotes(debit));
  if (is_negative) term = fmt::format("{{product: [{}, -1]}}", term);
  throw UnreadableValue(
      fmt::format("{} in '{}' has another sign than the other debits; to read it as a reversal, "
                  "write {{sum: [{{first: [{}, 0]}}, {}]}} for `debit` and `credit`",
                  in_quotes(text), debit, in_quotes(credit), term));
}

}  // namespace

class Notation::Columns : public NotationReader {
 public:
  Columns(const Source& source, const Extractor& extractor);

  [[nodiscard]] bool has_work() const {
    return std::ranges::any_of(all_, [this](const Column& each) { return rows_ || each.is_on; });
  }
  void learn(Rows rows, char separator, std::string_view text);

  [[nodiscard]] Captured read(std::uint32_t node, FieldType type, const Captured& text,
                              Captures& captures) const override {
    return read_at({nullptr, node, type}, text, captures);
  }
  [[nodiscard]] Captured read_part(const Refinement& steps, std::uint32_t node, FieldType type,
                                   const Captured& text, Captures& captures) const override {
    const bool is_plain = type == FieldType::kDecimal && passes(type, text);
    return is_plain ? text : read_at({&steps, node, type}, text, captures);
  }

 private:
  using Place = std::tuple<const Refinement*, std::uint32_t, FieldType>;
  struct Column {
    NodeUse use;
    ColumnNotation set;  // by the settings alone
    bool is_on = false;  // a setting has it read also where nothing is learnt
    std::optional<bool> reversals_have_minus = std::nullopt;  // for debits of both signs
  };
  struct OwnFormat {
    NotationSettings settings;
    TimeReader times;
  };

  void add(const NodeUse& use, bool is_order);
  [[nodiscard]] Captured read_at(const Place& place, const Captured& text,
                                 Captures& captures) const;

  // Whether a setting turns on the notations of this type.
  [[nodiscard]] bool reads(FieldType type) const {
    if (type != FieldType::kTime) return !settings_.decimal_mark.empty();
    return !settings_.time_format.empty() || !settings_.timezone.empty() || !settings_.year.empty();
  }
  [[nodiscard]] bool is_filtered(const Captures& row, Extraction& copy) const;
  [[nodiscard]] std::array<std::uint64_t, 2> count_signs(const NodeUse& use, bool filters) const;
  void find_reversals();
  [[nodiscard]] bool begins_plainly(const std::vector<ColumnSurvey>& surveys) const;
  [[nodiscard]] std::vector<ColumnSurvey> new_surveys() const;
  void take(const Captures& row, std::uint64_t line, std::vector<ColumnSurvey>& surveys,
            Extraction& scratch) const;
  void settle(const std::vector<ColumnSurvey>& surveys) const;
  void settle_late() const;
  void let_pass(const std::vector<ColumnSurvey>& surveys);

  const Extractor& extractor_;
  NotationSettings settings_;
  TimeReader times_;
  CreditPaths credits_;
  std::deque<OwnFormat> own_formats_;  // of the parts that are times
  std::vector<Column> all_;
  absl::flat_hash_map<Place, std::size_t> places_;  // in all_
  bool has_parts_ = false;

  Rows rows_;  // empty but for a CSV file
  char separator_ = 0;
  std::string_view text_;

  mutable std::mutex settling_;
  mutable std::atomic<bool> is_settled_ = false;
  mutable std::vector<ColumnNotation> learnt_;  // like all_; fixed once it is settled
};

Notation::Columns::Columns(const Source& source, const Extractor& extractor)
    : extractor_(extractor),
      settings_(source.notation ? *source.notation : NotationSettings{}),
      times_(settings_.time_format, settings_.timezone, settings_.year),
      credits_(credit_paths(source, extractor)) {
  const std::set<std::uint32_t> order = order_nodes(source, extractor);
  for (const NodeUse& use : extractor.uses()) {
    if (use.type != FieldType::kText) add(use, order.contains(use.node));
  }
  const bool has_points = settings_.decimal_mark != ",";
  passing_ = {.numbers = has_points,
              .thousandths = has_points,
              .times = !reads(FieldType::kTime),
              .json_numbers = !times_.reads_numbers(),
              .unix_digits = times_.unix_digits()};
}

void Notation::Columns::add(const NodeUse& use, bool is_order) {
  const Refinement* const steps = use.part ? use.part->steps() : nullptr;
  const bool asks_for_type = steps != nullptr && steps->type();
  const NotationSettings* settings = &settings_;
  const TimeReader* times = &times_;
  if (asks_for_type && use.type == FieldType::kTime) {
    NotationSettings own = settings_;
    if (!steps->time_format().empty()) own.time_format = steps->time_format();
    const TimeReader reader(own.time_format, own.timezone, own.year);
    own_formats_.push_back(
        {std::move(own), use.days != nullptr ? reader.in_days(use.days->zone_of_days()) : reader});
    settings = &own_formats_.back().settings;
    times = &own_formats_.back().times;
  }
  ColumnNotation set(extractor_.trie().node(use.node).path, use.type, *settings, *times);
  set.is_order = is_order && use.type == FieldType::kTime && !asks_for_type;
  set.has_own_format = steps != nullptr && !steps->time_format().empty();
  has_parts_ |= steps != nullptr;
  places_.emplace(Place(steps, use.node, use.type), all_.size());
  all_.push_back({use, std::move(set), asks_for_type || reads(use.type)});
}

// Whether `where` leaves the row out for a reason that has nothing to do with its notation.
bool Notation::Columns::is_filtered(const Captures& row, Extraction& copy) const {
  copy.captures.slots = row.slots;
  copy.captures.repeated = row.repeated;
  copy.kind = RecordKind::kRejected;
  extractor_.finish(copy);
  return copy.kind == RecordKind::kFiltered && !extractor_.has_range_on(copy.reason);
}

void Notation::Columns::take(const Captures& row, std::uint64_t line,
                             std::vector<ColumnSurvey>& surveys, Extraction& scratch) const {
  scratch.captures.reset(0);
  if (has_parts_) scratch.captures.slots = row.slots;
  for (std::size_t i = 0; i < all_.size(); ++i) {
    const NodeUse& use = all_[i].use;
    const ColumnNotation& set = all_[i].set;
    if (set.is_set()) continue;
    const Captured value =
        use.part ? use.part->written_part(scratch.captures) : row.slots[use.node].value;
    if (value.kind != Captured::Kind::kText || use.is_mapped(value) ||
        (set.is_order && Decimal::parse(value.text))) {
      continue;
    }
    surveys[i].take(value.text, line, [&] { return !is_filtered(row, scratch); });
  }
}

// The numbers without a minus, and those with one.
std::array<std::uint64_t, 2> Notation::Columns::count_signs(const NodeUse& use,
                                                            bool filters) const {
  std::array<std::uint64_t, 2> counts{};
  Extraction scratch;
  rows_([&](const Captures& row, std::uint64_t /*line*/) {
    scratch.captures.reset(0);
    scratch.captures.slots = row.slots;
    const Captured value =
        use.part ? use.part->written_part(scratch.captures) : row.slots[use.node].value;
    const auto is_negative = use.is_mapped(value) ? std::nullopt : has_minus(value.text);
    if (is_negative && !(filters && is_filtered(row, scratch))) ++counts[*is_negative ? 1 : 0];
    return true;
  });
  return counts;
}

// `debit` goes by a number's size alone, and so would take a reversal for one more payment.
void Notation::Columns::find_reversals() {
  for (Column& column : all_) {
    if (column.use.type != FieldType::kDecimal || !credits_.contains(column.use.node)) continue;
    if (std::ranges::min(count_signs(column.use, false)) == 0) continue;
    const auto [positive, negative] = count_signs(column.use, true);
    if (positive == 0 || negative == 0) continue;
    column.reversals_have_minus = negative <= positive;
    passing_.numbers = false;
  }
}

// Whether no later value can change what those so far mean.
bool Notation::Columns::begins_plainly(const std::vector<ColumnSurvey>& surveys) const {
  return !has_parts_ && std::ranges::all_of(surveys, [](const ColumnSurvey& each) {
    const ColumnSurvey::Evidence& evidence = each.evidence();
    return evidence.is_plain && (evidence.proofs[0] || !evidence.doubt);
  });
}

// Lets through what the rest of the file cannot give another meaning.
void Notation::Columns::let_pass(const std::vector<ColumnSurvey>& surveys) {
  for (std::size_t i = 0; i < all_.size(); ++i) {
    if (all_[i].set.type != FieldType::kDecimal || all_[i].set.is_set()) continue;
    if (!is_settled_) {
      passing_.thousandths &= bool(surveys[i].evidence().proofs[0]);
    } else if (learnt_[i].way == Way::kComma) {
      passing_.numbers = false;
    }
  }
}

void Notation::Columns::learn(Rows rows, char separator, std::string_view text) {
  rows_ = std::move(rows);
  separator_ = separator;
  text_ = text;
  find_reversals();
  if (std::ranges::all_of(all_, [](const Column& each) { return each.set.is_set(); })) return;
  // What is sent cannot be taken back.
  const bool may_wait = extractor_.reading() == Reading::kFiles;
  std::vector<ColumnSurvey> surveys = new_surveys();
  Extraction scratch;
  std::uint64_t count = 0;
  bool waits = false;
  rows_([&](const Captures& row, std::uint64_t line) {
    take(row, line, surveys, scratch);
    waits = ++count % kLeastSurveyedRows == 0 && may_wait && begins_plainly(surveys);
    return !waits;
  });
  if (!waits) settle(surveys);
  let_pass(surveys);
}

std::vector<ColumnSurvey> Notation::Columns::new_surveys() const {
  std::vector<ColumnSurvey> surveys;
  surveys.reserve(all_.size());
  for (const Column& column : all_)
    surveys.emplace_back(column.set.name, column.set.type, column.set.times());
  return surveys;
}

void Notation::Columns::settle(const std::vector<ColumnSurvey>& surveys) const {
  learnt_.clear();
  for (std::size_t i = 0; i < all_.size(); ++i) {
    ColumnNotation& column = learnt_.emplace_back(all_[i].set);
    if (column.is_set()) continue;
    const ColumnSurvey& survey = surveys[i];
    const ColumnSurvey::Verdict verdict = survey.settle(surveys, separator_, text_);
    column.way = verdict.way;
    column.has_odd_cells = verdict.has_odd_cells;
    column.counts_seconds = survey.counts_seconds();
    if (settings_.on_currency && !verdict.has_odd_cells && !survey.currency().empty()) {
      settings_.on_currency(survey.name(), survey.currency());
    }
  }
  is_settled_ = true;
}

void Notation::Columns::settle_late() const {
  const std::lock_guard lock(settling_);
  if (is_settled_) return;
  std::vector<ColumnSurvey> surveys = new_surveys();
  Extraction scratch;
  rows_([&](const Captures& row, std::uint64_t line) {
    take(row, line, surveys, scratch);
    return true;
  });
  settle(surveys);
}

Captured Notation::Columns::read_at(const Place& place, const Captured& text,
                                    Captures& captures) const {
  const auto found = places_.find(place);
  if (found == places_.end()) return text;
  const auto& [use, set, is_on, reversals_have_minus] = all_[found->second];
  if (reversals_have_minus && has_minus(text.text) == reversals_have_minus) {
    refuse_reversal(text.text, set.name, credits_.at(use.node), *reversals_have_minus);
  }
  if (!rows_ || set.is_set()) return is_on ? set.read(text, captures) : text;
  if (!is_settled_) {
    if (!depends_on_column(trim(text.text), use.type) ||
        (set.is_order && Decimal::parse(text.text))) {
      return is_on ? set.read(text, captures) : text;
    }
    settle_late();
  }
  return learnt_[found->second].read(text, captures);
}

Notation::Notation(const Source& source, const Extractor& extractor) {
  if (source.notation && source.notation->reader_for) {
    reader_ = source.notation->reader_for(extractor);
    return;
  }
  columns_ = std::make_shared<Columns>(source, extractor);
  if (columns_->has_work()) reader_ = columns_;
}

void Notation::learn(Rows rows, char separator, std::string_view text) {
  if (!columns_) return;
  columns_->learn(std::move(rows), separator, text);
  if (columns_->has_work()) reader_ = columns_;
}

}  // namespace recon
