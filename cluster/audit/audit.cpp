#include "cluster/audit/audit.h"

#include <algorithm>

#include "cluster/streams/log_writer.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

constexpr Nanos kLongestOutage = 30 * kSecond;
constexpr int kMostFreshStarts = 20;
constexpr Nanos kLongestStandstill = 10 * kSecond;  // longer than an election
constexpr Nanos kLongestCatchingUp = kMinute;
constexpr Nanos kClockPoll = 50 * kMillisecond;
constexpr std::size_t kSpoolPartBytes = std::size_t{16} << 10;

Task<> pause_audit(Audit& audit) {
  audit.progress("", 0);
  co_await audit.loop.sleep(kRetryPause);
}

// Sees a step through an election, or through a reader that has lost its place.
Task<> patiently(Audit& audit, const std::function<Task<>()>& step) {
  for (Nanos since = kNever;;) {
    try {
      co_await step();
      co_return;
    } catch (const BrokerError& error) {
      if (error.kind() != BrokerError::Kind::kUnavailable) throw;
      since = std::min(since, audit.loop.now());
      if (audit.loop.now() - since > kLongestOutage) throw;
    }
    co_await pause_audit(audit);
  }
}

// It grows whenever a log is trimmed.
Task<std::uint64_t> trimmed_frames(Audit& audit) {
  std::uint64_t frames = 0;
  for (Names names = audit.names(); names.partition < audit.rule->partitions; ++names.partition) {
    const StreamInfo log = co_await fresh_info(audit, names.log_stream());
    frames += log.first_sequence;
  }
  co_return frames;
}

}  // namespace

EngineOptions Audit::engine_options(std::uint32_t shard, bool tells_activity) const {
  return {.shard = shard,
          .compile = compile_definition,
          .cooling = {.store = &scratch},
          .tells_activity = tells_activity};
}

Task<> attempt(Audit& audit, std::function<Task<>()> make) {
  std::string damage;
  std::uint64_t trimmed = 0;
  for (int starts = 0; starts < kMostFreshStarts; ++starts) {
    if (starts == kMostFreshStarts / 2) trimmed = co_await trimmed_frames(audit);
    try {
      co_await patiently(audit, make);
      co_return;
    } catch (const Damaged& error) {
      if (std::exchange(damage, error.what()) == error.what()) throw;
    }
    co_await pause_audit(audit);
  }
  const std::uint64_t trimmed_now = co_await trimmed_frames(audit);
  if (trimmed_now == trimmed) throw Damaged(damage);
  throw Error("the log is trimmed faster than it can be read here (" + damage +
              "): raise the rule's `history`");
}

Task<StreamInfo> fresh_info(Audit& audit, std::string stream) {
  const Nanos called_at = audit.loop.now();
  StreamInfo info;
  const std::function<Task<>()> ask = [&]() -> Task<> {
    const Nanos waited = audit.loop.now() - called_at;
    info = co_await audit.broker.stream_info(stream);
    if (info.quorum_silence.value_or(kNever) <= waited) co_return;
    throw try_again("the server that answers for stream " + stream + " is behind or cut off");
  };
  co_await patiently(audit, ask);
  co_return info;
}

Task<Lineage> read_lineage(Audit& audit) {
  Lineage lineage;
  const StreamInfo state = co_await fresh_info(audit, audit.names().state_stream());
  const std::function<Task<>()> read = [&]() -> Task<> {
    lineage.versions = co_await all_rules(audit.broker, audit.names());
  };
  co_await patiently(audit, read);
  if (lineage.versions.empty()) co_return Lineage{{}, {{audit.rule}}, {audit.rule->shards}};
  // A replaced generation is left alone a little before it is deleted.
  const Nanos history = lineage.versions.back().rule->history;
  const Nanos kept = history - std::min(history / 8, kMinute);
  for (const Generation& each : generations_in(lineage.versions)) {
    if (!each.has_chains()) continue;
    lineage.shard_counts.push_back(each.rule->shards);
    if (state.now < later(each.ended, kept)) lineage.generations.push_back(each);
  }
  co_return lineage;
}

Task<LogClocks> read_clocks(Audit& audit) {
  LogClocks clocks;
  for (Names names = audit.names(); names.partition < audit.rule->partitions; ++names.partition) {
    const LoggedFrame last = co_await last_frame(audit.broker, names);
    clocks.oldest = std::min(clocks.oldest, last.frame.clock());
    clocks.newest = std::max(clocks.newest, last.frame.clock());
  }
  co_return clocks;
}

Task<Nanos> await_clocks(Audit& audit, Nanos time) {
  const Nanos latest = audit.loop.now() + kLongestCatchingUp;
  Nanos clock = kDawn;
  for (Nanos until = latest;;) {
    const LogClocks clocks = co_await read_clocks(audit);
    if (std::exchange(clock, clocks.oldest) < clocks.oldest) {
      until = std::min(latest, audit.loop.now() + kLongestStandstill);
    }
    if (clock >= time || audit.loop.now() >= until) co_return clock;
    audit.progress("Waiting", 0);
    co_await audit.loop.sleep(kClockPoll);
  }
}

Task<bool> read_on(Audit& audit, StreamScan& scan) {
  const std::function<Task<>()> read = [&scan]() -> Task<> { co_await scan.next(1); };
  co_await patiently(audit, read);
  co_return !scan.messages().empty();
}

void Spool::write(std::string_view bytes) {
  tail_ += bytes;
  size_ += bytes.size();
  if (tail_.size() < kSpoolPartBytes) return;
  parts_.push_back(hash_bytes(tail_));
  store_->put(parts_.back(), tail_);
  tail_.clear();
}

bool Spool::read(std::size_t part, std::string& bytes) const {
  if (part >= parts_.size()) {
    bytes = tail_;
    return part == parts_.size() && !tail_.empty();
  }
  if (!store_->get(parts_[part], bytes)) throw Error("the audit's temporary file has lost a part");
  return true;
}

}  // namespace recon
