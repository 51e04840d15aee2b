#include "actors/router/log_trimmer.h"

#include <algorithm>

#include "actors/router/outcome_trimmer.h"
#include "cluster/streams/closing_store.h"
#include "cluster/streams/redrive_marks.h"
#include "cluster/streams/rule_store.h"
#include "cluster/streams/snapshot_store.h"

namespace recon {
namespace {

constexpr Nanos kLongestPause = kMinute;

struct ShardSnapshots {
  SnapshotStore store;
  StoredManifest newest;
  std::uint64_t old_base = 0;  // the log's sequence at its last base from before `history`, or 0
};

// The newest snapshot serves too once it is that old, since making it a base would take another.
// Nothing is left to fall back on then, so it is checked first.
Task<std::uint64_t> first_needed(const std::vector<ShardSnapshots>& shards, StreamInfo log,
                                 Nanos oldest_kept, Nanos unclosed) {
  std::uint64_t needed = log.last_sequence;
  for (const ShardSnapshots& shard : shards) {
    const bool is_old =
        shard.newest.time < oldest_kept && shard.newest.manifest.position().clock() < unclosed;
    needed =
        std::min(needed, is_old ? shard.newest.manifest.position().sequence() : shard.old_base);
  }
  for (const ShardSnapshots& shard : shards) {
    if (needed <= log.first_sequence || shard.old_base >= needed) continue;
    const bool is_sound = co_await shard.store.are_additions_sound(shard.newest.manifest);
    if (!is_sound) needed = shard.old_base;
  }
  co_return needed;
}

Task<> trim_frames(Broker& broker, Names names, RulePtr rule, ClosingHold& hold) {
  const StreamInfo log = co_await broker.stream_info(names.log_stream());
  if (log.messages == 0) co_return;
  const Nanos oldest_kept = log.now - rule->history;
  if (log.first_time >= oldest_kept) co_return;

  const Nanos unclosed = co_await hold.first_needed(broker, names, rule->edition, rule->history);
  std::vector<ShardSnapshots> shards;
  for (std::uint32_t shard = names.partition; shard < rule->shards; shard += rule->partitions) {
    ShardSnapshots& own = shards.emplace_back(ShardSnapshots{{broker, names, shard}, {}});
    own.newest = co_await own.store.newest();
    for (const pb::Base& base : own.newest.manifest.bases()) {
      if (base.stored() < oldest_kept && base.position().clock() < unclosed)
        own.old_base = base.position().sequence();
    }
  }
  const std::uint64_t needed = co_await first_needed(shards, log, oldest_kept, unclosed);
  if (needed > log.first_sequence) co_await broker.purge(names.log_stream(), "", needed);
  for (const ShardSnapshots& shard : shards) {
    co_await shard.store.delete_stranded(shard.newest, std::max(needed, log.first_sequence));
  }
}

// A refusal, such as a missing permission, lasts until somebody is told.
Task<> attempt_trim(Context& context, std::string name, const char* failure, Task<> trimming) {
  try {
    co_await trimming;
  } catch (const Error& error) {
    const auto* const from_nats = dynamic_cast<const BrokerError*>(&error);
    const bool is_refused = from_nats && from_nats->kind() == BrokerError::Kind::kRefused;
    context.runtime.probe().log(is_refused ? Severity::kWarning : Severity::kDebug, failure,
                                {{"reconciliation", name}, {"reason", error.what()}});
  }
}

}  // namespace

Task<> trim_log(Context& context, Names names) {
  ClosingHold hold;
  OutcomeTrimmer outcomes(context.broker, names);
  for (Nanos pause = kSecond;;) {
    co_await context.loop.sleep(pause);
    std::optional<RuleVersion> latest;
    try {
      latest = co_await latest_rule(context.broker, names);
    } catch (const Error&) {
      continue;  // the router reports it
    }
    const RulePtr rule = latest ? latest->rule_of(names.generation) : nullptr;
    if (!rule) continue;
    pause = std::min(rule->history / 4, kLongestPause);
    Task<> trimming = attempt_trim(context, names.name, "could not trim the log",
                                   trim_frames(context.broker, names, rule, hold));
    co_await trimming;
    if (names.partition != 0 || rule != latest->rule) continue;
    Task<> ageing = attempt_trim(context, names.name, "could not remove old outcomes",
                                 outcomes.trim(latest->rule));
    co_await ageing;
    Task<> forgetting = attempt_trim(context, names.name, "could not remove old redrives' marks",
                                     trim_redrive_marks(context.broker, latest->rule));
    co_await forgetting;
  }
}

}  // namespace recon
