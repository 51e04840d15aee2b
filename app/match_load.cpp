#include "app/match_load.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "app/parallel.h"
#include "app/progress_bar.h"

namespace recon {
namespace {

// Cutting brings a batch into the core's cache, where it should still be when it is decoded.
constexpr std::size_t kBatchBytes = 512 * std::size_t{1024};
constexpr std::size_t kBatchRecords = 8192;

// Hands out a file's records a batch at a time. Only this step is serial, and it is cheap.
class BatchCutter {
 public:
  void open(const SourceFile& file, LoadedFile& batches) {
    records_ = file.records();
    batches_ = &batches;
  }

  // The place for what `records` decode to, or null at the end of the file.
  Batch* next(std::vector<RawRecord>& records) {
    const std::lock_guard lock(mutex_);
    records.clear();
    std::size_t bytes = 0;
    for (RawRecord record;
         bytes < kBatchBytes && records.size() < kBatchRecords && records_->next(record);) {
      records.push_back(record);
      bytes += record.text.size();
    }
    return records.empty() ? nullptr : &batches_->emplace_back();
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<Cutter> records_;
  LoadedFile* batches_ = nullptr;
};

// One thread's buffers.
class BatchDecoder {
 public:
  BatchDecoder(const MatchJob& job, std::size_t rejections) : job_(job), rejections_(rejections) {}

  void decode(std::uint32_t place, const std::vector<RawRecord>& records, Batch& batch) {
    const OpenFile& input = job_.files[place];
    for (const RawRecord& record : records) {
      input.file->read(record, extraction_);
      if (extraction_.kind == RecordKind::kEvent) {
        add_event(input.source, {place, record.line});
        batch.latest = std::max(batch.latest, extraction_.time);
      } else if (extraction_.kind == RecordKind::kFiltered) {
        ++batch.filtered;
      } else if (++batch.rejected <= rejections_) {
        batch.rejections.push_back({record.line, extraction_.reason});
      }
    }
    move_events(batch);
  }

 private:
  void add_event(std::uint32_t source, Origin origin) {
    if (job_.adjust) job_.adjust(extraction_);
    Event& event = extraction_.event;
    event.source = source;
    event.origin = origin;
    write_event(by_shard_[shard_of_key(event.key, job_.rule->shards)], extraction_.time, event);
  }

  void move_events(Batch& batch) {
    batch.bounds.reserve(by_shard_.size() + 1);
    batch.bounds.push_back(0);
    for (const ByteWriter& shard : by_shard_) {
      batch.bounds.push_back(batch.bounds.back() + shard.size());
    }
    batch.events.reserve(batch.bounds.back());
    for (ByteWriter& shard : by_shard_) {
      batch.events += shard.view();
      shard.clear();
    }
  }

  const MatchJob& job_;
  std::size_t rejections_;
  Extraction extraction_;
  std::vector<ByteWriter> by_shard_{job_.rule->shards};
};

std::size_t span_of(const std::vector<RawRecord>& records) {
  const std::string_view last = records.back().text;
  return static_cast<std::size_t>(last.data() - records.front().text.data()) + last.size();
}

}  // namespace

std::vector<LoadedFile> load_files(const MatchJob& job, std::size_t threads,
                                   std::size_t rejections) {
  const std::size_t files = job.files.size();
  std::vector<LoadedFile> loaded(files);
  std::vector<BatchCutter> cutters(files);
  std::uint64_t total_bytes = 0;
  for (std::size_t i = 0; i < files; ++i) {
    cutters[i].open(*job.files[i].file, loaded[i]);
    total_bytes += job.files[i].file->text().size();
  }
  ProgressBar progress("Reading", total_bytes);
  parallel_for(threads, threads, [&](std::size_t thread) {
    BatchDecoder decoder(job, rejections);
    std::vector<RawRecord> records;
    // Threads begin on different files, so that they seldom wait for a cutter.
    for (std::size_t turn = 0; turn < files; ++turn) {
      const auto place = static_cast<std::uint32_t>((thread + turn) % files);
      while (Batch* batch = cutters[place].next(records)) {
        decoder.decode(place, records, *batch);
        progress.advance(span_of(records));
      }
    }
  });
  return loaded;
}

}  // namespace recon
