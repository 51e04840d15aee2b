#include "cluster/participant.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "cluster/placement.h"
#include "engine/bytes.h"

namespace recon {
namespace {

template <typename Reports>
bool are_all_open(const Reports& inputs) {
  return !inputs.empty() && std::all_of(inputs.begin(), inputs.end(),
                                        [](const auto& input) { return input.problem().empty(); });
}

}  // namespace

Participant::Participant(Context& context, const NodeSettings& settings, RulePtr rule,
                         Signal wake_node)
    : context_(context),
      settings_(settings),
      name_(rule->name),
      wake_node_(std::move(wake_node)),
      registration_(context, settings, std::move(rule), wake_node_) {}

void Participant::follow_registration() {
  const RulePtr rule = registration_.rule();
  if (shards_ && (!rule || generation_ != registration_.generation())) {
    shards_.reset();
    router_.reset();
    claims_.clear();
    claims_router_ = is_placed_ = false;
    for (std::uint32_t shard = 0; shard < kMaxShards; ++shard) {
      context_.runtime.disk().drop({name_, shard});
    }
  }
  if (rule && !shards_) {
    generation_ = registration_.generation();
    shards_.emplace(context_, ShardHost::Settings{{name_},
                                                  rule->shards,
                                                  settings_.snapshot_interval,
                                                  registration_.first_frame(),
                                                  wake_node_});
  }
}

bool Participant::place_shards(const Stance& stance, const std::vector<Peer>& peers) {
  follow_registration();
  const bool was_eligible = std::exchange(is_eligible_, stance.takes_work && is_registered());
  std::set<std::uint32_t> claims;
  if (is_eligible_) {
    std::vector<Candidate> candidates = {{stance.identity, {claims_.begin(), claims_.end()}}};
    for (const auto& [identity, part] : peers) {
      if (!part->eligible()) continue;
      candidates.push_back({identity, {part->claims().begin(), part->claims().end()}});
    }
    std::vector<std::uint64_t> shards(registration_.rule()->shards);
    std::iota(shards.begin(), shards.end(), hash_bytes(name_));
    const std::vector<std::size_t> owners = place(shards, candidates);
    for (std::uint32_t shard = 0; shard < owners.size(); ++shard) {
      if (owners[shard] == 0) claims.insert(shard);
    }
    is_placed_ = true;
  }
  if (claims == claims_) return was_eligible != is_eligible_;
  claims_ = std::move(claims);
  context_.runtime.probe().log(
      Severity::kInfo, "this node's shards changed",
      {{"reconciliation", name_}, {"shards", fmt::format("{}", fmt::join(claims_, ","))}});
  return true;
}

bool Participant::claim_router(bool claims) {
  return std::exchange(claims_router_, claims) != claims;
}

bool Participant::run_claims(const Stance& stance, const std::vector<Peer>& peers) {
  follow_registration();
  if (!shards_) return false;
  PeerParts parts;
  for (const Peer& peer : peers) parts.push_back(peer.part);
  const bool has_taker =
      std::any_of(parts.begin(), parts.end(), [](auto* part) { return part->eligible(); });
  const bool has_news = shards_->update(claims_, parts, has_taker || !stance.must_shed);
  if (is_finishing_) shards_->finish();
  run_router_if_claimed(parts);
  pass_hints(parts);
  return has_news;
}

void Participant::run_router_if_claimed(const PeerParts& peers) {
  const bool is_taken =
      std::any_of(peers.begin(), peers.end(), [](auto* peer) { return peer->claims_router(); });
  if (router_ && (is_finishing_ || (!claims_router_ && is_taken))) {
    router_.reset();
    context_.runtime.probe().log(Severity::kInfo, "router stopped", {{"reconciliation", name_}});
  } else if (!router_ && claims_router_ && !is_finishing_) {
    router_link_ = std::make_shared<RouterLink>();
    router_link_->names = {name_};
    router_link_->clock_allowance = settings_.clock_allowance;
    router_.emplace(context_.runtime, "router", name_ + "/router",
                    [link = router_link_](Context& own) { return run_router(own, link); });
    context_.runtime.probe().log(Severity::kInfo, "router started", {{"reconciliation", name_}});
  }
  if (router_) router_->check(context_.loop.now());
  router_status_ = router_ ? router_link_->status.get() : RouterStatus{};
  inputs_are_held_ = inputs_are_held_ || are_all_open(router_status_.inputs) ||
                     std::any_of(peers.begin(), peers.end(),
                                 [](auto* peer) { return are_all_open(peer->inputs()); });
}

void Participant::pass_hints(const PeerParts& peers) {
  const std::uint32_t known_version = registration_.rule()->version;
  std::uint32_t version = known_version;
  Nanos next_outcome = shards_->next_outcome();
  for (const pb::Participation* peer : peers) {
    version = std::max(version, peer->rule_version());
    if (peer->has_next_outcome()) next_outcome = std::min(next_outcome, peer->next_outcome());
  }
  if (version > known_version) registration_.check_soon();
  if (!router_) return;
  router_link_->newest_version = version;
  if (router_link_->next_outcome.exchange(next_outcome) > next_outcome) router_link_->wake.raise();
}

void Participant::finish() { is_finishing_ = true; }

bool Participant::has_finished() const { return !shards_ || (!router_ && shards_->has_finished()); }

void Participant::measure() {
  Measurement measurement;
  if (shards_) measurement = shards_->measure();
  measurement.routers_owned = router_ ? 1 : 0;
  const RulePtr rule = is_registered() ? registration_.rule() : registration_.own_rule();
  for (const Source& source : rule->sources) measurement.added.events[source.name];
  context_.runtime.probe().measured(name_, measurement);
}

pb::Participation Participant::describe() const {
  pb::Participation part;
  part.set_name(name_);
  if (const RulePtr rule = registration_.rule()) {
    part.set_rule_version(rule->version);
    part.set_shard_count(rule->shards);
    part.set_eligible(is_eligible_);
  }
  part.mutable_claims()->Add(claims_.begin(), claims_.end());
  part.set_claims_router(claims_router_);
  if (shards_) shards_->describe(part);
  if (router_)
    part.mutable_inputs()->Add(router_status_.inputs.begin(), router_status_.inputs.end());
  for (const std::string& problem : problems()) part.add_problems(problem);
  return part;
}

std::string Participant::obstacle() const {
  if (registration_.is_removed()) return {};
  if (!registration_.obstacle().empty()) return registration_.obstacle();
  if (!is_placed_ || !shards_) return "joining the cluster";
  if (const std::size_t loading = shards_->loading_count(); loading > 0) {
    const std::string problem = shards_->problem();
    return fmt::format("loading {} shards{}{}", loading, problem.empty() ? "" : ": ", problem);
  }
  // Until then an interest stream would drop what producers send.
  if (registration_.needs_holds() && !inputs_are_held_) return "waiting for the router's consumers";
  return {};
}

std::vector<std::string> Participant::problems() const {
  std::set<std::string> all = {registration_.obstacle()};
  if (shards_) all.insert(shards_->problem());
  if (router_) {
    all.insert(router_status_.problem);
    for (const pb::InputReport& input : router_status_.inputs) {
      if (input.problem().empty() || input.problem() == kInputOpening) continue;
      all.insert(fmt::format("cannot read stream {}: {}", input.stream(), input.problem()));
    }
  }
  all.erase("");
  all.erase(kRegistrationStarting);
  return {all.begin(), all.end()};
}

std::string Participant::fatal() const {
  return registration_.fatal().empty() && shards_ ? shards_->fatal() : registration_.fatal();
}

}  // namespace recon
