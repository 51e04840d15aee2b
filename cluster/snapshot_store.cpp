#include "cluster/snapshot_store.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/bytes.h"
#include "engine/stored.h"

namespace recon {
namespace {

constexpr std::size_t kMaxChunkBytes = std::size_t{512} << 10;
constexpr std::size_t kHeaderRoom = 256;

StoredManifest parse_manifest(const std::optional<StoredMessage>& message) {
  if (!message) return {};
  return {parse_stored<pb::Manifest>(message->body, "a snapshot's manifest"), message->sequence};
}

std::set<std::uint64_t> sequences_of(const StoredManifest& stored) {
  std::set<std::uint64_t> sequences;
  if (stored.sequence != 0) sequences.insert(stored.sequence);
  for (const pb::Chunk& chunk : stored.manifest.chunks()) sequences.insert(chunk.sequence());
  for (const pb::Chunk& chunk : stored.manifest.segments()) sequences.insert(chunk.sequence());
  return sequences;
}

}  // namespace

Task<StoredManifest> SnapshotStore::newest() const {
  const auto message =
      co_await broker_.last_message(names_.state_stream(), names_.snapshot(shard_, "manifest"));
  co_return parse_manifest(message);
}

Task<StoredManifest> SnapshotStore::older_than(pb::Manifest manifest) const {
  std::optional<StoredMessage> message;
  if (manifest.older() != 0) {
    message = co_await broker_.next_message(names_.state_stream(),
                                            names_.snapshot(shard_, "manifest"), manifest.older());
  }
  if (message && message->sequence != manifest.older()) message.reset();
  co_return parse_manifest(message);
}

Task<std::string> SnapshotStore::fetch(pb::Manifest manifest) const {
  std::string snapshot;
  for (const pb::Chunk& chunk : manifest.chunks()) {
    const std::string part = co_await fetch_chunk(chunk);
    snapshot += part;
  }
  co_return snapshot;
}

Task<std::string> SnapshotStore::fetch_chunk(pb::Chunk chunk) const {
  auto message = co_await broker_.next_message(names_.state_stream(),
                                               names_.snapshot(shard_, "chunk"), chunk.sequence());
  if (!message || hash_bytes(message->body) != chunk.checksum()) {
    throw Damaged("a part of the stored snapshot is missing or damaged");
  }
  co_return std::move(message->body);
}

// The newest manifest is read before the first chunk is written, and is the condition of ours. So
// once ours is stored, no attempt that began earlier can succeed, and whatever lies before ours and
// is in neither of the two manifests can go.
Task<> SnapshotStore::store(NewSnapshot snapshot, SegmentStore& local) {
  const StoredManifest previous = co_await newest();
  if (previous.manifest.position().frame() >= snapshot.position.frame()) co_return;
  const StoredManifest oldest = co_await older_than(previous.manifest);
  const int deep_sweeps = std::exchange(deep_sweeps_, kDeepSweeps);
  const auto stray = co_await broker_.next_message(
      names_.state_stream(), names_.snapshot(shard_, "chunk"), previous.sequence + 1);

  pb::Manifest manifest;
  const std::size_t chunk_bytes =
      std::min(kMaxChunkBytes, broker_.connection().max_payload - kHeaderRoom);
  for (std::size_t offset = 0; offset < snapshot.bytes.size(); offset += chunk_bytes) {
    co_await add_chunk(snapshot.bytes.substr(offset, chunk_bytes), *manifest.add_chunks());
  }
  snapshot.bytes = std::string();
  co_await add_segments(snapshot, previous.manifest, local, manifest);

  manifest.set_format(kStoredFormat);
  *manifest.mutable_position() = snapshot.position;
  manifest.set_published(std::max(snapshot.published, previous.manifest.published()));
  manifest.set_older(previous.sequence);
  *manifest.mutable_older_position() = previous.manifest.position();
  const std::set<std::uint64_t> kept = sequences_of(previous);
  for (const std::uint64_t sequence : sequences_of(oldest)) {
    if (!kept.contains(sequence)) manifest.add_garbage(sequence);
  }
  // Whoever stored the one before may not have lived to delete its garbage.
  if (deep_sweeps > 0) {
    for (const std::uint64_t sequence : previous.manifest.garbage()) {
      co_await broker_.delete_message(names_.state_stream(), sequence);
    }
  }
  const Append message{names_.snapshot(shard_, "manifest"), "", manifest.SerializeAsString(),
                       previous.sequence};
  co_await broker_.append(message);

  for (const std::uint64_t sequence : manifest.garbage()) {
    co_await broker_.delete_message(names_.state_stream(), sequence);
  }
  if (deep_sweeps > 0 || stray) {
    const std::uint64_t after = deep_sweeps > 0 ? previous.manifest.older() : previous.sequence;
    co_await sweep(previous, after, manifest.chunks(0).sequence());
  }
  deep_sweeps_ = std::max(deep_sweeps - 1, 0);
}

Task<> SnapshotStore::add_chunk(std::string bytes, pb::Chunk& entry) {
  const Append chunk{names_.snapshot(shard_, "chunk"), "", std::move(bytes), std::nullopt};
  const std::uint64_t sequence = co_await broker_.append(chunk);
  entry.set_sequence(sequence);
  entry.set_checksum(hash_bytes(chunk.body));
}

// Only the manifest that ours follows is sure to keep its chunks.
Task<> SnapshotStore::add_segments(const NewSnapshot& snapshot, const pb::Manifest& previous,
                                   SegmentStore& local, pb::Manifest& manifest) {
  std::map<std::uint64_t, const pb::Chunk*> stored;
  for (const pb::Chunk& chunk : previous.segments()) stored[chunk.checksum()] = &chunk;
  for (const std::uint64_t id : snapshot.segments) {
    if (const auto found = stored.find(id); found != stored.end()) {
      *manifest.add_segments() = *found->second;
      continue;
    }
    std::string bytes;
    if (!local.get(id, bytes) || hash_bytes(bytes) != id) {
      throw Damaged("keys that were moved to the disk are missing or damaged");
    }
    co_await add_chunk(std::move(bytes), *manifest.add_segments());
  }
}

Task<> SnapshotStore::sweep(StoredManifest previous, std::uint64_t after, std::uint64_t before) {
  const std::set<std::uint64_t> kept = sequences_of(previous);
  for (;;) {
    while (kept.contains(after + 1)) ++after;
    const auto chunk = co_await broker_.next_message(names_.state_stream(),
                                                     names_.snapshot(shard_, "chunk"), after + 1);
    if (!chunk || chunk->sequence >= before) co_return;
    after = chunk->sequence;
    if (!kept.contains(after)) co_await broker_.delete_message(names_.state_stream(), after);
  }
}

}  // namespace recon
