#include "cluster/membership/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace recon {
namespace {

constexpr std::size_t kGrowthOfLength = 4;  // of a participation, as it is written before it

std::vector<pb::Participation*> parts_of(pb::Heartbeat& heartbeat) {
  std::vector<pb::Participation*> all;
  for (auto* parts : {heartbeat.mutable_reconciliations(), heartbeat.mutable_rebuilds()}) {
    for (pb::Participation& part : *parts) all.push_back(&part);
  }
  return all;
}

bool awaits_figures(const pb::Participation& part) {
  return part.revision() != 0 && !part.shards().empty() && !has_figures(part);
}

// Both list the same shards.
void move_figures(pb::Participation& from, pb::Participation& to) {
  to.mutable_fields()->Swap(from.mutable_fields());
  for (int index = 0; index < from.shards_size(); ++index) {
    pb::ShardReport& source = *from.mutable_shards(index);
    pb::ShardReport& target = *to.mutable_shards(index);
    target.set_allocated_totals(source.release_totals());
    target.set_allocated_counted(source.release_counted());
    target.mutable_held_keys()->Swap(source.mutable_held_keys());
    target.mutable_differences()->Swap(source.mutable_differences());
  }
}

struct SetAside {
  pb::Participation* part = nullptr;
  pb::Participation figures;
  std::size_t bytes = 0;
};

SetAside set_figures_aside(pb::Participation& part) {
  SetAside aside{&part, {}, part.ByteSizeLong() + kGrowthOfLength};
  while (aside.figures.shards_size() < part.shards_size()) aside.figures.add_shards();
  move_figures(part, aside.figures);
  aside.bytes -= part.ByteSizeLong();
  return aside;
}

// Placement needs only the phases.
void give_figures_up(pb::Participation& part, std::size_t max_payload) {
  for (pb::ShardReport& report : *part.mutable_shards()) {
    report.clear_frame();
    report.clear_clock();
  }
  part.clear_revision();
  part.add_problems(
      fmt::format("the shards' figures do not fit NATS's max_payload of {} bytes, so `recon "
                  "status` lacks them: raise it, or add nodes",
                  max_payload));
}

}  // namespace

bool has_figures(const pb::Participation& part) {
  return !part.shards().empty() && part.shards(0).has_totals();
}

bool lacks_figures(const pb::Heartbeat& heartbeat) {
  return std::ranges::any_of(heartbeat.reconciliations(), awaits_figures) ||
         std::ranges::any_of(heartbeat.rebuilds(), awaits_figures);
}

void keep_figures(pb::Heartbeat& last, pb::Heartbeat& next) {
  std::unordered_map<std::uint64_t, pb::Participation*> known;
  for (pb::Participation* part : parts_of(last)) {
    if (has_figures(*part)) known[part->revision()] = part;
  }
  for (pb::Participation* part : parts_of(next)) {
    const auto same = known.find(part->revision());
    if (same != known.end() && awaits_figures(*part) &&
        same->second->shards_size() == part->shards_size())
      move_figures(*same->second, *part);
  }
}

HeartbeatMessages messages_of(pb::Heartbeat heartbeat, std::size_t max_payload) {
  HeartbeatMessages messages{{heartbeat.SerializeAsString()}};
  if (messages.bodies.front().size() <= max_payload) return messages;
  messages.bodies.clear();

  std::vector<SetAside> asides;
  for (pb::Participation* part : parts_of(heartbeat)) {
    if (has_figures(*part)) asides.push_back(set_figures_aside(*part));
  }
  std::ranges::stable_sort(asides, {}, &SetAside::bytes);
  while (!asides.empty() && heartbeat.ByteSizeLong() + asides.back().bytes > max_payload) {
    give_figures_up(*asides.back().part, max_payload);
    asides.pop_back();
    messages.are_cut = true;
  }
  const std::size_t bare_bytes = heartbeat.ByteSizeLong();
  for (auto next = asides.begin(); next != asides.end() || messages.bodies.empty();) {
    auto first = next;
    for (std::size_t bytes = bare_bytes;
         next != asides.end() && (bytes += next->bytes) <= max_payload; ++next) {
      move_figures(next->figures, *next->part);
    }
    messages.bodies.push_back(heartbeat.SerializeAsString());
    for (; first != next; ++first) move_figures(*first->part, first->figures);
  }
  // With no figures to give up, it takes a heartbeat in full to find what else can go.
  messages.are_cut |= bare_bytes > max_payload;
  return messages;
}

}  // namespace recon
