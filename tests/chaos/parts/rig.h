#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/nats/connector.h"
#include "tests/chaos/parts/proxy.h"
#include "tests/chaos/parts/tables.h"
#include "tests/chaos/parts/terms.h"
#include "tests/support/nats_server.h"
#include "tests/system/harness/heartbeat_watch.h"
#include "tests/system/harness/node.h"

namespace recon::chaos {

inline constexpr std::size_t kServers = test::NatsCluster::kSize;

// A node, which reaches each NATS server through a proxy of its own.
struct Member {
  std::array<std::unique_ptr<Proxy>, kServers> links;
  std::optional<test::Node> node;

  void set_links(Proxy::Mode mode) const;
};

// A stream's replicas, in the words of the server that answered.
struct Leadership {
  std::size_t leader = 0;
  std::bitset<kServers> current;  // with the leader
};

// Three NATS servers whose routes pass through proxies, the input streams, three running nodes and
// a spare one. The rig's own connections go to the servers directly. For one thread, but for
// producers_link().
class Rig {
 public:
  // `sync_interval` is NATS's setting, and empty leaves its default. `clock_allowance` is the
  // nodes'.
  Rig(const std::string& sync_interval, Nanos clock_allowance, Variant variant);

  [[nodiscard]] const Variant& variant() const { return variant_; }
  test::NatsCluster& nats() { return *nats_; }
  Tables* tables() { return tables_.get(); }  // null without them
  // Cuts a server off from the other two, or with kOpen joins it again.
  void set_routes(std::size_t server, Proxy::Mode mode);
  [[nodiscard]] std::uint64_t bytes_routed(std::size_t server) const;

  // Moves the producers and the observers to another server, if they use this one.
  void avoid(std::size_t server);
  void enter_by(std::size_t server) { entrance_ = server; }
  [[nodiscard]] std::size_t entrance() const { return entrance_; }
  // Throws BrokerError while it is down.
  [[nodiscard]] std::shared_ptr<Link> producers_link() const { return lines_[entrance_]->link(); }

  std::vector<Member*> members();  // the three, whether or not they run
  Member& spare() { return members_.back(); }
  test::HeartbeatWatch& watch(std::size_t server) { return *watches_.at(server); }
  test::Sightings await_placement(const std::vector<Member*>& members);

  // The inputs, the logs, the outcomes and the state.
  [[nodiscard]] std::vector<std::string> streams() const;
  // Empty if no leader answers through that server within a moment.
  std::optional<Leadership> leadership(const std::string& stream, std::size_t via);
  // The server that hosts the stream's newest consumer.
  std::optional<std::size_t> reader_host(const std::string& stream);
  void ask_to_step_down(const std::string& stream);

  // Starts a server again, and keeps the log of its earlier life.
  void restart_server(std::size_t server);
  [[nodiscard]] std::string describe_nats();
  void save_logs(const std::filesystem::path& folder);

 private:
  std::optional<std::size_t> server_named(const std::string& name);
  std::string ask(std::size_t via, const std::string& operation);

  Variant variant_;
  std::unique_ptr<Tables> tables_;
  std::array<std::array<std::unique_ptr<Proxy>, kServers>, kServers> routes_;  // from, to
  std::optional<test::NatsCluster> nats_;
  std::array<std::string, kServers> earlier_logs_;
  std::array<std::unique_ptr<Connector>, kServers> lines_;
  std::array<std::unique_ptr<test::HeartbeatWatch>, kServers> watches_;
  std::atomic<std::size_t> entrance_ = 0;
  std::array<Member, 4> members_;
};

}  // namespace recon::chaos
