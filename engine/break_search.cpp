#include "engine/break_search.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "engine/cold_keys.h"
#include "engine/verdict.h"

namespace recon {
namespace {

constexpr std::size_t kKeysOfSearchStep = 8192;
constexpr std::size_t kKeysWorthOneRow = 4;
constexpr std::size_t kMaxKeptGroups = 16384;  // about 3 MiB

bool is_same_group(const BreakGroup& a, const BreakGroup& b) {
  return a.status == b.status && a.missing == b.missing && a.terms == b.terms &&
         a.has_amount == b.has_amount && a.currency == b.currency && a.owner == b.owner &&
         a.proposer == b.proposer;
}

void join_group(BreakGroup& group, const BreakGroup& other) {
  group.oldest = std::min(group.oldest, other.oldest);
  group.newest = std::max(group.newest, other.newest);
  group.first_decided = std::min(group.first_decided, other.first_decided);
  group.last_decided = std::max(group.last_decided, other.last_decided);
  if (compare(other.least, group.least) < 0) group.least = other.least;
  if (compare(other.most, group.most) > 0) group.most = other.most;
  if (compare(other.least_at_risk, group.least_at_risk) < 0)
    group.least_at_risk = other.least_at_risk;
  if (compare(other.most_at_risk, group.most_at_risk) > 0) group.most_at_risk = other.most_at_risk;
  group.at_risk += other.at_risk;
}

// No break of the group comes before its first bound, or after its last.
BreakRank bound_of(const BreakGroup& group, BreakOrder order, bool is_first) {
  const bool is_oldest = is_first != (order == BreakOrder::kNewest);
  BreakRank rank{.first_seen = is_oldest ? group.oldest : group.newest,
                 .key_hash = is_first ? 0 : UINT64_MAX};
  if (!group.has_amount) return rank;
  rank.amount = is_first ? group.most : group.least;
  if (order == BreakOrder::kAtRisk)
    rank.amount = is_first ? group.most_at_risk : group.least_at_risk;
  return rank;
}

Nanos seen_ago(Nanos clock, std::optional<Nanos> age, Nanos otherwise) {
  Nanos time = otherwise;
  return age && __builtin_sub_overflow(clock, *age, &time) ? otherwise : time;
}

}  // namespace

BreakSearch::BreakSearch(BreakView view, BreakQuery query, Nanos clock, BreakSummaries& summaries,
                         SegmentStore& store)
    : view_(std::move(view)),
      query_(std::move(query)),
      decided_by_(query_.filter.decided_by.value_or(kNever)),
      seen_from_(seen_ago(std::min(clock, decided_by_), query_.filter.newer_than, kDawn)),
      seen_to_(seen_ago(std::min(clock, decided_by_), query_.filter.older_than, kNever)),
      summaries_(summaries),
      store_(store) {
  ++summaries_.searches_;
  if (view_.parts.empty()) forget_other_parts();
}

bool BreakSearch::step() {
  try {
    for (work_ = 0; work_ < kKeysOfSearchStep; ++work_) {
      if (!advance()) return false;
    }
    return true;
  } catch (const Damaged&) {
    lost_segment_ = segment_;
    return false;
  }
}

bool BreakSearch::advance() {
  if (surveyed_ < view_.parts.size()) {
    survey(surveyed_++);
    if (surveyed_ < view_.parts.size()) return true;
    forget_other_parts();
    std::ranges::sort(leads_, [this](auto& a, auto& b) { return is_before(b.best, a.best); });
  } else if (!leads_.empty()) {
    const Lead lead = leads_.back();
    leads_.pop_back();
    if (!is_past_page(lead.best)) pick_from(lead.part);
  } else if (!picks_.empty()) {
    std::ranges::pop_heap(picks_, [this](auto& a, auto& b) { return is_before(a.rank, b.rank); });
    found_.has_more = found_.has_more || picks_.size() > query_.limit;
    if (picks_.size() <= query_.limit) describe(picks_.back());
    picks_.pop_back();
  } else {
    std::ranges::reverse(found_.breaks);
    return false;
  }
  return true;
}

// Adds the part to the totals, and notes how early in the list its breaks may come.
void BreakSearch::survey(std::size_t part) {
  const BreakView::Part& held = view_.parts[part];
  const std::uint64_t tag = hash_bytes(held.records.empty() ? held.dead : held.records,
                                       held.segment + view_.rule_version);
  const auto kept = summaries_.by_part_.find(tag);
  const bool is_new = kept == summaries_.by_part_.end();
  std::vector<BreakGroup> fresh;
  if (is_new) {
    fresh = summarise(part);
  } else {
    kept->second.last_search = summaries_.searches_;
  }
  const std::vector<BreakGroup>& groups = is_new ? fresh : kept->second.groups;

  std::optional<BreakRank> best;
  bool is_cut_by_filter = false;
  for (const BreakGroup& group : groups) {
    const Overlap matching = overlap(group);
    if (matching == Overlap::kNone) continue;
    is_cut_by_filter = is_cut_by_filter || matching == Overlap::kSome;
    if (query_.after && !is_before(*query_.after, bound_of(group, query_.order, false))) continue;
    const BreakRank first = bound_of(group, query_.order, true);
    if (!best || is_before(first, *best)) best = first;
  }
  if (best && query_.limit > 0) leads_.push_back({*best, part});
  if (query_.wants_totals && is_cut_by_filter) {
    read(part, [this](auto, const KeyHead& head, ByteReader rest) { count(group_of(head, rest)); });
  } else if (query_.wants_totals) {
    for (const BreakGroup& group : groups) count(group);
  }
  work_ += groups.size();

  if (!is_new || summaries_.groups_ + fresh.size() > kMaxKeptGroups) return;
  summaries_.groups_ += fresh.size();
  fresh.shrink_to_fit();
  summaries_.by_part_[tag] = {std::move(fresh), summaries_.searches_};
}

std::vector<BreakGroup> BreakSearch::summarise(std::size_t part) {
  std::vector<BreakGroup> groups;
  read(part, [&](auto, const KeyHead& head, ByteReader rest) {
    const BreakGroup& single = group_of(head, rest);
    for (BreakGroup& group : groups) {
      if (is_same_group(group, single)) return join_group(group, single);
    }
    groups.push_back(single);
  });
  return groups;
}

void BreakSearch::count(const BreakGroup& group) {
  if (overlap(group) != Overlap::kAll) return;
  found_.totals.add_breaks(group.at_risk.count, group.oldest);
  if (group.has_amount) found_.totals.add_at_risk(group.currency, group.at_risk);
}

void BreakSearch::forget_other_parts() {
  absl::erase_if(summaries_.by_part_, [this](const auto& kept) {
    if (kept.second.last_search == summaries_.searches_) return false;
    summaries_.groups_ -= kept.second.groups.size();
    return true;
  });
}

void BreakSearch::pick_from(std::size_t part) {
  read(part, [this](std::string_view record, const KeyHead& head, ByteReader rest) {
    BreakRank rank{.first_seen = head.first_seen,
                   .key_hash = hash_bytes(ByteReader(record).sized())};
    const auto is_off_page = [&] {
      return is_past_page(rank) || (query_.after && !is_before(*query_.after, rank));
    };
    // The head alone rules most keys out, unless the order is by value.
    if (!goes_by_value(query_.order) && is_off_page()) return;
    const BreakGroup& single = group_of(head, rest);
    rank.amount = bound_of(single, query_.order, true).amount;
    if (!is_off_page() && overlap(single) == Overlap::kAll) pick(rank, record);
  });
}

void BreakSearch::pick(const BreakRank& rank, std::string_view record) {
  const auto by_rank = [this](const Pick& a, const Pick& b) { return is_before(a.rank, b.rank); };
  if (picks_.size() > query_.limit) {
    std::ranges::pop_heap(picks_, by_rank);
  } else {
    picks_.emplace_back();
  }
  picks_.back().rank = rank;
  picks_.back().record = record;
  std::ranges::push_heap(picks_, by_rank);
}

void BreakSearch::describe(const Pick& pick) {
  ByteReader in(pick.record);
  const std::string_view name = in.sized();
  const KeyHead head = KeyHead::unpack(in);
  found_.breaks.push_back(open(head, in).describe(name, key_, view_.gaps));
  work_ += kKeysWorthOneRow;
}

void BreakSearch::read(std::size_t part, Visitor visit) {
  const auto show = [&](std::string_view record) {
    ByteReader in(record);
    in.sized();
    const KeyHead head = KeyHead::unpack(in);
    if (head.is_listed()) visit(record, head, in);
    ++work_;
  };
  const BreakView::Part& held = view_.parts[part];
  for (ByteReader in(held.records); !in.done();) show(in.sized());
  if (!held.records.empty()) return;
  if (std::exchange(segment_, held.segment) != held.segment || segment_bytes_.empty()) {
    if (!store_.get(segment_, segment_bytes_) || hash_bytes(segment_bytes_) != segment_) {
      ByteReader::fail();
    }
  }
  ColdKeys::for_each_live(segment_bytes_, held.dead, show);
}

Appraiser& BreakSearch::open(const KeyHead& head, ByteReader rest) {
  if (head.terms >= view_.appraisers.size() || !view_.appraisers[head.terms]) ByteReader::fail();
  Appraiser& appraiser = *view_.appraisers[head.terms];
  key_.reset(head, appraiser.terms());
  key_.unpack_sources(rest, appraiser.terms());
  return appraiser;
}

const BreakGroup& BreakSearch::group_of(const KeyHead& head, ByteReader rest) {
  Appraiser& appraiser = open(head, rest);
  const Appraiser::Value value = appraiser.appraise(key_);
  single_.terms = head.terms;
  single_.status = head.status;
  single_.has_amount = value.amount.has_value();
  single_.missing = named_as_missing(key_, appraiser.terms());
  if (single_.currency != value.currency) single_.currency = value.currency;
  single_.oldest = single_.newest = head.first_seen;
  single_.first_decided = single_.last_decided = head.last_outcome;
  single_.least = single_.most = value.amount.value_or(Decimal());
  single_.at_risk = {value.at_risk, 1};
  single_.least_at_risk = single_.most_at_risk = value.at_risk;
  single_.owner = key_.casework ? std::string_view(key_.casework->owner) : "";
  single_.proposer.reset();
  if (const Proposal* const proposal = key_.proposal())
    single_.proposer = proposal->by.is_proved ? proposal->by.name : "";
  return single_;
}

bool BreakSearch::suits_people(const BreakGroup& group) const {
  const BreakFilter& filter = query_.filter;
  if (filter.owner && !absl::EqualsIgnoreCase(*filter.owner, group.owner)) return false;
  if (filter.awaiting)
    return group.proposer && (filter.awaiting->empty() || group.proposer != filter.awaiting);
  return is_break(group.status) ||
         (filter.owner && !group.owner.empty() && group.status == Status::kWaiting);
}

BreakSearch::Overlap BreakSearch::overlap(const BreakGroup& group) const {
  if (!suits_people(group)) return Overlap::kNone;
  const BreakFilter& filter = query_.filter;
  const auto& statuses = filter.statuses;
  if (!statuses.empty() && std::ranges::count(statuses, group.status) == 0) return Overlap::kNone;
  if (!filter.currency.empty() && !absl::EqualsIgnoreCase(filter.currency, group.currency)) {
    return Overlap::kNone;
  }
  if (!filter.missing.empty()) {
    const Rule& rule = *view_.appraisers[group.terms]->terms().rule;
    const auto source = index_of(rule.sources, filter.missing);
    if (!source || (group.missing & source_bit(*source)) == 0) return Overlap::kNone;
  }
  const auto is_beyond = [&group](const std::optional<Decimal>& bound, const Decimal& own,
                                  int side) {
    return bound && (!group.has_amount || compare(own, *bound) * side > 0);
  };
  const auto is_too_small = [&](const Decimal& amount, const Decimal& at_risk) {
    return is_beyond(filter.min_amount, amount, -1) || is_beyond(filter.min_at_risk, at_risk, -1);
  };
  const auto is_too_large = [&](const Decimal& amount, const Decimal& at_risk) {
    return is_beyond(filter.max_amount, amount, 1) || is_beyond(filter.max_at_risk, at_risk, 1);
  };
  if (group.newest < seen_from_ || group.oldest > seen_to_ || group.first_decided > decided_by_ ||
      is_too_small(group.most, group.most_at_risk) ||
      is_too_large(group.least, group.least_at_risk)) {
    return Overlap::kNone;
  }
  const bool is_cut = group.oldest < seen_from_ || group.newest > seen_to_ ||
                      group.last_decided > decided_by_ ||
                      is_too_small(group.least, group.least_at_risk) ||
                      is_too_large(group.most, group.most_at_risk);
  return is_cut ? Overlap::kSome : Overlap::kAll;
}

}  // namespace recon
