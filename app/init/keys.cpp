#include "app/init/keys.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "app/init/links.h"

namespace recon::init {
namespace {

using LinkKind = Link::Kind;

constexpr std::size_t kMaxParts = 16;
constexpr std::size_t kMaxSeeds = 6;
constexpr std::size_t kMaxSeedAmounts = 3;
constexpr std::size_t kMaxTriedKeys = 3;

void add_part(Hashes& keys, const Hashes& part) {
  keys.resize(part.size());
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (keys[row] != 0 || part[row] != 0) keys[row] = mix(keys[row], part[row]);
  }
}

// Some links, taken together for the key.
struct Draft {
  std::vector<const Link*> links;
  std::vector<Hashes> values;
  Pairing pairing;

  explicit Draft(const Link& link) : links{&link}, values(link.values), pairing(values) {}

  [[nodiscard]] Draft with(const Link& link) const {
    Draft longer = *this;
    longer.links.push_back(&link);
    for (std::size_t i = 0; i < values.size(); ++i) add_part(longer.values[i], link.values[i]);
    longer.pairing = Pairing(longer.values);
    return longer;
  }

  [[nodiscard]] bool has(LinkKind kind) const {
    return std::ranges::any_of(links, [kind](const Link* link) { return link->kind == kind; });
  }

  [[nodiscard]] bool has_a_column_of(const Link& other) const {
    return std::ranges::any_of(links, [&other](const Link* link) {
      return std::ranges::any_of(link->parts, [&other](const SeriesPtr& part) {
        const std::vector<std::size_t> own = part->term.columns();
        return std::ranges::find_first_of(own, other.parts[part->side]->term.columns()) !=
               own.end();
      });
    });
  }

  // Unlike the number of an account, which all rows have.
  [[nodiscard]] bool has_identifier() const {
    return std::ranges::any_of(links, [this](const Link* link) {
      const std::size_t rows = std::ranges::min(values, {}, &Hashes::size).size();
      const auto has_one_value = [](const Hashes& side) {
        return side.size() == static_cast<std::size_t>(std::ranges::count(side, 0)) + 1;
      };
      return link->kind == LinkKind::kIdentifier && 10 * link->fewest >= rows &&
             (link->fewest > 1 || std::ranges::any_of(link->values, has_one_value));
    });
  }

  // Of the sides: the least and the most of `share`.
  template <typename Share>
  [[nodiscard]] std::pair<double, double> range_of(Share share) const {
    std::vector<double> all;
    for (std::size_t side = 0; side < values.size(); ++side) {
      const auto [part, whole] = share(pairing.counts(side));
      all.push_back(static_cast<double>(part) /
                    static_cast<double>(std::max<std::size_t>(whole, 1)));
    }
    return {std::ranges::min(all), std::ranges::max(all)};
  }
  [[nodiscard]] double overlap() const {
    return range_of([this](const Pairing::Counts& side) {
             return std::pair(pairing.shared(), side.keys);
           })
        .second;
  }
  [[nodiscard]] std::size_t keys_in_all() const {
    std::size_t sum = 0;
    for (std::size_t side = 0; side < values.size(); ++side) sum += pairing.counts(side).keys;
    return sum;
  }
};

// Amounts recur in any two periods, and so do names, so neither shows that records are the same.
bool identifies(const Draft& draft) {
  const auto [least_unique, most_unique] = draft.range_of(
      [](const Pairing::Counts& side) { return std::pair(side.keys, side.keyed_rows); });
  if (draft.overlap() < 0.1) return false;
  if (draft.has_identifier()) return true;
  if (draft.has(LinkKind::kDate) && draft.links.size() > 1) return most_unique > 0.5;
  const bool varies = std::ranges::any_of(draft.links, [](const Link* link) {
    return link->kind != LinkKind::kAmount && (link->fewest > 1 || link->values[0].size() == 1);
  });
  return varies && most_unique > 0.9 && least_unique >= 0.5 && draft.overlap() >= 0.5;
}

// A key with an amount turns a wrong amount into two missing records, so it comes late.
double score_of(const Study& study, const Draft& draft) {
  const Link& first = *draft.links.front();
  const bool is_single = draft.links.size() == 1;
  const auto keys = static_cast<double>(draft.pairing.shared());
  double score = draft.has(LinkKind::kAmount) ? 0.8 * keys : keys;
  if (draft.has_identifier()) {
    score *= std::sqrt(static_cast<double>(draft.pairing.shared_rows()) / std::max(keys, 1.0));
    score *= (is_single ? 1.5 : 1.3) * (first.is_named_identifier ? 1.2 : 1);
    if (first.numbers_rows && !(first.has_one_name && study.is_copy())) score *= 0.4;
  } else if (!draft.has(LinkKind::kDate)) {
    score *= 0.7;
  } else if (is_single) {
    score *= first.is_by_day ? 0.6 : 0.9;
  }
  return score * draft
                     .range_of([](const Pairing::Counts& side) {
                       return std::pair(side.keyed_rows, side.keyed_rows + side.keyless_rows);
                     })
                     .first;
}

// Where both sides repeat a key it is too short, as an order's number is for its lines. Amounts
// add up instead, unless some are lacking.
Draft extended(Draft draft, const std::vector<Link>& links, bool takes_amounts = false) {
  const auto adds_up = [](const SeriesPtr& part) { return part->nulls + part->odd == 0; };
  std::vector<const Link*> open;
  open.reserve(links.size());
  for (const Link& link : links) open.push_back(&link);
  while (draft.pairing.is_tangled() && draft.links.size() < kMaxParts) {
    std::optional<Draft> best;
    const auto merit = [](const Draft& each) {
      const Link& last = *each.links.back();
      return std::tuple(last.kind != LinkKind::kAmount, each.pairing.shared(),
                        last.is_named_identifier, last.kind == LinkKind::kDate);
    };
    std::erase_if(open, [&](const Link* link) {
      if (draft.has_a_column_of(*link)) return true;
      if (!takes_amounts && draft.pairing.counts(0).keyless_rows == 0 &&
          link->kind == LinkKind::kAmount && std::ranges::all_of(link->parts, adds_up))
        return true;
      Draft longer = draft.with(*link);
      if (longer.keys_in_all() == draft.keys_in_all()) return true;
      if (longer.pairing.shared() >= draft.pairing.shared() &&
          (!best || merit(longer) > merit(*best))) {
        best = std::move(longer);
      }
      return false;
    });
    if (!best) break;
    draft = std::move(*best);
  }
  return draft;
}

std::vector<Draft> drafts_of(const Study& study, const std::vector<Link>& links) {
  std::vector<const Link*> seeds;
  std::vector<const Link*> amounts;
  for (const Link& link : links) {
    const auto is_balance = [&study](const SeriesPtr& part) {
      return study.column_of(*part).is_balance;
    };
    if (link.shared == 0 || std::ranges::any_of(link.parts, is_balance)) continue;
    if (link.kind != LinkKind::kAmount && seeds.size() < kMaxSeeds) seeds.push_back(&link);
    if (link.kind == LinkKind::kAmount && amounts.size() < kMaxSeedAmounts)
      amounts.push_back(&link);
  }
  std::vector<Draft> singles;
  std::vector<Draft> pairs;
  for (const Link* seed : seeds) {
    const Draft& single = singles.emplace_back(*seed);
    if (single.has_identifier()) continue;
    for (const auto* others : {&seeds, &amounts}) {
      for (const Link* other : *others) {
        const bool is_next = other->kind == LinkKind::kAmount ||
                             (seed->kind == LinkKind::kDate && other->kind == LinkKind::kText);
        const bool varies = other->fewest > 1 || other->kind == LinkKind::kAmount;
        if (is_next && varies && !single.has_a_column_of(*other))
          pairs.push_back(single.with(*other));
      }
    }
  }
  const auto score = [&study](const Draft& draft) { return score_of(study, draft); };
  std::ranges::stable_sort(pairs, std::greater(), score);
  for (std::size_t i = 0; i < std::min(pairs.size(), kMaxTriedKeys); ++i)
    singles.push_back(pairs[i]);
  std::vector<Draft> drafts;
  std::set<std::set<const Link*>> seen;
  for (Draft& seed : singles) {
    Draft draft = extended(std::move(seed), links);
    if (identifies(draft) && seen.emplace(draft.links.begin(), draft.links.end()).second) {
      drafts.push_back(std::move(draft));
    }
  }
  std::ranges::stable_sort(drafts, std::greater(), score);
  return drafts;
}

std::optional<Draft> last_resort(const Study& study, const std::vector<Link>& links) {
  // Identifiers that are written differently, which is a fault to be shown.
  for (const Link& link : links) {
    if (link.kind == LinkKind::kIdentifier && link.fewest > 1 &&
        link.loosely_shared > link.shared && 2 * link.loosely_shared >= link.fewest) {
      return Draft(link);
    }
  }
  // Copies of a table in which nothing but the whole row identifies a record.
  const Side& first = study.sides.front();
  std::size_t columns = 0;
  for (std::size_t i = 0; i < first.columns.size(); ++i) columns += may_be_in_key(first, i) ? 1 : 0;
  const auto is_shared = [](const Link& link) { return link.has_one_name && link.shared > 0; };
  if (!study.is_copy() || columns == 0 ||
      static_cast<std::size_t>(std::ranges::count_if(links, is_shared)) < columns) {
    return std::nullopt;
  }
  Draft whole = extended(Draft(*std::ranges::find_if(links, is_shared)), links, true);
  return whole.overlap() >= 0.5 ? std::optional(std::move(whole)) : std::nullopt;
}

std::vector<SeriesPtr> signed_parts(const Study& study, const Draft& draft, const Link& link,
                                    const TakenColumns& taken) {
  std::vector<SeriesPtr> parts = link.parts;
  // In a copy another sign is damage.
  if (study.is_copy() && link.has_one_name) return parts;
  for (std::size_t side = 1; side < parts.size(); ++side) {
    const SeriesPair pair =
        with_signs(study, draft.pairing, {parts[0], parts[side]}, taken, side > 1);
    parts[0] = pair[0];
    parts[side] = pair[1];
  }
  return parts;
}

// Whether it pairs the columns of a copy in spite of a lost time of day, or of another unit.
bool overlooks_damage(const Study& study, const Link& link) {
  const auto is_namesake = [&](const SeriesPtr& part) {
    return part->side == 0 || study.are_namesakes(*link.parts.front(), *part);
  };
  const auto is_adapted = [&link](const SeriesPtr& part) {
    return part->term.minor_digits > 0 ||
           (link.kind == LinkKind::kDate && link.is_by_day && part->has_fractions);
  };
  return study.is_copy() && std::ranges::all_of(link.parts, is_namesake) &&
         std::ranges::any_of(link.parts, is_adapted);
}

Key key_of(const Study& study, const Draft& draft) {
  std::vector<std::vector<Term>> terms(study.sides.size());
  std::vector<Hashes> values(study.sides.size());
  TakenColumns taken;
  for (const Side& side : study.sides) {
    taken.emplace_back(side.columns.size());
    for (const Link* link : draft.links)
      taken.back()[link->parts[side.index]->term.column()] = true;
  }
  std::vector<const Link*> links = draft.links;
  if (!draft.has_identifier()) {
    std::ranges::stable_partition(links,
                                  [](const Link* link) { return link->kind == LinkKind::kDate; });
  }
  for (const Link* link : links) {
    const bool is_amount = link->kind == LinkKind::kAmount;
    for (const SeriesPtr& part :
         is_amount ? signed_parts(study, draft, *link, taken) : link->parts) {
      Term term = part->term;
      if (is_amount) term.steps.emplace_back("as: decimal");
      if (term.type == FieldType::kTime) {
        term.steps.push_back(link->is_by_day ? study.sides[part->side].day_step : "as: time");
      }
      const Hashes own = is_amount ? part->hashes(&Datum::exact) : link->values[part->side];
      if (draft.links.size() > 1 && std::ranges::count(own, 0) > 0) {
        term.steps.emplace_back("may_be_empty: true");
      }
      add_part(values[part->side], own);
      for (const std::size_t column : term.columns()) taken[part->side][column] = true;
      terms[part->side].push_back(std::move(term));
    }
    if (!overlooks_damage(study, *link)) continue;
    // So that they are also compared as they are written.
    for (const SeriesPtr& part : link->parts) taken[part->side][part->term.column()] = false;
  }
  const Link& first = *draft.links.front();
  return {.parts = std::move(terms),
          .values = values,
          .pairing = Pairing(values),
          .taken = std::move(taken),
          .score = score_of(study, draft),
          .has_identifier = draft.has_identifier(),
          .has_amount = draft.has(LinkKind::kAmount),
          .numbers_rows = first.numbers_rows,
          .nearly_shared = first.loosely_shared - std::min(first.shared, first.loosely_shared)};
}

}  // namespace

std::vector<Key> find_keys(const Study& study) {
  const std::vector<Link> links = find_links(study);
  std::vector<Draft> drafts = drafts_of(study, links);
  if (drafts.empty()) {
    if (auto draft = last_resort(study, links)) drafts.push_back(std::move(*draft));
  }
  std::vector<Key> keys;
  for (std::size_t i = 0; i < std::min(drafts.size(), kMaxTriedKeys); ++i) {
    keys.push_back(key_of(study, drafts[i]));
  }
  return keys;
}

}  // namespace recon::init
