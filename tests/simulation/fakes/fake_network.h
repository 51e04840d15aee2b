#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/broker.h"
#include "tests/simulation/fakes/fake_jetstream.h"
#include "tests/simulation/fakes/fake_receiver.h"
#include "tests/simulation/fakes/world.h"

namespace recon::sim {

// One process's connection to NATS.
struct Link {
  std::string node;
  bool alive = true;
  bool cut = false;
  bool stale = false;  // its server is cut off from the others, and holds the deposed leaders
  Nanos paused_until = 0;
};
using LinkPtr = std::shared_ptr<Link>;

// The chances are percentages, for each message.
struct Weather {
  int delay = 0;
  int loss = 0;
  int late = 0;
  int lost_reply = 0;
  int slow_info = 0;
  Nanos max_lateness = 15 * kSecond;
};

// A stream's messages on their way to one Reader.
class Feed;

// All that lies between the nodes and JetStream, and plain publishing.
class FakeNetwork {
 public:
  FakeNetwork(World& world, FakeJetStream& jetstream) : world(world), jetstream(jetstream) {}

  [[nodiscard]] bool connected(const Link& link) const { return link.alive && !link.cut && !down; }
  Nanos latency();
  // Whether a message meets a fault of this chance, which is then counted.
  bool strikes(int chance, Fault fault);

  void publish(const Link& from, const std::string& subject, std::string_view body);
  [[nodiscard]] bool has_subscriber(const std::string& subject) const;
  std::unique_ptr<Subscription> subscribe(LinkPtr link, std::string filter, Signal arrived);

  std::unique_ptr<Reader> open_reader(LinkPtr link, StreamPtr stream, Interest interest,
                                      Signal arrived);
  // Each picks among the open readers by chance.
  void break_readers(int chance);
  void stall_readers(int chance, Nanos span);
  // Stalls every reader that this node has on this stream.
  void stall_readers(const std::string& node, const std::string& stream, Nanos span);
  std::size_t count_readers(const std::string& node, const std::string& stream);
  // When the last of the stalled readers goes on.
  Nanos stalled_until();
  // Breaks the readers of the nodes that have lost their connection, or their server.
  void break_readers_of(const std::function<bool(const Link&)>& affected);

  World& world;
  FakeJetStream& jetstream;
  FakeReceiver receiver{world};
  Weather weather;
  bool down = false;
  std::size_t read_ahead = 64;                            // messages
  std::set<std::pair<std::string, std::string>> unheard;  // sender and receiver
  // Sees each plain message that reaches the servers.
  std::function<void(const Link&, const std::string& subject, std::string_view body)> tap;

 private:
  struct Inbox;
  std::vector<std::shared_ptr<Feed>> open_feeds();

  std::vector<std::weak_ptr<Inbox>> inboxes_;
  std::vector<std::weak_ptr<Feed>> feeds_;
};

}  // namespace recon::sim
