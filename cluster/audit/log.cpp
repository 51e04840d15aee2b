#include "cluster/audit/log.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/streams/log_writer.h"
#include "cluster/streams/snapshot_store.h"
#include "engine/stored.h"

namespace recon {
namespace {

// Cooling is what rewrites the segments that are mostly dead.
constexpr std::size_t kBytesBetweenCoolings = std::size_t{4} << 20;

std::uint64_t first_needed(const std::vector<AuditedShard*>& shards) {
  std::uint64_t sequence = UINT64_MAX;
  for (const AuditedShard* shard : shards) {
    if (!shard->is_done()) sequence = std::min(sequence, shard->position().sequence() + 1);
  }
  return sequence;
}

}  // namespace

Task<std::vector<AuditStart>> find_starts(Audit& audit, std::uint32_t partition, Nanos time) {
  const Names names = audit.names(partition);
  // A deposed leader would offer frames that have been trimmed since.
  const StreamInfo log = co_await fresh_info(audit, names.log_stream());
  const std::uint64_t from = std::max<std::uint64_t>(log.first_sequence, 1);
  const auto first = co_await audit.broker.next_message(names.log_stream(), names.log(), from);
  const std::uint64_t first_frame = first ? parse_frame(first->body).number() : 1;
  std::vector<AuditStart> starts;
  for (std::uint32_t shard = partition; shard < audit.rule->shards;
       shard += audit.rule->partitions) {
    const SnapshotStore store(audit.broker, names, shard);
    const StoredManifest newest = co_await store.newest();
    std::vector<pb::Base> possible = co_await store.bases_of(newest, log, audit.rule->history);
    possible.emplace(possible.begin());  // the log's first frame
    if (newest.sequence != 0) possible.push_back(as_base(newest));
    std::optional<pb::Base> chosen;
    for (const pb::Base& base : possible) {
      if (base.position().frame() + 1 < first_frame) continue;
      if (!chosen || base.position().clock() < time) chosen = base;
    }
    if (!chosen || (!first && newest.sequence != 0)) {
      throw Damaged(
          fmt::format("no snapshot of shard {} fits stream {}, which {}", shard, names.log_stream(),
                      first ? fmt::format("begins at frame {}", first_frame) : "is empty"));
    }
    starts.push_back({shard, std::move(*chosen)});
  }
  co_return starts;
}

AuditedShard::AuditedShard(Audit& audit, AuditStart start, bool tells_activity)
    : Outbox(start.shard, [this] { return engine_.rule(); }),
      audit_(audit),
      start_(std::move(start)),
      options_(audit.engine_options(start_.shard, tells_activity)),
      engine_(options_) {
  set_max_payload(audit.broker.connection().max_payload);
}

Task<> AuditedShard::load() {
  if (start_.base.manifest() != 0) {
    try {
      const pb::ShardSnapshot snapshot = co_await fetch_base();
      engine_ = Engine(options_, snapshot.engine());
      position_ = snapshot.position();
      restore_outbox(*this, snapshot);
    } catch (const Damaged& error) {
      throw Damaged(fmt::format("shard {}'s snapshot of frame {}: {}", shard(),
                                start_.base.position().frame(), error.what()));
    }
  }
  engine_.set_memory_limit(audit_.memory / (audit_.rule->shards / audit_.rule->partitions));
  head_ = published();
  on_start();
  has_started_ = true;
  drain();
}

Task<pb::ShardSnapshot> AuditedShard::fetch_base() {
  const SnapshotStore store(audit_.broker, audit_.names(), shard());
  const StoredManifest stored = co_await store.at(start_.base.manifest());
  if (stored.sequence == 0) throw Damaged("its manifest is missing");
  const pb::Manifest whole = co_await store.unfold(stored.manifest);
  const std::string bytes = co_await store.fetch(whole);
  for (const pb::Chunk& segment : whole.segments()) {
    const std::string keys = co_await store.fetch_segment(segment);
    audit_.scratch.put(segment.checksum(), keys);
  }
  co_return parse_stored<pb::ShardSnapshot>(bytes, "a stored snapshot");
}

void AuditedShard::take_frame(const pb::Frame& frame, const MessageBatch::Message& stored) {
  if (stored.sequence <= position_.sequence() || is_done()) return;
  if (frame.number() != position_.frame() + 1 || frame.parent() != position_.id()) {
    throw Damaged(fmt::format("stream {} has frame {} where the successor of frame {} should be",
                              audit_.names(shard() % audit_.rule->partitions).log_stream(),
                              frame.number(), position_.frame()));
  }
  position_ = position_after(frame, stored.sequence);
  frame_time_ = stored.time;
  set_era(frame.era());
  const std::string_view section = section_of(frame, shard());
  apply(section);
  apply(frame.for_all());
  advance(frame.clock());
  uncooled_bytes_ += section.size();
  if (uncooled_bytes_ < kBytesBetweenCoolings || engine_.cold_keys() == 0) return;
  uncooled_bytes_ = 0;
  engine_.cool(frame.clock());
}

void AuditedShard::drain() {
  while (!messages().empty()) {
    head_ = head_at(0);
    on_message(messages().front());
    mark_published(head_);
  }
}

void AuditedShard::add(Message message) {
  Outbox::add(std::move(message));
  if (has_started_) drain();
}

void AuditedShard::on_chain(std::uint64_t number, std::string_view link) {
  Outbox::on_chain(number, link);
  head_ = published();
  on_inherited();
}

Task<> walk_log(Audit& audit, std::uint32_t partition, std::vector<AuditedShard*> shards) {
  const std::string stream = audit.names(partition).log_stream();
  const std::string stage = "Log" + audit.names(partition).suffix(" ");
  const StreamInfo before = co_await fresh_info(audit, stream);
  for (AuditedShard* shard : shards) {
    audit.progress(stage, 0);
    co_await shard->load();
  }
  StreamScan scan(audit.loop, audit.broker, stream, {}, first_needed(shards), before.last_sequence);
  while (first_needed(shards) <= before.last_sequence) {
    const bool has_frames = co_await read_on(audit, scan);
    if (!has_frames) {
      // All that was left to read may have been trimmed meanwhile.
      const StreamInfo after = co_await audit.broker.stream_info(stream);
      if (after.first_sequence <= first_needed(shards)) co_return;
      throw Damaged(fmt::format("stream {} lacks its message {}", stream, first_needed(shards)));
    }
    for (const MessageBatch::Message& message : scan.messages()) {
      const pb::Frame frame = parse_frame(message.body);
      for (AuditedShard* shard : shards) shard->take_frame(frame, message);
    }
    audit.progress(stage, scan.share_done());
  }
}

}  // namespace recon
