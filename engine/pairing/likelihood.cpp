#include "engine/pairing/likelihood.h"

#include <algorithm>
#include <numeric>

namespace recon::pairing {
namespace {

using Shares = std::array<double, kLevels>;

constexpr int kEstimates = 6;
constexpr int kScalings = 30;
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
      factors_[side].assign(sizes.size(), 1);
    }
    for (std::size_t measure = 0; measure < evidence.measures; ++measure) {
      among_random_.push_back(random_shares(measure));
      among_true_.push_back(measure == 0 ? kTrueLikeness : kTrueNearness);
    }
    true_pairs_ = std::min(records_[0], records_[1]) / 2;
  }

  std::vector<double> run() && {
    for (int round = 0; round < kEstimates; ++round) {
      if (round > 0) learn();
      weigh();
      scale();
    }
    return std::move(expected_);
  }

 private:
  [[nodiscard]] double count_of(const Evidence::Pair& pair) const {
    return static_cast<double>(evidence_.sizes[0][pair.groups[0]]) *
           evidence_.sizes[1][pair.groups[1]];
  }

  // A sample misses the rare levels, which the candidates show. Of those, one for each record may
  // be true, and is no chance.
  [[nodiscard]] Shares random_shares(std::size_t measure) const {
    const double all = evidence_.pairs_in_windows;
    const double spare = std::min(records_[0], records_[1]);
    Shares sampled{};
    for (const Levels& levels : evidence_.random_pairs) sampled[levels[measure]] += 1;
    Shares counts{};
    for (const Evidence::Pair& pair : evidence_.candidates)
      counts[pair.levels[measure]] += count_of(pair);
    const double samples = std::max(1.0, static_cast<double>(evidence_.random_pairs.size()));
    const double by_chance = all > spare ? (all - spare) / all : 0;
    for (std::size_t level = 0; level < kLevels; ++level) {
      counts[level] = std::max(counts[level], sampled[level] / samples * all) * by_chance;
    }
    return blended(counts, all * by_chance, measure == 0 ? kRandomLikeness : kRandomNearness,
                   kAssumedRandomPairs);
  }

  // The odds of each pair against both of its records having no partner.
  void weigh() {
    const double pairs = std::max(evidence_.pairs_in_windows, kAssumedWindow * records_[0]);
    double prior = true_pairs_ / pairs;
    for (const double records : records_) prior /= (records - true_pairs_ + 1) / (records + 1);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Evidence::Pair& pair = evidence_.candidates[i];
      weights_[i] = prior * count_of(pair);
      for (std::size_t measure = 0; measure < evidence_.measures; ++measure) {
        const std::uint8_t level = pair.levels[measure];
        weights_[i] *= among_true_[measure][level] / among_random_[measure][level];
      }
    }
  }

  // Until each record has at most one partner, and the rest of its chance is that of having none.
  void scale() {
    for (int round = 0; round < 2 * kScalings; ++round) {
      const std::size_t side = round % 2;
      const std::vector<std::uint32_t>& sizes = evidence_.sizes[side];
      std::vector<double>& sums = factors_[side];
      std::ranges::copy(sizes, sums.begin());
      for (std::size_t i = 0; i < weights_.size(); ++i) {
        const auto& groups = evidence_.candidates[i].groups;
        sums[groups[side]] += weights_[i] * factors_[1 - side][groups[1 - side]];
      }
      for (std::size_t group = 0; group < sums.size(); ++group)
        sums[group] = sizes[group] / sums[group];
    }
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const auto& groups = evidence_.candidates[i].groups;
      expected_[i] = weights_[i] * factors_[0][groups[0]] * factors_[1][groups[1]];
    }
  }

  void learn() {
    true_pairs_ = std::min(
        {std::accumulate(expected_.begin(), expected_.end(), 0.0), records_[0], records_[1]});
    for (std::size_t measure = 0; measure < evidence_.measures; ++measure) {
      Shares counts{};
      for (std::size_t i = 0; i < expected_.size(); ++i) {
        counts[evidence_.candidates[i].levels[measure]] += expected_[i];
      }
      among_true_[measure] = blended(
          counts, true_pairs_, measure == 0 ? kTrueLikeness : kTrueNearness, kAssumedTruePairs);
    }
  }

  const Evidence& evidence_;
  std::array<double, 2> records_{};
  double true_pairs_ = 0;
  std::vector<Shares> among_true_;  // by measure
  std::vector<Shares> among_random_;
  std::vector<double> weights_;  // by candidate
  std::vector<double> expected_;
  std::array<std::vector<double>, 2> factors_;  // by side and group
};

}  // namespace

std::vector<double> expected_pairs(const Evidence& evidence) { return Estimator(evidence).run(); }

}  // namespace recon::pairing
