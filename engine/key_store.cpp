#include "engine/key_store.h"

namespace recon {

KeyState* KeyStore::open(std::string_view key) {
  key_ = key;
  hash_ = KeyTable::hash_of(key);
  slot_ = table_.find(key, hash_);
  return slot_ ? &open(*slot_) : nullptr;
}

KeyState& KeyStore::create(const KeyHead& head) {
  blank(head);
  return shown(false);
}

KeyState& KeyStore::blank(const KeyHead& head) {
  open_ = ordinary_.get();
  open_->reset(head, terms_of(head));
  return *open_;
}

KeyState& KeyStore::open(std::uint32_t slot) {
  slot_ = slot;
  ByteReader in(table_.record(slot));
  key_ = in.sized();
  if (in.done()) {
    open_ = large_.at(slot).state.get();
    return shown(false);
  }
  KeyState& state = blank(KeyHead::unpack(in));
  state.unpack_sources(in, terms_of(state.head));
  return shown(false);
}

std::uint32_t KeyStore::save() {
  shown(true);
  if (slot_ && open_ != ordinary_.get()) {
    open_->own_bytes();
    measure(large_.at(*slot_));
    return *slot_;
  }
  const bool is_large = open_->is_large();
  packed_.clear();
  packed_.sized(key_);
  if (is_large) {
    open_->own_bytes();
  } else {
    open_->pack(packed_);
  }
  if (slot_) {
    table_.replace(*slot_, packed_.view());
  } else {
    slot_ = table_.insert(hash_, packed_.view());
  }
  if (is_large) measure(large_[*slot_] = {std::exchange(ordinary_, std::make_unique<KeyState>())});
  return *slot_;
}

// A restored key is packed however large it is, and must not be unpacked for each duplicate.
void KeyStore::close_unchanged() {
  if (open_->is_large()) save();
}

void KeyStore::measure(Large& large) {
  large_bytes_ -= large.bytes;
  large.bytes = large.state->rough_bytes();
  large_bytes_ += large.bytes;
}

void KeyStore::erase(std::uint32_t slot) {
  table_.erase(slot);
  if (const auto large = large_.find(slot); large != large_.end()) {
    large_bytes_ -= large->second.bytes;
    large_.erase(large);
  }
}

KeyHead KeyStore::head(std::uint32_t slot) const {
  ByteReader in(table_.record(slot));
  in.sized();
  return in.done() ? large_.at(slot).state->head : KeyHead::unpack(in);
}

std::string_view KeyStore::prefetch(std::string_view records) const {
  std::array<std::uint32_t, KeyTable::kMostPrefetched> hashes{};
  std::size_t count = 0;
  for (std::size_t seen = 0; seen < hashes.size() && !records.empty(); ++seen) {
    const RecordView record = first_record(records);
    if (const RecordView own = unwrapped(record); own.kind == RecordKind::kEvent) {
      hashes[count++] = KeyTable::hash_of(PackedEvent::key_of(own.payload));
    }
    records.remove_prefix(record.size());
  }
  table_.prefetch(std::span(hashes).first(count));
  return records;
}

KeyHead KeyStore::head_of(std::string_view record) const {
  ByteReader in(record);
  in.sized();
  const KeyHead head = KeyHead::unpack(in);
  (void)terms_of(head);
  return head;
}

std::string_view KeyStore::packed_record(std::uint32_t slot) const {
  return large_.contains(slot) ? std::string_view() : table_.record(slot);
}

std::string_view KeyStore::any_record(std::uint32_t slot, Detail detail,
                                      ByteWriter& scratch) const {
  const auto large = large_.find(slot);
  if (large == large_.end()) return table_.record(slot);
  scratch.clear();
  scratch.raw(table_.record(slot));
  large->second.state->pack(scratch, detail);
  return scratch.view();
}

void KeyStore::pack_all(ByteWriter& out) const {
  ByteWriter whole;
  for (std::uint32_t slot = 0; slot < table_.slot_count(); ++slot) {
    if (!is_free(slot)) out.sized(any_record(slot, Detail::kWhole, whole));
  }
}

std::uint32_t KeyStore::restore(std::string_view record) {
  (void)head_of(record);
  const std::string_view key = ByteReader(record).sized();
  const std::uint32_t hash = KeyTable::hash_of(key);
  if (table_.find(key, hash)) ByteReader::fail();
  return table_.insert(hash, record);
}

const Terms& KeyStore::terms_of(const KeyHead& head) const {
  if (head.terms >= terms_.size() || !terms_[head.terms]) ByteReader::fail();
  return *terms_[head.terms];
}

}  // namespace recon
