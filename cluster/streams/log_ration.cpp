#include "cluster/streams/log_ration.h"

#include <algorithm>

#include "cluster/streams/rule_store.h"
#include "cluster/streams/snapshot_store.h"

namespace recon {
namespace {

constexpr Nanos kCallPause = 250 * kMillisecond;
constexpr std::uint64_t kLeastStepBytes = std::uint64_t{16} << 10;
constexpr std::size_t kLeastFrameBytes = 1024;

}  // namespace

void LogRation::note_refusal() {
  is_refused_ = true;
  frame_bytes_ = kLeastFrameBytes;
}

void LogRation::note_stored(std::size_t bytes) {
  used_ += bytes;
  if (step_) frame_bytes_ = std::min<std::uint64_t>(std::max(frame_bytes_, 2 * bytes), *step_);
}

Task<> LogRation::renew(std::uint64_t sequence) {
  Broker& broker = context_.broker;
  if (sequence > covered_) {
    const std::optional<RuleVersion> latest = co_await latest_rule(broker, names_);
    const RulePtr rule = latest ? latest->rule_of(names_.generation) : nullptr;
    if (!rule) throw BrokerError(BrokerError::Kind::kNoStream, "the rule is no longer stored");
    co_await await_snapshots(broker, rule, names_.partition, sequence, kCallPause);
    covered_ = sequence;
  }
  if (!is_refused_) {
    step_ = 2 * step_.value_or(0);
  } else if (used_ > 0 || !step_) {
    const StreamInfo log = co_await broker.stream_info(names_.log_stream());
    step_ = std::max(log.bytes / 4, kLeastStepBytes);
  }
  is_refused_ = false;
  used_ = 0;
}

}  // namespace recon
