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
#include "engine/whole_key.h"
#include "match/keys.h"
#include "match/row_judge.h"

namespace recon {
namespace {

constexpr std::size_t kFeedBytes = 8 * std::size_t{1024};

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
  GroupMatcher(const MatchJob& job, Nanos end, const RowStyle& style, Scratch& scratch)
      : job_(job), end_(end), scratch_(scratch), rows_(style, scratch) {}

  void match(ItemRuns events) {
    // The passes need all records of a scope at once.
    job_.rule->passes.empty() ? run_in_parts(events, 1) : run_in_order(std::move(events));
  }

  [[nodiscard]] const Totals& totals() const { return totals_; }
  ItemRuns take_rows() { return rows_.finish(); }
  ItemRuns take_rejections() { return rows_.finish_rejections(); }

 private:
  // Going key by key copies a key's events once more.
  [[nodiscard]] std::uint64_t room() const {
    return std::min<std::uint64_t>(scratch_.plan().engine_bytes / 2, UINT32_MAX);
  }

  void run_in_parts(std::span<const ItemRun> events, std::uint64_t depth) {
    if (engine_bytes(events) <= room()) return run_key_by_key(events);
    const ItemRuns parts = split_by_key(events, depth);
    // Keys spread evenly. What a part has beyond the smallest is a few busy keys, which no further
    // split would make smaller.
    const auto smallest = std::ranges::min_element(parts, {}, &ItemRun::bytes);
    const bool has_many_keys = engine_bytes({&*smallest, 1}) > room() / 2;
    for (const ItemRun& part : parts) {
      if (has_many_keys) {
        run_in_parts({&part, 1}, depth + 1);
      } else if (engine_bytes({&part, 1}) <= room() || job_.compares_multisets()) {
        run_key_by_key({&part, 1});
      } else {
        run_in_order({part});
      }
    }
  }

  ItemRuns split_by_key(std::span<const ItemRun> events, std::uint64_t seed) {
    const MemoryPlan& plan = scratch_.plan();
    const std::size_t count =
        std::min<std::uint64_t>(engine_bytes(events) / room() + 2, plan.open_runs);
    std::vector<RunWriter> writers(count, RunWriter(scratch_, plan.chunk_bytes(count)));
    for (const ItemRun& run : events) {
      for (RunReader<RankedEvent> reader(scratch_, run); reader.next();)
        writers[hash_bytes(reader.item().key(), seed) % count].add(reader.item().bytes);
    }
    ItemRuns parts;
    for (RunWriter& writer : writers) parts.emplace_back(writer.finish()).is_sorted = false;
    return parts;
  }

  void run_key_by_key(std::span<const ItemRun> runs) {
    Engine engine = new_engine();
    std::optional<RowJudge> rows;
    if (job_.compares_multisets()) rows.emplace(job_, rows_);
    ByteWriter records;
    gather_keys(scratch_, runs, [&](std::span<const RankedEvent> events) {
      if (rows && rows->decides(events)) return;
      write_whole_key(records, static_cast<std::uint32_t>(events.size()));
      for (const RankedEvent& event : events) records.raw(event.record());
      if (records.size() >= kFeedBytes) feed(engine, records);
    });
    feed(engine, records);
    totals_ += engine.totals();
    if (rows) totals_ += rows->totals();
  }

  void run_in_order(ItemRuns unsorted) {
    ItemSorter<RankedEvent> sorter(scratch_);
    for (ItemRun& run : unsorted) sorter.add(std::move(run));
    const ItemRuns events = fewer_runs<RankedEvent>(scratch_, sorter.finish_here());
    Engine engine = new_engine();
    ByteWriter records;
    merge_runs<RankedEvent>(scratch_, events, [&](const RankedEvent& event) {
      records.raw(event.record());
      if (records.size() >= kFeedBytes) feed(engine, records);
    });
    feed(engine, records);
    if (!job_.rule->passes.empty()) make_room_for_passes(events);
    engine.finish(rows_);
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

  void feed(Engine& engine, ByteWriter& records) {
    engine.apply(records.view(), rows_);
    records.clear();
  }

  const MatchJob& job_;
  Nanos end_;
  Scratch& scratch_;
  RowCollector rows_;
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
      GroupMatcher matcher(job, input.latest, style, scratch);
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
