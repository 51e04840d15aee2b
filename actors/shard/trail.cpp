#include "actors/shard/trail.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/streams/trail_index.h"
#include "engine/stored.h"

namespace recon {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{64} << 10;
// Each block costs two messages, so a quiet shard must not store many.
constexpr Nanos kLongestBlockAge = 5 * kMinute;

}  // namespace

Trail::Trail(Context& context, Names names, std::uint32_t shard, const Engine& engine,
             Signal changed)
    : context_(context),
      names_(std::move(names)),
      shard_(shard),
      engine_(engine),
      changed_(std::move(changed)) {}

Task<> Trail::start(std::string saved) {
  co_await find_stored_end();
  if (!saved.empty()) {
    auto unstored = parse_stored<pb::UnstoredTrail>(saved, "a snapshot's timelines");
    end_ = unstored.end();
    if (unstored.dropped_end() >= stored_end_) dropped_end_ = unstored.dropped_end();
    for (pb::UnstoredBlock& each : *unstored.mutable_blocks()) {
      if (each.filter().end() <= stored_end_ && each.filter().last_time() <= stored_time_) continue;
      latest_time_ = std::max(latest_time_, each.filter().last_time());
      waiting_bytes_ += each.block().entries().size();
      waiting_.push_back(std::move(each));
    }
  }
  storing_ = context_.loop.start(run());
  // Earlier owners may each have stored only a few blocks, or have kept no index.
  if (stored_end_ > 0) indexing_ = context_.loop.start(extend_index());
}

// An owner stores a block only after those before it, so the last filter vouches for all.
Task<> Trail::find_stored_end() {
  const std::string subject = names_.trail_filter(shard_);
  try {
    const auto last = co_await context_.broker.last_message(names_.history_stream(), subject);
    if (!last) co_return;
    const auto filter = parse_stored<pb::TrailFilter>(last->body, "a timeline's filter");
    stored_end_ = filter.end();
    latest_time_ = stored_time_ = filter.last_time();
  } catch (const Error&) {
    co_return;  // not knowing costs some repeats, which is no reason to keep the shard waiting
  }
}

std::string Trail::save() const {
  pb::UnstoredTrail unstored;
  stamp(unstored);
  unstored.set_end(end_);
  unstored.set_dropped_end(dropped_end_);
  for (const pb::UnstoredBlock& each : waiting_) *unstored.add_blocks() = each;
  if (packer_.count() > 0) *unstored.add_blocks() = open_block();
  return unstored.SerializeAsString();
}

void Trail::set_era(std::uint64_t era) {
  if (era != era_) seal();
  era_ = era;
}

void Trail::add(const Activity& activity) {
  if (end_++ < stored_end_ && activity.time <= stored_time_) return;
  latest_time_ = std::max(latest_time_, activity.time);
  if (packer_.count() == 0) begin_block();
  const std::string_view place =
      packer_.needs_place(activity) ? engine_.place_name(activity.origin.place) : "";
  packer_.add(activity, place, 2 * block_bytes_);
  if (packer_.entries().size() >= block_bytes_) seal();
}

void Trail::begin_block() {
  // With its last entry a block may come to three times this.
  block_bytes_ = std::min(kBlockBytes, context_.broker.connection().max_payload / 4);
  begun_at_ = context_.loop.now();
  wake_.raise();
}

pb::UnstoredBlock Trail::open_block() const {
  pb::UnstoredBlock unstored;
  pb::TrailBlock& block = *unstored.mutable_block();
  stamp(block);
  block.set_first(end_ - packer_.count());
  block.set_era(era_);
  block.set_entries(std::string(packer_.entries()));
  pb::TrailFilter& filter = *unstored.mutable_filter();
  stamp(filter);
  filter.set_first(block.first());
  filter.set_end(end_);
  filter.set_last_time(latest_time_);
  filter.set_fingerprints(packer_.fingerprints());
  return unstored;
}

void Trail::seal() {
  if (packer_.count() == 0) return;
  // A stream that is full may stay so for days, and verdicts matter more than timelines.
  if (!is_refused_ || waiting_bytes_ <= kMaxWaitingBytes) {
    waiting_.push_back(open_block());
    waiting_bytes_ += packer_.entries().size();
  } else {
    dropped_end_ = end_;
  }
  packer_.clear();
  wake_.raise();
}

Nanos Trail::time_until_old() const {
  if (packer_.count() == 0) return kNever;
  return begun_at_ + std::min(engine_.rule()->history / 8, kLongestBlockAge) - context_.loop.now();
}

Task<> Trail::run() {
  for (;;) {
    if (time_until_old() <= 0) seal();
    if (waiting_.empty()) {
      co_await context_.loop.wait(wake_, time_until_old());
      continue;
    }
    std::string problem;
    bool is_refused = false;
    try {
      co_await store_first();
    } catch (const BrokerError& error) {
      problem =
          fmt::format("cannot store timelines in {}: {}", names_.history_stream(), error.what());
      is_refused = error.kind() == BrokerError::Kind::kRefused;
    }
    is_refused_ = is_refused;
    if (std::exchange(problem_, problem) != problem) changed_.raise();
    if (!problem.empty()) co_await context_.loop.sleep(kRetryPause);
  }
}

Task<> Trail::store_first() {
  pb::UnstoredBlock& first = waiting_.front();
  if (first.filter().block() == 0) {
    const Append block{names_.trail(shard_), "", first.block().SerializeAsString(), {}};
    const std::uint64_t sequence = co_await context_.broker.append(block);
    first.mutable_filter()->set_block(sequence);
  }
  const Append filter{names_.trail_filter(shard_), "", first.filter().SerializeAsString(), {}};
  co_await context_.broker.append(filter);
  if (first.filter().first() >= dropped_end_) dropped_end_ = 0;
  drop_first();
  if (++stored_blocks_ % TrailIndex::kFanIn == 0 && !indexing_.running())
    indexing_ = context_.loop.start(extend_index());
}

Task<> Trail::extend_index() {
  try {
    TrailIndex index(context_.broker, names_, shard_);
    co_await index.extend();
  } catch (const Error&) {
    co_return;  // readers go through the filters until the next attempt
  }
}

void Trail::drop_first() {
  const bool was_full = full();
  waiting_bytes_ -= waiting_.front().block().entries().size();
  waiting_.pop_front();
  if (waiting_.empty() || was_full != full()) changed_.raise();
}

std::vector<std::string> Trail::unstored_blocks(std::string_view key) const {
  const std::uint64_t key_hash = hash_bytes(key);
  std::vector<std::string> blocks;
  const auto offer = [&](const pb::UnstoredBlock& each) {
    if (!has_fingerprint(each.filter().fingerprints(), key_hash)) return;
    blocks.push_back(each.block().SerializeAsString());
  };
  std::ranges::for_each(waiting_, offer);
  offer(open_block());
  return blocks;
}

}  // namespace recon
