#include <fmt/format.h>

#include <algorithm>

#include "cluster/membership/figures.h"
#include "cluster/membership/membership.h"
#include "cluster/membership/overview.h"
#include "engine/partition.h"
#include "engine/totals_proto.h"
#include "proto/heartbeat.pb.h"

namespace recon {
namespace {

bool has_caught_up(const pb::ShardReport& report) {
  return report.phase() != pb::ShardReport::LOADING && report.has_totals();
}

// What all nodes say of one shard.
struct ShardReports {
  const pb::ShardReport* furthest = nullptr;
  const pb::Participation* reporter = nullptr;  // of that one
  bool serving = false;
  bool caught_up = false;

  void add(const pb::Participation& part, const pb::ShardReport& report, bool node_is_gone) {
    const auto rank = [](const auto& each) { return std::pair(each.has_totals(), each.frame()); };
    if (furthest == nullptr || rank(report) > rank(*furthest)) {
      furthest = &report;
      reporter = &part;
    }
    serving = serving || (report.phase() == pb::ShardReport::SERVING && !node_is_gone);
    caught_up = caught_up || has_caught_up(report);
  }
};

void add_to_share(NodeShare& share, const pb::Participation& part) {
  if (part.claims_router()) share.routers.push_back(part.partition());
  share.router = !share.routers.empty();
  for (const pb::ShardReport& report : part.shards()) {
    if (report.phase() == pb::ShardReport::SERVING) share.shards.push_back(report.shard());
    if (report.phase() == pb::ShardReport::LOADING) ++share.loading;
  }
  std::ranges::sort(share.shards);
}

NodeOverview node_of(const pb::Heartbeat& beat) {
  NodeOverview node{beat.node(), beat.instance(), beat.http_address(), beat.leaving(), {}, {}};
  node.not_ready.assign(beat.not_ready().begin(), beat.not_ready().end());
  for (const pb::Participation& part : beat.reconciliations()) {
    add_to_share(node.reconciliations[part.name()], part);
  }
  return node;
}

void add_node(ReconciliationOverview& view, const std::string& node,
              const pb::Participation& part) {
  view.running = true;
  if (!part.targets().empty()) view.targets.clear();
  for (const pb::TargetReport& target : part.targets()) {
    view.targets.push_back(
        {target.name(), target.kind(), target.backlog(),
         target.waiting_since() != 0 ? std::optional(target.waiting_since()) : std::nullopt});
  }
  for (const std::string& problem : part.problems()) {
    view.problems.push_back(fmt::format("{}: {}", node, problem));
  }
  PartitionOverview& partition = view.partitions[part.partition()];
  const auto is_serving = [](const auto& each) { return each.phase() == pb::ShardReport::SERVING; };
  if (std::any_of(part.shards().begin(), part.shards().end(), is_serving)) {
    partition.nodes.push_back(node);
    std::ranges::sort(partition.nodes);
  }
  // While the router moves, the one that already knows its inputs is shown.
  if (!part.claims_router() ||
      std::ranges::count(view.inputs, part.partition(), &InputOverview::partition) > 0) {
    return;
  }
  partition.router = node;
  for (const pb::InputReport& input : part.inputs()) {
    view.inputs.push_back({input.stream(),
                           {input.sources().begin(), input.sources().end()},
                           input.sequence(),
                           input.backlog(),
                           input.problem(),
                           part.partition()});
    if (!input.has_connector()) continue;
    const pb::ConnectorReport& own = input.connector();
    view.inputs.back().connector = {
        own.reads(), own.position(), own.lag(), own.backlog(),
        own.has_held_bytes() ? std::optional(own.held_bytes()) : std::nullopt};
  }
}

void add_shard(ReconciliationOverview& view, const ShardReports& reports) {
  const pb::ShardReport& report = *reports.furthest;
  view.shards_serving += reports.serving ? 1 : 0;
  view.shards_counted += reports.caught_up ? 1 : 0;
  view.totals += from_proto(report.totals());
  for (int i = 0; i < std::min(report.differences_size(), reports.reporter->fields_size()); ++i) {
    view.totals.differences[reports.reporter->fields(i)] += report.differences(i);
  }
  view.unpublished += report.unpublished();
  if (report.frame() > 0 && report.clock() > 0) {
    view.clock = std::min<Nanos>(view.clock.value_or(kNever), report.clock());
    std::optional<Nanos>& clock = view.partitions[report.shard() % view.partitions.size()].clock;
    clock = std::min<Nanos>(clock.value_or(kNever), report.clock());
  }
}

void add_rebuild(ReconciliationOverview& view, const std::string& node,
                 const pb::Participation& part) {
  if (!view.rebuild) view.rebuild = {part.rule_version(), part.generation()};
  for (const pb::InputReport& input : part.inputs()) view.rebuild->backlog += input.backlog();
  for (const std::string& problem : part.problems())
    view.problems.push_back(fmt::format("{}: the rebuild: {}", node, problem));
}

void add_rebuilt(ReconciliationOverview& view, const pb::ShardReport& report) {
  RebuildOverview& rebuild = view.rebuild.value();
  for (const std::uint64_t count : from_proto(report.totals()).all_events())
    rebuild.events += count;
  if (report.clock() > 0)
    rebuild.clock = std::min<Nanos>(rebuild.clock.value_or(kNever), report.clock());
}

ShardProgress progress_of(const std::string& reconciliation, const pb::ShardReport& report) {
  ShardProgress progress{reconciliation, report.shard(), report.frame(), report.clock()};
  for (const pb::SourceTotals& source : report.totals().sources()) {
    for (const std::uint64_t count : source.events()) progress.events += count;
  }
  for (int index = 0; index < report.totals().outcomes_size(); ++index) {
    const auto status = static_cast<Status>(index);
    if (status == Status::kMatched) progress.matched = report.totals().outcomes(index);
    if (is_break(status)) progress.breaks += report.totals().outcomes(index);
  }
  return progress;
}

}  // namespace

std::vector<ShardProgress> progress_in(const pb::Heartbeat& heartbeat) {
  std::vector<ShardProgress> shards;
  for (const pb::Participation& part : heartbeat.reconciliations()) {
    for (const pb::ShardReport& report : part.shards()) {
      if (!has_caught_up(report)) continue;
      shards.push_back(progress_of(part.name(), report));
      shards.back().generation = part.generation();
    }
  }
  return shards;
}

const pb::Heartbeat* Roster::hear(const std::string& heartbeat) {
  auto beat = std::make_shared<pb::Heartbeat>();
  if (!beat->ParseFromString(heartbeat) || beat->node().empty()) return nullptr;
  auto& known = by_instance_[beat->instance()];
  if (known && (beat->beat() < known->beat() || (known->gone() && !beat->gone())))
    return known.get();
  if (known) keep_figures(*known, *beat);
  known = std::move(beat);
  return known.get();
}

void Roster::mark_gone(std::string_view node) {
  for (auto& [instance, beat] : by_instance_) {
    if (beat->node() == node) beat->set_gone(true);
  }
}

Overview Roster::overview() const {
  Overview all;
  std::map<std::string, std::map<std::uint32_t, ShardReports>> shards;
  std::map<std::string, std::map<std::uint32_t, ShardReports>> rebuilt;
  for (const auto& [instance, beat] : by_instance_) {
    for (const pb::Participation& part : beat->reconciliations()) {
      if (part.partition() >= kMaxPartitions) continue;
      std::uint32_t& newest = all.reconciliations[part.name()].generation;
      newest = std::max(newest, generation_of(part));
    }
  }
  for (const auto& [instance, beat] : by_instance_) {
    if (!beat->gone()) all.nodes.push_back(node_of(*beat));
    for (const pb::Participation& part : beat->reconciliations()) {
      if (part.partition() >= kMaxPartitions) continue;
      ReconciliationOverview& view = all.reconciliations[part.name()];
      if (generation_of(part) < view.generation && part.shard_count() > 0) continue;
      if (part.partition() >= view.partitions.size()) view.partitions.resize(part.partition() + 1);
      view.version = std::max(view.version, part.rule_version());
      view.shard_count = std::max(view.shard_count, part.shard_count());
      if (!beat->gone()) add_node(view, beat->node(), part);
      for (const pb::ShardReport& report : part.shards()) {
        shards[part.name()][report.shard()].add(part, report, beat->gone());
      }
    }
    for (const pb::Participation& part : beat->rebuilds()) {
      const auto view = all.reconciliations.find(part.name());
      if (view == all.reconciliations.end() || beat->gone()) continue;
      // This node has yet to hear that the generation has taken over.
      const bool is_running = part.generation() == view->second.generation;
      if (!is_running) add_rebuild(view->second, beat->node(), part);
      for (const pb::ShardReport& report : part.shards())
        (is_running ? shards : rebuilt)[part.name()][report.shard()].add(part, report, false);
    }
  }
  for (auto& [name, view] : all.reconciliations) {
    for (const auto& [number, reports] : shards[name]) add_shard(view, reports);
    for (const auto& [number, reports] : rebuilt[name]) add_rebuilt(view, *reports.furthest);
    view.router = view.partitions.front().router;
    std::ranges::stable_sort(view.inputs, {}, &InputOverview::partition);
    std::ranges::sort(view.problems);
  }
  std::ranges::stable_sort(all.nodes, {}, &NodeOverview::name);
  return all;
}

}  // namespace recon
