#include "cluster/membership/membership.h"

#include <algorithm>

#include "base/bytes.h"
#include "cluster/membership/figures.h"

namespace recon {
namespace {

constexpr int kEchoesToJoin = 3;
constexpr int kSilenceOfTheDead = 12;
constexpr int kSilenceOfTheReplaced = 5;  // longer than its successor takes to join
// Time for a node whose server has died to connect to another.
constexpr Nanos kSilenceOfTheDoubted = 550 * kMillisecond;
constexpr std::uint64_t kMaxUnechoedBeats = 4;
constexpr std::uint64_t kBeatsUntilForgotten = 24 * kHour / kHeartbeatPeriod;
constexpr std::size_t kMaxLostPeers = 32;

}  // namespace

std::uint64_t Membership::next_beat() {
  std::erase_if(lost_, [this](auto& each) { return beat_ - each.second > kBeatsUntilForgotten; });
  return ++beat_;
}

bool Membership::hear(pb::Heartbeat heartbeat, Nanos now) {
  const std::uint64_t instance = heartbeat.instance();
  if (instance == instance_) {
    hear_echo(heartbeat.beat());
    return false;
  }
  const std::string name = heartbeat.node();
  lost_.erase(name);
  if (heartbeat.gone()) {
    if (peers_.erase(instance) > 0) probe_.log(Severity::kInfo, "a node left", {{"peer", name}});
    return false;
  }
  const bool is_new = !peers_.contains(instance);
  if (is_new) {
    probe_.log(Severity::kInfo, "heard a node", {{"peer", name}});
    for (auto& [other, peer] : peers_) peer.has_namesake |= peer.heartbeat.node() == name;
  }
  if (is_new ? name == name_ : peers_[instance].has_namesake) warn_of_namesake(name);
  keep_figures(peers_[instance].heartbeat, heartbeat);
  peers_[instance] = {std::move(heartbeat), now};
  return is_new;
}

// A late echo does not count: NATS may have held back the others' heartbeats as well.
void Membership::hear_echo(std::uint64_t beat) {
  if (beat != beat_ || beat == echoed_beat_) return;
  if (std::exchange(echoed_beat_, beat) + 1 != beat) unbroken_since_ = beat;
  echoes_ = std::min(echoes_ + 1, kEchoesToJoin);
  for (auto each = peers_.begin(); each != peers_.end();) {
    auto& [instance, peer] = *each++;
    if (++peer.silence > (peer.has_namesake ? kSilenceOfTheReplaced : kSilenceOfTheDead))
      give_up(instance);
  }
}

// A node of the first edition has no such subscription.
Nanos Membership::doubted_from(const Peer& peer) const {
  const bool is_steady =
      echoed_beat_ + 1 >= beat_ && echoed_beat_ >= unbroken_since_ + kSilenceOfTheDead;
  return is_steady && peer.heartbeat.edition() >= 2 ? peer.heard_at + kSilenceOfTheDoubted : kNever;
}

void Membership::give_up(std::uint64_t instance) {
  const Peer peer = std::move(peers_.extract(instance).mapped());
  probe_.log(Severity::kWarning, "a node fell silent", {{"peer", peer.heartbeat.node()}});
  if (!peer.has_namesake) note_lost(peer.heartbeat.node());
}

void Membership::note_lost(const std::string& name) {
  if (name == name_) return;
  lost_[name] = beat_;
  if (lost_.size() <= kMaxLostPeers) return;
  lost_.erase(std::ranges::min_element(lost_, {}, [](auto& each) { return each.second; }));
}

std::vector<std::string> Membership::lost_peers() const {
  std::vector<std::string> names;
  names.reserve(lost_.size());
  for (const auto& [name, beat] : lost_) names.push_back(name);
  return names;
}

void Membership::warn_of_namesake(const std::string& name) const {
  probe_.log(Severity::kWarning,
             "two processes have the same node name; they work as two nodes, but give each its own "
             "--node",
             {{"name", name}});
}

std::uint64_t Membership::identity_of(const std::string& name, std::uint64_t instance) const {
  const auto bearers = std::count_if(peers_.begin(), peers_.end(), [&name](const auto& peer) {
    return peer.second.heartbeat.node() == name;
  });
  return hash_bytes(name, bearers + (name == name_ ? 1 : 0) > 1 ? instance : 0);
}

bool Membership::has_joined() const { return echoes_ >= kEchoesToJoin; }

bool Membership::is_settled() const {
  return has_joined() && beat_ - echoed_beat_ <= kMaxUnechoedBeats &&
         std::none_of(peers_.begin(), peers_.end(),
                      [](const auto& peer) { return peer.second.has_namesake; });
}

std::uint32_t generation_of(const pb::Participation& part) {
  return std::max(part.generation(), 1U);
}

const pb::Participation* find_participation(const pb::Heartbeat& heartbeat, const Names& names) {
  for (const auto* parts : {&heartbeat.reconciliations(), &heartbeat.rebuilds()}) {
    for (const pb::Participation& part : *parts) {
      if (part.partition() == names.partition && generation_of(part) == names.generation &&
          part.name() == names.name)
        return &part;
    }
  }
  return nullptr;
}

}  // namespace recon
