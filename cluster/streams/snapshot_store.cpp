#include "cluster/streams/snapshot_store.h"

#include <algorithm>

#include "base/bytes.h"
#include "engine/stored.h"

namespace recon {
namespace {

constexpr std::string_view kManifest = "a snapshot's manifest";
constexpr const char* kDamagedChunk = "a part of the stored snapshot is missing or damaged";

StoredManifest parse_manifest(const std::optional<StoredMessage>& message) {
  if (!message) return {};
  return {parse_stored<pb::Manifest>(message->body, kManifest), message->sequence, message->time};
}

}  // namespace

pb::Base as_base(const StoredManifest& stored) {
  pb::Base base;
  base.set_manifest(stored.sequence);
  *base.mutable_position() = stored.manifest.position();
  base.set_stored(stored.time);
  return base;
}

std::set<std::uint64_t> chunks_of(const pb::Manifest& manifest) {
  std::set<std::uint64_t> sequences;
  for (const auto* list : {&manifest.chunks(), &manifest.segments(), &manifest.lists()}) {
    for (const pb::Chunk& chunk : *list) sequences.insert(chunk.sequence());
  }
  return sequences;
}

Task<StoredManifest> SnapshotStore::newest() const {
  const auto message =
      co_await broker_.last_message(names_.state_stream(), names_.snapshot(shard_, "manifest"));
  co_return parse_manifest(message);
}

Task<StoredManifest> SnapshotStore::at(std::uint64_t sequence) const {
  if (sequence == 0) co_return StoredManifest();
  const auto message = co_await broker_.message_at(names_.state_stream(),
                                                   names_.snapshot(shard_, "manifest"), sequence);
  co_return parse_manifest(message);
}

// The times tell of a trimmer that has yet to act, and the log of one whose clock is ahead.
Task<std::vector<pb::Base>> SnapshotStore::bases_of(const StoredManifest& stored,
                                                    const StreamInfo& log, Nanos history) const {
  std::vector<pb::Base> bases(stored.manifest.bases().begin(), stored.manifest.bases().end());
  if (bases.empty() || bases.back().manifest() == stored.manifest.older()) co_return bases;
  if (bases.back().stored() < stored.time - history ||
      bases.back().position().sequence() < log.first_sequence) {
    const StoredManifest older = co_await at(stored.manifest.older());
    if (older.sequence != 0) bases.push_back(as_base(older));
  }
  co_return bases;
}

Task<pb::Manifest> SnapshotStore::unfold(pb::Manifest manifest) const {
  co_await unfold_into(manifest);
  co_return manifest;
}

Task<pb::Manifest> SnapshotStore::unfold_readable(pb::Manifest manifest) const {
  try {
    co_await unfold_into(manifest);
  } catch (const Damaged&) {
    co_return manifest;
  }
  co_return manifest;
}

// `lists` ends up with the chunks of every level, so that none of them is taken for garbage.
Task<> SnapshotStore::unfold_into(pb::Manifest& manifest) const {
  for (int next = 0; next < manifest.lists_size();) {
    std::string bytes;
    for (; next < manifest.lists_size(); ++next) {
      const std::string part = co_await fetch_chunk(manifest.lists(next));
      bytes += part;
    }
    manifest.MergeFrom(parse_message<pb::Manifest>(bytes, kManifest));
  }
}

Task<std::string> SnapshotStore::fetch(const pb::Manifest& unfolded) const {
  std::string snapshot;
  for (const pb::Chunk& chunk : unfolded.chunks()) {
    const std::string part = co_await fetch_chunk(chunk);
    snapshot += part;
  }
  co_return snapshot;
}

Task<std::string> SnapshotStore::fetch_chunk(pb::Chunk chunk) const {
  auto message = co_await broker_.message_at(names_.state_stream(),
                                             names_.snapshot(shard_, "chunk"), chunk.sequence());
  if (!message || hash_bytes(message->body) != chunk.checksum()) throw Damaged(kDamagedChunk);
  co_return std::move(message->body);
}

Task<std::string> SnapshotStore::fetch_segment(pb::Chunk segment) const {
  std::string bytes;
  try {
    bytes = co_await fetch_chunk(segment);
    co_return bytes;
  } catch (const Damaged&) {
    bytes.clear();
  }
  const StoredManifest stored = co_await newest();
  const pb::Manifest whole = co_await unfold(stored.manifest);
  const auto copy = std::ranges::find(whole.segments(), segment.checksum(), &pb::Chunk::checksum);
  if (copy == whole.segments().end()) throw Damaged(kDamagedChunk);
  bytes = co_await fetch_chunk(*copy);
  co_return bytes;
}

Task<bool> SnapshotStore::are_additions_sound(pb::Manifest manifest) const {
  try {
    co_await unfold_into(manifest);
    co_await fetch(manifest);
    for (const pb::Chunk& segment : manifest.segments()) {
      if (segment.sequence() > manifest.older()) co_await fetch_chunk(segment);
    }
  } catch (const Damaged&) {
    co_return false;
  }
  co_return true;
}

Task<> SnapshotStore::list_dropped(std::set<std::uint64_t> dropped, std::set<std::uint64_t> kept,
                                   std::vector<std::uint64_t>& garbage) const {
  std::set<std::uint64_t> chunks;
  std::vector<std::uint64_t> manifests;
  for (const std::uint64_t sequence : dropped) {
    if (kept.contains(sequence)) continue;
    const StoredManifest stored = co_await at(sequence);
    if (stored.sequence != 0) manifests.push_back(sequence);
    const pb::Manifest whole = co_await unfold_readable(stored.manifest);
    chunks.merge(chunks_of(whole));
  }
  for (const std::uint64_t sequence : kept) {
    // A manifest comes after all its chunks.
    if (chunks.empty() || sequence < *chunks.begin()) continue;
    const StoredManifest stored = co_await at(sequence);
    // A later snapshot has replaced it, and may have taken over any of its chunks.
    if (stored.sequence == 0 && sequence == *kept.rbegin()) {
      throw BrokerError(BrokerError::Kind::kConflict, "a manifest just read is not there");
    }
    try {
      const pb::Manifest whole = co_await unfold(stored.manifest);
      for (const std::uint64_t chunk : chunks_of(whole)) chunks.erase(chunk);
    } catch (const Damaged&) {
      chunks.erase(chunks.begin(), chunks.lower_bound(sequence));  // it may have any of them
    }
  }
  garbage.insert(garbage.end(), chunks.begin(), chunks.end());
  garbage.insert(garbage.end(), manifests.begin(), manifests.end());
}

// Later manifests take over only chunks of `newest`, so this needs no condition.
Task<> SnapshotStore::delete_stranded(const StoredManifest& newest,
                                      std::uint64_t first_in_log) const {
  std::set<std::uint64_t> dropped;
  std::set<std::uint64_t> kept = {newest.sequence};
  const auto sort_in = [&](std::uint64_t manifest, const pb::LogPosition& position) {
    (position.sequence() + 1 < first_in_log ? dropped : kept).insert(manifest);
  };
  sort_in(newest.manifest.older(), newest.manifest.older_position());
  for (const pb::Base& base : newest.manifest.bases()) sort_in(base.manifest(), base.position());
  std::vector<std::uint64_t> garbage;
  co_await list_dropped(dropped, kept, garbage);
  for (const std::uint64_t sequence : garbage) {
    co_await broker_.delete_message(names_.state_stream(), sequence);
  }
}

Task<> await_snapshots(Broker& broker, RulePtr rule, std::uint32_t partition,
                       std::uint64_t sequence, Nanos pause) {
  const Names names = names_of(*rule, partition);
  for (std::uint32_t shard = partition; shard < rule->shards;) {
    const SnapshotStore store(broker, names, shard);
    const StoredManifest newest = co_await store.newest();
    if (newest.manifest.position().sequence() >= sequence) {
      shard += rule->partitions;
      continue;
    }
    broker.publish(names.snapshot_call(), std::to_string(sequence));
    co_await broker.loop().sleep(pause);
  }
}

}  // namespace recon
