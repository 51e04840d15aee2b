#include "engine/key_table.h"

#include <algorithm>
#include <cstring>

namespace recon {

KeyTable::KeyTable() : index_(0, Hash{}, Equal{this}) {}

KeyTable::~KeyTable() {
  for (const Slot& slot : slots_) {
    if (size_class(slot.size) >= kSizeClasses) release(slot);
  }
}

std::optional<std::uint32_t> KeyTable::find(std::string_view key, std::uint32_t hash) const {
  const auto found = index_.find(Wanted{hash, key});
  return found == index_.end() ? std::nullopt : std::optional(found->slot);
}

void KeyTable::prefetch(std::span<const std::uint32_t> hashes) const {
  for (const std::uint32_t hash : hashes) index_.prefetch(AnyKey{hash});
  std::array<const Slot*, kMostPrefetched> slots{};
  std::size_t count = 0;
  for (const std::uint32_t hash : hashes) {
    const auto found = index_.find(AnyKey{hash});
    if (found != index_.end()) __builtin_prefetch(slots.at(count++) = &slots_[found->slot]);
  }
  for (const Slot* slot : std::span(slots).first(count)) {
    __builtin_prefetch(slot->bytes);
    __builtin_prefetch(slot->bytes + slot->size - 1);
  }
}

std::uint32_t KeyTable::insert(std::uint32_t hash, std::string_view record) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slot_count());
    slots_.emplace_back();
  }
  const std::uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[slot].hash = hash;
  replace(slot, record);
  index_.insert(Entry{hash, slot});
  return slot;
}

void KeyTable::replace(std::uint32_t slot, std::string_view record) {
  Slot& target = slots_[slot];
  if (size_class(record.size()) != size_class(target.size)) {
    char* const bytes = allocate(record.size());
    release(target);
    target.bytes = bytes;
  }
  record_bytes_ += record.size() - target.size;
  target.size = static_cast<std::uint32_t>(record.size());
  std::memcpy(target.bytes, record.data(), record.size());
}

void KeyTable::erase(std::uint32_t slot) {
  index_.erase(Entry{slots_[slot].hash, slot});
  record_bytes_ -= slots_[slot].size;
  release(slots_[slot]);
  slots_[slot] = {};
  free_slots_.push_back(slot);
  if (index_.empty()) give_back_memory();
}

void KeyTable::give_back_memory() {
  index_.rehash(0);
  slots_ = std::vector<Slot>();
  free_slots_ = std::vector<std::uint32_t>();
  blocks_.clear();
  free_records_ = {};
}

char* KeyTable::allocate(std::size_t size) {
  const std::size_t granules = size_class(size);
  const std::size_t bytes = granules * kGranule;
  if (granules >= kSizeClasses) return std::allocator<char>().allocate(bytes);
  if (char* const reused = free_records_[granules]) {
    std::memcpy(&free_records_[granules], reused, sizeof(char*));
    __builtin_prefetch(free_records_[granules]);
    return reused;
  }
  if (blocks_.empty() || blocks_.back().size() - block_used_ < bytes) {
    blocks_.emplace_back(std::size_t{4096} << std::min<std::size_t>(blocks_.size(), 6));
    block_used_ = 0;
  }
  block_used_ += bytes;
  return blocks_.back().data() + block_used_ - bytes;
}

void KeyTable::release(const Slot& slot) {
  const std::size_t granules = size_class(slot.size);
  if (granules >= kSizeClasses) {
    std::allocator<char>().deallocate(slot.bytes, granules * kGranule);
  } else if (granules > 0) {
    std::memcpy(slot.bytes, &free_records_[granules], sizeof(char*));
    free_records_[granules] = slot.bytes;
  }
}

}  // namespace recon
