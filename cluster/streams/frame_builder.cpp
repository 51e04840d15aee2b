#include "cluster/streams/frame_builder.h"

#include <algorithm>

#include "base/text.h"
#include "engine/record_proto.h"
#include "engine/stored.h"
#include "runtime/broker.h"

namespace recon {
namespace {

constexpr std::size_t kMaxFrameBytes = std::size_t{512} << 10;

std::size_t largest_frame(std::size_t max_payload) {
  return std::min(kMaxFrameBytes, Connection{.max_payload = max_payload}.max_stored());
}

// Writes what stands in for a record that is larger than `room`.
void write_cut_to_fit(ByteWriter& out, const RecordView& record, std::size_t room,
                      Rejected otherwise) {
  Rejected rejected = std::move(otherwise);
  pb::RejectedRecord stored;
  if (record.kind == RecordKind::kRejected && stored.ParseFromString(std::string(record.payload))) {
    rejected = from_proto(stored);
  }
  rejected.truncated = true;
  ByteWriter whole;
  write_rejected(whole, record.time, rejected);
  const std::size_t excess = whole.size() - std::min(whole.size(), room);
  const std::size_t of_payload = std::min(excess, rejected.payload.size());
  const std::size_t of_reason = std::min(excess - of_payload, rejected.reason.size());
  rejected.payload.resize(rejected.payload.size() - of_payload);
  rejected.reason.resize(utf8_prefix(rejected.reason, rejected.reason.size() - of_reason).size());
  write_rejected(out, record.time, rejected);
}

}  // namespace

FrameBuilder::FrameBuilder(RulePtr rule, std::uint32_t partition)
    : rule_(std::move(rule)),
      first_shard_(partition),
      sections_(rule_->shards),
      filtered_(rule_->sources.size()) {}

void FrameBuilder::set_room(std::size_t max_payload, const pb::Frame& frame) {
  std::size_t overhead = 320 + 12 * std::size_t{rule_->shards};  // with the message's headers
  for (const pb::Cursor& cursor : frame.cursors()) overhead += 80 + cursor.stream().size();
  for (const pb::Place& place : frame.command_places()) overhead += 16 + place.stream().size();
  if (frame.has_load()) overhead += 32 + frame.load().ByteSizeLong();
  const std::size_t size = largest_frame(max_payload);
  room_ = std::max(least_room(max_payload), size - std::min(size, overhead));
}

std::size_t FrameBuilder::least_room(std::size_t max_payload) {
  return largest_frame(max_payload) / 2;
}

bool FrameBuilder::add(const DecodedRecords::Entry& entry, std::string_view record, Origin origin) {
  if (entry.shard == DecodedRecords::kAllShards) [[unlikely]] {
    if (lead_from_) return false;
    const RecordView view = first_record(record);
    if (view.kind == RecordKind::kGap)
      return add_gap(view.time, from_proto(parse_message<pb::GapRecord>(view.payload, "a gap")));
    if (!empty()) return false;
    for_all_.raw(record);
    return true;
  }
  const std::size_t most = std::min(room_, target_);
  if (for_all_.size() > 0 || (bytes_ > 0 && bytes_ + record.size() > most)) return false;
  if (entry.kind == RecordKind::kFiltered) {
    bytes_ += filtered_[entry.source]++ == 0 ? 2 * RecordView::kHeaderBytes : 0;
    return true;
  }
  if (lead_from_) return add_ahead(entry.shard, record, *lead_from_);
  bytes_ += record.size();
  if (record.size() <= room_) {
    sections_[entry.shard].raw(record);
  } else {
    const RecordView view = first_record(record);
    Rejected too_large{rule_->sources[entry.source].name, origin,
                       "what is kept of this message does not fit the NATS server's max_payload"};
    write_cut_to_fit(sections_[entry.shard], view, room_, std::move(too_large));
  }
  return true;
}

bool FrameBuilder::add_ahead(std::uint32_t shard, std::string_view record, Nanos clock) {
  const RecordView own = first_record(record);
  const std::size_t size = RecordView::kHeaderBytes + record.size();
  if ((own.kind != RecordKind::kEvent && own.kind != RecordKind::kRejected) ||
      bytes_ + size > room_)
    return false;
  write_ahead(sections_[shard], clock, record);
  bytes_ += size;
  return true;
}

bool FrameBuilder::add_group(const Group& group) {
  std::size_t size = 0;
  for (const auto& [shard, records] : group) size += records.size();
  if (for_all_.size() > 0 || bytes_ + size > room_) return false;
  for (const auto& [shard, records] : group) sections_[shard].raw(records.view());
  bytes_ += size;
  return true;
}

bool FrameBuilder::add_gap(Nanos time, const Gap& gap) {
  if (!empty() || lead_from_) return false;
  write_gap(for_all_, time, gap);
  if (gap.kind == Gap::Kind::kLost) gap_streams_.push_back(gap.stream);
  return true;
}

void FrameBuilder::move_into(pb::Frame& frame) {
  for (std::uint32_t source = 0; source < filtered_.size(); ++source) {
    const std::uint64_t count = std::exchange(filtered_[source], 0);
    if (count > 0) write_filtered(sections_[first_shard_], frame.clock(), source, count);
  }
  frame.clear_sections();
  for (std::uint32_t shard = 0; shard < sections_.size(); ++shard) {
    const std::string_view records = sections_[shard].view();
    if (records.empty()) continue;
    pb::Section& section = *frame.add_sections();
    section.set_shard(shard);
    section.set_records(records.data(), records.size());
    sections_[shard].clear();
  }
  frame.set_for_all(for_all_.view().data(), for_all_.size());
  for_all_.clear();
  gap_streams_.clear();
  bytes_ = 0;
}

}  // namespace recon
