#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace recon::test {

struct NatsOptions {
  std::string config{};     // more lines for the configuration file, such as "max_payload: 65536"
  std::string jetstream{};  // more lines for its jetstream block
  std::string name = "nats";
  bool start = true;  // false leaves it stopped, with its ports already chosen
};

// A real nats-server with JetStream on loopback. It keeps its ports and its data through restarts.
// A start that fails throws, with the server's log.
class NatsServer {
 public:
  explicit NatsServer(const NatsOptions& options = {});

  // Returns once the server takes clients and, if it stands alone, has recovered its streams.
  void start();
  void stop();  // cleanly
  void kill();  // SIGKILL
  void restart();
  void signal(int number);  // SIGSTOP and SIGCONT pause it
  bool running();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] int monitor_port() const { return monitor_port_; }  // for /jsz, /varz and so on
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::filesystem::path store_dir() const { return folder_ / "store"; }
  [[nodiscard]] std::string log() const;  // of the latest start

 private:
  std::string name_;
  int port_;
  int monitor_port_;
  TempDir folder_;
  std::optional<Process> process_;
};

struct NatsClusterOptions {
  std::string config{};  // as in NatsOptions, for every server
  std::string jetstream{};
  // Where each server listens for routes; 0 picks a free port.
  std::array<int, 3> route_ports{};
  // If set, server `from` dials server `to` at port `route_via[from][to]`, where the caller runs a
  // proxy to `route_ports[to]`. Nothing is advertised then, so no route goes round the proxies.
  std::optional<std::array<std::array<int, 3>, 3>> route_via{};
};

// Three servers named nats-0 to nats-2. Once constructed, it can hold streams of three replicas.
class NatsCluster {
 public:
  static constexpr std::size_t kSize = 3;

  explicit NatsCluster(NatsClusterOptions options = {});

  NatsServer& server(std::size_t index) { return *servers_.at(index); }
  [[nodiscard]] std::string urls() const;  // separated by commas

  // The server that says it leads JetStream's metadata, if there is one now.
  std::optional<std::size_t> meta_leader();
  // Waits for a meta leader with which every running server is up to date, or throws.
  void wait_until_ready();

 private:
  bool is_ready();

  std::array<std::unique_ptr<NatsServer>, kSize> servers_;
};

}  // namespace recon::test
