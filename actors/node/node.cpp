#include "actors/node/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <map>

#include "actors/courier/deliveries.h"
#include "actors/node/death_watch.h"
#include "actors/node/engagement.h"
#include "base/bytes.h"
#include "cluster/membership/figures.h"
#include "cluster/membership/placement.h"
#include "engine/stored.h"

namespace recon {
namespace {

constexpr Nanos kHandoverTime = 15 * kSecond;
constexpr Nanos kFinishTime = 3 * kSecond;
constexpr Nanos kRepeatedWarningPause = 30 * kSecond;
constexpr Nanos kFirstConnectionTime = kSecond;
constexpr Nanos kCourierFinishTime = kSecond;
// A turn goes through all shards, and each of them may ask for one.
constexpr Nanos kRestForEachShard = 40'000;

class Node {
 public:
  Node(Context& context, Inbox<NodeAddress>& inbox, NodeSettings settings)
      : context_(context),
        settings_(std::move(settings)),
        instance_(context.runtime.random()),
        membership_(settings_.name, instance_, context.runtime.probe()),
        heartbeats_(context.broker.subscribe(kHeartbeatSubject, wake_)),
        roll_calls_(context.broker.subscribe(kRollCallSubject, wake_)),
        presence_(context.broker.subscribe(presence_subject(instance_), Signal())),
        started_at_(context.loop.now()) {
    inbox.listen([this](Finish /*finish*/) { begin_leaving(); });
    for (const RulePtr& rule : settings_.rules) {
      engagements_.emplace_back(context, settings_, rule, wake_);
    }
  }

  // Returns why it could not go on, or nothing if it was asked to leave.
  Task<std::string> run() {
    Loop& loop = context_.loop;
    const Job watching = loop.start(watch_for_deaths(context_, membership_, wake_));
    for (Nanos next_beat = loop.now();;) {
      const bool is_beat = loop.now() >= next_beat;
      bool has_news = listen();
      owes_figures_ |= has_news;
      if (is_beat) {
        beat_ = membership_.next_beat();
        next_beat = loop.now() + kHeartbeatPeriod;
      }
      has_news |= share_work();
      if (is_beat || has_news) announce();
      if (std::string fatal = find_fatal(); !fatal.empty() || has_left()) {
        say_goodbye();
        co_await finish_deliveries();
        co_return fatal;
      }
      co_await loop.sleep(std::min(next_beat - loop.now(), kRestForEachShard * shard_count_));
      co_await loop.wait(wake_, next_beat - loop.now());
    }
  }

 private:
  void begin_leaving() {
    if (leaving_since_) return;
    context_.runtime.probe().log(Severity::kInfo, "handing work over before ending", {});
    leaving_since_ = context_.loop.now();
    wake_.raise();
  }

  // True if somebody wants to hear from us.
  bool listen() {
    presence_->take();
    bool is_asked = !roll_calls_->take().empty();
    for (const std::string& bytes : heartbeats_->take()) {
      pb::Heartbeat heartbeat;
      if (heartbeat.ParseFromString(bytes) && heartbeat.format() != 0) {
        is_asked |= membership_.hear(std::move(heartbeat), context_.loop.now());
      }
    }
    return is_asked;
  }

  [[nodiscard]] Others other_nodes() const {
    Others others;
    for (const auto& [instance, peer] : membership_.peers()) {
      others.push_back({membership_.identity_of(peer.heartbeat.node(), instance), &peer.heartbeat});
    }
    return others;
  }

  bool share_work() {
    disk_problem_ = context_.runtime.disk().problem();
    const Stance stance{.identity = membership_.identity_of(settings_.name, instance_),
                        .takes_work = !leaving_since_ && !disk_problem_,
                        .must_shed = disk_problem_.has_value()};
    const Others others = other_nodes();
    bool has_news = false;
    if (membership_.is_settled() || !stance.takes_work) {
      for (Engagement& each : engagements_) has_news |= each.place_shards(stance, others);
      has_news |= place_routers(stance, others);
    }
    for (Engagement& each : engagements_) {
      if (leaving_since_ && !can_hand_over(each, others)) {
        each.finish();
        finishing_since_ = finishing_since_.value_or(context_.loop.now());
      }
      has_news |= each.run_claims(stance, others);
    }
    share_memory();
    lead_closings();
    lead_deliveries();
    return has_news;
  }

  void share_memory() {
    std::vector<ShardHost*> hosts;
    ShardsOnNode shards{0};
    for (Engagement& engagement : engagements_) {
      for (Participant* each : engagement.participants()) {
        shards.count += hosts.emplace_back(&each->shards())->size();
      }
    }
    for (ShardHost* host : hosts) host->tell(shards);
    shard_count_ = static_cast<Nanos>(shards.count);
  }

  void lead_closings() {
    std::vector<RulePtr> led;
    for (const Engagement& each : engagements_) {
      if (const RulePtr rule = each.led_rule()) led.push_back(rule);
    }
    if (std::exchange(closed_, led) == led) return;
    if (!closer_) {
      Supervised<CloserAddress>::Plan plan{kCloserActor, kCloserActor,
                                           std::bind_front(run_closer, settings_.make_scratch)};
      plan.on_restart = [this](const CloserAddress& closer) { closer.send(Lead{closed_}); };
      closer_.emplace(context_, plan);
    }
    closer_->address().send(Lead{closed_});
  }

  void lead_deliveries() {
    std::vector<RulePtr> led;
    std::ranges::copy_if(closed_, std::back_inserter(led),
                         [](const RulePtr& rule) { return has_endpoints(*rule); });
    if (std::exchange(led_, led) == led) return;
    if (!courier_) {
      Supervised<CourierAddress, Backlogs>::Plan plan{"deliveries", "deliveries", run_deliveries};
      plan.on_report = [this](Backlogs backlogs) { backlogs_ = std::move(backlogs); };
      plan.on_end = [this](const Ended& ended) {
        if (!ended.failure) delivered_.raise();
      };
      plan.on_restart = [this](const CourierAddress& courier) { courier.send(Lead{led_}); };
      courier_.emplace(context_, plan);
    }
    courier_->address().send(Lead{led_});
  }

  Task<> finish_deliveries() {
    if (!courier_) co_return;
    courier_->address().send(Finish{});
    co_await context_.loop.wait(delivered_, kCourierFinishTime);
  }

  // Routers are balanced among partitions, of any reconciliation, that the same nodes serve.
  bool place_routers(const Stance& stance, const Others& others) {
    bool has_news = false;
    std::map<std::vector<std::uint64_t>, std::vector<Participant*>> groups;
    for (Engagement& engagement : engagements_) {
      for (Participant* participant : engagement.participants()) {
        Participant& each = *participant;
        if (!each.is_eligible()) {
          has_news |= each.claim_router(false);
          continue;
        }
        std::vector<std::uint64_t> nodes = {stance.identity};
        for (const auto& peer : each.peers_among(others)) {
          if (peer.part->eligible()) nodes.push_back(peer.identity);
        }
        groups[nodes].push_back(&each);
      }
    }
    for (auto& [nodes, group] : groups) has_news |= place_router_group(nodes, group, others);
    return has_news;
  }

  static bool place_router_group(const std::vector<std::uint64_t>& nodes,
                                 std::vector<Participant*>& group, const Others& others) {
    std::ranges::stable_sort(group, {}, &Participant::name);
    std::vector<Candidate> candidates(nodes.size());
    for (std::size_t node = 0; node < nodes.size(); ++node) candidates[node].identity = nodes[node];
    std::vector<std::uint64_t> routers;
    for (std::uint32_t item = 0; item < group.size(); ++item) {
      routers.push_back(hash_bytes(group[item]->name()) +
                        Names{"", 0, group[item]->generation()}.slot(group[item]->partition()));
      if (group[item]->claims_router()) candidates[0].claims.push_back(item);
      std::size_t node = 0;
      for (const auto& peer : group[item]->peers_among(others)) {
        if (!peer.part->eligible()) continue;
        ++node;
        if (peer.part->claims_router()) candidates[node].claims.push_back(item);
      }
    }
    bool has_news = false;
    const std::vector<std::size_t> owners = place(routers, candidates);
    for (std::size_t item = 0; item < group.size(); ++item) {
      has_news |= group[item]->claim_router(owners[item] == 0);
    }
    return has_news;
  }

  [[nodiscard]] bool can_hand_over(const Engagement& engagement, const Others& others) const {
    return context_.loop.now() - leaving_since_.value_or(0) < kHandoverTime &&
           context_.broker.connection().up && engagement.has_taker(others);
  }

  [[nodiscard]] bool has_left() const {
    if (!leaving_since_) return false;
    const Nanos now = context_.loop.now();
    const bool is_overdue = finishing_since_ && now - *finishing_since_ >= kFinishTime;
    return !context_.broker.connection().up ||
           now - *leaving_since_ >= kHandoverTime + kFinishTime ||
           std::all_of(engagements_.begin(), engagements_.end(), [&](const Engagement& each) {
             return each.has_finished() || (is_overdue && !can_hand_over(each, other_nodes()));
           });
  }

  [[nodiscard]] std::string find_fatal() const {
    const Connection connection = context_.broker.connection();
    // A node that has worked rides out a server that comes back wrongly configured.
    if (connection.unusable && !membership_.has_joined()) return connection.problem;
    for (const Engagement& each : engagements_) {
      if (!each.fatal().empty()) return "reconciliation " + each.name() + ": " + each.fatal();
    }
    return {};
  }

  [[nodiscard]] std::vector<std::string> find_obstacles(const Connection& connection) const {
    if (leaving_since_) return {"shutting down"};
    if (!connection.up) {
      return {"waiting for NATS: " + connection.problem};
    }
    if (!connection.problem.empty()) return {connection.problem};  // a missing permission
    if (disk_problem_) return {"the node has given up its shards: " + *disk_problem_};
    std::vector<std::string> obstacles;
    for (const Engagement& each : engagements_) {
      if (const std::string obstacle = each.obstacle(); !obstacle.empty()) {
        obstacles.push_back(each.name() + ": " + obstacle);
      }
    }
    return obstacles;
  }

  pb::Heartbeat make_heartbeat() {
    pb::Heartbeat heartbeat;
    stamp(heartbeat);
    heartbeat.set_edition(kEdition);
    heartbeat.set_node(settings_.name);
    heartbeat.set_instance(instance_);
    heartbeat.set_beat(beat_);
    heartbeat.set_http_address(settings_.http_address);
    heartbeat.set_leaving(leaving_since_.has_value());
    // A node of the first edition keeps no figures.
    const bool in_full = std::exchange(owes_figures_, false) ||
                         std::ranges::any_of(membership_.peers(), [](const auto& peer) {
                           return peer.second.heartbeat.edition() < 2;
                         });
    for (Engagement& each : engagements_) {
      each.measure();
      each.describe(heartbeat, in_full);
    }
    for (pb::Participation& part : *heartbeat.mutable_reconciliations()) {
      const auto own = backlogs_.by_reconciliation.find(part.name());
      if (part.partition() == 0 && own != backlogs_.by_reconciliation.end())
        part.mutable_targets()->Add(own->second.begin(), own->second.end());
    }
    return heartbeat;
  }

  void announce() {
    pb::Heartbeat heartbeat = make_heartbeat();
    // Read once: another thread may lose the connection at any moment.
    const Connection connection = context_.broker.connection();
    const std::vector<std::string> obstacles = find_obstacles(connection);
    for (const std::string& obstacle : obstacles) heartbeat.add_not_ready(obstacle);
    const bool is_unwell = !connection.up || !connection.problem.empty() || disk_problem_;
    if (!is_unwell) warn_of_problems(heartbeat);
    send(std::move(heartbeat));
    context_.runtime.probe().node_measured(
        {.not_ready = obstacles,
         .is_connected = connection.up,
         .disk_queue_bytes = context_.runtime.disk().queued_bytes(),
         .peers = membership_.peers().size(),
         .lost_peers = membership_.lost_peers()});

    const bool was_ready = std::exchange(is_ready_, obstacles.empty());
    if (obstacles.empty() && !was_ready) context_.runtime.probe().log(Severity::kInfo, "ready", {});
    // Everything else follows from this.
    const bool is_early = context_.loop.now() - started_at_ < kFirstConnectionTime;
    if (is_unwell && !is_early && !leaving_since_) warn(obstacles.front(), {});
  }

  void warn_of_problems(const pb::Heartbeat& heartbeat) {
    for (const auto* parts : {&heartbeat.reconciliations(), &heartbeat.rebuilds()}) {
      for (const pb::Participation& part : *parts) {
        for (const std::string& problem : part.problems())
          warn(problem, {{"reconciliation", part.name()}});
      }
    }
  }

  void warn(const std::string& message, const LogFields& fields) {
    const Nanos now = context_.loop.now();
    std::erase_if(warned_at_,
                  [now](auto& each) { return now - each.second > kRepeatedWarningPause; });
    if (warned_at_.emplace(fields.empty() ? message : fields[0].second + message, now).second) {
      context_.runtime.probe().log(Severity::kWarning, message, fields);
    }
  }

  void say_goodbye() {
    owes_figures_ = true;
    pb::Heartbeat heartbeat = make_heartbeat();
    heartbeat.set_gone(true);
    send(std::move(heartbeat));
  }

  void send(pb::Heartbeat heartbeat) {
    const Connection connection = context_.broker.connection();
    const HeartbeatMessages messages = messages_of(std::move(heartbeat), connection.max_payload);
    for (const std::string& body : messages.bodies)
      context_.broker.publish(kHeartbeatSubject, body);
    owes_figures_ = messages.are_cut || !connection.up;
    if (messages.are_cut) warn("the shards' figures do not fit NATS's max_payload", {});
  }

  Context& context_;
  NodeSettings settings_;
  std::uint64_t instance_;
  Signal wake_;
  Membership membership_;
  std::unique_ptr<Subscription> heartbeats_;
  std::unique_ptr<Subscription> roll_calls_;
  std::unique_ptr<Subscription> presence_;
  std::list<Engagement> engagements_;
  std::vector<RulePtr> led_;
  std::optional<Supervised<CourierAddress, Backlogs>> courier_;
  Backlogs backlogs_;
  std::vector<RulePtr> closed_;
  std::optional<Supervised<CloserAddress>> closer_;
  Signal delivered_;
  Nanos started_at_;
  bool is_ready_ = false;
  bool owes_figures_ = false;  // also those that have not changed
  std::uint64_t beat_ = 0;
  Nanos shard_count_ = 0;
  std::optional<std::string> disk_problem_;
  std::optional<Nanos> leaving_since_;
  std::optional<Nanos> finishing_since_;
  std::map<std::string, Nanos> warned_at_;
};

}  // namespace

Task<> run_node(NodeSettings settings, Context& context, Inbox<NodeAddress>& inbox,
                Address<NodeStopped> host) {
  Node node(context, inbox, std::move(settings));
  const std::string fatal = co_await node.run();
  context.runtime.probe().node_measured({.not_ready = {"shutting down"}});
  host.send(NodeStopped{fatal});
}

}  // namespace recon
