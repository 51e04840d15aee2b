#include "actors/node/shard_host.h"

#include <fmt/format.h>

#include <algorithm>

#include "actors/log_reader/log_reader.h"
#include "cluster/membership/figures.h"
#include "engine/totals_proto.h"

namespace recon {
namespace {

constexpr Nanos kReleaseReportTime = kSecond;
// Long enough for a shard to come back in a rolling restart.
constexpr Nanos kStaleCopyTime = 5 * kMinute;

bool serves(const pb::Participation& peer, std::uint32_t shard) {
  return std::any_of(peer.shards().begin(), peer.shards().end(), [shard](const auto& report) {
    return report.shard() == shard && report.phase() == pb::ShardReport::SERVING;
  });
}

bool is_served_by_any(const PeerParts& peers, std::uint32_t shard) {
  return std::any_of(peers.begin(), peers.end(), [&](auto* peer) { return serves(*peer, shard); });
}

bool is_taken_over(const PeerParts& peers, std::uint32_t shard) {
  return std::ranges::any_of(peers, [shard](const pb::Participation* peer) {
    return std::ranges::count(peer->claims(), shard) > 0 && serves(*peer, shard);
  });
}

}  // namespace

ShardHost::ShardHost(Context& context, const Rule& rule, ShardSettings each, Signal wake_node)
    : context_(context),
      each_(std::move(each)),
      wake_node_(std::move(wake_node)),
      revision_(context.runtime.random()) {
  for (std::uint32_t shard = each_.names.partition; shard < rule.shards; shard += rule.partitions) {
    stale_copies_[shard] = context.loop.now();
  }
}

// The status may be older than the records that the shard was last sent.
void ShardHost::Worker::add_rest_to_status() {
  if (!status.serving) rest = {};
  if (status.frame < rest.after_frame || status.frame >= rest.frame) return;
  status.frame = rest.frame;
  status.clock = rest.clock;
}

bool ShardHost::update(const std::set<std::uint32_t>& claims, const PeerParts& peers,
                       bool wait_for_peers) {
  const Nanos now = context_.loop.now();
  learn_counts(peers);
  for (const std::uint32_t shard : claims) {
    if (!workers_.contains(shard)) start(shard);
  }
  bool has_news = false;
  std::vector<std::uint32_t> unwanted;
  for (auto& [shard, worker] : workers_) {
    has_news |= std::exchange(worker.was_serving, worker.status.serving) != worker.status.serving;
    const bool was_primary = worker.is_primary;
    worker.is_primary =
        worker.status.serving && (worker.is_primary || !is_served_by_any(peers, shard));
    if (worker.is_primary && !was_primary) {
      takeovers_ += served_elsewhere_.erase(shard);
      ++revision_;
    }
    if (!claims.contains(shard) &&
        (!wait_for_peers || !worker.status.serving || is_taken_over(peers, shard))) {
      unwanted.push_back(shard);
    }
  }
  for (const std::uint32_t shard : unwanted) release(shard);
  if (workers_.empty()) log_reader_.reset();
  revision_ += std::erase_if(
      released_, [now](auto& each) { return now - each.second.at > kReleaseReportTime; });
  drop_stale_copies();
  return has_news || !unwanted.empty();
}

void ShardHost::start_log_reader() {
  const Names& names = each_.names;
  Supervised<LogReaderAddress, LogReaderStatus>::Plan plan{
      "log_reader", names.name + "/log_reader" + names.suffix("/"),
      std::bind_front(run_log_reader, names)};
  plan.on_report = [this](const LogReaderStatus& status) {
    log_problem_ = status.problem;
    for (const Rest& rest : status.rests) {
      const auto worker = workers_.find(rest.shard);
      if (worker == workers_.end()) continue;
      worker->second.rest = rest;
      worker->second.add_rest_to_status();
    }
  };
  plan.on_restart = [this](const LogReaderAddress& /*reader*/) {
    log_problem_.clear();
    for (const auto& [shard, worker] : workers_) introduce(worker);
  };
  log_problem_.clear();
  log_reader_.emplace(context_, plan);
}

void ShardHost::introduce(const Worker& worker) const {
  worker.actor->address().send(UseLogReader{log_reader_->address()});
}

void ShardHost::start(std::uint32_t shard) {
  if (!log_reader_) start_log_reader();
  Worker& worker = workers_[shard];
  ShardSettings own = each_;
  own.shard = shard;
  Supervised<ShardAddress, ShardStatus>::Plan plan{
      "shard", fmt::format("{}/shard/{}", own.names.name, own.names.slot(shard))};
  plan.body = [own](Context& context, Inbox<ShardAddress>& inbox, Address<ShardStatus> node) {
    return run_shard(context, inbox, own, std::move(node));
  };
  plan.on_report = [this, &worker](ShardStatus status) {
    if (status.serving != worker.status.serving) wake_node_.raise();
    worker.status = std::move(status);
    worker.add_rest_to_status();
    worker.is_counted = false;
    ++revision_;
  };
  plan.on_end = [this, &worker](const Ended& ended) {
    worker.has_finished = !ended.failure;
    if (ended.failure) worker.status.serving = false;
    wake_node_.raise();
  };
  plan.on_restart = [this, &worker](const ShardAddress& /*shard*/) {
    worker.status.journal_bytes = worker.counted_journal_bytes = worker.told_count = 0;
    worker.is_finishing = false;
    introduce(worker);
    wake_node_.raise();
  };
  worker.actor.emplace(context_, plan);
  introduce(worker);
  ++revision_;
  released_.erase(shard);
  stale_copies_.erase(shard);
}

void ShardHost::release(std::uint32_t shard) {
  const auto worker = workers_.extract(shard);
  count(shard, worker.mapped());
  ++revision_;
  if (worker.mapped().status.serving)
    released_[shard] = {worker.mapped().status, context_.loop.now()};
  stale_copies_[shard] = context_.loop.now();
}

void ShardHost::drop_stale_copies() {
  std::erase_if(stale_copies_, [this](const auto& copy) {
    if (context_.loop.now() - copy.second < kStaleCopyTime) return false;
    context_.runtime.disk().drop({each_.names.name, each_.names.slot(copy.first)});
    return true;
  });
}

void ShardHost::tell(ShardsOnNode shards) {
  for (auto& [shard, worker] : workers_) {
    if (std::exchange(worker.told_count, shards.count) == shards.count) continue;
    worker.actor->address().send(shards);
  }
}

void ShardHost::finish() {
  for (auto& [shard, worker] : workers_) {
    if (!std::exchange(worker.is_finishing, true)) worker.actor->address().send(Finish{});
  }
}

bool ShardHost::has_finished() const {
  return std::ranges::all_of(workers_, [](const auto& each) { return each.second.has_finished; });
}

void ShardHost::learn_counts(const PeerParts& peers) {
  const std::vector<std::uint64_t> learnt = std::exchange(learnt_revisions_, {});
  for (const pb::Participation* peer : peers) {
    if (peer->revision() != 0 && has_figures(*peer)) learnt_revisions_.push_back(peer->revision());
    const bool is_new = std::ranges::count(learnt, peer->revision()) == 0;
    for (const pb::ShardReport& report : peer->shards()) {
      if (is_new && report.has_counted())
        ledger_.raise(report.shard(), from_proto(report.counted()));
      const auto own = workers_.find(report.shard());
      const bool is_own = own != workers_.end() && own->second.is_primary;
      if (report.phase() != pb::ShardReport::LOADING && !is_own)
        served_elsewhere_.insert(report.shard());
    }
  }
}

void ShardHost::count(std::uint32_t shard, Worker& worker) {
  if (!worker.is_primary || worker.status.is_silent || std::exchange(worker.is_counted, true))
    return;
  if (ledger_.counted(shard) == nullptr) {
    ledger_.raise(shard, worker.status.recovered.value_or(worker.status.totals));
  }
  added_ += ledger_.raise(shard, worker.status.totals);
}

void ShardHost::measure(Measurement& sum) {
  for (auto& [shard, worker] : workers_) {
    const std::uint64_t journaled = worker.status.journal_bytes;
    sum.journal_bytes += journaled - std::exchange(worker.counted_journal_bytes, journaled);
    if (!worker.is_primary) continue;
    count(shard, worker);
    ++sum.shards_owned;
    sum.held_keys += worker.status.held_keys;
    for (const auto& [pass, links] : worker.status.totals.links) sum.links[pass] += links;
    sum.cold_keys += worker.status.cold_keys;
    sum.unpublished += worker.status.unpublished;
    if (worker.status.breaks) sum.breaks += *worker.status.breaks;
    sum.oldest_clock = std::min(sum.oldest_clock.value_or(kNever), worker.status.clock);
  }
  sum.added += std::exchange(added_, {});
  sum.takeovers += std::exchange(takeovers_, 0);
}

void ShardHost::describe(pb::Participation& participation, bool in_full) {
  const bool adds_figures = std::exchange(described_revision_, revision_) != revision_ || in_full;
  participation.set_revision(revision_);
  std::map<std::string_view, int> places;  // in the participation's fields
  const auto add = [&](std::uint32_t shard, const ShardStatus& status) -> pb::ShardReport& {
    pb::ShardReport& added = *participation.add_shards();
    added.set_shard(shard);
    added.set_phase(status.serving ? pb::ShardReport::SERVING : pb::ShardReport::LOADING);
    added.set_frame(status.frame);
    added.set_clock(status.clock);
    added.set_unpublished(status.unpublished);
    if (!adds_figures) return added;
    *added.mutable_totals() = to_proto(status.totals);
    added.mutable_held_keys()->Add(status.held_keys.begin(), status.held_keys.end());
    if (const Totals* counted = ledger_.counted(shard))
      *added.mutable_counted() = to_proto(*counted);
    for (const auto& [field, count] : status.totals.differences) {
      const auto [place, is_new] = places.try_emplace(field, participation.fields_size());
      if (is_new) participation.add_fields(field);
      added.mutable_differences()->Resize(participation.fields_size(), 0);
      added.set_differences(place->second, count);
    }
    return added;
  };
  for (const auto& [shard, worker] : workers_) add(shard, worker.status);
  for (const auto& [shard, released] : released_) {
    add(shard, released.status).set_phase(pb::ShardReport::RELEASED);
  }
  if (next_outcome() != kNever) participation.set_next_outcome(next_outcome());
}

std::size_t ShardHost::loading_count() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(workers_, [](auto& each) { return !each.second.status.serving; }));
}

Nanos ShardHost::next_outcome() const {
  Nanos next = kNever;
  for (const auto& [shard, worker] : workers_) next = std::min(next, worker.status.next_outcome);
  return next;
}

std::string ShardHost::problem() const {
  for (const auto& [shard, worker] : workers_) {
    if (!worker.status.problem.empty()) return worker.status.problem;
  }
  return log_reader_ ? log_problem_ : std::string();
}

std::string ShardHost::fatal() const {
  for (const auto& [shard, worker] : workers_) {
    if (!worker.status.fatal.empty()) return worker.status.fatal;
  }
  return {};
}

}  // namespace recon
