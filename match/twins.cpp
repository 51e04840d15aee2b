#include "match/twins.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "engine/content.h"
#include "engine/terms.h"
#include "match/item_sort.h"
#include "match/items.h"
#include "match/multiset.h"

namespace recon {
namespace {

// The bytes of a RankedEvent, sorted by key.
struct KeyedEvent {
  PackedEvent event;
  std::uint64_t rank = 0;
  std::string_view bytes;

  static KeyedEvent first(std::string_view items) {
    const RankedEvent ranked = RankedEvent::first(items);
    return {PackedEvent::unpack(first_record(ranked.record()).payload), ranked.rank, ranked.bytes};
  }
  bool operator<(const KeyedEvent& other) const {
    return std::tie(event.key, rank) < std::tie(other.event.key, other.rank);
  }
};

template <typename Visit>
void for_each_event(const Scratch& scratch, const ItemRun& run, const Visit& visit) {
  for (RunReader<KeyedEvent> reader(scratch, run); reader.next();) visit(reader.item());
}

// Visits the events of one key after another, from sorted runs.
template <typename Visit>
void for_each_key(const Scratch& scratch, std::span<const ItemRun> runs, const Visit& visit) {
  std::string items;
  std::vector<KeyedEvent> events;
  const auto end_key = [&] {
    events.clear();
    for (std::string_view rest = items; !rest.empty();) {
      rest.remove_prefix(events.emplace_back(KeyedEvent::first(rest)).bytes.size());
    }
    visit(events);
    items.clear();
  };
  merge_runs<KeyedEvent>(scratch, runs, [&](const KeyedEvent& next) {
    if (!items.empty() && next.event.key != KeyedEvent::first(items).event.key) end_key();
    items += next.bytes;
  });
  if (!items.empty()) end_key();
}

// Every key that has twins, and by chance a few others. It spares most events a sort.
class Suspects {
 public:
  Suspects(const ItemRuns& events, const Scratch& scratch) {
    constexpr std::uint64_t kBitsPerEvent = 64;
    std::uint64_t bits = 1;
    for (const ItemRun& run : events) bits += kBitsPerEvent * run.items;
    bits = std::bit_floor(std::min<std::uint64_t>(bits, 2 * scratch.plan().engine_bytes));
    keys_.resize(bits);
    std::vector<bool> seen(bits);
    for (const ItemRun& run : events) {
      for_each_event(scratch, run, [&](const KeyedEvent& each) {
        const std::size_t bit = bit_of(each.event.key, 2 + each.event.source);
        if (seen[bit]) keys_[bit_of(each.event.key, 1)] = true;
        seen[bit] = true;
      });
    }
  }

  [[nodiscard]] bool has(const KeyedEvent& each) const { return keys_[bit_of(each.event.key, 1)]; }

 private:
  [[nodiscard]] std::size_t bit_of(std::string_view key, std::uint64_t seed) const {
    return hash_bytes(key, seed) & (keys_.size() - 1);
  }

  std::vector<bool> keys_;
};

bool has_twins(const std::vector<KeyedEvent>& events) {
  SourceSet sources = 0;
  for (const KeyedEvent& each : events) sources |= source_bit(each.event.source);
  return static_cast<std::size_t>(std::popcount(sources)) < events.size();
}

}  // namespace

ItemRun take_out_twins(ItemRuns& events, Scratch& scratch) {
  const Suspects suspects(events, scratch);
  ItemSorter<KeyedEvent> sorter(scratch);
  for (const ItemRun& run : events) {
    for_each_event(scratch, run, [&](const KeyedEvent& each) {
      if (!suspects.has(each)) return;
      sorter.out().raw(each.bytes);
      sorter.end_item();
    });
  }
  const std::size_t chunk_bytes = scratch.plan().chunk_bytes(scratch.plan().open_runs);
  RunWriter twins(scratch, chunk_bytes);
  RunWriter others(scratch, chunk_bytes);
  for_each_key(scratch, fewer_runs<KeyedEvent>(scratch, sorter.finish_here()),
               [&](const std::vector<KeyedEvent>& key) {
                 RunWriter& run = has_twins(key) ? twins : others;
                 for (const KeyedEvent& each : key) run.add(each.bytes);
               });
  ItemRun found = twins.finish();
  if (found.items == 0) return found;

  ItemRuns left = {others.finish()};
  left.back().is_sorted = false;
  for (const ItemRun& run : events) {
    for_each_event(scratch, run, [&](const KeyedEvent& each) {
      if (!suspects.has(each)) others.add(each.bytes);
    });
    left.emplace_back(others.finish()).is_sorted = run.is_sorted;
  }
  std::erase_if(left, [](const ItemRun& run) { return run.items == 0; });
  events = std::move(left);
  return found;
}

void judge_twins(const MatchJob& job, const ItemRun& twins, const Scratch& scratch, Totals& totals,
                 Listener& listener) {
  std::uint64_t number =
      std::accumulate(totals.outcomes.begin(), totals.outcomes.end(), std::uint64_t{0});
  for_each_key(scratch, {&twins, 1}, [&](const std::vector<KeyedEvent>& key) {
    RowMultisets rows(job);
    for (const KeyedEvent& each : key) {
      rows.add(each.event);
      ++totals.events[job.rule->sources[each.event.source].name].of(EventResult::kAccepted);
    }
    const OutcomeHeading heading{.number = ++number, .status = rows.judge(), .revision = 1};
    ++totals.keys.of(heading.status);
    ++totals.outcomes.of(heading.status);
    for (const std::string& field : rows.differing_fields()) ++totals.differences[field];
    if (!listener.wants(heading)) return;
    Outcome outcome{.heading = heading, .key = std::string(key.front().event.key)};
    rows.describe(outcome);
    listener.on_outcome(outcome);
  });
}

}  // namespace recon
