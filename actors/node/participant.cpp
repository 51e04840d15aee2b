#include "actors/node/participant.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/bytes.h"
#include "cluster/membership/placement.h"

namespace recon {
namespace {

template <typename Reports>
bool are_all_open(const Reports& inputs) {
  return !inputs.empty() && std::all_of(inputs.begin(), inputs.end(), [](const auto& input) {
    return input.problem().empty() || input.has_connector();
  });
}

}  // namespace

Participant::Participant(Context& context, const NodeSettings& settings,
                         const Registration& registration, const Rule& rule,
                         std::uint32_t partition, Signal wake_node)
    : context_(context),
      settings_(settings),
      registration_(registration),
      names_(names_of(rule, partition)),
      shard_count_(rule.shards),
      partition_count_(rule.partitions),
      shards_(context, rule,
              {.names = names_,
               .snapshot_interval = settings.snapshot_interval,
               .boundary = registration.first_frame(names_),
               .cooling = settings.cooling,
               .node_bytes = settings.memory_bytes},
              std::move(wake_node)) {}

std::vector<Participant::Peer> Participant::peers_among(const Others& others) const {
  std::vector<Peer> peers;
  for (const auto& [identity, heartbeat] : others) {
    if (const pb::Participation* part = find_participation(*heartbeat, names_)) {
      peers.push_back({identity, part});
    }
  }
  return peers;
}

bool Participant::place_shards(const Stance& stance, bool is_eligible, const Others& others) {
  const bool was_eligible = std::exchange(is_eligible_, is_eligible);
  is_placed_ = is_placed_ || stance.takes_work;
  std::set<std::uint32_t> claims;
  if (is_eligible) claims = choose_shards(stance, others);
  if (claims == claims_) return was_eligible != is_eligible;
  claims_ = std::move(claims);
  log("this node's shards changed", {{"shards", fmt::format("{}", fmt::join(claims_, ","))}});
  return true;
}

// The items of the placement are this partition's shards, in their order.
std::set<std::uint32_t> Participant::choose_shards(const Stance& stance,
                                                   const Others& others) const {
  std::vector<Candidate> candidates;
  const auto add_candidate = [&](std::uint64_t identity, const auto& claims) {
    Candidate& candidate = candidates.emplace_back(Candidate{identity, {}});
    for (const std::uint32_t shard : claims) candidate.claims.push_back(shard / partition_count_);
  };
  add_candidate(stance.identity, claims_);
  for (const auto& [identity, part] : peers_among(others)) {
    if (part->eligible()) add_candidate(identity, part->claims());
  }
  std::vector<std::uint64_t> items;
  const std::uint64_t first_identity = hash_bytes(name());
  for (std::uint32_t shard = partition(); shard < shard_count_; shard += partition_count_) {
    items.push_back(first_identity + shard);
  }
  const std::vector<std::size_t> owners = place(items, candidates);
  std::set<std::uint32_t> chosen;
  for (std::uint32_t item = 0; item < owners.size(); ++item) {
    if (owners[item] == 0) chosen.insert(partition() + item * partition_count_);
  }
  return chosen;
}

bool Participant::claim_router(bool claims) {
  return std::exchange(claims_router_, claims) != claims;
}

bool Participant::run_claims(const Others& others, bool wait_for_peers) {
  PeerParts parts;
  for (const Peer& peer : peers_among(others)) parts.push_back(peer.part);
  const bool has_news = shards_.update(claims_, parts, wait_for_peers);
  if (is_finishing_) shards_.finish();
  run_router_if_claimed(parts);
  pass_hints(parts);
  return has_news;
}

void Participant::run_router_if_claimed(const PeerParts& peers) {
  const bool is_taken = std::ranges::any_of(peers, &pb::Participation::claims_router);
  if (router_ && (is_finishing_ || (!claims_router_ && is_taken))) {
    router_.reset();
    router_status_ = {};
    log("router stopped");
  } else if (!router_ && claims_router_ && !is_finishing_) {
    start_router();
    log("router started");
  }
  inputs_are_held_ =
      inputs_are_held_ || are_all_open(router_status_.inputs) ||
      std::ranges::any_of(peers, [](auto* peer) { return are_all_open(peer->inputs()); });
}

void Participant::start_router() {
  Supervised<RouterAddress, RouterStatus>::Plan plan{
      "router", name() + "/router" + names_.suffix("/"),
      std::bind_front(run_router, names_, settings_.clock_allowance)};
  plan.on_report = [this](RouterStatus status) { router_status_ = std::move(status); };
  plan.on_restart = [this](const RouterAddress& router) { router.send(sent_hints_); };
  sent_hints_ = {};
  router_.emplace(context_, plan);
}

void Participant::pass_hints(const PeerParts& peers) {
  const std::uint32_t known_version = registration_.newest_version();
  std::uint32_t version = known_version;
  Nanos next_outcome = shards_.next_outcome();
  for (const pb::Participation* peer : peers) {
    version = std::max(version, peer->rule_version());
    if (peer->has_next_outcome()) next_outcome = std::min(next_outcome, peer->next_outcome());
  }
  if (version > known_version) registration_.check_soon();
  const Hints hints{next_outcome, version};
  if (router_ && std::exchange(sent_hints_, hints) != hints) router_->address().send(hints);
}

void Participant::measure(Measurement& sum) {
  shards_.measure(sum);
  if (router_) ++sum.routers_owned;
  for (const pb::InputReport& input : router_status_.inputs) {
    sum.backlog[input.stream()] += input.backlog();
    if (!input.has_connector()) continue;
    const pb::ConnectorReport& own = input.connector();
    sum.connectors[input.sources(0)] = {
        own.lag(), own.backlog(),
        own.has_held_bytes() ? std::optional(own.held_bytes()) : std::nullopt,
        !own.problem().empty()};
  }
}

void Participant::describe(pb::Participation& part, bool in_full) {
  part.set_partition(partition());
  if (generation() > 1) part.set_generation(generation());
  part.set_eligible(is_eligible_);
  part.mutable_claims()->Add(claims_.begin(), claims_.end());
  part.set_claims_router(claims_router_);
  shards_.describe(part, in_full);
  part.mutable_inputs()->Add(router_status_.inputs.begin(), router_status_.inputs.end());
  for (const std::string& problem : problems()) part.add_problems(located(problem));
  for (const std::string& problem : router_status_.strays) part.add_problems(problem);
}

std::string Participant::obstacle() const {
  if (!is_placed_) return kJoining;
  if (const std::size_t loading = shards_.loading_count(); loading > 0) {
    const std::string problem = shards_.problem();
    return located(
        fmt::format("loading {} shards{}{}", loading, problem.empty() ? "" : ": ", problem));
  }
  // Until then an interest stream would drop what producers send.
  if (registration_.needs_holds() && !inputs_are_held_) {
    return located("waiting for the router's consumers");
  }
  return {};
}

std::set<std::string> Participant::problems() const {
  std::set<std::string> all = {shards_.problem(), router_status_.problem};
  for (const pb::InputReport& input : router_status_.inputs) {
    if (input.problem().empty() || input.problem() == kInputOpening) continue;
    all.insert(
        fmt::format("cannot read {}: {}",
                    input.has_connector() ? input.connector().reads() : "stream " + input.stream(),
                    input.problem()));
  }
  all.erase("");
  return all;
}

std::string Participant::located(const std::string& text) const {
  return partition_count_ == 1 ? text : fmt::format("partition {}: {}", partition(), text);
}

void Participant::log(std::string_view message, const LogFields& more) const {
  LogFields fields = {{"reconciliation", name()}};
  if (generation() > 1) fields.emplace_back("generation", std::to_string(generation()));
  if (partition_count_ > 1) fields.emplace_back("partition", std::to_string(partition()));
  fields.insert(fields.end(), more.begin(), more.end());
  context_.runtime.probe().log(Severity::kInfo, message, fields);
}

}  // namespace recon
