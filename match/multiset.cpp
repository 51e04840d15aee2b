#include "match/multiset.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "engine/activity.h"

namespace recon {
namespace {

template <typename Element>
std::span<const Element> at_most(std::size_t count, const std::vector<Element>& all,
                                 Outcome& outcome) {
  outcome.truncated |= all.size() > count;
  return std::span(all).first(std::min(count, all.size()));
}

constexpr std::string_view kCountField = "rows";

// The value, if it is a number or a time that has a tolerance.
std::optional<Decimal> tolerated(const Value& value, const Comparison& comparison) {
  if (comparison.tolerance.amount.units == 0) return std::nullopt;
  const TypedValue read = read_value(value, comparison.type);
  return read.kind == TypedValue::Kind::kNumber ? std::optional(read.number) : std::nullopt;
}

bool are_alike(const Value& left, const Value& right, const Comparison& comparison) {
  if (left == right) return is_readable_for(left, comparison);
  const auto one = tolerated(left, comparison);
  const auto other = tolerated(right, comparison);
  if (one && other) {
    return compare(*one, *other) < 0 ? within_tolerance(*one, *other, comparison.tolerance)
                                     : within_tolerance(*other, *one, comparison.tolerance);
  }
  ByteWriter left_identity;
  ByteWriter right_identity;
  append_identity(left_identity, left, comparison);
  append_identity(right_identity, right, comparison);
  return left_identity.view() == right_identity.view();
}

}  // namespace

bool RowMultisets::Row::is_before(const Row& other) const {
  if (identity != other.identity) return identity < other.identity;
  return std::ranges::lexicographical_compare(
      numbers, other.numbers, [](const Decimal& a, const Decimal& b) { return compare(a, b) < 0; });
}

// Without a rule file, each source has one field for each comparison, in their order.
Content RowMultisets::content_of(const Row& row) const {
  Content content;
  content.unpack(row.event.content, job_.rule->comparisons.size());
  return content;
}

void RowMultisets::add(const PackedEvent& event) {
  const std::vector<Comparison>& comparisons = job_.rule->comparisons;
  Row& row = files_[event.source].rows.emplace_back(Row{event});
  const Content content = content_of(row);
  ByteWriter identity;
  for (std::size_t field = 0; field < comparisons.size(); ++field) {
    const auto number = tolerated(content.values[field], comparisons[field]);
    identity.fixed(number.has_value());
    row.is_readable = row.is_readable && is_readable_for(content.values[field], comparisons[field]);
    if (number) {
      row.numbers.push_back(*number);
    } else {
      append_identity(identity, content.values[field], comparisons[field]);
    }
  }
  row.identity = identity.view();
}

Status RowMultisets::judge() {
  pair_rows();
  find_differing_fields();
  if (std::ranges::any_of(files_, [](const File& file) { return file.rows.empty(); })) {
    return Status::kMissing;
  }
  return std::ranges::all_of(files_, [](const File& file) { return file.unpaired.empty(); })
             ? Status::kMatched
             : Status::kMismatched;
}

bool RowMultisets::agree(const Row& left, const Row& right) const {
  if (left.identity != right.identity || !left.is_readable) return false;
  return left.numbers.empty() || std::ranges::all_of(differing(left, right), std::logical_not());
}

std::vector<bool> RowMultisets::differing(const Row& left, const Row& right) const {
  const std::vector<Comparison>& comparisons = job_.rule->comparisons;
  const Content one = content_of(left);
  const Content other = content_of(right);
  std::vector<bool> differs(comparisons.size());
  for (std::size_t field = 0; field < comparisons.size(); ++field) {
    differs[field] = !are_alike(one.values[field], other.values[field], comparisons[field]);
  }
  return differs;
}

// Goes through the sorted rows of the files that have the key, all in step. Of equal rows, a file's
// first ones get the partners.
void RowMultisets::pair_rows() {
  const auto is_before = [](const Row* left, const Row* right) { return left->is_before(*right); };
  std::vector<std::span<Row*>> rest;
  for (File& file : files_) {
    for (Row& row : file.rows) file.unpaired.push_back(&row);
    std::ranges::stable_sort(file.unpaired, is_before);
    if (!file.rows.empty()) rest.emplace_back(file.unpaired);
  }
  const auto first = [](std::span<Row*> rows) { return rows.front(); };
  while (std::ranges::none_of(rest, &std::span<Row*>::empty)) {
    const bool all_agree = std::ranges::all_of(rest, [&](const std::span<Row*>& one) {
      return std::all_of(std::as_const(rest).data(), &one,
                         [&](std::span<Row*> other) { return agree(*one[0], *other[0]); });
    });
    const auto least = std::ranges::min_element(rest, is_before, first);
    for (std::span<Row*>& rows : all_agree ? std::span(rest) : std::span(&*least, 1)) {
      rows.front()->is_paired = all_agree;
      rows = rows.subspan(1);
    }
  }
  for (File& file : files_) {
    std::erase_if(file.unpaired, [](const Row* row) { return row->is_paired; });
  }
}

std::vector<NamedValues> RowMultisets::fields_of(const Row& row) const {
  return describe_content(row.event.content, job_.rule->sources[row.event.source],
                          job_.rule->comparisons);
}

// Lays the rows without a partner side by side. A file's last one stands for those that it lacks,
// so that 10 EUR and 20 EUR differ from 30 EUR only in the amount.
void RowMultisets::find_differing_fields() {
  std::vector<bool> differs(job_.rule->comparisons.size());
  for (const File& one : files_) {
    for (const File& other : std::span(std::as_const(files_).data(), &one)) {
      if (one.unpaired.empty() || other.unpaired.empty()) continue;
      for (std::size_t i = 0; i < std::max(one.unpaired.size(), other.unpaired.size()); ++i) {
        const auto row_of = [i](const File& file) {
          return file.unpaired[std::min(i, file.unpaired.size() - 1)];
        };
        const std::vector<bool> here = differing(*row_of(one), *row_of(other));
        std::transform(here.begin(), here.end(), differs.begin(), differs.begin(),
                       std::logical_or());
      }
    }
  }
  for (std::size_t field = 0; field < differs.size(); ++field) {
    if (differs[field]) differing_.push_back(field);
  }
}

bool RowMultisets::counts_differ() const {
  std::size_t most = 0;
  for (const File& file : files_) most = std::max(most, file.rows.size());
  return std::ranges::any_of(
      files_, [most](const File& file) { return !file.rows.empty() && file.rows.size() != most; });
}

std::set<std::string> RowMultisets::differing_fields() const {
  std::set<std::string> names;
  if (counts_differ()) names.emplace(kCountField);
  for (const std::size_t field : differing_) names.insert(job_.rule->comparisons[field].field);
  return names;
}

void RowMultisets::describe(Outcome& outcome) const {
  std::size_t events_left = kMaxShownEvents;
  for (std::size_t source = 0; source < files_.size(); ++source) {
    describe_source(source, events_left, outcome);
  }
  list_differences(outcome);
}

void RowMultisets::describe_source(std::size_t source, std::size_t& events_left,
                                   Outcome& outcome) const {
  const std::vector<Row>& rows = files_[source].rows;
  SourceReport& report = outcome.sources.emplace_back();
  report.name = job_.rule->sources[source].name;
  report.count = rows.size();
  if (rows.empty()) outcome.missing.push_back(report.name);
  const auto reference = [this](const Row& row) {
    const Origin origin = row.event.origin;
    return EventReference{job_.files[origin.place].file->name(), origin.position, origin.record};
  };
  for (const Row& row : at_most(events_left, rows, outcome))
    report.events.push_back(reference(row));
  events_left -= report.events.size();
  for (const Row& row : at_most(kMaxShownValues, rows, outcome)) {
    const std::vector<NamedValues> fields = fields_of(row);
    report.fields.resize(fields.size());
    for (std::size_t field = 0; field < fields.size(); ++field) {
      report.fields[field].name = fields[field].name;
      report.fields[field].values.push_back(fields[field].values.front());
    }
  }
  for (const Row& row : rows) {
    if (row.is_paired || report.conflicts.size() == kMaxShownConflicts) continue;
    report.conflicts.push_back({reference(row), fields_of(row)});
  }
  outcome.truncated |= files_[source].unpaired.size() > report.conflicts.size();
}

void RowMultisets::list_differences(Outcome& outcome) const {
  if (counts_differ()) {
    Difference& counts = outcome.differences.emplace_back();
    counts.field = kCountField;
    for (const SourceReport& report : outcome.sources) {
      if (report.count == 0) continue;
      counts.by_source.push_back({report.name, {std::to_string(report.count)}});
    }
  }
  const std::size_t first = outcome.differences.size();
  for (const std::size_t field : differing_) {
    outcome.differences.push_back({.field = job_.rule->comparisons[field].field});
  }
  const std::span<Difference> listed = std::span(outcome.differences).subspan(first);
  for (std::size_t source = 0; !listed.empty() && source < files_.size(); ++source) {
    if (files_[source].unpaired.empty()) continue;
    for (Difference& each : listed) each.by_source.push_back({outcome.sources[source].name});
    for (const Row* row : at_most(kMaxShownValues, files_[source].unpaired, outcome)) {
      const std::vector<NamedValues> fields = fields_of(*row);
      for (std::size_t i = 0; i < listed.size(); ++i) {
        listed[i].by_source.back().values.push_back(fields[differing_[i]].values.front());
      }
    }
  }
}

}  // namespace recon
