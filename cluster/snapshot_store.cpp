#include "cluster/snapshot_store.h"

#include <algorithm>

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
    const auto message = co_await broker_.next_message(
        names_.state_stream(), names_.snapshot(shard_, "chunk"), chunk.sequence());
    if (!message || hash_bytes(message->body) != chunk.checksum()) {
      throw Damaged("a part of the stored snapshot is missing or damaged");
    }
    snapshot += message->body;
  }
  co_return snapshot;
}

// The newest manifest is read before the first chunk is written, and is the condition of ours. So a
// stored snapshot's chunks all lie after the manifest before it, and one purge by sequence removes
// older snapshots and abandoned attempts without touching an attempt that can still succeed.
Task<bool> SnapshotStore::store(pb::Manifest manifest, std::string snapshot) const {
  const StoredManifest previous = co_await newest();
  if (previous.manifest.position().frame() >= manifest.position().frame()) co_return false;

  const std::size_t chunk_bytes =
      std::min(kMaxChunkBytes, broker_.connection().max_payload - kHeaderRoom);
  for (std::size_t offset = 0; offset < snapshot.size(); offset += chunk_bytes) {
    const Append chunk{names_.snapshot(shard_, "chunk"), "", snapshot.substr(offset, chunk_bytes),
                       std::nullopt};
    const std::uint64_t sequence = co_await broker_.append(chunk);
    pb::Chunk& entry = *manifest.add_chunks();
    entry.set_sequence(sequence);
    entry.set_checksum(hash_bytes(chunk.body));
  }
  manifest.set_format(kStoredFormat);
  manifest.set_published(std::max(manifest.published(), previous.manifest.published()));
  manifest.set_older(previous.sequence);
  *manifest.mutable_older_position() = previous.manifest.position();
  const Append message{names_.snapshot(shard_, "manifest"), "", manifest.SerializeAsString(),
                       previous.sequence};
  co_await broker_.append(message);

  if (previous.manifest.chunks_size() > 0) {
    co_await broker_.purge(names_.state_stream(), names_.snapshot(shard_, "*"),
                           previous.manifest.chunks(0).sequence());
  }
  co_return true;
}

}  // namespace recon
