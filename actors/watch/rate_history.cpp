#include "actors/watch/rate_history.h"

#include <algorithm>

namespace recon {
namespace {

double growth(std::uint64_t before, std::uint64_t now) {
  return now > before ? static_cast<double>(now - before) : 0;
}

}  // namespace

void RateHistory::add(const ShardProgress& report, Nanos time) {
  first_report_ = std::min(first_report_, time);
  last_report_ = time;
  const auto [entry, is_first] = shards_.try_emplace(report.shard, Seen{report, time});
  if (is_first) return;
  Seen& seen = entry->second;
  const ShardProgress& before = seen.progress;
  if (report.generation != before.generation) {
    if (report.clock < before.clock) return;  // a rebuilt one's figures are no new work
  } else if (report.frame >= before.frame) {
    spread({growth(before.events, report.events), growth(before.matched, report.matched),
            growth(before.breaks, report.breaks)},
           std::min(seen.time, time - 1), time);
  } else if (report.clock <= before.clock) {
    return;  // from an owner that is behind another; else the reconciliation was made anew
  }
  seen = {report, time};
}

void RateHistory::spread(const Amounts& amounts, Nanos from, Nanos to) {
  const std::int64_t oldest = (to - kSpan) / kStep;
  steps_.erase(steps_.begin(), steps_.lower_bound(oldest));
  for (std::int64_t step = std::max(from / kStep, oldest); step * kStep < to; ++step) {
    const Nanos overlap = std::min(to, (step + 1) * kStep) - std::max(from, step * kStep);
    const double share = static_cast<double>(overlap) / static_cast<double>(to - from);
    Amounts& sum = steps_[step];
    sum.events += amounts.events * share;
    sum.matched += amounts.matched * share;
    sum.breaks += amounts.breaks * share;
  }
}

RateSeries RateHistory::series(Nanos until, Nanos span) const {
  if (first_report_ >= until) return {kStep, {}};
  const std::int64_t end = until / kStep;
  const std::int64_t start = std::max(first_report_ / kStep, end - std::min(span, kSpan) / kStep);
  const std::int64_t width = std::max<std::int64_t>((end - start + kMaxPoints - 1) / kMaxPoints, 1);
  RateSeries series{width * kStep, {}};
  // Points start at multiples of their width, so that they stay the same from one call to the next.
  for (std::int64_t first = (start + width - 1) / width * width; first + width <= end;
       first += width) {
    Rates& point = series.points.emplace_back(Rates{(first + width) * kStep});
    const Nanos observed = point.time - std::max(first * kStep, first_report_);
    const double seconds = static_cast<double>(observed) / kSecond;
    for (auto step = steps_.lower_bound(first); step != steps_.lower_bound(first + width); ++step) {
      point.events += step->second.events / seconds;
      point.matched += step->second.matched / seconds;
      point.breaks += step->second.breaks / seconds;
    }
  }
  return series;
}

}  // namespace recon
