// Which keys leave memory, and how they come back.
#include <algorithm>
#include <bit>

#include "engine/engine_impl.h"

namespace recon {
namespace {

// Beside its record: a slot, an index entry, a timer, and the slack of the tables that hold them.
constexpr std::size_t kOverheadBytesOfKey = 64;
// Fewer would fill the store with small segments.
constexpr std::size_t kLeastSegmentsCooled = 4;

}  // namespace

std::size_t Engine::Impl::memory_bytes() const {
  return keys_.bytes() + keys_.count() * kOverheadBytesOfKey;
}

void Engine::Impl::cool(Nanos clock) {
  if (options_.cooling.store == nullptr) return;
  cold_.take_sparse([this](std::string_view record) { warm(record); });
  std::vector<Candidate> ripe = list_candidates();
  const Nanos soon = later(clock, options_.cooling.decided_age);
  std::erase_if(ripe, [&](const Candidate& key) { return key.ripe > clock || key.due <= soon; });
  evict(ripe, kLeastSegmentsCooled * options_.cooling.segment_bytes);
}

void Engine::Impl::relieve_memory() {
  if (options_.cooling.store == nullptr) return;
  const std::size_t limit = memory_limit_ - std::min(cold_.memory_bytes(), memory_limit_ / 4 * 3);
  if (memory_bytes() <= std::max(limit, unrelievable_bytes_)) return;
  std::vector<Candidate> all = list_candidates();
  const auto middle = all.begin() + static_cast<std::ptrdiff_t>((all.size() + 1) / 2);
  std::nth_element(all.begin(), middle, all.end(),
                   [](const Candidate& a, const Candidate& b) { return a.ripe < b.ripe; });
  all.erase(middle, all.end());
  evict(all, 0);
  // Large keys cannot leave, and must not cause a search after each event.
  unrelievable_bytes_ = memory_bytes() + memory_bytes() / 4 + options_.cooling.segment_bytes;
}

std::vector<Engine::Impl::Candidate> Engine::Impl::list_candidates() const {
  const CoolingOptions& cooling = options_.cooling;
  std::vector<Candidate> candidates;
  candidates.reserve(keys_.count());
  for (std::uint32_t slot = 0; slot < keys_.slot_count(); ++slot) {
    const std::string_view record = keys_.packed_record(slot);
    if (record.empty() || !cold_.can_hold(record) || pool_.holds(slot)) continue;
    const KeyHead head = keys_.head(slot);
    const Nanos due = next_timer_of(head);
    // Its timer waits for the passes. On the disk it would be due again at once.
    if (pairs_ && timers_.of(slot) != due) continue;
    const Nanos ripe =
        head.status == Status::kWaiting
            ? later(head.round_start, cooling.waiting_age)
            : later(std::max(head.round_start, head.last_outcome), cooling.decided_age);
    candidates.push_back({ripe, due, slot});
  }
  return candidates;
}

void Engine::Impl::evict(const std::vector<Candidate>& chosen, std::size_t least_bytes) {
  std::vector<ColdKeys::Key> leaving;
  leaving.reserve(chosen.size());
  std::size_t bytes = 0;
  for (const Candidate& key : chosen) {
    leaving.push_back({key.due, keys_.packed_record(key.slot)});
    bytes += leaving.back().record.size();
  }
  // With their directories, and however badly they pack, they take no more segments than this.
  const std::size_t most_segments = 4 * bytes / options_.cooling.segment_bytes + 2;
  if (chosen.empty() || bytes < least_bytes || !cold_.has_room_for(most_segments)) return;
  cold_.add(leaving, edition());
  for (const Candidate& key : chosen) {
    timers_.set(key.slot, kNever);
    keys_.erase(key.slot);
  }
  timers_.compact();
  unrelievable_bytes_ = 0;
}

void Engine::Impl::warm(std::string_view record) {
  const std::uint32_t slot = keys_.restore(record);
  timers_.set(slot, next_timer_of(keys_.head(slot)));
  if (pairs_) enter_pool(slot);
}

void Engine::Impl::unpack_key(std::string_view record, KeyState& key) const {
  const Terms& terms = *terms_[keys_.head_of(record).terms];
  ByteReader in(record);
  in.sized();
  key.reset(KeyHead::unpack(in), terms);
  key.unpack_sources(in, terms);
}

// After the key and the head, and in each source after its origins, its marks and its values.
void Engine::Impl::cut_key(std::string& record, std::vector<const char*>& cuts) {
  unpack_key(record, cut_);
  cut_.imply_digest(record, *terms_[cut_.head.terms]);
  cuts.push_back(ByteReader(record).sized().end());
  Content marks;
  for (SourceSet left = cut_.reported; left != 0; left &= left - 1) {
    const SourceState& source = cut_.sources[static_cast<std::size_t>(std::countr_zero(left))];
    const std::string_view held = source.held_bytes();
    cuts.insert(cuts.end(),
                {source.packed.data(), held.data(), marks.unpack(held, 0).data(), held.end()});
  }
}

void Engine::Impl::for_each_record(absl::FunctionRef<void(std::string_view record)> visit) {
  ByteWriter large;
  for (std::uint32_t slot = 0; slot < keys_.slot_count(); ++slot) {
    if (!keys_.is_free(slot)) visit(keys_.any_record(slot, Detail::kWhole, large));
  }
  std::string bytes;
  cold_.for_each_segment([&](std::uint64_t id, const std::string& dead) {
    if (!options_.cooling.store->get(id, bytes) || hash_bytes(bytes) != id) ByteReader::fail();
    ColdKeys::for_each_live(bytes, dead, visit);
  });
}

bool Engine::Impl::list_first_keys(absl::FunctionRef<bool(std::string_view record)> is_wanted,
                                   std::vector<std::string>& names) {
  // Each call looks through all keys, so there must be few.
  const std::size_t most = std::max<std::size_t>(100'000, (keys_.slot_count() + cold_.count()) / 4);
  const auto keep_first = [&] {
    std::ranges::sort(names);
    names.resize(std::min(names.size(), most));
  };
  for_each_record([&](std::string_view record) {
    if (is_wanted(record)) names.emplace_back(ByteReader(record).sized());
    if (names.size() == 2 * most) keep_first();
  });
  keep_first();
  std::ranges::reverse(names);
  return names.size() == most;
}

KeyState* Engine::Impl::open_key(std::string_view key) {
  if (KeyState* const hot = keys_.open(key); hot != nullptr || cold_.count() == 0) return hot;
  const auto record = cold_.take(key);
  if (!record) return nullptr;
  warm(*record);
  return keys_.open(key);
}

}  // namespace recon
