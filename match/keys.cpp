#include "match/keys.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "engine/content.h"
#include "match/items.h"

namespace recon {
namespace {

constexpr std::size_t kPrefetchKeys = 8;

// Links each event to the next that has the same key. The events' bytes must outlive it.
class KeyChains {
 public:
  explicit KeyChains(std::size_t events) : table_(std::bit_ceil(events + events / 4 + 1)) {
    links_.reserve(events + 1);
    links_.emplace_back();
  }

  // Meanwhile fetches what comes `next`: each item's length leads to the following one, so cold
  // memory would be awaited a line at a time.
  [[gnu::flatten]] void add(std::string_view items, std::string_view next) {
    auto added = static_cast<std::uint32_t>(links_.size() - 1);
    hashes_.clear();
    while (!items.empty()) {
      for (int line = 0; line < 2 && next.size() >= kCacheLine; ++line) {
        __builtin_prefetch(next.data(), 0, 2);
        next.remove_prefix(kCacheLine);
      }
      const RankedEvent event = RankedEvent::first(items);
      items.remove_prefix(event.bytes.size());
      links_.push_back({event.bytes.data(), static_cast<std::uint32_t>(event.bytes.size())});
      // The upper half chose the group.
      const auto hash = hashes_.emplace_back(static_cast<std::uint32_t>(hash_bytes(event.key())));
      __builtin_prefetch(&table_[hash & (table_.size() - 1)]);
    }
    for (const std::uint32_t hash : hashes_) {
      std::uint32_t& last = last_of(++added, hash);
      if (last == kNone) {
        firsts_.push_back(added);
      } else {
        links_[last].next = added;
      }
      last = added;
    }
  }

  [[gnu::flatten]] void pass_on(KeyVisitor visit) const {
    std::vector<RankedEvent> events;
    for (std::size_t key = 0; key < firsts_.size(); ++key) {
      if (key + kPrefetchKeys < firsts_.size()) prefetch(firsts_[key + kPrefetchKeys]);
      events.clear();
      for (std::uint32_t at = firsts_[key]; at != kNone; at = links_[at].next)
        events.push_back(event(at));
      if (!std::is_sorted(events.begin(), events.end())) std::sort(events.begin(), events.end());
      visit(events);
    }
  }

 private:
  static constexpr std::uint32_t kNone = 0;

  struct Link {
    const char* bytes = nullptr;
    std::uint32_t size = 0;
    std::uint32_t next = kNone;
  };
  struct Entry {
    std::uint32_t hash = 0;
    std::uint32_t last = kNone;
  };

  [[nodiscard]] RankedEvent event(std::uint32_t link) const {
    return RankedEvent::first({links_[link].bytes, links_[link].size});
  }

  void prefetch(std::uint32_t first) const {
    for (std::uint32_t at = first; at != kNone; at = links_[at].next) {
      __builtin_prefetch(links_[at].bytes);
      __builtin_prefetch(links_[at].bytes + links_[at].size - 1);
    }
  }

  std::uint32_t& last_of(std::uint32_t link, std::uint32_t hash) {
    for (std::size_t at = hash;; ++at) {
      Entry& entry = table_[at & (table_.size() - 1)];
      if (entry.last == kNone ||
          (entry.hash == hash && event(entry.last).key() == event(link).key())) {
        entry.hash = hash;
        return entry.last;
      }
    }
  }

  std::vector<Entry> table_;  // never full
  std::vector<Link> links_;
  std::vector<std::uint32_t> firsts_;
  std::vector<std::uint32_t> hashes_;  // of the items that are being added
};

}  // namespace

void gather_keys(const Scratch& scratch, std::span<const ItemRun> runs, KeyVisitor visit) {
  std::size_t events = 0;
  for (const ItemRun& run : runs) events += run.items;
  KeyChains chains(events);
  std::deque<std::string> loaded;
  std::vector<std::pair<RankedEvent, std::string_view>> chunks;
  for (const ItemRun& run : runs) {
    for (const Chunk& chunk : run.chunks) {
      const std::string_view items = scratch.load(chunk, loaded.emplace_back());
      chunks.emplace_back(RankedEvent::first(items), items);
    }
  }
  // A key's events are mostly close in time, so this way its last one is still in the cache.
  std::ranges::sort(chunks, std::less(), [](const auto& chunk) { return chunk.first; });
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    chains.add(chunks[i].second, i + 1 < chunks.size() ? chunks[i + 1].second : "");
  }
  chains.pass_on(visit);
}

}  // namespace recon
