#include "actors/router/rebuilding.h"

#include <algorithm>

#include "cluster/streams/generations.h"
#include "cluster/streams/snapshot_store.h"
#include "engine/cold_keys.h"
#include "engine/record_proto.h"
#include "engine/stored.h"
#include "formats/rules/change.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

constexpr Nanos kLookPause = 50 * kMillisecond;
constexpr Nanos kSnapshotPause = 20 * kMillisecond;
// It has caught up once it covers what the other did meanwhile within this.
constexpr Nanos kCloseBehind = kSecond;

bool has_revived(const std::string& dead_before, const std::string& dead) {
  for (std::size_t at = 0; at < dead_before.size(); ++at) {
    if ((dead_before[at] & ~(at < dead.size() ? dead[at] : 0)) != 0) return true;
  }
  return false;
}

}  // namespace

Rebuilding::Rebuilding(Router& router, LogWriter& log, const RuleVersion& version)
    : router_(router),
      broker_(router.context.broker),
      log_(log),
      before_(version.rule),
      rebuild_(version.rebuild.value()),
      ends_(before_->partitions),
      builder_(rebuild_.rule, router.names.partition) {}

bool Rebuilding::is_sealed() const {
  return std::ranges::all_of(ends_, [](const LoggedFrame& end) { return end.frame.is_sealed(); });
}

Task<> Rebuilding::look() {
  CommandInput::Bounds bounds{.from = rebuild_.from};
  Nanos slowest = kNever;
  Nanos furthest = 0;
  for (std::uint32_t partition = 0; partition < ends_.size(); ++partition) {
    LoggedFrame& end = ends_[partition];
    LoggedFrame last = co_await last_frame(broker_, names_of(*before_, partition));
    last.frame.clear_sections();
    if (last.sequence > end.sequence) end = std::move(last);
    if (!end.frame.is_sealed()) slowest = std::min<Nanos>(slowest, end.frame.clock());
    furthest = std::max<Nanos>(furthest, end.frame.clock());
    bounds.taken.push_back(end.frame.command_sequence());
  }
  if (const std::uint64_t taken = std::ranges::max(bounds.taken); taken > 0) {
    const Names& names = router_.names;
    const auto last =
        co_await broker_.last_message(names.history_stream(), names.commands_read(">"));
    bounds.last = std::min(taken, last ? last->sequence : 0);
  }
  bounds.clock = ceiling_ = std::max<Nanos>(std::min(slowest, furthest), log_.frame().clock());
  router_.commands.set_bounds(std::move(bounds));
  router_.connectors.borrow(*rebuild_.rule, ends_.front().frame, ends_.front().frame.clock());
  looked_at_ = router_.context.loop.now();
}

Task<bool> Rebuilding::go_on() {
  Loop& loop = router_.context.loop;
  if (is_sealed()) {
    co_await copy_keys(true);
    co_await hand_over();
    co_return true;
  }
  router_.has_caught_up = loop.now() - looked_at_ < kCloseBehind;
  if (router_.has_caught_up && !std::exchange(has_copied_, true)) {
    co_await copy_keys(false);
    log_.frame().mutable_silence()->set_is_ready(true);
    co_await log_.append_for_all("");
  }
  co_await loop.sleep(looked_at_ + kLookPause - loop.now());
  co_await look();
  co_return false;
}

// A snapshot is stored only after its outcomes. So once the last ones are there, the generation
// before has nothing more to publish.
Task<> Rebuilding::copy_keys(bool is_last) {
  for (std::uint32_t partition = 0; partition < ends_.size(); ++partition) {
    broker_.publish(names_of(*before_, partition).snapshot_call(),
                    std::to_string(ends_[partition].sequence));
  }
  for (std::uint32_t partition = 0; partition < ends_.size(); ++partition) {
    co_await await_snapshots(broker_, before_, partition, ends_[partition].sequence,
                             kSnapshotPause);
  }
  for (std::uint32_t shard = 0; shard < before_->shards; ++shard) {
    try {
      co_await copy_shard(shard, is_last);
    } catch (const Damaged&) {
      if (is_last) throw;  // otherwise it was replaced meanwhile, and the last will do
    }
  }
  co_await append_frame();
}

Task<> Rebuilding::copy_shard(std::uint32_t shard, bool is_last) {
  const std::uint32_t partition = shard % before_->partitions;
  const SnapshotStore store(broker_, names_of(*before_, partition), shard);
  const StoredManifest newest = co_await store.newest();
  if (newest.sequence == 0 || newest.manifest.position().sequence() < ends_[partition].sequence)
    throw try_again("a snapshot that was just seen is not there");
  const pb::Manifest whole = co_await store.unfold(newest.manifest);
  const std::string bytes = co_await store.fetch(whole);
  Estate estate(parse_stored<pb::ShardSnapshot>(bytes, "a stored snapshot"),
                {.compile = compile_definition},
                {rebuild_.rule, router_.names.partition, log_.frame().silence().reach()});
  if (estate.rule().version != before_->version) {
    if (!is_last) co_return;
    throw Error("the generation before has stopped under another version of the rule");
  }
  co_await name_places(estate);

  std::vector<std::string_view> records;
  for (const pb::Segment& segment : estate.stored().segments()) {
    const auto known = copied_.find(segment.id());
    if (known != copied_.end() && !has_revived(known->second, segment.dead())) continue;
    const auto chunk = std::ranges::find(whole.segments(), segment.id(), &pb::Chunk::checksum);
    if (chunk == whole.segments().end()) throw Damaged("a manifest lacks a segment");
    std::string keys = co_await store.fetch_segment(*chunk);
    records.clear();
    ColdKeys::for_each_live(keys, segment.dead(), [&](auto record) { records.push_back(record); });
    const bool is_whole = co_await copy_records(estate, records, is_last);
    if (is_whole) copied_[segment.id()] = segment.dead();
  }
  if (!is_last) co_return;
  records.clear();
  for (ByteReader in(estate.stored().keys()); !in.done();) records.push_back(in.sized());
  co_await copy_records(estate, records, true);
}

Task<> Rebuilding::name_places(Estate& estate) {
  std::vector<std::uint32_t> numbers;
  for (const std::string& stream : estate.stored().places()) {
    if (!places_.contains(stream)) {
      co_await append_frame();
      places_[stream] = place_for(log_.frame(), stream, log_.frame().clock(), builder_.for_all());
      co_await append_frame();
    }
    numbers.push_back(places_[stream]);
  }
  estate.set_places(std::move(numbers));
}

Task<bool> Rebuilding::copy_records(Estate& estate, std::vector<std::string_view> records,
                                    bool is_last) {
  const Nanos clock = log_.frame().clock();
  builder_.set_room(broker_.connection().max_payload, log_.frame());
  const std::size_t part_bytes = builder_.room() / 2;
  bool is_whole = true;
  ByteWriter bequest;
  ByteWriter part;
  for (const std::string_view record : records) {
    ByteReader in(record);
    in.sized();
    const KeyHead head = KeyHead::unpack(in);
    if (!is_last && !head.is_dormant && (!is_settled(head.status) || head.last_outcome >= clock)) {
      is_whole = false;
      continue;
    }
    bequest.clear();
    const std::optional<std::uint32_t> shard = estate.bequeath(record, bequest);
    for (std::size_t at = 0; shard && at < bequest.size(); at += part_bytes) {
      part.clear();
      write_bequest(part, clock, bequest.view().substr(at, part_bytes), at == 0,
                    at + part_bytes >= bequest.size());
      while (!builder_.add({RecordKind::kBequest, 0, *shard}, part.view(), {}))
        co_await append_frame();
    }
  }
  co_return is_whole;
}

Task<> Rebuilding::append_frame() {
  if (builder_.empty()) co_return;
  builder_.move_into(log_.frame());
  co_await log_.append();
}

Task<> Rebuilding::hand_over() {
  const Rule& rule = *rebuild_.rule;
  pb::HandOverRecord common;
  common.set_sealed(kNever);
  for (const LoggedFrame& end : ends_)
    common.set_sealed(std::min(common.sealed(), end.frame.clock()));
  const std::vector<std::string> changes = changes_in_reading(*before_, rule);
  for (std::size_t source = 0; source < rule.sources.size(); ++source) {
    if (common.sealed() < ceiling_ || has_line_on(changes, rule.sources[source]))
      common.set_altered(common.altered() | source_bit(source));
  }
  // All in one frame, since the silence ends with it.
  pb::Frame& frame = log_.frame();
  frame.clear_sections();
  frame.clear_for_all();
  for (std::uint32_t shard = router_.names.partition; shard < rule.shards;
       shard += rule.partitions) {
    const SnapshotStore store(broker_, names_of(*before_), shard);
    const StoredManifest last = co_await store.newest();
    if (shard < before_->shards &&
        last.manifest.position().sequence() < ends_[shard % before_->partitions].sequence)
      throw try_again("a snapshot that was just seen is not there");
    ChainHead head = stored_head(last.manifest.published(), last.manifest.chain());
    if (head.number == 0) head = co_await inherited_head(broker_, names_of(*before_), shard);
    pb::HandOverRecord own = common;
    own.set_number(head.number);
    own.set_link(stored_link(head));
    for (const pb::EarlierRejections& earlier : rebuild_.rejections) {
      if (earlier.shard() == shard) *own.add_rejections() = earlier;
    }
    ByteWriter record;
    write_hand_over(record, frame.clock(), own);
    pb::Section& section = *frame.add_sections();
    section.set_shard(shard);
    section.set_records(std::string(record.view()));
  }
  frame.clear_silence();
  co_await log_.append();
}

}  // namespace recon
