#include "actors/live/hub.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <list>
#include <map>

#include "actors/live/audience.h"
#include "base/json_text.h"
#include "cluster/protocol/live_format.h"
#include "cluster/streams/rule_store.h"

namespace recon {
namespace {

constexpr std::size_t kMaxWatcherKeys = 1000;
// Of all watchers, each counted for itself.
constexpr std::size_t kMaxWatchedKeys = 50'000;
constexpr std::size_t kMaxWatchedBytes = std::size_t{16} << 20;

// What the watcher is to watch after its wish.
Wish applied(Wish wish, const LiveAudience::Watcher& watcher) {
  if (wish.verb == Wish::Verb::kWatch) {
    wish.keys.insert(watcher.keys.begin(), watcher.keys.end());
    wish.statuses |= watcher.statuses;
  } else if (wish.verb == Wish::Verb::kUnwatch) {
    for (const std::string& key : std::exchange(wish.keys, watcher.keys)) wish.keys.erase(key);
    wish.statuses = watcher.statuses & ~wish.statuses;
  }
  return wish;
}

std::size_t bytes_of(const std::set<std::string>& keys) {
  std::size_t bytes = 0;
  for (const std::string& key : keys) bytes += key.size();
  return bytes;
}

std::string watching_message(const LiveAudience::Watcher& watcher) {
  std::vector<std::string> names;
  for (std::size_t status = 0; status < kAllStatusNames.size(); ++status) {
    if ((watcher.statuses & status_bit(static_cast<Status>(status))) == 0) continue;
    names.push_back(fmt::format("\"{}\"", kAllStatusNames[status]));
  }
  return fmt::format(R"({{"type":"watching","keys":{},"statuses":[{}]}})", watcher.keys.size(),
                     fmt::join(names, ","));
}

class LiveHub {
 public:
  LiveHub(Context& context, Inbox<LiveHubAddress>& inbox) : context_(context) {
    inbox.listen([this](auto message) {
      on(std::move(message));
      wake_.raise();
    });
  }

  Task<> run() {
    const Job following = context_.loop.start(follow_rebuilds());
    for (;;) {
      const Nanos pause = serve_rooms() ? kLeaseRenewal / 4 : kNever;
      co_await context_.loop.wait(wake_, pause);
    }
  }

 private:
  // A reconciliation's watchers. One that was removed and made again may place keys otherwise.
  struct Room {
    RulePtr rule;
    LiveAudience audience;
    std::unique_ptr<Subscription> batches = {};
    std::size_t watchers = 0;
  };
  struct Guest {
    Room* room = nullptr;
    LiveAudience::Watcher watcher;
  };

  void on(WatcherCame came) {
    Room& room = room_for(came.rule);
    ++room.watchers;
    guests_[came.watcher] = {&room, {std::move(came.send)}};
  }

  // "watching" follows the lease, which is thus ahead of what the watcher then causes.
  void on(Wish wish) {
    Guest& guest = guests_.at(wish.watcher);
    std::string mistake = wish.mistake;
    if (mistake.empty()) mistake = grant(guest, applied(std::move(wish), guest.watcher));
    send_leases(*guest.room);
    guest.watcher.send(mistake.empty() ? watching_message(guest.watcher) : live_error(mistake));
  }

  void on(WatcherLeft left) {
    Guest& guest = guests_.at(left.watcher);
    grant(guest, {});
    --guest.room->watchers;
    guests_.erase(left.watcher);
  }

  // A rebuild may put the keys into other shards, which the watchers' room would never hear.
  Task<> follow_rebuilds() {
    for (;;) {
      co_await context_.loop.sleep(kLeaseRenewal);
      std::vector<RulePtr> rules;
      for (const Room& room : rooms_) rules.push_back(room.rule);
      for (const RulePtr& rule : rules) {
        try {
          const auto latest = co_await latest_rule(context_.broker, names_of(*rule));
          if (latest && latest->rule->generation > rule->generation)
            move_guests(rule, latest->rule);
        } catch (const Error&) {
          continue;  // the next round asks again
        }
      }
    }
  }

  void move_guests(const RulePtr& from, const RulePtr& to) {
    for (auto& [id, guest] : guests_) {
      if (guest.room->rule != from) continue;
      Wish wish{.keys = guest.watcher.keys, .statuses = guest.watcher.statuses};
      grant(guest, {});
      --guest.room->watchers;
      guest.room = &room_for(to);
      ++guest.room->watchers;
      if (wish.statuses != 0) guest.watcher.send(R"({"type":"gap","shard":0})");
      grant(guest, std::move(wish));
    }
    wake_.raise();
  }

  Room& room_for(const RulePtr& rule) {
    for (Room& room : rooms_) {
      const Rule& own = *room.rule;
      if (own.name == rule->name && own.generation == rule->generation &&
          own.shards == rule->shards && own.partitions == rule->partitions &&
          own.scope == rule->scope && key_parts(own) == key_parts(*rule)) {
        return room;
      }
    }
    Room& room = rooms_.emplace_back(Room{rule, LiveAudience(rule, context_.runtime.random())});
    room.batches = context_.broker.subscribe(room.audience.subject(), wake_);
    return room;
  }

  // Returns why not.
  std::string grant(Guest& guest, Wish wish) {
    if (wish.keys.size() > kMaxWatcherKeys) {
      return fmt::format("a client can watch {} keys at most: unwatch some, or watch a status",
                         kMaxWatcherKeys);
    }
    const std::size_t keys = keys_ - guest.watcher.keys.size() + wish.keys.size();
    const std::size_t bytes = key_bytes_ - bytes_of(guest.watcher.keys) + bytes_of(wish.keys);
    if (keys > kMaxWatchedKeys || bytes > kMaxWatchedBytes) {
      return "this node's clients watch as many keys as it allows: try another node";
    }
    keys_ = keys;
    key_bytes_ = bytes;
    guest.room->audience.change(guest.watcher, std::move(wish.keys), wish.statuses);
    return {};
  }

  void send_leases(Room& room) {
    Broker& broker = context_.broker;
    for (const LiveAudience::Lease& lease :
         room.audience.take_leases(context_.loop.now(), broker.connection().max_payload)) {
      broker.publish(lease.subject, lease.body);
    }
  }

  // True while there are leases to renew.
  bool serve_rooms() {
    bool has_leases = false;
    for (Room& room : rooms_) {
      for (const std::string& batch : room.batches->take()) {
        room.audience.receive(batch, context_.loop.now());
      }
      send_leases(room);
      has_leases = has_leases || !room.audience.is_idle();
    }
    std::erase_if(rooms_, [](const Room& room) { return room.watchers == 0; });
    return has_leases;
  }

  Context& context_;
  Signal wake_;
  std::list<Room> rooms_;
  std::map<std::uint64_t, Guest> guests_;
  std::size_t keys_ = 0;
  std::size_t key_bytes_ = 0;
};

}  // namespace

std::string live_error(std::string_view what) {
  std::string message = R"({"type":"error","error":)";
  append_json_string(message, what);
  return message += '}';
}

Task<> run_live_hub(Context& context, Inbox<LiveHubAddress>& inbox) {
  LiveHub hub(context, inbox);
  co_await hub.run();
}

}  // namespace recon
