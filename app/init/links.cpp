#include "app/init/links.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <limits>

#include "base/text.h"

namespace recon::init {
namespace {

constexpr std::size_t kMaxPartners = 2;

struct Candidates {
  std::vector<SeriesPtr> series;
  std::vector<Hashes> values;                      // distinct, and loose
  std::vector<std::optional<std::size_t>> places;  // by column

  explicit Candidates(const Side& side) : places(side.columns.size()) {
    for (std::size_t i = 0; i < side.columns.size(); ++i) {
      if (!may_be_in_key(side, i)) continue;
      places[i] = series.size();
      series.push_back(side.columns[i].typed);
    }
    for (const SeriesPtr& each : side.worked_out) {
      const bool is_in_other_unit = each->term.minor_digits > 0 && places[each->term.column()];
      if (is_in_other_unit || (each->term.form == Term::Form::kDebitAndCredit && each->odd == 0))
        series.push_back(each);
    }
    for (const SeriesPtr& each : series) values.push_back(distinct(each->hashes(&Datum::loose)));
  }
};

// For each candidate of the first side, the best of another.
std::vector<std::vector<std::size_t>> partners_of(const Candidates& own, const Candidates& other,
                                                  const Kinship& kinship) {
  std::vector<std::vector<std::size_t>> partners(own.series.size());
  std::vector<Hashes> left = own.values;
  std::vector<Hashes> right = other.values;
  for (std::size_t column = 0; column < own.places.size(); ++column) {
    const auto namesake = kinship.namesakes[column];
    if (!own.places[column] || !namesake || !other.places[*namesake]) continue;
    const std::size_t i = *own.places[column];
    const std::size_t j = *other.places[*namesake];
    const std::size_t shared = count_shared(left[i], right[j]);
    if (shared > 0) partners[i].push_back(j);
    if (!kinship.is_copy || 2 * shared < std::min(left[i].size(), right[j].size())) continue;
    left[i].clear();
    right[j].clear();
  }
  const auto overlaps = find_overlaps(left, right);
  for (std::size_t i = 0; i < partners.size(); ++i) {
    for (const Overlap& overlap : overlaps[i]) {
      if (partners[i].size() < kMaxPartners &&
          std::ranges::count(partners[i], overlap.right) == 0) {
        partners[i].push_back(overlap.right);
      }
    }
  }
  return partners;
}

Hashes written_values(const Column& column) {
  Hashes values;
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    const std::string_view text = column.at(row);
    values.push_back(text.empty() ? 0
                                  : (may_compose(text) ? hash_of(composed(text)) : hash_of(text)));
  }
  return values;
}

std::size_t least_shared(const std::vector<Hashes>& sets) {
  std::size_t least = sets.front().size();
  for (std::size_t i = 1; i < sets.size(); ++i)
    least = std::min(least, count_shared(sets[0], sets[i]));
  return least;
}

std::optional<Link> link_of(const Study& study, std::vector<SeriesPtr> parts) {
  const auto all = [&parts](auto holds) { return std::ranges::all_of(parts, holds); };
  const auto any = [&parts](auto holds) { return std::ranges::any_of(parts, holds); };
  const auto column = [&study](const SeriesPtr& part) -> const Column& {
    return study.column_of(*part);
  };
  const auto is_of = [](FieldType type) {
    return [type](const SeriesPtr& part) { return part->type() == type; };
  };
  if (all([](const SeriesPtr& part) { return part->term.minor_digits > 0; })) return std::nullopt;
  Link link;
  link.has_one_name = all([&](const SeriesPtr& part) {
    return part->term.minor_digits == 0 &&
           (part->side == 0 || study.are_namesakes(*parts[0], *part));
  });
  link.is_named_identifier =
      any([&](const SeriesPtr& part) { return column(part).name.has(Meaning::kIdentifier); });
  std::uint64_t Datum::*typed = nullptr;
  if (all([&](const SeriesPtr& part) { return column(part).is_date; })) {
    link.kind = Link::Kind::kDate;
    link.is_by_day = !all([](const SeriesPtr& part) { return part->has_fractions; });
    if (all(is_of(FieldType::kTime))) typed = link.is_by_day ? &Datum::loose : &Datum::exact;
  } else if (!link.is_named_identifier &&
             any([&](const SeriesPtr& part) { return study.is_amount(*part); })) {
    if (!all(is_of(FieldType::kDecimal))) return std::nullopt;
    link.kind = Link::Kind::kAmount;
    typed = &Datum::loose;
  } else if (any([&](const SeriesPtr& part) { return !column(part).doubt.empty(); })) {
    link.kind = Link::Kind::kText;
  } else if (link.is_named_identifier ||
             all([&](const SeriesPtr& part) { return holds_codes(column(part)); })) {
    link.kind = Link::Kind::kIdentifier;
    link.numbers_rows = any([&](const SeriesPtr& part) { return counts_rows(column(part)); });
  }
  if (typed == nullptr && any([](const SeriesPtr& part) { return part->term.is_worked_out(); })) {
    return std::nullopt;
  }
  std::vector<Hashes> exact;
  std::vector<Hashes> loose;
  link.fewest = std::numeric_limits<std::size_t>::max();
  for (SeriesPtr& part : parts) {
    if (typed == nullptr) part = column(part).text;
    link.values.push_back(typed != nullptr ? part->hashes(typed) : written_values(column(part)));
    link.fewest = std::min(link.fewest, exact.emplace_back(distinct(link.values.back())).size());
    if (link.kind == Link::Kind::kIdentifier)
      loose.push_back(distinct(part->hashes(&Datum::loose)));
  }
  link.shared = least_shared(exact);
  link.loosely_shared = loose.empty() ? link.shared : least_shared(loose);
  link.parts = std::move(parts);
  return link;
}

}  // namespace

bool holds_codes(const Column& column) {
  const auto is_code_cell = [](const Cell& cell) {
    const std::string_view text = trim(cell.text);
    return std::ranges::any_of(text, absl::ascii_isdigit) &&
           text.find(' ') == std::string_view::npos;
  };
  return 10 * static_cast<std::size_t>(std::ranges::count_if(column.cells, is_code_cell)) >=
         9 * column.filled;
}

bool counts_rows(const Column& column) {
  const std::size_t first = column.at(0) == "0" ? 0 : 1;
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    if (column.at(row) != std::to_string(first + row)) return false;
  }
  return true;
}

bool may_be_in_key(const Side& side, std::size_t column) {
  constexpr std::size_t kMaxPartBytes = 200;
  const Column& own = side.columns[column];
  return own.typed && own.filled + own.null_words.size() > 0 &&
         !is_through_array(side.path(column)) &&
         std::ranges::none_of(own.cells, [](const Cell& cell) {
           return cell.kind == Captured::Kind::kBoolean || cell.kind == Captured::Kind::kArray ||
                  cell.text.size() > kMaxPartBytes;
         });
}

double Link::rank() const {
  const bool is_net = std::ranges::any_of(
      parts, [](const SeriesPtr& part) { return part->term.form == Term::Form::kDebitAndCredit; });
  return static_cast<double>(shared) * (has_one_name ? 1.1 : 1) * (is_named_identifier ? 1.2 : 1) *
         (is_net ? 1.2 : 1);
}

std::vector<Link> find_links(const Study& study) {
  std::vector<Candidates> sides;
  std::vector<std::vector<std::vector<std::size_t>>> partners(study.sides.size());
  for (const Side& side : study.sides) {
    sides.emplace_back(side);
    if (side.index == 0) continue;
    partners[side.index] = partners_of(sides.front(), sides.back(), study.kinship(0, side.index));
  }
  std::vector<Link> links;
  for (std::size_t i = 0; i < sides[0].series.size(); ++i) {
    for (std::size_t choice = 0; choice < kMaxPartners; ++choice) {
      std::vector<SeriesPtr> parts = {sides[0].series[i]};
      bool is_new = false;
      for (std::size_t side = 1; side < sides.size() && !partners[side][i].empty(); ++side) {
        const std::vector<std::size_t>& own = partners[side][i];
        is_new |= choice < own.size();
        parts.push_back(sides[side].series[own[std::min(choice, own.size() - 1)]]);
      }
      if (!is_new || parts.size() < sides.size()) break;
      if (auto link = link_of(study, std::move(parts))) links.push_back(std::move(*link));
    }
  }
  std::ranges::stable_sort(links, std::greater(), &Link::rank);
  return links;
}

}  // namespace recon::init
