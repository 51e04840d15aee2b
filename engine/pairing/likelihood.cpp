#include "engine/pairing/likelihood.h"

#include <algorithm>
#include <numeric>

namespace recon::pairing {
namespace {

constexpr int kEstimates = 6;
constexpr int kTurns = 12;
// Of a pair's own claim, which is not held against it. With all of it, two records that could
// swap their partners would talk each other into certainty.
constexpr double kOwnShare = 0.97;
// What is assumed before any data, and as how many pairs that counts. It decides for a few records.
constexpr double kAssumedTruePairs = 20;
constexpr double kAssumedRandomPairs = 200;
constexpr double kAssumedWindow = 10;
constexpr Shares kTrueLikeness = {.01, .02, .04, .06, .08, .1, .1, .12, .12, .1, .25};
constexpr Shares kRandomLikeness = {.86, .08, .03, .012, .006, .004, .002, .002, .001, .001, .002};
constexpr Shares kTrueNearness = {.04, .05, .06, .07, .07, .07, .07, .06, .05, .06, .4};
constexpr Shares kRandomNearness = {.45, .24, .13, .07, .04, .02, .01, .01, .005, .005, .02};

Shares blended(const Shares& counts, double total, const Shares& assumed, double weight) {
  Shares shares{};
  for (std::size_t level = 0; level < kLevels; ++level) {
    shares[level] = (counts[level] + assumed[level] * weight) / (total + weight);
  }
  return shares;
}

class Estimator {
 public:
  explicit Estimator(const Evidence& evidence)
      : evidence_(evidence), weights_(evidence.candidates.size()), expected_(weights_.size()) {
    for (const std::size_t side : {0, 1}) {
      const std::vector<std::uint32_t>& sizes = evidence.sizes[side];
      records_[side] = std::accumulate(sizes.begin(), sizes.end(), 0.0);
    }
    const double sure = trust_lone_namesakes();
    true_pairs_ = std::max(std::min(records_[0], records_[1]) / 2, sure);
    for (std::size_t measure = 0; measure < evidence.others.size(); ++measure) {
      in_windows_.push_back(counts_in_windows(measure));
    }
    among_true_ = among_random_ = in_windows_;
    learn_shares(sure, std::max(true_pairs_ - sure, kAssumedTruePairs));
  }

  std::vector<double> run() && {
    for (int round = 0; round < kEstimates; ++round) {
      if (round > 0) learn();
      weigh();
      share_out();
    }
    return std::move(expected_);
  }

 private:
  [[nodiscard]] double count_of(const Evidence::Pair& pair) const {
    return static_cast<double>(evidence_.sizes[0][pair.groups[0]]) *
           evidence_.sizes[1][pair.groups[1]];
  }

  [[nodiscard]] Shares counts_in_windows(std::size_t measure) const {
    Shares counts = evidence_.others[measure];
    for (const Evidence::Pair& pair : evidence_.candidates)
      counts[pair.levels[measure]] += count_of(pair);
    return counts;
  }

  // The estimate starts from the pairs whose texts are wholly alike, and so with no other. Were
  // they first taken for chance, nothing would ever speak for them. Returns how many there are.
  double trust_lone_namesakes() {
    std::array counts = {std::vector<std::uint32_t>(evidence_.sizes[0].size()),
                         std::vector<std::uint32_t>(evidence_.sizes[1].size())};
    for (const Evidence::Pair& pair : evidence_.candidates) {
      for (const std::size_t side : {0, 1})
        counts[side][pair.groups[side]] += pair.levels[0] == kLevels - 1 ? 1 : 0;
    }
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      const Evidence::Pair& pair = evidence_.candidates[i];
      const bool is_lone = counts[0][pair.groups[0]] == 1 && counts[1][pair.groups[1]] == 1;
      expected_[i] = pair.levels[0] == kLevels - 1 && is_lone ? 1 : 0;
    }
    return std::accumulate(expected_.begin(), expected_.end(), 0.0);
  }

  // The rare levels are mostly those of true pairs, which are no chance.
  [[nodiscard]] Shares random_shares(std::size_t measure, const Shares& true_counts) const {
    Shares counts = in_windows_[measure];
    for (std::size_t level = 0; level < kLevels; ++level) {
      counts[level] = std::max(counts[level] - true_counts[level], 0.0);
    }
    return blended(counts, std::accumulate(counts.begin(), counts.end(), 0.0),
                   measure == 0 ? kRandomLikeness : kRandomNearness, kAssumedRandomPairs);
  }

  // The odds of each pair against both of its records having no partner.
  void weigh() {
    const double pairs =
        std::max(std::accumulate(in_windows_[0].begin(), in_windows_[0].end(), 0.0),
                 kAssumedWindow * records_[0]);
    double prior = true_pairs_ / pairs;
    for (const double records : records_) prior /= (records - true_pairs_ + 1) / (records + 1);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Evidence::Pair& pair = evidence_.candidates[i];
      weights_[i] = prior;
      for (std::size_t measure = 0; measure < evidence_.others.size(); ++measure) {
        const std::uint8_t level = pair.levels[measure];
        weights_[i] *= among_true_[measure][level] / among_random_[measure][level];
      }
    }
  }

  // Each record has at most one partner. So the sides take turns to tell each of their pairs what
  // share of a record its other pairs, and having no partner, leave to it.
  void share_out() {
    std::vector<double> left_over(weights_.size(), 1);
    std::vector<double> claims;
    for (int round = 0; round <= 2 * kTurns; ++round) {
      const std::size_t side = round % 2;
      claims.assign(evidence_.sizes[side].size(), 1);
      for (std::size_t i = 0; i < weights_.size(); ++i) {
        const auto& groups = evidence_.candidates[i].groups;
        claims[groups[side]] +=
            weights_[i] * left_over[i] * evidence_.sizes[1 - side][groups[1 - side]];
      }
      for (std::size_t i = 0; i < weights_.size(); ++i) {
        const Evidence::Pair& pair = evidence_.candidates[i];
        const double own = weights_[i] * left_over[i];
        expected_[i] = own / claims[pair.groups[side]] * count_of(pair);
        left_over[i] = 1 / std::max(claims[pair.groups[side]] - kOwnShare * own, 1.0);
      }
    }
  }

  void learn() {
    true_pairs_ = std::min(
        {std::accumulate(expected_.begin(), expected_.end(), 0.0), records_[0], records_[1]});
    learn_shares(true_pairs_, kAssumedTruePairs);
  }

  void learn_shares(double expected_pairs, double assumed_pairs) {
    for (std::size_t measure = 0; measure < evidence_.others.size(); ++measure) {
      Shares counts{};
      for (std::size_t i = 0; i < expected_.size(); ++i) {
        counts[evidence_.candidates[i].levels[measure]] += expected_[i];
      }
      among_random_[measure] = random_shares(measure, counts);
      among_true_[measure] = blended(counts, expected_pairs,
                                     measure == 0 ? kTrueLikeness : kTrueNearness, assumed_pairs);
    }
  }

  const Evidence& evidence_;
  std::array<double, 2> records_{};
  double true_pairs_ = 0;
  std::vector<Shares> among_true_;  // by measure
  std::vector<Shares> among_random_;
  std::vector<Shares> in_windows_;
  std::vector<double> weights_;  // by candidate
  std::vector<double> expected_;
};

}  // namespace

std::vector<double> expected_pairs(const Evidence& evidence) { return Estimator(evidence).run(); }

}  // namespace recon::pairing
