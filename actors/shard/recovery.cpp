#include "actors/shard/recovery.h"

#include "actors/shard/disk_segments.h"
#include "cluster/streams/log_writer.h"
#include "cluster/streams/snapshot_store.h"
#include "engine/stored.h"

namespace recon {
namespace {

class Recoverer {
 public:
  Recoverer(Context& context, Names names, std::uint32_t shard)
      : context_(context),
        names_(std::move(names)),
        shard_(shard),
        store_(context.broker, names_, shard) {}

  Task<Recovery> run(bool use_disk) {
    StoredManifest stored = co_await store_.newest();
    const pb::Manifest newest = stored.manifest;
    std::optional<Recovery> found;
    if (use_disk) found = co_await from_disk(newest);
    if (!found && stored.sequence != 0) found = co_await from_snapshot(newest);
    if (!found) stored = co_await store_.at(newest.older());
    if (!found && stored.sequence != 0) found = co_await from_snapshot(stored.manifest);
    if (!found) found = co_await from_log(newest);
    found->stored = newest;
    co_return std::move(*found);
  }

 private:
  Task<std::optional<Recovery>> from_disk(const pb::Manifest& newest) {
    const Promise<StoredShard> loading;
    context_.runtime.disk().load({names_.name, names_.slot(shard_)},
                                 [loading](StoredShard shard) { loading.set(std::move(shard)); });
    const auto local = co_await loading.get(context_.loop);
    Recovery recovery;
    try {
      recovery = parse_local(*local);
    } catch (const Damaged& error) {
      warn("this node's copy of a shard is damaged, and will be rebuilt", error.what());
    }
    const pb::LogPosition position = recovery.position();
    if (position.frame() == 0 || position.frame() < newest.position().frame())
      co_return std::nullopt;
    const bool fits_log = co_await log_continues(position);
    if (!fits_log) {
      warn("this node's copy of a shard does not fit the log, and will be rebuilt",
           "the log was trimmed or replaced, or NATS lost frames that it had acknowledged");
      co_return std::nullopt;
    }
    if (!recovery.snapshot || recovery.snapshot->published() <= newest.published()) {
      co_return recovery;
    }
    const bool fits_outcomes = co_await outcomes_reach(recovery.snapshot->published());
    if (fits_outcomes) co_return recovery;
    warn("this node's copy of a shard is ahead of the outcome stream, and will be rebuilt",
         "the stream was restored from a backup, or has lost messages");
    co_return std::nullopt;
  }

  // A shard's last outcome is not trimmed before a manifest has its number.
  Task<bool> outcomes_reach(std::uint64_t number) {
    const auto last = co_await context_.broker.last_message(names_.outcome_stream(),
                                                            names_.outcome("*.*", shard_));
    const std::optional<ChainHead> head = last ? head_in_headers(last->headers) : std::nullopt;
    co_return head && head->number >= number;
  }

  // Writes may have been lost, so an entry counts only if it goes on from the one before.
  static Recovery parse_local(const StoredShard& local) {
    Recovery recovery;
    recovery.from = "disk";
    if (local.snapshot) {
      recovery.snapshot = parse_stored<pb::ShardSnapshot>(*local.snapshot, "a snapshot on disk");
    }
    for (const std::string& bytes : local.journal) {
      auto entry = parse_stored<pb::JournalEntry>(bytes, "a journal entry");
      if (entry.parent() == recovery.position().id()) recovery.journal.push_back(std::move(entry));
    }
    return recovery;
  }

  Task<std::optional<Recovery>> from_snapshot(pb::Manifest manifest) {
    const bool is_usable = co_await log_continues(manifest.position());
    if (!is_usable) co_return std::nullopt;
    std::string damage;
    try {
      const pb::Manifest whole = co_await store_.unfold(manifest);
      const std::string bytes = co_await store_.fetch(whole);
      Recovery recovery;
      recovery.from = "snapshot";
      recovery.snapshot = parse_stored<pb::ShardSnapshot>(bytes, "a stored snapshot");
      co_await fetch_segments(whole);
      co_return recovery;
    } catch (const Damaged& error) {
      damage = error.what();
    }
    const StoredManifest newest = co_await store_.newest();
    if (newest.manifest.older_position().frame() > manifest.position().frame()) {
      throw try_again("a snapshot was replaced while it was read");
    }
    warn("a stored snapshot cannot be used", damage);
    co_return std::nullopt;
  }

  // Those that an earlier attempt or an earlier time here left on the disk are not fetched again.
  Task<> fetch_segments(const pb::Manifest& manifest) {
    DiskSegments local(context_.runtime.disk(), {names_.name, names_.slot(shard_)});
    std::string bytes;
    for (const pb::Chunk& segment : manifest.segments()) {
      if (local.get(segment.checksum(), bytes) && hash_bytes(bytes) == segment.checksum()) continue;
      bytes = co_await store_.fetch_segment(segment);
      local.put(segment.checksum(), bytes);
      co_await wait_for_disk(context_);
    }
  }

  Task<Recovery> from_log(pb::Manifest newest) {
    const auto first = co_await context_.broker.next_message(names_.log_stream(), names_.log(), 1);
    if (first ? parse_frame(first->body).number() != 1 : newest.has_position()) {
      context_.runtime.disk().drop(
          {names_.name, names_.slot(shard_)});  // or each retry would warn of it
      throw Error("no snapshot fits what is left of stream " + names_.log_stream() +
                  ": restore the streams from a backup, or start afresh with `recon remove " +
                  names_.name + "`");
    }
    Recovery recovery;
    recovery.from = "log";
    co_return recovery;
  }

  Task<bool> log_continues(pb::LogPosition position) {
    const auto message = co_await context_.broker.next_message(names_.log_stream(), names_.log(),
                                                               position.sequence());
    if (!message) co_return false;
    const pb::Frame frame = parse_frame(message->body);
    co_return frame.id() == position.id() || frame.parent() == position.id();
  }

  void warn(std::string_view message, const std::string& reason) const {
    context_.runtime.probe().log(
        Severity::kWarning, message,
        {{"reconciliation", names_.name}, {"shard", std::to_string(shard_)}, {"reason", reason}});
  }

  Context& context_;
  Names names_;
  std::uint32_t shard_;
  SnapshotStore store_;
};

}  // namespace

pb::LogPosition Recovery::position() const {
  if (!journal.empty()) return journal.back().position();
  return snapshot ? snapshot->position() : pb::LogPosition();
}

Task<Recovery> recover_shard(Context& context, Names names, std::uint32_t shard, bool use_disk) {
  Recoverer recoverer(context, std::move(names), shard);
  co_return co_await recoverer.run(use_disk);
}

}  // namespace recon
