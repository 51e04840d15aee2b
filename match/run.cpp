#include "match/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "base/parallel.h"
#include "base/progress_bar.h"
#include "base/terminal.h"
#include "engine/content.h"
#include "engine/engine.h"
#include "match/keys.h"
#include "match/numbers.h"
#include "match/twins.h"

namespace recon {
namespace {

constexpr std::size_t kFeedBytes = 16 * std::size_t{1024};

// The keys of about this much input fit in a core's cache.
constexpr std::uint64_t kGroupInputBytes = std::uint64_t{4} << 20;
constexpr std::uint64_t kMaxGroups = 128;

// The most that an engine needs for these events, which is when each has a key of its own.
std::uint64_t engine_bytes(std::span<const ItemRun> events) {
  constexpr std::uint64_t kBytesPerKey = 80;
  std::uint64_t bytes = 0;
  for (const ItemRun& run : events) bytes += run.bytes + run.items * kBytesPerKey;
  return bytes;
}

void make_room_for_passes(std::span<const ItemRun> fed) {
  std::vector<Chunk> chunks;
  for (const ItemRun& run : fed) chunks.insert(chunks.end(), run.chunks.begin(), run.chunks.end());
  Scratch::release(std::move(chunks));
}

// Decides the keys of one group.
class GroupMatcher {
 public:
  GroupMatcher(const MatchJob& job, Nanos end, const RowStyle& style, std::uint32_t group,
               Scratch& scratch)
      : job_(job), end_(end), style_(style), scratch_(scratch), rows_(style, group, scratch) {}

  void match(ItemRuns events) {
    const ItemRun twins = job_.compares_multisets ? take_out_twins(events, scratch_) : ItemRun{};
    if (!events.empty()) run_engines(std::move(events));
    judge_twins(job_, twins, scratch_, totals_, rows_);
  }

  [[nodiscard]] const Totals& totals() const { return totals_; }
  ItemRuns take_rows() { return rows_.finish(); }
  ItemRuns take_rejections() { return rows_.finish_rejections(); }

 private:
  void run_engines(ItemRuns unsorted) {
    if (can_go_key_by_key(unsorted)) {
      run_key_by_key(unsorted);
      return;
    }
    ItemSorter<RankedEvent> sorter(scratch_);
    for (ItemRun& run : unsorted) sorter.add(std::move(run));
    const ItemRuns events = fewer_runs<RankedEvent>(scratch_, sorter.finish_here());
    // The passes need all records of a scope at once.
    if (engine_bytes(events) <= scratch_.plan().engine_bytes || !job_.rule->passes.empty()) {
      run_engine(events);
      return;
    }
    if (style_.renumber) numbering_.emplace(rows_, scratch_);
    run_in_parts(events, 1);
    if (numbering_) numbering_->finish();
  }

  // Only outcomes' numbers need all keys in one order of time. A key's events are copied once more.
  [[nodiscard]] bool can_go_key_by_key(std::span<const ItemRun> events) const {
    const std::uint64_t limit = std::min<std::uint64_t>(scratch_.plan().engine_bytes / 2,
                                                        std::numeric_limits<std::uint32_t>::max());
    return !style_.renumber && job_.rule->passes.empty() && engine_bytes(events) <= limit;
  }

  void run_key_by_key(std::span<const ItemRun> events) {
    Engine engine = new_engine();
    gather_keys(scratch_, events, [&](std::string_view records) { engine.apply(records, rows_); });
    totals_ += engine.totals();
  }

  void run_in_parts(std::span<const ItemRun> events, std::uint64_t depth) {
    const ItemRuns parts = split_by_key(events, depth);
    // Keys spread evenly. What a part has beyond the smallest is a few busy keys, which no further
    // split would make smaller.
    const auto smallest = std::ranges::min_element(parts, {}, &ItemRun::bytes);
    const std::size_t limit = scratch_.plan().engine_bytes;
    const bool has_many_keys = engine_bytes({&*smallest, 1}) > limit / 2;
    for (const ItemRun& part : parts) {
      if (has_many_keys && engine_bytes({&part, 1}) > limit) {
        run_in_parts({&part, 1}, depth + 1);
      } else if (part.items > 0) {
        run_engine({&part, 1});
      }
    }
  }

  ItemRuns split_by_key(std::span<const ItemRun> events, std::uint64_t seed) {
    const MemoryPlan& plan = scratch_.plan();
    const std::size_t count =
        std::min<std::uint64_t>(engine_bytes(events) / plan.engine_bytes + 2, plan.open_runs);
    std::vector<RunWriter> writers(count, RunWriter(scratch_, plan.chunk_bytes(count)));
    merge_runs<RankedEvent>(scratch_, events, [&](const RankedEvent& event) {
      const std::string_view key = PackedEvent::key_of(first_record(event.record()).payload);
      writers[hash_bytes(key, seed) % count].add(event.bytes);
    });
    ItemRuns parts;
    for (RunWriter& writer : writers) parts.push_back(writer.finish());
    return parts;
  }

  void run_engine(std::span<const ItemRun> events) {
    Engine engine = new_engine();
    if (numbering_) {
      merge_runs<RankedEvent>(scratch_, events,
                              [&](const RankedEvent& event) { numbering_->apply(engine, event); });
      engine.finish(*numbering_);
      numbering_->end_engine();
    } else {
      feed(engine, events);
      if (!job_.rule->passes.empty()) make_room_for_passes(events);
      engine.finish(rows_);
    }
    totals_ += engine.totals();
  }

  Engine new_engine() {
    Engine engine({.compile = [this](std::string_view /*definition*/) { return job_.rule; },
                   .for_files = true,
                   .end_of_input = end_});
    ByteWriter records;
    write_rule(records, kDawn, job_.rule->definition);
    for (std::uint32_t place = 0; place < job_.files.size(); ++place) {
      write_place(records, kDawn, place, job_.files[place].file->name());
    }
    engine.apply(records.view(), rows_);
    return engine;
  }

  void feed(Engine& engine, std::span<const ItemRun> events) {
    ByteWriter records;
    merge_runs<RankedEvent>(scratch_, events, [&](const RankedEvent& event) {
      records.raw(event.record());
      if (records.size() < kFeedBytes) return;
      engine.apply(records.view(), rows_);
      records.clear();
    });
    engine.apply(records.view(), rows_);
  }

  const MatchJob& job_;
  Nanos end_;
  const RowStyle& style_;
  Scratch& scratch_;
  RowCollector rows_;
  std::optional<SplitNumbering> numbering_;
  Totals totals_;
};

void report_excess(ItemRuns rejections, Selection selection, Scratch& scratch) {
  constexpr std::uint64_t kShown = 10;
  const std::uint64_t limit = selection == Selection::kHistory ? kAllRejections : kShown;
  std::uint64_t count = 0;
  const ItemRuns runs = fewer_runs<TextRow>(scratch, std::move(rejections));
  merge_runs<TextRow>(scratch, runs, [&](const TextRow& row) {
    if (count++ < limit) fmt::print(stderr, "{}\n", printable(row.key));
  });
  if (count <= limit) return;
  fmt::print(stderr, "and {} more rejected; --history lists them all\n",
             with_thousands(count - limit));
}

}  // namespace

// Only an outcome's id tells of shards. Without ids, keys are grouped as suits the machine.
std::uint32_t group_count(const MatchJob& job, const RowStyle& style) {
  if (style.renumber || !job.rule->passes.empty()) return job.rule->shards;
  return static_cast<std::uint32_t>(std::min(job.input_bytes() / kGroupInputBytes + 1, kMaxGroups));
}

MatchResult run_match(const MatchJob& job, LoadedInput input, const RowStyle& style,
                      Scratch& scratch) {
  Totals totals = input.left_out;
  for (const Comparison& comparison : job.rule->comparisons)
    totals.differences[comparison.field] = 0;
  for (const Pass& pass : job.rule->passes) totals.links[pass.name] = 0;
  ItemRuns rows;
  ItemRuns rejections;
  std::mutex mutex;
  std::optional<ProgressBar> progress(std::in_place, "Matching", input.events.size());
  parallel_for(input.events.size(), scratch.plan().threads, [&](std::size_t group) {
    if (!input.events[group].empty()) {
      GroupMatcher matcher(job, input.latest, style, static_cast<std::uint32_t>(group), scratch);
      matcher.match(std::move(input.events[group]));
      ItemRuns own_rows = matcher.take_rows();
      ItemRuns own_rejections = matcher.take_rejections();
      const std::lock_guard lock(mutex);
      totals += matcher.totals();
      std::ranges::move(own_rows, std::back_inserter(rows));
      std::ranges::move(own_rejections, std::back_inserter(rejections));
    }
    progress->advance(1);
  });
  progress.reset();
  report_excess(std::move(rejections), style.selection, scratch);
  return {totals, SortedRows(style.selection, std::move(rows), scratch)};
}

}  // namespace recon
