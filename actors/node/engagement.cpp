#include "actors/node/engagement.h"

#include <algorithm>
#include <numeric>

#include "base/bytes.h"
#include "cluster/membership/placement.h"
#include "formats/rules/timing.h"

namespace recon {
namespace {

std::vector<std::string> outdated_among(const Others& others, const std::string& name) {
  std::vector<std::string> nodes;
  for (const Other& other : others) {
    const pb::Heartbeat& heartbeat = *other.heartbeat;
    if (heartbeat.edition() < kEdition && find_participation(heartbeat, name, 0) != nullptr) {
      nodes.push_back(heartbeat.node());
    }
  }
  return nodes;
}

}  // namespace

Engagement::Engagement(Context& context, const NodeSettings& settings, RulePtr rule,
                       Signal wake_node)
    : context_(context),
      settings_(settings),
      wake_node_(std::move(wake_node)),
      registration_(context, settings, std::move(rule), wake_node_) {}

void Engagement::follow_registration() {
  const RulePtr rule = registration_.rule();
  if (!participants_.empty() && (!rule || generation_ != registration_.generation())) {
    participants_.clear();
    is_available_ = false;
    for (std::uint32_t shard = 0; shard < kMaxShards; ++shard) {
      context_.runtime.disk().drop({name(), shard});
    }
  }
  if (!rule || !participants_.empty()) return;
  generation_ = registration_.generation();
  for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
    participants_.emplace_back(context_, settings_, registration_, partition, wake_node_);
  }
}

bool Engagement::place_shards(const Stance& stance, const Others& others) {
  follow_registration();
  if (stance.takes_work) registration_.note_outdated(outdated_among(others, name()));
  if (!is_available_ && registration_.is_about_to_upgrade()) return false;
  const bool is_available = stance.takes_work && !participants_.empty();
  bool has_news = std::exchange(is_available_, is_available) != is_available;
  const std::vector<bool> chosen =
      is_available ? choose_partitions(stance, others) : std::vector<bool>(participants_.size());
  for (Participant& each : participants_) {
    has_news |= each.place_shards(stance, chosen[each.partition()], others);
  }
  return has_news;
}

std::vector<bool> Engagement::choose_partitions(const Stance& stance, const Others& others) const {
  std::vector<Candidate> nodes = {{stance.identity, {}}};
  for (const Participant& each : participants_) {
    if (each.is_eligible()) nodes[0].claims.push_back(each.partition());
  }
  for (const Other& other : others) {
    Candidate node{other.identity, {}};
    bool is_available = false;
    for (const pb::Participation& part : other.heartbeat->reconciliations()) {
      if (part.name() != name() || part.partition_count() != participants_.size()) continue;
      is_available = part.available();
      if (part.eligible()) node.claims.push_back(part.partition());
    }
    if (is_available) nodes.push_back(std::move(node));
  }
  std::vector<std::uint64_t> partitions(participants_.size());
  std::iota(partitions.begin(), partitions.end(), hash_bytes(name()));
  const std::vector<std::vector<std::uint32_t>> placed = place_partitions(partitions, nodes);
  std::vector<bool> chosen(partitions.size());
  for (const std::uint32_t partition : placed[0]) chosen[partition] = true;
  return chosen;
}

bool Engagement::run_claims(const Stance& stance, const Others& others) {
  follow_registration();
  const bool wait_for_peers = has_taker(others) || !stance.must_shed;
  bool has_news = false;
  for (Participant& each : participants_) has_news |= each.run_claims(others, wait_for_peers);
  return has_news;
}

bool Engagement::has_taker(const Others& others) const {
  return std::ranges::any_of(others, [this](const Other& other) {
    const pb::Participation* part = find_participation(*other.heartbeat, name(), 0);
    return part != nullptr && part->available();
  });
}

void Engagement::finish() {
  follow_registration();
  for (Participant& each : participants_) each.finish();
}

bool Engagement::has_finished() const {
  return std::ranges::all_of(participants_, &Participant::has_finished);
}

RulePtr Engagement::led_rule() const {
  const bool leads = !participants_.empty() && participants_.front().runs_router();
  return leads ? registration_.rule() : nullptr;
}

void Engagement::measure() {
  Measurement sum;
  for (Participant& each : participants_) each.measure(sum);
  const RulePtr rule = registration_.rule() ? registration_.rule() : registration_.own_rule();
  for (const Source& source : rule->sources) {
    sum.added.events[source.name];
    sum.sources.push_back(source.name);
  }
  if (!rule->passes.empty()) sum.links[std::string(kManualPass)];
  sum.is_removed = registration_.is_removed();
  sum.shard_count = rule->shards;
  sum.rule_version = rule->version;
  sum.within = longest_wait(*rule);
  if (const auto day = rule->calendar.last_day) sum.calendar_end = rule->calendar.end_of_day(*day);
  context_.runtime.probe().measured(name(), sum);
}

void Engagement::describe(pb::Heartbeat& heartbeat) const {
  const RulePtr rule = registration_.rule();
  for (std::size_t index = 0; index < std::max<std::size_t>(participants_.size(), 1); ++index) {
    pb::Participation& part = *heartbeat.add_reconciliations();
    part.set_name(name());
    if (rule) {
      part.set_rule_version(rule->version);
      part.set_shard_count(rule->shards);
      part.set_partition_count(rule->partitions);
      part.set_available(is_available_);
    }
    const std::string& problem = registration_.obstacle();
    if (index == 0 && !problem.empty() && problem != kRegistrationStarting) {
      part.add_problems(problem);
    }
    if (std::string delay = registration_.delay(); index == 0 && !delay.empty()) {
      part.add_problems(std::move(delay));
    }
    if (rule && index == 0) {
      std::string ending = calendar_problem(rule->calendar, context_.runtime.wall_time());
      if (!ending.empty()) part.add_problems(std::move(ending));
    }
    if (!participants_.empty()) participants_[index].describe(part);
  }
}

std::string Engagement::obstacle() const {
  if (registration_.is_removed()) return {};
  if (!registration_.obstacle().empty()) return registration_.obstacle();
  if (participants_.empty()) return kJoining;
  for (const Participant& each : participants_) {
    if (std::string obstacle = each.obstacle(); !obstacle.empty()) return obstacle;
  }
  return {};
}

std::string Engagement::fatal() const {
  std::string fatal = registration_.fatal();
  for (const Participant& each : participants_) {
    if (fatal.empty()) fatal = each.fatal();
  }
  return fatal;
}

}  // namespace recon
