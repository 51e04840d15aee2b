#include "actors/shard/checkpoints.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "actors/shard/snapshot_scrub.h"
#include "engine/stored.h"

namespace recon {
namespace {

// A takeover replays what came after the snapshot, and reads all shards' records to do so.
constexpr std::uint64_t kLeastWorthwhileBytes = std::uint64_t{1} << 20;
// A shard that is handed that much within moments has a backlog, which snapshots would only
// prolong.
constexpr Nanos kBacklogSpan = 10 * kSecond;
constexpr std::uint64_t kLeastBytesInBacklog = std::uint64_t{4} << 20;
// Naming the segments, on the disk and in the manifest, is as much work as copying this for a key.
constexpr std::uint64_t kBytesOfColdKey = 8;
constexpr Nanos kLongestIdleInterval = kHour;
constexpr int kIdleRepeats = 2;
// Shards fall idle together, and an idle node should not store their last snapshots in a burst.
constexpr Nanos kIdleStagger = 5 * kSecond;
constexpr std::uint64_t kIdleFrames = 128;
constexpr Nanos kTickJournalPeriod = kMinute;
// A failed attempt costs as much as any, so they must not come thick and fast.
constexpr Nanos kLongestRetryPause = kMinute;
// While the router waits for one, they come as often as this many bytes a second allow.
constexpr std::size_t kRetriedBytesPerSecond = std::size_t{256} << 10;
// A large shard that has changed little waits this many intervals.
constexpr Nanos kSmallChangeFactor = 10;

std::uint64_t held_keys(const Engine& engine) {
  const StatusCounts held = engine.held_keys();
  return std::accumulate(held.begin(), held.end(), std::uint64_t{0});
}

// A ShardSnapshot is these bytes and then those of an outbox, since Protobuf merges what it reads.
std::string state_part(const Engine& engine, const pb::LogPosition& position, std::string trail) {
  pb::ShardSnapshot snapshot;
  stamp(snapshot);
  *snapshot.mutable_position() = position;
  snapshot.set_engine(engine.snapshot());
  snapshot.set_trail(std::move(trail));
  return snapshot.SerializeAsString();
}

std::string outbox_part(const ChainHead& published, const std::deque<Outbox::Message>& waiting) {
  pb::ShardSnapshot snapshot;
  snapshot.set_published(published.number);
  snapshot.set_chain(stored_link(published));
  for (const Outbox::Message& message : waiting) {
    pb::UnpublishedMessage& stored = *snapshot.add_unpublished();
    stored.set_number(message.number);
    stored.set_topic(message.topic);
    stored.set_body(message.body);
    stored.set_batched(message.batched);
  }
  return snapshot.SerializeAsString();
}

}  // namespace

Checkpoints::Checkpoints(Context& context, Names names, std::uint32_t shard, Nanos interval,
                         Signal wake, std::function<std::string()> trail)
    : context_(context),
      name_{names.name, names.slot(shard)},
      store_(context.broker, names, shard),
      writer_(context.broker, names, shard),
      calls_(context.broker.subscribe(names.snapshot_call(), wake)),
      segments_(context.runtime.disk(), name_),
      interval_(interval),
      wake_(std::move(wake)),
      trail_(std::move(trail)),
      percent_of_interval_(75 + static_cast<Nanos>(context.runtime.random() % 26)),
      saved_at_(context.loop.now()) {}

void Checkpoints::resume(const Recovery& recovery, const Engine& engine) {
  journal_parent_ = recovery.position().id();
  journaled_at_ = context_.loop.now();
  saved_position_ = recovery.stored.position();
  saved_ = {0, recovery.stored.published(), held_keys(engine)};
  for (const pb::JournalEntry& entry : recovery.journal) record_bytes_ += entry.records().size();
  Disk& disk = context_.runtime.disk();
  if (recovery.from == "snapshot")
    disk.save_snapshot(name_, recovery.snapshot->SerializeAsString(), engine.segment_ids());
  if (recovery.from == "log") disk.drop(name_);
  scrubbing_ = context_.loop.start(keep_scrubbing());
}

// Ticks are left out, since the next entry fires the same timers. But it must do so in their era.
std::size_t Checkpoints::journal(pb::JournalEntry& entry) {
  std::optional<pb::JournalEntry> tick = std::exchange(skipped_tick_, std::nullopt);
  const bool ends_era = tick && tick->position().era() != entry.position().era();
  const std::size_t size = ends_era ? append_to_journal(*tick) : 0;
  if (entry.records().empty() && context_.loop.now() - journaled_at_ < kTickJournalPeriod) {
    skipped_tick_ = entry;
    return size;
  }
  return size + append_to_journal(entry);
}

std::size_t Checkpoints::append_to_journal(pb::JournalEntry& entry) {
  entry.set_parent(std::exchange(journal_parent_, entry.position().id()));
  journaled_at_ = context_.loop.now();
  record_bytes_ += entry.records().size();
  std::string bytes = entry.SerializeAsString();
  const std::size_t size = bytes.size();
  context_.runtime.disk().append(name_, std::move(bytes));
  return size;
}

void Checkpoints::consider(Engine& engine, Outbox& outbox, const pb::LogPosition& position,
                           bool is_last) {
  if (!damage_.empty()) throw Damaged(damage_);
  take_calls();
  // Behind another owner, neither the chain here is known nor that what was dropped is stored.
  if (outbox.is_trusting() || outbox.published().number > engine.last_number()) return;
  // While nothing can be published, the journal must still be cut.
  const Nanos now = context_.loop.now();
  if (taken_ && taken_->published != outbox.published().number) {
    taken_->published = outbox.published().number;
    taken_->progressed_at = now;
  }
  if (taken_ && (is_last || now - taken_->progressed_at > interval_)) taken_.reset();
  if (!taken_) take_if_due(engine, outbox, position, is_last);
  if (taken_ && outbox.published().number >= taken_->mark.published) {
    NewSnapshot& snapshot = taken_->snapshot;
    // The stream's own link counts where another owner's has differed from ours.
    if (outbox.published().number == snapshot.published.number) {
      snapshot.published = outbox.published();
    }
    snapshot.bytes += outbox_part(snapshot.published, {});
    upload_ = context_.loop.start(upload(std::move(snapshot), taken_->mark));
    taken_.reset();
  }
}

void Checkpoints::take_if_due(Engine& engine, Outbox& outbox, const pb::LogPosition& position,
                              bool is_last) {
  const Nanos pause = is_called(position) ? std::min(retry_pause_, called_pause_) : retry_pause_;
  if (is_uploading() || position.frame() <= saved_position_.frame() || !engine.rule() ||
      context_.loop.now() < failed_at_ + pause) {
    return;
  }
  const auto& waiting = outbox.messages();
  const Mark mark{record_bytes_, outbox.published().number + waiting.size(), held_keys(engine)};
  const bool is_wanted = is_last ? mark != saved_ : is_due(engine, mark, position);
  if (!is_wanted && !writer_.has_repairs_to_make()) return;

  engine.cool(position.clock());
  const ChainHead last = waiting.empty() ? outbox.published() : outbox.head_at(waiting.size() - 1);
  std::string state = state_part(engine, position, trail_());
  context_.runtime.disk().save_snapshot(name_, state + outbox_part(outbox.published(), waiting),
                                        engine.segment_ids());
  journal_parent_ = position.id();
  skipped_tick_.reset();
  taken_ = {{position, last, std::move(state), engine.segment_ids(), engine.rule()->history,
             engine.edition()},
            mark,
            outbox.published().number,
            context_.loop.now()};
}

void Checkpoints::take_calls() {
  for (const std::string& call : calls_->take()) {
    std::from_chars(call.data(), call.data() + call.size(), called_for_);
  }
}

bool Checkpoints::awaits_frame(const pb::LogPosition& position) {
  take_calls();
  return called_for_ > position.sequence();
}

bool Checkpoints::is_called(const pb::LogPosition& position) const {
  return called_for_ > saved_position_.sequence() && position.sequence() >= called_for_;
}

bool Checkpoints::is_due(const Engine& engine, const Mark& mark,
                         const pb::LogPosition& position) const {
  if (is_called(position)) return true;
  const Nanos age = (context_.loop.now() - saved_at_) / percent_of_interval_ * 100;
  // Once both kept snapshots are the same, another only lets the log be trimmed, which is not worth
  // two messages a shard while little but ticks is added to it. One more, a `history` later, lets
  // go of the bases from before.
  if (mark == saved_ && repeats_ >= kIdleRepeats &&
      position.frame() < saved_position_.frame() + kIdleFrames) {
    const Nanos wait = later(engine.rule()->history, name_.shard % kMaxShards * kIdleStagger);
    return repeats_ == kIdleRepeats && context_.loop.now() - saved_at_ > wait;
  }
  // The log and the outcomes are trimmed only up to a snapshot.
  if (age >= std::min(engine.rule()->history / 4, kLongestIdleInterval)) return true;
  if (mark == saved_) return false;
  const std::uint64_t added = mark.record_bytes - saved_.record_bytes;
  const std::uint64_t size = engine.held_bytes() + engine.cold_keys() * kBytesOfColdKey;
  const std::uint64_t least = age < kBacklogSpan ? kLeastBytesInBacklog : kLeastWorthwhileBytes;
  if (added >= std::max(size, least)) return true;
  const bool is_small_change = size > kLeastWorthwhileBytes && added < size / 16;
  return age / (is_small_change ? kSmallChangeFactor : 1) >= interval_;
}

Task<> Checkpoints::upload(NewSnapshot snapshot, Mark mark) {
  const pb::LogPosition position = snapshot.position;
  // A full NATS gains room at the pace of `history`.
  const Nanos longest_pause = std::clamp(snapshot.history / 4, kSecond, kLongestRetryPause);
  const Nanos started_at = context_.loop.now();
  SnapshotCost cost{.bytes = snapshot.bytes.size()};
  try {
    co_await writer_.write(std::move(snapshot), segments_);
    repeats_ = mark == saved_ ? repeats_ + 1 : 0;
    saved_ = mark;
    saved_position_ = position;
    saved_at_ = context_.loop.now();
    retry_pause_ = 0;
    problem_.clear();
  } catch (const BrokerError& error) {
    failed_at_ = context_.loop.now();
    retry_pause_ = std::clamp(2 * retry_pause_, kSecond, longest_pause);
    called_pause_ = static_cast<Nanos>(1 + cost.bytes / kRetriedBytesPerSecond) * kSecond;
    if (error.kind() != BrokerError::Kind::kConflict) {
      problem_ = std::string("cannot store a snapshot: ") + error.what();
      cost.has_failed = true;
    }
  } catch (const Damaged& error) {
    damage_ = error.what();
    cost.has_failed = true;
  }
  cost.duration = context_.loop.now() - started_at;
  context_.runtime.probe().snapshot_attempted(name_.reconciliation, cost);
  wake_.raise();
}

Task<> Checkpoints::keep_scrubbing() {
  SnapshotScrub scrub(store_, context_.runtime.random());
  for (;;) {
    co_await context_.loop.sleep(interval_ / 100 * percent_of_interval_);
    std::vector<std::uint64_t> damaged;
    try {
      damaged = co_await scrub.step();
    } catch (const Error&) {
      continue;  // uploads report trouble with the stream
    }
    for (const std::uint64_t sequence : damaged) {
      context_.runtime.probe().log(
          Severity::kWarning, "a part of a stored snapshot is damaged, and will be stored again",
          {{"reconciliation", name_.reconciliation},
           {"shard", std::to_string(name_.shard % kMaxShards)},
           {"sequence", std::to_string(sequence)}});
      writer_.distrust(sequence);
    }
  }
}

}  // namespace recon
