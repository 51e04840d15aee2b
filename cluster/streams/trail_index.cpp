#include "cluster/streams/trail_index.h"

#include <algorithm>
#include <span>

#include "cluster/streams/trail_block.h"
#include "engine/stored.h"

namespace recon {
namespace {

using Posting = std::pair<std::uint32_t, std::uint64_t>;  // a fingerprint, and its block

constexpr std::size_t kPostingsOfPage = 4096;
constexpr std::size_t kMostBytesOfPair = 16;  // of a posting in a page, or a page in a run
constexpr std::size_t kBytesBesidePairs = 256;

std::size_t pairs_in_message(const Broker& broker) {
  return (broker.connection().max_stored() - kBytesBesidePairs) / kMostBytesOfPair;
}

// False if the filter's block only repeats what an earlier owner has stored.
bool advance_by(pb::TrailReach& reach, const pb::TrailFilter& filter, std::uint64_t sequence) {
  if (reach.through() != 0 && filter.first() > reach.end()) reach.set_before_hole(reach.through());
  const bool repeats = reach.before_hole() == 0 && filter.end() <= reach.end() &&
                       filter.last_time() <= reach.last_time();
  reach.set_through(sequence);
  reach.set_end(std::max(reach.end(), filter.end()));
  reach.set_last_time(std::max(reach.last_time(), filter.last_time()));
  return !repeats;
}

pb::TrailFilter filter_in(const StoredMessage& message) {
  return parse_stored<pb::TrailFilter>(message.body, "a timeline's filter");
}

}  // namespace

// Stores postings, which come in order, as the pages of a run.
class TrailIndex::PageWriter {
 public:
  explicit PageWriter(const TrailIndex& index)
      : index_(index), room_(std::min(kPostingsOfPage, pairs_in_message(index.broker_))) {}

  pb::TrailRun table;

  // True if the page must be stored now.
  bool add(Posting posting) {
    if (posting.second >= index_.first_kept_ && std::exchange(last_, posting) != posting)
      postings_.push_back(posting);
    return postings_.size() >= room_;
  }

  Task<> store_page() {
    if (postings_.empty()) co_return;
    pb::TrailPage page;
    stamp(page);
    page.set_base(std::ranges::min(postings_, {}, &Posting::second).second);
    std::uint32_t before = 0;
    for (const auto& [fingerprint, block] : postings_) {
      page.add_steps(fingerprint - std::exchange(before, fingerprint));
      page.add_blocks(block - page.base());
    }
    const Append message{index_.page_subject_, "", page.SerializeAsString(), {}};
    const std::uint64_t sequence = co_await index_.broker_.append(message);
    table.add_firsts(postings_.front().first);
    table.add_pages(sequence);
    postings_.clear();
  }

 private:
  const TrailIndex& index_;
  std::size_t room_;
  std::vector<Posting> postings_;
  Posting last_;
};

TrailIndex::TrailIndex(Broker& broker, const Names& names, std::uint32_t shard)
    : broker_(broker),
      stream_(names.history_stream()),
      filter_subject_(names.trail_filter(shard)),
      run_subject_(names.trail_index(shard, "run")),
      page_subject_(names.trail_index(shard, "page")) {}

Task<std::optional<std::string>> TrailIndex::fetch(std::string subject, std::uint64_t sequence) {
  if (sequence < first_kept_) co_return std::nullopt;
  auto message = co_await broker_.message_at(stream_, subject, sequence);
  if (message) co_return std::move(message->body);
  const StreamInfo info = co_await broker_.stream_info(stream_);
  first_kept_ = std::max(first_kept_, info.first_sequence);
  is_broken_ |= sequence >= first_kept_;
  co_return std::nullopt;
}

Task<> TrailIndex::read_runs() {
  const StreamInfo info = co_await broker_.stream_info(stream_);
  first_kept_ = std::max<std::uint64_t>(info.first_sequence, 1);
  auto last = co_await broker_.last_message(stream_, run_subject_);
  runs_.clear();
  if (!last) co_return;
  std::optional<std::string> body = std::move(last->body);
  for (std::uint64_t sequence = last->sequence; body;) {
    runs_.push_back({sequence, parse_stored<pb::TrailRun>(*body, "a timeline's index")});
    const pb::TrailRun& table = runs_.back().table;
    if (table.previous() >= sequence || table.firsts_size() != table.pages_size())
      throw Damaged("a timeline's index is damaged");
    sequence = table.previous();
    body = co_await fetch(run_subject_, sequence);
  }
  std::ranges::reverse(runs_);
}

pb::TrailReach TrailIndex::reach() const {
  return runs_.empty() ? pb::TrailReach() : runs_.back().table.reach();
}

Task<std::vector<Posting>> TrailIndex::read_page(std::uint64_t sequence) {
  std::vector<Posting> postings;
  const std::optional<std::string> body = co_await fetch(page_subject_, sequence);
  if (!body) co_return postings;
  const auto page = parse_stored<pb::TrailPage>(*body, "a timeline's index");
  if (page.steps_size() != page.blocks_size()) throw Damaged("a timeline's index is damaged");
  std::uint32_t fingerprint = 0;
  for (int index = 0; index < page.steps_size(); ++index) {
    postings.emplace_back(fingerprint += page.steps(index), page.base() + page.blocks(index));
  }
  co_return postings;
}

// A busy key's postings may fill several pages, and begin in the one before the first of those.
Task<> TrailIndex::search(const pb::TrailRun& run, std::uint32_t fingerprint, Found& found) {
  const auto& firsts = run.firsts();
  const auto [from, to] = std::equal_range(firsts.begin(), firsts.end(), fingerprint);
  for (auto index = std::max<std::ptrdiff_t>(from - firsts.begin() - 1, 0);
       index < to - firsts.begin(); ++index) {
    const std::vector<Posting> postings = co_await read_page(run.pages(static_cast<int>(index)));
    for (const auto& [own, block] : postings) {
      if (own == fingerprint) found.blocks.push_back(block);
    }
  }
}

Task<TrailIndex::Found> TrailIndex::find(std::uint64_t key_hash) {
  Found found;
  co_await read_runs();
  for (const Run& run : runs_) co_await search(run.table, fingerprint_of(key_hash), found);
  pb::TrailReach reached = is_broken_ ? pb::TrailReach() : reach();
  const auto last = co_await broker_.last_message(stream_, filter_subject_);
  while (last && reached.through() < last->sequence) {
    const auto next =
        co_await broker_.next_message(stream_, filter_subject_, reached.through() + 1);
    if (!next) break;
    const pb::TrailFilter filter = filter_in(*next);
    if (advance_by(reached, filter, next->sequence) &&
        has_fingerprint(filter.fingerprints(), key_hash))
      found.blocks.push_back(filter.block());
  }
  std::ranges::sort(found.blocks);
  found.blocks.erase(std::ranges::unique(found.blocks).begin(), found.blocks.end());
  found.has_holes = reached.before_hole() >= first_kept_;
  co_return found;
}

Task<> TrailIndex::extend() {
  co_await read_runs();
  for (bool has_grown = true; has_grown;) {
    while (!is_broken_ && can_merge()) co_await merge_newest();
    // The filters are all still there.
    if (std::exchange(is_broken_, false)) runs_.clear();
    has_grown = co_await add_run();
  }
}

Task<bool> TrailIndex::add_run() {
  pb::TrailReach reached = reach();
  std::vector<Posting> postings;
  for (std::size_t count = 0; count < kFanIn; ++count) {
    const auto next =
        co_await broker_.next_message(stream_, filter_subject_, reached.through() + 1);
    if (!next) co_return false;
    const pb::TrailFilter filter = filter_in(*next);
    if (!advance_by(reached, filter, next->sequence)) continue;
    for (ByteReader in(filter.fingerprints()); !in.done();)
      postings.emplace_back(in.fixed<std::uint32_t>(), filter.block());
  }
  std::ranges::sort(postings);
  PageWriter writer(*this);
  for (const Posting& posting : postings) {
    if (writer.add(posting)) co_await writer.store_page();
  }
  co_await writer.store_page();
  *writer.table.mutable_reach() = reached;
  co_await store(std::move(writer.table));
  co_return true;
}

bool TrailIndex::can_merge() const {
  if (runs_.size() < kFanIn) return false;
  std::size_t pages = 0;
  for (const Run& run : std::span(runs_).last(kFanIn)) {
    if (run.table.level() != runs_.back().table.level()) return false;
    pages += static_cast<std::size_t>(run.table.pages_size());
  }
  return pages <= pairs_in_message(broker_);
}

// With one page of each run in memory.
Task<> TrailIndex::merge_newest() {
  struct Feed {
    const pb::TrailRun* table = nullptr;
    int next_page = 0;
    std::vector<Posting> postings{};  // the lowest last
  };
  std::vector<Feed> feeds;
  for (const Run& run : std::span(runs_).last(kFanIn)) feeds.push_back({&run.table});
  PageWriter writer(*this);
  for (;;) {
    Feed* lowest = nullptr;
    for (Feed& feed : feeds) {
      while (feed.postings.empty() && feed.next_page < feed.table->pages_size()) {
        feed.postings = co_await read_page(feed.table->pages(feed.next_page++));
        std::ranges::reverse(feed.postings);
      }
      if (feed.postings.empty()) continue;
      if (lowest == nullptr || feed.postings.back() < lowest->postings.back()) lowest = &feed;
    }
    if (is_broken_) co_return;
    if (lowest == nullptr) break;
    if (writer.add(lowest->postings.back())) co_await writer.store_page();
    lowest->postings.pop_back();
  }
  co_await writer.store_page();
  writer.table.set_level(runs_.back().table.level() + 1);
  *writer.table.mutable_reach() = reach();
  runs_.resize(runs_.size() - kFanIn);
  co_await store(std::move(writer.table));
}

Task<> TrailIndex::store(pb::TrailRun table) {
  stamp(table);
  table.set_previous(runs_.empty() ? 0 : runs_.back().sequence);
  const Append message{run_subject_, "", table.SerializeAsString(), {}};
  const std::uint64_t sequence = co_await broker_.append(message);
  runs_.push_back({sequence, std::move(table)});
}

}  // namespace recon
