#include "actors/shard/live_feed.h"

#include <algorithm>

#include "cluster/protocol/live_format.h"

namespace recon {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{64} << 10;
constexpr std::size_t kBatchOverhead = 128;
constexpr std::size_t kItemOverhead = 24;

}  // namespace

LiveFeed::LiveFeed(Context& context, Names names, std::uint32_t shard, Engine& engine, Signal wake)
    : context_(context),
      names_(std::move(names)),
      shard_(shard),
      engine_(engine),
      leases_(context.broker.subscribe(lease_subject(names_, shard), std::move(wake))) {}

// The hubs then turn to the next owner at once.
LiveFeed::~LiveFeed() {
  for (auto& [hub, tenant] : tenants_) {
    tenant.batch.set_is_last(true);
    send(tenant, tenant.batch.items().empty() ? frame_ : frame_ + 1);
  }
}

void LiveFeed::serve(std::uint64_t frame, bool has_caught_up) {
  is_watched_ = wants_outcome_ = false;
  const std::vector<std::string> leases = leases_->take();
  const RulePtr rule = has_caught_up ? engine_.rule() : nullptr;
  if (!rule) return;
  // What has gathered belongs to the leases as they were.
  for (auto& [hub, tenant] : tenants_) {
    if (!tenant.batch.items().empty()) send(tenant, frame);
  }
  frame_ = frame;
  for (const std::string& lease : leases) accept(lease, *rule);
  const Nanos oldest = context_.loop.now() - kLeaseLifetime;
  std::erase_if(tenants_, [oldest](const auto& entry) { return entry.second.renewed < oldest; });
  for (auto& [hub, tenant] : tenants_) {
    if (tenant.is_owed_answer || !tenant.batch.items().empty()) send(tenant, frame);
  }
  is_live_ = rule->live;
  is_watched_ = is_live_ || !tenants_.empty();
}

// True if the details of its outcome are wanted.
bool LiveFeed::show(const Activity& activity) {
  if (is_by_hand(activity.kind)) return false;
  const bool is_outcome = activity.kind == Activity::Kind::kOutcome;
  status_ = is_outcome ? status_bit(activity.heading.status) : 0;
  audience_.clear();
  const std::uint64_t hash = hash_bytes(activity.key);
  for (auto& [hub, tenant] : tenants_) {
    if ((tenant.statuses & status_) != 0 || tenant.all_keys || tenant.key_hashes.contains(hash)) {
      audience_.push_back(&tenant);
    }
  }
  if (audience_.empty() && !is_live_) return false;
  if (is_outcome || activity.kind == Activity::Kind::kAction) return true;
  const std::string_view stream = engine_.place_name(activity.origin.place);
  tell(activity.key, event_message(activity, stream, room_beside(activity.key)));
  return false;
}

void LiveFeed::show(const Outcome& outcome, std::uint64_t era) {
  const RulePtr rule = engine_.rule();
  const BodyContext context{.rule = *rule, .shard = shard_, .era = era};
  tell(outcome.key, outcome_message(context, outcome, room_beside(outcome.key)));
}

void LiveFeed::accept(const std::string& message, const Rule& rule) {
  pb::Lease lease;
  if (!lease.ParseFromString(message) || lease.format() != kLiveFormat) return;
  if (lease.key_hashes().empty() && !lease.all_keys() && lease.statuses() == 0) {
    tenants_.erase(lease.hub());
    return;
  }
  const auto [found, is_new] = tenants_.try_emplace(lease.hub());
  Tenant& tenant = found->second;
  if (is_new) {
    tenant.subject = hub_subject(names_, lease.hub());
    tenant.batch.set_format(kLiveFormat);
    tenant.batch.set_shard(shard_);
    tenant.batch.set_feed(context_.runtime.random() | 1);
    tenant.batch.set_after_frame(frame_);
  }
  if (!tenant.batch.items().empty()) send(tenant, frame_);
  tenant.renewed = context_.loop.now();
  tenant.key_hashes = {lease.key_hashes().begin(), lease.key_hashes().end()};
  tenant.all_keys = lease.all_keys();
  tenant.statuses = lease.statuses();
  tenant.batch.set_generation(lease.generation());
  tenant.is_owed_answer = true;
  for (const std::string& key : lease.wanted()) {
    const std::string state =
        state_message({rule, shard_}, key, engine_.inspect(key), room_beside(key));
    add(tenant, key, state, frame_).set_is_state(true);
  }
}

void LiveFeed::tell(std::string_view key, const std::string& json) {
  if (is_live_) context_.broker.publish(live_subject(names_.name, key), json);
  for (Tenant* tenant : audience_) add(*tenant, key, json, frame_ + 1).set_status(status_);
}

pb::LiveItem& LiveFeed::add(Tenant& tenant, std::string_view key, const std::string& json,
                            std::uint64_t frame) {
  const std::size_t bytes = key.size() + json.size() + kItemOverhead;
  if (tenant.bytes > 0 && tenant.bytes + bytes > std::min(kBatchBytes, max_payload_ / 2)) {
    send(tenant, frame);
  }
  tenant.bytes += bytes;
  pb::LiveItem& item = *tenant.batch.add_items();
  item.set_key(key.data(), key.size());
  item.set_json(json);
  return item;
}

void LiveFeed::send(Tenant& tenant, std::uint64_t frame) {
  pb::LiveBatch& batch = tenant.batch;
  batch.set_number(batch.number() + 1);
  batch.set_frame(std::max(frame, batch.after_frame()));
  context_.broker.publish(tenant.subject, batch.SerializeAsString());
  batch.set_after_frame(batch.frame());
  batch.clear_items();
  tenant.bytes = 0;
  tenant.is_owed_answer = false;
}

std::size_t LiveFeed::room_beside(std::string_view key) {
  // Asking takes a lock, so once a turn must do.
  if (std::exchange(asked_at_, context_.loop.now()) != context_.loop.now()) {
    max_payload_ = context_.broker.connection().max_payload;
  }
  return max_payload_ - std::min(max_payload_, key.size() + kBatchOverhead + kItemOverhead);
}

}  // namespace recon
