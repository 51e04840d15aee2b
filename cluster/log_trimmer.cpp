#include "cluster/log_trimmer.h"

#include <algorithm>

#include "cluster/rule_store.h"
#include "cluster/snapshot_store.h"

namespace recon {
namespace {

constexpr Nanos kLongestPause = kMinute;

Task<> trim_once(Broker& broker, Names names, RulePtr rule) {
  const StreamInfo info = co_await broker.stream_info(names.log_stream());
  const Nanos oldest_kept = info.now - rule->history;
  if (info.messages == 0 || info.first_time >= oldest_kept) co_return;

  std::uint64_t needed = info.last_sequence;
  for (std::uint32_t shard = names.partition; shard < rule->shards && needed > info.first_sequence;
       shard += rule->partitions) {
    const SnapshotStore store(broker, names, shard);
    const StoredManifest newest = co_await store.newest();
    std::uint64_t start = 0;
    for (const pb::Base& base : newest.manifest.bases()) {
      if (base.stored() < oldest_kept) start = base.position().sequence();
    }
    needed = std::min(needed, start);
  }
  if (needed <= info.first_sequence) co_return;
  co_await broker.purge(names.log_stream(), "", needed);
}

}  // namespace

Task<> trim_log(Context& context, Names names) {
  for (Nanos pause = kSecond;;) {
    co_await context.loop.sleep(pause);
    try {
      const auto latest = co_await latest_rule(context.broker, names);
      if (!latest) continue;
      pause = std::min(latest->rule->history / 4, kLongestPause);
      co_await trim_once(context.broker, names, latest->rule);
    } catch (const Error& error) {
      context.runtime.probe().log(Severity::kDebug, "could not trim the log",
                                  {{"reconciliation", names.name}, {"reason", error.what()}});
    }
  }
}

}  // namespace recon
