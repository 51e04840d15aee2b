#include "actors/node/engagement.h"

#include <algorithm>
#include <array>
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
    if (heartbeat.edition() < kEdition && find_participation(heartbeat, {name}) != nullptr) {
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
  const std::array rules = {registration_.rule(), registration_.next_rule()};
  const bool is_anew = incarnation_ != registration_.incarnation();
  incarnation_ = registration_.incarnation();
  const auto is_wanted = [&rules](std::uint32_t generation) {
    return std::ranges::any_of(
        rules, [&](const RulePtr& rule) { return rule && rule->generation == generation; });
  };
  const auto drop = [this](std::uint32_t generation) {
    const Names names{name(), 0, generation};
    for (std::uint32_t shard = 0; shard < kMaxShards; ++shard)
      context_.runtime.disk().drop({name(), names.slot(shard)});
  };
  if (is_anew) dropped_.clear();
  for (auto each = generations_.begin(); each != generations_.end();) {
    const std::uint32_t generation = each->first;
    if (!is_anew && is_wanted(generation)) {
      ++each;
      continue;
    }
    each = generations_.erase(each);
    drop(generation);
  }
  if (generations_.empty()) is_available_ = false;
  if (!rules.front()) return;
  // They may have ended while this node was down.
  for (std::uint32_t generation = 1; generation <= registration_.generations(); ++generation) {
    if (!is_wanted(generation) && dropped_.insert(generation).second) drop(generation);
  }
  for (const RulePtr& rule : rules) {
    if (!rule || generations_.contains(rule->generation)) continue;
    Participants& own = generations_[rule->generation];
    for (std::uint32_t partition = 0; partition < rule->partitions; ++partition)
      own.emplace_back(context_, settings_, registration_, *rule, partition, wake_node_);
  }
}

std::vector<Participant*> Engagement::participants() {
  std::vector<Participant*> all;
  for (auto& [generation, own] : generations_) {
    for (Participant& each : own) all.push_back(&each);
  }
  return all;
}

const Engagement::Participants& Engagement::participants_of(const RulePtr& rule) const {
  static const Participants kNone;
  const auto found = generations_.find(rule ? rule->generation : 0);
  return found == generations_.end() ? kNone : found->second;
}

bool Engagement::place_shards(const Stance& stance, const Others& others) {
  follow_registration();
  if (stance.takes_work) registration_.note_outdated(outdated_among(others, name()));
  if (!is_available_ && registration_.is_about_to_upgrade()) return false;
  const bool is_available = stance.takes_work && !generations_.empty();
  bool has_news = std::exchange(is_available_, is_available) != is_available;
  for (auto& [generation, own] : generations_) {
    const std::vector<bool> chosen =
        is_available ? choose_partitions(own, stance, others) : std::vector<bool>(own.size());
    for (Participant& each : own)
      has_news |= each.place_shards(stance, chosen[each.partition()], others);
  }
  return has_news;
}

std::vector<bool> Engagement::choose_partitions(const Participants& own, const Stance& stance,
                                                const Others& others) const {
  std::vector<Candidate> nodes = {{stance.identity, {}}};
  for (const Participant& each : own) {
    if (each.is_eligible()) nodes[0].claims.push_back(each.partition());
  }
  for (const Other& other : others) {
    Candidate node{other.identity, {}};
    bool is_available = false;
    for (const Participant& each : own) {
      const pb::Participation* const part =
          find_participation(*other.heartbeat, {name(), each.partition(), each.generation()});
      if (part == nullptr || part->partition_count() != own.size()) continue;
      is_available = part->available();
      if (part->eligible()) node.claims.push_back(each.partition());
    }
    if (is_available) nodes.push_back(std::move(node));
  }
  std::vector<std::uint64_t> partitions(own.size());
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
  for (Participant* each : participants()) has_news |= each->run_claims(others, wait_for_peers);
  return has_news;
}

bool Engagement::has_taker(const Others& others) const {
  const RulePtr rule = registration_.rule() ? registration_.rule() : registration_.own_rule();
  return std::ranges::any_of(others, [&rule](const Other& other) {
    const pb::Participation* part = find_participation(*other.heartbeat, names_of(*rule));
    return part != nullptr && part->available();
  });
}

void Engagement::finish() {
  follow_registration();
  for (Participant* each : participants()) each->finish();
}

bool Engagement::has_finished() const {
  return std::ranges::all_of(generations_, [](const auto& own) {
    return std::ranges::all_of(own.second, &Participant::has_finished);
  });
}

RulePtr Engagement::led_rule() const {
  const Participants& running = participants_of(registration_.rule());
  return !running.empty() && running.front().runs_router() ? registration_.rule() : nullptr;
}

void Engagement::measure() {
  Measurement sum;
  const RulePtr rule = registration_.rule() ? registration_.rule() : registration_.own_rule();
  for (Participant* each : participants()) {
    if (each->generation() == rule->generation) each->measure(sum);
  }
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

void Engagement::describe_rule(const Rule& rule, pb::Participation& part) const {
  part.set_name(name());
  part.set_rule_version(rule.version);
  part.set_shard_count(rule.shards);
  part.set_partition_count(rule.partitions);
  part.set_available(is_available_);
}

void Engagement::describe_problems(pb::Participation& part) const {
  const std::string& problem = registration_.obstacle();
  if (!problem.empty() && problem != kRegistrationStarting) part.add_problems(problem);
  if (std::string delay = registration_.delay(); !delay.empty())
    part.add_problems(std::move(delay));
  if (const RulePtr rule = registration_.rule()) {
    std::string ending = calendar_problem(rule->calendar, context_.runtime.wall_time());
    if (!ending.empty()) part.add_problems(std::move(ending));
  }
}

void Engagement::describe(pb::Heartbeat& heartbeat, bool in_full) {
  const RulePtr rule = registration_.rule();
  const RulePtr next = registration_.next_rule();
  pb::Participation& first = *heartbeat.add_reconciliations();
  first.set_name(name());
  if (rule) describe_rule(*rule, first);
  describe_problems(first);
  for (Participant* each : participants()) {
    const bool is_running = rule && each->generation() == rule->generation;
    if (!is_running && (!next || each->generation() != next->generation)) continue;
    pb::Participation& part = !is_running              ? *heartbeat.add_rebuilds()
                              : each->partition() == 0 ? first
                                                       : *heartbeat.add_reconciliations();
    describe_rule(is_running ? *rule : *next, part);
    each->describe(part, in_full);
  }
}

std::string Engagement::obstacle() const {
  if (registration_.is_removed()) return {};
  if (!registration_.obstacle().empty()) return registration_.obstacle();
  const Participants& running = participants_of(registration_.rule());
  if (running.empty()) return kJoining;
  for (const Participant& each : running) {
    if (std::string obstacle = each.obstacle(); !obstacle.empty()) return obstacle;
  }
  return {};
}

std::string Engagement::fatal() const {
  std::string fatal = registration_.fatal();
  for (const auto& [generation, own] : generations_) {
    for (const Participant& each : own) {
      if (fatal.empty()) fatal = each.fatal();
    }
  }
  return fatal;
}

}  // namespace recon
