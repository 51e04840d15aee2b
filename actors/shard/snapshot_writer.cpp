#include "actors/shard/snapshot_writer.h"

#include <algorithm>
#include <exception>
#include <map>

#include "base/bytes.h"
#include "cluster/streams/rule_store.h"
#include "engine/stored.h"

namespace recon {
namespace {

constexpr std::size_t kMaxChunkBytes = std::size_t{512} << 10;
constexpr std::size_t kHeaderRoom = 256;
constexpr Nanos kBasesInHistory = 4;
// Of the log and of the manifest. An older node would take a folded manifest for an empty one.
constexpr std::uint32_t kFoldingVersion = 2;

std::uint64_t last_before_lists(const pb::Manifest& manifest) {
  std::uint64_t last = 0;
  for (const pb::Chunk& chunk : manifest.chunks()) last = std::max(last, chunk.sequence());
  for (const pb::Chunk& chunk : manifest.segments()) last = std::max(last, chunk.sequence());
  return last;
}

// All shards change to a new base at about the same time, so none holds the log back for long. If
// the log no longer reaches the last base, the trimmer has taken `previous` for one.
bool is_new_base(const StoredManifest& previous, const pb::Base& last, const StreamInfo& log,
                 Nanos now, Nanos history) {
  const Nanos period = std::max<Nanos>(history / kBasesInHistory, 1);
  return previous.time < now - history || last.position().sequence() < log.first_sequence ||
         previous.time / period > last.stored() / period;
}

// A version that keeps more holds the trimmer back from when it is stored, which may be long before
// it reaches this shard.
Task<> drop_old_bases(Broker& broker, Names names, Nanos now, Nanos history, ClosingHold& hold,
                      pb::Manifest& manifest) {
  auto& bases = *manifest.mutable_bases();
  const auto first_is_needless = [&] {
    return bases.size() > 1 && bases[1].stored() < now - history;
  };
  if (!first_is_needless()) co_return;
  const std::optional<RuleVersion> latest = co_await latest_rule(broker, names);
  if (latest) history = std::max(history, latest->rule->history);
  const Nanos unclosed =
      co_await hold.first_needed(broker, names, latest ? latest->rule->edition : 1, history);
  while (first_is_needless() && bases[1].position().clock() < unclosed) bases.erase(bases.begin());
}

}  // namespace

// What a failed attempt has stored would take the room that the next one needs.
Task<> SnapshotWriter::write(NewSnapshot snapshot, SegmentStore& local) {
  co_await delete_unnamed();
  std::exception_ptr failure;
  try {
    Task<> writing = try_to_write(std::move(snapshot), local);
    co_await writing;
    co_return;
  } catch (const BrokerError& error) {
    if (error.kind() != BrokerError::Kind::kRefused) throw;
    failure = std::current_exception();
  }
  co_await delete_unnamed();
  std::rethrow_exception(failure);
}

// The newest manifest is read before the first chunk is written, and is the condition of ours. So
// once ours is stored, no attempt that began earlier can succeed, and whatever lies before ours and
// is in none of the kept manifests can go. The manifest lists it, so that a crash loses no track.
Task<> SnapshotWriter::try_to_write(NewSnapshot snapshot, SegmentStore& local) {
  const StoredManifest previous = co_await read_previous();
  if (previous.manifest.position().frame() >= snapshot.position.frame()) {
    distrusted_.clear();  // the owner that is ahead sees to it
    co_return;
  }
  // Whoever stored it may not have lived to delete its garbage.
  if (previous.sequence != tidied_) co_await delete_garbage(previous.manifest);
  tidied_ = previous.sequence;
  const StreamInfo state = co_await broker_.stream_info(names_.state_stream());
  const StreamInfo log = co_await broker_.stream_info(names_.log_stream());
  const std::set<std::uint64_t> repaired = distrusted_;

  // Whether a rival stored chunks among that manifest's lists is recorded nowhere.
  Attempt attempt{.last_chunk = last_before_lists(previous.manifest),
                  .is_mixed = previous.manifest.lists_size() > 0};
  pb::Manifest& manifest = attempt.manifest;
  Task<> adding = add_chunks(std::move(snapshot.bytes), attempt, *manifest.mutable_chunks());
  co_await adding;
  co_await add_segments(snapshot, previous.manifest, local, attempt);

  stamp(manifest);
  *manifest.mutable_position() = snapshot.position;
  const bool is_ahead = snapshot.published.number >= previous.manifest.published();
  manifest.set_published(is_ahead ? snapshot.published.number : previous.manifest.published());
  manifest.set_chain(is_ahead ? stored_link(snapshot.published) : previous.manifest.chain());
  manifest.set_older(previous.sequence);
  *manifest.mutable_older_position() = previous.manifest.position();
  std::vector<pb::Base> bases = co_await store_.bases_of(previous, log, snapshot.history);
  if (bases.empty() ? previous.sequence != 0
                    : is_new_base(previous, bases.back(), log, state.now, snapshot.history)) {
    bases.push_back(as_base(previous));
  }
  manifest.mutable_bases()->Add(bases.begin(), bases.end());
  co_await drop_old_bases(broker_, names_, state.now, snapshot.history, closing_hold_, manifest);
  co_await list_superseded(previous, manifest);
  if (attempt.is_mixed) co_await list_abandoned(previous.manifest, attempt);
  const pb::Manifest unfolded = manifest;
  if (snapshot.edition >= kFoldingVersion) co_await fold(attempt);

  const Append message{names_.snapshot(shard_, "manifest"), "", manifest.SerializeAsString(),
                       previous.sequence};
  std::vector<std::uint64_t> ours = std::exchange(unnamed_, {});
  std::uint64_t sequence = 0;
  try {
    sequence = co_await broker_.append(message);
  } catch (const BrokerError& error) {
    if (error.kind() == BrokerError::Kind::kRefused) unnamed_ = std::move(ours);
    throw;
  }
  for (const std::uint64_t chunk : repaired) distrusted_.erase(chunk);
  co_await delete_garbage(unfolded);
  tidied_ = sequence;
}

// Lists that cannot be read may only have been replaced, or asked of a deposed leader. If it
// happens twice, they are given up, and all is stored anew.
Task<StoredManifest> SnapshotWriter::read_previous() {
  StoredManifest previous = co_await store_.newest();
  try {
    pb::Manifest whole = co_await store_.unfold(previous.manifest);
    previous.manifest = std::move(whole);
  } catch (const Damaged& error) {
    if (std::exchange(unreadable_, previous.sequence) != previous.sequence) {
      throw BrokerError(BrokerError::Kind::kConflict, error.what());
    }
  }
  co_return previous;
}

std::size_t SnapshotWriter::chunk_bytes() const {
  return std::min(kMaxChunkBytes, broker_.connection().max_stored() - kHeaderRoom);
}

Task<> SnapshotWriter::add_chunks(std::string bytes, Attempt& attempt,
                                  google::protobuf::RepeatedPtrField<pb::Chunk>& list) {
  const std::size_t size = chunk_bytes();
  for (std::size_t offset = 0; offset < bytes.size(); offset += size) {
    co_await add_chunk(bytes.substr(offset, size), attempt, *list.Add());
  }
}

// The condition fences nobody. It only tells, at no cost, whether there is anything to look for.
Task<> SnapshotWriter::add_chunk(std::string bytes, Attempt& attempt, pb::Chunk& entry) {
  Append chunk{names_.snapshot(shard_, "chunk"), "", std::move(bytes), attempt.last_chunk};
  if (!attempt.is_mixed) {
    try {
      attempt.last_chunk = co_await broker_.append(chunk);
    } catch (const BrokerError& error) {
      if (error.kind() != BrokerError::Kind::kConflict) throw;
      attempt.is_mixed = true;
    }
  }
  if (attempt.is_mixed) {
    chunk.expected_sequence.reset();
    attempt.last_chunk = co_await broker_.append(chunk);
  }
  unnamed_.push_back(attempt.last_chunk);
  entry.set_sequence(attempt.last_chunk);
  entry.set_checksum(hash_bytes(chunk.body));
}

// Only the manifest that ours follows is sure to keep its chunks.
Task<> SnapshotWriter::add_segments(const NewSnapshot& snapshot, const pb::Manifest& previous,
                                    SegmentStore& local, Attempt& attempt) {
  std::map<std::uint64_t, const pb::Chunk*> stored;
  for (const pb::Chunk& chunk : previous.segments()) {
    if (!distrusted_.contains(chunk.sequence())) stored[chunk.checksum()] = &chunk;
  }
  for (const std::uint64_t id : snapshot.segments) {
    if (const auto found = stored.find(id); found != stored.end()) {
      *attempt.manifest.add_segments() = *found->second;
      continue;
    }
    std::string bytes;
    if (!local.get(id, bytes) || hash_bytes(bytes) != id) {
      throw Damaged("keys that were moved to the disk are missing or damaged");
    }
    co_await add_chunk(std::move(bytes), attempt, *attempt.manifest.add_segments());
  }
}

// The manifests that `previous` kept and ours does not, with the chunks that only they have.
Task<> SnapshotWriter::list_superseded(const StoredManifest& previous,
                                       pb::Manifest& manifest) const {
  std::set<std::uint64_t> dropped = {previous.manifest.older()};
  for (const pb::Base& base : previous.manifest.bases()) dropped.insert(base.manifest());
  std::set<std::uint64_t> kept = {previous.sequence};
  for (const pb::Base& base : manifest.bases()) kept.insert(base.manifest());
  std::vector<std::uint64_t> garbage;
  co_await store_.list_dropped(dropped, kept, garbage);
  manifest.mutable_garbage()->Add(garbage.begin(), garbage.end());
}

Task<> SnapshotWriter::list_abandoned(const pb::Manifest& previous, Attempt& attempt) const {
  std::set<std::uint64_t> named = chunks_of(attempt.manifest);
  named.merge(chunks_of(previous));
  std::uint64_t after = last_before_lists(previous);
  // Without its lists, what lies before a manifest cannot be told from what is kept.
  if (after == 0 && previous.lists_size() > 0) after = previous.lists(0).sequence();
  for (;;) {
    while (named.contains(after + 1)) ++after;
    if (after >= attempt.last_chunk) co_return;
    const auto chunk = co_await broker_.next_message(names_.state_stream(),
                                                     names_.snapshot(shard_, "chunk"), after + 1);
    // Either the server is behind, or a rival has won and deleted ours.
    if (!chunk || chunk->sequence > attempt.last_chunk) {
      throw BrokerError(BrokerError::Kind::kConflict, "a chunk that was just stored is not there");
    }
    after = chunk->sequence;
    if (!named.contains(after)) attempt.manifest.add_garbage(after);
  }
}

// Moves the lists of a manifest that is too large into chunks, and the list of those likewise.
Task<> SnapshotWriter::fold(Attempt& attempt) {
  pb::Manifest& manifest = attempt.manifest;
  while (manifest.ByteSizeLong() > chunk_bytes() && manifest.lists_size() != 1) {
    pb::Manifest lists;
    lists.mutable_chunks()->Swap(manifest.mutable_chunks());
    lists.mutable_segments()->Swap(manifest.mutable_segments());
    lists.mutable_garbage()->Swap(manifest.mutable_garbage());
    lists.mutable_lists()->Swap(manifest.mutable_lists());
    co_await add_chunks(lists.SerializeAsString(), attempt, *manifest.mutable_lists());
    stamp(manifest, kFoldingVersion);
  }
}

Task<> SnapshotWriter::delete_garbage(const pb::Manifest& manifest) const {
  for (const std::uint64_t sequence : manifest.garbage()) {
    co_await broker_.delete_message(names_.state_stream(), sequence);
  }
}

Task<> SnapshotWriter::delete_unnamed() {
  for (; !unnamed_.empty(); unnamed_.pop_back()) {
    co_await broker_.delete_message(names_.state_stream(), unnamed_.back());
  }
}

}  // namespace recon
