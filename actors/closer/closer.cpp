#include "actors/closer/closer.h"

#include <algorithm>
#include <map>

#include "cluster/audit/closings.h"

namespace recon {
namespace {

constexpr std::size_t kCloserMemory = std::size_t{64} << 20;
constexpr Nanos kShortestCloserPause = 500 * kMillisecond;
constexpr Nanos kLongestCloserPause = 10 * kMinute;

class Closer {
 public:
  Closer(MakeScratch make_scratch, Context& context, Inbox<CloserAddress>& inbox)
      : make_scratch_(std::move(make_scratch)), context_(context) {
    inbox.listen([this](const Lead& lead) {
      std::erase_if(due_,
                    [&](const auto& each) { return !std::ranges::count(lead.rules, each.first); });
      for (const RulePtr& rule : lead.rules) {
        if (rule->edition >= 2) due_.try_emplace(rule, 0);
      }
      changed_.raise();
    });
  }

  Task<> run() {
    for (Loop& loop = context_.loop;;) {
      const auto first = std::ranges::min_element(due_, {}, [](const auto& each) {
        return std::pair<Nanos, std::string_view>(each.second, each.first->name);
      });
      const Nanos pause = first == due_.end() ? kNever : first->second - loop.now();
      if (pause > 0) {
        co_await loop.wait(changed_, pause);
        continue;
      }
      const RulePtr rule = first->first;
      const Nanos rest = co_await close(rule);
      if (due_.contains(rule)) due_[rule] = loop.now() + rest;
    }
  }

 private:
  // Returns how long to leave that rule alone.
  Task<Nanos> close(RulePtr rule) {
    const auto go_on = [this, rule](const std::string& /*stage*/, double /*done*/) {
      if (!due_.contains(rule)) throw Error("the rule is no longer led here");
    };
    try {
      const std::unique_ptr<SegmentStore> scratch = make_scratch_();
      Audit audit{context_.loop, context_.broker, rule, *scratch, kCloserMemory, go_on};
      const Nanos due = co_await close_period(audit);
      co_return std::clamp(due - context_.runtime.wall_time(), kShortestCloserPause,
                           kLongestCloserPause);
    } catch (const Error& error) {
      const auto* const from_nats = dynamic_cast<const BrokerError*>(&error);
      const bool passes =
          !due_.contains(rule) ||
          (from_nats != nullptr && from_nats->kind() != BrokerError::Kind::kRefused);
      context_.runtime.probe().log(passes ? Severity::kDebug : Severity::kWarning,
                                   "could not close the day, which month-end reports need",
                                   {{"reconciliation", rule->name}, {"reason", error.what()}});
    }
    co_return std::clamp(rule->history / 8, kShortestCloserPause, kLongestCloserPause);
  }

  MakeScratch make_scratch_;
  Context& context_;
  Signal changed_;
  std::map<RulePtr, Nanos> due_;  // by the loop's clock
};

}  // namespace

Task<> run_closer(MakeScratch make_scratch, Context& context, Inbox<CloserAddress>& inbox) {
  Closer closer(std::move(make_scratch), context, inbox);
  co_await closer.run();
}

}  // namespace recon
