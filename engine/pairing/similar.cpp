// Texts that are alike, by the runs of three letters that they share.

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>

#include "engine/pairing/letters.h"
#include "engine/pairing/likelihood.h"
#include "engine/pairing/search.h"

namespace recon::pairing {
namespace {

// Sixteen times the binary logarithm, nearly. The library's may differ between machines.
std::uint32_t rough_logarithm(std::uint64_t number) {
  const auto whole = static_cast<std::uint32_t>(std::bit_width(number) - 1);
  return 16 * whole + static_cast<std::uint32_t>((number << 4 >> whole) & 15);
}

class LikenessSearch {
 public:
  explicit LikenessSearch(Search& search) : search_(search) {
    for (const std::string& field : search.pass.similar) fields_.push_back(search.places_of(field));
    evidence_.others.resize(1 + search.pass.near.size());
  }

  void run() {
    std::vector<Ranges> buckets;
    search_.for_each_bucket([&](const Bucket& bucket) { buckets.push_back(add_groups(bucket)); });
    const std::uint32_t all = rough_logarithm(groups_[0].size() + groups_[1].size() + 1);
    const auto weight_of = [all](std::uint32_t count) {
      const std::uint32_t rarity = all - rough_logarithm(count) + kLeastRarity;
      return rarity * rarity;
    };
    for (const std::uint32_t count : counts_) weights_.push_back(weight_of(count));
    for (std::vector<Twins>& side : groups_) {
      for (Twins& twins : side) {
        for (const std::uint32_t run : twins.runs) twins.weight += weights_[run];
      }
    }
    holders_.resize(counts_.size());
    for (std::uint32_t right = 0; right < groups_[1].size(); ++right) {
      for (const std::uint32_t run : groups_[1][right].runs) holders_[run].push_back(right);
    }
    scores_.resize(groups_[1].size());
    for (const Ranges& bucket : buckets) {
      for (std::uint32_t left = bucket[0].first; left < bucket[0].end; ++left) {
        find_candidates(left, in_first_window(left, bucket[1]));
      }
    }
    if (!evidence_.candidates.empty()) link_the_likely(expected_pairs(evidence_));
    for (const std::uint32_t left : unfinished_) search_.give_up(groups_[0][left].open);
  }

 private:
  static constexpr std::uint32_t kLeastRarity = 8;
  static constexpr std::uint32_t kMostLopsided = 8;  // or a single word would be like every text
  static constexpr std::size_t kStepsOfRecord = 3000;
  static constexpr std::size_t kShortList = 32;
  static constexpr std::size_t kCandidates = 12;
  static constexpr std::size_t kNearestCandidates = 3;
  static constexpr std::uint32_t kSamples = 8;
  static constexpr std::size_t kTextsToLearnFrom = 200;
  static constexpr double kAlikeAmongFew = 0.7;
  static constexpr double kLeastSuggested = 0.05;

  struct Twins {
    Records open;
    Quantity position = 0;
    std::vector<std::uint32_t> runs;  // sorted
    std::uint32_t weight = 0;
  };
  struct Range {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };
  using Ranges = std::array<Range, 2>;  // of a bucket's groups

  Ranges add_groups(const Bucket& bucket) {
    Ranges ranges;
    for (const std::size_t side : {0, 1}) {
      ranges[side].first = static_cast<std::uint32_t>(groups_[side].size());
      for (const Records twins : search_.twins_among(bucket[side], storage_.emplace_back())) {
        groups_[side].push_back(
            {twins, search_.position(twins.front(), 0), runs_of(twins.front())});
        evidence_.sizes[side].push_back(static_cast<std::uint32_t>(twins.size()));
      }
      ranges[side].end = static_cast<std::uint32_t>(groups_[side].size());
    }
    return ranges;
  }

  std::vector<std::uint32_t> runs_of(std::uint32_t record) {
    std::vector<std::uint32_t> runs;
    for (const Search::FieldPlaces& field : fields_) {
      letters_.read(search_.value(record, field).text());
      std::uint32_t last = 0;  // three bytes, in which 0 stands between words
      const auto take = [&](char byte) {
        last = (last << 8 | static_cast<unsigned char>(byte)) & 0xffffff;
        if (last <= 0xff) return;
        runs.push_back(numbers_.try_emplace(last, numbers_.size()).first->second);
      };
      for (std::size_t at = 0; at < letters_.text.size(); ++at) {
        take(letters_.text[at]);
        if (letters_.is_boundary[at + 1]) take(0);
      }
    }
    std::ranges::sort(runs);
    runs.erase(std::unique(runs.begin(), runs.end()), runs.end());
    counts_.resize(numbers_.size());
    for (const std::uint32_t run : runs) ++counts_[run];
    return runs;
  }

  [[nodiscard]] Range in_first_window(std::uint32_t left, Range bucket) const {
    const auto [low, high] = search_.window(groups_[0][left].open.front(), 0);
    return {first_from(low, bucket), first_from(high + 1, bucket)};
  }

  [[nodiscard]] std::uint32_t first_from(Quantity position, Range range) const {
    const auto all = groups_[1].begin();
    return static_cast<std::uint32_t>(std::ranges::lower_bound(all + range.first, all + range.end,
                                                               position, {}, &Twins::position) -
                                      all);
  }

  [[nodiscard]] bool may_meet(std::uint32_t left, std::uint32_t right) const {
    return search_.may_meet(groups_[0][left].open.front(), groups_[1][right].open.front());
  }

  // How much of the lesser text is in the other, since banks cut texts short and add to them.
  [[nodiscard]] double likeness(std::uint32_t left, std::uint32_t right) const {
    const Twins& one = groups_[0][left];
    const Twins& other = groups_[1][right];
    std::uint32_t shared = 0;
    for (auto a = one.runs.begin(), b = other.runs.begin();
         a != one.runs.end() && b != other.runs.end();) {
      if (*a == *b) shared += weights_[*a];
      const bool is_behind = *a <= *b;
      b += *b <= *a ? 1 : 0;
      a += is_behind ? 1 : 0;
    }
    const auto [lesser, greater] = std::minmax(one.weight, other.weight);
    return shared == 0 ? 0
                       : static_cast<double>(shared) / std::max(lesser, greater / kMostLopsided);
  }

  // Each level of a distance is half as wide as the one before, and the last is for none at all.
  [[nodiscard]] Levels levels_of(std::uint32_t left, std::uint32_t right, double alike) const {
    Levels levels{static_cast<std::uint8_t>(alike * (kLevels - 1))};
    const std::uint32_t one = groups_[0][left].open.front();
    for (std::size_t near = 0; near < search_.pass.near.size(); ++near) {
      const Quantity own = search_.position(one, near);
      const auto [low, high] = search_.window(one, near);
      const Quantity distance =
          magnitude(search_.position(groups_[1][right].open.front(), near) - own);
      std::uint8_t& level = levels[near + 1];
      Quantity width = std::max(magnitude(low - own), magnitude(high - own));
      while (level + 2U < kLevels && distance <= (width >>= 1)) ++level;
      if (distance == 0) level = kLevels - 1;
    }
    return levels;
  }

  void sample_others(std::uint32_t left, Range window, std::span<const Evidence::Pair> candidates) {
    const std::uint32_t width = window.end - window.first;
    const std::uint32_t count = std::min(width, kSamples);
    const std::uint64_t offset =
        hash_bytes(search_.records[groups_[0][left].open.front()].key) % width;
    for (std::uint64_t i = 0; i < count; ++i) {
      const auto right =
          static_cast<std::uint32_t>(window.first + (offset + i * width / count) % width);
      const auto is_it = [right](const Evidence::Pair& pair) { return pair.groups[1] == right; };
      if (!may_meet(left, right) || std::ranges::any_of(candidates, is_it)) continue;
      const Levels levels = levels_of(left, right, likeness(left, right));
      const double pairs =
          static_cast<double>(width) / count * evidence_.sizes[0][left] * evidence_.sizes[1][right];
      for (std::size_t measure = 0; measure < evidence_.others.size(); ++measure) {
        evidence_.others[measure][levels[measure]] += pairs;
      }
    }
  }

  // Those that share most of the record's rarest runs. False if even the rarest is too common.
  bool list_holders(std::uint32_t left, Range window, std::vector<std::uint32_t>& found) {
    std::vector<std::pair<std::span<const std::uint32_t>, std::uint32_t>> lists;
    for (const std::uint32_t run : groups_[0][left].runs) {
      const auto first = std::ranges::lower_bound(holders_[run], window.first);
      const auto end = std::lower_bound(first, holders_[run].end(), window.end);
      if (first != end) lists.emplace_back(std::span(first, end), weights_[run]);
    }
    std::ranges::stable_sort(lists, {}, [](const auto& list) { return list.first.size(); });
    Budget budget(kStepsOfRecord);
    for (const auto& [holders, weight] : lists) {
      if (!budget.spend(holders.size())) break;
      for (const std::uint32_t right : holders) {
        if (std::exchange(scores_[right], scores_[right] + weight) == 0) found.push_back(right);
      }
    }
    const bool has_looked = lists.empty() || !found.empty();
    std::vector<std::uint64_t> ranked;
    for (const std::uint32_t right : found) {
      ranked.push_back(std::uint64_t{std::exchange(scores_[right], 0)} << 32 | right);
    }
    found.clear();
    std::ranges::make_heap(ranked);
    for (; !ranked.empty() && found.size() < kShortList; ranked.pop_back()) {
      std::ranges::pop_heap(ranked);
      const auto right = static_cast<std::uint32_t>(ranked.back());
      if (may_meet(left, right)) found.push_back(right);
    }
    return has_looked;
  }

  void find_candidates(std::uint32_t left, Range window) {
    if (window.first >= window.end) return;
    std::vector<std::uint32_t> found;
    if (!list_holders(left, window, found)) return unfinished_.push_back(left);
    std::vector<std::pair<double, std::uint32_t>> best;
    for (const std::uint32_t right : found) best.emplace_back(likeness(left, right), right);
    std::ranges::sort(best, std::greater());
    best.resize(std::min(best.size(), kCandidates));
    // Among many with a common text, the one with the very same amount would be missed.
    const Quantity position = groups_[0][left].position;
    const Range equal{first_from(position, window), first_from(position + 1, window)};
    for (std::uint32_t right = equal.first;
         right < equal.end && equal.end - equal.first <= kNearestCandidates; ++right) {
      const std::pair candidate(likeness(left, right), right);
      if (may_meet(left, right) && std::ranges::count(best, candidate) == 0)
        best.push_back(candidate);
    }
    const std::size_t first = evidence_.candidates.size();
    for (const auto& [alike, right] : best) {
      const Levels levels = levels_of(left, right, alike);
      if (levels[0] > 0) evidence_.candidates.push_back({{left, right}, levels});
    }
    sample_others(left, window, std::span(evidence_.candidates).subspan(first));
  }

  void link_the_likely(const std::vector<double>& expected) {
    std::vector<std::pair<double, std::uint32_t>> likely;
    for (std::uint32_t i = 0; i < expected.size(); ++i) {
      const auto [left, right] = evidence_.candidates[i].groups;
      // Of twins only as many as the other group has can be meant, and one is as good as another.
      double chance = expected[i] / std::min(evidence_.sizes[0][left], evidence_.sizes[1][right]);
      // A few texts do not show that "Payment to" says nothing, so they must be much alike.
      const double alike = static_cast<double>(evidence_.candidates[i].levels[0]) / (kLevels - 1);
      if (groups_[0].size() + groups_[1].size() < kTextsToLearnFrom && alike < kAlikeAmongFew) {
        chance = std::min({chance, alike, 0.5});
      }
      if (chance >= kLeastSuggested) likely.emplace_back(std::min(chance, 1.0), i);
    }
    std::ranges::sort(likely, std::greater());
    for (const auto& [chance, i] : likely) {
      Records& left = groups_[0][evidence_.candidates[i].groups[0]].open;
      Records& right = groups_[1][evidence_.candidates[i].groups[1]].open;
      const auto permille = static_cast<std::uint16_t>(chance * 1000);
      const std::size_t count = std::min(left.size(), right.size());
      const bool is_sure = permille >= search_.pass.permille;
      for (std::size_t at = 0; at < count; ++at) {
        const std::array pair = {left[at], right[at]};
        is_sure ? search_.link(pair, permille) : search_.suggest(pair, Doubt::kUnlikely, permille);
      }
      if (!is_sure) continue;
      left = left.subspan(count);
      right = right.subspan(count);
    }
  }

  Search& search_;
  std::vector<Search::FieldPlaces> fields_;
  Letters letters_;
  std::deque<std::vector<std::uint32_t>> storage_;
  std::array<std::vector<Twins>, 2> groups_;  // bucket after bucket

  absl::flat_hash_map<std::uint32_t, std::uint32_t> numbers_;  // of the runs, by their bytes
  std::vector<std::uint32_t> counts_;                          // these three by run
  std::vector<std::uint32_t> weights_;
  std::vector<std::vector<std::uint32_t>> holders_;  // on the right
  std::vector<std::uint32_t> scores_;  // by group on the right; all 0 between searches

  Evidence evidence_;
  std::vector<std::uint32_t> unfinished_;
};

}  // namespace

void link_similar(Search& search) { LikenessSearch(search).run(); }

}  // namespace recon::pairing
