// One to one, the nearest pairs first.

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <queue>

#include "engine/pairing/search.h"

namespace recon::pairing {
namespace {

class NearestSearch {
 public:
  NearestSearch(Search& search, const Bucket& bucket)
      : search_(search),
        bucket_(bucket),
        budget_(kSteps + kStepsOfRecord * (bucket[0].size() + bucket[1].size())) {
    for (const std::size_t side : {0, 1}) {
      for (const Records twins : search.twins_among(bucket[side], storage_[side])) {
        groups_[side].push_back({twins, search.position(twins.front(), 0), twins.front()});
      }
    }
  }

  void run() {
    for (std::uint32_t left = 0; left < groups_[0].size(); ++left) start_walks(left);
    while (!walks_.empty()) {
      edges_.clear();
      for (const Quantity distance = walks_.top().distance;
           !walks_.empty() && walks_.top().distance == distance;) {
        const Walk walk = walks_.top();
        walks_.pop();
        take_step(walk);
        if (budget_.has_run_out()) return give_up();
      }
      settle_edges();
    }
  }

 private:
  static constexpr std::size_t kSteps = 100'000;
  static constexpr std::size_t kStepsOfRecord = 100;

  struct Twins {
    Records open;
    Quantity position = 0;
    std::uint32_t any = 0;  // record, even once all are linked
    // Its nearest is a tie. It takes no farther partner, and neither does one whose nearest it is.
    bool is_tied = false;
  };
  // Goes outwards from a left group through the right ones, so that far pairs are seldom looked at.
  struct Walk {
    Quantity distance = 0;
    std::uint32_t left = 0;
    std::int64_t right = 0;
    int step = 0;

    bool operator<(const Walk& other) const { return distance > other.distance; }
  };
  using Edge = std::array<std::uint32_t, 2>;

  void start_walks(std::uint32_t left) {
    const auto [low, high] = search_.window(groups_[0][left].any, 0);
    const Quantity start = std::min(std::max(groups_[0][left].position, low), high + 1);
    const auto first = std::ranges::lower_bound(groups_[1], start, {}, &Twins::position);
    go_on(left, first - groups_[1].begin(), 1);
    go_on(left, first - groups_[1].begin() - 1, -1);
  }

  void go_on(std::uint32_t left, std::int64_t right, int step) {
    if (right < 0 || right >= std::ssize(groups_[1])) return;
    const auto [low, high] = search_.window(groups_[0][left].any, 0);
    const Quantity position = groups_[1][static_cast<std::size_t>(right)].position;
    if (position < low || position > high) return;
    walks_.push({magnitude(position - groups_[0][left].position), left, right, step});
  }

  void take_step(const Walk& walk) {
    const Twins& left = groups_[0][walk.left];
    if (left.open.empty()) return;
    budget_.spend();
    const auto index = static_cast<std::uint32_t>(walk.right);
    const Twins& right = groups_[1][index];
    if (!right.open.empty() && !(left.is_tied && right.is_tied) &&
        search_.may_meet(left.any, right.any)) {
      edges_.push_back({walk.left, index});
    }
    go_on(walk.left, walk.right + walk.step, walk.step);
  }

  // By the fields of `near` after the first, in their order.
  [[nodiscard]] bool is_nearer(const Edge& one, const Edge& other) const {
    for (std::size_t near = 1; near < search_.pass.near.size(); ++near) {
      const auto distance = [&](const Edge& edge) {
        return magnitude(search_.position(groups_[0][edge[0]].any, near) -
                         search_.position(groups_[1][edge[1]].any, near));
      };
      if (distance(one) != distance(other)) return distance(one) < distance(other);
    }
    return false;
  }

  void settle_edges() {
    std::ranges::sort(edges_, [this](const Edge& one, const Edge& other) {
      return is_nearer(one, other) || (!is_nearer(other, one) && one < other);
    });
    std::vector<Edge> equal;
    for (std::size_t at = 0; at < edges_.size(); ++at) {
      const Edge& edge = edges_[at];
      if (!groups_[0][edge[0]].open.empty() && !groups_[1][edge[1]].open.empty()) {
        equal.push_back(edge);
      }
      if (at + 1 < edges_.size() && !is_nearer(edge, edges_[at + 1])) continue;
      settle(equal);
      equal.clear();
    }
  }

  // Edges that are equally long leave no choice only where one group of twins can serve all its
  // neighbours, and those have no other.
  void settle(const std::vector<Edge>& edges) {
    struct Neighbours {
      std::size_t groups = 0;
      std::size_t records = 0;
      bool are_free = true;
    };
    std::array<absl::flat_hash_map<std::uint32_t, Neighbours>, 2> around;
    for (const Edge& edge : edges) {
      for (const std::size_t side : {0, 1}) {
        Neighbours& own = around[side][edge[side]];
        ++own.groups;
        own.records += groups_[1 - side][edge[1 - side]].open.size();
      }
    }
    for (const Edge& edge : edges) {
      for (const std::size_t side : {0, 1}) {
        around[side][edge[side]].are_free &= around[1 - side][edge[1 - side]].groups == 1 &&
                                             !groups_[1 - side][edge[1 - side]].is_tied;
      }
    }
    std::vector<bool> are_sure;
    for (const Edge& edge : edges) {
      const auto is_centre = [&](std::size_t side) {
        const Neighbours& own = around[side][edge[side]];
        const Twins& twins = groups_[side][edge[side]];
        return own.are_free && !twins.is_tied &&
               (own.groups == 1 || own.records <= twins.open.size());
      };
      are_sure.push_back(is_centre(0) || is_centre(1));
    }
    for (std::size_t i = 0; i < edges.size(); ++i) {
      Twins& left = groups_[0][edges[i][0]];
      Twins& right = groups_[1][edges[i][1]];
      are_sure[i] ? link(left, right) : suggest(left, right);
    }
  }

  void link(Twins& left, Twins& right) {
    while (!left.open.empty() && !right.open.empty()) {
      search_.link(std::array{left.open.front(), right.open.front()});
      left.open = left.open.subspan(1);
      right.open = right.open.subspan(1);
    }
  }

  void suggest(Twins& left, Twins& right) {
    left.is_tied = right.is_tied = true;
    const std::size_t count = std::max(left.open.size(), right.open.size());
    budget_.spend(count);
    for (std::size_t i = 0; i < count && !budget_.has_run_out(); ++i) {
      search_.suggest(
          std::array{left.open[i % left.open.size()], right.open[i % right.open.size()]},
          Doubt::kTie);
    }
  }

  void give_up() {
    for (const Records side : bucket_) search_.give_up(side);
  }

  Search& search_;
  const Bucket& bucket_;
  Budget budget_;
  std::array<std::vector<std::uint32_t>, 2> storage_;
  std::array<std::vector<Twins>, 2> groups_;
  std::priority_queue<Walk> walks_;
  std::vector<Edge> edges_;
};

}  // namespace

void link_nearest(Search& search) {
  search.for_each_bucket([&search](const Bucket& bucket) {
    if (bucket[0].size() > 1 || bucket[1].size() > 1) return NearestSearch(search, bucket).run();
    if (search.may_meet(bucket[0][0], bucket[1][0]))
      search.link(std::array{bucket[0][0], bucket[1][0]});
  });
}

}  // namespace recon::pairing
