#include "match/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/progress_bar.h"
#include "engine/partition.h"
#include "formats/extract/limits.h"
#include "formats/extract/naming.h"
#include "match/items.h"

namespace recon {
namespace {

// Cutting brings a batch into the core's cache, where it should still be when it is decoded.
constexpr std::size_t kBatchBytes = 128 * std::size_t{1024};
constexpr std::size_t kBatchRecords = 4096;

static_assert(kMaxRecordsInMessage >> kRankBitsOfPart == 0);
static_assert((kMaxFiles - 1) >> (64 - kRankBitsInFile) == 0);

// Consecutive records of one file.
struct Batch {
  std::uint64_t first = 0;  // how many came before
  std::vector<RawRecord> records;

  [[nodiscard]] std::string_view text() const {
    const std::string_view last = records.back().text;
    return {records.front().text.data(), last.data() + last.size()};
  }
};

// Hands out a file's records a batch at a time. Only this step is serial, and it is cheap.
class BatchCutter {
 public:
  void open(const SourceFile& file) { records_ = file.records(); }

  // False at the end of the file.
  bool next(Batch& batch) {
    const std::lock_guard lock(mutex_);
    batch.records.clear();
    for (std::size_t bytes = 0;
         records_ && bytes < kBatchBytes && batch.records.size() < kBatchRecords;) {
      if (!records_->next(batch.records.emplace_back())) {
        batch.records.pop_back();
        break;
      }
      bytes += batch.records.back().text.size();
    }
    batch.first = std::exchange(cut_, cut_ + batch.records.size());
    return !batch.records.empty();
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    records_.reset();
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<Cutter> records_;
  std::uint64_t cut_ = 0;
};

void prefetch(std::string_view text, std::size_t offset, std::size_t size) {
  const std::size_t end = std::min(text.size(), offset + size);
  for (; offset < end; offset += kCacheLine) __builtin_prefetch(text.data() + offset, 0, 2);
}

// The chunks that a thread is filling should fit in its core's cache. A disk wants larger ones.
std::size_t event_chunk_bytes(const MatchJob& job, std::uint32_t groups, const MemoryPlan& plan) {
  constexpr std::size_t kCachedBytes = 4096;
  const std::size_t most = plan.chunk_bytes(groups);
  return job.input_bytes() <= plan.held_bytes ? std::min(most, kCachedBytes) : most;
}

// A scope's keys stay together. Others are grouped so that a group fits in a core's cache.
std::uint32_t group_count(const MatchJob& job) {
  constexpr std::uint64_t kGroupInputBytes = std::uint64_t{2} << 20;
  constexpr std::uint64_t kMaxGroups = 128;
  if (!job.rule->passes.empty()) return job.rule->shards;
  return static_cast<std::uint32_t>(std::min(job.input_bytes() / kGroupInputBytes + 1, kMaxGroups));
}

// Decodes one thread's batches of one file into a run for each group.
class BatchDecoder {
 public:
  BatchDecoder(const MatchJob& job, std::uint32_t place, std::uint32_t groups,
               std::size_t rejections, Scratch& scratch)
      : job_(job),
        place_(place),
        groups_(groups, {RunWriter(scratch, event_chunk_bytes(job, groups, scratch.plan()))}),
        rejections_(scratch, scratch.plan().chunk_bytes(groups)),
        kept_rejections_(rejections),
        source_(job.rule->sources[job.files[place].source]),
        namer_(*job.rule, source_) {}

  // Meanwhile fetches the batch that will be cut next, after those that the file's `readers` have.
  void decode(const Batch& batch, std::size_t readers) {
    const SourceFile& file = *job_.files[place_].file;
    const int shift = source_.each.empty() ? 0 : kRankBitsOfPart;
    if ((batch.first + batch.records.size()) >> (kRankBitsInFile - shift) != 0) {
      throw Error(fmt::format("{} has too many records for one file; split it", file.name()));
    }
    std::uint64_t rank = rank_of(place_, batch.first << shift);
    const std::string_view text = batch.text();
    const auto coming =
        static_cast<std::size_t>(text.data() - file.text().data()) + readers * text.size();
    for (const RawRecord& record : batch.records) {
      prefetch(file.text(), coming + static_cast<std::size_t>(record.text.data() - text.data()),
               record.text.size());
      file.read(record, extraction_, [&](std::string_view /*bytes*/, std::uint32_t number) {
        take(file, rank + number, {place_, record.line, number});
      });
      rank += std::uint64_t{1} << shift;
    }
    file.release(text);
  }

  void finish(LoadedInput& input, std::mutex& mutex) {
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      ItemRun run = groups_[i].events.finish();
      run.is_sorted = groups_[i].is_sorted;
      const std::lock_guard lock(mutex);
      input.latest = std::max(input.latest, groups_[i].latest);
      if (run.items > 0) input.events[i].push_back(std::move(run));
    }
    const std::lock_guard lock(mutex);
    input.rejections.push_back(rejections_.finish());
    input.left_out.events[source_.name] += counts_;
  }

 private:
  struct Group {
    RunWriter events;
    Nanos latest = kDawn;
    bool is_sorted = true;
  };

  [[nodiscard]] std::uint32_t group_of(std::string_view key) const {
    const auto count = static_cast<std::uint32_t>(groups_.size());
    return count == job_.rule->shards ? shard_of_key(*job_.rule, key) : shard_of_key(key, count);
  }

  void take(const SourceFile& file, std::uint64_t rank, Origin origin) {
    if (source_.names_records() && extraction_.kind == RecordKind::kEvent) [[unlikely]] {
      namer_.name(extraction_, extraction_.event.id ? "" : occurrences_.identify(extraction_));
    }
    if (extraction_.kind == RecordKind::kEvent) {
      add_event(rank, origin);
    } else if (extraction_.kind == RecordKind::kFiltered) {
      ++counts_.of(EventResult::kFiltered);
    } else if (++counts_.of(EventResult::kRejected) <= kept_rejections_) {
      const std::string part = origin.record == 0 ? "" : fmt::format(" record {}:", origin.record);
      const std::string line = fmt::format("{}:{}:{} rejected: {}", file.name(), origin.position,
                                           part, extraction_.reason);
      TextRow{.rank = rank, .text = line}.pack(rejections_.out());
      rejections_.end_item();
    }
  }

  void add_event(std::uint64_t rank, Origin origin) {
    if (job_.adjust) job_.adjust(extraction_, origin);
    Event& event = extraction_.event;
    event.source = job_.files[place_].source;
    event.origin = origin;
    if (source_.holds_rows()) [[unlikely]] {
      event.id.reset();
      event.item = row_ = fmt::format("{:016x}", rank);
      event.arrival = {origin, 0};
    }
    Group& group = groups_[group_of(event.key)];
    if (extraction_.time < group.latest) group.is_sorted = false;
    group.latest = std::max(group.latest, extraction_.time);
    group.events.out().fixed(rank);
    write_event(group.events.out(), extraction_.time, event);
    group.events.end_item();
  }

  const MatchJob& job_;
  std::uint32_t place_;
  std::vector<Group> groups_;
  RunWriter rejections_;
  std::size_t kept_rejections_;
  const Source& source_;
  KeyNamer namer_;
  std::string row_;  // behind the item of a table's row
  Occurrences occurrences_;
  EventCounts counts_;
  Extraction extraction_;
};

}  // namespace

LoadedInput load_files(const MatchJob& job, std::size_t rejections, Scratch& scratch) {
  const std::uint32_t groups = group_count(job);
  const std::size_t files = job.files.size();
  std::vector<BatchCutter> cutters(files);
  for (std::size_t i = 0; i < files; ++i) cutters[i].open(*job.files[i].file);
  std::vector<std::atomic<std::size_t>> readers(files);
  std::vector<std::atomic_flag> taken(files);
  LoadedInput input{.events = std::vector<ItemRuns>(groups)};
  for (const Source& source : job.rule->sources) input.left_out.events[source.name] = {};
  std::mutex mutex;
  ProgressBar progress("Reading", job.input_bytes());

  // By rank. All before a failure is still read, so that the first is reported, on any threads.
  std::map<std::uint64_t, std::exception_ptr> failures;
  const auto decode_file = [&](std::uint32_t place, Batch& batch) {
    // Occurrences are counted in the file's order.
    const bool is_in_order =
        job.adjusts_in_order || job.rule->sources[job.files[place].source].names_records();
    if (is_in_order && taken[place].test_and_set()) return;
    if (!cutters[place].next(batch)) return;
    BatchDecoder decoder(job, place, groups, rejections, scratch);
    ++readers[place];
    do {
      decoder.decode(batch, readers[place]);
      progress.advance(batch.text().size());
    } while (cutters[place].next(batch));
    decoder.finish(input, mutex);
  };
  parallel_for(scratch.plan().threads, scratch.plan().threads, [&](std::size_t thread) {
    // Threads begin on different files, so that they seldom wait for a cutter.
    for (std::size_t turn = 0; turn < files; ++turn) {
      const auto place = static_cast<std::uint32_t>((thread + turn) % files);
      Batch batch;
      try {
        decode_file(place, batch);
      } catch (...) {
        for (std::size_t later = place; later < files; ++later) cutters[later].stop();
        const std::lock_guard lock(mutex);
        failures.emplace(rank_of(place, batch.first), std::current_exception());
      }
    }
  });
  if (!failures.empty()) std::rethrow_exception(failures.begin()->second);
  return input;
}

std::vector<std::string> statement_findings(const std::vector<OpenFile>& files) {
  std::map<std::uint32_t, std::vector<const SourceFile*>> by_source;
  for (const auto& [source, file] : files) by_source[source].push_back(file.get());
  std::vector<std::string> all;
  for (const auto& [source, own] : by_source) {
    for (std::string& finding : statement_findings(own)) all.push_back(std::move(finding));
  }
  return all;
}

}  // namespace recon
