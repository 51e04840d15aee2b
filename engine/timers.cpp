#include "engine/timers.h"

#include <algorithm>

namespace recon {
namespace {

constexpr int kBucketBits = 28;

}  // namespace

void Timers::set(std::uint32_t slot, Nanos due) {
  if (slot >= due_.size()) due_.resize(slot + 1, kNever);
  if (due >= std::exchange(due_[slot], due)) return;
  insert(slot);
  update_earliest();
}

void Timers::compact() {
  buckets_.clear();
  present_ = {};
  for (std::uint32_t slot = 0; slot < due_.size(); ++slot) insert(slot);
  update_earliest();
}

Nanos Timers::take_earliest(Nanos limit, std::vector<std::uint32_t>& slots) {
  Nanos time = kNever;
  for (slots.clear(); slots.empty() && earliest_ < limit; update_earliest()) {
    if (present_.empty()) {
      open_next_bucket();
      continue;
    }
    time = present_.top().first;
    while (!present_.empty() && present_.top().first == time) {
      const std::uint32_t slot = present_.top().second;
      present_.pop();
      if (due_[slot] == time) {
        slots.push_back(slot);
        due_[slot] = kNever;
      } else {
        insert(slot);
      }
    }
  }
  return time;
}

void Timers::insert(std::uint32_t slot) {
  const Nanos due = due_[slot];
  if (due == kNever) return;
  if (due >> kBucketBits <= present_bucket_) {
    present_.emplace(due, slot);
  } else if (!buckets_.empty() && buckets_.rbegin()->first == due >> kBucketBits) {
    buckets_.rbegin()->second.push_back(slot);
  } else {
    buckets_[due >> kBucketBits].push_back(slot);
  }
}

void Timers::open_next_bucket() {
  present_bucket_ = buckets_.begin()->first;
  std::vector<std::uint32_t> slots = std::move(buckets_.begin()->second);
  buckets_.erase(buckets_.begin());
  std::erase_if(slots, [this](std::uint32_t slot) { return due_[slot] == kNever; });
  // A time that was brought forward has two entries, and here they become one again.
  std::sort(slots.begin(), slots.end());
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
  for (const std::uint32_t slot : slots) insert(slot);
}

void Timers::update_earliest() {
  if (!present_.empty()) {
    earliest_ = present_.top().first;
  } else {
    earliest_ = buckets_.empty() ? kNever : buckets_.begin()->first << kBucketBits;
  }
}

}  // namespace recon
