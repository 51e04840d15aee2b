// One record whose amount is the sum of some of the other side's.

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/pairing/search.h"

namespace recon::pairing {
namespace {

struct Addend {
  Quantity amount = 0;
  std::uint32_t record = 0;
  std::uint64_t digest = 0;
};
using Addends = std::vector<Addend>;  // by amount, and twins by key

// The sets of up to `most` addends that make an amount. Of twins it takes the first.
class SubsetSearch {
 public:
  SubsetSearch(const Addends& addends, Quantity wanted, Quantity unit, Budget& budget)
      : addends_(addends), wanted_(wanted), reach_(kUnitsNearby * unit), budget_(budget) {}

  void run(std::size_t most) { extend(0, 0, most); }

  std::vector<std::vector<std::uint32_t>> found;
  // Among many addends, some set makes almost any amount. That shows in how many just miss it.
  [[nodiscard]] bool may_be_chance() const {
    return addends_.size() > kFewAddends && misses_ > kUnitsNearby / 25;
  }
  // Its own budget lets other amounts have their turn.
  [[nodiscard]] bool is_unfinished() const { return own_.has_run_out() || budget_.has_run_out(); }

 private:
  static constexpr std::int64_t kUnitsNearby = 1000;
  static constexpr std::size_t kFewAddends = 7;

  void extend(std::size_t from, Quantity sum, std::size_t room) {
    const Quantity most_after = std::max<Quantity>(addends_.back().amount, 0) * (room - 1);
    const auto first =
        std::ranges::lower_bound(std::span(addends_).subspan(from),
                                 wanted_ - reach_ - sum - most_after, {}, &Addend::amount);
    for (auto at = static_cast<std::size_t>(std::to_address(first) - addends_.data());
         at < addends_.size(); ++at) {
      const Addend& next = addends_[at];
      const Quantity total = sum + next.amount;
      if (total + std::min<Quantity>(next.amount, 0) * (room - 1) > wanted_ + reach_) return;
      if (!own_.spend() || !budget_.spend()) return;
      if (next.amount == 0 || (at > from && addends_[at - 1].digest == next.digest)) continue;
      chosen_.push_back(next.record);
      if (total == wanted_) {
        found.push_back(chosen_);
      } else if (magnitude(total - wanted_) <= reach_) {
        ++misses_;
      }
      if (room > 1) extend(at + 1, total, room - 1);
      chosen_.pop_back();
    }
  }

  const Addends& addends_;
  Quantity wanted_;
  Quantity reach_;
  Budget& budget_;
  Budget own_{200'000};
  std::vector<std::uint32_t> chosen_;
  std::int64_t misses_ = 0;
};

class SumSearch {
 public:
  SumSearch(Search& search, const Bucket& bucket, const Search::FieldPlaces& field, Budget& budget)
      : search_(search),
        budget_(budget),
        needs_each_pair_(!search.pass.near.empty() || search.is_anyone_parted(bucket[0]) ||
                         search.is_anyone_parted(bucket[1])) {
    for (const std::size_t side : {0, 1}) {
      for (const std::uint32_t record : bucket[side]) {
        const std::optional<Quantity> amount = search.quantity(record, field);
        if (!amount) continue;
        sides_[side].push_back({*amount, record, search.records[record].digest});
        for (Quantity rest = magnitude(*amount); rest != 0;)
          rest = std::exchange(unit_, rest) % rest;
      }
      std::ranges::stable_sort(sides_[side], {}, [](const Addend& addend) {
        return std::pair(addend.amount, addend.digest);
      });
    }
  }

  // Of twins only the first is looked at, and the next once that is linked.
  void run() {
    do {
      propose_all();
    } while (link_the_sure() && has_twins_ && !is_unfinished_);
    for (const Proposal& proposal : proposals_) search_.suggest(proposal.members, proposal.doubt);
    if (!is_unfinished_) return;
    for (const Addends& side : sides_) search_.give_up(records_of(side));
  }

 private:
  struct Proposal {
    std::vector<std::uint32_t> members;
    Doubt doubt = Doubt::kNone;
    bool takes_all = false;
  };

  static std::optional<Quantity> total_of(const Addends& addends) {
    Quantity total = 0;
    for (const Addend& addend : addends) {
      if (__builtin_add_overflow(total, addend.amount, &total)) return std::nullopt;
    }
    return addends.empty() ? std::nullopt : std::optional(total);
  }

  static std::vector<std::uint32_t> records_of(const Addends& addends) {
    std::vector<std::uint32_t> records(addends.size());
    std::ranges::transform(addends, records.begin(), &Addend::record);
    return records;
  }

  [[nodiscard]] Quantity position_of(std::size_t side, std::uint32_t place) const {
    return search_.position(sides_[side][place].record, 0);
  }

  void propose_all() {
    proposals_.clear();
    pairs_.clear();
    has_twins_ = false;
    budget_.spend(sides_[0].size() + sides_[1].size());
    for (const std::size_t side : {0, 1}) {
      by_position_[side].resize(needs_each_pair_ ? sides_[side].size() : 0);
      std::iota(by_position_[side].begin(), by_position_[side].end(), 0);
      std::ranges::stable_sort(by_position_[side], {},
                               [&](auto place) { return position_of(side, place); });
    }
    // These are certain to be looked at, however little is left for sets.
    std::array<std::vector<const Addend*>, 2> unexplained;
    for (const std::size_t side : {0, 1}) {
      const std::optional<Quantity> whole = total_of(sides_[1 - side]);
      const Addend* before = nullptr;
      for (const Addend& target : sides_[side]) {
        const bool is_twin =
            before != nullptr && before->digest == target.digest &&
            search_.records[before->record].apart == search_.records[target.record].apart;
        before = &target;
        has_twins_ |= is_twin;
        if (!is_twin && !takes_all(target, 1 - side, whole)) unexplained[side].push_back(&target);
      }
    }
    const auto claims = count_claims();
    for (const std::size_t side : {0, 1}) {
      for (const Addend* target : unexplained[side]) {
        if (!claims.contains(target->record)) find_sets(*target, 1 - side);
      }
    }
  }

  // Leaves the other proposals, each with its doubt.
  bool link_the_sure() {
    auto claims = count_claims();
    absl::flat_hash_set<std::uint32_t> linked;
    for (Proposal& proposal : proposals_) {
      if (std::ranges::any_of(proposal.members,
                              [&claims](auto record) { return claims[record] > 1; })) {
        proposal.doubt = Doubt::kTie;
      } else if (proposal.doubt == Doubt::kNone && is_unfinished_ && !proposal.takes_all) {
        proposal.doubt = Doubt::kUnfinished;
      }
      if (proposal.doubt != Doubt::kNone) continue;
      search_.link(proposal.members);
      linked.insert(proposal.members.begin(), proposal.members.end());
    }
    std::erase_if(proposals_,
                  [](const Proposal& proposal) { return proposal.doubt == Doubt::kNone; });
    for (Addends& side : sides_) {
      std::erase_if(side,
                    [&linked](const Addend& addend) { return linked.contains(addend.record); });
    }
    return !linked.empty();
  }

  // Those of that side which are in the first window of `near`, and perhaps more.
  [[nodiscard]] std::span<const std::uint32_t> places_near(const Addend& target,
                                                           std::size_t side) const {
    const std::vector<std::uint32_t>& all = by_position_[side];
    if (search_.pass.near.empty()) return all;
    const Pass::Near& near = search_.pass.near.front();
    const Quantity own = search_.position(target.record, 0);
    Search::Window window = search_.window(target.record, 0);
    if (side == 0 && (near.low.millionths != 0 || near.high.millionths != 0)) return all;
    if (side == 0) window = {own - near.high.fixed, own - near.low.fixed};
    const auto position = [&](std::uint32_t place) { return position_of(side, place); };
    const auto first = std::ranges::lower_bound(all, window.low, {}, position);
    return {first, std::ranges::upper_bound(first, all.end(), window.high, {}, position)};
  }

  // Null if the budget has run out.
  const Addends* within_reach(const Addend& target, std::size_t side) {
    if (!needs_each_pair_) return &sides_[side];
    const std::span<const std::uint32_t> near = places_near(target, side);
    if (!budget_.spend(near.size())) return nullptr;
    std::vector<std::uint32_t> places;
    std::ranges::copy_if(near, std::back_inserter(places), [&](std::uint32_t place) {
      return search_.may_meet(target.record, sides_[side][place].record);
    });
    std::ranges::sort(places);
    reachable_.clear();
    for (const std::uint32_t place : places) reachable_.push_back(sides_[side][place]);
    return &reachable_;
  }

  // Not where one of them is enough, and the rest only cancel each other.
  bool takes_all(const Addend& target, std::size_t side, std::optional<Quantity> whole) {
    if (sides_[side].size() <= search_.pass.max) return false;
    const Addends* const open = within_reach(target, side);
    if (open == nullptr || open->size() <= search_.pass.max ||
        (needs_each_pair_ ? total_of(*open) : whole) != target.amount ||
        std::ranges::binary_search(*open, target.amount, {}, &Addend::amount) ||
        !budget_.spend(open->size())) {
      return false;
    }
    propose(target, records_of(*open), Doubt::kNone);
    proposals_.back().takes_all = true;
    return true;
  }

  void find_sets(const Addend& target, std::size_t side) {
    const Addends* const open = within_reach(target, side);
    is_unfinished_ |= open == nullptr;
    if (open == nullptr || open->empty() || target.amount == 0) return;
    SubsetSearch subsets(*open, target.amount, unit_, budget_);
    subsets.run(search_.pass.max);
    is_unfinished_ |= subsets.is_unfinished();
    for (std::vector<std::uint32_t>& set : subsets.found) {
      propose(target, std::move(set), subsets.may_be_chance() ? Doubt::kChance : Doubt::kNone);
    }
  }

  // Two equal records are found from either side.
  void propose(const Addend& target, std::vector<std::uint32_t> members, Doubt doubt) {
    members.push_back(target.record);
    if (members.size() == 2) {
      const auto [known, is_new] =
          pairs_.try_emplace(std::minmax(members[0], members[1]), proposals_.size());
      if (!is_new) {
        proposals_[known->second].doubt = std::max(proposals_[known->second].doubt, doubt);
        return;
      }
    }
    proposals_.push_back({std::move(members), doubt});
  }

  [[nodiscard]] absl::flat_hash_map<std::uint32_t, std::size_t> count_claims() const {
    absl::flat_hash_map<std::uint32_t, std::size_t> claims;
    for (const Proposal& proposal : proposals_) {
      for (const std::uint32_t record : proposal.members) ++claims[record];
    }
    return claims;
  }

  Search& search_;
  Budget& budget_;
  bool needs_each_pair_;
  std::array<Addends, 2> sides_;                           // those that are not linked yet
  std::array<std::vector<std::uint32_t>, 2> by_position_;  // their places
  Quantity unit_ = 0;                                      // the greatest that divides all amounts
  Addends reachable_;
  std::vector<Proposal> proposals_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> pairs_;  // in those
  bool has_twins_ = false;
  bool is_unfinished_ = false;
};

constexpr std::size_t kSumStepsOfRecord = 200;
constexpr std::size_t kSumStepsLentToBucket = 1'000'000;
constexpr std::size_t kSumStepsToLend = 20'000'000;

}  // namespace

void link_sums(Search& search) {
  const Search::FieldPlaces field = search.places_of(search.pass.adds_up);
  // Each bucket has steps of its own, and borrows more while there are any.
  Budget lender(kSumStepsToLend + kSumStepsOfRecord * search.records.size());
  search.for_each_bucket([&](const Bucket& bucket) {
    const std::size_t lent = std::min(kSumStepsLentToBucket, lender.left());
    Budget budget(lent + kSumStepsOfRecord * (bucket[0].size() + bucket[1].size()));
    SumSearch(search, bucket, field, budget).run();
    lender.spend(lent - std::min(lent, budget.left()));
  });
}

}  // namespace recon::pairing
