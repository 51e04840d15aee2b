#include "actors/live/audience.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/protocol/live_format.h"
#include "engine/partition.h"
#include "proto/live.pb.h"

namespace recon {
namespace {

// A feed answers every renewal, so one that has missed two has probably lost its node.
constexpr Nanos kFeedSilence = 5 * kLeaseRenewal / 2;
// A shard answers these between frames, so they must not take it long.
constexpr int kMaxWanted = 256;

}  // namespace

LiveAudience::LiveAudience(RulePtr rule, std::uint64_t hub)
    : rule_(std::move(rule)), names_(names_of(*rule_)), hub_(hub), shards_(rule_->shards) {}

std::string LiveAudience::subject() const { return hub_subject(names_, hub_); }

void LiveAudience::change(Watcher& watcher, std::set<std::string> keys, std::uint32_t statuses) {
  for (const std::string& key : watcher.keys) {
    if (!keys.contains(key)) leave(watcher, key);
  }
  for (const std::string& key : keys) {
    if (!watcher.keys.contains(key)) join(watcher, key);
  }
  watcher.keys = std::move(keys);
  if (std::exchange(watcher.statuses, statuses) == statuses) return;

  std::erase(status_watchers_, &watcher);
  if (statuses != 0) status_watchers_.push_back(&watcher);
  std::uint32_t all = 0;
  for (const Watcher* each : status_watchers_) all |= each->statuses;
  if (std::exchange(statuses_, all) == all) return;
  for (Shard& shard : shards_) shard.has_changed = true;
}

void LiveAudience::join(Watcher& watcher, const std::string& key) {
  Shard& shard = shards_[shard_of_key(*rule_, key)];
  Key& watched = shard.keys[key];
  if (watched.members.empty()) {
    watched.hash = hash_bytes(key);
    watched.since = generation_ + 1;
  }
  watched.members.push_back({&watcher});
  shard.has_changed = true;
}

void LiveAudience::leave(Watcher& watcher, const std::string& key) {
  Shard& shard = shards_[shard_of_key(*rule_, key)];
  std::vector<Member>& members = shard.keys.at(key).members;
  std::erase_if(members, [&watcher](const Member& member) { return member.watcher == &watcher; });
  if (!members.empty()) return;
  shard.keys.erase(key);
  shard.has_changed = true;
}

void LiveAudience::receive(std::string_view bytes, Nanos now) {
  pb::LiveBatch batch;
  if (!batch.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      batch.format() != kLiveFormat || batch.shard() >= shards_.size()) {
    return;
  }
  Shard& shard = shards_[batch.shard()];
  if (!listens_to(shard, batch, now)) return;
  shard.feed = batch.feed();
  shard.number = batch.number();
  shard.frame = batch.frame();
  shard.heard = batch.is_last() ? kDawn : now;
  shard.behind_since = kNever;
  shard.has_changed = shard.has_changed || batch.is_last();  // for the next owner
  for (const pb::LiveItem& item : batch.items()) hand_out(shard, item, batch.generation());
}

// While a shard moves it has two owners, and only one of them may be heard.
bool LiveAudience::listens_to(Shard& shard, const pb::LiveBatch& batch, Nanos now) {
  if (shard.leased_since == 0 || batch.generation() < shard.leased_since) return false;
  if (batch.feed() == shard.feed) {
    if (batch.number() <= shard.number) return false;
    if (batch.number() != shard.number + 1) start_afresh(shard, batch, true);
    return true;
  }
  if (shard.feed == 0) {
    if (batch.number() > 1) start_afresh(shard, batch, true);
    return true;
  }
  if (batch.is_last() || shard.heard > now - kFeedSilence) return false;
  // One that is behind would repeat what was shown. If it stays behind, the log has begun anew.
  const bool is_behind = batch.after_frame() < shard.frame;
  if (is_behind && shard.behind_since == kNever) shard.behind_since = now;
  if (is_behind && now - shard.behind_since < kLeaseLifetime) return false;
  start_afresh(shard, batch, batch.after_frame() != shard.frame);
  return true;
}

void LiveAudience::start_afresh(Shard& shard, const pb::LiveBatch& batch, bool has_missed) {
  shard.has_changed = true;
  for (auto& [name, key] : shard.keys) {
    key.is_asked = false;
    for (Member& member : key.members) member.has_state = false;
  }
  if (!has_missed) return;
  const std::string gap = fmt::format(R"({{"type":"gap","shard":{}}})", batch.shard());
  for (const Watcher* watcher : status_watchers_) watcher->send(gap);
}

void LiveAudience::hand_out(Shard& shard, const pb::LiveItem& item, std::uint64_t generation) {
  const auto found = shard.keys.find(item.key());
  // Under an earlier lease, a key that was dropped and named again may have a hole.
  Key* const key =
      found != shard.keys.end() && generation >= found->second.since ? &found->second : nullptr;
  if (item.is_state()) {
    if (key == nullptr) return;
    key->is_asked = false;
    for (Member& member : key->members) {
      if (!std::exchange(member.has_state, true)) member.watcher->send(item.json());
    }
    return;
  }
  if (key != nullptr) {
    for (const Member& member : key->members) {
      const bool gets_it_by_status = (member.watcher->statuses & item.status()) != 0;
      if (member.has_state && !gets_it_by_status) member.watcher->send(item.json());
    }
  }
  for (const Watcher* watcher : status_watchers_) {
    if ((watcher->statuses & item.status()) != 0) watcher->send(item.json());
  }
}

std::vector<LiveAudience::Lease> LiveAudience::take_leases(Nanos now, std::size_t max_payload) {
  const bool is_due = renewed_ <= now - kLeaseRenewal;
  if (is_due) renewed_ = now;
  std::vector<Lease> leases;
  for (std::uint32_t number = 0; number < shards_.size(); ++number) {
    Shard& shard = shards_[number];
    if (is_due) {
      for (auto& [name, key] : shard.keys) key.is_asked = false;
      shard.has_changed = shard.has_changed || shard.leased_since != 0;
    }
    while (std::exchange(shard.has_changed, false)) leases.push_back(lease_of(number, max_payload));
  }
  return leases;
}

// Marks the shard as changed again if there are more states to ask for.
LiveAudience::Lease LiveAudience::lease_of(std::uint32_t number, std::size_t max_payload) {
  Shard& shard = shards_[number];
  pb::Lease lease;
  lease.set_format(kLiveFormat);
  lease.set_hub(hub_);
  lease.set_generation(++generation_);
  lease.set_statuses(statuses_);
  lease.set_all_keys(shard.keys.size() * sizeof(std::uint64_t) > max_payload / 4);
  std::size_t wanted_bytes = 0;
  for (auto& [name, key] : shard.keys) {
    if (!lease.all_keys()) lease.add_key_hashes(key.hash);
    if (key.is_asked || std::ranges::all_of(key.members, &Member::has_state)) continue;
    if (lease.wanted_size() == kMaxWanted || wanted_bytes > max_payload / 4) {
      shard.has_changed = true;
      continue;
    }
    key.is_asked = true;
    lease.add_wanted(name);
    wanted_bytes += name.size();
  }
  if (shard.keys.empty() && statuses_ == 0) {
    shard = {};
  } else if (shard.leased_since == 0) {
    shard.leased_since = generation_;
  }
  return {lease_subject(names_, number), lease.SerializeAsString()};
}

bool LiveAudience::is_idle() const {
  return std::ranges::none_of(
      shards_, [](const Shard& shard) { return shard.has_changed || shard.leased_since != 0; });
}

}  // namespace recon
