#include "actors/watch/cluster_watch.h"

#include <algorithm>
#include <map>

#include "cluster/membership/figures.h"
#include "cluster/streams/names.h"

namespace recon {
namespace {

constexpr Nanos kSilenceOfTheGone = 3 * kSecond;
// This long after a step, every working node has sent a heartbeat that covers it.
constexpr Nanos kSampleDelay = 500 * kMillisecond;
// Figures that fill several messages are not all here with the first.
constexpr Nanos kPatienceForFigures = 200 * kMillisecond;
constexpr Nanos kPauseAfterCall = kSecond;

class ClusterWatch {
 public:
  ClusterWatch(Context& context, Inbox<WatchAddress>& inbox) : context_(context) {
    inbox.listen([this](const auto& question) {
      listen();
      answer(question);
    });
  }

  Task<> run() {
    for (;;) {
      listen();
      co_await context_.loop.wait(arrived_, kSampleDelay);
    }
  }

 private:
  struct Heard {
    const pb::Heartbeat* heartbeat = nullptr;  // the roster's
    Nanos at = 0;
  };

  void listen() {
    const Nanos now = context_.loop.now();
    for (const std::string& bytes : heartbeats_->take()) {
      if (const pb::Heartbeat* latest = roster_.hear(bytes))
        heard_[latest->instance()] = {latest, now};
    }
    call_for_missed_figures(now);
    const Nanos wall_time = context_.runtime.wall_time();
    const Nanos until = (wall_time - kSampleDelay) / RateHistory::kStep * RateHistory::kStep;
    if (std::exchange(sampled_until_, until) != until) sample(now, wall_time);
    std::erase_if(heard_, [&](const auto& each) {
      const Nanos silence = now - each.second.at;
      if (silence <= kSilenceOfTheGone) return false;
      note_silent(*each.second.heartbeat, wall_time - silence);
      roster_.forget(each.first);
      return true;
    });
    std::erase_if(lost_,
                  [&](const auto& each) { return wall_time - each.second.last_heard > kHour; });
  }

  void call_for_missed_figures(Nanos now) {
    const bool has_missed = std::ranges::any_of(
        heard_, [](const auto& each) { return lacks_figures(*each.second.heartbeat); });
    if (!has_missed || call_at_ == kNever)
      call_at_ = has_missed ? now + kPatienceForFigures : kNever;
    if (now < call_at_) return;
    context_.broker.publish(kRollCallSubject, "");
    call_at_ = now + kPauseAfterCall;
  }

  // A node that has come back under its name is not lost, even if it then leaves.
  void note_silent(const pb::Heartbeat& last, Nanos last_heard) {
    if (last.gone()) {
      lost_.erase(last.node());
    } else {
      lost_[last.node()] = {last.node(), last.http_address(), last_heard};
    }
  }

  void sample(Nanos now, Nanos wall_time) {
    for (const auto& [sender, heard] : heard_) {
      for (const ShardProgress& report : progress_in(*heard.heartbeat)) {
        histories_[report.reconciliation].add(report, wall_time - (now - heard.at));
      }
    }
    std::erase_if(histories_, [wall_time](const auto& each) {
      return wall_time - each.second.last_report() > RateHistory::kSpan;
    });
  }

  void answer(const AskOverview& question) const {
    Overview overview = roster_.overview();
    for (const auto& [name, lost] : lost_) {
      if (std::ranges::count(overview.nodes, name, &NodeOverview::name) == 0)
        overview.lost_nodes.push_back(lost);
    }
    question.answer.set(std::move(overview));
  }

  void answer(const AskRates& question) const {
    const auto found = histories_.find(question.reconciliation);
    question.answer.set(found == histories_.end()
                            ? RateSeries{RateHistory::kStep, {}}
                            : found->second.series(sampled_until_, question.span));
  }

  Context& context_;
  Signal arrived_;
  std::unique_ptr<Subscription> heartbeats_ =
      context_.broker.subscribe(kHeartbeatSubject, arrived_);
  Roster roster_;
  Nanos call_at_ = kNever;
  std::map<std::uint64_t, Heard> heard_;  // by sender
  std::map<std::string, LostNode> lost_;  // by name
  std::map<std::string, RateHistory> histories_;
  Nanos sampled_until_ = 0;  // on the wall clock
};

}  // namespace

Task<> run_cluster_watch(Context& context, Inbox<WatchAddress>& inbox) {
  ClusterWatch watch(context, inbox);
  co_await watch.run();
}

}  // namespace recon
