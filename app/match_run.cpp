#include "app/match_run.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "app/parallel.h"
#include "app/progress_bar.h"
#include "engine/engine.h"

namespace recon {
namespace {

constexpr std::size_t kFeedBytes = 64 * std::size_t{1024};

// Keeps the outcomes of one shard that will be printed.
class Collector final : public Listener {
 public:
  Collector(Selection selection, const RenderOutcome& render, std::uint32_t shard)
      : selection_(selection), render_(render), shard_(shard) {}

  bool wants(const OutcomeHeading& heading) override {
    if (selection_ == Selection::kHistory) return true;
    if (selection_ == Selection::kNothing || heading.is_action) return false;
    return selection_ == Selection::kAll || is_break(heading.status) || heading.follows_alarm;
  }

  void on_outcome(const Outcome& outcome) override {
    if (selection_ == Selection::kHistory) {
      rows_.push_back(row_of(outcome));
    } else if (selection_ == Selection::kAll || is_break(outcome.heading.status)) {
      last_rows_[outcome.key] = row_of(outcome);
    } else {
      last_rows_.erase(outcome.key);
    }
  }

  // Rejected records are reported from the batches, and never reach an engine.
  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& /*rejected*/,
                   std::string_view /*place*/) override {}

  std::vector<OutcomeRow> take_rows() {
    for (auto& [key, row] : last_rows_) rows_.push_back(std::move(row));
    return std::move(rows_);
  }

 private:
  [[nodiscard]] OutcomeRow row_of(const Outcome& outcome) const {
    return {outcome.key, outcome.decided, outcome.heading.number, outcome.heading.status,
            render_(outcome, shard_)};
  }

  Selection selection_;
  const RenderOutcome& render_;
  std::uint32_t shard_;
  std::vector<OutcomeRow> rows_;
  absl::flat_hash_map<std::string, OutcomeRow> last_rows_;
};

struct TimedEvent {
  Nanos time = 0;
  std::string_view record;
};

// Each record's length leads to the next, so walking cold memory would wait for one line at a time.
void prefetch(std::string_view bytes) {
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at]);
}

// Files come in the order of their sources and every step is stable, so events of one time stay in
// the order of source, file and line.
std::vector<TimedEvent> events_in_order(const std::vector<LoadedFile>& files, std::uint32_t shard) {
  const auto by_time = [](const TimedEvent& a, const TimedEvent& b) { return a.time < b.time; };
  std::vector<TimedEvent> events;
  for (const LoadedFile& file : files) {
    const auto earlier = std::ssize(events);
    for (const Batch& batch : file) {
      prefetch(batch.events_of(shard));
      for (std::string_view rest = batch.events_of(shard); !rest.empty();) {
        const RecordView record = first_record(rest);
        events.push_back({record.time, rest.substr(0, record.size())});
        rest.remove_prefix(record.size());
      }
    }
    const auto middle = events.begin() + earlier;
    if (!std::is_sorted(middle, events.end(), by_time)) {
      std::stable_sort(middle, events.end(), by_time);
    }
    std::inplace_merge(events.begin(), middle, events.end(), by_time);
  }
  return events;
}

void feed(Engine& engine, const MatchJob& job, const std::vector<TimedEvent>& events,
          Listener& listener) {
  ByteWriter records;
  write_rule(records, events.front().time, job.rule->definition);
  for (std::uint32_t place = 0; place < job.files.size(); ++place) {
    write_place(records, events.front().time, place, job.files[place].file->name());
  }
  for (const TimedEvent& event : events) {
    records.raw(event.record);
    if (records.size() < kFeedBytes) continue;
    engine.apply(records.view(), listener);
    records.clear();
  }
  engine.apply(records.view(), listener);
  engine.finish(listener);
}

Nanos end_of_input(const std::vector<LoadedFile>& files) {
  Nanos latest = kDawn;
  for (const LoadedFile& file : files) {
    for (const Batch& batch : file) latest = std::max(latest, batch.latest);
  }
  return latest;
}

Totals left_out(const MatchJob& job, const std::vector<LoadedFile>& files) {
  Totals totals;
  for (const Source& source : job.rule->sources) totals.events[source.name] = {};
  for (std::size_t i = 0; i < files.size(); ++i) {
    EventCounts& counts = totals.events[job.rule->sources[job.files[i].source].name];
    for (const Batch& batch : files[i]) {
      counts.of(EventResult::kFiltered) += batch.filtered;
      counts.of(EventResult::kRejected) += batch.rejected;
    }
  }
  return totals;
}

void sort_rows(std::vector<OutcomeRow>& rows, Selection selection) {
  if (selection != Selection::kHistory) {
    std::ranges::sort(rows, {}, &OutcomeRow::key);
    return;
  }
  std::ranges::sort(
      rows, {}, [](const OutcomeRow& row) { return std::tie(row.decided, row.key, row.number); });
}

}  // namespace

MatchResult run_match(const MatchJob& job, const std::vector<LoadedFile>& files,
                      Selection selection, const RenderOutcome& render, std::size_t threads) {
  const Nanos end = end_of_input(files);
  std::vector<MatchResult> shards(job.rule->shards);
  ProgressBar progress("Matching", shards.size());
  parallel_for(shards.size(), threads, [&](std::size_t index) {
    const auto shard = static_cast<std::uint32_t>(index);
    if (const auto events = events_in_order(files, shard); !events.empty()) {
      Engine engine({.shard = shard,
                     .compile = [&](std::string_view /*definition*/) { return job.rule; },
                     .for_files = true,
                     .end_of_input = end});
      Collector collector(selection, render, shard);
      feed(engine, job, events, collector);
      shards[shard] = {engine.totals(), collector.take_rows()};
    }
    progress.advance(1);
  });
  MatchResult result{.totals = left_out(job, files)};
  for (MatchResult& shard : shards) {
    result.totals += shard.totals;
    std::ranges::move(shard.rows, std::back_inserter(result.rows));
  }
  sort_rows(result.rows, selection);
  return result;
}

}  // namespace recon
