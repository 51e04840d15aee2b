#include "engine/cold_keys.h"

#include <algorithm>

#include "base/zstd_block.h"
#include "engine/columns.h"
#include "engine/key_state.h"
#include "engine/key_table.h"

namespace recon {
namespace {

constexpr std::size_t kCountBytes = sizeof(std::uint32_t);
constexpr std::size_t kEntryBytes = 2 * sizeof(std::uint32_t);
constexpr std::size_t kIndexBytesOfKey = 6;
constexpr std::uint32_t kKeysTakenAtOnce = 64;
constexpr std::size_t kSegmentsRewrittenAtOnce = 64;

std::string_view key_of(std::string_view record) { return ByteReader(record).sized(); }

KeyHead head_in(std::string_view record) {
  ByteReader in(record);
  in.sized();
  return KeyHead::unpack(in);
}

bool is_settled_key(const ColdKeys::Key& key) { return is_settled(head_in(key.record).status); }

// The first keys that come to no more than `most` bytes as a plain segment.
std::span<ColdKeys::Key> first_keys(std::span<ColdKeys::Key> keys, std::size_t most) {
  std::size_t size = 0;
  for (std::size_t bytes = kCountBytes; size < keys.size(); ++size) {
    bytes += kEntryBytes + keys[size].record.size();
    if (bytes > most) break;
  }
  return keys.first(size);
}

void pack_segment(std::span<const ColdKeys::Key> keys, ByteWriter& out) {
  out.clear();
  out.fixed(static_cast<std::uint32_t>(keys.size()));
  std::uint32_t end = 0;
  for (const ColdKeys::Key& key : keys) {
    out.fixed(KeyTable::hash_of(key_of(key.record)));
    out.fixed(end += static_cast<std::uint32_t>(key.record.size()));
  }
  for (const ColdKeys::Key& key : keys) out.raw(key.record);
}

// Makes it plain. No count of keys begins as zstd's mark does.
void unpack_segment(std::string& bytes) {
  if (!is_packed_by_zstd(bytes)) return;
  std::vector<std::size_t> ends;
  const std::string records = Columns::unpack(bytes, ends);
  std::vector<ColdKeys::Key> keys;
  keys.reserve(ends.size());
  for (std::size_t start = 0; const std::size_t end : ends) {
    keys.push_back({.record = std::string_view(records).substr(start, end - start)});
    start = end;
  }
  ByteWriter plain;
  pack_segment(keys, plain);
  bytes = plain.view();
}

}  // namespace

class ColdKeys::View {
 public:
  explicit View(std::string_view bytes) {
    ByteReader in(bytes);
    size_ = in.fixed<std::uint32_t>();
    entries_ = in.raw(size_ * kEntryBytes);
    records_ = in.rest();
  }

  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] std::uint32_t hash(std::uint32_t key) const { return word(2 * std::size_t{key}); }
  [[nodiscard]] std::string_view record(std::uint32_t key) const {
    const std::uint32_t start = key == 0 ? 0 : word(2 * std::size_t{key} - 1);
    const std::uint32_t end = word(2 * std::size_t{key} + 1);
    if (start > end || end > records_.size()) ByteReader::fail();
    return records_.substr(start, end - start);
  }

 private:
  [[nodiscard]] std::uint32_t word(std::size_t index) const {
    std::uint32_t value = 0;
    std::memcpy(&value, entries_.data() + index * sizeof value, sizeof value);
    return value;
  }

  std::uint32_t size_ = 0;
  std::string_view entries_;
  std::string_view records_;
};

std::size_t ColdKeys::memory_bytes() const { return count_ * kIndexBytesOfKey; }

bool ColdKeys::can_hold(std::string_view record) const {
  return kCountBytes + kEntryBytes + record.size() <= options_.segment_bytes;
}

bool ColdKeys::has_room_for(std::size_t segments) const {
  return segments_.size() - free_places_.size() + segments <= 1U << ColdIndex::kSegmentBits;
}

void ColdKeys::add(std::span<Key> keys, std::uint32_t edition) {
  grow_index(count_ + keys.size());
  const auto settled = edition < 2
                           ? keys.end()
                           : std::partition(keys.begin(), keys.end(), std::not_fn(is_settled_key));
  add_segments({keys.begin(), settled}, false);
  add_segments({settled, keys.end()}, true);
}

void ColdKeys::add_segments(std::span<Key> keys, bool as_columns) {
  // Equal bytes on every node let one owner use the segments that another has stored.
  std::sort(keys.begin(), keys.end(), [](const Key& a, const Key& b) {
    return a.due != b.due ? a.due < b.due : a.record < b.record;
  });
  ByteWriter plain;
  while (!keys.empty()) {
    // LMDB rounds a segment up to pages, so a larger one wastes less.
    std::span<Key> taken = first_keys(keys, (as_columns ? 2 : 1) * options_.segment_bytes);
    std::string packed = as_columns ? pack_columns(taken) : "";
    if (packed.size() > options_.segment_bytes) {
      taken = first_keys(keys, options_.segment_bytes);
      packed = pack_columns(taken);
    }
    pack_segment(taken, plain);
    const std::string_view stored =
        as_columns && packed.size() < plain.size() ? packed : plain.view();
    const std::uint64_t id = hash_bytes(stored);
    options_.store->put(id, stored);
    const auto size = static_cast<std::uint32_t>(taken.size());
    adopt({.id = id, .due = keys.front().due, .size = size, .live = size}, View(plain.view()));
    keys = keys.subspan(size);
  }
}

std::string ColdKeys::pack_columns(std::span<const Key> keys) const {
  Columns columns;
  std::vector<const char*> cuts;
  std::vector<std::string> records(keys.size());
  for (std::size_t key = 0; key < keys.size(); ++key) {
    cuts.clear();
    cut_(records[key].assign(keys[key].record), cuts);
    columns.add(records[key], cuts);
  }
  return columns.pack();
}

std::optional<std::string_view> ColdKeys::find(std::string_view key, bool takes) {
  std::optional<std::string_view> record;
  if (count_ == 0) return record;
  const std::uint32_t hash = KeyTable::hash_of(key);
  index_.find(hash, [&](std::uint32_t place) {
    const View view = read(segments_[place].id);
    for (std::uint32_t each = 0; each < view.size(); ++each) {
      if (view.hash(each) != hash || segments_[place].is_dead(each)) continue;
      if (key_of(view.record(each)) != key) continue;
      record = view.record(each);
      if (takes) kill(place, each, hash);
      return true;
    }
    return false;
  });
  return record;
}

void ColdKeys::take_next_due(Receiver receive) {
  take_from(by_due_.begin()->second, kKeysTakenAtOnce, receive);
}

void ColdKeys::take_sparse(Receiver receive) {
  std::size_t left = kSegmentsRewrittenAtOnce;
  for (std::uint32_t place = 0; place < segments_.size() && left > 0; ++place) {
    const Segment& segment = segments_[place];
    if (segment.live == 0 || segment.live * 4 >= segment.size) continue;
    take_from(place, segment.live, receive);
    --left;
  }
}

void ColdKeys::mark_all() {
  for (const auto& [due, place] : by_due_) marked_places_.push_back(place);
}

bool ColdKeys::take_marked(Receiver receive) {
  if (marked_places_.empty()) return false;
  const std::uint32_t place = marked_places_.back();
  marked_places_.pop_back();
  take_from(place, segments_[place].live, receive);
  return true;
}

void ColdKeys::take_from(std::uint32_t place, std::uint32_t most, Receiver receive) {
  const View view = read(segments_[place].id);
  for (std::uint32_t key = 0; segments_[place].live > 0; ++key) {
    if (segments_[place].is_dead(key)) continue;
    if (most-- == 0) return set_due(place, due_of_(view.record(key)));
    kill(place, key, view.hash(key));
    receive(view.record(key));
  }
}

void ColdKeys::for_each_segment(
    absl::FunctionRef<void(std::uint64_t, const std::string&)> visit) const {
  for (const Segment& segment : segments_) {
    if (segment.live > 0) visit(segment.id, segment.dead);
  }
}

void ColdKeys::for_each_segment_with_breaks(
    absl::FunctionRef<void(std::uint64_t, const std::string&)> visit) const {
  for (const Segment& segment : segments_) {
    if (segment.has_breaks) visit(segment.id, segment.dead);
  }
}

void ColdKeys::for_each_live(std::string& bytes, const std::string& dead, Receiver show) {
  unpack_segment(bytes);
  const View view(bytes);
  const Segment segment{.dead = dead};
  for (std::uint32_t key = 0; key < view.size(); ++key) {
    if (!segment.is_dead(key)) show(view.record(key));
  }
}

void ColdKeys::restore(std::uint64_t id, const std::string& dead, Receiver show) {
  grow_index(count_ + read(id).size());
  const View view = read(id);
  if (!has_room_for(1) || (!dead.empty() && dead.size() != (view.size() + 7) / 8)) {
    ByteReader::fail();
  }
  Segment segment{.id = id, .size = view.size(), .dead = dead};
  for (std::uint32_t key = 0; key < view.size(); ++key) {
    if (segment.is_dead(key)) continue;
    show(view.record(key));
    if (segment.live++ == 0) segment.due = due_of_(view.record(key));
  }
  if (segment.live > 0) adopt(std::move(segment), view);
}

ColdKeys::View ColdKeys::read(std::uint64_t id) {
  for (const Cached& cached : cache_) {
    if (cached.id == id) return View(cached.bytes);
  }
  Cached& cached = cache_[next_cached_++ % cache_.size()];
  cached.id.reset();
  if (options_.store == nullptr || !options_.store->get(id, cached.bytes) ||
      hash_bytes(cached.bytes) != id) {
    throw Damaged("keys that were moved to the disk are missing or damaged");
  }
  unpack_segment(cached.bytes);
  cached.id = id;
  return View(cached.bytes);
}

void ColdKeys::adopt(Segment segment, const View& view) {
  if (free_places_.empty()) {
    free_places_.push_back(static_cast<std::uint32_t>(segments_.size()));
    segments_.emplace_back();
  }
  const std::uint32_t place = free_places_.back();
  free_places_.pop_back();
  for (std::uint32_t key = 0; key < view.size() && !segment.has_breaks; ++key)
    segment.has_breaks = head_in(view.record(key)).is_listed();
  count_ += segment.live;
  by_due_.emplace(segment.due, place);
  segments_[place] = std::move(segment);
  index(place, view);
}

void ColdKeys::index(std::uint32_t place, const View& view) {
  for (std::uint32_t key = 0; key < view.size(); ++key) {
    if (!segments_[place].is_dead(key)) index_.add(view.hash(key), place);
  }
}

void ColdKeys::grow_index(std::uint64_t keys) {
  if (!index_.is_crowded(keys)) return;
  index_.reset(keys);
  for (std::uint32_t place = 0; place < segments_.size(); ++place) {
    if (segments_[place].live > 0) index(place, read(segments_[place].id));
  }
}

void ColdKeys::kill(std::uint32_t place, std::uint32_t key, std::uint32_t hash) {
  Segment& segment = segments_[place];
  segment.dead.resize((segment.size + 7) / 8);
  segment.dead[key / 8] = static_cast<char>(segment.dead[key / 8] | 1 << (key % 8));
  index_.remove(hash, place);
  if (--count_ == 0) index_.reset(0);
  if (--segment.live > 0) return;
  by_due_.erase({segment.due, place});
  segment = {};
  free_places_.push_back(place);
}

void ColdKeys::set_due(std::uint32_t place, Nanos due) {
  by_due_.erase({std::exchange(segments_[place].due, due), place});
  by_due_.emplace(due, place);
}

}  // namespace recon
