// One record whose amount is the sum of some of the other side's.

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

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
  [[nodiscard]] bool may_be_chance() const { return misses_ > kUnitsNearby / 5; }
  // Its own budget lets other amounts have their turn.
  [[nodiscard]] bool is_unfinished() const { return own_.has_run_out() || budget_.has_run_out(); }

 private:
  static constexpr std::int64_t kUnitsNearby = 1000;
  static constexpr std::size_t kEnoughSets = 3;

  void extend(std::size_t from, Quantity sum, std::size_t room) {
    const Quantity most_after = std::max<Quantity>(addends_.back().amount, 0) * (room - 1);
    const auto first =
        std::ranges::lower_bound(std::span(addends_).subspan(from),
                                 wanted_ - reach_ - sum - most_after, {}, &Addend::amount);
    for (auto at = static_cast<std::size_t>(std::to_address(first) - addends_.data());
         at < addends_.size() && found.size() < kEnoughSets; ++at) {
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
  SumSearch(Search& search, const Bucket& bucket, const Search::FieldPlaces& field)
      : search_(search),
        budget_(kSteps + kStepsOfRecord * (bucket[0].size() + bucket[1].size())),
        needs_each_pair_(!search.pass.near.empty() || search.is_anyone_parted(bucket[0]) ||
                         search.is_anyone_parted(bucket[1])) {
    int scale = 0;
    for (const std::size_t side : {0, 1}) {
      for (const std::uint32_t record : bucket[side]) {
        const std::optional<Quantity> amount = search.quantity(record, field);
        if (!amount) continue;
        sides_[side].push_back({*amount, record, search.records[record].digest});
        while (*amount % unit_of_scale(scale) != 0) ++scale;
      }
      std::ranges::stable_sort(sides_[side], {}, [](const Addend& addend) {
        return std::pair(addend.amount, addend.digest);
      });
    }
    unit_ = unit_of_scale(scale);
  }

  void run() {
    // These are certain to be looked at, however little is left for sets.
    std::array<std::vector<const Addend*>, 2> unexplained;
    for (const std::size_t side : {0, 1}) {
      const std::optional<Quantity> whole = total_of(sides_[1 - side]);
      for (const Addend& target : sides_[side]) {
        if (!takes_all(target, sides_[1 - side], whole)) unexplained[side].push_back(&target);
      }
    }
    absl::flat_hash_map<std::uint32_t, std::size_t> claims = count_claims();
    for (const std::size_t side : {0, 1}) {
      for (const Addend* target : unexplained[side]) {
        if (!claims.contains(target->record)) find_sets(*target, sides_[1 - side]);
      }
    }
    claims = count_claims();
    for (const Proposal& proposal : proposals_) {
      const bool is_alone = std::ranges::all_of(
          proposal.members, [&claims](std::uint32_t record) { return claims[record] == 1; });
      if (is_alone && proposal.doubt == Doubt::kNone) {
        search_.link(proposal.members);
      } else {
        search_.suggest(proposal.members, is_alone ? proposal.doubt : Doubt::kTie);
      }
    }
    if (is_unfinished_) {
      for (const Addends& side : sides_) search_.give_up(records_of(side));
    }
  }

 private:
  static constexpr std::size_t kSteps = 1'000'000;
  static constexpr std::size_t kStepsOfRecord = 100;

  struct Proposal {
    std::vector<std::uint32_t> members;
    Doubt doubt = Doubt::kNone;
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

  // Null if the budget has run out.
  const Addends* within_reach(const Addend& target, const Addends& others) {
    if (!needs_each_pair_) return &others;
    if (!budget_.spend(others.size())) return nullptr;
    reachable_.clear();
    std::ranges::copy_if(others, std::back_inserter(reachable_), [&](const Addend& other) {
      return search_.may_meet(target.record, other.record);
    });
    return &reachable_;
  }

  bool takes_all(const Addend& target, const Addends& others, std::optional<Quantity> whole) {
    if (others.size() <= search_.pass.max) return false;
    const Addends* const open = within_reach(target, others);
    if (open == nullptr || open->size() <= search_.pass.max ||
        (needs_each_pair_ ? total_of(*open) : whole) != target.amount ||
        !budget_.spend(open->size())) {
      return false;
    }
    propose(target, records_of(*open), Doubt::kNone);
    return true;
  }

  void find_sets(const Addend& target, const Addends& others) {
    const Addends* const open = within_reach(target, others);
    is_unfinished_ |= open == nullptr;
    if (open == nullptr || open->empty() || target.amount == 0) return;
    SubsetSearch subsets(*open, target.amount, unit_, budget_);
    subsets.run(search_.pass.max);
    is_unfinished_ |= subsets.is_unfinished();
    const bool is_sure = !subsets.is_unfinished() && !subsets.may_be_chance();
    for (std::vector<std::uint32_t>& set : subsets.found) {
      propose(target, std::move(set), is_sure ? Doubt::kNone : Doubt::kChance);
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
  Budget budget_;
  bool needs_each_pair_;
  std::array<Addends, 2> sides_;
  Quantity unit_ = 1;
  Addends reachable_;
  std::vector<Proposal> proposals_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> pairs_;  // in those
  bool is_unfinished_ = false;
};

}  // namespace

void link_sums(Search& search) {
  const Search::FieldPlaces field = search.places_of(search.pass.adds_up);
  search.for_each_bucket([&](const Bucket& bucket) { SumSearch(search, bucket, field).run(); });
}

}  // namespace recon::pairing
